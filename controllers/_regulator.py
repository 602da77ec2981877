"""Linear-quadratic design about an equilibrium, which the balancing laws share.

The state is x = (q, v). The input has a torque for each joint, which is 0 for a passive one.
"""

import numpy as np
import scipy

from controllers._built_in import BuiltIn
from controllers._compensation import compensate
from rig._control.controller import Reference, State
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import allocating, inlined, jitable
from rig._loop.program import knots
from rig._model.dynamics import Workspace, inverse_dynamics
from rig._model.equilibrium import holding_torque
from rig._model.linearise import discretise, linearise
from rig._model.mechanism import evaluate
from rig._model.parameters import PASSIVE, JointParameters, describe
from rig._tick.reference import Q

Array = np.ndarray


@jitable
def _offset(joint: JointParameters, q: float, target: float) -> float:
    """q − target, to the nearest whole turn of the target that the joint may reach."""
    nearest = target + 2 * np.pi * np.rint((q - target) / (2 * np.pi))
    return q - (nearest if joint.periodic and joint.lowest < nearest < joint.highest else target)


@allocating
def deviation(state: State, model: Model, q: Array, v: Array) -> Array:
    """e: the state, less (q, v)."""
    n = len(state.q)
    e = model._vector(2 * n)
    for j in range(n):
        e[j], e[n + j] = _offset(model._record.model.joint[j], state.q[j], q[j]), state.v[j] - v[j]
    return e


@inlined
def dot(a: Array, b: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@allocating
def feedback(
    state: State,
    reference: Reference,
    model: Model,
    base: Array,
    k: Array,
    e: Array,
    friction: float,
) -> Array:
    """base − K e at each motor, with a share of friction cancelled."""
    torque = model._vector(len(state.q))
    for j in range(len(torque)):
        if model._record.model.joint[j].mode != PASSIVE:
            tau = base[j] - dot(k[j], e, len(e))
            torque[j] = compensate(state, reference, model, j, tau, tau, friction)
    return torque


class Regulator(BuiltIn):
    """A law that minimises ∫ eᵀQ e + τᵀR τ near the posture where the reference ends."""

    position_weight: np.ndarray = parameter(10.0, min=1e-9, doc="Q's entry for each position")
    velocity_weight: np.ndarray = parameter(1.0, min=0, doc="Q's entry for each velocity")
    effort_weight: np.ndarray = parameter(1.0, min=1e-9, doc="R's entry for each motor")

    def _prepare(self, bench: Bench) -> None:
        self._bench, self._m, self._work = bench, describe(bench), Workspace(len(bench.joint))
        self._driven = np.array([joint.mode != PASSIVE for joint in self._m.joint])
        self._knots = knots(bench)
        self._tracks &= bool(self._driven.all())  # else a glide is no path that it can take
        self._goal = self._knots[-1, Q]
        self._at_goal = self._about(self._goal)

    def _about(self, q: Array) -> tuple[Array, Array]:
        """A and B at rest at `q`, which must be an equilibrium."""
        key = "reference.position" if self._bench.reference.position else "reference"
        return self._linear(q, 0 * q, holding_torque(self._bench, q, key))

    def _linear(self, q: Array, v: Array, tau: Array) -> tuple[Array, Array]:
        a, b = linearise(self._m, q, v, tau)
        return a, b * self._driven

    def _weights(self) -> tuple[Array, Array]:
        """The diagonals of Q and R."""
        return np.concatenate([self.position_weight, self.velocity_weight]), self.effort_weight

    def _design(self, a: Array, b: Array) -> tuple[Array, Array]:
        """K, and the P of the cost to go eᵀP e, for a torque that is held over each tick."""
        h = self._bench.loop.period
        (a, b), (q, r) = discretise(a, b, h), (h * np.diag(w) for w in self._weights())
        try:
            p = scipy.linalg.solve_discrete_are(a, b, q, r)
            k = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)
            if abs(np.linalg.eigvals(a - b @ k)).max() < 1:
                return k, p
        except ValueError:  # which LinAlgError is too
            pass
        raise self._bench._error(
            "reference",
            "the motors cannot stabilise the rig at this posture: its linearisation has a motion "
            "that they do not reach. Choose another posture, or add a motor.",
        )

    def _feedforward(self, reference: Reference, model: Model) -> Array:
        """τ_ref: the torques that the reference needs, without friction."""
        m, terms = model._record.model, self._work.terms
        evaluate(m, reference.q, reference.v, terms)
        torque = model._vector(m.n)
        for j in range(m.n):
            torque[j] = inverse_dynamics(m, terms, reference.a, j)
        return torque
