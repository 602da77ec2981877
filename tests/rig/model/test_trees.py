"""Trees of any shape, against Pinocchio."""

import numpy as np
import pinocchio
import pytest
from pytest import approx

import rig
from tests.support import urdfs
from tests.support.peer import worst_difference
from tests.support.rigs import point_pendulum


@pytest.mark.parametrize("n", range(1, 9))
def test_a_random_tree_has_pinocchios_terms(tmp_path, n):
    assert worst_difference(urdfs.written(tmp_path, urdfs.random_tree(n, n))) < 1e-9


def test_a_locked_joint_is_held_at_zero(tmp_path):
    assert worst_difference(urdfs.written(tmp_path, urdfs.arm()), ["shoulder"]) < 1e-9


def test_the_tip_and_its_jacobian_are_pinocchios(tmp_path):
    path = urdfs.written(tmp_path, urdfs.arm())
    ours, theirs = rig.Model(rig.load(path)), pinocchio.buildModelFromUrdf(str(path))
    q, data, tool = np.array([0.7, -0.4, 0.1]), theirs.createData(), theirs.getFrameId("tool")
    posture = pinocchio.integrate(theirs, pinocchio.neutral(theirs), q)
    axes = pinocchio.LOCAL_WORLD_ALIGNED
    jacobian = pinocchio.computeFrameJacobian(theirs, data, posture, tool, axes)
    assert ours.jacobian(q) == approx(jacobian[:3], abs=1e-12)
    assert ours.tip(q) == approx(data.oMf[tool].translation, abs=1e-12)


def test_compiled_gravity_follows_the_sine_at_any_angle():
    model = rig.Model(point_pendulum())
    level = model.gravity([np.pi / 2])[0]
    spread = np.random.default_rng(0).uniform(-1, 1, 300) * np.logspace(-8, 6, 300)
    for q in (*spread, *(np.arange(-16, 17) * np.pi / 4)):
        assert model.gravity([q])[0] / level == pytest.approx(np.sin(q), rel=1e-15, abs=1e-25)
    assert np.isnan([model.gravity([q]) for q in (np.inf, np.nan)]).all()
