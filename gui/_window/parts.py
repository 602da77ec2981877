"""Small widgets that the panels are made of."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget


def label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """Plain text always, since users' names and messages end up in it."""
    made = QLabel(text, objectName=style, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    if wrap:
        made.setMinimumWidth(1)  # a long path must not widen the window
    return made


def button(text: str, action: Callable[[], object], tip: str = "", style: str = "") -> QPushButton:
    """It takes no focus, so that Space, which means Stop, can never press it."""
    made = QPushButton(text, objectName=style, toolTip=tip, focusPolicy=Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: action())
    return made


def row(*items: QWidget | None, spacing: int = 6) -> QHBoxLayout:
    """None is a gap that stretches."""
    layout = QHBoxLayout(spacing=spacing)
    layout.setContentsMargins(0, 0, 0, 0)
    for item in items:
        if item is None:
            layout.addStretch(1)
        else:
            layout.addWidget(item)
    return layout


def restyle(widget: QWidget, name: str, value: str) -> None:
    """Set a property that the style sheet selects by."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


class Card(QFrame):
    """A panel, with a heading and room for a few controls beside it."""

    def __init__(self, title: str = "") -> None:
        super().__init__(objectName="card")
        self.body = QVBoxLayout(self, spacing=4)
        self.body.setContentsMargins(8, 6, 8, 6)
        if title:
            self.title = label(title, "heading")
            self.head = row(self.title, None, spacing=3)
            self.body.addLayout(self.head)
