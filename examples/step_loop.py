"""A loop of your own: pump a pendulum with small pushes until it swings past 60°, and let go."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig

bench = rig.load(Path(__file__).with_name("pendulum.toml"))

with rig.connect(bench) as session:  # add port="COM3" for the bench
    state = session.arm()
    while abs(state.q[0]) < np.radians(60):
        state = session.step(np.copysign(0.02, state.v))  # push the way that it is going
    released = state.t
    while state.t < released + 5:
        state = session.step([0])
    run = session.stop()

print(f"Let go after {released:.2f} s.")
print(rig.analysis.work(run))

figure, (angle, energy) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
angle.plot(run["t"], np.degrees(run["q1"]))
angle.axvline(released, color="k", linestyle=":")
angle.set_ylabel("angle (deg)")
energy.plot(run["t"], run["work_actuator"], label="motor's work")
energy.plot(run["t"], run["energy_kinetic"] + run["energy_potential"], label="stored")
energy.plot(run["t"], run["loss_friction"], label="lost to friction")
energy.set(xlabel="time (s)", ylabel="energy (J)")
energy.legend()
figure.savefig("step_loop.png")
