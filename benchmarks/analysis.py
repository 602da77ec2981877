"""`rig analyse` on a one-hour log of the two-link preset, beside the time to read it."""

import tempfile
import time
from pathlib import Path

import rig
from benchmarks.scale import cost
from benchmarks.targets import verdict
from rig._presets.project import write_project

HOUR = 3600


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_project("two-link", Path(folder))
        cost("sim rig.toml --duration {size} --log {size}.mcap", HOUR, folder)
        began = time.perf_counter()
        ticks = len(rig.read_log(Path(folder) / f"{HOUR}.mcap"))
        reading = time.perf_counter() - began
        seconds, memory = cost("analyse {size}.mcap", HOUR, folder)
    print(
        f"{ticks} ticks analysed in {seconds:.1f} s and {memory:.0f} MB, of which reading takes "
        f"{reading:.1f} s; target 30 s: {verdict(seconds < 30)}"
    )


if __name__ == "__main__":
    main()
