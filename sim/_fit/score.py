"""How well a model predicts recorded runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rig._file.bench import Bench
from sim._fit.recording import Data, common_drives
from sim._fit.replay import as_driven, replay
from sim._fit.screening import read_screened
from sim._fit.windows import Scoring, Track, Windows, window_starts

_CHUNK = 1000  # windows at a time, so that memory stays flat
_MOST_DRAWN = 120  # windows of a run


@dataclass(frozen=True)
class Prediction:
    """One unbroken run, against the model."""

    track: Track
    starts: np.ndarray  # the row at which each window begins
    squares: np.ndarray  # the mean squared error, by window and joint
    drawn: dict[int, np.ndarray]  # the predicted positions of windows that do not overlap, by row


def score(
    bench: Bench, data: Sequence[Data], columns: Mapping[str, str] | None = None
) -> tuple[list[Prediction], Scoring]:
    """A rig file's model as it stands, with nothing fitted."""
    recordings = read_screened(data, bench, columns or {}, Scoring(), [])
    tracks = [Track(recording, Scoring()) for recording in recordings]
    scoring = suited(Scoring(), tracks)
    return predict(as_driven(bench, common_drives(recordings)), tracks, scoring), scoring


def pooled(predictions: Sequence[Prediction]) -> float:
    return float(np.sqrt(np.concatenate([p.squares for p in predictions]).mean()))


def suited(scoring: Scoring, tracks: Sequence[Track]) -> Scoring:
    """The same, or with a lower speed if these runs are too slow to give any window."""
    if window_starts(tracks, scoring):
        return scoring
    return replace(scoring, min_speed=float(f"{0.2 * peak_speed(tracks):.2g}"))


def peak_speed(tracks: Sequence[Track]) -> float:
    return max(float(abs(t.v[t.unsettled : -t.unsettled]).max()) for t in tracks)


def predict(rig: Bench, tracks: Sequence[Track], scoring: Scoring) -> list[Prediction]:
    """Every window of every run that has one. `rig` comes from `as_driven`."""
    predictions, steps = [], round(scoring.window / scoring.step)
    for track in tracks:
        starts, squares = window_starts([track], scoring), []
        drawn, free_from = dict[int, np.ndarray](), 0
        for first in range(0, len(starts), _CHUNK):
            windows = Windows(starts[first : first + _CHUNK], steps)
            q = replay(rig, windows)[..., : len(rig.joint)]
            squares.append(np.square(q - windows.q).mean(axis=1))
            for (_, row), predicted in zip(windows.starts, q, strict=True):
                if row >= free_from and len(drawn) < _MOST_DRAWN:
                    drawn[row], free_from = predicted.copy(), row + steps
        if starts:
            rows = np.array([row for _, row in starts])
            predictions.append(Prediction(track, rows, np.concatenate(squares), drawn))
    return predictions
