import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rig
from rig._loop.connection import Connection
from sim._learning import environment
from sim._twin.lockstep import LockStep
from sim._twin.process import running_twin
from sim._twin.serve import twin_for
from tests.support.rigs import point_pendulum, preset, rotor

WEAK = "torque-limited-pendulum"


def episode(env, action):
    """Its last step's results, and how many steps it took."""
    for count in range(1, 100_000):
        result = env.step(action)
        if result[2] or result[3]:
            return *result, count
    raise AssertionError("it never ends")


@pytest.fixture
def on_twin(monkeypatch):
    """Makes an environment whose port leads to a twin in virtual time."""

    def make(bench, **options):
        link = LockStep(twin := twin_for(bench))
        session = rig.Session(Connection(bench, link=link, clock=link))
        monkeypatch.setattr(environment, "connect", lambda *_, **__: session)
        return rig.make_env(bench, "twin", **options), twin.plant, link

    return make


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [WEAK, "cart-pole", "three-link", "dynamometer"])
def test_gymnasiums_own_checker_passes(name):
    bench = preset(name, {"sim.noise.position": 0.001})
    env = rig.make_env(bench, hold=5, vary=["joint.1.mass=0.1..0.2"])
    check_env(env, skip_render_check=True, skip_close_check=True)


def test_an_action_is_a_share_of_the_stall_torque_and_the_limits_still_act():
    # 24 V on 2 Ω and 0.1 N m/A: 1.2 N m at rest, and 240 rad/s with a time constant of 0.2 s.
    with rig.make_env(rotor(), duration=0.2, hold=7) as env:
        env.reset()
        assert env.step([0.5])[0][1] == pytest.approx(0.6 / 1e-3 * 0.007, rel=0.01)
        env.reset()
        observation, _, terminated, truncated, _, count = episode(env, [3.0])
        assert (terminated, truncated, count) == (False, True, 29)
        assert observation[1] == pytest.approx(240 * (1 - np.exp(-1)), rel=0.01)
        assert env.session.stop()["voltage1"].max() == pytest.approx(24)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step([0])


def test_it_observes_the_encoder_and_not_the_truth():
    changes = {"joint.2.encoder.counts_per_rev": 8, "sim.position": [0.1, 0.9]}
    observation, _ = rig.make_env(preset("cart-pole", changes)).reset()
    half = np.sqrt(0.5)  # of 45°, the nearest count
    assert observation == pytest.approx([0.1, half, half, 0, 0, 0, 0, -1, 0, 0], abs=1e-4)


@pytest.mark.parametrize(("start", "expected"), [(np.pi, 1), (-np.pi, 1), (np.pi - 0.5, 0.5)])
def test_the_usual_reward_is_for_nearness_at_any_whole_turn(start, expected):
    env = rig.make_env(preset(WEAK, {"sim.position": start}))
    env.reset()
    assert env.step([0])[1] == pytest.approx(expected, abs=0.01)
    assert env.step([1])[1] == pytest.approx(0.9 * expected, abs=0.01)


def test_each_episode_has_the_plant_that_it_reports():
    bench = rotor({"joint.1.motor.max_current": 1})
    env = rig.make_env(bench, hold=10, vary={"joint.1.inertia": (1e-3, 3e-3)})
    inertias = []
    for seed in (1, None, None, 1):
        inertias.append(env.reset(seed=seed)[1]["changes"]["sim.joint.1.inertia"])
        assert env.step([1])[0][1] == pytest.approx(0.1 * 0.01 / inertias[-1], rel=0.01)
    assert len(set(inertias)) == 3 and inertias[0] == inertias[-1]


@pytest.mark.parametrize(("action", "fault"), [(1, "speed"), (np.nan, "non-finite")])
def test_a_fault_terminates(action, fault):
    env = rig.make_env(rotor({"joint.1.limits.speed": 50}), reward=lambda state, *_: state.t)
    env.reset()
    assert env.step([0])[1] == pytest.approx(0.001)
    observation, *rest, _ = episode(env, [action])
    assert rest == [0, True, False, {"fault": fault}]
    assert observation in env.observation_space
    assert env.reset()[0][1] == 0


def test_a_bench_is_parked_and_off_between_episodes(on_twin):
    env, plant, link = on_twin(preset("pendulum", {"sim.position": 0}), duration=0.5, hold=10)
    for _ in range(2):
        env.reset()
        assert not plant.enabled
        link.sleep_until(link.now() + 5)
        observation, _, terminated, *_ = episode(env, [0.3])
        assert not terminated and not plant.enabled
        assert observation[0] > 0.3 and abs(plant.world.q[0]) < 0.03
        run = env.session.stop()
        assert abs(run["q1"] - run["q_ref1"])[run["t"] > 0.51].max() < 0.1  # a glide, and no jump
        link.sleep_until(link.now() + 5)


def test_reset_waits_for_a_swinging_bench_to_rest(on_twin):
    env, plant, _ = on_twin(preset(WEAK), duration=0.4)
    env.reset()
    assert abs(episode(env, [1])[0][0]) > 0.5
    assert abs(env.reset()[0][0]) < 0.05
    assert abs(plant.world.v[0]) < 0.2


def test_a_pause_in_mid_episode_is_a_fault_that_only_the_user_clears(on_twin):
    env, plant, link = on_twin(preset(WEAK))
    env.reset()
    env.step([0.1])
    link.sleep_until(link.now() + 1)
    assert env.step([0.1])[2:] == (True, False, {"fault": "watchdog"})
    with pytest.raises(rig.RigError, match="A fault is latched"):
        env.reset()
    assert not plant.enabled
    env.session.clear()
    env.reset()
    assert not env.step([0.1])[2]


@pytest.mark.parametrize(("action", "reward"), [([1, 1], None), ([1], lambda *_: 1 / 0)])
def test_an_exception_in_a_step_turns_the_motors_off(on_twin, action, reward):
    env, plant, link = on_twin(preset(WEAK), reward=reward)
    env.reset()
    if not reward:
        env.step([1])
    with pytest.raises((ValueError, ZeroDivisionError)):
        env.step(action)
    link.sleep_until(link.now() + 0.01)
    assert not plant.enabled


def test_an_episode_in_real_time_is_logged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = preset(WEAK, {"loop.rate": 100, "driver.watchdog": 1})
    with running_twin(bench) as port, rig.make_env(bench, port, duration=0.2) as env:
        env.reset()
        assert episode(env, [0.5])[2:4] == (False, True)
        run = rig.read_log(env.session.stop().path)
    assert run["tau_request1"].max() == pytest.approx(0.5 * 0.09)


@pytest.mark.parametrize(
    ("bench", "options", "message"),
    [
        (point_pendulum(), {}, "joint.1.motor.max_torque: is missing"),
        (rotor({"joint.1.motor": None}), {}, "needs a motor"),
        (rotor(), {"hold": 0.5}, "hold: is 0.5"),
        (rotor(), {"duration": -1}, "duration: is -1"),
        (rotor(), {"vary": ["joint.1.inertai=1..2"]}, "inertia"),
        (rotor(), {"vary": ["sim.delay=0..1"], "port": "none"}, "a port has its own"),
    ],
)
def test_a_bad_request_says_why(bench, options, message):
    with pytest.raises(rig.RigError, match=message):
        rig.make_env(bench, **options)


def test_without_gymnasium_it_says_how_to_install_it():
    script = "import sys; sys.modules['gymnasium'] = None; import rig; rig.make_env(None)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'torquebench[gym]'" in done.stderr
