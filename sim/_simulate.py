"""A closed loop against the simulated plant, in virtual time."""

from collections.abc import Callable

from rig._control.controller import Controller
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.run import Run
from rig._loop.loop import Loop
from rig._loop.session import File, Outcome, check_request, perform
from rig._loop.setup import check_duration
from sim._plant.batch import simulated_connection

MOST_TICKS_IN_MEMORY = 20_000_000  # about 10 GB


def simulate(
    bench: Bench,
    controller: Controller | None = None,
    *,
    duration: float = 10.0,
    log: File | None = None,
) -> Run:
    """Run a controller against the simulated plant, as fast as possible.

    Args:
        bench: The rig.
        controller: The control law. The default is the rig file's.
        duration: How long to run, in s. Parking follows it.
        log: A new MCAP file to record the run in.

    Returns:
        The run. A fault is not raised, but kept in `Run.fault`.
    """
    check_fits_in_memory(bench, duration)
    return simulated(bench, controller, duration, log).for_script()


def check_fits_in_memory(bench: Bench, duration: float) -> None:
    if check_duration(duration) * bench.loop.rate > MOST_TICKS_IN_MEMORY:
        raise RigError(
            f"duration: {duration:g} s is over {MOST_TICKS_IN_MEMORY:,} ticks, too many to hold "
            "in memory. Shorten it, or use `rig sim`, which keeps only totals."
        )


def simulated(
    bench: Bench,
    controller: Controller | None,
    duration: float,
    log: File | None = None,
    *,
    keep: bool = True,
    progress: Callable[[float], None] | None = None,
) -> Outcome:
    """Without `keep` or a `log`, only the summary is kept. `progress` is given the run's time."""
    controller = check_request(bench, controller, duration, log)
    with simulated_connection(bench) as connection:
        return perform(Loop(connection, [controller]), duration, log, keep=keep, progress=progress)
