"""A twin in a process of its own, which lasts no longer than its parent."""

import contextlib
import os
from collections.abc import Callable, Iterator

from rig._child import GONE, Child, Parent
from rig._compiling import compile_quietly
from rig._file.bench import Bench
from rig._loop.session import File


@contextlib.contextmanager
def running_twin(
    bench: Bench,
    log: File | None = None,
    loopback: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[str]:
    """Yields the name of the port that the twin is serving. `meanwhile` runs as it starts."""
    child = Child(__name__)
    child.send("serve", rig=bench._resolved(), log=log and os.fspath(log), loopback=loopback)
    try:
        meanwhile()
    except BaseException:
        child.close(timeout=0)
        raise
    port = child.wait_until_ready()["port"]
    try:
        yield port
    finally:
        child.close(timeout=35)  # its recorder may take 30 s


def serve(parent: Parent) -> None:
    from sim._twin.serve import serve, twin_for

    compile_quietly()
    if (order := parent.hear()) is not GONE:
        serve(
            twin_for(Bench._from_data(order["rig"])),
            lambda port: parent.say("ready", port=port),
            log=order["log"],
            loopback=order["loopback"],
            dismissed=parent.gone,
        )
