"""Impedance at the tip."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from controllers._saturation import ease
from rig._control.controller import Compiled, by_joint, signal
from rig._file.bench import Bench
from rig._file.parameters import parameter, vector
from rig._jit import jitable, kernel
from rig._model.mechanisms import solve, tip
from rig._model.record import Rec
from rig._safety.limits import feasible_share

Array = np.ndarray
_NEAR_SINGULAR = 0.01  # of the tip's total mobility


@jitable
def _self_motion(s: Rec, x1: float, x2: float, y1: float, y2: float) -> tuple[float, float]:
    """The momentum of whatever velocity error the tip cannot feel.

    It is (M − Jᵀ(J M⁻¹Jᵀ + ε)⁻¹J) e'. Weighted by M, it does not depend on the joints' units.
    """
    e1, e2 = s.joint[0].v_ref - s.joint[0].v, s.joint[1].v_ref - s.joint[1].v
    ax1, ax2 = solve(s.m11, s.m12, s.m22, x1, x2)
    ay1, ay2 = solve(s.m11, s.m12, s.m22, y1, y2)
    xx, xy, yy = x1 * ax1 + x2 * ax2, x1 * ay1 + x2 * ay2, y1 * ay1 + y2 * ay2
    soft = _NEAR_SINGULAR * (xx + yy)
    px, py = solve(xx + soft, xy, yy + soft, x1 * e1 + x2 * e2, y1 * e1 + y2 * e2)
    return s.m11 * e1 + s.m12 * e2 - x1 * px - y1 * py, s.m12 * e1 + s.m22 * e2 - x2 * px - y2 * py


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    a, b = s.joint[0], s.joint[1]
    stiffness, damping, self_damping, friction = gains[0], gains[1], gains[2, 0], gains[3, 0]
    x, y, x1, x2, y1, y2 = tip(m, a.q, b.q)
    to_x, to_y, rx1, rx2, ry1, ry2 = tip(m, a.q_ref, b.q_ref)
    ex, ey = to_x - x, to_y - y
    fx = stiffness[0] * ex + damping[0] * (rx1 * a.v_ref + rx2 * b.v_ref - x1 * a.v - x2 * b.v)
    fy = stiffness[1] * ey + damping[1] * (ry1 * a.v_ref + ry2 * b.v_ref - y1 * a.v - y2 * b.v)
    p1, p2 = _self_motion(s, x1, x2, y1, y2)
    pull1, pull2 = x1 * fx + y1 * fy + self_damping * p1, x2 * fx + y2 * fy + self_damping * p2
    # In saturation the force is shortened, and so keeps its direction.
    share = 1 - ease(s, m) * (1 - feasible_share(s, m, a.load, b.load, pull1, pull2))
    a.request = compensate(s, m, 0, a.load + share * pull1, pull1, friction)
    b.request = compensate(s, m, 1, b.load + share * pull2, pull2, friction)
    signals[0], signals[1] = x, y
    signals[2] = s.energy_kinetic + 0.5 * (stiffness[0] * ex * ex + stiffness[1] * ey * ey)


class TaskImpedance(Compiled):
    """τ = g + Jᵀ(stiffness e + damping e'), with e the tip's error in x and y.

    J is never inverted, so the torque stays bounded at a singular posture. There the joints can
    move without the tip, and `self_motion_damping` damps that motion.
    """

    stiffness: np.ndarray = vector(2, unit="N/m", min=0, doc="Along x and y")
    damping: np.ndarray = vector(2, unit="N s/m", min=0, doc="Along x and y")
    self_motion_damping: float = parameter(10.0, unit="1/s", min=0, doc="Near a singular posture")
    friction_compensation: float = compensation_share(0.0)

    tip_x = signal("m")
    tip_y = signal("m")
    storage = signal("J")

    _law = _law
    _fully_actuated = True

    def _prepare(self, bench: Bench) -> None:
        if not any(joint.reach for joint in bench.joint):
            raise bench._error("joint.1.length", "is 0, so there is no tip to control. Give it.")

    def _gains(self) -> np.ndarray:
        return by_joint(
            self.stiffness, self.damping, self.self_motion_damping, self.friction_compensation
        )
