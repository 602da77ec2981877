"""Between the tick and a driver: samples in, commands out, and a row logged for each."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from rig._device.driver import Sample
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.ticker import Ticker
from rig._loop.timing import Timing
from rig._safety.faults import Fault


class Exchange(Protocol):
    sampled: float  # when the newest sample was read, on the connection's clock

    def advance(self) -> None:
        """Tick on for a while. It returns at once when the tick waits, trips or is done."""


class DriverExchange:
    """One run over any driver. Each `advance` reads once, or finishes the tick that waits."""

    def __init__(self, connection: Connection, ticker: Ticker, feed: Feed) -> None:
        self._driver, self._now = connection.driver, connection.clock.now
        self._ticker, self._record = ticker, ticker.recorder(feed.rows, feed.count)
        s = ticker.records
        self._time, self._latch, self._output = s.time, s.latch, ticker.drives.command.output
        self._write: Callable[[Any], None] = self._driver.write
        if s.settings.on_board:
            self._write, self._output = self._driver.write_springs, s.command.spring
        self._longest_silence = connection.longest_silence
        self.timing = Timing(connection.bench.loop.period)
        self._samples: deque[Sample] = deque()
        self._origin: float | None = None
        self._latest = -math.inf
        self.sampled = math.nan

    def advance(self) -> None:
        time, ticker, samples = self._time, self._ticker, self._samples
        if time.waiting:
            ticker.tick()
            self._finish()
            return
        self._read()
        while samples:
            if not samples[0].t > self._latest:  # repeated or stale
                samples.popleft()
                continue
            self._latest = samples[0].t
            ticker.sense(samples[0], self._latest - (self._origin or 0.0), len(samples) == 1)
            ticker.tick()
            if time.waiting:
                return
            self._finish()
            if self._latch.trip or time.done:
                return

    def _read(self) -> None:
        if math.isnan(self.sampled):
            self.sampled = self._now()
        samples, now = self._driver.read(), self._now()
        if samples and samples[-1].t > self._latest:
            self.sampled = now
            if self._origin is None:  # what queued up before the first command is not in the run
                self._origin, samples = samples[-1].t, samples[-1:]
            self._samples.extend(samples)
        elif (silence := now - self.sampled) > self._longest_silence:
            raise Fault("link-lost", value=silence, limit=self._longest_silence, unit="s")

    def _finish(self) -> None:
        sample, time = self._samples.popleft(), self._time
        if not self._samples and not self._latch.trip:
            self._write(self._output.tolist())
            written = self._now()
            time.interval, time.latency = self.timing.written(written), written - self.sampled
            if len(sample.extra):  # a simulated plant adds what this command did
                self._ticker.extra[:] = sample.extra
        self._record()
