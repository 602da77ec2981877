"""Slow, capped moves of a rig whose zero, signs and constants may all be unknown.

A procedure is a generator that sets `Mover.effort`, and yields once a tick. It runs as a
controller in the ordinary loop, and so behind the ordinary limits.
"""

import contextlib
import math
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rig._commission.rest import home_posture
from rig._control.controller import Controller, Reference, State
from rig._control.model import Model
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.joint import Motor
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import Unrecorded
from rig._model import along
from rig._model.linearise import stiffness

T = TypeVar("T")
Steps = Generator[None, None, T]

# Angles are in rad. On a sliding joint, each stands for _SLIDING times as many metres.
_SLIDING = 0.25
_CREEP = 0.4  # rad/s
_FASTEST = 6.0  # rad/s
_GROWTH = 6.0  # 1/s: how fast the effort grows on a joint that does not move
_FAINTEST = 0.004  # of the cap
_BLOCKED = 0.4  # s at the cap with no progress
_DAMPING = 10.0  # 1/s, once a joint's signs are proven
_FADE = 0.8  # s
_STILL = 0.3  # s without a count
_LONGEST_SETTLING = 20.0  # s for a swing to die down
_LONGEST = 300.0  # s for a whole procedure


def effort_cap(bench: Bench, j: int, motor: Motor) -> float:
    """`safety.effort_cap` of the motor's full effort, in V, A or N m."""
    gain = motor.gear_ratio * (motor.torque_constant or math.nan)
    amperes = np.fmin(motor.max_current or math.inf, (motor.max_torque or math.inf) / gain)
    full, name = np.fmin(motor.max_torque or math.inf, gain * amperes), "max_torque"
    if motor.mode == "current":
        full, name = amperes, "max_current"
    elif motor.mode == "voltage":
        full = np.fmin(motor.supply or math.inf, amperes * (motor.resistance or math.nan))
        name = "supply_voltage"
    if full == math.inf:
        problem = "is missing, and the effort of small moves is a fraction of it. Add it."
        raise bench._error(f"joint.{j + 1}.motor.{name}", problem)
    most = motor.max_voltage if motor.mode == "voltage" else None
    return min(bench.safety.effort_cap * float(full), most or math.inf)


def _torque_per_unit(motor: Motor) -> float:
    """At standstill, for each V, A or N m; NaN if the constants are unknown."""
    gain = motor.gear_ratio * (motor.torque_constant or math.nan)
    return {"voltage": gain / (motor.resistance or math.nan), "current": gain}.get(motor.mode, 1.0)


class Push(NamedTuple):
    """What a joint did when its motor first pushed it."""

    way: int  # in which its encoder counts, when the motor pushes forwards
    effort: float  # the share of the cap that moved it


class Mover(Controller, contract=True):
    """Angles are the encoder's, in the model's direction, from whatever zero the device has."""

    _tracks = _goes_to_reference = False
    _stays_on_host = True
    _ignores = ("stall", "runaway")  # it pushes on stops, and looks for wrong signs itself

    def __init__(self, connection: Connection, cancelled: Callable[[], bool] | None) -> None:
        self.connection, self._cancelled = connection, cancelled
        self.bench = connection.bench._as_built()
        bench, n = self.bench, len(self.bench.joint)
        motors = {j: joint.motor for j, joint in enumerate(bench.joint) if joint.motor}
        self.driven = list(motors)
        self.scale = np.array([_SLIDING if sliding else 1.0 for sliding in bench.sliding])
        self.count = np.array([bench.resolution(j) for j in range(n)])
        # The least movement that is surely not play or noise.
        self.play = 0.01 * self.scale + 3 * self.count
        self.polarity = np.zeros(n)  # which way each joint goes when pushed forwards; 0: unknown
        self.effort = np.zeros(n)  # shares of the cap
        self.sent = np.zeros(n)  # the same, with the damping, as of the last tick
        self.fence = np.full((2, n), np.inf) * [[-1], [1]]  # leaving it ends the procedure
        self.strayed = "moved further than it should"

        changes: dict[str, Any] = {"reference": {"kind": "hold"}, "guard": None}
        changes["estimator"] = {"kind": "difference"}
        self._caps, self.torques = np.zeros(n), np.full(n, np.nan)
        for j, motor in motors.items():
            self._caps[j] = effort_cap(bench, j, motor)
            self.torques[j] = self._caps[j] * _torque_per_unit(motor)
            self.play[j] += motor.backlash
            changes[f"joint.{j + 1}.motor.max_{motor.mode}"] = self._caps[j]
            changes[f"joint.{j + 1}.motor.back_emf_compensation"] = 0
        modes = {motor.mode for motor in motors.values()}
        if modes == {"voltage"} or (modes == {"current"} and np.isnan(self.torques).all()):
            self._output = modes.pop()
        else:
            self._caps = np.nan_to_num(self.torques)
        self.loop = Loop(connection, [self], commissioning=bench.replace(changes))
        model, posture = self.loop.ticker.records.model, home_posture(bench)
        # The mass and stiffness matrices at home, less what is only rounding.
        mass, springs = along.terms(model, posture).mass, stiffness(model, posture)
        size = np.sqrt(np.outer(mass.diagonal(), mass.diagonal()))
        self.mass, self.springs = (x * (abs(x) > 1e-4 * size) for x in (mass, springs))
        inertia, self.stiffness = self.mass.diagonal(), self.springs.diagonal()
        self._damping = np.nan_to_num(_DAMPING * inertia / self.torques)
        slowest = np.sqrt(inertia / np.where(self.stiffness > 0, self.stiffness, np.inf)).max()
        self._swing = float(np.clip(1.3 * 2 * math.pi * slowest, 0.6, 4.0))  # s: over one period

    def perform(self, procedure: Steps[T]) -> T:
        """Arm, go through the procedure, and stop. Whatever cuts it short is a `RigError`."""
        self._procedure, self._ending = procedure, list[Exception]()
        self.effort[:] = 0
        with contextlib.closing(Feed.create(self.loop.ticker.header(), capacity=16)) as feed:
            fault, self.summary = self.loop.run(feed, Unrecorded(), _LONGEST)
        if self.loop.interrupted:
            raise KeyboardInterrupt
        match self._ending:
            case _ if fault:
                raise RigError(f"The move ended in a fault. {fault}")
            case [StopIteration(value=result)]:
                return result
            case [error]:
                raise error
        raise RigError(f"The move did not end in {_LONGEST:g} s. Check that the rig is free.")

    def step(self, state: State, reference: Reference, model: Model) -> Any:
        self.t, self.q, self.v = state.t, state.q, state.v
        try:
            self._check_bounds()
            next(self._procedure)
        except (StopIteration, RigError) as ending:
            self._ending.append(ending)
            self._finished = True
            return np.zeros(len(self.q))
        self.sent = (self.effort - self.polarity * self._damping * self.v).clip(-1, 1)
        return self._caps * self.sent

    def channel(self, name: str) -> float:
        """One of the device's own channels, as of the last tick."""
        names = [channel.name for channel in self.connection.device.channels]
        return self.loop.ticker.extra[names.index(name)] if self.t else math.nan

    def watching(self, steps: Steps[T], watch: Callable[[], None]) -> Steps[T]:
        """The same steps, with a call of `watch` before each."""
        try:
            while True:
                watch()
                yield next(steps)
        except StopIteration as end:
            return end.value

    def past(self, j: int, way: int, mark: float) -> Callable[[], bool]:
        return lambda: way * (self.q[j] - mark) >= 0

    def keep_within(self, j: int, middle: float, room: float) -> None:
        self.fence[:, j] = middle - room, middle + room

    def _check_bounds(self) -> None:
        if self._cancelled and self._cancelled():
            raise RigError("The move was stopped.")
        blip = self.count / self.bench.loop.period
        fast = (self.effort != 0) & (abs(self.v) > _FASTEST * self.scale + blip)
        for j in np.flatnonzero(fast | (self.q < self.fence[0]) | (self.q > self.fence[1])):
            raise RigError(f"Joint {j + 1} {self.strayed}.")

    def creep(self, j: int, way: int, arrived: Callable[[], bool]) -> Steps[bool]:
        """Push a joint along slowly until `arrived`. False if the cap cannot move it further.

        The effort is exponential in how far the joint lags a steady pace, so no gain is needed.
        """
        top, origin = math.asinh(1 / _FAINTEST), self.q[j]
        level = way * math.asinh(self.effort[j] / _FAINTEST)
        t = moved_at = self.t
        gone = furthest = 0.0
        proven = self.polarity[j] > 0
        while not arrived():
            ahead = way * (self.q[j] - origin)
            before, gone = gone, ahead if proven else abs(ahead)
            level += _GROWTH * (self.t - t - (gone - before) / (_CREEP * self.scale[j]))
            t, level = self.t, min(max(level, -top if proven else 0.0), top)
            self.effort[j] = way * _FAINTEST * math.sinh(level)
            if level < 0.95 * top or gone > furthest + self.play[j] / 2:
                furthest, moved_at = gone, t
            elif t - moved_at > _BLOCKED:
                return False
            yield
        return True

    def pulse(self, j: int, way: int) -> Steps[int]:
        """Push a joint until it has clearly moved. Returns which way it went, or 0."""
        origin, clear = self.q[j], 0.07 * self.scale[j] + self.play[j]
        moved = yield from self.creep(j, way, lambda: abs(self.q[j] - origin) > clear)
        went = int(np.sign(self.q[j] - origin)) if moved else 0
        self.polarity[j] = way * went or self.polarity[j]
        return went

    def go(self, j: int, way: int, arrived: Callable[[], bool]) -> Steps[bool]:
        """`creep`, but first prove that the joint goes the way that it is pushed."""
        if self.polarity[j] <= 0:
            went = yield from self.pulse(j, way)
            if went == -way:
                raise RigError(
                    f"Joint {j + 1} moved against its motor's push, so joint.{j + 1}.motor.sign "
                    f"or joint.{j + 1}.encoder.sign is wrong. `rig check` finds which."
                )
            if not went:
                return False
        return (yield from self.creep(j, way, arrived))

    def immovable(self, j: int) -> RigError:
        return RigError(
            f"Joint {j + 1} did not move at {self.bench.safety.effort_cap:.0%} of full effort. "
            "Check the motor's power and the encoder's cable, or raise safety.effort_cap."
        )

    def release(self) -> Steps[None]:
        """Fade every effort out."""
        held, start = self.effort.copy(), self.t
        while self.t < start + _FADE:
            self.effort = held * (1 - (self.t - start) / _FADE)
            yield
        self.effort = 0 * held

    def settle(
        self, swing: float, waiting: Callable[[], None] | None = None, only: list[int] | None = None
    ) -> Steps[np.ndarray]:
        """Wait for rest, or for a steady swing of at most `swing`. Returns its middle.

        With `only`, the other joints may go on swinging.
        """
        excused = np.array([only is not None and j not in only for j in range(len(self.q))])
        end, last = self.t + _LONGEST_SETTLING, np.full(len(self.q), np.nan)
        for low, high, still in self._windows():
            if still is None:
                yield
                continue
            middle, swinging = (low + high) / 2, high - low > 2 * (swing * self.scale + self.count)
            steady = abs(middle - last) <= 2e-3 * self.scale + self.count
            steady, swinging = steady | excused, swinging & ~excused
            if still or (steady.all() and not swinging.any()):
                break
            if swinging.any() and waiting:
                waiting()
                waiting = None
            if self.t > end:
                j = int(np.argmax(swinging | ~steady))
                raise RigError(
                    f"Joint {j + 1} is still swinging. Steady it by hand, and try again."
                )
            last = middle
        return middle

    def _windows(self) -> Iterator[tuple[np.ndarray, np.ndarray, bool | None]]:
        """Each tick: the range covered so far and, once a window ends, whether all was still."""
        while True:
            low = high = anchor = self.q
            start = anchored = self.t
            while self.t < start + self._swing:
                low, high = np.minimum(low, self.q), np.maximum(high, self.q)
                if (abs(self.q - anchor) > np.maximum(1.5 * self.count, 5e-4 * self.scale)).any():
                    anchor, anchored = self.q, self.t
                if self.t > anchored + max(_STILL, self._swing / 2):
                    yield self.q, self.q, True
                yield low, high, None
            yield low, high, False
