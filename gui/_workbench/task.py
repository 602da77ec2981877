"""One piece of work in a process of its own, and the bar that starts, answers and stops it."""

import html
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from gui._window.parts import Card, button, label, restyle, row
from gui._window.process import ChildProcess
from gui._window.stage import Stage, Target
from gui._window.workspace import Workspace
from rig._child import Message

_BEAT = 100  # ms
_KILL = 30.0  # s after a stop: the motors are off at once, but the files may take this long
_READ_FIRST = 350  # ms before a question can be answered, so that a double click answers only one


class Task(QObject):
    said = Signal(object)
    changed = Signal()  # it has started, is stopping, or has ended
    ended = Signal(int)  # with its exit status

    def __init__(self, page: QWidget, workspace: Workspace) -> None:
        super().__init__(page)
        self._workspace, self._station = workspace, workspace.station
        self._process: ChildProcess | None = None
        self._stopped_at: float | None = None
        self._moves = self._was_connected = False
        self._beats = QTimer(self, interval=_BEAT)
        self._beats.timeout.connect(self._beat)
        self._station.stopping.connect(lambda: self.stop() if self._moves else None)

    @property
    def running(self) -> bool:
        return self._process is not None

    @property
    def stopped(self) -> bool:
        """Whether the operator stopped it, the last time that it ran."""
        return self._stopped_at is not None

    def start(
        self, module: str, moves: Target | None = None, watched: bool = True, **order: Any
    ) -> None:
        """One that `moves` a target takes it from the window, and the window's Stop ends it.

        On a port, so does a window that freezes, if it is `watched`.
        """
        self._moves, self._stopped_at = moves is not None, None
        if moves:
            offline = self._station.stage is Stage.OFFLINE
            self._was_connected = not offline and self._station.target == moves
            self._station.release_port()
            self._station.target = moves
            self._show_device("", simulated=moves.kind != "port")  # until it says otherwise
            self._workspace.choose(moves)
            order |= {"target": moves.kind, "port": moves.port}
        self._process = ChildProcess(self, module)
        self._process.said.connect(self._received)
        self._process.died.connect(self._died)
        watched &= moves is not None and moves.kind == "port"
        self._process.send("start", watched=watched, **order)
        self._beats.start()
        self.changed.emit()

    def _show_device(self, description: str, simulated: bool) -> None:
        """So that the window's badge says what is moving."""
        self._station.device = {"description": description, "simulated": simulated}
        self._station.changed.emit()

    def answer(self, value: object) -> None:
        if self._process and not self.stopped:
            self._process.send("answer", value=value)

    def stop(self) -> None:
        if self._process and not self.stopped:
            self._process.send("cancel")
            self._stopped_at = time.monotonic()
            self.changed.emit()

    def shut_down(self) -> None:
        if self._process:
            self._process.dismiss(timeout=_KILL if self._moves else 2.0)
            self._process = None
            self._beats.stop()

    def _received(self, message: Message) -> None:
        if message["kind"] == "device":
            self._show_device(message["description"], message["simulated"])
        self.said.emit(message)

    def _beat(self) -> None:
        if self._process:
            self._process.send("beat")
            if self._stopped_at and time.monotonic() - self._stopped_at > _KILL:
                self._process.process.kill()

    def _died(self) -> None:
        assert self._process
        status = self._process.process.returncode
        self._process.deleteLater()
        self._process = None
        self._beats.stop()
        if self._moves and self._station.stage is Stage.MEASURING:
            self._station.device = self._station.device if self._was_connected else {}
            self._station.reclaim_port()
        self.changed.emit()
        self.ended.emit(status)


class TaskBar(Card):
    """Its buttons keep their places, whatever it says."""

    def __init__(self, task: Task, workspace: Workspace, start: Callable[[], object]) -> None:
        super().__init__()
        self._task, self._station = task, workspace.station
        self._then: Callable[[bool], object] | None = None
        self.words = label(style="words", wrap=True)
        self.words.setFixedHeight(50)
        self.progress = QProgressBar(textVisible=False)
        self.yes = button("Yes", lambda: self._answer(True), style="primary")
        self.no = button("No", lambda: self._answer(False))
        self.start = button("Start", lambda: workspace.banner.attempt(start), style="primary")
        self.stop = button("Stop", task.stop)
        for each in (self.yes, self.no, self.start, self.stop):
            each.setFixedSize(96, 34)
        for each in (self.yes, self.no):
            policy = each.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            each.setSizePolicy(policy)
        line = row(self.yes, self.no)
        line.insertWidget(0, self.words, 1)
        line.addSpacing(24)
        line.addWidget(self.start)
        line.addWidget(self.stop)
        self.body.addLayout(line)
        self.body.addWidget(self.progress)
        self._reading = QTimer(self, singleShot=True, interval=_READ_FIRST)
        self._reading.timeout.connect(self._update)
        task.said.connect(self._received)
        task.changed.connect(self._task_changed)
        self._station.changed.connect(self._update)
        self.show_progress(0.0)
        self._update()

    @property
    def asking(self) -> bool:
        return self._then is not None

    def say(self, text: str) -> None:
        self._then = None
        self.words.setText(text)
        self.words.setToolTip("")
        self._update()

    def ask(self, question: str, then: Callable[[bool], object]) -> None:
        self._then = then
        self.words.setText(question)
        self.words.setToolTip(f"<p>{html.escape(question)}")  # should it not all fit
        self._reading.start()
        self._update()

    def show_progress(self, share: float | None) -> None:
        """None while there is no telling how far along it is."""
        self.progress.setMaximum(0 if share is None else 1000)
        self.progress.setValue(round(1000 * (share or 0)))

    def _answer(self, yes: bool) -> None:
        if then := self._then:
            self.say("")
            then(yes)

    def _received(self, message: Message) -> None:
        if self._task.stopped:
            return
        if message["kind"] == "ask":
            self.ask(message["text"], self._task.answer)
        elif message["kind"] == "tell":
            self.say(message["text"])

    def _task_changed(self) -> None:
        task = self._task
        self.say("" if not task.running else "Stopping." if task.stopped else "Starting.")
        self.show_progress(None if task.running else 0.0)

    def _update(self) -> None:
        for each in (self.yes, self.no):
            each.setVisible(self.asking)
            each.setEnabled(not self._reading.isActive())
        restyle(self.words, "asking", "yes" * self.asking)
        self.start.setEnabled(not (self._task.running or self._station.live))
        self.stop.setEnabled(self._task.running and not self._task.stopped)
