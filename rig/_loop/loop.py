"""The loop: arm, tick until there is a reason to stop, and turn the motors off."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

from rig._control.controller import Controller
from rig._control.watch import StepWatch
from rig._file.bench import Bench
from rig._file.plugins import user_failure
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.exchange import DriverExchange, Exchange
from rig._loop.requests import Request, apply_request
from rig._loop.summary import end_events
from rig._loop.ticker import Ticker
from rig._loop.totals import summarise
from rig._loop.travel import refuse_beyond_travel
from rig._model.motor import set_temperature
from rig._platform import exit_now, on_ending_signals, real_time
from rig._safety.faults import Fault

_CHECK_EVERY = 0.1  # s between looks at the recorder and the operator
OPERATOR_SILENCE = 0.8  # s; with the time between looks, the motors are off within a second


class Recording(Protocol):
    def problem(self) -> str | None: ...

    def close(self) -> None: ...


class Loop:
    """Everything is checked and compiled once this is made. `run` and `armed` arm.

    `commissioning` is the rig with its effort capped, for bounded moves that need no zero.
    """

    def __init__(
        self,
        connection: Connection,
        controllers: Sequence[Controller | None] = (None,),
        *,
        commissioning: Bench | None = None,
    ) -> None:
        self.connection = connection
        self.timed = not connection.clock.virtual
        self._commissioning = commissioning is not None
        bench = commissioning or connection.bench
        self.ticker = ticker = Ticker(bench, connection.device, controllers, self.timed)
        if connection.real and ticker.law.controller._goes_to_reference:
            refuse_beyond_travel(bench)
        if self.timed:
            ticker.warm()
        self._time, self._latch = ticker.records.time, ticker.records.latch
        self.interrupted = self.stopping = False  # by a signal; for any reason
        self.fault: Fault | None = None
        self.summary: dict[str, Any] = {}

    def run(
        self,
        feed: Feed,
        recorder: Recording,
        duration: float | None,
        *,
        attended: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> tuple[Fault | None, dict[str, Any]]:
        """Make one run of the laws into `feed`, and return its fault, if any, and its summary.

        If `attended`, the run lasts only while `feed.operator_beat` keeps counting.
        """
        steps, ticker, longest = StepWatch(), self.ticker, self.connection.longest_step

        def interrupt() -> None:
            """A flag, so that no exchange with the device is cut in half."""
            self.stopping = self.interrupted = True
            steps.cut()

        with contextlib.ExitStack() as stack:
            stack.enter_context(on_ending_signals(interrupt))
            if self.timed:
                stack.enter_context(steps.limit(longest, lambda: self._give_up(steps), True))
            with self.armed(feed, recorder, duration, attended, progress):
                while self.until_request():
                    if not steps.call(ticker.law.step) and not steps.hung:
                        break  # cut short by a signal
                    if steps.hung or self.waited() > longest:
                        raise self._hung(steps)  # its answer is stale, and is not sent
        return self.fault, self.summary

    @contextlib.contextmanager
    def armed(
        self,
        feed: Feed,
        recorder: Recording,
        duration: float | None,
        attended: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> Iterator[None]:
        """One run. A `Fault` ends it quietly, and it leaves its `fault` and `summary` here."""
        connection, ticker = self.connection, self.ticker
        connection.permit(self._commissioning)
        ticker.start(duration, None if self._commissioning else connection.zero)
        self._recall_heat()
        for k, tare in ({} if self._commissioning else connection.tares()).items():
            ticker.records.sensors.channel[k].offset += tare
        self._feed, self._recorder, self._progress = feed, recorder, progress
        self._attended, self._beat, self._heard, self._next_check = attended, -1, 0.0, 0.0
        self.stopping = self.interrupted = False
        self.fault, had = None, dict[str, Any]()
        # The simulated plant may bring its own exchange, which is compiled with it.
        exchange_for = getattr(connection.driver, "_exchange", DriverExchange)
        self._exchange: Exchange = exchange_for(connection, ticker, feed)
        try:
            with contextlib.ExitStack() as stack:
                if self.timed:
                    had |= stack.enter_context(real_time())
                try:
                    stack.enter_context(connection.armed(self._commissioning))
                    self._event("arm", duration=duration)
                except Fault as fault:  # the device refused, so the run is over before a tick
                    self.fault, self.stopping = fault, True
                yield
        except Fault as fault:
            self.fault = fault
        finally:
            self._conclude(had)

    def until_request(self) -> bool:
        """Tick until a request is wanted from Python. False once the run is over."""
        time, advance = self._time, self._exchange.advance
        try:
            while not self.stopping:
                advance()
                if time.waiting:
                    return True
                if self._latch.trip:
                    raise self.ticker.tripped() or AssertionError
                if time.done:
                    break
                for request in self._feed.requests():
                    self._apply(request)
                if time.t >= self._next_check:
                    self._check_in(time.t)
        except Fault:
            raise
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or (
                isinstance(error, Exception) and not time.ticks
            ):
                raise
            raise Fault("drive-error", user_failure(error)) from None
        return False

    def waited(self) -> float:
        """s since the sample that the tick is waiting to answer."""
        return self.connection.clock.now() - self._exchange.sampled

    def _conclude(self, had: dict[str, Any]) -> None:
        connection, ticker, feed = self.connection, self.ticker, self._feed
        ticker.law.release()
        windings = ticker.drives.estimate.winding
        connection.heat = [winding.temperature for winding in windings], connection.clock.now()
        row = None
        if self._time.waiting and feed.count[0]:  # that tick was never finished or logged
            row = feed.rows[(feed.count[0] - 1) % len(feed.rows)]
            self._time.t = row[0]
        self.summary = summarise(ticker, self.fault, self.stopping, row)
        if review := getattr(connection.driver, "_review", None):  # a plant checks its own ledger
            self.fault = review(self.fault, self.summary)
        if self.timed and isinstance(self._exchange, DriverExchange):
            self.summary |= {"period_error_p99_us": self._exchange.timing.error_p99(), **had}

    def _recall_heat(self) -> None:
        """A winding is still warm from the last run, less what it has cooled since."""
        s, (temperatures, then) = self.ticker.drives, self.connection.heat
        for p, winding, was in zip(s.model.joint, s.estimate.winding, temperatures, strict=False):
            if p.heat_capacity and math.isfinite(was):
                waited = self.connection.clock.now() - then
                left = math.exp(-waited / (p.heat_capacity * p.thermal_resistance))
                set_temperature(p, winding, p.ambient + (was - p.ambient) * left)

    def _hung(self, steps: StepWatch) -> Fault:
        limit = self.connection.longest_step
        return Fault("controller-hung", steps.where, value=self.waited(), limit=limit, unit="s")

    def _give_up(self, steps: StepWatch) -> NoReturn:
        """From another thread, while the loop's own is lost in the controller's native code."""
        fault = self._hung(steps)
        try:
            self.connection._stop()
            for event in end_events(self._time.t, fault, summarise(self.ticker, fault)):
                self._feed.event(event)
            self._feed.finish()
            self._recorder.close()
        finally:
            exit_now(3, f"Fault: {fault}\nThat call cannot be interrupted, so the program ends.")

    def _check_in(self, t: float) -> None:
        self._next_check = t + _CHECK_EVERY
        if problem := self._recorder.problem():
            raise Fault("recorder", problem)
        if self._attended:
            beat = int(self._feed.operator_beat[0])
            if beat != self._beat:
                self._beat, self._heard = beat, t
            elif t - self._heard >= OPERATOR_SILENCE:
                raise Fault("operator-lost")
        if self._progress:
            self._progress(t)

    def _apply(self, request: Request) -> None:
        event: Request | None = request
        match request:
            case {"kind": "stop"}:
                self.stopping = True
            case {"kind": "push"} if push := getattr(self.connection.driver, "push", None):
                push(request.get("torque", ()), request.get("force", ()))
            case _:
                event = apply_request(self.ticker, request)
        if event:
            self._event(**event)

    def _event(self, kind: str, **facts: Any) -> None:
        self._feed.event({"t": self._time.t, "kind": kind, **facts})
