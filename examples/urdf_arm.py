"""Move an arm that is described by a URDF, and see how much torque each joint needs."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig

postures = [[0, 0.3, -0.6], [0.6, 1.3, -1.4], [1.6, 0.4, -1.0], [0, 0.3, -0.6]]  # rad
move = {"kind": "waypoints", "times": [0, 0.8, 1.6, 2.8], "positions": postures}
bench = rig.load(
    Path(__file__).with_name("arm.urdf"), {"reference": move, "sim.position": postures[0]}
)
run = rig.simulate(bench, duration=3)

model = rig.Model(bench)
angles = np.column_stack([run["q1"], run["q2"], run["q3"]])
tip = np.array([model.tip(q) for q in angles[::10]])

figure = plt.figure(figsize=(9, 3.8), layout="constrained")
path, torque = figure.add_subplot(121, projection="3d"), figure.add_subplot(122)
path.plot(*tip.T)
path.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)", title="The hand's path")
path.locator_params(nbins=4)
for number, joint in enumerate(bench.joint, 1):
    peak = run.metrics[f"peak_torque{number}"]
    print(f"{joint.name}: needs {peak:.2f} of its {joint.motor.max_torque:g} N m")
    torque.plot(run["t"], run[f"tau{number}"], label=joint.name)
torque.set(xlabel="time (s)", ylabel="torque (N m)")
torque.legend()
figure.savefig("urdf_arm.png")
