"""A child process, as the window talks to it, and work done in a thread."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from rig._child import GONE, Child, Message
from rig._errors import RigError
from rig._file.plugins import user_traceback


class _Relay(QObject):
    """Calls on the window's thread. A signal from the owner itself could race its deletion."""

    _wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._wanted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def call(self, owner: QObject, action: Callable[[], object]) -> None:
        """From any thread. Nothing is done if `owner` has been deleted by then."""
        with suppress(RuntimeError):  # the program is ending
            self._wanted.emit((owner, action))

    def _call(self, wanted: tuple[QObject, Callable[[], object]]) -> None:
        owner, action = wanted
        if isValid(owner):
            action()


_RELAY = _Relay()


class ChildProcess(QObject):
    """A `Child` whose messages are signals. Threads do the waiting, so the window never does."""

    said = Signal(object)
    died = Signal()

    def __init__(self, parent: QObject, module: str, *arguments: str) -> None:
        super().__init__(parent)
        self._child = Child(module, *arguments)
        self.process = self._child.process
        self._outbox, self._inbox = queue.SimpleQueue[Message](), queue.SimpleQueue[Message]()
        for job in (self._write, self._read):
            threading.Thread(target=job, daemon=True).start()

    def send(self, kind: str, **facts: Any) -> None:
        self._outbox.put({"kind": kind, "facts": facts})

    def dismiss(self, timeout: float) -> None:
        """Ask it to end, and kill it if it has not after `timeout` seconds."""
        self.blockSignals(True)
        self._outbox.put(GONE)
        self._child.wait(timeout)
        self.deleteLater()

    def deliver(self, timeout: float = 0.0) -> None:
        """Emit what has come, waiting so long for a first message."""
        while True:
            try:
                message = self._inbox.get(timeout=timeout)
            except queue.Empty:
                return
            if message is GONE:
                self.died.emit()
            else:
                self.said.emit(message)
            timeout = 0.0

    def _write(self) -> None:
        while (order := self._outbox.get()) is not GONE:
            self._child.send(order["kind"], **order["facts"])
        self._child.dismiss()

    def _read(self) -> None:
        while (message := self._child.hear()) is not GONE:
            self._post(message)
        self._outbox.put(GONE)
        self.process.wait()
        self._post(GONE)

    def _post(self, message: Message) -> None:
        self._inbox.put(message)
        _RELAY.call(self, self.deliver)


class Jobs(QObject):
    """Runs slow work off the window's thread, which must keep the motors' heartbeat."""

    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.running: dict[object, tuple[str, float]] = {}  # what each is, and how far along

    def start(
        self,
        text: str,
        work: Callable[[Callable[[float], None]], Any],
        then: Callable[[Any], object],
        always: Callable[[], object] = lambda: None,
    ) -> None:
        """`work` is handed a function for its progress, and `then` is handed its result."""
        key = object()

        def progress(done: float) -> None:
            self.running[key] = text, done

        def run() -> None:
            try:
                outcome = then, work(progress)
            except RigError as error:
                outcome = self._fail, str(error)
            except BaseException as error:  # from a user's file
                outcome = self._fail, user_traceback(error)
            _RELAY.call(self, lambda: self._conclude((key, *outcome, always)))

        progress(0.0)
        threading.Thread(target=run, daemon=True).start()

    def _fail(self, text: str) -> None:
        self.failed.emit(text)

    def _conclude(self, outcome: tuple[Any, ...]) -> None:
        key, then, result, always = outcome
        del self.running[key]
        then(result)
        always()
