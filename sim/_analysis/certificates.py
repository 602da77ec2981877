"""Lyapunov functions and contraction metrics, checked on sampled states."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, eigh, solve_continuous_lyapunov

from rig._analysis.equilibria import energy_argument, resting_places
from rig._analysis.linear import Linear, at_rest, matrix, metric_of, pace, spectrum
from rig._analysis.reach import System
from rig._analysis.result import Curve, Plot, Result, figures
from rig._analysis.state import Array, Mechanism, Values, require
from rig._errors import RigError
from rig._file.bench import Bench
from rig._model.equilibrium import holding_torque
from sim._analysis.closed_loop import free_rates, slopes
from sim._analysis.linear_models import Closed, loop_of

Function = Callable[[Array], Any]

_RAYS, _SHELLS = 96, 24
_STATES = 300  # inside a domain, besides its corners


def _energy_metric(a: Array, mass: Array) -> Array:
    return block_diag(pace(a) ** 2 * mass, mass)


def lyapunov(
    bench: Bench,
    q: Values = None,
    *,
    closed: Closed = False,
    candidate: Callable[[Array, Array], float] | None = None,
) -> Result:
    """Check whether V is a Lyapunov function about a rest, how far out, and what LaSalle concludes.

    The motors' limits count. Sampling and delay do not.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
        candidate: V, as a function of q and v. The default is the free rig's energy, the law's
            `storage`, or a quadratic from the closed loop's linearisation.
    """
    rig = Mechanism(bench)
    n, name = rig.n, "candidate"

    def given(z: Array) -> float:
        assert candidate
        return float(candidate(z[:n], z[n : 2 * n]))

    if not closed:
        place = rig.posture(q)
        if candidate is None:
            return energy_argument(rig, place)
        rig.require_rigid("a candidate for the open loop")
        linear, held = at_rest(rig, place), holding_torque(bench, place, "q")
        shape, rest = _energy_metric(linear.a, linear.mass), np.r_[place, 0 * place]
        return _check(rig, name, given, lambda z: free_rates(rig, z, held), rest, linear, shape)
    loop = loop_of(bench, closed, q)
    rest, shape, value = loop.rest, loop.metric(), given
    on_target = len(rest) == 2 * n and abs(rest[:n] - loop.target).max() < 1e-9
    if candidate is None and on_target and loop.kind in ("passivity", "impedance"):
        name, value = "storage", lambda z: loop.answer(z).storage
    elif candidate is None:
        if (verdict := spectrum(loop.linear)["verdict"]) != "stable":
            raise RigError(
                f"The closed loop's linearisation is {verdict}, so no quadratic is a Lyapunov "
                "function for it. Give a candidate, or change the gains."
            )
        shape = solve_continuous_lyapunov(loop.linear.a.T, -pace(loop.linear.a) * shape)
        name, value = "quadratic", lambda z: (z - rest) @ shape @ (z - rest)
    return _check(rig, name, value, loop.rates, rest, loop.linear, shape)


def _check(
    rig: Mechanism,
    name: str,
    value: Function,
    rates: Function,
    rest: Array,
    linear: Linear,
    shape: Array,
) -> Result:
    """On ellipsoids of `shape`, out to half a turn or half the travel."""
    ways = np.random.default_rng(0).normal(size=(_RAYS, len(rest)))
    ways = ways / np.linalg.norm(ways, axis=1)[:, None] @ np.linalg.inv(np.linalg.cholesky(shape))
    axes = np.diag(np.diag(shape) ** -0.5)
    ways = np.vstack([ways, axes, -axes])
    halves = [min(np.ptp(rig.span(j)) / 2, np.pi) for j in rig.joints]
    ways /= (abs(ways[:, : rig.n]) / halves).max()
    floor, rate, rows = value(rest), pace(linear.a), []
    for radius, way in product(np.geomspace(1e-3, 1, _SHELLS), ways):
        z = rest + radius * way
        step = 1e-5 / rate * rates(z)
        rows.append((value(z) - floor, (value(z + step) - value(z - step)) * rate / 2e-5))
    v, slope = np.transpose(rows)
    still = 1e-6 * rate * abs(v)
    failing = (v <= 0) | (slope > still)
    level = max(min(v[failing].min(initial=np.inf), v[-len(ways) :].min()), 0.0)
    inside = v < level
    stable = bool(inside.sum() >= len(ways)) and not failing[: len(ways)].any()
    strict = stable and bool((slope < -still)[inside].all())
    converges = strict or (stable and spectrum(linear)["verdict"] == "stable")
    reach = np.zeros(rig.n)
    for j in rig.joints if stable else ():
        for offset in np.geomspace(1e-4, 1, 150) * halves[j]:
            push = offset * np.eye(len(rest))[j]
            if max(value(rest + push), value(rest - push)) - floor > level:
                break
            reach[j] = offset
    which = {"storage": "the law's storage", "quadratic": "a quadratic from the linearisation"}
    text = f"About {rig.words(rest)}, with V {which.get(name, 'the given candidate')}, "
    if stable:
        text += (
            f"V never rises at the {inside.sum()} states sampled below {figures(level)}, which "
            f"reaches {rig.words(reach)} from rest. "
        )
        if strict:
            text += "It falls at all of them, so motions from there converge."
        elif converges:
            text += (
                "V' is only semidefinite, but no mode stays where it is 0: by LaSalle, it "
                "converges."
            )
        else:
            text += "V' is only semidefinite, and some mode is undamped: it need not converge."
        text += " That is evidence, not proof."
    else:
        text += "V is not positive, or rises, arbitrarily near the rest. It proves nothing."
    good, bad = ~failing, failing & (v > 0)
    curves = [
        Curve("holds", v[good], slope[good] / v[good], "dots"),
        Curve("rises", v[bad], slope[bad] / v[bad], "dots"),
    ]
    numbers = {"candidate": name, "stable": stable, "converges": converges}
    numbers |= {"level": level if stable else 0.0, "reach": reach, "samples": len(v)}
    return Result(
        "Lyapunov", text, "sampled", numbers, [Plot("V", "V' / V (1/s)", curves, log_x=True)]
    )


def _unstable_rest(rig: Mechanism, low: Array, high: Array) -> Array | None:
    """A rest of the free rig, inside the domain, that motions do not all approach."""
    for place in resting_places(rig, np.zeros(rig.n)):
        place = place + 2 * np.pi * np.ceil((low[: rig.n] - place) / (2 * np.pi) - 1e-9) * rig.turns
        state = np.r_[place, 0 * place]
        inside = (low - 1e-9 <= state).all() and (state <= high + 1e-9).all()
        if inside and spectrum(at_rest(rig, place))["verdict"] != "stable":
            return place
    return None


def contraction(
    subject: Bench | System,
    domain: ArrayLike,
    *,
    metric: ArrayLike | Callable[[Array], ArrayLike] | None = None,
    closed: Closed = False,
) -> Result:
    """Find the rate at which neighbouring motions draw together, at the worst of many states.

    That is the λ in P' + AᵀP + PA ⪯ −2λP.

    Args:
        subject: A rig, or a `System`.
        domain: The lowest and highest value of each position and then each speed, in SI, shape (2n,
            2).
        metric: P, shape (2n, 2n), or a function of the state that returns it. By default it is
            fitted to the linearisation in the middle of the domain, or at the rest.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
    """
    require(subject, Bench, System)
    if isinstance(subject, Bench):
        Mechanism(subject).require_rigid("contraction")
    ends = matrix(domain, "domain")
    size = 2 * len(subject.joint) if isinstance(subject, Bench) else len(ends)
    low, high = matrix(ends, "domain", (size, 2)).T
    if (low > high).any():
        raise RigError("domain: give the low end of each range first.")
    centre, loop = (low + high) / 2, None
    numbers: dict[str, Any] = {"domain": ends}
    rates: Function
    if isinstance(subject, System):
        subject._point(centre)
        rates, weight = lambda z: np.array(subject.drift(z.tolist()), float), np.eye(size)
    elif closed:
        loop = loop_of(subject, closed, None)
        rates, weight, centre = loop.rates, loop.metric(), loop.rest
    else:
        rig = Mechanism(subject)
        if (place := _unstable_rest(rig, low, high)) is not None:
            text = (
                f"No metric makes this domain contract: it holds the rest at {rig.words(place)}, "
                "which nearby motions do not all approach."
            )
            return Result(
                "Contraction", text, "exact", numbers | {"contracts": False, "rate": None}
            )
        rates = lambda z: free_rates(rig, z, np.zeros(rig.n))  # noqa: E731
        weight = _energy_metric(slopes(rates, centre), rig.mass(centre[: rig.n]))
    name = "the given metric"
    if metric is None:
        a = slopes(rates, centre)
        decay = -np.linalg.eigvals(a).real.max()
        if decay > 1e-6 * pace(a):
            weight = solve_continuous_lyapunov((a + 0.5 * decay * np.eye(len(a))).T, -weight)
        metric, name = (weight + weight.T) / 2, "a constant metric fitted to the linearisation"

    def metric_at(z: Array) -> Array:
        return metric_of(metric(z) if callable(metric) else metric, "metric", len(z))

    corners = list(product((0, 1), repeat=size)) if size <= 8 else []
    shares = np.vstack(
        [np.full(size, 0.5), *corners, np.random.default_rng(0).random((_STATES, size))]
    )
    states, found = [np.r_[x, centre[size:]] for x in low + shares * (high - low)], []
    for z in states:
        a, p, step = slopes(rates, z), metric_at(z), 1e-6 * rates(z)
        change = (metric_at(z + step) - metric_at(z - step)) / 2e-6 if callable(metric) else 0.0
        found.append(-0.5 * eigh(change + a.T @ p + p @ a, p, eigvals_only=True)[-1])
    k = int(np.argmin(found))
    contracts, worst = bool(found[k] > 1e-6), ", ".join(map(figures, states[k][:size]))
    text = (
        f"In {name}, it contracts at {figures(found[k])} 1/s or faster at all {len(states)} states "
        "sampled. That is evidence, not proof, and holds while motions stay in the domain."
        if contracts
        else f"In {name}, it does not contract at ({worst}). Shrink the domain, or try another."
    )
    if loop and (limited := sum(loop.answer(z).limited for z in states)):
        text += f" The motors saturate at {limited} of {len(states)} states."
    numbers |= {"contracts": contracts, "rate": found[k], "worst_state": states[k][:size]}
    numbers["metric"] = metric_at(states[k])
    curve = Curve("", [z[0] for z in states], found, "dots")
    return Result(
        "Contraction", text, "sampled", numbers, [Plot("first state", "rate (1/s)", [curve])]
    )
