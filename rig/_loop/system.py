"""What the loop asks of the operating system. It carries on without whatever is refused."""

import contextlib
import ctypes
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

_PRIORITY = 49  # just below the kernel's interrupt threads, which deliver the serial bytes
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK")


@contextlib.contextmanager
def real_time() -> Iterator[dict[str, bool]]:
    """Real-time priority, locked memory and no garbage collection. Yields which were had."""
    had = {"real_time_priority": False, "memory_locked": False}
    with contextlib.ExitStack() as undo:
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            if libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT) == 0:
                had["memory_locked"] = True
                undo.callback(libc.munlockall)
            policy, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
            with contextlib.suppress(OSError):
                fifo = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
                os.sched_setscheduler(0, fifo, os.sched_param(_PRIORITY))
                had["real_time_priority"] = True
                # Without privilege, the flag cannot be cleared again.
                undo.callback(os.sched_setscheduler, 0, policy | os.SCHED_RESET_ON_FORK, parameters)
        yield had


@contextlib.contextmanager
def on_ending_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, Ctrl-Z, a hang-up or a request to terminate."""
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _ENDING if hasattr(signal, name)):
                previous = signal.signal(number, lambda *_: handler())
                undo.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


@contextlib.contextmanager
def every(interval: float, handler: Callable[[], None]) -> Iterator[None]:
    """Interrupt the main thread with `handler`, again and again. Windows has no such timer."""
    with contextlib.ExitStack() as undo:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            timer = signal.setitimer(signal.ITIMER_REAL, 0)
            previous = signal.signal(signal.SIGALRM, lambda *_: handler())
            undo.callback(signal.setitimer, signal.ITIMER_REAL, *timer)
            undo.callback(signal.signal, signal.SIGALRM, previous or signal.SIG_DFL)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, interval, interval)
        yield
