"""Actuators with hidden parameters, and measurements at their twins in lock-step."""

import math
import tomllib

import numpy as np

from rig._control.controller import Controller
from rig._file.bench import Bench
from rig._loop.connection import Connection
from rig._procedures.catalogue import choose_tests
from rig._procedures.measured_rig import measured_keys
from rig._procedures.sequence import Operator, measure
from rig._procedures.shaft import prepared
from sim._simulate import simulate
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for

QUICK = {"measure.speed.speeds": 8, "measure.response.periods": 4, "measure.resistance.steps": 30}
GEARMOTOR = """
[mechanism]
kind = "pendulum"

[[joint]]
mass = "200 g"  # weighed
com = "150 mm"
encoder = { counts_per_rev = 64, on = "motor" }
limits = { position = ["-170 deg", "170 deg"], speed = 20 }
motor = { mode = "voltage", gear_ratio = 50, supply_voltage = 12, max_voltage = 9 }

[loop]
rate = 200

[sim]
delay = "5 ms"
noise = { current = 0.01 }

[sim.joint.1]
inertia = 0.0006
friction = { viscous = 0.003, coulomb = 0.04, static = 0.055 }

[sim.joint.1.motor]
resistance = 2.4
inductance = "1 mH"
torque_constant = 0.011
rotor_inertia = 1.2e-6
gear_efficiency = 0.7
backlash = "1 deg"
dead_band = 0.2
"""


def gearmotor(changes=None):
    return Bench._from_data(tomllib.loads(GEARMOTOR), None, changes)


def unknown_actuator(seed, geared, changes=None):
    """A rig file with only the weighed mass, its arm and the wiring. The rest is in [sim]."""
    pick = np.random.default_rng(seed)

    def between(low, high):
        return float(np.exp(pick.uniform(np.log(low), np.log(high))))

    if geared:  # a hobby gearmotor on an Arduino
        ratio, volts, rate = int(pick.choice([30, 50, 70, 100])), 12, 200
        motor = {
            "resistance": between(2, 8),
            "inductance": between(0.5e-3, 3e-3),
            "torque_constant": between(0.008, 0.014),
            "rotor_inertia": between(5e-7, 2e-6),
            "gear_efficiency": between(0.55, 0.85),
            "backlash": np.radians(between(0.7, 2.5)),
            "dead_band": pick.uniform(0, 0.4),
        }
        on_motor = pick.random() < 0.7
        counts = int(pick.choice([44, 48, 64])) if on_motor else 4096
        encoder = {"counts_per_rev": counts, "on": "motor" if on_motor else "joint"}
    else:  # a direct drive
        ratio, volts, rate = 1, 24, 1000
        motor = {
            "resistance": between(1.5, 8),
            "inductance": between(0.5e-3, 4e-3),
            "torque_constant": between(0.04, 0.15),
            "rotor_inertia": between(5e-6, 5e-5),
        }
        encoder = {"counts_per_rev": int(pick.choice([2048, 4096, 8192]))}
    cap = 0.75 * volts
    stall = cap / motor["resistance"] * motor["torque_constant"] * ratio
    stall *= motor.get("gear_efficiency", 1)
    arm = between(0.1, 0.2)
    mass = between(0.15, 0.35) * stall / (9.81 * arm)
    coulomb = stall * (between(0.02, 0.06) if geared else between(0.004, 0.015))
    friction = {
        "coulomb": coulomb,
        "static": coulomb * between(1.05, 1.5),
        "viscous": coulomb / between(6, 25),
    }
    if pick.random() < 0.5:
        friction["stribeck_speed"] = between(0.15, 0.5)
    hidden = {"inertia": mass * arm**2 * between(0.05, 0.3), "friction": friction, "motor": motor}
    joint = {
        "mass": mass,
        "com": arm,
        "encoder": encoder,
        "limits": {"position": ["-170 deg", "170 deg"], "speed": 25},
        "motor": {
            "mode": "voltage",
            "gear_ratio": ratio,
            "supply_voltage": volts,
            "max_voltage": cap,
        },
    }
    count = 2 * np.pi / encoder["counts_per_rev"] / (ratio if encoder.get("on") == "motor" else 1)
    sim = {
        "joint": {"1": hidden},
        "delay": pick.uniform(0.5, 2) / rate,
        "noise": {"position": 0.2 * count, "current": between(0.005, 0.02)},
        "seed": seed,
    }
    tables = {"mechanism": {"kind": "pendulum"}, "joint": [joint], "loop": {"rate": rate}}
    return Bench._from_data(tables | {"sim": sim}, None, changes)


def truth(bench):
    """What the tests should find, by the names of their results."""
    joint = bench.plant.joint[0]
    motor, friction = joint.motor, joint.friction
    rotor = motor.gear_ratio**2 * motor.rotor_inertia
    return {
        "resistance": motor.resistance,
        "inductance": motor.inductance,
        "dead_band": motor.dead_band,
        "back_emf_constant": motor.torque_constant,
        "torque_constant": motor.torque_constant,
        "gear_efficiency": motor.gear_efficiency,
        "inertia": joint.inertia + joint.mass * joint.arm**2 + rotor,
        "coulomb_friction": friction.coulomb,
        "viscous_friction": friction.viscous,
        "breakaway_torque": friction.static or friction.coulomb,
        "stribeck_speed": friction.stribeck_speed,
        "backlash": motor.backlash,
        "delay": bench.sim.delay,
    }


def at_twin(bench, *names, folder=None, clamp=True, twin=None, **operator):
    """`rig measure` over real bytes. The operator clamps the twin's output when told to."""
    twin = twin or twin_for(bench)

    def tell(text):
        if clamp and "CLAMPED" in text:
            twin.plant.world.body[0].held, twin.plant.world.v[0] = True, 0.0

    told = prepared(bench.replace({"sim": {}}))  # the host knows nothing of the plant
    link, person = LockStep(twin), Operator(**{"tell": tell} | operator)
    with Connection(told, link=link, clock=link) as connection:
        return measure(told, *choose_tests(told, names), connection, folder, person)


def prediction_error(bench, sheet):
    """rad RMS between the measured rig's simulation and the plant, and the plant's own RMS.

    Both are driven open loop, by voltages that no test used.
    """
    measured = sheet.bench.replace(measured_keys(sheet))
    joint = bench.plant.joint[0]
    per_volt = joint.motor.gear_ratio * joint.motor.torque_constant / joint.motor.resistance
    volts = 0.6 * 9.81 * joint.mass * joint.arm / (per_volt * joint.motor.gear_efficiency)
    real, predicted = (
        simulate(each, Waves(volts=volts), duration=6)["true_q1"] for each in (bench, measured)
    )
    return float(np.sqrt(np.mean((real - predicted) ** 2))), float(np.sqrt(np.mean(real**2)))


class Waves(Controller):
    volts: float = 1.0
    _output = "voltage"

    def step(self, state, reference, model):
        return self.volts * (math.sin(1.3 * state.t) + 0.4 * math.sin(11 * state.t))
