"""The window's pages, with a tab for each, and all that a page is given to work with."""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from gui._window.banner import Banner
from gui._window.controls import Ports
from gui._window.files import Files
from gui._window.parts import column, unfocused
from gui._window.process import Jobs
from gui._window.stage import Target
from gui._window.station import Station

RUN = "Run"
# Each page beside Run, by its title: a QWidget that is made from the Workspace when first wanted.
PAGES = {
    "Edit": "gui._editor.page:Editor",
    "Bring up": "gui._workbench.bring_up:BringUp",
    "Measure": "gui._workbench.measure:Measure",
    "Fit": "gui._workbench.fit:Fit",
    "Tune": "gui._workbench.tune:Tune",
}


class Workspace(QObject):
    restyled = Signal()  # the colours or the display units have changed
    shown = Signal(object)  # the page that has come into view

    def __init__(
        self, station: Station, jobs: Jobs, files: Files, ports: Ports, banner: Banner, run: QWidget
    ) -> None:
        super().__init__(station)
        self.station, self.jobs, self.banner = station, jobs, banner
        self._files, self._ports = files, ports
        self._titles, self._made = [RUN, *PAGES], {RUN: run}
        self.tabs = unfocused(QTabBar(drawBase=False, expanding=False))
        for title in self._titles:
            self.tabs.addTab(title)
        self._stack = QStackedWidget()
        self._stack.addWidget(run)
        self.body = column(self.tabs, spacing=4)
        self.body.addWidget(self._stack, 1)
        self.view = QWidget()
        self.view.setLayout(self.body)
        self.tabs.currentChanged.connect(
            lambda k: banner.attempt(lambda: self._turn_to(self.page(self._titles[k])))
        )
        station.changed.connect(self._update)
        self._update()

    @property
    def target(self) -> Target:
        """What the bar says to connect to."""
        return self._ports.target

    @property
    def current(self) -> QWidget:
        return self.page(self._titles[self.tabs.currentIndex()])

    def choose(self, target: Target) -> None:
        self._ports.choose(target)

    def open_rig(self, path: Path, changes: Mapping[str, Any] | None = None) -> None:
        """The page in view stays. The station says `adopted` once the rig is open."""
        self._files.open_rig(path, changes, self._files.safe_target)

    def reload_rig(self) -> None:
        self._files.reload_rig()

    def open_runs(self, paths: Sequence[Path]) -> None:
        self._files.open_runs(paths)

    def page(self, title: str) -> QWidget:
        if title not in self._made:
            self._made[title] = pkgutil.resolve_name(PAGES[title])(self)
            self._stack.addWidget(self._made[title])
        return self._made[title]

    def show(self, title: str) -> None:
        self.tabs.setCurrentIndex(self._titles.index(title))

    def unsaved(self) -> list[Path]:
        return [path for page in self._made.values() for path in getattr(page, "unsaved", list)()]

    def shut_down(self) -> None:
        for page in self._made.values():
            getattr(page, "shut_down", lambda: None)()

    def _turn_to(self, page: QWidget) -> None:
        self._stack.setCurrentWidget(page)
        self.shown.emit(page)

    def _update(self) -> None:
        """Making a page is slow enough to miss the motors' heartbeat."""
        self.tabs.setVisible(bool(PAGES and self.station.project))
        for k, title in enumerate(self._titles):
            self.tabs.setTabEnabled(k, title in self._made or not self.station.live)
