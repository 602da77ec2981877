"""Where a rig can rest, and what its energy proves about that."""

from typing import Any

import numpy as np

from rig._analysis.linear import Linear, at_rest, spectrum
from rig._analysis.result import Curve, Plot, Result, figures, listed
from rig._analysis.state import COMPLEX_STEP, Array, Mechanism, Values, pair, stack
from rig._errors import RigError
from rig._file.bench import Bench
from rig._model.equilibrium import holding_torque
from rig._model.linearise import linearise
from rig._model.mechanisms import terms

_STARTS = 24  # a joint, for Newton's method
_MOST_NAMED = 8


def _loads(rig: Mechanism, q: Array) -> Array:
    return stack(*terms(rig.m, q[0], q[1], 0.0, 0.0)[5:7], q[0])[:2]


def neutral(rig: Mechanism) -> list[bool]:
    """For each joint, whether neither gravity nor a spring ever loads it."""
    return [not loads.any() for loads in _loads(rig, rig.postures(6))[: rig.n]]


def resting_places(rig: Mechanism, torque: Array) -> list[Array]:
    """The roots of g(q) = torque, lowest first. A neutral joint is put at 0."""
    free = np.array([*neutral(rig), True])[:2]
    if pair(torque)[free].any():
        return []
    most = abs(_loads(rig, rig.postures(6))).max(axis=1) + abs(pair(torque)) + 1e-300
    axes = []
    for j, p in enumerate(rig.m.joint):
        centre = p.rest + pair(torque)[j] / p.spring if p.spring else 0.0
        half = min(most[j] / p.spring, 30.0) if p.spring else np.pi
        axes.append([0.0] if free[j] else centre + half * np.linspace(-1, 1, _STARTS))
    q = np.array(np.meshgrid(*axes)).reshape(2, -1)
    for _ in range(60):
        steps = 1j * COMPLEX_STEP * np.eye(2)[:, :, None]
        slopes = np.array([_loads(rig, q + step).imag / COMPLEX_STEP for step in steps]).T
        error = _loads(rig, q) - pair(torque)[:, None]
        q = q - np.clip((np.linalg.pinv(slopes) @ error.T[..., None])[..., 0].T, -0.5, 0.5)
    found: list[Array] = []
    for root in q.T[(abs(error) <= 1e-11 * most[:, None]).all(axis=0), : rig.n]:
        # Into (−π, π], with upright at +π.
        root = np.where(rig.turns, np.pi + 1e-6 - (np.pi + 1e-6 - root) % (2 * np.pi), root)
        if all(abs(root - other).max() > 1e-4 for other in found):
            found.append(root.round(14) + 0.0)
    return sorted(found, key=lambda root: rig.potential(root) - torque @ root)


def equilibria(bench: Bench, *, torque: Values = None) -> Result:
    """Every posture at which the rig rests under a constant `torque`, and its stability."""
    rig = Mechanism(bench)
    held = rig.torque(torque)
    points: list[dict[str, Any]] = []
    for q in resting_places(rig, held):
        found = spectrum(Linear(*linearise(rig.m, q, 0 * q, held), rig.mass(q)))
        laps = [2 * np.pi * np.arange(-2, 3) * turns for turns in rig.turns]
        within = all(
            ((p.lowest <= q[j] + laps[j]) & (q[j] + laps[j] <= p.highest)).any()
            for j, p in enumerate(rig.m.joint[: rig.n])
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
    elif free := [j + 1 for j in rig.joints if neutral(rig)[j]]:
        text += f" Any position of joint {listed(free)} does as well."
    if points and any(p.static for p in rig.m.joint):
        text += " Dry friction, left out here, widens each point into a band."
    j = rig.n - 1 if neutral(rig)[0] else 0
    line = np.tile(pair(points[0]["q"] if points else [])[:, None], 201)
    line[j] = np.linspace(*((-np.pi, np.pi) if rig.turns[j] else rig.span(j)), 201)
    curves = [Curve("load", line[j], _loads(rig, line)[j])]
    for verdict in sorted({p["verdict"] for p in points}):
        at = [p["q"][j] for p in points if p["verdict"] == verdict]
        curves.append(
            Curve(verdict, at, [held[j]] * len(at), "crosses" if verdict == "unstable" else "dots")
        )
    plot = Plot(
        f"q{j + 1} ({rig.unit('{q}', j)})", f"holding torque ({rig.unit('{tau}', j)})", curves
    )
    return Result("Equilibria", text, "exact", {"equilibria": points}, [plot])


def energy_argument(rig: Mechanism, q: Array) -> Result:
    """Lyapunov and LaSalle for the free rig, with V its energy above the rest at `q`."""
    held = holding_torque(rig.bench, q, "q")
    moving = [j for j in rig.joints if not neutral(rig)[j]]
    if not moving:
        raise RigError("Nothing draws this rig to any posture, so its energy has no minimum.")
    block = np.ix_(moving, moving)
    minimum = bool(np.linalg.eigvalsh(rig.stiffness(q)[block])[0] > 1e-12)
    joints = rig.m.joint[: rig.n]
    dry = any(p.static for p in joints)
    # LaSalle: no motion but rest may stay where V' = 0.
    rubbing = all(p.quadratic or p.coulomb for p in joints)
    values = spectrum(at_rest(rig, q))["eigenvalues"]
    converges = minimum and (rubbing or int((values.real == 0).sum()) <= rig.n - len(moving))

    def energy(place: Array) -> float:
        return rig.potential(place) - rig.potential(q) - float(held @ (place - q))

    laps = np.array(np.meshgrid(*([-1, 0, 1] if t else [0] for t in rig.turns))).reshape(rig.n, -1)
    others = [
        place + 2 * np.pi * (lap + np.rint((q - place) / (2 * np.pi)) * rig.turns)
        for place in resting_places(rig, held)
        for lap in laps.T
    ]
    levels = [energy(place) for place in others if abs(place - q)[moving].max() > 0.02]
    level = min((each for each in levels if each > 0), default=np.inf) if minimum else 0.0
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
    curves = [Curve("V at rest", along, [energy(q + (x - q[j]) * np.eye(rig.n)[j]) for x in along])]
    if 0 < level < np.inf:
        curves.append(Curve("proven below", along[[0, -1]], [level] * 2, "dashed"))
    numbers = {"candidate": "energy", "stable": minimum, "converges": converges, "level": level}
    plot = Plot(f"q{j + 1} ({rig.unit('{q}', j)})", "V (J)", curves)
    return Result("Lyapunov", text, "exact", numbers, [plot])
