"""What the tests found, and whether it passes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rig._errors import suggest
from rig._file.bench import Bench
from rig._file.section import plain
from rig._file.units import number
from rig._procedures.conditions import Conditions
from rig._procedures.display import Unit, Units, figures, rounded, sentence
from rig._procedures.procedure import Plot

Status = Literal["done", "skipped", "stopped", "fault", "error"]


@dataclass(frozen=True)
class Measured:
    name: str
    value: float
    interval: float | None  # half the 95 % interval
    unit: str
    test: str
    estimated: bool  # it leans on a model or an extrapolation
    shown: Unit

    @property
    def number(self) -> str:
        """In the unit that it is shown in, with as many figures as the interval supports."""
        return rounded(self.value, self.interval, self.unit, self.shown)

    def __str__(self) -> str:
        return self.shown.after(self.number)


@dataclass
class Finding:
    """One test's outcome."""

    test: str
    status: Status
    reason: str = ""
    results: list[Measured] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    log: str | None = None
    table: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # columns, in SI


@dataclass(frozen=True)
class Limit:
    name: str
    low: float
    high: float
    unit: str
    shown: Unit

    def passes(self, result: Measured | None) -> bool:
        return result is not None and self.low <= result.value <= self.high

    def __str__(self) -> str:
        ends = [x if math.isinf(x) else self.shown.convert(x) for x in (self.low, self.high)]
        low, high = ends[::-1] if self.shown.inverse else ends
        if math.isinf(low):
            return self.shown.after(f"at most {figures(high, 6)}")
        if math.isinf(high):
            return self.shown.after(f"at least {figures(low, 6)}")
        return self.shown.after(f"{figures(low, 6)} to {figures(high, 6)}")


def read_limits(bench: Bench, units: Mapping[str, str]) -> list[Limit]:
    """`[measure.limits]`, given the unit of every result that a test can give."""
    limits = []
    for written, bounds in (bench.measure.limits or {}).items():
        key, name = f"measure.limits.{written}", plain(written)
        if name not in units:
            raise bench._error(key, f"no test gives this. {suggest(name, units)}")
        if isinstance(bounds, list | tuple) and len(bounds) == 2:
            bounds = dict(zip(("min", "max"), bounds, strict=True))
        ends = {plain(k): v for k, v in bounds.items()} if isinstance(bounds, Mapping) else {}
        if not ends or set(ends) - {"min", "max"}:
            raise bench._error(key, "must be [lowest, highest], { min = ... } or { max = ... }.")
        try:
            values = {end: number(value, units[name]) for end, value in ends.items()}
        except ValueError as error:
            raise bench._error(key, str(error)) from None
        shown = Units(bench, {}).of(name, units[name])
        low, high = ("max", "min") if shown.inverse else ("min", "max")
        limit = Limit(
            name, values.get(low, -math.inf), values.get(high, math.inf), units[name], shown
        )
        if limit.low > limit.high:
            raise bench._error(key, "has its lowest above its highest. Swap them.")
        limits.append(limit)
    return limits


@dataclass
class Datasheet:
    bench: Bench
    device: str
    simulated: bool
    findings: list[Finding]
    limits: list[Limit]
    conditions: Conditions
    units: Units
    fault: str | None = None
    stopped: bool = False  # before the tests were all done
    interrupted: bool = False  # by Ctrl-C after they were, which costs this unit nothing
    # Where its files are, once it is saved.
    folder: Path | None = None
    report: Path | None = None
    rig: Path | None = None

    @property
    def results(self) -> dict[str, Measured]:
        """Where several tests give one quantity, the one with the narrowest interval."""
        best: dict[str, Measured] = {}
        for result in (result for finding in self.findings for result in finding.results):
            rival = best.setdefault(result.name, result)
            if (result.interval or math.inf) < (rival.interval or math.inf):
                best[result.name] = result
        return best

    @property
    def failures(self) -> dict[str, str]:
        """What is wrong, for each limit that is not met. An unmeasured quantity fails."""
        results, found = self.results, {}
        for limit in self.limits:
            if not limit.passes(result := results.get(limit.name)):
                was = f"is {result}" if result else "was not measured"
                found[limit.name] = f"{limit.name} {was}, and must be {limit}."
        return found

    @property
    def passed(self) -> bool | None:
        """None where there are no limits."""
        return not (self.failures or self.fault or self.stopped) if self.limits else None

    @property
    def exit_status(self) -> int:
        if self.fault:
            return 3
        return 2 if any(f.status == "error" for f in self.findings) else int(self.passed is False)

    def summary(self) -> dict[str, Any]:
        limits = {limit.name: limit for limit in self.limits}
        files = {"logs": self.folder, "report": self.report, "rig": self.rig}
        return {
            "status": "fault" if self.fault else "stopped" if self.stopped else "completed",
            "fault": self.fault,
            "name": self.bench.name,
            "device": self.device,
            "simulated": self.simulated,
            "joint": self.bench.measure.joint,
            **vars(self.conditions),
            "passed": self.passed,
            "failures": list(self.failures.values()),
            "results": {
                name: {key: value for key, value in vars(result).items() if key != "name"}
                | {"shown": str(result), "shown_unit": result.shown.name}
                | {"passed": limits[name].passes(result) if name in limits else None}
                for name, result in self.results.items()
            },
            "limits": {
                x.name: [None if math.isinf(end) else end for end in (x.low, x.high)]
                for x in self.limits
            },
            "tests": {
                f.test: {
                    "status": f.status,
                    "reason": f.reason or None,
                    "notes": f.notes,
                    "log": f.log,
                }
                for f in self.findings
            },
        } | {name: str(path) for name, path in files.items() if path}

    def describe(self) -> str:
        lines, limits, best = [], {limit.name: limit for limit in self.limits}, self.results
        for finding in self.findings:
            ending = "" if finding.status == "done" else f": {finding.status}. "
            lines.append(f"{finding.test}{ending}{sentence(finding.reason)}")
            for result in finding.results:
                line = f"  {result.name:<26}{result}"
                line += " (estimated)" if result.estimated else ""
                if result.name in limits and best[result.name] is result:
                    line += "  PASS" if limits[result.name].passes(result) else "  FAIL"
                lines.append(line)
            lines += [f"  {note}" for note in finding.notes]
        if self.simulated:
            lines.append(f"These figures are of a simulation ({self.device}), not of hardware.")
        if self.passed is not None:
            lines += [*self.failures.values(), "PASSED" if self.passed else "FAILED"]
        return "\n".join(lines)
