"""What a fit found, as a rig, a file, a summary and text."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomlkit

from rig._file.bench import Bench, load
from rig._file.edit import edited, relocated
from rig._file.output import new_file
from rig._file.paths import leaves
from sim._fit.estimates import Estimate
from sim._fit.laws import Trial
from sim._fit.score import FITTED, TEST, VALIDATION, Score, pooled

USES = {
    FITTED: "the fitted runs, none held out",
    VALIDATION: "the validation runs, which chose the terms",
    TEST: "the test runs",
}


@dataclass(frozen=True, repr=False)
class Fit:
    """A fitted rig, from `rig.fit`. `print(fit)` gives the table that `rig fit` prints.

    Attributes:
        bench: The rig with the fitted values.
        parameters: For each key, its `value` in SI, its `unit`, and its `interval`, which is half
            the width of the 95 % interval or None.
        assumed: The keys that were taken from the rig file, on which the fitted values depend.
        notes: Remarks on the data and the result.
        failures: Why the fit should not be trusted. It is empty for a good fit. These are among the
            notes too.
    """

    bench: Bench
    parameters: dict[str, Estimate]
    assumed: list[str]
    notes: list[str]
    failures: list[str]
    _trials: list[Trial]
    _scores: dict[str, Score]  # by what the runs were used for

    @property
    def prediction_rmse(self) -> float:
        """The prediction error in rad, on the validation runs, or else the fitted or test runs."""
        return self._scores[self._scored_on].rmse

    @property
    def test_rmse(self) -> float | None:
        """The prediction error in rad on the test runs, or None if there were none."""
        return self._scores[TEST].rmse if TEST in self._scores else None

    @property
    def _scored_on(self) -> str:
        return next(use for use in (VALIDATION, FITTED, TEST) if use in self._scores)

    @property
    def undetermined(self) -> list[str]:
        """The keys whose values the data could not settle."""
        return [name for name, estimate in self.parameters.items() if estimate.interval is None]

    @property
    def summary(self) -> dict[str, Any]:
        """What `rig fit --json` prints."""
        scores = {use: _described(score) for use, score in self._scores.items()}
        return {
            "prediction_rmse": self.prediction_rmse,
            "scored_on": self._scored_on,
            "test_rmse": self.test_rmse,
            "scoring": scores[self._scored_on]["scoring"],
            "runs": scores[self._scored_on]["runs"],
            "scores": scores,
            "parameters": {name: estimate._asdict() for name, estimate in self.parameters.items()},
            "undetermined": self.undetermined,
            "assumed": self.assumed,
            "terms": [trial._asdict() for trial in self._trials],
            "notes": self.notes,
            "failures": self.failures,
        }

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the rig file with the fitted values, keeping its comments.

        Args:
            path: The file to write.
            overwrite: Whether an existing file may be replaced.
        """
        source = self.bench._path
        if source is None:
            text = tomlkit.dumps(self.bench._resolved())
        else:
            old, new = dict(_keys(load(source))), dict(_keys(self.bench))
            changes = {key: value for key, value in new.items() if old.get(key) != value}
            changes |= relocated(self.bench, Path(path).expanduser().parent)
            text = edited(source, dict.fromkeys(old.keys() - new.keys()) | changes)
        with new_file(path, overwrite) as draft:
            draft.write_text(text, encoding="utf-8")

    def _rows(self) -> list[tuple[str, str, str, str]]:
        return [
            (name, f"{value:.5g}", "undetermined" if half is None else f"± {half:.2g}", unit)
            for name, (value, half, unit) in self.parameters.items()
        ]

    def _choice(self) -> str:
        held_out = "the validation runs" if VALIDATION in self._scores else "data left out in turn"
        return f"Terms tried, and the error on {held_out}"

    def _verdicts(self) -> list[str]:
        return [
            f"Prediction error: {score.rmse:.3g} {error_unit(self.bench)} on {USES[use]} "
            f"({score.trivial_rmse:.3g} with no model)."
            for use, score in self._scores.items()
        ]

    def __str__(self) -> str:
        scorings = dict.fromkeys(score.method for score in self._scores.values())
        ending = [*self._verdicts(), *scorings, *(f"FAILED: {text}" for text in self.failures)]
        if FITTED not in self._scores:
            return "\n".join(["Nothing was fitted: this is the rig file as it stands.", *ending])
        rows = [("Parameter", "Value", "95 %", ""), *self._rows()]
        width = max(len(row[0]) for row in rows)
        lines = [f"{n:<{width}}  {v:>11}  {i:<12}  {unit}".rstrip() for n, v, i, unit in rows]
        if self.assumed:
            lines += ["", f"Taken as given: {', '.join(self.assumed)}."]
        lines += ["", f"{self._choice()}:"]
        for term, error, kept in self._trials:
            figure = "diverged" if error is None else f"{error:.3g}"
            lines.append(f"  {'kept' if kept else 'left':<5} {figure:<9} {term}")
        return "\n".join([*lines, "", *ending])

    def __repr__(self) -> str:
        counts = f"{len(self.parameters)} parameters, {len(self.undetermined)} undetermined"
        counts += ", FAILED" * bool(self.failures)
        return f"<Fit: {counts}, prediction_rmse {self.prediction_rmse:.3g}>"


def _described(score: Score) -> dict[str, Any]:
    return {
        "rmse": score.rmse,
        "trivial_rmse": score.trivial_rmse,
        "effort": score.effort,
        "scoring": asdict(score.scoring),
        "runs": [
            {"name": p.track.name, "prediction_rmse": pooled([p]), "windows": len(p.starts)}
            for p in score.predictions
        ],
    }


def error_unit(bench: Bench) -> str:
    return "m" if all(bench.sliding) else "m and rad pooled" if any(bench.sliding) else "rad"


def _keys(bench: Bench) -> Iterator[tuple[str, Any]]:
    tables = bench._resolved()
    tables["joint"] = {str(j + 1): joint for j, joint in enumerate(tables["joint"])}
    for name in ("joint", "mechanism"):  # whole, so that removing one leaves no empty table
        if name in tables["sim"]:
            yield f"sim.{name}", tables["sim"].pop(name)
    if "uncertainty" in tables:
        yield "uncertainty", tables.pop("uncertainty")
    yield from leaves(tables)
