"""Greeting a device, and telling it what the rig file says."""

import math
import typing

from drivers._boot import UnknownSketch
from drivers._joints import refuse_more_joints
from drivers._wire import messages as wire
from drivers._wire.messages import Answer, Feature, Identity, Kind, Option, Reply, Settings
from drivers._wire.requests import Requests
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.joint import Joint
from rig._log.channel import Channel, Source

BOOT_TIME = 5.0  # s for which the hello is repeated, should a board be slow to start
TIMEOUT = 1.0  # s, for a device that has already answered
PERIOD_TOLERANCE = 0.01
LONGEST_WATCHDOG = 30_000  # ticks; a command quotes only 16 bits of its tick
REFLASH = "Write the firmware with `rig firmware RIG DIR --upload PORT`."


def greet(requests: Requests, bench: Bench) -> Identity:
    """Say hello, which also disarms the device, and check that it suits the rig."""
    fields = requests.ask(Kind.HELLO, timeout=BOOT_TIME)
    if fields is None:
        advice = f"in {BOOT_TIME:g} s. Check the port and driver.baud. {REFLASH}"
        if not requests.heard:
            raise RigError(f"The device sent nothing {advice}")
        own = 'To keep a sketch of your own, use driver.kind = "text".'
        raise UnknownSketch(
            f"The device sent only bytes that are not in our protocol {advice} {own}"
        )
    identity = Identity(*fields)
    if identity.version != wire.VERSION:
        raise RigError(
            f"The device speaks protocol {identity.version}, not {wire.VERSION}. {REFLASH}"
        )
    if len(bench.joint) > wire.SLOTS:
        extended = identity.features & Feature.EXTENDED
        most = _answer(requests, Kind.QUERY, b"")[0] if extended else wire.SLOTS
        refuse_more_joints(bench, most, f"the device, '{wire.text(identity.name)}',")
    if not identity.features & Feature.FLOATS:
        check_integers(bench)
    for i, joint in enumerate(bench.joint):
        if joint.encoder.home == "index" and not identity.features & Feature.INDEX:
            problem = f"the device reads no index pulse. {REFLASH}"
            raise bench._error(f"joint.{i + 1}.encoder.home", problem)
    return identity


def offered(requests: Requests, identity: Identity) -> Option:
    if not identity.features & Feature.EXTENDED:
        return Option(0)
    known = sum(Option)  # a later device may offer more
    return Option(wire.Extension(*_answer(requests, Kind.QUERY, b"")).options & known)


def check_integers(bench: Bench) -> None:
    """Refuse a rig that lacks what turns counts and duty into SI."""
    for i, joint in enumerate(bench.joint):
        if not bench.resolution(i):
            problem = "is missing, and the device reports counts. Add it."
            raise bench._error(f"joint.{i + 1}.encoder.counts_per_rev", problem)
        if joint.motor and joint.motor.mode != "torque" and not joint.motor.supply:
            problem = "is missing, and the device sets a duty. Add it."
            raise bench._error(f"joint.{i + 1}.motor.supply_voltage", problem)


def describe(requests: Requests, identity: Identity) -> tuple[Channel, ...]:
    """The device's extra channels."""
    channels = []
    for number in range(identity.channels):
        fields = _answer(requests, Kind.DESCRIBE, wire.DESCRIBE.pack(number))
        name, unit, source = map(wire.text, fields)
        known = source if source in typing.get_args(Source) else "measured"
        channels.append(Channel(name, unit, typing.cast(Source, known)))
    return tuple(channels)


def configure(
    requests: Requests, bench: Bench, layout: wire.Layout, index: bool
) -> tuple[float, float, int]:
    """Start the stream. Returns the device's period and watchdog in s, and its present tick."""
    period = bench.loop.period
    watchdog = int(bench.driver.watchdog / period + 1e-6)
    if not 2 <= watchdog <= LONGEST_WATCHDOG:
        span = f"from {2 * period:g} s to {LONGEST_WATCHDOG * period:g} s"
        raise bench._error("driver.watchdog", f"must be {span} at this loop.rate. Change it.")
    nanoseconds = round(period * 1e9)
    motors = [_settings(joint) for joint in bench.joint] + [Settings()] * wire.SLOTS
    fields: list[float] = [*wire.Timing(nanoseconds, watchdog, index)]
    fields += wire.Extension(layout.slots, layout.options) if layout.extended else ()
    fields += [value for motor in motors[: layout.slots] for value in motor]
    if layout.options & Option.BACK_EMF:
        fields += [_back_emf(bench, i, layout.floats) for i in range(layout.slots)]
    kind = Kind.CONFIGURE_EXTENDED if layout.extended else Kind.CONFIGURE
    reply = Reply(*_answer(requests, kind, layout.configure.pack(*fields)))
    if reply.result == Answer.UNABLE:
        raise bench._error("joint", f"the device refused {layout.slots} joints. {REFLASH}")
    if reply.result == Answer.MODE:
        raise bench._error(
            f"joint.{reply.value + 1}.motor.mode",
            'the device has no motor in that mode there. Our firmware takes "voltage", and '
            f'"current" given resistance and a signed sensor. {REFLASH}',
        )
    kept = reply.value * 1e-9
    if reply.result != Answer.DONE or abs(kept / period - 1) > PERIOD_TOLERANCE:
        nearest = f" Its nearest is {1 / kept:.0f} Hz." if kept else ""
        raise bench._error(
            "loop.rate",
            f"the device cannot keep {bench.loop.rate:g} Hz.{nearest} Use that, or raise "
            "driver.baud and write the firmware again.",
        )
    period = period if reply.value == nanoseconds else kept
    return period, watchdog * period, reply.tick


def _settings(joint: Joint) -> Settings:
    motor = joint.motor
    if motor is None:
        return Settings()
    voltage = min(motor.max_voltage or math.inf, motor.supply or math.inf)
    effort = {"voltage": voltage, "current": motor.max_current, "torque": motor.max_torque}
    return Settings(
        mode=wire.MODES.index(motor.mode),
        coast=motor.off == "coast",
        supply_voltage=motor.supply or 0.0,
        max_voltage=voltage,
        max_effort=effort[motor.mode] or math.inf,
        trip_current=joint.trips.current or math.inf,
        resistance=motor.resistance or 0.0,
        inductance=motor.inductance,
    )


def _back_emf(bench: Bench, i: int, floats: bool) -> float:
    """V for each position unit a second, in the device's own directions."""
    motor, way = bench.joint[i].motor, bench.joint[i].encoder.sign
    if motor is None or not motor.torque_constant:
        return 0.0
    gain = motor.back_emf_compensation * motor.torque_constant * motor.gear_ratio
    return way * motor.sign * gain * (1.0 if floats else bench.resolution(i))


def _answer(requests: Requests, kind: Kind, body: bytes) -> tuple:
    fields = requests.ask(kind, body, timeout=TIMEOUT)
    if fields is None:
        raise RigError("The device said hello, then stopped answering. Check its cable and power.")
    return fields
