"""Opening rigs, runs and controllers, and saving the rig."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from gui._station.catalogue import Choice, defined_in
from gui._window.banner import Banner
from gui._window.controls import Ports
from gui._window.dialogs import LOGS, RIGS, ask_new, ask_path
from gui._window.exports import Exports
from gui._window.panels import Panels
from gui._window.process import Jobs
from gui._window.project import Project
from gui._window.recording import Recording
from gui._window.run_table import RunTable
from gui._window.runs import MOST_RUNS
from gui._window.stage import PLANT, Target
from gui._window.station import Station
from gui._window.tuner import Tuner
from rig._file.urdf_rig import is_urdf


class Files(QObject):
    rig_opened = Signal(object, object)  # its Project, and the Target to connect to
    rig_saved = Signal(object)  # its path
    run_opened = Signal()
    start_wanted = Signal()

    def __init__(
        self,
        station: Station,
        tuner: Tuner,
        jobs: Jobs,
        panels: Panels,
        banner: Banner,
        ports: Ports,
    ) -> None:
        super().__init__(station)
        self._station, self._tuner, self._jobs = station, tuner, jobs
        self._panels, self._banner, self._ports = panels, banner, ports
        self.exports = Exports(jobs, panels, banner)
        panels.runs.table_wanted.connect(self.list_runs)

    @property
    def _window(self) -> QWidget:
        return self._panels.window()

    def open_rig(
        self, path: Path, changes: Mapping[str, Any] | None = None, target: Target | None = PLANT
    ) -> None:
        station = self._station
        folder = station.project.folder if station.project else Path("runs")

        def opened(project: Project) -> None:
            if station.live:
                self._banner.complain("The motors are on. Stop them before opening a rig file.")
            else:
                self.rig_opened.emit(project, target)

        if all(text != f"Opening {path}" for text, _ in self._jobs.running.values()):
            self._jobs.start(f"Opening {path}", lambda _: Project(path, changes, folder), opened)

    def ask_rig(self) -> None:
        ask_path(self._window, "Open a rig file", RIGS, lambda paths: self.open_rig(paths[0]))

    def ask_runs(self) -> None:
        ask_path(self._window, "Open runs", LOGS, self.open_runs)

    def reload_rig(self) -> None:
        """To take up edits to the rig file or the controller."""
        if project := self._station.project:
            self.open_rig(project.path, project.changes, self.safe_target)

    def save_rig(self) -> None:
        project = self._station.project
        if project is None:
            return
        if project.is_preset or is_urdf(project.path):
            ask_new(
                self._banner, "Save the rig as", "Rig files (*.toml)", "rig.toml", self._save_rig
            )
        else:
            self._banner.attempt(lambda: self._save_rig(project.path, True))

    def _save_rig(self, path: Path, overwrite: bool) -> None:
        assert self._station.project
        self._station.project.save(path, overwrite)
        self._station.changed.emit()
        self.rig_saved.emit(path)
        self._banner.say("note", "", f"Saved the controller in {path}.")

    def open_runs(self, paths: Sequence[Path]) -> None:
        """One after another, so that they are numbered in the order given."""
        if not paths:
            return
        panels = self._panels
        if len(panels.runs.shown) >= MOST_RUNS:
            self._banner.complain(f"At most {MOST_RUNS} runs can be compared. Close one first.")
            return

        def opened(run: Recording) -> None:
            panels.runs.add(run)
            self.run_opened.emit()
            if not self._station.live:
                panels.timeline.show_all()
                panels.timeline.seek(panels.runs.shown[0].end)
            if run.fault and len(panels.runs.shown) == 1:
                self._banner.say_fault(run.fault)
            elif run.warnings:
                self._banner.complain("\n".join(run.warnings))
            if run.damage:
                self._banner.complain(run.damage)

        self._jobs.start(
            f"Opening {paths[0].name}",
            lambda progress: Recording.open(paths[0], progress),
            opened,
            lambda: self.open_runs(paths[1:]),
        )

    def list_runs(self) -> RunTable:
        project, shown = self._station.project, self._panels.runs.shown
        beside = shown[0].path.parent if shown and shown[0].path else Path("runs")
        for old in self._window.findChildren(RunTable):
            old.hide()
        table = RunTable(self._window, self._jobs, project.folder if project else beside)
        table.open_wanted.connect(self._open_others)
        table.report_wanted.connect(self.exports.ask_report)
        table.renamed.connect(self._panels.runs.list_again)
        table.show()
        return table

    def _open_others(self, paths: list[Path]) -> None:
        shown = {run.path.resolve() for run in self._panels.runs.shown if run.path}
        self.open_runs([path for path in paths if path.resolve() not in shown])

    def ask_controllers(self) -> None:
        kinds = "Python files (*.py)"
        ask_path(
            self._window, "Add controllers", kinds, lambda paths: self.add_controllers(paths[0])
        )

    def add_controllers(self, path: Path) -> None:
        station, project = self._station, self._station.project

        def found(new: list[Choice]) -> None:
            if project is not station.project or project is None:
                return
            if station.live:
                self._banner.complain("The motors are on. Stop them before adding a controller.")
                return
            kinds = {choice.kind for choice in new}
            project.choices = [old for old in project.choices if old.kind not in kinds] + new
            self._tuner.apply(new[0], new[0].values)

        if project:
            self._jobs.start(
                f"Loading {path.name}", lambda _: defined_in(project.bench, path), found
            )

    @property
    def safe_target(self) -> Target | None:
        """What is chosen, unless it is a port: those are never opened unasked."""
        target = self._ports.target
        return None if target.kind == "port" else target
