"""The bench tests' plots, two to a row, in the user's units."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.tri import Triangulation

from gui._report.plots import figure, label, literal, trace
from rig._procedures.display import Units
from rig._procedures.procedure import Plot


def curves(plots: Sequence[Plot], units: Units) -> Figure:
    """Plots against frequency stand one above another, as a Bode diagram's do."""
    stacked = len(plots) > 1 and all(plot.log for plot in plots)
    columns = 1 if stacked or len(plots) == 1 else 2
    rows = math.ceil(len(plots) / columns)
    made, all_axes = figure(rows, columns, height=1.9 if stacked else 3.1, share_x=stacked)
    for plot, axes in zip(plots, all_axes, strict=False):
        _draw(plot, axes, units)
        if stacked and plot is not plots[-1]:
            axes.set_xlabel("")
    for axes in all_axes[len(plots) :]:
        axes.set_visible(False)
    return made


def _draw(plot: Plot, axes: Axes, units: Units) -> None:
    (x_label, x_size), (y_label, y_size) = units.of_axis(plot.x), units.of_axis(plot.y)
    colours: dict[str, str] = {}
    for name, (x, y) in plot.series.items():
        x, y, legend = x / x_size, y / y_size, name if len(plot.series) > 1 else None
        if plot.shades:
            _shade(axes, x, y, *plot.shades)
        elif plot.bars:
            axes.bar(x, y, width=max(0.8, np.ptp(x) / 120), label=legend and literal(legend))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        elif name in plot.points:
            (dots,) = axes.plot(x, y, "o", markersize=3.5, label=legend and literal(legend))
            colours[f"{name}, fitted"] = str(dots.get_color())
        elif name in colours:
            trace(axes, x, y, color=colours[name])
        else:
            trace(axes, x, y, legend, linewidth=1.3)
    if plot.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(which="minor", axis="x", color="#eff2f5", linewidth=0.5)
    if plot.y.startswith("phase"):
        low, high = axes.get_ylim()
        step = 45 if high - low < 270 else 90
        ticks = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step
        axes.set_yticks(ticks if len(ticks) < 12 else ticks[:: len(ticks) // 6])
    elif plot.y == "coherence":
        axes.set_ylim(0, 1.05)
    axes.ticklabel_format(axis="y", useOffset=False)
    label(axes, x_label, y_label, plot.title)
    if axes.get_legend():
        axes.legend(loc="best", edgecolor="none", framealpha=0.85, fontsize=8)


def _shade(axes: Axes, x: np.ndarray, y: np.ndarray, name: str, values: np.ndarray) -> None:
    """Contours within each quadrant, since nothing was measured across an axis."""
    levels = np.array(MaxNLocator(10).tick_values(values.min(), values.max() + 1e-9))
    dots = axes.scatter(x, y, 14, values, vmin=levels[0], vmax=levels[-1], zorder=3)
    dots.set(edgecolor="white", linewidth=0.4)
    for across, up in ((1, 1), (-1, 1), (-1, -1), (1, -1)):
        inside = (x * across > 0) & (y * up > 0)
        # Triangles are chosen at the plot's own proportions, whatever the units.
        points = np.column_stack([x / np.abs(x).max(), y / np.abs(y).max()])[inside]
        if len(points) > 3 and np.linalg.matrix_rank(points - points[0], 0.02) == 2:
            mesh = Triangulation(x[inside], y[inside], Triangulation(*points.T).triangles)
            axes.tricontourf(mesh, values[inside], levels=levels)
    axes.axhline(0, color="#566171", linewidth=0.6)
    axes.axvline(0, color="#566171", linewidth=0.6)
    axes.set(xlim=1.06 * np.abs(x).max() * np.array([-1, 1]))
    axes.set(ylim=1.08 * np.abs(y).max() * np.array([-1, 1]))
    axes.figure.colorbar(dots, ax=axes, label=literal(name)).ax.tick_params(labelsize=9)
