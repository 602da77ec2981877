"""The simulated plant behind CubeMars AK actuators and their slcan adapter."""

import re
from dataclasses import dataclass

from drivers._cubemars import CubeMars
from rig._file.bench import Bench
from sim._twin.drive import DriveTwin, Spring

# From the maker's driver manual, version 1.0.8.
_ENTER, _EXIT, _SET_ZERO = (bytes.fromhex("FFFFFFFFFFFFFF" + end) for end in ("FC", "FD", "FE"))
_FRAME = re.compile(rb"t([0-9A-Fa-f]{3})8([0-9A-Fa-f]{16})")
_KP, _KD = 500, 5  # at the top of their fields


@dataclass
class Actuator:
    enabled: bool = False
    command: bytes | None = None  # it outlasts being disabled
    heard: float = 0.0  # s
    error: int = 0


class CubeMarsTwin(DriveTwin[CubeMars]):
    """Like a CANable, the adapter acknowledges nothing. A timeout only drops the command."""

    driver = CubeMars
    counts_from_start = False
    always_answers = False  # as some firmware does, which also takes commands while disabled

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.ranges = [self.keys.ranges(j) for j in self.joints]
        self._ids = self.keys._addresses(self.keys.ids, range(1, 128))
        self._scales = [self.keys._gearing(j, at_output=True) for j in self.joints]
        self._timeout, self._name = self.assumed_watchdog()
        self._open, self._bitrate = False, b""

    def boot(self) -> None:
        self.actuators = [Actuator() for _ in self.joints]

    def hear(self, data: bytes) -> bytes:
        answers = b""
        for line in self.lines(data):
            frame = _FRAME.fullmatch(line)
            if line in (b"O", b"C"):
                self._open = line == b"O"
            elif line.startswith(b"S") and not self._open:
                self._bitrate = line
            elif line == b"N":
                answers += b"N%s\r" % self._name
            elif frame and self._open and self._bitrate == b"S8":
                address = int(frame[1], 16)
                if address in self._ids:
                    answers += self._execute(self._ids.index(address), frame[2])
        return answers

    def regulate(self) -> list[float | Spring | None]:
        return [self._torque(j, actuator) for j, actuator in enumerate(self.actuators)]

    def _execute(self, j: int, text: bytes) -> bytes:
        actuator, data = self.actuators[j], bytes.fromhex(text.decode())
        actuator.heard = self.plant.time
        if data in (_ENTER, _EXIT):
            actuator.enabled = data == _ENTER
        if not (actuator.enabled or self.always_answers):
            return b""
        if data == _SET_ZERO:
            self.origin[j] = self.state.q[j]
        elif data not in (_ENTER, _EXIT):
            actuator.command = data
        ranges, scale = self.ranges[j], self._scales[j]
        span = ranges.position
        position = (self.position(j) * scale + span) % (2 * span) - span
        torque = self.state.effort[j] / scale if actuator.enabled and self.plant.enabled else 0.0
        bits = _code(position, span, 0xFFFF) << 24 | _code(torque, ranges.torque)
        bits |= _code(self.state.v[j] * scale, ranges.velocity) << 12
        # An actuator that has an error to give is of the firmware that adds two bytes.
        tail = bytes([65, actuator.error]) if actuator.error else b""
        reply = bytes([self._ids[j]]) + bits.to_bytes(5) + tail
        return f"t000{len(reply)}{reply.hex().upper()}\r".encode()

    def _torque(self, j: int, actuator: Actuator) -> float | Spring | None:
        if actuator.enabled and self.expired(actuator.heard, self._timeout):
            actuator.command = None
        if actuator.command is None or actuator.error or not actuator.enabled:
            return None
        bits, ranges, scale = int.from_bytes(actuator.command), self.ranges[j], self._scales[j]
        speed, kp, kd, torque = (bits >> shift & 0xFFF for shift in (36, 24, 12, 0))
        offset, most = _value(torque, ranges.torque) * scale, ranges.torque * scale
        if not (kp or kd):
            return offset
        target = self.origin[j] + _value(bits >> 48, ranges.position, 0xFFFF) / scale
        gains = _KP * kp / 0xFFF * scale**2, _KD * kd / 0xFFF * scale**2
        return Spring(target, _value(speed, ranges.velocity) / scale, *gains, offset, -most, most)


def _value(code: int, limit: float, steps: int = 0xFFF) -> float:
    return code * 2 * limit / steps - limit


def _code(quantity: float, limit: float, steps: int = 0xFFF) -> int:
    return max(0, min(steps, round((quantity / limit + 1) * steps / 2)))
