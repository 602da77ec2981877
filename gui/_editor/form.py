"""Some of the rig file's tables, as rows of fields with their units, help and remarks."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QGridLayout, QLabel, QLineEdit, QWidget

from gui._editor.draft import Remark, value_at
from gui._editor.schema import Key, Table
from gui._editor.typed import reading, text_of, value_of
from gui._window.parts import button, column, label, named, restyle, row

_PAUSE = 400  # ms without a key press, after which what is typed is checked and drawn
_NAME, _FIELD, _UNIT = 176, 170, 116  # px
_OPEN_CHOICES = (["controller", "kind"], ["driver", "kind"])  # or a class in the user's own file


class Menu(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the form must change nothing


class Row(QWidget):
    typed = Signal(str, object)  # the key, and its value or None

    def __init__(self, key: Key, name: str) -> None:
        super().__init__()
        self.key, self._shown = key, ""
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE)
        self._pause.timeout.connect(self.commit)
        self.field: QLineEdit | Menu = self._menu() if key.options else self._entry()
        self.field.setAccessibleName(key.path)
        self.name, self.unit = label(name), label(style="muted", wrap=True)
        self.name.setFixedWidth(_NAME)
        self.name.setToolTip(key.path)
        self.unit.setFixedWidth(_UNIT)
        self.remark = label(style="remark", wrap=True)
        self.remark.hide()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 3, 0, 3)
        grid.setHorizontalSpacing(8)
        grid.setVerticalSpacing(2)
        about = label(_prose(key.doc), "muted", wrap=True)
        grid.addWidget(self.name, 0, 0)
        if wide := key.shape == "rows":  # its field takes the whole line
            grid.addWidget(self.field, 0, 1, 1, 3)
            grid.setColumnMinimumWidth(1, _FIELD)
        else:
            grid.addWidget(self.field, 0, 1)
            self.field.setFixedWidth(_FIELD)
        grid.addWidget(self.unit, int(wide), 2)
        grid.addWidget(about, int(wide), 3)
        grid.addWidget(self.remark, 2, 1, 1, 3)
        grid.setColumnStretch(3, 1)

    def _entry(self) -> QLineEdit:
        entry = QLineEdit()
        entry.textEdited.connect(lambda: self._pause.start())
        entry.editingFinished.connect(self.commit)
        return entry

    def _menu(self) -> Menu:
        menu = Menu(editable=self.key.path.split(".")[-2:] in _OPEN_CHOICES)
        menu.setInsertPolicy(Menu.InsertPolicy.NoInsert)
        menu.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        menu.addItems([""] * (self.key.default is None) + [*map(text_of, self.key.options)])
        menu.activated.connect(self.commit)
        if entry := menu.lineEdit():
            entry.editingFinished.connect(self.commit)
        return menu

    @property
    def text(self) -> str:
        return self.field.text() if isinstance(self.field, QLineEdit) else self.field.currentText()

    def commit(self) -> None:
        self._pause.stop()
        if self.text != self._shown:
            self._shown = self.text
            self.typed.emit(self.key.path, value_of(self.text, self.key.shape))

    def show_value(self, value: Any, saved: Any, default: Any, remark: Remark | None) -> None:
        key, field = self.key, self.field
        if isinstance(field, Menu):
            text = text_of(default if value is None else value)
            field.setCurrentIndex(field.findText(text, Qt.MatchFlag.MatchFixedString))
            if field.isEditable():
                field.setEditText(text)
            self._shown = self.text
        else:
            field.setPlaceholderText("needed" if default is ... else text_of(default, key.shape))
            if not self._pause.isActive() and value_of(self.text, key.shape) != value:
                field.setText(text_of(value, key.shape))
                field.setCursorPosition(0)
                self._shown = self.text
        restyle(field, "mark", "bad" if remark and remark.fatal else "changed" * (value != saved))
        restyle(self.name, "given", "yes" * (value is not None))
        self.unit.setText(reading(value, key.unit) if key.unit else "")
        _say(self.remark, remark)


def _prose(doc: str) -> str:
    return " ".join(doc.replace("`", "").split())


def _say(place: QLabel, remark: Remark | None) -> None:
    place.setVisible(remark is not None)
    if remark:
        place.setText(f"{remark.key} {remark.text}" if remark.text[0].islower() else remark.text)
        restyle(place, "fatal", "yes" * remark.fatal)


class Form(QWidget):
    typed = Signal(str, object)
    added = Signal(object)  # a Table
    removed = Signal(object)

    def __init__(self, tables: Sequence[Table], whole_names: bool = False) -> None:
        """With `whole_names`, as for the results of a search, each table says where it is."""
        super().__init__()
        self.tables = tables
        self.rows: dict[str, Row] = {}
        self.buttons: dict[str, QWidget] = {}  # that add, remove or waive each table
        self.new_keys: dict[str, QLineEdit] = {}
        self._remarks: dict[str, QLabel] = {}
        named(self, "bare").setLayout(body := column(spacing=0))
        body.setContentsMargins(6, 0, 10, 6)
        for table in tables:
            body.addSpacing(10)
            body.addLayout(self._heading(table, table.path if whole_names else table.title))
            self._remarks[table.path] = remark = label(style="remark", wrap=True)
            body.addWidget(remark)
            for key in table.keys:
                self.rows[key.path] = made = Row(key, key.path[len(table.path) :].lstrip("."))
                made.typed.connect(self.typed)
                body.addWidget(made)
            if table.free:
                body.addLayout(self._new_key(table.path))
        if not tables:
            body.addWidget(label("No key has that in its name or its help.", "muted"))
        body.addStretch(1)

    def _heading(self, table: Table, title: str) -> Any:
        line = row(label(title or "Rig", "section"), spacing=10)
        line.setContentsMargins(0, 0, 0, 4)
        line.addWidget(label(_prose(table.doc), "muted", wrap=True), 1)
        if table.role in ("absent", "list"):
            words = "Add" if table.role == "absent" else f"Add a {table.title.lower()}"
            made = button(words, lambda: self.added.emit(table))
        elif table.role != "fixed":
            made = button("Remove", lambda: self.removed.emit(table))
        elif table.waiver:
            value, words = (table.waiver, "Do without") if table.keys else (None, "Add")
            made = button(words, lambda: self.typed.emit(table.path, value))
        else:
            return line
        self.buttons[table.path] = made
        line.addWidget(made)
        return line

    def _new_key(self, path: str) -> Any:
        self.new_keys[path] = entry = QLineEdit(placeholderText=_example(path))
        entry.setFixedWidth(_NAME + 8 + _FIELD)

        def add() -> None:
            name, _, text = (part.strip() for part in entry.text().partition("="))
            restyle(entry, "mark", "" if name and text else "bad")
            if name and text:
                entry.clear()
                self.typed.emit(f"{path}.{name}", value_of(text, "any"))

        entry.returnPressed.connect(add)
        return row(
            entry, label("To add a key, type it with its value and press Enter.", "muted"), None
        )

    def commit(self) -> None:
        """Take what is being typed, without waiting for the pause."""
        for each in list(self.rows.values()):
            each.commit()

    def show_values(
        self,
        tables: Mapping[str, Any],
        saved: Mapping[str, Any],
        defaults: Mapping[str, Any],
        remarks: Mapping[str, Remark],
    ) -> None:
        """`defaults` replace the schema's. They and `remarks` are by the form's own keys."""
        for path, each in self.rows.items():
            default = defaults.get(path, each.key.default)
            each.show_value(
                value_at(tables, path), value_at(saved, path), default, remarks.get(path)
            )
        for path, place in self._remarks.items():
            _say(place, remarks.get(path))


def _example(path: str) -> str:
    examples = {
        "sim.joint": "1.mass = 130 g",
        "sim.mechanism": "gravity = 9.8",
        "measure": "heat.duration = 60 s",
        "measure.limits": "resistance = 2 ohm, 3 ohm",
    }
    return examples.get(path, "key = value")
