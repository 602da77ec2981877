"""Control the torque in a series-elastic actuator's spring, with its output clamped.

Without feedback, the rotor overshoots and rings on the spring.
"""

from pathlib import Path

import matplotlib.pyplot as plt

import rig

second_encoder = {"name": "rotor", "kind": "encoder", "joint": 1, "on": "motor"}
bench = rig.load(
    Path(__file__).with_name("pendulum.toml"),
    {
        "joint.1.motor.gear_ratio": 15,
        "joint.1.motor.gear_stiffness": "20 N m/rad",
        "joint.1.motor.gear_damping": "0.02 N m s/rad",
        "joint.1.motor.back_emf_compensation": 1,
        "sensor": [{**second_encoder, "counts_per_rev": 4096}],
        "sim.held": [1],
    },
)

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
peak = {}
for kind in ("torque", "joint-torque"):
    law = {"kind": kind, "value": "1 N m"}
    run = rig.simulate(bench.replace({"controller": law}), duration=0.5)
    peak[kind] = run["tau_spring1"].max()
    print(f"{kind}: peaks at {peak[kind]:.2f} N m, and ends at {run['tau_spring1'][-1]:.2f} N m")
    axes.plot(run["t"], run["tau_spring1"], label=kind)

axes.axhline(1, color="k", linestyle=":", label="wanted")
axes.set(xlabel="time (s)", ylabel="torque in the spring (N m)")
axes.legend()
figure.savefig("elastic_joint.png")
