"""The model's linearisation, about one state or along a trajectory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rig._model.dual import jacobian
from rig._model.dynamics import expected_acceleration
from rig._model.friction import dry_level
from rig._model.mechanism import Terms, evaluate
from rig._model.parameters import Parameters


def linearise(
    m: Parameters, q: ArrayLike, v: ArrayLike, torque: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """A and B of δx' = A δx + B δτ, with x = (q, v), for the model `describe(bench)`.

    The last axis of each argument has one value a joint, and any others run along a trajectory.
    τ is the torque at the joints, so B has a column for a passive joint too. Dry friction keeps
    the direction that it has at `v`, and is left out at rest.
    """
    n = m.n
    given = np.broadcast_arrays(*(np.atleast_1d(x) + 0.0 for x in (q, v, torque)), np.zeros(n))
    points = np.concatenate(given[:3], axis=-1)
    way = np.sign(given[1]).reshape(-1, n).T[..., None]

    def rates(x: Sequence[Any]) -> list[Any]:
        q, v, a = x[:n], x[n : 2 * n], list(x[2 * n :])
        for j, joint in enumerate(m.joint):
            a[j] = a[j] - (0 * v[j] + dry_level(joint, v[j])) * way[j]
        evaluate(m, q, v, terms := Terms(n, objects=True))
        expected_acceleration(m, terms, v, a, a)
        return [*v, *a]

    slopes = jacobian(rates, points.reshape(-1, 3 * n)).reshape(*points.shape[:-1], 2 * n, 3 * n)
    return slopes[..., : 2 * n], slopes[..., 2 * n :]


def stiffness(m: Parameters, q: ArrayLike) -> np.ndarray:
    """The slope of the torque that holds `q` against gravity and springs."""

    def gravity(q: Sequence[Any]) -> list[Any]:
        evaluate(m, q, [0.0] * m.n, terms := Terms(m.n, objects=True))
        return list(terms.gravity)

    points = np.zeros(m.n) + np.asarray(q)
    return jacobian(gravity, points.reshape(-1, m.n)).reshape(*points.shape, m.n)


def discretise(a: np.ndarray, b: np.ndarray, h: float) -> tuple[np.ndarray, np.ndarray]:
    """The same system from one sample to the next, with the input held for `h`."""
    states, size = a.shape[-1], a.shape[-1] + b.shape[-1]
    block = np.zeros((*a.shape[:-2], size, size))
    block[..., :states, :] = np.concatenate([a, b], axis=-1)
    held = scipy.linalg.expm(h * block)[..., :states, :]
    return held[..., :states], held[..., states:]
