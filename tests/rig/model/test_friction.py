"""Each friction law against a closed form or an independent solver."""

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

import rig
from rig._model.friction import lugre
from tests.support.rigs import IDEAL, build, point_pendulum, rods


def shaft(friction, torque=0.0, speed=0.0, duration=1.0, inertia=0.01, rate=1000):
    joint = {"inertia": inertia, "friction": friction, "motor": IDEAL}
    changes = {"controller.value": torque, "sim.velocity": speed, "loop.rate": rate}
    return rig.simulate(build("rotor", [joint], changes), duration=duration)


@pytest.mark.parametrize(("speed", "watts"), [(10, 20), (30, 180)])
def test_viscous_loss(speed, watts):
    run = shaft({"viscous": 0.2}, 0.2 * speed, speed, 1.001)
    assert run["loss_friction"][-1] == approx(watts) == run["true_loss_friction"][-1]


def test_elbow_damping_moves_the_shoulder_but_loses_only_its_own():
    state = {"position": [0.3, 0.8], "velocity": [0, 2]}
    changes = {"mechanism.gravity": 0, "loop.rate": 1e5}
    free = rig.simulate(rods(changes, sim=state), duration=2e-5)
    damped = rig.simulate(
        rods(changes | {"joint.2.friction.viscous": 0.2}, sim=state), duration=2e-5
    )
    mass = rig.Model(rods()).mass(state["position"])
    extra = (damped["v1"][1] - free["v1"][1]) / 1e-5
    assert extra == approx(0.2 * 2 * mass[0, 1] / np.linalg.det(mass), rel=1e-3)
    assert damped["true_loss_friction"][1] / 1e-5 == approx(0.2 * 2**2, rel=1e-3)


def test_coupled_damping():
    damping = np.array([[0.3, -0.1], [-0.1, 0.05]])
    bench = rods({"mechanism.damping": damping}, sim={"position": [1, 0.5]})
    assert rig.Model(bench).friction([2, 3]) == approx(damping @ [2, 3])
    run = rig.simulate(bench, duration=3)
    v = np.array([run["v1"], run["v2"]])
    lost = np.trapezoid(np.einsum("it,ij,jt->t", v, damping, v), run["t"])
    assert run["true_loss_friction"][-1] == approx(lost, rel=1e-5)
    assert abs(run["true_energy_residual"]).max() < 1e-8


def test_quadratic_drag():
    run = shaft({"quadratic": 0.002}, speed=-40)
    assert run["v1"] == approx(-40 / (1 + 0.2 * 40 * run["t"]), rel=1e-8)


@pytest.mark.parametrize("rate", [1000, 2000, 137])
def test_coulomb_friction_stops_dead_at_any_step(rate):
    run = shaft({"coulomb": 0.03}, speed=2, rate=rate)
    assert run["v1"] == approx(np.maximum(2 - 3 * run["t"], 0), abs=1e-8)  # t is to the ns
    assert run["v1"][-1] == 0
    assert run["q1"][-1] == approx(2**2 / (2 * 3), abs=1e-12)


def test_below_static_friction_nothing_moves_at_all():
    run = shaft({"coulomb": 0.01, "static": 0.015}, torque=0.0149999, duration=10)
    assert not run["q1"].any() and not run["v1"].any()


def test_friction_drops_to_coulomb_on_breaking_away():
    run = shaft({"coulomb": 0.01, "static": 0.015}, torque=0.0151)
    assert run["v1"] == approx(0.51 * run["t"])


def test_stiction_holds_a_pendulum_off_vertical():
    changes = {"joint.1.friction": {"coulomb": 1, "static": 2}, "sim.position": 0.2}
    assert (rig.simulate(point_pendulum(changes))["q1"] == 0.2).all()


def test_a_swing_loses_height_to_coulomb_friction_and_sticks():
    changes = {"joint.1.friction.coulomb": 0.5, "sim.position": 1.0}
    run = rig.simulate(point_pendulum(changes), duration=15)
    path = abs(np.diff(run["q1"])).sum()
    assert 9.81 * (np.cos(run["q1"][-1]) - np.cos(1.0)) == approx(0.5 * path, rel=1e-5)
    assert not run["v1"][-1000:].any()


@pytest.mark.parametrize(("elbow", "slips"), [(0.2, False), (0.1, True)])
def test_a_stuck_joint_feels_the_other_accelerate(elbow, slips):
    """1 N m at the shoulder asks M12 / M11 = 0.198 N m of a straight elbow."""
    changes = {
        "mechanism.gravity": 0,
        "controller.value": [1, 0],
        "joint.2.friction.coulomb": elbow,
    }
    run = rig.simulate(rods(changes), duration=0.05)
    assert run["q2"].any() == slips


def test_stribeck_curve():
    friction = {"coulomb": 0.01, "static": 0.03, "stribeck_speed": 0.5}
    run = shaft(friction, speed=1.5, duration=0.8)
    solved = solve_ivp(
        lambda _, v: -(1 + 2 * np.exp(-((v / 0.5) ** 2))),
        (0, 0.8),
        [1.5],
        t_eval=run["t"],
        rtol=1e-10,
    )
    assert run["v1"] == approx(solved.y[0], abs=1e-5)


def test_lugre_is_not_passive_for_every_damping():
    rate, _, power = lugre(stiffness=1, damping=1, level=0.1, z=0.2, v=1)
    assert (rate, power) == approx((-1, -0.6))


@pytest.mark.parametrize(("stiffness", "torque"), [(20, 0.008), (20, 0.05), (1e4, 0.05)])
def test_lugre_against_a_stiff_solver(stiffness, torque):
    friction = {"coulomb": 0.01, "static": 0.02, "stribeck_speed": 0.3, "viscous": 0.004}
    run = shaft(friction | {"bristle_stiffness": stiffness, "bristle_damping": 0.1}, torque)

    def rates(_, state):
        _, v, z = state
        dz = v - stiffness * abs(v) * z / (0.01 + 0.01 * np.exp(-((v / 0.3) ** 2)))
        return v, (torque - stiffness * z - 0.1 * dz - 0.004 * v) / 0.01, dz

    solved = solve_ivp(rates, (0, 1), [0, 0, 0], "LSODA", run["t"], rtol=1e-9, atol=1e-13)
    assert run["q1"] == approx(solved.y[0], abs=2e-3 * solved.y[0].max())
    assert abs(run["true_energy_residual"]).max() < 1e-3 * run["true_work_actuator"].max()
