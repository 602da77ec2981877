"""The load motor's part of the tick. It is number n in each record, after the joints."""

import numpy as np

from rig._jit import inlined, jitable
from rig._model.friction import clip, sign
from rig._model.motor import delivered, set_temperature, warmed
from rig._model.parameters import TORQUE
from rig._roles import EMULATES, HOLDS_SPEED, Tick
from rig._safety.faults import Trip
from rig._safety.supervisor import trip

_SKEW = 0.05  # s by which two devices' readings may differ in age


@jitable
def sense_load(s: Tick) -> None:
    """Its motion and current, and the work that it did over the tick that has ended."""
    m, e, load, extra = s.model, s.estimate, s.load, s.measurement.extra
    n, j, first = m.n, m.load_joint, s.time.ticks == 0
    p, w = m.joint[n], e.winding[n]
    q = at_joint = m.joint[j].encoder_sign * (s.measurement.q[j] - s.settings.zero[j])
    if load.q_source >= 0:
        q = p.encoder_sign * extra[load.q_source]
    e.moved[n], e.q[n] = 0.0 if first else q - e.q[n], q
    if load.v_source >= 0:
        e.v[n] = p.encoder_sign * extra[load.v_source]
    else:
        e.v[n] += load.smoothing * (e.moved[n] / s.time.step - e.v[n])
    e.rotor.v[n], e.gear_direction[n] = e.v[n], sign(e.v[n])

    if first:
        load.offset = q - at_joint
    slip, most = q - at_joint - load.offset, load.play + _SKEW * min(abs(e.v[n]), abs(e.v[j]))
    if s.settings.homed and abs(slip) > most:
        trip(s.latch, Trip.COUPLING.value, j, slip, most)

    w.current = s.command.current[n]
    if load.effort_source >= 0:
        w.current = p.motor_sign * extra[load.effort_source] / (p.gain if p.mode == TORQUE else 1.0)
    e.current_measured[n] = w.current
    copper = w.resistance * w.current * w.current * s.time.step
    set_temperature(p, w, warmed(p, w.temperature, copper, s.time.step))
    load.tau = delivered(p, p.gain * w.current + p.torque_offset, e.v[n])
    load.work += load.tau * e.moved[n]
    e.other_tau[n] = s.command.tau[j]
    if not load.is_the_link:  # whose energy the model counts already
        e.other_tau[j] = load.tau
        s.ledger.work_external += load.tau * e.moved[n]


@inlined
def _hold_speed(s: Tick, speed: float) -> float:
    """A PI loop, after the torques that the model knows have been cancelled."""
    e, load, limits, n, j = s.estimate, s.load, s.limits, s.model.n, s.model.load_joint
    driving = clip(s.command.tau_wanted[j], limits.low[j], limits.high[j]) - limits.droop[j]
    known = e.terms.gravity[j] * (not load.is_the_link) - driving
    wanted = known + load.speed_gain * (speed - e.v[n])
    pull = load.integral + load.integral_gain * (speed * s.time.step - e.moved[n])
    low, high = limits.low[n] - wanted, limits.high[n] - wanted
    load.integral = clip(pull, min(low, load.integral), max(high, load.integral))  # no windup
    return wanted + load.integral


@inlined
def _emulate(s: Tick) -> float:
    """The missing inertia is a simulated mass, tied to the shaft by a stiff spring and damper
    (the virtual coupling of Colgate, Stanley and Brown, 1995). Gravity and the joint's spring pull
    on each in proportion to its inertia, so that a free swing does not stretch the tie."""
    e, load, n, h = s.estimate, s.load, s.model.n, s.time.step
    pull = e.terms.gravity[0]
    if s.time.ticks == 0:
        load.mass_v = load.mass_v_seen = e.v[n]
        load.last_pull = pull
    else:
        load.stretch += load.mass_v * h - e.moved[n]
    since = 0.5 * h if load.v_source >= 0 else 0.0  # a drive gives the speed now, and not a mean
    load.mass_v_seen += load.smoothing * (load.mass_v + since * load.mass_a - load.mass_v_seen)
    on_shaft = load.real_share * (pull + (pull - load.last_pull) * load.lead / h)
    tie = load.stiffness * load.stretch + load.damping * (load.mass_v_seen - e.v[n])
    felt = clip(tie - on_shaft, s.limits.low[n], s.limits.high[n]) + on_shaft
    load.mass_a = -load.mobility * (felt + (1 - load.real_share) * pull)
    load.mass_v, load.last_pull = load.mass_v + h * load.mass_a, pull
    return tie - on_shaft


@jitable
def drive_load(s: Tick) -> None:
    """Set its `tau_wanted`, which then meets the same limits as any law's."""
    load, n = s.load, s.model.n
    target = load.target * min(s.time.t / load.ramp, 1.0) if load.ramp else load.target
    load.v_ref = target if load.task == HOLDS_SPEED else np.nan
    if load.task == EMULATES:
        target = _emulate(s)
    elif load.task == HOLDS_SPEED:
        target = _hold_speed(s, target)
    s.command.tau_wanted[n] = target + s.limits.droop[n]
