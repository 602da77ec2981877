"""The `[mechanism]` table, and what each kind of mechanism needs of its joints."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from rig._file.joint import Joint
from rig._file.kinds import KINDS
from rig._file.section import BadKey, Section, described, key
from rig._file.tree import Axes, Tree
from rig._file.urdf import robot
from rig._file.urdf_rig import tree_of

URDF = "urdf"
NAMES = (*KINDS, URDF)

if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[NAMES]


class Mechanism(Section):
    """The kind of mechanism, and what acts on all of its joints."""

    kind: Name = described(..., "How the joints and links are arranged.")
    gravity: float = key(9.81, "m/s^2", least=0, doc="Use 0 for an arm in a horizontal plane.")
    damping: tuple[tuple[float, ...], ...] | None = key(
        None,
        "N m s/rad",
        size="joints",
        rows=True,
        doc="A matrix of viscous damping, added to the joints' own. It must be symmetric and "
        "positive semidefinite.",
    )
    file: str | None = described(None, "The URDF, relative to the rig file. It may be up to 8 MiB.")
    locked: tuple[str, ...] | None = described(
        None, "The names of the URDF's joints to hold at zero."
    )
    tip: str | None = described(
        None,
        "The URDF's link whose origin is the tip. The default is the link furthest along the tree.",
    )
    urdf: str | None = described(
        None,
        "The URDF's text, without its meshes. A log keeps it here, so that it opens without "
        "the file.",
    )

    def _check(self) -> None:
        for name in ("file", "locked", "tip", "urdf") if self.kind != URDF else ():
            if getattr(self, name) is not None:
                raise BadKey(name, f'is only for kind = "{URDF}". Remove it.')
        if self.damping is None:
            return
        matrix = np.array(self.damping)
        if matrix.ndim < 2 or len(matrix) != matrix.shape[1]:
            raise BadKey(
                "damping", f"has {len(matrix)} rows. Give {matrix.shape[-1]}, one for each joint."
            )
        if not np.allclose(matrix, matrix.T, rtol=1e-9, atol=0):
            raise BadKey("damping", "is not symmetric. Make its two coupling terms equal.")
        if np.linalg.eigvalsh(matrix)[0] < -1e-12 * np.abs(matrix).max():
            raise BadKey(
                "damping",
                "is not positive semidefinite, so it would create energy. Keep the diagonal "
                "at 0 or more, and the coupling term's square within the diagonal's product.",
            )


@cache
def axes_of(kind: str, count: int) -> Axes:
    """For a file with `count` [[joint]] tables, which may be the wrong number."""
    allowed = KINDS[kind].joints
    count = min(max(count, allowed[0]), allowed[-1])
    return Axes.of(KINDS[kind].build([Joint.model_construct()] * count, 0.0))


def build(mechanism: Mechanism, joints: Sequence[Joint]) -> Tree:
    if mechanism.kind == URDF:
        found = robot(mechanism.urdf or "", mechanism.locked or ())
        tree = tree_of(found, joints, mechanism.gravity, mechanism.tip)
    else:
        _check_links(mechanism.kind, joints)
        tree = KINDS[mechanism.kind].build(joints, mechanism.gravity)
    for i, (link, joint) in enumerate(zip(tree.links, joints, strict=True)):
        if link.slides and joint.encoder.counts_per_rev and joint.encoder.on != "motor":
            raise BadKey(f"joint.{i + 1}.encoder.on", 'a sliding joint has no turns. Use "motor".')
    return tree


def _check_links(kind: str, joints: Sequence[Joint]) -> None:
    _, allowed, weighs = KINDS[kind]
    if len(joints) not in allowed:
        count = f"{allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else allowed[0]
        raise BadKey(
            "joint",
            f"a {kind} has {count}, but the file has {len(joints)}. "
            "Give one [[joint]] table for each, or change mechanism.kind.",
        )
    for i, (joint, slides) in enumerate(zip(joints, axes_of(kind, len(joints)), strict=True)):
        path = f"joint.{i + 1}"
        if weighs and not slides and joint.length is None and joint.com is None:
            raise BadKey(f"{path}.length", "is missing. Add it.")
        if weighs and "mass" not in joint.model_fields_set:
            raise BadKey(f"{path}.mass", "is missing. Add it.")
        own = joint.mass if slides else joint.inertia + joint.mass * joint.arm**2
        rotor = joint.motor.rotor_inertia if joint.motor else 0.0
        # A massless link is sound when the next has inertia about its own centre.
        carried = i + 1 < len(joints) and joints[i + 1].inertia * joints[i + 1].mass * joint.reach
        if not (own or carried or (rotor and not (joint.motor and joint.motor.yields))):
            name = "inertia" if not weighs or joint.mass else "mass"
            raise BadKey(f"{path}.{name}", "leaves the joint with no inertia. Make it more than 0.")
