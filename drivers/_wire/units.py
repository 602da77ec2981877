"""Between SI at the joint and the numbers in a frame, for the host."""

import math
from collections.abc import Sequence

from drivers._wire import messages as wire
from drivers._wire.framing import frame
from drivers._wire.messages import Feature, Kind, Layout
from rig._device.driver import Sample
from rig._file.bench import Bench
from rig._log.channel import Channel

_HALF = wire.COUNTS // 2
_COMMAND = int(Kind.COMMAND)


class Units:
    """What both kinds of frame share. `sample` and `command` run in every tick."""

    def __init__(self, bench: Bench, features: int, channels: tuple[Channel, ...]) -> None:
        self.joints = n = len(bench.joint)
        homes = [joint.encoder.home for joint in bench.joint]
        self.index = bool(features & Feature.INDEX) and "index" in homes
        self.layout = Layout(bool(features & Feature.FLOATS), self.index, len(channels))
        self.measures_velocity = bool(features & Feature.VELOCITY)
        self.measures_effort = bool(features & Feature.EFFORT)
        latches = [
            Channel(f"index{i + 1}", "m" if bench.sliding[i] else "rad")
            for i in range(n if self.index else 0)
        ]
        self.channels = (Channel("link_delay", "s"), *channels, *latches)
        self._bench = bench
        self._limited = [tuple(bool(s & bit) for bit in wire.LIMITED[:n]) for s in range(256)]

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        raise NotImplementedError

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        raise NotImplementedError

    def _end(self, joint: int, q: float) -> float:
        """One end of a joint's travel, which may be infinite, as ARM carries it."""
        raise NotImplementedError

    def arm(self, token: int, tick: int, zero: Sequence[float] | None) -> bytes:
        ends = []
        for i in range(wire.SLOTS):
            span: Sequence[float] = (-math.inf, math.inf)
            if zero is not None and i < self.joints:
                joint = self._bench.joint[i]
                span = [zero[i] + joint.encoder.sign * q for q in joint.trips.position or span]
            ends += [self._end(i, q) for q in sorted(span)]
        return frame(self.layout.arm.pack(Kind.ARM, token, tick & 0xFFFF, *ends))


class Floats(Units):
    """SI on the wire."""

    def __init__(self, bench: Bench, features: int, channels: tuple[Channel, ...]) -> None:
        super().__init__(bench, features, channels)
        n = self.joints
        self._q = slice(4, 4 + n)
        self._v = slice(6, 6 + n * self.measures_velocity)
        self._effort = slice(8, 8 + n * self.measures_effort)
        self._extra = slice(10, 10 + len(self.channels) - 1)

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        extra = (delay, *state[self._extra])
        limited = self._limited[state[3]]
        return Sample(t, state[self._q], state[self._v], state[self._effort], limited, extra)

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        second = effort[1] if self.joints > 1 else 0.0
        return frame(self.layout.command.pack(_COMMAND, tick & 0xFFFF, effort[0], second))

    def _end(self, joint: int, q: float) -> float:
        return q


class Integers(Units):
    """Counts, duty and milliamperes on the wire."""

    def __init__(self, bench: Bench, features: int) -> None:
        super().__init__(bench, features, ())
        n = self.joints
        self._supply = bool(features & Feature.SUPPLY)
        self._sizes = n if features & Feature.CURRENT_SIZE else 0
        own = [Channel("encoder_errors")] + [Channel("supply", "V")] * self._supply
        own += [Channel(f"current_size{i + 1}", "A") for i in range(self._sizes)]
        self.channels = (self.channels[0], *own, *self.channels[1:])
        self._resolution = [bench.resolution(i) if i < n else 1.0 for i in range(wire.SLOTS)]
        self._steps = [0.0] * wire.SLOTS  # for each V or A
        for i, joint in enumerate(bench.joint):
            if joint.motor and joint.motor.supply:
                self._steps[i] = 1 / wire.effort_step(joint.motor.mode, joint.motor.supply)
        self._counts = [0, 0]  # unwrapped

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        n, counts, resolution = self.joints, self._counts, self._resolution
        first, second = state[4], state[5]
        if not (-_HALF <= first - counts[0] < _HALF and -_HALF <= second - counts[1] < _HALF):
            first, second = self._unwrapped(0, first), self._unwrapped(1, second)
        self._counts = [first, second]
        q = (first * resolution[0], second * resolution[1])[:n]
        currents = (state[6] / wire.AMPERE, state[7] / wire.AMPERE)
        extra = [delay, state[9]]
        if self._supply:
            extra.append(state[8] / wire.VOLT)
        extra += currents[: self._sizes]
        if self.index:
            for i, latch in enumerate(state[10 : 10 + n]):
                seen = latch != wire.NO_INDEX
                extra.append(self._unwrapped(i, latch) * resolution[i] if seen else math.nan)
        effort = currents[:n] if self.measures_effort else ()
        return Sample(t, q, (), effort, self._limited[state[3]], extra)

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        # Rounding towards zero keeps an effort that is at its limit within it.
        first = int(effort[0] * self._steps[0])
        second = int(effort[1] * self._steps[1]) if self.joints > 1 else 0
        full = wire.FULL_DUTY
        if abs(first) > full or abs(second) > full:
            first, second = (max(-full, min(full, steps)) for steps in (first, second))
        return frame(self.layout.command.pack(_COMMAND, tick & 0xFFFF, first, second))

    def _unwrapped(self, joint: int, count: int) -> int:
        return self._counts[joint] + wire.wrapped(count - self._counts[joint], wire.COUNTS)

    def _end(self, joint: int, q: float) -> float:
        now = self._counts[joint]
        counts = q / self._resolution[joint] - now + wire.wrapped(now, wire.COUNTS)
        return round(max(-_HALF, min(_HALF - 1, counts)))
