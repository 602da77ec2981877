"""The rig, drawn. Drag the target to move it; in simulation, drag a link to push it."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui._window.geometry import Geometry
from gui._window.pages import run_colour
from gui._window.plot import Readings
from gui._window.sketch import Sketch
from gui._window.theme import BLUE, GREEN, GREY, ORANGE, RED, theme, veil
from rig._file.bench import Bench
from rig._log.run import Rows

_GRASP = 16  # px
_TRAIL = 24  # points


class Drawing(QWidget):
    aimed = Signal(object)  # a posture
    pushed = Signal(object)  # a torque for each joint

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setMinimumSize(200, 150)
        self.rig: Geometry | None = None
        self.can_aim = self.can_push = self.stale = False
        self._now: Readings = ()
        self._trail: list[np.ndarray] = []
        self._state: object = None
        self._goal: list[float] | None = None  # while the target is held
        self._held: int | None = None  # the point that is being pushed
        self._pressed = self._mouse = QPointF()
        self._moved = False
        self._force = 0.0

    def show_rig(self, bench: Bench | None) -> None:
        self._let_go()
        self.rig, self._now, self._trail = Geometry(bench) if bench else None, (), []
        self._state = None
        self.update()

    def show_moment(self, now: Readings, past: Rows, stale: bool) -> None:
        """Called at each frame, which is also when a drag is passed on. `past` is q, by joints."""
        if (self._goal is not None and not self.can_aim) or (self._held and not self.can_push):
            self._let_go()
        if (
            self.rig
            and (state := (now[0].get("t") if now else None, stale, self.can_aim)) != self._state
        ):
            self._state, self._now, self.stale = state, now, stale
            postures = past.T[:: -(past.shape[1] // _TRAIL + 1)]
            self._trail = [self.rig.points(q)[-1] for q in postures if np.abs(q).max() < 1e6]
            self.update()
        self._pass_on()

    def posture(self, name: str, run: int = 0) -> list[float] | None:
        assert self.rig
        if not self._now:  # before any run, as the rig file starts it
            start = self.rig.bench.sim.position or (0.0,) * self.rig.n
            return list(start) if name == "q" else None
        q = [self._now[run].get(f"{name}{j + 1}", math.nan) for j in range(self.rig.n)]
        return q if all(abs(x) < 1e6 for x in q) else None

    def sketch(self) -> Sketch:
        assert self.rig
        return Sketch(self.rig, self.width(), self.height(), (self.posture("q") or [0.0])[0])

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.rig is None:
            return
        t, sketch, now = theme(), self.sketch(), self._now[0] if self._now else {}
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            sketch.ground(painter)
            sketch.wall(painter, now.get("t", 0.0))
            if self.rig.kind != "rotor":
                sketch.ruler(painter, self.height())
                sketch.trail(painter, self._trail)
            if reference := self.posture("q_ref"):
                sketch.ghost(painter, reference, t.colour(GREY, 85), 2.0)
            if shadow := self.posture("q_shadow"):  # under the rig: seen only where they differ
                sketch.ghost(painter, shadow, t.colour(ORANGE), 0.8)
            for k in range(1, len(self._now)):
                if other := self.posture("q", k):
                    sketch.ghost(painter, other, t.colour(run_colour(k)), 0.8)
            if q := self.posture("q"):
                limited = [now.get(f"limit{j + 1}", 0) >= 1 for j in range(self.rig.n)]
                rims = [t.colour(RED) if at_limit else QColor(t.text) for at_limit in limited]
                sketch.body(painter, q, t.colour(BLUE if now else GREY), rims)
            if self.can_aim and (goal := self._goal or reference):
                sketch.handle(painter, goal, t.colour(GREEN))
            if self._held is not None and q:
                start = sketch.pixel(self.rig.points(q)[self._held])
                end = start + self._mouse - self._pressed
                sketch.arrow(painter, start, end, f"{self._force:.2g} N")
            if self.stale:
                painter.fillRect(self.rect(), veil())

    def _under(self, mouse: QPointF) -> tuple[bool, int | None]:
        """Whether the mouse is on the target, and else the far end of any link that it is on."""
        if self.rig is None:
            return False, None
        sketch, reference, q = self.sketch(), self.posture("q_ref"), self.posture("q")
        if self.can_aim and reference:
            handle = sketch.pixel(self.rig.points(reference)[self.rig.handle])
            if QLineF(handle, mouse).length() <= _GRASP:
                return True, None
        if self.can_push and q:
            points = self.rig.points(q)
            along = np.linspace(points[:-1], points[1:], 20) - sketch.place(mouse)
            gaps = np.linalg.norm(along, axis=-1).min(axis=0) * sketch.scale
            if gaps.min() <= _GRASP:
                return False, int(gaps.argmin()) + 1
        return False, None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = self._mouse = event.position()
            on_target, self._held = self._under(self._mouse)
            self._goal = self.posture("q_ref") if on_target else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._mouse, shape = event.position(), Qt.CursorShape
        if self._goal is not None or self._held is not None:
            self._moved = True
            self.setCursor(shape.ClosedHandCursor)
        else:
            free = self._under(self._mouse) == (False, None)
            self.setCursor(shape.ArrowCursor if free else shape.OpenHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pass_on()
        self._let_go()

    def _pass_on(self) -> None:
        if not (self._moved and self.rig):
            return
        self._moved, sketch = False, self.sketch()
        if self._goal is not None:
            self._goal = self.rig.towards(self._goal, sketch.place(self._mouse))
            self.aimed.emit(self._goal)
        elif self._held is not None and (q := self.posture("q")):
            pull = sketch.place(self._mouse) - sketch.place(self._pressed)
            torque, self._force = self.rig.hand(q, self._held, pull)
            self.pushed.emit(torque)
        self.update()

    def _let_go(self) -> None:
        if self._held is not None:
            self.pushed.emit([])
        self._goal = self._held = None
        self._force = 0.0
        self.unsetCursor()
        self.update()


def hint(can_aim: bool, can_push: bool) -> str:
    parts: Sequence[str] = ["the ring to move the target"] * can_aim + ["a link to push"] * can_push
    return f"Drag {', or '.join(parts)}" if parts else ""
