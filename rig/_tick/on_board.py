"""The law on the board: a law's spring and damper, handed to a device that closes their loop.

The device applies, in its own unit and many times a tick,

    clip(feed_forward + stiffness (target − q) + damping (speed − v), low, high)

The feed-forward is whatever else the law asked for, so at the sampled state this is its request.
The limits and the guard, which would clip that request, set `low` and `high` instead.
"""

import numpy as np

from rig._jit import inlined, jitable
from rig._model.parameters import PASSIVE, TORQUE, VOLTAGE
from rig._roles import DAMPING, FEED_FORWARD, HIGH, LOW, SPEED, STIFFNESS, TARGET, Tick
from rig._safety.braking import brake
from rig._safety.limits import supply_draw
from rig._safety.supervisor import require_finite
from rig._tick.ledger import expect

BOUNDS = ("each", "symmetric", "none")  # what a device can keep its effort within
_EACH, _SYMMETRIC, _NONE = range(3)


@jitable
def take_applied(s: Tick) -> None:
    """Put what the device applied over the last tick in place of what the host expected of it."""
    for j in range(s.model.n):
        if s.model.joint[j].mode != PASSIVE and s.time.ticks > 0:
            applied = s.measurement.extra[int(s.settings.applied[j])]
            require_finite(s.latch, j, applied)
            s.command.effort[j] = s.model.joint[j].motor_sign * applied
    expect(s)


@jitable
def hand_over(s: Tick) -> None:
    """Set `command.spring`, once the limits have acted on the request."""
    for j in range(s.model.n):
        if s.model.joint[j].mode != PASSIVE:
            _bound(s, j)
    share = _supply_share(s)
    for j in range(s.model.n):
        if s.model.joint[j].mode == PASSIVE:
            continue
        row, sent = s.command.spring[j], s.command.tau_sent[j]
        for end in (LOW, HIGH):
            row[end] = sent + share * (row[end] - sent) if share > 0 else sent
        _set_spring(s, j)
        _suit_the_device(s, j)
        _convert(s, j)


@inlined
def _bound(s: Tick, j: int) -> None:
    """The feasible torques that also leave room to brake, and that the guard's tank can pay for."""
    limits, row, sent = s.limits, s.command.spring[j], s.command.tau_sent[j]
    for side in range(2 if s.settings.homed else 0):
        brake(s, j, limits.high[j] if side else limits.low[j])
    low, high = limits.low[j], limits.high[j]
    if s.settings.budget < np.inf:
        # The tank learns of work only after `unseen`, in which τ does τ v t + τ² t² / 2M.
        inertia, unseen = s.model.joint[j].apart or s.estimate.terms.mass[j, j], _unseen(s)
        v, funds = s.estimate.rotor.v[j], max(s.ledger.guard_balance, 0.0) / s.model.n
        reach = np.sqrt(v * v + 2 * funds / inertia)
        low = max(low, (-reach - v) * inertia / unseen)
        high = min(high, (reach - v) * inertia / unseen)
    row[LOW], row[HIGH] = min(low, sent), max(high, sent)


@inlined
def _unseen(s: Tick) -> float:
    """s from a sample until the command that answers it is replaced."""
    return s.settings.link_delay + s.settings.period


@inlined
def _supply_share(s: Tick) -> float:
    """How far all the motors may stray towards their bounds at once. The draw is convex in that."""
    m, now, worst = s.model, 0.0, 0.0
    for j in range(m.n if m.supply_current < np.inf else 0):
        p, row, v = m.joint[j], s.command.spring[j], s.estimate.rotor.v[j]
        now += supply_draw(p, s.limits, j, s.command.tau_sent[j], v)
        low = supply_draw(p, s.limits, j, row[LOW], v)
        worst += max(low, supply_draw(p, s.limits, j, row[HIGH], v))
    return 1.0 if worst <= max(m.supply_current, now) else (m.supply_current - now) / (worst - now)


@inlined
def _set_spring(s: Tick, j: int) -> None:
    e, reference, row = s.estimate, s.reference, s.command.spring[j]
    row[STIFFNESS], row[DAMPING] = s.interface.stiffness[j], s.interface.damping[j]
    pull = row[STIFFNESS] * (reference.q[j] - e.encoder_q[j])
    pull += row[DAMPING] * (reference.v[j] - e.encoder_v[j])
    row[FEED_FORWARD] = s.command.tau_request[j] + s.command.handover[j] - pull
    # The device holds its target, so it gets the one for the middle of the time that it is held.
    lead = s.settings.link_delay + 0.5 * s.settings.period
    row[TARGET] = reference.q[j] + lead * (reference.v[j] + 0.5 * lead * reference.a[j])
    row[SPEED] = reference.v[j] + lead * reference.a[j]


@inlined
def _suit_the_device(s: Tick, j: int) -> None:
    """A device that could not keep these bounds gets the host's limited torque for this tick."""
    row, sent, bounds = s.command.spring[j], s.command.tau_sent[j], s.settings.spring_bounds[j]
    if bounds == _EACH:
        return
    if bounds == _SYMMETRIC:
        most = min(-row[LOW], row[HIGH])
        kept = abs(sent) <= most
    else:
        most, asked = np.inf, s.command.tau_request[j] + s.command.handover[j]
        later = asked + row[STIFFNESS] * (s.reference.v[j] - s.estimate.encoder_v[j]) * _unseen(s)
        kept = row[LOW] <= min(asked, later) and max(asked, later) <= row[HIGH]
    if not kept:
        row[STIFFNESS], row[DAMPING], row[FEED_FORWARD], most = 0.0, 0.0, sent, abs(sent)
    row[LOW], row[HIGH] = -most, most


@inlined
def _convert(s: Tick, j: int) -> None:
    """To the drive's unit, directions and zero. A voltage drive adds the back-EMF itself."""
    p, row = s.model.joint[j], s.command.spring[j]
    ohms = s.limits.resistance[j] if p.mode == VOLTAGE else 1.0
    unit = p.motor_sign * (1.0 if p.mode == TORQUE else ohms / p.gain)
    row[TARGET] = s.settings.zero[j] + p.encoder_sign * row[TARGET]
    row[SPEED] *= p.encoder_sign
    row[STIFFNESS] *= unit * p.encoder_sign
    row[DAMPING] *= unit * p.encoder_sign
    row[FEED_FORWARD] *= unit
    low, high = unit * row[LOW], unit * row[HIGH]
    row[LOW], row[HIGH] = min(low, high), max(low, high)
    for k in range(LOW):
        require_finite(s.latch, j, row[k])
