"""Least squares with 95 % intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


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


def half_widths(jacobian: np.ndarray, residual: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The sandwich estimate, which lets the residuals within a group be correlated."""
    _, group = np.unique(groups, return_inverse=True)
    count = int(group.max()) + 1
    scale = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
    unit = jacobian / scale
    scores = np.zeros((count, unit.shape[1]))
    np.add.at(scores, group, unit * residual[:, None])
    bread = np.linalg.inv(unit.T @ unit + 1e-13 * np.eye(len(scale)))
    freedom = max(count - len(scale), 1)
    variance = ((scores @ bread) ** 2).sum(axis=0) * count / freedom
    return stdtrit(freedom, 0.975) * np.sqrt(variance) / scale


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
