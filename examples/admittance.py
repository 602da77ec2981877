"""Make a stiff gearmotor give way to a light hand, by measuring the push.

The push is too weak to overcome the gears' friction, so the impedance law never notices it.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig

bench = rig.load(
    Path(__file__).with_name("pendulum.toml"),
    {
        "mechanism.gravity": 0,  # the arm turns in a horizontal plane
        "joint.1.motor.gear_ratio": 20,
        "joint.1.friction.coulomb": "0.3 N m",
        "sensor": [{"name": "hand", "kind": "force", "noise": "0.02 N"}],
        "sim.push": [{"time": 0.5, "duration": 2, "force": ["1 N", 0]}],
    },
)
spring = {"stiffness": "1 N m/rad", "damping": "0.25 N m s/rad"}
laws = [
    {"kind": "impedance", **spring},
    {"kind": "admittance", **spring, "inertia": "0.03 kg m^2", "sensor": "hand"},
]

figure, (force, angle) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
deflection = {}
for law in laws:
    run = rig.simulate(bench.replace({"controller": law}), duration=4.5)
    deflection[law["kind"]] = np.interp(2.4, run["t"], run["q1"])
    print(f"{law['kind']}: gives way by {np.degrees(deflection[law['kind']]):.1f} deg")
    angle.plot(run["t"], np.degrees(run["q1"]), label=law["kind"])

force.plot(run["t"], run["hand_x"], "grey")
force.set_ylabel("measured push (N)")
angle.set(xlabel="time (s)", ylabel="angle (deg)")
angle.legend()
figure.savefig("admittance.png")
