"""How fast each preset crosses its travel limits, at full effort, on a worse plant than its model.

The plant has 20 % more inertia, 20 % less supply and two ticks of delay. To compare two versions,
run this in each with `--json`.
"""

import json
import logging
import sys

import numpy as np

import rig
from rig._presets.project import preset_names
from tests.support.rigs import preset


class FullEffort(rig.Controller):
    joint: int = 0
    way: float = 1.0

    def step(self, state, reference, model):
        torque = model.gravity(state.q) - 20 * model.mass(state.q) @ state.v
        torque[self.joint] = 1e6 * self.way
        return torque


def worse(bench, heavier):
    """More inertia from more mass, which weighs more too, or else from the links' own inertia."""
    changes = {"sim.delay": 2 * bench.loop.period, "reference": {}, "sim.velocity": None}
    for number, joint in enumerate(bench.joint, 1):
        path = f"sim.joint.{number}"
        if heavier or bench.sliding[number - 1]:
            changes |= {f"{path}.mass": 1.2 * joint.mass, f"{path}.inertia": 1.2 * joint.inertia}
        else:
            changes[f"{path}.inertia"] = 1.2 * joint.inertia + 0.2 * joint.mass * joint.arm**2
        changes[f"joint.{number}.limits.speed"] = None
        if motor := joint.motor:
            changes[f"{path}.motor.rotor_inertia"] = 1.2 * motor.rotor_inertia
            if motor.supply_voltage:
                changes[f"{path}.motor.supply_voltage"] = 0.8 * motor.supply_voltage
    return bench.replace(changes)


def crossing_speeds(name):
    """rad/s or m/s at each limit, or 0 where the joint never reached it."""
    bench, found = preset(name), {}
    for j, joint in enumerate(bench.joint):
        for way, end in zip((-1, 1), (joint.motor and joint.trips.position) or (), strict=False):
            for heavier in (False, True):
                run = rig.simulate(worse(bench, heavier), FullEffort(joint=j, way=way), duration=3)
                past = way * (run[f"true_q{j + 1}"] - end) >= 0
                speed = abs(run[f"true_v{j + 1}"][np.argmax(past)]) if past.any() else 0.0
                plant = "heavier" if heavier else "more inertia"
                found[f"{name}, joint {j + 1}, at {end:.2f}, {plant}"] = round(float(speed), 3)
    return found


def main():
    logging.getLogger("rig").setLevel(logging.ERROR)  # most of these runs are meant to trip
    speeds = {case: x for name in preset_names() for case, x in crossing_speeds(name).items()}
    lines = (f"{case}: {speed}" for case, speed in speeds.items())
    print(json.dumps(speeds) if "--json" in sys.argv else "\n".join(lines))


if __name__ == "__main__":
    main()
