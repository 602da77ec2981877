"""Seeded lock-step runs with random faults, each judged by what the plant really got.

Each rig runs by turns under a controller, and through `Session.step`.

python -m benchmarks.faults [RUNS] [RIG...]
"""

import collections
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.targets import verdict
from rig._file.bench import load
from rig._presets.project import preset_path
from sim._conformance.fault_run import fault_run, for_following
from sim._firmware.twin import FirmwareTwin
from sim._twin.serve import twin_for

_TORQUE_MODE = {"joint.1.motor": {"mode": "torque", "max_torque": 0.5}}
_CURRENT_MODE = {"joint.1.motor.mode": "current", "joint.2.motor.mode": "current"}
_APART = {
    "joint.2.driver": {"kind": "native"},
    "sensor": [{"name": "cell", "kind": "torque", "joint": 1, "rate": 80, "timeout": 0.1}],
    "sensor.1.driver": {"kind": "text"},
}
_MIXED = {"joint.1.driver": {"kind": "odrive"}, "joint.1.motor.mode": "torque", "loop.rate": 250}
_ROBOCLAWS = {"driver": {"kind": "roboclaw"}, "joint.2.driver": {}, "loop.rate": 200}
_LIGHT_LOAD = {"load_motor.torque": -0.05}
RIGS = {  # the preset, changes to it, and its twin
    "pendulum": ("pendulum", {}, twin_for),
    "two-link": ("two-link", {}, twin_for),
    "three-link": ("three-link", {}, twin_for),
    "gearmotor": ("gearmotor", {}, twin_for),
    "torque-mode": ("pendulum", _TORQUE_MODE | {"loop.rate": 500}, twin_for),
    "current-mode": ("two-link", _CURRENT_MODE | {"loop.rate": 500}, twin_for),
    "firmware": ("gearmotor", {}, FirmwareTwin),
    "three-devices": ("two-link", _APART, twin_for),
    "two-drivers": ("two-link", _MIXED, twin_for),
    "two-roboclaws": ("two-link", _ROBOCLAWS, twin_for),
    "dynamometer": ("dynamometer", _LIGHT_LOAD, twin_for),
    "load-on-one-board": ("dynamometer", _LIGHT_LOAD | {"load_motor.driver": None}, twin_for),
}


def main(runs=1000, *names):
    chosen = [
        (name, for_following(load(preset_path(preset), changes)), twin)
        for name, (preset, changes, twin) in RIGS.items()
        if not names or name in names
    ]
    answers, failures, began = collections.defaultdict(collections.Counter), 0, time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(runs)):
            name, bench, twin = chosen[seed % len(chosen)]
            log = Path(folder) / f"{seed}.mcap"
            stepped = seed // len(chosen) % 2 == 1
            run = fault_run(twin(bench), seed, log, stepped=stepped)
            log.unlink()
            kind = run.injected.partition("@")[0].partition("=")[0].rpartition(":")[2]
            answers[kind][run.fault or "rode through"] += 1
            if run.problems:
                failures += 1
                which = f"seed {seed}, {name}{' stepped' * stepped}, {run.injected}"
                print(f"{which}: {'; '.join(run.problems)}")
    for kind, counts in sorted(answers.items()):
        print(f"{kind:<16}{', '.join(f'{name} {count}' for name, count in counts.most_common())}")
    print(
        f"{failures} of {runs} runs left a motor driven, passed a limit, misnamed a fault or lost "
        f"their log (target 0): {verdict(not failures)}, "
        f"in {time.process_time() - began:.0f} s of CPU time"
    )
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*sys.argv[1:])))
