"""What every plot shares: its axes, and a range that holds still."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from gui._window.theme import font, pen, theme
from rig._log.run import Rows

_LARGEST = 1e12  # a run that blows up must not take the axes with it


class Axis(pg.AxisItem):
    """Round ticks a steady distance apart, and the unit always."""

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=3)
        self.enableAutoSIPrefix(False)
        self.setStyle(tickFont=font(10), tickTextOffset=3, hideOverlappingLabels=side != "left")
        self.setPen(pen(theme().line))
        self.setTextPen(pen(theme().muted))

    def name(self, text: str) -> None:
        escaped = text.replace("&", "&amp;").replace("<", "&lt;")
        self.setLabel(escaped, color=theme().muted, **{"font-size": "11px"})

    def setRange(self, low: float, high: float) -> None:
        """pyqtgraph's own typesets the label again each time, for a prefix that is not used."""
        self.range, self.picture = [low, high], None

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        step, values = ticks(low, high, size / (22 if self.orientation == "left" else 44))
        return [(step, values)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        places = max(-math.floor(math.log10(spacing) + 1e-9), 0)
        huge = max(map(abs, values), default=0) >= 1e6
        style = "z.2g" if huge or (places > 4 and self.orientation == "left") else f"z.{places}f"
        return [format(v, style).replace("e-0", "e-").replace("-", "−") for v in values]


def ticks(low: float, high: float, most: float) -> tuple[float, list[float]]:
    """A step of 1, 2 or 5 times a power of ten, and its multiples within the range."""
    rough = max(high - low, 1e-12) / max(most, 2.5)
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(k for k in (1, 2, 5, 10) if k * power >= rough * (1 - 1e-9))
    return step, [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def canvas(box: pg.ViewBox | None = None) -> pg.PlotWidget:
    axes = {side: Axis(side) for side in ("left", "bottom")}
    made = pg.PlotWidget(background=theme().panel, viewBox=box, axisItems=axes, enableMenu=False)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    # `PlotArea` asks for each paint. Left to itself, Qt paints every plot twice a frame.
    made.setViewportUpdateMode(made.ViewportUpdateMode.NoViewportUpdate)
    made.plotItem.hideButtons()
    for side in ("top", "right"):  # though hidden, each would typeset a label at every frame
        made.getAxis(side).unlinkFromView()
    made.plotItem.vb.disableAutoRange()
    made.plotItem.layout.setContentsMargins(0, 5, 4, 5)
    return made


def extent(*arrays: Rows) -> tuple[float, float] | None:
    """The least and the greatest finite value, if there is one."""
    values = np.concatenate(arrays) if arrays else np.empty(0)
    values = values[np.abs(values) < _LARGEST]
    return (float(values.min()), float(values.max())) if len(values) else None


def steady(shown: tuple[float, float] | None, low: float, high: float) -> tuple[float, float]:
    """A range for these values: the one shown, unless they leave it or are lost in it."""
    size = max(high - low, 1e-3 * max(abs(low), abs(high)), 1e-6 if low or high else 1.0)
    if shown and shown[0] <= low and high <= shown[1] and shown[1] - shown[0] < 2 * size:
        return shown
    middle = 0.5 * (low + high)
    return middle - 0.62 * size, middle + 0.62 * size
