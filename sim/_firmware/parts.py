"""The board's sensors, as their datasheets describe them, showing what the plant does."""

import math
from collections.abc import Sequence

from drivers._board_sensors import parts_of
from drivers._native import Native
from drivers._sketch.wiring import Wiring
from rig._device.driver import Driver, Sample
from rig._file.bench import Bench
from rig._file.plugins import create
from rig._log.channel import Channel
from rig._loop.sensors import encoder_resolution
from sim._firmware.chip import Chip
from sim._firmware.pico.chip import Pico

_HX711_RATE = 80.0  # Hz, with its RATE pin high
_MAGNET_DETECTED = 0x20  # in an AS5600's status


class Parts:
    def __init__(
        self, bench: Bench, wiring: Wiring, chip: Chip | Pico, channels: Sequence[Channel]
    ) -> None:
        self._wiring, self._chip = wiring, chip
        self._sensors, driver = parts_of(bench), create(bench, "driver", Driver)
        assert isinstance(driver, Native)
        self._driver, names = driver, [channel.name for channel in channels]
        self._places = {part: names.index(part) for part in wiring.parts}
        self._counts = {k: encoder_resolution(bench, s) for k, s in self._sensors.items()}
        self._values = dict.fromkeys(wiring.parts, 0.0)  # the plant gives NaN between readings
        self._next_conversion = 0.0
        self.magnet = True  # whether one is in front of the AS5600
        self.second_count: list[int] = []  # of the second encoder, if there is one
        for part in wiring.parts.keys() - {"quadrature", "thermistor"}:
            chip.wire_part(part, *wiring.parts[part])

    def show(self, sample: Sample) -> None:
        for part, place in self._places.items():
            if not math.isnan(sample.extra[place]):
                self._values[part] = sample.extra[place]
            value = self._values[part]
            if part == "hx711":
                self._convert(value, sample.t)
            elif part == "thermistor":
                self._chip.set_volts(self._wiring.parts[part][0], self._divided(value))
            else:
                self._turn(part, round(value / self._counts[part]))

    def _convert(self, millivolts_a_volt: float, now: float) -> None:
        if now >= self._next_conversion:
            self._next_conversion += 1 / (self._sensors["hx711"].rate or _HX711_RATE)
            full_scale = 0.5 / 128  # of the excitation
            code = round(millivolts_a_volt * 1e-3 / full_scale * 2**23)
            self._chip.load("hx711", max(-(2**23), min(2**23 - 1, code)) % 2**24)

    def _divided(self, celsius: float) -> float:
        driver = self._driver
        exponent = driver.thermistor_beta * (1 / (celsius + 273.15) - 1 / 298.15)
        ohms = driver.thermistor_resistance * math.exp(exponent)
        return self._wiring.board.volts * ohms / (ohms + driver.thermistor_pull_up)

    def _turn(self, part: str, count: int) -> None:
        if part == "quadrature":
            self.second_count = [count]
        elif part == "as5600":
            self._chip.load(part, _MAGNET_DETECTED * self.magnet << 16 | count % 4096)
        else:
            angle = count % 16384
            self._chip.load(part, angle.bit_count() % 2 << 15 | angle)
