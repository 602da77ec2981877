"""Opening the window from a command, and what the command learns when it closes."""

import gc
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QSize, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from gui._window.project import Project
from gui._window.stage import PLANT, Stage, Target
from gui._window.window import Window
from rig._errors import RigError
from rig._file.output import new_file
from rig._platform import give_way, on_ending_signals
from rig._safety.faults import Fault


@dataclass
class Launch:
    """What to open. With a `duration` or a `screenshot`, the window closes by itself."""

    project: Project | None = None
    target: Target = PLANT
    logs: Sequence[Path] = ()
    arm: bool = False  # heeded only if the device is simulated
    duration: float | None = None
    screenshot: Path | None = None
    rehearse: bool = True
    tell: Callable[[str], None] = lambda _: None  # how far connecting has come, and then ""
    # How it went.
    summary: dict[str, Any] | None = field(default=None, init=False)
    fault: Fault | None = field(default=None, init=False)


def application() -> QApplication:
    found = QApplication.instance()
    made = found if isinstance(found, QApplication) else QApplication(["torquebench"])
    made.setStyle("Fusion")
    sys.setswitchinterval(0.0005)  # a frame waits for a busy thread at each call into Python
    give_way()
    gc.freeze()  # or a full collection would walk numba and Qt, and drop frames
    return made


def show(launch: Launch) -> None:
    """Returns when the window closes. If nobody is there to read a problem, it is raised."""
    app = application()
    settings = QSettings(
        QSettings.Format.IniFormat, QSettings.Scope.UserScope, "torquebench", "window"
    )
    window = Window(None if launch.screenshot else settings)
    if launch.screenshot:
        window.resize(window.screen().size().expandedTo(QSize(1366, 768)))
    window.station.rehearse = launch.rehearse
    script = _Script(window, launch)
    station = window.station
    station.changed.connect(
        lambda: launch.tell(station.doing * (station.stage is Stage.CONNECTING))
    )
    window.show()
    if launch.project:
        window.use(launch.project, launch.target)
    elif not launch.logs:
        window.show_start()
    window.files.open_runs(launch.logs)
    with on_ending_signals(lambda: QTimer.singleShot(0, window.close)):
        app.exec()
    window.close()
    launch.summary, launch.fault = window.station.summary, window.station.fault
    if script.problem:
        raise RigError(script.problem)


def _save_picture(picture: QImage, path: Path) -> None:
    with new_file(path, overwrite=True) as draft:
        if not picture.save(str(draft), "PNG"):  # type: ignore[call-overload]
            raise RigError(f"Cannot write {path}. Choose another place.")


class _Script:
    """What the window does by itself: arm a simulation, take the picture, and close."""

    def __init__(self, window: Window, launch: Launch) -> None:
        self._window, self._launch = window, launch
        self._to_arm, self._settled = launch.arm, 0
        self.problem = ""
        window.clock.timeout.connect(self._step)
        if launch.screenshot or launch.duration:
            window.station.problem.connect(self._fail)
            window.jobs.failed.connect(self._fail)

    def _fail(self, text: str) -> None:
        self.problem = text
        QTimer.singleShot(0, self._window.close)

    def _step(self) -> None:
        window, launch, station = self._window, self._launch, self._window.station
        if self._to_arm and station.stage is Stage.READY:
            self._to_arm = False
            if station.device["simulated"]:
                station.arm(None if launch.screenshot else launch.duration)
        if not launch.screenshot:
            if launch.duration and station.summary:
                window.close()
            return
        ripe = station.stage is Stage.ARMED and window.panels.timeline.last >= (
            launch.duration or 0
        )
        if not window.jobs.running and (ripe or station.stage in (Stage.READY, Stage.OFFLINE)):
            self._settled += 1
        if self._settled > 10 and not self.problem:  # frames, for the layout and the readouts
            try:
                _save_picture(window.grab().toImage(), launch.screenshot)
            except RigError as error:
                self.problem = str(error)
            window.close()
