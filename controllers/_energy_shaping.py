"""Swing-up by energy shaping (Åström and Furuta, 2000), with an LQR catch."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._partial_feedback_linearising import accelerate, motor_joint, require_one_motor
from controllers._regulator import Regulator, ask, deviation, dot, reference, regulate, state
from rig._control.controller import signal
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._jit import jitable, kernel
from rig._model.friction import clip
from rig._model.mechanisms import terms
from rig._model.record import Rec

Array = np.ndarray
_SURE_SPEED = 0.5  # rad/s: from here the pump takes its direction wholly from the swing
_NUDGE_TIME = 0.15  # s of the first push, from rest
_BRAKING = 0.3  # of the motor's torque: what it counts on to stop within its travel
_TRAVEL = 0.85  # the share of the travel that it uses


@jitable
def _energy(m: Rec, j: int, q: float, v: float, other: float) -> float:
    """Of the swinging joint `j`, were the other one locked at `other`."""
    parts = terms(m, q, other, 0.0, 0.0) if j == 0 else terms(m, other, q, 0.0, 0.0)
    return 0.5 * (parts[0] if j == 0 else parts[2]) * v * v + parts[7]


@jitable
def _brake(p: Rec, joint: Rec, inertia: float) -> float:
    """The acceleration that stops a joint before the end of its travel, or 0 if there is time."""
    if joint.v == 0 or p.highest == np.inf:
        return 0.0
    end, torque = (p.highest, joint.tau_min) if joint.v > 0 else (p.lowest, joint.tau_max)
    braking = _BRAKING * torque / inertia
    stop = joint.q - joint.q_ref - 0.5 * joint.v**2 / braking
    late = joint.v * (stop - _TRAVEL * (end - joint.q_ref)) > 0
    return 1.5 * braking if late and abs(braking) < np.inf else 0.0


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    pump, gain, kp, kd = gains[2]
    catch, fall, friction, depth = gains[3]
    motor = motor_joint(m)
    j = 0 if m.n == 1 else 1 - motor
    swing, base = s.joint[j], s.joint[1 - j]
    e = deviation(m, state(s), reference(s))
    top = _energy(m, j, swing.q_ref, 0.0, base.q_ref)
    lack = (top - _energy(m, j, swing.q, swing.v, base.q_ref)) / depth

    # It catches where LQR's first torque is within reach, and lets go only once it has fallen.
    wanted = -dot(gains[motor], e)
    within = s.joint[motor].tau_min <= wanted <= s.joint[motor].tau_max
    memory[0] = abs(e[j]) < max(fall, catch) if memory[0] else abs(e[j]) < catch and within
    brake = _brake(m.joint[motor], base, s.m22 if motor else s.m11) if m.n == 2 else 0.0
    if brake:  # better to drop the pole than to chase it off the rail
        memory[0] = False
    signals[0], signals[1] = memory[0], lack * depth
    if memory[0]:
        regulate(s, m, gains, friction)
        return

    # Hanging at rest is an equilibrium of this law too, so it needs a first push.
    if lack > 0.999 and abs(swing.v) < 0.1 * _SURE_SPEED and memory[1] < -_NUDGE_TIME:
        memory[1] = _NUDGE_TIME
    memory[1] -= s.dt
    way = 1.0 if memory[1] > 0 else clip(swing.v / _SURE_SPEED, -1.0, 1.0)
    if m.n == 1:
        most = max(s.joint[0].tau_max, -s.joint[0].tau_min)
        effort = min(pump * s.m11, most)
        ask(s, m, effort * clip(gain * lack, -1.0, 1.0) * way, 0.0, friction)
        return
    # The base's acceleration a puts the power −M12 a v into the swing.
    lever = -s.m12 / gains[4, 0]
    push = pump * clip(gain * lack * way * lever, -1.0, 1.0)
    push -= kp * e[motor] + kd * e[2 + motor]
    accelerate(s, m, motor, brake if brake else push, friction)


class EnergyShaping(Regulator):
    """Pumps the swinging joint's energy to that of the reference posture, and catches it there.

    A pendulum's motor pumps directly. With two joints, the motor's joint is accelerated by partial
    feedback linearisation, and kp and kd keep it near its reference. After a fall it starts again.
    """

    pump_acceleration: float = parameter(min=0, doc="The most that pumping asks, in rad/s² or m/s²")
    energy_gain: float = parameter(10.0, min=0, doc="It eases off within 1/this of the climb")
    kp: float = parameter(
        0.0, unit="1/s^2", min=0, doc="Centres the motor's joint, if not the pole"
    )
    kd: float = parameter(0.0, unit="1/s", min=0, doc="Damps it")
    catch_angle: float = parameter(
        0.3, unit="rad", min=0, max=np.pi, doc="LQR takes over within it"
    )
    fall_angle: float = parameter(
        0.8, unit="rad", min=0, max=np.pi, doc="Beyond it, swing up again"
    )
    friction_compensation: float = compensation_share(1.0)

    balancing = signal()  # 1 while LQR is in charge
    energy_lack = signal("J")

    _law = _law
    _memory = 2  # whether it balances, and the time left of the first push
    _tracks = False

    def _prepare(self, bench: Bench) -> None:
        motor = require_one_motor(bench)
        super()._prepare(bench)
        m = self._m
        j = 0 if self._n == 1 else 1 - motor
        goal, other = self._goal[j], self._goal[1 - j] if self._n == 2 else 0.0
        turn = goal + np.linspace(0, 2 * np.pi, 73)
        self._depth = _energy(m, j, goal, 0.0, other) - np.min(_energy(m, j, turn, 0.0, other))
        if bench.sliding[j] or self._depth <= 1e-9:
            problem = 'is no higher than hanging, so there is nothing to swing up. Try "180 deg".'
            raise bench._error("reference.position", problem)
        q1, q2 = (turn, other) if j == 0 else (other, turn)
        self._lever = np.max(np.abs(terms(m, q1, q2, 0.0, 0.0)[1]))

    def _gains(self) -> np.ndarray:
        k, _ = self._design(*self._at_goal)
        pump = self.pump_acceleration, self.energy_gain, self.kp, self.kd
        catch = self.catch_angle, self.fall_angle, self.friction_compensation, self._depth
        return np.vstack([k, pump, catch, np.full(4, self._lever)])
