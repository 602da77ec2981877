import mujoco
import numpy as np
import pytest

import rig
from tests.support.rigs import preset
from tests.support.swing import cart_pole, columns, furuta

# The same rigs as rigid bodies. Each pole is slender: it has no inertia about its own length.
POLE = '<inertial pos="0 0 -0.3" mass="0.2" diaginertia="0.004 0.004 1e-13"/>'
BODIES = {
    cart_pole: f"""<joint type="slide" axis="1 0 0" damping="0.03"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
        <body><joint axis="0 -1 0" damping="0.002"/>{POLE}</body>""",
    furuta: f"""<joint axis="0 0 1" damping="0.03"/>
        <inertial pos="0.1 0 0" mass="0.3" diaginertia="0.002 0.002 0.002"/>
        <body pos="0.25 0 0"><joint axis="1 0 0" damping="0.002"/>{POLE}</body>""",
}
DAMPED = {"joint.1.friction.viscous": 0.03, "joint.2.friction.viscous": 0.002}


def engine(build):
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><option timestep="0.001" integrator="RK4"/>'
        f"<worldbody><body>{BODIES[build]}</body></worldbody></mujoco>"
    )
    return model, mujoco.MjData(model)


@pytest.mark.parametrize("build", BODIES)
def test_the_torque_for_any_motion_is_mujocos(build):
    ours, (model, data) = rig.Model(build(DAMPED)), engine(build)
    for q, v, a in np.random.default_rng(0).uniform(-6, 6, (50, 3, 2)):
        data.qpos[:], data.qvel[:], data.qacc[:] = q, v, a
        mujoco.mj_inverse(model, data)
        torque = ours.mass(q) @ a + ours.coriolis(q, v) + ours.gravity(q) + ours.friction(v)
        assert torque == pytest.approx(data.qfrc_inverse, abs=1e-10)


@pytest.mark.parametrize("build", BODIES)
def test_a_driven_fall_is_mujocos_and_its_ledger_closes(build):
    start = {"sim.position": [0.1, 2.5], "sim.velocity": [0.5, -1], "controller.value": [0.1, 0]}
    run = rig.simulate(build(DAMPED | start), duration=3)
    model, data = engine(build)
    data.qpos[:], data.qvel[:], data.qfrc_applied[:] = [0.1, 2.5], [0.5, -1], [0.1, 0]
    mujoco.mj_step(model, data, len(run) - 1)
    assert columns(run, "true_q")[-1] == pytest.approx(data.qpos, abs=1e-8)
    assert run["true_loss_friction"][-1] > 0.1
    assert abs(run["true_energy_residual"]).max() < 1e-8
    assert abs(run["energy_residual"]).max() < 1e-4


@pytest.mark.parametrize("name", ["cart-pole", "furuta"])
def test_the_ledgers_close_through_a_swing_up_with_a_real_motor(name):
    run = rig.simulate(preset(name), duration=5)
    supplied = run["true_energy_supplied"][-1]
    assert abs(run["true_energy_residual"]).max() < 1e-5 * supplied
    assert abs(run["true_electrical_residual"]).max() < 1e-3 * supplied
    assert abs(run["energy_residual"]).max() < 0.15 * run["energy_potential"].max()


def test_a_sliding_joint_is_logged_in_metres_and_newtons():
    channels = rig.simulate(preset("cart-pole"), duration=0.01).channels
    units = {name: channel.unit for name, channel in channels.items()}
    assert [units[name] for name in ("q1", "v1", "tau1", "true_q1")] == ["m", "m/s", "N", "m"]
    assert [units[name] for name in ("q2", "tau2")] == ["rad", "N m"]
