"""The rig, drawn. Drag the target to move it; in simulation, drag a link to push it.

A drag anywhere else turns the view.
"""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PySide6.QtWidgets import QWidget

from gui._window.camera import Camera, Projection
from gui._window.geometry import Geometry
from gui._window.pages import run_colour
from gui._window.plot import Readings
from gui._window.sketch import Sketch
from gui._window.theme import BLUE, GREEN, GREY, ORANGE, RED, theme, veil
from rig._file.bench import Bench
from rig._log.run import Rows

_GRASP = 16  # px
_TRAIL = 24  # points
_TURN = 0.012  # rad of the view, for each pixel of a drag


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
        self.camera = self._opening = Camera()
        self._turning = False
        self._trail = np.empty((0, 3))
        self._state: object = None
        self._goal: list[float] | None = None  # while the target is held
        self._held: int | None = None  # the mark that is being pushed
        self._pressed = self._mouse = QPointF()
        self._moved = False
        self._force = 0.0

    def show_rig(self, bench: Bench | None) -> None:
        self._let_go()
        if bench is not (self.rig and self.rig.bench):
            self.rig = Geometry(bench) if bench else None
        if self.rig and (opening := Camera.opening(self.rig)) != self._opening:
            self.camera = self._opening = opening
        self._now, self._trail = (), np.empty((0, 3))
        self._state = None
        self.update()

    def show_moment(self, now: Readings, past: Rows, stale: bool) -> None:
        """Called at each frame, which is also when a drag is passed on. `past` is q, by joints."""
        held = self._held is not None
        if (self._goal is not None and not self.can_aim) or (held and not self.can_push):
            self._let_go()
        if (
            self.rig
            and (state := (now[0].get("t") if now else None, stale, self.can_aim)) != self._state
        ):
            self._state, self._now, self.stale = state, now, stale
            postures = past.T[:: -(past.shape[1] // _TRAIL + 1)].reshape(-1, self.rig.n)
            sound = (np.abs(postures) < 1e6).all(axis=1)
            self._trail = self.rig.points(postures[sound])[:, self.rig.tip]
            self.update()
        self._pass_on()

    def posture(self, name: str, run: int = 0) -> list[float] | None:
        assert self.rig
        if not self._now:  # before any run, as the rig file starts it
            start = self.rig.bench.sim.position or (0.0,) * self.rig.n
            return list(start) if name == "q" else None
        q = [self._now[run].get(f"{name}{j + 1}", math.nan) for j in range(self.rig.n)]
        if name == "q":  # where the links are, if the joints' own encoders are on the rotors
            for j, (link, _) in self.rig.elastic.items():
                q[j] = self._now[run].get(link, q[j])
        return q if all(abs(x) < 1e6 for x in q) else None

    def view(self) -> Projection:
        assert self.rig
        first = (self.posture("q") or [0.0])[0]
        return Projection(self.rig, self.camera, self.width(), self.height(), first)

    def paintEvent(self, event: QPaintEvent) -> None:
        if (rig := self.rig) is None:
            return
        t, view, now = theme(), self.view(), self._now[0] if self._now else {}
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            sketch = Sketch(painter, rig, view)
            sketch.ground()
            sketch.wall(now.get("t", 0.0))
            if not (rig.n == 1 and rig.wheels):  # a bare shaft has no size
                sketch.ruler(self.height())
                sketch.trail(self._trail)
            if not sketch.face_on:
                sketch.compass(QPointF(self.width() - 28, self.height() - 26))
            if reference := self.posture("q_ref"):
                sketch.ghost(reference, t.colour(GREY, 85), 2.0)
            if shadow := self.posture("q_shadow"):  # under the rig: seen only where they differ
                sketch.ghost(shadow, t.colour(ORANGE), 0.8)
            for k in range(1, len(self._now)):
                if other := self.posture("q", k):
                    sketch.ghost(other, t.colour(run_colour(k)), 0.8)
            if q := self.posture("q"):
                limited = [now.get(f"limit{j + 1}", 0) >= 1 for j in range(rig.n)]
                rims = [t.colour(RED) if at_limit else QColor(t.text) for at_limit in limited]
                sketch.body(q, t.colour(BLUE if now else GREY), rims)
                for j, (link, rotor) in rig.elastic.items():
                    twist = now.get(rotor, math.nan) - now.get(link, math.nan)
                    sketch.spring(q, j, twist if abs(twist) < 1e3 else None)
            if self.can_aim and (goal := self._goal or reference):
                sketch.handle(goal, t.colour(GREEN))
            if self._held is not None and q:
                start = view.pixel(rig.points(q)[self._held])
                sketch.arrow(start, start + self._mouse - self._pressed, f"{self._force:.2g} N")
            if self.stale:
                painter.fillRect(self.rect(), veil())

    def _under(self, mouse: QPointF) -> tuple[bool, int | None]:
        """Whether the mouse is on the target, and else the far end of any link that it is on."""
        if (rig := self.rig) is None:
            return False, None
        view, reference, q = self.view(), self.posture("q_ref"), self.posture("q")
        if self.can_aim and reference:
            handle = view.pixel(rig.points(reference)[rig.handle])
            if QLineF(handle, mouse).length() <= _GRASP:
                return True, None
        if self.can_push and q:
            pixels, (starts, ends) = view.pixels(rig.points(q)), np.transpose(rig.bars)
            along = np.linspace(pixels[starts], pixels[ends], 20) - (mouse.x(), mouse.y())
            gaps = np.linalg.norm(along, axis=-1).min(axis=0)
            if gaps.min() <= _GRASP:
                return False, int(ends[gaps.argmin()])
        return False, None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._let_go()
        self._pressed = self._mouse = event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            on_target, self._held = self._under(self._mouse)
            self._goal = self.posture("q_ref") if on_target else None
        self._turning = self._goal is None and self._held is None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        if self._turning:
            self.camera = self._opening

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._goal is None and self._held is None:  # or the rig would move with the view
            zoom = self.camera.zoom * 1.001 ** event.angleDelta().y()
            self.camera = self.camera._replace(zoom=min(max(zoom, 0.5), 8.0))
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, shape = event.position() - self._mouse, Qt.CursorShape
        self._mouse = event.position()
        if self._turning:
            self.camera = self.camera.turned(_TURN * moved.x(), _TURN * moved.y())
            self.update()
        elif self._goal is not None or self._held is not None:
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
        self._moved, view = False, self.view()
        if self._goal is not None:
            self._goal = self.rig.towards(self._goal, view.place(self._mouse), view.basis)
            self.aimed.emit(self._goal)
        elif self._held is not None and (q := self.posture("q")):
            pull = (view.place(self._mouse) - view.place(self._pressed)) @ view.basis[:2]
            torque, self._force = self.rig.hand(q, self._held, pull)
            self.pushed.emit(torque)
        self.update()

    def _let_go(self) -> None:
        if self._held is not None:
            self.pushed.emit([])
        self._goal = self._held = None
        self._force, self._turning = 0.0, False
        self.unsetCursor()
        self.update()


def picture(rig: Geometry, size: QSize, pixel_ratio: float) -> QPixmap:
    """A small one, in a posture that shows each joint. A joint with no motor is faint."""
    made, t = QPixmap(size * pixel_ratio), theme()
    made.setDevicePixelRatio(pixel_ratio)
    made.fill(Qt.GlobalColor.transparent)
    q = [0.0 if slides else 0.7 for slides in rig.bench.sliding]
    with QPainter(made) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        sketch = Sketch(
            painter, rig, Projection(rig, Camera.opening(rig), size.width(), size.height(), 0.0)
        )
        sketch.ground()
        rims = [QColor(t.text if joint.motor else t.line) for joint in rig.bench.joint]
        sketch.body(q, t.colour(BLUE), rims)
        for j in rig.elastic:
            sketch.spring(q, j, None)
    return made


def hint(can_aim: bool, can_push: bool) -> str:
    parts: Sequence[str] = ["the ring to move the target"] * can_aim + ["a link to push"] * can_push
    return f"Drag {', or '.join(parts)}" if parts else "Drag to turn the view"
