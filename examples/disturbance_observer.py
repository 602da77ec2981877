"""A law of your own: a spring and a damper, with an observer that cancels an unknown load."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig


class Observing(rig.Controller):
    stiffness: float = rig.parameter(0.8, unit="N m/rad", min=0)
    damping: float = rig.parameter(0.08, unit="N m s/rad", min=0)
    bandwidth: float = rig.parameter(15.0, unit="rad/s", min=0)
    load = rig.signal("N m", per_joint=True)  # logged as load1

    def start(self, state, reference, model):
        self.momentum = model.mass(state.q) @ state.v

    def step(self, state, reference, model):
        # The load is whatever makes the real momentum drift from the predicted one.
        gravity = model.gravity(state.q)
        self.load = self.bandwidth * (model.mass(state.q) @ state.v - self.momentum)
        self.momentum += (state.torque - gravity + self.load) * state.dt
        spring = self.stiffness * (reference.q - state.q)
        return gravity + spring - self.damping * state.v - self.load


push = {"time": 0.5, "duration": 1, "torque": -0.1}
changes = {"reference.position": "45 deg", "sim.position": "45 deg", "sim.push": [push]}
bench = rig.load(Path(__file__).with_name("pendulum.toml"), changes)

plain = rig.simulate(bench, Observing(bandwidth=0), duration=2.5)
observed = rig.simulate(bench, Observing(), duration=2.5)

figure, (angle, load) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
for name, run in {"without the observer": plain, "with the observer": observed}.items():
    print(f"RMS error {name}: {np.degrees(run.metrics['rms_error1']):.2f} deg")
    angle.plot(run["t"], np.degrees(run["q1"]), label=name)
load.plot([0, 0.5, 1.5, 2.5], [0, -0.1, 0, 0], "k:", drawstyle="steps-post", label="true")
load.plot(observed["t"], observed["load1"], "C1", label="estimated")
angle.set_ylabel("angle (deg)")
load.set(xlabel="time (s)", ylabel="load (N m)")
angle.legend()
load.legend()
figure.savefig("disturbance_observer.png")
