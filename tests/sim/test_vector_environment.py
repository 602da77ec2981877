import gymnasium
import numpy as np
import pytest

import rig
from tests.support.rigs import preset, rotor

PLANTS = ["joint.1.mass=110..130g", "sim.delay=0..4ms", "sim.position=-1..1"]


def own_reward(state, reference, torque):
    return state.t + state.q[0] * reference.q[0] - np.sum(torque * state.current)


@pytest.mark.parametrize(
    ("name", "speed", "options"),
    [
        ("torque-limited-pendulum", 5, {"vary": PLANTS}),
        ("cart-pole", 0.9, {"vary": ["reference.position.1=-0.1..0.1"], "reward": own_reward}),
    ],
)
def test_it_is_gymnasiums_own_vector_of_single_environments(name, speed, options):
    bench = preset(name, {"sim.noise.position": 0.001, "joint.1.limits.speed": speed})
    options = options | {"duration": 0.3, "hold": 40}
    ours = rig.make_vector_env(bench, 4, **options)
    theirs = gymnasium.vector.SyncVectorEnv([lambda: rig.make_env(bench, **options)] * 4)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    np.testing.assert_equal(ours.reset(seed=5), theirs.reset(seed=5))
    ends = np.zeros(2, int)
    for actions in np.random.default_rng(0).uniform(-1.2, 1.2, (12, 4, 1)) ** 3:
        np.testing.assert_equal(result := ours.step(actions), theirs.step(actions))
        ends += np.sum(result[2:4], axis=1)
    assert ends.all()  # both faults and time-outs were met
    ours.close()


def test_each_episode_has_a_new_plant_which_is_the_one_reported():
    bench = rotor({"joint.1.motor.max_current": 1, "controller": None})
    envs = rig.make_vector_env(bench, 40, None, 0.01, 10, {"joint.1.inertia": (1e-3, 3e-3)})
    info, seen = envs.reset(seed=0)[1], set()
    for _ in range(2):
        inertias = info["changes"]["sim.joint.1.inertia"]
        observations, _, _, truncated, _ = envs.step(np.ones((40, 1)))
        assert observations[:, 1] == pytest.approx(0.1 * 0.01 / inertias, rel=0.01)
        assert truncated.all()
        info, seen = envs.step(np.ones((40, 1)))[4], seen | set(inertias)
    assert len(seen) == 80


def test_equal_seeds_give_equal_plants():
    envs = rig.make_vector_env(preset("torque-limited-pendulum"), 3, vary=PLANTS)
    first, second, third = envs.reset(seed=[7, 8, 7])[0].tolist()
    assert first == third != second


def test_a_fault_ends_only_its_own_episode():
    envs = rig.make_vector_env(rotor(), 2)
    envs.reset()
    observations, rewards, terminated, _, info = envs.step([[np.nan], [1]])
    assert terminated.tolist() == [True, False] and info["fault"].tolist() == ["non-finite", None]
    assert rewards[0] == 0 and observations in envs.observation_space


def test_misuse_says_why():
    for count in (0, 2.5, 10**6):
        with pytest.raises(rig.RigError, match="count: is"):
            rig.make_vector_env(rotor(), count)
    envs = rig.make_vector_env(preset("two-link"), 3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(np.zeros((3, 2)))
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        envs.step(np.zeros((2, 3)))
    with pytest.raises(rig.Fault, match="travel"):
        rig.make_vector_env(preset("cart-pole"), 2, vary=["sim.position.1=2..3"]).reset()
