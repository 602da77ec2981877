"""The vector environment's speed, and a policy that was trained in it, on twins that it never met.

docs/performance.md has the method. `--only twins --policy FILE` tries a network that you have.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from operator import attrgetter
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

import rig
from benchmarks.leaderboards import in_real_time
from benchmarks.targets import verdict
from rig._loop.connection import Connection
from sim._sweep.workers import cores
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.engine import in_mujoco
from tests.support.rigs import preset
from tests.support.swing import balanced

PLANTS, ROUNDS = 256, 3
VARY = "joint.1.mass=0.24..0.36", "joint.2.mass=0.16..0.24"
EXAMPLE = Path(__file__).parents[1] / "examples/train_policy.py"
PENDULUM, TWINS = "torque-limited-pendulum", 20
WRONG = "mass", "com", "inertia", "friction.viscous", "motor.resistance", "motor.torque_constant"


class InMujoco(gymnasium.Env):
    """The bare two-link mechanism, with the least that an environment must do."""

    def __init__(self, bench, hold):
        (self.model, self.data), self.hold = in_mujoco(bench), hold
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), float)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        mujoco.mj_resetData(self.model, self.data)
        return np.zeros(4), {}

    def step(self, action):
        data = self.data
        data.ctrl[:] = action
        mujoco.mj_step(self.model, data, self.hold)
        observation = np.concatenate([data.qpos, data.qvel])
        return observation, -abs(observation[0]), False, data.time > 10, {}


def timed(envs, hold, ticks):
    """Ticks for each second that passes, and for each second of this process's own work."""
    steps, done = ticks // (hold * envs.num_envs), 0
    actions = np.random.default_rng(0).uniform(-0.1, 0.1, (steps, *envs.action_space.shape))
    began = np.array([time.perf_counter(), time.process_time()])
    envs.reset(seed=0)
    for action in actions:
        assert not envs.step(action)[2].any()  # so every tick is run
        done += hold * envs.num_envs
    return done / ([time.perf_counter(), time.process_time()] - began)


def show_speed():
    bench = preset("two-link")
    for hold in (1, 10):
        make = partial(InMujoco, bench, hold)
        tried = [
            (rig.make_vector_env(bench, PLANTS, hold=hold, vary=VARY), 10_000 * PLANTS),
            (gymnasium.vector.SyncVectorEnv([make] * PLANTS), 200 * PLANTS),
            (gymnasium.vector.AsyncVectorEnv([make] * cores(), context="spawn"), 5000 * hold),
        ]
        rounds = [[timed(envs, hold, ticks) for envs, ticks in tried] for _ in range(ROUNDS)]
        (ours, ours_each), (serial, serial_each), (parallel, _) = np.max(rounds, axis=0)
        ratio = ours / max(serial, parallel)
        print(
            f"hold {hold}: {ours:,.0f} two-link ticks/s on {cores()} cores; Gymnasium over MuJoCo: "
            f"{serial:,.0f} in one process, {parallel:,.0f} in {cores()}; {ratio:.1f} times as "
            f"many; target 10: {verdict(ratio >= 10)}\n"
            f"    for the same processor time, {ours_each / serial_each:.1f} times as many",
            flush=True,
        )
        for envs, _ in tried:
            envs.close()


def trained(folder):
    began, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, EXAMPLE, "--out", folder], check=True, capture_output=True)
    taken, used = time.perf_counter() - began, sum(os.times()[2:4]) - used
    print(f"training: {taken:.0f} s ({used:.0f} s of processor); under 300: {verdict(taken < 300)}")
    return folder / "policy.onnx"


def twins(policy):
    """Each of six parameters is a full 10 % high or low, and the delay is 2 to 6 ms."""
    joint, random = preset(PENDULUM).joint[0], np.random.default_rng(2024)
    for _ in range(TWINS):
        changes = {"controller.kind": "policy", "controller.file": str(policy.resolve())}
        changes |= {"controller.hold": 10, "sim.delay": int(random.integers(2, 7)) / 1000}
        for key in WRONG:
            value = attrgetter(key)(joint) * random.choice((0.9, 1.1))
            changes[f"sim.joint.1.{key}"] = float(value)
        yield changes


def in_lock_step(changes):
    """With the checks that hardware gets."""
    bench = preset(PENDULUM, changes | {"safety.as_hardware": True})
    link = LockStep(twin_for(bench))
    with rig.Session(Connection(bench, link=link, clock=link)) as session:
        run = session.run(duration=5)
    return not run.fault and balanced(run, np.pi, "q")


def show_twins(policy, real_time):
    ways = {"in lock-step": in_lock_step}
    if real_time:
        ways["in real time"] = lambda changes: in_real_time(PENDULUM, changes)[0]
    for name, swings_up in ways.items():
        count = sum(map(swings_up, twins(policy)))
        print(f"{name}: swings up {count} of {TWINS} twins; target 19: {verdict(count >= 19)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("speed", "twins"))
    parser.add_argument("--policy", type=Path, help="a network to use, in place of training one")
    parser.add_argument("--virtual", action="store_true", help="leave out the runs in real time")
    options = parser.parse_args()
    logging.getLogger("rig").setLevel(logging.ERROR)  # each twin is a rig that was never checked
    if options.only != "twins":
        show_speed()
    if options.only != "speed":
        with tempfile.TemporaryDirectory() as folder:
            show_twins(options.policy or trained(Path(folder, "trained")), not options.virtual)


if __name__ == "__main__":
    main()
