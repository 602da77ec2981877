"""Listening to the firmware before anything is armed: which lines, how often, on what clock."""

import math
from collections.abc import Callable
from typing import NamedTuple

from drivers._dialogue import Unanswered
from drivers._lines import timing
from drivers._lines.format import Format
from drivers._lines.reader import Reader, Values
from rig._device.clock import Clock
from rig._errors import RigError
from rig._file.bench import Bench

Heard = list[tuple[float, bytes]]  # lines, each with the time at which it came

WINDOW = 0.5  # s of listening at a time
SET_UP = 10.0  # s for a sketch to start; SimpleFOC first aligns its sensor
_SETTLING = 3.0  # s for a backlog to drain, or for start-up messages to end
_BRISK = 0.3  # of loop.rate: lines that come so often are no start-up messages


class Survey(NamedTuple):
    at: float  # when the newest state came
    newest: Values
    rate: float  # Hz


def survey(
    bench: Bench,
    clock: Clock,
    listen: Callable[[float], Heard],
    reader: Reader,
    problem: Callable[[list[tuple[float, Values]]], RigError | None],
) -> Survey:
    """Listen until states come that have no `problem`, or until it is plain that none will."""
    window, deadline = max(WINDOW, 6 * bench.loop.period), clock.now() + SET_UP
    heard: Heard = []
    settled = math.inf
    while True:
        new = listen(clock.now() + window)
        heard = [*heard[-8:], *new] if len(new) < 8 else new
        settled = min(settled, clock.now() + _SETTLING) if len(new) >= 3 else math.inf
        last = clock.now() >= min(deadline, settled)
        lines = [line for _, line in heard]
        try:
            reader.learn(lines)
            states = [(at, values) for at, line in heard if (values := reader.read(line))]
            rate = timing.rate_of([at for at, _ in states])
            if len(states) >= 3 and (last or rate >= _BRISK * bench.loop.rate):
                if refusal := problem(states):
                    raise refusal
                return Survey(*states[-1], rate)
        except RigError:
            if last:
                raise
        if last:
            raise reader.misfit(lines) if lines else Unanswered


def wrong_clock(bench: Bench, form: Format, states: list[tuple[float, Values]]) -> RigError | None:
    scale = form.scales["t"]
    measured = timing.seconds_a_count([(at, state["t"]) for at, state in states], form.wraps["t"])
    if timing.agrees(measured, scale):
        return None
    if measured == math.inf:
        problem = "gives t a number that does not advance. Check their order."
        return bench._error("driver.fields", problem)
    return bench._error(
        "driver.scales",
        f"with t in steps of {timing.time_scale(scale)}, the firmware's clock runs at "
        f"{scale / measured:.4g} times the speed of ours. If t is its time, write "
        f't = "{timing.time_scale(measured)}" in scales. If not, correct driver.fields, or '
        "look for a backlog of old lines.",
    )


def too_many(bench: Bench, expected: float, states: list[tuple[float, Values]]) -> RigError | None:
    rate = timing.rate_of([at for at, _ in states])
    if rate <= timing.FASTER * expected:
        return None
    return bench._error(
        "driver.print_rate",
        f"{rate:.0f} lines come a second, where {expected:g} were expected. They hold no time, so "
        "they may be a backlog of old ones, or two different numbers by turns. If the firmware "
        f'does print its state so often, write print_rate = "{rate:.0f} Hz". Or have it print '
        "its time too, as the field t.",
    )
