"""Least prediction error, by multiple shooting.

Each window's first state is an unknown too, known only as well as the filter gives it, so that
the filter biases nothing. Eliminating it leaves each window with small normal equations of its
own. Sums of those give the Levenberg–Marquardt step, and the fit with any stretch left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, signal, stats
from scipy.optimize import lsq_linear

from rig._errors import RigError
from sim._fit.replay import replay
from sim._fit.unknowns import Setup, Unknown, Values
from sim._fit.windows import Windows, rms

_NUDGE = 1e-3  # of an unknown's size, for its derivative
_FINEST = 1e-6  # rad, m or C: no error is taken to be smaller
_OUTLIER = 3.0  # times the median error: a window this far off has half its weight
_LIVELY = 0.2  # of a window's departure from a steady speed: an error within it is trusted
_SETTLED = 1e-3  # the least share by which a step must lower the cost
_MOST_STEPS = 15
_FOLDS = 8
_MOST_LEFT_OUT = 0.8  # of the windows
_ALONE = 0.05  # the rest of the data holds less than this share of what one stretch shows
_METER = 0.05  # of the charge: so that a current sets the scale, and the finer angle all timing


class Point(NamedTuple):
    x: np.ndarray  # the unknowns, as multiples of their sizes
    states: np.ndarray
    errors: np.ndarray  # by window, step and channel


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
        self._state_prior = 1 / (windows.doubt**2 * windows.overlap)
        n = len(setup.drives)
        self._channels = [*range(n), *(n + j for j in setup.metered)]
        self._target = np.dstack([windows.q, windows.charge])[..., self._channels]
        self._bends = signal.detrend(windows.q, axis=1)
        start = np.clip(start, self._low, self._high)
        self.best = self._point(start, windows.state if states is None else states)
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

    def solve(self) -> None:
        for _ in range(_MOST_STEPS):
            self._linearise()
            everything = np.ones(len(self.windows), bool)
            before, self.best = self.best, self._descend(everything)
            self._gradient += self._normal @ (self.best.x - before.x)
            if self._cost(self.best, everything) > (1 - _SETTLED) * self._cost(before, everything):
                return

    def left_out(self) -> Iterator[tuple[Values, Windows]]:
        """Each run, with the values one step towards the fit that never saw it.

        So what differs from run to run earns no credit. Where the runs are too few, or one is
        nearly all of the data, stretches are left out too.
        """
        names = [track.name for track, _ in self.windows.starts]
        runs = np.unique(names, return_inverse=True)[1] % _FOLDS
        wholes = [np.flatnonzero(runs == k) for k in np.unique(runs)]
        wholes = [whole for whole in wholes if len(whole) <= _MOST_LEFT_OUT * len(runs)]
        for fold in wholes if len(wholes) > 1 else self._folds() + wholes:
            settled = fold[self.windows.settled[fold]]
            if not len(settled) and self.windows.settled.any():
                continue
            stretch = self.windows.only(settled if len(settled) else fold)
            yield self.values(self._descend(~self.windows.touching(stretch)).x), stretch

    def deviations(self) -> np.ndarray:
        """Rows whose root sum of squares, through any linear map, is a 95 % half-width.

        The jackknife gives the scatter that the data shows. What one stretch alone shows, such as
        a single step, has no scatter, and is judged by the size of the errors. Where the data
        says nothing, the prior's spread is left.
        """
        self._linearise()
        folds, everything = self._folds(), np.arange(len(self.windows))
        whole, pull = self._equations(everything)
        rows = [1.96 * linalg.cho_solve(linalg.cho_factor(whole), np.diag(np.sqrt(self._prior))).T]
        steps, k = [], len(folds)
        for fold in folds:
            rest, gradient = self._equations(np.setdiff1d(everything, fold))
            shares, ways = linalg.eigh(rest, whole)  # of the information that the rest holds
            alone = shares < _ALONE
            own = np.where(alone, pull @ ways, gradient @ ways / np.maximum(shares, _ALONE))
            steps.append(ways @ own)
            rows.append(1.96 * ways.T[alone])
        widen = np.sqrt((k - 1) / k) * stats.t.ppf(0.975, k - 1)
        return np.vstack([*rows, widen * (steps - np.mean(steps, axis=0))]) * self._size

    def _folds(self) -> list[np.ndarray]:
        return np.array_split(np.arange(len(self.windows)), min(_FOLDS, len(self.windows)))

    def _point(self, x: np.ndarray, states: np.ndarray) -> Point:
        try:
            out = replay(self.setup.rig(self.values(x)), self.windows, states, hasty=True)
        except RigError:  # a trial too stiff to simulate
            return Point(x, states, np.full_like(self._target, np.nan))
        return Point(x, states, out[..., self._channels] - self._target)

    def _window_costs(self, point: Point) -> np.ndarray:
        misfit = np.square(point.errors * self._weights).sum(axis=(1, 2))
        return misfit + (np.square(point.states - self.windows.state) * self._state_prior).sum(1)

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
        # But the only lively window among quiet ones is no outlier.
        lively = rms(self._bends / noise[:n], axis=(1, 2))
        trust = 1 / (
            1 + (misfit / np.maximum(_OUTLIER * np.median(misfit) + 1e-3, _LIVELY * lively)) ** 2
        )
        # Errors within a window go together, so against the priors it counts as one observation.
        share = trust / (self.windows.steps * self.windows.overlap)
        self._weights = np.sqrt(share)[:, None, None] / noise

    def _linearise(self) -> None:
        self._weigh()
        x, states, errors = self.best

        def slope(nudged: Point, nudge: float) -> np.ndarray:
            change = np.nan_to_num(nudged.errors - errors)
            return (change * self._weights / nudge).reshape(len(errors), -1)

        nudges = np.diag(np.where(x + _NUDGE > self._high, -_NUDGE, _NUDGE))
        columns = [slope(self._point(x + d, states), d.sum()) for d in nudges]
        both = np.dstack([*columns, (errors * self._weights).reshape(len(errors), -1)])
        nudges = np.diag(0.1 * self.windows.doubt.min(axis=0))
        first = np.dstack([slope(self._point(x, states + d), d.sum()) for d in nudges])
        cross = first.mT @ both
        cross[..., -1] += self._state_prior * (states - self.windows.state)
        self._shift = np.linalg.solve(
            first.mT @ first + self._state_prior[:, None] * np.eye(len(nudges)), cross
        )
        reduced = both.mT @ both - cross.mT @ self._shift
        self._normal, self._gradient = reduced[:, :-1, :-1], reduced[:, :-1, -1]
        self._origin = self.best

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
