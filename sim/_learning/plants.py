"""Many simulated rigs, each with its own tick, which one compiled call steps together."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, cast

import numpy as np

from rig._control.controller import Reference, State
from rig._control.law import Stepped, given
from rig._file.bench import Bench
from rig._jit import Kernel, call
from rig._loop.ticker import Ticker
from rig._roles import Tick
from rig._safety.faults import Fault
from sim._plant.batch import Batch, _run, simulated_connection
from sim._plant.driver import SimulatedDriver
from sim._plant.physics import Physics
from sim._plant.plant import physics_of
from sim._plant.variant import only_of_plant, with_plant
from sim._sweep.workers import cores

Array = np.ndarray

_FEWEST_TICKS = 64  # for a thread, which takes about as long as these to wake


@partial(Kernel, nogil=True)
def _step(
    run: int,
    rigs: tuple[Array, Array, Array, Array, Array],
    flats: tuple[Array, Array],
    unlogged: tuple[Array, Array, Array, Array],
    torques: Array,
    holds: Array,
    end: float,
    seen: Array,
    first: int,
    last: int,
) -> None:
    """Answer `holds[k]` ticks of each plant k with its torque. `run` is the loop of a `Batch`."""
    plans, ticks, knots, lengths, plants = rigs
    for k in range(first, last):
        s: Tick = ticks[k]
        own = k % len(knots)
        one = plans[k : k + 1], ticks[k : k + 1], knots[own][: lengths[own]], plants[k : k + 1]
        arguments = (*one, (flats[0][k], flats[1][k]), *unlogged)
        for _ in range(holds[k]):
            for j in range(torques.shape[1]):
                s.interface.request[j] = torques[k, j]
            plans[k].ticks_left = 2  # it finishes one, and waits in the next
            call(run, arguments)
            if s.latch.trip or s.time.t > end:
                break
        for row in range(seen.shape[1]):
            for j in range(seen.shape[2]):
                seen[k, row, j] = s.interface.given[row, j]


class Plants:
    """After each `step`, `given` has each plant's `Interface.given`, from its last sound tick."""

    def __init__(self, bench: Bench, count: int, end: float) -> None:
        connection = simulated_connection(bench)
        assert isinstance(connection.driver, SimulatedDriver)
        self._bench, self._device = bench, connection.device
        self._ticker = ticker = self._ticker_for(bench)
        batch = Batch(ticker, connection.driver, np.zeros((0, 0)), np.zeros(1, np.int64))
        arguments = cast(partial, batch._run).args
        self._ticks, self._physics = np.zeros(count, Tick.dtype), np.zeros(count, Physics.dtype)
        self._flats = tuple(x.view(float).reshape(count, -1) for x in (self._ticks, self._physics))
        self._plans, self._end = arguments[0].repeat(count), end
        self._run, self._unlogged = _run.address(*arguments), arguments[5:]
        self._reader = self._ticker_for(bench)  # for Python's view of any one plant's tick
        self.given = np.zeros((count, *ticker.records.interface.given.shape))
        self.times, self.trips = self._ticks["time"]["t"], self._ticks["latch"]["trip"]
        self._torques, self._holds = np.zeros((count, ticker.n)), np.zeros(count, np.int64)
        self._follow(ticker.knots[None], np.array([len(ticker.knots)]))
        self._cores = cores()
        self._threads = ThreadPoolExecutor(self._cores, "plants")

    def restart(self, k: int, changes: dict[str, Any]) -> None:
        """Plant k is at its first tick once it has been stepped with a hold of 1."""
        if only_of_plant(changes):
            bench, ticker = with_plant(self._bench, changes), self._ticker
        else:
            ticker = self._ticker_for(bench := self._bench.replace(changes))
            self._give_knots(k, ticker.knots)
        physics = physics_of(bench)
        physics.world.enabled = physics.inputs.released = True
        ticker.delay = physics.inputs.delay
        ticker.start(None, [0.0] * ticker.n)
        self._flats[0][k], self._flats[1][k] = ticker.records.flat, physics.flat

    def step(self, torques: Array, holds: Array) -> None:
        """Each plant stops early at a fault, or once its time has passed the end."""
        self._torques[:], self._holds[:] = torques, holds
        count = len(self._holds)
        shares = max(min(self._cores, int(self._holds.sum()) // _FEWEST_TICKS, count), 1)
        own, *others = itertools.pairwise(count * k // shares for k in range(shares + 1))
        running = [self._threads.submit(self._step, *share) for share in others]
        self._step(*own)
        for share in running:
            share.result()

    def state(self, k: int) -> tuple[State, Reference]:
        """As a controller would be given them."""
        interface = self._reader.records.interface
        first = interface.slot("t")
        last = interface.slot("link_q")  # the time, `given` and the sensors come before it
        interface.flat[: last - first] = self._flats[0][k, first:last]
        return given(self._reader.model)

    def fault(self, k: int) -> Fault:
        self._reader.records.flat[:] = self._flats[0][k]
        return cast(Fault, self._reader.tripped())

    def close(self) -> None:
        self._threads.shutdown()

    def _ticker_for(self, bench: Bench) -> Ticker:
        return Ticker(bench, self._device, [Stepped()])

    def _give_knots(self, k: int, knots: Array) -> None:
        """The plants share one reference until one of them needs its own."""
        count, room = len(self._holds), self._knots.shape[1]
        if len(self._knots) < count or len(knots) > room:
            wider = np.zeros((count, max(room, len(knots)), *knots.shape[1:]))
            wider[:, :room] = self._knots
            self._follow(wider, np.resize(self._lengths, count))
        self._knots[k, : len(knots)], self._lengths[k] = knots, len(knots)

    def _follow(self, knots: Array, lengths: Array) -> None:
        self._knots, self._lengths = knots, lengths
        rigs = self._plans, self._ticks, knots, lengths, self._physics
        fixed = self._run, rigs, self._flats, self._unlogged, self._torques, self._holds
        self._step = _step.bind(*fixed, self._end, self.given, then=(0, 0))
