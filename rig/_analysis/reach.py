"""What the inputs can reach: actuation, controllability, accessibility and zero dynamics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from rig._analysis.lie import bracket, derivative
from rig._analysis.linear import Linear, at_rest, matrix, pace, pole_plot, roots, spectrum
from rig._analysis.result import Plot, Result, bars, listed
from rig._analysis.state import Array, Mechanism, Values, require
from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._model.dual import Field, jacobian
from rig._model.dynamics import expected_acceleration
from rig._model.equilibrium import holding_torque
from rig._model.mechanism import Terms, evaluate, solve

_RANK = 1e-9  # of the largest singular value
_HIGHEST_DEGREE = 4  # each one more takes three times as long


@dataclass(frozen=True)
class System:
    """Your own `x' = drift(x) + Σ u[j] inputs[j](x)`. Write each function with NumPy.

    Attributes:
        drift: A function of the state that returns its rate of change with no input.
        inputs: For each input, a function of the state that returns the direction in which it acts.
    """

    drift: Field
    inputs: Sequence[Field] = ()

    def _point(self, x: Values) -> list[float]:
        if x is None:
            raise RigError("A System has no default state. Give x as the second argument.")
        point: list[float] = matrix(x, "x").ravel().tolist()
        for field in (self.drift, *self.inputs):
            if len(field(point)) != len(point):
                raise RigError(f"Each field must return {len(point)} values, as x has.")
        return point


class _Affine(NamedTuple):
    """A system at a point. `scale @ x`, `pace` times time and `push` times u have no units."""

    f: Field
    g: Sequence[Field]
    x: list[float]
    scale: Array
    pace: float
    push: Array

    def linear(self) -> tuple[Array, Array]:
        """A and B, without units."""
        a = self.scale @ jacobian(self.f, self.x) @ np.linalg.inv(self.scale)
        b = np.array([g(self.x) for g in self.g], float).reshape(-1, len(self.x)).T
        return a / self.pace, self.scale @ b * self.push / self.pace


def _affine(subject: Bench | System, q: Values, v: Values, holds: bool) -> _Affine:
    """If it `holds`, the drift includes the torque that keeps the rig at rest there."""
    require(subject, Bench, System)
    if isinstance(subject, System):
        x = subject._point(q)
        ones = np.ones(len(subject.inputs))
        return _Affine(subject.drift, subject.inputs, x, np.eye(len(x)), 1.0, ones)
    rig = Mechanism(subject)
    rig.require_rigid("controllability, accessibility and zero dynamics")
    (place, speed), m, n = rig.state(q, v), rig.m, rig.n
    held = (holding_torque(subject, place, "q") if holds else 0 * place).tolist()

    def drift(x: Sequence[Any]) -> list[Any]:
        evaluate(m, x[:n], x[n:], terms := Terms(n, objects=True))
        expected_acceleration(m, terms, x[n:], held, a := [0.0] * n)
        return [*x[n:], *a]

    def motor(j: int) -> Field:
        def field(x: Sequence[Any]) -> list[Any]:
            evaluate(m, x[:n], [0.0] * n, terms := Terms(n, objects=True))
            solve(m, terms, np.eye(n)[j].tolist(), m.every, a := [0.0] * n)
            return [*[0.0] * n, *a]

        return field

    x, mass = [*place.tolist(), *speed.tolist()], rig.mass(place)
    rate, root = pace(jacobian(drift, x)), np.linalg.cholesky(mass / mass[-1, -1]).T
    push = rate**2 * np.sqrt(np.diag(mass) * mass[-1, -1])[rig.motors]
    return _Affine(
        drift, [motor(j) for j in rig.motors], x, block_diag(root, root / rate), rate, push
    )


def _rank(columns: Array) -> int:
    sizes = np.linalg.svd(columns, compute_uv=False) if columns.size else np.zeros(1)
    return int((sizes > max(_RANK * sizes[0], 1e-13)).sum())


def _reachable(a: Array, b: Array) -> Array:
    """An orthonormal basis of the span of B, AB, ..., built a step at a time to stay sound."""
    basis, new = np.zeros((len(a), 0)), b
    while new.size and basis.shape[1] < len(a):
        size = max(float(np.linalg.norm(new, 2)), 1e-4)
        for _ in range(2):
            new = new - basis @ (basis.T @ new)
        u, sizes, _ = np.linalg.svd(new, full_matrices=False)
        basis, new = np.hstack([basis, u[:, sizes > _RANK * size]]), a @ u[:, sizes > _RANK * size]
    return basis


def _rank_plot(ranks: dict[str, float]) -> list[Plot]:
    return [bars(ranks, "dimensions")]


def controllability(subject: Bench | System, q: Values = None) -> Result:
    """Find the rank of the actuation, and whether the linearisation about a rest is controllable.

    Args:
        subject: A rig, or a `System`.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends. For a `System`, it is the whole state.
    """
    system = _affine(subject, q, None, True)
    a, b = system.linear()
    basis, size, actuation = _reachable(a, b), len(a), _rank(b)
    rank = basis.shape[1]
    beyond = null_space(basis.T) if rank else np.eye(size)
    numbers: dict[str, Any] = {"actuation_rank": actuation, "rank": rank, "states": size}
    text = f"The inputs have rank {actuation}. The linearisation there is "
    if isinstance(subject, Bench):
        numbers["underactuated"] = under = 2 * actuation < size
        text = (
            f"The rig is {'underactuated' if under else 'fully actuated'}: its actuation has rank "
            f"{actuation} of {size // 2}. About {Mechanism(subject).words(system.x)} its "
            "linearisation is "
        )
    missed = np.zeros(0, complex)
    if rank == size:
        text += f"controllable (rank {rank} of {size}), so linear feedback can place every pole."
    else:
        rest = system.pace * beyond.T @ a @ beyond
        missed = spectrum(Linear(rest, rest, np.eye(1)))["eigenvalues"]
        hope = "They decay by themselves" if missed[0].real < 0 else "No linear law can steady it"
        text += (
            f"not controllable (rank {rank} of {size}): no input reaches the modes at "
            f"{roots(missed)} 1/s. {hope}."
        )
    numbers |= {"controllable": rank == size, "unreached": missed}
    plots = _rank_plot(
        {"states": size, "linearly controllable": rank, "driven directly": actuation}
    )
    return Result("Controllability", text, "exact", numbers, plots)


def accessibility(subject: Bench | System, q: Values = None, v: Values = None) -> Result:
    """Find the Lie brackets of the drift and the inputs at a state, and their rank.

    Full rank does not mean that the system is controllable. Dry friction is left out.

    Args:
        subject: A rig, or a `System`.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends. For a `System`, it is the whole state.
        v: The joints' speeds, in rad/s. The default is rest.
    """
    system = _affine(subject, q, v, False)
    size = len(system.x)
    # Fields in one bracket. Each one more multiplies the work, the more so for a long chain.
    deepest = 5 if isinstance(subject, System) else max(min(7 - size // 2, 5), 3)
    # Each field, with the factor that takes its units away.
    first = {f"g{k + 1}": (g, system.push[k] / system.pace) for k, g in enumerate(system.g)}
    generators = {"f": (system.f, 1 / system.pace)} | first
    values = {"f": np.array(system.f(system.x), float)}
    columns = [system.scale @ values["f"] / system.pace]
    level, used = first, ["f"] * _rank(np.array(columns))
    for depth in range(deepest):
        for name, (field, factor) in level.items():
            if len(used) == size and depth > 1:
                break
            values[name] = np.array(field(system.x), float)
            columns.append(system.scale @ values[name] * factor)
            used += [name] * (_rank(np.array(columns)) > len(used))
        if len(used) == size and depth:
            break
        level = {
            f"[{outer},{inner}]": (bracket(f, g), a * b)
            for inner, (g, b) in level.items()
            for outer, (f, a) in generators.items()
            if depth or outer < inner
        }
    rank = len(used)
    if rank == size:
        text = (
            f"{listed(used)} span all {size} directions, so it is accessible here: the states that "
            "it can reach have an interior. That is not controllability: they may lie to one side."
        )
    else:
        text = (
            f"Brackets of up to {deepest} fields span only {rank} of {size} directions here, so "
            "accessibility is not shown."
        )
    numbers = {"rank": rank, "states": size, "accessible": rank == size, "brackets": values}
    plots = _rank_plot({"states": size, "spanned by brackets": rank})
    return Result("Accessibility", text, "exact", numbers | {"spanning": used}, plots)


def _outputs(rig: Mechanism, output: Any) -> dict[str, Field]:
    n = rig.n
    known: dict[str, Field] = {}
    for k, name in enumerate(f"{letter}{j + 1}" for letter in "qv" for j in rig.joints):
        known[name] = lambda x, k=k: [x[k]]  # type: ignore[misc]
    for k, name in enumerate(("tip_x", "tip_y", "tip_z")[: rig.m.space]):
        known[name] = lambda x, k=k: [rig.tip(x)[k]]  # type: ignore[misc]
    if output is None:
        output = [f"q{j + 1}" for j in rig.motors]
    found: dict[str, Field] = {}
    for each in [output] if isinstance(output, str) or callable(output) else output:
        if callable(each):
            found[f"y{len(found) + 1}"] = lambda x, h=each: [h(x[:n], x[n:])]  # type: ignore[misc]
        elif each in known:
            found[each] = known[each]
        else:
            raise RigError(f"output: there is no '{each}'. {suggest(str(each), known)}")
    if len(found) != len(rig.motors) or not found:
        raise RigError(f"output: give one for each motor, which makes {len(rig.motors)}.")
    return found


def _degree(system: _Affine, name: str, h: Field) -> tuple[list[Field], Array]:
    """h and its derivatives until the input appears, and that row of the decoupling matrix."""
    unscale = np.linalg.inv(system.scale)
    nearby = (system.x + unscale @ (0.01 * np.cos(np.arange(1, len(system.x) + 1)))).tolist()
    chain = [h]
    for _ in system.x[:_HIGHEST_DEGREE]:
        here, near = (
            np.array([derivative(g, chain[-1])(x)[0] for g in system.g], float)
            for x in (system.x, nearby)
        )
        size = np.linalg.norm(jacobian(chain[-1], nearby) @ unscale) * system.pace
        chain.append(derivative(system.f, chain[-1]))
        if abs(here * system.push).max() > 1e-8 * size:
            return chain, here
        if abs(near * system.push).max() > 1e-8 * size:
            raise RigError(
                f"{name} has no relative degree at this posture: the motors act on it nearby, but "
                "not here. Choose another posture or output."
            )
    if len(system.x) > _HIGHEST_DEGREE:
        raise RigError(f"{name} has no relative degree up to {_HIGHEST_DEGREE}. Choose another.")
    raise RigError(f"{name} has no relative degree: the motors never act on it. Choose another.")


def zero_dynamics(
    bench: Bench,
    q: Values = None,
    *,
    output: str | Callable[..., Any] | Sequence[Any] | None = None,
) -> Result:
    """Find an output's relative degree about a rest, and the motion that is left when it is held.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        output: One for each motor: "q1", "v2", "tip_x" and so on, or a function of q and v. The
            default is the motors' own joints.
    """
    rig = Mechanism(bench)
    outputs, system = _outputs(rig, output), _affine(bench, q, None, True)
    chains, rows = zip(*(_degree(system, *each) for each in outputs.items()), strict=True)
    decoupling, x = np.array(rows), system.x
    even = decoupling * system.push
    if _rank(even / np.linalg.norm(even, axis=1)[:, None]) < len(even):
        raise RigError(
            f"The decoupling matrix of {listed(outputs)} is singular at {rig.words(x)}: the motors "
            "cannot move them separately. Choose another posture."
        )
    linear = at_rest(rig, np.array(x[: rig.n]))
    cancel = np.linalg.solve(decoupling, np.vstack([jacobian(chain[-1], x) for chain in chains]))
    unscale = np.linalg.inv(system.scale)
    a = system.scale @ (linear.a - linear.b[:, rig.motors] @ cancel) @ unscale
    pinned = np.vstack([jacobian(h, x) for chain in chains for h in chain[:-1]]) @ unscale
    free = null_space(pinned / np.linalg.norm(pinned, axis=1)[:, None])
    degrees = [len(chain) - 1 for chain in chains]
    text = f"About {rig.words(x)}, the relative degree of {listed(outputs)} is {listed(degrees)}. "
    verdict, values, plots = "none", np.zeros(0, complex), []
    if free.size:
        found = spectrum(Linear(free.T @ a @ free, free, np.eye(1)))
        verdict, values = found["verdict"], found["eigenvalues"]
        plots = [pole_plot(("zeros", values))]
        text += (
            f"Holding that leaves zero dynamics with eigenvalues {roots(values)} 1/s: "
            + {
                "stable": "they are stable, so feedback linearisation of it is safe nearby.",
                "unstable": "they are unstable, so linearising it alone lets the rest fall.",
                "undecided": "they are undecided, as one lies on the imaginary axis.",
            }[verdict]
        )
    else:
        text += "That leaves no zero dynamics: feedback can linearise the whole rig."
    numbers = {"relative_degree": degrees, "decoupling": decoupling, "eigenvalues": values}
    return Result("Zero dynamics", text, "exact", numbers | {"verdict": verdict}, plots)
