"""Admittance, for drives that cannot be back-driven."""

import math

import numpy as np

from controllers._compensation import compensation_share
from controllers._computed_torque import ComputedTorque
from controllers._impedance import LEAST_INERTIA
from controllers._outside import Feeling, sensor_choice
from controllers._spring import Spring, pull
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._model.friction import clip

_USUAL_BANDWIDTH = 0.1  # rad a tick
_MOST_USUAL = 60.0  # rad/s
_SLOWER = 0.25  # of the bandwidth: the integral's corner, and how the travel's end is approached
_MARGIN = 0.02  # of the travel, kept at each end
_TOP_SPEED = 0.8  # of the speed that trips


@compiled
class Admittance(Feeling, ComputedTorque):
    """inertia e'' + damping e' + stiffness e = −τ_outside, for a virtual mass at each joint.

    An inner loop of computed torque, with an integral, makes the joint follow that mass. The mass
    stops short of the joint's limits, and waits for a joint whose motor has run out.
    """

    stiffness: np.ndarray = parameter(
        unit="{tau}/{q}", min=0, doc="The virtual spring to the reference"
    )
    damping: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The virtual damper")
    inertia: np.ndarray | None = parameter(
        None,
        unit="{tau} s^2/{q}",
        min=LEAST_INERTIA,
        doc="The virtual inertia. The default is the rig's own at the start",
    )
    sensor: str | None = sensor_choice()
    bandwidth: float | None = parameter(
        None,
        unit="Hz",
        min=0.01,
        doc="The inner loop's bandwidth. The default is a sixtieth of the loop's rate, up to 9.5 "
        "Hz",
    )
    friction_compensation: float = compensation_share(1.0)

    q_virtual = signal("{q}", per_joint=True)

    def _prepare(self, bench: Bench) -> None:
        super()._prepare(bench)
        n, self._period = len(bench.joint), bench.loop.period
        self._spring, self._own = Spring(n), np.ones(n)
        self._v, self._a, self._integral = np.zeros(n), np.zeros(n), np.zeros(n)

    def _tuned(self) -> None:
        super()._tuned()
        self._spring.choose(self.stiffness, np.inf)
        self._inertia = self._own if self.inertia is None else self.inertia
        usual = min(_USUAL_BANDWIDTH / self._period, _MOST_USUAL)
        self._w = 2 * math.pi * self.bandwidth if self.bandwidth else usual

    def start(self, state: State, reference: Reference, model: Model) -> None:
        super().start(state, reference, model)
        self._spring.settle()
        self._own[:] = np.diag(model.mass(state.q))
        self.q_virtual, self._v[:], self._a[:], self._integral[:] = state.q, state.v, 0.0, 0.0

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        n, w, outside = len(state.q), self._w, self._outside(state, model)
        self._move_the_mass(state, reference, model, outside)
        nu, torque = model._vector(n), model._vector(n)
        for j in range(n):
            error, rate = self.q_virtual[j] - state.q[j], self._v[j] - state.v[j]
            nu[j] = self._a[j] + 2 * w * rate + w * w * (error + self._integral[j])
            torque[j] = -outside[j]
            if model._record.limit[j] == 0:
                self._integral[j] += _SLOWER * w * error * state.dt
            else:
                self.q_virtual[j] -= min(w * state.dt, 1.0) * error
                self._v[j] -= min(w * state.dt, 1.0) * rate
        moving = Reference(self.q_virtual, self._v, self._a, reference.torque)
        self._accelerate(state, moving, model, nu, torque)
        return torque

    def _move_the_mass(
        self, state: State, reference: Reference, model: Model, outside: np.ndarray
    ) -> None:
        """Up to now. Its next acceleration is by the trapezoid rule, which is always stable."""
        q, v, h, spring = self.q_virtual, self._v, self._period, model._vector(len(state.q))
        for j in range(len(q)):
            passed = min(state.dt, h)  # the acceleration was chosen for one period
            q[j] += state.dt * v[j] + passed * (state.dt - 0.5 * passed) * self._a[j]
            v[j] += passed * self._a[j]
            spring[j] = reference.q[j] - q[j]
        pull(model._record, self._spring, spring)
        for j in range(len(q)):
            p, stiffness = model._record.model.joint[j], self._spring.stiffness[j]
            damping = self.damping[j] + 0.5 * h * stiffness
            force = outside[j] + spring[j] + damping * (reference.v[j] - v[j])
            then = v[j] + h * (reference.a[j] + force / (self._inertia[j] + 0.5 * h * damping))
            if p.highest < np.inf:
                margin, rate = _MARGIN * (p.highest - p.lowest), _SLOWER * self._w
                low, high = p.lowest + margin - q[j], p.highest - margin - q[j]
                then = clip(then, min(rate * low, 0.0), max(rate * high, 0.0))
            self._a[j] = (
                clip(then, -_TOP_SPEED * p.trip_speed, _TOP_SPEED * p.trip_speed) - v[j]
            ) / h
