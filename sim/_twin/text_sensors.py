"""The simulated plant's sensors, behind a board that prints them."""

import math

from drivers._text import Text
from drivers._text_sensors import sensor_format
from rig._file.bench import Bench
from rig._file.plugins import create
from sim._twin.drive import TWIN
from sim._twin.twin import Twin

_RESTART = 2.0  # s of silence, as an Arduino's bootloader takes


class TextSensorsTwin(Twin):
    """It prints a line whenever a sensor has a new reading, or answers each line that it hears."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._keys = create(bench, "driver", Text)
        self._format, self._channels = sensor_format(bench, self._keys)
        self._known: dict[str, float] = {}
        self._asked, self._started = False, 0.0

    def receive(self, data: bytes) -> bytes:
        self._asked |= bool(data)
        return b""

    def tick(self) -> bytes:
        self.plant.advance(self.period)
        pairs = zip(self.plant.channels, self.plant.sense().extra, strict=True)
        new = {channel.name: value for channel, value in pairs if not math.isnan(value)}
        self._known |= new | {"t": self.plant.time - self._started}
        if not new or self._known["t"] < 0 or (self._keys.poll and not self._asked):
            return b""
        self._asked, labels, form = False, self._keys.labels or {}, self._format
        items = []
        for name in form.fields:
            value = self._known.get(self._channels.get(name, name), 0.0)
            label = f"{labels[name]}: " if name in labels else ""
            items.append(f"{label}{value / form.scales.get(name, 1.0):.6f}")
        return b"# %s\r\n%s\r\n" % (TWIN, ",".join(items).encode())

    def reboot(self) -> None:
        self._started = self.plant.time + _RESTART
