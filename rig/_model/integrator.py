"""Advancing the rig in time: RK4, in steps that halve where the motion needs it.

A step is also cut short wherever a joint with dry friction comes to rest. Each term of the ledger
is integrated by itself, with the same weights as the motion.
"""

import math
from functools import cache

from rig._jit import inlined, jitable, kernel
from rig._model.bridge import driven
from rig._model.contact import stored
from rig._model.forces import (
    add_tip_forces,
    decide_sliding,
    dry_friction,
    smooth_forces,
    wall_depth,
    weigh_clamp,
)
from rig._model.friction import bristle, clip, dry_level
from rig._model.mechanism import evaluate, kinetic, locate_tip, solve
from rig._model.motor import (
    Flow,
    at_voltage,
    delivered,
    electrical_energy,
    regulated,
    set_temperature,
    warmed,
)
from rig._model.parameters import PASSIVE, TORQUE, VOLTAGE, JointParameters, Parameters, drives
from rig._model.world import Body, Energies, World

_CUTS = 4  # at most, for each joint in one step
_LEAST_SHARE = 2.0**-16  # of the longest step
# A rig that is running away would take ever more steps. Beyond short bursts, it gets this many
# for each of the longest, and its ledger then shows the error.
_SUSTAINED, _BURST = 64.0, 2e5


@inlined
def _refresh_terms(m: Parameters, world: World) -> None:
    """The end of one step, the audit and the start of the next share one evaluation."""
    same = True
    for j in range(m.n):
        same &= world.q[j] == world.terms_q[j] and world.v[j] == world.terms_v[j]
        world.terms_q[j], world.terms_v[j] = world.q[j], world.v[j]
    if not same:
        evaluate(m, world.q, world.v, world.terms)


@inlined
def _energise(p: JointParameters, body: Body, v: float, enabled: bool, h: float) -> None:
    """Work out the motor's current and torque for a step of `h`, from its shaft's speed."""
    w, command = body.winding, body.command
    if p.mode != VOLTAGE:
        most = min(p.max_current * p.gain, p.max_torque) / (1.0 if p.mode == TORQUE else p.gain)
        command = clip(command, -most, most)
    if enabled:
        flow = driven(p, w, command, w.current, v, h)
    else:
        flow = regulated(p, w, 0.0, v) if body.coasts else at_voltage(p, w, 0.0, w.current, v, h)
    body.volts, body.mean, body.mean_slope, body.final, body.final_slope, body.variance = flow
    body.torque = p.gain * body.mean + (p.torque_offset if enabled else 0.0)
    body.torque_slope = 2 * p.gain * body.mean_slope


@jitable
def _try_step(m: Parameters, world: World, h: float) -> float:
    """One RK4 step into `world.step`. Returns an estimate of its error, in rad or m."""
    step, energies, force = world.step, world.step.energies, world.tip_force
    if m.loaded:
        world.v[m.n] = world.v[m.load_joint]
    for j in range(drives(m)):
        body = world.body[j]
        if m.joint[j].mode != PASSIVE:
            v = body.shaft_v if body.free_shaft else world.v[j]
            _energise(m.joint[j], body, v, world.enabled and not body.off, h)
        step.q[j], step.v[j] = world.q[j], world.v[j]
        step.shaft_q[j], step.shaft_v[j] = body.shaft_q, body.shaft_v
        step.dq[j] = step.dv[j] = step.shaft_dq[j] = step.shaft_dv[j] = 0.0
        step.ripple_impulse[j] = 0.0
    energies.work_actuator = energies.work_external = energies.loss_gear = 0.0
    energies.loss_friction = energies.loss_contact = energies.work_ripple = 0.0
    touched = world.wall.stiffness > 0 or force[0] != 0 or force[1] != 0 or force[2] != 0
    _refresh_terms(m, world)
    terms, ahead, sixth, error = world.terms, 0.0, h / 6, 0.0
    for stage in range(4):
        weight = sixth if stage == 0 or stage == 3 else 2 * sixth
        if stage > 0:
            terms = step.terms
            evaluate(m, step.q, step.v, terms)
        smooth_forces(m, world, terms, weight)
        if touched:
            add_tip_forces(m, world, world.t + ahead, weight)
        if stage == 0:
            decide_sliding(m, world, terms)
        for j in range(m.n):
            step.acceleration[j] = step.force[j] - dry_friction(m.joint[j], world, j, weight)
        solve(m, terms, step.acceleration, step.moving, step.acceleration)
        ahead, error = h if stage == 2 else 0.5 * h, 0.0
        for j in range(m.n):
            if world.body[j].held:
                weigh_clamp(m, world, terms, j)
            error += _next_stage(world, j, weight, ahead)
    # A third-order step differs by h / 6 times the last stage's speed less the final speed.
    return sixth * error


@inlined
def _next_stage(world: World, j: int, weight: float, ahead: float) -> float:
    """Add a stage's rates to the step, and move on. Returns how far its speed was from the sum."""
    step, body = world.step, world.body[j]
    v, a = step.v[j], step.acceleration[j]
    step.dq[j] += weight * v
    step.dv[j] += weight * a
    step.q[j], step.v[j] = world.q[j] + ahead * v, world.v[j] + ahead * a
    apart = abs(world.v[j] + step.dv[j] - v)
    if body.free_shaft:
        v = step.shaft_v[j]
        a = step.shaft_force[j] / body.shaft_inertia if body.shaft_direction != 0 else 0.0
        step.shaft_dq[j] += weight * v
        step.shaft_dv[j] += weight * a
        step.shaft_q[j], step.shaft_v[j] = body.shaft_q + ahead * v, body.shaft_v + ahead * a
        if body.gap == 0:  # a spring may ring for long, where teeth only knock
            apart += abs(body.shaft_v + step.shaft_dv[j] - v)
    return apart


@inlined
def _finish_winding(p: JointParameters, world: World, energies: Energies, j: int, h: float) -> None:
    """Now that the shaft's motion is known."""
    body, step = world.body[j], world.step
    w, v, dv, moved = body.winding, world.v[j], step.dv[j], step.dq[j]
    if body.free_shaft:
        v, dv, moved = body.shaft_v, step.shaft_dv[j], step.shaft_dq[j]
    surplus = 2 * (moved / h - v)  # the gain in speed, had it been steady
    mean = body.mean - body.mean_slope * surplus
    if p.resistance > 0:
        flow = Flow(
            body.volts, body.mean, body.mean_slope, body.final, body.final_slope, body.variance
        )
        supplied, copper = electrical_energy(p, w, flow, w.current, mean, v, dv, h)
        energies.energy_supplied += supplied
        energies.loss_copper += copper
        if p.heat_capacity > 0:
            set_temperature(p, w, warmed(p, w.temperature, copper, h))
    else:
        energies.energy_supplied += p.gain * mean * moved
    energies.energy_supplied += (body.torque - p.gain * body.mean) * moved  # the torque offset's
    w.current = body.final - body.final_slope * dv
    body.charge += mean * h
    body.flux += body.volts * h
    body.impulse += h * delivered(p, body.torque - 0.5 * body.torque_slope * surplus, moved)
    body.impulse += step.ripple_impulse[j]


@inlined
def _accept_step(m: Parameters, world: World, h: float) -> None:
    step, total, gained = world.step, world.energies, world.step.energies
    world.t += h
    total.work_actuator += gained.work_actuator
    total.work_external += gained.work_external
    total.loss_friction += gained.loss_friction
    total.loss_contact += gained.loss_contact
    total.loss_gear += gained.loss_gear
    total.work_ripple += gained.work_ripple
    if m.loaded:
        step.dq[m.n], step.dv[m.n] = step.dq[m.load_joint], step.dv[m.load_joint]
    for j in range(drives(m)):
        p, body = m.joint[j], world.body[j]
        if p.mode != PASSIVE:
            _finish_winding(p, world, total if j < m.n else world.load_energies, j, h)
        world.q[j] += step.dq[j]
        world.v[j] += step.dv[j]
        body.shaft_q += step.shaft_dq[j]
        body.shaft_v += step.shaft_dv[j]
        if p.bristle_stiffness > 0:
            level = dry_level(p, world.v[j])
            body.bristle = bristle(p.bristle_stiffness, level, body.bristle, step.dq[j])


@inlined
def _first_to_rest(m: Parameters, world: World) -> tuple[float, int]:
    """The share of the step after which dry friction stops a body, and link j or shaft n + j."""
    share, first = 1.0, -1
    for j in range(m.n):
        body, step = world.body[j], world.step
        v, dv = world.v[j], step.dv[j]
        if body.sticks and v * (v + dv) < 0 and -v / dv < share:
            share, first = -v / dv, j
        v, dv = body.shaft_v, step.shaft_dv[j]
        if body.shaft_sticks and v * (v + dv) < 0 and -v / dv < share:
            share, first = -v / dv, m.n + j
    return share, first


@inlined
def _halt(m: Parameters, world: World, stopping: int) -> None:
    """Stop the body that the step was cut for, and any other that friction has turned round."""
    for j in range(m.n):
        body = world.body[j]
        if body.sticks and (stopping == j or world.v[j] * body.direction < 0):
            _stop_link(m, world, j)
        turned = body.shaft_v * body.shaft_direction < 0
        if body.shaft_sticks and (stopping == m.n + j or turned):
            body.shaft_v = 0.0


@jitable
def _stop_link(m: Parameters, world: World, j: int) -> None:
    """The other links that are moving keep their momentum."""
    step = world.step
    for k in range(m.n):
        step.moving[k] = k != j and world.body[k].direction != 0 and world.v[k] != 0
        step.force[k] = step.terms.mass[k, j] * world.v[j]
    solve(m, step.terms, step.force, step.moving, step.force)
    for k in range(m.n):
        world.v[k] = 0.0 if k == j else world.v[k] + step.force[k]


@kernel
def integrate(m: Parameters, world: World, duration: float) -> None:
    """Advance under the present commands and pushes."""
    count = max(math.ceil(duration / world.longest_step - 1e-6), 1)
    longest = duration / count
    for _ in range(count):
        world.overdraft = max(world.overdraft - _SUSTAINED, 0.0)
        least = _LEAST_SHARE if world.overdraft < _BURST else 1 / _SUSTAINED
        world.share = max(world.share, least)
        left, h, cuts, stopping = longest, longest * world.share, 0, -1
        while left > 0:
            h = left if stopping < 0 and left < 1.001 * h else h
            error = _try_step(m, world, h)
            world.overdraft += 1
            # NaN is let through at once if it was there before the step.
            if not error <= world.tolerance and world.share > least and world.q[0] == world.q[0]:
                world.share *= 0.5
                h, stopping = longest * world.share, -1
                continue
            if stopping < 0 and cuts < _CUTS * m.n + _CUTS:
                share, stopping = _first_to_rest(m, world)
                if stopping >= 0:
                    h, cuts = h * max(share, 1e-9), cuts + 1
                    continue
            _accept_step(m, world, h)
            _halt(m, world, stopping)
            if 24 * error < world.tolerance and h >= longest * world.share:
                world.share = min(2 * world.share, 1.0)
            left -= h
            h, stopping = longest * world.share, -1


@cache
def integrator_address() -> int:
    """Kernels reach `integrate` by `call`, so that it is compiled only once for all of them."""
    return integrate.address(Parameters(1).array[0], World(1).array[0], 0.0)


@jitable
def energy(m: Parameters, world: World) -> tuple[float, float, float]:
    """Kinetic, potential and magnetic energy. Bristles and contacts count as potential."""
    _refresh_terms(m, world)
    moving, potential, magnetic = kinetic(m, world.terms, world.v), world.terms.potential, 0.0
    for j in range(m.n):
        p, body, q = m.joint[j], world.body[j], world.q[j]
        moving += 0.5 * body.shaft_inertia * body.shaft_v * body.shaft_v
        magnetic += 0.5 * p.inductance * body.winding.current * body.winding.current
        potential += stored(p.bristle_stiffness, abs(body.bristle))
        potential += stored(body.gear_stiffness, abs(q - body.shaft_q) - body.gap)
        potential += stored(body.stop_stiffness, max(q - body.stop_high, body.stop_low - q))
    if world.wall.stiffness > 0:
        locate_tip(m, world.q, world.step.tip)
        potential += stored(world.wall.stiffness, wall_depth(world.wall, world.step.tip, world.t))
    return moving, potential, magnetic
