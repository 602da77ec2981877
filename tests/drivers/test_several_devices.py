"""One rig on several ports and drivers, over real bytes."""

import numpy as np
import pytest

import rig
from rig._commission.check import Check
from rig._commission.dialogue import Dialogue
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from sim._conformance.fault_run import Watched, fault_run, for_following
from sim._twin.lockstep import LockStep
from sim._twin.process import running_twin
from sim._twin.serve import twin_for
from tests.support.dynamometer import on_twin
from tests.support.hardware import connect
from tests.support.rigs import preset

CELL = {"name": "cell", "kind": "torque", "joint": 1, "rate": 10, "driver": {"kind": "text"}}


def test_joints_on_two_boards_run_just_as_on_one():
    bench = preset("two-link")
    together = on_twin(bench, 0.5)
    apart = on_twin(bench.replace({"joint.1.driver": {"kind": "native"}}), 0.5)
    assert apart.summary["missed_ticks"] == 0
    for name in ("t", "q1", "q2", "voltage1", "voltage2"):
        np.testing.assert_allclose(apart[name], together[name], atol=1e-9)


@pytest.mark.parametrize("driver", [None, {"kind": "moteus"}])
def test_a_load_motor_on_a_twin_does_as_in_simulation(driver):
    bench = preset("dynamometer", {"load_motor.driver": driver})
    simulated, run = rig.simulate(bench, duration=0.6), on_twin(bench, 0.6)
    assert run.summary["missed_ticks"] == 0
    assert abs(run["q1"] - simulated["q1"]).max() < 2e-3
    assert run["load_tau"][-1] == pytest.approx(-0.2 * 0.6, rel=0.01)


@pytest.mark.parametrize("keys", [{}, {"poll": "R", "fields": ["t", "cell"]}])
def test_a_slow_sensor_holds_nothing_up(keys):
    cell = CELL | {"driver": {"kind": "text"} | keys}
    run = on_twin(preset("pendulum", {"sensor": [cell]}), 1)
    assert run.summary["missed_ticks"] == 0 and not run.fault
    news = np.flatnonzero(np.diff(run["cell"]))[-5:] + 1
    assert np.diff(run["t"][news]) == pytest.approx([0.1] * 4)
    assert run["cell"][news] == pytest.approx(run["tau1"][news - 1], abs=0.03)


@pytest.mark.parametrize("fault", ["unplug", "drop=1"])
@pytest.mark.parametrize(("device", "name"), [(1, "driver (native)"), (2, "load_motor.driver")])
def test_losing_either_cable_stops_both_motors_in_time(device, name, fault):
    bench = preset("dynamometer")
    twin = Watched(twin_for(bench))
    link = LockStep(twin)

    def pull(t):
        if t >= 0.3 and not pulled:
            pulled.append(twin.plant.time)
            twin.inject(f"{device}:{fault}@0")

    pulled = []
    with Connection(bench, link=link, clock=link) as connection:
        outcome = perform(Loop(connection), 1, progress=pull)
        link.sleep_until(link.now() + 0.2)
    assert outcome.fault.name == "link-lost" and f"device of {name}" in str(outcome.fault)
    assert min(twin.largest) > 0
    assert 0 < twin.last_driven - pulled[0] <= bench.driver.watchdog + 2.001 * bench.loop.period


def test_the_twins_serve_two_real_ports(tmp_path):
    slow = {"loop.rate": 50, "driver.watchdog": 5, "controller": {"kind": "torque"}}
    bench = preset("dynamometer", slow)
    with running_twin(bench) as ports, Connection(bench, ports) as connection:
        run = perform(Loop(connection), 0.3, tmp_path / "run.mcap").read()
    assert len(set(ports.split(","))) == 2 and not run.fault
    assert run["q1"][-1] < 0  # the load motor has turned the other's shaft
    assert run["load_q"] == pytest.approx(run["q1"], abs=0.2)


def test_a_silent_sensor_stops_the_rig():
    run = on_twin(preset("pendulum", {"sensor": [CELL]}), 1, faults=["2:drop=1@0.1"])
    assert run.fault.name == "sensor-lost"


def test_a_device_that_is_slow_to_arm_does_not_starve_the_others():
    with connect(preset("dynamometer")) as connection:
        last = connection.driver._moving[0].driver
        arm = last.arm
        last.arm = lambda zero: (last.clock.sleep_until(last.clock.now() + 0.3), arm(zero))
        assert not perform(Loop(connection), 0.05).fault


def test_random_faults_on_a_dynamometer(tmp_path):
    bench = for_following(preset("dynamometer", {"load_motor.torque": -0.05, "loop.rate": 250}))
    for seed in range(6):
        assert not fault_run(twin_for(bench), seed, tmp_path / f"{seed}.mcap").problems


def test_the_check_finds_the_signs_of_a_load_motor_that_faces_its_joint():
    facing = {"sim.load_motor": {"motor": {"sign": -1}, "encoder": {"sign": -1}}, "loop.rate": 200}
    bench = preset("dynamometer", facing)
    link = LockStep(twin_for(bench))
    check = Check(None, Dialogue(lambda _: None, lambda _: True, True), attended=False)
    check._scales = lambda *_: None  # the joint's own, which take long
    with Connection(bench, link=link, clock=link) as connection:
        check._rest(connection)
    assert check.report.changes == {"load_motor.motor.sign": -1, "load_motor.encoder.sign": -1}


@pytest.mark.parametrize(
    ("changes", "port", "words"),
    [
        ({}, None, "driver.port: is missing. Add it, or pass --port with all 2 ports"),
        ({}, "a,b,c", "the rig has 2 to give, for driver, load_motor.driver"),
        ({"load_motor.driver.idz": [1]}, None, "load_motor.driver.idz: unknown key"),
        ({"load_motor.motor.mode": "current"}, None, "load_motor.motor.mode: the moteus driver"),
        ({"sensor.1.driver": {"kind": "odrive"}}, None, "sensor.1.driver.kind: the odrive driver"),
        ({"driver.port": "a", "load_motor.driver.port": "a"}, None, "kind: differs from driver"),
    ],
)
def test_a_mistake_is_named_by_the_files_own_key(changes, port, words):
    with pytest.raises(rig.RigError, match=words):
        Connection(preset("dynamometer", changes), port)
