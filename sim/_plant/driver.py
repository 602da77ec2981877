"""The simulated plant as a driver, in this process."""

from collections.abc import Sequence
from typing import Any

from rig._device.clock import Pacer
from rig._device.driver import Device, Driver, Sample
from rig._device.springs import applied_channels
from rig._safety.faults import Fault
from sim._plant.plant import Plant
from sim._plant.review import review


class SimulatedDriver(Driver):
    """The plant takes one step for each command, however late, so a run repeats exactly."""

    default_baud = None
    spring_bounds = "each"

    def connect(self) -> Device:
        self.plant = plant = Plant(self.bench)
        if not self.clock.virtual:
            plant.warm()
        self._period = self.bench.loop.period
        self._state, self._efforts = plant.truth()
        self.reported = list(plant.sensors)  # what the tick itself reads
        for j, channel in enumerate(applied_channels(self.bench) * self.bench.driver.on_board):
            self.reported.append((channel, plant.physics.inner.slot("applied", j)))
        self.sources = self.reported + self._state, self._efforts
        self._extra: list[float] = []
        self._ticks, self._answered = 0, True
        self._pacer = Pacer(self.clock, self._period)
        return Device(
            "simulated plant",
            simulated=True,
            measures_velocity=True,
            measures_effort=plant.measures_effort,
            channels=tuple(channel for group in self.sources for channel, _ in group),
        )

    def arm(self, zero: Sequence[float] | None) -> None:
        self.plant.disable()
        self.plant.enable()
        self._pacer = Pacer(self.clock, self._period)

    def read(self) -> Sequence[Sample]:
        if not self._answered:
            self._advance()
        self._pacer.wait()
        self.plant.audit()
        _, q, v, effort, _, _ = self.plant.sense()
        self._extra = [*self.plant.read(self.sources[0]), *(0.0 for _ in self._efforts)]
        self._answered = False
        return (Sample(self._ticks * self._period, q, v, effort, (), self._extra),)

    def write(self, effort: Sequence[float]) -> None:
        self.plant.command(effort)
        self._answer()

    def write_springs(self, springs: Sequence[Sequence[float]]) -> None:
        self.plant.command_springs(springs)
        self._answer()

    def _answer(self) -> None:
        self._advance()
        # A row holds the effort applied from its time on, which is known only now.
        self._extra[-len(self._efforts) :] = self.plant.read(self._efforts)

    def stop(self) -> None:
        self.plant.disable()

    def push(self, torque: Sequence[float], force: Sequence[float]) -> None:
        self.plant.push(torque, force)

    def _review(self, fault: Fault | None, summary: dict[str, Any]) -> Fault | None:
        return review(self.plant, fault, summary)

    def _advance(self) -> None:
        self.plant.advance(self._period)
        self._ticks, self._answered = self._ticks + 1, True
