"""The checks of each tick that trip a fault."""

import numpy as np

from rig._jit import jitable
from rig._model.record import JOINTS, Rec
from rig._safety.faults import Trip

_TOO_HOT = 0.02  # of the allowed rise: derating alone never takes a winding this far past it


@jitable
def trip(s: Rec, fault: int, joint: int, value: float, limit: float) -> None:
    """Latch a fault. The first one stays."""
    if s.trip == 0:
        s.trip, s.trip_joint, s.trip_value, s.trip_limit = fault, joint, value, limit


@jitable
def require_finite(s: Rec, joint: int, value: float) -> None:
    if not np.isfinite(value):
        trip(s, Trip.NON_FINITE.value, joint, value, np.nan)


@jitable
def supervise(s: Rec, m: Rec) -> None:
    """Check the new sample."""
    for j in range(int(m.n)):
        p, joint = m.joint[j], s.joint[j]
        require_finite(s, j, joint.q + joint.v + joint.current_measured)
        if s.homed and not p.lowest <= joint.q <= p.highest:
            trip(s, Trip.TRAVEL.value, j, joint.q, p.lowest if joint.q < p.lowest else p.highest)
        if abs(joint.v) > p.trip_speed:
            trip(s, Trip.SPEED.value, j, joint.v, p.trip_speed)
        current = joint.current_measured if s.measures_effort else joint.winding
        if abs(current) > p.trip_current:
            trip(s, Trip.CURRENT.value, j, current, p.trip_current)
        if joint.temperature - p.max_temperature > _TOO_HOT * (p.max_temperature - p.ambient):
            trip(s, Trip.HEAT.value, j, joint.temperature, p.max_temperature)


@jitable
def cut(s: Rec) -> None:
    """Command nothing on any joint."""
    for j in range(JOINTS):
        joint = s.joint[j]
        joint.tau_sent = joint.effort = joint.command = joint.limit = 0.0
        joint.tau = joint.voltage = joint.current = 0.0
