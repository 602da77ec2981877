"""Braking before a travel limit, so that a joint which reaches it is nearly at rest."""

import math

import numpy as np

from rig._jit import jitable
from rig._model.friction import clip
from rig._model.mechanisms import terms
from rig._model.parameters import PASSIVE
from rig._model.record import JOINTS, Rec
from rig._safety.causes import Limit

_COUNTED_ON = 0.6  # of the motor's spare torque; the rest is for what the model lacks
_SETTLING = 0.025  # s, and at least so many periods:
_SETTLING_TICKS = 10
# It aims just past the limit, so that a controller which insists trips the fault.
_PAST, _PAST_SHARE = 0.02, 0.005  # rad, and at most this share of the travel
_POSTURES = np.linspace(0.0, 1.0, 25)


def decelerations(m: Rec) -> list[tuple[float, float]]:
    """How hard each joint can count on braking before its low and its high limit, or else 0."""
    found = [(0.0, 0.0)] * JOINTS
    for j, p in enumerate(m.joint):
        if p.mode == PASSIVE or not p.known or p.highest == math.inf:
            continue
        stalled = p.max_voltage / p.resistance if p.resistance else math.inf
        strength = min(p.max_torque, p.gain * min(p.max_current, stalled))
        own = (p.lowest + (p.highest - p.lowest) * _POSTURES)[:, None]
        other = np.pi * (2 * _POSTURES - 1)
        q1, q2 = (own, other) if j == 0 else (other, own)
        model = terms(m, q1, q2, 0.0, 0.0)
        load = np.broadcast_to(model[5 + j], (len(own), len(other)))
        inertia, half = np.max(model[2 * j]), len(own) // 2
        pulls = load[: half + 1].max(), -load[half:].min()  # towards each end, in its half
        low, high = (_COUNTED_ON * max(strength - max(pull, 0.0), 0.0) / inertia for pull in pulls)
        found[j] = low, high
    return found


@jitable
def brake(s: Rec, p: Rec, joint: Rec, inertia: float, wanted: float) -> None:
    """Narrow the feasible interval, if the torque wanted would leave no room to stop."""
    settling = max(_SETTLING, _SETTLING_TICKS * s.period)
    for way, end, hardest in (
        (-1.0, p.lowest, joint.brake_low),
        (1.0, p.highest, joint.brake_high),
    ):
        if hardest == 0:
            continue
        # The room to spare, after a stop at `hardest`, may shrink no faster than in `settling`.
        speed = way * joint.v
        stopping = max(speed, 0.0) / hardest
        room = way * (end - joint.q) + min(_PAST, _PAST_SHARE * (p.highest - p.lowest))
        spare = room - speed * (0.5 * stopping + settling)
        acceleration = (spare - speed * settling) / (settling * (stopping + settling))
        most = inertia * acceleration + way * (joint.coriolis + joint.load) + p.static
        if most > 0:
            most /= p.efficiency
        bound = clip(way * most + joint.droop, joint.tau_min, joint.tau_max)
        if way > 0 and min(wanted, joint.tau_max) > bound:
            joint.tau_max, joint.max_cause = bound, Limit.TRAVEL.value
        elif way < 0 and max(wanted, joint.tau_min) < bound:
            joint.tau_min, joint.min_cause = bound, Limit.TRAVEL.value
            if bound == joint.tau_max:  # an interval of one point is named by its top
                joint.max_cause = Limit.TRAVEL.value
