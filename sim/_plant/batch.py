"""The simulated plant and the tick in one compiled loop, many ticks to a call."""

import time

import numpy as np

from rig._device.clock import VirtualClock
from rig._file.bench import Bench
from rig._jit import call, inlined, kernel
from rig._log.feed import Feed
from rig._loop.connection import Connection
from rig._loop.ticker import Ticker
from rig._record import Record
from rig._roles import Tick
from rig._tick.tick import tick
from rig._tick.totals import record
from sim._plant.driver import SimulatedDriver
from sim._plant.physics import Physics, advance, audit, command, command_springs, sense

Array = np.ndarray
_LOOK_UP = 0.025  # s of work, about, between chances to flush the log and heed Ctrl-C


class _Plan(Record):
    tick: int  # its machine code
    ticks_left: int  # before the loop returns
    sensed: int  # how many of the driver's channels are read before the tick
    amended: int  # and with those that are known only once its command has acted


@inlined
def _measure(s: Tick, plant: Physics, flat: Array, sources: Array, sensed: int) -> None:
    sense(plant)
    s.measurement.t, s.measurement.newest = s.time.ticks * s.settings.period, True
    for j in range(s.model.n):
        s.measurement.q[j], s.measurement.v[j] = plant.sensors.q[j], plant.sensors.v[j]
        s.measurement.effort[j] = plant.sensors.effort[j]
    if s.time.ticks == 0:  # after that, each advance ends with one
        audit(plant.model, plant.world, plant.audit)
    for k in range(sensed):
        s.measurement.extra[k] = flat[sources[k]]


@kernel
def _run(
    plans: Array,
    ticks: Array,
    knots: Array,
    plants: Array,
    flats: tuple[Array, Array],
    sources: Array,
    columns: Array,
    rows: Array,
    count: Array,
) -> None:
    plan: _Plan = plans[0]
    s: Tick = ticks[0]
    plant: Physics = plants[0]
    while plan.ticks_left > 0:
        if not s.time.waiting:
            _measure(s, plant, flats[1], sources, plan.sensed)
        call(plan.tick, (ticks, knots))
        if s.time.waiting:
            return
        if not s.latch.trip:
            if s.settings.on_board:
                command_springs(plant, s.command.spring)
            else:
                command(plant, s.command.output)
            advance(plant, s.settings.period)
        for k in range(plan.sensed, plan.amended):
            s.measurement.extra[k] = 0.0 if s.latch.trip else flats[1][sources[k]]
        if len(rows):
            record(flats[0], columns, rows, count)
        plan.ticks_left -= 1
        if s.latch.trip or s.time.done:
            return


class Batch:
    """An `Exchange` with the simulated plant. With no `rows`, it keeps only the running totals.

    It returns four times in each turn of the ring, so that the rows can be taken in time.
    """

    def __init__(self, ticker: Ticker, driver: SimulatedDriver, rows: Array, count: Array) -> None:
        s, physics, (before, after) = ticker.records, driver.plant.physics, driver.sources
        self._plan = plan = _Plan(ticker.n)
        plan.tick = tick.address(s.array, ticker.knots)
        # Only what the tick reads matters to a run that logs none of the plant's channels.
        logged = (
            len(rows)
            and np.isin(
                ticker.columns - s.measurement.slot("extra"), range(len(ticker.extra))
            ).any()
        )
        plan.sensed = len(before) if logged else len(driver.reported)
        plan.amended = len(before + after) if logged else 0
        sources = np.array([slot for _, slot in before + after], np.int64)
        flats = s.flat, physics.flat
        self._run = _run.bind(
            plan.array,
            s.array,
            ticker.knots,
            physics.array,
            flats,
            sources,
            ticker.columns,
            rows,
            count,
        )
        self._most = len(rows) // 4 or 1 << 16
        self._stride, self._looked = 16, -np.inf

    def advance(self) -> None:
        if self._plan.ticks_left <= 0:
            looked, self._looked = self._looked, time.perf_counter()
            if self._looked - looked < _LOOK_UP:  # a stiff rig takes fewer ticks a call
                self._stride *= 2
            self._plan.ticks_left = self._stride = min(self._stride, self._most)
        self._run()


class _Virtual(Batch):
    """A run on a connection. No time passes while a law works."""

    sampled = np.inf

    def __init__(self, connection: Connection, ticker: Ticker, feed: Feed) -> None:
        assert isinstance(connection.driver, SimulatedDriver)
        super().__init__(ticker, connection.driver, feed.rows, feed.count)


class BatchDriver(SimulatedDriver):
    """The simulated plant in virtual time, whose runs bypass `read` and `write` for speed."""

    _exchange = _Virtual


def simulated_connection(bench: Bench) -> Connection:
    """The plant's zero is known, so even with `safety.as_hardware` it needs no homing."""
    connection = Connection(bench, clock=VirtualClock(), driver=BatchDriver())
    connection.zero = [0.0] * len(bench.joint)
    return connection
