"""What acts on the rig at one stage of a step, and the power of each for the ledger."""

import numpy as np

from rig._file.joint import MOST_HARMONICS
from rig._jit import inlined, jitable
from rig._model.box import solve_box
from rig._model.contact import between, contact, gear_torque
from rig._model.friction import bristle, clip, dry_level, lugre, sign, viscous
from rig._model.mechanism import Terms, Tip, locate_tip, momentum
from rig._model.motor import delivered, gear_drag
from rig._model.parameters import JointParameters, Parameters
from rig._model.world import Body, Wall, World


@inlined
def smooth_forces(m: Parameters, world: World, terms: Terms, weight: float) -> None:
    """Set the stage's `force` on each link, from all but dry friction and the tip."""
    step, energies = world.step, world.step.energies
    for j in range(m.n):
        p, body, v = m.joint[j], world.body[j], step.v[j]
        resisting = viscous(m, terms, step.v, j)
        energies.loss_friction += weight * resisting * v
        energies.work_external += weight * body.external * v
        link = body.external - resisting - terms.coriolis[j] - terms.gravity[j]
        if body.stop_stiffness > 0 or p.bristle_stiffness > 0:
            link += _stop_and_bristles(p, world, j, weight)
        if body.free_shaft:
            link += _gear_teeth(world, j, weight)
        else:
            step.motor[j] = body.torque - body.torque_slope * (v - world.v[j])
            link += step.motor[j]
        if body.harmonics:
            link += _cogging(p, world, j, weight)
        step.force[j] = link
    if m.loaded:
        _add_load_motor(m, world, weight)


@jitable
def _ripple(p: JointParameters, world: World, j: int, q: float, v: float, weight: float) -> float:
    """What cogging and torque ripple add to motor j's torque, with its rotor at `q`."""
    torque, mean = 0.0, delivered(p, world.step.motor[j], v)
    for k in range(world.body[j].harmonics):
        wave = world.harmonic[j * MOST_HARMONICS + k]
        size = wave.torque + wave.share * mean
        torque += size * np.sin(wave.order * q + wave.phase)
    world.step.ripple_impulse[j] += weight * torque
    return torque


@jitable
def _cogging(p: JointParameters, world: World, j: int, weight: float) -> float:
    """A joint's own motor's ripple, on the link. A free shaft takes it instead."""
    step, free = world.step, world.body[j].free_shaft
    q, v = (step.shaft_q[j], step.shaft_v[j]) if free else (step.q[j], step.v[j])
    torque = _ripple(p, world, j, q, v, weight)
    work = weight * torque * v
    step.energies.work_actuator += work
    step.energies.work_ripple += work
    step.shaft_force[j] += torque * free
    return 0.0 if free else torque


@jitable
def _add_load_motor(m: Parameters, world: World, weight: float) -> None:
    n, j, step = m.n, m.load_joint, world.step
    p, body, v = m.joint[n], world.body[n], step.v[j]
    step.motor[n] = body.torque - body.torque_slope * (v - world.v[j])
    torque = step.motor[n] + _ripple(p, world, n, step.q[j], v, weight)
    step.force[j] += torque
    step.energies.work_external += weight * torque * v
    world.body[j].load_drag[0] = gear_drag(p, step.motor[n], 1.0)
    world.body[j].load_drag[1] = gear_drag(p, step.motor[n], -1.0)


@jitable
def _stop_and_bristles(p: JointParameters, world: World, j: int, weight: float) -> float:
    body, energies, link = world.body[j], world.step.energies, 0.0
    q, v = world.step.q[j], world.step.v[j]
    if body.stop_stiffness > 0:
        link, lost = between(
            body.stop_stiffness, body.stop_damping, body.stop_low, body.stop_high, q, v
        )
        body.load_cell = -link
        energies.loss_contact += weight * lost
    if p.bristle_stiffness > 0:
        level = dry_level(p, v)
        z = bristle(p.bristle_stiffness, level, body.bristle, q - world.q[j])
        _, force, lost = lugre(p.bristle_stiffness, p.bristle_damping, level, z, v)
        link -= force
        energies.loss_friction += weight * lost
    return link


@jitable
def _gear_teeth(world: World, j: int, weight: float) -> float:
    """The torque that a free shaft passes to its link."""
    body, step = world.body[j], world.step
    twist, rate = step.shaft_q[j] - step.q[j], step.shaft_v[j] - step.v[j]
    force, lost = gear_torque(body.gear_stiffness, body.gear_damping, body.gap, twist, rate)
    if body.gap > 0:
        step.energies.loss_contact += weight * lost
    else:
        step.energies.loss_friction += weight * lost
    step.motor[j] = body.torque - body.torque_slope * (step.shaft_v[j] - body.shaft_v)
    step.shaft_force[j] = step.motor[j] - force
    return force


@jitable
def wall_depth(wall: Wall, tip: Tip, t: float) -> float:
    depth = wall.offset + wall.speed * t
    for k in range(3):
        depth -= wall.normal[k] * tip.position[k]
    return depth


@jitable
def add_tip_forces(m: Parameters, world: World, t: float, weight: float) -> None:
    """Add the wall, and a push on the tip."""
    step, wall, tip = world.step, world.wall, world.step.tip
    locate_tip(m, step.q, tip)
    closing, power = wall.speed, 0.0
    for k in range(m.space):
        for j in range(m.n):
            closing -= wall.normal[k] * tip.jacobian[k, j] * step.v[j]
            power += world.tip_force[k] * tip.jacobian[k, j] * step.v[j]
    wall.force, lost = contact(wall.stiffness, wall.damping, wall_depth(wall, tip, t), closing)
    step.energies.loss_contact += weight * lost
    step.energies.work_external += weight * (power + wall.force * wall.speed)
    for k in range(m.space):
        for j in range(m.n):
            step.force[j] += tip.jacobian[k, j] * (world.tip_force[k] + wall.force * wall.normal[k])


@jitable
def _grip(p: JointParameters, body: Body, v: float, way: float) -> float:
    """The most dry friction that the link can meet, going this way at its present speed."""
    level = body.load_drag[int(way < 0)]
    if p.bristle_stiffness == 0:
        level += p.static if v == 0 else dry_level(p, v)
    return level if body.free_shaft else level + gear_drag(p, body.torque, way)


@inlined
def decide_sliding(m: Parameters, world: World, terms: Terms) -> None:
    """Set each body's direction for the step, from the forces at its start."""
    resting = False
    for j in range(m.n):
        body = world.body[j]
        body.direction = 0.0 if body.held else sign(world.v[j]) if body.sticks else 1.0
        resting |= body.direction == 0 and not body.held
        if body.free_shaft:
            body.shaft_direction = _shaft_direction(m.joint[j], body, world.step.shaft_force[j])
    if resting:
        _break_away(m, world, terms)
    for j in range(m.n):
        world.step.moving[j] = abs(world.body[j].direction)


@jitable
def _break_away(m: Parameters, world: World, terms: Terms) -> None:
    """Which joints at rest stay at rest depends on the force balance of all of them."""
    box = world.step.stiction
    for j in range(m.n):
        p, body, v = m.joint[j], world.body[j], world.v[j]
        if body.held:
            box.low[j], box.high[j] = -np.inf, np.inf
        elif body.direction == 0:
            box.low[j], box.high[j] = -_grip(p, body, v, -1.0), _grip(p, body, v, 1.0)
        else:
            box.low[j] = box.high[j] = body.direction * _grip(p, body, v, body.direction)
    solve_box(m, terms, world.step.force, box)
    for j in range(m.n):
        if world.body[j].direction == 0 and box.side[j] != 0:
            # With no grip at all, it goes whichever way it is pushed.
            world.body[j].direction = sign(box.acceleration[j])


@jitable
def _shaft_direction(p: JointParameters, body: Body, force: float) -> float:
    """That of a free shaft, where only the gears rub."""
    if not body.shaft_sticks:
        return 1.0
    if body.shaft_v != 0:
        return sign(body.shaft_v)
    return sign(force) if abs(force) > gear_drag(p, body.torque, force) else 0.0


@inlined
def dry_friction(p: JointParameters, world: World, j: int, weight: float) -> float:
    """That on the link, in the step's direction. The gears' share may fall on a free shaft."""
    body, step, energies = world.body[j], world.step, world.step.energies
    v, motor = step.v[j], step.motor[j]
    way, speed = body.direction, v
    if body.free_shaft:
        way, speed = body.shaft_direction, step.shaft_v[j]
    gears = way * gear_drag(p, motor, way) if p.efficiency < 1 else 0.0
    dry = body.direction * dry_level(p, v) if p.bristle_stiffness == 0 else 0.0
    energies.work_actuator += weight * (motor - gears) * speed
    energies.loss_gear += weight * gears * speed
    energies.loss_friction += weight * dry * v
    if body.load_drag[0] != 0:
        drag = body.direction * body.load_drag[int(body.direction < 0)]
        energies.work_external -= weight * drag * v
        dry += drag
    if body.free_shaft:
        step.shaft_force[j] -= gears
        return dry
    return dry + gears


@jitable
def weigh_clamp(m: Parameters, world: World, terms: Terms, j: int) -> None:
    """A clamp feels what dry friction cannot hold."""
    p, body, step = m.joint[j], world.body[j], world.step
    force = step.force[j] - momentum(m, terms, step.acceleration, j)
    body.load_cell = force - clip(force, -_grip(p, body, 0.0, -1.0), _grip(p, body, 0.0, 1.0))
