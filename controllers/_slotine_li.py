"""The Slotine–Li tracking law, with optional adaptation."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from rig._control.controller import Compiled, by_joint, signal
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.mechanisms import kinetic, links_of, rigid
from rig._model.record import Rec

Array = np.ndarray


@jitable
def _torque(
    s: Rec, m: Rec, theta: Array, v1: float, v2: float, a1: float, a2: float
) -> tuple[float, float]:
    """M a + C v + g of the links whose m, h and J are `theta`, at the measured state."""
    a, b = s.joint[0], s.joint[1]
    links = m.gravity, m.joint[0].length, theta[0], theta[1], theta[2], theta[3], theta[4], theta[5]
    m11, m12, m22, c1, c2, g1, g2, _ = rigid(m.kind, links, a.q, b.q, a.v + v1, b.v + v2)
    _, _, _, d1, d2, _, _, _ = rigid(m.kind, links, a.q, b.q, a.v - v1, b.v - v2)
    # c is quadratic in velocity, so this difference is C v for the C that makes M' − 2C skew.
    return m11 * a1 + m12 * a2 + (c1 - d1) / 4 + g1, m12 * a1 + m22 * a2 + (c2 - d2) / 4 + g2


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    a, b, p1, p2 = s.joint[0], s.joint[1], m.joint[0], m.joint[1]
    slope, kd, adaptation, friction = gains[0], gains[1], gains[2, 0], gains[3, 0]
    v1, v2 = a.v_ref + slope[0] * (a.q_ref - a.q), b.v_ref + slope[1] * (b.q_ref - b.q)
    a1, a2 = a.a_ref + slope[0] * (a.v_ref - a.v), b.a_ref + slope[1] * (b.v_ref - b.v)
    s1, s2 = v1 - a.v, v2 - b.v
    learnt, theta, nominal = memory[:6], memory[6:], links_of(m)[2:]
    # Saturation leaves an error that no parameter explains, so learning waits.
    if adaptation > 0 and a.limit == 0 and b.limit == 0:
        for k in range(6):
            theta[:] = 0.0
            theta[k] = 1.0
            y1, y2 = _torque(s, m, theta, v1, v2, a1, a2)
            learnt[k] += s.dt * adaptation * nominal[k] ** 2 * (y1 * s1 + y2 * s2)
    for k in range(6):
        theta[k] = nominal[k] + learnt[k]
    u1, u2 = _torque(s, m, theta, v1, v2, a1, a2)
    u1 += p1.rotor * a1 + p1.spring * (a.q - p1.rest) + kd[0] * s1
    u2 += p2.rotor * a2 + p2.spring * (b.q - p2.rest) + kd[1] * s2
    a.request = compensate(s, m, 0, u1, s1, friction)
    b.request = compensate(s, m, 1, u2, s2, friction)
    signals[0] = kinetic(s.m11, s.m12, s.m22, s1, s2)


class SlotineLi(Compiled):
    """τ = M v_r' + C v_r + g + kd s, with v_r = q_ref' + slope e and s = v_r − v.

    Its storage is ½ sᵀM s (Slotine and Li, 1987). Adaptation moves each link's mass, first moment
    and inertia θ at the rate `adaptation` θ₀² Yᵀs, so one gain suits all of them.
    """

    slope: np.ndarray = parameter(unit="1/s", min=0, doc="How fast the error decays once s is 0")
    kd: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The gain on s")
    adaptation: float = parameter(0.0, unit="1/J", min=0, doc="0 keeps the model as it is")
    friction_compensation: float = compensation_share(1.0)

    storage = signal("J")

    _law = _law
    _memory = 12
    _fully_actuated = True

    def _gains(self) -> np.ndarray:
        return by_joint(self.slope, self.kd, self.adaptation, self.friction_compensation)
