"""PID on each joint."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from rig._control.controller import Compiled, by_joint, signal
from rig._file.parameters import parameter
from rig._jit import kernel
from rig._model.friction import clip

Array = np.ndarray


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    kp, ki, kd, friction = gains[0], gains[1], gains[2], gains[3, 0]
    for j in range(int(m.n)):
        joint = s.joint[j]
        error = joint.q_ref - joint.q
        pd = kp[j] * error + kd[j] * (joint.v_ref - joint.v)
        # The shared supply and the guard cut a request too, and show only in what was sent.
        short = joint.tau_request + joint.handover - joint.tau_sent
        if short * error <= 0:
            # It may grow until the output meets the limit, and no further.
            low, high = min(joint.tau_min - pd, memory[j]), max(joint.tau_max - pd, memory[j])
            memory[j] = clip(memory[j] + ki[j] * error * s.dt, low, high)
        joint.request = compensate(s, m, j, pd + memory[j], pd, friction)
        signals[j] = memory[j]


class Pid(Compiled):
    """τ = kp e + ki ∫e + kd e'. The integral is kept as a torque, so tuning ki gives no kick."""

    kp: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="Proportional gain")
    ki: np.ndarray = parameter(0.0, unit="{tau}/{q}/s", min=0, doc="Integral gain")
    kd: np.ndarray = parameter(0.0, unit="{tau} s/{q}", min=0, doc="Derivative gain")
    friction_compensation: float = compensation_share(0.0)

    integral = signal("{tau}", per_joint=True)

    _law = _law
    _memory = 2

    def _gains(self) -> np.ndarray:
        return by_joint(self.kp, self.ki, self.kd, self.friction_compensation)
