"""Painting a rig. Each of the five mechanisms is a chain of bars on its own kind of base."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from gui._window.geometry import TILT, Geometry
from gui._window.theme import BLUE, font, pen, theme, tint

_NONE = Qt.BrushStyle.NoBrush
_MARGIN = 14  # px


class Sketch:
    """The view of a rig in a widget of some size."""

    def __init__(self, geometry: Geometry, width: float, height: float, q1: float) -> None:
        self.geometry, reach = geometry, geometry.reach
        low, high = -reach, reach
        if geometry.kind == "cart-pole":
            ends = np.array(geometry.travel[0])
            if not np.isfinite(ends).all():  # an endless rail: the view steps along it
                ends = 2 * reach * (np.round(np.nan_to_num(q1) / (2 * reach)) + np.array([-1, 1]))
            self._rail = ends
            low, high = ends[0] - 0.3 * reach, ends[1] + 0.3 * reach
        wide, tall = max(width - 2 * _MARGIN, 1), max(height - 2 * _MARGIN, 1)
        self.scale = min(wide / (high - low), tall / (2 * reach))  # px/m
        self._origin = np.array([width / 2 - self.scale * (low + high) / 2, height / 2])
        self._bar = min(max(0.055 * reach * self.scale, 5.0), 12.0)  # px

    def pixel(self, place: np.ndarray | tuple[float, float]) -> QPointF:
        return QPointF(*(self._origin + self.scale * np.multiply(place, (1, -1))))

    def place(self, pixel: QPointF) -> np.ndarray:
        return (np.array([pixel.x(), pixel.y()]) - self._origin) / self.scale * (1, -1)

    def ground(self, painter: QPainter) -> None:
        t, geometry, centre = theme(), self.geometry, self.pixel((0, 0))
        radius = geometry.reach * self.scale
        painter.setBrush(tint(t.grid, 110))
        painter.setPen(pen(t.grid))
        if geometry.kind == "cart-pole":
            left, right = (self.pixel((x, 0)) for x in self._rail)
            painter.setPen(pen(t.line, 4))
            painter.drawLine(left, right)
            for end in (left, right) if np.isfinite(geometry.travel[0]).all() else ():
                painter.drawLine(end - QPointF(0, 9), end + QPointF(0, 9))
            painter.setPen(pen(t.line))
            painter.drawLine(centre, centre + QPointF(0, 14))
        elif geometry.kind == "furuta":
            arm = geometry.bench.joint[0].reach * self.scale
            foot = centre + QPointF(0, 0.8 * radius)
            painter.drawEllipse(centre, arm, arm * np.sin(TILT))
            painter.setBrush(QColor(t.line))
            painter.drawEllipse(foot, 0.3 * radius, 0.3 * radius * np.sin(TILT))
            painter.setPen(pen(t.line, 1.4 * self._bar))
            painter.drawLine(centre, foot)
        else:
            self._dial(painter, centre, radius)

    def _dial(self, painter: QPainter, centre: QPointF, radius: float) -> None:
        """The circle that the rig can reach, less what the first joint's travel forbids."""
        low, high = np.degrees(self.geometry.travel[0])
        if high - low < 360:
            square = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
            painter.drawPie(square, round(16 * (low - 90)), round(16 * (high - low)))
        else:
            painter.drawEllipse(centre, radius, radius)
        painter.setPen(pen(theme().line))
        for k in range(12):
            out = QPointF(np.sin(k * np.pi / 6), np.cos(k * np.pi / 6))
            painter.drawLine(centre + out * (radius - (4 if k % 3 else 9)), centre + out * radius)

    def wall(self, painter: QPainter, t: float) -> None:
        if wall := self.geometry.bench.sim.wall:
            normal = np.divide(wall.normal, np.hypot(*wall.normal))
            middle = np.add(wall.point, wall.speed * t * normal)
            along = 4 * self.geometry.reach * np.array([normal[1], -normal[0]])
            painter.setPen(pen(theme().muted, 2))
            painter.drawLine(self.pixel(middle - along), self.pixel(middle + along))

    def ruler(self, painter: QPainter, height: float) -> None:
        rough = 50 / self.scale
        power = 10.0 ** np.floor(np.log10(rough))
        length = power * max(k for k in (1, 2, 5) if k * power <= rough * (1 + 1e-9))
        painter.setFont(font(10))
        painter.setPen(pen(theme().muted))
        painter.drawLine(QLineF(1, height - 2.5, 1 + length * self.scale, height - 2.5))
        text = f"{length:g} m" if length >= 1 else f"{length * 1e3:g} mm"
        painter.drawText(QPointF(1, height - 6), text)

    def trail(self, painter: QPainter, places: list[np.ndarray]) -> None:
        painter.setPen(pen(theme().colour(BLUE, 110)))
        painter.drawPolyline(QPolygonF([self.pixel(place) for place in places]))

    def ghost(self, painter: QPainter, q: list[float], colour: QColor, girth: float) -> None:
        """One even wash of colour, `girth` times as wide as the rig's bars."""
        points = [self.pixel(place) for place in self.geometry.points(q)]
        painter.setPen(pen(colour, girth * self._bar))
        painter.drawPolyline(QPolygonF(points))
        if self.geometry.kind == "cart-pole":
            painter.setPen(pen(colour, 2))
            painter.setBrush(_NONE)
            painter.drawRoundedRect(self._cart(points[0]), 3, 3)

    def body(self, painter: QPainter, q: list[float], colour: QColor, rims: list[QColor]) -> None:
        """`rims` are the joints' colours."""
        t, bar = theme(), self._bar
        points = [self.pixel(place) for place in self.geometry.points(q)]
        if self.geometry.kind == "cart-pole":
            painter.setPen(pen(rims[0], 2))
            painter.setBrush(QColor(t.line))
            painter.drawRoundedRect(self._cart(points[0]), 3, 3)
            rims = rims[1:]
        elif self.geometry.kind == "rotor":
            painter.setPen(pen(colour, 2))
            painter.setBrush(tint(colour, 40))
            painter.drawEllipse(points[0], *2 * [0.8 * self.geometry.reach * self.scale])
        painter.setPen(pen(colour, bar))
        for k in range(len(rims)):
            painter.drawLine(points[k], points[k + 1])
        painter.setBrush(colour)
        painter.drawEllipse(points[-1], 0.3 * bar, 0.3 * bar)
        painter.setBrush(QColor(t.panel))
        for point, rim in zip(points, rims, strict=False):
            painter.setPen(pen(rim, 2))
            painter.drawEllipse(point, 0.8 * bar, 0.8 * bar)

    def handle(self, painter: QPainter, q: list[float], colour: QColor) -> None:
        painter.setPen(pen(colour, 2))
        painter.setBrush(tint(colour, 40))
        painter.drawEllipse(self.pixel(self.geometry.points(q)[self.geometry.handle]), 12, 12)

    def arrow(self, painter: QPainter, start: QPointF, end: QPointF, text: str) -> None:
        painter.setPen(pen(theme().text, 2))
        painter.drawLine(start, end)
        for turn in (-25, 25):
            barb = QLineF.fromPolar(8, QLineF(end, start).angle() + turn)
            painter.drawLine(barb.translated(end))
        painter.setFont(font(11))
        painter.drawText(end + QPointF(8, -6), text)

    def _cart(self, at: QPointF) -> QRectF:
        return QRectF(
            at.x() - 3 * self._bar, at.y() - 1.6 * self._bar, 6 * self._bar, 3.2 * self._bar
        )
