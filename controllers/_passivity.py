"""PD with gravity compensation: energy shaping with damping injection."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._joint_spring import JointSpring
from controllers._saturation import Saturation, saturation_choice
from rig._control.controller import Reference, State, compiled, signal
from rig._control.model import Model
from rig._file.parameters import parameter


@compiled
class Passivity(JointSpring):
    """τ = g + kp e + kd e' (Takegaki and Arimoto, 1981).

    Towards a fixed target, the storage ½ vᵀM v + ½ eᵀkp e cannot rise. That holds in saturation
    too, for as long as the motors can still give g + kp e. "keep-damping" bounds kp e so that they
    can.
    """

    kp: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="The shaped energy's stiffness")
    kd: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The damping injected")
    friction_compensation: float = compensation_share(0.0)
    saturation: Saturation = saturation_choice()
    spring_limit: np.ndarray | None = parameter(
        None,
        unit="{tau}",
        min=0,
        doc="With keep-damping, the most that the spring pulls. The default suits the motor",
    )

    storage = signal("J")

    spring_gains = "kp", "kd"

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        torque, self.storage = self._spring_and_damper(state, reference, model, self.kd)
        return torque
