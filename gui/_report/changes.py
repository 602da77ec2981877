"""What the operator changed during a run: a numbered list, and a mark on each plot of time."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from gui._report.page import Section, Table
from rig._analysis.result import TIME
from rig._log.run import Event, Run

_DRAG = 0.5  # s: targets or pushes closer than this are one drag of the mouse
_COLOUR = "#6b7480"
_CROWDED = 0.015  # of a plot's width: closer marks go without their numbers


class Change(NamedTuple):
    start: float
    end: float
    kind: str
    words: str


def changes_in(run: Run) -> list[Change]:
    table, found = dict(run._header.rig.get("controller") or {}), list[Change]()
    for event in run.events:
        t, kind = event["t"], event["kind"]
        if words := _words(event, table):
            start = t
            if kind in ("target", "push") and found and found[-1].kind == kind:
                start = found.pop().start if t - found[-1].end < _DRAG else t
            found.append(Change(start, t, kind, words))
    return found


def settings_text(table: dict[str, Any]) -> str:
    gains = ", ".join(f"{name} = {_value(x)}" for name, x in table.items() if name != "kind")
    return f"{table.get('kind', 'none')}{gains and ': '}{gains}"


def _words(event: Event, table: dict[str, Any]) -> str:
    """`table` is the controller in charge, and is kept up to date."""
    match event:
        case {"kind": "tune", "values": values}:
            was = {name: _value(table.get(name)) for name in values}
            table.update(values)
            return "; ".join(f"{k} changed from {was[k]} to {_value(values[k])}" for k in values)
        case {"kind": "switch", "controller": controller}:
            table.clear()
            table.update(controller)
            return f"controller changed to {settings_text(table)}"
        case {"kind": "target", "position": position}:
            return f"target moved to {_value(position)}"
        case {"kind": "signal", "shape": shape, "joint": n, "position": position}:
            keys = ("amplitude", "frequency", "end_frequency")
            details = "".join(f", {key} = {_value(event[key])}" for key in keys if event[key])
            return f"{shape} on joint {n} at {_value(position[n - 1])}{details}"
        case {"kind": "push"}:
            return "pushed by hand"
        case {"kind": "park"}:
            return "told to park"
    return ""


def _value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return _value(value[0]) if len(value) == 1 else f"[{', '.join(map(_value, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def change_section(changes: Sequence[Change]) -> Section:
    rows = [
        (k, f"{c.start:.3f}" + (f" to {c.end:.3f}" if c.end > c.start else ""), c.words)
        for k, c in enumerate(changes, 1)
    ]
    note = "Each is marked by its number on the plots. Totals and errors span all of them."
    table = Table(("Mark", "Time (s)", "Change"), rows)
    return Section("Changes during the run", [table, note] if rows else [])


def mark(sections: Iterable[Section], changes: Sequence[Change], colour: str = _COLOUR) -> None:
    figures = [part for section in sections for part in section.parts if isinstance(part, Figure)]
    for axes in (axes for figure in figures for axes in figure.axes if changes):
        if not any(
            each.get_xlabel() == TIME for each in axes.get_shared_x_axes().get_siblings(axes)
        ):
            continue
        place, (left, right), last = axes.get_xaxis_transform(), axes.get_xlim(), -float("inf")
        style: dict[str, Any] = {"transform": place, "color": colour}
        ends = [t for change in changes for t in {change.start, change.end}]
        limits = axes.get_ylim()
        axes.vlines(ends, 0, 1, linestyle=":", linewidth=1.1, gid="changes", **style)
        axes.set(xlim=(left, right), ylim=limits)
        for k, change in enumerate(changes, 1):
            if change.start - last > _CROWDED * (right - left):
                last = change.start
                axes.text(last, 1.01, str(k), ha="center", va="bottom", fontsize=8, **style)
