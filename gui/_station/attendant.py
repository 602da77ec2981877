"""The window, as a process that does one task for it sees it: told, asked, and able to stop it.

Stop is Ctrl-C to the task. So is a window that dies or, while it is watched, freezes.
"""

import math
import signal
import threading
import time
from collections.abc import Callable

from rig._child import Parent
from rig._errors import RigError
from rig._file.plugins import user_traceback
from rig._loop.loop import OPERATOR_SILENCE
from rig._platform import signal_main_thread
from rig._safety.faults import Fault

_LOOK, _STALL = 0.005, 0.1  # s


class Attendant:
    def __init__(self, window: Parent) -> None:
        self.window, self.order = window, window.hear()
        self.stopped = False  # for good; a signal alone may be lost in a library's own code
        self.meanwhile: Callable[[], object] = lambda: None  # called often, from another thread
        self._asking = False

    def carry_out(self, task: Callable[[], object]) -> None:
        """Do what was ordered. Whatever cuts it short is told to the window."""
        if self.order["kind"] != "start":
            return
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Thread(target=self._watch, daemon=True).start()
            task()
        except KeyboardInterrupt:
            self.stopped = True
        except (RigError, Fault) as error:
            if not self.stopped:
                self.window.say("error", text=str(error))
        except Exception as error:  # from a user's driver, controller or test
            self.window.say("error", text=user_traceback(error))
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    def tell(self, text: str) -> None:
        self.window.say("tell", text=text)

    def ask(self, question: str, idle: Callable[[], object] | None = None) -> bool:
        return bool(self.wait_for("ask", idle, text=question))

    def wait_for(
        self, kind: str, idle: Callable[[], object] | None = None, **facts: object
    ) -> object:
        """Say something, and return the operator's answer. `idle` is called until it comes."""
        if self.stopped:
            raise KeyboardInterrupt
        self._asking = True
        try:
            self.window.say(kind, **facts)
            while (answer := self.window.hear(_LOOK if idle else None))["kind"] is None and idle:
                idle()
        finally:
            self._asking = False
        if answer["kind"] != "answer":
            self.stopped = True
            raise KeyboardInterrupt
        return answer["value"]

    def _watch(self) -> None:
        window, longest = self.window, OPERATOR_SILENCE if self.order["watched"] else math.inf
        silence = 0.0  # as watched: while this process stalls, the window's beats go unheard too
        try:
            while self._asking or not (window.waiting or silence > longest):
                began = time.monotonic()
                self.meanwhile()
                time.sleep(_LOOK)
                silence = min(silence + min(time.monotonic() - began, _STALL), window.silence)
        finally:  # nothing may go on with nobody to hear Stop
            self.stopped = True
            signal_main_thread(signal.SIGINT)
        if not window.waiting:
            window.say("error", text="It was stopped, because the window stopped answering.")
