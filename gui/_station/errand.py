"""A `rig` command run for the window, which answers its questions and can stop it.

Stop is Ctrl-C to the command. So is a window that dies or, if it is watched, freezes.
"""

import io
import os
import signal
import sys
import threading
import time
from importlib.metadata import entry_points

from gui._station.pipe import Pipe

_LOOK = 0.01  # s


class _Answers(io.TextIOBase):
    """Standard input: each line that the command reads is a question for the operator."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self.asking = False

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        self.asking = True
        self._pipe.say("ask")
        kind = self._pipe.hear()["kind"]
        self.asking = False
        if kind not in ("yes", "no"):
            raise KeyboardInterrupt
        return f"{kind}\n"


def _main(watched: str, *arguments: str) -> None:
    pipe = Pipe()
    sys.stdin = answers = _Answers(pipe)
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def watch() -> None:
        while answers.asking or not (pipe.waiting or (watched and pipe.silent)):
            time.sleep(_LOOK)
        if not pipe.waiting:
            print("Stopping, because the window stopped answering.", file=sys.stderr, flush=True)
        if os.name == "posix":  # to the main thread itself, so that it wakes from any wait
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            signal.raise_signal(signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    sys.argv = ["rig", *arguments]
    (command,) = entry_points(group="console_scripts", name="rig")
    command.load()()


if __name__ == "__main__":
    _main(*sys.argv[1:])
