"""The main job with no set-up: a twin, and the real-time loop over its serial port."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from rig._compiling import Progress
from rig._file.bench import Bench, load
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import Outcome, new_log_name, perform
from rig._loop.setup import check_duration
from rig._presets.project import preset_path
from sim._start_up import STEPS, twin_and_loop

DURATION = 16.0  # s: twice round the preset's path
PRESET = "two-link"
# A busy laptop can pause for longer than a bench would allow, and nothing here can be hurt.
CHANGES = {"driver.watchdog": 0.5}


def demo_rig(name: str | None) -> Path:
    """A preset's rig file, or the user's own."""
    return Path(name) if name and Path(name).suffix else preset_path(name or PRESET)


def demo_bench(name: str | None = None) -> Bench:
    return load(demo_rig(name), CHANGES)


def scratch_folder() -> Path:
    """For the log of a run that is only for show."""
    return Path(tempfile.mkdtemp(prefix="torquebench-demo-"))


def run_demo(bench: Bench, duration: float | None, tell: Callable[[str], None]) -> Outcome:
    """With the live view in the terminal. `tell` is given a line of progress, and "" after it."""
    duration = check_duration(DURATION if duration is None else duration)
    with contextlib.ExitStack() as stack:
        stack.callback(tell, "")
        with Progress(tell, STEPS) as progress:
            port = stack.enter_context(twin_and_loop(bench, progress))
        tell("")
        connection = stack.enter_context(Connection(bench, port))
        log = new_log_name(bench, scratch_folder())
        return perform(Loop(connection), duration, log, view=True)
