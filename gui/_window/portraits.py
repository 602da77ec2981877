"""One joint against its own speed: the phase portrait, and the motor's torque–speed envelope."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from gui._window.axes import canvas, extent, steady
from gui._window.joints import JointChoice
from gui._window.pages import run_colour
from gui._window.parts import Card, discard
from gui._window.plot_area import Line, PlotArea
from gui._window.recording import Recording
from gui._window.theme import GREY, theme
from gui._window.words import display_unit, unit_text
from rig._file.bench import Bench
from rig._file.units import joint_unit
from rig._log.run import Rows
from rig._model.bridge import at_joint
from rig._model.motor import set_temperature
from rig._model.parameters import Parameters, describe
from rig._roles import Estimate, Limits
from rig._safety.limits import feasible

_PAST = 4.0  # s of path behind the present point
_POINTS = 500


def torque_band(m: Parameters, j: int, speeds: Rows, temperature: float | None = None) -> Rows:
    """At each speed, the least and the greatest torque that the limits let reach the joint."""
    alone = m.copy()  # this joint as the only one, which spares working out the others
    alone.n, alone.joint[0].flat[:] = 1, m.joint[j].flat
    p, state, limits = alone.joint[0], Estimate(1), Limits(1)
    if not p.known:
        return np.full((2, len(speeds)), np.nan)
    set_temperature(
        p, winding := state.winding[0], p.ambient if temperature is None else temperature
    )
    found = []
    for v in speeds.tolist():
        state.rotor.v[0] = v
        feasible(alone, state, limits)
        ends = limits.low[0] - limits.droop[0], limits.high[0] - limits.droop[0]
        found.append([at_joint(p, winding.resistance, end, v, v) for end in ends])
    return np.transpose(found)


class _Portrait(Card):
    axes: tuple[tuple[str, str, str], ...]  # for x and y: the channel, its name and its unit

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._runs: Sequence[Recording] = ()
        self._drawn: object = None
        self.joints = JointChoice()
        self.joints.chosen.connect(lambda: self._build())
        self.title.setMinimumWidth(1)
        self.head.addWidget(self.joints)
        self.plot: pg.PlotWidget | None = None
        self._theme = theme()
        self._build()

    def show_runs(self, runs: Sequence[Recording]) -> None:
        self._runs = runs
        joints = self._joints(runs[0].bench) if runs else []
        self.joints.offer([(j + 1, str(j + 1)) for j in joints])
        self._build()

    def _build(self) -> None:
        if self.plot is None or self._theme is not theme():  # a canvas is slow to make
            self._new_canvas()
        self.joint = max(self.joints.number - 1, 0)
        self._names = [f"{name}{self.joint + 1}" for name, _, _ in self.axes]
        self._factors = np.ones((2, 1))  # from SI to each axis
        for k, (side, (_, words, template)) in enumerate(zip(self._sides, self.axes, strict=True)):
            sliding = bool(self._runs) and self._runs[0].bench.sliding[self.joint]
            words = words.replace("torque", "force") if sliding else words
            self._factors[k], unit = display_unit(joint_unit(template, sliding))
            side.name(f"{words} ({unit_text(unit)})")
        self.area.lines, self.area.band, self.area.point = [], None, None
        self.area.show_range((-1.0, 1.0), (-1.0, 1.0))
        self._ranges: list[tuple[float, float] | None] = [None, None]
        self._drawn = None
        self._banded: object = None

    def _new_canvas(self) -> None:
        if self.plot:
            self.body.removeWidget(self.plot)
            discard(self.plot)
        self.plot = plot = canvas()
        plot.setMouseEnabled(False, False)
        plot.setMinimumHeight(110)
        plot.plotItem.layout.setContentsMargins(0, 4, 6, 3)
        self.body.addWidget(plot, 1)
        self._theme, self._sides = theme(), (plot.getAxis("bottom"), plot.getAxis("left"))
        self._sides[0].setHeight(30)
        self._sides[1].setWidth(48)
        self.area = PlotArea(plot.plotItem.vb, self._sides)

    def draw(self, now: float) -> None:
        if not (self._runs and self.plot and self.isVisible()):
            return
        if (state := (now, self.area.size())) == self._drawn:
            return
        self._drawn = state
        paths = [self._path(run, self._names, now) for run in self._runs]
        self.area.lines = [Line(x, y, run_colour(k)) for k, (x, y) in enumerate(paths)][::-1]
        last = paths[0][:, -1:].ravel()
        self.area.point = (last[0], last[1]) if len(last) and np.isfinite(last).all() else None
        self._frame(np.concatenate(paths, axis=1), now)
        self.area.show_range(self._ranges[0] or (-1.0, 1.0), self._ranges[1])

    def _frame(self, points: Rows, now: float) -> None:
        """Set `_ranges`, and draw whatever else belongs."""
        raise NotImplementedError

    def _fit(self, axis: int, *values: Rows) -> None:
        self._ranges[axis] = steady(self._ranges[axis], *(extent(*values) or (0.0, 0.0)))

    def _joints(self, bench: Bench) -> list[int]:
        return list(range(len(bench.joint)))

    def _path(self, run: Recording, names: list[str], now: float) -> Rows:
        if not all(name in run.channels for name in names):
            return np.empty((2, 0))
        points = run.samples(names, now - _PAST, now)
        points = points[:, ::-1][:, :: points.shape[1] // _POINTS + 1][:, ::-1]
        return np.where(np.abs(points) < 1e12, points * self._factors, np.nan)


class PhasePortrait(_Portrait):
    axes = ("q", "position", "{q}"), ("v", "velocity", "{q}/s")

    def __init__(self) -> None:
        super().__init__("Phase portrait")

    def _frame(self, points: Rows, now: float) -> None:
        names = [f"{name}{self.joint + 1}" for name in ("q_ref", "v_ref")]
        reference = self._path(self._runs[0], names, now)
        self.area.lines.insert(0, Line(reference[0], reference[1], GREY, "dashed"))
        for axis in range(2):
            self._fit(axis, points[axis], reference[axis])


class TorqueSpeed(_Portrait):
    axes = ("v", "velocity", "{q}/s"), ("tau", "joint torque", "{tau}")

    def __init__(self) -> None:
        super().__init__("Torque–speed envelope")

    def show_runs(self, runs: Sequence[Recording]) -> None:
        if runs:
            self._model = describe(runs[0].bench)
        super().show_runs(runs)

    def _joints(self, bench: Bench) -> list[int]:
        return [j for j, joint in enumerate(bench.joint) if joint.motor] or [0]

    def _path(self, run: Recording, names: list[str], now: float) -> Rows:
        measured = f"tau_measured{self.joint + 1}"
        return super()._path(run, [names[0], measured] if measured in run.channels else names, now)

    def _frame(self, points: Rows, now: float) -> None:
        run, j = self._runs[0], self.joint
        p = self._model.joint[j]
        # Out to where the motor runs out of voltage, unless the joint may not go nearly so fast.
        fastest = min(p.max_voltage / p.gain if p.resistance else np.inf, 2 * p.trip_speed)
        self._fit(0, points[0], self._factors[0] * (-fastest, fastest))
        heat = run.at(now).get(f"temperature_estimate{j + 1}", p.ambient)
        if (key := (self._ranges[0], round(heat) if np.isfinite(heat) else None)) != self._banded:
            low, high = self._ranges[0] or (-1.0, 1.0)
            self._banded, speeds = key, np.linspace(low, high, 121)
            self._band = torque_band(self._model, j, speeds / self._factors[0], key[1])
            known = not np.isnan(self._band).any()
            self.area.band = (speeds, self._band[0], self._band[1]) if known else None
        self._fit(1, points[1], self._band[0, :61], self._band[1, 60:], self._band[:, 60])
