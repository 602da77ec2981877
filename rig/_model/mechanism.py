"""The terms of M(q) v' + c(q, v) + g(q) = τ, and the tip, for any tree.

Each shape of tree is traced once. Kernels call its machine code, and so are compiled without it.
Plain Python runs the same trace, on whatever the records hold: see `Record`'s `objects`.
"""

from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from rig._file.tree import MOST_JOINTS, ZERO, Tree
from rig._jit import call, compiled_as, inlined, jitable, pointer
from rig._model import rigid_body
from rig._model.machine_code import address_of
from rig._model.trace import Program
from rig._record import JOINTS, JointMatrix, PerJoint, Record

if TYPE_CHECKING:
    from rig._model.parameters import Parameters

Array = np.ndarray


class Terms(Record):
    mass: JointMatrix
    coriolis: PerJoint  # and centrifugal
    gravity: PerJoint  # with the joints' springs
    viscous: PerJoint  # the coefficient that depends on the position
    potential: float  # J, from 0 at q = 0 but for the springs


class Tip(Record):
    """Both have x, y and z. A planar rig's z is 0."""

    position: Annotated[Array, 3]
    jacobian: Annotated[Array, 3, JOINTS]


def split(tree: Tree) -> tuple[Tree, list[float]]:
    """The tree's shape, with None for each of its values, and those values in order."""
    values: list[float] = []

    def blank(item: Any) -> Any:
        if isinstance(item, float):
            return values.append(item)
        return _rebuilt(item, [blank(x) for x in item]) if isinstance(item, tuple) else item

    return blank(tree), values


def filled(shape: Any, values: Any) -> Tree:
    """What `split` undoes."""
    remaining = iter(values)

    def fill(item: Any) -> Any:
        if item is None:
            return next(remaining)
        return _rebuilt(item, [fill(x) for x in item]) if isinstance(item, tuple) else item

    return fill(shape)


def _rebuilt(like: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    return getattr(type(like), "_make", tuple)(items)


class Traced:
    """The programs of one shape. Their results are placed as in `Terms` and `Tip`."""

    def __init__(self, shape: Tree, size: int) -> None:
        self.shape, self.size, n = shape, size, len(shape.links)
        self.terms = Program(self._terms, size, n, n)
        self.tip = Program(self._tip, size, n)
        self.solve = Program(self._solve, MOST_JOINTS**2, n, n)

    def __reduce__(self) -> tuple[Any, ...]:
        return traced, (self.shape, self.size)

    @cached_property
    def addresses(self) -> tuple[int, int, int]:
        return address_of(self.terms), address_of(self.tip), address_of(self.solve)

    def _terms(self, values: Any, q: Any, v: Any) -> dict[int, Any]:
        tree, n = filled(self.shape, values), len(q)
        rest, out = [0] * n, Terms(n)
        found = {out.slot("potential"): rigid_body.potential(tree, q)}
        for k, unit in enumerate(np.eye(n, dtype=int).tolist()):
            column = rigid_body.joint_torques(tree.links, q, rest, unit, ZERO)
            for i in range(k, n):
                found[i * MOST_JOINTS + k] = found[k * MOST_JOINTS + i] = column[i]
        for name, speeds, gravity in (("coriolis", v, ZERO), ("gravity", rest, tree.gravity)):
            torques = rigid_body.joint_torques(tree.links, q, speeds, rest, gravity)
            found |= dict(enumerate(torques, out.slot(name)))
        return found

    def _tip(self, values: Any, q: Any) -> dict[int, Any]:
        position, jacobian = rigid_body.tip(filled(self.shape, values), q)
        first = Tip(len(q)).slot("jacobian")
        rows = {first + k * MOST_JOINTS + j: x for (k, j), x in np.ndenumerate(jacobian)}
        return dict(enumerate(position)) | rows

    @staticmethod
    def _solve(matrix: Any, force: Any, free: Any) -> dict[int, Any]:
        rows = [matrix[i * MOST_JOINTS :] for i in range(len(force))]
        return dict(enumerate(rigid_body.solve(rows, force, free)))


@cache
def traced(shape: Tree, size: int) -> Traced:
    return Traced(shape, size)


def _store(out: Any, results: dict[int, Any]) -> None:
    for place, value in results.items():
        out[place] = value


@compiled_as(
    lambda m, values, q, v, out: call(
        m.terms_code, (pointer(values), pointer(q), pointer(v), pointer(out.mass))
    )
)
def link_terms(m: "Parameters", values: Any, q: Any, v: Any, out: Terms) -> None:
    """The links alone, if the tree had these `values`."""
    _store(out.flat, m._traced.terms(values, q, v))


@compiled_as(
    lambda m, q, out: call(m.tip_code, (pointer(m.values), pointer(q), pointer(out.position)))
)
def locate_tip(m: "Parameters", q: Any, out: Tip) -> None:
    _store(out.flat, m._traced.tip(m.values, q))


@compiled_as(
    lambda m, terms, force, free, out: call(
        m.solve_code, (pointer(terms.mass), pointer(force), pointer(free), pointer(out))
    )
)
def solve(m: "Parameters", terms: Terms, force: Any, free: Any, out: Any) -> None:
    """out = M⁻¹ force, with the joints whose `free` is 0 held. `m.every` frees them all.

    `out` may be `force`. In compiled code, each is a contiguous array.
    """
    _store(out, m._traced.solve(terms.flat, force, free))


@inlined
def evaluate(m: "Parameters", q: Any, v: Any, out: Terms) -> None:
    """The whole rig: rotors are added to M, and springs to g and the potential energy."""
    link_terms(m, m.values, q, v, out)
    for j in range(m.n):
        joint = m.joint[j]
        out.mass[j, j] = out.mass[j, j] + (joint.rotor + joint.load_inertia)
        if joint.spring != 0:
            stretch = q[j] - joint.rest
            out.gravity[j] = out.gravity[j] + joint.spring * stretch
            out.potential = out.potential + 0.5 * joint.spring * stretch * stretch
    if m.tabled:
        _look_up_viscous(m, q, out)


@jitable
def _look_up_viscous(m: "Parameters", q: Any, out: Terms) -> None:
    for j in range(m.n):
        table = m.viscous_table[j]
        out.viscous[j] = table.base
        for k in range(table.rows):  # a size that symbols and dual numbers can take too
            size = np.sqrt((q[j] - table.position[k]) ** 2 + 1e-24)
            out.viscous[j] = out.viscous[j] + table.bend[k] * size


@inlined
def momentum(m: "Parameters", terms: Terms, v: Any, j: int) -> Any:
    """Row j of M v."""
    total = 0.0
    for k in range(m.n):
        total = total + terms.mass[j, k] * v[k]
    return total


@jitable
def kinetic(m: "Parameters", terms: Terms, v: Any) -> Any:
    total = 0.0
    for j in range(m.n):
        total = total + v[j] * momentum(m, terms, v, j)
    return 0.5 * total
