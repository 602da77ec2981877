"""From a test's run to its results, at the bench or later from its logs."""

import math
from collections.abc import Sequence
from typing import cast

from rig._errors import RigError
from rig._file.plugins import configure, user_failure
from rig._file.section import plain
from rig._log.run import Run
from rig._procedures.catalogue import installed, unit_of
from rig._procedures.conditions import conditions_of
from rig._procedures.datasheet import Datasheet, Finding, Measured, read_limits
from rig._procedures.display import Units, finest
from rig._procedures.evidence import PROBES, Evidence
from rig._procedures.motion import Skip
from rig._procedures.procedure import Procedure
from rig._procedures.script import ABANDONED

# Sizes and losses. Noise may put the estimate of a small one below 0, where it cannot be.
_NEVER_NEGATIVE: tuple[str, ...] = (
    "dead_band",
    "backlash",
    "_friction",
    "_loss",
    "stribeck_rise",
    "delay",
)
_NEVER_NEGATIVE += ("backdrive_torque", "backdrive_damping", "no_load_current")


def analysed(name: str, test: Procedure, run: Run | None, units: Units) -> Finding:
    """One test's mistake costs no other test its results."""
    log = str(run.path) if run and run.path else None
    try:
        results = []
        for label, given in test.analyse(cast(Run, run)).items():
            if label not in test.gives:
                raise RigError(f"add '{label}' and its unit to {type(test).__name__}.gives.")
            value, interval = map(float, given if isinstance(given, tuple) else (given, 0))
            if not math.isfinite(value + interval):
                test.note(f"The data do not determine {label}.")
                continue
            unit, estimated = (
                unit_of(test._evidence.bench, test.gives[label]),
                label in test._estimates,
            )
            interval = abs(interval)
            if abs(value) < finest(unit) or (value < 0 and label.endswith(_NEVER_NEGATIVE)):
                value, interval = 0.0, max(interval, -value)
            shown = units.of(label, unit)
            results.append(Measured(label, value, interval or None, unit, name, estimated, shown))
    except Skip as reason:
        return Finding(name, "skipped", str(reason), log=log)
    except BaseException as error:
        return Finding(name, "error", f"its analysis failed:\n{user_failure(error)}", log=log)
    return Finding(name, "done", "", results, test._notes, test._plots, log, test._table)


def made_by(run: Run) -> str | None:
    """The bench test that made a log, if one did."""
    table = run._header.rig.get("controller", {})
    return table.get("test") if "held" in table and "phase" in run else None


def from_logs(runs: Sequence[Run]) -> Datasheet:
    """The datasheet of one `rig measure`. A log never makes a user's file run."""
    by_name = {made_by(run) or "": run for run in runs}
    first = min(runs, key=lambda run: run._header.started)
    bench, info, labels = first.bench, first._header.info, first._header.rig["controller"]
    conditions = conditions_of(bench, first, labels.get("serial", ""), labels.get("operator", ""))
    shown = Units(bench, labels.get("units", {}))
    if len(by_name) < len(runs) or any(run.bench.joint != bench.joint for run in runs):
        raise RigError("These logs are from different measurements. Give those of one folder.")
    evidence, known = Evidence(bench, runs[0].channels), installed()
    whole = {
        name: run
        for name, run in by_name.items()
        if run.status == "completed" and run["phase"][-1] != ABANDONED
    }
    for run in whole.values():
        evidence.add(run)
    findings = []
    tables = {plain(name): table for name, table in (bench.measure.model_extra or {}).items()}
    for name in [*(n for n in known if n in by_name), *sorted(set(by_name) - {*known, *PROBES})]:
        if name not in known or name not in whole:
            reason = "its run was cut short." if name in known else "its class is not installed."
            findings.append(Finding(name, "skipped", reason))
            continue
        test = known[name]()
        configure(test, bench, f"measure.{name}", tables.get(plain(name), {}))
        test._join(evidence)
        test._check()
        findings.append(analysed(name, test, whole[name], shown))
    given = {k: unit for name in known if name in by_name for k, unit in known[name].gives.items()}
    units = {name: unit_of(bench, unit) for name, unit in given.items()}
    wanted = {k: v for k, v in (bench.measure.limits or {}).items() if plain(k) in units}
    limits = read_limits(bench.replace({"measure.limits": wanted}), units)
    fault = next((run.fault.name for run in runs if run.fault), None)
    stopped = not fault and any(run.status != "completed" for run in runs)
    return Datasheet(
        bench,
        info["device"],
        info["simulated"],
        findings,
        limits,
        conditions,
        shown,
        fault,
        stopped,
    )
