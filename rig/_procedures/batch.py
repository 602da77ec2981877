"""Many units' results together: the yield, each result's spread, and the outliers."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic

from rig._errors import RigError
from rig._log.export import spreadsheet_text
from rig._procedures.datasheet import Limit
from rig._procedures.display import Unit, finest, unit_named
from rig._procedures.statistics import NORMAL

RECORD = "datasheet.json"
_LARGEST = 1 << 20  # bytes of a record
_FEWEST = 5  # units, to tell an outlier or a capability
_OUTLYING = 3.5  # robust standard deviations: Iglewicz and Hoaglin's rule
_MAD = 1.4826  # a normal distribution's standard deviation over its median absolute deviation

Verdict = Literal["passed", "failed", "measured", "unfinished"]


class Reading(pydantic.BaseModel):
    value: pydantic.FiniteFloat
    interval: pydantic.FiniteFloat | None = None
    unit: str
    shown_unit: str | None = None
    estimated: bool = False
    passed: bool | None = None


class Tested(pydantic.BaseModel):
    """One test of one unit, as its record has it. Those of earlier releases lack the defaults."""

    folder: Path
    status: str
    fault: str | None
    name: str | None
    simulated: bool
    passed: bool | None
    failures: list[str]
    results: dict[str, Reading]
    limits: dict[str, tuple[float | None, float | None]] = {}
    serial: str = ""
    operator: str = ""
    date: pydantic.AwareDatetime | None = None
    rig_file: str = ""
    supply_voltage: float | None = None
    supply_measured: bool = False
    temperature: float | None = None
    temperature_measured: bool = False
    attempt: int = 1

    @property
    def label(self) -> str:
        return self.serial or self.folder.resolve().name

    @property
    def verdict(self) -> Verdict:
        """A fault fails a unit. Ctrl-C says nothing of it."""
        if self.status == "stopped":
            return "unfinished"
        if self.fault or self.passed is False:
            return "failed"
        return "passed" if self.passed else "measured"

    @property
    def reasons(self) -> list[str]:
        """Why it failed."""
        if self.verdict != "failed":
            return []
        return [f"The {self.fault} fault stopped its tests."] if self.fault else self.failures


class Spread(NamedTuple):
    """One result over the units that have it, in SI."""

    name: str
    si: str
    unit: Unit
    limit: Limit | None
    places: np.ndarray  # in `Batch.units`
    values: np.ndarray
    outlying: np.ndarray  # whether each lies far from the rest, within its limits or not

    @property
    def capability(self) -> float | None:
        """Ppk: the distance from the mean to the nearer limit, over three standard deviations."""
        if not self.limit or len(self.values) < _FEWEST or np.ptp(self.values) == 0:
            return None
        deviation, mean = float(self.values.std(ddof=1)), float(self.values.mean())
        return min(mean - self.limit.low, self.limit.high - mean) / (3 * deviation)


@dataclass
class Batch:
    tests: list[Tested]  # in the order of testing, with retests and unfinished ones

    @cached_property
    def units(self) -> list[Tested]:
        """Each unit's latest finished test, which is the one that counts."""
        finished = [test for test in self.tests if test.verdict != "unfinished"]
        return list({test.serial or test.folder: test for test in finished}.values())

    def counts(self, test: Tested) -> bool:
        return id(test) in self._counted

    @cached_property
    def _counted(self) -> set[int]:
        return set(map(id, self.units))

    @property
    def passed(self) -> int:
        return sum(unit.verdict == "passed" for unit in self.units)

    @property
    def passed_at_first(self) -> int:
        return sum(test.verdict == "passed" and test.attempt == 1 for test in self.tests)

    @property
    def judged(self) -> int:
        """How many units were held to limits."""
        return sum(unit.passed is not None for unit in self.units)

    @property
    def limits_differ(self) -> bool:
        return any(unit.limits != self.units[-1].limits for unit in self.units)

    @cached_property
    def spreads(self) -> list[Spread]:
        """Those with limits come first."""
        names = dict.fromkeys(name for unit in self.units for name in unit.results)
        return sorted(map(self._spread, names), key=lambda spread: spread.limit is None)

    def _spread(self, name: str) -> Spread:
        having = {k: unit for k, unit in enumerate(self.units) if name in unit.results}
        readings, last = [unit.results[name] for unit in having.values()], having[max(having)]
        si = readings[-1].unit
        if other := next((x for x in having.values() if x.results[name].unit != si), None):
            problem = f"give {name} in different units. Report like actuators together."
            raise RigError(f"{other.folder} and {last.folder} {problem}")
        unit, limit = unit_named(readings[-1].shown_unit or si, si) or Unit(si), None
        if name in last.limits:
            low, high = last.limits[name]
            ends = -math.inf if low is None else low, math.inf if high is None else high
            limit = Limit(name, *ends, si, unit)
        values = np.array([reading.value for reading in readings])
        away = np.abs(values - np.median(values))
        # Units cannot be told apart more finely than they were measured.
        noise = np.median([reading.interval or 0.0 for reading in readings]) / NORMAL
        usual = max(_MAD * np.median(away), noise, 1e-3 * abs(np.median(values)), finest(si))
        outlying = (away > _OUTLYING * usual) & (len(values) >= _FEWEST)
        return Spread(name, si, unit, limit, np.array(list(having)), values, outlying)

    @cached_property
    def _outlying(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        for spread in self.spreads:
            for place in spread.places[spread.outlying]:
                found.setdefault(id(self.units[place]), []).append(spread.name)
        return found

    def outlying(self, test: Tested) -> list[str]:
        """The results in which it lies far from the other units."""
        return self._outlying.get(id(test), [])

    def headline(self) -> str:
        count = len(self.units)
        if not self.judged:
            return f"{count} unit{'s' * (count != 1)} measured, with no limits to pass."
        text = f"{self.passed} of {self.judged} passed: a yield of {self.passed / self.judged:.1%}"
        if self.passed_at_first != self.passed:
            text += f", and {self.passed_at_first / self.judged:.1%} at the first try"
        return text.replace("%", " %") + "."

    def describe(self) -> str:
        failed = [f"  {x.label}: {' '.join(x.reasons)}" for x in self.units if x.reasons]
        return "\n".join([self.headline(), *failed])

    def as_csv(self) -> str:
        """A row for each test, with results in SI."""
        units = {name: x.unit for test in self.tests for name, x in test.results.items()}
        facts = ["operator", "date", "supply_voltage", "supply_measured", "temperature"]
        facts += ["temperature_measured", "simulated", "rig_file"]
        names = ["serial", "attempt", "counted", "verdict", "reasons", "outlying"]
        names += [f"{name} ({unit})" if unit else name for name, unit in units.items()]
        rows: list[list[Any]] = [[*names, "estimated", *facts, "folder"]]
        for x in self.tests:
            row = [x.label, x.attempt, self.counts(x), x.verdict, " ".join(x.reasons)]
            row += [" ".join(self.outlying(x))]
            row += [x.results[name].value if name in x.results else None for name in units]
            row += [" ".join(name for name, result in x.results.items() if result.estimated)]
            rows.append([*row, *(getattr(x, fact) for fact in facts), str(x.folder)])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
        return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return spreadsheet_text(value) if isinstance(value, str) else value


def tested(summary: Mapping[str, Any], folder: Path) -> Tested:
    return Tested.model_validate({**summary, "folder": folder})


def batch_of(tests: Iterable[Tested]) -> Batch:
    ordered = sorted(tests, key=lambda x: (x.date.timestamp() if x.date else 0.0, x.folder))
    finished = Counter[str]()
    for test in ordered:
        test.attempt = finished[test.serial] + 1 if test.serial else 1
        finished[test.serial] += test.verdict != "unfinished"
    return Batch(ordered)


def records_in(path: Path) -> list[Path]:
    """The records at a path: a record itself, a unit's folder, or a folder of those."""
    if not path.is_dir():
        return [path]
    found = [path / RECORD] if (path / RECORD).is_file() else sorted(path.glob(f"*/{RECORD}"))
    if not found:
        raise RigError(f"{path} holds no {RECORD}. Give folders that `rig measure` wrote.")
    return found


def read_batch(paths: Sequence[Path]) -> Batch:
    records = {record.resolve(): record for path in paths for record in records_in(path)}
    return batch_of(map(read_record, records.values()))


def read_record(path: Path) -> Tested:
    try:
        with path.open("rb") as file:
            return tested(json.loads(file.read(_LARGEST)), path.parent)
    except OSError as error:
        raise RigError(f"{path}: {error.strerror}. Check the path.") from None
    except (ValueError, TypeError, RecursionError):
        raise RigError(
            f"{path} is not a record that `rig measure` wrote, or it is damaged. Move it away, or "
            "give that unit's logs in its place."
        ) from None
