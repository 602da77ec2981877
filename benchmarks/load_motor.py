"""A dynamometer on two ports and two drivers: pulled cables in real time, and load emulation.

python -m benchmarks.load_motor [cables] [emulation]
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rig
from benchmarks.targets import verdict
from rig._presets.project import preset_path
from tests.support.dynamometer import emulated_pendulum, on_twin, period_of
from tests.support.rigs import preset

_PULLED = 2.0  # s after the motors were first enabled


def cables(rate=1000, watchdog=0.05):
    """`rig twin` and `rig run` in processes of their own, judged by the plant's record."""
    settings = [f"--set=loop.rate={rate}", f"--set=driver.watchdog={watchdog}"]
    command, good = [Path(sys.executable).with_name("rig")], True
    for device, how in itertools.product((1, 2), ("unplug", "drop=1")):
        with tempfile.TemporaryDirectory() as folder:
            rig_file, log = preset_path("dynamometer"), Path(folder) / "plant.mcap"
            serve = ["twin", rig_file, *settings, f"--fault={device}:{how}@{_PULLED}", "--log", log]
            quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
            with subprocess.Popen(command + serve, **quiet) as twin:
                try:
                    ports = twin.stdout.readline().strip()
                    flags = ["--port", ports, "--yes", "--no-rehearsal", "--log", "run.mcap"]
                    run = ["run", rig_file, *settings, *flags, "--duration", str(2 * _PULLED)]
                    subprocess.run(command + run, cwd=folder, **quiet)
                    time.sleep(2 * watchdog)
                finally:
                    twin.terminate()
            summary, plant = rig.read_log(Path(folder) / "run.mcap").summary, rig.read_log(log)
        on = plant["t"][plant["enabled"] > 0]
        late, allowed = on[-1] + 1 / rate - on[0] - _PULLED, watchdog + 2 / rate
        good &= (met := summary["fault"] == "link-lost" and 0 <= late <= allowed + 1e-9)
        print(
            f"device {device}, {how}: {summary['fault']}, and both motors off after "
            f"{1e3 * late:.0f} ms (target {1e3 * allowed:.0f}): {verdict(met)}. "
            f"{summary['missed_ticks']} of {summary['ticks']} ticks were missed"
        )
    return good


def _rigs():
    """Ideal motors, and then the preset's gearmotor with its counts, friction and cogging."""
    yield "ideal motors", emulated_pendulum()
    yield "ideal motors, 2 ms late", emulated_pendulum({"sim.delay": 0.002})
    counts = {"counts_per_rev": 4096}
    counted = {"joint.1.encoder": counts, "load_motor.encoder": counts, "sim.delay": 0.001}
    yield "4096 counts, 1 ms late", emulated_pendulum(counted)
    coarse = {"counts_per_rev": 1000}
    counted = {"joint.1.encoder": coarse, "load_motor.encoder": coarse, "joint.1.mass": 0.25}
    yield "1000 counts, half the mass", emulated_pendulum(counted)
    link = {"mechanism.kind": "pendulum", "joint.1.mass": 0.4, "joint.1.length": 0.25}
    link |= {"load_motor.torque": None, "load_motor.emulate": True, "sensor": None}
    yield "the preset, 1 ms late", preset("dynamometer", link | {"sim.delay": 0.001})


def emulation():
    """On the twins in lock-step, against the simulation of the same pendulum, really built."""
    free = {"controller": {"kind": "torque"}, "reference": {}, "sim.position": 1.0}
    law = {"kind": "impedance", "stiffness": 2, "damping": 0.1}
    move = {"kind": "waypoints", "times": [0, 1, 2, 3], "positions": [0, 1.5, -1, 0.5]}
    push = [{"time": 3.2, "duration": 0.3, "torque": 0.3}]
    good = True
    for name, bench in _rigs():
        runs = []
        for changes in (free, {"controller": law, "reference": move, "sim.push": push}):
            emulated = bench.replace(changes)
            built = rig.simulate(emulated.replace({"load_motor": None}), duration=4.5)
            runs.append((on_twin(emulated, 4.5), built))
        error = period_of(runs[0][0]) / period_of(runs[0][1]) - 1
        apart = np.sqrt(np.mean((runs[1][0]["q1"] - runs[1][1]["q1"]) ** 2))
        good &= (met := abs(error) <= 0.02 and apart <= 0.02)
        print(
            f"{name}: the period is {error:+.2%} off (target 2 %), and an impedance law is "
            f"{apart:.4f} rad RMS from the simulation (target 0.02): {verdict(met)}"
        )
    return good


def main(*parts):
    chosen = {"cables": cables, "emulation": emulation}
    return sum(not chosen[part]() for part in parts or chosen)


if __name__ == "__main__":
    sys.exit(bool(main(*sys.argv[1:])))
