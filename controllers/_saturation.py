"""What a law that holds the load first does about a joint that cannot hold it."""

from rig._jit import jitable
from rig._model.friction import clip
from rig._model.record import Rec

_FADE = 0.05  # of the load: a sharp switch would make the other joint's torque chatter


@jitable
def ease(s: Rec, m: Rec) -> float:
    """1 while each motor can lift its load with some to spare, and 0 once one cannot."""
    least = 1.0
    for j in range(int(m.n)):
        p, joint = m.joint[j], s.joint[j]
        lift = (abs(joint.load) + p.coulomb) / p.efficiency
        most = joint.tau_max if joint.load > 0 else -joint.tau_min
        if lift > 0:
            least = min(least, clip((most - lift) / (_FADE * lift), 0.0, 1.0))
    return least


@jitable
def nearest(s: Rec, tau1: float, tau2: float) -> tuple[float, float]:
    """The feasible torques nearest in the metric M⁻¹: a joint with torque to spare keeps the
    acceleration that these would have given it."""
    a, b = s.joint[0], s.joint[1]
    x1, y2 = clip(tau1, a.tau_min, a.tau_max), clip(tau2, b.tau_min, b.tau_max)
    if s.m12 == 0:
        return x1, y2
    x2 = clip(tau2 + s.m12 / s.m11 * (x1 - tau1), b.tau_min, b.tau_max)
    y1 = clip(tau1 + s.m12 / s.m22 * (y2 - tau2), a.tau_min, a.tau_max)
    if _distance(s, x1 - tau1, x2 - tau2) < _distance(s, y1 - tau1, y2 - tau2):
        return x1, x2
    return y1, y2


@jitable
def _distance(s: Rec, d1: float, d2: float) -> float:
    return s.m22 * d1 * d1 - 2 * s.m12 * d1 * d2 + s.m11 * d2 * d2
