"""`rig sweep` beside `mujoco.rollout`, on one worker and on two, and its memory."""

import contextlib
import json
import subprocess
import tempfile
import time

import mujoco
import numpy as np
import psutil
from mujoco import rollout

from benchmarks.targets import verdict
from rig._presets.project import preset_path
from sim._sweep.workers import cores
from tests.support.engine import in_mujoco
from tests.support.rigs import preset
from tests.support.runs import RIG

RUNS, DURATION, TICKS = 10_000, 5, 5000
PEER_RUNS = 100  # for each core; the time is then scaled up
ROUNDS = 3  # taken in turn, and the best of each kept: a shared machine's speed drifts
VARY = ("joint.1.mass=0.24..0.36", "joint.2.mass=0.16..0.24", "joint.1.motor.resistance=2..3")


def ours(runs, workers):
    """The whole command's seconds, with start-up, margins and report, and its peak memory in MB."""
    command = [RIG, "sweep", preset_path("two-link"), *(f"--vary={each}" for each in VARY)]
    command += [f"--runs={runs}", f"--duration={DURATION}", f"--workers={workers}", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.perf_counter(), 0
        with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
            while child.poll() is None:
                with contextlib.suppress(psutil.Error):
                    family = [child, *child.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                time.sleep(0.1)
            seconds, summary = time.perf_counter() - began, json.load(child.stdout)
    assert summary["runs"] == runs and not summary["faults"], summary  # so every tick was run
    return seconds, peak / 1e6


def peer(threads):
    """Seconds for as many open-loop RK4 ticks of the bare mechanism."""
    model, data = in_mujoco(preset("two-link", {"sim.position": [0.4, 0.3]}))
    kind, runs = mujoco.mjtState.mjSTATE_FULLPHYSICS, PEER_RUNS * threads
    start = np.empty(mujoco.mj_stateSize(model, kind))
    mujoco.mj_getState(model, data, start, kind)
    control, states = np.zeros((runs, TICKS, model.nu)), np.ones((runs, TICKS, len(start)))
    datas = [mujoco.MjData(model) for _ in range(threads)]
    began = time.perf_counter()
    rollout.rollout(model, datas, np.tile(start, (runs, 1)), control, state=states)
    seconds = time.perf_counter() - began
    assert np.allclose(states[:, -1, 0], DURATION)
    return seconds * RUNS / runs


def main():
    ours(10, 1)  # compiles
    counts = {1, 2, cores()}
    rounds = [{n: (peer(n), ours(RUNS, n)) for n in counts} for _ in range(ROUNDS)]
    peers, timed = ({n: min(each[n][k] for each in rounds) for n in counts} for k in (0, 1))
    theirs = peers[cores()]
    (seconds, large), small = timed[cores()], ours(RUNS // 10, cores())[1]
    print(
        f"{RUNS} two-link runs of {DURATION} s on {cores()} cores: {seconds:.1f} s; "
        f"mujoco.rollout: {theirs:.0f} s; {theirs / seconds:.2f} times as fast; "
        f"target 8: {verdict(theirs >= 8 * seconds)}"
    )
    gain = timed[1][0] / timed[2][0]
    print(
        f"one worker: {timed[1][0]:.1f} s; two: {timed[2][0]:.1f} s; {gain:.2f} times as fast "
        f"(mujoco.rollout gains {peers[1] / peers[2]:.2f}); target 1.7: {verdict(gain >= 1.7)}"
    )
    print(
        f"memory of all its processes: {large:.0f} MB at {RUNS} runs, {small:.0f} MB at "
        f"{RUNS // 10}; ratio {large / small:.2f}; target 1.2: {verdict(large <= 1.2 * small)}"
    )


if __name__ == "__main__":
    main()
