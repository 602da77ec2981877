"""Nonlinear model-predictive control, by control-limited iLQR (Tassa and others, 2014)."""

import numpy as np

from controllers._regulator import ask, deviation, dot, state
from controllers._schedule import (
    SETTINGS,
    P,
    Scheduled,
    U,
    minimise,
    off_the_plan,
    point,
    pull_back,
    row_at,
    track,
)
from rig._control.controller import signal
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.dynamics import Pair, Point, moved, rates, stepped
from rig._model.friction import clip
from rig._model.mechanisms import solve
from rig._model.record import Rec, layout

Array = np.ndarray

MOST_STEPS = 100
MOST_WORK = 100_000  # steps × iterations a second
_STRIDES = 4  # tried in a line search, each a third of the last
_NUDGE = 1e-6  # for finite differences
_WALL = 0.15, 1000.0  # the share of travel that is kept clear, and its weight over the position's
_HOPELESS = 1e12  # a cost past this is a prediction that has blown up

# A path has a row a step: the state's deviation from the reference, and the torque's.
_WORK = layout(
    *("steps", "h", "best"),  # `best` says which of the two paths is the solution
    weight=6,
    path=(2, MOST_STEPS + 1, 6),
    gain=(MOST_STEPS, 8),
    change=(MOST_STEPS, 2),
    slope=(4, 6),
    step=(4, 6),
    product=(4, 6),
    form=(6, 6),
    pull=6,
    p=16,
    gradient=4,
)


@jitable
def _trespass(joint: Rec, q: float, target: float) -> float:
    """How far `q` is into the margin before a travel limit. The reference may go there."""
    if joint.highest == np.inf:
        return 0.0
    margin = _WALL[0] * 0.5 * (joint.highest - joint.lowest)
    return q - clip(q, min(joint.lowest + margin, target), max(joint.highest - margin, target))


@jitable
def _room(s: Rec, row: Array) -> tuple[Pair, Pair]:
    """The least and the most that may be added to a row's torque."""
    a, b = s.joint[0], s.joint[1]
    return (a.tau_min - row[U], b.tau_min - row[U + 1]), (
        a.tau_max - row[U],
        b.tau_max - row[U + 1],
    )


@jitable
def _predict(s: Rec, m: Rec, gains: Array, w: Rec, stride: float) -> float:
    """Run the solution's feedback from the present state into the spare path. Returns its cost."""
    old, new = w.path[int(w.best)], w.path[1 - int(w.best)]
    row, cost = gains[row_at(s, gains, 0.0)], 0.0
    e = deviation(m, state(s), point(row))
    x = moved(point(row), e, 1.0)
    for k in range(int(w.steps)):
        ahead, (low, high) = gains[row_at(s, gains, (k + 1) * w.h)], _room(s, row)
        new[k, 0], new[k, 1], new[k, 2], new[k, 3] = e
        off = moved(e, point(old[k]), -1.0)
        for j in range(2):
            wanted = old[k, 4 + j] + stride * w.change[k, j] - dot(w.gain[k, 4 * j :], off)
            new[k, 4 + j] = clip(wanted, low[j], high[j])
            cost += _WALL[1] * w.weight[j] * _trespass(m.joint[j], x[j], row[j]) ** 2
        for i in range(6):
            cost += w.weight[i] * new[k, i] ** 2
        u1, u2 = new[k, 4], new[k, 5]
        x = stepped(m, x, (row[U] + u1, row[U + 1] + u2), (ahead[U] + u1, ahead[U + 1] + u2), w.h)
        row, e = ahead, moved(x, point(ahead), -1.0)
    for i in range(4):
        new[int(w.steps), i] = e[i]
        cost += e[i] * dot(row[P + 4 * i :], e)
    return cost


@jitable
def _linearise(m: Rec, w: Rec, x: Point, u: Pair) -> None:
    """One step's [A B], to second order in its length, from the slopes halfway along it."""
    x = moved(x, rates(m, x, u), 0.5 * w.h)
    base = rates(m, x, u)
    for j in range(6):
        way = 1.0 * (j == 0), 1.0 * (j == 1), 1.0 * (j == 2), 1.0 * (j == 3)
        nudged = u[0] + _NUDGE * (j == 4), u[1] + _NUDGE * (j == 5)
        rate = rates(m, moved(x, way, _NUDGE), nudged)
        for i in range(4):
            w.slope[i, j] = w.h * (rate[i] - base[i]) / _NUDGE
    for j in range(6):
        column = w.slope[0, j], w.slope[1, j], w.slope[2, j], w.slope[3, j]
        for i in range(4):
            w.step[i, j] = (i == j) + w.slope[i, j] + 0.5 * dot(w.slope[i], column)


@jitable
def _box_minimum(form: Array, pull: Array, low: Pair, high: Pair) -> Pair:
    """The least of a convex quadratic in two torques, within their bounds."""
    u1, _ = solve(form[4, 4], form[4, 5], form[5, 5], -pull[4], -pull[5])
    u2 = clip(-(pull[5] + form[4, 5] * clip(u1, low[0], high[0])) / form[5, 5], low[1], high[1])
    return clip(-(pull[4] + form[4, 5] * u2) / form[4, 4], low[0], high[0]), u2


@jitable
def _improve(s: Rec, m: Rec, gains: Array, w: Rec) -> None:
    """The backward pass: a change to each torque of the solution, and feedback about it."""
    path, steps = w.path[int(w.best)], int(w.steps)
    row = gains[row_at(s, gains, steps * w.h)]
    for i in range(16):
        w.p[i] = row[P + i]
    for i in range(4):
        w.gradient[i] = dot(w.p[4 * i :], point(path[steps]))
    for k in range(steps - 1, -1, -1):
        row, here = gains[row_at(s, gains, k * w.h)], path[k]
        x = moved(point(row), point(here), 1.0)
        _linearise(m, w, x, (row[U] + here[4], row[U + 1] + here[5]))
        pull_back(w.p, w.step, w.product, w.form)
        for i in range(6):
            w.form[i, i] += w.weight[i]
            w.pull[i] = w.weight[i] * here[i] + dot(w.step[:, i], point(w.gradient))
        for j in range(2):
            depth = _trespass(m.joint[j], x[j], row[j])
            w.form[j, j] += _WALL[1] * w.weight[j] * (depth != 0)
            w.pull[j] += _WALL[1] * w.weight[j] * depth
        low, high = _room(s, row)
        low, high = (low[0] - here[4], low[1] - here[5]), (high[0] - here[4], high[1] - here[5])
        w.change[k, 0], w.change[k, 1] = u1, u2 = _box_minimum(w.form, w.pull, low, high)
        minimise(w.form, low[0] < u1 < high[0], low[1] < u2 < high[1], w.gain[k], w.p)
        for i in range(4):
            w.gradient[i] = w.pull[i] + w.form[4, i] * u1 + w.form[5, i] * u2


@jitable
def _solve(s: Rec, m: Rec, gains: Array, w: Rec, iterations: int, cold: bool) -> float:
    """Carry the last solution over to this state, and improve it. Returns its cost."""
    cost = np.inf
    for iteration in range(iterations + 1):
        if iteration or cold:  # a cold start takes its first feedback from the reference
            _improve(s, m, gains, w)
        for k in range(_STRIDES if iteration else 1):
            tried = _predict(s, m, gains, w, 3.0**-k if iteration else 0.0)
            if tried < cost:
                cost, w.best = tried, 1 - w.best
                break
    return cost


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m, w, settings = tick[0], model[0], memory.view(_WORK)[0], gains[SETTINGS]
    signals[1] = signals[2] = 0.0
    if off_the_plan(s, m, gains, signals):
        w.steps = 0
        return
    cold = w.steps != settings[1]
    if cold:
        memory[:] = 0.0
    w.steps, w.h = settings[1], settings[2]
    for i in range(6):
        w.weight[i] = w.h * settings[4 + i]
    cost, row = _solve(s, m, gains, w, int(settings[3]), cold), gains[row_at(s, gains, 0.0)]
    if cost < _HOPELESS:
        first = w.path[int(w.best), 0]
        ask(s, m, row[U] + first[4], row[U + 1] + first[5], 0.0)
        signals[2] = cost
    else:
        track(s, m, row, row[U], row[U + 1])
        w.steps, signals[1] = 0, 1.0


class Mpc(Scheduled):
    """At each tick, minimises LQR's cost over a horizon of the nonlinear model, within the limits.

    Its work is fixed by `steps` and `iterations`, and nothing waits for convergence. If the
    prediction blows up, that tick falls back on time-varying LQR, and the next starts afresh.
    """

    horizon: float = parameter(0.5, unit="s", min=0.001, max=10, doc="How far it looks ahead")
    steps: int = parameter(25, min=1, max=MOST_STEPS, doc="In the horizon")
    iterations: int = parameter(1, min=1, max=100, doc="At each tick")

    fallback = signal()  # 1 where the solution was not used
    predicted_cost = signal()

    _law = _law
    _memory = _WORK.itemsize // 8

    def _gains(self) -> np.ndarray:
        loop = self._bench.loop
        if self.steps * self.iterations * loop.rate > MOST_WORK:
            raise self._bench._error(
                "controller.steps",
                f"{self.steps} steps and {self.iterations} iteration(s) may not fit in a tick. "
                f"Keep their product within {MOST_WORK / loop.rate:g}, or lower loop.rate.",
            )
        h = max(round(self.horizon / self.steps / loop.period), 1) * loop.period
        return self._schedule(self.steps, h, self.iterations, *np.concatenate(self._weights()))
