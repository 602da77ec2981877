"""One run as the window holds it, live or from a log, with the signals derived from it."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from gui._station.shadow import shadow_channels
from gui._window.history import Envelope, History
from rig._analysis.signals import Derived
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.account import unexplained
from rig._log.channel import Channel
from rig._log.reader import describe_damage, read_log
from rig._log.run import Event, Header, Rows, Run
from rig._safety.faults import Fault

Column = Callable[[str], Rows]
_MARKED = ("tune", "switch", "signal", "park", "stop", "fault", "gap", "damage")  # shown on plots
_MOST_MARKS = 1000
_STALE = 0.2  # s past its last sample, after which a signal has no value


def _formulas(header: Header) -> dict[Channel, Callable[[Column], Rows]]:
    units = {channel.name: channel.unit for channel in header.channels}
    found: dict[Channel, Callable[[Column], Rows]] = {}

    def add(name: str, unit: str, formula: Callable[..., Rows], *needs: str) -> None:
        if name not in units and all(need in units for need in needs):
            found[Channel(name, unit, "estimated")] = lambda c: formula(*map(c, needs))

    add("energy_total", "J", np.add, "energy_kinetic", "energy_potential")
    # The ledger's own identity gives E − E(0) without the first row, which a ring forgets.
    ledger = "work_actuator", "loss_friction", "energy_residual"
    pushes = ("work_external",) * ("work_external" in units)
    add("energy_stored", "J", lambda work, lost, *rest: work - lost + sum(rest), *ledger, *pushes)
    add("energy_unexplained", "J", unexplained, "energy_residual")  # an older log lacks it
    for n in range(1, len(header.rig["joint"]) + 1):
        add(f"error{n}", units.get(f"q{n}", ""), np.subtract, f"q_ref{n}", f"q{n}")
        torque = f"tau_measured{n}" if f"tau_measured{n}" in units else f"tau{n}"
        add(f"power{n}", "W", np.multiply, torque, f"v{n}")
    return found


class Recording:
    def __init__(self, header: Header, bench: Bench, path: Path | None) -> None:
        self.header, self.bench, self.path = header, bench, path
        self.name = path.stem if path else "run"
        self.number = 1  # by which it is listed
        self.simulated = bool(header.info.get("simulated"))
        self.damage = ""  # what its file has lost
        self.marks: deque[Event] = deque(maxlen=_MOST_MARKS)
        self.fault: Fault | None = None  # of a log
        self.warnings: list[str] = []  # of a log
        self.channels: dict[str, Channel] = {}
        self._formulas = _formulas(header)
        self._derived_channels = [header.channels[0], *self._formulas]
        self.is_run = "missed" in (channel.name for channel in header.channels) or bool(path)
        self._analysed = [header.channels[0]]
        if self.is_run:  # and not the readings of a rig whose motors are off
            self._analysis = Derived(header, bench)
            self._analysed += self._analysis.channels
        self._histories: list[History] = []
        self._live, self._ran = False, {0}  # and the controllers that have been in charge
        self._home: dict[str, History] = {}

    @classmethod
    def live(cls, header: Header, bench: Bench, path: Path | None = None) -> Self:
        self = cls(header, bench, path)
        shadow = shadow_channels(bench)
        for channels in (header.channels, self._derived_channels, shadow):
            self._add(History.live(channels))
        self.channels |= {channel.name: channel for channel in self._analysed[1:]}
        self._live = True
        return self

    @classmethod
    def idle(cls, header: Header, bench: Bench) -> Self:
        self = cls(header, bench, None)
        for channels in (header.channels, self._derived_channels):
            self._add(History.live(channels))
        return self

    @classmethod
    def open(cls, path: str | os.PathLike[str], progress: Callable[[float], object]) -> Self:
        run = read_log(path, lambda done: progress(0.7 * done))
        if not len(run):
            raise RigError(f"{path} holds no ticks: the run ended before it began.")
        self = cls(run._header, run.bench, run.path)
        channels = run._header.channels
        self._add(History.whole(channels, run._data.T, lambda done: progress(0.7 + 0.25 * done)))
        self._add(History.whole(self._derived_channels, self._derive(run.__getitem__)))
        self.channels |= {channel.name: channel for channel in self._analysed[1:]}
        self.note(run.events)
        self.warnings = run.summary.get("warnings", [])
        self.fault, self.damage = run.fault, describe_damage(run) if run.damage else ""
        return self

    def _add(self, history: History) -> None:
        self._histories.append(history)
        for channel in history.channels:
            self.channels.setdefault(channel.name, channel)
            self._home.setdefault(channel.name, history)

    def _derive(self, column: Column) -> Rows:
        with np.errstate(all="ignore"):
            return np.array([column("t"), *(f(column) for f in self._formulas.values())])

    def __len__(self) -> int:
        return len(self._histories[0])

    @property
    def end(self) -> float:
        return self._histories[0].end

    def append(self, rows: Rows) -> None:
        logged, derived = self._histories[:2]
        logged.append(rows)
        derived.append(self._derive(self._columns(rows)).T)
        self._follow_analysis(rows)

    def _columns(self, rows: Rows) -> Column:
        return lambda name: rows[:, self._histories[0]._at[name]]

    def _follow_analysis(self, rows: Rows) -> None:
        for analysed in self._histories[3:]:
            column = self._columns(rows)
            analysed.append(np.vstack([column("t"), self._analysis(column)]).T)

    def append_shadow(self, rows: Rows) -> None:
        self._histories[2].append(rows)

    def note(self, events: Sequence[Event]) -> None:
        self._ran |= {event["to"] for event in events if event["kind"] == "switch"}
        self.marks.extend(event for event in events if event["kind"] in _MARKED)

    def envelope(self, name: str, start: float, end: float, columns: int) -> Envelope:
        if name not in self._home:
            self._analyse(name)
        return self._home[name].envelope(name, start, end, columns)

    def _analyse(self, name: str) -> None:
        """Only when asked: live it takes a tenth of a frame, and it would double a log's memory."""
        logged = self._histories[0]
        if self._live:
            self._add(History.live(self._analysed))
            if len(logged):
                names = [channel.name for channel in logged.channels]
                self._follow_analysis(logged.samples(names, -np.inf, np.inf).T)
            return
        values = Derived(self.header, self.bench)(logged.column, [name])
        channels = [self._analysed[0], self.channels[name]]
        self._add(History.whole(channels, np.vstack([logged.column("t"), values])))

    def samples(self, names: list[str], start: float, end: float) -> Rows:
        """Logged channels over a stretch of time, a row a name."""
        return self._histories[0].samples(names, start, end)

    def at(self, t: float) -> dict[str, float]:
        """Every signal that has a value at `t`."""
        values: dict[str, float] = {}
        for history in reversed(self._histories):
            if t <= history.end + _STALE:
                values |= history.at(t)
        # The shadow arrives a little late, and must not seem wrong for that.
        for n in range(1, len(self.bench.joint) + 1):
            if f"shadow_error{n}" in values and f"q{n}" in values:
                values[f"q_shadow{n}"] = values[f"q{n}"] - values[f"shadow_error{n}"]
        return values

    def unused_signals(self) -> set[str]:
        """Those of the controllers that stood by, and were never put in charge."""
        laws = self.header.info.get("law_signals", [])
        return {name for k, names in enumerate(laws) if k not in self._ran for name in names}

    def excerpt(self, start: float, end: float) -> Callable[[], Run]:
        """Gives every tick of a stretch of time, from the log if memory no longer has them."""
        path, header = self.path, self.header
        if self._histories[0].holds(start) or path is None:
            rows = self.samples([channel.name for channel in header.channels], start, end).T
            return lambda: Run(header, rows, [])

        def from_log() -> Run:
            run = read_log(path)
            return Run(header, run._data[(run["t"] >= start) & (run["t"] <= end)], [])

        return from_log
