"""Watching numba compile: to show how far it has come, or to do without what is not yet cached."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event

from rig._jit.pipeline import Notice


class NotCached(BaseException):
    """Not an `Exception`, which numba would turn into an error of its own."""


class _OnCompile(event.Listener):
    """Calls `action` as a kernel that the cache lacks begins to compile."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].stats.cache_path:
            self._action()

    def on_end(self, event: Any) -> None:
        pass


def compile_quietly() -> None:
    """For a process whose parent tells the user of the wait."""
    Notice.said = True


@contextlib.contextmanager
def only_cached() -> Iterator[None]:
    """Raises `NotCached` in place of compiling a kernel."""

    def refuse() -> None:
        raise NotCached

    with event.install_listener("numba:compile", _OnCompile(refuse)):
        yield


class Progress:
    """While entered, hands `show` a line each second, from the moment that anything compiles."""

    def __init__(self, show: Callable[[str], None], steps: int = 1) -> None:
        self._show, self._steps = show, steps
        self._step, self._what = 0, "the controller"
        self._compiling, self._done = threading.Event(), threading.Event()

    def next(self, what: str) -> None:
        self._step, self._what = self._step + 1, what

    def __enter__(self) -> "Progress":
        compile_quietly()
        self._began, self._listener = time.monotonic(), _OnCompile(self._compiling.set)
        self._thread = threading.Thread(target=self._count, daemon=True)
        event.register("numba:compile", self._listener)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compile", self._listener)
        self._done.set()
        self._thread.join()

    def _count(self) -> None:
        while not self._done.wait(1.0):
            if self._compiling.is_set():
                step = f" ({self._step} of {self._steps})" * (self._steps > 1)
                waited = time.monotonic() - self._began
                self._show(f"Compiling {self._what}{step}, the first time only: {waited:.0f} s")
