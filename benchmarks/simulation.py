"""The cost of a simulated tick beside MuJoCo's, and how long `rig sim` takes to start."""

import math
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import mujoco

import rig
from benchmarks.targets import verdict
from rig._presets.project import preset_path
from sim._simulate import simulated
from tests.support.engine import in_mujoco
from tests.support.rigs import preset
from tests.support.runs import RIG
from tests.support.urdfs import joint, link, robot, written

REPEATS = 7
SINE = {"kind": "sine", "amplitude": [0.8, 0.6], "frequency": 0.5}


def ours(bench, ticks=200_000):
    """µs a tick, set-up included."""
    began = time.process_time()
    outcome = simulated(bench, None, ticks * bench.loop.period, keep=False)
    assert outcome.summary["status"] == "completed", outcome.fault
    return (time.process_time() - began) / outcome.summary["ticks"] * 1e6


def peer(bench, ticks=20_000):
    """MuJoCo's RK4 under the same law, written in plain Python on the engine's own M and bias."""
    model, data = in_mujoco(bench)
    kp, kd, w = bench.controller.kp, bench.controller.kd, 2 * math.pi * SINE["frequency"]
    qpos, qvel, ctrl, bias, nu = data.qpos, data.qvel, data.ctrl, data.qfrc_bias, data.qacc.copy()
    began = time.process_time()
    for k in range(ticks):
        sin, cos = math.sin(w * k * 1e-3), math.cos(w * k * 1e-3)
        for j, a in enumerate(SINE["amplitude"]):
            nu[j] = -a * w * w * sin + kd[j] * (a * w * cos - qvel[j]) + kp[j] * (a * sin - qpos[j])
        mujoco.mj_mulM(model, data, ctrl, nu)
        ctrl += bias
        mujoco.mj_step(model, data)
    assert abs(qpos[0] - SINE["amplitude"][0] * sin) < 0.05
    return (time.process_time() - began) / ticks * 1e6


class Spring(rig.Controller):
    """The README's law."""

    stiffness: float = 2.0
    damping: float = 0.2

    def step(self, state, reference, model):
        spring = self.stiffness * (reference.q - state.q)
        return model.gravity(state.q) + spring - self.damping * state.v


def as_a_controller(bench, ticks=20_000):
    began = time.process_time()
    run = rig.simulate(bench, Spring(), duration=ticks * bench.loop.period)
    return (time.process_time() - began) / len(run) * 1e6


def as_a_loop(bench, ticks=20_000):
    began, law = time.process_time(), Spring()
    with rig.connect(bench) as session:
        state = session.arm()
        for _ in range(ticks):
            state = session.step(law.step(state, session.reference, session.model))
        run = session.stop()
    return (time.process_time() - began) / len(run) * 1e6


def arm_of_seven(folder):
    """Each joint is twisted on the one before, so that the arm moves in all three directions."""
    names, parts = ["base", *(f"link{k}" for k in range(7))], []
    for k, (parent, child) in enumerate(pairwise(names)):
        parts += [link(child, 3 - 0.3 * k, (0.1, 0.01, 0.02), (0.1, 0.2, 0.3))]
        parts += [joint(f"joint{k}", parent, child, rpy=((-1) ** k * math.pi / 2, 0, 0))]
    text = re.sub(r"<visual>.*?</visual>", "", robot(*parts))
    return written(Path(folder), text)


def peer_of_seven(path, ticks=10_000):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep, model.opt.integrator = 1e-3, mujoco.mjtIntegrator.mjINT_RK4
    data, w = mujoco.MjData(model), 2 * math.pi * SINE["frequency"]
    qpos, qvel, torque, bias = data.qpos, data.qvel, data.qfrc_applied, data.qfrc_bias
    began = time.process_time()
    for k in range(ticks):
        sin, cos = 0.5 * math.sin(w * k * 1e-3), 0.5 * math.cos(w * k * 1e-3)
        mujoco.mj_mulM(
            model, data, torque, 20 * (w * cos - qvel) + 100 * (sin - qpos) - w * w * sin
        )
        torque += bias
        mujoco.mj_step(model, data)
    assert abs(qpos[0] - sin) < 0.05
    return (time.process_time() - began) / ticks * 1e6


def best(*timings):
    """Each in turn, again and again, so that a slow spell of the machine falls on all."""
    return [
        min(column)
        for column in zip(*([f() for f in timings] for _ in range(REPEATS)), strict=True)
    ]


def other_laws_and_rigs(bench):
    law, loop, theirs = best(*(partial(f, bench) for f in (as_a_controller, as_a_loop, peer)))
    for how, tick in (("a Controller", law), ("a loop on step", loop)):
        print(
            f"the README's law as {how}: {tick:.1f} us; peer {theirs:.1f} us; "
            f"target twice the peer's: {verdict(tick <= 2 * theirs)}"
        )
    with tempfile.TemporaryDirectory() as folder:
        arm = rig.load(path := arm_of_seven(folder), {"reference": SINE | {"amplitude": 0.5}})
        tick, theirs = best(partial(ours, arm, 30_000), partial(peer_of_seven, path))
    print(f"seven-joint tick: {tick:.1f} us; peer {theirs:.1f} us: {verdict(tick < theirs)}")


def compiled_starter(bench):
    """The whole tick under the starter law, with `@rig.compiled` put above it."""
    source = (preset_path("two-link").parents[1] / "starter/my_law.py.template").read_text()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "my_law.py"
        path.write_text(source.replace("class MyLaw", "@rig.compiled\nclass MyLaw"))
        starter = bench.replace({"controller": {"kind": f"{path}:MyLaw"}})
        ours(starter, 10)
        tick, theirs = best(partial(ours, starter), partial(peer, bench))
    print(
        f"the starter law, compiled: {tick:.2f} us; peer {theirs:.1f} us; "
        f"ratio 1/{theirs / tick:.1f}; target 1/4: {verdict(theirs >= 4 * tick)}"
    )


def start_up(cache, name="two-link"):
    command = [RIG, "sim", preset_path(name), "--duration", "1"]
    began = time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
    )
    return time.perf_counter() - began, b"Compiling" in done.stderr


def main():
    # The whole preset: DC motors with inductance, heat and gear loss, stiction and encoders.
    bench = preset("two-link", {"reference": SINE})
    ours(bench, 10)
    pairs = [(ours(bench), peer(bench)) for _ in range(REPEATS)]
    tick, theirs = (min(column) for column in zip(*pairs, strict=True))
    print(
        f"closed-loop two-link tick: {tick:.2f} us; MuJoCo RK4 with the law in Python: "
        f"{theirs:.1f} us; ratio 1/{theirs / tick:.1f}; target 1/12: {verdict(theirs >= 12 * tick)}"
    )
    other_laws_and_rigs(bench)
    compiled_starter(bench)
    if "--tick" in sys.argv:
        return
    with tempfile.TemporaryDirectory() as cache:
        cold, said = start_up(cache)
        new_shape = start_up(cache, "three-link")[0]
        warm = min(start_up(cache)[0] for _ in range(3))
    print(f"rig sim, first time: {cold:.1f} s; target 30 s: {verdict(cold <= 30 and said)}")
    print(f"then a three-joint rig: {new_shape:.1f} s; target 10 s: {verdict(new_shape <= 10)}")
    print(f"rig sim, once compiled: {warm:.2f} s; target 3 s: {verdict(warm <= 3)}")


if __name__ == "__main__":
    main()
