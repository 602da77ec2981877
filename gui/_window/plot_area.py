"""All that a plot draws inside its axes: grid, feasible band, traces, saturation and events.

It is one item, drawn in pixels. An item for each trace costs more than the drawing itself.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from pyqtgraph.functions import arrayToQPolygonF
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from gui._window.history import Envelope
from gui._window.theme import BLUE, RED, font, pen, theme, tint
from rig._log.run import Event, Rows
from rig._safety.causes import Limit

LANE = 16  # px along the top, for the names of limits and events
_SMOOTH = 4  # a line this many times as long as the plot is wide is too costly to antialias
_APART = 24  # px; stretches of one cause that are nearer share a name
_OUTSIDE = 1e4  # px; Qt's fixed-point arithmetic overflows not far beyond
_CAUSES = {limit.value: limit.name.lower() for limit in Limit}
_ANTIALIAS = QPainter.RenderHint.Antialiasing

Stretch = tuple[float, float, str]  # from, to, and the cause


class Line(NamedTuple):
    x: Rows
    y: Rows
    colour: int
    style: str = "bold"  # or "thin" or "dashed"


def cause_of(value: float) -> str:
    return _CAUSES.get(int(value), "") if value >= 1 else ""


def saturation(limit: Envelope) -> list[Stretch]:
    """The stretches over which a `limit` channel names one cause."""
    t, cause = limit.t, np.nan_to_num(limit.high)
    if not cause.any():
        return []
    starts = np.flatnonzero(np.diff(cause, prepend=-1))
    pairs = zip(starts, np.append(starts[1:], len(t) - 1), strict=True)
    return [(t[a], t[b], cause_of(cause[a])) for a, b in pairs if cause[a]]


class PlotArea(pg.GraphicsWidget):
    def __init__(self, box: pg.ViewBox, axes: Sequence[pg.AxisItem]) -> None:
        super().__init__(box)
        self.setZValue(-200)
        self._box, self._axes = box, axes
        self._font = font(10)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))
        self.lines: list[Line] = []
        self.band: tuple[Rows, Rows, Rows] | None = None  # x, least, greatest
        self.saturated: list[Stretch] = []
        self.marks: list[Event] = []
        self.names_marks = False
        self.now: float | None = None
        self.level: float | None = None  # of a trigger
        self.point: tuple[float, float] | None = None

    def show_range(self, across: tuple[float, float], up: tuple[float, float] | None) -> None:
        self._box.setRange(xRange=across, yRange=up, padding=0)
        self.getViewWidget().viewport().update()

    def paint(self, painter: QPainter, *_: object) -> None:
        try:
            self._paint(painter)
        except Exception:  # raised into Qt from here, it would crash the process
            sys.excepthook(*sys.exc_info())

    def _paint(self, painter: QPainter) -> None:
        self._width, self._height = width, height = self.size().toTuple()
        self._across, self._up = self._box.viewRange()
        t = theme()
        painter.setPen(pen(t.grid))
        xs = self._x(self._axes[0].tickValues(*self._across, width)[0][1]).tolist()
        ys = self._y(self._axes[1].tickValues(*self._up, height)[0][1]).tolist()
        painter.drawLines(
            [QLineF(x, 0, x, height) for x in xs] + [QLineF(0, y, width, y) for y in ys]
        )
        if self.band is not None:
            self._paint_band(painter, *self.band)
        labels = self._paint_saturation(painter) + self._paint_marks(painter)
        for line in self.lines:
            self._paint_line(painter, line)
        painter.setRenderHint(_ANTIALIAS, False)
        if self.now is not None:
            at = min(float(self._x(self.now)), width - 1)
            painter.setPen(pen(tint(t.text, 130)))
            painter.drawLine(QLineF(at, 0, at, height))
        if self.level is not None:
            y = float(self._y(self.level))
            painter.setPen(pen(t.text, dashed=True))
            painter.drawLine(QLineF(0, y, width, y))
        self._paint_labels(painter, labels)
        if self.point:
            painter.setRenderHint(_ANTIALIAS)
            painter.setPen(pen(t.panel))
            painter.setBrush(t.colour(BLUE))
            centre = QPointF(float(self._x(self.point[0])), float(self._y(self.point[1])))
            painter.drawEllipse(centre, 4.5, 4.5)

    def _x(self, x: Rows | float) -> Rows:
        left, right = self._across
        return ((np.asarray(x) - left) * (self._width / (right - left))).clip(-_OUTSIDE, _OUTSIDE)

    def _y(self, y: Rows | float) -> Rows:
        bottom, top = self._up
        return ((top - np.asarray(y)) * (self._height / (top - bottom))).clip(-_OUTSIDE, _OUTSIDE)

    def _paint_band(self, painter: QPainter, *band: Rows) -> None:
        x, (low, high) = self._x(band[0]), (self._y(y).clip(-2, self._height + 2) for y in band[1:])
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme().colour(BLUE, 22))
        painter.drawPolygon(arrayToQPolygonF(np.append(x, x[::-1]), np.append(low, high[::-1])))
        painter.setPen(pen(theme().colour(BLUE, 90)))
        painter.setRenderHint(_ANTIALIAS)
        for edge in (low, high):
            painter.drawPolyline(arrayToQPolygonF(x, edge))
        painter.setRenderHint(_ANTIALIAS, False)

    def _paint_line(self, painter: QPainter, line: Line) -> None:
        if not len(line.x):
            return
        with np.errstate(all="ignore"):
            x, y = self._x(line.x), self._y(line.y)
        ink = np.abs(np.diff(y)).sum() + np.abs(np.diff(x)).sum()
        smooth = not ink > _SMOOTH * (self._width + self._height)
        painter.setRenderHint(_ANTIALIAS, smooth)
        painter.setPen(pen(theme().colour(line.colour), dashed=line.style == "dashed"))
        # Bold is drawn twice, since a pen wider than a pixel is far slower.
        for dx, dy in (
            ((-0.25, -0.35), (0.25, 0.35)) if smooth and line.style == "bold" else ((0, 0),)
        ):
            if np.isfinite(ink):
                painter.drawPolyline(arrayToQPolygonF(x + dx, y + dy))
            elif np.isfinite(x + y).any():
                painter.strokePath(pg.arrayToQPath(x + dx, y + dy, "finite"), painter.pen())

    def _paint_saturation(self, painter: QPainter) -> list[tuple[float, str, QColor]]:
        wash, red, labels = theme().colour(RED, 34), theme().colour(RED), []
        ends = self._x(np.array([stretch[:2] for stretch in self.saturated])).clip(0).tolist()
        last = -np.inf, ""
        for (a, b), (_, _, cause) in zip(ends, self.saturated, strict=True):
            painter.fillRect(QRectF(a, 0, max(b - a, 1), self._height), wash)
            painter.fillRect(QRectF(a, 0, max(b - a, 1), 3), red)
            if a - last[0] > _APART or cause != last[1]:
                labels.append((a, cause, red))
            last = b, cause
        return labels

    def _paint_marks(self, painter: QPainter) -> list[tuple[float, str, QColor]]:
        labels = []
        for mark in self.marks:
            at, fault = float(self._x(time_of(mark))), mark["kind"] == "fault"
            colour = theme().colour(RED) if fault else QColor(theme().muted)
            painter.setPen(pen(colour, 2 if fault else 1, dashed=not fault))
            painter.drawLine(QLineF(at, 0, at, self._height))
            labels.append((at, _mark_text(mark), colour))
        return labels if self.names_marks else []

    def _paint_labels(self, painter: QPainter, labels: list[tuple[float, str, QColor]]) -> None:
        """From the right, so that of two which would overlap, the later is kept."""
        painter.setFont(self._font)
        free, metrics = self._width, painter.fontMetrics()
        for at, text, colour in sorted(labels, key=lambda label: -label[0]):
            size = metrics.horizontalAdvance(text) + 4
            left = at + 2 if at + 2 + size <= self._width else at - 2 - size
            if left + size <= free:
                place, free = QRectF(left, 4, size, LANE - 4), left - 4
                painter.fillRect(place, tint(theme().panel, 215))
                painter.setPen(colour)
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)


def time_of(mark: Event) -> float:
    """A signal starts only once the joint has glided to it."""
    return float(mark.get("start") or mark["t"])


def _mark_text(mark: Event) -> str:
    if mark["kind"] == "fault":
        return f"fault: {mark.get('name', '')}"
    if mark["kind"] == "switch":
        return str(mark.get("controller", {}).get("kind", "switch")).rpartition(":")[2]
    return ", ".join(mark.get("values", ())) or str(mark.get("shape", mark["kind"]))
