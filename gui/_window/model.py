"""The window's end of the model's process, which predicts the shadow and checks changes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QObject

from gui._station.catalogue import pack
from gui._window.process import ChildProcess
from gui._window.project import Project
from gui._window.stage import TWIN, Stage
from gui._window.station import Station
from rig._child import Message


class ModelProcess(QObject):
    def __init__(self, station: Station) -> None:
        super().__init__(station)
        self._station = station
        self._process: ChildProcess | None = None
        self._unsent: Project | None = None
        self._runs = self._checks = 0  # so far: answers about earlier ones are dropped
        self._then: Callable[[Message], None] | None = None
        station.adopted.connect(self._load)
        station.changed.connect(self._send_rig)
        station.began.connect(self._follow)
        station.changed.connect(self._drop_stale_check)

    @property
    def checking(self) -> bool:
        return self._then is not None

    def check(self, then: Callable[[Message], None], **change: Any) -> None:
        """`then` is handed the verdict, unless the run ends or another check is asked for."""
        if self._process is None:
            then({"error": "The change cannot be checked. Stop, and reload the rig file."})
        else:
            self._checks, self._then = self._checks + 1, then
            self._process.send("check", number=self._checks, **change)
            self._station.changed.emit()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.dismiss(timeout=0.2)

    def _load(self, project: Project) -> None:
        if self._process is None:
            self._process = ChildProcess(self, "gui._station.model")
            self._process.said.connect(self._received)
            self._process.died.connect(self._died)
        self._unsent = project

    def _send_rig(self) -> None:
        """Not while a twin starts, or both would compile the same plant."""
        station = self._station
        starting = station.stage is Stage.CONNECTING and station.target == TWIN
        if self._process and self._unsent and not (starting or station.stage is Stage.OFFLINE):
            self._process.send("rig", rig=pack(self._unsent.bench))
            self._unsent = None

    def _follow(self) -> None:
        self._runs += 1
        if self._process and (run := self._station.run):
            self._process.send("follow", name=run.feed_name, run=self._runs)

    def _drop_stale_check(self) -> None:
        if self._station.stage is not Stage.ARMED:
            self._then = None

    def _received(self, message: Message) -> None:
        if message["kind"] == "shadow":
            if (run := self._station.run) and message["run"] == self._runs:
                run.recording.append_shadow(np.array(message["rows"]))
        elif (then := self._then) and message["number"] == self._checks:
            self._then = None
            self._station.changed.emit()
            then(message)

    def _died(self) -> None:
        self._process = self._then = None
        self._station.changed.emit()
        self._station.problem.emit(
            "The model's process ended, so there is no shadow. Reload the rig file."
        )
