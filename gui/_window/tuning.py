"""Choosing the controller, and tuning the parameters that it declares."""

from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from gui._station.catalogue import Choice
from gui._window.fields import Field, bounds_of, units_of
from gui._window.parts import Card, button, label, named, row, scrolling
from gui._window.stage import Stage
from gui._window.station import Station
from gui._window.tuner import Tuner
from rig._errors import RigError
from rig._file.parameters import parameters_of
from rig._file.section import BadKey


class Tuning(Card):
    save_wanted = Signal()

    def __init__(self, station: Station, tuner: Tuner) -> None:
        super().__init__("Controller")
        self._station, self._tuner = station, tuner
        self._shown: tuple[Choice, dict[str, Any], dict[str, Any]] | None = None
        self._offered: list[Choice] = []
        self.fields: dict[str, Field] = {}
        self.kind = QComboBox()
        self.kind.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.kind.activated.connect(self._chosen)
        self.head.addWidget(self.kind, 20)
        self._scroll = scrolling()
        # Always, or the fields would shift whenever a message made them scroll.
        self._scroll.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.message = label(style="problem", wrap=True)
        self.message.hide()
        self.checking = label("Checking…", "muted")
        self.switch = button("Switch to it", self._enter, "Hand over smoothly, with these values")
        self.revert = button("Revert", self._revert, "Go back to the values in the rig file")
        self.save = button("Save", self.save_wanted.emit, "Write these values into the rig file")
        self.body.addWidget(self._scroll, 1)
        self.body.addWidget(self.message)
        self.body.addLayout(row(self.switch, self.checking, None, self.revert, self.save))
        station.changed.connect(self._update)

    @property
    def choice(self) -> Choice:
        return self._offered[self.kind.currentIndex()]

    def _update(self) -> None:
        station, project = self._station, self._station.project
        if project is None:
            return
        offered = [c for c in project.choices if c is project.active or station.suits(c)]
        if list(map(id, offered)) != list(map(id, self._offered)):
            self._offered = offered
            self.kind.clear()
            self.kind.addItems([choice.kind for choice in offered])
        if station.stage is not Stage.ARMED:
            self.kind.setCurrentIndex(list(map(id, offered)).index(id(project.active)))
        menu, armed = self.kind.model(), station.run if station.stage is Stage.ARMED else None
        assert isinstance(menu, QStandardItemModel)
        for k, each in enumerate(offered):
            ready = armed is None or each.kind in armed.tracks
            menu.item(k).setEnabled(ready)
            menu.item(k).setToolTip("" if ready else "Not ready for this run. Stop, and choose it")
        choice = self.choice
        if not self._shown or self._shown[0] is not choice:
            self._build(choice)
        if self._shown != (choice, choice.values, choice.baseline):
            self._show(choice)
        waiting = choice is not project.active
        self.switch.setVisible(waiting)
        self.revert.setEnabled(choice.values != choice.baseline)
        self.save.setEnabled(not waiting)
        self.checking.setVisible(self._tuner.checking)
        self.setEnabled(station.stage is Stage.ARMED or not station.live)

    def _build(self, choice: Choice) -> None:
        assert self._station.project
        form = named(QWidget(), "bare")
        grid = QGridLayout(form)
        grid.setVerticalSpacing(0)
        grid.setContentsMargins(0, 2, 3, 0)
        self.fields, self._shown = {}, None
        for k, (name, parameter) in enumerate(parameters_of(choice.law).items()):
            self.fields[name] = field = Field(parameter, choice.values.get(name))
            field.entered.connect(self._entered)
            facts = units_of(parameter, self._station.project.bench), bounds_of(parameter)
            title = label(name.replace("_", " "), wrap=True)
            for widget in (title, field):
                widget.setToolTip(f"{parameter.doc or name}. Enter applies; Up and Down step it.")
            about = label(",  ".join(filter(None, facts)), "muted", True)
            grid.addWidget(title, 3 * k, 0, Qt.AlignmentFlag.AlignBottom)
            if field.wide:
                grid.addWidget(about, 3 * k, 1, Qt.AlignmentFlag.AlignRight)
                about.setWordWrap(False)
                grid.addWidget(field, 3 * k + 1, 0, 1, 2)
            else:
                grid.addWidget(about, 3 * k + 1, 0)
                grid.addWidget(field, 3 * k, 1, 2, 1)
                field.setMaximumWidth(124)
            grid.setRowMinimumHeight(3 * k + 2, 5)
        if not self.fields:
            grid.addWidget(label("It declares no parameters.", "muted"), 0, 0)
        grid.setColumnStretch(0, 6)
        grid.setColumnStretch(1, 5)
        grid.setRowStretch(grid.rowCount(), 1)
        self._scroll.setWidget(form)

    def _show(self, choice: Choice) -> None:
        self._shown = choice, choice.values, choice.baseline
        for name, field in self.fields.items():
            field.show_value(choice.values.get(name), choice.baseline.get(name))
        self.message.hide()

    def _chosen(self) -> None:
        """While armed, a new controller waits to be looked over."""
        if self._station.live:
            self._update()
        else:
            self._tuner.apply(self.choice, self.choice.values)

    def _entered(self) -> None:
        self._enter(switch=False)

    def _enter(self, switch: bool = True) -> None:
        assert self._station.project
        try:
            typed = {name: field.value() for name, field in self.fields.items()}
            given = {name: value for name, value in typed.items() if value is not None}
            values = self.choice.settled(given, self._station.project.bench)
        except RigError as error:
            name = error.key.split(".")[1] if isinstance(error, BadKey) and "." in error.key else ""
            if name in self.fields:
                self.fields[name].mark_bad()
            self.message.setText(str(error).removeprefix("controller."))
            self.message.show()
        else:
            self._take(values, switch)

    def _revert(self) -> None:
        self._take(dict(self.choice.baseline), switch=False)

    def _take(self, values: dict[str, Any], switch: bool) -> None:
        assert self._station.project
        if switch or self.choice is self._station.project.active:
            self._tuner.apply(self.choice, values)
        else:
            self.choice.values = values
        self._update()
        self._show(self.choice)
