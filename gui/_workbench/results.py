"""What the pages show of a finished task: a large verdict, tables, and its files."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontDatabase
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QTreeWidget, QTreeWidgetItem

from gui._window.parts import named, restyle, unfocused
from gui._window.theme import GREEN, RED, theme


class Verdict(QLabel):
    """It can be read from across the room."""

    def __init__(self) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignCenter)
        named(self, "verdict").setTextFormat(Qt.TextFormat.PlainText)
        self.setFixedHeight(84)
        self.setMinimumWidth(1)
        self.say("READY")

    def say(self, word: str, state: str = "") -> None:
        """`state` is "", "busy", "pass", "fail" or "open"."""
        self.setText(word)
        restyle(self, "state", state)


class Table(QTreeWidget):
    def __init__(self, *columns: str) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        named(unfocused(self), "list").setHeaderLabels(columns)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.rows: Sequence[Sequence[str]] = ()

    def show_rows(self, rows: Sequence[Sequence[str]], passed: Sequence[bool | None] = ()) -> None:
        self.rows = rows
        self.clear()
        self.addTopLevelItems(items := [QTreeWidgetItem(list(each)) for each in rows])
        for item, good in zip(items, passed, strict=False):
            for k in range(self.columnCount()) if good is not None else ():
                item.setForeground(k, theme().colour(GREEN if good else RED))
        for k in range(self.columnCount() - 1):
            self.resizeColumnToContents(k)
            self.setColumnWidth(k, self.columnWidth(k) + 10)


def transcript() -> QPlainTextEdit:
    """For what a command prints, whose columns are lined up with spaces."""
    made = named(QPlainTextEdit(readOnly=True, maximumBlockCount=5000), "bare")
    made.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return made


def show_file(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path.resolve()))
