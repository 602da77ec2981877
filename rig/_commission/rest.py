"""Where the model says that free joints come to rest, as the others stand."""

import numpy as np
import scipy

from rig._commission.dialogue import angle
from rig._errors import RigError
from rig._file.bench import Bench
from rig._model import along
from rig._model.equilibrium import weight
from rig._model.linearise import stiffness
from rig._model.parameters import Parameters, describe

_STRIDE = 0.5  # rad or m that the held joints move at a time, so that no link jumps a turn
_NUDGE = 0.01  # rad or m, which tips a link that is balanced upright
_OFF = 0.01  # rad or m: nearer to its rest than this, a joint hangs


def home_posture(bench: Bench) -> np.ndarray:
    """Each joint that hangs is at its `home_position`, and the others are at 0."""
    encoders = [joint.encoder for joint in bench.joint]
    return np.array([e.home_position if e.home == "hang" else 0.0 for e in encoders])


def check_hangs(bench: Bench, hanging: list[int]) -> None:
    """A URDF's zero is often not where its links hang, and `home_position` must then say so."""
    m, posture = describe(bench), home_posture(bench)
    rest = settled(m, posture + _NUDGE * np.isin(range(m.n), hanging), hanging)
    for j in hanging:
        if not _restored(m, rest, j):
            problem = 'is "hang", but nothing pulls this joint back to a rest. Use "manual".'
            raise bench._error(f"joint.{j + 1}.encoder.home", problem)
    pull = weight(m, posture)
    for j in hanging:
        off = pull[j] or not _restored(m, posture, j)
        if off and not posture[j] and abs(rest[j]) > _OFF:
            place = angle(bench, j, rest[j], digits=4)
            raise bench._error(
                f"joint.{j + 1}.encoder.home_position",
                f'is 0, but the model hangs this joint at {place}. Write "{place}".',
            )


def hanging_angles(bench: Bench, hanging: list[int], q: np.ndarray) -> np.ndarray:
    """The home posture, with the hanging joints moved as the others take their places in `q`."""
    m, posture = describe(bench), home_posture(bench)
    moved = np.where(np.isin(range(m.n), hanging), 0.0, q)
    if not moved.any():
        return posture
    start = rest = settled(m, posture, hanging)
    strides = int(np.ceil(np.abs(moved).max() / _STRIDE))
    for _ in range(strides):
        rest = settled(m, rest + moved / strides, hanging)
    for j in hanging:
        if not _restored(m, rest, j):
            raise RigError(
                f"Nothing pulls joint {j + 1} to a rest as the other joints now stand, so it "
                'cannot be homed by hanging. Move them nearer to 0, or use home = "manual".'
            )
    return posture + rest - start


def _restored(m: Parameters, q: np.ndarray, j: int) -> bool:
    """Whether it would swing back within about a minute."""
    return bool(stiffness(m, q)[j, j] > 0.01 * along.terms(m, q).mass[j, j])


def settled(m: Parameters, q: np.ndarray, free: list[int]) -> np.ndarray:
    """Downhill from `q`, to the least potential energy."""

    def at(x: np.ndarray) -> np.ndarray:
        (posture := q.copy())[free] = x
        return posture

    found = scipy.optimize.minimize(
        lambda x: float(along.terms(m, at(x)).potential),
        q[free],
        method="trust-ncg",
        jac=lambda x: along.terms(m, at(x)).gravity[free],
        hess=lambda x: stiffness(m, at(x))[np.ix_(free, free)],
        options={"gtol": 1e-9, "initial_trust_radius": 0.2, "max_trust_radius": 0.5, "maxiter": 50},
    )
    return at(found.x)
