"""Where every joule has gone, as bars: what came in, where it went, and what is unexplained."""

import math

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui._window.pages import Trace
from gui._window.theme import font, pen, theme
from gui._window.words import number_text

_ROW, _NAME, _VALUE = 18, 104, 58  # px
_USUAL_ROWS = 5
_MIDDLE = Qt.AlignmentFlag.AlignVCenter


class Ledger(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("What came in, where it went, and the most that was ever unexplained")
        self.show_entries([])

    def show_entries(self, entries: list[Trace]) -> None:
        self._entries = entries
        self.values = [math.nan] * len(entries)
        self.setFixedHeight(_ROW * (len(entries) or _USUAL_ROWS) + 8)
        self.update()

    def read(self, now: dict[str, float]) -> None:
        values = [now.get(entry.name, math.nan) for entry in self._entries]
        if values != self.values:
            self.values = values
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        t, sizes = theme(), [x if math.isfinite(x) else 0.0 for x in self.values]
        low, high = min([0.0, *sizes]), max([0.0, *sizes])
        scale = (self.width() - _NAME - _VALUE) / max(high - low, 1e-9)
        last = len(self._entries) - 1
        with QPainter(self) as painter:
            painter.setFont(font(11))
            inputs = 1 + any(entry.name == "work_external" for entry in self._entries[1:2])
            for k, entry in enumerate(self._entries):
                y = _ROW * k + 4 * (k >= inputs) + 4 * (k == last)
                painter.setPen(t.muted)
                painter.drawText(QRectF(0, y, _NAME, _ROW), _MIDDLE, entry.label)
                start = _NAME + (min(sizes[k], 0.0) - low) * scale
                bar = QRectF(start, y + 4, max(abs(sizes[k]) * scale, 1.5), _ROW - 8)
                painter.fillRect(bar, t.colour(entry.colour))
                painter.setPen(t.text)
                place = QRectF(0, y, self.width(), _ROW)
                text = f"{number_text(self.values[k])} J"
                painter.drawText(place, _MIDDLE | Qt.AlignmentFlag.AlignRight, text)
            if not self._entries:
                painter.setPen(t.muted)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Kept during a run")
            else:
                painter.setPen(pen(t.line))
                for y in (inputs * _ROW + 2, last * _ROW + 6):
                    painter.drawLine(QLineF(0, y, self.width(), y))
