"""Impedance at the tip."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from controllers._computed_torque import ComputedTorque
from controllers._elastic import Collocated
from controllers._impedance import LEAST_INERTIA
from controllers._outside import Feeling, sensor_choice
from controllers._saturation import (
    Saturation,
    ease,
    reachable_postures,
    saturation_choice,
    spring_limits,
)
from controllers._spring import Spring, pull
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter, vector
from rig._jit import allocating, jitable
from rig._model import along
from rig._model.mechanism import Terms, momentum, solve
from rig._model.parameters import Parameters, describe
from rig._safety.limits import feasible_share

Array = np.ndarray
_NEAR_SINGULAR = 0.01  # of the tip's total mobility
_SHARP = 8  # passes of `_unfelt`, after which nothing is left of what the tip feels plainly
_INSTANT = 1e-7  # s, over which the Jacobian's rate is taken
_AXES = "along x and y, and for a URDF z"


@compiled
class TaskImpedance(Feeling, ComputedTorque, Collocated):
    """inertia e'' + damping e' + stiffness e = −force from outside, with e the tip's error.

    With the rig's own inertia that takes only τ = g + Jᵀ(stiffness e + damping e'). J is never
    inverted, so the torque stays bounded at a singular posture. There, and anywhere on a redundant
    chain, the joints can move without the tip. That self-motion has a damper and a spring too.
    """

    stiffness: np.ndarray = vector("space", unit="N/m", min=0, doc=f"The spring, {_AXES}")
    damping: np.ndarray = vector("space", unit="N s/m", min=0, doc=f"The damper, {_AXES}")
    inertia: np.ndarray | None = vector(
        "space",
        None,
        unit="kg",
        min=LEAST_INERTIA,
        doc="The tip's mass to render, along each axis. The default is the rig's own",
    )
    sensor: str | None = sensor_choice()
    self_motion_damping: float = parameter(
        10.0, unit="1/s", min=0, doc="Damps motion that leaves the tip still"
    )
    self_motion_stiffness: float = parameter(
        0.0, unit="1/s^2", min=0, doc="Draws that motion back to the reference's posture"
    )
    friction_compensation: float = compensation_share(0.0)
    saturation: Saturation = saturation_choice()
    spring_limit: np.ndarray | None = vector(
        "space",
        None,
        unit="N",
        min=0,
        doc="With keep-damping, the most that the spring pulls. The default suits the motor",
    )

    tip_x = signal("m")
    tip_y = signal("m")
    storage = signal("J")

    def _prepare(self, bench: Bench) -> None:
        super()._prepare(bench)
        m = describe(bench)
        self._heavy, self._chosen, self._spring = Terms(m.n), Terms(m.n), Spring(m.n)
        levers = abs(along.tip(m, reachable_postures(bench, m))[1]).sum(axis=1).max(axis=0)
        if not levers.any():
            raise bench._error("joint.1.length", "is 0, so there is no tip to control. Give it.")
        self._usual_limit = (spring_limits(bench, m)[levers > 0] / levers[levers > 0]).min()
        if self.inertia is not None and self._elastic:
            problem = "cannot be rendered at the tip through elastic drives."
            raise bench._error("controller.inertia", f'{problem} Remove it, or use "impedance".')

    def _tuned(self) -> None:
        super()._tuned()
        self._keeps_damping = self.saturation == "keep-damping"
        limit = self._usual_limit if self.spring_limit is None else self.spring_limit
        self._spring.choose(self.stiffness, limit if self._keeps_damping else np.inf)
        self._shapes_inertia = self.inertia is not None and not self._elastic
        self._inertia = 0 * self.stiffness if self.inertia is None else self.inertia

    def start(self, state: State, reference: Reference, model: Model) -> None:
        super().start(state, reference, model)
        self._spring.settle()

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        record, n = model._record, len(state.q)
        q, v = self._from_the_rotors(state, model)
        force, moving = model.tip(reference.q), model.jacobian(reference.q)
        tip, jacobian = model.tip(q), model.jacobian(q)
        self.tip_x, self.tip_y = tip[0], tip[1]
        for k in range(len(tip)):
            force[k] -= tip[k]
        self.storage = pull(record, self._spring, force) + self._in_the_rig(model, q, v)
        gravity = model.gravity(q)
        _weigh_down(record.model, record.terms, jacobian, self._heavy, model._vector(n))
        spring, damper = model._vector(n), model._vector(n)
        for j in range(n):
            spring[j] = self.self_motion_stiffness * (reference.q[j] - q[j])
            damper[j] = self.self_motion_damping * (reference.v[j] - v[j])
        for part, passes in ((spring, _SHARP), (damper, _SHARP if self._shapes_inertia else 1)):
            _unfelt(record.model, record.terms, self._heavy, part, passes, model._vector(n))
        for k in range(len(tip)):
            rate = _dot(moving[k], reference.v) - _dot(jacobian[k], v)
            for j in range(n):
                spring[j] += jacobian[k, j] * force[k]
                damper[j] += jacobian[k, j] * self.damping[k] * rate
        if self._shapes_inertia:
            return self._with_inertia(state, reference, model, jacobian, spring, damper)
        return self._within_limits(state, reference, model, gravity, spring, damper)

    def _within_limits(
        self,
        state: State,
        reference: Reference,
        model: Model,
        torque: Array,
        spring: Array,
        rest: Array,
    ) -> Array:
        """Gravity comes first, and with keep-damping the spring. The rest keeps its direction."""
        record, first = model._record, 1.0 if self._keeps_damping else 0.0
        for j in range(len(torque)):
            torque[j] += first * spring[j]
            rest[j] += (1 - first) * spring[j]
        share = feasible_share(record.model, record.limits, record.rotor_v, torque, rest)
        share = 1 - ease(record, torque) * (1 - share)
        for j in range(len(torque)):
            total, push = torque[j] + share * rest[j], rest[j] + first * spring[j]
            torque[j] = compensate(
                state, reference, model, j, total, push, self.friction_compensation
            )
        return torque

    def _with_inertia(
        self,
        state: State,
        reference: Reference,
        model: Model,
        jacobian: Array,
        nu: Array,
        damper: Array,
    ) -> Array:
        """The joints move as if their mass matrix were Jᵀ inertia J, plus self-motion's own.

        `nu` comes as the spring's torque.
        """
        m, terms, chosen, n = model._record.model, model._record.terms, self._chosen, len(nu)
        torque, work = self._outside(state, model), model._vector(n)
        turning = _turning(model, state.q, state.v)
        wanted, moving = _turning(model, reference.q, reference.v), model.jacobian(reference.q)
        for j in range(n):
            column = chosen.mass[j, :n]
            for i in range(n):
                column[i] = 1.0 if i == j else 0.0
            _unfelt(m, terms, self._heavy, column, _SHARP, work)
            nu[j] += damper[j] + torque[j] + _dot(column, reference.a)
            for k in range(len(jacobian)):
                weight = self._inertia[k] * jacobian[k, j]
                nu[j] += weight * (_dot(moving[k], reference.a) + wanted[k] - turning[k])
                for i in range(n):
                    column[i] += weight * jacobian[k, i]
            torque[j] = -torque[j]
            self.storage += (
                0.5 * state.v[j] * (_dot(column, state.v) - momentum(m, terms, state.v, j))
            )
        solve(m, chosen, nu, m.every, nu)
        self._accelerate(state, reference, model, nu, torque)
        return torque


@jitable
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@allocating
def _turning(model: Model, q: Array, v: Array) -> Array:
    """J' v: the tip's acceleration while the joints keep their speeds."""
    soon = model._vector(len(q))
    for j in range(len(q)):
        soon[j] = q[j] + _INSTANT * v[j]
    before, after, out = model.jacobian(q), model.jacobian(soon), model._vector(3)
    for k in range(len(before)):
        out[k] = (_dot(after[k], v) - _dot(before[k], v)) / _INSTANT
    return out


@jitable
def _weigh_down(m: Parameters, terms: Terms, jacobian: Array, heavy: Terms, work: Array) -> None:
    """heavy = M + JᵀJ / ε: the rig with a great mass at its tip."""
    mobility = 0.0
    for k in range(len(jacobian)):
        solve(m, terms, jacobian[k], m.every, work)
        mobility += _dot(jacobian[k], work)
    for j in range(m.n):
        for i in range(m.n):
            heavy.mass[j, i] = terms.mass[j, i]
            for k in range(len(jacobian) if mobility > 0 else 0):
                heavy.mass[j, i] += jacobian[k, j] * jacobian[k, i] / (_NEAR_SINGULAR * mobility)


@jitable
def _unfelt(m: Parameters, terms: Terms, heavy: Terms, x: Array, passes: int, work: Array) -> None:
    """Turn a motion into the momentum of whatever part of it the tip cannot feel.

    That is M (heavy⁻¹ M)^passes x. Weighted by M, it does not depend on the joints' units.
    """
    for left in range(passes, -1, -1):
        for j in range(m.n):
            work[j] = momentum(m, terms, x, j)
        if left:
            solve(m, heavy, work, m.every, x)
    for j in range(m.n):
        x[j] = work[j]
