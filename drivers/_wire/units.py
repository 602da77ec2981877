"""Between SI at the joint and the numbers in a frame, for the host."""

import math
import operator
from collections.abc import Callable, Sequence

from drivers._wire import messages as wire
from drivers._wire.framing import frame
from drivers._wire.messages import Feature, Kind, Layout, Option
from rig._device.driver import Sample
from rig._file.bench import Bench
from rig._log.channel import Channel

_HALF = wire.COUNTS // 2
_COMMAND, _SPRING = int(Kind.COMMAND), int(Kind.SPRING)
_EFFORT_UNITS = {"voltage": "V", "current": "A", "torque": "{tau}"}


class Units:
    """What both kinds of frame share. `sample` and `command` run in every tick."""

    def __init__(
        self, bench: Bench, features: int, channels: tuple[Channel, ...], options: int = 0
    ) -> None:
        self.joints = n = len(bench.joint)
        homes = [joint.encoder.home for joint in bench.joint]
        self.index = bool(features & Feature.INDEX) and "index" in homes
        floats, extended = bool(features & Feature.FLOATS), n if options or n > wire.SLOTS else None
        self.layout = Layout(floats, self.index, len(channels), extended, options)
        self._unused = (0,) * (self.layout.slots - n)
        self.measures_velocity = bool(features & Feature.VELOCITY)
        self.measures_effort = bool(features & Feature.EFFORT)
        latches = [
            Channel(f"index{i + 1}", "m" if bench.sliding[i] else "rad")
            for i in range(n if self.index else 0)
        ]
        modes = [joint.motor.mode if joint.motor else "torque" for joint in bench.joint]
        applied = [
            Channel(f"applied{i + 1}", bench._unit(_EFFORT_UNITS[mode], i))
            for i, mode in enumerate(modes if options & Option.SPRING else ())
        ]
        self.channels = (Channel("link_delay", "s"), *channels, *latches, *applied)
        self._bench = bench
        self._q, self._shift = self._place("position"), self.layout.first_limited
        self._latches, self._applied = self._place("index"), self._place("applied")
        self._limited = [tuple(bool(bits >> i & 1) for i in range(n)) for bits in range(256)]

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        raise NotImplementedError

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        raise NotImplementedError

    def springs(self, tick: int, rows: Sequence[Sequence[float]]) -> bytes:
        """A row holds the fields of `wire.Spring` for one joint, in SI."""
        raise NotImplementedError

    def _place(self, name: str, present: bool = True) -> slice:
        """Where an unpacked state holds this field for the rig's own joints."""
        place = self.layout.places[name]
        return slice(place.start, min(place.stop, place.start + self.joints * present))

    def _end(self, joint: int, q: float) -> float:
        """One end of a joint's travel, which may be infinite, as ARM carries it."""
        raise NotImplementedError

    def arm(self, token: int, tick: int, zero: Sequence[float] | None) -> bytes:
        ends = []
        for i in range(self.layout.slots):
            span: Sequence[float] = (-math.inf, math.inf)
            if zero is not None and i < self.joints:
                joint = self._bench.joint[i]
                span = [zero[i] + joint.encoder.sign * q for q in joint.trips.position or span]
            ends += [self._end(i, q) for q in sorted(span)]
        return frame(self.layout.arm.pack(Kind.ARM, token, tick & 0xFFFF, *ends))


class Floats(Units):
    """SI on the wire."""

    def __init__(
        self, bench: Bench, features: int, channels: tuple[Channel, ...], options: int = 0
    ) -> None:
        super().__init__(bench, features, channels, options)
        self._v = self._place("velocity", self.measures_velocity)
        self._effort = self._place("measured", self.measures_effort)
        first = self.layout.places["channel"].start  # the rest follow it in the same order
        self._extra = slice(first, first + len(self.channels) - 1)

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        extra = (delay, *state[self._extra])
        limited = self._limited[state[3] >> self._shift]
        return Sample(t, state[self._q], state[self._v], state[self._effort], limited, extra)

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        efforts = effort[: self.joints]
        return frame(self.layout.command.pack(_COMMAND, tick & 0xFFFF, *efforts, *self._unused))

    def springs(self, tick: int, rows: Sequence[Sequence[float]]) -> bytes:
        values = [value for row in rows for value in row]
        return frame(self.layout.spring.pack(_SPRING, tick & 0xFFFF, *values))

    def _end(self, joint: int, q: float) -> float:
        return q


class Integers(Units):
    """Counts, duty and milliamperes on the wire. `readers` turn each channel's number into SI."""

    def __init__(
        self,
        bench: Bench,
        features: int,
        channels: tuple[Channel, ...] = (),
        options: int = 0,
        readers: Sequence[Callable[[int], float]] = (),
    ) -> None:
        super().__init__(bench, features, channels, options)
        n = self.joints
        self._supply = bool(features & Feature.SUPPLY)
        self._sizes = n if features & Feature.CURRENT_SIZE else 0
        own = [Channel("encoder_errors")] + [Channel("supply", "V")] * self._supply
        own += [Channel(f"current_size{i + 1}", "A") for i in range(self._sizes)]
        self.channels = (self.channels[0], *own, *self.channels[1:])
        slots = self.layout.slots
        self._resolution = [bench.resolution(i) if i < n else 1.0 for i in range(slots)]
        self._steps = [0.0] * n  # for each V or A
        for i, joint in enumerate(bench.joint):
            if joint.motor and joint.motor.supply:
                self._steps[i] = 1 / wire.effort_step(joint.motor.mode, joint.motor.supply)
        self._counts = [0] * slots  # unwrapped
        self._currents, self._after = self._place("measured"), self.layout.places["supply"].start
        self._readers, self._readings = readers, self.layout.places["reading"]

    def sample(self, t: float, state: tuple, delay: float) -> Sample:
        counts, resolution, after, q = self._counts, self._resolution, self._after, []
        for i, count in enumerate(state[self._q]):
            if not -_HALF <= count - counts[i] < _HALF:
                count = self._unwrapped(i, count)
            counts[i] = count
            q.append(count * resolution[i])
        currents = [steps / wire.AMPERE for steps in state[self._currents]]
        extra = [delay, state[after + 1]]
        if self._supply:
            extra.append(state[after] / wire.VOLT)
        extra += currents[: self._sizes]
        if self._readers:
            for read, number in zip(self._readers, state[self._readings], strict=True):
                extra.append(math.nan if number == wire.NO_READING else read(number))
        if self.index:
            for i, latch in enumerate(state[self._latches]):
                seen = latch != wire.NO_INDEX
                extra.append(self._unwrapped(i, latch) * resolution[i] if seen else math.nan)
        if applied := state[self._applied]:
            extra += [
                n / steps if steps else 0.0 for n, steps in zip(applied, self._steps, strict=True)
            ]
        effort = tuple(currents) if self.measures_effort else ()
        return Sample(t, tuple(q), (), effort, self._limited[state[3] >> self._shift], extra)

    def command(self, tick: int, effort: Sequence[float]) -> bytes:
        # Rounding towards zero keeps an effort that is at its limit within it.
        steps, full = [*map(int, map(operator.mul, effort, self._steps))], wire.FULL_DUTY
        if max(steps) > full or min(steps) < -full:
            steps = [max(-full, min(full, each)) for each in steps]
        return frame(self.layout.command.pack(_COMMAND, tick & 0xFFFF, *steps, *self._unused))

    def springs(self, tick: int, rows: Sequence[Sequence[float]]) -> bytes:
        values: list[float] = []
        for row, size in zip(rows, self._resolution, strict=True):
            target, speed, stiffness, damping, feed_forward, low, high = row
            count = round(target / size)
            feed_forward += stiffness * (target - count * size)  # what is under one count
            values += (wire.wrapped(count, wire.COUNTS), speed / size, stiffness * size)
            values += (damping * size, feed_forward, low, high)
        return frame(self.layout.spring.pack(_SPRING, tick & 0xFFFF, *values))

    def _unwrapped(self, joint: int, count: int) -> int:
        return self._counts[joint] + wire.wrapped(count - self._counts[joint], wire.COUNTS)

    def _end(self, joint: int, q: float) -> float:
        now = self._counts[joint]
        counts = q / self._resolution[joint] - now + wire.wrapped(now, wire.COUNTS)
        return round(max(-_HALF, min(_HALF - 1, counts)))
