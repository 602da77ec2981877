"""The plant's readings as our protocol's device sees them, and as its frames carry them."""

import math

from drivers._wire import messages as wire
from drivers._wire.messages import Feature
from rig._device.driver import Sample
from rig._file.bench import Bench
from sim._plant.plant import Plant

_PAD = (0,) * wire.SLOTS


def resolution_of(bench: Bench, joint: int) -> float:
    """rad or m a count of the encoder that the plant really has."""
    return bench.plant.resolution(joint) or bench.resolution(joint)


def index_of(bench: Bench, joint: int) -> tuple[float, float]:
    """The `Sample.q` of an index pulse, which is at `home_position`, and the way to the next."""
    encoder = bench.plant.joint[joint].encoder
    turn = bench.plant.resolution(joint) * (encoder.counts_per_rev or 0) or 2 * math.pi
    return encoder.sign * encoder.home_position, turn


class Sensors:
    """Positions are counts where integer frames can express the rig, and otherwise SI."""

    def __init__(self, bench: Bench, plant: Plant) -> None:
        self._bench = bench
        self._plant = plant
        self._sample = sample = plant.sense()
        names = [channel.name for channel in plant.channels]
        self.floats = not _fits_integers(bench) or bool(set(names) - {"supply"})
        self.channels = tuple(plant.channels) if self.floats else ()
        self.features = Feature.SIMULATED | Feature.INDEX | Feature.EXTENDED
        for feature, present in (
            (Feature.FLOATS, self.floats),
            (Feature.VELOCITY, self.floats and len(sample.v)),
            (Feature.EFFORT, len(sample.effort)),
            (Feature.SUPPLY, not self.floats and names),
        ):
            if present:
                self.features |= feature
        self._joints = range(len(bench.joint))
        self._resolution = [resolution_of(bench, i) for i in self._joints]
        indexed = [i for i in self._joints if bench.joint[i].encoder.home == "index"]
        self._indexes = {i: index_of(bench, i) for i in indexed}
        self._origin = [0.0 for _ in self._joints]
        self._latches: list[float] = [math.nan if self.floats else wire.NO_INDEX] * wire.MOST_SLOTS

    def restart(self) -> None:
        """Forget the index, and count from here wherever the rig file expects to need homing."""
        self._latches = [math.nan if self.floats else wire.NO_INDEX] * wire.MOST_SLOTS
        for i, joint in enumerate(self._bench.joint):
            if joint.encoder.home not in (None, "absolute"):
                self._origin[i] = self._sample.q[i]

    def sense(self) -> Sample:
        before, self._sample = self._sample, self._plant.sense()
        for i, (home, turn) in self._indexes.items():
            was, now = ((sample.q[i] - home) // turn for sample in (before, self._sample))
            if was != now:
                self._latches[i] = self._position(i, home + turn * (now + (now < was)))
        return self._sample

    def positions(self, slots: int) -> list[float]:
        q = self._sample.q
        return [*(self._position(i, q[i]) for i in self._joints), *_PAD][:slots]

    def readings(self, slots: int, index: bool) -> list[float]:
        """What follows the positions in a state."""
        sample = self._sample
        efforts = [*sample.effort, *_PAD][:slots]
        if self.floats:
            values = [*[*sample.v, *_PAD][:slots], *efforts, *sample.extra]
        else:
            values = [max(-32767, min(32767, round(i * wire.AMPERE))) for i in efforts]
            values += [max(0, min(0xFFFF, round(sum(sample.extra) * wire.VOLT))), 0]
        return values + self._latches[:slots] if index else values

    def unit(self, joint: int) -> float:
        """rad or m for each unit of position on the wire."""
        return 1.0 if self.floats else self._resolution[joint]

    def place(self, joint: int, position: float) -> float:
        """The `Sample.q` of a position on the wire."""
        if self.floats:
            return position + self._origin[joint]
        now = round((self._sample.q[joint] - self._origin[joint]) / self.unit(joint))
        count = now + wire.wrapped(round(position) - now, wire.COUNTS)
        return count * self.unit(joint) + self._origin[joint]

    def _position(self, joint: int, q: float) -> float:
        q -= self._origin[joint]
        if self.floats:
            return q
        return wire.wrapped(round(q / self._resolution[joint]), wire.COUNTS)


def _fits_integers(bench: Bench) -> bool:
    for i, joint in enumerate(bench.joint):
        if not bench.resolution(i):
            return False
        if motor := joint.motor:
            if motor.mode == "torque" or not motor.supply:
                return False
            stall = motor.supply / motor.resistance if motor.resistance else math.inf
            if (motor.max_current or stall) * wire.AMPERE > wire.FULL_DUTY:
                return False
    return True
