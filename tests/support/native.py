"""Rigs and a tapped link, for testing our own protocol against its twin and its firmware."""

import ctypes.util
import os
import shutil
from functools import cache

import pytest

from drivers._native import Native
from drivers._sketch import toolchain
from drivers._wire import messages as wire
from drivers._wire.framing import Deframer
from rig._file.bench import Bench
from rig._safety.faults import Fault
from sim._firmware import chip
from sim._firmware.pico import build as pico_build
from sim._firmware.twin import FirmwareTwin
from sim._twin.lockstep import LockStep

PUSH = [3.0, -2.0]  # V
SENSORS = {"driver.current_sensor": 0.4, "driver.supply_divider": 5}
PICO = {"driver.board": "pico", "driver.current_sensor": 0.264, "driver.supply_divider": 10}
# The Pico is slow to emulate, so it takes the tests of what all boards share only in a benchmark.
ALSO_PICO = ["pico"] * bool(os.environ.get("EVERY_TEST_ON_THE_PICO"))
MOTOR = {
    "mode": "voltage",
    "resistance": 2.4,
    "inductance": 1e-3,
    "torque_constant": 0.02,
    "rotor_inertia": 1e-6,
    "gear_ratio": 20,
    "supply_voltage": 12,
    "max_voltage": 9,
}
LINK = {"mass": 0.2, "length": 0.2, "com": 0.1, "inertia": 7e-4, "friction": {"viscous": 0.002}}


def make_bench(kind="two-link", counts=4096, changes=None):
    joint = {**LINK, "motor": MOTOR} | ({"encoder": {"counts_per_rev": counts}} if counts else {})
    data = {"mechanism": {"kind": kind}, "joint": [joint] * (2 if kind == "two-link" else 1)}
    data["joint"] = [{k: dict(v) if isinstance(v, dict) else v for k, v in j.items()}
                     for j in data["joint"]]  # fmt: skip
    return Bench._from_data(data, changes=changes)


@cache
def _has_emulator():
    return toolchain.has_builder() and shutil.which("cc") and ctypes.util.find_library("simavr")


def need_emulator():
    if not _has_emulator():
        pytest.skip(f"needs the Debian packages {toolchain.PACKAGES} {chip.PACKAGES}")


def need_pico():
    if lacking := pico_build.missing():
        pytest.skip(f"needs {lacking}")


def firmware(changes=None, kind="two-link"):
    """The compiled firmware on an Uno, with current and supply sensors, unless changed."""
    changes = SENSORS | (changes or {})
    need_pico() if changes.get("driver.board") == "pico" else need_emulator()
    return FirmwareTwin(make_bench(kind, changes=changes))


def pico(changes=None, kind="two-link"):
    return firmware(PICO | (changes or {}), kind)


def flash_image(wiring):
    """The bytes in a build's Intel hex file."""
    records = toolchain.build(wiring).read_text().split()
    return b"".join(bytes.fromhex(record[9:-2]) for record in records)


class Tap(LockStep):
    """A link whose bytes a test can read and change, either way."""

    def __init__(self, twin):
        super().__init__(twin)
        self.written = []
        self.down = self.up = lambda data: data

    def write(self, data):
        self.written.append(data)
        super().write(self.down(data))

    def inject(self, data):
        super().write(data)

    def read(self, deadline):
        while True:
            data = self.up(super().read(deadline))
            if data or self.now() >= deadline:
                return data

    def sent(self, kind):
        """Each write that held this kind of message."""
        return [d for d in self.written if any(m[0] == kind for m in Deframer().feed(d))]


def attach(twin, bench=None, link=None):
    driver = Native()
    driver.bench = bench or twin.bench
    driver.link = driver.clock = link or Tap(twin)
    return driver


def connect(twin, bench=None):
    driver = attach(twin, bench)
    driver.device = driver.connect()
    return driver


def drive(driver, effort, ticks):
    """Answer so many states with one effort, and return their samples."""
    samples = []
    for _ in range(4 * ticks + 50):
        if new := driver.read():
            samples += new
            driver.write(effort)
        if len(samples) >= ticks:
            return samples
    raise AssertionError("the stream stopped")


def running(twin, zero=None):
    driver = connect(twin)
    driver.arm(zero)
    drive(driver, PUSH, 5)
    assert twin.plant.enabled
    return driver


def pass_time(twin, seconds):
    """With no host."""
    return b"".join(twin.tick() for _ in range(round(seconds / twin.period)))


def wait(driver, ticks):
    driver.clock.sleep_until(driver.clock.now() + ticks * driver.bench.loop.period)


def fault_of(driver, effort=PUSH, ticks=400):
    with pytest.raises(Fault) as caught:
        drive(driver, effort, ticks)
    return caught.value


def spin(twin, rate, ramp=0.0):
    """From now on, turn a firmware's encoders at so many edges a second, each way by turns."""
    start, ways = twin.plant.time, (1, -1, 1, -1, 1)[: len(twin.wiring.encoders)]

    def edges(t):
        """The speed rises evenly for `ramp` seconds."""
        return int(rate * (t * t / (2 * ramp) if ramp and t < ramp else t - ramp / 2))

    twin._counts = lambda sample: [way * edges(sample.t - start) for way in ways]


def extra(driver, sample, name):
    return sample.extra[[channel.name for channel in driver.device.channels].index(name)]


def request(kind, body=b"", serial=7):
    return wire.HEADER.pack(kind, serial) + body
