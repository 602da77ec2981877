"""Position from the sample, and velocity from encoder counts, on both sides of each drive."""

from typing import Any

import numpy as np

from rig._jit import inlined, jitable
from rig._model.contact import gear_torque
from rig._model.dynamics import expected_acceleration
from rig._model.mechanism import evaluate
from rig._roles import Correction, Tick

_PATH_BANDWIDTH = 90.0  # rad/s, at which the ledger's path is brought back within a count


@jitable
def _place_poles(correction: Correction, pole: float, rate: float) -> None:
    """The corrections of angle, speed and acceleration that put all three poles at `pole`."""
    correction.angle, correction.speed = 1 - pole**3, 1.5 * (1 - pole) ** 2 * (1 + pole) * rate
    correction.bias = (1 - pole) ** 3 * rate * rate


@jitable
def _design_filters(s: Tick) -> None:
    filters, h = s.filters, s.time.step
    filters.step, filters.rate, filters.speed_pole = h, 1 / h, np.exp(-s.settings.bandwidth * h)
    filters.external_pole = np.exp(-s.settings.external_bandwidth * h)
    _place_poles(filters.speed, filters.speed_pole, filters.rate)
    _place_poles(filters.path, np.exp(-_PATH_BANDWIDTH * h), filters.rate)


@jitable
def estimate(s: Tick) -> None:
    """Set each joint's q and v, and then the model's terms there."""
    m, e, rotor, settings = s.model, s.estimate, s.estimate.rotor, s.settings
    if s.filters.step != s.time.step:
        _design_filters(s)
    if settings.observes and s.time.ticks > 0:
        for j in range(m.n):
            e.work[j] = e.other_tau[j] + (e.spring[j] if m.joint[j].apart else s.command.tau[j])
        expected_acceleration(m, e.terms, e.v, e.work, e.work)
    for j in range(m.n):
        way = m.joint[j].encoder_sign
        q = e.encoder_q[j] = way * (s.measurement.q[j] - settings.zero[j])
        v = way * s.measurement.v[j]
        if m.joint[j].apart:
            _track_both_sides(s, j, q, v)
            continue
        _track(s, e, j, q, v, settings.measures_velocity[j] != 0, e.work[j])
        rotor.q[j], rotor.moved[j], rotor.last_v[j] = q, e.moved[j], e.last_v[j]
        rotor.v[j] = e.encoder_v[j] = e.v[j]
    evaluate(m, e.q, e.v, e.terms)


@inlined
def _track(
    s: Tick, side: Any, j: int, q: float, v: float, measured: bool, acceleration: float
) -> None:
    """`side` is the estimate of the links or of the rotors. It takes `v` only if `measured`."""
    filters, h = s.filters, s.time.step
    side.moved[j], side.q[j], side.last_v[j] = q - side.q[j], q, side.v[j]
    if measured:
        side.v[j] = v
    elif s.time.ticks == 0:
        side.observed_q[j] = q
    elif s.settings.observes:  # predict with the model, and then correct
        acceleration += side.bias[j]
        predicted = side.observed_q[j] + h * (side.v[j] + 0.5 * h * acceleration)
        error = q - predicted
        side.observed_q[j] = predicted + filters.speed.angle * error
        side.v[j] += h * acceleration + filters.speed.speed * error
        side.bias[j] += filters.speed.bias * error
    else:
        side.v[j] += (1 - filters.speed_pole) * (side.moved[j] * filters.rate - side.v[j])


@jitable
def _track_both_sides(s: Tick, j: int, q: float, v: float) -> None:
    """An elastic drive with an encoder on each side of its spring."""
    p, e, rotor, k = (
        s.model.joint[j],
        s.estimate,
        s.estimate.rotor,
        int(s.sensors.second_encoder[j]),
    )
    other = s.sensors.value[k] if s.sensors.channel[k].has_read else q
    on_rotor, measured = s.sensors.own_on_rotor[j] != 0, s.settings.measures_velocity[j] != 0
    # The spring and damper ease as the rotor gives way. Left out, a stiff one would be unstable.
    inertia = p.apart + s.time.step * (p.gear_damping + 0.5 * s.time.step * p.gear_stiffness)
    driven = (s.command.tau[j] - e.spring[j]) / inertia
    _track(s, e, j, other if on_rotor else q, v, measured and not on_rotor, e.work[j])
    _track(s, rotor, j, q if on_rotor else other, v, measured and on_rotor, driven)
    e.encoder_v[j], last = rotor.v[j] if on_rotor else e.v[j], e.spring[j]
    twist, rate = rotor.q[j] - e.q[j], rotor.v[j] - e.v[j]
    e.spring[j], e.spring_loss[j] = gear_torque(
        p.gear_stiffness, p.gear_damping, p.gap, twist, rate
    )
    e.link_tau[j] = 0.5 * (e.spring[j] + last)
