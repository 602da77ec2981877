"""Breaks each of the firmware's safety checks, one at a time, and sees that a test fails.

    python -m benchmarks.firmware_mutations avr|pico [WORD...]

Each mutant is built and run in that board's emulator. Words choose the mutants that hold them.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks.targets import verdict
from drivers._sketch import sketch, toolchain

# Each statement of safety.cpp is removed in turn. Here are words of the statement, and of the
# name of the test that should notice. That only saves time: every other test is tried after it.
LIKELY = {
    "NonFinite": "not_finite", "i >= joints": "only_two_joints", "check_joint(1": "travel_limits",
    "check_joint(0": "three_high", "overcurrent": "three_high", "travel": "travel_limits",
    "burst": "a_burst",
    "errors": "lost_encoder", "bridge_failed": "vnh5019_signals", "stop_line": "e_stop_turns",
    "!is_armed": "e_stop_that_was", "request.tick": "held_up", "request.token": "repeated_arm",
    "NO_TOKEN": "_arm_", ">= age": "before_arming", "newest": "link_delay",
    "latched": "fault_latches", "joints": "travel_limits", "": "watchdog_from_both",
}  # fmt: skip
# The checks elsewhere: the file, the text, what breaks it, and the likely test.
SHARED = [
    ("device.cpp", "safety::fresh(answers, tick) && ", "(safety::fresh(answers, tick), true) && ",
     "before_arming"),
    ("device.cpp", "tick) && safety::armed()", "tick)", "same_packet"),
    ("device.cpp", "if (safety::armed()) return reply(serial, Answer::Armed);", "", "its_settings"),
    ("device.cpp", "if (safety::armed()) return reply(header.serial, Answer::Armed);", "",
     "its_settings"),
    ("device.cpp", "if (!Motor::accepts(i, request.motor[i]))", "if (false)", "device_lacks"),
    ("device.cpp", "if (period < shortest)", "if (false)", "cannot_keep_is"),
    ("host.h", "return left_ == 0;", "return true;", "only_a_fresh"),
    ("device.cpp", "if (!streaming) return;", "", "before_a_hello"),
    ("device.cpp", "if (greeted) read", "read", "before_a_hello"),
    ("device.cpp", "stop();\n    reply", "reply", "stop_turns"),
    ("device.cpp", "stop();\n    greeted", "greeted", "new_connection"),
    ("device.cpp", " && due == 1", "", "falls_behind|cannot_keep_up"),
    ("device.cpp", "armed ? motor.drive() : motor.off()", "motor.drive()", "stop_turns"),
    ("device.cpp", "if (armed && !driving) board::run_watchdog(true);", "", "hardware_watchdog"),
    ("framing.h", " && crc_ == 0", "", "only_a_fresh"),
    ("motor.cpp", "regulated ? max_effort_ :", "regulated ? 32767 :", "both_limits"),
    ("motor.cpp", "max_effort_ : max_duty_", "max_effort_ : 32767", "clamps_an_effort"),
    ("motor.cpp", "within(emf + integral_ + error * ki_, most)", "emf + integral_ + error * ki_",
     "both_limits"),
    ("motor.cpp", "within(steady + error * kp_, most)", "(steady + error * kp_)", "both_limits"),
    ("motor.cpp", "value <= most && ", "", "clamps_an_effort"),
    ("motor.cpp", " && value >= -most", "", "clamps_an_effort"),
    ("motor.cpp", ", 0.9f * range", "", "sensor_can_see"),
    ("motor.cpp", "isinf(settings.trip_current) ? 32767 : range", "32767", "beyond_the_sensor"),
    ("motor.cpp", "  effort_ = 0;", "", "arming_again"),
    ("motor.cpp", "  integral_ = 0;", "", "starts_afresh"),
    ("motor.cpp", "if (!config::HAS_MOTOR[slot]) return false;", "", "not_built_for"),
    ("motor.cpp", " && config::CURRENT_IS_SIGNED &&", " &&", "without_a_signed"),
]  # fmt: skip
ONLY_PICO = [
    ("safety.cpp", "i < config::JOINTS; ++i) check", "i < 2; ++i) check", "200_000"),
    ("device.cpp", "joints > JOINTS || ", "", "more_joints"),
    ("device.cpp", " || options & ~OFFERED", "", "more_joints"),
    ("device.cpp", "if (!armed) sprung = false;", "", "ends_the_spring"),
    ("device.cpp", "    sprung = false;\n  } else", "  } else", "ends_the_spring"),
    ("device.cpp", "safety::check_spring(i, message.spring[i]);", "", "not_finite"),
    ("device.cpp", "Springs message;\n    if (!reader.take(message, shape) ||",
     "Springs message = {};\n    if ((reader.take(message, shape), false) ||", "ends_the_spring"),
    ("safety.cpp", " + least;", ";", "not_finite"),
    ("spring.h", "wanted < law.low ? law.low : ", "", "its_bounds"),
    ("spring.h", "wanted > law.high ? law.high : ", "", "its_bounds"),
    ("motor.cpp", "  applied = 0;", "", "ends_the_spring"),
    ("board_pico.cpp", "return due == 1 ? 1 : 2;", "return 1;", "falls_behind"),
    ("board_pico.cpp", "if (on) watchdog_enable(WATCHDOG_MS, false);", "", "hardware_watchdog"),
    ("board.h", "if (mode != OUTPUT) gpio_pull_up(pin);", "", "broken_e_stop"),
    ("encoder_pico.cpp", "errors = errors + 1;", "", "lost_encoder"),
]  # fmt: skip
OF_NO_USE = {"avr": ("NonFinite", "i >= joints"), "pico": ("burst",)}
FILES = [f"tests/drivers/test_{name}.py" for name in ("native", "firmware", "pico")]
CHOSEN = {"avr": "firmware and not pico and not family", "pico": "pico"}


def mutants(board):
    """The file, the words, the broken text and the likely test."""
    text = (sketch.SOURCES / "safety.cpp").read_text()
    for line in re.finditer(r"^ +(?!const |return |for )\w.*;", text, re.MULTILINE):
        if not any(words in line[0] for words in OF_NO_USE[board]):
            likely = next(test for words, test in LIKELY.items() if words in line[0])
            yield "safety.cpp", line[0].strip(), text[: line.start()] + text[line.end() :], likely
    for name, old, new, likely in SHARED + ONLY_PICO * (board == "pico"):
        text = (sketch.SOURCES / name).read_text()
        assert text.count(old) == 1, (name, old)
        yield name, old, text.replace(old, new), likely


class Mutations:
    """A pytest plugin."""

    def __init__(self, broken):
        self.broken, self.caught, self.failure, self.sound = broken, 0, None, set()

    def pytest_runtest_logreport(self, report):
        if report.failed or report.skipped:
            self.failure = str(report.longrepr)

    def first_failure(self, items):
        self.failure = None
        for item in items:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
            if self.failure:
                return item
        return None

    def is_caught(self, name, what, text, items):
        """By a test that passes once the source is whole again."""
        path = sketch.SOURCES / name
        whole = path.read_text()
        path.write_text(text)
        item = self.first_failure(items)
        path.write_text(whole)
        if item is None:
            return False
        if "did not build" in self.failure:
            print(f"Not measured. It did not build: {name}: {what}", flush=True)
            return False
        if item not in self.sound and self.first_failure([item]):
            print(f"Not measured. {item.nodeid} does not pass as it is.\n{self.failure}")
            return False
        self.sound.add(item)
        self.caught += 1
        return True

    def pytest_runtestloop(self, session):
        left = []
        for *mutant, likely in self.broken:
            if not self.is_caught(*mutant, [i for i in session.items if re.search(likely, i.name)]):
                print(f"  to be tried on every test: {mutant[0]}: {mutant[1]}", flush=True)
                left.append(mutant)
        print(f"  {self.caught} were caught by their likely tests", flush=True)
        for mutant in left:
            if not self.is_caught(*mutant, session.items):
                print(f"  no test fails: {mutant[0]}: {mutant[1]}", flush=True)
        return True


def main(board, *words):
    os.environ["EVERY_TEST_ON_THE_PICO"] = "1"
    broken = [m for m in mutants(board) if not words or any(word in m[1] for word in words)]
    plugin = Mutations(broken)
    with tempfile.TemporaryDirectory() as folder:
        from sim._firmware.pico import build  # noqa: F401  It finds its tools in the usual cache.

        sketch.SOURCES = shutil.copytree(sketch.SOURCES, Path(folder) / "firmware")
        toolchain.cache_folder = lambda: Path(folder) / "cache"
        quiet = ["-s", "-p", "no:terminal", "-p", "no:cacheprovider", "-p", "no:pytest-qt"]
        options = ["-o", "addopts=--import-mode=importlib", "-W", "ignore", "-k", CHOSEN[board]]
        pytest.main([*quiet, *options, *FILES], plugins=[plugin])
    met = verdict(plugin.caught == len(broken))
    print(f"{board}: broken checks that fail a test: {plugin.caught} of {len(broken)} {met}")


if __name__ == "__main__":
    main(*sys.argv[1:])
