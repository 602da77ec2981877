"""From recordings to a fitted rig."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._log.run import Run
from sim._fit.columns import checked_layout
from sim._fit.estimates import estimates
from sim._fit.laws import Trial, choose_law
from sim._fit.mistakes import RELATIVE, Angles, check_alike, find_angles
from sim._fit.motion import motion_of
from sim._fit.recording import Data, Recording, common_drives
from sim._fit.regression import regress
from sim._fit.replay import hasty_step
from sim._fit.result import Fit, error_unit
from sim._fit.score import FITTED, TEST, VALIDATION, Score, peak_speed, predict, suited
from sim._fit.screening import read_screened
from sim._fit.shooting import Shooting
from sim._fit.unknowns import Setup, Values
from sim._fit.verdict import findings, poor_scores
from sim._fit.windows import Scoring, Track, Windows, window_starts

_WORK = 20_000  # integrator steps for one pass over the windows, which bounds the fit's time
_FEWEST_WINDOWS = 64  # shared among the joints, however stiff the model
_FINALLY = 5  # times as many windows, once the terms are chosen
_COARSE, _FINE = 2.0, 0.5  # the search's steps, in the score's
_MOST_ZEROED = 6  # runs. Among more, the errors of zeroing cancel

Runs = dict[str, list[Recording]]  # by what they are used for
Progress = Callable[[float, str], None]


def fit(
    bench: Bench,
    data: Data | Sequence[Data] = (),
    *,
    validate: Data | Sequence[Data] = (),
    test: Data | Sequence[Data] = (),
    columns: Mapping[str, str] | None = None,
    rate: float | None = None,
    keep: Sequence[str] = (),
    window: float = Scoring.window,
    cutoff: float = Scoring.cutoff,
    progress: Progress | None = None,
) -> Fit:
    """Fit the rig's model to recordings.

    Args:
        bench: The rig, with the values to start from.
        data: What to fit: runs, logs, or CSV, MAT or NPZ files. With none, the model is scored as
            it stands.
        validate: Other recordings, which choose the model's terms.
        test: Recordings that play no part in the fit, and are only scored.
        columns: The column that holds each signal, and its scale, as in `{"q1": "angle:deg"}`.
        rate: The rows a second, in Hz, of files that have no time column.
        keep: Dotted keys to leave as the rig file has them.
        window: How far ahead the score predicts, in s.
        cutoff: The cutoff, in Hz, of the filter that gives each prediction's starting state.
        progress: A function that is called with the fraction done and the name of the stage.

    Returns:
        The `Fit`. Check its `failures` before you trust it.
    """
    tell = progress or (lambda share, stage: None)
    scoring, notes = Scoring(window, cutoff), list[str]()
    layout = checked_layout(columns or {}, rate, bench)
    given = {FITTED: _listed(data), VALIDATION: _listed(validate), TEST: _listed(test)}
    if not given[FITTED] and (given[VALIDATION] or not given[TEST]):
        raise RigError("No data is given. Name runs to fit, or use --test alone to score the rig.")
    tell(0.0, "Reading the data")
    runs = {k: read_screened(v, bench, layout, scoring, notes) for k, v in given.items() if v}
    notes += _reused(runs)
    if FITTED not in runs:
        return _as_it_stands(bench, runs[TEST], scoring, notes)

    tell(0.05, "Starting from regression")
    setup = _setup(bench, runs[FITTED], scoring, runs.get(VALIDATION, ()))
    setup = replace(setup, keep=_checked_keys([keep] if isinstance(keep, str) else keep, setup))
    start, misfit = regress(setup)
    angles = find_angles(setup, start, misfit, _names(runs[FITTED]), notes)
    if angles.absolute or angles.zeros.any():
        runs = {use: angles.mended(recordings) for use, recordings in runs.items()}
        motion = motion_of(_search_tracks(runs[FITTED], scoring))
        setup = replace(setup, motion=motion, moved=setup.placed if angles.zeros.any() else ())
        start, misfit = regress(setup)
    for use in runs.keys() - {FITTED}:
        others = _setup(setup.rig({}), runs[use], scoring, runs[FITTED])
        check_alike(others, start, misfit, _names(runs[use]), notes)

    law, trials = _search(setup, runs, start, scoring, tell)
    tell(0.9, "Working out the intervals and the scores")
    parameters, uncertainty = estimates(law, angles.zeros)
    values = setup.guesses | setup.in_file(law.values())
    values = {key: float(f"{value:.6g}") for key, value in values.items()}
    dropped = {"sim.joint": None, "sim.mechanism": None}
    result = bench.replace(values | dropped | {"uncertainty": uncertainty})
    rest = Angles(setup.zeros(law.values()))
    scores = {use: _scored(result, rest.mended(runs[use]), scoring, use) for use in runs}

    found = list(findings(law, values, result))
    failures = [text for fails, text in found if fails]
    failures += poor_scores(scores, setup, error_unit(bench))
    notes += _of_angles(replace(angles, zeros=angles.zeros + rest.zeros))
    notes += _of_own_zeros(setup, law.values())
    notes += [text for fails, text in found if not fails] + failures
    tell(1.0, "Done")
    assumed = [key for key in setup.given if key not in parameters]
    return Fit(result, parameters, assumed, notes, failures, trials, scores)


def _as_it_stands(bench: Bench, runs: list[Recording], scoring: Scoring, notes: list[str]) -> Fit:
    scores, setup = {TEST: _scored(bench, runs, scoring, TEST)}, _setup(bench, runs, scoring)
    check_alike(setup, {}, 0.0, _names(runs), notes)
    return Fit(
        bench, {}, [], [*notes, *poor_scores(scores, setup, error_unit(bench))], [], [], scores
    )


def _setup(
    bench: Bench, runs: list[Recording], scoring: Scoring, alike: Sequence[Recording] = ()
) -> Setup:
    metered = tuple(j for j in runs[0].current if all(j in r.current for r in runs))
    motion = motion_of(_search_tracks(runs, scoring))
    foreign = list(dict.fromkeys(r.name for r in runs if r.foreign))  # ours are homed finely
    zeroed = foreign if len(foreign) <= _MOST_ZEROED else []
    return Setup(bench, common_drives([*runs, *alike]), metered, motion, zeroed=zeroed)


def _search(
    setup: Setup, runs: Runs, start: Values, scoring: Scoring, tell: Progress
) -> tuple[Shooting, list[Trial]]:
    """Choose the terms on a sample of the windows, and then fit them on more."""
    tracks = _search_tracks(runs[FITTED], scoring)
    longest = hasty_step(setup.rig(start))

    def affordable(tracks: Sequence[Track]) -> int:
        most = round(_WORK * min(longest, tracks[0].step) / scoring.window)
        return max(most, _FEWEST_WINDOWS // len(setup.drives))

    slow = replace(scoring, min_speed=min(scoring.min_speed, 0.1 * peak_speed(tracks)))
    windows = _spread(tracks, slow, affordable(tracks))
    others = [Track(recording, scoring) for recording in runs.get(VALIDATION, ())]
    validation = (
        _spread(others, suited(scoring, others), 3 * affordable(tracks)) if others else None
    )
    law, trials = choose_law(
        setup, windows, start, validation, lambda share, stage: tell(0.1 + 0.7 * share, stage)
    )
    tell(0.8, "Refining the chosen terms")
    if fine := _minds_dither(setup.rig(law.values())):
        tracks = _search_tracks(runs[FITTED], scoring, _FINE)
    more = _spread(tracks, slow, _FINALLY * affordable(tracks))
    if fine or len(more) > len(windows):
        finer = Shooting(setup, more, law.free, law.values())
        law = law if finer.diverged else finer
    law.solve(tries=2)
    return law, trials


def _minds_dither(rig: Bench) -> bool:
    """Whether a voltage that dithers acts unlike its mean, which a long step would take for it.

    A dead band and the gears' loss both follow its size, and friction would make up for them.
    """
    motors = [joint.motor for joint in rig.joint if joint.motor]
    return any(m.mode == "voltage" and (m.dead_band or m.gear_efficiency < 1) for m in motors)


def _scored(bench: Bench, runs: Sequence[Recording], scoring: Scoring, use: str) -> Score:
    score = predict(bench, runs, scoring)
    if not score.predictions:
        raise _too_little(_names(runs))
    if not np.isfinite(score.rmse):
        raise RigError(f"The model runs away on the {use} runs. Check their units.")
    return score


def _reused(runs: Runs) -> list[str]:
    notes = []
    for (first, earlier), (second, later) in combinations(runs.items(), 2):
        again = [r for r in later if any(np.array_equal(r.q, other.q) for other in earlier)]
        if again:
            among = f"among both the {first} and the {second} runs"
            notes.append(f"{_names(again)} is {among}, so it is not held out.")
    return notes


def _of_angles(angles: Angles) -> list[str]:
    notes = [f"The angles fit far better as absolute ones, and are taken so. {RELATIVE}"]
    return notes * angles.absolute + [
        f"q{j + 1} reads {zero:.4g} rad when its joint is at 0, and that zero is taken off every "
        "run. It belongs to the recordings, so the fitted rig file does not hold it."
        for j, zero in enumerate(angles.zeros)
        if zero
    ]


def _of_own_zeros(setup: Setup, values: Values) -> list[str]:
    found = {run: setup.zeros(values, run) for run in setup.zeroed}
    listed = [
        f"{run} by {' and '.join(f'{zero:.2g}' for zero in zeros)} rad"
        for run, zeros in found.items()
        if zeros.any()
    ]
    return [
        f"The angle's zero is slightly off, as when friction holds a hanging link: in "
        f"{', in '.join(listed)}. The fitted values allow for that, and the scores do not."
    ] * bool(listed)


def _too_little(name: str) -> RigError:
    return RigError(
        f"{name}: there is too little motion to predict. Record a longer run, or shorten --window."
    )


def _listed(data: Data | Sequence[Data]) -> list[Data]:
    return [data] if isinstance(data, str | os.PathLike | Run) else list(data)


def _names(recordings: Sequence[Recording]) -> str:
    return ", ".join(dict.fromkeys(recording.name for recording in recordings))


def _checked_keys(keys: Sequence[str], setup: Setup) -> list[str]:
    known = [*(unknown.key for unknown in setup.unknowns({})), *setup.given, *setup.unseen]
    for key in keys:
        if key in setup.guesses:
            raise setup.bench._error(key, "is missing, so it cannot be kept. Add it.")
        if key not in known:
            raise RigError(f"--keep {key}: the fit has no such key. {suggest(key, known)}")
    return list(keys)


def _search_tracks(
    recordings: Sequence[Recording], scoring: Scoring, steps: float = _COARSE
) -> list[Track]:
    return [Track(recording, scoring, steps * scoring.step) for recording in recordings]


def _spread(tracks: Sequence[Track], scoring: Scoring, most: int) -> Windows:
    """At most so many windows, spread over the runs, and closer where the speed changes."""
    starts = window_starts(tracks, scoring)
    if len(starts) < 2:
        raise _too_little(tracks[0].name)
    steps = round(scoring.window / tracks[0].step)
    if len(starts) > most:
        changes = np.array(
            [np.ptp(track.v[row : row + steps], axis=0).max() for track, row in starts]
        )
        weights = np.cumsum(changes + changes.mean() + 1e-12)
        marks = np.linspace(0, weights[-1], most, endpoint=False)
        starts = [starts[k] for k in np.unique(np.searchsorted(weights, marks))]
    return Windows(starts, steps)
