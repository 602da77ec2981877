"""A process that follows a feed for the loop, and outlives it just long enough to tidy up.

It is started by `subprocess`: `multiprocessing` would run the user's script again.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from rig._errors import RigError

_READY = b"ready"


class Child:
    """Runs `module.serve(ready, dismissed, *arguments)`, and waits until that calls `ready()`.

    `dismissed` is an event that is set by `close`, or by the death of this process.
    """

    def __init__(self, module: str, *arguments: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # NumPy starts sooner
        )
        assert self.process.stdout
        try:
            with self.process.stdout as pipe:
                answer = pipe.readline().strip()
                if answer != _READY:
                    reason = os.fsdecode(answer + pipe.read())
                    raise RigError(reason or f"{module} did not start. Reinstall torquebench.")
        except BaseException:
            self.close(patience=5)
            raise

    def close(self, patience: float) -> None:
        """Dismiss it and wait, killing it after `patience` seconds."""
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            with suppress(subprocess.TimeoutExpired):  # a hung disk defies even that
                self.process.wait(1)


def _answer(text: bytes) -> None:
    with suppress(OSError):  # the parent has gone; `dismissed` tells that
        os.write(1, text)


def _main(module: str, *arguments: str) -> None:
    # Ctrl-C and a closed terminal reach the whole group. The loop decides what they mean.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    if sys.platform == "linux":  # real-time priority is inherited, and only the loop may have it
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    dismissed = threading.Event()

    def watch_parent() -> None:
        os.read(0, 1)
        dismissed.set()

    serve: Callable[..., None] = import_module(module).serve
    threading.Thread(target=watch_parent, daemon=True).start()
    try:
        serve(lambda: _answer(_READY + b"\n"), dismissed, *arguments)
    except RigError as error:
        _answer(os.fsencode(str(error)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
