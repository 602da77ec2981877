"""Faults that show in a recording itself: in its clock, its angles and its efforts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from sim._fit.columns import Layout
from sim._fit.recording import Data, Recording, effort_name, read_recording
from sim._fit.windows import Scoring

_SLOWEST = 0.1  # s between rows
_SPARSE = 0.011  # s: rows further apart are samples of the effort, unless each is a loop's tick
_GAP = 5  # times the usual step; and at least `_SHORTEST_GAP`
_SHORTEST_GAP = 0.02  # s
_MOST_LEFTOVERS = 200  # rows
_MOST_STEPS = 2_000_000  # of the score, in all runs together


def read_screened(
    sources: Sequence[Data],
    bench: Bench,
    layout: Layout,
    scoring: Scoring,
    notes: list[str],
) -> list[Recording]:
    """The unbroken stretches that can be fitted. What was mended or left out goes in `notes`."""
    usable, reasons = [], []
    shortest = scoring.window + 2 * scoring.trim + scoring.stride
    for k, source in enumerate(sources):
        whole = read_recording(source, bench, layout, f"run {k + 1}")
        notes += whole.notes
        whole = _after_leftovers(whole, notes)
        pieces = [p for p in _unbroken(whole, bench, notes) if np.ptp(p.t) > shortest]
        moving = [piece for piece in pieces if _moves(piece, scoring)]
        if whole.clamped:
            reasons.append(f"{whole.name} was recorded with a shaft held")
        elif not pieces:
            reason = f"{whole.name} has no unbroken stretch over {shortest:.3g} s"
            if whole.foreign and np.ptp(whole.t) <= shortest:
                lasts = f"Its {len(whole.t)} rows last {np.ptp(whole.t):.3g} s"
                reason += f". {lasts}: if the run was longer, the scale of t is wrong"
            reasons.append(reason)
        elif not moving:
            reasons.append(f"{whole.name} has no excitation: no joint moves by more than noise")
        else:
            usable += moving
        if (length := sum(np.ptp(piece.t) for piece in usable)) > _MOST_STEPS * scoring.step:
            raise RigError(
                f"{whole.name} brings the data to {length:.0f} s, over the limit of "
                f"{_MOST_STEPS * scoring.step:.0f} s. Give fewer or shorter runs."
            )
    if not usable:
        raise RigError(
            f"{'; '.join(reasons) or 'No data is given'}. Record some seconds in which the joints "
            "speed up and slow down, both ways."
        )
    notes += [f"{reason}. It is left out." for reason in reasons]
    return usable


def _moves(piece: Recording, scoring: Scoring) -> bool:
    first, last = np.searchsorted(piece.t, (piece.t[0] + scoring.trim, piece.t[-1] - scoring.trim))
    q = piece.q[first:last]
    if len(q) < 3:
        return False
    # Noise, or an encoder that flickers by a count, spans about as much in one step as in all.
    return bool((np.ptp(q, axis=0) > 2 * abs(np.diff(q, axis=0)).max(axis=0) + 1e-6).any())


def _unbroken(recording: Recording, bench: Bench, notes: list[str]) -> list[Recording]:
    steps = np.diff(recording.t)
    usual = _check_clock(recording, steps)
    if recording.foreign and usual > _SPARSE and abs(usual * bench.loop.rate - 1) > 0.05:
        recording = replace(recording, held=False)
        notes.append(
            f"{recording.name}: the rows are {1e3 * usual:.3g} ms apart, so the effort is "
            "interpolated between them. If the drive held each until the next row, a fitted "
            f"sim.delay is {500 * usual:.3g} ms too long. Say so with loop.rate = {1 / usual:.3g}."
        )
    gaps = steps > max(_GAP * usual, _SHORTEST_GAP)
    if gaps.any():
        row = gaps.argmax()
        notes.append(
            f"{recording.place(row + 1)}: a gap of {steps[row]:.3g} s comes before it"
            f"{_more(gaps)}. Nothing is predicted across a gap."
        )
    if (repeats := steps == 0).any():
        place = recording.place(repeats.argmax() + 1)
        notes.append(f"{place}: the time repeats{_more(repeats)}. Such rows are left out.")
    recording = replace(recording, q=recording.q.copy(), twist=dict(recording.twist))
    for j in range(len(bench.joint)):
        if not bench.sliding[j] and recording.foreign:  # our logs never wrap
            _unwrap(recording, j, gaps, notes)
            if j in recording.twist:
                recording.twist[j] = np.unwrap(recording.twist[j])
        _check_effort(recording, bench, j, notes)
    rows = np.flatnonzero(np.append(True, ~repeats))
    pieces = np.split(rows, np.searchsorted(rows, np.flatnonzero(gaps) + 1))
    return [_part(recording, piece) for piece in pieces]


def _after_leftovers(whole: Recording, notes: list[str]) -> Recording:
    """Opening a port restarts many boards, and rows from before that may still be waiting."""
    early = min(_MOST_LEFTOVERS, len(whole.t) // 10) if whole.lines is not None else 0
    restarts = np.flatnonzero(np.diff(whole.t[: early + 1]) < 0) + 1
    if not len(restarts) or whole.t[restarts[-1]] > whole.t[: restarts[-1]].min():
        return whole
    first = restarts[-1]
    notes.append(f"{whole.place(first)}: time starts again. The rows above it are skipped.")
    return _part(whole, np.arange(first, len(whole.t)))


def _part(whole: Recording, rows: np.ndarray) -> Recording:
    return replace(
        whole,
        t=whole.t[rows],
        q=whole.q[rows],
        effort=whole.effort[rows],
        current={j: values[rows] for j, values in whole.current.items()},
        twist={j: values[rows] for j, values in whole.twist.items()},
        enabled=whole.enabled[rows],
        lines=None if whole.lines is None else whole.lines[rows],
    )


def _more(found: np.ndarray) -> str:
    return f", and {found.sum() - 1} more follow" if found.sum() > 1 else ""


def _check_clock(recording: Recording, steps: np.ndarray) -> float:
    """Returns the usual step."""
    if (steps < 0).any():
        row = int((steps < 0).argmax())
        raise RigError(
            f"{recording.place(row + 1)}: time runs backwards, from {recording.t[row]:g} to "
            f"{recording.t[row + 1]:g} s. Sort the rows, or give each run a file of its own."
        )
    usual = float(np.median(steps)) if len(steps) else 0.0
    if usual == 0:
        raise RigError(
            f"{recording.name}: time stands still in most rows. Check --column t, and save the "
            "time with more digits, or give --rate in its place."
        )
    if usual > 1.001 * _SLOWEST:
        raise RigError(
            f"{recording.name}: the rows are {usual:g} s apart, and a fit needs {_SLOWEST:g} s or "
            "less. The unit of time is likely wrong: give it, as in --column t=NAME:ms."
        )
    return usual


def _unwrap(recording: Recording, j: int, gaps: np.ndarray, notes: list[str]) -> None:
    """A wrap is a step of one turn among steps that are far smaller."""
    steps = np.diff(recording.q[:, j])
    wraps = (abs(abs(steps) - math.tau) < 1) & ~gaps
    if wraps.any() and np.ptp(recording.q[:, j]) < math.tau + 0.1:
        recording.q[1:, j] -= math.tau * np.cumsum(wraps * np.sign(steps))
        place = recording.place(wraps.argmax() + 1)
        notes.append(f"{place}: q{j + 1} is wrapped: it jumps a turn{_more(wraps)}. Unwrapped it.")
    elif (wraps := (abs(abs(steps) - 360) < 45) & ~gaps).any() and np.median(abs(steps)) < 45:
        raise RigError(
            f"{recording.place(wraps.argmax() + 1)}: q{j + 1} is wrapped at 360, so its unit is "
            f"likely degrees. Give it, as in --column q{j + 1}=NAME:deg."
        )


def _check_effort(recording: Recording, bench: Bench, j: int, notes: list[str]) -> None:
    motor, drive = bench.joint[j].motor, recording.drives[j]
    if motor is None or drive is None:
        return
    key, most = {
        "voltage": ("supply_voltage", motor.supply),
        "current": ("max_current", motor.max_current),
        "torque": ("max_torque", motor.max_torque),
    }[drive]
    sizes = abs(recording.effort[:, j])
    if most and sizes.max() > 1.05 * most:
        notes.append(
            f"{recording.place(sizes.argmax())}: {effort_name(drive, j)} reaches "
            f"{sizes.max():.4g}, above joint.{j + 1}.motor.{key} = {most:g}. Check its unit. The "
            "fit takes it as recorded, where a simulation would clamp it."
        )
