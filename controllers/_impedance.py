"""Impedance in joint space."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._computed_torque import ComputedTorque
from controllers._joint_spring import JointSpring
from controllers._outside import Feeling, sensor_choice
from controllers._saturation import Saturation, reachable_postures, saturation_choice
from controllers._spring import pull
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.bench import Bench
from rig._file.parameters import parameter
from rig._model import along
from rig._model.parameters import describe

LEAST_INERTIA = 1e-9
_LIGHTEST_ROTOR = 0.1  # of its own inertia, on an elastic drive


@compiled
class Impedance(Feeling, ComputedTorque, JointSpring):
    """inertia e'' + damping e' + stiffness e = −τ_outside (Hogan, 1985).

    With the rig's own inertia that takes only τ = g + stiffness e + damping e'. Any other takes
    the torque from outside, or on an elastic drive the torque in its spring.
    """

    stiffness: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="The spring to the reference")
    damping: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The damper to the reference")
    inertia: np.ndarray | None = parameter(
        None,
        unit="{tau} s^2/{q}",
        min=LEAST_INERTIA,
        doc="The inertia to render. The default is the rig's own",
    )
    sensor: str | None = sensor_choice()
    friction_compensation: float = compensation_share(0.0)
    saturation: Saturation = saturation_choice()
    spring_limit: np.ndarray | None = parameter(
        None,
        unit="{tau}",
        min=0,
        doc="With keep-damping, the most that the spring pulls. The default suits the motor",
    )

    storage = signal("J")

    spring_gains = "stiffness", "damping"

    def _prepare(self, bench: Bench) -> None:
        super()._prepare(bench)
        m = describe(bench)
        mass = along.terms(m, reachable_postures(bench, m)).mass.max(axis=0)
        self._links = np.diag(mass) - self._rotor
        if self.inertia is not None and bench.driver.on_board:
            problem = "takes more than a spring and a damper, which is all that the device closes."
            raise bench._error("controller.inertia", f"{problem} Remove it, or driver.on_board.")
        if self.inertia is None or not self._elastic:
            return
        if not self._both.all():
            problem = "needs an encoder on each side of every drive's spring, if any is elastic."
            raise bench._error("controller.inertia", f"{problem} Add a [[sensor]], or remove it.")
        least = self._links + _LIGHTEST_ROTOR * self._rotor
        for j in np.flatnonzero(self.inertia < least):
            problem = f"cannot passively hide the link beyond joint {j + 1}'s spring."
            raise bench._error("controller.inertia", f"{problem} Make it over {least[j]:.3g}.")

    def _tuned(self) -> None:
        super()._tuned()
        self._inertia = np.zeros(len(self._links)) if self.inertia is None else self.inertia
        self._shapes_inertia = self.inertia is not None and not self._elastic
        self._torque_gain[:] = 0.0
        if self.inertia is not None and self._both.all():
            felt = np.maximum(self.inertia - self._links, _LIGHTEST_ROTOR * self._rotor)
            self._torque_gain[:] = self._rotor / felt - 1

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        if not self._shapes_inertia:
            torque, self.storage = self._spring_and_damper(state, reference, model, self.damping)
            return torque
        n = len(state.q)
        spring, nu, torque = model._vector(n), model._vector(n), model._vector(n)
        for j in range(n):
            spring[j] = reference.q[j] - state.q[j]
        self.storage = pull(model._record, self._spring, spring)
        outside = self._outside(state, model)
        for j in range(n):
            force = spring[j] + self.damping[j] * (reference.v[j] - state.v[j]) + outside[j]
            nu[j], torque[j] = reference.a[j] + force / self._inertia[j], -outside[j]
            self.storage += 0.5 * self._inertia[j] * state.v[j] ** 2
        self._accelerate(state, reference, model, nu, torque)
        return torque
