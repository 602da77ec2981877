"""Time, as the loop and the drivers are handed it."""

import time
from typing import Protocol


class Clock(Protocol):
    """Monotonic seconds. A virtual clock moves only when someone waits on it."""

    virtual: bool

    def now(self) -> float: ...

    def sleep_until(self, deadline: float) -> None: ...


class RealClock:
    virtual = False
    now = staticmethod(time.perf_counter)  # `monotonic` is coarse on Windows before 3.13

    def sleep_until(self, deadline: float) -> None:
        # Under real-time priority, sleeping is steadier than spinning.
        remaining = deadline - time.perf_counter()
        if remaining > 0:
            time.sleep(remaining)


class VirtualClock:
    virtual = True

    def __init__(self) -> None:
        self.time = 0.0

    def now(self) -> float:
        return self.time

    def sleep_until(self, deadline: float) -> None:
        self.time = max(self.time, deadline)


class Pacer:
    """Absolute deadlines, one a period. Those already past are skipped, never made up."""

    def __init__(self, clock: Clock, period: float) -> None:
        self._clock = clock
        self._period = period
        self._start = clock.now()
        self._tick = -1

    def wait(self) -> int:
        """Sleep until the next tick, and return its number, from 0."""
        due = int((self._clock.now() - self._start) / self._period)
        self._tick = max(self._tick + 1, due)
        self._clock.sleep_until(self._start + self._tick * self._period)
        return self._tick

    @property
    def deadline(self) -> float:
        """When the present tick ends."""
        return self._start + (self._tick + 1) * self._period
