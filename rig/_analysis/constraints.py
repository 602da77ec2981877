"""Motion under an ideal constraint: a locked joint, or a tip that slides on a surface."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rig._analysis.linear import matrix
from rig._analysis.result import Result, bars, figures
from rig._analysis.state import Array, Mechanism, Values
from rig._errors import RigError
from rig._file.bench import Bench
from rig._model.dual import slope as slope_of

_SLIP = 1e-3  # of the tip's speed: any more across the surface is an impact, or a departure


def react(mass: Array, jacobian: Array, force: Array, bias: Array) -> tuple[Array, Array, Array]:
    """v' and λ of M v' = force + Jᵀλ with J v' = −bias, and P M⁻¹, the slope of v' in force."""
    n, count = len(mass), len(jacobian)
    inverse = np.linalg.inv(np.block([[mass, -jacobian.T], [jacobian, np.zeros((count, count))]]))
    solution = inverse @ np.r_[force, -bias]
    return solution[:n], solution[n:], inverse[:n, :n]


def constrained(
    bench: Bench,
    q: Values = None,
    v: Values = None,
    torque: Values = None,
    *,
    lock: int | None = None,
    surface: ArrayLike | None = None,
    curvature: float = 0.0,
) -> Result:
    """Find the acceleration and the reaction with a joint locked, or with the tip on a surface.

    A joint at rest has no dry friction here.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        v: The joints' speeds, in rad/s. The default is rest.
        torque: The motors' torques at the joints, in N m. The default is 0.
        lock: The number of the joint to clamp, counted from 1.
        surface: The surface's normal, towards the free side, in the tip's coordinates. It can only
            push.
        curvature: The surface's curvature in 1/m, which is positive for a bowl.
    """
    rig = Mechanism(bench)
    rig.require_rigid("a constrained motion")
    (place, speed), held = rig.state(q, v), rig.torque(torque)
    if (lock is None) == (surface is None):
        raise RigError("Give one constraint: a joint to lock, or the normal of a surface.")
    mass, force, bias = rig.mass(place), held - rig.bias(place, speed), 0.0
    if lock is not None:
        j = rig.joint(lock, "lock")
        row, who, unit = np.eye(rig.n)[j], f"The lock on joint {lock}", rig.unit("{tau}", j)
        if speed[j]:
            raise RigError(f"v: joint {lock} is locked, so its speed must be 0.")
    else:
        normal = matrix(surface, "surface", (1, rig.m.space))[0]  # type: ignore[arg-type]
        if not normal.any():
            raise RigError(
                "surface: has no direction. Give its normal, such as (0, 1) for a floor."
            )
        normal, tip = normal / np.linalg.norm(normal), rig.jacobian(place)
        row, who, unit = normal @ tip, "The surface", "N"
        mobility = tip @ np.linalg.solve(mass, tip.T)
        if normal @ mobility @ normal <= 1e-12 * np.trace(mobility):
            raise RigError(
                f"At {rig.words(place)} the tip cannot move along that normal, so the reaction is "
                "undefined: the links bear any load. Choose another posture."
            )
        sliding = float(np.linalg.norm(tip @ speed))
        if abs(row @ speed) > _SLIP * sliding:
            raise RigError(
                f"v: moves the tip across the surface at {figures(row @ speed)} m/s. Give a "
                "velocity along it."
            )
        way = speed.tolist()
        turning = slope_of(lambda q: slope_of(rig.tip, q, way), place.tolist(), way)  # J' v
        bias = normal @ turning - curvature * sliding**2
    free = np.linalg.solve(mass, force)
    a, (reaction,), slope = react(mass, row[None], force, np.array([bias]))
    holds = lock is not None or reaction >= 0
    if holds:
        text = (
            f"{who} pushes with {figures(reaction)} {unit}, and does no work. The acceleration is "
            f"{rig.words(a, '{q}/s²')}, where it would be {rig.words(free, '{q}/s²')} free."
        )
    else:
        text = (
            f"The surface would have to pull with {figures(-reaction)} N, so the tip lifts off, "
            f"with the free acceleration {rig.words(free, '{q}/s²')}."
        )
        a, reaction, slope = free, 0.0, np.linalg.inv(mass)
    numbers: dict[str, Any] = {"acceleration": a, "reaction": reaction, "holds": bool(holds)}
    numbers |= {"free_acceleration": free, "slope": slope[:, rig.motors]}
    plots = [
        bars({"free": free[j], "constrained": a[j]}, f"a{j + 1} ({rig.unit('{q}/s²', j)})")
        for j in rig.joints
    ]
    return Result("Constraint", text, "exact", numbers, plots)
