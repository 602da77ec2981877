"""A recorded run as the fit takes it, from one of our logs or from anyone's file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid

from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.reader import read_log
from rig._log.run import Run
from sim._fit.columns import EFFORTS, NONE, Columns, Layout, second_encoder
from sim._fit.proposal import may_be_efforts, refusal
from sim._replay.recorded import efforts

Data = str | os.PathLike[str] | Run


@dataclass
class Recording:
    """SI, with a column for each joint."""

    name: str
    t: np.ndarray
    q: np.ndarray
    effort: np.ndarray  # zero at a passive joint
    drives: tuple[str | None, ...]  # what each effort is, named as a motor's mode
    current: dict[int, np.ndarray]  # by joint: measured, where the effort is a voltage
    enabled: np.ndarray
    lines: np.ndarray | None = None  # of each row in a CSV file
    clamped: bool = False  # a test with the shaft held
    held: bool = True  # a row's effort acts until the next row. Otherwise it is interpolated
    foreign: bool = False  # not one of our logs
    notes: list[str] = field(default_factory=list)  # from reading it
    # By joint: the rotor's angle less the link's, where a spring has an encoder on each side.
    twist: dict[int, np.ndarray] = field(default_factory=dict)

    def place(self, row: int | np.integer) -> str:
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.name}, {where}"


def read_recording(data: Data, bench: Bench, layout: Layout, label: str) -> Recording:
    """`label` names a run that has no file."""
    if isinstance(data, Run):
        return _from_log(data, bench, str(data.path or label))
    if not isinstance(data, str | os.PathLike):
        raise RigError(f"{label} is a {type(data).__name__}. Give a rig.Run or a file's name.")
    if Path(data).suffix.lower() == ".mcap":
        return _from_log(read_log(data), bench, str(data))
    return _from_table(Columns(Path(data).expanduser(), bench, layout), bench)


def effort_name(drive: str | None, joint: int) -> str:
    return f"{EFFORTS[drive or 'torque']}{joint + 1}"


def common_drives(recordings: Sequence[Recording]) -> tuple[str | None, ...]:
    """A free swing goes with any kind of effort."""
    driven = [recording for recording in recordings if any(recording.drives)] or recordings
    first = driven[0]
    for other in driven:
        for j, (ours, theirs) in enumerate(zip(first.drives, other.drives, strict=True)):
            if ours != theirs:
                one, two = (effort_name(d, j) if d else "no effort" for d in (ours, theirs))
                raise RigError(
                    f"{first.name} gives {one}, and {other.name} gives {two}. Use runs with the "
                    "same kind of effort."
                )
    return first.drives


def _named(bench: Bench) -> str:
    kind, n = bench.mechanism.kind, len(bench.joint)
    if kind not in ("chain", "urdf"):
        return kind
    return {("chain", 1): "pendulum", ("chain", 2): "two-link"}.get((kind, n), f"{n}-joint {kind}")


def _from_log(run: Run, bench: Bench, name: str) -> Recording:
    """The effort is the command, as the simulator takes it. No estimated channel is read."""
    logged = run.bench
    if _named(logged) != _named(bench):
        raise RigError(
            f"{name} is a run of a {_named(logged)}, and the rig file describes a "
            f"{_named(bench)}. Give the rig file of that run."
        )
    load = logged.load_motor
    if load and not load.emulate and "load_tau_sent" in run and run["load_tau_sent"].any():
        raise RigError(f"{name} has a load motor's torque, which the fit lacks. Leave it out.")
    n = len(bench.joint)
    effort, current = np.zeros((len(run), n)), {}
    drives = tuple(joint.motor.mode if joint.motor else None for joint in logged.joint)
    for j, drive in enumerate(drives):
        measured = f"current_measured{j + 1}"
        if drive and not bench.joint[j].motor:
            raise bench._error(f"joint.{j + 1}.motor", f"is missing, but {name} has one. Add it.")
        if drive:
            effort[:, j] = efforts(run, j)
        if drive == "voltage" and measured in run and np.isfinite(run[measured]).all():
            current[j] = run[measured].copy()
        elif drive != "voltage" and np.isnan(effort[:, j]).all() and measured in run:
            effort[:, j] = run[measured]
    q = np.column_stack([run[f"q{j + 1}"] for j in range(n)])
    enabled = run["enabled"] if "enabled" in run else np.ones(len(run))
    # A fault may leave NaN in the last rows.
    end = int(np.isfinite(np.hstack([q, effort])).all(axis=1).cumprod().sum())
    if end < 2:
        raise RigError(f"{name} has no rows with both a position and an effort. Leave it out.")
    current = {j: values[:end] for j, values in current.items()}
    t = run["t"][:end].copy()
    clamped = bool(logged.sim.held or getattr(logged.controller, "held", False))
    enabled = enabled[:end].copy()
    recording = Recording(name, t, q[:end], effort[:end], drives, current, enabled, None, clamped)
    for j in range(n):
        sensor = second_encoder(bench, j)
        if sensor and sensor.name in run and np.isfinite(second := run[sensor.name][:end]).all():
            recording.twist[j] = _twist(bench, j, q[:end, j], second)
    return recording


def _twist(bench: Bench, j: int, own: np.ndarray, second: np.ndarray) -> np.ndarray:
    return own - second if bench.joint[j].encoder.on == "motor" else second - own


def _from_table(columns: Columns, bench: Bench) -> Recording:
    table, n, notes = columns.table, len(bench.joint), columns.notes
    drives = [_drive(columns, j) for j in range(n)]
    places = [_place(columns, j) for j in range(n)]
    efforts = {j: effort_name(drive, j) for j, drive in enumerate(drives) if drive}
    missing = [name for name in ["t"] * (not columns.rate) + places if not columns.source(name)]
    absent = [name for name in efforts.values() if not columns.source(name)]
    if absent and (len(absent) < len(efforts) or may_be_efforts(columns)):
        missing += absent
    if missing:
        raise refusal(columns, missing)

    t = np.arange(len(table)) / columns.rate if columns.rate else columns.read("t")
    q = np.column_stack([columns.read(name) for name in places])
    effort, current = np.zeros_like(q), {}
    for j in range(n):
        if places[j].startswith("v"):
            q[:, j] = cumulative_trapezoid(q[:, j], t, initial=0)
        if j not in efforts:
            continue
        if (columns.source(efforts[j]) or NONE).lower() == NONE:
            drives[j] = None
            notes.append(
                f"{table.path} gives no {efforts[j]}, so it is taken as a free swing, with that "
                "motor off."
            )
            continue
        effort[:, j] = columns.read(efforts[j])
        if drives[j] == "voltage" and columns.source(effort_name("current", j)):
            current[j] = columns.read(effort_name("current", j))
    enabled = np.full(len(t), float(any(drives)))
    if columns.source("enabled"):
        enabled = (columns.read("enabled") != 0) * 1.0
    recording = Recording(str(table.path), t, q, effort, tuple(drives), current, enabled)
    for j in range(n):
        if columns.source(name := f"second{j + 1}"):
            recording.twist[j] = _twist(bench, j, q[:, j], columns.read(name))
    return replace(recording, lines=table.lines, foreign=True, notes=notes)


def _place(columns: Columns, j: int) -> str:
    """The joint's angle, or else its speed. What the user names comes first."""
    names = f"q{j + 1}", f"v{j + 1}"
    found = [name for name in names if name in columns.given]
    return [*found, *filter(columns.source, names), names[0]][0]


def _drive(columns: Columns, j: int) -> str | None:
    """What the user names comes first, and then what the drive takes."""
    if (motor := columns.bench.joint[j].motor) is None:
        return None
    modes = [motor.mode, *EFFORTS]
    found = [mode for mode in modes if effort_name(mode, j) in columns.given]
    found += [mode for mode in modes if columns.source(effort_name(mode, j))]
    drive = (found or modes)[0]
    return (
        "voltage" if (drive, motor.mode) == ("current", "voltage") and "voltage" in found else drive
    )
