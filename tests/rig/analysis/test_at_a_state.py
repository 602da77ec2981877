"""Accelerations, reactions and constraints, against published values and Pinocchio."""

import math

import numpy as np
import pytest
from pytest import approx

import rig
from rig import analysis
from rig._analysis.constraints import react
from tests.support.rigs import DC_MOTOR, point_pendulum, rods, rotor
from tests.support.swing import cart_pole, furuta

pin = pytest.importorskip("pinocchio")

Q, V, TORQUE = [0.4 + math.pi / 2, -0.7], [2.1, -0.8], [3, -1]


def test_the_rods_acceleration_by_cause():
    found = analysis.accelerations(rods(), Q, V, TORQUE)
    assert found["gravity"] == approx([-13.640370, 11.076203], abs=1e-6)
    assert found["velocity"] == approx([-1.363553, 9.131359], abs=1e-6)
    assert found["motor1"] == approx([6.272600, -15.867697], abs=1e-6)
    assert found["motor2"] == approx([5.289232, -30.046755], abs=1e-6)
    assert found["total"] == approx([-3.442091, -25.706891], abs=1e-6)
    assert found.basis == "exact"


def test_input_increments_add_and_the_baseline_counts_once():
    def total(torque):
        return analysis.accelerations(rods(), Q, V, torque)["total"]

    assert total([3, -1]) == approx(total([3, 0]) + total([0, -1]) - total([0, 0]))


def test_elbow_damping_accelerates_the_shoulder():
    found = analysis.accelerations(rods({"joint.2.friction.viscous": 0.2}), Q, V)
    determinant = 0.862229 * 0.06 - 0.151781**2
    assert found["friction"][0] == approx(0.2 * V[1] * 0.151781 / determinant, rel=1e-4)


def test_a_joint_below_its_static_friction_does_not_accelerate():
    bench = point_pendulum({"joint.1.friction": {"coulomb": 1, "static": 2}})
    assert analysis.accelerations(bench, 0, 0, 1.9)["total"] == approx([0])
    assert analysis.accelerations(bench, 0, 0, 2.5)["total"] == approx([0.5])


def test_the_elbow_passes_power_by_force_and_by_moment():
    found = analysis.reactions(rods(), Q, V, TORQUE)
    assert found["force"][1] == approx([-2.622881, -1.152233], abs=1e-6)
    assert found["power_force"][1] == approx(-0.066996, abs=1e-6)
    assert found["power_moment"][1] == approx(-1.3)


def in_pinocchio(bench):
    """With x to the right, y up and z towards the viewer."""
    model, parent, offset = pin.Model(), 0, np.zeros(3)
    model.gravity.linear = np.array([0, -9.81, 0])
    down, out = np.array([0, -1.0, 0]), np.array([0, 0, 1.0])
    layout = {
        "two-link": [(pin.JointModelRZ(), down), (pin.JointModelRZ(), down)],
        "cart-pole": [(pin.JointModelPX(), 0 * down), (pin.JointModelRZ(), down)],
        "furuta": [(pin.JointModelRY(), out), (pin.JointModelRZ(), down)],
    }[bench.mechanism.kind]
    for joint, (kind, along) in zip(bench.joint, layout, strict=True):
        parent = model.addJoint(parent, kind, pin.SE3(np.eye(3), offset), f"joint{parent}")
        slender = joint.inertia * (np.eye(3) - np.outer(along, along))
        body = pin.Inertia(joint.mass, joint.arm * along, slender)
        model.appendBodyToJoint(parent, body, pin.SE3.Identity())
        offset = joint.reach * along
    return model, offset


@pytest.mark.parametrize("build", [rods, cart_pole, furuta])
def test_random_states_add_up_balance_and_agree_with_pinocchio(build):
    bench = build({"joint.2.motor": {"mode": "torque"}, "joint.2.friction.viscous": 0.05})
    model, _ = in_pinocchio(bench)
    data = model.createData()
    for q, v, torque in np.random.default_rng(1).uniform(-4, 4, (25, 3, 2)):
        parts = dict(analysis.accelerations(bench, q, v, torque).numbers)
        total, found = parts.pop("total"), analysis.reactions(bench, q, v, torque)
        assert sum(parts.values()) == approx(total, abs=1e-9)
        assert found["residual"] == approx([0, 0], abs=1e-9)
        assert pin.rnea(model, data, q, v, total) == approx(torque - [0, 0.05] * v, abs=1e-9)
        pin.forwardKinematics(model, data, q, v)
        for j, ours in enumerate(found["force"]):
            force = data.oMi[j + 1].rotation @ data.f[j + 1].linear
            assert ours == approx(force[: len(ours)], abs=1e-9)
            twist, wrench = data.v[j + 1], data.f[j + 1]
            assert found["power_force"][j] == approx(wrench.linear @ twist.linear, abs=1e-9)
            assert found["power_moment"][j] == approx(wrench.angular @ twist.angular, abs=1e-9)


@pytest.mark.parametrize(
    ("force", "acceleration", "multiplier"), [((0, 0), (-4.5, 0), -4.5), ((4, 6), (-4.5, 3), -6.5)]
)
def test_a_particle_on_a_circle(force, acceleration, multiplier):
    a, reaction, slope = react(2 * np.eye(2), np.array([[2.0, 0]]), np.array(force), np.array([9]))
    assert a == approx(acceleration)
    assert reaction == approx([multiplier])
    assert slope == approx(np.diag([0, 0.5]))


def test_a_tip_on_a_floor_agrees_with_pinocchio():
    bench, q, torque = rods(), np.array([0.9, -0.5]), np.array([-2.0, 0.3])
    model, tip = in_pinocchio(bench)
    frame = model.addFrame(pin.Frame("tip", 2, pin.SE3(np.eye(3), tip), pin.FrameType.OP_FRAME))
    data, aligned = model.createData(), pin.ReferenceFrame.LOCAL_WORLD_ALIGNED
    row = pin.computeFrameJacobian(model, data, q, frame, aligned)[1]
    v = 3 * np.array([row[1], -row[0]])
    found = analysis.constrained(bench, q, v, torque, surface=(0, 1))
    a = found["acceleration"]
    assert found["reaction"] > 0
    assert pin.rnea(model, data, q, v, a) == approx(torque + row * found["reaction"])
    pin.forwardKinematics(model, data, q, v, a)
    assert pin.getFrameClassicalAcceleration(model, data, frame, aligned).linear[1] == approx(0)
    more = analysis.constrained(bench, q, v, torque - [1, 0], surface=(0, 1))
    assert a - more["acceleration"] == approx(found["slope"][:, 0])
    assert more["reaction"] != approx(found["reaction"])


def test_a_surface_only_pushes():
    found = analysis.constrained(rods(), [0.9, -0.5], 0, [30, 5], surface=(0, 1))
    assert (found["holds"], found["reaction"]) == (False, 0)
    assert "lifts off" in found.text


def test_a_locked_elbow_makes_one_compound_pendulum():
    found = analysis.constrained(rods(), [0.5, 0], lock=2)
    inertia = 1.4 * 0.8**2 / 3 + 0.5 * (1.1**2 + 0.6**2 / 12)
    assert found["acceleration"] == approx([-9.81 * (0.56 + 0.55) * math.sin(0.5) / inertia, 0])


def test_a_constraint_with_no_lever_is_refused():
    with pytest.raises(rig.RigError, match="reaction is undefined"):
        analysis.constrained(rods(), [0, 0], surface=(0, 1))


def test_the_feasible_set_is_not_centred_at_speed():
    found = analysis.feasible_accelerations(rotor({"joint.1.motor.max_current": 10}), 0, 100)
    assert [*found["lowest"], *found["highest"]] == approx([-1.0 / 1e-3, 0.7 / 1e-3])


def test_a_pendulums_feasible_accelerations():
    bench = point_pendulum({"joint.1.motor.max_torque": 5})
    found = analysis.feasible_accelerations(bench, math.pi / 6)
    assert [*found["lowest"], *found["highest"]] == approx([-9.905, 0.095])
    assert "cannot hold its whole travel" in found.text


def test_two_motors_on_one_supply_cannot_both_give_their_most():
    motors = {"joint.1.motor": DC_MOTOR, "joint.2.motor": DC_MOTOR}
    alone, shared = (
        analysis.feasible_accelerations(rods(motors | supply), [0, 1])
        for supply in ({}, {"supply.max_current": 12})
    )
    mass = rig.Model(rods()).mass([0, 1])
    both = [
        abs((each["vertices"] - each["drift"]) @ mass).min(axis=1).max() for each in (alone, shared)
    ]
    assert both == approx([1.2, 1.2 / math.sqrt(2)], rel=0.01)


@pytest.mark.parametrize(
    ("motor", "limit", "when"),
    [
        # 0.001 a + 0.005 v against 1.2 N m, with q = 300 (1 − cos t) and then 3 (1 − cos 10 t).
        ({"amplitude": 300, "rate": 1}, "voltage", math.asin(1.2 / 1.529706) - math.atan(0.2)),
        ({"amplitude": 3, "rate": 10, "max_current": 2}, "current", 0.0),
    ],
)
def test_the_first_limit_that_a_reference_meets(motor, limit, when):
    sine = {"kind": "sine", "frequency": motor["rate"] / (2 * math.pi), "phase": -math.pi / 2}
    sine |= {"amplitude": motor["amplitude"], "position": motor["amplitude"]}
    bench = rotor({"joint.1.motor.max_current": motor.get("max_current")}, reference=sine)
    found = analysis.feasible_reference(bench)
    assert (found["feasible"], found["limit"], found["joint"]) == (False, limit, 1)
    assert found["time"] == approx(when, abs=0.003)


def test_a_step_cannot_be_followed_and_a_gentle_sine_can():
    step = analysis.feasible_reference(rotor(reference={"kind": "step", "position": 1, "time": 2}))
    assert (step["limit"], step["time"]) == ("jump", 2)
    gentle = rotor(reference={"kind": "sine", "amplitude": 1, "frequency": 1})
    assert analysis.feasible_reference(gentle)["feasible"]


def test_lugre_friction_can_make_energy():
    lugre = {"coulomb": 0.1, "static": 0.3, "stribeck_speed": 0.1, "bristle_stiffness": 1}
    bench = point_pendulum({"joint.1.friction": lugre | {"bristle_damping": 1}})
    found = analysis.friction_passivity(bench)
    assert not found["passive"]
    assert found["joints"][0]["least_power"] < 0
    assert analysis.friction_passivity(bench.replace({"joint.1.friction.viscous": 2}))["passive"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"q": [1, 2, 3]}, "q: has 3 values"),
        ({"q": ["3 kg", 0]}, "q: "),
        ({"v": math.nan}, "v: "),
        ({"torque": [0, 1]}, "joint 2 has no motor"),
    ],
)
def test_a_bad_state_is_refused(state, words):
    with pytest.raises(rig.RigError, match=words):
        analysis.accelerations(cart_pole(), **state)
