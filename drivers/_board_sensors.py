"""The sensors that our firmware can read, and how each one's number becomes SI."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from drivers._wire import messages as wire
from drivers._wire.handshake import REFLASH
from rig._file.bench import Bench
from rig._file.sensor import Sensor, source_names
from rig._log.channel import Channel
from rig._loop.sensors import encoder_resolution

# By the name of its channel, the kinds of [[sensor]] that each part can feed.
PARTS = {
    "hx711": ("force", "torque"),
    "as5600": ("encoder",),
    "as5047": ("encoder",),
    "quadrature": ("encoder",),
    "thermistor": ("temperature",),
}
COUNTS_PER_REV = {"as5600": 4096, "as5047": 16384}
HX711_STEP = 1000 / (128 << 24)  # mV/V: 24 bits span the excitation over a gain of 128
THERMISTOR_STEPS = 1 << 16  # of the divider's whole voltage
_OPEN_OR_SHORT = 0.005  # of that voltage, from either end
_ZERO_CELSIUS, _RATED_AT = 273.15, 298.15  # K

Reader = Callable[[int], float]


class Thermistor(NamedTuple):
    """An NTC from the pin to ground, under a fixed resistor."""

    resistance: float  # ohm at 25 °C
    beta: float  # K
    pull_up: float  # ohm

    def temperature(self, number: int) -> float:
        """°C. A broken or shorted lead gives no reading, so that the sensor is reported lost."""
        share = number / THERMISTOR_STEPS
        if not _OPEN_OR_SHORT < share < 1 - _OPEN_OR_SHORT:
            return math.nan
        ratio = self.pull_up * share / (1 - share) / self.resistance
        return 1 / (1 / _RATED_AT + math.log(ratio) / self.beta) - _ZERO_CELSIUS


def parts_of(bench: Bench) -> dict[str, Sensor]:
    """Each part that the rig's sensors name, in the order of PARTS, with the first to name it."""
    found: dict[str, Sensor] = {}
    for i, sensor in enumerate(bench.sensor):
        for part in filter(PARTS.__contains__, source_names(sensor, bench._tree.space)):
            if sensor.kind not in PARTS[part]:
                kinds = " or ".join(f'"{kind}"' for kind in PARTS[part])
                raise bench._error(f"sensor.{i + 1}.kind", f"must be {kinds} for '{part}'.")
            if sensor.counts_per_rev != (counts := COUNTS_PER_REV.get(part, sensor.counts_per_rev)):
                raise bench._error(
                    f"sensor.{i + 1}.counts_per_rev", f"must be {counts} for '{part}'."
                )
            found.setdefault(part, sensor)
    return {part: found[part] for part in PARTS if part in found}


def in_si(
    bench: Bench, described: Sequence[Channel], thermistor: Thermistor
) -> tuple[tuple[Channel, ...], list[Reader]]:
    """A board's channels as the log holds them, and what turns each one's number into that."""
    channels, readers, parts = [], list[Reader](), parts_of(bench)
    for part in parts.keys() - {channel.name for channel in described}:
        problem = f"the board's firmware was built without '{part}'. {REFLASH}"
        raise bench._error(f"sensor.{bench.sensor.index(parts[part]) + 1}.channel", problem)
    for channel in described:
        reader: Reader = float
        sensor = parts.get(channel.name)
        if channel.name == "hx711":
            channel, reader = channel._replace(unit="mV/V"), HX711_STEP.__mul__
        elif channel.name == "thermistor":
            channel, reader = channel._replace(unit="degC"), thermistor.temperature
        elif sensor and sensor.joint:
            channel = channel._replace(unit=bench._unit("{q}", sensor.joint - 1))
            reader = _angles(encoder_resolution(bench, sensor))
        channels.append(channel)
        readers.append(reader)
    return tuple(channels), readers


def _angles(resolution: float) -> Reader:
    total = 0

    def read(count: int) -> float:
        nonlocal total
        total += wire.wrapped(count - total, wire.COUNTS)
        return total * resolution

    return read
