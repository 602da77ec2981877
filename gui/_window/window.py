"""The window: its parts put together, its frame clock, and what it remembers."""

import contextlib
import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QBoxLayout, QMainWindow, QStackedWidget, QWidget

from gui._window.banner import Banner
from gui._window.controls import Controls, StopKeys
from gui._window.files import Files
from gui._window.health import Health
from gui._window.menus import Option, build_menus
from gui._window.model import ModelProcess
from gui._window.panels import Panels
from gui._window.parts import column
from gui._window.process import Jobs
from gui._window.project import Project
from gui._window.stage import Stage, Target
from gui._window.start import StartPage
from gui._window.station import Station
from gui._window.theme import choose_theme, palette, style_sheet
from gui._window.tuner import Tuner
from gui._window.words import choose_units
from gui._window.workspace import RUN, Workspace
from rig._file.warnings import warnings_for
from rig._platform import leaving_a_core
from rig._safety.faults import Fault

FRAME = 30  # ms
_HEALTH_EVERY = 0.25  # s
_UNITS = {"si": "SI", "degrees": "Degrees and rpm"}
_THEMES = {"system": "System", "light": "Light", "dark": "Dark"}


class Window(QMainWindow):
    def __init__(self, settings: QSettings | None = None) -> None:
        """Without `settings`, the layout is neither recalled nor kept."""
        super().__init__()
        self.setWindowTitle("torquebench")
        self._settings = settings
        self.theme_name = str(settings.value("theme", "system")) if settings else "system"
        self.units = str(settings.value("units", "si")) if settings else "si"
        choose_units(self.units)
        self._apply_theme()
        self.station, self.jobs = Station(self), Jobs(self)
        self._model = ModelProcess(self.station)
        self.tuner = Tuner(self.station, self._model)
        self.controls, self.panels = Controls(self.station), Panels(self.station, self.tuner)
        self.alarm, self.banner = Banner(), Banner()  # a fault stays, whatever else is said
        self.files = Files(
            self.station, self.tuner, self.jobs, self.panels, self.banner, self.controls.ports
        )
        self.health = Health(self.station, self.jobs)
        self.setStatusBar(self.health)
        self.setCentralWidget(centre := QWidget())
        centre.setLayout(layout := column(self.controls, spacing=6))
        layout.setContentsMargins(8, 4, 8, 0)
        recent: Any = settings.value("recent", [], list) if settings else []
        self.start = StartPage(self.files, self.jobs, recent)
        self.workspace = Workspace(
            self.station, self.jobs, self.files, self.controls.ports, self.banner, self.panels
        )
        self._pages = QStackedWidget()
        for page in (self.workspace.view, self.start):
            self._pages.addWidget(page)
        layout.addWidget(self._pages, 1)
        self._leave_start()
        room = self.screen().availableSize()
        self.resize(min(1500, room.width()), min(900, room.height()))
        self._recall()
        parts = self.station, self.files, self.panels, self.banner
        options = (
            Option("&Units", _UNITS, self.units, self.set_units),
            Option("C&olours", _THEMES, self.theme_name, self.set_theme),
        )
        build_menus(self.menuBar(), *parts, options)
        self.panels.show_runs()
        centre.setFocus()

        self._fault: Fault | None = None
        self._asking = self._sure = False
        self._while_armed = contextlib.ExitStack()
        self.station.changed.connect(self._station_changed)
        self.station.began.connect(self.banner.hide)
        self.station.problem.connect(self.banner.complain)
        self.station.asked.connect(self._ask)
        self.station.refused.connect(self._offer_override)
        self.jobs.failed.connect(self.banner.complain)
        self.files.start_wanted.connect(self.show_start)
        self.start.back.clicked.connect(self._leave_start)
        self.workspace.shown.connect(self._place_messages)
        self.files.rig_opened.connect(self.use)
        self.files.run_opened.connect(self._show_run)
        self.panels.tuning.save_wanted.connect(self.files.save_rig)
        self.files.rig_saved.connect(self._saved)
        self.panels.runs.changed.connect(self._runs_changed)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._restyle)
        self._keys = StopKeys(self.station)
        _application().installEventFilter(self._keys)
        self._framed = self._checked = time.monotonic()
        self.clock = QTimer(self, interval=FRAME, timerType=Qt.TimerType.PreciseTimer)
        self.clock.timeout.connect(self.frame)
        self.clock.start()

    def use(self, project: Project, target: Target | None) -> None:
        """Make this the window's rig, and connect to `target`. Nothing moves."""
        self.banner.hide()
        self.setWindowTitle(f"{project.path.name} – torquebench")
        self._leave_start()
        if not project.is_preset:
            self.start.remember(project.path)
        self.station.adopt(project)
        gc.collect()
        gc.freeze()  # what opening it has imported: a full collection in a run would drop frames
        if warnings := warnings_for(project.bench):
            self.banner.complain("\n".join(warnings))
        if target:
            self.controls.ports.choose(target)
            self.station.connect_rig(target)

    def show_start(self) -> None:
        self.start.back.setVisible(bool(self.station.project or self.panels.runs.shown))
        self.start.refresh()
        self._pages.setCurrentWidget(self.start)
        self._place_messages()

    def _leave_start(self) -> None:
        self._pages.setCurrentWidget(self.workspace.view)
        self._place_messages()

    def _show_run(self) -> None:
        if self._pages.currentWidget() is self.start:
            self._leave_start()
        self.workspace.show(RUN)

    def _place_messages(self) -> None:
        """Over the charts, or under another page, so that they move no field or button."""
        holder: QBoxLayout = self.workspace.body
        if self._pages.currentWidget() is self.start:
            holder = self.start.body
        elif self.workspace.current is self.panels:
            holder = self.panels.scope.messages
        for banner in (self.alarm, self.banner):
            hidden = banner.isHidden()
            holder.addWidget(banner)
            banner.setHidden(hidden)

    def frame(self) -> None:
        now = time.monotonic()
        elapsed, self._framed = now - self._framed, now
        self.station.poll()
        self.panels.frame(elapsed)
        if now - self._checked > _HEALTH_EVERY:
            self._checked = now
            self.health.refresh()

    def set_theme(self, name: str) -> None:
        self.theme_name = name
        self._restyle()

    def set_units(self, name: str) -> None:
        self.units = name
        choose_units(name)
        self.panels.show_runs(afresh=True)
        self.workspace.restyled.emit()

    def close(self) -> bool:
        """Without asking, as a signal or a timed run needs. The user's own close may ask."""
        self._sure = True
        return super().close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.station.stop()
        if not self._sure and (unsaved := self.workspace.unsaved()):
            text = f"Your edits to {', '.join(path.name for path in unsaved)} are not saved."
            back = "Back to them", lambda: self.workspace.show("Edit")
            self.banner.say("problem", "", text, back, ("Close anyway", self.close))
            event.ignore()
            return
        self.workspace.shut_down()
        self.station.disconnect_rig()
        self._model.close()
        self._while_armed.close()
        self.clock.stop()
        _application().removeEventFilter(self._keys)
        self._remember()

    def _ask(self, question: str) -> None:
        self._asking = True
        answers = ("Go ahead", self.station.agree), ("Cancel", self.station.stop)
        question, _, warnings = question.partition("\n")
        self.banner.say("problem", question, warnings, *answers)

    def _offer_override(self, reason: str, go_ahead: Callable[[], object]) -> None:
        self.banner.say(
            "problem", "", reason, ("Do it anyway", go_ahead), ("Dismiss", lambda: None)
        )

    def _station_changed(self) -> None:
        self._while_armed.close()
        if self.station.stage is Stage.ARMED:
            self._while_armed.enter_context(leaving_a_core())
        if self.station.stage is Stage.ARMING:
            self._show_run()
        if self._asking and self.station.stage is not Stage.ARMING:
            self._asking = False
            self.banner.hide()
        if (fault := self.station.fault) is not self._fault:
            self._fault = fault
            self.alarm.hide()
            if fault:
                clear = "Clear fault", self.station.clear_fault
                again = "Reconnect", self.station.reconnect
                self.alarm.say_fault(fault, again if self.station.lost else clear)

    def _saved(self, path: Path) -> None:
        self.start.remember(path)
        self.setWindowTitle(f"{path.name} – torquebench")

    def _runs_changed(self) -> None:
        runs = self.panels.runs.shown
        self.controls.show_recorded(runs[0].simulated if runs else None)
        if self.station.project is None:
            self.setWindowTitle(f"{runs[0].name} – torquebench" if runs else "torquebench")

    def _apply_theme(self) -> None:
        choose_theme(self.theme_name)
        _application().setPalette(palette())
        self.setStyleSheet(style_sheet())

    def _restyle(self) -> None:
        self._apply_theme()
        self.panels.runs.list_again()
        self.panels.show_runs(afresh=True)
        self.workspace.restyled.emit()
        if self.start.isVisible():
            self.start.refresh()

    def _recall(self) -> None:
        if not (settings := self._settings) or not settings.contains("geometry"):
            return
        panels, scope = self.panels, self.panels.scope
        self.restoreGeometry(settings.value("geometry"))
        for splitter in (panels, panels.left, panels.right):
            sizes: Any = settings.value(f"{splitter.objectName()}/sizes", b"")
            splitter.restoreState(sizes)
            if settings.value(f"{splitter.objectName()}/hidden", False, bool):
                splitter.hide()
        scope.finder.picked = [str(name) for name in settings.value("signals", [], list)]  # type: ignore[attr-defined]
        scope.tabs.setCurrentIndex(settings.value("page", 0, int))  # type: ignore[arg-type]

    def _remember(self) -> None:
        if settings := self._settings:
            panels = self.panels
            settings.setValue("geometry", self.saveGeometry())
            for splitter in (panels, panels.left, panels.right):
                settings.setValue(f"{splitter.objectName()}/sizes", splitter.saveState())
                settings.setValue(f"{splitter.objectName()}/hidden", splitter.isHidden())
            settings.setValue("signals", panels.scope.finder.picked)
            settings.setValue("page", panels.scope.tabs.currentIndex())
            settings.setValue("units", self.units)
            settings.setValue("recent", self.start.recent)
            settings.setValue("theme", self.theme_name)


def _application() -> QApplication:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return application
