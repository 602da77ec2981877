"""The checks of each tick that trip a fault."""

import numpy as np

from rig._jit import inlined, jitable
from rig._model.parameters import drives
from rig._roles import Latch, Tick
from rig._safety.faults import Trip

_TOO_HOT = 0.02  # of the allowed rise: derating alone never takes a winding this far past it


@jitable
def trip(latch: Latch, fault: int, joint: int, value: float, limit: float) -> None:
    """Latch a fault. The first one stays."""
    if latch.trip == 0:
        latch.trip, latch.joint, latch.value, latch.limit = fault, joint, value, limit


@inlined
def require_finite(latch: Latch, joint: int, value: float) -> None:
    if not np.isfinite(value):
        trip(latch, Trip.NON_FINITE.value, joint, np.nan, np.nan)


@jitable
def check_sample(s: Tick) -> None:
    e, latch = s.estimate, s.latch
    for j in range(drives(s.model)):
        p, w, q = s.model.joint[j], e.winding[j], e.q[j]
        require_finite(latch, j, q + e.v[j] + e.current_measured[j])
        if s.settings.homed and not p.lowest <= q <= p.highest:
            trip(latch, Trip.TRAVEL.value, j, q, p.lowest if q < p.lowest else p.highest)
        if abs(e.v[j]) > p.trip_speed:
            trip(latch, Trip.SPEED.value, j, e.v[j], p.trip_speed)
        current = e.current_measured[j] if s.settings.measures_effort else w.current
        if abs(current) > p.trip_current:
            trip(latch, Trip.CURRENT.value, j, current, p.trip_current)
        if w.temperature - p.max_temperature > _TOO_HOT * (p.max_temperature - p.ambient):
            trip(latch, Trip.HEAT.value, j, w.temperature, p.max_temperature)
        if s.settings.thermometer[j] >= 0:
            reading = s.measurement.extra[int(s.settings.thermometer[j])]
            if reading > p.max_temperature:
                trip(latch, Trip.HEAT.value, j, reading, p.max_temperature)
        if abs(e.external[j]) > s.settings.collision[j]:
            trip(latch, Trip.COLLISION.value, j, e.external[j], s.settings.collision[j])
    for k in range(s.sensors.count):
        _check_sensor(s, k)


@jitable
def _check_sensor(s: Tick, k: int) -> None:
    """The latch holds the reading's number in place of a joint's."""
    channel, square = s.sensors.channel[k], 0.0
    for axis in range(channel.axes):
        square += s.sensors.value[k + axis] ** 2
    if square > channel.limit**2 or square == np.inf:
        trip(s.latch, Trip.SENSOR.value, k, np.sqrt(square), channel.limit)
    if s.time.t - channel.heard > channel.timeout:
        trip(s.latch, Trip.SENSOR_LOST.value, k, s.time.t - channel.heard, channel.timeout)


@inlined
def check_command(s: Tick) -> None:
    for j in range(drives(s.model)):
        require_finite(s.latch, j, s.command.output[j])


@jitable
def cut(s: Tick) -> None:
    """Command nothing on any joint."""
    command = s.command
    for j in range(drives(s.model)):
        command.tau_sent[j] = command.effort[j] = command.output[j] = command.limit[j] = 0.0
        command.tau[j] = command.voltage[j] = command.current[j] = 0.0
