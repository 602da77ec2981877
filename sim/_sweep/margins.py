"""How much more delay, and how much more or less gain, the loop bears: found by search."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from rig._file.bench import Bench
from rig._file.sim import LONGEST_DELAY
from sim._stability import Response, TapTest, with_perfect_sensors

Margin = Literal["delay", "gain_high", "gain_low"]

MOST_DELAY = 1.0  # s, on top of the rig's own
MOST_GAIN, LEAST_GAIN = 1024.0, 1 / 16
_SHORTEST, _LONGEST = 6.0, 60.0  # s a run, unless the sweep's own are longer
_REACTIONS = 30  # in a run: enough swings for slow growth to show
_PRECISION = 0.01
_ASTRAY = 0.5  # rad or m


def find_margin(bench: Bench, duration: float, margin: Margin) -> float | None:
    """In s, or as a factor. It is None if the search met no instability.

    A rig that is unstable as it stands has no margin: a delay of 0, and factors of 1.
    """
    bench = with_perfect_sensors(bench)
    test = TapTest(bench, None, max(duration, _SHORTEST))
    nominal = test(bench)
    needed = min(_REACTIONS * max(joint.reaction for joint in nominal.joints), _LONGEST)
    if needed > max(duration, _SHORTEST):
        test = TapTest(bench, None, needed)
        nominal = test(bench)
    if nominal.fault or nominal.tapped_fault or nominal.oscillation:
        return 0.0 if margin == "delay" else 1.0

    def fails(rig: Bench, gain: float = 1.0) -> bool:
        response = test(rig, gain)
        return _unstable(response, nominal) or (not test.regulates and _lost(response, nominal))

    if margin == "gain_high":
        return _search(lambda gain: fails(bench, gain), 1.0, 4.0, MOST_GAIN)
    if margin == "gain_low":
        cut = _search(lambda cut: fails(bench, 1 / cut), 1.0, 4.0, 1 / LEAST_GAIN)
        return cut and 1 / cut
    own, period = bench.sim.delay, bench.loop.period
    most = min(MOST_DELAY, (LONGEST_DELAY - 1) * period - own)
    return _search(
        lambda more: fails(bench.replace({"sim.delay": own + more})), 0, 4 * period, most
    )


def _unstable(response: Response, nominal: Response) -> bool:
    """Sharper than `Response.oscillation`: here the nominal run shows what is only chatter."""
    if response.fault or response.tapped_fault or response.oscillation:
        return True
    return any(
        joint.swings >= 3 and joint.late > max(joint.middle, 0.25, 2 * calm.late)
        for joint, calm in zip(response.joints, nominal.joints, strict=True)
    )


def _lost(response: Response, nominal: Response) -> bool:
    """A swing-up that never arrives may well be calm. Whole turns make no difference."""
    ticks = min(response.ending.shape[1], nominal.ending.shape[1])
    apart = response.ending[:, -ticks:] - nominal.ending[:, -ticks:]
    return bool(np.cos(apart).min() < np.cos(_ASTRAY))


def _search(fails: Callable[[float], bool], good: float, bad: float, most: float) -> float | None:
    """Widen until it fails, and then halve the gap."""
    while not fails(bad := min(bad, most)):
        if bad == most:
            return None
        good, bad = bad, 4 * bad
    for _ in range(16):
        if bad - good < 2 * _PRECISION * bad:
            break
        middle = (good + bad) / 2
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    return (good + bad) / 2
