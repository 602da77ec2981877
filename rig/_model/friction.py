"""Friction at the joints. Every torque here resists the motion."""

import numpy as np

from rig._jit import jitable
from rig._model.mechanisms import Scalar
from rig._model.record import Rec


@jitable
def sign(x: float) -> float:
    return 1.0 if x > 0 else -1.0 if x < 0 else 0.0


@jitable
def clip(x: float, low: float, high: float) -> float:
    """NaN passes through, so that the check for it can see it."""
    return low if x < low else high if x > high else x


@jitable
def drag(m: Rec, v1: Scalar, v2: Scalar) -> tuple[Scalar, Scalar]:
    """Viscous and quadratic friction: D v + b |v| v."""
    a, b = m.joint[0], m.joint[1]
    return (
        (a.viscous + a.quadratic * np.fabs(v1)) * v1 + m.coupling * v2,
        (b.viscous + b.quadratic * np.fabs(v2)) * v2 + m.coupling * v1,
    )


@jitable
def dry_level(joint: Rec, v: Scalar) -> Scalar:
    """The size of dry friction while sliding: τ_k + (τ_s − τ_k) exp(−(v/v_s)²)."""
    if joint.stribeck_speed == 0:
        return joint.coulomb
    ratio = v / joint.stribeck_speed
    return joint.coulomb + (joint.static - joint.coulomb) * np.exp(-ratio * ratio)


@jitable
def sliding_friction(m: Rec, v1: float, v2: float) -> tuple[float, float]:
    """All friction in steady sliding. At rest, the force balance decides dry friction instead."""
    f1, f2 = drag(m, v1, v2)
    return f1 + sign(v1) * dry_level(m.joint[0], v1), f2 + sign(v2) * dry_level(m.joint[1], v2)


@jitable
def lugre(
    stiffness: float, damping: float, level: float, z: float, v: float
) -> tuple[float, float, float]:
    """LuGre's z', torque and dissipated power, without its viscous term. `level` is h(v)."""
    slip = stiffness * abs(v) * z / level
    rate = v - slip
    return rate, stiffness * z + damping * rate, stiffness * z * slip + damping * rate * v


@jitable
def bristle(stiffness: float, level: float, z: float, moved: float) -> float:
    """LuGre's z after moving one way. This is exact, and so stable however stiff the bristles."""
    settled = sign(moved) * level / stiffness
    return z + (z - settled) * np.expm1(-stiffness * abs(moved) / level)
