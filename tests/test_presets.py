"""Each preset still runs as it did when it was recorded."""

import numpy as np
import pytest

import rig
from tests.support.presets import DURATION, outline, recorded
from tests.support.rigs import preset

# These balance, and hunt between encoder counts. The hunting is chaotic: a change of one part in
# 10⁹ to a mass may halve the steady error, and so may a change of rounding.
HUNTING = ("acrobot", "cart-pole", "furuta", "pendubot", "reaction-wheel")


def nearest_among(values, wanted):
    return values[0] if np.isnan(wanted) else np.clip(wanted, min(values), max(values))


def neighbours(bench):
    for k in range(1, 100):
        nudged = bench.replace({"sim.joint.2.mass": bench.joint[1].mass * (1 + k * 1e-9)})
        yield rig.simulate(nudged, duration=DURATION).metrics


@pytest.mark.parametrize("name", recorded())
def test_a_preset_keeps_to_its_recorded_run(name):
    then, now, bench = recorded()[name], outline(name), preset(name)
    assert now["status"] == then["status"]
    for j, angles in enumerate(then["q"]):
        assert abs(np.subtract(now["q"][j], angles)).max() <= max(bench.resolution(j), 1e-6)

    # A hunting rig's recorded metrics must lie among those of its nearest neighbours.
    runs, more = [now["metrics"]], neighbours(bench) if name in HUNTING else iter(())
    # The record is one draw of that chaos, so an error may lie half a count outside the others.
    slack = bench.resolution(0) / 2 if name in HUNTING else 1e-9
    expected = {
        key: pytest.approx(x, rel=0.02, abs=slack if "error" in key else 1e-9, nan_ok=True)
        for key, x in then["metrics"].items()
    }
    while True:
        spans = {key: [run[key] for run in runs] for key in then["metrics"]}
        nearest = {k: nearest_among(spans[k], x) for k, x in then["metrics"].items()}
        if nearest == expected or (another := next(more, None)) is None:
            break
        runs.append(another)
    assert nearest == expected
