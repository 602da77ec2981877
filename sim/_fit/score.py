"""How well a model predicts recorded runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rig._file.bench import Bench
from sim._fit.columns import checked_layout
from sim._fit.recording import Data, Recording, common_drives
from sim._fit.replay import as_driven, replay
from sim._fit.screening import read_screened
from sim._fit.windows import Scoring, Track, Windows, window_starts

FITTED, VALIDATION, TEST = "fitted", "validation", "test"  # what a run was used for
_CHUNK = 1000  # windows at a time, so that memory stays flat
_MOST_DRAWN = 120  # windows of a run


@dataclass(frozen=True)
class Prediction:
    """One unbroken run, against the model."""

    track: Track
    starts: np.ndarray  # the row at which each window begins
    squares: np.ndarray  # the mean squared error, by window and joint
    trivial: np.ndarray  # the same by window, of staying in place and of keeping the first speed
    drawn: dict[int, np.ndarray]  # the predicted positions of windows that do not overlap, by row


@dataclass(frozen=True)
class Score:
    predictions: list[Prediction]
    scoring: Scoring

    @property
    def rmse(self) -> float:
        return pooled(self.predictions)

    @property
    def effort(self) -> str:
        """How it is taken between rows."""
        ways = {"held" if p.track.held else "interpolated" for p in self.predictions}
        return " or ".join(sorted(ways))

    @property
    def method(self) -> str:
        return f"{self.scoring} The effort is {self.effort} between rows."

    @property
    def trivial_rmse(self) -> float:
        """Of the better of two predictors that have no model."""
        squares = np.concatenate([p.trivial for p in self.predictions])
        return float(np.sqrt(squares.mean(axis=0).min()))


def score(bench: Bench, data: Sequence[Data], columns: Mapping[str, str] | None = None) -> Score:
    """A rig file's model as it stands, with nothing fitted."""
    layout = checked_layout(columns or {}, None, bench)
    return predict(bench, read_screened(data, bench, layout, Scoring(), []), Scoring())


def predict(bench: Bench, recordings: Sequence[Recording], scoring: Scoring) -> Score:
    """Every window of every run that has one. Slow runs lower the speed that a window needs."""
    rig = as_driven(bench, common_drives(recordings))
    tracks = [Track(recording, scoring) for recording in recordings]
    scoring = suited(scoring, tracks)
    found = [_predict(rig, track, scoring) for track in tracks if window_starts([track], scoring)]
    return Score(found, scoring)


def pooled(predictions: Sequence[Prediction]) -> float:
    return float(np.sqrt(np.concatenate([p.squares for p in predictions]).mean()))


def suited(scoring: Scoring, tracks: Sequence[Track]) -> Scoring:
    """The same, or with a lower speed if these runs are too slow to give any window."""
    if window_starts(tracks, scoring):
        return scoring
    return replace(scoring, min_speed=float(f"{0.2 * peak_speed(tracks):.2g}"))


def peak_speed(tracks: Sequence[Track]) -> float:
    return max(float(abs(t.v[t.unsettled : -t.unsettled]).max()) for t in tracks)


def _predict(rig: Bench, track: Track, scoring: Scoring) -> Prediction:
    n, steps = len(rig.joint), round(scoring.window / scoring.step)
    starts, squares, trivial = window_starts([track], scoring), [], []
    drawn, free_from = dict[int, np.ndarray](), 0
    ahead = scoring.step * np.arange(1, steps + 1)[:, None]
    for first in range(0, len(starts), _CHUNK):
        windows = Windows(starts[first : first + _CHUNK], steps)
        q = replay(rig, windows, np.zeros((len(windows), n)))[..., :n]
        squares.append(np.square(q - windows.q).mean(axis=1))
        first_q, _, speed, _ = np.split(windows.state[:, None], 4, axis=2)
        moved = windows.q - first_q
        trivial.append(np.square([moved, moved - speed * ahead]).mean(axis=(2, 3)).T)
        for (_, row), predicted in zip(windows.starts, q, strict=True):
            if row >= free_from and len(drawn) < _MOST_DRAWN:
                drawn[row], free_from = predicted.copy(), row + steps
    rows = np.array([row for _, row in starts])
    return Prediction(track, rows, np.concatenate(squares), np.concatenate(trivial), drawn)
