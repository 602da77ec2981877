"""The `[mechanism]` table, and what each kind of mechanism needs of its joints."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rig._file.joint import Joint
from rig._file.section import BadKey, Section, key

# For each joint of a kind, whether it slides.
SLIDING = {
    "rotor": (False,),
    "pendulum": (False,),
    "two-link": (False, False),
    "cart-pole": (True, False),
    "furuta": (False, False),
}


class Mechanism(Section):
    kind: Literal["rotor", "pendulum", "two-link", "cart-pole", "furuta"]
    gravity: float = key(9.81, "m/s^2", least=0)
    damping: tuple[tuple[float, ...], ...] | None = key(None, "N m s/rad", size="joints", rows=True)

    def _check(self) -> None:
        if self.damping is None:
            return
        n = len(SLIDING[self.kind])
        matrix = np.array(self.damping)
        if matrix.shape != (n, n):
            raise BadKey("damping", f"has {len(matrix)} rows. Give {n}, one for each joint.")
        if not np.allclose(matrix, matrix.T, rtol=1e-9, atol=0):
            raise BadKey("damping", "is not symmetric. Make its two coupling terms equal.")
        if np.linalg.eigvalsh(matrix)[0] < -1e-12 * np.abs(matrix).max():
            raise BadKey(
                "damping",
                "is not positive semidefinite, so it would create energy. Keep the diagonal "
                "at 0 or more, and the coupling term's square within the diagonal's product.",
            )


def check_joints(mechanism: Mechanism, joints: Sequence[Joint]) -> None:
    kind, sliding = mechanism.kind, SLIDING[mechanism.kind]
    if len(joints) != len(sliding):
        raise BadKey(
            "joint",
            f"a {kind} has {len(sliding)}, but the file has {len(joints)}. "
            "Give one [[joint]] table for each, or change mechanism.kind.",
        )
    for i, joint in enumerate(joints):
        path = f"joint.{i + 1}"
        if sliding[i] and joint.encoder.counts_per_rev and joint.encoder.on != "motor":
            raise BadKey(f"{path}.encoder.on", 'a sliding joint has no turns. Use "motor".')
        if kind != "rotor" and not sliding[i] and joint.length is None and joint.com is None:
            raise BadKey(f"{path}.length", "is missing. Add it.")
        if kind != "rotor" and "mass" not in joint.model_fields_set:
            raise BadKey(f"{path}.mass", "is missing. Add it.")
        own = joint.mass if sliding[i] else joint.inertia + joint.mass * joint.arm**2
        rotor = joint.motor.rotor_inertia if joint.motor else 0.0
        # A massless first link is sound when the second has inertia about its own centre.
        carried = i + 1 < len(joints) and joints[-1].inertia * joints[-1].mass * joint.reach
        if not (own or carried or (rotor and not (joint.motor and joint.motor.backlash))):
            name = "inertia" if kind == "rotor" or joint.mass else "mass"
            raise BadKey(f"{path}.{name}", "leaves the joint with no inertia. Make it more than 0.")
