"""The cost of a simulated tick beside MuJoCo's, and how long `rig sim` takes to start."""

import math
import os
import subprocess
import sys
import tempfile
import time

import mujoco

from benchmarks.targets import verdict
from rig._presets.project import preset_path
from sim._simulate import simulated
from tests.support.engine import in_mujoco
from tests.support.rigs import preset
from tests.support.runs import RIG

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


def start_up(cache):
    command = [RIG, "sim", preset_path("two-link"), "--duration", "1"]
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
        f"{theirs:.1f} us; ratio 1/{theirs / tick:.1f}; target 1/10: {verdict(theirs >= 10 * tick)}"
    )
    if "--tick" in sys.argv:
        return
    with tempfile.TemporaryDirectory() as cache:
        cold, said = start_up(cache)
        warm = min(start_up(cache)[0] for _ in range(3))
    print(f"rig sim, first time: {cold:.1f} s; target 30 s: {verdict(cold <= 30 and said)}")
    print(f"rig sim, once compiled: {warm:.2f} s; target 3 s: {verdict(warm <= 3)}")


if __name__ == "__main__":
    main()
