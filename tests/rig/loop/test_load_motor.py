"""A second motor on a joint's shaft: what it holds, its limits, and the link that it emulates."""

import numpy as np
import pytest
from scipy.special import ellipk

import rig
from sim._replay.motion import predicted
from tests.support.dynamometer import LOAD, emulated_pendulum, loaded_rotor, on_twin, period_of
from tests.support.rigs import preset, rods

COUPLING = {"name": "torque", "kind": "torque", "joint": 1, "on": "load"}


def test_its_torque_turns_both_rotors_and_its_work_is_booked():
    run = rig.simulate(loaded_rotor({"sensor": [COUPLING]}, torque=0.02), duration=1.5)
    # The torque comes in over 1 s, on 0.002 kg m². Half of it passes through the coupling.
    assert run["v1"][-1] == pytest.approx(0.02 * (run["t"][-1] - 0.5) / 0.002, rel=2e-3)
    assert run["torque"][-1] == pytest.approx(-0.01)
    gained = 0.5 * 0.002 * run["v1"][-1] ** 2
    for name in ("load_work", "work_external", "true_work_external"):
        assert run[name][-1] == pytest.approx(gained, rel=1e-6)
    assert run["work_actuator"][-1] == 0


@pytest.mark.parametrize(("torque", "efficiency"), [(0.4, 1 / 0.8), (-0.4, 0.8)])
def test_it_holds_a_speed_through_its_gears_whichever_way_the_power_flows(torque, efficiency):
    changes = {"controller.value": torque, "load_motor.motor.gear_efficiency": 0.8}
    run = rig.simulate(loaded_rotor(changes | {"sensor": [COUPLING]}, speed=20), duration=1.5)
    assert run["true_v1"][-1] == pytest.approx(20, abs=1e-6)
    assert run["torque"][-1] == pytest.approx(torque)
    assert run["load_tau_sent"][-1] == pytest.approx(-torque / efficiency)
    assert abs(run["true_energy_residual"]).max() < 1e-6


def test_on_one_joint_of_two_it_holds_that_joint_while_the_other_swings():
    load = {"joint": 2, "motor": LOAD | {"max_torque": 20}, "speed": 0}
    run = rig.simulate(rods({"sim.position": [0.3, 0]}, load_motor=load), duration=4)
    # Two rods in line, as one rigid pendulum.
    inertia = 1.4 * 0.8**2 / 3 + 0.5 * (0.6**2 / 12 + 1.1**2)
    rate = (9.81 * (1.4 * 0.4 + 0.5 * 1.1) / inertia) ** 0.5
    assert period_of(run) == pytest.approx(4 * ellipk(np.sin(0.15) ** 2) / rate, rel=1e-3)
    assert abs(run["q2"]).max() < 0.002


def test_its_own_limits_clamp_it_and_trip():
    small = {"load_motor.motor.max_torque": 0.1, "controller.value": 0.3}
    run = rig.simulate(loaded_rotor(small, speed=0, limits={"speed": 30}), duration=1)
    assert run["true_load_tau"].min() == pytest.approx(-0.1)
    assert run["load_limit"][10] == 5  # its torque
    assert run.fault.name == "speed" and "It is the load motor." in str(run.fault)
    assert run["t"][-1] == pytest.approx(30 * 0.002 / 0.2, abs=0.002)
    assert run["load_tau_sent"][-1] == run["tau_sent1"][-1] == 0


def test_it_is_derated_to_the_current_that_its_heat_allows():
    motor = {"mode": "current", "resistance": 2, "torque_constant": 0.1, "max_current": 10}
    motor |= {"thermal_resistance": 5, "thermal_time_constant": 0.2, "max_temperature": 115}
    run = rig.simulate(loaded_rotor({"sim.held": [1]}, motor=motor, torque=1), duration=2)
    assert run["load_current"][-1] == pytest.approx((90 / (5 * 2)) ** 0.5, rel=1e-3)
    assert run["load_temperature_estimate"].max() <= 115.01 and not run.fault


def test_a_script_sets_it_between_steps():
    with rig.connect(loaded_rotor()) as session:
        state = session.arm()
        session.set_load(speed=5)
        while state.t < 0.2:
            state = session.step(0.1)
        assert state.v == pytest.approx([5], abs=1e-3)
        with pytest.raises(rig.RigError, match="a speed or a torque"):
            session.set_load()
        session.set_load(torque=np.nan)
        with pytest.raises(rig.Fault, match="non-finite"):
            session.step(0.1)


def test_cogging_and_ripple_follow_the_motors_angle():
    motor = {"mode": "torque", "gear_ratio": 2, "cogging": [{"order": 6, "amplitude": 0.01}]}
    motor |= {"ripple": [{"order": 4, "amplitude": 0.05, "phase": 1}]}
    changes = {"joint.1.motor": motor, "controller.value": 0.4}
    run = rig.simulate(loaded_rotor(changes, speed=3), duration=2)
    q = (run["true_q1"][1:] + run["true_q1"][:-1]) / 2
    expected = 0.4 + 0.01 * np.sin(12 * q) + 0.02 * np.sin(8 * q + 1)
    assert abs(run["true_tau1"][:-1] - expected).max() < 1e-5
    assert abs(run["true_energy_residual"]).max() < 1e-7 and run.summary["plant_ledger_closes"]


def test_an_emulated_pendulum_swings_with_the_period_of_a_real_one():
    run = on_twin(emulated_pendulum({"sim.position": 1}), 3)
    exact = 4 * (0.2 / 9.81) ** 0.5 * ellipk(np.sin(0.5) ** 2)
    assert period_of(run) == pytest.approx(exact, rel=0.002)
    assert run["q1"][-1100:].max() == pytest.approx(1, abs=0.01)


def test_an_impedance_law_tracks_on_it_as_in_simulation():
    law = {"kind": "impedance", "stiffness": 2, "damping": 0.1}
    move = {"kind": "waypoints", "times": [0, 0.8, 1.4], "positions": [0, 1.5, -0.5]}
    bench = emulated_pendulum({"controller": law, "reference": move})
    simulated = rig.simulate(bench.replace({"load_motor": None}), duration=2)
    apart = on_twin(bench, 2)["q1"][:2000] - simulated["q1"][:2000]
    assert np.sqrt(np.mean(apart**2)) < 0.02


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"loop.rate": 100}, "swings at 1.11 Hz, but at 100 Hz and 0 ms of delay"),
        ({"sim.delay": 0.01}, "10 ms of delay"),
        ({"joint.1.spring.stiffness": 100}, "fit a flywheel"),
        ({"joint.1.mass": 0.01}, "Taking inertia away is not stable"),
        ({"joint.1.encoder.home": "hang"}, "an emulated link does not hang"),
        ({"load_motor.speed": 1}, "load_motor.emulate: cannot go with speed"),
        ({"load_motor.joint": 2}, "load_motor.joint: there is no joint 2"),
        ({"load_motor.motor.max_torque": None}, "load_motor.motor.max_torque: is missing"),
    ],
)
def test_what_cannot_be_rendered_is_refused(changes, words):
    with pytest.raises(rig.RigError, match=words):
        rig.simulate(emulated_pendulum(changes), duration=0.01)


def test_an_emulation_that_runs_out_of_torque_says_so():
    weak = {"load_motor.motor.max_torque": 0.3, "controller.value": 0.6}
    (warning,) = rig.simulate(emulated_pendulum(weak), duration=0.3).summary["warnings"]
    assert "The load motor was at its limit" in warning


@pytest.mark.parametrize("fault", ["stall-encoder=1", "stall-encoder=2", "reverse-encoder=2"])
def test_encoders_that_come_apart_stop_both_motors(fault):
    holding = {"load_motor.torque": None, "load_motor.speed": 10, "controller": {"kind": "torque"}}
    run = on_twin(preset("dynamometer", holding), 1, faults=[f"{fault}@0.3"])
    assert run.fault.name == "coupling"


def test_without_an_encoder_of_its_own_a_dead_one_is_a_stall():
    changes = {"load_motor.torque": None, "load_motor.speed": 10, "load_motor.encoder": "none"}
    changes |= {"controller": {"kind": "torque"}, "safety.as_hardware": True}
    with rig.connect(preset("dynamometer", changes | {"sim.held": [1]})) as session:
        run = session.run(duration=1)
    assert run.fault.name == "stall" and "load motor" in str(run.fault)


@pytest.mark.parametrize("emulating", [False, True])
def test_a_log_played_to_the_model_includes_the_load(emulating):
    bench = emulated_pendulum({"sim.position": 1}) if emulating else loaded_rotor(speed=10)
    run = rig.simulate(bench.replace({"controller.value": 0.05}), duration=0.5)
    assert np.ptp(run["q1"]) > 1
    assert abs(predicted(run, bench)["q1"] - run["q1"]).max() < 0.005


def test_the_stiffest_spring_that_is_accepted_does_not_feed_a_swing():
    light = {"joint.1.mass": 0.03, "loop.rate": 200, "mechanism.gravity": 0, "sim.position": 0.05}
    stiffest = 1e-3 * (0.3 * 200 / 2) ** 2
    run = rig.simulate(emulated_pendulum(light | {"joint.1.spring.stiffness": 0.99 * stiffest}))
    assert 0.03 < abs(run["q1"][-100:]).max() < 0.05
    with pytest.raises(rig.RigError, match="stably only up to"):
        rig.simulate(emulated_pendulum(light | {"joint.1.spring.stiffness": 1.01 * stiffest}))
