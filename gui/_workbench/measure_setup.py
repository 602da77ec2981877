"""What to ask of `rig measure`: where, which joint, which tests, and whose unit it is."""

import time
from typing import Any

from PySide6.QtWidgets import QCheckBox, QFormLayout, QGridLayout, QLineEdit, QWidget

from gui._editor.form import Menu
from gui._window.controls import Ports
from gui._window.joints import joint_name
from gui._window.parts import Card, column, label, named, restyle, scrolling
from gui._window.project import Project
from rig._errors import RigError
from rig._procedures.catalogue import installed, listed_tests

_STATES = {"done": "pass", "fault": "fail", "error": "fail"}


class MeasureSetup(Card):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(260)
        self.ports, self.joint = Ports(), Menu()
        self.operator, self.serial = QLineEdit(), QLineEdit()
        self.batch = QCheckBox("Batch")
        self.batch.setToolTip("Test unit after unit into this folder, and report on them together")
        self.batch_name = QLineEdit(time.strftime("batch-%Y%m%d"))
        self.consent = QCheckBox("A scan arms, without asking")
        self.tests: dict[str, QCheckBox] = {}
        self._states: dict[str, Any] = {}
        self._scroll = scrolling()
        above, below = QFormLayout(), QFormLayout()
        above.addRow("On", self.ports)
        above.addRow("Joint", self.joint)
        below.addRow("Operator", self.operator)
        below.addRow("Serial", self.serial)
        below.addRow(self.batch, self.batch_name)
        below.addRow(self.consent)
        self.body.addLayout(above)
        self.body.addWidget(self._scroll, 1)
        self.body.addLayout(below)
        for each in (self.batch_name, self.consent):
            each.setEnabled(False)
            self.batch.toggled.connect(each.setEnabled)
        self.batch.toggled.connect(self.serial.setDisabled)

    def show_rig(self, project: Project) -> None:
        self._project, bench = project, project.bench
        self.joint.clear()
        self.joint.addItems([joint_name(bench, j + 1) for j in range(len(bench.joint))])
        self.joint.setCurrentIndex(bench.measure.joint - 1)
        known, listed = installed(), bench.measure.tests or ()
        own = [name for name in listed if ".py" in name]
        try:
            ticked = [*listed_tests(bench), *own]
        except RigError:  # the Edit page says what is wrong with measure.tests
            ticked = []
        self.tests, self._states = {}, {}
        inner = named(QWidget(), "bare")
        inner.setLayout(body := column(spacing=3))
        groups = {
            "Tests": [*(name for name in known if not known[name]._loaded), *own],
            "Dynamometer": [name for name in known if known[name]._loaded],
        }
        for title, names in [*groups.items()][:: -1 if bench.load_motor else 1]:
            body.addSpacing(6)
            body.addWidget(label(title, "heading"))
            if title == "Dynamometer" and not bench.load_motor:
                body.addWidget(label("Most of these need a load motor.", "muted"))
            body.addLayout(grid := QGridLayout())
            grid.setVerticalSpacing(2)
            for name in names:
                self.tests[name] = box = QCheckBox(name)
                box.setChecked(name in ticked)
                box.setToolTip(known[name].moves if name in known else "")
                self._states[name] = state = label(style="finding")
                grid.addWidget(box, line := grid.rowCount(), 0)
                grid.addWidget(state, line, 1)
        body.addStretch(1)
        self._scroll.setWidget(inner)

    def order(self) -> dict[str, Any]:
        project, batch = self._project, self.batch.isChecked()
        tests = [name for name, box in self.tests.items() if box.isChecked()]
        if not tests:
            raise RigError("Tick at least one test.")
        if batch and not self.batch_name.text().strip():
            raise RigError("Give the batch a name, which is that of its folder.")
        joint = self.joint.currentIndex() + 1
        other = {"measure.joint": joint} if joint != project.bench.measure.joint else {}
        return {
            "path": str(project.path),
            "changes": project.changes | other,
            "folder": str(project.folder),
            "tests": [
                str(project.bench._locate(name)) if ".py" in name else name for name in tests
            ],
            "operator": self.operator.text(),
            "serial": self.serial.text(),
            "batch": self.batch_name.text().strip() * batch,
            "consent": batch and self.consent.isChecked(),
        }

    def show_status(self, test: str, status: str) -> None:
        if state := self._states.get(test):
            state.setText(status)
            restyle(state, "state", _STATES.get(status, ""))

    def clear_statuses(self) -> None:
        for test in self._states:
            self.show_status(test, "")
