"""Many simulated rigs, each with its own tick, which one compiled call steps together."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from controllers._spaces import observe, scale
from rig._control.controller import Reference, State
from rig._control.law import Stepped, given
from rig._file.bench import Bench
from rig._jit import Kernel, call, fetch_add, inlined, kernel, write_fence
from rig._loop.ticker import Ticker
from rig._roles import Q_REF, V_REF, Q, Tick, V
from rig._safety.faults import Fault
from sim._learning.task import Rules, Task, usual_reward
from sim._plant.batch import Batch, _run, simulated_connection
from sim._plant.driver import SimulatedDriver
from sim._plant.physics import Physics
from sim._plant.plant import physics_of
from sim._plant.variant import only_of_plant, with_plant
from sim._sweep.workers import cores

Array = np.ndarray

_FEWEST_TICKS = 64  # for a thread, which takes about as long as these to wake
_CLAIM = 4  # plants that a thread takes at a time
_PATIENCE = 20_000  # looks at the other threads' progress, before sleeping until they are done
_CLAIMED, _DONE = 0, 8  # places among the counters, a cache line apart


class Steps(NamedTuple):
    """Each plant's part in one step."""

    actions: Array
    fresh: Array  # it has been restarted, and stops at its first tick
    torques: Array
    observations: Array  # of its last sound tick
    rewards: Array  # the usual ones
    terminated: Array
    truncated: Array


@inlined
def _report(s: Tick, k: int, rules: Rules, steps: Steps, end: float) -> None:
    seen, faulted = s.interface.given, s.latch.trip != 0
    observe(rules.free, seen[Q], seen[V], seen[Q_REF], seen[V_REF], steps.observations[k])
    earns = not (faulted or steps.fresh[k])
    steps.rewards[k] = usual_reward(rules, seen[Q], seen[Q_REF], steps.torques[k]) if earns else 0.0
    steps.terminated[k], steps.truncated[k] = faulted, earns and s.time.t > end


@partial(Kernel, nogil=True)
def _step(
    run: int,
    rigs: tuple[Array, Array, Array, Array, Array],
    flats: tuple[Array, Array],
    unlogged: tuple[Array, Array, Array, Array],
    rules: Rules,
    steps: Steps,
    hold: int,
    end: float,
    counters: Array,
    patience: int,
) -> bool:
    """Step plants until none is unclaimed, and say if all are done. `run` is a `Batch`'s loop."""
    plans, ticks, knots, lengths, plants = rigs
    count, first = len(ticks), fetch_add(counters, _CLAIMED, _CLAIM)
    while first < count:
        for k in range(first, min(first + _CLAIM, count)):
            s: Tick = ticks[k]
            own, torque = k % len(knots), steps.torques[k]
            one = plans[k : k + 1], ticks[k : k + 1], knots[own][: lengths[own]], plants[k : k + 1]
            arguments = (*one, (flats[0][k], flats[1][k]), *unlogged)
            scale(rules.motors, rules.most, steps.actions[k], torque)
            for _ in range(1 if steps.fresh[k] else hold):
                for j in range(len(torque)):
                    s.interface.request[j] = torque[j]
                plans[k].ticks_left = 2  # it finishes one, and waits in the next
                call(run, arguments)
                if s.latch.trip or s.time.t > end:
                    break
            _report(s, k, rules, steps, end)
        fetch_add(counters, _DONE, _CLAIM)
        first = fetch_add(counters, _CLAIMED, _CLAIM)
    for _ in range(patience):  # noqa: SIM110, as numba has no generators here
        if fetch_add(counters, _DONE, 0) >= count:
            return True
    return False


@kernel
def _open(counters: Array) -> None:
    """Let the threads claim plants. One that woke too late for the last step may join this one."""
    counters[_DONE] = 0
    write_fence()
    counters[_CLAIMED] = 0


class Plants:
    """Fill in the `actions` and `fresh` of `steps`, call `step`, and read the rest."""

    def __init__(self, bench: Bench, count: int, task: Task) -> None:
        connection = simulated_connection(bench)
        assert isinstance(connection.driver, SimulatedDriver)
        self._bench, self._device, self._task = bench, connection.device, task
        self._ticker = ticker = self._ticker_for(bench)
        batch = Batch(ticker, connection.driver, np.zeros((0, 0)), np.zeros(1, np.int64))
        arguments = cast(partial, batch._run).args
        self._ticks, self._physics = np.zeros(count, Tick.dtype), np.zeros(count, Physics.dtype)
        self._flats = tuple(x.view(float).reshape(count, -1) for x in (self._ticks, self._physics))
        self._plans = arguments[0].repeat(count)
        self._run, self._unlogged = _run.address(*arguments), arguments[5:]
        self._reader = self._ticker_for(bench)  # for Python's view of any one plant's tick
        self.trips = self._ticks["latch"]["trip"]
        self.steps = Steps(
            actions=np.zeros((count, len(task.motors))),
            fresh=np.zeros(count, bool),
            torques=np.zeros((count, ticker.n)),
            observations=np.zeros((count, task.size), np.float32),
            rewards=np.zeros(count),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
        )
        self._counters = np.full(2 * _DONE, count, np.int64)
        self._open = _open.bind(self._counters)
        self._other_threads = min(cores(), count * task.hold // _FEWEST_TICKS, count // _CLAIM) - 1
        self._threads = ThreadPoolExecutor(max(self._other_threads, 1), "plants")
        self._running: list[Future[bool]] = []
        self._follow(ticker.knots[None], np.array([len(ticker.knots)]))

    def restart(self, k: int, changes: dict[str, Any]) -> None:
        """Plant k is at its first tick once it has been stepped as `fresh`."""
        wait(self._running)  # a step that was interrupted may still be under way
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

    def step(self) -> None:
        """Each plant stops early at a fault, or once its time has passed the end."""
        self._open()
        self._running = [each for each in self._running if not each.done()]
        self._running += [self._threads.submit(self._step, 0) for _ in range(self._other_threads)]
        if not self._step(_PATIENCE):
            wait(self._running)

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
        count, room = len(self._ticks), self._knots.shape[1]
        if len(self._knots) < count or len(knots) > room:
            wider = np.zeros((count, max(room, len(knots)), *knots.shape[1:]))
            wider[:, :room] = self._knots
            self._follow(wider, np.resize(self._lengths, count))
        self._knots[k, : len(knots)], self._lengths[k] = knots, len(knots)

    def _follow(self, knots: Array, lengths: Array) -> None:
        self._knots, self._lengths = knots, lengths
        rigs = self._plans, self._ticks, knots, lengths, self._physics
        task, fixed = self._task, (self._run, rigs, self._flats, self._unlogged)
        rest = task.rules, self.steps, task.hold, task.end, self._counters
        self._step = _step.bind(*fixed, *rest, then=(0,))
