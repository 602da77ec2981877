"""Fit a model to lines that were copied from a serial monitor: milliseconds, PWM and counts.

A simulation stands in for the bench here, so that the true values are known.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np

import rig

guess = rig.load(Path(__file__).with_name("pendulum.toml"), {"loop.rate": 200})
truth = {"joint.1.motor.torque_constant": 0.075, "joint.1.friction.coulomb": 0.008}
real = guess.replace(truth)


def drive(bench, reference):
    """Play a reference as volts, with no feedback."""
    law = {"kind": "voltage", "reference_gain": 1}
    return rig.simulate(bench.replace({"controller": law, "reference": reference}), duration=8)


sweep = {"kind": "chirp", "amplitude": 1.5, "frequency": 0.3, "end_frequency": 3, "duration": 8}
run = drive(real, sweep)
printed = [run["t"] * 1000, run["voltage1"] / 24 * 1023, run["q1"] / guess.resolution(0)]

with TemporaryDirectory() as folder:
    capture = Path(folder, "capture.txt")
    np.savetxt(capture, np.transpose(printed), "%.0f", ",", header="ms,pwm,count", comments="")
    columns = {"t": "ms:ms", "voltage1": "pwm:24 V / 1023", "q1": "count:counts"}
    fit = rig.fit(guess, capture, columns=columns)

print(fit)

# Judge it on a motion that it was not fitted to.
figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
models = {"first guess": (guess, "C1"), "fitted": (fit.bench, "C0"), "truth": (real, "k:")}
for name, (bench, style) in models.items():
    run = drive(bench, {"kind": "sine", "amplitude": 1.5, "frequency": 0.7})
    axes.plot(run["t"], np.degrees(run["q1"]), style, label=name)
axes.set(xlabel="time (s)", ylabel="angle (deg)", xlim=(0, 5))
axes.legend(ncols=3)
figure.savefig("fit_capture.png")
