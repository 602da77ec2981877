"""An ODrive's ASCII protocol, in firmware 0.5.4 and later, and 0.6."""

import functools
import logging
import math
import operator
import re
from typing import ClassVar, NamedTuple

from drivers._odrive_errors import BRAKING, ERRORS_05, ERRORS_06, Errors
from drivers._polled import TURN, TWIN, Polled
from rig._device.driver import Device, Sample
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._safety.faults import Fault

IDS = range(2)
IDLE, RUNNING = 1, 8
_OLDEST = (0, 5, 4)  # reading and writing properties was broken before it
_NO_BRAKING = -0.0101  # A; dc_max_negative_current comes as -0.01, or nearer to 0
_NUMBER = r"-?(?:\d+\.?\d*|nan|inf)"
_PAIR = re.compile(f"{_NUMBER} {_NUMBER}")
_VALUE = re.compile(_NUMBER)
_WHOLE = re.compile(r"\d+")
_ANY = re.compile(".+")


class Names(NamedTuple):
    """What moved between the firmwares. Properties are under the axis."""

    axes: int
    current: str
    torque_constant: str
    current_limit: str
    direction: str  # -1 where calibration found that a positive current turns it backwards
    torque_limits: tuple[str, ...]  # both ways, or forwards and then backwards
    errors: Errors


NAMES = {
    5: Names(
        2,
        "motor.current_control.Iq_measured",
        "motor.config.torque_constant",
        "motor.config.current_lim",
        "encoder.config.direction",
        ("motor.config.torque_lim",),
        ERRORS_05,
    ),
    6: Names(
        1,
        "motor.foc.Iq_measured",
        "config.motor.torque_constant",
        "config.motor.current_soft_max",
        "config.motor.direction",
        ("config.torque_soft_max", "config.torque_soft_min"),
        ERRORS_06,
    ),
}


def sealed(text: str) -> str:
    return f"{text}*{functools.reduce(operator.xor, text.encode('latin-1'), 0)}"


def lines(*texts: str) -> bytes:
    return "".join(f"{sealed(text)}\n" for text in texts).encode()


def replies(heard: bytes) -> list[str | None]:
    """Each whole line's text, or None where its checksum is wrong or missing."""
    found = heard.decode("latin-1").split("\r\n")[:-1]
    texts = (line.rpartition("*")[0] for line in found)
    return [text if sealed(text) == line else None for text, line in zip(texts, found, strict=True)]


class Limits(NamedTuple):
    """How an axis holds its torque back, at the motor's shaft."""

    forwards: float  # N m
    backwards: float  # N m, as a size
    speed: float  # turns/s; infinite if the torque is not cut towards it
    gain: float  # N m for each turn/s that is left

    def hold(self, torque: float, speed: float) -> float:
        if self.speed < math.inf:
            low, high = (-self.speed - speed) * self.gain, (self.speed - speed) * self.gain
            torque = min(max(torque, low), high)
        return min(max(torque, -self.backwards), self.forwards)


class ODrive(Polled):
    """The drive works at the motor's shaft: `gear_ratio` takes that to the joint."""

    modes: ClassVar[tuple[str, ...]] = ("torque",)
    _name = "ODrive"
    _silence = "Check its power, driver.baud, and that the port speaks the ASCII protocol."

    ids: list[int] | None = parameter(None, doc="Each joint's axis. By default they count from 0")

    def _greet(self) -> Device:
        self._ids = self._addresses(self.ids, IDS)
        *numbers, serial = self._get(
            "fw_version_major", "fw_version_minor", "fw_version_revision", "serial_number"
        )
        label = ".".join(numbers)
        version = tuple(int(number) if number.isdecimal() else -1 for number in numbers)
        if version < _OLDEST or version[0] or version[1] not in NAMES:
            raise RigError(f"The ODrive has firmware {label}. Install 0.5.4 or later, or 0.6.")
        self._names = NAMES[version[1]]
        if max(self._ids) >= self._names.axes:
            problem = f"an ODrive with firmware {label} has only axis 0, and serves one joint."
            raise self.bench._error("driver.ids", problem)
        self._axes = [f"axis{i}" for i in self._ids]
        self._scales = [self._gearing(j, at_output=False) for j in self._joints]
        self._disable()
        self._constants, self._limits = [0.0 for _ in self._joints], dict[int, Limits]()
        for j in self._motors:
            self._configure(j)
        # Positions come first, so that lines shifted by a lost one cannot fit the pattern.
        reads = [f"r {self._axes[j]}.{self._names.current}" for j in self._motors]
        states = [f"r {self._axes[j]}.current_state" for j in self._motors]
        self._query = lines(*(f"f {i}" for i in self._ids), *reads, *states)
        self._shapes = [_PAIR] * len(self._ids) + [_VALUE] * len(reads) + [_WHOLE] * len(states)
        self._talk.tails_are_harmless = True
        simulated = serial == TWIN.decode()
        return Device(
            f"ODrive{' twin' * simulated}, firmware {label}",
            simulated=simulated,
            watchdog=self.bench.driver.watchdog,
            measures_velocity=True,
            measures_effort=True,
        )

    def _configure(self, j: int) -> None:
        axis, names = self._axes[j], self._names
        settings = (
            f"w {axis}.controller.config.input_mode 1",
            f"w {axis}.config.watchdog_timeout {self.bench.driver.watchdog:.6f}",
            f"u {self._ids[j]}",
            f"w {axis}.config.enable_watchdog 1",
        )
        if not any(self._is_set(j, *settings) for _ in range(3)):
            raise RigError(f"The ODrive's {axis} did not take its watchdog. Update its firmware.")
        control = ("enable_torque_mode_vel_limit", "vel_limit", "vel_gain")
        wanted = [names.torque_constant, names.current_limit, names.direction]
        wanted += [*(f"controller.config.{name}" for name in control), *names.torque_limits]
        values = self._get(*(f"{axis}.{name}" for name in wanted))
        for name, value in zip(wanted, values, strict=True):
            if not _VALUE.fullmatch(value):
                raise RigError(f"The ODrive answers '{value}' for {axis}.{name}. Update it.")
        constant, current, direction, cuts, speed, gain, *caps = map(float, values)
        self._constants[j] = math.copysign(constant, direction)
        forwards, backwards = (min(constant * current, abs(cap)) for cap in (caps[0], caps[-1]))
        self._limits[j] = Limits(forwards, backwards, speed if cuts else math.inf, gain)
        warn, motor = logging.getLogger("rig").warning, self.bench.joint[j].motor
        if cuts and speed < math.inf:
            warn(
                f"The ODrive cuts joint {j + 1}'s torque to {speed * gain * self._scales[j]:.3g} "
                f"N m at rest, and to 0 at {speed * TURN / self._scales[j]:.3g} rad/s. To lift "
                f"that, set {axis}.controller.config.enable_torque_mode_vel_limit to False."
            )
        if motor and not math.isclose(motor.torque_constant or constant, constant, rel_tol=0.05):
            warn(
                f"The ODrive's {axis}.{names.torque_constant} is {constant:g}, and the rig file's "
                f"is {motor.torque_constant:g}. Its torques are wrong unless its own is right."
            )

    def _is_set(self, j: int, *first: str) -> bool:
        """Whether the axis has our settings, which it forgets when it restarts."""
        names = "config.watchdog_timeout", "config.enable_watchdog", "controller.config.input_mode"
        reads = (f"r {self._axes[j]}.{name}" for name in names)
        timeout, *flags = self._ask(lines(*first, *reads), [_ANY] * 3)
        seconds = float(timeout) if _VALUE.fullmatch(timeout) else math.nan
        return flags == ["1", "1"] and abs(seconds - self.bench.driver.watchdog) < 2e-6

    def _enable(self) -> None:
        if not all(self._is_set(j) for j in self._motors):
            raise Fault("device-reset")
        if self._motors and self._names is NAMES[5]:
            self._refuse_no_braking()
        zeros = [f"c {self._ids[j]} 0" for j in self._motors]  # each also feeds the watchdog
        starts = [f"w {self._axes[j]}.requested_state {RUNNING}" for j in self._motors]
        for _ in range(3):
            first = [*zeros, "sc", *starts]
            for _ in range(20):  # it takes a few milliseconds to get there
                if self._all_in(RUNNING, *first):
                    self._command()
                    return
                first = zeros
                self.clock.sleep_until(self.clock.now() + 0.002)
        raise self._fault(next((j for j in self._motors if self._errors(j)), self._motors[0]))

    def _refuse_no_braking(self) -> None:
        """A brake resistor takes only the current that is beyond `max_regen_current`."""
        names = "dc_max_negative_current", "enable_brake_resistor", "max_regen_current"
        question = lines(*(f"r config.{name}" for name in names))
        limit, resistor, unbraked = map(float, self._ask(question, [_VALUE] * len(names)))
        if limit > _NO_BRAKING and not (resistor and unbraked <= -limit):
            raise RigError(
                f"The ODrive's config.dc_max_negative_current is {limit:g} A, so it would turn "
                f"its motors off at their first braking. {BRAKING}"
            )

    def _poll(self) -> Sample:
        found, n = self._ask(self._query, self._shapes), len(self._ids)
        q, v, effort, limited = [0.0] * n, [0.0] * n, [0.0] * n, [False] * n
        for j, scale in enumerate(self._scales):
            turns, speed = map(float, found[j].split())
            q[j], v[j] = turns * TURN / scale, speed * TURN / scale
            if j in self._limits:
                at = n + self._motors.index(j)
                if self._armed and int(found[at + len(self._motors)]) != RUNNING:
                    raise self._fault(j)
                effort[j] = float(found[at]) * self._constants[j] * scale
                sent = self._effort[j] / scale
                limited[j] = self._armed and self._limits[j].hold(sent, speed) != sent
        return Sample(0.0, q, v, effort, limited)

    def _command(self) -> None:
        torques = ((self._ids[j], self._effort[j] / self._scales[j]) for j in self._motors)
        self._talk.tell(lines(*(f"c {i} {_towards_zero(torque):.6f}" for i, torque in torques)))

    def _disable(self) -> None:
        off = [f"c {self._ids[j]} 0" for j in self._motors]
        off += [f"w {self._axes[j]}.requested_state {IDLE}" for j in self._motors]
        self._talk.tell(lines(*off))
        self._until(lambda: self._all_in(IDLE, *off))

    def _all_in(self, state: int, *first: str) -> bool:
        reads = [f"r {self._axes[j]}.current_state" for j in self._motors]
        found = self._ask(lines(*first, *reads), [_WHOLE] * len(reads)) if reads else []
        return all(int(text) == state for text in found)

    def _get(self, *names: str) -> list[str]:
        return self._ask(lines(*(f"r {name}" for name in names)), [_ANY] * len(names))

    def _ask(self, question: bytes, shapes: list[re.Pattern[str]]) -> list[str]:
        """The last lines, once they fit. A complaint about a command comes before them."""

        def parse(heard: bytes) -> list[str] | None:
            if heard.count(b"\n") < len(shapes):
                return None
            found = [text or "" for text in replies(heard)[-len(shapes) :]]
            fits = len(found) == len(shapes) and all(map(re.Pattern.fullmatch, shapes, found))
            return found if fits else None

        return self._talk.ask(question, parse)

    def _errors(self, j: int) -> dict[str, int]:
        """The error properties that are not zero, by their names in `Names.errors`."""
        names = list(self._names.errors)
        texts = self._get(*(name.format(self._axes[j]) for name in names))
        # The drive cuts a value to 9 digits, so a longer one cannot be decoded.
        codes = (int(text) if text.isdecimal() else 0 for text in texts)
        return {name: code for name, code in zip(names, codes, strict=True) if code}

    def _fault(self, j: int) -> Fault:
        # Ending our commands now would let the watchdog add its own error to the cause.
        self._talk.tell(lines(*(f"c {self._ids[k]} 0" for k in self._motors)))
        self._talk.allow(0.2)
        errors = self._errors(j)
        if not errors and not self._is_set(j):
            return Fault("device-reset")
        codes = ", ".join(f"{k.format(self._axes[j])} = {x:#x}" for k, x in errors.items())
        for name, code in errors.items():
            for bits, fault, words in self._names.errors[name] if code < 10**8 else ():
                if code & bits and fault == "watchdog":
                    return self._timed_out()
                if code & bits:
                    return Fault(fault, f"ODrive {codes}. {words}".rstrip(), joint=j + 1)
        idle = "The ODrive is not in closed-loop control. Is the axis calibrated?"
        return Fault("drive-error", f"ODrive {codes}." if codes else idle, joint=j + 1)


def _towards_zero(torque: float) -> float:
    """To six decimals, so that a torque at its limit stays within it."""
    return math.trunc(round(torque * 1e6, 3)) / 1e6
