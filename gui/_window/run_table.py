"""The project's runs in a table: their names, notes and metrics, and what changed between them."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem, QWidget

from gui._station.log_names import number_of
from gui._window.banner import Banner
from gui._window.notes import Note
from gui._window.parts import button, column, label, row
from gui._window.process import Jobs
from gui._window.words import display_unit, number_text
from rig._errors import RigError
from rig._file.paths import leaves
from rig._log.metrics import metrics_of
from rig._log.reader import read_log

_MOST = 40  # of the newest logs
_LARGEST = 100e6  # bytes of a log that is read for the table
_COLUMNS = (
    "Name",
    "Note",
    "Ended",
    "Status",
    "Length (s)",
    "RMS error",
    "Energy (J)",
    "Changed since the run before",
)


class Entry(NamedTuple):
    path: Path
    ended: float
    status: str
    facts: tuple[str, ...] = ("", "", "")  # its length, error and energy
    settings: dict[str, Any] | None = None  # by dotted key, with the controller that it ended on


def entries(folder: Path, progress: Callable[[float], None]) -> list[Entry]:
    """The newest first."""
    logs = sorted(((log.stat().st_mtime, log) for log in folder.glob("*.mcap")), reverse=True)
    found = []
    for k, (ended, log) in enumerate(logs[:_MOST]):
        progress(k / len(logs[:_MOST]))
        try:
            too_long = log.stat().st_size > _LARGEST
            found.append(Entry(log, ended, "too long to list") if too_long else _entry(log, ended))
        except RigError:
            found.append(Entry(log, ended, "unreadable"))
    return found


def _entry(log: Path, ended: float) -> Entry:
    run = read_log(log)
    metrics, controller = metrics_of(run, run.bench), dict(run._header.rig["controller"])
    for event in run.events:
        if event["kind"] in ("switch", "tune"):
            controller = event.get("controller") or controller | event["values"]
    errors = []
    for n in range(1, len(run.bench.joint) + 1):
        factor, unit = display_unit(run.channels[f"q{n}"].unit)
        errors.append(f"{number_text(factor * metrics[f'rms_error{n}'])} {unit}")
    facts = f"{run['t'][-1]:.1f}", ", ".join(errors), number_text(metrics.get("energy", math.nan))
    settings = dict(leaves(run._header.rig | {"controller": controller}))
    return Entry(log, ended, run.fault.name if run.fault else run.status, facts, settings)


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return text(value[0]) if len(value) == 1 else f"[{', '.join(map(text, value))}]"
        return f"{value:.6g}" if isinstance(value, float) else str(value)[:40]

    keys = sorted(after | before, key=lambda key: not key.startswith("controller"))
    changed = [key for key in keys if before.get(key) != after.get(key)]
    return [f"{key}: {text(before.get(key, '–'))} → {text(after.get(key, '–'))}" for key in changed]


class RunTable(QWidget):
    """A window of its own."""

    open_wanted = Signal(object)  # with the logs' paths
    report_wanted = Signal(object)
    renamed = Signal()

    def __init__(self, parent: QWidget, jobs: Jobs, folder: Path) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle(f"Runs in {folder}")
        self._entries: list[Entry] = []
        self.table, self._banner = QTableWidget(0, len(_COLUMNS)), Banner()
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setWordWrap(False)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.itemChanged.connect(self._edited)
        self.table.itemSelectionChanged.connect(self._selected)
        self.open = button("Compare", lambda: self.open_wanted.emit(self._chosen()), "Open them")
        self.report = button("Make a report…", lambda: self.report_wanted.emit(self._chosen()))
        self.comparison = label(style="muted", wrap=True)
        self.setLayout(layout := column(self._banner, self.table, self.comparison, spacing=6))
        layout.addLayout(row(None, self.report, self.open))
        layout.setContentsMargins(10, 10, 10, 10)
        self.resize(1100, 420)
        self._selected()
        jobs.start("Listing the runs", lambda progress: entries(folder, progress), self._fill)

    def _fill(self, found: list[Entry]) -> None:
        self._entries, table = found, self.table
        table.blockSignals(True)
        table.setRowCount(len(found))
        numbers = (number_of(entry.path) for entry in found)
        table.setVerticalHeaderLabels([f"#{n}" if n else " " for n in numbers])
        for k, entry in enumerate(found):
            before = next((e.settings for e in found[k + 1 :] if e.settings), None)
            changed = differences(before, entry.settings) if before and entry.settings else []
            note, when = (
                Note.of(entry.path),
                time.strftime("%d %b %H:%M", time.localtime(entry.ended)),
            )
            cells = note.name or entry.path.stem, note.text, when, entry.status, *entry.facts
            for place, text in enumerate((*cells, "; ".join(changed))):
                table.setItem(k, place, item := QTableWidgetItem(text))
                if place > 1:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
        table.blockSignals(False)
        table.resizeColumnsToContents()
        table.setColumnWidth(1, 160)
        self._selected()

    def _chosen(self) -> list[Path]:
        return [self._entries[k].path for k in self._rows()]

    def _rows(self) -> list[int]:
        return sorted(index.row() for index in self.table.selectionModel().selectedRows())

    def _selected(self) -> None:
        settings = [self._entries[k].settings for k in self._rows()]
        text = "Double-click a name or a note to change it. Select two runs to see how they differ."
        if len(settings) == 2 and settings[0] and settings[1]:
            found = differences(settings[1], settings[0])
            text = (
                "; ".join(found[:20]) + " …" * (len(found) > 20) or "Their settings are the same."
            )
        self.comparison.setText(text if self._entries else "There are no runs here yet.")
        for each in (self.open, self.report):
            each.setEnabled(bool(settings))

    def _edited(self, item: QTableWidgetItem) -> None:
        cells = (self.table.item(item.row(), place) for place in range(2))
        note = Note(*(cell.text() if cell else "" for cell in cells))
        self._banner.attempt(lambda: note.save(self._entries[item.row()].path))
        self.renamed.emit()
