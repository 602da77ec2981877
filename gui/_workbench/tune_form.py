"""What to ask of `rig tune`: the gains to search, the requirements, and the plants."""

from typing import Any, NamedTuple

import numpy as np
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from gui._editor.draft import value_at
from gui._editor.schema import Schema
from gui._editor.typed import reading, text_of, value_of
from gui._window.fields import units_of
from gui._window.parts import column, label, named
from gui._window.project import Project
from rig._errors import RigError
from rig._file.parameters import parameters_of
from rig._file.units import number

_SPAN = 5.0  # a gain is searched from this many times less to this many times more
_WIDTH = 84  # px, of a field


class Span(NamedTuple):
    ticked: QCheckBox
    low: QLineEdit
    high: QLineEdit


def _entry(text: str) -> QLineEdit:
    made = QLineEdit(text)
    made.setFixedWidth(_WIDTH)
    return made


class TuneForm(QWidget):
    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project, self._bench = project, project.bench
        self.choice, self.values = project.active, dict(project.active.values)
        self.gains: dict[str, Span] = {}
        self.plants: dict[str, Span] = {}
        self.requirements: dict[str, QLineEdit] = {}
        self.from_fit = QCheckBox("Plants from the fit's uncertainty")
        self.duration = _entry("5")
        named(self, "bare").setLayout(body := column(spacing=4))
        self._body = body
        self._add_requirements()
        self._add_gains()
        self._add_plants()
        body.addStretch(1)

    def changes(self) -> dict[str, Any]:
        """From the rig file: the requirements as typed, and the controller as the window has it."""
        typed = {key: value_of(entry.text(), "any") for key, entry in self.requirements.items()}
        changes = {key: value for key, value in typed.items() if value != self._required[key]}
        if cleared := [key for key, value in changes.items() if value is None]:
            raise RigError(f"The rig file has {cleared[0]}. To drop it, clear it on the Edit page.")
        if not any(value is not None for value in typed.values()):
            raise RigError("Give at least one requirement, such as the most that rms_error may be.")
        choice, own = self.choice, self._bench.controller
        if not own or choice.kind != own.kind:
            return changes | {"controller": choice.table}
        moved = {k: v for k, v in choice.values.items() if v != choice.baseline.get(k)}
        return changes | {f"controller.{name}": value for name, value in moved.items()}

    def arguments(self) -> list[str]:
        gains = [
            f"--gain={key}={span.low.text()}..{span.high.text()}"
            for key, span in self.gains.items()
            if span.ticked.isChecked()
        ]
        if not gains:
            raise RigError("Tick at least one gain to search.")
        duration = _number(self.duration, "s", "The length of a run")
        fitted = ["--from-fit"] * self.from_fit.isChecked()
        return [*gains, *self._varied(), *fitted, f"--duration={duration}"]

    def _varied(self) -> list[str]:
        found = []
        for name, span in self.plants.items():
            if not span.ticked.isChecked():
                continue
            if name == "delay":
                low, high = (_number(end, "ms", "The delay") / 1e3 for end in span[1:])
                found.append(f"--vary=sim.delay={low:g}..{high:g}")
                continue
            low, high = (_number(end, "", f"The share of {name}") / 100 for end in span[1:])
            found += [
                f"--vary={key}={low * value:.6g}..{high * value:.6g}"
                for key, value in self._of_the_plant(name).items()
            ]
        return found

    def _of_the_plant(self, name: str) -> dict[str, float]:
        """Each joint's key, where it has a value."""
        found: dict[str, float] = {}
        for n, joint in enumerate(self._bench.plant.joint, 1):
            values = {
                "mass": ("mass", joint.mass),
                "viscous friction": ("friction.viscous", joint.friction.viscous),
                "resistance": ("motor.resistance", joint.motor and joint.motor.resistance),
            }
            key, value = values[name]
            found |= {f"joint.{n}.{key}": value} if value else {}
        return found

    def _section(self, title: str, about: str) -> QGridLayout:
        self._body.addSpacing(6)
        self._body.addWidget(label(title, "section"))
        self._body.addWidget(label(about, "muted", wrap=True))
        self._body.addLayout(grid := QGridLayout())
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(6, 1)
        return grid

    def _add_requirements(self) -> None:
        bench, tables = self._bench, self._bench._resolved()
        about = f"The most that each may be, as it follows the {bench.reference.kind} reference."
        grid = self._section("Requirements", about)
        (table,) = (each for each in Schema(tables, bench).tables if each.path == "requirements")
        self._required: dict[str, Any] = {}
        for k, key in enumerate(key for key in table.keys if key.default is None):
            self.requirements[key.path] = entry = _entry(text_of(value_at(tables, key.path)))
            self._required[key.path] = value_of(entry.text(), "any")
            entry.setToolTip(key.doc)
            _add_quantity(grid, divmod(k, 2), key.path.partition(".")[2], entry, key.unit)
        _add_quantity(grid, (grid.rowCount(), 0), "length of a run", self.duration, "s")
        grid.setColumnMinimumWidth(2, 100)

    def _add_gains(self) -> None:
        grid = self._section(f"Gains of {self.choice.kind}", "Each ticked one is searched.")
        for name, declared in parameters_of(self.choice.law).items():
            if not declared.numeric or np.ndim(self.values.get(name, [[]])) > 1:
                continue
            values = np.atleast_1d(self.values[name]).tolist()
            alike = len(set(values)) == 1
            for place, value in enumerate(values[:1] if alike else values, 1):
                key = name if alike else f"{name}.{place}"
                ends = sorted((value / _SPAN, value * _SPAN)) if value else (0.0, 1.0)
                low, high = np.clip(ends, declared.min, declared.max or np.inf)
                words = f"{units_of(declared, self._bench)}  now {value:g}".strip()
                ticked = bool(value and declared.unit) or (declared.users and bool(value))
                span = _add_span(grid, key, (_rounded(low), _rounded(high)), words, ticked)
                self.gains[f"controller.{key}"] = span

    def _add_plants(self) -> None:
        grid = self._section("Plants", "The gains must do on any plant within the ticked ranges.")
        shares = {"mass": (90, 110), "viscous friction": (50, 150), "resistance": (90, 130)}
        for name, (low, high) in shares.items():
            if self._of_the_plant(name):
                ends, words = (str(low), str(high)), "% of the rig file's"
                self.plants[name] = _add_span(grid, name, ends, words, name == "mass")
        least = self._bench.sim.delay
        ends = f"{1e3 * least:g}", f"{1e3 * (least + self._bench.loop.period):g}"
        self.plants["delay"] = _add_span(grid, "delay", ends, "ms", True)
        if self._bench.uncertainty:
            self._body.addWidget(self.from_fit)


def _add_quantity(
    grid: QGridLayout, place: tuple[int, int], name: str, entry: QLineEdit, unit: str
) -> None:
    read = label(reading(None, unit), "muted")
    entry.textChanged.connect(lambda text: read.setText(reading(value_of(text, "any"), unit)))
    for k, widget in enumerate((label(name), entry, read)):
        grid.addWidget(widget, place[0], 3 * place[1] + k)


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def _add_span(grid: QGridLayout, name: str, ends: tuple[str, str], words: str, on: bool) -> Span:
    span, line = Span(QCheckBox(name), *map(_entry, ends)), grid.rowCount()
    span.ticked.setChecked(on)
    span.ticked.setMinimumWidth(170)
    for place, widget in enumerate((*span[:2], label("to"), span.high, label(words, "muted"))):
        grid.addWidget(widget, line, place)
    return span


def _number(entry: QLineEdit, unit: str, what: str) -> float:
    try:
        return number(entry.text(), unit)
    except ValueError as error:
        raise RigError(f"{what}: {error}") from None
