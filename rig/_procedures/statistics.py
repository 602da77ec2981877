"""Least squares with 95 % intervals, for measurements and fits alike."""

import math
from typing import NamedTuple

import numpy as np
import scipy

NORMAL = 1.96  # standard deviations in half a 95 % interval
_ALONE = 0.05  # the rest of the data holds less than this share of what one group shows


class Value(NamedTuple):
    value: float
    error: float = 0.0  # half the 95 % interval

    def widened(self, share: float, amount: float = 0.0) -> "Value":
        """With an allowance for the method's own error, which repeats do not show."""
        return Value(self.value, math.hypot(self.error, share * self.value, amount))

    def times(self, other: "Value | float", power: float = 1.0) -> "Value":
        """The product with a power of an independent value."""
        value, error = other if isinstance(other, Value) else (other, 0.0)
        factor = value**power
        spread = self.value * factor * power * error / value
        return Value(self.value * factor, math.hypot(self.error * factor, spread))


def deviations(
    normals: np.ndarray, gradients: np.ndarray, prior: np.ndarray, noise: float = 1.0
) -> np.ndarray:
    """Rows whose root sum of squares, through any linear map, is half a 95 % interval.

    Each group of the data gives its J'J and J'r. This is the jackknife: it leaves out each group in
    turn, so the residuals within one may be correlated. What a single group shows has no scatter,
    and is judged by the size of the `noise`. Where the data says nothing, `prior` is what is known:
    one over each unknown's variance.
    """
    k, whole = len(normals), normals.sum(axis=0)
    whole = whole + np.diag(noise**2 * prior + 1e-12 * whole.diagonal() + 1e-300)
    root = np.linalg.inv(np.linalg.cholesky(whole)).T  # root' whole root = 1
    own, ways = np.linalg.eigh(root.T @ normals @ root)
    ways, rest = root @ ways, 1 - own
    alone = rest < _ALONE
    steps = np.einsum("gi,gij->gj", gradients, ways) * ~alone / np.maximum(rest, _ALONE)
    steps = np.einsum("gij,gj->gi", ways, steps)
    widen = math.sqrt((k - 1) / k) * scipy.special.stdtrit(max(k - 1, 1), 0.975)
    unseen = noise * np.sqrt(prior)[:, None] * root @ root.T
    return np.vstack(
        [widen * (steps - steps.mean(axis=0)), NORMAL * noise * np.vstack([ways.mT[alone], unseen])]
    )


def half_widths(jacobian: np.ndarray, residual: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of a least-squares solution, whose residuals may be correlated within a group."""
    _, group = np.unique(groups, return_inverse=True)
    scale = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
    unit, count, n = jacobian / scale, int(group.max()) + 1, len(scale)
    normals, gradients = np.zeros((count, n, n)), np.zeros((count, n))
    np.add.at(normals, group, unit[:, :, None] * unit[:, None, :])
    np.add.at(gradients, group, unit * residual[:, None])
    # At worst, all the residuals of a group are one error.
    noise = math.sqrt(residual @ residual / max(count - n, 1))
    return np.linalg.norm(deviations(normals, gradients, np.zeros(n), noise), axis=0) / scale


def regress(y: np.ndarray, *columns: np.ndarray | float) -> list[Value]:
    """The coefficient of each column, for independent errors in `y`."""
    matrix = np.column_stack([np.broadcast_to(column, len(y)) for column in columns])
    found = np.linalg.lstsq(matrix, y)[0]
    errors = half_widths(matrix, y - matrix @ found, np.arange(len(y)))
    return [Value(*pair) for pair in zip(found.tolist(), errors.tolist(), strict=True)]


def mean(samples: np.ndarray) -> Value:
    return regress(samples, 1.0)[0]


def combined(values: list[Value]) -> Value:
    """Independent measurements of one quantity, each weighted by its precision.

    Where they disagree by more than they should, the interval widens to suit.
    """
    weights = np.array([max(v.error, 1e-150) ** -2 for v in values])
    centre = np.average([v.value for v in values], weights=weights)
    discord = weights @ (np.array([v.value for v in values]) - centre) ** 2
    return Value(float(centre), math.sqrt(max(2 * discord, 1.0) / weights.sum()))


def binned(keys: np.ndarray, *columns: np.ndarray, least: int = 1) -> list[np.ndarray]:
    """Each column's mean for each key that occurs at `least` this often."""
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return [(np.bincount(group, column) / counts)[counts >= least] for column in columns]
