"""A lab's own firmware, which sends and takes lines of numbers."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from drivers._dialogue import Unanswered
from drivers._polled import TWIN, Polled, Unwrapper, twin_watchdog
from drivers._text_format import Format, Template
from rig._device.driver import Device, Sample
from rig._log.channel import Channel
from rig._safety.faults import Fault

# What the numbers from 1 mean in the `fault` field. Any other is a `drive-error`.
FAULTS = ("watchdog", "e-stop", "current", "heat", "supply", "encoder", "travel")

LINE_END = re.compile(rb"[\r\n]+")
LONGEST_LINE = 1024  # bytes
_WAIT = 1.5  # periods that a read of a stream waits
_SLACK = 0.05  # s by which the firmware's clock may gain on ours between two lines
_RETRY = 0.1  # s between zero commands while waiting for a first line

Values = dict[str, float]


class Text(Polled):
    """With `poll`, the host keeps the clock. Without it, the firmware streams and does."""

    _name = "firmware"
    _silence = "Check driver.baud, and add driver.poll if it must be asked."
    _reports_watchdog = False
    _last: tuple[float, float] | None  # the newest time: on the wire, and in s

    fields: list[str] | None = None
    scales: dict[str, float | str] | None = None
    wraps: dict[str, float] | None = None
    command: str | None = None
    poll: str | None = None
    start: str | None = None
    finish: str | None = None
    line_end: Literal["lf", "cr", "crlf"] = "lf"

    def describe(self) -> tuple[Format, dict[str, Template]]:
        """The format of a state line, and each line that is sent, by its key."""
        ending = self.line_end.replace("cr", "\r").replace("lf", "\n")
        form = Format(self.bench, self.fields, self.scales or {}, self.wraps or {}, ending)
        command = self.command or " ".join(f"{{{name}}}" for name in form.commands)
        texts = {"command": command, "poll": self.poll, "start": self.start, "finish": self.finish}
        return form, {key: form.template(key, text) for key, text in texts.items() if text}

    def _greet(self) -> Device:
        self._format, self._lines = form, _ = self.describe()
        self._counters = {name: Unwrapper(span) for name, span in form.wraps.items()}
        self._answers_commands = self.poll is not None and self.poll == self.command
        self._answer_share = float(self._answers_commands)
        self._partial, self._last, self._steady = b"", None, False
        self._heard_at = self._read_at = self.clock.now()
        try:
            first, heard = self._first_line()
        except Unanswered:
            self._explain(self._talk.heard)
            raise
        simulated = TWIN in heard
        if not simulated:
            self._explain(heard, needs_keys=True)
        self._in_order(first)
        self._disable()
        stated = first.get("watchdog", 0.0) * form.scales["watchdog"]
        return Device(
            "text twin" if simulated else "text firmware",
            simulated=simulated,
            watchdog=stated if stated > 0 else twin_watchdog(heard),
            measures_velocity=form.has("v"),
            measures_effort=form.has("effort"),
            channels=tuple(Channel(name, form.unit(name)) for name in form.extras),
        )

    def _first_line(self) -> tuple[Values, bytes]:
        """Wait out a restart and its banner. A command whose form is a guess is never sent."""
        talk = self._talk
        if self.poll:
            return talk.ask(self._line("poll"), self._newest), talk.heard
        told, heard = -math.inf, b""
        self.link.read(self.clock.now())
        while (now := self.clock.now()) < talk.deadline:
            if self.command and now - told >= _RETRY:
                talk.tell(self._line("command"))
                told = now
            heard = talk.heard = (heard + self.link.read(now + _RETRY))[-4 * LONGEST_LINE :]
            lines = LINE_END.split(heard)[1:-1]  # the first may have lost its start
            states = [values for values in map(self._format.parse, lines) if values]
            if len(states) >= 3:
                self._partial = LINE_END.split(heard)[-1]
                return states[-1], heard
        raise Unanswered

    def _explain(self, heard: bytes, needs_keys: bool = False) -> None:
        """Refuse a format that is missing or does not fit, and show what the firmware sends."""
        lines = [line for line in LINE_END.split(heard)[:-1] if line]
        sends = f" The firmware sends {lines[-1][:80].decode('latin-1')!a}." if lines else ""
        for key in ("fields", "command") if needs_keys or lines else ():
            if getattr(self, key) is None and (key == "fields" or self._motors):
                raise self.bench._error(f"driver.{key}", f"is missing. Add it.{sends}")
        if lines and not needs_keys:
            count = len(self._format.fields)
            problem = f"names {count} numbers, and no line has them.{sends} Check driver.baud too."
            raise self.bench._error("driver.fields", problem)

    def round_trip(self) -> float | None:
        return super().round_trip() if self.poll else None

    def _time_link(self) -> None:
        self._trip = 0.0
        if self.poll:
            super()._time_link()

    def _enable(self) -> None:
        def ready() -> bool:
            self._send("command")
            if self.start:
                self._talk.tell(self._line("start"))
            values = self._fresh()
            if (code := values.get("fault")) and self.clock.now() > give_up:
                raise self._fault(code)
            return not code

        give_up = self.clock.now() + 0.2 + 3 * self._period  # for an old fault to be cleared
        self._until(ready)
        self._send("command")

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
        if not self._in_order(values):
            raise Unanswered
        return self._sample(values)

    def read(self) -> Sequence[Sample]:
        if self.poll:
            return super().read()
        overdue = self._overdue()
        if self.clock.now() - self._read_at > _RETRY + 2 * self._period:
            self._skip_backlog()
        end, states = self.clock.now() + _WAIT * self._period, list[Values]()
        while not states and self.clock.now() < end:
            states = self._streamed(end)
        try:
            # Without the firmware's own time, only the newest line has a known one.
            timed = "t" in self._format.fields
            samples = [self._sample(s) for s in states[0 if timed else -1 :] if self._in_order(s)]
            if samples and overdue:
                raise self._timed_out()
        except Fault:
            self.stop()
            raise
        return [sample._replace(extra=(math.nan, *sample.extra)) for sample in samples]

    def _command(self) -> None:
        self._send("command")

    def _disable(self) -> None:
        for _ in range(3):  # nothing confirms it, and a line can be lost
            self._send("command")
            if self.finish:
                self._talk.tell(self._line("finish"))

    def _send(self, key: str) -> None:
        self._talk.tell(self._line(key), self._newest if self._answers_commands else None)

    def _line(self, key: str) -> bytes:
        if key not in self._lines:
            return b""
        values = {f"command{j + 1}": self._effort[j] for j in self._motors}
        return self._lines[key].fill(values | {"watchdog": self.bench.driver.watchdog})

    def _newest(self, heard: bytes) -> Values | None:
        return next(filter(None, map(self._format.parse, LINE_END.split(heard)[-2::-1])), None)

    def _streamed(self, deadline: float) -> list[Values]:
        *lines, partial = LINE_END.split(self._partial + self.link.read(deadline))
        self._partial = partial if len(partial) <= LONGEST_LINE else b"#"  # spoils the rest
        self._read_at = self.clock.now()
        return [values for values in map(self._format.parse, lines) if values]

    def _skip_backlog(self) -> None:
        """Lines that piled up unread are old, and the port may have dropped their ends."""
        for _ in range(64):
            if not (data := self.link.read(self.clock.now())):
                return
            self._partial = b"" if data[-1] in b"\r\n" else b"#"

    def _in_order(self, values: Values) -> bool:
        """Whether the line's time follows the last one's. It then holds that time, in s."""
        now = self.clock.now()
        if "t" not in values:
            values["t"] = now
            return True
        scale, span, raw = self._format.scales["t"], self._format.wraps["t"], values["t"]
        t = raw * scale
        if self._last is not None:
            waited = (now - self._heard_at) * 1.02 + self._period + _SLACK
            step = (raw - self._last[0]) % span * scale
            if step > waited or not (step or self.poll):  # two polls may fall in one count
                if not self._steady:  # the very first line may have been the damaged one
                    self._last = raw, t
                elif raw < self._last[0] and t <= waited:
                    raise Fault("device-reset")
                return False
            t, self._steady = self._last[1] + step, True
        self._last, values["t"] = (raw, t), t
        self._heard_at = now
        return True

    def _sample(self, values: Values) -> Sample:
        if self._armed and (code := values.get("fault")):
            raise self._fault(code)
        scales = self._format.scales

        def each(name: str) -> list[float]:
            names = [f"{name}{j + 1}" for j in self._joints] if self._format.has(name) else []
            return [values[k] * scales[k] if k in values else 0.0 for k in names]

        for j in self._joints:
            values[f"q{j + 1}"] = self._counters[f"q{j + 1}"](values[f"q{j + 1}"])
        extra = [values[name] * scales[name] for name in self._format.extras]
        limited = [bool(flag) for flag in each("limited")]
        return Sample(values["t"], each("q"), each("v"), each("effort"), limited, extra)

    def _fault(self, code: float) -> Fault:
        name = FAULTS[int(code) - 1] if code in range(1, len(FAULTS) + 1) else "drive-error"
        return Fault(name, f"The firmware reports fault {code:g}.")
