"""The passivity guard: an energy tank between any controller and the limits.

The motors' work drains the tank, and what they absorb refills it, up to the budget. So over no
stretch of time does the controller inject more than the budget.
"""

from rig._jit import jitable
from rig._model.mechanisms import solve
from rig._model.parameters import PASSIVE
from rig._model.record import Rec


@jitable
def guard(s: Rec, m: Rec, tau1: float, tau2: float) -> tuple[float, float]:
    """Scale down the torques that would do work, to what the tank can pay for this tick."""
    a, b, h = s.joint[0], s.joint[1], s.period
    tau1 = 0.0 if m.joint[0].mode == PASSIVE else tau1
    tau2 = 0.0 if m.joint[1].mode == PASSIVE else tau2
    a1, a2 = solve(s.m11, s.m12, s.m22, tau1 - a.coriolis - a.load, tau2 - b.coriolis - b.load)
    # A joint counts as working if it would at its present speed, or once accelerated.
    work1 = h * max(tau1 * a.v, tau1 * (a.v + 0.5 * h * a1), 0.0)
    work2 = h * max(tau2 * b.v, tau2 * (b.v + 0.5 * h * a2), 0.0)
    funds = max(s.guard_balance, 0.0)
    if work1 + work2 <= funds:
        return tau1, tau2
    share = funds / (work1 + work2)
    return tau1 * share if work1 > 0 else tau1, tau2 * share if work2 > 0 else tau2
