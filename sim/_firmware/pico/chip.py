"""An emulated Pico, as seen from its pins. It has the calls of the Arduino's `Chip`."""

import atexit
import itertools
import json
import os
import subprocess
import threading
import weakref
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from sim._firmware.pico.build import TOOLS

_FIRST_ANALOG = 26
_NS = 1e-9


class _Harness:
    """One process serves every chip, since it runs several times faster once it is warm."""

    def __init__(self) -> None:
        command = ["node", str(Path(__file__).with_name("harness.mjs")), str(TOOLS)]
        # In a session of its own, so that Ctrl-C is left to us. It ends with its input.
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._turn = threading.Lock()
        self.numbers, self.closed = itertools.count(), list[int]()
        atexit.register(self._child.communicate)

    def ask(self, number: int, calls: list[tuple]) -> Any:
        assert self._child.stdin and self._child.stdout
        with self._turn:
            closed = [self.closed.pop() for _ in range(len(self.closed))]
            self._child.stdin.write(json.dumps([number, closed, calls]).encode() + b"\n")
            self._child.stdin.flush()
            answer = json.loads(self._child.stdout.readline() or '{"error": "node has ended"}')
        if "error" in answer:
            raise RuntimeError(f"The firmware crashed in the emulator: {answer['error']}")
        return answer.get("result")


@cache
def _harness(process: int) -> _Harness:
    """A forked process must not share its parent's."""
    return _Harness()


class Pico:
    """Its clock moves only in `run`. Other calls wait until then, to go in one exchange."""

    frequency = 125_000_000  # Hz
    in_bootloader = False  # the boot ROM is not emulated

    def __init__(self, image: Path, outputs: Iterable[str]) -> None:
        self._harness = harness = _harness(os.getpid())
        self._number = next(harness.numbers)
        weakref.finalize(self, harness.closed.append, self._number)
        self._calls: list[tuple] = [("open", str(image))]
        self._duties = dict.fromkeys(outputs, 0.0)
        self._outputs = [_number(pin) for pin in self._duties]
        self.awake = 0.0  # s for which the processor has not slept
        self.sent_at = 0.0  # s, at which the last run's first byte went

    def run(self, cycles: int, *counts: int) -> bytes:
        """Run while the encoders turn evenly to these counts, and return what was sent."""
        span = cycles * 10**9 // self.frequency
        sent, sent_at, awake, duties = self._ask("run", span, counts, self._outputs)
        self.sent_at, self.awake = (sent_at or 0) * _NS, awake * _NS
        self._duties = dict(zip(self._duties, duties, strict=True))
        return bytes.fromhex(sent)

    def send(self, data: bytes) -> None:
        self._calls.append(("send", data.hex()))

    def set(self, pin: str, level: bool | None) -> None:
        """None leaves it to float."""
        self._calls.append(("set", _number(pin), level))

    def set_volts(self, pin: str, volts: float) -> None:
        self._calls.append(("setVolts", int(pin[2:]) - _FIRST_ANALOG, volts))

    def wire_encoder(self, slot: int, *lines: str | None) -> None:
        self._calls.append(("wireEncoder", slot, *map(_number, lines)))

    def place_index(self, slot: int, count: int) -> None:
        self._calls.append(("placeIndex", slot, count))

    def skip_edge(self, slot: int) -> None:
        self._calls.append(("skipEdge", slot))

    def wire_part(self, part: str, *pins: str) -> None:
        self._calls.append(("wirePart", part, *map(_number, pins)))

    def load(self, part: str, bits: int) -> None:
        self._calls.append(("load", part, bits))

    def unplug(self, part: str) -> None:
        self._calls.append(("unplug", part))

    def high(self, pin: str) -> bool:
        return self._duties[pin] == 1

    def duty(self, pin: str) -> float:
        return self._duties[pin]

    def timing(self, pwm: str, analog: str) -> tuple[float, float]:
        """s: the PWM's period, and from the middle of its pulse to when the input was held."""
        period, late = self._ask("timing", _number(pwm), int(analog[2:]) - _FIRST_ANALOG)
        return period * _NS, late * _NS

    def reset(self, cause: int) -> None:
        """Each cause but its own watchdog looks the same to the firmware."""
        self._calls.append(("reset",))
        self._duties = dict.fromkeys(self._duties, 0.0)

    def hang(self) -> None:
        self._calls.append(("hang",))

    def slow(self, times: float) -> None:
        """Make each instruction take so many times as long."""
        self._calls.append(("slow", times))

    def _ask(self, *call: object) -> Any:
        calls, self._calls = [*self._calls, call], []
        return self._harness.ask(self._number, calls)


def _number(pin: str | None) -> int | None:
    return None if pin is None else int(pin.removeprefix("GP"))
