"""Faults on demand, around any twin: of its bytes, its cable, its wiring and its supply."""

import collections
import math
import random
import re
from collections.abc import Iterable
from typing import NamedTuple

from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._file.units import to_si
from sim._twin.twin import Twin

JUMP = 0.5  # rad or m
_BANNER = b"\xfe\x80\x00\x1c boot v1.0\r\nReady\r\n"
_INSTANT = 1e-9  # s
_LONGEST = 60.0  # s, of a delay, a batch or a boot

# Each kind's value: what it is, and its default.
KINDS = {
    "drop": ("share", 0.01),
    "corrupt": ("share", 0.01),
    "repeat": ("share", 0.01),
    "delay": ("time", 0.016),
    "batch": ("time", 0.016),
    "boot": ("time", 2.0),
    "reboot": (None, 0.0),
    "unplug": (None, 0.0),
    "reverse-motor": ("joint", 1),
    "reverse-encoder": ("joint", 1),
    "stall-encoder": ("joint", 1),
    "jump-encoder": ("joint", 1),
    "sag": ("share", 0.5),
}
_SUDDEN = ("reboot", "unplug", "jump-encoder")  # unless told when, these come 1 s into the run


class Injection(NamedTuple):
    kind: str
    value: float
    time: float | None  # s after the motors were first enabled; None: from the start


def _kind(text: str) -> str:
    return re.split("[=@]", text)[0].strip().lower().replace("_", "-")


def parse(text: str, bench: Bench) -> Injection:
    """Read KIND[=VALUE][@TIME]."""
    head, timed, when = text.partition("@")
    (_, given, figure), kind = head.partition("="), _kind(text)
    try:
        if kind not in KINDS:
            raise ValueError(f"is not a known fault. {suggest(kind, KINDS)}")
        meaning, value = KINDS[kind]
        if given:
            value = _value(meaning, figure, len(bench._drives))
        time = to_si(when, "s") if timed else 1.0 if kind in _SUDDEN else None
        if time is not None and not 0 <= time < math.inf:
            raise ValueError("its time must be 0 s or more.")
    except ValueError as error:
        raise RigError(f"--fault {text}: {error}") from None
    return Injection(kind, value, time)


def _value(meaning: str | None, text: str, joints: int) -> float:
    if meaning is None:
        raise ValueError("takes no value. Give its time after an @.")
    value = to_si(text, "s" if meaning == "time" else "")
    if meaning == "joint" and value not in range(1, joints + 1):
        raise ValueError(f"there is no such joint. Give a number from 1 to {joints}.")
    if meaning == "share" and not 0 <= value <= 1:
        raise ValueError("needs a fraction from 0 to 1.")
    if meaning == "time" and not 0 <= value <= _LONGEST:
        raise ValueError(f"needs a time from 0 to {_LONGEST:g} s, such as 16ms.")
    return value


class FaultyTwin(Twin):
    """Bytes are dropped and corrupted both ways. Only the device's are repeated or held back."""

    def __init__(self, twin: Twin, faults: Iterable[str] = ()) -> None:
        self.twin, self.bench, self.plant = twin, twin.bench, twin.plant
        self.period, self._others = twin.period, twin._others
        self.random = random.Random(twin.bench.sim.seed)
        self._time = 0.0
        self._enabled_at = self._greeted_at = math.inf
        self._link = dict.fromkeys(("drop", "corrupt", "repeat", "delay", "batch", "boot"), 0.0)
        self._held: collections.deque[tuple[float, bytes]] = collections.deque()
        self._last = b""  # the bytes that may be repeated
        self._waiting: list[Injection] = []
        for fault in faults:
            self.inject(fault)

    def inject(self, text: str) -> None:
        """Add a fault. One whose time has passed begins at the next tick.

        It is of the first device's port, unless it begins with another's number, as in `2:drop`.
        """
        number, colon, rest = text.partition(":")
        if colon and number.strip() != "1":
            self._other(number, text).inject(rest)
            return
        fault = parse(rest if colon else text, self.bench)
        if fault.time is None:
            self._begin(fault)
        else:
            self._waiting.append(fault)

    def receive(self, data: bytes) -> bytes:
        self._greeted_at = min(self._greeted_at, self._time)
        if self._link["boot"] or not self.plugged:
            return b""
        return self._send(self.twin.receive(self._damaged(data)))

    def tick(self) -> bytes:
        if self.plant.enabled:
            self._enabled_at = min(self._enabled_at, self._time)
        for fault in self._waiting[:]:
            if self._time - self._enabled_at >= (fault.time or 0.0) - _INSTANT:
                self._waiting.remove(fault)
                self._begin(fault)
        self._time += self.period
        data = self.twin.tick()
        self.period = self.twin.period
        if self._link["boot"]:
            if self._time < self._greeted_at + self._link["boot"]:
                return b""
            self._link["boot"], data = 0.0, _BANNER
        return self._send(data) if self.plugged else b""

    def reboot(self) -> None:
        self.twin.reboot()

    def close(self) -> None:
        self.twin.close()

    def _other(self, number: str, text: str) -> "FaultyTwin":
        cables = {str(k): cable for k, cable in enumerate(self._others, 2)}
        if not (cable := cables.get(number.strip())):
            problem = f"there is no such device. Give a number from 1 to {len(cables) + 1}."
            raise RigError(f"--fault {text}: {problem}")
        if KINDS.get(_kind(text.partition(":")[2]), (None,))[0] == "joint":
            raise RigError(f"--fault {text}: names a joint, so it needs no device. Remove that.")
        if not isinstance(cable.twin, FaultyTwin):
            cable.twin = FaultyTwin(cable.twin)
            cable.twin.random = self.random
        return cable.twin

    def _begin(self, fault: Injection) -> None:
        plant, j = self.plant, int(fault.value) - 1
        match fault.kind:
            case "reboot":
                self.reboot()
            case "unplug":
                self.plugged = False
            case "reverse-motor":
                plant.drives.model.joint[j].motor_sign *= -1
            case "reverse-encoder":
                plant.drives.model.joint[j].encoder_sign *= -1
            case "stall-encoder":
                plant.stalled[j] = plant.sense().q[j] - plant.slipped.get(j, 0.0)
            case "jump-encoder":
                plant.slipped[j] = plant.slipped.get(j, 0.0) + JUMP
            case "sag":
                plant.set_supply(max(fault.value, 1e-6))
            case kind:
                self._link[kind] = fault.value

    def _damaged(self, data: bytes) -> bytes:
        chance, drop, corrupt = self.random.random, self._link["drop"], self._link["corrupt"]
        if not (drop or corrupt):
            return data
        kept = (byte for byte in data if chance() >= drop)
        return bytes(b ^ 1 << self.random.randrange(8) if chance() < corrupt else b for b in kept)

    def _send(self, data: bytes) -> bytes:
        """Put bytes on their way to the host, and return those that are due."""
        link = self._link
        if data:
            again = self._last if self.random.random() < link["repeat"] else b""
            due = self._time + link["delay"]
            if link["batch"]:
                due = math.ceil(due / link["batch"] - _INSTANT) * link["batch"]
            self._held.append((due, self._damaged(again + data)))
            self._last = data
        sent = b""
        while self._held and self._held[0][0] <= self._time + _INSTANT:
            sent += self._held.popleft()[1]
        return sent
