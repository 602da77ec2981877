"""PD with gravity compensation: energy shaping with damping injection."""

import numpy as np

from controllers._compensation import compensate, compensation_share
from rig._control.controller import Compiled, by_joint, signal
from rig._file.parameters import parameter
from rig._jit import kernel

Array = np.ndarray


@kernel
def spring_and_damper(
    tick: Array, model: Array, gains: Array, memory: Array, signals: Array
) -> None:
    s, m = tick[0], model[0]
    stiffness, damping, friction = gains[0], gains[1], gains[2, 0]
    signals[0] = s.energy_kinetic
    for j in range(int(m.n)):
        joint = s.joint[j]
        error = joint.q_ref - joint.q
        pull = stiffness[j] * error + damping[j] * (joint.v_ref - joint.v)
        joint.request = compensate(s, m, j, joint.load + pull, pull, friction)
        signals[0] += 0.5 * stiffness[j] * error * error


class Passivity(Compiled):
    """τ = g + kp e + kd e' (Takegaki and Arimoto, 1981).

    Towards a fixed target, the storage ½ vᵀM v + ½ eᵀkp e cannot rise. That holds in saturation
    too, for as long as the motors can still give g + kp e.
    """

    kp: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="The shaped energy's stiffness")
    kd: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The damping injected")
    friction_compensation: float = compensation_share(0.0)

    storage = signal("J")

    _law = spring_and_damper
    _fully_actuated = True

    def _gains(self) -> np.ndarray:
        return by_joint(self.kp, self.kd, self.friction_compensation)
