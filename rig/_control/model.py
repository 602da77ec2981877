"""The model, as a controller or a script calls it: in Python, and inside a compiled law."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from rig._file.bench import Bench
from rig._jit import allocating, inlined, kernel, pointer
from rig._model.friction import sliding_friction
from rig._model.mechanism import evaluate, locate_tip
from rig._model.parameters import describe
from rig._roles import SCRATCH, Interface

Array = np.ndarray


@kernel
def _evaluate(records: Array) -> None:
    record: Interface = records[0]
    evaluate(record.model, record.terms_q, record.terms_v, record.terms)


@kernel
def _friction_and_tip(records: Array, given: Array, friction: Array) -> None:
    record: Interface = records[0]
    locate_tip(record.model, given, record.tip)
    for j in range(record.model.n):
        friction[j] = sliding_friction(record.model, given, j)


class Model:
    """The rig's equations of motion.

        mass(q) @ a + coriolis(q, v) + gravity(q) + friction(v) = torque

    Args:
        bench: The rig whose values it uses.
    """

    def __init__(self, bench: Bench) -> None:
        record = Interface(len(bench.joint))
        record.model = describe(bench)
        self._use(bench, record)

    @classmethod
    def _on(cls, bench: Bench, record: Interface) -> "Model":
        """The model that works in a tick's interface."""
        (model := cls.__new__(cls))._use(bench, record)
        return model

    def _use(self, bench: Bench, record: Interface) -> None:
        self._bench, self._record, self._n = bench, record, len(bench.joint)
        self._sensors: dict[str, int | slice] = {}  # where each lies among the readings
        self._q, self._v, terms = record.terms_q, record.terms_v, record.terms
        self._mass, self._coriolis, self._gravity = terms.mass, terms.coriolis, terms.gravity
        self._given, self._friction = np.zeros(self._n), np.zeros(self._n)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._bench,)

    def mass(self, q: ArrayLike) -> np.ndarray:
        """Return the mass matrix in kg m², shape (n, n). It includes the rotors' inertia.

        Args:
            q: The positions in rad, shape (n,).
        """
        self._q[:] = self._joints(q)
        self._evaluate()
        return self._mass.copy()

    def coriolis(self, q: ArrayLike, v: ArrayLike) -> np.ndarray:
        """Return the Coriolis and centrifugal torques in N m, shape (n,).

        Args:
            q: The positions in rad, shape (n,).
            v: The speeds in rad/s, shape (n,).
        """
        self._q[:], self._v[:] = self._joints(q), self._joints(v)
        self._evaluate()
        return self._coriolis.copy()

    def gravity(self, q: ArrayLike) -> np.ndarray:
        """Return the torque that holds a posture against gravity and springs, in N m, shape (n,).

        Args:
            q: The positions in rad, shape (n,).
        """
        self._q[:] = self._joints(q)
        self._evaluate()
        return self._gravity.copy()

    def friction(self, v: ArrayLike, q: ArrayLike | None = None) -> np.ndarray:
        """Return the friction in steady sliding, in N m, shape (n,). It has the sign of the motion.

        Args:
            v: The speeds in rad/s, shape (n,).
            q: The positions in rad, shape (n,). Without them, damping that depends on the position
                is left out.
        """
        self._given[:] = self._joints(v)
        self._friction_and_tip()
        if q is None:
            return self._friction.copy()
        self.gravity(q)
        return self._friction + self._record.terms.viscous * self._given

    def potential(self, q: ArrayLike) -> float:
        """Return the energy in gravity and springs, in J. Gravity's part is 0 at q = 0.

        Args:
            q: The positions in rad, shape (n,).
        """
        self.gravity(q)
        return self._record.terms.potential

    def tip(self, q: ArrayLike) -> np.ndarray:
        """Return the tip's position in m, shape (2,), with x to the right and y up.

        For a URDF the shape is (3,), in the file's own axes.

        Args:
            q: The positions in rad, shape (n,).
        """
        self._given[:] = self._joints(q)
        self._friction_and_tip()
        return self._record.tip.position[: self._record.model.space].copy()

    def jacobian(self, q: ArrayLike) -> np.ndarray:
        """Return the tip's Jacobian in m/rad, shape (2, n), or (3, n) for a URDF.

        Args:
            q: The positions in rad, shape (n,).
        """
        return self._record.tip.jacobian[: len(self.tip(q))].copy()

    def _vector(self, size: int) -> Array:
        """Zeros, for a built-in law. Compiled, they cost no allocation, and last one step."""
        return np.zeros(size)

    @cached_property
    def _evaluate(self) -> Callable[[], None]:
        return _evaluate.bind(self._record.array)

    @cached_property
    def _friction_and_tip(self) -> Callable[[], None]:
        return _friction_and_tip.bind(self._record.array, self._given, self._friction)

    def _warm(self) -> None:
        self.gravity(self._given)
        self.tip(self._given)

    def _joints(self, values: ArrayLike) -> Array:
        numbers = np.asarray(values, float)
        if numbers.size != self._n:
            raise ValueError(f"expected {self._n} values, one for each joint, not {numbers.size}")
        return numbers if numbers.ndim == 1 else numbers.ravel()


@allocating
def _fresh(record: Interface, shape: Any, size: int) -> Array:
    """An array that lasts for this step. It is allocated only once the scratch is used up."""
    if record.scratch_used + size > SCRATCH:
        return np.empty(shape)
    record.scratch_used += size
    return numba.carray(pointer(record.scratch[record.scratch_used - size :]), shape)


@allocating
def _copy(record: Interface, values: Array, size: int) -> Array:
    out = _fresh(record, (size,), size)
    for j in range(size):
        out[j] = values[j]
    return out


@allocating
def _copy_rows(record: Interface, values: Array, rows: int) -> Array:
    n = record.model.n
    out = _fresh(record, (rows, n), rows * n)
    for i in range(rows):
        for j in range(n):
            out[i, j] = values[i, j]
    return out


@inlined
def _changed(record: Interface, kept: Array, values: Array) -> bool:
    """Keep `values`, and say whether they differ from those that were kept."""
    if len(values) != record.model.n:
        raise ValueError("expected one value for each joint")
    same = True
    for j in range(len(values)):
        same, kept[j] = same and kept[j] == values[j], values[j]
    return not same


@inlined
def _terms_at(record: Interface, q: Array, other_v: bool) -> None:
    """At the tick's own state, the terms are there already."""
    if _changed(record, record.terms_q, q) or other_v:
        evaluate(record.model, record.terms_q, record.terms_v, record.terms)


class CompiledModel:
    """`Model`, as a compiled law finds it."""

    _record: Interface

    def mass(self, q: Array) -> Array:
        _terms_at(self._record, q, False)
        return _copy_rows(self._record, self._record.terms.mass, len(q))

    def coriolis(self, q: Array, v: Array) -> Array:
        _terms_at(self._record, q, _changed(self._record, self._record.terms_v, v))
        return _copy(self._record, self._record.terms.coriolis, len(q))

    def gravity(self, q: Array) -> Array:
        _terms_at(self._record, q, False)
        return _copy(self._record, self._record.terms.gravity, len(q))

    def potential(self, q: Array) -> float:
        _terms_at(self._record, q, False)
        return self._record.terms.potential

    def friction(self, v: Array, q: Array | None = None) -> Array:
        m = self._record.model
        given, out = self._vector(m.n), self._vector(m.n)
        _changed(self._record, given, v)
        for j in range(m.n):
            out[j] = sliding_friction(m, given, j)
        if q is not None:
            _terms_at(self._record, q, False)
            for j in range(m.n):
                out[j] += self._record.terms.viscous[j] * v[j]
        return out

    def tip(self, q: Array) -> Array:
        record, given = self._record, self._vector(self._record.model.n)
        _changed(record, given, q)
        locate_tip(record.model, given, record.tip)
        return _copy(record, record.tip.position, record.model.space)

    def jacobian(self, q: Array) -> Array:
        return _copy_rows(self._record, self._record.tip.jacobian, len(self.tip(q)))

    def _vector(self, size: int) -> Array:
        out = _fresh(self._record, (size,), size)
        for j in range(size):
            out[j] = 0.0
        return out
