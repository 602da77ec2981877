"""The charts in view as a figure for a paper or a lab report: always light, and with no buttons."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gui._window.plot_area import Line, Stretch
from gui._window.theme import BLUE, LIGHT, RED
from rig._errors import RigError
from rig._file.output import new_file
from rig._log.run import Rows


class Mark(NamedTuple):
    x: float
    y: float
    text: str
    colour: int
    anchor: tuple[float, float]  # where the point is on its text, as shares from the top left


class Axes(NamedTuple):
    title: str
    labels: tuple[str, str]  # across and up
    lines: Sequence[tuple[str, Line]]  # with their names
    limits: Sequence[Sequence[float]] = ()  # across and up
    band: tuple[Rows, Rows, Rows] | None = None
    saturated: Sequence[Stretch] = ()
    logarithmic: bool = False  # across
    marks: Sequence[Mark] = ()


def save_figure(charts: Sequence[Axes], path: Path, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    if (kind := path.suffix.lower()) not in (".png", ".svg"):
        raise RigError(f"Cannot export to {path}: end its name with .png or .svg.")
    figure = Figure((8, 1.2 + 1.7 * len(charts)), layout="constrained")
    every = figure.subplots(len(charts), sharex=True, squeeze=False)[:, 0]
    for axes, chart in zip(every, charts, strict=True):
        for name, (x, y, colour, style) in chart.lines:
            dashes, width = "--" if style == "dashed" else "-", 1.3 if style == "bold" else 0.9
            axes.plot(x, y, dashes, color=LIGHT.traces[colour], lw=width, label=_plain(name))
        if chart.band:
            axes.fill_between(*chart.band, color=LIGHT.traces[BLUE], alpha=0.1, label="feasible")
        for k, (start, end, _) in enumerate(chart.saturated):
            axes.axvspan(
                start, end, color=LIGHT.traces[RED], alpha=0.15, lw=0, label="saturated" * (not k)
            )
        for across, up, text, colour, (right, down) in chart.marks:
            axes.plot(across, up, "o", color=LIGHT.traces[colour], ms=4)
            axes.annotate(
                text,
                (across, up),
                (5 - 10 * round(right), 6 * down - 3),
                textcoords="offset points",
                ha="right" if right > 0.5 else "left",
                va=("top", "center", "bottom")[round(2 * down)],
                color=LIGHT.traces[colour],
                fontsize=8,
            )
        axes.margins(y=0.12)
        axes.set_title(_plain(chart.title), loc="left", fontsize=10)
        axes.set(ylabel=_plain(chart.labels[1]), xscale="log" if chart.logarithmic else "linear")
        axes.set(**dict(zip(("xlim", "ylim"), chart.limits, strict=False)))
        axes.grid(color=LIGHT.grid, which="both")
        if any(name for name, _ in chart.lines):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    every[-1].set_xlabel(charts[-1].labels[0])
    with new_file(path, overwrite) as draft:
        figure.savefig(draft, format=kind[1:], dpi=200)


def _plain(text: str) -> str:
    """matplotlib would take the dollars in a user's name for mathematics."""
    return text.replace("$", r"\$")
