"""Open-loop voltage."""

import numpy as np

from controllers._built_in import BuiltIn
from rig._control.controller import Reference, State, compiled
from rig._control.model import Model
from rig._file.parameters import parameter


@compiled
class Voltage(BuiltIn):
    """V = value + reference_gain q_ref. It runs even while the motor's constants are unknown."""

    value: np.ndarray = parameter(0.0, unit="V", doc="A constant voltage")
    reference_gain: np.ndarray = parameter(
        0.0, unit="V/{q}", doc="Adds the reference's position times this"
    )

    _output = "voltage"
    _tracks = _goes_to_reference = False

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        volts = model._vector(len(state.q))
        for j in range(len(volts)):
            volts[j] = self.value[j] + self.reference_gain[j] * reference.q[j]
        return volts
