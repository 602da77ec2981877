"""The rig file's `[[sensor]]` tables, as the simulated plant feeds them."""

import math
from typing import Annotated

import numpy as np

from rig._file.bench import Bench
from rig._file.sensor import MOST_READINGS, reading_names
from rig._jit import inlined, jitable
from rig._loop.sensors import encoder_resolution, readings
from rig._model.contact import gear_torque
from rig._model.parameters import Parameters
from rig._model.world import World
from rig._record import PerJoint, Record

FORCE, TORQUE, LINK, ROTOR, TEMPERATURE, VOLTAGE, CURRENT, COUPLING = range(8)
_KINDS = {"force": FORCE, "torque": TORQUE, "temperature": TEMPERATURE}
_KINDS |= {"voltage": VOLTAGE, "current": CURRENT, "joint": LINK, "motor": ROTOR, "load": COUPLING}


class Instrument(Record):
    kind: int
    index: int  # its joint, or a force's axis. For the supply's voltage or current, −1
    scale: float
    offset: float
    resolution: float
    noise: float
    period: float
    bandwidth: float  # rad/s
    filtered: float  # NaN before the first reading
    wait: float  # until the next reading
    raw: float  # what the driver's channel shows: NaN between readings


class Instruments(Record):
    count: int
    last_v: PerJoint
    instrument: Annotated[list[Instrument], MOST_READINGS]


def set_up(bench: Bench, instruments: Instruments) -> None:
    for k, reading in enumerate(readings(bench)):
        sensor, instrument = reading.sensor, instruments.instrument[k]
        instrument.kind, instrument.filtered = _KINDS[sensor.on or sensor.kind], math.nan
        instrument.index = (sensor.joint or 0) - 1
        if sensor.kind == "force":
            instrument.index = reading_names(sensor, bench._tree.space).index(reading.name)
        elif sensor.kind == "temperature" and not sensor.joint:
            instrument.index = next((j for j, joint in enumerate(bench.joint) if joint.motor), 0)
        instrument.set(scale=sensor.scale, offset=sensor.offset, noise=sensor.noise)
        instrument.resolution = encoder_resolution(bench, sensor)
        instrument.period = 1 / (sensor.rate or math.inf)
        instrument.bandwidth = 2 * math.pi * (sensor.bandwidth or math.inf)
        instruments.count = k + 1


@jitable
def _true_value(m: Parameters, world: World, instrument: Instrument, passed: float) -> float:
    """`passed` is the mean torque that a rigid drive gave its link, or a link its load motor."""
    kind, j = instrument.kind, instrument.index
    if kind == FORCE:
        return world.tip_force[j] + world.wall.force * world.wall.normal[j]
    if kind == COUPLING:
        return passed
    if j < 0:
        return _of_supply(m, world, kind)
    body = world.body[j]
    if kind in (LINK, ROTOR):
        return body.shaft_q if kind == ROTOR and body.free_shaft else world.q[j]
    if kind == TORQUE and body.free_shaft:
        twist, rate = body.shaft_q - world.q[j], body.shaft_v - world.v[j]
        return gear_torque(body.gear_stiffness, body.gear_damping, body.gap, twist, rate)[0]
    if kind in (TORQUE, TEMPERATURE):
        return passed if kind == TORQUE else body.winding.temperature
    return body.volts if kind == VOLTAGE else body.winding.current


@jitable
def _of_supply(m: Parameters, world: World, kind: int) -> float:
    volts = amperes = 0.0
    for j in range(m.n):
        if m.joint[j].supply < np.inf:
            volts = volts or m.joint[j].supply
            amperes += world.body[j].volts * world.body[j].winding.current / m.joint[j].supply
    return volts if kind == VOLTAGE else amperes


@jitable
def follow(
    m: Parameters, world: World, instruments: Instruments, tau: np.ndarray, dt: float
) -> None:
    """Let `dt` pass, over which the motors gave the mean torques `tau`."""
    for k in range(instruments.count):
        instrument, passed = instruments.instrument[k], 0.0
        if instrument.kind in (TORQUE, COUPLING) and dt > 0:
            p, j = m.joint[instrument.index], instrument.index
            a = (world.v[j] - instruments.last_v[j]) / dt
            passed = tau[j] - p.rotor * a  # less what the rotor itself took
            if instrument.kind == COUPLING:
                passed = p.load_inertia * a - tau[m.n]
                if world.body[j].held:  # the clamp is on the load motor's side
                    passed += world.body[j].load_cell
        value = _true_value(m, world, instrument, passed)
        if instrument.bandwidth < np.inf and not np.isnan(instrument.filtered):
            value += (instrument.filtered - value) * np.exp(-instrument.bandwidth * dt)
        instrument.filtered = value
        instrument.wait -= dt
    for j in range(m.n):
        instruments.last_v[j] = world.v[j]


@inlined
def is_due(instrument: Instrument) -> bool:
    instrument.raw = np.nan
    if instrument.wait > 1e-9:
        return False
    instrument.wait = max(instrument.wait + instrument.period, 0.0)
    return True


@inlined
def show(instrument: Instrument, noise: float) -> None:
    value = instrument.filtered + noise
    if instrument.resolution > 0:
        value = np.rint(value / instrument.resolution) * instrument.resolution
    instrument.raw = (value + instrument.offset) / instrument.scale
