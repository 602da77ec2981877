"""Rig files that load and simulate, but that hardware is not armed with."""

import pytest

import rig
from rig._loop.loop import Loop
from tests.support.hardware import hardware
from tests.support.rigs import preset

TRAVEL = {"joint.1.limits.position": ["-90 deg", "90 deg"], "loop.rate": 100}


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"position": 45}, r'position: sends joint 1 to 45 rad.*write "45 deg"'),
        ({"position": "91 deg"}, r"position: .*\(-1.571 to 1.571 rad\).*travel\.$"),
        ({"park": -2}, "park: sends joint 1 to -2 rad"),
        ({"kind": "step", "position": 2}, "position"),
        ({"kind": "step", "position": 0, "start": 2, "time": 1}, "start"),
        ({"kind": "sine", "position": -1, "amplitude": 0.6, "frequency": 1}, "amplitude: .* -1.6 "),
        ({"kind": "ramp", "speed": 0.01}, "position: is missing.*ramp.*joint 1.*stops"),
        ({"kind": "ramp", "speed": 1, "position": -2}, "position: sends joint 1 to -2 rad"),
        ({"kind": "waypoints", "times": [0, 9, 99], "positions": [0, 1.6, 0]}, "positions"),
    ],
)
def test_a_reference_beyond_the_travel_is_refused_on_hardware_alone(reference, message):
    bench = preset("pendulum", TRAVEL | {"reference": reference})
    connection = hardware(bench)
    with pytest.raises(rig.RigError, match=rf"pendulum\.toml: reference\.{message}"):
        Loop(connection)
    assert not connection.plant.inputs.released
    assert len(rig.simulate(bench, duration=0.05)["t"]) >= 5


def test_planned_paths_tip_paths_and_the_default_reference_are_checked_too():
    with pytest.raises(rig.RigError, match=r"reference\.file: sends joint 2"):
        Loop(hardware("acrobot", {"joint.2.limits.position": [-0.2, 0.2]}))
    folded = {"kind": "tip-path", "times": [0, 1], "points": [[0, -0.4], [0, -0.06]]}
    with pytest.raises(rig.RigError, match=r"reference\.points: sends joint 2"):
        Loop(hardware("two-link", {"reference": folded}))
    with pytest.raises(rig.RigError, match=r"reference\.position: sends joint 1 to 0 rad"):
        Loop(hardware("pendulum", {"reference": {}, "joint.1.limits.position": [0.5, 1]}))


def test_the_very_end_of_the_travel_and_a_reference_played_as_a_signal_are_allowed():
    edge = {"reference": {"position": "0.25 rev", "park": "-90 deg"}}
    signal = {"reference": {"position": 6}, "controller": {"kind": "voltage"}}
    ramp = {"reference": {"kind": "ramp", "speed": 1, "position": "90 deg"}}
    turning = {"reference": {"kind": "ramp", "speed": 1}, "joint.1.limits": {"speed": 5}}
    for changes in (edge, signal, ramp, turning):
        assert Loop(hardware("pendulum", TRAVEL | changes)).connection.real


def test_empty_limits_are_refused_on_hardware_alone():
    bench = preset("pendulum", {"joint.1.limits": {}})
    with pytest.raises(rig.RigError, match=r'joint\.1\.limits: is empty.*limits = "none"'):
        hardware(bench)
    assert rig.simulate(bench, duration=0.05).status == "completed"
    assert hardware(bench, {"joint.1.limits": "none"}).real


@pytest.mark.parametrize(
    ("missing", "key"),
    [
        (["load_motor.limits.speed", "joint.1.limits.speed"], "load_motor.limits.speed"),
        (["load_motor.motor.supply_voltage"], "load_motor.motor.supply_voltage"),
    ],
)
def test_a_real_load_motor_needs_a_top_speed_and_a_supply(missing, key):
    with pytest.raises(rig.RigError, match=f"{key}: is missing"):
        hardware("dynamometer", dict.fromkeys(missing) | {"joint.1.limits.current": 5})


def test_more_ports_than_devices_are_refused():
    with pytest.raises(rig.RigError, match="the rig has 2 to give"):
        rig.connect(preset("dynamometer"), port="a,b,c")
