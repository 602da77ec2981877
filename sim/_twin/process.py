"""A twin in a process of its own, which lasts no longer than its parent."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.session import File


@contextlib.contextmanager
def running_twin(bench: Bench, log: File | None = None, loopback: bool = False) -> Iterator[str]:
    """Yields the name of the port that the twin is serving."""
    order = {"rig": bench._resolved(), "log": log and os.fspath(log), "loopback": loopback}
    pipe = subprocess.PIPE
    # In a session of its own, so that Ctrl-C stops the loop first, and the twin hears it do so.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        assert child.stdin and child.stdout
        child.stdin.write(json.dumps(order).encode() + b"\n")
        child.stdin.flush()
        answer = json.loads(child.stdout.readline() or '{"error": "The twin failed to start."}')
        if "error" in answer:
            raise RigError(answer["error"])
        yield answer["port"]


def _main() -> None:
    from sim._twin.serve import serve, twin_for

    def say(**answer: str) -> None:
        print(json.dumps(answer), flush=True)

    def await_parent() -> None:
        while os.read(0, 1):
            pass
        dismissed.set()

    order, dismissed = json.loads(sys.stdin.readline()), threading.Event()
    threading.Thread(target=await_parent, daemon=True).start()
    try:
        twin = twin_for(Bench._from_data(order.pop("rig")))
        serve(twin, lambda port: say(port=port), dismissed=dismissed, **order)
    except RigError as error:
        say(error=str(error))


if __name__ == "__main__":
    _main()
