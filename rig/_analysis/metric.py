"""Pseudo-inverse, conditioning and manipulability, in a metric that makes units comparable."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rig._analysis.linear import matrix, metric_of
from rig._analysis.result import Curve, Plot, Result, bars, figures
from rig._analysis.state import Array, Mechanism, Values
from rig._analysis.units import Table, Units
from rig._errors import RigError
from rig._file.bench import Bench

_SINGULAR = 1e-9  # of the largest singular value


def _weighed(
    subject: Any, q: Values, axes: str | None, units: Units | None, metric: ArrayLike | None
) -> tuple[Array, Array, bool, str]:
    """J, the W with WᵀMW = I, whether the rows mix units, and the metric's name."""
    rows, name = False, "the given metric"
    if isinstance(subject, Bench):
        rig = Mechanism(subject)
        own = "xyz"[: rig.m.space]
        chosen = [k for k, x in enumerate(own) if axes is None or x in str(axes)]
        if not chosen or (axes is not None and len(chosen) != len(str(axes))):
            raise RigError(f'axes: give one or more of the letters in "{own}".')
        place = rig.posture(q)
        jacobian = rig.jacobian(place)[chosen]
        if metric is None:
            metric, name = rig.mass(place), "the mass matrix"
    else:
        jacobian, columns = matrix(subject, "The matrix"), True
        if units is not None:
            table = Table(units)
            if table.shape != jacobian.shape:
                raise RigError("units: give one for each entry of the matrix.")
            rows, columns = table.mixed()
        if metric is None and columns:
            why = "The columns mix units" if units else "The matrix may mix units"
            raise RigError(
                f"{why}, and the answer would change with the choice of unit. Give a metric, such "
                f"as the mass matrix{'' if units else ', or the units'}."
            )
        if metric is None:
            metric, name = np.eye(jacobian.shape[1]), "the plain norm"
    root = np.linalg.cholesky(metric_of(metric, "metric", jacobian.shape[1]))
    return jacobian, np.linalg.inv(root).T, rows, name


def _task_root(task_metric: ArrayLike | None, size: int, needed: bool) -> Array:
    if task_metric is not None:
        return np.linalg.cholesky(metric_of(task_metric, "task_metric", size)).T
    if needed:
        raise RigError("The rows mix units, so their errors have no norm. Give a task_metric.")
    return np.eye(size)


def pseudo_inverse(
    subject: Bench | ArrayLike,
    q: Values = None,
    *,
    axes: str | None = None,
    units: Units | None = None,
    metric: ArrayLike | None = None,
    task_metric: ArrayLike | None = None,
    damping: float = 0.0,
) -> Result:
    """Find the weighted inverse M⁻¹Jᵀ(J M⁻¹Jᵀ + ε)⁻¹ of a rig's tip Jacobian, or of any matrix.

    Args:
        subject: A rig, or any matrix of shape (m, n).
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        axes: Which of the tip's coordinates to take, such as "x". The default is all of them.
        units: For a matrix, the unit of each entry, as rows of text.
        metric: The weight on the joints' motion, shape (n, n). For a rig, the default is its mass
            matrix. A matrix needs it unless `units` shows that its columns share a unit.
        task_metric: The weight on the rows, shape (m, m). It is needed where the rows mix units.
        damping: ε, as a fraction of the trace of J M⁻¹Jᵀ.
    """
    jacobian, w, rows, name = _weighed(subject, q, axes, units, metric)
    tall = len(jacobian) > len(w)
    task = _task_root(task_metric, len(jacobian), rows and (tall or damping > 0))
    if rows and task_metric is None:  # the answer is the same for any, so take a well-scaled one
        task = np.diag(1 / (np.linalg.norm(jacobian @ w, axis=1) + 1e-300))
    u, sizes, vt = np.linalg.svd(task @ jacobian @ w, full_matrices=False)
    if not sizes[0] or (damping <= 0 and sizes[-1] <= _SINGULAR * sizes[0]):
        raise RigError(
            "The matrix is singular here: some direction takes infinite speed. Choose another "
            "posture, or give a damping."
        )
    gains = sizes / (sizes**2 + max(damping, 0.0) * (sizes @ sizes))
    text = (
        f"Weighted by {name}, the inverse gives the least motion that "
        f"{'comes nearest to' if tall or damping > 0 else 'has'} the wanted velocity."
    )
    plot = bars({f"direction {k + 1}": gain for k, gain in enumerate(gains)}, "gain of the inverse")
    numbers = {"inverse": w @ vt.T * gains @ u.T @ task, "matrix": jacobian}
    return Result("Pseudo-inverse", text, "exact", numbers, [plot])


def conditioning(
    subject: Bench | ArrayLike,
    q: Values = None,
    *,
    axes: str | None = None,
    units: Units | None = None,
    metric: ArrayLike | None = None,
    task_metric: ArrayLike | None = None,
) -> Result:
    """Find the condition number and manipulability of a rig's tip, or of any matrix.

    For a rig whose joints share a unit, it also finds the mass matrix's worst condition number over
    the travel.

    Args:
        subject: A rig, or any matrix of shape (m, n).
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        axes: Which of the tip's coordinates to take, such as "x". The default is all of them.
        units: For a matrix, the unit of each entry, as rows of text.
        metric: The weight on the joints' motion, shape (n, n). For a rig, the default is its mass
            matrix. A matrix needs it unless `units` shows that its columns share a unit.
        task_metric: The weight on the rows, shape (m, m). It is needed where the rows mix units.
    """
    jacobian, w, rows, name = _weighed(subject, q, axes, units, metric)
    task = _task_root(task_metric, len(jacobian), rows)
    sizes = np.linalg.svd(task @ jacobian @ w, compute_uv=False)
    singular = bool(sizes[-1] <= _SINGULAR * sizes[0])
    numbers: dict[str, Any] = {
        "singular": singular,
        "singular_values": sizes,
        "condition": None if singular else sizes[0] / sizes[-1],
        "manipulability": 0.0 if singular else sizes.prod(),
    }
    text = "It is singular here: a direction is lost, so the condition number is undefined."
    if not singular:
        text = (
            f"Weighted by {name}, the condition number is {figures(numbers['condition'])} and the "
            f"manipulability {figures(sizes.prod())}."
        )
    plots = [bars({f"direction {k + 1}": x for k, x in enumerate(sizes)}, "singular value")]
    if isinstance(subject, Bench):
        rig = Mechanism(subject)
        text = f"The tip at {rig.words(rig.posture(q))}: {text[0].lower()}{text[1:]}"
        if len(set(subject.sliding)) > 1:
            text += " The mass matrix mixes units, so it has no condition number of its own."
        elif rig.n > 2:
            ratios = np.linalg.cond(rig.mass(postures := rig.postures(37)))
            k = int(np.argmax(ratios))
            numbers |= {"mass_condition": ratios[k], "mass_condition_at": postures[k]}
            text += (
                f" The mass matrix's own is at most {figures(ratios[k])}, at "
                f"{rig.words(postures[k])}, of {len(postures)} postures sampled."
            )
        elif rig.n == 2:
            angles = np.unique(rig.postures(181)[:, 1])  # M depends on q2 alone
            ratios = np.linalg.cond(rig.mass(np.outer(angles, [0, 1])))
            k = int(np.argmax(ratios))
            numbers |= {"mass_condition": ratios[k], "mass_condition_at": angles[k]}
            text += (
                f" The mass matrix's own is at most {figures(ratios[k])}, at q2 = "
                f"{figures(round(angles[k], 9))} rad, of {len(angles)} postures sampled."
            )
            plots.append(Plot("q2 (rad)", "condition number of M", [Curve("", angles, ratios)]))
    return Result("Conditioning", text, "exact", numbers, plots)
