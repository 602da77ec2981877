"""The Measure page: `rig measure` on one actuator, or on a batch of them."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget

from gui._window.parts import Card, button, column, label, row
from gui._window.project import Project
from gui._window.workspace import Workspace
from gui._workbench.measure_curves import CURVES, LIVE, MESSAGES, Curves
from gui._workbench.measure_setup import MeasureSetup
from gui._workbench.results import Table, Verdict, show_file
from gui._workbench.style import keep_styled
from gui._workbench.task import Task, TaskBar
from rig._child import Message

_READY = "Tick the tests, and press Start. On a port, it says what will move, and asks first."
_PASSED = {"passed": True, "failed": False}
_LINES = 4  # of reasons under the verdict; Messages has them all


class Measure(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._station = workspace, workspace.station
        self.task = Task(self, workspace)
        self.bar = TaskBar(self.task, workspace, self._start)
        self.setup, self.curves, self.verdict = MeasureSetup(), Curves(), Verdict()
        self.words, self.headline = label(wrap=True), label(style="heading", wrap=True)
        self.results, self.units = (
            Table("Result", "Value", "Limit"),
            Table("Serial", "Verdict", "Why"),
        )
        self.scan = QLineEdit(placeholderText="Scan or type the next serial number")
        self.finish = button("Finish the batch", lambda: self._next(None))
        self._files: dict[str, Path] = {}
        self._buttons = {
            "report": button("Datasheet", lambda: show_file(self._files["report"])),
            "batch": button("Batch report", lambda: show_file(self._files["batch"])),
            "rig": button("Open the measured rig", lambda: workspace.open_rig(self._files["rig"])),
        }
        self._batched = self._scanning = self._testing = self._moving = False
        self._problem, self._chosen = "", workspace.target
        self.setup.ports.choose(self._chosen)
        self._lay_out()
        self.scan.returnPressed.connect(lambda: self._next(self.scan.text()))
        self.task.said.connect(self._received)
        self.task.ended.connect(self._ended)
        self._station.adopted.connect(self._adopt)
        self._station.changed.connect(self._update)
        workspace.shown.connect(self._follow_the_bar)
        keep_styled(self, workspace)
        assert self._station.project
        self._adopt(self._station.project)

    def shut_down(self) -> None:
        self.task.shut_down()

    def _lay_out(self) -> None:
        outcome, self._batch = Card(), QWidget()
        self._batch.setLayout(batch := column(self.headline, self.units, spacing=4))
        batch.insertLayout(0, row(self.scan, self.finish))
        for widget, share in (
            (self.verdict, 0),
            (self.words, 0),
            (self.results, 1),
            (self._batch, 1),
        ):
            outcome.body.addWidget(widget, share)
        outcome.body.addLayout(row(None, *self._buttons.values()))
        across = row(self.setup)
        across.addWidget(self.curves, 1)
        across.addWidget(outcome, 1)
        self.setLayout(down := column(self.bar, spacing=6))
        down.addLayout(across, 1)

    def _follow_the_bar(self) -> None:
        if self._workspace.target != self._chosen:
            self._chosen = self._workspace.target
            self.setup.ports.choose(self._chosen)

    def _adopt(self, project: Project) -> None:
        self._project, self._batched, self._files = project, False, {}
        self.setup.show_rig(project)
        self._begin_unit()
        self._testing = False
        self.verdict.say("READY")
        self.bar.say(_READY)
        self._update()

    def _start(self) -> None:
        order, self._chosen = self.setup.order(), self.setup.ports.target
        self._batched, self._files = bool(order["batch"]), {}
        self.curves.messages.clear()
        self.units.show_rows([])
        self.headline.setText("")
        self._begin_unit()
        self.task.start("gui._station.measure", self._chosen, **order)
        if self._batched:
            self._testing = False
            self.verdict.say("READY")

    def _begin_unit(self) -> None:
        """The last unit's verdict must not be taken for this one's."""
        self._testing, self._moving, self._problem = True, False, ""
        self._rows: dict[str, list[Any]] = {}
        self._files = {}
        self.verdict.say("TESTING", "busy")
        self.words.setText("")
        self.results.show_rows([])
        self.setup.clear_statuses()
        self.curves.begin(self._project.bench, max(self.setup.joint.currentIndex(), 0))

    def _next(self, serial: str | None) -> None:
        if self._scanning and (serial is None or serial.strip()):
            self._scanning = False
            self.scan.clear()
            if serial:
                self._begin_unit()
                self.words.setText(serial)
            self.task.answer(serial)
            self._update()

    def _received(self, message: Message) -> None:
        curves = self.curves
        match message:
            case {"kind": "tell" | "error" as kind, "text": text}:
                curves.messages.appendPlainText(text)
                if kind == "error" or text.startswith("Error: "):
                    self._problem = text.removeprefix("Error: ")
            case {"kind": "ask"}:  # what it is about to do stands there
                self._moving = False
                curves.tabs.setCurrentIndex(MESSAGES)
            case {"kind": "live", "rows": [*_, last] as rows} if self._testing:
                if not self._moving:
                    self._moving = True
                    curves.tabs.setCurrentIndex(LIVE)
                curves.show_live(rows)
                self.setup.show_status(last["test"], f"{last['t']:.0f} s")
                self.bar.show_progress(last["number"] / (last["total"] + 1))
            case {"kind": "found", "test": test, "status": status, "results": rows}:
                self.setup.show_status(test, status)
                self._rows |= {each[0]: each for each in rows}
                self._show_results([*self._rows.values()])
            case {"kind": "sheet"}:
                self._show_sheet(message)
            case {"kind": "serial"}:
                self._untested()
                self._scanning = True
                self.bar.say("The motors are off. Fit the next unit, stand clear, and scan it.")
                self._update()
                self.scan.setFocus()
            case {"kind": "batch", "headline": headline, "units": units}:
                self.headline.setText(headline)
                self.units.show_rows(units, [_PASSED.get(unit[1]) for unit in units])
            case {"kind": "report", "path": path}:
                self._files["batch"] = Path(path)

    def _show_results(self, rows: list[list[Any]]) -> None:
        self.results.show_rows([each[:3] for each in rows], [each[3] for each in rows])

    def _show_sheet(self, message: Message) -> None:
        summary, self._testing = message["summary"], False
        self.verdict.say(*_verdict(summary, message["erred"]))
        whose = [f"Unit {summary['serial']}."] * bool(summary["serial"])
        whose += ["These figures are of a simulation, not of hardware."] * summary["simulated"]
        whose += ["These tests have no limits to pass."] * (summary["passed"] is None)
        reasons = summary["failures"] + message["reasons"]
        self.words.setText("\n".join([" ".join(whose), *reasons[:_LINES]]).strip())
        for reason in reasons:
            self.curves.messages.appendPlainText(reason)
        self._show_results(message["results"])
        for test, finding in summary["tests"].items():
            self.setup.show_status(test, finding["status"])
        self.curves.show_curves(message["plots"])
        self.curves.tabs.setCurrentIndex(CURVES if message["plots"] else MESSAGES)
        self._files = {name: Path(summary[name]) for name in ("report", "rig") if name in summary}

    def _untested(self) -> None:
        if self._testing or self._problem:
            self.verdict.say("STOPPED" if self.task.stopped else "NOT TESTED", "open")
            self.words.setText(self._problem)
            self._testing, self._problem = False, ""

    def _ended(self, status: int) -> None:
        if status and not self.task.stopped:
            self._problem = "Its process ended unexpectedly. The watchdog turns the motors off."
        self._untested()
        self._scanning = False
        kept = self._files.get("batch") or self._files.get("report")
        self.bar.show_progress(float(bool(kept)))
        self.bar.say(f"The motors are off. The files are in {kept.parent}." if kept else _READY)
        self._update()

    def _update(self) -> None:
        live = self._station.live
        self.setup.setEnabled(not live)
        self._batch.setVisible(self._batched)
        for widget in (self.scan, self.finish):
            widget.setEnabled(self._scanning)
        self._buttons["batch"].setVisible(self._batched)
        for name, each in self._buttons.items():
            each.setEnabled(name in self._files and not (live and name == "rig"))


def _verdict(summary: dict[str, Any], erred: bool) -> tuple[str, str]:
    if summary["fault"]:
        return "FAULT", "fail"
    if summary["status"] == "stopped":
        return "STOPPED", "open"
    if summary["passed"] is False:
        return "FAIL", "fail"
    if erred:
        return "INCOMPLETE", "open"
    return ("PASS", "pass") if summary["passed"] else ("MEASURED", "")
