"""A helper process's end of its talk with the window: one JSON object a line."""

import json
import os
import signal
import sys
from contextlib import suppress
from typing import Any

from rig._log.run import to_json

Message = dict[str, Any]


class Pipe:
    """Takes over standard input and output, so that a user's `print` or `input` spoils nothing."""

    def __init__(self) -> None:
        self._in = os.fdopen(os.dup(0), "rb")
        self._out = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        # Ctrl-C reaches the whole group, and the window decides what it means.
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def hear(self) -> Message | None:
        """Wait for the next order. None: the window has gone."""
        line = self._in.readline()
        return json.loads(line) if line.endswith(b"\n") else None

    def say(self, kind: str, **facts: Any) -> None:
        with suppress(OSError):  # the window has gone; `hear` tells that
            os.write(self._out, to_json({"kind": kind, **facts}).encode() + b"\n")
