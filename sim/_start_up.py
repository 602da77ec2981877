"""Starting a twin and compiling the loop at the same time, on a core each."""

import contextlib
from collections.abc import Iterator

from rig._compiling import Progress
from rig._device.driver import Device
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.ticker import Ticker
from sim._twin.process import running_twin

STEPS = 3  # that `Progress` is told of: the loop, the controller and the device


def compile_loop(bench: Bench, progress: Progress) -> None:
    """The code does not depend on the device, so this need not wait for one."""
    with contextlib.suppress(RigError):  # the real device will say what is wrong
        progress.next("the loop")
        ticker = Ticker(bench, Device("", simulated=True, measures_effort=True))
        _ = ticker.tick
        progress.next("the controller")
        ticker.warm()


@contextlib.contextmanager
def twin_and_loop(bench: Bench, progress: Progress) -> Iterator[str]:
    """Yields the twin's port."""

    def meanwhile() -> None:
        compile_loop(bench, progress)
        progress.next("the twin")

    with running_twin(bench, meanwhile=meanwhile) as port:
        yield port
