"""Derivatives along vector fields, to any depth and free of truncation error."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Field = Callable[[Sequence[Any]], Sequence[Any]]


class _Dual:
    """value + slope ε, with ε² = 0. Both may be dual numbers in turn.

    NumPy's functions call the method of their name, so the model's equations take it as it is.
    """

    __slots__ = ("slope", "value")

    def __init__(self, value: Any, slope: Any) -> None:
        self.value, self.slope = value, slope

    def __add__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            return _Dual(self.value + other.value, self.slope + other.slope)
        return _Dual(self.value + other, self.slope)

    def __mul__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            slope = self.value * other.slope + self.slope * other.value
            return _Dual(self.value * other.value, slope)
        return _Dual(self.value * other, self.slope * other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "_Dual":
        return _Dual(-self.value, -self.slope)

    def __sub__(self, other: Any) -> "_Dual":
        return self + -other

    def __rsub__(self, other: Any) -> "_Dual":
        return -self + other

    def __pow__(self, power: float) -> Any:
        if power == 0:
            return 1.0
        return _Dual(self.value**power, power * self.value ** (power - 1) * self.slope)

    def __truediv__(self, other: Any) -> "_Dual":
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> "_Dual":
        return self**-1.0 * other

    def __abs__(self) -> "_Dual":
        inner = self.value
        while isinstance(inner, _Dual):
            inner = inner.value
        return self * float(np.sign(inner))

    fabs = __abs__

    def sin(self) -> "_Dual":
        return _Dual(np.sin(self.value), np.cos(self.value) * self.slope)

    def cos(self) -> "_Dual":
        return _Dual(np.cos(self.value), -np.sin(self.value) * self.slope)

    def tan(self) -> "_Dual":
        return self.sin() / self.cos()

    def exp(self) -> "_Dual":
        return _Dual(value := np.exp(self.value), value * self.slope)

    def log(self) -> "_Dual":
        return _Dual(np.log(self.value), self.slope / self.value)

    def tanh(self) -> "_Dual":
        return _Dual(value := np.tanh(self.value), (1 - value * value) * self.slope)

    def sqrt(self) -> "_Dual":
        return self**0.5


def slope(function: Field, x: Sequence[Any], direction: Sequence[Any]) -> list[Any]:
    """D function(x) · direction."""
    lifted = [_Dual(value, way) for value, way in zip(x, direction, strict=True)]
    return [y.slope if isinstance(y, _Dual) else 0.0 for y in function(lifted)]


def along(field: Field, function: Field) -> Field:
    """The Lie derivative of `function` along `field`."""
    return lambda x: slope(function, x, field(x))


def bracket(f: Field, g: Field) -> Field:
    """[f, g] = Dg·f − Df·g."""

    def field(x: Sequence[Any]) -> list[Any]:
        return [a - b for a, b in zip(slope(g, x, f(x)), slope(f, x, g(x)), strict=True)]

    return field


def jacobian(function: Field, x: Sequence[float]) -> np.ndarray:
    return np.array([slope(function, x, way) for way in np.eye(len(x)).tolist()], float).T
