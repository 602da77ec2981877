"""A helper process's end of its talk with the window: one JSON object a line."""

import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rig._log.run import to_json
from rig._loop.loop import _OPERATOR_SILENCE

Message = dict[str, Any]
GONE: Message = {"kind": "gone"}  # heard once the window has closed its end, or died


class Pipe:
    """Takes over standard input and output, so that a user's `print` or `input` spoils nothing."""

    def __init__(self, on_gone: Callable[[], object] = lambda: None) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        # Ctrl-C reaches the whole group, and the window decides what it means.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._orders = queue.SimpleQueue[Message]()
        self._heard = time.monotonic()
        threading.Thread(target=self._listen, args=(on_gone,), daemon=True).start()

    def _listen(self, on_gone: Callable[[], object]) -> None:
        text = b""
        while more := os.read(self._in, 1 << 16):  # unbuffered, so it holds no lock at exit
            *lines, text = (text + more).split(b"\n")
            self._heard = time.monotonic()
            for order in map(json.loads, lines):
                if order["kind"] != "beat":
                    self._orders.put(order)
        self._orders.put(GONE)
        on_gone()

    @property
    def waiting(self) -> bool:
        return not self._orders.empty()

    @property
    def silent(self) -> bool:
        """For moves made outside a run, during which the window sends beats."""
        return time.monotonic() - self._heard > _OPERATOR_SILENCE

    def hear(self, timeout: float | None = None) -> Message:
        """Wait for the next order. After `timeout` seconds, its kind is None."""
        try:
            order = self._orders.get(timeout=timeout)
        except queue.Empty:
            return {"kind": None}
        if order is GONE:
            self._orders.put(GONE)
        return order

    def say(self, kind: str, **facts: Any) -> None:
        with suppress(OSError):  # the window has gone; `hear` tells that
            os.write(self._out, to_json({"kind": kind, **facts}).encode() + b"\n")
