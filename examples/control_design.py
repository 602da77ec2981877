"""Design a balancing law with python-control, and try it on the full nonlinear rig.

It needs `pip install control`.
"""

from pathlib import Path

import control
import matplotlib.pyplot as plt
import numpy as np

import rig


class StateFeedback(rig.Controller):
    K: np.ndarray = rig.parameter(np.zeros((1, 2)))

    def step(self, state, reference, model):
        return self.K @ np.concatenate([reference.q - state.q, reference.v - state.v])


changes = {"reference.position": "180 deg", "sim.position": "160 deg", "sim.delay": "2 ms"}
bench = rig.load(Path(__file__).with_name("pendulum.toml"), changes)

plant = control.ss(*rig.analysis.linearise(bench, q=np.pi).matrices)
K, _, poles = control.lqr(plant, np.diag([1, 0.005]), 2)
print("K =", K.round(3), "gives the poles", poles.round(1))

run = rig.simulate(bench, StateFeedback(K=K), duration=0.8)
closed = control.ss(plant.A - plant.B @ K, plant.B, plant.C, plant.D)
designed = control.initial_response(closed, run["t"], [np.radians(-20), 0]).outputs

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.plot(run["t"], 180 + np.degrees(designed), "k:", label="linear design")
axes.plot(run["t"], np.degrees(run["q1"]), label="with friction, delay and encoder")
axes.set(xlabel="time (s)", ylabel="angle (deg)")
axes.legend()
figure.savefig("control_design.png")
