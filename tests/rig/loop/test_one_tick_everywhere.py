"""The batch simulator, the real-time loop and the twin run the same tick."""

import numpy as np
import pytest

import rig
from tests.support.rigs import preset, rods
from tests.support.runs import in_lockstep

TROUBLED = {
    "sim.noise": {"position": 1e-4, "current": 0.01},
    "sim.delay": 0.0015,
    "sim.push": [{"time": 0.1, "duration": 0.05, "torque": 0.1}],
    "sim.sensors": ["effort", "supply", "temperature"],
    "sim.joint.1.motor.backlash": 0.01,
    "guard.budget": 5,
    "reference.park": None,
}


@pytest.mark.parametrize(
    "changes", [{}, {"joint.1.limits.position": [-1, 0.2]}], ids=["ok", "fault"]
)
def test_real_time_and_batch_logs_are_identical(tmp_path, changes):
    bench = preset("two-link", TROUBLED | changes | {"driver.kind": "sim", "driver.watchdog": 1})
    batch = rig.simulate(bench, duration=0.6)
    live = rig.run(bench, duration=0.6, log=tmp_path / "live.mcap")
    assert live.status == batch.status == ("fault" if changes else "completed")
    assert set(live.channels) - set(batch.channels) == {"interval", "latency"}
    for name in batch.channels:
        assert np.array_equal(live[name], batch[name]), name


@pytest.mark.parametrize("name", ["pendulum", "two-link", "gearmotor"])
def test_the_twin_in_lockstep_stays_with_the_simulation(name):
    bench = preset(name)
    batch, wired = rig.simulate(bench, duration=2), in_lockstep(bench, duration=2)
    assert wired.status == "completed" and len(wired) == len(batch)
    assert np.sqrt(np.mean((wired["q1"] - batch["q1"]) ** 2)) < 0.005


def test_an_ideal_rig_crosses_the_wire_as_floats():
    law = {"kind": "passivity", "kp": 20, "kd": 2}
    bench = rods(controller=law, reference={"position": [1, 0.5]})
    wired, batch = in_lockstep(bench, duration=1), rig.simulate(bench, duration=1)
    assert wired["q2"] == pytest.approx(batch["q2"], abs=1e-6)


def test_a_logged_simulation_reads_back_the_same(tmp_path):
    bench = preset("gearmotor")
    kept, logged = rig.simulate(bench), rig.simulate(bench, log=tmp_path / "a.mcap")
    assert np.array_equal(kept._data, logged._data)
    assert np.array_equal(rig.simulate(logged.bench)._data, kept._data)
    assert logged.channels["tau1"].source == "estimated"
    assert logged.channels["q1"] == ("q1", "rad", "simulated")
