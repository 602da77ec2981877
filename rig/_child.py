"""Another process of ours, and the talk with it: one JSON object a line, each with a `kind`.

It is started by `subprocess`: `multiprocessing` would run the user's script again.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from rig._errors import RigError
from rig._json import to_json
from rig._platform import OWN_PROCESS_GROUP, leave_endings_to_parent, signal_main_thread

Message = dict[str, Any]
GONE: Message = {"kind": "gone"}  # heard once the other end has closed, or died


def _line(kind: str, facts: Message) -> bytes:
    return to_json({"kind": kind, **facts}).encode() + b"\n"


class Child:
    """Runs `module.serve(parent, *arguments)`, which must end soon after its parent has gone."""

    def __init__(self, module: str, *arguments: str) -> None:
        self._module = module
        # -P keeps a user's own sim.py or gui.py from hiding ours.
        python = sys.executable, "-P", "-c", f"from {__name__} import main; main()"
        self.process = subprocess.Popen(
            [*python, module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # NumPy starts sooner
            **OWN_PROCESS_GROUP,  # Ctrl-C is for the parent, which decides what it means
        )
        assert self.process.stdin and self.process.stdout
        self._orders, self._answers = self.process.stdin, self.process.stdout

    def send(self, kind: str, /, **facts: Any) -> None:
        """The kind "beat" only shows that we are alive, and "interrupt" is Ctrl-C to it."""
        with suppress(OSError):  # it has gone; `hear` tells that
            self._orders.write(_line(kind, facts))
            self._orders.flush()

    def hear(self) -> Message:
        """Wait for its next message."""
        line = self._answers.readline()
        return json.loads(line) if line.endswith(b"\n") else GONE

    def wait_until_ready(self) -> Message:
        """For a child that says "ready" and no more. If it fails to, raise its reason."""
        try:
            with self._answers:
                message = self.hear()
            if message["kind"] != "ready":
                unknown = f"{self._module} did not start. Reinstall torquebench."
                raise RigError(message.get("text", unknown))
        except BaseException:
            self.close(timeout=5)
            raise
        return message

    def dismiss(self) -> None:
        with suppress(OSError):
            self._orders.close()

    def wait(self, timeout: float) -> None:
        """For it to end, and kill it if it has not in time."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            with suppress(subprocess.TimeoutExpired):  # a hung disk defies even that
                self.process.wait(1)

    def close(self, timeout: float) -> None:
        self.dismiss()
        self.wait(timeout)


class Parent:
    """The child's end. It takes over standard input and output.

    So a user's `print` or `input` spoils nothing. Nor can a thread that waits on standard input
    stop a library from loading, as it does on Windows.
    """

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(2 if sys.stderr else nothing, 1)
        sys.stdout = sys.stderr
        self.gone = threading.Event()
        self._orders = queue.SimpleQueue[Message]()
        self._heard = time.monotonic()
        self._saying = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        text = b""
        while more := os.read(self._in, 1 << 16):  # unbuffered, so it holds no lock at exit
            *lines, text = (text + more).split(b"\n")
            self._heard = time.monotonic()
            for order in map(json.loads, lines):
                if order["kind"] == "interrupt":
                    signal_main_thread(signal.SIGINT)
                elif order["kind"] != "beat":
                    self._orders.put(order)
        self._orders.put(GONE)
        self.gone.set()

    def end_when_gone(self) -> None:
        """Even in mid-compile. For a child that has nothing to keep."""

        def follow() -> None:
            self.gone.wait()
            os._exit(0)

        threading.Thread(target=follow, daemon=True).start()

    @property
    def waiting(self) -> bool:
        return not self._orders.empty()

    @property
    def silence(self) -> float:
        """Seconds since anything came, beats included."""
        return time.monotonic() - self._heard

    def hear(self, timeout: float | None = None) -> Message:
        """Wait for the next order. After `timeout` seconds, its kind is None."""
        try:
            order = self._orders.get(timeout=timeout)
        except queue.Empty:
            return {"kind": None}
        if order is GONE:
            self._orders.put(GONE)
        return order

    def say(self, kind: str, /, **facts: Any) -> None:
        rest = memoryview(_line(kind, facts))
        with self._saying, suppress(OSError):  # the parent has gone; `hear` tells that
            while rest:
                rest = rest[os.write(self._out, rest) :]


def main() -> None:
    leave_endings_to_parent()
    parent = Parent()
    try:
        import_module(sys.argv[1]).serve(parent, *sys.argv[2:])
    except RigError as error:
        parent.say("error", text=str(error))
