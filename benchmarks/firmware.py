"""Our own device: the driver's share of a tick, the emulated Arduinos, and the first release's.

It needs the AVR toolchain and simavr, and for the last a clone with the project's history.
"""

import dataclasses
import json
import math
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from benchmarks.targets import verdict
from drivers._sketch import toolchain
from drivers._sketch.boards import BOARDS
from rig._device.clock import RealClock
from rig._safety.faults import Fault
from sim._twin.native import NativeTwin
from tests.support.native import connect, drive, firmware, flash_image, make_bench, spin

ROOT = Path(__file__).parents[1]
EDGE_RATE = BOARDS["uno"].edge_rate
# The busiest set-up: two current loops, supply sensing, and an index where there is a pin for it.
BUSIEST = {
    "joint.1.motor.mode": "current",
    "joint.2.motor.mode": "current",
    "joint.1.encoder.home": "index",
    "sim.held": [1, 2],
}


class Replay:
    """A link that costs next to nothing."""

    def __init__(self, frames):
        self._frames = iter(frames)

    def read(self, deadline):
        return next(self._frames)

    def write(self, data):
        pass


def hot_path():
    ticks, rounds = 2000, 15
    for name, counts in (("integer", 4096), ("float", None)):
        twin = NativeTwin(make_bench(counts=counts, changes={"sim.position": [0.5, -0.3]}))
        driver = connect(twin)
        driver.arm(None)
        driver.read()
        frames = []
        for _ in range(ticks * rounds):
            twin.receive(driver._units.command(twin._tick, [1.0, -1.0]))
            frames.append(twin.tick())
        driver.link, driver.clock = Replay(frames), RealClock()
        best = math.inf
        for _ in range(rounds):
            start = time.process_time()
            for _ in range(ticks):
                driver.read()
                driver.write([1.0, -1.0])
            best = min(best, (time.process_time() - start) / ticks * 1e6)
        print(f"read and write, {name} frames: {best:.1f} µs (target 10) {verdict(best <= 10)}")


def keeps_up(board, rate, seconds):
    """The processor's load if no state and no count is lost, or else None."""
    twin = firmware(BUSIEST | {"driver.board": board})
    driver = connect(twin)
    driver.arm(None)
    spin(twin, rate)
    awake, start = twin.chip.awake, twin.plant.time
    try:
        samples = drive(driver, [1.0, -1.0], round(1000 * seconds))
        load = (twin.chip.awake - awake) / (twin.plant.time - start)
        counts = twin._counts(twin.plant.sense())
        twin._counts = lambda sample: counts
        last = drive(driver, [1.0, -1.0], 10)[-1]
    except (Fault, AssertionError):
        return None
    steady = np.allclose(np.diff([sample.t for sample in samples]), 1e-3)
    timely = max(sample.extra[0] for sample in samples) < 3.5e-3
    exact = np.allclose(np.array(last.q) * 4096 / math.tau, counts, rtol=0, atol=1e-3)
    return load if steady and timely and exact else None


def boards():
    for board in ("uno", "mega", "leonardo"):
        firmware(BUSIEST | {"driver.board": board})  # builds
        start = time.process_time()
        load = keeps_up(board, EDGE_RATE, 10)
        speed = 10 / (time.process_time() - start)
        most = EDGE_RATE if load else 0
        while load and keeps_up(board, most + 1000, 0.5):
            most += 1000
        busy = "never sleeps" if board == "leonardo" else f"{load or 1:.0%} awake"
        print(
            f"{board}: 1 kHz with {EDGE_RATE} edges/s on each encoder for 10 s, {busy}: "
            f"{verdict(load)}. Most: {most} edges/s. Emulated at {speed:.1f} times real time"
        )
    for board in (name for name in BOARDS if name != "pico"):
        twin = firmware(BUSIEST | {"driver.board": board, "loop.rate": 500})
        driver = connect(twin)
        driver.arm(None)
        drive(driver, [1.0, -1.0], 30)
        works = np.allclose(twin.plant.sense().effort, [1, -1], atol=0.05)
        size = len(flash_image(twin.wiring))
        print(f"{board}: {size} bytes of flash, and holds a current: {verdict(works)}")


FIRST_RELEASE = "9030128"
BUILD_THERE = """
import dataclasses, json, sys
from drivers._sketch import toolchain
from drivers._sketch.wiring import Wiring
assert toolchain.__file__.startswith(sys.argv[2])
keys = json.loads(sys.argv[1])
print(toolchain.build(Wiring(**{f.name: keys[f.name] for f in dataclasses.fields(Wiring)})))
"""


def first_release():
    """Today's tests of the host, on firmware that the first release's own code builds."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        print(f"Not measured. The firmware of commit {FIRST_RELEASE} needs the project's history.")
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)

        @cache
        def build_there(keys):
            command = [sys.executable, "-c", BUILD_THERE, keys, folder]
            return Path(subprocess.check_output(command, cwd=folder, text=True).strip())

        def build(wiring):
            return build_there(json.dumps(dataclasses.asdict(wiring)))

        files = ["tests/drivers/test_native.py", "tests/drivers/test_firmware.py"]
        chosen = "(test_native and firmware) or TestFirmware or each_family"
        with mock.patch.object(toolchain, "build", build):
            status = pytest.main([*files, "tests/sim/test_conformance.py", "-q", "-k", chosen])
    print(
        f"today's host on {build_there.cache_info().currsize} builds of commit {FIRST_RELEASE}: "
        f"the protocol's tests, the conformance suite and three laws: {verdict(status == 0)}"
    )


def main(*names):
    for part in (hot_path, boards, first_release):
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
