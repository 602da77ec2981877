"""Our own device: the driver's share of a tick, the emulated boards, and a mutation run.

It needs the AVR toolchain and simavr. The mutation run takes some minutes; --quick leaves it out.
"""

import math
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.targets import verdict
from drivers._sketch import sketch
from drivers._sketch.wiring import BOARDS, EDGE_RATE
from rig._device.clock import RealClock
from rig._safety.faults import Fault
from sim._twin.native import NativeTwin
from tests.support.native import connect, drive, firmware, flash_image, make_bench, spin

ROOT = Path(__file__).parents[1]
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
    for board in BOARDS:
        twin = firmware(BUSIEST | {"driver.board": board, "loop.rate": 500})
        driver = connect(twin)
        driver.arm(None)
        drive(driver, [1.0, -1.0], 30)
        works = np.allclose(twin.plant.sense().effort, [1, -1], atol=0.05)
        size = len(flash_image(twin.wiring))
        print(f"{board}: {size} bytes of flash, and holds a current: {verdict(works)}")


# Checks outside safety.cpp: the file, the text, and what breaks it.
BREAKS = [
    ("device.cpp", "(message.tick, tick)) return;", "(message.tick, tick)) {}"),
    ("device.cpp", "if (!safety::armed()) return;", ""),
    ("device.cpp", "if (safety::armed()) return reply(serial, Result::Armed);", ""),
    ("device.cpp", "if (safety::armed()) return reply(request->serial, Result::Armed);", ""),
    ("device.cpp", "if (!Motor::accepts(i, request.motor[i]))", "if (false)"),
    ("device.cpp", "if (period < shortest)", "if (false)"),
    ("device.cpp", "if (size != sizeof(Message)) return nullptr;", ""),
    ("device.cpp", "if (!streaming) return;", ""),
    ("device.cpp", "if (!greeted) return;", ""),
    ("device.cpp", "stop();\n    reply", "reply"),
    ("device.cpp", "stop();\n    greeted", "greeted"),
    ("device.cpp", " && due == 1", ""),
    ("device.cpp", "armed ? motor.drive() : motor.off()", "motor.drive()"),
    ("framing.h", " && crc_ == 0", ""),
    ("motor.cpp", "within(effort_, max_effort_)", "effort_"),
    ("motor.cpp", "within(effort_, max_duty_)", "effort_"),
    ("motor.cpp", "within(integral_ + error * ki_, most)", "integral_ + error * ki_"),
    ("motor.cpp", "within(integral_ + error * kp_, most)", "(integral_ + error * kp_)"),
    ("motor.cpp", "value <= most && ", ""),
    ("motor.cpp", " && value >= -most", ""),
    ("motor.cpp", ", 0.9f * range", ""),
    ("motor.cpp", "isinf(settings.trip_current) ? 32767 : range", "32767"),
    ("motor.cpp", "  effort_ = 0;", ""),
    ("motor.cpp", "  integral_ = 0;", ""),
    ("motor.cpp", "if (!config::HAS_MOTOR[slot]) return false;", ""),
    ("motor.cpp", " && config::CURRENT_IS_SIGNED &&", " &&"),
    ("device.cpp", "if (armed && !driving) board::run_watchdog(true);", ""),
]  # fmt: skip
TESTS = """
import pathlib, sys, pytest
from drivers._sketch import sketch, toolchain
sketch.SOURCES = pathlib.Path(sys.argv[1])
toolchain.cache_folder = lambda: sketch.SOURCES.parent / "cache"
from tests.support.native import firmware
try:
    firmware()
except Exception:
    sys.exit(9)
files = ["tests/drivers/test_native.py", "tests/drivers/test_firmware.py"]
sys.exit(pytest.main([*files, "-xq", "-p", "no:cacheprovider", "-k", "firmware"]))
"""


def mutants():
    """Each statement of safety.cpp removed in turn, then each of BREAKS."""
    text = (sketch.SOURCES / "safety.cpp").read_text()
    for line in re.finditer(r"^ +(?!const |return |for )\w.*;", text, re.MULTILINE):
        yield "safety.cpp", line[0].strip(), text[: line.start()] + text[line.end() :]
    for name, old, new in BREAKS:
        text = (sketch.SOURCES / name).read_text()
        assert text.count(old) == 1, (name, old)
        yield name, old, text.replace(old, new)


def run_tests(name=None, text=""):
    with tempfile.TemporaryDirectory() as folder:
        sources = shutil.copytree(sketch.SOURCES, Path(folder) / "firmware")
        if name:
            (sources / name).write_text(text)
        command = [sys.executable, "-c", TESTS, sources]
        return subprocess.run(command, cwd=ROOT, capture_output=True).returncode


def mutation():
    assert run_tests() == 0, "the tests fail with nothing broken"
    broken, caught = list(mutants()), 0
    for name, what, text in broken:
        status = run_tests(name, text)
        caught += status == 1
        if status != 1:
            print(
                f"  {'no test fails' if status == 0 else 'did not run'}: {name}: {what}", flush=True
            )
    met = verdict(caught == len(broken))
    print(f"broken safety checks that fail a test: {caught} of {len(broken)} (target all) {met}")


def main():
    hot_path()
    boards()
    if "--quick" not in sys.argv:
        mutation()


if __name__ == "__main__":
    main()
