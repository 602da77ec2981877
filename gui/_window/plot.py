"""One chart against time, beside its legend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gui._window.axes import canvas, extent, steady
from gui._window.figures import Axes
from gui._window.history import Envelope
from gui._window.legend import Legend
from gui._window.pages import Chart
from gui._window.parts import row
from gui._window.plot_area import LANE, Line, PlotArea, cause_of, saturation, time_of
from gui._window.recording import Recording
from gui._window.theme import font, pen, theme
from gui._window.timeline import Timeline
from gui._window.trigger import Trigger
from gui._window.words import display_unit, number_text, unit_text
from rig._log.run import Rows

AXIS_HEIGHT = 30  # px, of the time axis under the lowest chart
Readings = Sequence[dict[str, float]]  # every signal at one moment, for each run
_NEAR = 4  # the feasible band is kept in view while within this many times the torque's size


def outline(envelope: Envelope) -> tuple[Rows, Rows]:
    """A line through every column's least and greatest value, in the order of its trend."""
    t, low, high = envelope
    if low is high or len(t) < 2:
        return t, low
    x, y = np.repeat(t, 2), np.empty(2 * len(t))
    x[1:-1:2] += 0.5 * np.diff(t)
    rising = np.append(low[1:] >= low[:-1], low[-1] >= low[-2])
    y[::2], y[1::2] = np.where(rising, low, high), np.where(rising, high, low)
    return x, y


class _TimeBox(pg.ViewBox):
    """The mouse moves the shared timeline. On the value axis, it moves this plot alone."""

    def __init__(self, timeline: Timeline, signal: str, unit: str) -> None:
        """`signal` is the one that a trigger set on this plot watches."""
        super().__init__(enableMenu=False)
        self._timeline, self.signal, self._unit = timeline, signal, unit
        self.factor = display_unit(unit)[0]  # from SI to the value axis
        self.by_hand = False  # the value axis

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        if axis == 1:
            self.by_hand = True
            super().wheelEvent(event, axis)
            return
        event.accept()
        self._timeline.zoom(0.998 ** event.delta(), self.mapSceneToView(event.scenePos()).x())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if axis == 1:
            self.by_hand = True
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        moved = event.lastPos().x() - event.pos().x()
        self._timeline.pan(moved * self._timeline.span / self.width())

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        line, place = self._timeline, self.mapSceneToView(event.scenePos())
        if event.button() == Qt.MouseButton.RightButton:
            trigger = Trigger(self.signal, place.y() / self.factor, self._unit)
            line.trigger = trigger if self.level is None else None
        elif event.double():
            self.by_hand = False
        elif not line.following:
            line.seek(place.x())

    @property
    def level(self) -> float | None:
        """The trigger's, if it is on this plot."""
        trigger = self._timeline.trigger
        return trigger.level * self.factor if trigger and trigger.name == self.signal else None


class TimePlot(QWidget):
    def __init__(
        self, chart: Chart, timeline: Timeline, top: bool, bottom: bool, extra: int = 0
    ) -> None:
        super().__init__()
        self.chart, self._timeline = chart, timeline
        main = next((trace for trace in chart.traces if trace.compared), chart.traces[0])
        self.box = _TimeBox(timeline, main.name, chart.unit)
        self.canvas = canvas(self.box)
        across, up = (self.canvas.getAxis(side) for side in ("bottom", "left"))
        up.setWidth(58)
        up.name(unit_text(display_unit(chart.unit)[1]) or "no unit")
        across.name("time (s)")
        across.setHeight(AXIS_HEIGHT)
        if not bottom:
            self.canvas.hideAxis("bottom")
        self.area = PlotArea(self.box, (across, up))
        self.area.names_marks = top
        self.cursors = [self._cursor(k, top) for k in range(2)]
        self.legend = Legend(chart, extra)
        self.setLayout(row(self.canvas, self.legend, spacing=0))
        self.canvas.setMinimumHeight(56 + AXIS_HEIGHT * bottom)
        self._range: tuple[float, float] | None = None

    def _cursor(self, k: int, named: bool) -> pg.InfiniteLine:
        t = theme()
        line = pg.InfiniteLine(movable=True, pen=pen(t.text, dashed=True), hoverPen=pen(t.text))
        line.setCursor(Qt.CursorShape.SizeHorCursor)
        if named:
            tag = pg.InfLineLabel(line, "AB"[k], position=0.88, color=t.panel, fill=t.text)
            tag.setFont(font(10, bold=True))

        def dragged() -> None:
            self._timeline.cursors[k] = min(max(line.value(), 0.0), self._timeline.last)

        line.sigDragged.connect(dragged)
        return line

    def draw(self, runs: Sequence[Recording]) -> None:
        line, area = self._timeline, self.area
        view = line.start, line.end, max(int(self.box.width()) // 2, 50)  # two points a column
        area.lines = [
            Line(*outline(runs[trace.run].envelope(trace.name, *view)), trace.colour, trace.style)
            for k, trace in enumerate(self.chart.traces)
            if k not in self.legend.hidden
        ]
        if self.box.factor != 1:
            area.lines = [each._replace(y=each.y * self.box.factor) for each in area.lines]
        area.marks = [mark for mark in runs[0].marks if line.start <= time_of(mark) <= line.end]
        area.now = None if line.following else line.now
        area.level = self.box.level
        bounds = extent(np.array([area.level], float), *(each.y for each in area.lines))
        if self.chart.joint:
            bounds = self._limits(runs[0], view, bounds)
        elif self.chart.shared:
            area.saturated = [
                (start, end, f"joint {n} {cause}")
                for n in self.chart.shared
                for start, end, cause in saturation(runs[0].envelope(f"limit{n}", *view))
            ]
        low, high = bounds or (0.0, 0.0)
        if area.saturated or (area.marks and area.names_marks):  # keep the traces off the names
            high += (high - low) * LANE / max(self.box.height() - LANE, LANE)
        self._range = None if self.box.by_hand else steady(self._range, low, high)
        area.show_range(view[:2], self._range)
        for k, cursor in enumerate(self.cursors):
            if line.cursors:
                if cursor.scene() is None:
                    self.box.addItem(cursor, ignoreBounds=True)
                cursor.setValue(line.cursors[k])
            elif cursor.scene():  # if only hidden, it would be placed afresh at every frame
                self.box.removeItem(cursor)

    def _limits(
        self, run: Recording, view: tuple[float, float, int], bounds: tuple[float, float] | None
    ) -> tuple[float, float] | None:
        """Shade the band, mark saturation, and widen `bounds` to the band's nearer edges."""
        n, coarse = self.chart.joint, (*view[:2], view[2] // 2)
        self.area.saturated = saturation(run.envelope(f"limit{n}", *view))
        if not (place := self.chart.place) or place.band[0] not in run.channels:
            return bounds
        t, _, low = run.envelope(place.band[0], *coarse)
        high = run.envelope(place.band[1], *coarse).low
        known = ~np.isnan(low + 0 * t) & ~np.isnan(high)
        self.area.band = (t[known], low[known], high[known]) if known.any() else None
        if bounds is None:
            return None
        edges = np.append(low, high)
        return extent(np.array(bounds), edges[np.abs(edges) <= _NEAR * max(map(abs, bounds))])

    def as_axes(self) -> Axes:
        chart, area = self.chart, self.area
        names = [t.label for k, t in enumerate(chart.traces) if k not in self.legend.hidden]
        title = f"{chart.title} {chart.place.where}" if chart.place else chart.title
        labels = "time (s)", unit_text(display_unit(chart.unit)[1])
        lines = [
            (name, line._replace(x=line.x.copy(), y=line.y.copy()))
            for name, line in zip(names, area.lines, strict=False)
        ]
        return Axes(title, labels, lines, self.box.viewRange(), area.band, area.saturated)

    def read(self, moments: Sequence[Readings], dim: bool) -> None:
        """Show the values at one moment or, given two, at both cursors."""
        rows = []
        for trace in self.chart.traces:
            values = [moment[trace.run].get(trace.name, np.nan) for moment in moments]
            values += [values[1] - values[0]] if len(values) == 2 else []
            rows.append([number_text(value * self.box.factor) for value in values])
        single = len(moments) == 1
        cause = cause_of(moments[0][0].get(f"limit{self.chart.joint}", 0)) if single else ""
        place = self.chart.place
        stuck = bool(single and place and moments[0][0].get(place.gears) == 0)
        self.legend.read(() if single else ("A", "B", "B − A"), rows, cause, stuck, dim)
