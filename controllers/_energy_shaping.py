"""Swing-up by energy shaping (Åström and Furuta, 2000), with an LQR catch."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from controllers._partial_feedback_linearising import accelerate, require_one_motor
from controllers._regulator import Regulator, deviation, dot, feedback
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import jitable
from rig._model import along
from rig._model.friction import clip
from rig._model.parameters import JointParameters

Array = np.ndarray
_SURE_SPEED = 0.5  # rad/s: from here the pump takes its direction wholly from the swing
_NUDGE_TIME = 0.15  # s of the first push, from rest
_BRAKING = 0.3  # of the motor's torque: what it counts on to stop within its travel
_TRAVEL = 0.85  # the share of the travel that it uses


@jitable
def _brake(p: JointParameters, state: State, j: int, centre: float, inertia: float) -> float:
    """The acceleration that stops joint j before the end of its travel, or 0 if there is time."""
    v = state.v[j]
    if v == 0 or p.highest == np.inf:
        return 0.0
    end, torque = (p.highest, state.torque_min[j]) if v > 0 else (p.lowest, state.torque_max[j])
    braking = _BRAKING * torque / inertia
    stop = state.q[j] - centre - 0.5 * v**2 / braking
    late = v * (stop - _TRAVEL * (end - centre)) > 0
    return 1.5 * braking if late and abs(braking) < np.inf else 0.0


@compiled
class EnergyShaping(Regulator):
    """Pumps the swinging joint's energy to that of the reference posture, and catches it there.

    A pendulum's motor pumps directly. With two joints, the motor's joint is accelerated by partial
    feedback linearisation, and kp and kd keep it near its reference. After a fall it starts again.
    """

    pump_acceleration: float = parameter(min=0, doc="The most that pumping asks, in rad/s² or m/s²")
    energy_gain: float = parameter(
        10.0,
        min=0,
        doc="Pumping eases off once the missing energy is under 1 / this of the whole climb",
    )
    kp: float = parameter(
        0.0,
        unit="1/s^2",
        min=0,
        doc="The gain that keeps the cart, arm or wheel near its reference",
    )
    kd: float = parameter(0.0, unit="1/s", min=0, doc="The damping of that motion")
    catch_angle: float = parameter(
        0.3, unit="rad", min=0, max=np.pi, doc="LQR takes over within this angle of the goal"
    )
    fall_angle: float = parameter(
        0.8, unit="rad", min=0, max=np.pi, doc="Beyond this angle, the swing-up starts again"
    )
    friction_compensation: float = compensation_share(1.0)

    balancing = signal()  # 1 while LQR is in charge
    energy_lack = signal("J")

    _tracks = False
    _nudge = 0.0  # s left of the first push

    def _prepare(self, bench: Bench) -> None:
        n, self._motor = len(bench.joint), require_one_motor(bench, "energy-shaping")
        if n > 2:
            raise bench._error(
                "controller.kind",
                f"energy-shaping swings up one link, but this rig has {n - 1} passive joints. "
                'Make a plan with `rig plan`, and follow it with "tvlqr".',
            )
        super()._prepare(bench)
        self._pole = pole = n - 1 - self._motor
        turn = along.terms(
            self._m, self._goal + np.outer(np.linspace(0, 2 * np.pi, 73), np.eye(n)[pole])
        )
        self._climb = turn.potential[0] - turn.potential.min()  # J
        self._most_coupling = abs(turn.mass[:, pole, self._motor]).max()
        if bench.sliding[pole] or self._climb <= 1e-9:
            problem = 'is no higher than hanging, so there is nothing to swing up. Try "180 deg".'
            raise bench._error("reference.position", problem)

    def _tuned(self) -> None:
        self._k, _ = self._design(*self._at_goal)

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self._nudge = 0.0

    def step(self, state: State, reference: Reference, model: Model) -> Array:
        pole, motor, n, friction = self._pole, self._motor, len(state.q), self.friction_compensation
        e, mass = deviation(state, model, reference.q, reference.v), model.mass(state.q)
        brake = 0.0
        if pole != motor:
            joint = model._record.model.joint[motor]
            brake = _brake(joint, state, motor, reference.q[motor], mass[motor, motor])
        self.energy_lack = self._lack(state, reference, model)
        # It is better to drop the pole than to chase it off the rail.
        self.balancing = self._balances(state, e) and brake == 0
        if self.balancing:
            tau_ref = self._feedforward(reference, model)
            return feedback(state, reference, model, tau_ref, self._k, e, friction)

        lack = self.energy_lack / self._climb
        way = self._way(state, lack)
        if pole == motor:
            most = max(state.torque_max[0], -state.torque_min[0])
            effort = min(self.pump_acceleration * mass[0, 0], most)
            tau, torque = effort * clip(self.energy_gain * lack, -1.0, 1.0) * way, model._vector(1)
            torque[0] = compensate(state, reference, model, 0, tau, tau, friction)
            return torque
        # The motor's joint, with the acceleration a, puts the power −M12 a v into the swing.
        lever = -mass[pole, motor] / self._most_coupling
        a = self.pump_acceleration * clip(self.energy_gain * lack * way * lever, -1.0, 1.0)
        a -= self.kp * e[motor] + self.kd * e[n + motor]
        return accelerate(state, reference, model, motor, motor, brake if brake else a, friction)

    def _lack(self, state: State, reference: Reference, model: Model) -> float:
        """J that the pole lacks, were the other joint locked at its reference."""
        pole, q = self._pole, model._vector(len(state.q))
        for j in range(len(q)):
            q[j] = state.q[j] if j == pole else reference.q[j]
        energy = 0.5 * model.mass(q)[pole, pole] * state.v[pole] ** 2 + model.potential(q)
        return model.potential(reference.q) - energy

    def _balances(self, state: State, e: Array) -> bool:
        """It catches where LQR's first torque is within reach, and lets go once it has fallen."""
        off, motor = abs(e[self._pole]), self._motor
        if self.balancing:
            return off < max(self.fall_angle, self.catch_angle)
        tau = -dot(self._k[motor], e, len(e))
        return off < self.catch_angle and state.torque_min[motor] <= tau <= state.torque_max[motor]

    def _way(self, state: State, lack: float) -> float:
        """The swing's direction. Hanging at rest is an equilibrium, so it needs a first push."""
        v = state.v[self._pole]
        if lack > 0.999 and abs(v) < 0.1 * _SURE_SPEED and self._nudge < -_NUDGE_TIME:
            self._nudge = _NUDGE_TIME
        self._nudge -= state.dt
        return 1.0 if self._nudge > 0 else clip(v / _SURE_SPEED, -1.0, 1.0)
