"""Faults of a rig that does not move as its torque says: runaway, a stalled encoder, a jump.

Each needs gross disagreement, so that a rough model, a hand or a soft contact trips none.
"""

import numpy as np

from rig._jit import inlined, jitable
from rig._model.dynamics import expected_acceleration
from rig._model.friction import sign
from rig._model.parameters import PASSIVE, VOLTAGE
from rig._roles import Tick
from rig._safety.faults import Trip
from rig._safety.supervisor import trip

_LEAP = 0.05  # rad or m in a tick, beyond all that motion explains
_KNOCK = 500.0  # rad/s² that something outside may add
# Efforts are shares of the motor's limit.
_STALL_EFFORT, _STALL_RISE, _SATURATED = 0.5, 0.25, 0.95
_STALL_TIME, _STALL_TRAVEL = 0.1, 0.3  # s, rad
_TURNING = 0.4  # of the voltage: back-EMF beyond any error in the resistance
_RUNAWAY_EFFORT, _RUNAWAY_TIME, _RUNAWAY_TRAVEL = 0.3, 0.04, 0.1
_RUNAWAY_GAIN = 1.5  # rad/s
_SLOWED = 0.8  # of its top speed: the motor is winning


@jitable
def _jumped(s: Tick, j: int) -> bool:
    e, past, h = s.estimate, s.history[j], s.time.step
    moved = abs(e.moved[j])
    past.strongest = max(past.strongest, abs(s.command.tau[j]) + abs(e.other_tau[j]))
    speed, past.rate = max(past.rate, abs(e.last_v[j])), moved / h
    gained = (_KNOCK + 4 * past.strongest / e.terms.mass[j, j]) * h
    explained = _LEAP + 4 * s.model.joint[j].resolution + (3 * speed + gained) * h
    return s.time.ticks > 1 and moved > explained


@jitable
def _stalled(s: Tick, j: int, effort: float) -> bool:
    p, e, past, volts = s.model.joint[j], s.estimate, s.history[j], s.command.voltage[j]
    if abs(e.q[j] - past.stuck_at) > 1.5 * p.resolution:
        past.stuck_at, past.stuck_effort, past.stuck_for = e.q[j], effort, 0.0
    # A steady effort may just be holding a load that the model lacks.
    straining = abs(effort) >= _STALL_EFFORT and abs(effort - past.stuck_effort) >= _STALL_RISE
    turning = False  # by the back-EMF; an open lead looks the same
    if s.settings.measures_effort and p.mode == VOLTAGE and abs(volts) > 0.1 * p.max_voltage:
        turning = 1 - p.resistance * e.current_measured[j] / volts > _TURNING
    if not (straining or turning or abs(effort) >= _SATURATED):
        past.stuck_for = 0.0
        return False
    past.stuck_for += s.time.step
    spare = abs(s.command.tau[j] - e.terms.gravity[j]) - 2 * (p.static + abs(e.other_tau[j]))
    expected = 0.5 * spare / e.terms.mass[j, j] * past.stuck_for**2  # how far it should have gone
    return past.stuck_for > _STALL_TIME and expected > _STALL_TRAVEL + 4 * p.resolution


@jitable
def _ran_away(s: Tick, j: int, acceleration: float, effort: float) -> bool:
    past, v = s.history[j], s.estimate.v[j]
    speed, error = abs(v), abs(s.reference.q[j] - s.estimate.q[j])
    opposed = effort * v < 0 and abs(effort) >= _RUNAWAY_EFFORT
    if not opposed or acceleration * v >= 0 or speed < _SLOWED * past.top_speed:
        past.away_error, past.away_speed, past.top_speed = error, speed, speed
        past.away_for = past.slowing = 0.0
        return False
    past.away_for += s.time.step
    past.top_speed = max(past.top_speed, speed)
    past.slowing += abs(acceleration) * s.time.step
    # A hand that leans on a compliant joint moves it steadily, and within the motor's strength.
    wild = past.top_speed - past.away_speed > _RUNAWAY_GAIN or abs(effort) >= _SATURATED
    far = error - past.away_error > _RUNAWAY_TRAVEL + 4 * s.model.joint[j].resolution
    lasting = past.away_for > _RUNAWAY_TIME + 4 * s.settings.period
    return wild and far and lasting and past.slowing > 2 * past.away_speed


@inlined
def check_plausible(s: Tick) -> None:
    """Each joint's `tau` is still that of the step just ended."""
    m, e, command, settings = s.model, s.estimate, s.command, s.settings
    if not (settings.checks_jump or settings.checks_stall or settings.checks_runaway):
        return
    for j in range(m.n):
        e.work[j] = e.other_tau[j] + (e.spring[j] if m.joint[j].apart else command.tau[j])
    expected_acceleration(m, e.terms, e.v, e.work, e.work)
    for j in range(m.n):
        if not m.joint[j].known:
            continue
        if settings.checks_jump and _jumped(s, j):
            trip(s.latch, Trip.JUMP.value, j, e.moved[j], np.nan)
        if m.joint[j].mode != PASSIVE:
            most = abs(s.limits.high[j] if command.tau[j] > 0 else s.limits.low[j])
            sent = command.tau_sent[j]
            effort = sent / most if 0 < most < np.inf else sign(sent)
            if settings.checks_stall and _stalled(s, j, effort):
                trip(s.latch, Trip.STALL.value, j, command.tau[j], np.nan)
            if settings.checks_runaway and _ran_away(s, j, e.work[j], effort):
                trip(s.latch, Trip.RUNAWAY.value, j, e.v[j], np.nan)
    if m.loaded and settings.checks_stall:
        _check_load_stall(s)


@jitable
def _check_load_stall(s: Tick) -> None:
    """With a dead encoder, a speed loop would wind the load motor up unseen."""
    n, j, e = s.model.n, s.model.load_joint, s.estimate
    e.terms.mass[n, n], e.terms.gravity[n] = e.terms.mass[j, j], e.terms.gravity[j]
    most = abs(s.limits.high[n] if s.command.tau[n] > 0 else s.limits.low[n])
    if most > 0 and _stalled(s, n, s.command.tau_sent[n] / most):
        trip(s.latch, Trip.STALL.value, n, s.command.tau[n], np.nan)
