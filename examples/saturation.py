"""Three laws step an arm's shoulder by more than its motor can manage, with the elbow held at 0.

Their gains are about equal, so what differs is how they behave while the motor is saturated.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import rig

step = {"kind": "step", "position": ["60 deg", 0], "time": 0.05}
bench = rig.load(Path(__file__).with_name("two_link.toml"), {"reference": step})

inertia = rig.Model(bench).mass([0, 0]).diagonal()
kp, kd = 30**2, 20
laws = [
    {"kind": "feedback-linearising", "kp": kp, "kd": kd},
    {"kind": "impedance", "stiffness": inertia * kp, "damping": inertia * kd},
    {"kind": "passivity", "kp": inertia * kp, "kd": inertia * kd, "saturation": "keep-damping"},
]

figure, (angles, torques) = plt.subplots(
    2, 3, sharex=True, sharey="row", figsize=(9, 4.5), layout="constrained"
)
metrics = {}
for law, angle, torque in zip(laws, angles, torques, strict=True):
    run = rig.simulate(bench.replace({"controller": law}), duration=2.5)
    found = metrics[law["kind"]] = run.metrics
    stray = np.degrees(found["peak_error2"])
    print(f"{law['kind']}: {found['overshoot1']:.0%} overshoot. The elbow strays {stray:.1f} deg.")

    angle.plot(run["t"], np.degrees(run["q_ref1"]), "k:")
    angle.plot(run["t"], np.degrees(run["q1"]), label="shoulder")
    angle.plot(run["t"], np.degrees(run["q2"]), label="elbow")
    angle.set_title(f"{law['kind']}\n{law.get('saturation', '')}")
    torque.fill_between(run["t"], run["tau_min1"], run["tau_max1"], alpha=0.15, label="feasible")
    torque.plot(run["t"], run["tau_sent1"], label="sent")
    torque.set_xlabel("time (s)")

angles[0].set_ylabel("angle (deg)")
angles[0].legend(loc="center right")
torques[0].set_ylabel("shoulder torque (N m)")
torques[0].legend(loc="lower right")
figure.savefig("saturation.png")
