"""The look of every figure in a report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_BINS = 1200  # across a plot: a little over one a pixel


def figure(
    rows: int = 1, columns: int = 1, height: float = 2.3, share_x: bool = True
) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its axes by rows. `height` is in inches a row."""
    made = Figure(figsize=(10, 0.4 + height * rows), layout="constrained")
    axes = list(
        made.subplots(rows, columns, sharex="col" if share_x else False, squeeze=False).flat
    )
    for each in axes:
        each.set_prop_cycle(color=COLOURS)
        each.grid(color="#e4e8ed", linewidth=0.6)
        each.set_axisbelow(True)
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=9)
    return made, axes


def peaks(y: np.ndarray) -> np.ndarray:
    """The indices that keep a long trace's look: each bin's lowest and highest point."""
    width = len(y) // _BINS
    if width < 3:
        return np.arange(len(y))
    starts = np.arange(len(y) // width) * width
    bins = y[: len(starts) * width].reshape(-1, width)
    ends = np.arange(len(starts) * width - 1, len(y))
    return np.unique(np.r_[0, starts + bins.argmin(axis=1), starts + bins.argmax(axis=1), ends])


def trace(axes: Axes, x: np.ndarray, y: np.ndarray, label: str | None = None, **style: Any) -> None:
    """A line of any length, with its peaks kept."""
    kept = peaks(y)
    axes.plot(x[kept], y[kept], label=label and literal(label), **{"linewidth": 1.0, **style})


def label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name the axes, with their units, and add a legend beside them if any line has a label."""
    axes.set_xlabel(literal(x))
    axes.set_ylabel(literal(y))
    axes.set_title(literal(title), loc="left", fontsize=10)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False, fontsize=9)


def literal(text: str) -> str:
    """Users' text, kept from being read as mathematics."""
    return text.replace("$", r"\$")
