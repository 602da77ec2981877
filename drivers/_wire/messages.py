"""The one definition of each message. The firmware's protocol.h is generated from it."""

import math
from enum import IntEnum, IntFlag
from struct import Struct
from typing import Annotated, Any, NamedTuple

VERSION = 1
SLOTS = 2  # the joints that a plain message has room for
MOST_SLOTS = 8  # and an extended one
TICKS = 1 << 32  # the device's tick number wraps here
COUNTS = 1 << 32  # and so does an encoder's count
FULL_DUTY = 32767
AMPERE = 1000  # steps of current
VOLT = 100  # steps of supply voltage
NO_INDEX = -(1 << 31)  # in place of a count: no index pulse yet
NO_READING = -(1 << 31)  # and of a sensor's number: nothing new
UNASKED = 0  # the serial number in an identity that nobody asked for
BEACON = 0.02  # s between those identities, which a restarted device sends until it is greeted
LONGEST_STEP = 200e-6  # s between the steps of a device that closes a spring
SPEED_BANDWIDTH = 2 * math.pi * 500  # rad/s, of the filter on the speed that its damper uses


class Kind(IntEnum):
    """A message's first byte: a capital from the host, a small letter from the device."""

    HELLO = ord("H")
    DESCRIBE = ord("D")
    QUERY = ord("Q")
    CONFIGURE = ord("F")
    CONFIGURE_EXTENDED = ord("G")
    CLEAR = ord("K")
    ARM = ord("A")
    COMMAND = ord("C")
    SPRING = ord("S")
    STOP = ord("X")
    IDENTITY = ord("h")
    CHANNEL = ord("d")
    ABILITIES = ord("q")
    REPLY = ord("r")
    STATE = ord("s")


class Feature(IntFlag):
    """What a device says of itself."""

    SIMULATED = 1
    FLOATS = 2  # SI at the joint, in place of counts and duty
    VELOCITY = 4
    EFFORT = 8  # measured, with its sign
    CURRENT_SIZE = 16  # measured, without its sign
    SUPPLY = 32
    INDEX = 64
    EXTENDED = 128  # it answers QUERY and CONFIGURE_EXTENDED


class Option(IntFlag):
    """What a device may offer, and a host then choose."""

    BACK_EMF = 1  # it adds the back-EMF to a current loop's voltage, and to a spring's
    SPRING = 2  # it takes SPRING commands, and reports the efforts that it applied
    SENSORS = 4  # its integer states carry its channels


class Answer(IntEnum):
    """A device's answer to a request."""

    DONE = 0
    ARMED = 1  # not while armed
    PERIOD = 2  # it cannot keep that period
    MODE = 3  # it has no such motor, or not in that mode
    UNABLE = 4  # it has too few joints, or lacks an option


MODES = (None, "voltage", "current", "torque")  # by their numbers on the wire
FAULTS = (None, "watchdog", "e-stop", "travel", "current", "encoder", "drive-error", "non-finite")
RESET_CAUSES = ("unknown", "reset pin", "brown-out", "hardware watchdog")

# The status. Its low four bits index FAULTS.
FAULT_BITS = 0x0F
ARMED = 0x80
FAULT_JOINT = 4  # the bit at which the fault's joint begins
FIRST_LIMITED, FIRST_LIMITED_EXTENDED = 5, 8  # and the bits for joints that are held back


# Each type carries its `struct` code. Where there are two, the second is for float frames, and
# "" leaves the field out.
U8 = Annotated[int, "B"]
U16 = Annotated[int, "H"]
U32 = Annotated[int, "I"]
F32 = Annotated[float, "f"]
Flag = Annotated[bool, "?"]
Name = Annotated[bytes, "32s"]
Word = Annotated[bytes, "16s"]
Position = Annotated[float, "i", "d"]  # counts, or rad or m
Effort = Annotated[float, "h", "d"]  # a share of FULL_DUTY or mA, or V, A or N m
Real = Annotated[float, "f", "d"]


def codes(kind: Any, floats: bool = False) -> str:
    """The `struct` codes of a type, or of a record of types."""
    if hasattr(kind, "__metadata__"):
        return str(kind.__metadata__[-1 if floats else 0])
    return "".join(codes(each, floats) for each in kind.__annotations__.values())


class Header(NamedTuple):
    """The start of each request and of its answer."""

    kind: U8
    serial: U16


class Identity(NamedTuple):
    version: U8
    features: U8
    channels: U8  # extra values in a state
    reset_cause: U8
    name: Name


class Describe(NamedTuple):
    channel: U8


class Description(NamedTuple):
    name: Name
    unit: Word
    source: Word


class Extension(NamedTuple):
    """What a device has, or what a host will use."""

    joints: U8
    options: U16


class Timing(NamedTuple):
    period: U32  # ns
    watchdog: U16  # ticks
    indexed: Flag  # whether to report index pulses


class Settings(NamedTuple):
    """One motor's part of CONFIGURE, in SI. Infinity is no limit."""

    mode: U8 = 0
    coast: Flag = False
    supply_voltage: F32 = 0.0  # that full duty stands for
    max_voltage: F32 = 0.0
    max_effort: F32 = 0.0  # in the mode's own unit
    trip_current: F32 = 0.0
    resistance: F32 = 0.0  # these two tune the current loop
    inductance: F32 = 0.0


class Reply(NamedTuple):
    result: U8
    tick: U32
    value: U32  # to CLEAR, the token; to CONFIGURE, the period in ns or the refused slot


class Travel(NamedTuple):
    least: Position
    greatest: Position


class Spring(NamedTuple):
    """effort = feed_forward + stiffness (target − q) + damping (speed − v), from low to high.

    Efforts are in V, A or N m, as the mode says.
    """

    target: Position
    speed: Real
    stiffness: Real
    damping: Real
    feed_forward: Real
    low: Real
    high: Real


HEADER, IDENTITY, DESCRIBE, CHANNEL, EXTENSION, TIMING, SETTINGS, REPLY = (
    Struct("<" + codes(record))
    for record in (Header, Identity, Describe, Description, Extension, Timing, Settings, Reply)
)


class Shape(NamedTuple):
    """How many times each field that varies is there."""

    plain: int
    extended: int
    joints: int
    indexes: int
    back_emfs: int
    applied: int
    channels: int


class Field(NamedTuple):
    name: str
    type: Any
    times: str = ""  # a field of `Shape`; once if none


# The messages whose shape the configuration sets. CONFIGURE follows a header.
_KIND, _ANSWERS = Field("kind", U8), Field("tick", U16)
MESSAGES = {
    "Configure": (
        Field("timing", Timing),
        Field("extension", Extension, "extended"),
        Field("motor", Settings, "joints"),
        Field("back_emf", F32, "back_emfs"),  # V for each position unit a second
    ),
    "Arm": (_KIND, Field("token", U16), _ANSWERS, Field("travel", Travel, "joints")),
    "Command": (_KIND, _ANSWERS, Field("effort", Effort, "joints")),
    "Springs": (_KIND, _ANSWERS, Field("spring", Spring, "joints")),
    "State": (
        _KIND,
        Field("tick", U32),
        Field("answered", U8),  # the tick that the newest command answered
        Field("status", U8, "plain"),
        Field("extended_status", U16, "extended"),
        Field("position", Position, "joints"),
        Field("velocity", Annotated[float, "", "d"], "joints"),
        Field("measured", Effort, "joints"),  # mA in integer frames
        Field("supply", Annotated[int, "H", ""]),
        Field("encoder_errors", Annotated[int, "B", ""]),
        Field("channel", Annotated[float, "", "d"], "channels"),
        Field("index", Position, "indexes"),
        Field("applied", Effort, "applied"),  # the mean over the tick that has just ended
        Field("reading", Annotated[int, "i", ""], "channels"),
    ),
}


class Layout:
    """Those messages, as the identity and the configuration chose them.

    Given `joints`, they are extended: they hold that many, and their status has a second byte.
    """

    def __init__(
        self,
        floats: bool,
        index: bool,
        channels: int = 0,
        joints: int | None = None,
        options: int = 0,
    ) -> None:
        self.extended, self.slots, self.options = joints is not None, joints or SLOTS, options
        n, self.floats = self.slots, floats
        self._shape = Shape(
            plain=not self.extended,
            extended=self.extended,
            joints=n,
            indexes=n * index,
            back_emfs=n if options & Option.BACK_EMF else 0,
            applied=n if options & Option.SPRING else 0,
            channels=channels if floats or options & Option.SENSORS else 0,
        )
        self.configure, self.arm, self.command, self.spring, self.state = (
            Struct("<" + "".join(map(self._codes, fields))) for fields in MESSAGES.values()
        )
        self.places: dict[str, slice] = {}  # of each field, in an unpacked state
        start = 0
        for field in MESSAGES["State"]:
            self.places[field.name] = slice(start, start := start + len(self._codes(field)))
        # The status has a bit for each joint whose effort the device is holding back.
        self.first_limited = FIRST_LIMITED_EXTENDED if self.extended else FIRST_LIMITED

    def faulty_joint(self, status: int) -> int:
        """From 0."""
        return status >> FAULT_JOINT & (MOST_SLOTS - 1 if self.extended else SLOTS - 1)

    def _codes(self, field: Field) -> str:
        times: int = getattr(self._shape, field.times) if field.times else 1
        return codes(field.type, self.floats) * times


def steps_in(period: float) -> int:
    """How many steps a device that closes a spring takes in each tick."""
    return math.ceil(period / LONGEST_STEP - 1e-6)


def fault_status(fault: str, joint: int) -> int:
    return FAULTS.index(fault) | joint << FAULT_JOINT


def text(field: bytes) -> str:
    """A fixed-length field of text, without its padding."""
    return field.rstrip(b"\0").decode(errors="replace")


def wrapped(number: int, modulus: int) -> int:
    """The number nearest zero that equals `number`, modulo `modulus`."""
    return (number + modulus // 2) % modulus - modulus // 2


def effort_step(mode: str, supply_voltage: float) -> float:
    """V or A for each step of an integer effort."""
    return supply_voltage / FULL_DUTY if mode == "voltage" else 1 / AMPERE
