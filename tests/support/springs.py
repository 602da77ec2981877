"""How stiff a spring the pendulum preset bears, behind a slow link."""

import numpy as np

import rig
from rig._commission.ready import make_ready
from rig._loop.connection import Connection
from rig._loop.loop import Loop
from rig._loop.session import perform
from sim._plant.as_modelled import without_dry_friction
from sim._twin.faults import FaultyTwin
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.rigs import preset

ROUND_TRIP = 0.004  # s
DAMPING = 0.02  # N m s/rad
TAP = {"time": 0.1, "duration": 0.005, "torque": 0.4}  # it gives 0.64 rad/s, and nothing saturates


def tapped(stiffness, on_board, changes=None):
    law = {"kind": "impedance", "stiffness": stiffness, "damping": DAMPING}
    own = {"controller": law, "reference": {"position": 0}, "sim.push": [TAP]}
    own |= {"driver.on_board": on_board} | (changes or {})
    return without_dry_friction(preset("pendulum", own))


def simulated(bench, duration, delay=ROUND_TRIP):
    return rig.simulate(bench.replace({"sim.delay": delay}), duration=duration)


def over_the_link(bench, duration, delay=ROUND_TRIP, twin=twin_for, faults=()):
    """In real bytes, which the link holds back. The loop measures that delay for itself."""
    link = LockStep(FaultyTwin(twin(bench), [f"delay={delay}", *faults]))
    with Connection(bench, link=link, clock=link) as connection:
        make_ready(connection, ask=lambda _: True, consent=True, warn=lambda _: None)
        return perform(Loop(connection), duration).read()


def decays(run):
    """Whether the swing is smaller in the last quarter after the tap than in the first."""
    first, *_, last = np.array_split(run["q1"][run["t"] > TAP["time"] + TAP["duration"]], 4)
    return run.fault is None and last.std() < first.std()
