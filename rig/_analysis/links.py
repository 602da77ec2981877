"""Newton and Euler's balance of each link, with x to the right, y up and z towards the viewer.

A link is slender, along the unit vector d, so its angular momentum about its centre is I d × d'.
A rotor, and a Furuta pendulum's arm, turn about y from z towards x.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rig._analysis.motion import Motion, Signals
from rig._analysis.state import Array, Mechanism, stack
from rig._model.parameters import CART_POLE, FURUTA, ROTOR

_X, _Y, _Z = np.eye(3)[:, :, None]


class _Link(NamedTuple):
    axis: Array  # of its joint
    spin: Array  # ω
    along: tuple[Array, Array, Array]  # d, d' and d''
    velocity: Array  # of its joint
    acceleration: Array


def _cross(a: Array, b: Array) -> Array:
    return stack(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def _dot(a: Array, b: Array) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _links(rig: Mechanism, motion: Motion) -> Iterator[_Link]:
    kind, (q, v, a) = rig.m.kind, motion[:3]
    spin = speeding = velocity = acceleration = d = np.zeros((3, q.shape[1]))
    angle = 0 * q[0]
    for j in rig.joints:
        if kind == CART_POLE and j == 0:
            velocity, acceleration = _X * v[0], _X * a[0]
            yield _Link(_X, spin, (d, d, d), velocity, acceleration)
            continue
        if kind == FURUTA and j == 1:
            axis, d = d, _cross(_Y, d) * np.sin(q[1]) - _Y * np.cos(q[1])
            speeding = speeding + _cross(spin, axis) * v[1]
        elif kind in (ROTOR, FURUTA):
            axis, d = _Y, stack(np.sin(q[0]), 0.0, np.cos(q[0]))
        else:
            angle = angle + q[j]
            axis, d = _Z, stack(np.sin(angle), -np.cos(angle), 0.0)
        spin, speeding = spin + axis * v[j], speeding + axis * a[j]
        rate = _cross(spin, d)
        curve = _cross(speeding, d) + _cross(spin, rate)
        yield _Link(axis, spin, (d, rate, curve), velocity, acceleration)
        reach = rig.bench.joint[j].reach
        velocity, acceleration = velocity + reach * rate, acceleration + reach * curve


def link_signals(rig: Mechanism, motion: Motion) -> Signals:
    """The force and moment that each joint passes to the link beyond it, and their power.

    Along its axis, a joint passes only the torques that are known. So a link's `residual` is the
    power of those that are not.
    """
    links, spatial = list(_links(rig, motion)), rig.m.kind in (ROTOR, FURUTA)
    sideways = _cross(_Y, links[0].along[0]) if rig.m.kind == FURUTA else _X
    force = -(sideways * motion.tip_force[0] + _Y * motion.tip_force[1])  # on what lies beyond
    moment = passed = np.zeros_like(force)
    unexplained = motion.torques.get("unexplained", 0 * motion.a)
    found: Signals = {}
    for j in reversed(rig.joints):
        joint, link, (d, rate, curve) = rig.bench.joint[j], links[j], links[j].along
        centre = link.velocity + joint.arm * rate
        own = joint.mass * (link.acceleration + joint.arm * curve + _Y * rig.m.gravity)
        gained = _dot(own, centre) + joint.inertia * _dot(rate, curve)
        onward = _dot(force, link.velocity + joint.reach * rate) + _dot(passed, link.spin)
        moment = moment + _cross(d, joint.inertia * curve + joint.arm * own + joint.reach * force)
        force = force + own
        if rig.bench.sliding[j]:
            force, passed = force - link.axis * unexplained[j], moment
        else:
            passed = moment - link.axis * unexplained[j]
        by_force, by_moment = _dot(force, link.velocity), _dot(passed, link.spin)
        found = {
            **{f"reaction{j + 1}_{x}": force[k] for k, x in enumerate("xyz"[: 2 + spatial])},
            f"moment{j + 1}": _dot(passed, _Z if rig.bench.sliding[j] else link.axis),
            f"link{j + 1}_power_force": by_force,
            f"link{j + 1}_power_moment": by_moment,
            f"link{j + 1}_power_onward": onward,
            f"link{j + 1}_energy_rate": gained,
            f"link{j + 1}_residual": gained + onward - by_force - by_moment,
        } | found
    return found
