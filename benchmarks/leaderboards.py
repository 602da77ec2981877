"""The RealAIGym leaderboards' scores for the shipped presets, and each swing-up in real time.

docs/swing-up.md has the method. Only the real-time part needs a quiet machine.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import rig
from benchmarks.boards import Pendulum, TwoLink
from benchmarks.targets import verdict
from rig._presets.project import preset_path
from tests.support.runs import RIG, rig_command
from tests.support.swing import SWING_UPS, balanced, with_counts_and_delay

BEST = {"pendulum": 0.701, "pendubot": 0.682, "acrobot": 0.655}
ROBUSTNESS = {"pendubot": 0.913, "acrobot": 0.751}
SEEDS = range(101, 106)  # none of them played a part in choosing the presets' keys
MPC = {"controller.kind": "mpc", "loop.rate": 200}


def board(name, changes=None):
    bench = rig.load(preset_path(f"leaderboard-{name}"), changes)
    return (Pendulum if name == "pendulum" else TwoLink)(bench)


def in_real_time(name, changes):
    """`rig run` against `rig twin`. Returns whether it ends balanced, and the run."""
    changes = with_counts_and_delay(name) | {"driver.watchdog": 1} | changes
    given = [preset_path(name), *(f"--set={key}={value}" for key, value in changes.items())]
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([RIG, "twin", *given], **quiet) as twin,
    ):
        try:
            port, log = twin.stdout.readline().strip(), Path(folder, "run.mcap")
            done = rig_command("run", *given, "--port", port, "--duration=5", "--yes", "--log", log)
        finally:
            twin.terminate()
        if not log.exists():
            raise SystemExit(f"{name} was not armed: {verdict(False)}\n{done.stderr}")
        run = rig.read_log(log)
        return not run.fault and balanced(run, run.bench.plan.goal, "q"), run


def listed(figures):
    return "\n    " + ", ".join(f"{name} {value:.3g}" for name, value in figures.items())


def show_performance():
    for name, best in BEST.items():
        score, criteria = board(name).performance()
        print(
            f"{name} performance: {score:.3f}; best published {best}: "
            f"{verdict(score > best)}{listed(criteria)}"
        )


def show_robustness():
    for name in BEST:
        tested = board(name)
        rates = [tested.robustness(seed) for seed in SEEDS]
        scores = [np.mean(list(each.values())) for each in rates]
        means = {test: np.mean([each[test] for each in rates]) for test in rates[0]}
        beside = "none is published"
        if best := ROBUSTNESS.get(name):
            beside = f"best published {best}: {verdict(min(scores) > best)}"
            means["and unscored, five parameters out by 10 %"] = tested.with_all_wrong(0.1)
        shown = ", ".join(f"{score:.3f}" for score in scores)
        print(f"{name} robustness: {shown}; {beside}{listed(means)}", flush=True)


def show_real_time():
    def missed(run):
        return 100 * run.summary["missed_ticks"] / run.summary["ticks"]

    for name in SWING_UPS:
        up, run = in_real_time(name, {})
        print(
            f"{name} on its twin: {missed(run):.2f} % of ticks missed; swings up: {verdict(up)}",
            flush=True,
        )
    up, run = in_real_time("acrobot", MPC)
    # From reading the sample to writing the command: the solve, and the rest of the tick.
    median, p99 = 1e6 * np.percentile(run["latency"][run["returning"] == 0], (50, 99))
    print(
        f"acrobot on its twin, MPC at 200 Hz: swings up: {verdict(up)}\n"
        f"    {missed(run):.2f} % of ticks missed; at most 1 %: {verdict(missed(run) <= 1)}\n"
        f"    solve and tick: median {median:.0f} us, 99th percentile {p99:.0f} us; "
        f"at most 5000: {verdict(p99 <= 5000)}"
    )


PARTS = {
    "performance": show_performance,
    "robustness": show_robustness,
    "real-time": show_real_time,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    for name in [only] if only else PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
