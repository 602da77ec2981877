"""The pages of analyses: each one's sentence and its plots."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gui._report.page import Section, Verdict
from gui._report.plots import COLOURS, figure, label, literal, trace
from rig._analysis.result import TIME, Curve, Plot, Result
from rig._errors import RigError
from rig._log.run import Run

_BASES = {
    "exact": "Exact, for the model.",
    "sampled": "Sampled: only some states or ticks were tried.",
    "estimated": "Estimated: this is no measurement.",
}
_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "dashed": {"linewidth": 1.1, "linestyle": "--"},
    "faint": {"linewidth": 0.9, "color": "#a9b2bd", "zorder": 1},
    "dots": {"linestyle": "", "marker": "o", "markersize": 4},
    "crosses": {"linestyle": "", "marker": "x", "markersize": 7},
}
_BLACK = ("total", "unexplained")  # dashed and dotted, so that the parts under them show


def section(result: Result) -> Section:
    flat = [plot for plot in result.plots if not any(c.z is not None for c in plot.curves)]
    parts: list[Any] = [result.text, Verdict(_BASES[result.basis])]
    parts += [_flat(flat)] if flat else []
    parts += [_cylinder(plot) for plot in result.plots if all(plot is not p for p in flat)]
    return Section(result.title, parts)


def explanation(run: Run) -> list[Section]:
    """The everyday analyses that apply to this run."""
    from sim._analysis.survey import of_run

    sections = []
    for analyse in of_run(run).values():
        with contextlib.suppress(RigError):
            sections.append(section(analyse()))
    return sections


def _flat(plots: Sequence[Plot]) -> Figure:
    tall = len(plots) == 1 and plots[0].x_label != TIME
    if all(curve.style == "bars" for plot in plots for curve in plot.curves):
        height = 0.6 + 0.25 * max(len(plot.curves[0].x) for plot in plots)
    else:
        height = 3.4 if tall else 2.1
    made, axes = figure(len(plots), height=height, share_x=False)
    for plot, each in zip(plots, axes, strict=True):
        for curve in plot.curves:
            _draw(each, curve, plot.x_label == TIME)
        each.set(xscale="log") if plot.log_x else None
        each.set(yscale="log") if plot.log_y else None
        label(each, plot.x_label, plot.y_label, plot.title)
    return made


def _draw(axes: Axes, curve: Curve, timed: bool) -> None:
    if curve.style == "bars":
        colours = [COLOURS[int(value < 0)] for value in curve.y]
        drawn = axes.barh([literal(name) for name in curve.x], curve.y, 0.6, color=colours)
        axes.bar_label(drawn, fmt="%.3g", padding=3, fontsize=9)
        axes.use_sticky_edges = False
        axes.margins(x=0.1)
        axes.invert_yaxis()
    elif curve.style == "area":
        axes.fill(curve.x, curve.y, facecolor="#d5e6f3", edgecolor=COLOURS[0], label=curve.label)
    else:
        style = dict(_STYLES[curve.style])
        if curve.label in _BLACK:
            style |= {"color": COLOURS[-1], "linestyle": ("--", ":")[_BLACK.index(curve.label)]}
        x, y = np.asarray(curve.x), np.asarray(curve.y)
        if timed:
            trace(axes, x, y, curve.label or None, **style)
        else:
            axes.plot(
                x,
                y,
                label=literal(curve.label) or None,
                rasterized=len(x) > 1000 and curve.style == "dots",
                **style,
            )


def _cylinder(plot: Plot) -> Figure:
    made = Figure(figsize=(10, 4.6), layout="constrained")
    axes: Any = made.add_subplot(projection="3d")
    heights = np.concatenate([curve.z for curve in plot.curves])
    angle, z = np.meshgrid(np.linspace(0, 2 * np.pi, 49), [np.nanmin(heights), np.nanmax(heights)])
    axes.plot_surface(np.sin(angle), -np.cos(angle), z, color="#d5e6f3", alpha=0.25, linewidth=0)
    for curve in plot.curves:
        style: dict[str, Any] = {"color": COLOURS[0]} | _STYLES[curve.style]
        axes.plot(curve.x, curve.y, curve.z, **style)
    axes.set(xticks=[], yticks=[], zlabel=plot.y_label, title=plot.title)
    axes.title.set_fontsize(10)
    axes.view_init(elev=18, azim=-70)
    axes.set_box_aspect((1, 1, 1.2))
    return made
