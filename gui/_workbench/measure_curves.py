"""The middle of the Measure page: the running test, the datasheet's curves, and the messages."""

from typing import Any

import numpy as np
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QTabBar, QWidget

from gui._window.parts import Card, column, named, scrolling, unfocused
from gui._window.words import display_unit
from gui._workbench.chart import Chart, with_unit
from gui._workbench.results import transcript
from rig._file.bench import Bench

LIVE, CURVES, MESSAGES = range(3)
_EFFORTS = {"voltage": ("Voltage", "V"), "current": ("Current", "A"), "torque": ("Torque", "{tau}")}
_SHOWN = 600  # rows, at ten a second


class Curves(Card):
    def __init__(self) -> None:
        super().__init__()
        self.tabs, stack = unfocused(QTabBar(drawBase=False, expanding=False)), QStackedWidget()
        self.live, self.map = [Chart() for _ in range(3)], Chart()
        self.curves: list[Chart] = []
        self.messages = transcript()
        self._scroll, live = scrolling(), QWidget()
        live.setLayout(charts := column(*self.live, spacing=2))
        charts.addWidget(self.map, 1)
        for title, page in (("Live", live), ("Curves", self._scroll), ("Messages", self.messages)):
            self.tabs.addTab(title)
            stack.addWidget(page)
        self.tabs.currentChanged.connect(stack.setCurrentIndex)
        self.body.addWidget(self.tabs)
        self.body.addWidget(stack, 1)
        self._rows: list[dict[str, Any]] = []
        self._points: list[dict[str, float]] = []

    def begin(self, bench: Bench, j: int) -> None:
        """For a unit whose joint `j` is tested."""
        self._bench, self._joint, self._rows, self._points = bench, j, [], []
        self.show_curves([])
        self.show_live([])

    def show_live(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            if self._rows and row["t"] < self._rows[-1]["t"]:  # the next test has begun
                self._rows, self._points = [], []
            self._rows.append(row)
            self._points += row["points"]
        del self._rows[:-_SHOWN]
        motor = self._bench.joint[self._joint].motor
        sent = _EFFORTS[motor.mode if motor else "torque"]
        signals = {"q": ("Position", "{q}"), "v": ("Speed", "{q}/s")}
        signals["effort"] = f"{sent[0]} sent", sent[1]
        t = _column(self._rows, "t")
        for chart, (name, (title, unit)) in zip(self.live, signals.items(), strict=True):
            factor, title = self._axis(title, unit)
            chart.plot(title, "time (s)", {name: (t, factor * _column(self._rows, name))})
        self.map.setVisible(bool(self._points))
        self.live[0].setVisible(not self._points)
        if self._points:
            factor, across = self._axis("speed", "{q}/s")
            speed, torque, share = (
                _column(self._points, n) for n in ("speed", "torque", "efficiency")
            )
            title, shades = self._axis("Steady torque", "{tau}")[1], ("efficiency (%)", 100 * share)
            self.map.plot(title, across, {"points": (factor * speed, torque)}, shades=shades)

    def show_curves(self, plots: list[dict[str, Any]]) -> None:
        inner = named(QWidget(), "bare")
        grid, across = QGridLayout(inner), 2 if self.width() > 500 and len(plots) > 2 else 1
        self.curves = [Chart() for _ in plots]
        for k, (chart, plot) in enumerate(zip(self.curves, plots, strict=True)):
            chart.plot(**plot)
            chart.setFixedHeight(250)
            grid.addWidget(chart, *divmod(k, across))
        grid.setRowStretch(len(plots), 1)
        self._scroll.setWidget(inner)

    def _axis(self, name: str, template: str) -> tuple[float, str]:
        factor, unit = display_unit(self._bench._unit(template, self._joint))
        return factor, with_unit(name, unit)


def _column(rows: list[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([row.get(name) for row in rows], float)
