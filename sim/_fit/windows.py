"""Recordings on an even clock, cut into the short windows that are predicted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import signal

from rig._errors import RigError
from sim._fit.recording import Recording

_EDGE_SPREAD = 10


@dataclass(frozen=True)
class Scoring:
    """How the prediction error is taken."""

    window: float = 0.5  # s
    cutoff: float = 5.0  # Hz, of the filter that gives each window's first state
    min_speed: float = 0.5  # rad/s or m/s, which some joint must exceed in a window

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("window", self.window, 0.02, 10),
            ("cutoff", self.cutoff, 0.5, 200),
        ):
            if not low <= value <= high:
                raise RigError(f"--{name} is {value:g}. Give a value from {low:g} to {high:g}.")

    def __str__(self) -> str:
        return (
            f"Scored over windows of {self.window:g} s, from a state filtered at {self.cutoff:g} "
            f"Hz, where a joint's speed exceeds {self.min_speed:g}."
        )

    @property
    def step(self) -> float:
        return min(0.002, self.window / 100, 0.1 / self.cutoff)

    @property
    def stride(self) -> float:
        return self.window / 5

    @property
    def trim(self) -> float:
        """s dropped at each end, where the filter has not settled."""
        return 1.25 / self.cutoff


def rms(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    return np.sqrt(np.mean(np.square(values), axis=axis))


def resample(at: np.ndarray, t: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(at, t, column) for column in values.T])


def _integral(t: np.ndarray, held: np.ndarray) -> np.ndarray:
    return np.vstack([0 * held[:1], np.cumsum(held[:-1] * np.diff(t)[:, None], axis=0)])


def _by_joint(signals: Mapping[int, np.ndarray], recording: Recording) -> np.ndarray:
    return np.column_stack([signals.get(j, 0 * recording.t) for j in range(len(recording.drives))])


class Track:
    """One unbroken recording on an even clock, as the score takes it or for the search.

    The search gives its own `step`. It uses a run to its very ends, since a step response is all
    at the start.
    """

    def __init__(self, recording: Recording, scoring: Scoring, step: float | None = None) -> None:
        self.name, self.step, search = recording.name, step or scoring.step, step is not None
        step, cutoff, t = self.step, scoring.cutoff, recording.t - recording.t[0]
        self.unsettled = round(scoring.trim / step)  # rows at each end
        self.trim = 0 if search else self.unsettled
        self._padding = 2 * self.unsettled if search else None
        self._filter = signal.butter(4, cutoff, fs=1 / step, output="sos")
        self.began = float(recording.t[0])
        self.t = np.arange(math.floor(t[-1] / step + 1e-6) + 1) * step
        self.q = resample(self.t, t, recording.q)
        self.gauged = set(recording.twist)  # the joints whose twist is measured
        self.twist = resample(self.t, t, _by_joint(recording.twist, recording))
        both = np.hstack([self.q, self.twist])
        smooth = self.smooth(both)
        self.state = np.hstack([smooth, np.gradient(smooth, step, axis=0)])  # as `Windows.state`
        self.smooth_q, _, self.v, _ = np.hsplit(self.state, 4)
        self.lost = both - smooth
        self.roughness = rms(self.lost, axis=0) + 1e-6
        self.corner = 2 * np.pi * cutoff  # rad/s
        self.enabled = recording.enabled[np.searchsorted(t, self.t + 1e-9, "right") - 1]
        self.held, self._times, effort = recording.held, t, recording.effort
        if not self.held:
            self._times, effort = self.t, resample(self.t + step / 2, t, effort)
        self._impulse = _integral(self._times, effort)
        # A sample of the current shows the tick that it ends.
        currents = np.roll(_by_joint(recording.current, recording), -1, axis=0)
        self.charge = resample(self.t, t, _integral(t, currents))

    def smooth(self, values: np.ndarray) -> np.ndarray:
        return signal.sosfiltfilt(self._filter, values, axis=0, padlen=self._padding)

    def effort(self, rows: np.ndarray, delay: float) -> np.ndarray:
        """The mean effort over the step from each row, when it acts `delay` late."""
        start = self.t[rows].ravel() - delay
        first, last = (
            resample(at, self._times, self._impulse) for at in (start, start + self.step)
        )
        return ((last - first) / self.step).reshape(*rows.shape, -1)


class Windows:
    """Windows of equal length. Arrays are indexed by window, then step, then joint."""

    def __init__(self, starts: Sequence[tuple[Track, int]], steps: int) -> None:
        self.starts, self.steps, self.step = list(starts), steps, starts[0][0].step
        firsts: dict[Track, list[int]] = {}
        for track, row in starts:  # which come a track at a time
            firsts.setdefault(track, []).append(row)
        self._rows = {track: np.add.outer(r, np.arange(steps)) for track, r in firsts.items()}
        items = self._rows.items()
        self.q = np.concatenate([track.q[rows + 1] for track, rows in items])
        self.charge = np.concatenate([t.charge[r + 1] - t.charge[r[:, :1]] for t, r in items])
        self.enabled = np.concatenate([track.enabled[rows] for track, rows in items])
        self.twist = np.concatenate([track.twist[rows + 1] for track, rows in items])
        self.gauged = set.intersection(*(track.gauged for track in firsts))
        # At each start: every joint's position, then its twist, then the rates of both. A twist
        # that is not measured is reckoned from that of steady motion, and so is 0 here.
        self.state = np.array([track.state[row] for track, row in starts])
        n = self.q.shape[-1]
        self.state[:, [k * n + j for k in (1, 3) for j in range(n) if j not in self.gauged]] = 0.0
        self._effort = math.nan, np.empty(0)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The names of the runs, and which of them each window is from."""
        return np.unique([track.name for track, _ in self.starts], return_inverse=True)

    @cached_property
    def doubt(self) -> np.ndarray:
        """How far each first state may be from the true one: what the filter took away there."""
        spreads = []
        for track, row in self.starts:
            near = slice(max(row - track.unsettled // 2, 0), row + track.unsettled // 2)
            lost = np.maximum(rms(track.lost[near], axis=0), track.roughness)
            spreads.append((*lost, *(track.corner * lost)))
        return np.array(spreads) * np.where(self.settled, 1, _EDGE_SPREAD)[:, None]

    @cached_property
    def settled(self) -> np.ndarray:
        """Which windows start where the filter can be trusted."""
        return np.array([row >= track.unsettled for track, row in self.starts])

    @cached_property
    def overlap(self) -> float:
        """In how many windows a step lies, on average."""
        covered = sum(len(np.unique(rows)) for rows in self._rows.values())
        return len(self) * self.steps / covered

    def only(self, chosen: np.ndarray) -> "Windows":
        return Windows([self.starts[w] for w in chosen], self.steps)

    def touching(self, others: "Windows") -> np.ndarray:
        """Which of these windows share a step with any of the others."""
        shared = [np.isin(rows, others._rows.get(t, ())) for t, rows in self._rows.items()]
        return np.concatenate(shared).sum(axis=1) > 0

    def effort(self, delay: float) -> np.ndarray:
        if delay != self._effort[0]:
            efforts = [track.effort(rows, delay) for track, rows in self._rows.items()]
            self._effort = delay, np.concatenate(efforts)
        return self._effort[1]


def window_starts(tracks: Sequence[Track], scoring: Scoring) -> list[tuple[Track, int]]:
    """Where a window with motion begins, every `stride`."""
    starts = []
    for track in tracks:
        steps, every = round(scoring.window / track.step), round(scoring.stride / track.step)
        speed = abs(track.v).max(axis=1)
        rows = range(track.trim, len(track.t) - track.trim - steps, every)
        starts += [(track, k) for k in rows if speed[k : k + steps].max() > scoring.min_speed]
    return starts
