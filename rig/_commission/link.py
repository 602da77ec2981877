"""How fast a loop the link can carry. The motors stay off throughout."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rig._commission.evidence import TappedLink, Traffic
from rig._device.clock import Clock
from rig._device.link import Link
from rig._device.several import driver_for
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.connection import Connection, open_port
from rig._platform import real_time
from rig._safety.faults import Fault

_TRIES = 5  # the best counts: a busy moment on the host is not the link's fault
_ANSWERED = 0.9  # the share of ticks that must be open to an answer
_ANSWERED_ON_A_TWIN = 0.6  # whose process competes with ours
_LONGEST_TRIP = 4  # periods
_RATES = (10.0, 20.0, 50.0, 100.0, 200.0, 250.0, 500.0, 1000.0, 2000.0)  # Hz
CURE = (
    "Lower loop.rate, or use a faster link. A stock Uno's USB bridge carries about 250 Hz, and "
    "native USB 1 kHz. On an FTDI adapter, set the latency timer to 1 ms. A noisy cable slows any."
)


class Quality(NamedTuple):
    rate: float  # Hz: how often a new sample could be answered
    round_trip: float | None  # s; None if the driver cannot time it
    holds: bool  # the rig file's rate


def share_needed(connection: Connection) -> float:
    shared = not (connection.real or connection.clock.virtual)
    return _ANSWERED_ON_A_TWIN if shared else _ANSWERED


def measure_link(connection: Connection) -> Quality:
    loop = connection.bench.loop
    needed, share, trip = share_needed(connection), 0.0, math.inf
    longest = _LONGEST_TRIP * loop.period * (1 + 1e-6)
    if connection.bench.driver.on_board:  # which is for slow links. The rehearsal judges the rest
        longest = max(longest, connection.bench.driver.watchdog / 2)
    with contextlib.nullcontext() if connection.clock.virtual else real_time():
        for _ in range(_TRIES):
            trip = min(trip, connection.driver.round_trip() or 0.0)
            share = max(share, _answered_share(connection))
            if holds := share >= needed and trip <= longest:
                break
    return Quality(share * loop.rate, trip if 0 < trip < math.inf else None, holds)


def refuse_slow_link(connection: Connection) -> Quality:
    quality, bench = measure_link(connection), connection.bench
    if not quality.holds:
        raise bench._error("loop.rate", f"{too_slow(quality, bench.loop.rate)} {CURE}")
    return quality


def too_slow(quality: Quality, rate: float) -> str:
    trip = quality.round_trip
    delay = f", and a round trip takes {1e3 * trip:.1f} ms" if trip else ""
    return (
        f"the link cannot hold {rate:g} Hz: "
        f"fresh samples came {quality.rate:.0f} times a second{delay}."
    )


def highest_rate(connect: Callable[[Bench], Connection], bench: Bench, holds: bool) -> float | None:
    """Try the usual rates: upwards from the rig file's if that `holds`, and else downwards."""

    def held(rate: float) -> bool:
        try:
            with connect(bench.replace({"loop.rate": rate})) as connection:
                return measure_link(connection).holds
        except (RigError, Fault):
            return False

    own = bench.loop.rate
    if holds:
        return max([own, *itertools.takewhile(held, (rate for rate in _RATES if rate > own))])
    return next((rate for rate in reversed(_RATES) if rate < own and held(rate)), None)


@contextlib.contextmanager
def reconnecting(
    bench: Bench,
    port: str | None,
    link: Link | None = None,
    clock: Clock | None = None,
    traffic: Traffic | None = None,
) -> Iterator[Callable[[Bench], Connection]]:
    """Yields a way to connect again and again on one open port: opening it resets a board."""
    with contextlib.ExitStack() as stack:
        if link is None and (link := open_port(bench, port, driver_for(bench))):
            stack.callback(link.close)
        link = TappedLink(link, traffic) if link and traffic else link
        yield lambda bench: Connection(bench, port, link=link, clock=clock)


def _answered_share(connection: Connection) -> float:
    """Of the device's ticks. Its clock counts, so a twin that runs slowly is not to blame."""
    driver, now, period = connection.driver, connection.clock.now, connection.bench.loop.period
    end = now() + max(0.1, 4 * period, min(25 * period, 0.5))
    driver.read()  # whatever had queued up
    times, heard = list[float](), -math.inf
    while now() < end:
        if samples := driver.read():
            if now() - heard < period / 4:  # the rest of the same burst
                times.pop()
            times.append(samples[-1].t)
            heard = now()
    if len(times) < 2 or times[-1] <= times[0]:
        return 0.0
    return min((len(times) - 1) * period / (times[-1] - times[0]), 1.0)
