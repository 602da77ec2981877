"""The state that the integrator advances, with all that only a physical rig has."""

import math
from typing import Annotated

import numpy as np

from rig._file.bench import Bench
from rig._file.joint import MOST_HARMONICS, Motor
from rig._file.tree import MOST_JOINTS
from rig._jit import kernel
from rig._model import along
from rig._model.box import Box
from rig._model.mechanism import Terms, Tip, evaluate, solve
from rig._model.motor import Winding, set_temperature
from rig._model.parameters import PASSIVE, JointParameters, Parameters, gap_of
from rig._record import JOINTS, PerJoint, Record

LONGEST_STEP = 1e-3  # s
SHORTEST_STEP = 2e-7  # s; a rig that needs less is refused
_TOLERANCE = 3e-8  # rad or m in a step, by an estimate that is one order short of RK4's own
_CONTACT_RATE = 800.0  # rad/s: how fast a stop or a gear rings, unless its stiffness is given

Array = np.ndarray
Vector = Annotated[Array, 3]


class Harmonic(Record):
    """Of a motor's cogging or its torque ripple."""

    order: float  # cycles for each 2π of the joint
    phase: float
    torque: float
    share: float  # of the motor's torque


class Body(Record):
    """A joint's drive train, friction and stops."""

    command: float  # in the drive's unit
    external: float  # a torque on the link
    off: bool  # its own drive is, whatever the others are
    held: bool  # by a clamp
    sticks: bool
    coasts: bool  # while its drive is off
    direction: float  # of sliding over this step; 0 when stuck
    bristle: float  # LuGre's z
    winding: Winding
    # The motor's torque at the step's start, its fall with speed, and the step's Flow.
    torque: float
    torque_slope: float
    volts: float
    mean: float
    mean_slope: float
    final: float
    final_slope: float
    variance: float
    # With `free_shaft`, the rotor is a coordinate of its own, at the joint's scale.
    free_shaft: bool
    shaft_q: float
    shaft_v: float
    shaft_inertia: float
    shaft_sticks: bool
    shaft_direction: float
    gap: float  # half the backlash
    gear_stiffness: float
    gear_damping: float
    stop_low: float
    stop_high: float
    stop_stiffness: float
    stop_damping: float
    load_cell: float  # what one on a clamp or a stop would read
    # Integrals of the joint's torque, the current and the voltage.
    impulse: float
    charge: float
    flux: float
    # The friction of a load motor's gears over this step, going forwards and backwards.
    load_drag: Annotated[Array, 2]
    harmonics: int


class Wall(Record):
    normal: Vector
    offset: float  # m along the normal, at t = 0
    speed: float
    stiffness: float
    damping: float
    force: float  # N


class Energies(Record):
    """J that have come in or gone out."""

    work_actuator: float
    work_external: float
    loss_friction: float
    loss_contact: float
    loss_gear: float
    loss_copper: float
    energy_supplied: float
    work_ripple: float  # of cogging and ripple, which the magnets lend and take back


class Step(Record):
    """The step that is being tried."""

    # The stage's state and what acts there.
    q: PerJoint
    v: PerJoint
    shaft_q: PerJoint
    shaft_v: PerJoint
    motor: PerJoint
    force: PerJoint
    shaft_force: PerJoint
    moving: PerJoint
    acceleration: PerJoint
    terms: Terms
    tip: Tip
    stiction: Box
    # What the whole step would change.
    dq: PerJoint
    dv: PerJoint
    shaft_dq: PerJoint
    shaft_dv: PerJoint
    ripple_impulse: PerJoint
    energies: Energies


class World(Record):
    t: float
    enabled: bool
    q: PerJoint
    v: PerJoint
    body: Annotated[list[Body], JOINTS]
    wall: Wall
    tip_force: Vector  # N
    energies: Energies
    longest_step: float
    tolerance: float  # infinite for steps of a fixed length
    share: float  # of the longest step, that the motion now allows
    overdraft: float  # extra steps taken lately
    terms: Terms  # at this state:
    terms_q: PerJoint
    terms_v: PerJoint
    step: Step
    load_energies: Energies  # of the load motor's winding. Its work is from outside
    harmonic: Annotated[list[Harmonic], MOST_JOINTS * MOST_HARMONICS]


def surroundings(bench: Bench, m: Parameters) -> World:
    """The world of `bench`, at its initial state. It moves any rotor that yields out of `m`."""
    sim, world = bench.sim, World(m.n)
    for joint, p, body in zip(bench.joint, m.joint, world.body, strict=True):
        if joint.motor and joint.motor.yields:
            body.free_shaft, body.shaft_inertia, p.rotor = True, p.rotor, 0.0
    inertias = lightest(m)
    world.q[:], world.v[:], world.terms_q[:] = sim.position or 0.0, sim.velocity or 0.0, math.nan
    rates = {"": 0.3 / LONGEST_STEP}  # 1/s, by the key behind each
    for j, (p, body) in enumerate(zip(m.joint, world.body, strict=True)):
        if j + 1 in sim.held:
            body.held, world.v[j] = True, 0.0
        body.shaft_q, body.shaft_v = world.q[j], world.v[j]
        body.stop_low, body.stop_high = -math.inf, math.inf
        set_temperature(p, body.winding, p.ambient)
        rates |= _drive_train(bench, j, p, body, inertias[j])
        rates |= _friction(j, p, body, inertias[j])
    if bench.load_motor:
        rates |= _load_motor(bench.load_motor.motor, m, world, inertias[m.load_joint])
    for j, joint in enumerate(bench._drives.values()):
        if joint.motor and (joint.motor.cogging or joint.motor.ripple):
            _harmonics(joint.motor, world, j)
    for i, stop in enumerate(sim.stop):
        body, inertia = world.body[stop.joint - 1], inertias[stop.joint - 1]
        body.stop_low, body.stop_high = stop.position
        body.stop_stiffness, body.stop_damping, rates[f"sim.stop.{i + 1}.stiffness"] = _spring(
            inertia, stop.stiffness, stop.damping
        )
    if given := sim.wall:
        wall, normal = world.wall, np.divide(given.normal, math.hypot(*given.normal))
        wall.normal[: m.space], wall.speed = normal, given.speed
        wall.offset = float(normal @ given.point)
        arms = (along.tip(m, along.postures(m))[1] ** 2).sum(axis=1).max(axis=0)
        wall.stiffness, wall.damping, rates["sim.wall.stiffness"] = _spring(
            1 / ((arms / inertias).sum() or 1.0), given.stiffness, given.damping
        )
    fastest = max(rates, key=rates.__getitem__)
    world.longest_step = 0.3 / rates[fastest]  # RK4 then errs by 2e-5 of that mode a step
    if world.longest_step < SHORTEST_STEP:
        problem = f"acts within {1 / rates[fastest]:.1g} s on this inertia, too fast to simulate."
        raise bench._error(fastest, f"{problem} Check its unit and the joint's inertia.")
    world.tolerance, world.share = _TOLERANCE, 1.0
    return world


def lightest(m: Parameters) -> list[float]:
    """The least inertia that each joint shows at any posture, with the other joints free."""
    _least_inertias(m.array, Step(m.n).array, along.postures(m), least := np.empty(m.n))
    return least.tolist()


@kernel
def _least_inertias(model: Array, work: Array, postures: Array, least: Array) -> None:
    m, step = model[0], work[0]
    least[:] = np.inf
    for q in postures:
        evaluate(m, q, step.v, step.terms)
        for j in range(m.n):
            step.force[:] = 0.0
            step.force[j] = 1.0
            solve(m, step.terms, step.force, m.every, step.acceleration)
            mobility = step.acceleration[j]
            least[j] = min(least[j], 1 / mobility if 0 < mobility < np.inf else 1e-300)


def _spring(
    inertia: float, stiffness: float | None, damping: float | None
) -> tuple[float, float, float]:
    """A contact's stiffness, its damping (ζ = 0.5 unless given) and its fastest rate."""
    stiffness = stiffness or inertia * _CONTACT_RATE**2
    damping = math.sqrt(stiffness * inertia) if damping is None else damping
    return stiffness, damping, max(math.sqrt(2 * stiffness / inertia), damping / inertia)


def _drive_train(
    bench: Bench, j: int, p: JointParameters, body: Body, inertia: float
) -> dict[str, float]:
    motor, path = bench.joint[j].motor, f"joint.{j + 1}.motor"
    if motor is None:
        return {}
    if not motor.known:
        name = "resistance" if motor.torque_constant else "torque_constant"
        raise bench._error(f"{path}.{name}", "is missing, and a simulation needs it. Add it.")
    rates = {}
    body.coasts = motor.off == "coast" or p.resistance == 0
    if motor.yields:
        body.gap = gap_of(motor)
        body.shaft_inertia = body.shaft_inertia or 0.01 * inertia  # a free shaft needs some
        body.shaft_sticks = p.efficiency < 1
        reduced = 1 / (1 / inertia + 1 / body.shaft_inertia)
        body.gear_stiffness, body.gear_damping, rates[f"{path}.gear_stiffness"] = _spring(
            reduced, motor.gear_stiffness, motor.gear_damping
        )
        inertia = body.shaft_inertia
    if p.resistance:
        rates[f"{path}.torque_constant"] = p.gain**2 / (p.resistance * p.efficiency * inertia)
    return rates


def _load_motor(motor: Motor, m: Parameters, world: World, inertia: float) -> dict[str, float]:
    p, body = m.widened().joint[m.n], world.widened().body[m.n]
    set_temperature(p, body.winding, p.ambient)
    body.coasts = motor.off == "coast" or p.resistance == 0
    world.body[m.load_joint].sticks |= p.efficiency < 1
    lag = (p.resistance or math.inf) * p.efficiency * inertia
    return {"load_motor.motor.torque_constant": p.gain**2 / lag}


def _harmonics(motor: Motor, world: World, j: int) -> None:
    given = [(each, each.amplitude, 0.0) for each in motor.cogging or ()]
    waves = [*given, *((each, 0.0, each.amplitude) for each in motor.ripple or ())]
    world.widened().body[j].harmonics = len(waves)
    for k, (wave, torque, share) in enumerate(waves, j * MOST_HARMONICS):
        order = wave.order * motor.gear_ratio
        world.harmonic[k].set(order=order, phase=wave.phase, torque=torque, share=share)


def _friction(j: int, p: JointParameters, body: Body, inertia: float) -> dict[str, float]:
    path = f"joint.{j + 1}"
    geared = p.mode != PASSIVE and p.efficiency < 1 and not body.free_shaft
    body.sticks = geared or (p.static > 0 and not p.bristle_stiffness)
    dip = (p.static - p.coulomb) / p.stribeck_speed if p.stribeck_speed else 0.0
    return {
        f"{path}.spring.stiffness": 3 * math.sqrt(p.spring / inertia),  # lossless, so finer
        f"{path}.friction.viscous": (p.viscous + p.bristle_damping) / inertia,
        f"{path}.friction.bristle_stiffness": math.sqrt(2 * p.bristle_stiffness / inertia),
        f"{path}.friction.stribeck_speed": min(dip / inertia, 1e4),  # bounded, so never unstable
    }
