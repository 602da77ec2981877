"""Rigs with a load motor, and runs on their twins in lock-step."""

import numpy as np

from rig._loop.loop import Loop
from rig._loop.session import perform
from tests.support.hardware import connect
from tests.support.rigs import IDEAL, build

LOAD = {"mode": "torque", "max_torque": 5, "rotor_inertia": 1e-3}


def loaded_rotor(changes=None, **load):
    """0.001 kg m² with an ideal motor, and as much again in the load motor."""
    joint = {"inertia": 1e-3, "motor": dict(IDEAL)}
    return build("rotor", [joint], changes, load_motor={"motor": dict(LOAD)} | load)


def emulated_pendulum(changes=None):
    """0.5 kg at 0.2 m: twenty times the inertia that really turns."""
    joint = {"mass": 0.5, "length": 0.2, "motor": IDEAL | {"max_torque": 3}}
    load = {"motor": dict(LOAD), "emulate": True, "driver": {"kind": "moteus"}}
    return build("pendulum", [joint], changes, load_motor=load)


def on_twin(bench, duration, law=None, faults=()):
    with connect(bench, faults) as connection:
        return perform(Loop(connection, [law]), duration).read()


def period_of(run):
    """The mean time between upward crossings of zero."""
    t, q = run["t"], run["q1"]
    k = np.flatnonzero((q[:-1] < 0) & (q[1:] >= 0))
    crossings = t[k] - q[k] * (t[k + 1] - t[k]) / (q[k + 1] - q[k])
    return (crossings[-1] - crossings[0]) / (len(k) - 1)
