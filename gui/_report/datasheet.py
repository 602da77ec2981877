"""The measured datasheet: a page of headline figures and curves, and then the detail."""

import itertools
from pathlib import Path

from gui._report.curves import curves
from gui._report.page import Part, Section, Table, Tile, Tiles, Verdict, write_page
from rig._procedures.datasheet import Datasheet, Finding, Measured
from rig._procedures.display import sentence, title_of

# What a buyer of an actuator looks for, the foremost first.
_HEADLINES = (
    "curve_voltage stall_torque no_load_speed "
    "peak_power motoring_efficiency peak_efficiency torque_constant "
    "resistance inertia backlash continuous_current torque_bandwidth cogging_torque "
    "backdrive_torque gear_efficiency coulomb_friction back_emf_constant peak_torque torque_ripple "
    "inductance breakaway_torque"
)
_MOST_FIGURES, _MOST_CURVES, _MOST_FAILURES = 12, 4, 3  # so that they fit one printed page


def write_datasheet(path: Path, sheet: Datasheet, overwrite: bool) -> None:
    rig = sheet.bench._path
    title = sheet.bench.name or (rig.stem if rig else "Actuator")
    write_page(path, title, datasheet_sections(sheet), overwrite)


def datasheet_sections(sheet: Datasheet) -> list[Section]:
    details = [_section(finding, sheet) for finding in sheet.findings]
    return [_front(sheet), _all_results(sheet), *details]


def _front(sheet: Datasheet) -> Section:
    facts = sheet.conditions.facts() | {
        "Drive": f"{sheet.device}, joint {sheet.bench.measure.joint}"
    }
    parts: list[Part] = [Tiles([Tile(*fact) for fact in facts.items()], small=True)]
    if sheet.simulated:
        parts.append(Verdict("These figures are of a simulation, not of hardware."))
    if sheet.fault or sheet.stopped:
        cause = f"the {sheet.fault} fault" if sheet.fault else "the operator"
        parts.append(Verdict(f"The tests were cut short by {cause}.", "bad"))
    if sheet.passed:
        parts.append(Verdict("Passed: every limit was met.", "good"))
    elif sheet.passed is not None:
        failures = list(sheet.failures.values())
        more = len(failures) - _MOST_FAILURES
        said = ["Failed.", *failures[:_MOST_FAILURES], *[f"{more} more are below."] * (more > 0)]
        parts.append(Verdict(" ".join(said), "bad"))
    results, failed = sheet.results, sheet.failures
    names = [*failed, *_HEADLINES.split(), *results]
    chosen = [results[name] for name in dict.fromkeys(names) if name in results][:_MOST_FIGURES]
    parts.append(Tiles([_tile(result, result.name in failed) for result in chosen]))
    plots = sorted((p for f in sheet.findings for p in f.plots if p.rank), key=lambda p: -p.rank)
    if plots:
        parts.append(curves(plots[:_MOST_CURVES], sheet.units))
    return Section("Measured datasheet", parts)


def _tile(result: Measured, failed: bool) -> Tile:
    name = title_of(result.name) + ", estimated" * result.estimated
    unit = typeset(result.shown.name).replace(" ", "\N{NO-BREAK SPACE}")
    return Tile(name, f"{result.number} {unit}", "bad" if failed else None)


def _all_results(sheet: Datasheet) -> Section:
    limits, results = {limit.name: limit for limit in sheet.limits}, sheet.results
    rows: list[list[str | Verdict]] = []
    for name in dict.fromkeys([*results, *limits]):
        result, limit = results.get(name), limits.get(name)
        row = [*_cells(result, sheet), result.test] if result else [title_of(name), "–", "", "", ""]
        if limit:
            verdict = Verdict("pass", "good") if limit.passes(result) else Verdict("fail", "bad")
            rows.append([*row, typeset(str(limit)), verdict])
        else:
            rows.append([*row, *["", ""] * bool(limits)])
    about = (
        "Each ± is half a 95 % interval. An estimated result leans on a model or an extrapolation. "
        "The torque and back-EMF constants are the bare motor's, and all else is at the joint."
    )
    columns = ["Quantity", "Value", "Unit", "Source", "Test"] + ["Limit", ""] * bool(limits)
    parts: list[Part] = [about, Table(columns, rows)] if rows else ["Nothing was measured."]
    return Section("All results", parts, new_page=True)


def _cells(result: Measured, sheet: Datasheet) -> list[str]:
    source = "estimated" if result.estimated else "simulated" if sheet.simulated else "measured"
    return [title_of(result.name), result.number, typeset(result.shown.name), source]


def typeset(text: str) -> str:
    return text.replace("^2", "²")


def _section(finding: Finding, sheet: Datasheet) -> Section:
    parts: list[Part] = []
    if finding.status != "done":
        text = f"{sentence(finding.status)}: {finding.reason}"
        parts.append(Verdict(text, "note" if finding.status == "skipped" else "bad"))
    if finding.results:
        parts.append(Table([], [_cells(result, sheet) for result in finding.results]))
    parts += finding.notes
    for _, alike in itertools.groupby(finding.plots, key=lambda plot: plot.log):
        parts.append(curves(list(alike), sheet.units))
    return Section(f"{title_of(finding.test)} test", parts)
