"""Advancing the rig in time: RK4, cut short wherever a joint with dry friction comes to rest.

Each term of the ledger is integrated by itself, with the same weights as the motion.
"""

import math

from rig._jit import inlined, jitable
from rig._model.bridge import energise, settle
from rig._model.contact import between, contact, stored
from rig._model.friction import bristle, clip, drag, dry_level, lugre
from rig._model.mechanisms import kinetic, terms, tip
from rig._model.motor import delivered, gear_drag
from rig._model.parameters import PASSIVE
from rig._model.record import JOINTS, Rec
from rig._model.sticking import accelerations, choose_ways, grip, shaft_way

_MOST_CUTS = 8  # in one step
_MOST_DRAG_RATE = 1e6  # 1/s; past it the state is running away, and more steps cannot save it


@inlined
def _forces(
    p: Rec, body: Rec, world: Rec, q: float, v: float, shaft_q: float, shaft_v: float, weight: float
) -> tuple[float, float, float]:
    """At one stage: the forces on the link and on a free shaft, and the motor's torque."""
    link, shaft = body.external, 0.0
    world.next_external += weight * body.external * v
    if body.stop_stiffness > 0:
        force, lost = between(
            body.stop_stiffness, body.stop_damping, body.stop_low, body.stop_high, q, v
        )
        link += force
        body.load = -force
        world.next_contact += weight * lost
    if p.bristle_stiffness > 0:
        level = dry_level(p, v)
        z = bristle(p.bristle_stiffness, level, body.z, q - body.q)
        _, force, lost = lugre(p.bristle_stiffness, p.bristle_damping, level, z, v)
        link -= force
        world.next_friction += weight * lost
    if body.gap > 0:
        torque = body.torque - body.torque_slope * (shaft_v - body.shaft_v)
        force, lost = between(
            body.gear_stiffness, body.gear_damping, -body.gap, body.gap, q - shaft_q, v - shaft_v
        )
        world.next_contact += weight * lost
        return link + force, torque - force, torque
    torque = body.torque - body.torque_slope * (v - body.v)
    return link + torque, shaft, torque


@inlined
def _rub(
    p: Rec, body: Rec, world: Rec, torque: float, v: float, shaft_v: float, weight: float
) -> tuple[float, float]:
    """At one stage: dry friction on the link and on a free shaft, in the chosen directions."""
    free = body.gap > 0
    way, speed = (body.shaft_direction, shaft_v) if free else (body.direction, v)
    gears = way * gear_drag(p, torque, way) if p.efficiency < 1 else 0.0
    dry = body.direction * dry_level(p, v) if p.bristle_stiffness == 0 else 0.0
    world.next_actuator += weight * (torque - gears) * speed
    world.next_gear += weight * gears * speed
    world.next_friction += weight * dry * v
    return (dry, gears) if free else (dry + gears, 0.0)


@jitable
def _wall_depth(world: Rec, x: float, y: float, t: float) -> float:
    return world.wall_offset + world.wall_speed * t - world.wall_x * x - world.wall_y * y


@jitable
def _tip_forces(
    m: Rec, world: Rec, q1: float, q2: float, v1: float, v2: float, t: float, weight: float
) -> tuple[float, float]:
    """At one stage: the joint torques of the wall and of a push on the tip."""
    x, y, x1, x2, y1, y2 = tip(m, q1, q2)
    vx, vy = x1 * v1 + x2 * v2, y1 * v1 + y2 * v2
    closing = world.wall_speed - world.wall_x * vx - world.wall_y * vy
    depth = _wall_depth(world, x, y, t)
    push, lost = contact(world.wall_stiffness, world.wall_damping, depth, closing)
    world.wall_force = push
    world.next_contact += weight * lost
    power = world.force_x * vx + world.force_y * vy + push * world.wall_speed
    world.next_external += weight * power
    fx, fy = world.force_x + push * world.wall_x, world.force_y + push * world.wall_y
    return x1 * fx + y1 * fy, x2 * fx + y2 * fy


@jitable
def _trial(m: Rec, world: Rec, h: float) -> None:
    """One RK4 step into the `next_` fields. r and w are the shafts' positions and speeds."""
    p1, p2, b1, b2 = m.joint[0], m.joint[1], world.joint[0], world.joint[1]
    for j in range(JOINTS):
        body = world.joint[j]
        energise(m.joint[j], body, world.enabled, h)
        body.next_q = body.next_v = body.next_shaft_q = body.next_shaft_v = 0.0
    world.next_actuator = world.next_external = world.next_gear = 0.0
    world.next_friction = world.next_contact = 0.0
    touched = world.wall_stiffness > 0 or world.force_x != 0 or world.force_y != 0
    q1, q2, v1, v2 = b1.q, b2.q, b1.v, b2.v
    r1, r2, w1, w2 = b1.shaft_q, b2.shaft_q, b1.shaft_v, b2.shaft_v
    ahead, sixth = 0.0, h / 6
    for stage in range(4):
        weight = sixth if stage == 0 or stage == 3 else 2 * sixth
        m11, m12, m22, c1, c2, g1, g2, _ = terms(m, q1, q2, v1, v2)
        d1, d2 = drag(m, v1, v2)
        world.next_friction += weight * (d1 * v1 + d2 * v2)
        f1, s1, torque1 = _forces(p1, b1, world, q1, v1, r1, w1, weight)
        f2, s2, torque2 = _forces(p2, b2, world, q2, v2, r2, w2, weight)
        f1, f2 = f1 - d1 - c1 - g1, f2 - d2 - c2 - g2
        if touched:
            e1, e2 = _tip_forces(m, world, q1, q2, v1, v2, world.t + ahead, weight)
            f1, f2 = f1 + e1, f2 + e2
        if stage == 0:
            choose_ways(m, world, m11, m12, m22, f1, f2)
            b1.shaft_direction, b2.shaft_direction = shaft_way(p1, b1, s1), shaft_way(p2, b2, s2)
        dry1, gears1 = _rub(p1, b1, world, torque1, v1, w1, weight)
        dry2, gears2 = _rub(p2, b2, world, torque2, v2, w2, weight)
        a1, a2 = accelerations(m11, m12, m22, f1 - dry1, f2 - dry2, b1.direction, b2.direction)
        if b1.held or b2.held:
            _weigh(p1, b1, f1 - m12 * a2)
            _weigh(p2, b2, f2 - m12 * a1)
        ahead = h if stage == 2 else 0.5 * h
        q1, v1, r1, w1 = _stage(b1, v1, a1, w1, s1 - gears1, weight, ahead)
        q2, v2, r2, w2 = _stage(b2, v2, a2, w2, s2 - gears2, weight, ahead)
        world.m11, world.m12, world.m22 = m11, m12, m22


@jitable
def _weigh(p: Rec, body: Rec, force: float) -> None:
    """A clamp feels what dry friction cannot hold."""
    if body.held:
        body.load = force - clip(force, -grip(p, body, -1.0), grip(p, body, 1.0))


@inlined
def _stage(
    body: Rec, v: float, a: float, shaft_v: float, shaft_force: float, weight: float, ahead: float
) -> tuple[float, float, float, float]:
    """Add a stage's rates to the step's changes, and return the next stage's state."""
    body.next_q += weight * v
    body.next_v += weight * a
    if body.gap == 0:
        return body.q + ahead * v, body.v + ahead * a, 0.0, 0.0
    shaft_a = shaft_force / body.shaft_inertia if body.shaft_direction != 0 else 0.0
    body.next_shaft_q += weight * shaft_v
    body.next_shaft_v += weight * shaft_a
    return (
        body.q + ahead * v,
        body.v + ahead * a,
        body.shaft_q + ahead * shaft_v,
        body.shaft_v + ahead * shaft_a,
    )


@jitable
def _stop_time(sticks: float, v: float, change: float) -> float:
    """The share of the trial step after which a body with dry friction is at rest, or 1."""
    return -v / change if sticks and v * (v + change) < 0 else 1.0


@jitable
def _commit(m: Rec, world: Rec, h: float) -> None:
    world.t += h
    world.work_actuator += world.next_actuator
    world.work_external += world.next_external
    world.loss_friction += world.next_friction
    world.loss_contact += world.next_contact
    world.loss_gear += world.next_gear
    for j in range(JOINTS):
        p, body = m.joint[j], world.joint[j]
        if p.mode != PASSIVE:
            v, dv, moved = body.v, body.next_v, body.next_q
            if body.gap > 0:
                v, dv, moved = body.shaft_v, body.next_shaft_v, body.next_shaft_q
            body.impulse += h * delivered(p, settle(p, body, world, v, dv, moved, h), moved)
        body.q += body.next_q
        body.v += body.next_v
        body.shaft_q += body.next_shaft_q
        body.shaft_v += body.next_shaft_v
        if p.bristle_stiffness > 0:
            body.z = bristle(p.bristle_stiffness, dry_level(p, body.v), body.z, body.next_q)


@jitable
def _halt(world: Rec, stopping: int) -> None:
    """Stop the body that the step was cut for, and any other that friction has turned round."""
    for j in range(JOINTS):
        body, other = world.joint[j], world.joint[1 - j]
        if body.sticks and (stopping == j or body.v * body.direction < 0):
            if other.direction != 0 and other.v != 0:  # it keeps its momentum
                other.v += body.v * world.m12 / (world.m22 if j == 0 else world.m11)
            body.v = 0.0
        turned = body.shaft_v * body.shaft_direction < 0
        if body.shaft_sticks and (stopping == JOINTS + j or turned):
            body.shaft_v = 0.0


@jitable
def integrate(m: Rec, world: Rec, duration: float) -> None:
    """Advance under the present commands and pushes."""
    speed = max(abs(world.joint[0].v), abs(world.joint[1].v))
    rate = world.drag_rate * speed
    longest = (
        min(world.longest_step, 0.3 / rate) if 0 < rate < _MOST_DRAG_RATE else world.longest_step
    )
    steps = max(math.ceil(duration / longest - 1e-6), 1)
    for _ in range(steps):
        h = left = duration / steps
        cuts, stopping = 0, -1
        while left > 0:
            _trial(m, world, h)
            if stopping < 0 and cuts < _MOST_CUTS:
                share = 1.0
                for j in range(JOINTS):
                    body = world.joint[j]
                    link = _stop_time(body.sticks, body.v, body.next_v)
                    shaft = _stop_time(body.shaft_sticks, body.shaft_v, body.next_shaft_v)
                    if min(link, shaft) < share:
                        share, stopping = (link, j) if link < shaft else (shaft, JOINTS + j)
                if stopping >= 0:
                    h, cuts = h * max(share, 1e-9), cuts + 1
                    continue
            _commit(m, world, h)
            _halt(world, stopping)
            h = left = left - h
            stopping = -1


@jitable
def energy(m: Rec, world: Rec) -> tuple[float, float, float]:
    """Kinetic, potential and magnetic energy. Bristles and contacts count as potential."""
    b1, b2 = world.joint[0], world.joint[1]
    m11, m12, m22, _, _, _, _, potential = terms(m, b1.q, b2.q, 0.0, 0.0)
    moving, magnetic = kinetic(m11, m12, m22, b1.v, b2.v), 0.0
    for j in range(JOINTS):
        p, body = m.joint[j], world.joint[j]
        moving += 0.5 * body.shaft_inertia * body.shaft_v * body.shaft_v
        magnetic += 0.5 * p.inductance * body.current * body.current
        potential += stored(p.bristle_stiffness, abs(body.z))
        potential += stored(body.gear_stiffness, abs(body.q - body.shaft_q) - body.gap)
        potential += stored(
            body.stop_stiffness, max(body.q - body.stop_high, body.stop_low - body.q)
        )
    if world.wall_stiffness > 0:
        x, y, _, _, _, _ = tip(m, b1.q, b2.q)
        potential += stored(world.wall_stiffness, _wall_depth(world, x, y, world.t))
    return moving, potential, magnetic
