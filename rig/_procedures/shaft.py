"""The joint under test, as a procedure's `drive` handles it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rig._control.controller import Controller
from rig._file.bench import Bench
from rig._loop.load_motor import LoadMotor
from rig._procedures.motion import Motion, Skip
from rig._procedures.posture import hanging, hangs

EFFORT_UNITS = {"voltage": "V", "current": "A", "torque": "{tau}"}
_SWING = 1.8  # rad each way: past the horizontal, and well short of the top
_SLIDE = 0.2  # m each way, where the rig file gives no travel
_BLIND_DUTY = 0.5  # for an unknown motor with no max_voltage
_ROOM = 0.8  # of the travel
FASTEST = 30.0  # rad/s, where nothing else bounds the speed


@dataclass(frozen=True)
class Rough:
    """effort = inertia q'' + damping q' + friction sign(q') + weight sin q, with q from hanging.

    It is enough to steer by.
    """

    inertia: float
    damping: float
    friction: float
    weight: float
    noise: float  # rad
    resistance: float = 0.0  # of a voltage drive whose current is measured


def prepared(bench: Bench) -> Bench:
    """With a `max_voltage` for each unknown motor that lacks one, and the torque sensor tared."""
    changes: dict[str, object] = {
        f"joint.{n}.motor.max_voltage": _BLIND_DUTY * motor.supply
        for n, joint in enumerate(bench.joint, 1)
        if (motor := joint.motor) and motor.mode == "voltage" and motor.supply
        if not (motor.known or motor.max_voltage)
    }
    for n, sensor in enumerate(bench.sensor, 1):
        if sensor.kind == "torque" and sensor.joint == bench.measure.joint and sensor.tare is None:
            changes[f"sensor.{n}.tare"] = True
    return bench.replace(changes) if changes else bench


def effort_cap(bench: Bench, j: int) -> float:
    """The most effort that the rig file allows, in the drive's unit."""
    motor = bench.joint[j].motor
    if motor is None:
        return 0.0
    gain = motor.gear_ratio * (motor.torque_constant or math.nan)
    name, cap = {
        "voltage": ("max_voltage", motor.max_voltage or motor.supply),
        "current": ("max_current", motor.max_current or (motor.max_torque or 0) / gain),
        "torque": ("max_torque", motor.max_torque or (motor.max_current or 0) * gain),
    }[motor.mode]
    if not cap or math.isnan(cap):
        problem = "is missing, and the tests scale their effort to it. Add it."
        raise bench._error(f"joint.{j + 1}.motor.{name}", problem)
    return min(cap, motor.supply or cap) if motor.mode == "voltage" else cap


def travel(bench: Bench, j: int) -> tuple[float, float]:
    """Where the tests may take the joint."""
    limits, asked = bench.joint[j].trips.position, bench.measure.travel
    if asked:
        if limits and not limits[0] < asked[0] < asked[1] < limits[1]:
            raise bench._error("measure.travel", "reaches the joint's limits. Keep it inside them.")
        return asked
    low, high = -math.inf, math.inf
    if limits:
        middle, half = (limits[0] + limits[1]) / 2, _ROOM * (limits[1] - limits[0]) / 2
        low, high = middle - half, middle + half
    tethered = hangs(bench, j) or bench.joint[j].spring.stiffness or len(bench.joint) > 1
    reach = math.inf if not tethered else _SWING
    reach = _SLIDE if bench.sliding[j] and not limits else reach
    return _within(low, high, float(hanging(bench)[j]), reach)


def _within(low: float, high: float, middle: float, reach: float) -> tuple[float, float]:
    """The part of a range that is within reach of `middle`, if any is."""
    inner = max(low, middle - reach), min(high, middle + reach)
    return inner if inner[0] < inner[1] else (low, high)


class Shaft:
    """The joint under test, as `Procedure.drive` is given it. Call its moves with `yield from`.

    `shaft["load1"]` reads any channel of the log at this tick.

    Attributes:
        t: The time at this tick, in s.
        q: The position, in rad.
        v: The speed, in rad/s.
        phase: For you to set: a number from 0 up that is logged, to tell a run's parts apart.
        max_effort: The most effort that is allowed, in V, A or N m as `motor.mode` says.
        travel: The lowest and highest positions to use, in rad. Past the joint's own limits, a
            fault trips.
    """

    def __init__(self, bench: Bench, joint: int, rough: Rough | None) -> None:
        self.t = self.q = self.v = 0.0
        self.phase = 0  # logged, to tell a run's parts apart
        self.max_effort = effort_cap(bench, joint)
        self.travel = travel(bench, joint)
        self._bench, self._joint, self._rough = bench, joint, rough
        self._dt, self._hangs = bench.loop.period, hangs(bench, joint)
        self._rest = float(hanging(bench)[joint])
        self._count = bench.resolution(joint)
        self._read: Callable[[str], float]
        self._load: LoadMotor | None = None
        self._law: Controller | None = None  # the rig file's, for a test that uses it
        self._under_law = False  # while set, that law holds the shaft, and efforts are ignored
        self._points: list[dict[str, float]] = []  # steady points, for a live view
        self._target = self._start = math.nan
        self._pace = self._integral = self._lagging = self._ahead = 0.0
        self._filter = 2 * self._dt
        motor, trips = bench.joint[joint].motor, bench.joint[joint].trips
        rated = (motor and motor.max_current) or math.inf
        self._most_current = min(rated, 0.8 * (trips.current or math.inf))
        self._most_speed = bench.measure.max_speed or 0.7 * (trips.speed or math.inf)
        if rough:
            self._tune(rough, voltage=bool(motor and motor.mode == "voltage"))

    def __getitem__(self, channel: str) -> float:
        return self._read(channel)

    def apply(self, effort: float, seconds: float) -> Motion:
        """Hold a constant effort.

        Args:
            effort: In V, A or N m, as `motor.mode` says.
            seconds: For how long.
        """
        self._target, end = math.nan, self.t + seconds - self._dt / 2
        while self.t < end:
            yield effort

    def move(self, position: float, speed: float | None = None) -> Motion:
        """Move a free shaft to a position under feedback, and stop there.

        Args:
            position: In rad.
            speed: The top speed, in rad/s. The default is a third of what the rig can do.
        """
        self._take_hold()
        speed = speed or self._easy_speed
        while True:
            left = position - self._target
            step = self._acceleration * self._dt
            if abs(left) <= step * self._dt and abs(self._pace) <= 2 * step:
                break
            stoppable = math.sqrt(1.6 * self._acceleration * abs(left))
            wanted = min(speed, stoppable, abs(left) / self._dt)
            yield self._follow(math.copysign(wanted, left))
        self._target, self._pace = position, 0.0

    def turn(self, speed: float, seconds: float) -> Motion:
        """Turn a free shaft at a steady speed, under feedback.

        Args:
            speed: In rad/s. A speed of 0 stops the shaft and holds it.
            seconds: For how long.
        """
        self._take_hold()
        end = self.t + seconds
        while self.t < end or self._pace != speed:
            yield self._follow(speed)

    @property
    def _endless(self) -> bool:
        return math.isinf(self.travel[1])

    @property
    def _middle(self) -> float:
        """The nearest place to hanging, or else the middle of the travel."""
        low, high = self.travel
        if self._endless:
            return self.q
        return self._rest if self._hangs and low < self._rest < high else (low + high) / 2

    def _settle(self) -> Motion:
        """Come to rest, where letting go drops nothing."""
        self.phase = 0
        if self._endless:
            yield from self.turn(0.0, 0.0)
        else:
            yield from self.move(self._middle)
        yield from self.turn(0.0, 0.25)

    def _sense(self, t: float, q: float) -> None:
        if math.isnan(self._start):
            self._start, self.t, self.q = q, t - self._dt, q
        self._dt = max(t - self.t, 1e-6)
        share = self._dt / (self._dt + self._filter)
        self.v += share * ((q - self.q) / self._dt - self.v)
        self._lagging += share * (self._pace - self._lagging)  # the pace, filtered as `v` is
        self.t, self.q = t, q

    def _tune(self, rough: Rough, voltage: bool) -> None:
        low, high = self.travel
        strength = self.max_effort
        if rough.resistance:
            strength = min(strength, rough.resistance * self._most_current)
        self._strength = strength
        heavy = max(rough.weight, 0.0)
        if heavy > (spare := 0.65 * strength - rough.friction):  # too heavy to lift level
            reach = math.asin(max(spare / heavy, 0.1))
            low, high = self.travel = _within(low, high, self._rest, reach)
        furthest = max(abs(low - self._rest), abs(high - self._rest))
        lift = heavy * math.sin(min(furthest, math.pi / 2)) + rough.friction
        self._acceleration = 0.45 * max(strength - lift, 0.1 * strength) / rough.inertia
        speed = self._most_speed
        if voltage and rough.damping > 0:
            speed = min(speed, 0.85 * max(self.max_effort - lift, 0.1 * strength) / rough.damping)
        speed = FASTEST if math.isinf(speed) else speed
        self._top_speed = min(speed, math.sqrt(self._acceleration * (high - low) / 2.5))
        self._easy_speed = self._top_speed / 3
        # As stiff as the tick allows, while the encoder's noise stays small in the effort.
        quiet = 0.01 * strength / rough.noise
        rate = min(20.0, 0.07 / self._dt, math.sqrt(quiet / rough.inertia))
        self._kp = min(max(rough.inertia * rate**2, 0.6 * rough.damping * rate), quiet)
        self._kd = max(1.7 * math.sqrt(self._kp * rough.inertia) - rough.damping, 0.0)
        self._ki = self._kp * min(rate, self._kp / max(rough.damping, 1e-12)) / 5
        self._filter = 0.12 / rate

    def _take_hold(self) -> None:
        if self._rough is None:
            raise RuntimeError("a held shaft cannot move or turn. Use apply().")
        if math.isnan(self._target):
            self._target, self._pace, self._lagging, self._integral = self.q, self.v, self.v, 0.0

    def _follow(self, speed: float) -> float:
        """One tick of a servo whose pace ramps towards `speed`."""
        rough, dt = self._rough, self._dt
        assert rough
        step = self._acceleration * dt
        change = min(max(speed - self._pace, -step), step)
        self._pace = speed if abs(change) < step else self._pace + change
        self._target += self._pace * dt
        error = self._target - self.q
        if abs(error) * self._kp > 4 * self.max_effort + self._kp * self._top_speed * 0.3:
            raise Skip("the shaft did not follow. Is it free, and the motor strong enough?")
        friction = math.copysign(rough.friction, self._pace) if self._pace else 0.0
        self._ahead = friction + rough.weight * math.sin(self._target - self._rest)
        self._ahead += rough.inertia * change / dt + rough.damping * self._pace
        effort = self._ahead + self._kp * error + self._kd * (self._lagging - self.v)
        if abs(effort + self._integral) < self.max_effort or error * self._integral < 0:
            self._integral += self._ki * error * dt
        return effort + self._integral

    def _bounded(self, effort: float) -> float:
        """Within the cap, and within the rated current even while the constants are unknown."""
        rough = self._rough
        if rough and rough.resistance:
            emf, drop = rough.damping * self.v, rough.resistance * self._most_current
            effort = min(max(effort, emf - drop), emf + drop)
        return min(max(effort, -self.max_effort), self.max_effort)
