"""Iterative learning control: each run of the same move corrects the next one's feedforward.

The runs share one connection, so on a bench the rig would be homed only once.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter1d

import rig

move = {"kind": "waypoints", "times": [0, 0.8, 1.6], "positions": [0, "80 deg", 0]}
changes = {"reference": move, "sim.joint.1.mass": "160 g"}  # a third heavier than the model
bench = rig.load(Path(__file__).with_name("pendulum.toml"), changes)
times = np.arange(0, 2, bench.loop.period)


class Learner(rig.Controller):
    feedback = rig.signal("N m", per_joint=True)
    feedforward = np.zeros_like(times)

    def step(self, state, reference, model):
        self.feedback = 1.0 * (reference.q - state.q) + 0.1 * (reference.v - state.v)
        return model.gravity(state.q) + self.feedback + np.interp(state.t, times, self.feedforward)


figure, (error, progress) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
law, errors = Learner(), []
with rig.connect(bench) as session:  # add port="COM3" for the bench
    for trial in range(1, 7):
        run = session.run(law, duration=2)
        # Whatever the feedback had to supply, smoothed, is fed forward next time.
        supplied = np.interp(times, run["t"], run["feedback1"])
        law.feedforward = gaussian_filter1d(law.feedforward + 0.8 * supplied, sigma=15)

        errors.append(np.degrees(run.metrics["rms_error1"]))
        print(f"Run {trial}: RMS error {errors[-1]:.3f} deg")
        if trial in (1, 2, 6):
            error.plot(run["t"], np.degrees(run["q_ref1"] - run["q1"]), label=f"run {trial}")

error.set(xlabel="time (s)", ylabel="error (deg)")
error.legend()
progress.semilogy(range(1, 7), errors, "o-")
progress.set(xlabel="run", ylabel="RMS error (deg)")
figure.savefig("learning_control.png")
