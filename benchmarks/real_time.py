"""The loop over a pseudo-terminal beside a bare echo loop, quiet and loaded, at 1 and 4 kHz.

Each figure is the median of five runs, in which the two loops take turns. `SECONDS_EACH=4` makes
the whole of it last about four minutes.

`--soak` instead runs for ten minutes under load with a 20 ms watchdog. It needs stress-ng and
cyclictest (Debian: stress-ng, rt-tests), and real-time priority.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import rig
from benchmarks.echo import Figures, measure_echo
from benchmarks.targets import verdict
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from rig._loop.timing import Timing
from rig._presets.project import write_project
from sim._twin import ports
from sim._twin.process import running_twin
from sim._twin.serve import serve, twin_for
from tests.support.rigs import preset
from tests.support.runs import RIG

SECONDS = float(os.environ.get("SECONDS_EACH", 20))
RUNS = int(os.environ.get("RUNS", 5))
RATES = (1000, 4000)
# --default-system leaves the idle states alone, as the loop does
CYCLICTEST = ("cyclictest", "-q", "-m", "--default-system")


class InPython(rig.Controller):
    def step(self, state, reference, model):
        return model.gravity(state.q) + 6 * (reference.q - state.q) + 0.2 * (reference.v - state.v)


def bench_at(rate):
    return preset("two-link", {"loop.rate": rate, "reference.park": None})


def timed_twin(rate):
    """Serves the twin. It prints its port, and after each run its own period error."""
    twin, write, timings = twin_for(bench_at(rate)), ports._Terminal.write, []

    def timed(port, data):
        if twin.plant.enabled:
            timings[:] = timings or [Timing(twin.period)]
            timings[0].written(time.perf_counter())
        elif timings:
            print(timings.pop().error_p99(), flush=True)
        write(port, data)

    with mock.patch.object(ports._Terminal, "write", timed):
        serve(twin, lambda port: print(port, flush=True))


@contextlib.contextmanager
def our_loop(rate):
    """Yields what makes one recorded run. Between runs the twin is stopped, to cost nothing."""
    command = [sys.executable, "-m", "benchmarks.real_time", "--twin", str(rate)]

    def run(law=None):
        twin.send_signal(signal.SIGCONT)
        with Connection(bench_at(rate), port) as connection, tempfile.TemporaryDirectory() as name:
            loop, times = Loop(connection, [law]), []
            log = perform(
                loop,
                SECONDS,
                Path(name, "run.mcap"),
                progress=lambda t: times.append((t, time.thread_time())),
            ).read()
            summary, own = log.summary, float(twin.stdout.readline())
            twin.send_signal(signal.SIGSTOP)
            assert summary["status"] == "completed", summary
            span, used = np.subtract(times[-1], times[1])
            missed = 100 * summary["missed_ticks"] / summary["ticks"]
            answer, processor = 1e6 * np.median(log["latency"]), 1e6 * used / (span * rate)
        return Figures(missed, summary["period_error_p99_us"], own, np.nan, answer, processor)

    with beside(command, stdout=subprocess.PIPE, text=True) as twin:
        port = twin.stdout.readline().strip()
        twin.send_signal(signal.SIGSTOP)
        try:
            yield run
        finally:
            twin.send_signal(signal.SIGCONT)


def compare(label, rate, run):
    """Our loop reads with the echo loop's own system call, and does not time it."""
    pairs = [(measure_echo(SECONDS, 1 / rate), run()) for _ in range(RUNS)]
    echo, ours = (Figures(*figures) for figures in np.median(pairs, axis=0))
    bare, work = echo.read + echo.answer, echo.read + ours.answer
    print(f"{label}, {rate} Hz, ours against the echo loop's:")
    print(
        f"  work {work:.1f} us against {bare:.1f} "
        f"(at most 1.5 times and 5 more: {verdict(work <= 1.5 * bare + 5)})\n"
        f"  period error {ours.error:.0f} us against {echo.error:.0f} "
        f"(at most 1.5 times: {verdict(ours.error <= 1.5 * echo.error)}); the device's own, "
        f"{ours.device_error:.0f} against {echo.device_error:.0f}\n"
        f"  missed {ours.missed:.3f} % against {echo.missed:.3f} "
        f"(at most 0.1 above: {verdict(ours.missed <= echo.missed + 0.1)})\n"
        f"  processor time {ours.processor:.1f} us a tick against {echo.processor:.1f}"
    )
    law = run(InPython())
    print(f"  a Python law, once: work {echo.read + law.answer:.1f} us, error {law.error:.0f} us")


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
    if "--twin" in sys.argv:
        return timed_twin(int(sys.argv[-1]))
    for rate in RATES:
        with our_loop(rate) as run:
            compare("Quiet", rate, run)
            with loaded():
                compare("Loaded", rate, run)
    return None


if __name__ == "__main__":
    main()
