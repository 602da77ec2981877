"""The model's linearisation, about one state or along a trajectory."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from rig._model.dynamics import acceleration
from rig._model.friction import drag, dry_level
from rig._model.record import JOINTS, Rec

_STEP = 1e-30  # a complex step has no rounding error, however small
_SPEED_STEP = 1e-6  # |v| has no complex extension, so friction's slope is a central difference


def linearise(
    m: Rec, q: ArrayLike, v: ArrayLike, torque: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """A and B of δx' = A δx + B δτ, with x = (q, v), for the model `describe(bench)`.

    The last axis of each argument has one value a joint, and any others run along a trajectory.
    τ is the torque at the joints, so B has a column for a passive joint too. Dry friction keeps
    the direction that it has at `v`, and is left out at rest.
    """
    n = int(m.n)
    given = np.broadcast_arrays(*(np.asarray(values, float) for values in (q, v, torque)))
    shape = given[0].shape[:-1]
    point = np.zeros((3, JOINTS, *shape))
    point[:, :n] = np.moveaxis(np.array(given), -1, 1)
    way = np.sign(point[1])

    def friction(v: np.ndarray) -> np.ndarray:
        dry = [way[j] * dry_level(m.joint[j], v[j]) for j in range(JOINTS)]
        return np.add(drag(m, v[0], v[1]), dry)

    slopes = np.zeros((*shape, 2 * n, 3 * n))
    slopes[..., :n, n : 2 * n] = np.eye(n)
    for column in range(3 * n):
        push = np.zeros_like(point)
        push[divmod(column, n)] = 1.0
        change = _SPEED_STEP * push[1]
        slope = (friction(point[1] + change) - friction(point[1] - change)) / (2 * _SPEED_STEP)
        (q1, q2), (v1, v2), tau = point + 1j * _STEP * push
        f1, f2 = tau - friction(point[1]) - 1j * _STEP * slope
        for j, a in enumerate(acceleration(m, (q1, q2, v1, v2), f1, f2)[:n]):
            slopes[..., n + j, column] = a.imag / _STEP
    return slopes[..., : 2 * n], slopes[..., 2 * n :]


def discretise(a: np.ndarray, b: np.ndarray, h: float) -> tuple[np.ndarray, np.ndarray]:
    """The same system from one sample to the next, with the input held for `h`."""
    states, size = a.shape[-1], a.shape[-1] + b.shape[-1]
    block = np.zeros((*a.shape[:-2], size, size))
    block[..., :states, :] = np.concatenate([a, b], axis=-1)
    held = expm(h * block)[..., :states, :]
    return held[..., :states], held[..., states:]
