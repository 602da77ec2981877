"""Where a rig hangs. The tests swing a joint about there, and turn the motors off there."""

import math

import numpy as np

from rig._commission.rest import home_posture, settled
from rig._file.bench import Bench
from rig._model import along
from rig._model.equilibrium import weight
from rig._model.linearise import stiffness
from rig._model.parameters import Parameters, describe

_NUDGE = 0.05  # rad or m, to tip it off a balance
_ROOM = 0.1  # rad or m that it must hang inside its limits


def hanging(bench: Bench) -> np.ndarray:
    """Each joint's position with the motors off: 0, unless the rig would fall from there."""
    m = describe(bench)
    if not _falling(m, zero := np.zeros(m.n)).any():
        return zero
    start = np.array(bench.sim.position or home_posture(bench))
    rest = settled(m, start + _NUDGE * _falling(m, start), list(range(m.n)))
    for j, joint in enumerate(bench.joint):
        low, high = joint.trips.position or (-math.inf, math.inf)
        turns = (0, 1, -1, 2, -2) if m.joint[j].periodic else (0,)
        places = [x for k in turns if low + _ROOM < (x := rest[j] + k * math.tau) < high - _ROOM]
        if not places or _falling(m, rest)[j]:
            raise bench._error(
                f"joint.{j + 1}",
                "would fall to the end of its travel when `rig measure` turns the motors off "
                "between tests. Mount it so that it hangs within its limits, or take off the load.",
            )
        rest[j] = min(places, key=lambda x: abs(x - start[j]))
    return rest


def _falling(m: Parameters, q: np.ndarray) -> np.ndarray:
    unstable = stiffness(m, q).diagonal() < -1e-3 * along.terms(m, q).mass.diagonal()
    return unstable | (weight(m, q) != 0)


def hangs(bench: Bench, j: int) -> bool:
    """Whether gravity turns the joint."""
    m = describe(bench)
    return bool(weight(m, hanging(bench) + 0.5 * np.eye(m.n)[j])[j])
