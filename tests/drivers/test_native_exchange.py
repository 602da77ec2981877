"""The compiled exchange leaves the same bytes and the same log as the driver's own Python."""

import numpy as np
import pytest

from drivers._native import Native
from drivers._native_exchange import NativeExchange
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from sim._twin.faults import FaultyTwin
from sim._twin.serve import twin_for
from tests.support.native import Tap
from tests.support.rigs import preset

PID = {"controller": {"kind": "pid", "kp": 2, "kd": 0.05}, "reference.park": None}
NO_COUNTS = {"joint.1.encoder.counts_per_rev": None, "sim.sensors": ["effort", "temperature"]}
INDEX = {"joint.1.encoder.home": "index", "joint.1.encoder.home_position": 0.02}
TRIPS = {"joint.1.limits.speed": 0.3}


class InPython(Native):
    pass


@pytest.mark.parametrize(
    ("name", "changes", "faults"),
    [
        ("pendulum", INDEX | {"sim.sensors": ["effort", "supply"], "sim.position": -0.01}, []),
        ("pendulum", NO_COUNTS, ["delay=0.002"]),
        ("pendulum", TRIPS | {"joint.1.motor.mode": "current", "joint.1.motor.sign": -1}, []),
        ("two-link", {}, ["corrupt=0.003@0.01", "drop=0.002@0.01", "repeat=0.02@0.01"]),
        ("three-link", {}, ["batch=0.003@0.1", "reboot@0.2"]),
    ],
)
def test_both_ways_agree(name, changes, faults, monkeypatch):
    def run_with(driver):
        link = Tap(FaultyTwin(twin_for(bench), faults))
        with Connection(bench, link=link, clock=link, driver=driver) as connection:
            return perform(Loop(connection), 0.3).read(), link.written

    def counted(self):
        slow.append(self)
        in_python(self)

    bench, slow, in_python = preset(name, PID | changes), [], NativeExchange._advance_in_python
    monkeypatch.setattr(NativeExchange, "_advance_in_python", counted)
    (ours, sent), (theirs, expected) = run_with(Native()), run_with(InPython())
    assert 0 < len(slow) < len(ours) / 2
    assert sent == expected
    assert np.array_equal(ours._data, theirs._data, equal_nan=True)
    assert str(ours.fault) == str(theirs.fault)
