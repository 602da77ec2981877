"""The simulated plant's kernels: delayed commands, timed pushes and sensors."""

from typing import Annotated

import numpy as np

from rig._file.sim import LONGEST_DELAY, MOST_PUSHES
from rig._jit import call, inlined, jitable, kernel
from rig._model.parameters import TORQUE, VOLTAGE, Parameters, drives
from rig._model.world import Vector, World
from rig._record import JOINTS, PerJoint, Record
from rig._roles import SPRING
from sim._plant.audit import Audit, audit, check_audit
from sim._plant.inner import InnerLoop, effort_at
from sim._plant.instruments import Instruments, follow, is_due, show

Array = np.ndarray
_QUEUE = 2 * LONGEST_DELAY + 48
LONGEST_SPRING_DELAY = _QUEUE // SPRING - 2  # ticks
_INSTANT = 1e-9  # s: times closer than this are the same


class Push(Record):
    start: float
    end: float
    torque: PerJoint
    force: Vector  # on the tip


class Inputs(Record):
    released: bool  # until then the initial state is held
    duty_gain: PerJoint  # the plant's supply over the one that the host assumes
    steady: PerJoint  # torques on the links, from the rig file
    hand: Push  # from the window
    delay: float
    pushes: int
    queue_in: int
    queue_out: int
    push: Annotated[list[Push], MOST_PUSHES]
    due: Annotated[Array, _QUEUE]  # when each command that is on its way takes effect
    efforts: Annotated[Array, _QUEUE, JOINTS]
    part: Annotated[Array, _QUEUE]  # a spring takes a place for each of its numbers, from 1


class Sensors(Record):
    random: int  # the generator's state, below 2**48
    on_shaft: PerJoint  # the encoder is on the motor's side of the gears
    position_noise: PerJoint
    velocity_noise: PerJoint
    effort_noise: PerJoint
    # What they last read, in the device's own directions.
    q: PerJoint
    v: PerJoint
    effort: PerJoint


class Means(Record):
    """Over the last advance."""

    tau: PerJoint
    current: PerJoint
    voltage: PerJoint


class Physics(Record):
    integrator: int  # its machine code
    sensors: Sensors
    means: Means
    audit: Audit
    model: Parameters
    world: World
    instruments: Instruments
    inner: InnerLoop
    inputs: Inputs


@jitable
def _uniform(sensors: Sensors) -> float:
    """In (0, 1), from the drand48 generator."""
    sensors.random = (sensors.random * 0x5DEECE66D + 11) & (2**48 - 1)
    return (sensors.random + 0.5) / 2.0**48


@inlined
def _noise(sensors: Sensors, deviation: float) -> float:
    if deviation == 0:
        return 0.0
    radius = np.sqrt(-2 * np.log(_uniform(sensors)))
    return deviation * radius * np.cos(2 * np.pi * _uniform(sensors))


@inlined
def _encoder(plant: Physics, j: int) -> tuple[float, float]:
    """A reading and the true speed, in the device's own direction."""
    p, world, body, sensors = plant.model.joint[j], plant.world, plant.world.body[j], plant.sensors
    k = j if j < plant.model.n else plant.model.load_joint
    q, v = (body.shaft_q, body.shaft_v) if sensors.on_shaft[j] else (world.q[k], world.v[k])
    q += _noise(sensors, sensors.position_noise[j])
    if p.resolution > 0:
        q = np.rint(q / p.resolution) * p.resolution
    return p.encoder_sign * q, p.encoder_sign * v


@jitable
def sense(plant: Physics) -> None:
    world, sensors = plant.world, plant.sensors
    for j in range(drives(plant.model)):
        p, body = plant.model.joint[j], world.body[j]
        sensors.q[j], v = _encoder(plant, j)
        sensors.v[j] = v + p.encoder_sign * _noise(sensors, sensors.velocity_noise[j])
        effort = body.winding.current * (p.gain if p.mode == TORQUE else 1.0)
        if plant.inner.closed and p.mode == VOLTAGE:
            effort = plant.means.current[j]
        sensors.effort[j] = p.motor_sign * (effort + _noise(sensors, sensors.effort_noise[j]))
    for k in range(plant.instruments.count):
        instrument = plant.instruments.instrument[k]
        if np.isnan(instrument.filtered):
            follow(plant.model, world, plant.instruments, plant.means.tau, 0.0)
        if is_due(instrument):
            show(instrument, _noise(sensors, instrument.noise))


@jitable
def _apply_next(plant: Physics) -> None:
    inputs, place = plant.inputs, plant.inputs.queue_out % _QUEUE
    part = int(inputs.part[place])
    for j in range(drives(plant.model)):
        if part:
            plant.inner.spring[j, part - 1] = inputs.efforts[place, j]
        else:
            plant.world.body[j].command = inputs.efforts[place, j]
    plant.inner.closed = part > 0
    inputs.queue_out += 1


@jitable
def command(plant: Physics, efforts: Array) -> None:
    inputs = plant.inputs
    if inputs.queue_in - inputs.queue_out == _QUEUE:
        _apply_next(plant)
    for j in range(drives(plant.model)):
        effort = efforts[j] * (plant.model.joint[j].motor_sign * inputs.duty_gain[j])
        if inputs.delay == 0:
            plant.world.body[j].command = effort
        else:
            inputs.efforts[inputs.queue_in % _QUEUE, j] = effort
    if inputs.delay != 0:
        _enqueue(plant, 0)
    else:
        plant.inner.closed = False


@inlined
def _enqueue(plant: Physics, part: int) -> None:
    inputs, place = plant.inputs, plant.inputs.queue_in % _QUEUE
    inputs.due[place], inputs.part[place] = plant.world.t + inputs.delay, part
    inputs.queue_in += 1


@jitable
def command_springs(plant: Physics, springs: Array) -> None:
    inputs = plant.inputs
    for k in range(SPRING):
        if inputs.queue_in - inputs.queue_out == _QUEUE:
            _apply_next(plant)
        for j in range(plant.model.n):
            inputs.efforts[inputs.queue_in % _QUEUE, j] = springs[j, k]
        _enqueue(plant, k + 1)


@jitable
def _close_loop(plant: Physics, span: float) -> float:
    """Take the device's step if it is due, and return how long its efforts hold, up to `span`."""
    inner = plant.inner
    if inner.wait < _INSTANT or not inner.started:
        for j in range(plant.model.n):
            q, v = _encoder(plant, j)
            scale = plant.model.joint[j].motor_sign * plant.inputs.duty_gain[j]
            plant.world.body[j].command = scale * effort_at(inner, j, q, v)
        inner.wait, inner.started = inner.step, True
    span = inner.wait if inner.wait < span - _INSTANT else span
    inner.wait -= span
    return span


@inlined
def _apply_inputs(plant: Physics, left: float) -> float:
    """Set the commands and pushes that act now, and return for how long they do, up to `left`."""
    world, inputs, n = plant.world, plant.inputs, plant.model.n
    now, change = world.t + _INSTANT, np.inf
    while inputs.queue_out < inputs.queue_in:
        if inputs.due[inputs.queue_out % _QUEUE] > now:
            change = inputs.due[inputs.queue_out % _QUEUE]
            break
        _apply_next(plant)
    for j in range(n):
        world.body[j].external = inputs.steady[j] + inputs.hand.torque[j]
    for k in range(3):
        world.tip_force[k] = inputs.hand.force[k]
    for i in range(inputs.pushes):
        push = inputs.push[i]
        if now < push.start:
            change = min(change, push.start)
        elif now < push.end:
            change = min(change, push.end)
            for j in range(n):
                world.body[j].external += push.torque[j]
            for k in range(3):
                world.tip_force[k] += push.force[k]
    return change - world.t if change < world.t + left - _INSTANT else left


@jitable
def advance(plant: Physics, dt: float) -> None:
    m, world, means, inner, rate = plant.model, plant.world, plant.means, plant.inner, 1 / dt
    if np.isnan(plant.audit.energy_start):
        audit(m, world, plant.audit)
    for j in range(drives(m)):
        body = world.body[j]
        body.impulse = body.charge = body.flux = inner.applied[j] = 0.0
    left = dt if plant.inputs.released else 0.0
    while left > 0:
        span = _apply_inputs(plant, left)
        if inner.closed:
            span = _close_loop(plant, span)
        inner.started = inner.closed
        for j in range(m.n):
            inner.applied[j] += world.body[j].command * span
        call(plant.integrator, (m, world, span))
        left -= span
    for j in range(drives(m)):
        body = world.body[j]
        means.tau[j], means.current[j] = body.impulse * rate, body.charge * rate
        means.voltage[j] = body.flux * rate
        inner.applied[j] *= rate * m.joint[j].motor_sign / (plant.inputs.duty_gain[j] or 1.0)
    if plant.instruments.count:
        follow(m, world, plant.instruments, means.tau, dt)
    audit(m, world, plant.audit)
    check_audit(m, world, plant.audit)


SENSE, AUDIT, COMMAND, COMMAND_SPRINGS, ADVANCE = range(5)


@kernel
def act(plants: Array, efforts: Array, springs: Array, action: int, dt: float) -> None:
    """One kernel for all that Python asks of the plant, which is quicker to compile than five."""
    plant: Physics = plants[0]
    if action == SENSE:
        sense(plant)
    elif action == AUDIT:
        audit(plant.model, plant.world, plant.audit)
    elif action == COMMAND:
        command(plant, efforts)
    elif action == COMMAND_SPRINGS:
        command_springs(plant, springs)
    else:
        advance(plant, dt)
