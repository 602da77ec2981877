"""The records that a tick reads and writes, one for each role.

Values are in SI, in the model's directions unless they say otherwise.
"""

from typing import Annotated

import numpy as np

from rig._file.sensor import MOST_READINGS
from rig._file.sim import LONGEST_DELAY
from rig._model.box import Box
from rig._model.mechanism import Terms, Tip
from rig._model.motor import Winding
from rig._model.parameters import Parameters
from rig._record import JOINTS, PerJoint, Record

Array = np.ndarray

MOST_SIGNALS = 128  # of all the controllers that a run may switch between
MOST_EXTRAS = 128  # of the driver
QUEUE = LONGEST_DELAY + 2  # commands that may be on their way to the motors
BRAKING_STEPS = 48
SCRATCH = 1024  # floats
SPRING = 7  # the numbers of a command that the device closes a loop on:
TARGET, SPEED, STIFFNESS, DAMPING, FEED_FORWARD, LOW, HIGH = range(SPRING)


class Settings(Record):
    """Fixed for a run, but for those that follow the controller in charge."""

    period: float
    link_delay: float  # from a sample until the command that answers it takes effect
    delay: float  # the same, or 0 if the device reports what it applied
    on_board: bool  # the device closes the law's spring and damper
    spring_bounds: PerJoint  # what it can keep them within, as a place in `BOUNDS`
    applied: PerJoint  # the place of its report among the driver's channels
    homed: bool
    zero: PerJoint  # the device's reading at each joint's zero
    measures_effort: bool
    measures_velocity: PerJoint
    observes: bool  # speed comes from the observer, and not from differences
    bandwidth: float  # of either, rad/s
    external_bandwidth: float
    budget: float  # J, of the passivity guard
    collision: PerJoint  # the torque from outside that trips
    thermometer: PerJoint  # its place among the driver's channels, or −1
    checks_jump: bool
    checks_stall: bool
    checks_runaway: bool
    wants_voltage: bool  # the law's request is in the drive's unit
    # A compiled law's machine code, itself and its model. `law` is 0 while it runs in Python.
    law: int
    law_self: int
    law_model: int
    unknown: float  # NaN: what is logged for what cannot be known without the motor's constants


class Time(Record):
    t: float  # since arming
    ticks: int
    step: float  # since the last sample
    dt: float  # since the law last ran
    controlled: float  # when it last ran
    missed: float  # periods with no fresh command, since the last row
    waiting: bool  # the tick has paused for a request from Python
    end: float
    parks: bool  # at the end
    parking: bool
    done: bool
    # Real time only.
    interval: float  # between this command's write and the last
    latency: float  # from reading the sample to writing the command


class Measurement(Record):
    """A sample as the driver gave it, in the device's own directions."""

    t: float
    newest: bool  # every sample is logged, and only the newest is answered
    q: PerJoint
    v: PerJoint
    effort: PerJoint
    limited: PerJoint
    extra: Annotated[Array, MOST_EXTRAS]


class SensorChannel(Record):
    source: int  # its place among the driver's channels, or −1
    scale: float
    offset: float  # with the tare
    axes: int  # how many readings, from this one on, `limit` is for. 0 for a later axis
    limit: float
    timeout: float
    heard: float  # when it last gave a reading
    has_read: bool


class Sensors(Record):
    count: int
    force: int  # the first reading of the force on the tip, or −1
    second_encoder: PerJoint  # the reading across an elastic drive from the joint's own encoder
    own_on_rotor: PerJoint
    value: Annotated[Array, MOST_READINGS]
    channel: Annotated[list[SensorChannel], MOST_READINGS]
    tip: Tip
    last_tip: Annotated[Array, 3]
    last_force: Annotated[Array, 3]


class Correction(Record):
    """An observer's gains on its error."""

    angle: float
    speed: float
    bias: float


class Filters(Record):
    """Designed for samples that are `step` apart."""

    step: float
    rate: float
    speed_pole: float
    external_pole: float
    speed: Correction
    path: Correction


class RotorEstimate(Record):
    """At the joint's scale. It is the link's, but for an elastic drive with both encoders."""

    q: PerJoint
    v: PerJoint
    last_v: PerJoint
    moved: PerJoint
    observed_q: PerJoint
    bias: PerJoint


class Estimate(Record):
    q: PerJoint  # of the links
    v: PerJoint
    last_v: PerJoint
    moved: PerJoint  # since the last sample
    observed_q: PerJoint  # the observer's angle
    bias: PerJoint  # and the acceleration that its model lacks
    rotor: RotorEstimate
    encoder_q: PerJoint  # on the side of each joint's own encoder, which is what a law is given
    encoder_v: PerJoint
    spring: PerJoint  # the torque through an elastic drive, and the power that it loses
    spring_loss: PerJoint
    link_tau: PerJoint  # the mean torque on each link from its drive, over the last tick
    external: PerJoint  # the torque from outside
    other_tau: PerJoint  # of the other motor on the same shaft, where there is a load motor
    last_holding: PerJoint  # c + g
    terms: Terms
    current_measured: PerJoint
    tau_measured: PerJoint
    gear_direction: PerJoint  # 1, −1, or 0 while the gears stick
    winding: Annotated[list[Winding], JOINTS]
    work: PerJoint  # for any one step's own use


class Glide(Record):
    """A smooth move from one state to another."""

    start: float
    duration: float
    speed: PerJoint
    from_q: PerJoint
    from_v: PerJoint
    from_a: PerJoint
    to_q: PerJoint
    to_v: PerJoint
    to_a: PerJoint


class Reference(Record):
    """A glide, and then the program or a hold."""

    q: PerJoint
    v: PerJoint
    a: PerJoint
    tau: PerJoint
    time: float  # into the program; negative during the approach
    approaches: bool
    follows: bool  # the program
    chases: bool  # an operator's target, which may move at any tick
    repeats: bool
    cursor: int  # the knot that was last passed
    glide: Glide
    park: PerJoint
    # A swept sine, added to the program.
    amplitude: PerJoint
    frequency: PerJoint
    end_frequency: PerJoint
    phase: PerJoint
    sweep_time: float


class Limits(Record):
    """The bounds on the request at this state, and the `Limit` that sets each."""

    low: PerJoint
    high: PerJoint
    low_cause: PerJoint
    high_cause: PerJoint
    droop: PerJoint  # torque lost to back-EMF that the drive is not asked to make up
    resistance: PerJoint  # of each winding, as warm as it is
    trim: PerJoint  # the share of the current clamp that the measured current has taken off
    joint_low: PerJoint  # what the joint gets of `low` and `high`
    joint_high: PerJoint


class Braking(Record):
    """What each joint can count on as it brakes for one end of its travel."""

    least: PerJoint  # deceleration, anywhere; 0 for a joint that is not braked
    # At even steps back from the limit: the deceleration, and its integral up to the limit.
    deceleration: Annotated[Array, JOINTS, BRAKING_STEPS + 1]
    energy: Annotated[Array, JOINTS, BRAKING_STEPS + 1]


class Command(Record):
    tau_request: PerJoint  # the law's request, as a torque
    switching: bool  # the law has just been changed
    handover: PerJoint  # added after that, and fading
    tau_wanted: PerJoint  # with the handover, and past the guard
    tau_sent: PerJoint  # within the limits
    limit: PerJoint  # the `Limit` that bit
    effort: PerJoint  # in the drive's unit
    output: PerJoint  # and in its direction
    spring: Annotated[Array, JOINTS, SPRING]  # sent instead, with the law on the board
    # What that should give over the coming tick.
    voltage: PerJoint
    current: PerJoint
    tau: PerJoint


class MotorAccount(Record):
    """What the ledger knows of one motor and its joint."""

    # Of the tick that has ended: the mean current and torque, and the share of that current
    # which flowed at a voltage that is known only from the speed.
    current: float
    tau: float
    regulated: float
    voltage_error: float  # what the winding's equation lacked
    back_emf: float
    loss_copper: float
    electrical_residual: float
    furthest: float  # the q furthest along the gears' direction, and its time
    advanced: float
    first_difference: float  # of q
    second_difference: float
    noise: float  # a variance
    path_lead: float  # the motion within a count. Its lead is over q
    path_v: float
    path_a: float
    path_bias: float


class Ledger(Record):
    """J."""

    energy_kinetic: float
    energy_potential: float
    energy_start: float
    work_actuator: float
    work_external: float  # of a measured force
    loss_friction: float
    energy_supplied: float
    loss_copper: float
    loss_gear: float
    energy_residual: float
    electrical_residual: float
    energy_unexplained: float
    guard_balance: float
    motor: Annotated[list[MotorAccount], JOINTS]
    # A ring: when each command takes effect, and its efforts.
    in_force: int  # the count of the one that acted as the last tick began
    due: Annotated[Array, QUEUE]
    efforts: Annotated[Array, QUEUE, JOINTS]


HOLDS_TORQUE, HOLDS_SPEED, EMULATES = range(3)


class Load(Record):
    """The load motor's task. Its state, limits and command are number n of the joints' records."""

    task: int
    target: float  # the torque or speed that it holds
    ramp: float  # s from arming until the target is whole
    v_ref: float
    q_source: int  # places among the driver's channels, or −1
    v_source: int
    effort_source: int
    smoothing: float  # the share of a new speed that is taken at each tick
    offset: float  # between its encoder and the joint's, on arming
    play: float  # by which that may change
    tau: float  # on the joint, over the tick that has ended
    work: float
    speed_gain: float
    integral_gain: float
    integral: float
    # Emulation: the tie to the simulated mass, and that mass.
    is_the_link: bool
    stiffness: float
    damping: float
    stretch: float
    mobility: float
    mass_v: float  # over the last tick
    mass_a: float
    mass_v_seen: float  # through the same filter as the shaft's speed
    real_share: float  # of the inertia
    lead: float  # s by which gravity and the spring are foreseen
    last_pull: float


class Latch(Record):
    """The first fault."""

    trip: int  # a `Trip`
    joint: int
    value: float
    limit: float


class JointHistory(Record):
    """What the plausibility checks remember."""

    rate: float  # over the last step
    strongest: float  # the largest torque of the run
    stuck_at: float
    stuck_effort: float
    stuck_for: float
    away_error: float
    away_speed: float
    away_for: float
    top_speed: float
    slowing: float  # the speed that the model says it should have lost since


class Totals(Record):
    """For the summary."""

    missed_ticks: float
    scored_ticks: float
    worst_residual: float
    worst_electrical: float
    squared_error: PerJoint
    worst_error: PerJoint
    saturated_time: PerJoint
    drive_limited_time: PerJoint
    trimmed_time: PerJoint
    peak_current: PerJoint


# The rows of `Interface.given`.
Q, V, TORQUE_MIN, TORQUE_MAX, Q_REF, V_REF, A_REF, TAU_REF = range(8)
TORQUE, CURRENT, EXTERNAL = range(8, 11)


class Interface(Record):
    """All that a law can reach. But for its request and signals, it holds only copies."""

    t: float
    dt: float
    given: Annotated[Array, 11, JOINTS]
    sensors: Annotated[Array, MOST_READINGS]
    # Both sides of each drive, and the torque between them: see `Estimate`.
    link_q: PerJoint
    link_v: PerJoint
    rotor_q: PerJoint
    rotor_v: PerJoint
    spring: PerJoint
    tank: float  # J that the passivity guard has left
    tank_draw: float  # J that the law takes from it in this step
    program_time: float  # infinite once the program is left. A law may wind it back
    limits: Limits
    limit: PerJoint  # the `Limit` that bit at the last tick
    shortfall: PerJoint  # and the torque that was then not sent
    request: PerJoint  # torque, or with `wants_voltage` the drive's unit
    stiffness: PerJoint  # the spring and damper within that request, which a device may close
    damping: PerJoint
    signals: Annotated[Array, MOST_SIGNALS]
    first_signal: int  # of the law in charge
    finished: bool  # it ends the run before its time
    latch: Latch  # for a law that finds that it cannot go on
    # What the law's `Model` works in.
    model: Parameters
    terms: Terms  # at this state:
    terms_q: PerJoint
    terms_v: PerJoint
    tip: Tip
    box: Box
    scratch_used: int
    scratch: Annotated[Array, SCRATCH]


class Tick(Record):
    settings: Settings
    time: Time
    filters: Filters
    estimate: Estimate
    reference: Reference
    limits: Limits
    command: Command
    latch: Latch
    history: Annotated[list[JointHistory], JOINTS]
    totals: Totals
    measurement: Measurement
    model: Parameters
    interface: Interface
    sensors: Sensors
    braking: Annotated[list[Braking], 2]  # for the low end, and the high
    load: Load
    ledger: Ledger
