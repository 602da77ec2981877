"""A worker's share of the runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rig._file.bench import Bench
from rig._metrics.measure import channels_needed, measure
from sim._plant.variant import only_of_plant, with_plant
from sim._trial import Trial


class Scored(NamedTuple):
    """One run."""

    fault: str  # its name, or empty
    duration: float  # s that the run lasted
    metrics: dict[str, float]


def run_each(
    bench: Bench,
    duration: float,
    runs: Sequence[dict[str, Any]],
    shared: dict[str, Any] | None = None,
) -> list[Scored]:
    """`runs` holds each run's changes to the rig file: the same keys, with checked values.

    The `shared` changes are made in every run.
    """
    results, trial = [], None
    for changes in runs:
        if trial is None or not only_of_plant(changes):
            varied = first = bench.replace((shared or {}) | changes)
            trial = Trial(first, None, duration, channels_needed(first))
        else:
            varied = with_plant(first, changes)
        trace, fault = trial.run(varied)
        metrics = measure(trace, varied, bench.requirements.settling_band)
        lasted = float(trace["t"][-1]) if fault else duration
        name = fault.name if fault else "simulation" if trial.unsound else ""
        results.append(Scored(name, lasted, metrics))
    return results
