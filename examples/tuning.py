"""Let `rig tune` find PID gains that meet a specification, whichever payload the arm carries."""

import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np

import rig

before = rig.load(
    Path(__file__).with_name("pendulum.toml"),
    {
        "controller": {"kind": "pid", "kp": 0.5, "ki": 0.5, "kd": 0.02},
        "reference": {"kind": "step", "position": "30 deg"},
        "requirements": {"overshoot": "10 %", "settling_time": 0.8, "rms_current": 1.5},
        "sim.delay": "2 ms",
    },
)

with TemporaryDirectory() as folder:
    before.save(Path(folder, "rig.toml"))
    command = [Path(sysconfig.get_path("scripts"), "rig"), "tune", "rig.toml", "--duration", "1.5"]
    for gain in ("kp=0.2..5", "ki=0.2..30", "kd=0.01..0.3"):
        command += ["--gain", f"controller.{gain}"]
    command += ["--vary", "joint.1.mass=100..150g:3", "--out", "tuned.toml"]
    subprocess.run(command, cwd=folder, check=True)
    after = rig.load(Path(folder, "tuned.toml"))

figure, both = plt.subplots(1, 2, sharey=True, figsize=(8, 3.2), layout="constrained")
for axes, title, bench in zip(both, ("Before", "After"), (before, after), strict=True):
    for mass in ("100 g", "125 g", "150 g"):
        run = rig.simulate(bench.replace({"sim.joint.1.mass": mass}), duration=1.5)
        axes.plot(run["t"], np.degrees(run["q1"]), label=mass)
    axes.axhline(30, color="k", linestyle=":")
    axes.set(title=title, xlabel="time (s)")
both[0].set_ylabel("angle (deg)")
both[1].legend()
figure.savefig("tuning.png")
