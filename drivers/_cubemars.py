"""CubeMars (T-Motor) AK actuators in MIT mode, through an slcan adapter."""

import math
import re
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from drivers._polled import TWIN, Polled, Unwrapper, twin_watchdog
from drivers._wire.messages import Spring
from rig._device.driver import Device, Sample
from rig._file.parameters import parameter
from rig._safety.faults import Fault

IDS = range(1, 128)
ENABLE, DISABLE = (b"\xff" * 7 + bytes([last]) for last in (0xFC, 0xFD))
FRAME = re.compile(rb"t([0-7][0-9A-Fa-f]{2})([0-8])((?:[0-9A-Fa-f]{2})*)\r")

_STEPS = 0xFFF  # of a torque or a velocity
_POSITION = 12.5  # rad; the range of every model in the manual
_KP, _KD = 500.0, 5.0  # N m/rad and N m s/rad, at the top of their fields
_TWIN_RANGES = {"velocity_range": 50.0, "torque_range": 18.0}  # an AK80-9's
_QUIET = 0.03  # of the torque's range: more than this is not noise
_TRAILING = 0.003  # s for the replies after a first one to come
_DEAD = 0.1  # s for which a motor may give no torque at all
_FAULTS = {
    1: ("heat", "It is too hot."),
    2: ("current", "Its current is too high."),
    3: ("supply", "The voltage is too high. Braking may have fed the supply."),
    4: ("supply", "The voltage is too low."),
    5: ("encoder", ""),
    6: ("drive-error", "Its phase currents are out of balance."),
}


class Ranges(NamedTuple):
    """Each field spans plus and minus this. The motor cannot say what they are."""

    position: float
    velocity: float
    torque: float


def value(code: int, limit: float, steps: int = _STEPS) -> float:
    return (2 * code / steps - 1) * limit


def torque_frame(torque: float, limit: float) -> bytes:
    """Both gains are 0. Rounded towards zero, which itself lies between two codes."""
    exact = (max(-1.0, min(1.0, torque / limit)) + 1) * _STEPS / 2
    code = max(math.floor(exact), 0x800) if torque > 0 else min(math.ceil(exact), 0x7FF)
    return (0x7FFF_7FF_000_000_000 | code).to_bytes(8)


def spring_frame(spring: Spring, ranges: Ranges, q: float, v: float) -> bytes:
    """What the coarse fields lose of the spring's torque at this state goes into the last one."""

    def nearest(quantity: float, low: float, high: float, steps: int = _STEPS) -> tuple[int, float]:
        code = max(0, min(steps, round((quantity - low) / (high - low) * steps)))
        return code, low + code * (high - low) / steps

    codes, (target, speed, kp, kd) = zip(
        nearest(spring.target, -ranges.position, ranges.position, 0xFFFF),
        nearest(spring.speed, -ranges.velocity, ranges.velocity),
        nearest(spring.stiffness, 0.0, _KP),
        nearest(spring.damping, 0.0, _KD),
        strict=True,
    )
    rest = _torque_of(spring, q, v) - kp * (target - q) - kd * (speed - v)
    bits = sum(int(code) << shift for code, shift in zip(codes, (48, 36, 24, 12), strict=True))
    return (bits | nearest(rest, -ranges.torque, ranges.torque)[0]).to_bytes(8)


def _torque_of(spring: Spring, q: float, v: float) -> float:
    pull = spring.stiffness * (spring.target - q) + spring.damping * (spring.speed - v)
    return spring.feed_forward + pull


def state(data: bytes, ranges: Ranges) -> tuple[float, float, float]:
    """The position, velocity and torque in a reply."""
    bits = int.from_bytes(data[1:6])
    position = value(bits >> 24, ranges.position, 0xFFFF)
    return (
        position,
        value(bits >> 12 & _STEPS, ranges.velocity),
        value(bits & _STEPS, ranges.torque),
    )


def line(address: int, data: bytes) -> bytes:
    return b"t%03X%d%s\r" % (address, len(data), data.hex().upper().encode())


class CubeMars(Polled):
    """The manual promises a reply to "enable", and to a command once enabled, and to no other.

    So a poll repeats the last command, or else enables the motor at zero and disables it at once.
    """

    modes: ClassVar[tuple[str, ...]] = ("torque",)
    spring_bounds = "none"
    _name = "CubeMars motor"
    _silence = "Check its power, the CAN cable and its termination, driver.ids, and MIT mode."
    _reports_watchdog = False
    _answer_share = 1.0

    ids: list[int] | None = parameter(None, doc="Each joint's CAN id. By default they count from 1")
    position_range: np.ndarray = parameter(
        _POSITION, unit="rad", min=1, doc="The full scale of a position in the motor's frames"
    )
    velocity_range: np.ndarray | None = parameter(
        None, unit="rad/s", min=1, doc="The full scale of a speed, which the motor cannot report"
    )
    torque_range: np.ndarray | None = parameter(
        None, unit="N m", min=0.01, doc="The full scale of a torque, which the motor cannot report"
    )

    def ranges(self, j: int) -> Ranges:
        """Where the rig file gives none, those of the twin."""
        given = {"position_range": _POSITION} | _TWIN_RANGES
        for name in given:
            if (limits := getattr(self, name)) is not None:
                given[name] = float(limits[j] if np.ndim(limits) else limits)
        return Ranges(*given.values())

    def _greet(self) -> Device:
        self._ids = self._addresses(self.ids, IDS)
        self._scales = [self._gearing(j, at_output=True) for j in self._joints]
        self._ranges = [self.ranges(j) for j in self._joints]
        self._positions = [Unwrapper(2 * ranges.position) for ranges in self._ranges]
        self._states = [(0.0, 0.0) for _ in self._joints]  # at the output, as last read
        if self._on_board:
            self._refuse_opposed_signs()
        # Open at 1 Mbit/s and ask for the adapter's serial number, which not all of them give.
        # That comes before the motors' replies, if at all.
        opening = b"\rC\rS8\rO\rN\r" + self._lines(self._clearing())
        self._answers = [1 for _ in self._joints]  # to an enable and a disable together
        self._talk.ask(opening, partial(self._parse, self._answers))
        heard = self._talk.heard
        self._let_replies_end()
        self._ask([[ENABLE, DISABLE] for _ in self._joints], self._answers)
        replies = self._replies(self._talk.heard + self._let_replies_end())
        self._answers = [min(len(replies[i]), 2) for i in self._ids]
        simulated = b"N" + TWIN in heard
        missing = [name for name in _TWIN_RANGES if getattr(self, name) is None]
        if missing and not simulated:
            example = " and ".join(f"{name} = {_TWIN_RANGES[name]:g}" for name in missing)
            raise self.bench._error(
                f"driver.{missing[0]}",
                "is missing, and the motor cannot report it. It differs by model and firmware, so "
                f"take it from the manual. For an AK80-9, add {example} to [driver].",
            )
        return Device(
            f"CubeMars AK{' twin' * simulated}",
            simulated=simulated,
            watchdog=twin_watchdog(heard),
            measures_velocity=True,
            measures_effort=True,
        )

    def _enable(self) -> None:
        # On being enabled, a motor resumes its last command. `stop` has just made that zero.
        zeros = self._frames()
        starts = [[ENABLE, *zeros[j]] if j in self._motors else [] for j in self._joints]
        self._ask(starts, [len(frames) for frames in starts])
        self.clock.sleep_until(self.clock.now() + min(0.002, self._watchdog / 4))
        replies = self._read(self._motors)
        for j in self._motors:
            self._check(j, replies[j])
            torque = state(replies[j], self._ranges[j])[2]
            if abs(torque) > _QUIET * self._ranges[j].torque:
                problem = f"The motor gives {torque:.3g} N m when it is told to give none."
                raise Fault("drive-error", problem, joint=j + 1)
        if self._on_board:
            self._refuse_wrapped([state(replies[j], self._ranges[j])[0] for j in self._motors])
        self._alive = [self.clock.now() for _ in self._joints]

    def _refuse_wrapped(self, positions: list[float]) -> None:
        """A motor that turned past its range before we connected reads whole spans from where its
        own loop takes it to be. The softest spring to its reading shows that, in a brief pull."""
        frames: list[list[bytes]] = [[] for _ in self._joints]
        for j, q in zip(self._motors, positions, strict=True):
            softest = Spring(q, 0.0, _KP / _STEPS, 0.0, 0.0, -math.inf, math.inf)
            frames[j] = [spring_frame(softest, self._ranges[j], q, 0.0)]
        self._ask(frames, [len(each) for each in frames])
        self.clock.sleep_until(self.clock.now() + min(0.002, self._watchdog / 4))
        replies = self._read(self._motors)
        for j in self._motors:
            ranges = self._ranges[j]
            if abs(state(replies[j], ranges)[2]) > ranges.position * _KP / _STEPS:
                raise self._beyond_range(j)

    def _beyond_range(self, j: int) -> Fault:
        return Fault(
            "travel",
            f"With driver.on_board, a CubeMars must stay within {self._ranges[j].position:g} rad "
            "of its own zero. Turn it back, or switch it off and on.",
            joint=j + 1,
        )

    def _poll(self) -> Sample:
        replies = self._read(self._motors if self._armed else [])
        q, v, effort, limited = [], [], [], []
        for j, scale in enumerate(self._scales):
            position, velocity, torque = state(replies[j], self._ranges[j])
            position = self._positions[j](position)
            self._states[j] = position, velocity
            q.append(position / scale)
            v.append(velocity / scale)
            effort.append(torque * scale)
            driven = self._armed and j in self._motors
            if driven:
                self._check(j, replies[j])
            if driven and self._springs:
                if abs(position) > self._ranges[j].position:
                    raise self._beyond_range(j)
                self._effort[j] = scale * _torque_of(self._at_output(j), position, velocity)
            limited.append(driven and self._falls_short(j, torque))
        return Sample(0.0, q, v, effort, limited)

    def _falls_short(self, j: int, torque: float) -> bool:
        """The protocol has no flags: a limit, or a restart, shows only in the torque."""
        limit, sent, now = (
            self._ranges[j].torque,
            self._effort[j] / self._scales[j],
            self.clock.now(),
        )
        step = 2 * limit / _STEPS
        if abs(torque) > step or abs(sent) < 4 * step:
            self._alive[j] = now
        elif now - self._alive[j] > _DEAD:
            raise Fault("device-reset", "The motor answers, but gives no torque.", joint=j + 1)
        shortfall = abs(sent) - torque * math.copysign(1, sent)
        return abs(sent) > limit or shortfall > 0.1 * abs(sent) + _QUIET * limit / 3

    def _command(self) -> None:
        frames = self._frames()
        self._talk.tell(self._lines(frames), partial(self._parse, [len(f) for f in frames]))

    def _disable(self) -> None:
        self._talk.tell(self._lines([[*zero, DISABLE] for zero in self._frames()]))
        self._ask(self._clearing(), [1 for _ in self._joints])
        self._talk.tell(self._lines([[DISABLE] for _ in self._joints]))  # nothing confirms it
        self._let_replies_end()

    def _frames(self) -> list[list[bytes]]:
        """Each motor's command. Never all zeros, which would be full torque backwards."""
        return [[self._frame(j)] if j in self._motors else [] for j in self._joints]

    def _frame(self, j: int) -> bytes:
        if self._springs and any((spring := self._at_output(j))[2:4]):
            return spring_frame(spring, self._ranges[j], *self._states[j])
        return torque_frame(self._effort[j] / self._scales[j], self._ranges[j].torque)

    def _clearing(self) -> list[list[bytes]]:
        """Leaves each motor disabled with a zero command, which it may take only while enabled."""
        zeros = (torque_frame(0.0, ranges.torque) for ranges in self._ranges)
        return [[zero, ENABLE, zero, DISABLE] for zero in zeros]

    def _read(self, enabled: list[int]) -> list[bytes]:
        frames = [f if j in enabled else [ENABLE, DISABLE] for j, f in enumerate(self._frames())]
        return self._ask(frames, [1 if j in enabled else self._answers[j] for j in self._joints])

    def _let_replies_end(self) -> bytes:
        """Or else one that was not counted on would pass for the answer to the next question."""
        self.clock.sleep_until(self.clock.now() + _TRAILING)
        return self.link.read(self.clock.now())

    def _lines(self, frames: list[list[bytes]]) -> bytes:
        pairs = zip(self._ids, frames, strict=True)
        return b"".join(line(address, frame) for address, each in pairs for frame in each)

    def _ask(self, frames: list[list[bytes]], counts: list[int]) -> list[bytes]:
        return self._talk.ask(self._lines(frames), partial(self._parse, counts))

    def _parse(self, counts: list[int], heard: bytes) -> list[bytes] | None:
        """Each motor's last reply, once it has given so many."""
        found = self._replies(heard)
        if any(len(found[i]) < count for i, count in zip(self._ids, counts, strict=True)):
            return None
        return [found[i][-1] if found[i] else b"" for i in self._ids]

    def _replies(self, heard: bytes) -> dict[int, list[bytes]]:
        """By motor, which a reply's first byte names: the CAN id varies by firmware."""
        found: dict[int, list[bytes]] = {i: [] for i in self._ids}
        for address, length, text in FRAME.findall(heard):
            size = int(length)
            if size >= 6 and len(text) in (2 * size, 2 * size + 4):  # some adapters add a time
                data = bytes.fromhex(text[: 2 * size].decode())
                if data[0] in found and int(address, 16) in (0, data[0]):
                    found[data[0]].append(data)
        return found

    def _check(self, j: int, reply: bytes) -> None:
        if len(reply) == 8 and (code := reply[7]):
            name, words = _FAULTS.get(code, ("drive-error", ""))
            raise Fault(name, f"CubeMars error {code}. {words}".rstrip(), joint=j + 1)
