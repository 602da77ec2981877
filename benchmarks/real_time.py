"""The loop at 1 kHz over a pseudo-terminal, beside a bare echo loop, quiet and under load.

`--soak` instead runs for ten minutes under load with a 20 ms watchdog. It needs stress-ng and
cyclictest (Debian: stress-ng, rt-tests), and real-time priority.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rig
from benchmarks.echo import echo
from benchmarks.targets import verdict
from rig._presets.project import write_project
from sim._twin.process import running_twin
from tests.support.runs import RIG

SECONDS = float(os.environ.get("SECONDS_EACH", 60))
PYTHON_LAW = ("--set", "controller.kind=my_law.py:MyLaw")
# --default-system leaves the idle states alone, as the loop does
CYCLICTEST = ("cyclictest", "-q", "-m", "--default-system")


@contextlib.contextmanager
def started(seconds, *flags):
    """`rig run` on the two-link preset's twin. Yields the process and its log's path."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project("two-link", folder)
        with running_twin(rig.load(folder)) as port:
            command = [RIG, "run", "rig.toml", "--port", port, "--duration", str(seconds)]
            command += ["--yes", "--json", "--log", "run.mcap", *flags]
            quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, cwd=folder, **quiet) as process:
                yield process, folder / "run.mcap"


def ours(seconds, *flags):
    """Missed ticks in %, period error in µs, and the median µs from sample to command."""
    with started(seconds, *flags) as (process, log):
        summary = json.loads(process.communicate()[0])
        assert summary["status"] == "completed", summary
        work = float(np.median(rig.read_log(log)["latency"])) * 1e6
    return 100 * summary["missed_ticks"] / summary["ticks"], summary["period_error_p99_us"], work


def floor(seconds):
    """cyclictest's wake-up latency at the 99th percentile, in µs."""
    command = [*CYCLICTEST, "-p49", "-i1000", f"-D{seconds:.0f}", "-h20000"]
    lines = re.findall(r"(?m)^\d+\s+(\d+)", subprocess.check_output(command, text=True))
    counts = np.cumsum([int(count) for count in lines])
    return int(np.searchsorted(counts, 0.99 * counts[-1]))


@contextlib.contextmanager
def beside(command, **options):
    """Runs a program that never ends by itself, until the block does."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def loaded():
    return beside(["stress-ng", "-q", "--cpu", str(os.cpu_count())])


def compare(label, laws):
    missed, error, write = echo(SECONDS)
    print(
        f"{label}: echo loop missed {missed:.3f} %, period error {error:.0f} us; "
        f"its write alone takes {write:.1f} us"
    )
    print(f"{label}: cyclictest {floor(SECONDS / 6)} us")
    for name, flags in laws.items():
        our_missed, our_error, work = ours(SECONDS, *flags)
        print(
            f"{label}, {name}: missed {our_missed:.3f} % (at most 0.1 above: "
            f"{verdict(our_missed <= missed + 0.1)}); period error {our_error:.0f} us "
            f"(at most 1.5 times: {verdict(our_error <= 1.5 * error)}); own work {work:.1f} us"
            + ("" if flags else f" (at most 30: {verdict(work <= 30)})")
        )


def soak(seconds=600):
    """cyclictest runs beside it, to tell a trip of ours from a stall of the whole machine."""
    with loaded(), started(seconds, "--set", "driver.watchdog=0.02") as (process, log):
        memory = []
        report = log.with_name("cyclictest.txt")
        with report.open("w") as out, beside([*CYCLICTEST, "-p60", "-i2000", "--smp"], stdout=out):
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                memory += [int(size) / 1e3 for size in re.findall(r"VmRSS:\s+(\d+)", status)]
                time.sleep(1)
        stall = max(map(int, re.findall(r"Max:\s*(\d+)", report.read_text()))) / 1e3
        summary, t = json.loads(process.stdout.read()), rig.read_log(log)["t"]
    lost = round(t[-1] * 1000) + 1 - len(t)
    early, late = memory[len(memory) // 10], memory[-5]
    met = summary["status"] == "completed" and not lost and late <= 1.01 * early
    print(
        f"{t[-1]:.0f} s under load: {summary['status']}, fault {summary['fault']}, {lost} samples "
        f"lost, {summary['missed_ticks']} ticks missed, {early:.1f} MB then {late:.1f} MB, "
        f"real-time priority {summary['real_time_priority']}: {verdict(met)}. "
        f"The machine's longest stall was {stall:.1f} ms"
    )


def main():
    if "--soak" in sys.argv:
        return soak()
    compare("quiet", {"built-in law": (), "Python law": PYTHON_LAW})
    with loaded():
        compare("loaded", {"built-in law": ()})
    return None


if __name__ == "__main__":
    main()
