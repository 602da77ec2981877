"""A rig's physical parameters, as the equations take them. They stay the same throughout a run."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from rig._file.bench import Bench
from rig._file.joint import MOST_TABLE_ROWS, Joint, Motor
from rig._file.tree import Tree
from rig._jit import compiled_as
from rig._model.mechanism import Traced, filled, split, traced
from rig._record import JOINTS, JointMatrix, PerJoint, Record

PASSIVE, VOLTAGE, CURRENT, TORQUE = range(4)
MODES = (None, "voltage", "current", "torque")
_BODY_DIODE = 0.7  # V across a MOSFET's own diode
_NO_PLAY = 1e-300
_MOST_VALUES = 256  # of a tree: 25 for each link, and a few more


class JointParameters(Record):
    """A joint and its motor, as the joint sees them. A limit that is not given is infinite."""

    spring: float
    rest: float
    viscous: float
    quadratic: float
    coulomb: float
    static: float
    stribeck_speed: float
    bristle_stiffness: float
    bristle_damping: float
    resolution: float  # rad or m a count
    rotor_resolution: float  # the same, unless the rotor is apart and has its own encoder
    speed_floor: float  # slower than this, the encoder cannot tell the direction
    encoder_sign: float
    periodic: bool  # a whole turn brings it back to where it was
    lowest: float
    highest: float
    trip_speed: float
    trip_current: float

    mode: int
    known: bool  # a torque can be turned into what the drive takes
    # N k: joint torque an ampere, and back-EMF a unit of joint speed. An ideal torque source
    # has 1, so that its "current" is its torque.
    gain: float
    resistance: float
    inductance: float
    rotor: float  # N² J
    load_inertia: float  # of a load motor on its shaft
    apart: float  # N² J instead, where the loop models the rotor as a coordinate of its own
    gear_stiffness: float  # 0 unless given
    gear_damping: float
    gap: float  # half the backlash
    efficiency: float
    torque_offset: float
    supply: float
    max_voltage: float
    dead_band: float
    pulse_period: float  # 0 if the bridge brakes between pulses
    freewheels: bool
    diode_drop: float
    max_current: float
    max_torque: float
    compensation: float  # of the back-EMF
    motor_sign: float
    thermal_resistance: float
    heat_capacity: float  # 0 if heat is ignored
    temperature_coefficient: float
    ambient: float
    max_temperature: float


class ViscousTable(Record):
    """A piecewise linear function of q, as `base` + Σ `bend` |q − `position`|."""

    rows: int
    base: float
    position: Annotated[np.ndarray, MOST_TABLE_ROWS]
    bend: Annotated[np.ndarray, MOST_TABLE_ROWS]


class Parameters(Record):
    n: int
    loaded: bool  # there is a load motor. It is `joint[n]`
    load_joint: int
    space: int  # the tip's coordinates: 2 or 3
    terms_code: int  # the addresses of this shape's machine code
    tip_code: int
    solve_code: int
    supply_current: float
    coupled: bool
    every: PerJoint  # ones
    joint: Annotated[list[JointParameters], JOINTS]
    coupling: JointMatrix  # viscous, between joints. Its diagonal is in each joint's `viscous`
    tabled: bool
    viscous_table: Annotated[list[ViscousTable], JOINTS]
    values: Annotated[np.ndarray, _MOST_VALUES]  # the tree's
    _traced: Traced


@compiled_as(lambda m: m.n + m.loaded)
def drives(m: Parameters) -> int:
    """How many joints there are, with the load motor. Python's views leave that out."""
    return m.n


def tree_of(m: Parameters) -> Tree:
    return filled(m._traced.shape, m.values.tolist())


def describe(bench: Bench) -> Parameters:
    m, tree = Parameters(len(bench.joint)), bench._tree
    shape, values = split(tree)
    m._traced = traced(shape, len(values))
    m.n, m.space, m.values[: len(values)] = len(bench.joint), tree.space, values
    m.terms_code, m.tip_code, m.solve_code = m._traced.addresses
    m.every[:] = 1.0
    m.supply_current = bench.supply.max_current if bench.supply else math.inf
    bandwidth = estimator_bandwidth(bench)
    for j, (p, joint) in enumerate(zip(m.joint, bench.joint, strict=True)):
        _describe_joint(p, joint)
        _describe_motor(p, joint.motor or Motor.model_construct(mode="torque"))
        p.mode = MODES.index(joint.motor and joint.motor.mode)
        p.resolution = p.rotor_resolution = bench.resolution(j)
        if (positions := joint.friction.viscous_positions) and joint.friction.viscous_values:
            m.tabled = True
            _describe_table(m.viscous_table[j], positions, joint.friction.viscous_values)
        p.speed_floor = p.resolution * bandwidth / 2  # about one count's blip
        p.periodic = not (tree.links[j].slides or p.spring) and any(tree.gravity)
    if load := bench.load_motor:
        m.loaded, m.load_joint, p = True, load.joint - 1, m.widened().joint[m.n]
        _describe_joint(p, load.as_joint)
        _describe_motor(p, load.motor)
        p.mode, p.resolution = MODES.index(load.motor.mode), load.as_joint.resolution
        p.speed_floor = p.resolution * bandwidth / 2
        # An emulated link's inertia includes the load motor's.
        m.joint[m.load_joint].load_inertia = 0.0 if load.emulate else load.shaft_inertia
    if damping := bench.mechanism.damping:
        m.coupling[:] = damping
        for j, p in enumerate(m.joint):
            p.viscous, m.coupling[j, j] = p.viscous + damping[j][j], 0.0
        m.coupled = bool(m.coupling.any())
    return m


def gap_of(motor: Motor) -> float:
    """Half the backlash. Unless `gear_damping` is given, a spring is damped as gear teeth are, so
    that a drive moves alike with no backlash and with very little."""
    return motor.backlash / 2 or (_NO_PLAY if motor.gear_damping is None else 0.0)


def motors_known(bench: Bench) -> bool:
    return all(joint.motor.known for joint in bench.joint if joint.motor)


def observes(bench: Bench) -> bool:
    """Whether speed is estimated by an observer on the model, and not by differences."""
    return bench.estimator.kind != "difference" and motors_known(bench)


def estimator_bandwidth(bench: Bench) -> float:
    """rad/s."""
    rate = bench.loop.rate
    usual = min(30.0, rate / 10) if observes(bench) else min(50.0, rate / 5)
    return 2 * math.pi * (bench.estimator.bandwidth or usual)


def _describe_joint(p: JointParameters, joint: Joint) -> None:
    friction, trips = joint.friction, joint.trips
    p.spring, p.rest = joint.spring.stiffness, joint.spring.rest
    p.viscous, p.quadratic, p.coulomb = friction.viscous, friction.quadratic, friction.coulomb
    p.static = friction.static or friction.coulomb
    p.stribeck_speed = friction.stribeck_speed or 0.0
    p.bristle_stiffness = friction.bristle_stiffness or 0.0
    p.bristle_damping = friction.bristle_damping
    p.encoder_sign = joint.encoder.sign
    p.lowest, p.highest = trips.position or (-math.inf, math.inf)
    p.trip_speed, p.trip_current = trips.speed or math.inf, trips.current or math.inf


def _describe_table(
    table: ViscousTable, positions: Sequence[float], values: Sequence[float]
) -> None:
    slopes = np.diff(values) / np.diff(positions)
    table.rows, table.base = len(values), (values[0] + values[-1]) / 2
    table.position[: table.rows] = positions
    table.bend[: table.rows] = np.diff(slopes, prepend=0.0, append=0.0) / 2


def _describe_motor(p: JointParameters, motor: Motor) -> None:
    p.known, p.motor_sign = motor.known, motor.sign
    p.gain = motor.gear_ratio * motor.torque_constant if motor.torque_constant else 1.0
    if motor.known:
        p.resistance, p.inductance = motor.resistance or 0.0, motor.inductance
    p.rotor = motor.gear_ratio**2 * motor.rotor_inertia
    p.gear_stiffness, p.gap = motor.gear_stiffness or 0.0, gap_of(motor)
    p.gear_damping = motor.gear_damping or 0.0
    p.efficiency, p.torque_offset = motor.gear_efficiency, motor.torque_offset
    p.supply = motor.supply or math.inf
    p.max_voltage = min(motor.max_voltage or math.inf, p.supply)
    p.max_current, p.max_torque = motor.max_current or math.inf, motor.max_torque or math.inf
    p.compensation, p.dead_band = motor.back_emf_compensation, motor.dead_band
    if motor.mode == "voltage" and motor.between_pulses != "brake":
        p.pulse_period = 1 / motor.pwm_frequency
    p.freewheels = motor.between_pulses == "freewheel"
    usual_drop = _BODY_DIODE if p.freewheels else 0.0
    p.diode_drop = usual_drop if motor.diode_drop is None else motor.diode_drop
    p.thermal_resistance = motor.thermal_resistance or math.inf
    p.heat_capacity = (motor.thermal_time_constant or 0.0) / p.thermal_resistance
    p.temperature_coefficient, p.ambient = motor.temperature_coefficient, motor.ambient_temperature
    p.max_temperature = math.inf if motor.max_temperature is None else motor.max_temperature
