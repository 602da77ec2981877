"""Measure a gearmotor's efficiency, while a load motor holds its shaft at one speed after another.

This shows how to script a test of your own. `rig measure RIG map` makes the full map for you.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig

bench = rig.load(Path(__file__).with_name("dynamometer.toml"))
speeds = [10, 25, 50]  # rad/s
requests = [0.06, 0.1, 0.15, 0.25, 0.4, 0.6, 0.9]  # N m

ends = np.zeros((len(speeds), len(requests)))  # when each point was finished
with rig.connect(bench) as session:
    state = session.arm()
    for i, speed in enumerate(speeds):
        session.set_load(speed=speed)
        for j, request in enumerate(requests):
            ends[i, j] = state.t + (0.4 if j else 1.0)  # a new speed takes longer to settle
            while state.t < ends[i, j]:
                state = session.step([request])
    run = session.stop()


def settled(values):
    """The mean over the last 0.2 s of each point."""
    t = run["t"]
    return np.array([[values[(end - 0.2 < t) & (t < end)].mean() for end in row] for row in ends])


torque = settled(run["torque"])
efficiency = settled(run["torque"] * run["v1"]) / settled(
    run["voltage1"] * run["current_measured1"]
)

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
for speed, x, y in zip(speeds, torque, efficiency, strict=True):
    print(f"At {speed} rad/s, efficiency peaks at {y.max():.0%}, near {x[y.argmax()]:.2f} N m")
    axes.plot(x, 100 * y, "o-", label=f"{speed} rad/s")
axes.set(xlabel="torque at the shaft (N m)", ylabel="efficiency (%)")
axes.legend()
figure.savefig("dynamometer.png")
