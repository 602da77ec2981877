"""The rig as the draft describes it, drawn where it starts, with its centres of mass."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent

from gui._window.drawing import Drawing
from gui._window.theme import ORANGE, pen, theme
from rig._file.bench import Bench


class Preview(Drawing):
    def show_bench(self, bench: Bench, stale: bool) -> None:
        n, reference = len(bench.joint), bench.reference
        now = {"t": 0.0} | _channels("q", bench.sim.position or (0.0,) * n)
        now |= _channels("q_ref", reference.position or (reference.positions or [()])[0])
        self.show_rig(bench)
        self.show_moment([now], np.empty((n, 0)), stale)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not (rig := self.rig) or self.stale or not (q := self.posture("q")):
            return
        heaviest, view = max(link.mass for link in rig.links), self.view()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen(theme().text))
            for link, frame in zip(rig.links, rig.frames(q), strict=False):
                if link.mass:
                    radius = 3 + 5 * (link.mass / heaviest) ** (1 / 3)
                    disc = QRectF(0, 0, 2 * radius, 2 * radius)
                    disc.moveCenter(view.pixel(frame @ [*np.divide(link.moment, link.mass), 1]))
                    for quarter in range(4):
                        painter.setBrush(theme().colour(ORANGE, 255 * (quarter % 2)))
                        painter.drawPie(disc, 90 * 16 * quarter, 90 * 16)


def _channels(name: str, values: tuple[float, ...]) -> dict[str, float]:
    return {f"{name}{j + 1}": value for j, value in enumerate(values)}
