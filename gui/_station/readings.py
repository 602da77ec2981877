"""What the rig reads while its motors are off. Nothing is commanded, and nothing is logged."""

import time
from collections.abc import Sequence

import numpy as np

from rig._device.driver import Sample
from rig._log.channel import Channel, Source
from rig._loop.connection import Connection
from rig._loop.sensors import readings, sources
from rig._safety.faults import Fault
from sim._plant.driver import SimulatedDriver

INTERVAL = 0.025  # s between readings
_LONGEST_ADVANCE = 0.2  # s that a simulated plant makes up for, after a run or a delay


class Readings:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._last = connection, time.monotonic()
        bench, device = connection.bench, connection.device
        sensed: Source = "simulated" if device.simulated else "measured"
        self.channels = [Channel("t", "s", sensed)]
        for j, joint in enumerate(bench.joint):
            self.channels.append(Channel(f"q{j + 1}", bench._unit("{q}", j), sensed))
            if joint.motor and device.measures_effort:
                torque = joint.motor.mode == "torque"
                name, unit = ("tau_measured", "{tau}") if torque else ("current_measured", "A")
                self.channels.append(Channel(f"{name}{j + 1}", bench._unit(unit, j), sensed))
        declared = list(readings(bench))
        hidden = {name for each in declared for name in (each.name, each.source)}
        # Each one's place among the driver's channels, its scale and its offset.
        self._extras = []
        for each, k in zip(declared, sources(bench, device), strict=True):
            if k >= 0:
                self.channels.append(Channel(each.name, each.unit, sensed))
                self._extras.append((k, each.sensor.scale, each.sensor.offset))
        for k, channel in enumerate(device.channels):
            if channel.name not in hidden and not channel.name.startswith(("true_", "applied")):
                self.channels.append(channel._replace(source=sensed))
                self._extras.append((k, 1.0, 0.0))
        self._held = np.full(len(self._extras), np.nan)

    def read(self) -> list[float] | None:
        """A value for each channel, if the device answered. Raises its `Fault`, which latches."""
        connection, driver, now = self._connection, self._connection.driver, time.monotonic()
        waited, self._last = now - self._last, now
        samples: Sequence[Sample]
        if isinstance(driver, SimulatedDriver):  # which otherwise takes one tick for each read
            driver.plant.advance(min(waited, _LONGEST_ADVANCE))
        try:
            samples = driver.read()
        except Fault as fault:
            if connection.fault:
                return None
            connection.fault = fault
            raise
        return [now, *self._values(samples[-1])] if samples else None

    def _values(self, sample: Sample) -> list[float]:
        connection, values = self._connection, []
        for j, joint in enumerate(connection.bench.joint):
            zero = connection.zero[j] if connection.zero is not None else 0.0
            values.append(joint.encoder.sign * (sample.q[j] - zero))
            if joint.motor and connection.device.measures_effort:
                values.append(joint.motor.sign * sample.effort[j])
        new = np.array([sample.extra[k] * scale - offset for k, scale, offset in self._extras])
        self._held = np.where(np.isnan(new), self._held, new)  # NaN is "nothing new"
        return values + self._held.tolist()
