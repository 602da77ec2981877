"""A recorded run as the fit takes it, from one of our logs or from anyone's CSV file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._file.table import Table, read_table
from rig._file.units import to_si
from rig._log.reader import read_log
from rig._log.run import Run
from rig._model.parameters import describe

Data = str | os.PathLike[str] | Run

_EFFORTS = {"torque": "tau", "current": "current", "voltage": "voltage"}  # mode: column
_UNITS = {"t": "s", "enabled": "", "q": "{q}", "tau": "{tau}", "current": "A", "voltage": "V"}


@dataclass
class Recording:
    """SI, with a column for each joint. A row's effort acts until the next row."""

    name: str
    t: np.ndarray
    q: np.ndarray
    effort: np.ndarray  # zero at a passive joint
    drives: tuple[str | None, ...]  # what each effort is, named as a motor's mode
    current: dict[int, np.ndarray]  # by joint: measured, where the effort is a voltage
    enabled: np.ndarray
    lines: np.ndarray | None = None  # of each row in a CSV file
    clamped: bool = False  # a test with the shaft held

    def place(self, row: int | np.integer) -> str:
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.name}, {where}"


def read_recording(data: Data, bench: Bench, columns: Mapping[str, str], label: str) -> Recording:
    """`label` names a run that has no file."""
    if isinstance(data, Run):
        return _from_log(data, bench, str(data.path or label))
    if not isinstance(data, str | os.PathLike):
        raise RigError(f"{label} is a {type(data).__name__}. Give a rig.Run or a file's name.")
    if Path(data).suffix.lower() == ".mcap":
        return _from_log(read_log(data), bench, str(data))
    return _from_table(_Columns(read_table(data), bench, columns), bench)


def effort_name(drive: str | None, joint: int) -> str:
    return f"{_EFFORTS[drive or 'torque']}{joint + 1}"


def common_drives(recordings: Sequence[Recording]) -> tuple[str | None, ...]:
    first = recordings[0]
    for other in recordings:
        for j, (ours, theirs) in enumerate(zip(first.drives, other.drives, strict=True)):
            if ours != theirs:
                one, two = (effort_name(d, j) if d else "no effort" for d in (ours, theirs))
                raise RigError(
                    f"{first.name} gives {one}, and {other.name} gives {two}. Use runs with the "
                    "same kind of effort."
                )
    return first.drives


def checked_columns(columns: Mapping[str, str], bench: Bench) -> dict[str, str]:
    known = ["t", "enabled"]
    known += [f"{s}{j + 1}" for j in range(len(bench.joint)) for s in ("q", *_EFFORTS.values())]
    tidy = {name.strip().lower(): source.strip() for name, source in columns.items()}
    for name in tidy:
        if name not in known:
            raise RigError(f"--column {name}: this rig has no such signal. {suggest(name, known)}")
        if name[:-1] in _EFFORTS.values() and not bench.joint[int(name[-1]) - 1].motor:
            problem = f'is missing, but {name} is given. Add it, with mode = "torque" or another.'
            raise bench._error(f"joint.{name[-1]}.motor", problem)
    return tidy


def _from_log(run: Run, bench: Bench, name: str) -> Recording:
    """The effort is the command, as the simulator takes it. No estimated channel is read."""
    logged = run.bench
    if logged.mechanism.kind != bench.mechanism.kind:
        raise RigError(
            f"{name} is a run of a {logged.mechanism.kind}, and the rig file describes a "
            f"{bench.mechanism.kind}. Give the rig file of that run."
        )
    n = len(bench.joint)
    effort, current = np.zeros((len(run), n)), {}
    drives = tuple(joint.motor.mode if joint.motor else None for joint in logged.joint)
    for j, drive in enumerate(drives):
        measured = f"current_measured{j + 1}"
        if drive and not bench.joint[j].motor:
            raise bench._error(f"joint.{j + 1}.motor", f"is missing, but {name} has one. Add it.")
        if drive == "voltage":
            effort[:, j] = run[f"voltage{j + 1}"]
            if measured in run and np.isfinite(run[measured]).all():
                current[j] = run[measured].copy()
        elif drive:
            gain = describe(logged).joint[j].gain if drive == "current" else 1.0
            effort[:, j] = run[f"tau_sent{j + 1}"] / gain
            if np.isnan(effort[:, j]).all() and measured in run:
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
    return Recording(name, t, q[:end], effort[:end], drives, current, enabled, None, clamped)


class _Columns:
    """A table's columns under our names, in SI."""

    def __init__(self, table: Table, bench: Bench, given: Mapping[str, str]) -> None:
        self.table, self.bench, self.given = table, bench, given

    def source(self, name: str) -> str | None:
        if name in self.given:
            return self.given[name]
        stem, number = name[:-1], name[-1]
        options = [name, "time"] if name == "t" else [name]
        if f"tau_sent{number}" in self.table:  # our own export, whose tau and current are estimates
            ours = {"tau": f"tau_sent{number}", "current": f"current_measured{number}"}
            options = [ours.get(stem, name)]
        return next((option for option in options if option in self.table), None)

    def read(self, name: str) -> np.ndarray:
        table, source = self.table, self.source(name)
        if source is None:
            raise RigError(
                f"{table.path} has no column {name!r}. Say which one holds it, as in --column "
                f"{name}=NAME. Its columns are: {', '.join(table.names)[:400]}."
            )
        sign, unit = 1.0, ""
        if source not in table and ":" in source:
            source, _, unit = (part.strip() for part in source.rpartition(":"))
        if source not in table and source.startswith("-"):
            sign, source = -1.0, source[1:]
        values = table.column(source)
        return sign * values * self._factor(name, source, unit or table.unit(source))

    def _factor(self, name: str, source: str, unit: str) -> float:
        stem, j = (name[:-1], int(name[-1]) - 1) if name[-1].isdigit() else (name, 0)
        if stem == "q" and unit.lower() in ("count", "counts"):
            if not self.bench.resolution(j):
                key = f"joint.{j + 1}.encoder.counts_per_rev"
                raise self.bench._error(key, f"is missing, and {name} is in counts. Add it.")
            return self.bench.resolution(j)
        wanted = self.bench._unit(_UNITS[stem], j)
        try:
            return to_si(f"1 {unit}", wanted)
        except ValueError:
            raise RigError(
                f"{self.table.path}, column {source!r}: {unit!r} is not a unit of {name}. "
                f"Give its unit, as in --column '{name}={source}:{wanted}'."
            ) from None


def _from_table(columns: _Columns, bench: Bench) -> Recording:
    table, n = columns.table, len(bench.joint)
    t = columns.read("t")
    q = np.column_stack([columns.read(f"q{j + 1}") for j in range(n)])
    effort, current = np.zeros_like(q), {}
    drives: list[str | None] = [None] * n
    for j, joint in enumerate(bench.joint):
        if joint.motor is None:
            continue
        # What the user names comes first, and then what the drive takes.
        modes = [joint.motor.mode, *_EFFORTS]
        found = [mode for mode in modes if effort_name(mode, j) in columns.given]
        found += [mode for mode in modes if columns.source(effort_name(mode, j))]
        drives[j] = drive = (found or modes)[0]
        if drive == "current" and joint.motor.mode == "voltage" and "voltage" in found:
            drives[j] = drive = "voltage"
        effort[:, j] = columns.read(effort_name(drive, j))
        if drive == "voltage" and "current" in found:
            current[j] = columns.read(effort_name("current", j))
    enabled = columns.read("enabled") != 0 if columns.source("enabled") else np.ones(len(t))
    name = str(table.path)
    return Recording(name, t, q, effort, tuple(drives), current, enabled * 1.0, table.lines)
