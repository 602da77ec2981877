"""The report of a batch: the yield, each result's spread, the outliers and every unit."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gui._report.datasheet import typeset
from gui._report.page import Part, Section, Table, Tile, Tiles, Verdict, write_page
from gui._report.plots import COLOURS, figure, label, literal
from rig._file.output import new_file, refuse_existing
from rig._procedures.batch import Batch, Spread, Tested
from rig._procedures.display import figures, rounded, title_of

_MOST_COLUMNS = 6  # results in the table of units, to fit a page. The CSV file has them all
_MOST_NAMED = 4  # units that a plot labels, and values that a fact lists
_GOOD, _BAD = COLOURS[0], COLOURS[1]


def write_batch(path: Path, batch: Batch, overwrite: bool = False) -> Path:
    """Write the page, and the table beside it, whose path is returned."""
    table = refuse_existing(path.with_suffix(".csv"), overwrite)
    sections = [_overview(batch), _spreads(batch), _units(batch), *_set_aside(batch)]
    names = _listed(test.name or "" for test in batch.tests)
    write_page(path, f"Batch report{': ' * bool(names)}{names}", sections, overwrite)
    with new_file(table, overwrite) as draft:
        draft.write_text(batch.as_csv(), encoding="utf-8")
    return table


def _listed(texts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, texts)))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _span(values: Iterable[float | None], unit: str, measured: bool) -> str:
    known = sorted(value for value in values if value is not None)
    ends = dict.fromkeys(figures(value, 3) for value in known[:1] + known[-1:])
    return f"{' to '.join(ends)} {unit}{', not measured' * (not measured)}" if ends else ""


def _overview(batch: Batch) -> Section:
    tests, units = batch.tests, batch.units
    days = [test.date.date().isoformat() for test in tests if test.date]
    supplied = all(test.supply_measured for test in tests)
    warmth = all(test.temperature_measured for test in tests)
    facts = {
        "Dates": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "Operators": _listed(test.operator for test in tests),
        "Supply": _span((test.supply_voltage for test in tests), "V", supplied),
        "Temperature": _span((test.temperature for test in tests), "°C", warmth),
        "Rig file": _listed(PureWindowsPath(test.rig_file).name for test in tests),
    }
    known = [Tile(name, text) for name, text in facts.items() if text]
    parts: list[Part] = [Tiles(known, small=True)]
    if simulated := sum(unit.simulated for unit in units):
        which = "These units" if simulated == len(units) else f"{simulated} of these units"
        parts.append(Verdict(f"{which} were simulated, and are not hardware."))
    failed, outliers = [x for x in units if x.reasons], [x for x in units if batch.outlying(x)]
    tiles = [Tile("Units", str(len(units)))]
    if batch.judged:
        tiles.append(Tile("Yield", f"{100 * batch.passed / batch.judged:.1f} %"))
        tiles.append(
            Tile("First-pass yield", f"{100 * batch.passed_at_first / batch.judged:.1f} %")
        )
    tiles.append(Tile("Failed", str(len(failed)), "bad" if failed else None))
    parts += [Tiles(tiles), *[batch.headline()] * (not batch.judged)]
    if batch.limits_differ:
        parts.append(Verdict("The units were not all held to the same limits.", "bad"))
    if failed:
        rows = [[Verdict(x.label, "bad"), " ".join(x.reasons)] for x in failed]
        parts.append(Table(["Failed unit", "Why"], rows))
    if outliers:
        rows = [
            [x.label, ", ".join(map(title_of, batch.outlying(x))), _verdict(x)] for x in outliers
        ]
        parts.append(Table(["Outlier", "Far from the other units in", "Verdict"], rows))
    return Section("Yield", parts)


def _verdict(test: Tested) -> Verdict:
    if test.verdict in ("passed", "failed"):
        return Verdict(test.verdict, "good" if test.verdict == "passed" else "bad")
    return Verdict(test.verdict)


def _spreads(batch: Batch) -> Section:
    if not batch.spreads:
        return Section("Spread", ["Nothing was measured."])
    rows = []
    for spread in batch.spreads:
        values, capability = _shown(spread), spread.capability
        deviation = float(values.std(ddof=1)) if len(values) > 1 else None
        estimated = any(batch.units[k].results[spread.name].estimated for k in spread.places)
        row = [title_of(spread.name) + ", estimated" * estimated, typeset(spread.unit.name)]
        row += [str(len(values)), *(figures(f(values), 4) for f in (np.mean, np.min, np.max))]
        row += [
            "–" if deviation is None else figures(deviation, 2),
            typeset(str(spread.limit or "")),
        ]
        rows.append([*row, "" if capability is None else figures(capability, 2)])
    columns = ["Result", "Unit", "Units", "Mean", "Lowest", "Highest", "Std. dev.", "Limit", "Ppk"]
    about = (
        "Ppk is the distance from the mean to the nearer limit, over three standard deviations. In "
        "the plots, dashed lines are limits, a cross is outside them, and a ring marks an outlier."
    )
    starts = range(0, len(batch.spreads), 2)  # a figure to a row, so that pages break between them
    charts = [_charts(batch.spreads[k : k + 2], batch.units) for k in starts]
    return Section("Spread", [Table(columns, rows), about, *charts])


def _shown(spread: Spread) -> np.ndarray:
    return np.array([spread.unit.convert(value) for value in spread.values])


def _charts(spreads: Sequence[Spread], units: Sequence[Tested]) -> Figure:
    made, all_axes = figure(1, 2, height=2.0, share_x=False)
    for spread, axes in zip(spreads, all_axes, strict=False):
        _chart(axes, spread, units)
    all_axes[1].set_visible(len(spreads) > 1)
    return made


def _chart(axes: Axes, spread: Spread, units: Sequence[Tested]) -> None:
    x, y = spread.places + 1, _shown(spread)
    failed = np.array([units[k].results[spread.name].passed is False for k in spread.places])
    axes.plot(x[~failed], y[~failed], "o", color=_GOOD, markersize=3.5)
    axes.plot(x[failed], y[failed], "x", color=_BAD, markersize=5)
    axes.plot(x[spread.outlying], y[spread.outlying], "o", color=_BAD, markersize=9, mfc="none")
    for k in np.flatnonzero(failed | spread.outlying)[:_MOST_NAMED]:
        name, side = (
            literal(units[spread.places[k]].label[:24]),
            1 if x[k] <= len(units) / 2 else -1,
        )
        place: dict[str, Any] = {
            "ha": "left" if side > 0 else "right",
            "va": "center",
            "fontsize": 8,
        }
        axes.annotate(name, (x[k], y[k]), (8 * side, 0), textcoords="offset points", **place)
    for end in (spread.limit.low, spread.limit.high) if spread.limit else ():
        if math.isfinite(end):
            axes.axhline(spread.unit.convert(end), color=_BAD, linestyle="--", linewidth=0.9)
    axes.margins(y=0.12)
    axes.set_xlim(0, len(units) + 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)
    label(axes, "unit, in the order of testing", typeset(spread.unit.name), title_of(spread.name))


def _units(batch: Batch) -> Section:
    spreads, rows = batch.spreads[:_MOST_COLUMNS], []
    for k, unit in enumerate(batch.units, 1):
        retest = f", at try {unit.attempt}" * (unit.attempt > 1)
        verdict = _verdict(unit)
        row = [str(k), unit.label, Verdict(verdict.text + retest, verdict.tone)]
        rows.append(row + [_value(unit, spread) for spread in spreads])
    names = [title_of(x.name) + f" ({typeset(x.unit.name)})" * bool(x.unit.name) for x in spreads]
    parts: list[Part] = [Table(["", "Serial number", "Verdict", *names], rows)]
    if len(batch.spreads) > len(spreads):
        parts.append("The CSV file beside this page has every result of every unit.")
    return Section("Units", parts)


def _value(unit: Tested, spread: Spread) -> str | Verdict:
    if not (result := unit.results.get(spread.name)):
        return "–"
    text = rounded(result.value, result.interval, spread.si, spread.unit)
    return Verdict(text, "bad") if result.passed is False else text


def _set_aside(batch: Batch) -> list[Section]:
    rows = [
        [x.label, f"{x.date:%Y-%m-%d %H:%M}" if x.date else "", _verdict(x), " ".join(x.reasons)]
        for x in batch.tests
        if not batch.counts(x)
    ]
    about = "These were tested again later, or were stopped. Their files are kept."
    table = Table(["Serial number", "Date", "Verdict", "Why"], rows)
    return [Section("Tests that do not count", [about, table])] if rows else []
