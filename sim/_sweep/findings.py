"""What a sweep shows: its pass rate, what matters most, and its worst cases."""

import json
import math
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rig._file.bench import Bench
from sim._sweep.axis import Axis
from sim._sweep.table import Table

_Z = 1.959964  # for 95 %
_WORST = 5
_RUNS_A_BIN, _MOST_BINS = 8, 10


class Findings:
    """Arrays have a row for each run that finished."""

    def __init__(
        self,
        bench: Bench,
        table: Table,
        duration: float,
        margins: dict[str, float | None],
        interrupted: bool,
    ) -> None:
        self.bench, self.plan, self.bounds = bench, table.plan, table.bounds
        self.duration, self.margins, self.interrupted = duration, margins, interrupted
        self.runs = runs = np.flatnonzero(table.done)
        self.values, self.passed = table.plan.values[runs], table.passed[runs]
        self.fault, self._lasted = table.fault[runs], table.duration[runs]
        # With nothing required, runs are ranked by their tracking.
        names = [bound.metric for bound in self.bounds]
        names = names or [f"rms_error{j + 1}" for j in range(len(bench.joint))]
        self.metrics = {name: table.metrics[name][runs] for name in names}
        self.severity, self._binding = self._severity()

    def summary(self, rig: Sequence[str]) -> dict[str, Any]:
        """What `--json` prints. `rig` is the arguments that name the rig file and change it."""
        count, passed = len(self.runs), int(self.passed.sum())
        return {
            "status": "stopped" if self.interrupted else "completed",
            "runs": count,
            "passed": passed,
            "planned": self.plan.runs,
            "pass_rate": passed / count if count else None,
            "interval": wilson(passed, count) if count and self.plan.random else None,
            "faults": dict(Counter(self.fault[self.fault != ""]).most_common()),
            "requirements": self._requirements(),
            "influence": self._influence(),
            "worst": self._worst(rig),
            "margins": self.margins or None,
        }

    def _severity(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run's largest ratio of a metric to its bound, and which metric that is."""
        values = np.array(list(self.metrics.values()))
        values[np.isnan(values)] = 0
        sound = self.fault == ""
        if self.bounds or not sound.any():
            scales = [bound.allowed for bound in self.bounds] or [1.0] * len(values)
        else:
            scales = np.median(values[:, sound], axis=1).tolist()
        with np.errstate(over="ignore"):
            ratios = values / np.maximum(scales, 1e-12)[:, None]
        return np.where(sound, ratios.max(axis=0), np.inf), ratios.argmax(axis=0)

    def _requirements(self) -> list[dict[str, Any]]:
        """Over the runs without a fault."""
        rows = []
        for bound in self.bounds:
            values = self.metrics[bound.metric][self.fault == ""]
            if len(values := values[~np.isnan(values)]):
                failed = int(bound.broken_by(values).sum())
                rows.append(bound._asdict() | {"worst": _finite(values.max()), "failed": failed})
        return rows

    def _ranks(self) -> np.ndarray:
        """From the best run to the worst. Equals share a rank, and an earlier fault is worse."""
        order = np.column_stack([self.fault != "", -self._lasted, self.severity])
        _, which, counts = np.unique(order, axis=0, return_inverse=True, return_counts=True)
        return (np.cumsum(counts) - counts / 2)[which.ravel()]

    def _influence(self) -> list[dict[str, Any]]:
        ranks = self._ranks()
        rows = [_influence(axis, self.values[:, k], ranks) for k, axis in enumerate(self.plan.axes)]
        return sorted((row for row in rows if row), key=lambda row: -row["share"])

    def _worst(self, rig: Sequence[str]) -> list[dict[str, Any]]:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        rows = []
        for k in np.argsort(-self._ranks(), kind="stable")[:_WORST]:
            command = ["rig", "sim", *rig, "--duration", repr(self.duration)]
            for key, value in self.plan.changes(self.runs[k]).items():
                command += ["--set", f"{key}={json.dumps(value, separators=(',', ':'))}"]
            metric = None if self.fault[k] else list(self.metrics)[self._binding[k]]
            rows.append(
                {
                    "run": int(self.runs[k]) + 1,
                    "passed": bool(self.passed[k]),
                    "fault": self.fault[k] or None,
                    "duration": float(self._lasted[k]),
                    "metric": metric,
                    "value": metric and _finite(self.metrics[metric][k]),
                    "command": join(command),
                }
            )
        return rows


def wilson(passed: int, runs: int) -> tuple[float, float]:
    """Wilson's 95 % interval for a rate, which stays sound near 0 and 1."""
    centre = passed + _Z**2 / 2
    half = _Z * math.sqrt(passed * (runs - passed) / runs + _Z**2 / 4)
    low, high = (centre - half) / (runs + _Z**2), (centre + half) / (runs + _Z**2)
    return low if passed else 0.0, high if passed < runs else 1.0


def _influence(axis: Axis, values: np.ndarray, ranks: np.ndarray) -> dict[str, Any] | None:
    """The share of the ranks' variance that this axis explains alone.

    Bins, unlike a correlation, also see a parameter that does harm on both sides of its nominal.
    """
    levels, bins = np.unique(values, return_inverse=True)
    if axis.random or len(levels) > _MOST_BINS:
        bins = bins * min(len(values) // _RUNS_A_BIN, _MOST_BINS) // max(len(levels), 1)
    counts = np.bincount(bins)
    if len(counts) < 2 or not counts.all() or not ranks.var():
        return None
    means = np.bincount(bins, ranks) / counts
    share = np.average((means - ranks.mean()) ** 2, weights=counts) / ranks.var()
    if axis.random:  # less what chance alone would explain
        share = max(1 - (1 - share) * (len(values) - 1) / (len(values) - len(counts)), 0.0)
    low, high = (means[end] > means.min() + 0.5 * np.ptp(means) for end in (0, -1))
    worse = {(True, True): "ends", (True, False): "low", (False, True): "high"}
    return {"key": axis.name, "share": float(share), "worse": worse.get((low, high), "middle")}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None  # JSON has no infinity
