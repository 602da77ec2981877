"""The rig as the operator commands it: connect, arm and stop. The loop is another process."""

import time
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QObject, Signal

from gui._station.catalogue import Choice, pack
from gui._window.idle import IdleReadings
from gui._window.live import LiveRun
from gui._window.process import ChildProcess
from gui._window.project import Project
from gui._window.stage import PLANT, Stage, Target
from rig._child import Message
from rig._errors import RigError
from rig._loop import signals
from rig._safety.faults import Fault
from rig._safety.stages import _LOSES_DEVICE

_INSIST = 0.5  # s after a stop that is not heeded: a signal breaks out of a stuck controller
_FIRST_FRAMES = 3  # drawn before the motors go on: new charts are slow to lay out
_KILL = 4.0  # s after it; by then the device's watchdog has long turned the motors off


class Station(QObject):
    changed = Signal()  # the stage, the fault or the controller in charge
    adopted = Signal(object)  # a Project
    began = Signal(object)  # with the run's Recording
    stopping = Signal()
    problem = Signal(str)
    asked = Signal(str)  # before homing moves anything: answer with `agree` or `stop`
    refused = Signal(str, object)  # by the rehearsal, with a function that goes ahead anyway

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.stage = Stage.OFFLINE
        self.project: Project | None = None
        self.target = PLANT
        self.device: Message = {}  # as the host described it
        self.doing = ""  # while connecting or arming
        self.rehearse = True
        self.fault: Fault | None = None  # latched until cleared
        self.summary: dict[str, Any] | None = None  # of the last run
        self.run: LiveRun | None = None  # the present one, or the last
        self.idle: IdleReadings | None = None  # while connected
        self._frames_to_go = 0
        self._host: ChildProcess | None = None

    @property
    def live(self) -> bool:
        """Whether the motors may be on."""
        return self.stage in (Stage.ARMING, Stage.ARMED, Stage.STOPPING, Stage.MEASURING)

    @property
    def can_arm(self) -> bool:
        return self.stage is Stage.READY and not self.fault

    @property
    def lost(self) -> bool:
        """Whether the fault is one that only a new connection clears."""
        return self.fault is not None and self.fault.name in _LOSES_DEVICE

    @property
    def can_aim(self) -> bool:
        """Whether the controller in charge would follow a new reference."""
        run, project = self.run, self.project
        if not (self.stage is Stage.ARMED and run and project):
            return False
        return run.tracks[project.active.kind] and not run.parking

    def adopt(self, project: Project) -> None:
        self.disconnect_rig()
        self.project, self.fault = project, None
        self.adopted.emit(project)
        self.changed.emit()

    def connect_rig(self, target: Target) -> None:
        if self.project is None or self.stage is not Stage.OFFLINE:
            return
        self._host = host = ChildProcess(self, "gui._station.host")
        host.said.connect(self._received)
        host.died.connect(self._host_died)
        rig = pack(self.project.bench)
        host.send("connect", rig=rig, target=target.kind, port=target.port, **self._laws())
        self.target, self.fault, self.doing = target, None, ""
        self._enter(Stage.CONNECTING)

    def disconnect_rig(self) -> None:
        """Stops first, and waits for the log to be closed."""
        self.stop()
        while self._host and self.run and self.run.running:
            self._host.deliver(timeout=0.05)
            self.poll()
        if host := self._host:
            self._host = None
            host.dismiss(timeout=0.2 if self.stage is Stage.CONNECTING else 3.0)
        self.device, self.idle = {}, None
        self._enter(Stage.OFFLINE)

    def reconnect(self) -> None:
        self.disconnect_rig()
        self.connect_rig(self.target)

    def release_port(self) -> None:
        """Give the port up to a command that moves the motors. `stopping` must stop it."""
        device = self.device
        self.disconnect_rig()
        self.device = device
        self._enter(Stage.MEASURING)

    def reclaim_port(self) -> None:
        connected, self.device = bool(self.device), {}
        self._enter(Stage.OFFLINE)
        if connected and self.target.kind != "port":  # opening a port resets some boards
            self.connect_rig(self.target)

    def suits(self, choice: Choice) -> bool:
        return choice.kind not in self.device.get("refused", ())

    def arm(self, duration: float | None = None, rehearse: bool = True) -> None:
        if not (self.can_arm and self.project and self._host):
            return
        self._duration, self.doing = duration, ""
        order = self._laws() | {"rehearse": rehearse and self.rehearses}
        self._host.send("arm", duration=duration, folder=self.project.folder, **order)
        self._enter(Stage.ARMING)

    def agree(self) -> None:
        if self.stage is Stage.ARMING and self._host:
            self._host.send("yes")

    def stop(self) -> None:
        if self.stage is Stage.ARMED and self.run and not self._frames_to_go:
            self.run.request(kind="stop")
        elif self.stage in (Stage.ARMING, Stage.ARMED) and self._host:
            self._frames_to_go = 0
            self._host.send("cancel")
        else:
            if self.stage is Stage.MEASURING:
                self.stopping.emit()
            return
        self._stopped, self._insisted = time.monotonic(), False
        self._enter(Stage.STOPPING)

    def clear_fault(self) -> None:
        if self.lost:
            return
        self.fault = None
        if self._host:
            self._host.send("clear")
        self.changed.emit()

    def park(self) -> None:
        self._request(kind="park")

    def aim(self, position: Sequence[float]) -> None:
        self._request(kind="target", position=position)

    def play(self, signal: signals.Signal) -> None:
        self._request(kind="signal", **signal._asdict())

    def push(self, torque: Sequence[float]) -> None:
        if self.stage is Stage.READY and self._host:
            self._host.send("push", torque=torque)
        self._request(kind="push", torque=torque)

    def poll(self) -> None:
        """Call this from the event loop, at each frame: without it, the motors go off."""
        if not (self._host and self.live):
            return
        if not (self.run and self.run.running):
            self._host.send("beat")
            return
        self.run.poll()
        if self._frames_to_go:
            self._frames_to_go -= 1
            if not self._frames_to_go:
                self._host.send("go")
        # Once the feed is finished the motors are off, and the log is being closed.
        if self.stage is Stage.STOPPING and not self.run.finished:
            waited = time.monotonic() - self._stopped
            if waited > _KILL:
                self._host.process.kill()
            elif waited > _INSIST and not self._insisted:
                self._insisted = True
                self._host.send("interrupt")

    @property
    def rehearses(self) -> bool:
        return self.rehearse and bool(self.device.get("rehearses"))

    def _laws(self) -> Message:
        """The active controller's, and then those that a run should be able to switch to."""
        assert self.project
        active = self.project.active
        others = [c for c in self.project.choices if c is not active and self.suits(c)]
        return {
            "controllers": [active.table, *(c.table for c in others if c.standby == "always")],
            "if_compiled": [c.table for c in others if c.standby == "if compiled"],
        }

    def _request(self, **request: Any) -> None:
        if self.stage is Stage.ARMED and self.run:
            self.run.request(**request)

    def _enter(self, stage: Stage) -> None:
        self.stage = stage
        self.changed.emit()

    def _received(self, message: Message) -> None:
        stage, text = self.stage, message.get("text", "")
        if fault := message.get("fault"):
            self.fault = Fault(**fault)
        match message["kind"]:
            case "connected":
                assert self.project
                self.device, self.idle = message, IdleReadings(message, self.project.bench)
                self._enter(Stage.READY)
            case "reading" if self.idle:
                self.idle.add(message)
            case "fault":
                self.changed.emit()
            case "tell":
                self.doing = text
                self.changed.emit()
            case "ask" if stage is Stage.ARMING:
                self.asked.emit(text)
            case "feed":
                self._begin(message)
            case "ended":
                self.summary = message["summary"]
                self._end(Stage.READY)
                if warnings := message["summary"]["warnings"]:
                    self.problem.emit("\n".join(warnings))
            case "cancelled":
                self._end(Stage.READY)
            case "refused":
                self._end(Stage.READY)
                if stage is Stage.ARMING:
                    self.refused.emit(f"Not armed. {text}", lambda: self.arm(self._duration, False))
            case "error":
                self._end(Stage.READY)
                if stage is Stage.CONNECTING:
                    self.disconnect_rig()
                self.problem.emit(text)

    def _begin(self, message: Message) -> None:
        """The motors are armed only once the window is ready to stop them."""
        assert self._host and self.project
        if self.stage is not Stage.ARMING:
            self._host.send("cancel")
            return
        try:
            self.run = LiveRun(message, self.project)
        except RigError as error:
            self._host.send("cancel")
            self.problem.emit(str(error))
            return
        self.summary = None
        self.began.emit(self.run.recording)
        self._frames_to_go = _FIRST_FRAMES
        self._enter(Stage.ARMED)
        if message["warnings"]:
            self.problem.emit("\n".join(message["warnings"]))

    def _end(self, stage: Stage) -> None:
        self._frames_to_go = 0
        if self.run:
            self.run.end()
        if self.idle:
            self.idle.resume()
        self._enter(stage)

    def _host_died(self) -> None:
        was_live, host = self.live, self._host
        self._host, self.device, self.idle = None, {}, None
        self._end(Stage.OFFLINE)
        if host:
            host.deleteLater()
        motors = " The device's watchdog turns the motors off." if was_live else ""
        self.problem.emit(f"The loop's process ended unexpectedly.{motors} Connect again.")
