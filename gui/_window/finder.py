"""Finding any signal of a run by name, and ticking it to plot it."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from gui._window.parts import button, column, named
from gui._window.words import unit_text
from rig._log.channel import Channel


class Finder(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.picked: list[str] = []
        self.search = QLineEdit(placeholderText="Find a signal", clearButtonEnabled=True)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._pick_best)
        self.list = named(QListWidget(), "bare")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemChanged.connect(self._ticked)
        clear = button("Clear all", self._clear, style="small")
        self.setLayout(layout := column(self.search, self.list, clear, spacing=4))
        layout.setContentsMargins(0, 4, 0, 0)
        self.setFixedWidth(172)

    def offer(self, channels: Mapping[str, Channel]) -> None:
        self.list.clear()
        for name, unit, source in sorted(channels.values()):
            if name != "t":
                item = QListWidgetItem(name)
                item.setToolTip(f"{unit_text(unit) or 'no unit'}, {source}")
                state = Qt.CheckState.Checked if name in self.picked else Qt.CheckState.Unchecked
                item.setCheckState(state)
                self.list.addItem(item)
        self._filter()

    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(k) for k in range(self.list.count())]

    def _filter(self) -> None:
        words = self.search.text().lower().split()
        for item in self._items():
            item.setHidden(not all(word in item.text().lower() for word in words))

    def _pick_best(self) -> None:
        if found := [item for item in self._items() if not item.isHidden()]:
            min(found, key=lambda item: len(item.text())).setCheckState(Qt.CheckState.Checked)
            self.search.clear()

    def _clear(self) -> None:
        self.picked.clear()
        for item in self._items():
            item.setCheckState(Qt.CheckState.Unchecked)

    def _ticked(self, item: QListWidgetItem) -> None:
        self.picked = [name for name in self.picked if name != item.text()]
        if item.checkState() == Qt.CheckState.Checked:
            self.picked.append(item.text())
        self.changed.emit()
