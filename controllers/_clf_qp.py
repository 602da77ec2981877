"""A control Lyapunov function, enforced by a quadratic programme (Ames and others, 2014)."""

import numpy as np

from controllers._regulator import Regulator, deviation, dot, feedforward, reference, state
from rig._control.controller import signal
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.dynamics import Pair, net_torque, rates
from rig._model.friction import clip
from rig._model.mechanisms import solve
from rig._model.record import JOINTS, Rec
from rig._safety.limits import feasible_share

Array = np.ndarray
_AT_REST = 1e-20  # a V this small is rounding error
_SLACK = 1e-3  # of the rate: a miss within it is not reported


@jitable
def _along(s: Rec, base: Pair, way: Pair, far: float) -> Pair:
    a, b = s.joint[0], s.joint[1]
    return (
        clip(base[0] + far * way[0], a.tau_min, a.tau_max),
        clip(base[1] + far * way[1], b.tau_min, b.tau_max),
    )


@jitable
def _nearest(s: Rec, base: Pair, weight: Pair, slope: Pair, bound: float) -> Pair:
    """The feasible τ nearest `base` with slope·τ ≤ bound, or else the one that comes closest.

    The answer is clip(base − μ slope / weight) for some μ ≥ 0. slope·τ falls with μ, and is linear
    between the μ at which a joint meets or leaves a limit, so a walk over those is exact.
    """
    way = -slope[0] / weight[0], -slope[1] / weight[1]
    far = 0.0
    for _ in range(2 * JOINTS + 1):
        tau = _along(s, base, way, far)
        excess = slope[0] * tau[0] + slope[1] * tau[1] - bound
        if excess <= 0:
            return tau
        falls, corner = 0.0, np.inf
        for j in range(JOINTS):
            if way[j] != 0:
                one = (s.joint[j].tau_min - base[j]) / way[j]
                other = (s.joint[j].tau_max - base[j]) / way[j]
                enters, leaves = min(one, other), max(one, other)
                if far < enters:
                    corner = min(corner, enters)
                elif far < leaves:
                    falls, corner = falls - slope[j] * way[j], min(corner, leaves)
        if falls == 0 and corner == np.inf:
            break
        if falls > 0 and far + excess / falls <= corner:
            return _along(s, base, way, far + excess / falls)
        far = corner
    return _along(s, base, way, far)


@jitable
def _passed(joint: Rec, tau: float, v: float) -> float:
    """The share of a change in the request that reaches the joint."""
    return (net_torque(joint, tau + 1e-6, v) - net_torque(joint, tau - 1e-6, v)) / 2e-6


@jitable
def _change(s: Rec, m: Rec, gradient: Array, tau: Pair) -> float:
    """V' under this request."""
    v1, v2, a1, a2 = rates(m, state(s), tau)
    a, b = s.joint[0], s.joint[1]
    return dot(gradient, (v1 - a.v_ref, v2 - b.v_ref, a1 - a.a_ref, a2 - b.a_ref))


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    rate, weight, gradient = gains[4, 0], (gains[4, 1], gains[4, 2]), memory
    e = deviation(m, state(s), reference(s))
    for k in range(4):
        gradient[k] = 2 * dot(gains[k], e)
    value = 0.5 * dot(gradient, e)
    per_torque = solve(s.m11, s.m12, s.m22, gradient[2], gradient[3])
    base = tau = feedforward(s, m)
    # Lossy gears bend V' in τ, so their slope is taken on the side where the last answer lay.
    for _ in range(3):
        slope = (
            per_torque[0] * _passed(m.joint[0], tau[0], s.joint[0].v),
            per_torque[1] * _passed(m.joint[1], tau[1], s.joint[1].v),
        )
        free = _change(s, m, gradient, tau) - slope[0] * tau[0] - slope[1] * tau[1]
        tau = _nearest(s, base, weight, slope, -rate * value - free)
    share = feasible_share(s, m, 0.0, 0.0, tau[0], tau[1])  # of a supply that both draw on
    s.joint[0].request, s.joint[1].request = tau = share * tau[0], share * tau[1]
    reached = -_change(s, m, gradient, tau) / value if value > _AT_REST else rate
    signals[0], signals[1], signals[2] = value, reached, reached < (1 - _SLACK) * rate


class ClfQp(Regulator):
    """The least torque beyond the reference's own for which V' ≤ −rate V, with V = eᵀP e.

    P is LQR's cost to go for a plant that is made to grow at rate / 2. So near the posture where
    the reference ends, the rate is always within reach, of an underactuated rig too.
    """

    rate: float = parameter(unit="1/s", min=1e-6, max=1000, doc="How fast V must fall")

    lyapunov = signal()
    lyapunov_rate = signal("1/s")  # −V'/V, as the model expects of this tick's torque
    infeasible = signal()  # 1 where no feasible torque gives the rate

    _law = _law
    _memory = 4

    def _gains(self) -> np.ndarray:
        a, b = self._at_goal
        real = np.tile(np.arange(JOINTS) < self._n, 2)
        self._design(a, b)  # so that a posture that cannot be held is not blamed on the rate
        try:
            _, p = self._design(a + np.diag(0.5 * self.rate * real), b)
        except RigError:
            problem = f"is {self.rate:g}, and no design was found that is so fast. Lower it."
            raise self._bench._error("controller.rate", problem) from None
        return np.vstack([p, (self.rate, *self._weights()[1], 0.0)])
