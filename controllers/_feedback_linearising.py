"""Feedback linearisation, or computed torque."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from controllers._saturation import ease, nearest
from rig._control.controller import Compiled, by_joint, signal
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.parameters import VOLTAGE
from rig._model.record import Rec
from rig._safety.limits import feasible_share

Array = np.ndarray


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    a, b = s.joint[0], s.joint[1]
    kp, kd, friction = gains[0], gains[1], gains[2, 0]
    nu1 = a.a_ref + kd[0] * (a.v_ref - a.v) + kp[0] * (a.q_ref - a.q)
    nu2 = b.a_ref + kd[1] * (b.v_ref - b.v) + kp[1] * (b.q_ref - b.q)
    hold1, hold2 = a.coriolis + a.load, b.coriolis + b.load
    m11, m22 = s.m11 + _sag(s, m.joint[0]), s.m22 + _sag(s, m.joint[1])
    all1 = compensate(s, m, 0, hold1 + m11 * nu1 + s.m12 * nu2, nu1, friction)
    all2 = compensate(s, m, 1, hold2 + s.m12 * nu1 + m22 * nu2, nu2, friction)
    a.request, b.request = all1, all2
    signals[0] = 1.0
    if feasible_share(s, m, 0.0, 0.0, all1, all2) == 1 and _within(a) and _within(b):
        return
    # Keep the load held, and shorten ν without turning it.
    u1, u2 = compensate(s, m, 0, hold1, nu1, friction), compensate(s, m, 1, hold2, nu2, friction)
    add1, add2 = all1 - u1, all2 - u2
    u1, u2 = nearest(s, u1, u2)
    signals[0] = share = feasible_share(s, m, u1, u2, add1, add2)
    u1, u2 = u1 + share * add1, u2 + share * add2
    # One saturated joint need not slow the other: each takes what else of its ν still fits.
    for j in range(int(m.n)):
        rest = (1 - share) * (nu1 if j == 0 else nu2)
        add1, add2 = (m11 * rest, s.m12 * rest) if j == 0 else (s.m12 * rest, m22 * rest)
        more = feasible_share(s, m, u1, u2, add1, add2)
        u1, u2 = u1 + more * add1, u2 + more * add2
    # A joint that cannot hold its load is left at its limit, and the other tracks by itself.
    alone1, alone2 = nearest(s, all1, all2)
    held = ease(s, m)
    a.request, b.request = alone1 + held * (u1 - alone1), alone2 + held * (u2 - alone2)


@jitable
def _sag(s: Rec, p: Rec) -> float:
    """A held voltage gives less torque as the joint gains speed, which acts as more inertia."""
    return 0.5 * s.period * p.gain * p.gain / p.resistance if p.mode == VOLTAGE else 0.0


@jitable
def _within(joint: Rec) -> bool:
    return joint.tau_min <= joint.request <= joint.tau_max


class FeedbackLinearising(Compiled):
    """τ = M (q_ref'' + kd e' + kp e) + c + g + friction, so that e'' + kd e' + kp e = 0.

    Where the motors cannot give that, it gives up tracking before it gives up holding the load.
    """

    kp: np.ndarray = parameter(unit="1/s^2", min=0, doc="The error's natural frequency, squared")
    kd: np.ndarray = parameter(unit="1/s", min=0, doc="2 √kp damps the error critically")
    friction_compensation: float = compensation_share(1.0)

    tracking_share = signal()  # of the wanted acceleration that was feasible

    _law = _law
    _fully_actuated = True

    def _gains(self) -> np.ndarray:
        return by_joint(self.kp, self.kd, self.friction_compensation)
