"""Partial feedback linearisation: one motor sets one joint's acceleration (Spong, 1994)."""

import numpy as np

from controllers._built_in import BuiltIn
from controllers._compensation import compensate, compensation_share
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._file.tree import MOST_JOINTS
from rig._jit import allocating
from rig._model.dynamics import forward_dynamics
from rig._model.friction import dry_level, sign, viscous
from rig._model.mechanism import solve
from rig._safety.faults import Trip
from rig._safety.supervisor import trip

Array = np.ndarray


@allocating
def _response(state: State, model: Model, j: int) -> Array:
    """Column j of M⁻¹: each joint's acceleration for a unit torque at joint j."""
    model.coriolis(state.q, state.v)  # so that the model's terms are those of this state
    m, column = model._record.model, model._vector(len(state.q))
    column[j] = 1.0
    solve(m, model._record.terms, column, m.every, column)
    return column


@allocating
def accelerate(
    state: State,
    reference: Reference,
    model: Model,
    motor: int,
    j: int,
    wanted: float,
    friction: float,
) -> Array:
    """The torques with which the one motor gives joint `j` this acceleration."""
    m, effect = model._record.model, _response(state, model, motor)
    drift, torque = model._vector(m.n), model._vector(m.n)
    for k in range(m.n):
        if k != motor:  # whose own friction is cancelled below
            dry = sign(state.v[k]) * dry_level(m.joint[k], state.v[k])
            drift[k] = -friction * (viscous(m, model._record.terms, state.v, k) + dry)
    forward_dynamics(m, model._record.terms, drift, drift)
    tau = (wanted - drift[j]) / effect[j]
    torque[motor] = compensate(state, reference, model, motor, tau, tau, friction)
    return torque


def require_one_motor(bench: Bench, law: str) -> int:
    """The motor's joint, from 0."""
    motors = [j for j, joint in enumerate(bench.joint) if joint.motor]
    if len(motors) != 1:
        problem = f"{law} is for a rig with one motor, not {len(motors)}. Choose another law."
        raise bench._error("controller.kind", problem)
    return motors[0]


@compiled
class PartialFeedbackLinearising(BuiltIn):
    """Makes one joint's error obey e'' + kd e' + kp e = 0, and leaves the others to themselves.

    The joint is the motor's own (collocated) or a passive one (non-collocated). The motor reaches
    a passive joint only through M⁻¹, so the run stops with a fault where that entry vanishes.
    """

    joint: int = parameter(
        0, min=0, max=MOST_JOINTS, doc="The joint to control; 0 is the motor's own"
    )
    kp: float = parameter(unit="1/s^2", min=0, doc="The error's natural frequency, squared")
    kd: float = parameter(unit="1/s", min=0, doc="2 √kp damps the error critically")
    least_decoupling: float = parameter(
        0.05, min=1e-6, max=1, doc="A `decoupling` smaller than this trips the fault `singular`"
    )
    friction_compensation: float = compensation_share(1.0)

    decoupling = signal()

    _tracks = False

    def _prepare(self, bench: Bench) -> None:
        self._bench, self._motor = bench, require_one_motor(bench, "partial-feedback-linearising")

    def _tuned(self) -> None:
        if self.joint > (n := len(self._bench.joint)):
            problem = f"is {self.joint}, but the rig has {n}. Give at most {n}."
            raise self._bench._error("controller.joint", problem)
        self._controlled = self.joint - 1 if self.joint else self._motor

    def step(self, state: State, reference: Reference, model: Model) -> Array:
        j, motor, last = self._controlled, self._motor, self.decoupling
        # Scaled by M⁻¹'s diagonal, the decoupling term has no unit, and lies between −1 and 1.
        effect, own = _response(state, model, motor), _response(state, model, j)
        self.decoupling = effect[j] / np.sqrt(effect[motor] * own[j])
        size = 0.0 if self.decoupling * last < 0 else abs(self.decoupling)
        if size < self.least_decoupling:
            trip(model._record.latch, Trip.SINGULAR.value, j, size, self.least_decoupling)
            return model._vector(len(state.q))
        error, rate = reference.q[j] - state.q[j], reference.v[j] - state.v[j]
        wanted = reference.a[j] + self.kd * rate + self.kp * error
        return accelerate(state, reference, model, motor, j, wanted, self.friction_compensation)
