"""The Response page: the last step with its metrics marked, or the last chirp as a Bode plot."""

import math
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from gui._window.axes import canvas
from gui._window.figures import Axes, Mark
from gui._window.parts import column, discard, label
from gui._window.plot_area import Line
from gui._window.recording import Recording
from gui._window.theme import BLUE, GREEN, GREY, ORANGE, PURPLE, font, pen, theme
from gui._window.words import display_unit, unit_text
from rig._log.run import Rows
from rig._loop.signals import Signal
from rig._metrics.bode import frequency_response
from rig._metrics.measure import step_metrics

_MOST_POINTS = 3000  # of a step, as it is drawn


class Step(NamedTuple):
    signal: Signal
    t: Rows  # from the step
    done: Rows  # the share of it that has been made
    unit: str
    band: float
    rise: float
    settling: float
    overshoot: float
    saturated: bool

    @property
    def summary(self) -> str:
        rise = f"rise {_time(self.rise)}, overshoot {100 * self.overshoot:.1f} %"
        settling = f"{100 * self.band:g} % settling time {_time(self.settling)}"
        return f"Step on joint {self.signal.joint}: {rise}, {settling}"

    @property
    def labels(self) -> tuple[str, str]:
        unit = unit_text(display_unit(self.unit)[1])
        return "time from the step (s)", f"position {self.signal.joint} ({unit})"

    def position(self, done: Rows | float) -> Rows:
        """In the display's unit."""
        centre = self.signal.position[self.signal.joint - 1]
        return display_unit(self.unit)[0] * (centre + self.signal.amplitude * np.asarray(done))

    @property
    def lines(self) -> list[tuple[str, Line]]:
        ends, edges = self.t[[0, -1]], (np.full(2, 1 + k * self.band) for k in (-1, 1))
        band = [("", Line(ends, self.position(edge), GREY, "dashed")) for edge in edges]
        return [*band, ("", Line(self.t, self.position(self.done), BLUE))]

    @property
    def marks(self) -> list[Mark]:
        t, done, above, found = self.t, self.done, float(self.signal.amplitude > 0), []

        def mark(k: int | np.integer, text: str, colour: int, up: float) -> None:
            anchor = 1.05 if k > 0.8 * len(t) else -0.1, up
            found.append(Mark(t[k], float(self.position(done[k])), text, colour, anchor))

        if math.isfinite(self.rise):
            mark(np.argmax(done >= 0.1), "10 %", GREEN, 0.5)
            mark(np.argmax(done >= 0.9), f"90 %: rise {_time(self.rise)}", GREEN, 1 - above)
        if self.overshoot > 0:
            mark(done.argmax(), f"overshoot {100 * self.overshoot:.1f} %", ORANGE, above)
        if math.isfinite(self.settling):
            settled = min(int(np.searchsorted(t, self.settling)), len(t) - 1)
            mark(settled, f"settling {_time(self.settling)}", PURPLE, 1 - above)
        return found


class Bode(NamedTuple):
    signal: Signal
    frequency: Rows
    gain: Rows  # dB
    phase: Rows  # degrees
    saturated: bool

    @property
    def summary(self) -> str:
        f, text = self.frequency, f"Chirp on joint {self.signal.joint}"
        if not len(f):
            return f"{text}: too short to resolve these frequencies"
        fall = (
            "not reached" if self.gain.min() > -3 else f"at {f[np.argmax(self.gain <= -3)]:.3g} Hz"
        )
        peak = f"peak {self.gain.max():z.1f} dB at {f[self.gain.argmax()]:.3g} Hz"
        return f"{text}: {peak}, −3 dB {fall}"


Response = Step | Bode


def _time(seconds: float) -> str:
    return f"{1e3 * seconds:.0f} ms" if math.isfinite(seconds) else "not reached"


def measured(run: Recording, signal: Signal, start: float, end: float) -> Response:
    n = signal.joint
    t, reference, q, limit = run.samples(["t", f"q_ref{n}", f"q{n}", f"limit{n}"], start, end)
    if signal.shape == "chirp":
        f, ratio = frequency_response(t, reference, q, signal.frequency, signal.end_frequency)
        gain, phase = 20 * np.log10(np.abs(ratio) + 1e-12), np.degrees(np.unwrap(np.angle(ratio)))
        return Bode(signal, f, gain, phase, bool(limit.any()))
    done, band = (
        (q - signal.position[n - 1]) / signal.amplitude,
        run.bench.requirements.settling_band,
    )
    unit = run.channels[f"q{n}"].unit
    return Step(signal, t - t[0], done, unit, band, *step_metrics(t, done, band), bool(limit.any()))


class ResponsePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.response: Response | None = None
        self.title = label(wrap=True)
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = column(self.title, spacing=4)
        self.setLayout(self._stack)
        self._plots: list[pg.PlotWidget] = []
        self._drawn = False

    def show_response(self, response: Response | None) -> None:
        """It is drawn only once it is in view: a Stop would have to wait for the drawing."""
        self.response, self._drawn = response, False
        if self.isVisible():
            self._draw()

    def showEvent(self, event: QShowEvent) -> None:
        if not self._drawn:
            self._draw()

    def _draw(self) -> None:
        response, self._drawn = self.response, True
        for old in self._plots:
            self._stack.removeWidget(old)
            discard(old)
        self._plots = []
        if response is None:
            self.title.setText("Arm, and send a step or a chirp from the row below.")
            return
        caveat = (
            ". The motor was at a limit, so this is not the linear response" * response.saturated
        )
        self.title.setText(f"{response.summary}{caveat}.")
        if isinstance(response, Step):
            self._draw_step(response)
        elif len(response.frequency):
            self._draw_bode(response)

    def as_axes(self) -> list[Axes]:
        if (response := self.response) is None:
            return []
        if isinstance(response, Bode):
            parts = (
                (response.summary, "gain (dB)", response.gain),
                ("", "phase (deg)", response.phase),
            )
            return [
                Axes(
                    title,
                    ("frequency (Hz)", name),
                    [("", Line(response.frequency, y, BLUE))],
                    logarithmic=True,
                )
                for title, name, y in parts
            ]
        return [Axes(response.summary, response.labels, response.lines, marks=response.marks)]

    def _plot(self, across: str, up: str) -> pg.PlotWidget:
        self._plots.append(plot := canvas())
        plot.setViewportUpdateMode(plot.ViewportUpdateMode.FullViewportUpdate)
        plot.setMouseEnabled(False, False)
        plot.showGrid(True, True, 0.5)
        plot.enableAutoRange()
        plot.getAxis("bottom").name(across)
        plot.getAxis("left").name(up)
        plot.getAxis("left").setWidth(58)
        plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # or it scrolls
        self._stack.addWidget(plot, 1)
        return plot

    def _draw_step(self, step: Step) -> None:
        plot, place, colour = self._plot(*step.labels), step.position, theme().colour
        for _, (x, y, trace, style) in step.lines:
            line = plot.plot(x, y, pen=pen(colour(trace), dashed=style == "dashed"), antialias=True)
            line.setDownsampling(len(x) // _MOST_POINTS + 1, method="peak")
        for t, q, text, trace, anchor in step.marks:
            plot.plot([t], [q], symbol="o", symbolSize=7, symbolBrush=colour(trace), symbolPen=None)
            words = pg.TextItem(text, colour(trace), anchor=anchor)
            words.setFont(font(11))
            words.setPos(t, q)
            plot.addItem(words, ignoreBounds=True)
        plot.setYRange(
            *sorted(place(np.array([min(step.done.min(), 0), max(step.done.max(), 1)]))), 0.08
        )

    def _draw_bode(self, bode: Bode) -> None:
        f = bode.frequency
        powers = range(math.floor(np.log10(f[0])), math.ceil(np.log10(f[-1])) + 1)
        ticks = [(math.log10(k) + p, f"{k * 10.0**p:g}") for p in powers for k in (1, 2, 3, 5, 7)]
        for name, values in (("gain (dB)", bode.gain), ("phase (deg)", bode.phase)):
            plot = self._plot("frequency (Hz)", name)
            plot.getAxis("bottom").setTicks([ticks])
            plot.plot(np.log10(f), values, pen=pen(theme().colour(BLUE), 1.5), antialias=True)
