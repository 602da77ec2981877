"""The loop: arm, tick until there is a reason to stop, and turn the motors off."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from rig._control.controller import Controller
from rig._file.plugins import user_traceback
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.system import on_ending_signals, real_time
from rig._loop.ticker import Ticker
from rig._loop.timing import Timing
from rig._safety.faults import Fault
from rig._tick.steps import after_kernel, record_kernel

_CHECK_EVERY = 0.1  # s between looks at the recorder and the operator
_OPERATOR_SILENCE = 0.8  # s; with the time between looks, the motors are off within a second


class Recording(Protocol):
    def problem(self) -> str | None: ...


class _Interrupt(BaseException):
    """Breaks out of a controller that is stuck."""


class Loop:
    """Everything is checked once this is made, and in real time compiled too. `run` arms."""

    def __init__(
        self, connection: Connection, controllers: Sequence[Controller | None] = (None,)
    ) -> None:
        self.connection = connection
        self.timed = not connection.clock.virtual
        self.ticker = Ticker(connection.bench, connection.device, controllers, self.timed)
        if self.timed:
            self.ticker.warm()
        self.interrupted = False  # by a signal
        self._stopping = self._controlling = False

    def run(
        self,
        feed: Feed,
        recorder: Recording,
        duration: float | None,
        *,
        attended: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> tuple[Fault | None, dict[str, Any]]:
        """Make one run into `feed`, and return its fault, if any, and its summary.

        If `attended`, the run lasts only while `feed.operator_beat` keeps counting.
        """
        connection, ticker = self.connection, self.ticker
        ticker.start(duration, connection.zero)
        self._feed, self._recorder, self._progress = feed, recorder, progress
        self._attended, self._beat, self._heard = attended, -1, 0.0
        self._timing = Timing(connection.bench.loop.period)
        self._stopping = self.interrupted = False
        fault, had = None, dict[str, Any]()
        with contextlib.ExitStack() as stack:
            stack.enter_context(on_ending_signals(self._interrupt))
            if self.timed:
                had = dict(stack.enter_context(real_time()))
            try:
                try:
                    connection.driver.arm(connection.zero)
                    self._event("arm")
                    self._tick_until_done()
                finally:
                    self._controlling = False
                    with contextlib.suppress(Fault):  # with no link, the watchdog stops it
                        connection.driver.stop()
            except Fault as error:
                fault = error
            except _Interrupt:
                pass
            except Exception as error:
                if not ticker.tick["ticks"]:
                    raise
                fault = Fault("drive-error", user_traceback(error))
        summary = ticker.summary(fault, self._stopping)
        if self.timed:
            summary |= {"period_error_p99_us": self._timing.error_p99(), **had}
        return fault, summary

    def _tick_until_done(self) -> None:
        ticker, feed, timing = self.ticker, self._feed, self._timing
        driver, now, n = self.connection.driver, self.connection.clock.now, ticker.n
        tick, model, floats = ticker.tick.array, ticker.model._array, ticker.tick.floats
        row = ticker.tick.flat, ticker.columns, feed.rows, feed.count
        done, interval, latency = (ticker.tick.at[k] for k in ("done", "interval", "latency"))
        bench = self.connection.bench
        patience = max(bench.driver.watchdog, 3 * bench.loop.period)
        origin, next_check, heard = None, 0.0, now()
        while not (floats[done] or self._stopping):
            samples = driver.read()
            began = now()
            if not samples:
                if began - heard > patience:
                    raise Fault("link-lost", value=began - heard, limit=patience, unit="s")
                continue
            heard, newest = began, samples[-1]
            if origin is None:  # what queued up before the first command is not part of the run
                origin, samples = newest.t, (newest,)
            for sample in samples:
                t = sample.t - origin
                ticker.observe(sample, t)
                fresh = sample is newest  # all are logged, and only the newest is answered
                if fresh:
                    self._controlling = True
                    ticker.law.step()
                    self._controlling = False
                first, second, tripped = after_kernel(tick, model, fresh)
                if fresh and not tripped:
                    driver.write((first, second) if n == 2 else (first,))
                    written = now()
                    floats[interval], floats[latency] = timing.written(written), written - began
                if len(sample.extra):
                    ticker.extra[:] = sample.extra
                record_kernel(*row)
                if tripped:
                    raise ticker.tripped() or AssertionError
                if floats[done]:
                    return
            for request in feed.requests():
                self._obey(request)
            if t >= next_check:
                next_check = t + _CHECK_EVERY
                self._check_in(t)

    def _check_in(self, t: float) -> None:
        if problem := self._recorder.problem():
            raise Fault("recorder", problem)
        if self._attended:
            beat = int(self._feed.operator_beat[0])
            if beat != self._beat:
                self._beat, self._heard = beat, t
            elif t - self._heard >= _OPERATOR_SILENCE:
                raise Fault("operator-lost")
        if self._progress:
            self._progress(t)

    def _obey(self, request: dict[str, Any]) -> None:
        """An operator's request, between two ticks. Its values were checked by the sender."""
        ticker = self.ticker
        match request:
            case {"kind": "stop"}:
                self._stopping = True
            case {"kind": "park"}:
                ticker.tick["end"] = min(ticker.tick["end"], ticker.tick["t"])
            case {"kind": "tune", "values": values}:
                ticker.law.tune(values)
            case {"kind": "switch", "to": index}:
                ticker.switch(index)
                request = request | {"controller": ticker.law.table}
            case {"kind": "target", "position": position}:
                ticker.glide(position)
            case {"kind": "push"} if push := getattr(self.connection.driver, "push", None):
                push(request.get("torque", ()), request.get("force", (0.0, 0.0)))
            case _:
                return
        self._event(**request)

    def _event(self, kind: str, **facts: Any) -> None:
        self._feed.event({"t": self.ticker.tick["t"], "kind": kind, **facts})

    def _interrupt(self) -> None:
        """A flag, so that no exchange with the device is cut in half."""
        self._stopping = self.interrupted = True
        if self._controlling:
            self._controlling = False
            raise _Interrupt
