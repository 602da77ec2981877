"""Where a rig can rest, and what its energy proves about that."""

from itertools import product
from typing import Any

import numpy as np

from rig._analysis.linear import at_rest, linear_at, spectrum
from rig._analysis.result import Basis, Curve, Plot, Result, figures, listed
from rig._analysis.state import Array, Mechanism, Values
from rig._errors import RigError
from rig._file.bench import Bench
from rig._model.equilibrium import holding_torque

_STARTS = 24  # a joint, for Newton's method
_SCATTERED = 256  # starts, past two joints
_MOST_NAMED = 8


def neutral(rig: Mechanism) -> list[bool]:
    """For each joint, whether neither gravity nor a spring ever turns it."""
    most = abs(rig.gravity(rig.postures(6))).max(axis=0)
    return (most <= 1e-12 * most.max()).tolist()


def first_loaded(rig: Mechanism) -> int:
    """The first joint that is not neutral, or else the last."""
    return [*neutral(rig)[:-1], False].index(False)


def _basis(rig: Mechanism) -> Basis:
    """Past two joints, the search for every rest is not dense enough to be sure."""
    return "exact" if rig.n <= 2 else "sampled"


def _starts(n: int) -> Array:
    """From −1 to 1 for each joint."""
    if n <= 2:
        return np.array(np.meshgrid(*[np.linspace(-1, 1, _STARTS)] * n)).reshape(n, -1).T
    scattered = np.random.default_rng(0).uniform(-1, 1, (_SCATTERED, n))
    return np.vstack([list(product((0, 1), repeat=n)), scattered])


def resting_places(rig: Mechanism, torque: Array) -> list[Array]:
    """The roots of g(q) = torque, lowest first. A neutral joint is put at 0."""
    free = np.array(neutral(rig))
    if torque[free].any():
        return []
    most = abs(rig.gravity(rig.postures(6))).max(axis=0) + abs(torque) + 1e-300
    q = _starts(rig.n) * ~free
    for j, p in enumerate(rig.m.joint):
        centre = p.rest + torque[j] / p.spring if p.spring else 0.0
        q[:, j] = centre + q[:, j] * (min(most[j] / p.spring, 30.0) if p.spring else np.pi)
    q = q[np.sort(np.unique(q, axis=0, return_index=True)[1])]
    for _ in range(60):
        error = (rig.gravity(q) - torque) * ~free
        if not (going := (abs(error) > 1e-15 * most).any(axis=1)).any():
            break
        step = np.linalg.pinv(rig.stiffness(q[going])) @ error[going, :, None]
        q[going] -= np.clip(step[..., 0], -0.5, 0.5) * ~free
    found = np.zeros((0, rig.n))
    for root in q[(abs(error) <= 1e-11 * most).all(axis=1)]:
        # Into (−π, π], with upright at +π.
        root = np.where(rig.turns, np.pi + 1e-6 - (np.pi + 1e-6 - root) % (2 * np.pi), root)
        if (abs(root - found).max(axis=1) > 1e-4).all():
            found = np.vstack([found, root.round(14) + 0.0])
    return list(found[np.argsort(rig.potential(found) - found @ torque, kind="stable")])


def equilibria(bench: Bench, *, torque: Values = None) -> Result:
    """Find every posture at which the rig rests under a constant torque, and its stability.

    Args:
        bench: The rig.
        torque: The motors' torques at the joints, in N m. The default is 0.
    """
    rig = Mechanism(bench)
    held = rig.torque(torque)
    points: list[dict[str, Any]] = []
    rests = np.reshape(resting_places(rig, held), (-1, rig.n))
    for q in rests:
        found = spectrum(linear_at(rig, q, 0 * q, held))
        laps = [2 * np.pi * np.arange(-2, 3) * turns for turns in rig.turns]
        within = all(
            ((p.lowest <= q[j] + laps[j]) & (q[j] + laps[j] <= p.highest)).any()
            for j, p in enumerate(rig.m.joint)
        )
        points.append({"q": q, "energy": rig.potential(q), "within_travel": within} | found)
    under = f"Under {rig.words(held, '{tau}')}" if held.any() else "With no torque"
    places = [
        f"{rig.words(p['q'])}: {p['verdict']}{'' if p['within_travel'] else ', outside its travel'}"
        for p in points[:_MOST_NAMED]
    ] + [f"{len(points) - _MOST_NAMED} more"] * (len(points) > _MOST_NAMED)
    text = f"{under} it rests at {'; at '.join(places)}."
    if not points:
        text = f"{under} it rests nowhere: gravity and springs cannot balance that."
    elif free := [j + 1 for j, idle in enumerate(neutral(rig)) if idle]:
        text += f" Any position of joint {listed(free)} does as well."
    if points and any(p.static for p in rig.m.joint):
        text += " Dry friction, left out here, widens each point into a band."
    j = first_loaded(rig)
    line = np.tile(rests[0] if points else np.zeros(rig.n), (201, 1))
    line[:, j] = np.linspace(*((-np.pi, np.pi) if rig.turns[j] else rig.span(j)), 201)
    curves = [Curve("gravity and springs", line[:, j], rig.gravity(line)[:, j])]
    for verdict in sorted({p["verdict"] for p in points}):
        at = [p["q"][j] for p in points if p["verdict"] == verdict]
        curves.append(
            Curve(verdict, at, [held[j]] * len(at), "crosses" if verdict == "unstable" else "dots")
        )
    plot = Plot(
        f"q{j + 1} ({rig.unit('{q}', j)})", f"holding torque ({rig.unit('{tau}', j)})", curves
    )
    return Result("Equilibria", text, _basis(rig), {"equilibria": points}, [plot])


def energy_argument(rig: Mechanism, q: Array) -> Result:
    """Lyapunov and LaSalle for the free rig, with V its energy above the rest at `q`."""
    held = holding_torque(rig.bench, q, "q")
    moving = [j for j, idle in enumerate(neutral(rig)) if not idle]
    if not moving:
        raise RigError("Nothing draws this rig to any posture, so its energy has no minimum.")
    block = np.ix_(moving, moving)
    minimum = bool(np.linalg.eigvalsh(rig.stiffness(q)[block])[0] > 1e-12)
    joints = rig.m.joint
    dry = any(p.static for p in joints)
    # LaSalle: no motion but rest may stay where V' = 0.
    rubbing = all(p.quadratic or p.coulomb for p in joints)
    values = spectrum(at_rest(rig, q))["eigenvalues"]
    converges = minimum and (rubbing or int((values.real == 0).sum()) <= rig.n - len(moving))

    def energy(places: Array) -> Array:
        return rig.potential(places) - rig.potential(q) - (places - q) @ held

    laps = 2 * np.pi * np.array(list(product(*([-1, 0, 1] if t else [0] for t in rig.turns))))
    level = np.inf if minimum else 0.0
    for place in resting_places(rig, held) if minimum else ():
        place = place + 2 * np.pi * np.rint((q - place) / (2 * np.pi)) * rig.turns
        levels = energy(place) - laps @ held  # a whole turn leaves the potential as it was
        apart = abs(place + laps - q)[:, moving].max(axis=1) > 0.02
        level = levels[apart & (levels > 0)].min(initial=level)
    text = f"At {rig.words(q)} the energy V "
    if not minimum:
        text += "has no minimum, so it is no Lyapunov function and proves nothing."
    else:
        reach = f"under {figures(level)} J" if level < np.inf else "any energy"
        text += "has a minimum, and friction cannot raise it, so the rest is stable. "
        if converges:
            end = "within dry friction's band around it" if dry else "there"
            text += (
                "V' is only semidefinite, but nothing except rest can stay where it is 0: by "
                f"LaSalle, every motion with {reach} ends {end}."
            )
        else:
            text += "LaSalle's argument fails: some swing meets no viscous damping, and may last."
    if len(moving) < rig.n:
        text += " That says nothing of where the unloaded joint stops."
    j = moving[-1]
    along = q[j] + np.linspace(-np.pi, np.pi, 201)
    curves = [Curve("V at rest", along, energy(q + np.outer(along - q[j], np.eye(rig.n)[j])))]
    if 0 < level < np.inf:
        curves.append(Curve("proven below", along[[0, -1]], [level] * 2, "dashed"))
    numbers = {"candidate": "energy", "stable": minimum, "converges": converges, "level": level}
    plot = Plot(f"q{j + 1} ({rig.unit('{q}', j)})", "V (J)", curves)
    return Result("Lyapunov", text, _basis(rig), numbers, [plot])
