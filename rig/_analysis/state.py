"""A rig at one state: reading the user's values, and the model's matrices there."""

from typing import Any

import numpy as np

from rig._analysis.result import figures
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.units import number
from rig._log.run import Run
from rig._loop.program import knots
from rig._model.friction import drag, dry_level
from rig._model.mechanisms import Terms, terms, tip
from rig._model.parameters import describe
from rig._model.record import JOINTS, Rec
from rig._tick.reference import Q

Array = np.ndarray
Values = Any  # a number for each joint, or one for all; a string carries its unit

COMPLEX_STEP = 1e-30
_LARGEST = 1e9


def require(subject: Any, *kinds: type) -> None:
    if not isinstance(subject, kinds):
        makers = {Bench: "a rig from rig.load", Run: "a run from rig.simulate or rig.read_log"}
        wanted = " or ".join(makers.get(kind, f"a {kind.__name__}") for kind in kinds)
        raise RigError(f"This analysis takes {wanted}, not a {type(subject).__name__}.")


def pair(values: Any) -> Array:
    """With a zero for the idle second joint."""
    return np.append(values, np.zeros(JOINTS))[:JOINTS]


def stack(*rows: Any) -> Array:
    """Rows of which some may be constants."""
    return np.array(np.broadcast_arrays(*rows))


def resistance(m: Rec, v: Array) -> Array:
    """Friction in steady sliding, for any number of states."""
    dry = [np.sign(v[j]) * dry_level(m.joint[j], v[j]) for j in range(JOINTS)]
    return stack(*drag(m, v[0], v[1])) + stack(*dry)


def needed(m: Rec, q: Array, v: Array, a: Array) -> dict[str, Array]:
    """The torque at the joints that a motion takes, by what it is spent on."""
    m11, m12, m22, c1, c2, g1, g2, _ = terms(m, q[0], q[1], v[0], v[1])
    return {
        "inertia": stack(m11 * a[0] + m12 * a[1], m12 * a[0] + m22 * a[1]),
        "gravity": stack(g1, g2, q[0])[:2],
        "velocity": stack(c1, c2, q[0])[:2],
        "friction": resistance(m, v),
    }


class Mechanism:
    """A bench's model, with one value for each joint that it really has."""

    def __init__(self, bench: Bench) -> None:
        require(bench, Bench)
        self.bench, self.m, self.n = bench, describe(bench), len(bench.joint)
        self.joints = range(self.n)
        self.motors = [j for j in self.joints if bench.joint[j].motor]
        # A whole turn of these changes nothing.
        self.turns = [not (bench.sliding[j] or self.m.joint[j].spring) for j in self.joints]

    def unit(self, template: str, j: int) -> str:
        return self.bench._unit(template, j)

    def read(self, values: Values, name: str, unit: str) -> Array:
        """The argument `name` in SI. Left out, it is 0."""
        given = np.ravel(np.array(0.0 if values is None else values, object)).tolist()
        if len(given) not in (1, self.n):
            raise RigError(f"{name}: has {len(given)} values. Give {self.n}, one for each joint.")
        try:
            found = [number(given[j % len(given)], self.unit(unit, j)) for j in self.joints]
        except ValueError as error:
            raise RigError(f"{name}: {error}") from None
        if max(map(abs, found)) > _LARGEST:
            raise RigError(f"{name}: is over {_LARGEST:g}. Check its unit.")
        return np.array(found)

    def posture(self, q: Values) -> Array:
        """Left out, it is where the reference ends, or the centre of its sine."""
        return knots(self.bench)[-1, Q : Q + self.n] if q is None else self.read(q, "q", "{q}")

    def state(self, q: Values, v: Values) -> tuple[Array, Array]:
        return self.posture(q), self.read(v, "v", "{q}/s")

    def torque(self, values: Values) -> Array:
        """The motors' torques at the joints."""
        torque = self.read(values, "torque", "{tau}")
        for j in self.joints:
            if torque[j] and j not in self.motors:
                raise RigError(f"torque: joint {j + 1} has no motor. Give 0 for it.")
        return torque

    def joint(self, number: Any, name: str = "joint") -> int:
        """The index of the joint with this number."""
        if number not in range(1, self.n + 1):
            raise RigError(f"{name}: there is no joint {number}. Give 1{' or 2' * (self.n - 1)}.")
        return int(number) - 1

    def words(self, values: Any, unit: str = "{q}") -> str:
        """As in "(0.1 m, 3.14 rad)"."""
        text = ", ".join(
            f"{figures(round(values[j], 12))} {self.unit(unit, j)}" for j in self.joints
        )
        return text if self.n == 1 else f"({text})"

    def _still(self, q: Array) -> Terms:
        q1, q2 = pair(q)
        return terms(self.m, q1, q2, 0.0, 0.0)

    def mass(self, q: Array) -> Array:
        m11, m12, m22 = self._still(q)[:3]
        return np.array([[m11, m12], [m12, m22]])[: self.n, : self.n]

    def load(self, q: Array) -> Array:
        """The torque that holds a posture against gravity and springs."""
        return np.array(self._still(q)[5 : 5 + self.n])

    def potential(self, q: Array) -> float:
        return float(self._still(q)[7])

    def stiffness(self, q: Array) -> Array:
        steps = 1j * COMPLEX_STEP * np.eye(self.n)
        return np.array([self.load(q + step).imag for step in steps]) / COMPLEX_STEP

    def bias(self, q: Array, v: Array) -> Array:
        """c + g + sliding friction."""
        return np.sum(list(needed(self.m, pair(q), pair(v), pair([])).values()), axis=0)[: self.n]

    def jacobian(self, q: Array) -> Array:
        return np.reshape(tip(self.m, *pair(q))[2:], (2, 2))[:, : self.n]

    def span(self, j: int) -> tuple[float, float]:
        """A joint's travel. Without limits, it is a turn, or a metre each way."""
        half = 1.0 if self.bench.sliding[j] else np.pi
        rest = self.m.joint[j].rest
        return self.bench.joint[j].trips.position or (rest - half, rest + half)

    def postures(self, count: int) -> Array:
        """A grid over the travel, a column a posture. It holds 0 wherever the travel does."""
        axes = [
            np.union1d(np.linspace(low, high, count), np.clip(0.0, low, high))
            for low, high in map(self.span, self.joints)
        ]
        return np.array(np.meshgrid(*axes, *[[0.0]] * (JOINTS - self.n))).reshape(JOINTS, -1)
