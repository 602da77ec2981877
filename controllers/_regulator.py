"""Linear-quadratic design about an equilibrium, which the balancing laws share.

The state is x = (q1, q2, v1, v2) and the input (τ1, τ2), with zeros for what a rig lacks.
"""

import numpy as np
from scipy.linalg import solve_discrete_are

from controllers._compensation import compensate
from rig._control.controller import Compiled, by_joint
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import jitable
from rig._loop.program import knots
from rig._model.dynamics import Pair, Point
from rig._model.equilibrium import holding_torque
from rig._model.linearise import discretise, linearise
from rig._model.mechanisms import terms
from rig._model.parameters import CART_POLE, PASSIVE, ROTOR, describe
from rig._model.record import JOINTS, Rec
from rig._tick.reference import Q

Array = np.ndarray


@jitable
def offset(joint: Rec, turns: bool, q: float, target: float) -> float:
    """q − target, to the nearest whole turn of the target that the joint may reach."""
    nearest = target + 2 * np.pi * np.rint((q - target) / (2 * np.pi))
    same = turns and joint.spring == 0 and joint.lowest < nearest < joint.highest
    return q - (nearest if same else target)


@jitable
def deviation(m: Rec, x: Point, target: Point) -> Point:
    first = m.kind != CART_POLE and m.kind != ROTOR
    return (
        offset(m.joint[0], first, x[0], target[0]),
        offset(m.joint[1], True, x[1], target[1]),
        x[2] - target[2],
        x[3] - target[3],
    )


@jitable
def state(s: Rec) -> Point:
    return s.joint[0].q, s.joint[1].q, s.joint[0].v, s.joint[1].v


@jitable
def reference(s: Rec) -> Point:
    return s.joint[0].q_ref, s.joint[1].q_ref, s.joint[0].v_ref, s.joint[1].v_ref


@jitable
def dot(row: Array, x: Point) -> float:
    return row[0] * x[0] + row[1] * x[1] + row[2] * x[2] + row[3] * x[3]


@jitable
def feedforward(s: Rec, m: Rec) -> Pair:
    """The torques that the reference needs, without friction."""
    a1, a2 = s.joint[0].a_ref, s.joint[1].a_ref
    m11, m12, m22, c1, c2, g1, g2, _ = terms(m, *reference(s))
    return m11 * a1 + m12 * a2 + c1 + g1, m12 * a1 + m22 * a2 + c2 + g2


@jitable
def ask(s: Rec, m: Rec, tau1: float, tau2: float, friction: float) -> None:
    """Request these torques, beyond a share of friction, of whichever joints have a motor."""
    for j in range(int(m.n)):
        tau, passive = tau1 if j == 0 else tau2, m.joint[j].mode == PASSIVE
        s.joint[j].request = 0.0 if passive else compensate(s, m, j, tau, tau, friction)


@jitable
def regulate(s: Rec, m: Rec, k: Array, friction: float) -> None:
    """Request feedforward − K e."""
    e = deviation(m, state(s), reference(s))
    tau1, tau2 = feedforward(s, m)
    ask(s, m, tau1 - dot(k[0], e), tau2 - dot(k[1], e), friction)


class Regulator(Compiled):
    """A law that minimises ∫ eᵀQ e + τᵀR τ near the posture where the reference ends."""

    position_weight: np.ndarray = parameter(10.0, min=1e-9, doc="Q's entry for each position")
    velocity_weight: np.ndarray = parameter(1.0, min=0, doc="Q's entry for each velocity")
    effort_weight: np.ndarray = parameter(1.0, min=1e-9, doc="R's entry for each motor")

    def _prepare(self, bench: Bench) -> None:
        self._bench, self._m, self._n = bench, describe(bench), len(bench.joint)
        self._driven = np.array([joint.mode != PASSIVE for joint in self._m.joint])
        self._knots = knots(bench)
        self._tracks &= bool(self._driven[: self._n].all())  # else a glide is no path it can take
        self._goal = self._knots[-1, Q : Q + self._n]
        self._at_goal = self._about(self._goal)

    def _about(self, q: Array) -> tuple[Array, Array]:
        """A and B at rest at `q`, which must be an equilibrium."""
        key = "reference.position" if self._bench.reference.position else "reference"
        return self._linear(q, 0 * q, holding_torque(self._bench, q, key))

    def _linear(self, q: Array, v: Array, tau: Array) -> tuple[Array, Array]:
        """A and B for the full x and τ. An idle joint is given a decay, and so needs no control."""
        own_a, own_b = linearise(self._m, q, v, tau)
        a, b = np.zeros((*q.shape[:-1], 4, 4)) - np.eye(4), np.zeros((*q.shape[:-1], 4, JOINTS))
        every = slice(None, None, JOINTS // self._n)
        a[..., every, every], b[..., every, : self._n] = own_a, own_b
        return a, b * self._driven

    def _weights(self) -> tuple[Array, Array]:
        """The diagonals of Q and R."""
        q = by_joint(self.position_weight, self.velocity_weight) * (np.arange(JOINTS) < self._n)
        return q.ravel(), by_joint(self.effort_weight)[0]

    def _design(self, a: Array, b: Array) -> tuple[Array, Array]:
        """K, and the P of the cost to go eᵀP e, for a torque that is held over each tick."""
        h = self._bench.loop.period
        (a, b), (q, r) = discretise(a, b, h), (h * np.diag(w) for w in self._weights())
        try:
            p = solve_discrete_are(a, b, q, r)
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
