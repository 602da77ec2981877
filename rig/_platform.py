"""All that differs between operating systems. The program carries on without what is refused."""

import atexit
import contextlib
import ctypes
import gc
import mmap
import os
import platform
import secrets
import signal
import struct
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK")
OWN_PROCESS_GROUP: dict[str, Any] = (  # arguments of `subprocess.Popen`
    {"creationflags": 0x200} if sys.platform == "win32" else {"process_group": 0}
)

# Linux
_PRIORITY = 49  # just below the kernel's interrupt threads, which deliver the serial bytes
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # the C library has no function for it
_LONGEST_SLICE = 100_000_000  # ns

# Windows
_THIS_PROCESS, _THIS_THREAD = ctypes.c_void_p(-1), ctypes.c_void_p(-2)
_HIGH_PRIORITY_CLASS, _BELOW_NORMAL_PRIORITY_CLASS = 0x80, 0x4000
_THREAD_PRIORITY_TIME_CRITICAL = 15
_PROCESS_POWER_THROTTLING, _EXECUTION_SPEED, _IGNORE_TIMER_RESOLUTION = 4, 1, 4
_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED = 0x80000000, 1


@contextlib.contextmanager
def real_time() -> Iterator[dict[str, bool]]:
    """The steadiest timing that the system gives, with no garbage collection.

    Yields what was had, for the run's summary.
    """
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
            if _first_in_first_out(_PRIORITY):
                had["real_time_priority"] = True
                # Without privilege, the flag cannot be cleared again.
                undo.callback(os.sched_setscheduler, 0, policy | os.SCHED_RESET_ON_FORK, parameters)
        elif sys.platform == "win32":
            had |= _hurry_windows(undo)
        yield had


def keep_up_with_loop() -> None:
    """For a thread beside the loop, which would stall it if set aside while holding the GIL."""
    if sys.platform == "linux":
        # Above the loop where that is allowed, so that it runs even if the loop spins.
        _ = _first_in_first_out(_PRIORITY + 1) or _first_in_first_out(_PRIORITY)
    elif sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetThreadPriority(_THIS_THREAD, _THREAD_PRIORITY_TIME_CRITICAL)


def lower_priority(idle: bool = False) -> None:
    """For a process whose work can wait: if `idle`, until a core has nothing else to do."""
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetPriorityClass(_THIS_PROCESS, _BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(19 if idle else 5)
        give_way()


def give_way() -> None:
    """Let threads that wake go ahead of this one, which keeps its share of the processor.

    The kernel carries a port's bytes in a thread of ordinary priority. From Linux 6.12, that may
    interrupt any thread whose time slice is longer than its own. Children do not inherit this.
    """
    if sys.platform == "linux" and (call := _SCHED_SETATTR.get(platform.machine())):
        reset_on_fork, nice = 1, os.nice(0)
        fields = 48, os.SCHED_OTHER, reset_on_fork, nice, 0, _LONGEST_SLICE, 0, 0
        if sys.maxsize > 2**32:  # a 32-bit Python on a 64-bit kernel has other numbers
            ctypes.CDLL(None).syscall(call, 0, struct.pack("IIQiIQQQ", *fields), 0)


@contextlib.contextmanager
def leaving_a_core() -> Iterator[None]:
    """Keep this busy thread off one core, where the kernel can then carry a port's bytes at once.

    Processes and threads that it starts meanwhile inherit this.
    """
    with contextlib.ExitStack() as undo:
        if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) > 1:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, cores - {min(cores)})
                undo.callback(os.sched_setaffinity, 0, cores)
        yield


if sys.platform == "linux":

    def _first_in_first_out(priority: int) -> bool:
        policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
        try:
            os.sched_setscheduler(0, policy, os.sched_param(priority))
        except OSError:
            return False
        return True


if sys.platform == "win32":

    def _hurry_windows(undo: contextlib.ExitStack) -> dict[str, bool]:
        """High priority, and not the real-time class, which outranks the mouse and the disk."""
        kernel, timers = ctypes.WinDLL("kernel32"), ctypes.WinDLL("winmm")
        undo.callback(
            kernel.SetPriorityClass, _THIS_PROCESS, kernel.GetPriorityClass(_THIS_PROCESS)
        )
        undo.callback(
            kernel.SetThreadPriority, _THIS_THREAD, kernel.GetThreadPriority(_THIS_THREAD)
        )
        high = kernel.SetPriorityClass(_THIS_PROCESS, _HIGH_PRIORITY_CLASS)
        kernel.SetThreadPriority(_THIS_THREAD, _THREAD_PRIORITY_TIME_CRITICAL)

        if fine := timers.timeBeginPeriod(1) == 0:  # waits otherwise end on a 15.6 ms beat
            undo.callback(timers.timeEndPeriod, 1)

        def exempt_from(throttles: int) -> None:
            state = (ctypes.c_uint32 * 3)(1, throttles, 0)  # version, which to set, set to off
            kernel.SetProcessInformation(_THIS_PROCESS, _PROCESS_POWER_THROTTLING, state, 12)

        # Windows 11 slows a process that shows no window, and ignores its fine timer.
        exempt_from(_EXECUTION_SPEED)  # alone first, because Windows 10 knows only this one
        exempt_from(_EXECUTION_SPEED | _IGNORE_TIMER_RESOLUTION)
        undo.callback(exempt_from, 0)

        kernel.SetThreadExecutionState(ctypes.c_uint32(_ES_CONTINUOUS | _ES_SYSTEM_REQUIRED))
        undo.callback(kernel.SetThreadExecutionState, ctypes.c_uint32(_ES_CONTINUOUS))
        return {"high_priority": bool(high), "fine_timer": fine}


def in_main_thread() -> bool:
    """Only that thread hears signals."""
    return threading.current_thread() is threading.main_thread()


@contextlib.contextmanager
def on_ending_signals(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, Ctrl-Z, a hang-up or a request to terminate."""
    with contextlib.ExitStack() as undo:
        if in_main_thread():
            for number in (getattr(signal, name) for name in _ENDING if hasattr(signal, name)):
                previous = signal.signal(number, lambda *_: handler())
                undo.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


def discard_typed_ahead() -> None:
    """Drop what was typed at the terminal before now, such as a barcode that was scanned twice."""
    if not (sys.stdin and sys.stdin.isatty()):
        return
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def leave_endings_to_parent() -> None:
    """For a child, which must outlast the loop to keep its log, and never compete with it."""
    for number in (getattr(signal, name) for name in _ENDING if hasattr(signal, name)):
        signal.signal(number, lambda *_: None)
    if sys.platform != "win32":
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it may print, though in the background
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a priority that `chrt` gave the parent is inherited
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def signal_main_thread(number: int) -> None:
    """From another thread. It wakes the main one from a sleep, and on POSIX from any wait."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextlib.contextmanager
def alarm(handler: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields a function with which another thread makes the main one call `handler`."""
    # On Windows only SIGINT ends a sleep, so the alarm shares it with Ctrl-C.
    number = getattr(signal, "SIGALRM", signal.SIGINT)
    rung = False

    def ring() -> None:
        nonlocal rung
        rung = True
        signal_main_thread(number)

    def hear(*arguments: Any) -> None:
        nonlocal rung
        if rung:
            rung = False
            handler()
        elif callable(previous):
            previous(*arguments)

    previous = signal.signal(number, hear)
    try:
        yield ring
    finally:
        signal.signal(number, signal.SIG_DFL if previous is None else previous)


def share_memory(content: bytes) -> tuple[mmap.mmap, str, Callable[[], None]]:
    """Memory that other processes can open, its name, and a function that gives the name up."""
    if sys.platform == "win32":  # no file: one that is mapped could not be deleted
        name = f"torquebench-{secrets.token_hex(16)}-{len(content)}"
        memory = mmap.mmap(-1, len(content), tagname=name)
        memory[:] = content
        return memory, name, lambda: None
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    descriptor, name = tempfile.mkstemp(prefix="torquebench-", dir=folder)
    path, alias = Path(name), Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    if sys.platform == "linux" and alias.exists() and alias.lstat().st_uid == os.getuid():
        path.unlink()  # with no name of its own, it goes with the last process that has it
        name = str(alias)

    def release() -> None:
        os.close(descriptor)
        path.unlink(missing_ok=True)

    try:
        # Written out now, so that a lack of space is an error here and not SIGBUS in a tick.
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(content)
        return mmap.mmap(descriptor, len(content)), name, release
    except OSError as error:
        release()
        raise OSError(error.errno, error.strerror, str(path.parent)) from None


def open_memory(name: str) -> mmap.mmap:
    """Once it has gone, this raises `OSError`, or on Windows gives zeros."""
    if sys.platform == "win32":
        return mmap.mmap(-1, int(name.rpartition("-")[2]), tagname=name)
    with Path(name).open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def memory_fence() -> None:
    """Other cores see our reads and writes in this order: those before it, then those after.

    ARM does not keep that order by itself. Python has no fence, but a lock's release followed by
    its acquisition is one.
    """
    lock = threading.Lock()
    lock.acquire()
    lock.release()
    lock.acquire()


def exit_now(status: int, reason: str) -> NoReturn:
    """Say why and end the process, from any thread and whatever the others are doing."""
    try:
        print(reason, file=sys.stderr, flush=True)
        sys.stdout.flush()
        atexit._run_exitfuncs()
    finally:
        os._exit(status)
