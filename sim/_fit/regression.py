"""The fit's start: least squares on the equation of motion, which needs no simulation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from rig._errors import RigError
from sim._fit.motion import Motion, needed_efforts
from sim._fit.recording import effort_name
from sim._fit.unknowns import BASE, Setup, Values
from sim._fit.windows import rms

_ROUGH = ("mass", "com", "inertia", "viscous", "coulomb", "torque_constant", "resistance")
_FAIR = 0.2  # a misfit below this raises no suspicion
_CLEARLY = 0.6  # a suspicion stands if mending it leaves this share of the misfit


def regress(setup: Setup, passes: int = 2) -> tuple[Values, float]:
    """Rough values, and the share of the efforts that they leave unexplained."""
    values = Values()

    def residuals(x: np.ndarray) -> np.ndarray:
        errors = _unexplained(setup, dict(zip(keys, x * size, strict=True)))
        return np.append(errors, 1e-3 * (x - centre / size))

    for _ in range(passes):  # the first finds the sizes of things, however rough the file
        free = [u for u in setup.unknowns(values) if u.term == BASE and u.key.endswith(_ROUGH)]
        if not (keys := [u.key for u in free]):
            return {}, 0.0
        centre, size, low, high = np.array([(u.centre, u.size, u.low, u.high) for u in free]).T
        start = np.array([values.get(u.key, u.centre) for u in free])
        start = np.clip(start, low + 0.01 * size * (start <= low), high)
        bounds = low / size, high / size
        best = least_squares(residuals, start / size, bounds=bounds, ftol=1e-4, max_nfev=30)
        values = dict(zip(keys, best.x * size, strict=True))
    return values, float(np.linalg.norm(best.fun[: -len(keys)]))


def _unexplained(setup: Setup, values: Values) -> np.ndarray:
    """Errors whose norm is the share of the efforts that these values do not explain."""
    motion = setup.motion
    driven = rms(motion.effort, axis=1) > 0
    used = motion.sliding & ((motion.enabled > 0) | ~driven[:, None])
    sizes = np.where(driven, rms(motion.effort, axis=1), rms(motion.a, axis=1) + 1e-9)
    efforts, currents = needed_efforts(setup.rig(values), motion)
    errors = [((efforts - motion.effort) / sizes[:, None])[used]]
    for j in setup.metered:
        measured = motion.current[j]
        errors.append((currents[j] - measured)[used[j]] / (rms(measured) or 1.0))
    error = np.concatenate(errors)
    return error / np.sqrt(max(len(error), 1))


def refuse_unlike(setup: Setup, values: Values, misfit: float, name: str) -> None:
    """Look for mistakes in other runs, if values that left `misfit` explain them far worse."""
    if np.linalg.norm(_unexplained(setup, values)) > misfit / _CLEARLY:
        refuse_mistakes(setup, regress(setup)[1], name)


def refuse_mistakes(setup: Setup, misfit: float, name: str) -> None:
    """Name a sign or a unit that, once changed, leaves far less than `misfit` unexplained."""
    if misfit < _FAIR:
        return
    trials = [
        (regress(replace(setup, motion=motion), 1)[1], cause) for motion, cause in _mended(setup)
    ]
    least, cause = min(trials, default=(misfit, ""))
    if least < _CLEARLY * misfit:
        raise RigError(
            f"{name}: {cause} The model then leaves {least:.0%} of the effort unexplained, "
            f"against {misfit:.0%} as it is."
        )


def _mended(setup: Setup) -> Iterator[tuple[Motion, str]]:
    motion, bench = setup.motion, setup.bench
    n = len(bench.joint)

    def scaled(angles: np.ndarray, efforts: np.ndarray) -> Motion:
        q, v, a = (x * angles[:, None] for x in (motion.q, motion.v, motion.a))
        effort, current = (x * efforts[:, None] for x in (motion.effort, motion.current))
        return replace(motion, q=q, v=v, a=a, effort=effort, current=current)

    def wrong_sign(*names: str) -> str:
        flags = " ".join(f"--column {name}=-NAME" for name in names)
        return f"the sign of {' and '.join(names)} is likely wrong. Reverse it with {flags}."

    same, flips = np.ones(n), 1 - 2 * np.eye(n)
    driven = [j for j in range(n) if motion.effort[j].any()]
    names = [effort_name(drive, j) for j, drive in enumerate(setup.drives)]
    for j in driven:
        yield scaled(same, flips[j]), wrong_sign(names[j])
    for j in setup.metered:
        current = motion.current * flips[j][:, None]
        yield replace(motion, current=current), wrong_sign(f"current{j + 1}")
    if len(driven) == 2:
        yield scaled(same, -same), wrong_sign(*names)
    for j in range(n) if n == 2 else ():
        yield scaled(flips[j], same), wrong_sign(f"q{j + 1}")
    if len(driven) == 2:
        yield scaled(flips[1], flips[1]), wrong_sign("q2", names[1])
    # Only gravity and the links' coupling can tell one unit of angle from another.
    turning = ~np.array(bench.sliding) & (bench.mechanism.kind != "rotor")
    reach = abs(motion.q).max(axis=1)
    for unit, factor, which in (
        ("deg", np.pi / 180, turning & (reach > 2 * np.pi)),
        ("turn", 2 * np.pi, turning & (reach < 2)),
    ):
        if which.any():
            angles = [f"q{j + 1}" for j in np.flatnonzero(which)]
            flags = " ".join(f"--column {angle}=NAME:{unit}" for angle in angles)
            cause = f"the unit of {' and '.join(angles)} is likely wrong. Give it with {flags}."
            yield scaled(np.where(which, factor, 1.0), same), cause
