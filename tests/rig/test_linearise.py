import mujoco
import numpy as np
import pytest

from rig._model.linearise import discretise, linearise
from rig._model.parameters import describe
from tests.support.engine import in_mujoco
from tests.support.rigs import point_pendulum, rods, rotor


@pytest.mark.parametrize(("q", "sign"), [(0, -1), (np.pi, 1)])
def test_the_damped_pendulum_has_its_known_eigenvalues(q, sign):
    a, b = linearise(describe(point_pendulum({"joint.1.friction.viscous": 0.5})), [q], [0], [0])
    root = np.emath.sqrt(0.25 + sign * 4 * 9.81)
    expected = [(-0.5 - root) / 2, (-0.5 + root) / 2]
    assert np.sort_complex(np.linalg.eigvals(a)) == pytest.approx(expected)
    assert b.ravel() == pytest.approx([0, 1])


def test_along_a_trajectory_it_has_mujocos_slopes_with_the_torques_share():
    bench = rods({"joint.2.friction.viscous": 0.1})
    model, data = in_mujoco(bench)

    def acceleration(point):
        data.qpos[:], data.qvel[:], data.ctrl[:] = point.reshape(3, 2)
        mujoco.mj_forward(model, data)
        return data.qacc.copy()

    points = np.random.default_rng(0).uniform(-3, 3, (5, 6))
    a, b = linearise(describe(bench), points[:, :2], points[:, 2:4], points[:, 4:])
    for point, ours in zip(points, np.concatenate([a, b], axis=-1), strict=True):
        slopes = [
            (acceleration(point + d) - acceleration(point - d)) / 2e-6 for d in 1e-6 * np.eye(6)
        ]
        assert ours[2:] == pytest.approx(np.transpose(slopes), abs=1e-5)


def test_friction_adds_its_slope_while_sliding_and_none_at_rest():
    friction = {"quadratic": 0.2, "coulomb": 0.1, "static": 0.3, "stribeck_speed": 1}
    m = describe(point_pendulum({"joint.1.friction": friction}))
    a, _ = linearise(m, [0], [[-0.5], [0]], [0])
    assert a[:, 1, 1] == pytest.approx([-0.2 + 0.2 * np.exp(-0.25), 0], abs=1e-6)


def test_a_held_torque_moves_a_rotor_as_it_should():
    a, b = discretise(*linearise(describe(rotor()), [0], [0], [0]), 0.1)
    assert a == pytest.approx(np.array([[1, 0.1], [0, 1]]))
    assert b.ravel() == pytest.approx([0.5 * 0.1**2 / 1e-3, 0.1 / 1e-3])
