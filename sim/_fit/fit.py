"""From recordings to a fitted rig."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._log.run import Run
from sim._fit.estimates import estimates, unit_of
from sim._fit.laws import choose_law
from sim._fit.motion import motion_of
from sim._fit.recording import Data, Recording, checked_columns, common_drives, effort_name
from sim._fit.regression import refuse_mistakes, refuse_unlike, regress
from sim._fit.replay import as_driven, hasty_step
from sim._fit.result import Fit
from sim._fit.score import peak_speed, pooled, predict, suited
from sim._fit.screening import read_screened
from sim._fit.shooting import Shooting
from sim._fit.unknowns import GIVEN, Setup, Values
from sim._fit.windows import Scoring, Track, Windows, window_starts

_WORK = 20_000  # integrator steps for one pass over the windows, which bounds the fit's time
_FEWEST_WINDOWS = 64  # shared among the joints, however stiff the model
_SURPRISE = 20  # times the rig file's inertia, or a share as small: the data's unit is in doubt


def fit(
    bench: Bench,
    data: Data | Sequence[Data],
    *,
    validate: Data | Sequence[Data] = (),
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    window: float = Scoring.window,
    cutoff: float = Scoring.cutoff,
    progress: Callable[[float, str], None] | None = None,
) -> Fit:
    """Fit the rig's model to runs, logs or CSV files, and score it on those in `validate`.

    `columns` names a CSV file's columns, as in `{"q1": "angle:deg"}`. The dotted keys in `keep`
    stay as the rig file has them. `progress` is given the share done and what is under way.
    """
    tell = progress or (lambda share, stage: None)
    scoring, notes = Scoring(window, cutoff), list[str]()
    tell(0.0, "Reading the data")
    named = checked_columns(columns or {}, bench)
    fitted = read_screened(_listed(data), bench, named, scoring, notes)
    others = _listed(validate)
    held_out = read_screened(others, bench, named, scoring, notes) if others else []
    drives = common_drives(fitted + held_out)
    for name in {r.name for r in held_out if any(np.array_equal(r.q, f.q) for f in fitted)}:
        notes.append(f"{name} is both fitted and validated on, so it is not held out.")

    tell(0.05, "Starting from regression")
    tracks = _search_tracks(fitted, scoring)
    metered = tuple(j for j in fitted[0].current if all(j in r.current for r in fitted))
    setup = Setup(bench, drives, metered, motion_of(tracks))
    setup = replace(setup, keep=_checked_keys([keep] if isinstance(keep, str) else keep, setup))
    start, misfit = regress(setup)
    refuse_mistakes(setup, misfit, _names(fitted))
    if held_out:
        motion = motion_of(_search_tracks(held_out, scoring))
        both = tuple(j for j in metered if motion.current[j].any())
        refuse_unlike(replace(setup, motion=motion, metered=both), start, misfit, _names(held_out))

    most = round(_WORK * min(hasty_step(setup.rig(start)), tracks[0].step) / scoring.window)
    most = max(most, _FEWEST_WINDOWS // len(drives))
    slow = replace(scoring, min_speed=min(scoring.min_speed, 0.1 * peak_speed(tracks)))
    windows = _spread(tracks, slow, most)
    scored = [Track(recording, scoring) for recording in held_out or fitted]
    scoring = suited(scoring, scored)
    validation = _spread(scored, scoring, 3 * most) if held_out else None
    law, trials = choose_law(
        setup, windows, start, validation, lambda share, stage: tell(0.1 + 0.8 * share, stage)
    )

    tell(0.9, "Working out the intervals and the score")
    parameters = estimates(law)
    values = setup.guesses | setup.in_file(law.values())
    values = {key: float(f"{value:.6g}") for key, value in values.items()}
    result = bench.replace(values | {"sim.joint": None, "sim.mechanism": None})
    predictions = predict(as_driven(result, drives), scored, scoring)
    if not np.isfinite(pooled(predictions)):
        raise RigError("The fitted model runs away on the validation runs. Check their units.")
    notes += _remarks(law, values, result)
    tell(1.0, "Done")
    assumed = [key for key in setup.given if key not in parameters]
    return Fit(result, parameters, assumed, notes, trials, scoring, predictions, bool(held_out))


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


def _search_tracks(recordings: Sequence[Recording], scoring: Scoring) -> list[Track]:
    return [Track(recording, scoring, search=True) for recording in recordings]


def _spread(tracks: Sequence[Track], scoring: Scoring, most: int) -> Windows:
    """At most so many windows, spread over the runs, and closer where the speed changes."""
    starts = window_starts(tracks, scoring)
    if len(starts) < 2:
        raise RigError(
            f"{tracks[0].name}: there is too little motion to predict. Record a longer run, or "
            "shorten --window."
        )
    steps = round(scoring.window / tracks[0].step)
    if len(starts) > most:
        changes = np.array(
            [np.ptp(track.v[row : row + steps], axis=0).max() for track, row in starts]
        )
        weights = np.cumsum(changes + changes.mean() + 1e-12)
        marks = np.linspace(0, weights[-1], most, endpoint=False)
        starts = [starts[k] for k in np.unique(np.searchsorted(weights, marks))]
    return Windows(starts, steps)


def _remarks(law: Shooting, values: Values, result: Bench) -> list[str]:
    setup, notes = law.setup, []
    bench = setup.bench
    for unknown in law.free:
        if (
            unknown.term == GIVEN
            and abs(values[unknown.key] - unknown.centre) > 0.01 * unknown.size
        ):
            notes.append(
                f"{unknown.key} went from {unknown.centre:.4g} to {values[unknown.key]:.4g} "
                f"{unit_of(bench, unknown.key)}, since no physical model with the given values "
                "predicts as well. The data does not fix it alone, so measure it again."
            )
    if not setup.motion.effort.any():
        notes.append("No effort acts in these runs, so they say nothing of the motors.")
    if bench.joint[-1].arm * result.joint[-1].arm < 0:
        notes.append(
            f"joint.{len(bench.joint)}.com changed its sign. Check that angle 0 hangs down."
        )
    for j, (old, new) in enumerate(
        zip(setup.inertias({}), setup.inertias(law.values()), strict=True)
    ):
        if not 1 / _SURPRISE < new / old < _SURPRISE:
            notes.append(
                f"Joint {j + 1} shows {new / old:.3g} times the inertia in the rig file. A unit is "
                f"likely wrong: check t, q{j + 1} and {effort_name(setup.drives[j], j)}."
            )
    if any(joint.motor and joint.motor.backlash for joint in bench.joint):
        notes.append(
            "The teeth's blows across the backlash disturb a fit, and its intervals are then too "
            "narrow. If `rig measure` gave this file its friction, trust those values more."
        )
    if bench.plant is not bench:
        notes.append("The differences under [sim] are dropped: the plant is now the fitted model.")
    return notes
