"""What a time plot draws around its traces: grid, feasible band, saturation, events and time."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from gui._window.history import Envelope
from gui._window.theme import BLUE, RED, font, pen, theme, tint
from rig._log.run import Event, Rows
from rig._safety.causes import Limit

Stretch = tuple[float, float, str]  # from, to, and the cause
_CAUSES = {limit.value: limit.name.lower() for limit in Limit}


def cause_of(value: float) -> str:
    return _CAUSES.get(int(value), "") if value >= 1 else ""


def saturation(limit: Envelope) -> list[Stretch]:
    """The stretches over which a `limit` channel names one cause."""
    t, cause = limit.t, np.nan_to_num(limit.high)
    starts = np.flatnonzero(np.diff(cause, prepend=-1))
    ends = np.append(starts[1:], len(t) - 1)
    return [
        (t[a], t[b], cause_of(cause[a])) for a, b in zip(starts, ends, strict=False) if cause[a]
    ]


def polygon(x: Rows, y: Rows) -> QPolygonF:
    made = pg.functions.create_qpolygonf(len(x))
    points = pg.functions.ndarray_from_qpolygonf(made)
    points[:, 0], points[:, 1] = x, y
    return made


class Backdrop(pg.GraphicsWidget):
    """Lies under the traces, and draws in the pixels of its view box."""

    def __init__(self, box: pg.ViewBox, axes: Sequence[pg.AxisItem]) -> None:
        super().__init__(box)
        self.setZValue(-200)
        self._box, self._axes = box, axes
        self._font = font(10)
        box.sigResized.connect(lambda: self.setGeometry(box.rect()))
        self.band: tuple[Rows, Rows, Rows] | None = None  # x, least, greatest
        self.saturated: list[Stretch] = []
        self.marks: list[Event] = []
        self.names_marks = False
        self.now: float | None = None

    def paint(self, painter: QPainter, *_: object) -> None:
        t, (width, height) = theme(), self.size().toTuple()
        (left, right), (bottom, top) = self._box.viewRange()

        def x_of(x: Rows | float) -> Rows:
            return (np.asarray(x) - left) * (width / (right - left))

        def y_of(y: Rows | float) -> Rows:
            return np.clip((top - np.asarray(y)) * (height / (top - bottom)), -1, height + 1)

        painter.setFont(self._font)
        painter.setPen(pen(t.grid))
        across, up = self._axes
        xs = x_of(across.tickValues(left, right, width)[0][1]).tolist()
        ys = y_of(up.tickValues(bottom, top, height)[0][1]).tolist()
        painter.drawLines([QLineF(x, 0, x, height) for x in xs])
        painter.drawLines([QLineF(0, y, width, y) for y in ys])
        if self.band is not None:
            x, low, high = x_of(self.band[0]), y_of(self.band[1]), y_of(self.band[2])
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(t.colour(BLUE, 22))
            painter.drawPolygon(polygon(np.append(x, x[::-1]), np.append(low, high[::-1])))
            painter.setPen(pen(t.colour(BLUE, 90)))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawPolyline(polygon(x, low))
            painter.drawPolyline(polygon(x, high))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        free = 0.0  # no label starts left of this
        painter.setPen(t.colour(RED))
        for start, end, cause in self.saturated:
            a, b = max(float(x_of(start)), 0.0), float(x_of(end))
            painter.fillRect(QRectF(a, 0, max(b - a, 1), height), t.colour(RED, 34))
            painter.fillRect(QRectF(a, 0, max(b - a, 1), 3), t.colour(RED))
            free = self._write(painter, cause, a, 14, free)
        free = 0.0
        for mark in self.marks:
            at, fault = float(x_of(mark["t"])), mark["kind"] == "fault"
            painter.setPen(pen(t.colour(RED) if fault else t.muted, dashed=not fault))
            painter.drawLine(QLineF(at, 0, at, height))
            if self.names_marks:
                free = self._write(painter, _mark_text(mark), at, 11, free)
        if self.now is not None:
            at = min(float(x_of(self.now)), width - 1)
            painter.setPen(pen(tint(t.text, 150)))
            painter.drawLine(QLineF(at, 0, at, height))

    def _write(self, painter: QPainter, text: str, x: float, y: float, free: float) -> float:
        """Label a place unless the last label is in the way, and return where this one ends."""
        size = painter.fontMetrics().horizontalAdvance(text)
        x = x + 3 if x + 3 + size < self.size().width() else x - 3 - size
        if x < free:
            return free
        painter.drawText(QPointF(x, y), text)
        return x + size + 8


def _mark_text(mark: Event) -> str:
    if mark["kind"] == "fault":
        return f"fault: {mark.get('name', '')}"
    if mark["kind"] == "switch":
        return str(mark.get("controller", {}).get("kind", "switch")).rpartition(":")[2]
    return ", ".join(mark.get("values", ())) or mark["kind"]
