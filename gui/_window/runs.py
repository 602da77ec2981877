"""The runs in view. The first is plotted in full, and the others are laid over it."""

import html
import re

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QLabel, QWidget

from gui._station.log_names import number_of
from gui._window.notes import Note
from gui._window.pages import run_colour
from gui._window.parts import Card, button, column, discard, label, named, row, scrolling
from gui._window.recording import Recording
from gui._window.theme import theme

MOST_RUNS = 6


def _number(run: Recording, others: list[Recording]) -> int:
    """Its own, unless it was not made by the window or is from another project."""
    taken, own = {other.number for other in others}, run.path and number_of(run.path)
    return own if own and own not in taken else max(taken, default=0) + 1


class Runs(Card):
    changed = Signal()
    table_wanted = Signal()

    def __init__(self) -> None:
        super().__init__("Runs")
        self.shown: list[Recording] = []
        self._live: Recording | None = None  # the window's own last run
        self._kept = False
        self._rows: list[QWidget] = []
        self.keep = button("Keep", self._keep, "Lay this run over the next one", "small")
        self.all = button(
            "All…", self.table_wanted.emit, "List, name and compare the runs", "small"
        )
        self.head.addWidget(self.keep)
        self.head.addWidget(self.all)
        listing = named(QWidget(), "bare")
        listing.setLayout(layout := column(None, spacing=2))
        self._list = layout
        self.body.addWidget(scrolling(listing))
        self.setFixedHeight(96)  # however many there are, so that a new run moves nothing
        self.armed = False
        self.list_again()

    def begin(self, run: Recording) -> None:
        """A new run takes the place of the last, unless that was kept."""
        others = [other for other in self.shown if other is not self._live or self._kept]
        self._live, self._kept, run.number = run, False, _number(run, others)
        self._show([run, *others][:MOST_RUNS])

    def add(self, run: Recording) -> None:
        run.number = _number(run, self.shown)
        self._show([*self.shown, run])

    def remove(self, run: Recording) -> None:
        self._show([other for other in self.shown if other is not run])

    def lead_with(self, run: Recording) -> None:
        self._show([run, *(other for other in self.shown if other is not run)])

    def _keep(self) -> None:
        self._kept = True
        self.list_again()

    def _show(self, runs: list[Recording]) -> None:
        self.shown = runs
        self.list_again()
        self.changed.emit()

    def list_again(self) -> None:
        for old in self._rows:
            discard(old)
        self._rows = [self._row(k, run) for k, run in enumerate(self.shown)]
        for k, new in enumerate(self._rows):
            self._list.insertWidget(k, new)
        self.keep.setVisible(any(run is self._live for run in self.shown) and not self._kept)

    def _row(self, k: int, run: Recording) -> QWidget:
        swatch = QPixmap(10, 10)
        swatch.fill(theme().colour(run_colour(k)))
        name = label(style="muted")
        short = re.sub(r"(?:-run\d+)?-\d{8}-(\d\d)(\d\d)(\d\d)", r" \1:\2:\3", run.name)
        note = Note.of(run.path) if run.path else Note()
        short = name.fontMetrics().elidedText(note.name or short, Qt.TextElideMode.ElideMiddle, 150)
        name.setText(f"#{run.number} {short}, {'simulated' if run.simulated else 'bench'}")
        name.setMinimumWidth(1)
        made = QWidget(
            toolTip="<p style='white-space:pre'>"
            + html.escape(
                f"{run.path}\n{run.header.info.get('controller', '')}\n{note.text}".strip()
            )
        )
        layout = row(QLabel(pixmap=swatch), name, None, spacing=4)
        if k and not self.armed:  # while the motors are on, the live run stays in front
            layout.addWidget(button("↑", lambda: self.lead_with(run), "Plot it in full", "small"))
        if k or not self.armed:
            layout.addWidget(button("×", lambda: self.remove(run), "Close it", "small"))
        made.setLayout(layout)
        return made
