"""Compiling the loop, its law and a twin at the same time, each in a process of its own."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from rig._child import GONE, Child, Parent
from rig._compiling import NotCached, Progress, compile_quietly, only_cached
from rig._device.driver import Device
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.ticker import Ticker
from rig._platform import lower_priority
from sim._twin.process import running_twin

STEPS = 3  # that `Progress` is told of: the loop, the controller and the device
_ANY_DEVICE = Device("", simulated=True, measures_effort=True)  # the code does not depend on it


def compile_loop(bench: Bench, progress: Progress) -> None:
    """With the rig file's controller. What is wrong with that is told once there is a device."""
    with contextlib.suppress(RigError), contextlib.ExitStack() as stack:
        ticker, helper = Ticker(bench, _ANY_DEVICE), None
        progress.next("the loop")
        if not is_cached(ticker):
            helper = stack.enter_context(compiling_laws([bench]))
        _ = ticker.tick
        progress.next("the controller")
        if helper:
            helper.hear()
        ticker.warm()


def is_cached(ticker: Ticker) -> bool:
    """Whether its law is ready without a wait."""
    with contextlib.suppress(NotCached), only_cached():
        ticker.law.warm()
        return True
    return False


@contextlib.contextmanager
def twin_and_loop(bench: Bench, progress: Progress) -> Iterator[str]:
    """Yields the twin's port."""

    def meanwhile() -> None:
        compile_loop(bench, progress)
        progress.next("the twin")

    with running_twin(bench, meanwhile=meanwhile) as port:
        yield port


@contextlib.contextmanager
def compiling_laws(benches: Sequence[Bench], idle: bool = False) -> Iterator[Child]:
    """A process that puts each rig's law in the cache, and ends. An `idle` one is in no hurry."""
    child = Child(__name__)
    try:
        rigs = [(bench._resolved(), bench._path and str(bench._path)) for bench in benches]
        child.send("compile", rigs=rigs, idle=idle)
        yield child
    finally:
        child.close(timeout=0)


def serve(parent: Parent) -> None:
    if (order := parent.hear()) is GONE:
        return
    lower_priority(order["idle"])
    parent.end_when_gone()
    compile_quietly()
    for data, path in order["rigs"]:
        with contextlib.suppress(Exception):  # the parent meets the same error, and tells of it
            Ticker(Bench._from_data(data, path and Path(path)), _ANY_DEVICE).law.warm()
    parent.say("done")
