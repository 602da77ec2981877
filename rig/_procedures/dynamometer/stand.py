"""Driving a dynamometer: the load motor holds the speed, and the tested motor sets the torque."""

import math
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, NamedTuple

from rig._model.along import terms
from rig._model.parameters import describe
from rig._procedures.motion import Motion, Skip
from rig._procedures.shaft import Shaft

if TYPE_CHECKING:
    from rig._procedures.evidence import Evidence

_QUICKEST = 8.0  # 1/s, of the servo on torque
_SPARE = 0.9  # of the load motor's torque: with the rest, it keeps hold of the speed
# Shares of the rise to a winding's limit, at which the tests pause and go on again.
_HOT, _COOLED = 0.8, 0.65
_LONGEST_REST = 3600.0  # s
_LONGEST_WAIT = 8  # settling times, for the load motor to reach its speed


class Gains(NamedTuple):
    """effort = per_torque × torque + per_speed × speed: enough to steer by."""

    per_torque: float = 0.0
    per_speed: float = 0.0
    torque: float = math.inf  # the most that both motors and the sensor can take
    speed: float = math.inf  # the most at which the motor still has some torque to give
    fastest: float = math.inf  # the most that the limits allow
    sensor_period: float = 0.0  # s between the torque sensor's readings


class Means(NamedTuple):
    speed: float
    torque: float
    load: float  # the torque as the load motor tells it
    current: float
    limited: bool


class Stand:
    """`speed` and `torque` are what is asked now. Torque is the tested joint's, on the load."""

    def __init__(self, shaft: Shaft, evidence: "Evidence", gains: Gains) -> None:
        assert shaft._load
        self.shaft, self.load, self.gains, self._evidence = shaft, shaft._load, gains, evidence
        self.speed = self.torque = self.trim = 0.0
        j = evidence.joint
        self.inertia = float(terms(describe(evidence.bench), 0.0).mass[j, j])
        self._limit = f"limit{j + 1}"

    @property
    def effort(self) -> float:
        return self.gains.per_torque * self.torque + self.gains.per_speed * self.speed + self.trim

    @property
    def rate(self) -> float:
        """1/s: slower than the load motor's hold on the speed, and than the sensor."""
        return min(_QUICKEST, self.load.settling_rate / 3, 0.3 / (self.gains.sensor_period or 1e-9))

    @property
    def limited(self) -> bool:
        """Whether the tested motor is at one of its limits."""
        shaft, current = self.shaft, abs(self._evidence.current(self.shaft))
        saturated = abs(self.effort) >= shaft.max_effort or current > shaft._most_current
        return saturated or bool(shaft[self._limit])

    def measured(self) -> float:
        sensor = self._evidence.torque_sensor
        return self.shaft[sensor] if sensor else -self.shaft["load_tau"]

    def ticks(self, seconds: float) -> Iterator[float]:
        """The share of this time that has gone, at each tick."""
        began = self.shaft.t
        for _ in self.shaft.apply(0.0, seconds):
            yield (self.shaft.t - began) / seconds

    def turn(self, speed: float) -> None:
        self.speed = speed
        self.load.hold_speed(speed)

    def ramp_time(self, change: float) -> float:
        """s to change the speed by so much, with little of the torque spent on inertia."""
        inertial = 8 * self.inertia * abs(change) / self.gains.torque
        return max(0.2, 3 / self.load.settling_rate, inertial)

    def ease(self, start: float, end: float, seconds: float) -> Iterator[float]:
        for share in self.ticks(seconds):
            yield start + (end - start) * (1 - math.cos(math.pi * share)) / 2
        yield end

    def push(self, effort: float, seconds: float) -> Motion:
        """Ease to an effort, whatever torque that gives."""
        for now in self.ease(self.effort, effort, seconds):
            self.trim += now - self.effort
            yield now

    def go(self, speed: float, torque: float) -> Motion:
        """Reach a speed and a torque, or as near as the limits allow, and settle there."""
        speeds, torques = (self.speed, speed), (self.torque, torque)
        for share in self.ease(0.0, 1.0, self.ramp_time(speed - self.speed)):
            self.turn(speeds[0] + share * (speeds[1] - speeds[0]))
            yield self._servo(torques[0] + share * (torques[1] - torques[0]))
        for _ in range(_LONGEST_WAIT):
            q, t = self.shaft.q, self.shaft.t
            for _ in self.ticks(3.5 / self.rate):
                yield self._servo(torque)
            astray = abs((self.shaft.q - q) / (self.shaft.t - t) - speed)
            if astray < 0.02 * self.gains.speed:
                return
        raise Skip("the load motor did not hold its speed. Check its limits and its inertia.")

    def _servo(self, torque: float) -> float:
        low, high = self.load.torque_range
        torque = min(max(torque, -_SPARE * high), -_SPARE * low)
        self._ask(torque)
        measured = self.measured()
        if not self.limited or abs(measured) > abs(torque):
            self.trim += self.rate * self.shaft._dt * self.gains.per_torque * (torque - measured)
        return self.effort

    def _ask(self, torque: float) -> None:
        """The tick warns the load motor of a torque only if the motor's constants are known."""
        if not (self._evidence.motor and self._evidence.motor.known):
            self.load.expect(torque - self.torque)
        self.torque = torque

    def dwell(self, seconds: float, effort: float | None = None) -> Generator[float, None, Means]:
        """Keep the effort as it is, and return the means."""
        shaft, effort = self.shaft, self.effort if effort is None else effort
        q, t, torque, load, current, limited, count = shaft.q, shaft.t, 0.0, 0.0, 0.0, 0, 0
        for _ in self.ticks(seconds):
            yield effort
            torque, load = torque + self.measured(), load - shaft["load_tau"]
            current += self._evidence.current(shaft)
            limited, count = limited + self.limited, count + 1
        speed = (shaft.q - q) / (shaft.t - t)
        return Means(speed, torque / count, load / count, current / count, limited > count / 2)

    def keep_cool(self, max_temperature: float) -> Motion:
        """Rest, if a winding is near its limit. That is `max_temperature` unless it has its own."""
        windings = self._evidence.thermometers(max_temperature)

        def heat() -> float:
            shares = ((self.shaft[name] - cold) / (hot - cold) for name, cold, hot in windings)
            return max(shares, default=0.0)

        if heat() < _HOT:
            return
        yield from self.stop()
        for effort in self.shaft.apply(0.0, _LONGEST_REST):
            if heat() < _COOLED:
                return
            yield effort
        raise Skip("a motor did not cool. Check its ambient_temperature and its thermometer.")

    def stop(self) -> Motion:
        """Come to rest with no torque, so that the sensor can be tared for the next test."""
        self.shaft.phase = 0
        yield from self.go(0.0, 0.0)
        self.trim = 0.0
        self.load.hold_torque(0.0)
        yield from self.shaft.apply(0.0, 0.2)
