"""The simulated plant behind a RoboClaw."""

import math
import struct

from drivers import _roboclaw as wire
from drivers._polled import TWIN
from drivers._roboclaw import Command, RoboClaw
from rig._file.bench import Bench
from sim._twin.drive import DriveTwin

_SET_DUTY_1, _SET_DUTY_2, _SPEEDS = 32, 33, 79  # which our driver does not use
_WRITES: dict[int, struct.Struct] = {
    Command.SET_TIMEOUT: wire.LAYOUTS[Command.SET_TIMEOUT],
    Command.SET_DUTIES: wire.LAYOUTS[Command.SET_DUTIES],
    _SET_DUTY_1: struct.Struct(">h"),
    _SET_DUTY_2: struct.Struct(">h"),
}
_ERRORS = 0xFFFF  # status bits that stop the motors


class RoboClawTwin(DriveTwin[RoboClaw]):
    """Any packet feeds its timeout, and the next duty restarts the motors after it."""

    driver = RoboClaw
    ramp = math.inf  # duty a second, as a stored default acceleration sets it
    most_current = math.inf  # A

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._slots = [i - 1 for i in self.keys._addresses(self.keys.ids, wire.IDS)]
        self._full, _ = self.keys.scales()
        self._resolutions = [bench.plant.resolution(j) for j in self.joints]

    def boot(self) -> None:
        self.status = 0
        self._timeout, self._heard, self._buffer = 0, -math.inf, b""
        self._targets, self._duties = [0, 0], [0.0, 0.0]

    def hear(self, data: bytes) -> bytes:
        if self.expired(self._heard, wire.GAP):
            self._buffer = b""
        self._buffer, self._heard, answers = self._buffer + data, self.plant.time, b""
        while len(self._buffer) >= 2:
            address, command = self._buffer[:2]
            if address != self.keys.address:
                self._buffer = self._buffer[1:]
                continue
            size = 2 + (_WRITES[command].size + 2 if command in _WRITES else 0)
            if len(self._buffer) < size:
                break
            packet, self._buffer = self._buffer[:size], self._buffer[size:]
            if command in _WRITES and wire.crc(packet[:-2]) == packet[-2:]:
                self._write(command, *_WRITES[command].unpack(packet[2:-2]))
                answers += wire.ACK
            elif (reply := self._read(command)) is not None:
                answers += reply + wire.crc(packet + reply)
        return answers

    def tick(self) -> bytes:
        step = self.ramp * self.period
        pairs = zip(self._duties, self._targets, strict=True)
        self._duties = [duty + max(-step, min(step, target - duty)) for duty, target in pairs]
        return super().tick()

    def regulate(self) -> list[float | None]:
        timed_out = self._timeout and self.expired(self._heard, self._timeout * wire.TIMEOUT_STEP)
        if timed_out or self.status & _ERRORS:
            self._targets, self._duties = [0, 0], [0.0, 0.0]
        elif self.ramp == math.inf:
            self._duties = [float(target) for target in self._targets]
        self.status &= ~sum(wire.CURRENT_LIMITED)
        if not any(self._duties):
            return [None for _ in self.joints]
        return [self._volts(j) if j in self._full else None for j in self.joints]

    def _volts(self, j: int) -> float:
        slot, motor = self._slots[j], self.bench.plant.joint[j].motor
        volts = self._duties[slot] / wire.FULL_DUTY * self._full[j]
        if motor and motor.resistance and motor.torque_constant:
            way = motor.sign * self.bench.plant.joint[j].encoder.sign
            emf = motor.torque_constant * motor.gear_ratio * way * self.state.v[j]
            if abs(volts - emf) > (most := self.most_current * motor.resistance):
                self.status |= wire.CURRENT_LIMITED[slot]
                return emf + math.copysign(most, volts - emf)
        return volts

    def _write(self, command: int, *values: int) -> None:
        if command == Command.SET_TIMEOUT:
            self._timeout = values[0]
            return
        first = 1 if command == _SET_DUTY_2 else 0
        self._targets[first : first + len(values)] = values
        self.note_command()

    def _read(self, command: int) -> bytes | None:
        def both(values: list[float], bits: int) -> list[int]:
            half, found = 2 ** (bits - 1), [0, 0]
            for slot, value in zip(self._slots, values, strict=True):
                found[slot] = (round(value) + half) % (2 * half) - half
            return found

        resolutions, values = self._resolutions, list[int]()
        match command:
            case Command.VERSION:
                return b"USB Roboclaw %s v4.2.8\n\0" % TWIN
            case Command.COUNTS:
                values = both([self.position(j) / resolutions[j] for j in self.joints], 32)
            case Command.CURRENTS:
                values = both([amperes * 100 for amperes in self.state.effort], 16)
            case Command.DUTIES:
                values = [round(duty) for duty in self._duties]
            case Command.SUPPLY:
                values = [min(round(self.supply * 10), 0xFFFF)]
            case Command.STATUS:
                values = [self.status]
            case Command.TIMEOUT:
                values = [self._timeout]
        if command == _SPEEDS:
            speeds = [self.state.v[j] / resolutions[j] for j in self.joints]
            return struct.pack(">2i", *both(speeds, 32))
        return wire.LAYOUTS[Command(command)].pack(*values) if values else None
