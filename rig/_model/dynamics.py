"""The equations of motion in smooth form, for whatever differentiates or optimises them.

They take floats, arrays or CasADi symbols. The plant's own integrator also has stiction,
inductance, backlash and contact.
"""

import numpy as np

from rig._jit import jitable
from rig._model.friction import drag, dry_level
from rig._model.mechanisms import Scalar, solve, terms
from rig._model.parameters import VOLTAGE
from rig._model.record import Rec

Pair = tuple[Scalar, Scalar]
Point = tuple[Scalar, Scalar, Scalar, Scalar]  # q1, q2, v1, v2

_CREEP = 0.1  # rad/s or m/s: the speed over which dry friction is made to turn round
_LIGHT_LOAD = 1e-3  # N m or N: the same for the torque through the gears


@jitable
def acceleration(m: Rec, x: Point, f1: Scalar, f2: Scalar) -> Pair:
    """M⁻¹(f − c − g), where f is all else that acts on the joints."""
    m11, m12, m22, c1, c2, g1, g2, _ = terms(m, x[0], x[1], x[2], x[3])
    return solve(m11, m12, m22, f1 - c1 - g1, f2 - c2 - g2)


@jitable
def motor_torque(joint: Rec, request: Scalar, v: Scalar) -> Scalar:
    """N k i for a request, which droops by the back-EMF that the drive does not make up."""
    if joint.mode != VOLTAGE or joint.compensation == 1:
        return request
    return request - (1 - joint.compensation) * joint.gain**2 / joint.resistance * v


@jitable
def net_torque(joint: Rec, request: Scalar, v: Scalar) -> Scalar:
    """What is left of a request after the gears and dry friction."""
    torque = motor_torque(joint, request, v) + joint.torque_offset
    if joint.coulomb == 0 and joint.efficiency == 1:
        return torque
    way, eta = np.tanh(v / _CREEP), joint.efficiency
    size = np.sqrt(torque * torque + _LIGHT_LOAD**2)
    # η τ while the motor drives, and τ / η while it brakes.
    geared = 0.5 * (1 / eta + eta) * torque - 0.5 * (1 / eta - eta) * size * way
    return geared - way * dry_level(joint, v)


@jitable
def rates(m: Rec, x: Point, u: Pair) -> Point:
    """The state's rate of change while the motors are asked for `u`."""
    d1, d2 = drag(m, x[2], x[3])
    f1, f2 = net_torque(m.joint[0], u[0], x[2]), net_torque(m.joint[1], u[1], x[3])
    a1, a2 = acceleration(m, x, f1 - d1, f2 - d2)
    return x[2], x[3], a1, a2


@jitable
def moved(x: Point, rate: Point, h: Scalar) -> Point:
    return x[0] + h * rate[0], x[1] + h * rate[1], x[2] + h * rate[2], x[3] + h * rate[3]


@jitable
def stepped(m: Rec, x: Point, first: Pair, last: Pair, h: float) -> Point:
    """One RK4 step, while the request moves steadily from `first` to `last`."""
    middle = 0.5 * (first[0] + last[0]), 0.5 * (first[1] + last[1])
    k1 = rates(m, x, first)
    k2 = rates(m, moved(x, k1, h / 2), middle)
    k3 = rates(m, moved(x, k2, h / 2), middle)
    k4 = rates(m, moved(x, k3, h), last)
    return moved(moved(moved(moved(x, k1, h / 6), k2, h / 3), k3, h / 3), k4, h / 6)
