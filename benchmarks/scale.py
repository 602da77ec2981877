"""Time and memory of the everyday commands, on a one-minute run and on ten times that."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.targets import verdict
from rig._presets.project import write_project
from tests.support.runs import RIG

USUAL = 60  # s of the two-link preset, at 1 kHz
COMMANDS = {
    "sim": "sim rig.toml --duration {size}",
    "sim --log": "sim rig.toml --duration {size} --log {size}.mcap",
    "export to CSV": "export {size}.mcap {size}.csv",
    "export to MAT": "export {size}.mcap {size}.mat",
    "fit": "fit rig.toml {size}.mcap",
    "analyse": "analyse {size}.mcap",
    "report": "report {size}.mcap",
}


def cost(command, size, folder):
    """The whole command's seconds, and its peak memory in MB."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    arguments = [RIG, *command.format(size=size).split()]
    child = subprocess.Popen(arguments, cwd=folder, stdout=quiet, stderr=quiet)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_project("two-link", Path(folder))
        for name, command in COMMANDS.items():
            cost(command, 8, folder)  # compiles
            (t1, m1), (t10, m10) = (cost(command, k * USUAL, folder) for k in (1, 10))
            print(
                f"{name}: {t1:.1f} s and {m1:.0f} MB; at ten times the size {t10:.1f} s and "
                f"{m10:.0f} MB (at most ten times each: {verdict(max(t10 / t1, m10 / m1) <= 10)})"
            )


if __name__ == "__main__":
    main()
