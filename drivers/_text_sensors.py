"""A board that has no motor and only prints readings, such as an Arduino with a load cell."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from drivers._boot import wait_for_sketch
from drivers._lines.format import Format
from drivers._lines.reader import Reader
from drivers._lines.stream import Stream
from drivers._polled import GREETING, TWIN
from rig._device.driver import Device, Driver, Sample
from rig._file.bench import Bench
from rig._file.sensor import source_names
from rig._log.channel import Channel

if TYPE_CHECKING:
    from drivers._text import Text

_IDLE = 0.1  # s without a read, after which the port's buffer may hold only old lines
_RETRY = 0.2  # s, after which a poll that got no answer is sent again


def sensor_format(bench: Bench, keys: "Text") -> tuple[Format, dict[str, str]]:
    """Its lines, and each field's channel. Without `fields`, a line has the sensors in order."""
    names = (source_names(sensor, bench._tree.space) for sensor in bench.sensor)
    read = {name.lower(): name for group in names for name in group if name}
    ending = keys.line_end.replace("cr", "\r").replace("lf", "\n")
    form = Format(bench, keys.fields or list(read), keys.scales or {}, {}, ending)
    return form, {field: read.get(field, field) for field in form.extras}


class TextSensors(Driver, contract=True):
    """It never waits: between lines it has no sample, and each sensor's last reading stands."""

    def __init__(self, keys: "Text") -> None:
        self._keys = keys

    def connect(self) -> Device:
        keys, bench, now = self._keys, self.bench, self.clock.now
        self._format, self._channels = form, _ = sensor_format(bench, keys)
        self._poll = form.template("poll", keys.poll).fill({}) if keys.poll else b""
        self._reader = Reader(bench, form.fields, keys.labels or {})
        self._stream, self._asked = Stream(self.link, self.clock), -math.inf
        wait_for_sketch(self.link, self.clock)
        if keys.start:
            self.link.write(form.template("start", keys.start).fill({}))
        heard, end = list[bytes](), now() + GREETING + 3 * max(x.timeout for x in bench.sensor)
        while not any(map(self._reader.read, heard)):
            if now() > end and heard:
                raise self._reader.misfit(heard)
            if now() > end:
                remedy = "Check its port and baud, and add poll if it must be asked."
                raise bench._error("driver", f"the device prints no lines. {remedy}")
            self.clock.sleep_until(now() + _IDLE / 2)
            heard = [*heard, *self._lines()][-50:]
            self._reader.learn([line for line in heard if TWIN not in line])
        simulated = any(TWIN in line for line in heard)
        return Device(
            "text sensor twin" if simulated else "text sensor",
            simulated=simulated,
            channels=tuple(Channel(name, form.unit(k)) for k, name in self._channels.items()),
        )

    def read(self) -> Sequence[Sample]:
        if self.clock.now() - self._stream.read_at > _IDLE + 2 * self.bench.loop.period:
            self._stream.skip_backlog()
            self._reader.forget()
        if not (
            states := [values for line in self._lines() if (values := self._reader.read(line))]
        ):
            return ()
        readings = [states[-1][field] * self._format.scales[field] for field in self._channels]
        return (Sample(self.clock.now(), (), extra=readings),)

    def arm(self, zero: Sequence[float] | None) -> None:
        pass

    def stop(self) -> None:
        pass

    def _lines(self) -> list[bytes]:
        lines = self._stream.lines(now := self.clock.now())
        if self._poll and (lines or now > self._asked + _RETRY):
            if now > self._asked + _RETRY:
                self._stream.feed(b"\n")  # the reply starts a line
            self.link.write(self._poll)
            self._asked = now
        return lines
