"""Linear models: their matrices, their modes, and what those decide."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rig._analysis.result import Curve, Plot, figures, listed
from rig._analysis.state import Array, Mechanism
from rig._errors import RigError
from rig._model.equilibrium import holding_torque

ON_AXIS = 1e-6  # of the fastest eigenvalue: a real part this small cannot be told from 0


class Linear(NamedTuple):
    """x' = a x + b f, where x starts with q and v, and f is a push at each joint."""

    a: Array
    b: Array
    mass: Array
    motors: Array | None = None  # in place of b, for the torque of a rig's motors


def matrix(values: ArrayLike, name: str, shape: tuple[int, int] | None = None) -> Array:
    """The argument `name` as a finite matrix."""
    try:
        found = np.atleast_2d(np.asarray(values, float))
    except (TypeError, ValueError):
        raise RigError(f"{name}: is not a matrix of numbers.") from None
    if found.ndim != 2 or not found.size or not np.isfinite(found).all():
        raise RigError(f"{name}: is not a matrix of finite numbers.")
    if shape and found.shape != shape:
        raise RigError(
            f"{name}: is {found.shape[0]} by {found.shape[1]}. Give {shape[0]} by {shape[1]}."
        )
    return found


def metric_of(values: ArrayLike, name: str, size: int) -> Array:
    """The argument `name` as a symmetric positive definite matrix."""
    found = matrix(values, name, (size, size))
    if (np.diag(found) > 0).all():
        scaled = found / np.sqrt(np.outer(np.diag(found), np.diag(found)))
        if np.allclose(scaled, scaled.T, atol=1e-9) and np.linalg.eigvalsh(scaled)[0] > 1e-14:
            return found
    raise RigError(f"{name}: must be symmetric and positive definite, as a mass matrix is.")


@dataclass(frozen=True)
class Structure:
    """Your own M q'' + (D + G) q' + K q = f, for `linearise`, `stability` and `mobility`.

    Attributes:
        mass: M, shape (n, n), in SI like the rest.
        stiffness: K, shape (n, n).
        damping: D, shape (n, n). The default is none.
        gyroscopic: G, shape (n, n). The default is none.
    """

    mass: ArrayLike
    stiffness: ArrayLike
    damping: ArrayLike | None = None
    gyroscopic: ArrayLike | None = None

    def _linear(self) -> Linear:
        n = len(matrix(self.mass, "mass"))
        mass, zero = metric_of(self.mass, "mass", n), np.zeros((n, n))
        k, d, g = (
            zero if (given := getattr(self, name)) is None else matrix(given, name, (n, n))
            for name in ("stiffness", "damping", "gyroscopic")
        )
        inverse = np.linalg.inv(mass)
        a = np.block([[zero, np.eye(n)], [-inverse @ k, -inverse @ (d + g)]])
        return Linear(a, np.vstack([zero, inverse]), mass)


def linear_at(rig: Mechanism, q: Array, v: Array, torque: Array) -> Linear:
    a, push, motors = rig.drives.linear(q, v, torque)
    return Linear(a, push, rig.drives.mass(q), motors[:, rig.motors])


def at_rest(rig: Mechanism, q: Array) -> Linear:
    """With the motors holding `q`. It is refused if a passive joint would fall."""
    return linear_at(rig, q, 0 * q, holding_torque(rig.bench, q, "q"))


def pace(a: Array) -> float:
    """1/s: a typical rate of the system, to weigh positions against speeds."""
    sizes = abs(np.linalg.eigvals(a))
    sizes = sizes[sizes > max(ON_AXIS * sizes.max(), 1e-6)]
    return float(np.exp(np.log(sizes).mean())) if len(sizes) else 1.0


def spectrum(linear: Linear) -> dict[str, Any]:
    """The eigenvalues, rightmost first, with a mode for each that is not a conjugate."""
    values, vectors = np.linalg.eig(linear.a)
    values, n = values.astype(complex), len(linear.mass)
    small = max(ON_AXIS * abs(values).max(), 1e-7)
    # Rounding splits a repeated root by far more than it moves a single one.
    values.imag[abs(values.imag) < 1e-4 * abs(values.real)] = 0.0
    values.real[abs(values.real) < small] = values.imag[abs(values.imag) < small] = 0.0
    order = np.lexsort((-values.imag, -values.real))
    values, modes = values[order], []
    for value, shape in zip(values, vectors[:n, order].T, strict=True):
        if value.imag >= 0:
            energy = np.diag(linear.mass) * abs(shape) ** 2  # so that the joints' units cancel
            modes.append(
                {
                    "eigenvalue": value,
                    "frequency": abs(value) / (2 * np.pi),
                    "damping_ratio": -value.real / abs(value) if value else None,
                    "shape": (shape / (shape[np.argmax(energy)] or 1.0)).astype(complex),
                }
            )
    hyperbolic = bool(values.real.all())
    verdict = "unstable" if values[0].real > 0 else "stable" if hyperbolic else "undecided"
    return {"verdict": verdict, "hyperbolic": hyperbolic, "eigenvalues": values, "modes": modes}


def roots(values: Array) -> str:
    """As in "-1 ± 2i and -3"."""
    return listed(
        f"{figures(z.real)} ± {figures(z.imag)}i" if z.imag else figures(z.real)
        for z in values
        if z.imag >= 0
    )


def verdict_words(found: dict[str, Any]) -> str:
    """What follows "it is"."""
    values, rate = found["eigenvalues"], found["eigenvalues"][0].real
    text = {
        "stable": f"stable: the slowest error halves in {figures(np.log(2) / (-rate or 1))} s",
        "unstable": f"unstable: an error doubles in {figures(np.log(2) / (rate or 1))} s",
        "undecided": "undecided: an eigenvalue lies on the imaginary axis, so the point is not "
        "hyperbolic and its linearisation proves nothing",
    }[found["verdict"]]
    text += f". The eigenvalues are {roots(values)} 1/s."
    if swings := [mode for mode in found["modes"] if mode["eigenvalue"].imag]:
        each = (
            f"{figures(mode['frequency'])} Hz (damping ratio {figures(mode['damping_ratio'])})"
            for mode in swings
        )
        text += f" It swings at {listed(each)}."
    return text


def pole_plot(*named: tuple[str, Array]) -> Plot:
    curves = [
        Curve(name, values.real, values.imag, "dots" if k else "crosses")
        for k, (name, values) in enumerate(named)
    ]
    top = 1.15 * max(abs(np.concatenate([values.imag for _, values in named])).max(), 1.0)
    axis = Curve("", [0.0, 0.0], [-top, top], "faint")
    return Plot("real part (1/s)", "imaginary part (rad/s)", [*curves, axis])
