"""Writing out what the window shows: as a figure, as data, or as a report."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QFileDialog, QGridLayout

from gui._window.banner import Banner
from gui._window.dialogs import ask_new
from gui._window.figures import save_figure
from gui._window.panels import Panels
from gui._window.process import Jobs
from gui._window.words import display_unit
from rig._errors import RigError
from rig._log.export import export
from rig._log.reader import Progress, read_log
from rig._log.run import Header, Run


class Exports:
    def __init__(self, jobs: Jobs, panels: Panels, banner: Banner) -> None:
        self._jobs, self._panels, self._banner = jobs, panels, banner
        self._with_units = False  # as last chosen

    def ask_figure(self) -> None:
        kinds = "Figures (*.png *.svg)"
        ask_new(self._banner, "Export the charts", kinds, f"{self._stem}.png", self.figure)

    def ask_data(self) -> QFileDialog:
        def write(path: Path, overwrite: bool) -> None:
            self.data(path, overwrite, self._with_units)

        kinds = "Data (*.csv *.mat *.npz)"
        dialog = ask_new(self._banner, "Export the time in view", kinds, f"{self._stem}.csv", write)
        box = QCheckBox("Use the window's units, and name them in a CSV's header: q1 [deg]")
        box.setChecked(self._with_units)
        box.toggled.connect(lambda on: setattr(self, "_with_units", on))
        if isinstance(grid := dialog.layout(), QGridLayout):
            grid.addWidget(box, grid.rowCount(), 1)
        return dialog

    def ask_report(self, logs: Sequence[Path] = ()) -> None:
        """Of these logs, or else of the runs in view."""
        logs = logs or [run.path for run in self._panels.runs.shown if run.path]
        if not logs or self._panels.runs.armed:
            self._banner.complain("A report is of runs that have ended. Stop, or open one.")
        else:
            name, write = f"{logs[0].stem}.html", partial(self.report, logs)
            ask_new(self._banner, "Make a report", "Reports (*.html)", name, write)

    def figure(self, path: Path, overwrite: bool = False) -> None:
        if not (charts := self._panels.scope.as_axes()):
            raise RigError("This page has no chart to export. Arm, or open a recorded run.")
        self._write(path, lambda _: save_figure(charts, path, overwrite))

    def data(self, path: Path, overwrite: bool = False, with_units: bool = False) -> None:
        """The first run's channels: between the cursors, or else over the time in view."""
        line = self._panels.timeline
        if not self._panels.shown:
            raise RigError("There is no run to export. Arm, or open a recorded one.")
        first = self._panels.shown[0]
        excerpt, unused = (
            first.excerpt(*sorted(line.cursors or (line.start, line.end))),
            first.unused_signals(),
        )
        columns = [k for k, c in enumerate(first.header.channels) if c.name not in unused]
        channels, factors = [], []
        for channel in (first.header.channels[k] for k in columns):
            factor, unit = display_unit(channel.unit) if with_units else (1.0, channel.unit)
            named = with_units and unit and path.suffix.lower() == ".csv"
            channels.append(
                channel._replace(name=channel.name + f" [{unit}]" * bool(named), unit=unit)
            )
            factors.append(factor)
        header = Header(tuple(channels), first.header.rig, first.header.info)

        def write(progress: Progress) -> None:
            export(
                Run(header, excerpt()._data[:, columns] * factors, []), path, overwrite, progress
            )

        self._write(path, write)

    def report(self, logs: Sequence[Path], path: Path, overwrite: bool = False) -> None:
        def write(_: Progress) -> None:
            from gui._report.logs import write_report

            write_report(path, [read_log(log) for log in logs], overwrite)

        self._write(path, write)

    def _write(self, path: Path, work: Callable[[Progress], object]) -> None:
        def done(_: object) -> None:
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path.resolve()))
            self._banner.say(
                "note", "", f"Saved {path}.", ("Open it", show), ("Dismiss", lambda: None)
            )

        self._jobs.start(f"Writing {path.name}", work, done)

    @property
    def _stem(self) -> str:
        runs = self._panels.shown
        return runs[0].name if runs else "rig"
