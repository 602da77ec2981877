"""Nonlinear model-predictive control."""

import numpy as np

from controllers._ilqr import MOST_STEPS, Horizon, optimise
from controllers._regulator import deviation, feedback
from controllers._schedule import Scheduled
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter

MOST_WORK = 100_000  # steps × iterations a second, for two joints. It falls as their number squared
_HOPELESS = 1e12  # a cost past this is a prediction that has blown up


@compiled
class Mpc(Scheduled):
    """At each tick, minimises LQR's cost over a horizon of the nonlinear model, within the limits.

    Its work is fixed by `steps` and `iterations`, and nothing waits for convergence. If the
    prediction blows up, that tick falls back on time-varying LQR, and the next starts afresh.
    """

    horizon: float = parameter(0.5, unit="s", min=0.001, max=10, doc="How far it looks ahead")
    steps: int = parameter(25, min=1, max=MOST_STEPS, doc="The number of steps in the horizon")
    iterations: int = parameter(1, min=1, max=100, doc="The solver's iterations at each tick")

    fallback = signal()  # 1 where the solution was not used
    predicted_cost = signal()

    def _prepare(self, bench: Bench) -> None:
        super()._prepare(bench)
        self._problem, self._cold = Horizon(self._m.n), True

    def _tuned(self) -> None:
        loop, n, w = self._bench.loop, self._m.n, self._problem
        most = MOST_WORK * 4 / max(n, 2) ** 2 / loop.rate
        if self.steps * self.iterations > most:
            raise self._bench._error(
                "controller.steps",
                f"{self.steps} steps and {self.iterations} iteration(s) may not fit in a tick. "
                f"Keep their product within {int(most)}, or lower loop.rate.",
            )
        super()._tuned()
        self._cold |= w.steps != self.steps
        w.steps = self.steps
        w.h = max(round(self.horizon / self.steps / loop.period), 1) * loop.period
        w.weight[: 3 * n] = w.h * np.concatenate(self._weights())

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._cold = True

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        n, w = len(state.q), self._problem
        e = deviation(state, model, reference.q, reference.v)
        cold, self._cold, self.fallback, self.predicted_cost = self._cold, True, 0.0, 0.0
        if self._is_off_the_plan(model, e):
            return self._rejoin(state, reference, model, e)
        self._pose_problem(state, model)
        cost = optimise(model._record.model, w, self.iterations, cold)
        if not cost < _HOPELESS:
            self.fallback, now = 1.0, self._row(model, 0.0)
            return feedback(state, reference, model, self._tau[now], self._k[now], e, 0.0)
        self._cold, self.predicted_cost = False, cost
        torque = model._vector(n)
        for j in range(n):
            if self._driven[j]:
                torque[j] = w.reference[0, 2 * n + j] + w.path[w.best, 0, 2 * n + j]
        return torque

    def _pose_problem(self, state: State, model: Model) -> None:
        """The reference over the horizon, the cost to go beyond it, the start and the bounds."""
        n, w, x, tau, row = len(state.q), self._problem, self._x, self._tau, 0
        for k in range(w.steps + 1):
            row = self._row(model, k * w.h)
            for i in range(3 * n):
                w.reference[k, i] = x[row, i] if i < 2 * n else tau[row, i - 2 * n]
        e = deviation(state, model, w.reference[0], w.reference[0, n:])
        for i in range(2 * n):
            w.start[i] = e[i]
            for j in range(2 * n):
                w.final[i, j] = self._p[row, i, j]
        for j in range(n):
            w.low[j], w.high[j] = state.torque_min[j], state.torque_max[j]
