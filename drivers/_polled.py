"""What the drives that only speak when spoken to share. The host keeps the clock."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from drivers._dialogue import Dialogue, Unanswered
from drivers._joints import refuse_more_joints
from drivers._wire.messages import Spring
from rig._device.clock import Pacer
from rig._device.driver import Device, Driver, Sample
from rig._device.springs import applied_channels
from rig._errors import RigError
from rig._log.channel import Channel
from rig._safety.faults import Fault

TURN = 2 * math.pi

# A twin gives this name where a real drive gives its own, which can never be the same.
TWIN = b"torquebench-twin"
_TWIN_WATCHDOG = re.compile(TWIN + rb" watchdog=(\d+\.\d+)[\r\n]")

GREETING = 3.0  # s; opening the port restarts some boards
_ARMING = 1.0  # s
_STOPPING = 0.25  # s
_LONGEST_TRIP = 0.25  # s
_SUPPLY_MARGIN = 1.15  # a full battery is this far above its nominal voltage
_TRIPS = 7  # that are timed on connecting


class Unwrapper:
    """Follows a reading that starts over every `span`."""

    def __init__(self, span: float, last: float | None = None) -> None:
        self._span = span
        self._last = last

    def __call__(self, value: float) -> float:
        if math.isfinite(value):
            if self._last is not None:
                value += self._span * round((self._last - value) / self._span)
            self._last = value
        return value


def twin_watchdog(heard: bytes) -> float | None:
    """The watchdog that a twin states, in a protocol that has no way to ask for one."""
    match = _TWIN_WATCHDOG.search(heard)
    return float(match[1]) if match else None


class Polled(Driver):
    """Each tick is one poll, and then one command. A drive supplies the five `_` steps."""

    _name: ClassVar[str]
    _polled = True
    _silence: ClassVar[str]  # what to check when it does not answer
    _reports_watchdog: ClassVar[bool] = True
    _least_timeout: ClassVar[float] = 0.005  # s before a reply counts as lost
    _answer_share = 0.0  # how long the answer to a command takes, in polls

    _talk: Dialogue
    _greeted = False

    def _greet(self) -> Device:
        """Read the version and the settings, turn the motors off and set the watchdog."""
        raise NotImplementedError

    def _enable(self) -> None:
        raise NotImplementedError

    def _poll(self) -> Sample:
        """Ask for the state, and raise the drive's faults if armed. `t` is filled in later."""
        raise NotImplementedError

    def _command(self) -> None:
        """Send `_effort`, or the `_springs` if there are any, without waiting."""
        raise NotImplementedError

    def _disable(self) -> None:
        """Send zero and off to every motor without waiting, then again until confirmed."""
        raise NotImplementedError

    def connect(self) -> Device:
        self._joints = range(len(self.bench.joint))
        self._motors = [j for j in self._joints if self.bench.joint[j].motor]
        self._period = self.bench.loop.period
        self._armed = False
        self._let_go()
        self._on_board, self._measured = self.bench.driver.on_board, self._effort.copy()
        self._talk = Dialogue(self.link, self.clock)
        self._talk.allow(GREETING)
        try:
            device = self._greet()
            self._greeted = True
            self._watchdog = device.watchdog or self.bench.driver.watchdog
            self._time_link()
        except Unanswered:
            raise RigError(f"The {self._name} does not answer. {self._silence}") from None
        self._origin = self._busy_until = self.clock.now()
        self._pacer = Pacer(self.clock, self._period)
        applied = applied_channels(self.bench) if self._on_board else ()
        channels = (Channel("link_delay", "s"), *device.channels, *applied)
        return dataclasses.replace(device, channels=channels)

    def round_trip(self) -> float | None:
        talk = self._talk
        timeout, talk.timeout = talk.timeout, _LONGEST_TRIP
        talk.allow(_LONGEST_TRIP)
        try:
            talk.settle()
            began = self.clock.now()
            self._poll()
        except Unanswered:
            return math.inf
        finally:
            talk.timeout = timeout
        return self.clock.now() - began

    def arm(self, zero: Sequence[float] | None) -> None:
        self.stop()
        self._talk.allow(_ARMING)
        try:
            self._refuse_slow_link()
            self._talk.allow(_ARMING)
            self._enable()
        except BaseException as error:
            self.stop()
            if isinstance(error, Unanswered):
                raise Fault("link-lost", f"The {self._name} did not confirm arming.") from None
            raise
        self._armed, self._commanded = True, self.clock.now()

    def read(self) -> Sequence[Sample]:
        talk = self._talk
        if self.paces:
            self.clock.sleep_until(self._busy_until)
            t = self._origin + self._pacer.wait() * self._period
            talk.deadline = self._pacer.deadline
        else:
            t = self.clock.now()
            talk.allow(self._period)
        if not self._armed and self._trip > self._period:
            talk.allow(2 * self._trip)  # so that a link too slow to arm on can still be read
        if overdue := self._overdue():
            self._let_go()  # a poll may repeat the last command
        try:
            talk.settle()
            began = self.clock.now()
            sample = self._poll()
            if overdue and not self._reports_watchdog:
                raise self._timed_out()
        except Unanswered:
            return ()
        except Fault:
            self.stop()
            raise
        delay = self.clock.now() - began
        if not self._armed:  # keep the pace of a run, so that a check of the link finds it
            self._busy_until = began + delay * (1 + self._answer_share)
        extra = (delay, *sample.extra)
        if self._on_board:  # the drives report their torque now, and not its mean
            last, self._measured = self._measured, list(sample.effort)
            extra += tuple((a + b) / 2 for a, b in zip(last, self._measured, strict=True))
        return (sample._replace(t=t, extra=extra),)

    def write(self, effort: Sequence[float]) -> None:
        self._send(effort, [])

    def write_springs(self, springs: Sequence[Sequence[float]]) -> None:
        given = [Spring(*row) for row in springs]
        self._send([spring.feed_forward for spring in given], given)

    def _send(self, effort: Sequence[float], springs: list[Spring]) -> None:
        for j in self._motors:
            if not math.isfinite(sum(springs[j][:-2]) if springs else effort[j]):
                self.stop()
                raise Fault("non-finite", joint=j + 1)
        # Too late a command would restart a drive whose watchdog does not latch.
        if self._armed and not self._overdue():
            for j in self._motors:
                self._effort[j] = effort[j]
            self._springs = springs
            self._command()
            self._commanded = self.clock.now()

    def stop(self) -> None:
        self._armed = False
        if self._greeted:
            self._let_go()
            self._talk.allow(_STOPPING + 4 * self._talk.timeout)
            with contextlib.suppress(Unanswered, Fault):  # what is left is the drive's watchdog
                self._disable()

    def _let_go(self) -> None:
        self._effort, self._springs = [0.0 for _ in self._joints], list[Spring]()

    def _without_joints(self) -> Driver | None:
        return None

    def _overdue(self) -> bool:
        return self._armed and self.clock.now() - self._commanded > self._watchdog

    def _timed_out(self) -> Fault:
        return Fault("watchdog", limit=self._watchdog, unit="s")

    def _time_link(self) -> None:
        trips = []
        for _ in range(_TRIPS):
            self._talk.allow(GREETING)
            self._talk.settle()
            began = self.clock.now()
            self._poll()
            trips.append(self.clock.now() - began)
        self._trip = min(trips) * (1 + self._answer_share)  # the link's time in each tick
        self._talk.timeout = max(self._least_timeout, 2 * self._period, 3 * min(trips))

    def _refuse_slow_link(self) -> None:
        if self._trip > self._period:
            self._time_link()  # the computer may only have been busy
        if self._trip > self._period:
            raise self.bench._error(
                "loop.rate",
                f"talking to the {self._name} takes {self._trip * 1e3:.3g} ms a tick, so the "
                f"link cannot hold more than {1 / self._trip:.0f} Hz. Lower the rate, raise the "
                "baud rate, or set the USB adapter's latency timer to 1 ms (it is often 16).",
            )

    def _refuse_high_supply(self, j: int, measured: float) -> None:
        """Where a voltage is sent as a duty, each would be too high by as much."""
        motor = self.bench.joint[j].motor
        if motor and motor.supply and measured > motor.supply * _SUPPLY_MARGIN:
            problem = f"is {motor.supply:g} V, but the {self._name} measures {measured:g}."
            raise self.bench._error(f"joint.{j + 1}.motor.supply_voltage", f"{problem} Correct it.")

    def _refuse_opposed_signs(self) -> None:
        """A servo's own loop takes its torque and its encoder to turn the same way."""
        for j in self._motors:
            joint = self.bench.joint[j]
            if joint.motor and joint.motor.sign != joint.encoder.sign:
                problem = f"differs from encoder.sign, but a {self._name} has one direction."
                raise self.bench._error(f"joint.{j + 1}.motor.sign", f"{problem} Make them equal.")

    def _until(self, done: Callable[[], bool]) -> None:
        """Repeat an exchange until the drive gets there. It raises at the deadline."""
        while not done():
            self.clock.sleep_until(self.clock.now() + min(self._period, 0.002))

    def _addresses(self, given: Sequence[int] | None, known: Sequence[int]) -> list[int]:
        """Each joint's number on the drive or its bus, from `driver.ids`."""
        refuse_more_joints(self.bench, len(known), f"one {self._name}")
        n = len(self.bench.joint)
        ids = list(known[:n] if given is None else given)
        if len(ids) != n or len(set(ids)) != n or not all(i in known for i in ids):
            span = f"from {min(known)} to {max(known)}"
            problem = f"is {ids}. Give each joint its own number {span}, such as {list(known[:n])}."
            raise self.bench._error("driver.ids", problem)
        return ids

    def _at_output(self, j: int) -> Spring:
        """A joint's spring, at the output shaft of its servo."""
        scale, (target, speed, stiffness, damping, *torques) = (
            self._gearing(j, True),
            self._springs[j],
        )
        gains = stiffness / scale**2, damping / scale**2
        return Spring(target * scale, speed * scale, *gains, *(each / scale for each in torques))

    def _gearing(self, j: int, at_output: bool) -> float:
        """rad of the shaft that the drive reports, for each rad or m of the joint."""
        motor = self.bench.joint[j].motor
        return motor.gear_ratio if motor and (self.bench.sliding[j] or not at_output) else 1.0
