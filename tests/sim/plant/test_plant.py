"""What the simulated plant adds to the model, each off unless asked for."""

import math

import numpy as np
import pytest
from pytest import approx

import rig
from sim._plant.plant import Plant
from tests.support.rigs import IDEAL, build, point_pendulum, preset, rods, rotor


def flywheel(changes=None, duration=1.0, **sim):
    bench = build("rotor", [{"inertia": 0.01, "motor": IDEAL}], changes, sim=sim)
    return rig.simulate(bench, duration=duration)


def test_what_is_left_out_is_ideal():
    run = rig.simulate(rods({"controller.value": [1, 0.2]}), duration=1)
    for name in ("q1", "q2", "v1", "v2"):
        assert (run[name] == run[f"true_{name}"]).all()
    assert run["true_tau2"] == approx(0.2)


@pytest.mark.parametrize(("on", "counts"), [("joint", 100.5), ("motor", 1005)])
def test_encoder_counts(on, counts):
    changes = {
        "joint.1.encoder": {"counts_per_rev": 100.5, "on": on},
        "joint.1.motor.gear_ratio": 10,
    }
    run, step = flywheel(changes, velocity=1), 2 * math.pi / counts
    assert np.diff(np.unique(run["q1"])) == approx(step)
    assert abs(run["q1"] - run["t"]).max() <= step / 2


def test_noise_is_seeded_and_has_its_deviation():
    first, again, other = (flywheel(None, 20, noise={"position": 0.01}, seed=s) for s in (1, 1, 2))
    assert (first["q1"] == again["q1"]).all()
    assert first["q1"].std() == approx(0.01, rel=0.03)
    assert abs(np.corrcoef(first["q1"], other["q1"])[0, 1]) < 0.03
    assert abs(np.corrcoef(first["q1"][1:], first["q1"][:-1])[0, 1]) < 0.03


@pytest.mark.parametrize("delay", [0.0004, 0.003, 0.0125])
def test_delay_need_not_be_whole_ticks(delay):
    run = flywheel({"controller.value": 0.02}, delay=delay)
    assert run["v1"] == approx(2 * np.maximum(run["t"] - delay, 0), abs=1e-9)


def test_timed_pushes_give_their_impulse():
    run = flywheel(push=[{"time": 0.1005, "duration": 0.0502, "torque": 0.1}])
    assert run["v1"][100] == 0
    assert run["v1"][-1] == approx(0.502)
    assert run["true_work_external"][-1] == approx(0.01 * 0.502**2 / 2)
    assert run["energy_residual"][-1] == approx(0.01 * 0.502**2 / 2)  # unmeasured, so unexplained


def test_a_force_on_the_tip():
    push = {"time": 0, "duration": 60, "force": [3, 0]}
    run = rig.simulate(point_pendulum({"joint.1.friction.viscous": 5}, sim={"push": [push]}))
    assert run["q1"][-1] == approx(math.atan(3 / 9.81))


def test_a_hard_stop():
    stop = {"position": [-1, 0.5], "stiffness": 2000}
    run = flywheel({"controller.value": 0.2}, 2, stop=[stop])
    assert run["q1"][-1] == approx(0.5 + 0.2 / 2000)
    assert run["true_loss_contact"][-1] == approx(0.1, rel=0.01)
    assert abs(run["true_energy_residual"]).max() < 1e-3


def test_the_tip_leans_on_a_wall():
    wall = {"point": [0.2, 0], "normal": [-1, 0], "stiffness": 5e4, "damping": 200}
    run = rig.simulate(point_pendulum({"controller.value": 5}, sim={"wall": wall}))
    q = run["q1"][-1]
    force = (5 - 9.81 * math.sin(q)) / math.cos(q)
    assert run["true_wall_force"][-1] == approx(force, rel=1e-6)
    assert math.sin(q) == approx(0.2 + force / 5e4)


def test_a_moving_wall_does_work():
    wall = {"point": [-0.01, 0], "normal": [1, 0], "speed": 0.05, "damping": 100}
    run = rig.simulate(point_pendulum({"joint.1.friction.viscous": 1}, sim={"wall": wall}))
    assert run["true_work_external"][-1] > 9.81 * (1 - math.sqrt(1 - 0.48**2))
    assert abs(run["true_energy_residual"]).max() < 1e-5


def test_the_ledger_adds_work_and_pushes_and_takes_away_losses():
    """20 J + 100 J of work + 5 J from outside − 15 J lost = 110 J, over 10 rad."""
    joint = {"inertia": 1, "friction": {"coulomb": 1.5}, "motor": IDEAL}
    sim = {"velocity": math.sqrt(40), "external_torque": 0.5}
    run = rig.simulate(build("rotor", [joint], {"controller.value": 10}, sim=sim), duration=1.2)
    names = ("work_actuator", "work_external", "loss_friction", "energy_kinetic")
    assert [np.interp(10, run["q1"], run[f"true_{name}"]) for name in names] == approx(
        [100, 5, 15, 110]
    )


def test_the_motor_crosses_its_backlash_before_the_link_moves():
    motor = {"backlash": 0.1, "rotor_inertia": 0.001, "mode": "torque"}
    changes = {"joint.1.motor": motor, "joint.1.encoder.on": "motor", "controller.value": 0.01}
    run = flywheel(changes, 2)
    early = run["t"] < 0.1  # when ½ 10 t² reaches half the gap
    assert run["q1"][early] == approx(5 * run["t"][early] ** 2)
    assert not run["true_q1"][early].any()
    assert run["true_v1"][-1] == approx(0.01 * run["t"][-1] / 0.011, rel=1e-6)
    assert run["q1"][-1] - run["true_q1"][-1] == approx(0.05, rel=0.01)


def test_the_plant_can_differ_from_the_model():
    law = {"kind": "impedance", "stiffness": 100, "damping": 20}
    tables = {"controller": law, "reference": {"position": math.pi / 2}}
    both = rig.simulate(point_pendulum({"joint.1.mass": 1.1}, **tables))
    plant = rig.simulate(point_pendulum({"sim.joint.1.mass": 1.1}, **tables))
    assert both["q1"][-1] == approx(math.pi / 2)
    assert plant["q1"][-1] == approx(math.pi / 2 - 0.981 / 100, abs=1e-5)


def test_a_lower_supply_than_assumed_gives_less_voltage():
    changes = {"joint.1.motor.supply_voltage": 24, "sim.joint.1.motor.supply_voltage": 18}
    run = rig.simulate(rotor(changes, controller={"kind": "voltage", "value": 8}), duration=0.1)
    assert run["true_voltage1"] == approx(6)


def test_reversed_wiring_cancels_only_if_the_model_knows():
    known = {"joint.1.encoder.sign": -1, "joint.1.motor.sign": -1, "controller.value": 0.02}
    assert flywheel(known)["v1"][-1] == approx(1.998)
    assert flywheel({"sim.joint.1.motor.sign": -1, "controller.value": 0.02})["v1"][-1] < 0


def test_a_load_cell_on_a_clamped_shaft():
    changes = {"controller.value": 0.5, "joint.1.motor.gear_efficiency": 0.8}
    assert flywheel(changes, held=[1], sensors=["load"])["load1"][-1] == approx(0.4)


@pytest.mark.parametrize(("off", "speed"), [("brake", 10 * math.exp(-1)), ("coast", 10)])
def test_it_is_held_until_enabled_and_off_means_what_the_file_says(off, speed):
    plant = Plant(rotor({"joint.1.motor.off": off}, sim={"velocity": 10}))
    plant.command([12])
    plant.advance(1.0)
    assert plant.sense().q == [0]
    plant.enable()
    plant.disable()
    plant.advance(0.2)
    assert plant.sense().v == approx([speed])


def test_a_rig_too_stiff_to_simulate_is_refused_by_key():
    with pytest.raises(rig.RigError, match=r"joint\.1\.spring\.stiffness.*too fast"):
        flywheel({"joint.1.spring.stiffness": 1e12})


@pytest.mark.parametrize("name", ["pendulum", "two-link", "gearmotor"])
def test_presets_glide_track_park_and_balance_their_books(name):
    run = rig.simulate(preset(name))
    assert run.status == "completed"
    assert max(run.summary["peak_error"]) < 0.1
    assert not any(run.summary["saturated_time"])
    assert run["q_ref1"][0] == 0 and abs(run["true_q1"][-1]) < 0.03
    assert abs(run["true_energy_residual"]).max() < 1e-4
    assert run.summary["energy_residual"] < 0.05 * np.ptp(run["energy_potential"])
