"""The model, as a user's controller or script calls it."""

import numpy as np
from numpy.typing import ArrayLike

from rig._file.bench import Bench
from rig._jit import kernel
from rig._model.friction import sliding_friction
from rig._model.mechanisms import Terms, terms, tip
from rig._model.parameters import MODEL, describe
from rig._model.record import Record


@kernel
def _terms(model: np.ndarray, q1: float, q2: float, v1: float, v2: float) -> Terms:
    return terms(model[0], q1, q2, v1, v2)


@kernel
def _friction(model: np.ndarray, v1: float, v2: float) -> tuple[float, float]:
    return sliding_friction(model[0], v1, v2)


@kernel
def _tip(model: np.ndarray, q1: float, q2: float) -> tuple[float, ...]:
    return tip(model[0], q1, q2)


class Model:
    """mass(q) v' + coriolis(q, v) + gravity(q) + friction(v) = torque, one value a joint."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._n = bench, len(bench.joint)
        self._record = Record(MODEL, describe(bench))
        self._array = self._record.array

    def mass(self, q: ArrayLike) -> np.ndarray:
        """The mass matrix, with the rotors' inertia."""
        m11, m12, m22 = _terms(self._array, *self._pair(q), 0.0, 0.0)[:3]
        return np.array(((m11, m12), (m12, m22)) if self._n == 2 else ((m11,),))

    def coriolis(self, q: ArrayLike, v: ArrayLike) -> np.ndarray:
        """The Coriolis and centrifugal torques."""
        return np.array(_terms(self._array, *self._pair(q), *self._pair(v))[3 : 3 + self._n])

    def gravity(self, q: ArrayLike) -> np.ndarray:
        """The torque that holds this posture, against gravity and any joint springs."""
        return np.array(_terms(self._array, *self._pair(q), 0.0, 0.0)[5 : 5 + self._n])

    def friction(self, v: ArrayLike) -> np.ndarray:
        """The joints' friction in steady sliding, with the sign of the motion."""
        return np.array(_friction(self._array, *self._pair(v))[: self._n])

    def potential(self, q: ArrayLike) -> float:
        """J in gravity and springs. Gravity's share is 0 when everything hangs."""
        return float(_terms(self._array, *self._pair(q), 0.0, 0.0)[7])

    def tip(self, q: ArrayLike) -> np.ndarray:
        """The tip's place in m, with x to the right and y up."""
        return np.array(_tip(self._array, *self._pair(q))[:2])

    def jacobian(self, q: ArrayLike) -> np.ndarray:
        """The tip's velocity for each joint's: 2 rows, and a column a joint."""
        return np.array(_tip(self._array, *self._pair(q))[2:]).reshape(2, 2)[:, : self._n]

    def _warm(self) -> None:
        zeros = np.zeros(self._n)
        for method in (self.gravity, self.friction, self.tip):
            method(zeros)

    def _pair(self, values: ArrayLike) -> list[float]:
        numbers: list[float] = np.asarray(values, float).ravel().tolist()
        if len(numbers) != self._n:
            raise ValueError(f"expected {self._n} values, one for each joint, not {len(numbers)}")
        return numbers if self._n == 2 else [numbers[0], 0.0]
