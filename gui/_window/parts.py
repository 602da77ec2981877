"""Small widgets that the panels are made of."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

W = TypeVar("W", bound=QWidget)


def named(widget: W, style: str) -> W:
    """By the name that the style sheet knows it by."""
    widget.setObjectName(style)
    return widget


def unfocused(widget: W) -> W:
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def scrolling(inner: QWidget | None = None) -> QScrollArea:
    made = unfocused(QScrollArea(widgetResizable=True))
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    if inner:
        made.setWidget(inner)
    return made


def label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """Plain text always, since users' names and messages end up in it."""
    made = named(QLabel(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText), style)
    if wrap:
        made.setMinimumWidth(1)  # a long path must not widen the window
    return made


def button(text: str, action: Callable[[], object], tip: str = "", style: str = "") -> QPushButton:
    """It takes no focus, so that Space, which means Stop, can never press it."""
    made = unfocused(named(QPushButton(text), style))
    made.setToolTip(tip)
    made.clicked.connect(lambda: action())
    return made


def row(*items: QWidget | None, spacing: int = 6) -> QBoxLayout:
    """None is a gap that stretches."""
    return _filled(QHBoxLayout(), items, spacing)


def column(*items: QWidget | None, spacing: int) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, spacing)


def _filled(layout: QBoxLayout, items: tuple[QWidget | None, ...], spacing: int) -> QBoxLayout:
    layout.setSpacing(spacing)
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
        super().__init__()
        self.body = column(spacing=4)
        named(self, "card").setLayout(self.body)
        self.body.setContentsMargins(8, 6, 8, 6)
        if title:
            self.title = label(title, "heading")
            self.head = row(self.title, None, spacing=3)
            self.body.addLayout(self.head)
