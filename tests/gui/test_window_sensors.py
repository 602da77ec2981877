"""Sensors and elastic drives in the window."""

import numpy as np
import pytest

import rig
from tests.support.rigs import preset
from tests.support.window import opened, readings

HELD = {"reference": {"position": [1.0], "approach_speed": 5}, "loop.rate": 250}
ELASTIC = {
    "joint.1.motor.gear_stiffness": 1.0,
    "joint.1.motor.gear_damping": 0.01,
    "joint.1.encoder": {"on": "motor", "counts_per_rev": 65536},
    "controller": {"kind": "pid", "kp": 0.5, "kd": 0.01},
    "sim.push": [{"time": 1, "duration": 0.5, "force": [0.2, 0]}],
    "sensor": [
        {"name": "link", "kind": "encoder", "joint": 1, "on": "joint", "counts_per_rev": 65536},
        {"name": "hand", "kind": "force"},
    ],
}


def test_sensors_are_charted_and_an_elastic_joint_is_drawn_at_its_link(window, tmp_path):
    run = rig.simulate(preset("pendulum", HELD | ELASTIC), duration=1.2, log=tmp_path / "a.mcap")
    panels = opened(window, run.path)
    shown = {}
    for each in panels.scope.plots:
        shown |= readings(each) if each.chart.title == "Sensors" else {}
    assert shown["hand_x"] == [0.2] and shown["link"] == [round(run["link"][-1], 3)]
    assert run["q1"][-1] - run["link"][-1] > 0.02  # the spring carries the link's weight
    assert panels.drawing.posture("q") == [run["link"][-1]]
    stored = np.diff((run["energy_kinetic"] + run["energy_potential"])[[0, -1]])[0]
    assert panels.runs.shown[0].at(run["t"][-1])["energy_stored"] == pytest.approx(stored)
