"""PID on each joint."""

import numpy as np

from controllers._built_in import BuiltIn
from controllers._compensation import compensate, compensation_share
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.parameters import parameter
from rig._model.friction import clip


@compiled
class Pid(BuiltIn):
    """τ = kp e + ki ∫e + kd e'. The integral is kept as a torque, so tuning ki gives no kick."""

    kp: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="Proportional gain")
    ki: np.ndarray = parameter(0.0, unit="{tau}/{q}/s", min=0, doc="Integral gain")
    kd: np.ndarray = parameter(0.0, unit="{tau} s/{q}", min=0, doc="Derivative gain")
    friction_compensation: float = compensation_share(0.0)

    integral = signal("{tau}", per_joint=True)

    spring_gains = "kp", "kd"

    def start(self, state: State, reference: Reference, model: Model) -> None:
        self.integral = np.zeros(len(state.q))

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        torque = model._vector(len(state.q))
        for j in range(len(torque)):
            error, integral = reference.q[j] - state.q[j], self.integral[j]
            pd = self.kp[j] * error + self.kd[j] * (reference.v[j] - state.v[j])
            # The shared supply and the guard cut a request too, and show only in what was sent.
            if model._record.shortfall[j] * error <= 0:
                # It may grow until the output meets the limit, and no further.
                low = min(state.torque_min[j] - pd, integral)
                high = max(state.torque_max[j] - pd, integral)
                self.integral[j] = clip(integral + self.ki[j] * error * state.dt, low, high)
            torque[j] = compensate(
                state, reference, model, j, pd + self.integral[j], pd, self.friction_compensation
            )
        return torque
