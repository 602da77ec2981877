"""The rig as the operator commands it: connect, arm, tune, stop. The loop is another process."""

import time
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from gui._station.catalogue import Choice, pack
from gui._station.pipe import Message
from gui._window.process import Helper
from gui._window.project import Project
from gui._window.recording import Recording
from rig._errors import RigError
from rig._log.feed import Feed, FeedReader
from rig._safety.faults import Fault

_STALE = 0.3  # s without a sample
_INSIST = 0.5  # s after a stop that is not heeded: a signal breaks out of a stuck controller
_KILL = 4.0  # s after it; by then the device's watchdog has long turned the motors off


class Stage(Enum):
    OFFLINE = "Not connected"
    CONNECTING = "Connecting"
    READY = "Motors off"
    ARMING = "Arming"
    ARMED = "Armed"
    STOPPING = "Stopping"


class Target(NamedTuple):
    kind: str  # "plant", in the loop's process; "twin", behind a serial port; or "port"
    port: str | None = None


PLANT, TWIN = Target("plant"), Target("twin")


class Station(QObject):
    changed = Signal()  # the stage, the fault or the controller in charge
    began = Signal(object)  # with the run's Recording
    ended = Signal()
    problem = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.stage = Stage.OFFLINE
        self.project: Project | None = None
        self.device: Message = {}  # as the host described it
        self.fault: Fault | None = None  # latched until cleared
        self.summary: dict[str, Any] | None = None  # of the last run
        self.recording: Recording | None = None
        self.missed = 0
        self._host: Helper | None = None
        self._adviser: Helper | None = None
        self._feed: Feed | None = None
        self._runs = 0

    @property
    def live(self) -> bool:
        """Whether the motors may be on."""
        return self.stage in (Stage.ARMING, Stage.ARMED, Stage.STOPPING)

    @property
    def silence(self) -> float:
        """s since the last sample of a run, once that is long enough to matter; otherwise 0."""
        if self._feed is None or self.recording is None:
            return 0.0
        waited = time.monotonic() - self._heard
        return waited if waited > max(_STALE, 3 * self.recording.bench.loop.period) else 0.0

    def adopt(self, project: Project) -> None:
        self.disconnect_rig()
        self.project, self.fault = project, None
        if self._adviser is None:
            self._adviser = Helper(self, "gui._station.adviser")
            self._adviser.said.connect(self._advised)
        self._adviser.send("rig", rig=pack(project.bench))
        self.changed.emit()

    def connect_rig(self, target: Target) -> None:
        if self.project is None or self.stage is not Stage.OFFLINE:
            return
        self._host = host = Helper(self, "gui._station.host")
        host.said.connect(self._told)
        host.died.connect(self._host_died)
        tables = [choice.table for choice in self.project.choices]
        rig = pack(self.project.bench)
        host.send("connect", rig=rig, target=target.kind, port=target.port, controllers=tables)
        self.fault = None
        self._enter(Stage.CONNECTING)

    def disconnect_rig(self) -> None:
        """Stops first, and waits for the log to be closed."""
        self.stop()
        while self.live and self._host:
            self._host.process.waitForReadyRead(50)
            self.poll()
        if host := self._host:
            self._host = None
            host.dismiss(patience=0.2 if self.stage is Stage.CONNECTING else 3.0)
        self.device = {}
        self._enter(Stage.OFFLINE)

    def close(self) -> None:
        self.disconnect_rig()
        if adviser := self._adviser:
            self._adviser = None
            adviser.dismiss(patience=0.2)

    def usable(self, choice: Choice) -> bool:
        return choice.kind not in self.device.get("refused", ())

    def arm(self, duration: float | None = None) -> None:
        if not (self.stage is Stage.READY and self.project and self._host) or self.fault:
            return
        active = self.project.active
        others = [c for c in self.project.choices if c is not active and self.usable(c)]
        self._armed_with = [active, *others]
        tables = [choice.table for choice in self._armed_with]
        self._host.send("arm", controllers=tables, duration=duration, folder=self.project.folder)
        self._enter(Stage.ARMING)

    def stop(self) -> None:
        self._request(kind="stop")
        if self.stage in (Stage.ARMING, Stage.ARMED):
            self._stopped, self._insisted = time.monotonic(), False
            self._enter(Stage.STOPPING)

    def clear_fault(self) -> None:
        self.fault = None
        self.changed.emit()

    def park(self) -> None:
        self._request(kind="park")

    def aim(self, position: Sequence[float]) -> None:
        self._request(kind="target", position=position)

    def push(self, torque: Sequence[float]) -> None:
        self._request(kind="push", torque=torque)

    def apply(self, choice: Choice, values: dict[str, Any]) -> None:
        """Put a controller in charge, with these checked values."""
        assert self.project
        if self._feed and choice is not self.project.active:
            self._request(kind="switch", to=self._armed_with.index(choice), values=values)
        elif changes := {k: v for k, v in values.items() if v != choice.values.get(k)}:
            self._request(kind="tune", values=changes)
        choice.values, self.project.active = values, choice
        self.changed.emit()

    def poll(self) -> None:
        """Call this from the event loop, at each frame: without it, the motors go off."""
        if self._feed:
            self._feed.operator_beat[0] += 1
            self._take()
        if self.stage is Stage.STOPPING and self._host and self._feed:
            waited = time.monotonic() - self._stopped
            if self._reader.finished:  # the motors are off, and the log is being closed
                return
            if waited > _KILL:
                self._host.process.kill()
            elif waited > _INSIST and not self._insisted:
                self._insisted = True
                self._host.process.terminate()

    def _take(self) -> None:
        assert self.recording is not None
        self.recording.note(self._reader.events())
        if len(rows := self._reader.rows()):
            self._heard = time.monotonic()
            self.missed += int(rows[:, 1].sum())
            self.recording.append(rows)

    def _request(self, **request: Any) -> None:
        if self._feed:
            self._feed.request(request)

    def _enter(self, stage: Stage) -> None:
        self.stage = stage
        self.changed.emit()

    def _told(self, message: Message) -> None:
        match message["kind"]:
            case "connected":
                self.device = message
                self._enter(Stage.READY)
            case "feed":
                self._begin(message)
            case "ended":
                self.summary = message["summary"]
                self.fault = message["fault"] and Fault(**message["fault"])
                self._end(Stage.READY)
                self.ended.emit()
            case "cancelled":
                self._end(Stage.READY)
            case "error":
                connecting = self.stage is Stage.CONNECTING
                self._end(Stage.READY)
                if connecting:
                    self.disconnect_rig()
                self.problem.emit(message["text"])

    def _begin(self, message: Message) -> None:
        """The motors are armed only once the window is ready to stop them."""
        assert self._host and self._adviser and self.project
        try:
            feed = Feed.attach(message["name"]) if self.stage is Stage.ARMING else None
        except RigError:
            feed = None
        if feed is None:
            self._host.send("cancel")
            return
        self.recording = Recording.live(feed.header, self.project.bench, Path(message["log"]))
        self._feed, self._reader = feed, FeedReader(feed)
        self.missed, self.summary, self._runs = 0, None, self._runs + 1
        self.began.emit(self.recording)
        self._heard = time.monotonic()
        self._adviser.send("follow", name=feed.name, run=self._runs)
        self._host.send("go")
        self._enter(Stage.ARMED)

    def _end(self, stage: Stage) -> None:
        if self._feed:
            self._take()
            self._feed = None
            del self._reader  # and with it, the shared memory
        self._enter(stage)

    def _host_died(self) -> None:
        was_live, host = self.live, self._host
        self._host, self.device = None, {}
        self._end(Stage.OFFLINE)
        if host:
            host.deleteLater()
        motors = " The device's watchdog turns the motors off." if was_live else ""
        self.problem.emit(f"The loop's process ended unexpectedly.{motors} Connect again.")

    def _advised(self, message: Message) -> None:
        if message["kind"] == "shadow" and message["run"] == self._runs:
            assert self.recording is not None
            self.recording.append_shadow(np.array(message["rows"]))
