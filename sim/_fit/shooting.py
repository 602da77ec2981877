"""Least prediction error, by multiple shooting.

Each window's first state is an unknown too, known only as well as the filter gives it, so that
the filter biases nothing. Eliminating it leaves each window with small normal equations of its
own. Sums of those give the Levenberg–Marquardt step, and the fit with any stretch left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, signal
from scipy.optimize import lsq_linear

from rig._errors import RigError
from rig._procedures import statistics
from sim._fit.nudges import nudges
from sim._fit.unknowns import Setup, Unknown, Values
from sim._fit.windows import Windows, rms

_NUDGED = 0.25  # of the cost, for a derivative
_FINEST = 1e-6  # rad, m or C: no error is taken to be smaller
_OUTLIER = 3.0  # times the usual error: a window this far off has half its weight
_SETTLED = 1e-3  # the least share by which a step must lower the cost
_MOST_STEPS = 15
_LEAD_IN = 0.25  # of a window
_FOLDS = 8
_MOST_LEFT_OUT = 0.8  # of the windows
_MOST_STRETCHES = 16
_METER = 0.05  # of the charge: so that a current sets the scale, and the finer angle all timing


class Point(NamedTuple):
    x: np.ndarray  # the unknowns, as multiples of their sizes
    states: np.ndarray
    errors: np.ndarray  # by window, step and channel


def whole_runs(windows: Windows) -> list[np.ndarray]:
    """The windows of each run that can be left out."""
    runs = windows.runs[1] % _FOLDS
    wholes = [np.flatnonzero(runs == k) for k in np.unique(runs)]
    return [whole for whole in wholes if len(whole) <= _MOST_LEFT_OUT * len(runs)]


class Shooting:
    """The fit of `free`, starting from `values`. Other keys among those stay as they are."""

    def __init__(
        self,
        setup: Setup,
        windows: Windows,
        free: Sequence[Unknown],
        values: Values,
        states: np.ndarray | None = None,
    ) -> None:
        self.setup, self.windows, self.free, self._start = setup, windows, list(free), values
        self._size = np.array([u.size for u in free])
        table = np.array([(u.low, u.high, u.centre, values.get(u.key, u.centre)) for u in free])
        self._low, self._high, self._centre, start = table.T / self._size
        self._prior = np.array([u.spread**-2.0 for u in free])
        # Where the link lies in its backlash is not recorded. A wrong guess gives a blow, so the
        # first steps do not count, and the first state is left free to make up for it.
        play = np.array([j.motor.backlash if j.motor else 0.0 for j in setup.bench.joint])
        self._counted = np.arange(windows.steps) >= _LEAD_IN * windows.steps * play.any()
        n, elastic = len(play), np.array(setup.elastic, int)
        # Of a window's state, these are unknown. A spring's twist is free unless it is measured.
        self._open = np.r_[:n, 2 * n : 3 * n, n + elastic, 3 * n + elastic]
        free_twist = setup.twists * ~np.isin(np.arange(n), list(windows.gauged))
        corner = windows.starts[0][0].corner
        self._doubt = (windows.doubt + np.kron([0, 1, 0, corner], free_twist))[:, self._open]
        play = np.kron([1, 0, corner, 0], play)[self._open]
        self._state_prior = 1 / ((self._doubt**2 + play**2) * windows.overlap)
        self._charges = slice(n, n + len(setup.metered))
        twists = (2 * n + j for j in sorted(windows.gauged))
        self._channels = [*range(n), *(n + j for j in setup.metered), *twists]
        self._target = np.dstack([windows.q, windows.charge, windows.twist])[..., self._channels]
        self._filtered = windows.state[:, self._open]
        self._bends = signal.detrend(windows.q, axis=1)
        self._whole: np.ndarray | None = None  # the last normal matrix
        start = np.clip(start, self._low, self._high)
        self.best = self._point(start, self._filtered if states is None else states)
        self.diverged = not np.isfinite(self.best.errors).all()

    def values(self, x: np.ndarray | None = None) -> Values:
        scaled = (self.best.x if x is None else x) * self._size
        pairs = zip(self.free, scaled.tolist(), strict=True)
        return self._start | {u.key: min(max(value, u.low), u.high) for u, value in pairs}

    @property
    def misfit(self) -> float:
        """The typical window's error in position."""
        errors = self.best.errors[..., : len(self.setup.drives)]
        return np.inf if self.diverged else float(np.median(rms(errors, axis=(1, 2))))

    def solve(self, tries: int = 1) -> None:
        """Until so many steps in a row gain nothing. On rough ground, the next one may."""
        idle = 0
        for _ in range(_MOST_STEPS):
            self._linearise()
            everything = np.ones(len(self.windows), bool)
            before, self.best = self.best, self._descend(everything)
            self._gradient += self._normal @ (self.best.x - before.x)
            now, then = (self._cost(point, everything) for point in (self.best, before))
            if (idle := (idle + 1) * (now > (1 - _SETTLED) * then)) == tries:
                return

    def left_out(self) -> Iterator[tuple[Values, Windows]]:
        """Each run, with the values one step towards the fit that never saw it.

        So what differs from run to run earns no credit. Where the runs are too few, or one is
        nearly all of the data, stretches are left out too.
        """
        runs = whole_runs(self.windows)
        for fold in runs if len(runs) > 1 else self._stretches(_FOLDS) + runs:
            settled = fold[self.windows.settled[fold]]
            if not len(settled) and self.windows.settled.any():
                continue
            stretch = self.windows.only(settled if len(settled) else fold)
            yield self.values(self._descend(~self.windows.touching(stretch)).x), stretch

    def deviations(self) -> np.ndarray:
        """As `statistics.deviations`, from stretches long enough for their errors to be apart."""
        for _ in range(2 if self._whole is None else 1):  # the first shows which steps to take
            self._linearise()
        apart = len(self.windows) / self.windows.overlap / 2
        folds = self._stretches(int(np.clip(apart, _FOLDS, _MOST_STRETCHES)))
        normals = np.array([self._normal[fold].sum(axis=0) for fold in folds])
        gradients = np.array([self._gradient[fold].sum(axis=0) for fold in folds])
        # Where the fit stopped short, as at a bound, every stretch pulls alike: that is no scatter.
        whole, pull = self._equations(np.arange(len(self.windows)))
        gradients -= normals @ np.linalg.solve(whole, pull)
        return statistics.deviations(normals, gradients, self._prior) * self._size

    def _stretches(self, count: int) -> list[np.ndarray]:
        return np.array_split(np.arange(len(self.windows)), min(count, len(self.windows)))

    def _point(self, x: np.ndarray, states: np.ndarray) -> Point:
        whole = self.windows.state.copy()
        whole[:, self._open] = states
        try:
            out = self.setup.replay(self.values(x), self.windows, whole)
        except RigError:  # a trial too stiff to simulate
            return Point(x, states, np.full_like(self._target, np.nan))
        return Point(x, states, self._errors(out[..., self._channels]))

    def _errors(self, predicted: np.ndarray) -> np.ndarray:
        errors, first = predicted - self._target, self._counted.argmax()
        if first:  # charge adds up, so it is counted from there
            errors[..., self._charges] -= errors[:, [first], self._charges]
        return errors * self._counted[:, None]

    def _window_costs(self, point: Point) -> np.ndarray:
        misfit = np.square(point.errors * self._weights).sum(axis=(1, 2))
        return misfit + (np.square(point.states - self._filtered) * self._state_prior).sum(1)

    def _cost(self, point: Point, used: np.ndarray) -> float:
        prior = np.square(point.x - self._centre) @ self._prior
        return float(self._window_costs(point)[used].sum() + prior)

    def _weigh(self) -> None:
        errors, n = self.best.errors, len(self.setup.drives)
        # The typical window's: a few poor ones must not hold all first states at the filter's.
        noise = np.maximum(np.median(rms(errors, axis=1), axis=0), _FINEST)
        noise[n:] += _METER * rms(self._target[..., n:], axis=(0, 1))
        if not any(self.setup.bench.sliding):
            noise[:n] = rms(noise[:n])  # as the score pools them
        # A knock, or a fall to the other side of upright, must not steer the fit.
        misfit = rms(errors[..., :n] / noise[:n], axis=(1, 2))
        # But a lively window is expected to err by more than the quiet ones around it.
        lively = rms(self._bends / noise[:n], axis=(1, 2)) + 1e-3
        usual = np.maximum(np.median(misfit), np.median(misfit / lively) * lively) + 1e-3
        trust = 1 / (1 + (misfit / (_OUTLIER * usual)) ** 2)
        # Errors within a window go together, so against the priors it counts as one observation.
        share = trust / (self.windows.steps * self.windows.overlap)
        self._weights = np.sqrt(share)[:, None, None] / noise

    def _linearise(self) -> None:
        self._weigh()
        x, states, errors = self.best

        def change(nudged: Point) -> np.ndarray:
            return (np.nan_to_num(nudged.errors - errors) * self._weights).reshape(len(errors), -1)

        cost = _NUDGED * len(self.windows) / self.windows.overlap
        steps = nudges(self._whole, cost, x - self._low, self._high - x)
        slopes = np.dstack([change(self._point(x + d, states)) for d in steps])
        slopes = slopes @ np.linalg.inv(steps).T
        both = np.dstack([slopes, (errors * self._weights).reshape(len(errors), -1)])
        steps = np.diag(0.1 * self._doubt.min(axis=0))
        first = np.dstack([change(self._point(x, states + d)) / d.sum() for d in steps])
        cross = first.mT @ both
        cross[..., -1] += self._state_prior * (states - self._filtered)
        self._shift = np.linalg.solve(
            first.mT @ first + self._state_prior[:, None] * np.eye(len(steps)), cross
        )
        reduced = both.mT @ both - cross.mT @ self._shift
        self._normal, self._gradient = reduced[:, :-1, :-1], reduced[:, :-1, -1]
        self._origin, self._whole = self.best, self._equations(np.arange(len(errors)))[0]

    def _equations(self, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normal = self._normal[used].sum(axis=0)
        normal += np.diag(self._prior + 1e-11 * normal.diagonal())
        return normal, self._gradient[used].sum(axis=0) + self._prior * (self.best.x - self._centre)

    def _descend(self, used: np.ndarray) -> Point:
        """One step that lowers the cost of these windows, or else no step."""
        normal, gradient = self._equations(used)
        here, origin = self.best, self._origin
        for damping in (0.0, 1e-3, 3e-2, 1.0):
            root = linalg.cholesky(normal + damping * np.diag(normal.diagonal()))
            target = -linalg.solve_triangular(root, gradient, trans="T")
            bounds = self._low - here.x, self._high - here.x
            x = here.x + lsq_linear(root, target, bounds, method="bvls").x
            moved = self._point(x, origin.states - self._shift @ np.append(x - origin.x, 1))
            # Where sticking makes a window far from linear, its old state may serve it better.
            stayed = self._point(x, here.states)
            better = self._window_costs(moved) < self._window_costs(stayed)
            states = np.where(better[:, None], moved.states, stayed.states)
            trial = Point(x, states, np.where(better[:, None, None], moved.errors, stayed.errors))
            if self._cost(trial, used) < self._cost(here, used):
                return trial
        return here
