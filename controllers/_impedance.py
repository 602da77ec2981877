"""Impedance in joint space."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._passivity import spring_and_damper
from rig._control.controller import Compiled, by_joint, signal
from rig._file.parameters import parameter


class Impedance(Compiled):
    """τ = g + stiffness e + damping e' (Hogan, 1985). A load deflects it by load / stiffness."""

    stiffness: np.ndarray = parameter(unit="{tau}/{q}", min=0, doc="The spring to the reference")
    damping: np.ndarray = parameter(unit="{tau} s/{q}", min=0, doc="The damper beside it")
    friction_compensation: float = compensation_share(0.0)

    storage = signal("J")

    _law = spring_and_damper
    _fully_actuated = True

    def _gains(self) -> np.ndarray:
        return by_joint(self.stiffness, self.damping, self.friction_compensation)
