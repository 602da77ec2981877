"""A lab's own firmware, which sends and takes lines of numbers."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from drivers._boot import wait_for_sketch
from drivers._dialogue import Unanswered
from drivers._lines.format import Format
from drivers._lines.line import LINE_END, shown
from drivers._lines.reader import Reader, Values
from drivers._lines.stream import Stream
from drivers._lines.survey import Heard, survey, too_many, wrong_clock
from drivers._lines.template import Template
from drivers._lines.timing import DeviceClock, LineRate
from drivers._polled import GREETING, TWIN, Polled, Unwrapper, twin_watchdog
from drivers._text_sensors import TextSensors
from rig._device.driver import FOLLOWERS_WAIT, Device, Sample
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._log.channel import Channel
from rig._safety.faults import Fault

# What the numbers from 1 mean in the `fault` field. Any other is a `drive-error`.
FAULTS = ("watchdog", "e-stop", "current", "heat", "supply", "encoder", "travel")

_WAIT = 1.5  # periods that a read of a stream waits
_FAST = 1.9  # times loop.rate, from which lines are left out
_RETRY = 0.1  # s between zero commands, or polls, while waiting for a first line


class Text(Polled):
    """With `poll`, the host keeps the clock. Without it, the firmware streams and does."""

    _name = "firmware"
    _silence = "Check driver.baud, and add driver.poll if it must be asked."
    _reports_watchdog = False

    fields: list[str] | None = parameter(None, doc="The numbers in a printed line, in order")
    labels: dict[str, str] | None = parameter(
        None, doc="The label of each field, where the lines would be ambiguous"
    )
    scales: dict[str, float | str] | None = parameter(
        None, doc='What 1 stands for in each field and slot, such as "1 mA" or "12 V / 255"'
    )
    wraps: dict[str, float] | None = parameter(
        None, doc="The size of each counter that starts over, such as 65536. The default is 2³²"
    )
    command: str | None = parameter(
        None, doc="The line that sets the efforts, with slots such as {command1:d}"
    )
    poll: str | None = parameter(
        None, doc="The line that asks for a state. Without it, the firmware streams"
    )
    start: str | None = parameter(None, doc="The lines to send on arming, after a zero command")
    finish: str | None = parameter(None, doc="The lines to send on stopping, after a zero command")
    line_end: Literal["lf", "cr", "crlf"] = parameter("lf", doc="How the lines that are sent end")
    print_rate: float | None = parameter(
        None,
        unit="Hz",
        min=1,
        max=100_000,
        doc="The most states that the firmware prints in a second, if it prints no time. The "
        "default is the loop's rate",
    )

    def describe(self) -> tuple[Format, dict[str, Template]]:
        """The format of a state line, and each line that is sent, by its key."""
        ending = self.line_end.replace("cr", "\r").replace("lf", "\n")
        form = Format(self.bench, self.fields, self.scales or {}, self.wraps or {}, ending)
        command = self.command or " ".join(f"{{{name}}}" for name in form.commands)
        texts = {"command": command, "poll": self.poll, "start": self.start, "finish": self.finish}
        return form, {key: form.template(key, text) for key, text in texts.items() if text}

    def _without_joints(self) -> TextSensors:
        return TextSensors(self)

    def _greet(self) -> Device:
        self._polled = bool(self.poll)
        self._format, self._lines = form, _ = self.describe()
        self._reader = Reader(self.bench, form.fields, self.labels or {})
        self._stream = Stream(self.link, self.clock)
        self._answers_commands = self.poll is not None and self.poll == self.command
        self._answer_share = float(self._answers_commands)
        self._twin_name = b""
        self._expected = max(self.print_rate or 0.0, self.bench.loop.rate)  # lines a second
        wait_for_sketch(self.link, self.clock)
        try:
            found = survey(self.bench, self.clock, self._listen, self._reader, self._problem)
        except Unanswered:
            if not self._stream.received:
                raise
            problem = "may be wrong: the firmware sends bytes, but no lines. `rig check` finds it."
            raise self._reader.unknown("driver.baud", problem) from None
        first, simulated = found.newest, bool(self._twin_name)
        self._counters = []
        for j in self._joints:
            reading = first[name := f"q{j + 1}"]
            if not simulated:
                form.refuse_ambiguous_turn(j, reading)
            self._counters.append(Unwrapper(form.wraps[name], form.first_position(j, reading)))
        now, self._device_clock = self.clock.now(), None
        if "t" in first:
            scale, span = form.scales["t"], form.wraps["t"]
            self._device_clock = DeviceClock(scale, span, self._period, first["t"], found.at)
        self._line_rate = LineRate(self._expected, now)
        # Of a fast stream, take every so many lines: as many as fit in a period.
        fast = found.rate > _FAST * self.bench.loop.rate
        self._spacing = 1.05 * self._period - 1 / found.rate if fast else 0.0  # s
        self._taken, self._latest, self._trusted = -math.inf, -math.inf, now
        self._talk.allow(GREETING)
        self._disable()
        stated = first.get("watchdog", 0.0) * form.scales["watchdog"]
        return Device(
            "text twin" if simulated else "text firmware",
            simulated=simulated,
            watchdog=stated if stated > 0 else twin_watchdog(self._twin_name + b"\n"),
            measures_velocity=form.has("v"),
            measures_effort=form.has("effort"),
            channels=tuple(Channel(name, form.unit(name)) for name in form.extras),
        )

    @property
    def _keeps_time(self) -> bool:
        """A twin that shares the computer with us lets its clock slip when it is held up."""
        return self.clock.virtual or not self._twin_name

    def _listen(self, end: float) -> Heard:
        """Poll, or send zero, at a run's pace, so that what the firmware answers is heard too.

        A command whose form is a guess is never sent.
        """
        heard, stream, told, replied = Heard(), self._stream, -math.inf, False
        if self.poll:
            stream.skip_backlog()
            stream.feed(b"\n")  # the reply starts a line
        while (now := self.clock.now()) < end:
            again = told + (self._period if replied else _RETRY)
            if now >= again:
                told, replied = now, False
                if self.poll or self.command:
                    self._talk.tell(self._line("poll" if self.poll else "command"))
                continue
            if lines := stream.lines(min(again, end)):
                heard += [(stream.read_at, line) for line in lines]
                replied = True
        for _, line in heard:
            self._twin_name = line if TWIN in line else self._twin_name
        if self.poll and heard:  # let the replies to all that was asked come in
            self.clock.sleep_until(self.clock.now() + _RETRY)
        if len(heard) >= 3 and not self._twin_name:
            self._refuse_missing_keys(heard[-1][1])
        return [(at, line) for at, line in heard if TWIN not in line and not self._echoes(line)]

    def _echoes(self, line: bytes) -> bool:
        """Whether it only repeats our command. With no letter, that is like any other number."""
        command = self._line("command").strip()
        rest = line.replace(command, b"")
        return command.lower() != command.upper() and rest != line and not re.search(rb"\d", rest)

    def _refuse_missing_keys(self, line: bytes) -> None:
        for key in ("fields", "command") if self._motors else ("fields",):
            if getattr(self, key) is None:
                problem = f"is missing. The firmware sends {shown(line)}."
                if key == "command":
                    raise self.bench._error("driver.command", f"{problem} Add what it takes.")
                raise self._reader.unknown("driver.fields", f"{problem} `rig check` proposes it.")

    def _problem(self, states: list[tuple[float, Values]]) -> RigError | None:
        if not self._twin_name:
            self._refuse_missing_keys(",".join(f"{x:g}" for x in states[-1][1].values()).encode())
        if not self._keeps_time:
            return None
        if "t" in self._format.fields:
            return wrong_clock(self.bench, self._format, states)
        return None if self.poll else too_many(self.bench, self._expected, states)

    def round_trip(self) -> float | None:
        return super().round_trip() if self.poll else None

    def _time_link(self) -> None:
        self._trip = 0.0
        if self.poll:
            super()._time_link()

    def _enable(self) -> None:
        def ready() -> bool:
            self._send_line("command")
            if self.start:
                self._talk.tell(self._line("start"))
            values = self._fresh()
            if (code := values.get("fault")) and self.clock.now() > give_up:
                raise self._fault(code)
            return not code

        give_up = self.clock.now() + 0.2 + 3 * self._period  # for an old fault to be cleared
        self._until(ready)
        self._send_line("command")

    def _fresh(self) -> Values:
        """The next state that the firmware sends."""
        if self.poll:
            return self._talk.ask(self._line("poll"), self._newest)
        self._skip_backlog()
        while self.clock.now() < self._talk.deadline:
            if states := self._streamed(self._talk.deadline):
                return states[-1]
        raise Unanswered

    def _poll(self) -> Sample:
        values = self._talk.ask(self._line("poll"), self._newest)
        if not self._in_time([values]):
            raise Unanswered
        return self._sample(values)

    def read(self) -> Sequence[Sample]:
        if self.poll:
            return super().read()
        overdue = self._overdue()
        if self.clock.now() - self._stream.read_at > _RETRY + 2 * self._period:
            self._skip_backlog()
        wait = _WAIT if self.paces else FOLLOWERS_WAIT
        end, states = self.clock.now() + wait * self._period, list[Values]()
        try:
            while not states and self.clock.now() < end:
                states = self._streamed(end)
                if self._spacing:
                    states = self._thinned(states)
            samples = [self._sample(values) for values in states]
            if samples and overdue:
                raise self._timed_out()
        except Fault:
            self.stop()
            raise
        return [sample._replace(extra=(math.nan, *sample.extra)) for sample in samples]

    def _thinned(self, states: list[Values]) -> list[Values]:
        if not states or states[-1]["t"] < self._taken + self._spacing:
            return []
        self._taken = states[-1]["t"]
        return states[-1:]

    def _command(self) -> None:
        self._send_line("command")

    def _disable(self) -> None:
        for _ in range(3):  # nothing confirms it, and a line can be lost
            self._send_line("command")
            if self.finish:
                self._talk.tell(self._line("finish"))

    def _send_line(self, key: str) -> None:
        self._talk.tell(self._line(key), self._newest if self._answers_commands else None)

    def _line(self, key: str) -> bytes:
        if key not in self._lines:
            return b""
        values = {f"command{j + 1}": self._effort[j] for j in self._motors}
        return self._lines[key].fill(values | {"watchdog": self.bench.driver.watchdog})

    def _newest(self, heard: bytes) -> Values | None:
        self._reader.forget()
        states = self._states(LINE_END.split(heard)[:-1])
        return states[-1] if states else None

    def _states(self, lines: list[bytes]) -> list[Values]:
        return [values for line in lines if (values := self._reader.read(line))]

    def _streamed(self, deadline: float) -> list[Values]:
        return self._in_time(self._states(self._stream.lines(deadline)))

    def _skip_backlog(self) -> None:
        self._stream.skip_backlog()
        self._reader.forget()
        self._trusted = self.clock.now()

    def _in_time(self, states: list[Values]) -> list[Values]:
        """Those of a batch that are new, each with its time in s."""
        if not states:
            return []
        now, clock = self.clock.now(), self._device_clock
        if clock is None:  # only the newest line has a known time
            problem = None if self.poll else self._line_rate.problem(len(states), now)
            new = [states[-1] | {"t": now}]
        else:
            new = []
            for values in states:
                t = clock.follow(values["t"], now)
                if t is not None and (t > self._latest or self.poll):  # two polls may share a count
                    self._latest = t
                    new.append(values | {"t": t})
            problem = clock.problem(now) if new or t is not None else None
        if not (problem and self._keeps_time):
            self._trusted = now
            return new
        if now - self._trusted > (self._watchdog / 2 if self._armed else GREETING):
            raise Fault("clock", problem)
        return []

    def _sample(self, values: Values) -> Sample:
        if self._armed and (code := values.get("fault")):
            raise self._fault(code)
        scales = self._format.scales

        def each(name: str) -> list[float]:
            names = [f"{name}{j + 1}" for j in self._joints] if self._format.has(name) else []
            return [values[k] * scales[k] if k in values else 0.0 for k in names]

        for j in self._joints:
            values[f"q{j + 1}"] = self._counters[j](values[f"q{j + 1}"])
        extra = [values[name] * scales[name] for name in self._format.extras]
        limited = [bool(flag) for flag in each("limited")]
        return Sample(values.get("t", 0.0), each("q"), each("v"), each("effort"), limited, extra)

    def _fault(self, code: float) -> Fault:
        name = FAULTS[int(code) - 1] if code in range(1, len(FAULTS) + 1) else "drive-error"
        return Fault(name, f"The firmware reports fault {code:g}.")
