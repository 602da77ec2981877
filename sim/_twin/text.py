"""The simulated plant behind the lines of numbers that the rig file describes."""

import math

from drivers._text import FAULTS, Text
from rig._file.bench import Bench
from sim._twin.drive import DriveTwin


class TextTwin(DriveTwin[Text]):
    """While its motors are off it puts its name before each state, on a line of its own."""

    driver = Text

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._format, self._lines = self.keys.describe()
        self._timeout, self._name = self.assumed_watchdog()
        if "watchdog" in self._format.fields:
            self._timeout = bench.driver.watchdog

    def boot(self) -> None:
        self.fault = 0  # as the `fault` field gives it
        self._enabled, self._fed = self.keys.start is None, 0.0
        self._efforts_given = [0.0 for _ in self.joints]

    def hear(self, data: bytes) -> bytes:
        answers = b""
        for line in self.lines(data):
            found = {key: template.read(line) for key, template in self._lines.items()}
            if (values := found["command"]) is not None:
                self._efforts_given = [values.get(f"command{j + 1}", 0.0) for j in self.joints]
                self._fed = self.plant.time
                if self.keys.start is None:
                    self.note_command()
                    self.fault *= any(self._efforts_given)  # a zero command clears it
            if found.get("finish") is not None:
                self._enabled = self.keys.start is None
                self._efforts_given = [0.0 for _ in self.joints]
            if (values := found.get("start")) is not None:
                self._enabled, self.fault, self._fed = True, 0, self.plant.time
                self._timeout = values.get("watchdog", self._timeout)
            if found.get("poll") is not None:
                answers += self._state()
        return answers

    def tick(self) -> bytes:
        super().tick()
        return b"" if self.keys.poll or self.uptime < 0 else self._state()

    def regulate(self) -> list[float | None]:
        live = self._enabled and (self.keys.start is not None or any(self._efforts_given))
        if live and self.expired(self._fed, self._timeout):
            self._enabled, live = self.keys.start is None, False
            self._efforts_given = [0.0 for _ in self.joints]
            self.fault = (1 + FAULTS.index("watchdog")) * ("fault" in self._format.fields)
        return [effort if live and not self.fault else None for effort in self._efforts_given]

    def _state(self) -> bytes:
        form = self._format
        known = {"t": self.uptime, "fault": self.fault, "supply": self.supply}
        known["watchdog"] = self._timeout if self._timeout < math.inf else 0.0
        for channel, reading in zip(self.plant.channels, self.state.extra, strict=True):
            known[channel.name] = reading
        for j in self.joints:
            readings = {"q": self.position(j), "v": self.state.v[j], "effort": self.state.effort[j]}
            known |= {f"{name}{j + 1}": reading for name, reading in readings.items()}
        numbers = []
        for name in form.fields:
            number = known.get(name, 0.0) / form.scales.get(name, 1.0)
            if span := form.wraps.get(name):
                start = 0.0 if name == "t" else -span / 2  # a time is unsigned
                number -= span * math.floor((number - start) / span)
            numbers.append(f"{number:.6f}".rstrip("0").rstrip("."))
        name_line = b"" if self.plant.enabled else b"# %s\r\n" % self._name
        return name_line + ",".join(numbers).encode() + b"\r\n"
