"""What laws that follow a whole reference share: its gains at each tick, and a retry after a fall.

`gains` has a row of settings, a row for resting at the start, and a row for each tick.
"""

import logging
import math
from functools import cache

import numpy as np

from controllers._regulator import (
    Regulator,
    ask,
    deviation,
    dot,
    feedforward,
    reference,
    state,
)
from rig._control.controller import signal
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.dynamics import Point, rates
from rig._model.equilibrium import holding_torque
from rig._model.friction import sliding_friction
from rig._model.linearise import discretise
from rig._model.mechanisms import solve
from rig._model.parameters import CART_POLE, MODEL, PASSIVE
from rig._model.record import Rec, Record
from rig._tick.record import TICK
from rig._tick.reference import TAU, A, Q, program

Array = np.ndarray

X, U, K, P, WIDTH = 0, 4, 6, 14, 30  # a row: the state, the torque, the gains, the cost to go
SETTINGS, REST, FIRST = 0, 1, 2
MOST_TICKS = 200_000
_SMALL_SWING = 1.0  # rad: within it, the linearisation at the start is a fair guide
_AT_START = 0.15, 0.8  # rad and rad/s: near enough to try again
_STALE = 0.05  # of a plan's accelerations: with twice this error in them, swing-ups begin to fail


@kernel
def _sample(tick: Array, model: Array, knots: Array, planned: bool, rows: Array) -> None:
    """The reference at each tick, and its mean torque until the next."""
    s, m = tick[0], model[0]
    for k in range(len(rows)):
        row = rows[k]
        program(s, knots, k * s.period)
        row[X], row[X + 1], row[X + 2], row[X + 3] = reference(s)
        program(s, knots, (k + 0.5) * s.period)
        if planned and (k + 0.5) * s.period < knots[-1, 0]:
            row[U], row[U + 1] = s.joint[0].tau_ref, s.joint[1].tau_ref
        else:
            tau, lost = feedforward(s, m), sliding_friction(m, s.joint[0].v_ref, s.joint[1].v_ref)
            for j in range(2):
                row[U + j] = 0.0 if m.joint[j].mode == PASSIVE else tau[j] + lost[j]


@jitable
def pull_back(p: Array, step: Array, product: Array, out: Array) -> None:
    """out = [A B]ᵀ P [A B]: the next step's cost to go, in this step's state and torque."""
    for i in range(4):
        for j in range(6):
            product[i, j] = dot(p[4 * i :], (step[0, j], step[1, j], step[2, j], step[3, j]))
    for j in range(6):
        column = product[0, j], product[1, j], product[2, j], product[3, j]
        for i in range(j + 1):
            out[i, j] = out[j, i] = dot(step[:, i], column)


@jitable
def minimise(form: Array, free1: bool, free2: bool, k: Array, p: Array) -> None:
    """The gains that minimise a quadratic form in (x, τ) over the free τ, and what is left."""
    h11, h12, h22 = form[4, 4], form[4, 5] * (free1 and free2), form[5, 5]
    for i in range(4):
        k[i], k[4 + i] = solve(h11, h12, h22, form[4, i] * free1, form[5, i] * free2)
    for i in range(4):
        for j in range(4):
            p[4 * i + j] = form[i, j] - form[4, i] * k[j] - form[5, i] * k[4 + j]


@kernel
def _riccati(steps: Array, weights: Array, product: Array, form: Array, rows: Array) -> None:
    """From the last row's cost to go, back to the first."""
    for k in range(len(rows) - 2, -1, -1):
        pull_back(rows[k + 1, P:], steps[k], product, form)
        for i in range(6):
            form[i, i] += weights[i]
        minimise(form, True, True, rows[k, K:P], rows[k, P:])


@jitable
def point(row: Array) -> Point:
    return row[X], row[X + 1], row[X + 2], row[X + 3]


@jitable
def row_at(s: Rec, gains: Array, ahead: float) -> int:
    """Which row is for `ahead` seconds from now."""
    k, last = int(np.rint(max(s.program_time + ahead, 0.0) / s.period)), len(gains) - 1 - FIRST
    return FIRST + (k % last if s.repeats and last else min(k, last))


@jitable
def track(s: Rec, m: Rec, row: Array, tau1: float, tau2: float) -> None:
    """Request τ − K e."""
    e = deviation(m, state(s), reference(s))
    ask(s, m, tau1 - dot(row[K:], e), tau2 - dot(row[K + 4 :], e), 0.0)


@jitable
def _swing(m: Rec, e: Point) -> float:
    return max(0.0 if m.kind == CART_POLE else abs(e[0]), abs(e[1]))


@jitable
def off_the_plan(s: Rec, m: Rec, gains: Array, signals: Array) -> bool:
    """Take charge during a glide, or on the way back to the start after a fall."""
    if not s.follows or s.program_time < 0:
        track(s, m, gains[FIRST if s.follows else -1], *feedforward(s, m))
        return True
    rest, fall_angle = gains[REST], gains[SETTINGS, 0]
    if _swing(m, deviation(m, state(s), reference(s))) > fall_angle:
        signals[0] = 1.0
    if not signals[0]:
        return False
    s.glide_start = s.t - s.glide_time  # the reference waits at its start
    e = deviation(m, state(s), point(rest))
    swing = _swing(m, e)
    if swing < _AT_START[0] and max(abs(e[2]), abs(e[3])) < _AT_START[1]:
        signals[0] = 0.0
    pull1, pull2 = dot(rest[K:], e), dot(rest[K + 4 :], e)
    if swing > _SMALL_SWING:  # a spring and a damper at each motor can only take energy out
        pull1 = abs(rest[K]) * e[0] + abs(rest[K + 2]) * e[2]
        pull2 = abs(rest[K + 5]) * e[1] + abs(rest[K + 7]) * e[3]
    ask(s, m, rest[U] - pull1, rest[U + 1] - pull2, 0.0)
    return True


def _is_stale(m: Rec, knots: Array) -> bool:
    """Whether a plan's torques would move this model otherwise than the plan says."""
    some = knots[:: 1 + len(knots) // 200]
    expected = [rates(m, tuple(knot[Q:A]), tuple(knot[TAU:]))[2:] for knot in some]
    planned = some[:, A:TAU]
    return bool(np.linalg.norm(expected - planned) > _STALE * np.linalg.norm(planned))


@cache
def _warn_once(text: str) -> None:
    logging.getLogger("rig").warning("Warning: %s", text)


class Scheduled(Regulator):
    """A law that knows the whole reference, and LQR's cost to go along it."""

    fall_angle: float | None = parameter(
        None, unit="rad", min=0.2, max=3, doc="This far off, go back to the start and try again"
    )

    returning = signal()  # 1 on the way back to the start

    def _prepare(self, bench: Bench) -> None:
        if bench.reference.amplitude:
            problem = "never ends, and this law needs all of it. Use a plan or waypoints."
            raise bench._error("reference.kind", f"a {bench.reference.kind} {problem}")
        super()._prepare(bench)
        h, n = bench.loop.period, self._n
        ticks = math.ceil(self._knots[-1, 0] / h - 1e-6)
        if ticks > MOST_TICKS:
            problem = f"lasts {ticks:,} ticks. This law takes at most {MOST_TICKS:,}. Shorten it."
            raise bench._error("reference", problem)
        self._rows = rows = np.zeros((ticks + 1, WIDTH))
        tick, planned = Record(TICK), bool(self._knots[:, TAU:].any())
        if planned and bench.plan and _is_stale(self._m, self._knots):
            _warn_once(
                f"{bench.reference.file} does not fit the rig as it is now, and following it may "
                "fail. Make it again with `rig plan --overwrite`."
            )
        tick["period"] = h
        _sample(tick.array, Record(MODEL, self._m).array, self._knots, planned, rows)
        along = self._linear(rows[:, X : X + n], rows[:, X + 2 : X + 2 + n], rows[:, U : U + n])
        self._steps = np.concatenate(discretise(*along, h), axis=-1)

    def _schedule(self, *settings: float) -> np.ndarray:
        gains = np.vstack([np.zeros((FIRST, WIDTH)), self._rows])
        gains[SETTINGS, : 1 + len(settings)] = self.fall_angle or np.inf, *settings
        gains[-1, K:] = np.concatenate(self._design(*self._at_goal), axis=None)
        weights = self._bench.loop.period * np.concatenate(self._weights())
        _riccati(self._steps, weights, np.zeros((4, 6)), np.zeros((6, 6)), gains[FIRST:])
        if self.fall_angle:
            start = self._knots[0, Q : Q + self._n]
            gains[REST, X : X + self._n] = start
            gains[REST, U : U + self._n] = holding_torque(self._bench, start, "reference")
            gains[REST, K:P] = self._design(*self._about(start))[0].ravel()
        return gains
