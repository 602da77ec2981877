"""Run every benchmark, or those named, and list the targets that were missed.

python -m benchmarks [NAME...]

Keep the machine otherwise idle. docs/performance.md says what each needs.
"""

import os
import shutil
import subprocess
import sys
import time

from benchmarks.targets import MISSED

SUITE = {
    "simulation": ["simulation"],
    "dynamics": ["dynamics"],
    "real_time": ["real_time"],
    "soak": ["real_time", "--soak"],
    "run_log": ["run_log"],
    "window": ["window"],
    "firmware": ["firmware"],
    "pico": ["pico"],
    "avr_mutations": ["firmware_mutations", "avr"],
    "pico_mutations": ["firmware_mutations", "pico"],
    "on_board": ["on_board", "--firmware"],
    "braking": ["braking"],
    "faults": ["faults"],
    "load_motor": ["load_motor"],
    "mutations": ["mutations"],
    "identification": ["identification"],
    "dynamometer": ["dynamometer"],
    "fit": ["fit"],
    "mistakes": ["mistakes"],
    "sweep": ["sweep"],
    "tune": ["tune"],
    "learning": ["learning"],
    "leaderboards": ["leaderboards"],
    "analysis": ["analysis"],
    "scale": ["scale"],
}


def shortfalls(name):
    module, *flags = SUITE[name]
    command = [sys.executable, "-u", "-m", f"benchmarks.{module}", *flags]
    if name == "window" and not os.environ.get("DISPLAY") and shutil.which("xvfb-run"):
        command = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24", *command]
    found = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout:
            print(line, end="", flush=True)
            if MISSED in line or line.startswith("Not measured"):
                found.append(f"{name}: {line.strip()}")
    if child.returncode and not found:
        found.append(f"{name}: ended with status {child.returncode}")
    return found


def main(names):
    if unknown := set(names) - set(SUITE):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(SUITE)}.")
    found = []
    for name in names or SUITE:
        print(f"\n== {name}", flush=True)
        began = time.perf_counter()
        found += shortfalls(name)
        print(f"({time.perf_counter() - began:.0f} s)")
    print("\nShort of the target:" if found else "\nEvery target was met.", *found, sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
