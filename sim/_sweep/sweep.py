"""A sweep from start to end: check it, share it out, and gather the results."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.output import cannot_write, refuse_existing
from rig._loop.session import new_log_name
from rig._loop.setup import check_duration
from rig._metrics.verdict import Bound, bounds
from rig._platform import on_ending_signals
from sim._sweep.cluster import cluster_workers
from sim._sweep.findings import Findings
from sim._sweep.margins import Margin, find_margin
from sim._sweep.plan import Plan
from sim._sweep.runs import run_each
from sim._sweep.table import Table
from sim._sweep.workers import MOST_WORKERS, Task, cores, local_workers

_MOST_TICKS = 5_000_000  # in one run: about 600 MB in each worker
_TASK = 0.8  # s of work: short enough to lose at Ctrl-C, and long against its overhead
_SEARCH = 20  # runs that the search for one margin takes, roughly


def outputs(
    bench: Bench, out: Path | None, report: Path | None, overwrite: bool
) -> tuple[Path, Path]:
    """Where the CSV file and the report will go."""
    out = refuse_existing(out or new_log_name(bench, suffix=".csv"), overwrite)
    report = refuse_existing(report or out.with_suffix(".html"), overwrite)
    if out.resolve() == report.resolve():
        raise RigError(f"{out} cannot be both the CSV file and the report. Give --out a .csv name.")
    return out, report


def sweep(
    bench: Bench,
    plan: Plan,
    duration: float,
    out: Path,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    margins: bool = True,
    progress: Callable[[float], None] = lambda _: None,
) -> Findings:
    """Write every run to the CSV file `out`. A signal ends it early, with what was finished.

    `progress` is given the share that is done.
    """
    check_options(bench, duration, workers, cluster)
    searches = get_args(Margin) if margins else ()
    found, work = dict[str, float | None](), plan.runs + _SEARCH * len(searches)
    with contextlib.ExitStack() as stack:
        count = min(workers or cores(), plan.runs + len(searches))
        crew = stack.enter_context(
            local_workers(bench, count) if cluster is None else cluster_workers(bench, cluster)
        )
        names, required, cost = probe(bench, plan, duration)
        size = max(min(round(_TASK / cost), plan.runs // (4 * crew.count)), 1)
        try:
            file = stack.enter_context(out.open("w", newline="", encoding="utf-8"))
            table, finished = Table(plan, names, required, file), 0
            stack.callback(table.write, gaps=True)
            with contextlib.suppress(KeyboardInterrupt), on_ending_signals(_interrupt):
                for tag, result in crew.results(_tasks(plan, duration, size, searches)):
                    if isinstance(tag, str):
                        found[tag] = result
                    else:
                        table.add(tag, result)
                        finished += len(result)
                    progress((finished + _SEARCH * len(found)) / work)
        except OSError as error:
            raise cannot_write(out, error) from None
    whole = len(found) == len(searches)
    return Findings(
        bench, table, duration, found if whole else {}, not (whole and table.done.all())
    )


def check_options(bench: Bench, duration: float, workers: int | None, cluster: str | None) -> None:
    if check_duration(duration) * bench.loop.rate > _MOST_TICKS:
        raise RigError(f"--duration: {duration:g} s is over {_MOST_TICKS:,} ticks. Shorten it.")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise RigError(f"--workers is {workers}. Give from 1 to {MOST_WORKERS}.")
    if workers is not None and cluster is not None:
        raise RigError("--workers is for this machine, and a cluster has its own. Remove one.")


def probe(bench: Bench, plan: Plan, duration: float) -> tuple[list[str], list[Bound], float]:
    """The metrics that the runs have, the bounds on them, and the seconds that a run takes.

    It also compiles, once, what every worker then loads.
    """
    run_each(bench, bench.loop.period, [plan.changes(0)])
    began = time.perf_counter()
    results = run_each(bench, duration, [plan.changes(0), plan.changes(plan.runs - 1)])
    cost = (time.perf_counter() - began) * duration / (sum(r.duration for r in results) or duration)
    names = list(results[0].metrics)
    # After a fault, NaN does not mean that a metric cannot apply.
    seen = [[0.0 if r.fault else r.metrics.get(name, math.nan) for name in names] for r in results]
    return names, bounds(bench, dict(zip(names, np.fmax.reduce(seen), strict=True))), cost


def _tasks(plan: Plan, duration: float, size: int, searches: tuple[Any, ...]) -> Iterator[Task]:
    for first in range(0, plan.runs, size):
        runs = [plan.changes(run) for run in range(first, min(first + size, plan.runs))]
        yield first, run_each, (duration, runs)
    for margin in searches:
        yield margin, find_margin, (duration, margin)


def _interrupt() -> None:
    raise KeyboardInterrupt
