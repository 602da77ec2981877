"""The one place where effort is limited: what is feasible now, and the command that keeps to it."""

from typing import Any

import numpy as np

from rig._jit import inlined, jitable
from rig._model.friction import clip
from rig._model.parameters import CURRENT, PASSIVE, VOLTAGE, JointParameters, Parameters, drives
from rig._roles import Estimate, Limits, Tick
from rig._safety.braking import brake
from rig._safety.causes import Limit
from rig._safety.clamp import clamp_current

_HEAT_HORIZON = 0.05  # of the thermal time constant: how gently the current is derated
_EDGE = 1e-9  # a request this near a bound, relatively, is on it


@inlined
def narrow(limits: Limits, j: int, low: float, high: float, cause: int) -> None:
    """Keep the feasible interval inside another. Where the two do not meet, the new one wins."""
    if not low <= limits.low[j] <= high:
        limits.low[j], limits.low_cause[j] = clip(limits.low[j], low, high), cause
    if not low <= limits.high[j] <= high:
        limits.high[j], limits.high_cause[j] = clip(limits.high[j], low, high), cause


@jitable
def _heat_current(p: JointParameters, temperature: float, resistance: float) -> float:
    """The current that brings the winding to its limit, and no further."""
    rise = temperature - p.ambient + (p.max_temperature - temperature) / _HEAT_HORIZON
    return np.sqrt(max(rise, 0.0) / (p.thermal_resistance * resistance))


@jitable
def feasible(m: Parameters, e: Estimate, limits: Limits) -> None:
    """Each joint's interval of torque at its speed and temperature, and what sets each end."""
    for j in range(drives(m)):
        p, w, v = m.joint[j], e.winding[j], e.rotor.v[j]
        if p.mode == PASSIVE or not p.known:
            continue
        # Gear friction adds to a braking motor's torque.
        limits.low[j] = -p.max_torque * (p.efficiency if v > p.speed_floor else 1.0)
        limits.high[j] = p.max_torque * (p.efficiency if v < -p.speed_floor else 1.0)
        limits.low_cause[j] = limits.high_cause[j] = Limit.TORQUE.value
        narrow(limits, j, -p.gain * p.max_current, p.gain * p.max_current, Limit.CURRENT.value)
        if p.resistance == 0:
            continue
        if limits.trim[j] > 0:
            most = (1 - limits.trim[j]) * p.gain * clamp_current(p)
            narrow(limits, j, -most, most, Limit.CURRENT.value)
        emf, per_volt, limits.resistance[j] = p.gain * v, p.gain / w.resistance, w.resistance
        if p.max_temperature < np.inf:
            most = p.gain * _heat_current(p, w.temperature, w.resistance)
            narrow(limits, j, -most, most, Limit.HEAT.value)
        if m.supply_current < np.inf and j < m.n:  # with the supply to itself: R i² + e i ≤ P
            root = np.sqrt(emf * emf + 4 * w.resistance * m.supply_current * p.supply)
            low, high = 0.5 * per_volt * (-root - emf), 0.5 * per_volt * (root - emf)
            narrow(limits, j, low, high, Limit.SUPPLY.value)
        # Last, because no command gets past the voltage.
        low, high = per_volt * (-p.max_voltage - emf), per_volt * (p.max_voltage - emf)
        narrow(limits, j, low, high, Limit.VOLTAGE.value)
        if p.mode == VOLTAGE:
            limits.droop[j] = (1 - p.compensation) * per_volt * emf
            limits.low[j] += limits.droop[j]
            limits.high[j] += limits.droop[j]


@jitable
def supply_draw(p: JointParameters, limits: Limits, j: int, torque: float, v: float) -> float:
    """A from the supply. A motor that generates is not counted on to feed another."""
    if p.mode == PASSIVE:
        return 0.0
    i = (torque - limits.droop[j]) / p.gain
    return max((limits.resistance[j] * i + p.gain * v) * i, 0.0) / p.supply


@jitable
def _supply_share(m: Parameters, limits: Limits, v: Any, base: Any, add: Any, most: float) -> float:
    """The largest share of `add`, up to `most`, that the supply can feed on top of `base`."""
    if m.supply_current == np.inf:
        return most
    low, high, share = 0.0, most, most
    for _ in range(40):
        draw = 0.0
        for j in range(m.n):
            draw += supply_draw(m.joint[j], limits, j, base[j] + share * add[j], v[j])
        low, high = (share, high) if draw <= m.supply_current else (low, share)
        if low == most:
            break
        share = 0.5 * (low + high)
    return low


@jitable
def feasible_share(m: Parameters, limits: Limits, v: Any, base: Any, add: Any) -> float:
    """The largest share of `add`, from 0 to 1, that is feasible on top of `base`, at speed `v`."""
    share = 1.0
    for j in range(m.n):
        if add[j] != 0:
            room = (limits.high[j] if add[j] > 0 else limits.low[j]) - base[j]
            share = min(share, clip(room / add[j], 0.0, 1.0))
    return _supply_share(m, limits, v, base, add, share)


@jitable
def torque_of_voltage(p: JointParameters, limits: Limits, j: int, volts: float, v: float) -> float:
    """The torque request that would be sent as this voltage."""
    if p.mode == PASSIVE or not p.known:
        return 0.0
    return p.gain * (volts - p.gain * v) / limits.resistance[j] + limits.droop[j]


@inlined
def _effort(s: Tick, j: int) -> float:
    """`tau_sent` in the drive's own unit."""
    p, request, sent = s.model.joint[j], s.interface.request[j], s.command.tau_sent[j]
    if p.mode == CURRENT and not p.known:  # the request is then in amperes
        return clip(request, -p.max_current, p.max_current)
    if p.mode != VOLTAGE:
        return sent / p.gain if p.mode == CURRENT else sent
    volts = request
    if p.known and not (s.settings.wants_voltage and sent == s.command.tau_request[j]):
        volts = (
            s.limits.resistance[j] * sent / p.gain + p.compensation * p.gain * s.estimate.rotor.v[j]
        )
    if abs(volts) >= p.max_voltage and not p.known:
        s.command.limit[j] = Limit.VOLTAGE.value
    return clip(volts, -p.max_voltage, p.max_voltage)


@jitable
def limit(s: Tick) -> None:
    """Turn the torques wanted into commands that keep every limit, and say which one bit."""
    m, limits, command, more = s.model, s.limits, s.command, s.estimate.work
    for j in range(drives(m)):
        if s.settings.homed:
            brake(s, j, command.tau_wanted[j])
        if m.joint[j].mode != PASSIVE:
            command.tau_sent[j] = clip(command.tau_wanted[j], limits.low[j], limits.high[j])
        # A hair more is tried, so that a controller that stops just at the supply's limit shows it.
        more[j] = (command.tau_sent[j] - limits.droop[j]) * (1 + _EDGE)
    share = _supply_share(m, limits, s.estimate.rotor.v, limits.droop, more, 1.0)
    for j in range(drives(m)):
        p, sent = m.joint[j], command.tau_sent[j]
        if p.mode == PASSIVE:
            continue
        command.limit[j] = Limit.NONE.value
        if s.measurement.limited[j]:
            command.limit[j] = Limit.DRIVE.value
            s.totals.drive_limited_time[j] += s.time.dt
        if share < 1 and j < m.n:  # the load motor's supply is its own
            shared = limits.droop[j] + share * more[j]
            command.tau_sent[j] = clip(shared, limits.low[j], limits.high[j])
            command.limit[j] = Limit.SUPPLY.value
        elif p.known and sent + _EDGE * abs(sent) >= limits.high[j]:
            command.limit[j] = limits.high_cause[j]
        elif p.known and sent - _EDGE * abs(sent) <= limits.low[j]:
            command.limit[j] = limits.low_cause[j]
        command.effort[j] = _effort(s, j)
        command.output[j] = p.motor_sign * command.effort[j]
