"""The simulated plant behind moteus servos and their fdcanusb."""

import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from drivers._moteus import Moteus
from rig._file.bench import Bench
from sim._twin.drive import TWIN, DriveTwin, Spring

# From the maker's register and CAN references.
_MODE, _POSITION, _VELOCITY, _MEASURED = range(4)
_VOLTAGE, _TEMPERATURE, _CODE = range(0x0D, 0x10)
_TIMEOUT, _UPTIME, _VERSION, _SERIAL = 0x27, 0x70, 0x101, 0x120
_STOPPED, _FAULTED, _RUNNING, _TIMED_OUT = 0, 1, 10, 11
_WRITE, _READ, _REPLY, _NOP = 0x00, 0x10, 0x20, 0x50
_TYPES = "bhif"
_FRAME_SIZES = (*range(8), *range(8, 25, 4), 32, 48, 64)
_HALF_RANGE = 32768  # turns
_SEND = re.compile(rb"can send ([0-9A-Fa-f]{1,8}) ((?:[0-9A-Fa-f]{2}){1,64})((?: [BbFfRr]+)*) *")
_TARGET, _SPEED, _FEEDFORWARD, _KP_SCALE, _KD_SCALE, _MOST_TORQUE = range(0x20, 0x26)
_IGNORE_BOUNDS = 0x2D
_OUTSIDE_BOUNDS, _AT_CURRENT, _AT_TORQUE, _AT_BOUNDS = 39, 99, 102, 103
_FIRMWARE = 0x010100
_DEFAULT_TIMEOUT = 0.1  # s
_TO_CONSOLE, _FROM_CONSOLE, _POLL_CONSOLE = range(0x40, 0x43)

# What 1 stands for in an int8, an int16 and an int32.
_TURNS, _RATE, _TORQUE = (0.01, 1e-4, 1e-5), (0.1, 2.5e-4, 1e-5), (0.5, 0.01, 1e-3)
_SHARE = (1 / 127, 1 / 32767, 1 / 2147483647)
_STEPS = {
    **dict.fromkeys((_POSITION, _TARGET), _TURNS),
    **dict.fromkeys((_VELOCITY, _SPEED), _RATE),
    **dict.fromkeys((_MEASURED, _FEEDFORWARD, _MOST_TORQUE), _TORQUE),
    **dict.fromkeys((_KP_SCALE, _KD_SCALE), _SHARE),
    _VOLTAGE: (0.5, 0.1, 1e-3),
    _TEMPERATURE: (1.0, 0.1, 1e-3),
    _TIMEOUT: (0.01, 1e-3, 1e-6),
}
_LARGEST = (127, 32767, 2147483647)  # and one below the negative of each stands for NaN


@dataclass
class Servo:
    mode: int = _STOPPED
    code: int = 0
    command: dict[int, float] = field(default_factory=dict)  # by register
    commanded: float = 0.0  # s
    held: float = 0.0  # turns: the target when a command gives none
    typed: bytes = b""  # at its console, since the last whole line
    printed: bytes = b""  # and not yet fetched


class MoteusTwin(DriveTwin[Moteus]):
    """Like a servo's UART, it needs a checksum on every line once it has seen one."""

    driver = Moteus
    counts_from_start = False
    bounds = (-math.inf, math.inf)  # turns; from the factory, ±0.01
    most_torque = math.inf  # N m, at the drive's own current limit
    kp, kd = 4.0, 0.05  # N m a turn, and N m a turn/s
    uart = False  # put a checksum on replies from the start

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._ids = self.keys._addresses(self.keys.ids, range(1, 127))
        self._scales = [self.keys._gearing(j, at_output=True) for j in self.joints]
        self._sealing = False

    def boot(self) -> None:
        self.servos = [Servo() for _ in self.joints]

    def hear(self, data: bytes) -> bytes:
        answers = []
        for line in self.lines(data):
            text, star, check = line.partition(b"*")
            bare = text.rstrip() if star and check.upper() == _crc(text) else None
            self._sealing |= bare is not None
            sound = bare or not self._sealing
            replies = self._execute(bare or line) if sound else [b"ERR checksum"]
            answers += [_sealed(r) if self._sealing or self.uart else r for r in replies]
        return b"".join(answer + b"\r\n" for answer in answers)

    def regulate(self) -> list[float | Spring | None]:
        return [self._torque(j, servo) for j, servo in enumerate(self.servos)]

    def _execute(self, line: bytes) -> list[bytes]:
        if not (match := _SEND.fullmatch(line)):
            return [b"ERR unknown command"]
        source, target = divmod(int(match[1], 16), 0x100)
        if target not in self._ids:
            return [b"OK"]
        j, data = self._ids.index(target), bytes.fromhex(match[2].decode())
        streams = len(data) > 2 and data[0] in (_TO_CONSOLE, _POLL_CONSOLE) and data[1] == 1
        reply = self._console(self.servos[j], data) if streams else self._serve(j, data)
        if not (reply and source & 0x80):
            return [b"OK"]
        size = min(size for size in _FRAME_SIZES if size >= len(reply))
        text = reply.ljust(size, bytes([_NOP])).hex().upper().encode()
        return [b"OK", b"rcv %X %s e B F" % (target << 8 | source & 0x7F, text)]

    def _console(self, servo: Servo, data: bytes) -> bytes:
        if data[0] == _POLL_CONSOLE:
            most = min(data[2], 61)
            text, servo.printed = servo.printed[:most], servo.printed[most:]
            return bytes([_FROM_CONSOLE, 1, len(text)]) + text
        *lines, servo.typed = (servo.typed + data[3 : 3 + data[2]]).split(b"\n")
        answers = {
            b"tel stop": b"OK",
            b"conf get servo.pid_position.kp": b"%f" % self.kp,
            b"conf get servo.pid_position.kd": b"%f" % self.kd,
        }
        for line in filter(None, lines):
            servo.printed += answers.get(line, b"ERR unknown command") + b"\r\n"
        return b""

    def _serve(self, j: int, data: bytes) -> bytes:
        """Reads are answered with the state from before the frame's command."""
        servo, mode = self.servos[j], None
        readable, runs = self._registers(j), list[tuple[int, int, list[float]]]()
        command, errors = servo.command, b""
        try:
            entries = list(_requests(data))
        except (ValueError, struct.error):
            return b""
        for action, kind, register, value in entries:
            if action == _WRITE and register == _MODE:
                mode, command = value, {}
            elif action == _WRITE:
                command[register] = _decoded(register, kind, value)
            elif action == _READ and register not in readable | command:
                errors += b"\x31" + _varuint(register) + b"\x01"
            elif action == _READ:
                if not runs or runs[-1][:2] != (kind, register - len(runs[-1][2])):
                    runs.append((kind, register, []))
                runs[-1][2].append(_encoded(register, kind, (command | readable)[register]))
        if mode is not None:
            servo.command, servo.commanded = command, self.plant.time
            self._enter(j, mode)
        return (b"".join(_subframe(*run) for run in runs) + errors)[:64]

    def _enter(self, j: int, mode: float) -> None:
        servo = self.servos[j]
        if mode == _STOPPED:
            servo.mode = servo.code = 0
        elif mode == _RUNNING and servo.mode == _STOPPED:
            servo.mode, servo.held = _RUNNING, self._turns(j)
            if self._outside(j):
                servo.mode, servo.code = _FAULTED, _OUTSIDE_BOUNDS

    def _turns(self, j: int) -> float:
        return self.position(j) * self._scales[j] / math.tau

    def _outside(self, j: int) -> bool:
        inside = self.bounds[0] <= self._turns(j) <= self.bounds[1]
        return not (inside or self.servos[j].command.get(_IGNORE_BOUNDS))

    def _registers(self, j: int) -> dict[int, float]:
        return {
            _MODE: self.servos[j].mode,
            _POSITION: (self._turns(j) + _HALF_RANGE) % (2 * _HALF_RANGE) - _HALF_RANGE,
            _VELOCITY: self.state.v[j] * self._scales[j] / math.tau,
            _MEASURED: self.state.effort[j] / self._scales[j],
            _VOLTAGE: self.supply,
            _TEMPERATURE: 25.0,
            _CODE: self.servos[j].code,
            _UPTIME: int(self.uptime * 1e3) % 2**31,
            _VERSION: _FIRMWARE,
            **dict(enumerate(struct.unpack_from("<3i", TWIN), _SERIAL)),
        }

    def _torque(self, j: int, servo: Servo) -> float | Spring | None:
        get = servo.command.get
        timeout = get(_TIMEOUT) or _DEFAULT_TIMEOUT  # NaN never expires
        if servo.mode == _RUNNING and self.expired(servo.commanded, timeout):
            servo.mode, servo.code = _TIMED_OUT, 0
        if servo.mode != _RUNNING:
            return None
        target, speed = get(_TARGET, 0.0), _or_zero(get(_SPEED, 0.0))
        moved = speed * (self.plant.time - servo.commanded + self.period / 2)
        ahead = (servo.held if math.isnan(target) else target + moved) - self._turns(j)
        error, scale = math.remainder(_or_zero(ahead), 2 * _HALF_RANGE), self._scales[j]
        kp, kd = self.kp * get(_KP_SCALE, 1.0), self.kd * get(_KD_SCALE, 1.0)
        turn, offset = math.tau / scale, get(_FEEDFORWARD, 0.0)
        torque = kp * error + kd * (speed - self.state.v[j] / turn) + offset
        closes, bound = (kp or kd) and math.isfinite(torque), math.inf
        torque, servo.code = _or_zero(torque), 0
        pushing_out = self._outside(j) and torque * (self._turns(j) - self.bounds[0]) > 0
        for code, most in (
            (_AT_TORQUE, get(_MOST_TORQUE, math.inf)),
            (_AT_CURRENT, self.most_torque),
            (_AT_BOUNDS, 0.0 if pushing_out else math.inf),
        ):
            bound = most if most < bound else bound  # NaN is no limit
            if abs(torque) > most:
                torque, servo.code = math.copysign(most, torque), code
        if not closes:
            return torque * scale
        torques = (scale * each for each in (kp / turn, kd / turn, offset, -bound, bound))
        return Spring(self.state.q[j] + error * turn, speed * turn, *torques)


def _crc(text: bytes) -> bytes:
    """The remainder of the text, times x^8, by x^8 + x^7 + x^4 + x^2 + x + 1."""
    rest = int.from_bytes(text) << 8
    while rest >> 8:
        rest ^= 0x197 << rest.bit_length() - 9
    return b"%02X" % rest


def _sealed(line: bytes) -> bytes:
    return line + b" *" + _crc(line + b" ")


def _requests(data: bytes) -> Iterator[tuple[int, int, int, float]]:
    """Each register that a frame writes or reads: the action, type, number and value."""
    frame = io.BytesIO(data)

    def number() -> int:
        (byte,) = frame.read(1)
        return byte if byte < 0x80 else byte - 0x80 + 0x80 * number()

    for (head,) in iter(lambda: frame.read(1), b""):
        if head == _NOP:
            continue
        action, kind, count = head & 0xF0, head // 4 % 4, head % 4 or number()
        if action not in (_WRITE, _READ) or count > 64:
            raise ValueError(head)
        first, layout = number(), struct.Struct("<" + _TYPES[kind])
        for register in range(first, first + count):
            value = layout.unpack(frame.read(layout.size))[0] if action == _WRITE else 0
            yield action, kind, register, value


def _or_zero(value: float) -> float:
    return value if math.isfinite(value) else 0.0


def _decoded(register: int, kind: int, value: float) -> float:
    if kind == 3 or register not in _STEPS:
        return value
    return math.nan if value < -_LARGEST[kind] else value * _STEPS[register][kind]


def _encoded(register: int, kind: int, value: float) -> float:
    if kind == 3:
        return value
    if not math.isfinite(value):
        return -_LARGEST[kind] - 1
    steps = round(value / _STEPS[register][kind] if register in _STEPS else value)
    return max(-_LARGEST[kind], min(_LARGEST[kind], steps))


def _varuint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varuint(value >> 7)


def _subframe(kind: int, first: int, values: list[float]) -> bytes:
    count, head = len(values), _REPLY | kind << 2
    start = bytes([head | count] if count < 4 else [head, count])
    return start + _varuint(first) + struct.pack(f"<{count}{_TYPES[kind]}", *values)
