"""One step of bringing a rig up, as a row: its mark, what it found, and what would mend it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from gui._window.parts import button, column, discard, label, restyle, row

_SIGNS = {"pass": "✓", "fail": "✕", "open": "–"}
_STATES = {True: "pass", False: "fail", None: "open"}


class Step(QWidget):
    def __init__(self, number: int, title: str, about: str) -> None:
        super().__init__()
        self._number = number
        self.findings: list[tuple[bool | None, str]] = []
        self.mends: dict[str, QPushButton] = {}
        self._lines: list[QWidget] = []
        self.mark = label(style="mark")
        self.mark.setFixedSize(26, 26)
        self.mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.head = row(heading := label(title, "section"), spacing=10)
        heading.setFixedWidth(96)
        self.head.addWidget(label(about, "muted", wrap=True), 1)
        self._body, self._buttons = column(spacing=3), row(None)
        self._buttons.setContentsMargins(0, 3, 0, 0)
        grid = QGridLayout(self)
        grid.setContentsMargins(4, 5, 8, 3)
        grid.setHorizontalSpacing(10)
        grid.setVerticalSpacing(3)
        grid.addWidget(self.mark, 0, 0)
        for k, layout in enumerate((self.head, self._body, self._buttons)):
            grid.addLayout(layout, k, 1)
        self.clear()

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.findings)

    def clear(self) -> None:
        for old in (*self._lines, *self.mends.values()):
            discard(old)
        self.findings, self._lines, self.mends = [], [], {}
        self.show_state("")

    def show_state(self, state: str) -> None:
        """ "", "busy", "pass", "fail", or "open" for what could not be checked."""
        self.state = state
        self.mark.setText(_SIGNS.get(state, str(self._number)))
        restyle(self.mark, "state", state)

    def add(self, passed: bool | None, text: str) -> None:
        self.findings.append((passed, text))
        sign, words = label(_SIGNS[_STATES[passed]], "finding"), label(text, wrap=True)
        words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        restyle(sign, "state", _STATES[passed])
        sign.setFixedWidth(12)
        sign.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._lines.append(line := QWidget())
        line.setLayout(row(sign, words))
        self._body.addWidget(line)

    def conclude(self) -> None:
        found = {passed for passed, _ in self.findings}
        self.show_state(next((_STATES[p] for p in (False, True, None) if p in found), ""))

    def offer(self, words: str, action: Callable[[], object], chief: bool = False) -> None:
        if words not in self.mends:
            self.mends[words] = made = button(words, action, style="primary" * chief)
            self._buttons.insertWidget(self._buttons.count() - 1, made)
