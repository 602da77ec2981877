"""A small chart of named lines and dots, which fits itself to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QWidget

from gui._window.axes import extent, steady, ticks
from gui._window.theme import font, pen, theme
from gui._window.words import unit_text

_LEFT, _TOP, _RIGHT, _BOTTOM = 54, 22, 12, 34  # px about the axes
_ALIGN = Qt.AlignmentFlag


class Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(220, 110)
        self.title = self.across = ""
        self.series: dict[str, np.ndarray] = {}
        self._dots: tuple[str, ...] = ()
        self._log = self._bars = False
        self._shades: tuple[str, np.ndarray] | None = None
        self._ranges: list[tuple[float, float] | None] = [None, None]

    def plot(
        self,
        title: str,
        across: str,
        series: Mapping[str, tuple[ArrayLike, ArrayLike]],
        dots: tuple[str, ...] = (),
        log: bool = False,
        bars: bool = False,
        shades: tuple[str, ArrayLike] | None = None,
    ) -> None:
        """The `title` names what is up. `log` is of the axis across.

        `shades` colours the dots of the first series by a quantity, and names it.
        """
        if title != self.title:
            self._ranges = [None, None]
        self.title, self.across, self._dots, self._log = title, across, dots, log
        self._bars, self._shades = bars, shades and (shades[0], np.array(shades[1], float))
        self.series = {name: np.array(xy, float) for name, xy in series.items()}
        for xy in self.series.values() if log else ():
            xy[0] = np.log10(np.where(xy[0] > 0, xy[0], np.nan))
        x, y = (extent(*(xy[k] for xy in self.series.values())) or (0.0, 1.0) for k in range(2))
        pad = 0.03 * (x[1] - x[0]) * bool(dots or bars or shades) if x[1] > x[0] else 0.5
        y = (min(y[0], 0.0), y[1]) if bars else y
        self._ranges = [(x[0] - pad, x[1] + pad), steady(self._ranges[1], *y)]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        box = QRectF(self.rect()).adjusted(
            _LEFT, _TOP + 14 * bool(self._legend()), -_RIGHT, -_BOTTOM
        )
        (left, right), (low, high) = (each or (0.0, 1.0) for each in self._ranges)
        scale = np.array([box.width() / (right - left), -box.height() / (high - low)])

        def pixels(xy: Any) -> np.ndarray:
            return (np.transpose(xy) - (left, low)) * scale + (box.left(), box.bottom())

        with QPainter(self) as painter:
            painter.setFont(font(10))
            for x, text in self._ticks_across(left, right, box.width()):
                at = pixels((x, low))[0]
                self._tick(painter, QLineF(at, box.top(), at, box.bottom()))
                painter.drawText(
                    QRectF(at - 40, box.bottom() + 2, 80, 14), _ALIGN.AlignCenter, text
                )
            for y in ticks(low, high, box.height() / 28)[1]:
                at = pixels((left, y))[1]
                self._tick(painter, QLineF(box.left(), at, box.right(), at))
                place = QRectF(0, at - 7, _LEFT - 5, 14)
                painter.drawText(place, _ALIGN.AlignRight | _ALIGN.AlignVCenter, _number(y))
            self._paint_words(painter, box)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for k, (name, xy) in enumerate(self.series.items()):
                sound = (np.abs(xy) < 1e12).all(axis=0)
                points = [QPointF(*each) for each in pixels(xy[:, sound]).tolist()]
                wide = self._bars or name in self._dots
                painter.setPen(pen(theme().colour(k % 8), 4 if wide else 1))
                if self._shades and not k:
                    self._paint_shaded(painter, points, self._shades[1][sound])
                elif self._bars:
                    foot = pixels((left, 0.0))[1]
                    painter.drawLines([QLineF(each, QPointF(each.x(), foot)) for each in points])
                else:
                    (painter.drawPoints if wide else painter.drawPolyline)(QPolygonF(points))

    def _paint_shaded(self, painter: QPainter, points: list[QPointF], values: np.ndarray) -> None:
        low, high = extent(values) or (0.0, 1.0)
        for point, value in zip(points, values.tolist(), strict=True):
            known = np.isfinite(value)
            colour = _shade((value - low) / (high - low or 1)) if known else QColor(theme().line)
            painter.setPen(pen(colour, 9))
            painter.drawPoint(point)

    def _legend(self) -> list[tuple[str, QColor]]:
        if self._shades and (ends := extent(self._shades[1])):
            scale = [(f"● {x:z.3g}", _shade(k)) for k, x in enumerate(ends)]
            return [(self._shades[0], QColor(theme().muted)), *scale]
        named = [(name, theme().colour(k % 8)) for k, name in enumerate(self.series)]
        return named if len(named) > 1 else []

    def _ticks_across(self, left: float, right: float, width: float) -> list[tuple[float, str]]:
        if not self._log:
            return [(x, _number(x)) for x in ticks(left, right, width / 40)[1]]
        steps = (1, 2, 5) if width / (right - left) > 120 else (1,)
        values = (k * 10.0**p for p in range(int(left) - 1, int(right) + 1) for k in steps)
        return [(np.log10(x), _number(x)) for x in values if left <= np.log10(x) <= right]

    def _tick(self, painter: QPainter, line: QLineF) -> None:
        painter.setPen(pen(theme().grid))
        painter.drawLine(line)
        painter.setPen(pen(theme().muted))

    def _paint_words(self, painter: QPainter, box: QRectF) -> None:
        painter.setPen(pen(theme().line))
        painter.drawRect(box)
        painter.setFont(font(11))
        painter.setPen(pen(theme().muted))
        under = QRectF(box.left(), box.bottom() + 16, box.width(), 16)
        painter.drawText(under, _ALIGN.AlignCenter, self.across)
        start = 2
        for name, colour in self._legend():
            painter.setPen(pen(colour))
            painter.drawText(QPointF(start, box.top() - 5), name)
            start += painter.fontMetrics().horizontalAdvance(name) + 10
        painter.setFont(font(11, bold=True))
        painter.setPen(pen(theme().text))
        cut = Qt.TextElideMode.ElideRight
        painter.drawText(
            QPointF(2, 15), painter.fontMetrics().elidedText(self.title, cut, self.width())
        )


def _shade(share: float) -> QColor:
    """From purple to orange, getting lighter, so that it reads without colour too."""
    return QColor(*(round(a + share * (b - a)) for a, b in ((104, 240), (62, 168), (178, 28))))


def _number(value: float) -> str:
    return f"{value:z.4g}".replace("-", "−")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit_text(unit)})" if unit else name
