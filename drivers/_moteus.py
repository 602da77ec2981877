"""mjbots moteus servos, through an fdcanusb or a servo's own UART."""

import contextlib
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import ClassVar

from drivers._polled import GREETING, TURN, TWIN, Polled, Unwrapper
from drivers._wire.messages import Spring
from rig._device.driver import Device, Sample
from rig._file.parameters import parameter
from rig._log.channel import Channel
from rig._safety.faults import Fault

MODE, POSITION, VELOCITY, TORQUE = 0x00, 0x01, 0x02, 0x03
VOLTAGE, TEMPERATURE, CODE = 0x0D, 0x0E, 0x0F
TIMEOUT, UPTIME, FIRMWARE, SERIAL = 0x27, 0x70, 0x101, 0x120
STOPPED, FAULTED, RUNNING, TIMED_OUT = 0, 1, 10, 11
WRITE, READ, REPLY, ERROR, PADDING = 0x00, 0x10, 0x20, 0x30, 0x50
TELL, TOLD, LISTEN = b"\x40\x01", b"\x41\x01", b"\x42\x01\x30"  # its console, on channel 1
TYPES = "bhif"  # by bits 2 and 3 of a subframe's first byte
TWIN_SERIAL = struct.unpack("<3i", TWIN[:12])
IDS = range(1, 127)
POSITIONS = 65536  # turns, after which the position starts over

STOP = bytes.fromhex("010000")
# Mode; position, velocity and torque as floats; voltage, temperature and code; milliseconds.
QUERY = bytes.fromhex("1100 1f01 170d 1970")
_STATE = frozenset((MODE, POSITION, VELOCITY, TORQUE, VOLTAGE, TEMPERATURE, CODE))
_IDENTIFY = bytes.fromhex("198102 1ba002")
_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)  # that CAN-FD can carry
_LIMITING = 96  # codes from here on are not faults
_CONSOLE_WAIT = 0.01  # s for the console to answer
_RECEIVED = re.compile(rb"rcv ([0-9A-Fa-f]+) ((?:[0-9A-Fa-f]{2})+)(?: .*)?")
_SEAL_WANTED = re.compile(rb"ERR.*checksum.*\n", re.IGNORECASE)

_FAULTS = {
    32: ("encoder", "It sensed no magnet while calibrating."),
    33: ("drive-error", "Its gate driver tripped, most often because the supply sagged."),
    34: ("supply", "The voltage is too high. Braking may have fed the supply."),
    35: ("encoder", "Its encoder senses no magnet."),
    36: ("drive-error", "It is not calibrated. Run moteus_tool --calibrate."),
    37: ("drive-error", "Its control cycle overran, which is a firmware error. Update it."),
    38: ("heat", "It is over its temperature limit."),
    39: ("travel", "It is outside its own bounds. Widen servopos.position_min and position_max."),
    40: ("supply", "The voltage is too low."),
    41: ("drive-error", "Its configuration changed while it ran."),
    42: ("encoder", "It has no valid encoder for commutation."),
    43: ("encoder", "It has no valid encoder for its output."),
    44: ("drive-error", "Its gate driver could not be enabled."),
    45: ("drive-error", "It was sent a stop position, by another program on the bus."),
    46: ("drive-error", "It failed a timing check of its own. Update its firmware."),
    47: ("drive-error", "servo.bemf_feedforward needs an acceleration limit. Set it to 0."),
    48: ("drive-error", "servopos.position_min or position_max is out of range."),
    49: ("drive-error", "Torque control holds no position. Set servo.fault_position_error to nan."),
    50: ("drive-error", "Torque control holds no speed. Set servo.fault_velocity_error to nan."),
}


def _crc_step(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ (0x97 if crc & 0x80 else 0)) & 0xFF
    return crc


_CRC = [_crc_step(byte) for byte in range(256)]


def sealed(line: bytes) -> bytes:
    """A line with its CRC-8."""
    crc = 0
    for byte in line + b" ":
        crc = _CRC[crc ^ byte]
    return b"%s *%02X" % (line, crc)


def unsealed(line: bytes) -> bytes | None:
    """A line without its CRC-8, or None if that is wrong or missing."""
    return line[:-4] if sealed(line[:-4]) == line[:-2] + line[-2:].upper() else None


def padded(data: bytes) -> bytes:
    """As hexadecimal text, at a length that CAN-FD can carry."""
    length = next(n for n in _LENGTHS if n >= len(data))
    return data.ljust(length, bytes([PADDING])).hex().upper().encode()


def torque_frame(torque: float, timeout: float) -> bytes:
    """Position mode with no target and all three gains scaled to 0 leaves only the torque."""
    fields = (b"\x01\x00\x0a\x0d\x20", math.nan, b"\x0f\x22", torque, 0, 0)
    return struct.pack("<5sf2s3f2sf2sf", *fields, b"\x0d\x27", timeout, b"\x0d\x2b", 0)


def spring_frame(spring: Spring, kp: float, kd: float, timeout: float) -> bytes:
    """In turns. The gains go as multiples of the servo's own `kp` and `kd`.

    Negative limits of speed and acceleration turn off its trajectory planner.
    """
    gains = spring.stiffness / kp, spring.damping / kd
    fields = spring.target, spring.speed, spring.feed_forward, *gains
    most = spring.high if spring.high < 1e38 else math.nan
    limits = b"\x0f\x27", timeout, -1, -1, b"\x0d\x2b", 0
    return struct.pack("<6s6f2s3f2sf", b"\x01\x00\x0a\x0c\x06\x20", *fields, most, *limits)


def subframes(data: bytes) -> Iterator[tuple[int, int, int, float]]:
    """The action, type, register and value of each entry. Raises ValueError if damaged."""
    at = 0

    def varuint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            byte, at = data[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    try:
        while at < len(data):
            head, at = data[at], at + 1
            action, kind = head & 0xF0, head >> 2 & 3
            if action == ERROR:
                yield action, 0, varuint(), varuint()
            elif action in (WRITE, READ, REPLY):
                count, first = head & 3 or varuint(), varuint()
                if count > _LENGTHS[-1]:
                    raise ValueError(count)
                values: Sequence[float] = [0] * count
                if action != READ:
                    layout = f"<{count}{TYPES[kind]}"
                    values = struct.unpack_from(layout, data, at)
                    at += struct.calcsize(layout)
                for i, value in enumerate(values):
                    yield action, kind, first + i, value
            elif head != PADDING:
                raise ValueError(head)
    except (IndexError, struct.error) as error:
        raise ValueError(data) from error


Registers = dict[int, float]


class Moteus(Polled):
    """Torque and position are at the servo's output, which must be the joint."""

    default_baud: ClassVar[int | None] = 921_600
    modes: ClassVar[tuple[str, ...]] = ("torque",)
    spring_bounds = "symmetric"
    _name = "moteus"
    _silence = "Check its power, the CAN cable and its termination, and driver.ids."

    ids: list[int] | None = parameter(None, doc="Each joint's CAN id. By default they count from 1")

    def _greet(self) -> Device:
        self._ids = self._addresses(self.ids, IDS)
        self._scales = [self._gearing(j, at_output=True) for j in self._joints]
        self._positions = [Unwrapper(POSITIONS) for _ in self._joints]
        self._uptimes: list[float | None] = [None for _ in self._joints]
        self._sealing = False
        wanted = self.bench.driver.watchdog
        trial = STOP + struct.pack("<2sf", b"\x0d\x27", wanted) + b"\x1d\x27" + _IDENTIFY
        found = self._ask([trial for _ in self._joints], frozenset((FIRMWARE,)))
        confirmed = all(math.isclose(s.get(TIMEOUT, 0), wanted, rel_tol=1e-6) for s in found)
        versions = {".".join(map(str, (int(s[FIRMWARE]) % 2**24).to_bytes(3))) for s in found}
        simulated = all(tuple(s.get(SERIAL + i) for i in range(3)) == TWIN_SERIAL for s in found)
        if self._on_board:
            self._refuse_opposed_signs()
            self._gains = {j: (self._gain(j, "kp"), self._gain(j, "kd")) for j in self._motors}
        temperatures = (Channel(f"drive_temperature{j + 1}", "degC") for j in self._joints)
        return Device(
            f"moteus{' twin' * simulated}, firmware {' and '.join(sorted(versions))}",
            simulated=simulated,
            watchdog=wanted if confirmed else None,
            measures_velocity=True,
            measures_effort=True,
            channels=(Channel("supply", "V"), *temperatures),
        )

    def _gain(self, j: int, name: str) -> float:
        """A setting of the servo's position loop, which only its console tells."""
        setting = f"servo.pid_position.{name}"
        self._console(j, b"\ntel stop\n")  # which a tool may have left on
        self._talk.allow(GREETING)
        while True:  # twice, since the console's lines have no checksum and may be lost
            first, second = (self._console(j, f"conf get {setting}\n".encode()) for _ in range(2))
            if first and first == second:
                break
        with contextlib.suppress(ValueError):
            if 0 < float(first) < math.inf:
                return float(first)
        raise self.bench._error(
            "driver.on_board",
            f"moteus {self._ids[j]} gives '{first.decode(errors='replace')}' for {setting}. The "
            "law's gains go as multiples of that, so set it above 0 in tview.",
        )

    def _console(self, j: int, command: bytes) -> bytes:
        """What the servo prints in answer, until it falls silent."""

        def parse(heard: bytes) -> bytes | None:
            data = self._frames(heard).get(self._ids[j] << 8, b"")
            return data[3 : 3 + data[2]] if data[:2] == TOLD and len(data) > 2 else None

        self._talk.tell(self._line(self._ids[j], TELL + bytes([len(command)]) + command))
        text = b""
        while True:
            self.clock.sleep_until(self.clock.now() + _CONSOLE_WAIT)
            if not (more := self._talk.ask(self._line(0x8000 | self._ids[j], LISTEN), parse)):
                return text.strip()
            text += more

    def _enable(self) -> None:
        def running() -> bool:
            found = self._states([self._frame(j) + QUERY for j in self._joints])
            for j in self._motors:
                if found[j][MODE] in (FAULTED, TIMED_OUT):
                    raise self._fault(j, found[j])
            return all(found[j][MODE] == RUNNING for j in self._motors)

        self._until(running)

    def _poll(self) -> Sample:
        found = self._states([QUERY for _ in self._joints])
        q, v, effort, limited = [], [], [], []
        for j, servo in enumerate(found):
            if self._armed and j in self._motors and servo[MODE] != RUNNING:
                raise self._fault(j, servo)
            q.append(self._positions[j](servo[POSITION]) * TURN / self._scales[j])
            v.append(servo[VELOCITY] * TURN / self._scales[j])
            effort.append(servo[TORQUE] * self._scales[j])
            limited.append(servo[CODE] >= _LIMITING)
        extra = [found[0][VOLTAGE] / 10, *(servo[TEMPERATURE] / 10 for servo in found)]
        return Sample(0.0, q, v, effort, limited, extra)

    def _command(self) -> None:
        self._talk.tell(b"".join(self._line(self._ids[j], self._frame(j)) for j in self._motors))

    def _disable(self) -> None:
        # A stop is itself zero torque. A torque frame before it would start a stopped servo.
        self._talk.tell(b"".join(self._line(servo, STOP) for servo in self._ids))
        frames = [STOP + QUERY for _ in self._joints]
        self._until(lambda: all(s[MODE] == STOPPED for s in self._ask(frames, _STATE)))

    def _frame(self, j: int) -> bytes:
        if j not in self._motors:
            return b""
        if not self._springs:
            return torque_frame(self._effort[j] / self._scales[j], self._watchdog)
        target, speed, stiffness, damping, *torques = self._at_output(j)
        # The servo moves its target on at `speed`, and ours is for the middle of the tick.
        turns = math.remainder((target - speed * self._period / 2) / TURN, POSITIONS)
        spring = Spring(turns, speed / TURN, stiffness * TURN, damping * TURN, *torques)
        return spring_frame(spring, *self._gains[j], self._watchdog)

    def _line(self, address: int, data: bytes) -> bytes:
        line = b"can send %04x %s BF" % (address, padded(data))
        return (sealed(line) if self._sealing else line) + b"\n"

    def _states(self, frames: list[bytes]) -> list[Registers]:
        found = self._ask(frames, _STATE)
        for j, servo in enumerate(found):
            before, self._uptimes[j] = self._uptimes[j], servo.get(UPTIME)
            if before is not None and (servo.get(UPTIME, before) - before) % 2**32 >= 2**31:
                raise Fault("device-reset", joint=j + 1)
        return found

    def _ask(self, frames: list[bytes], needed: frozenset[int]) -> list[Registers]:
        """One frame to each servo, and the registers in each one's reply."""

        def parse(heard: bytes) -> list[Registers] | None:
            replies = self._replies(heard) if heard.count(b"rcv") >= len(frames) else {}
            found = [replies.get(servo << 8, {}) for servo in self._ids]
            if not self._sealing and _SEAL_WANTED.search(heard):
                self._sealing = True
                return []  # ask again
            return found if all(needed <= servo.keys() for servo in found) else None

        while True:
            lines = (self._line(0x8000 | i, f) for i, f in zip(self._ids, frames, strict=True))
            if found := self._talk.ask(b"".join(lines), parse):
                return found

    def _replies(self, heard: bytes) -> dict[int, Registers]:
        replies = {}
        for address, data in self._frames(heard).items():
            with contextlib.suppress(ValueError):
                replies[address] = {r: x for a, _, r, x in subframes(data) if a == REPLY}
        return replies

    def _frames(self, heard: bytes) -> dict[int, bytes]:
        """By CAN id. A UART seals its lines, and from then on so do we."""
        frames = {}
        for line in heard.replace(b"\r", b"").split(b"\n")[:-1]:
            if self._sealing or b"*" in line:
                line = unsealed(line) or b""
                self._sealing |= bool(line)
            if match := _RECEIVED.fullmatch(line):
                frames[int(match[1], 16)] = bytes.fromhex(match[2].decode())
        return frames

    def _fault(self, j: int, servo: Registers) -> Fault:
        if servo[MODE] == TIMED_OUT:
            return self._timed_out()
        if servo[MODE] != FAULTED:
            problem = f"The moteus went to mode {servo[MODE]:g}. Is another program on the bus?"
            return Fault("drive-error", problem, joint=j + 1)
        name, words = _FAULTS.get(int(servo[CODE]), ("drive-error", ""))
        return Fault(name, f"moteus fault {servo[CODE]:g}. {words}".rstrip(), joint=j + 1)
