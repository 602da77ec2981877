"""Open-loop torque."""

import numpy as np

from controllers._built_in import BuiltIn
from rig._control.controller import Reference, State, compiled
from rig._control.model import Model
from rig._file.parameters import parameter


@compiled
class Torque(BuiltIn):
    """τ = value + reference_gain q_ref + the reference's own torque. Nothing is fed back."""

    value: np.ndarray = parameter(0.0, unit="{tau}", doc="A constant torque")
    reference_gain: np.ndarray = parameter(
        0.0, unit="{tau}/{q}", doc="Adds the reference's position times this"
    )

    _tracks = _goes_to_reference = False

    def step(self, state: State, reference: Reference, model: Model) -> np.ndarray:
        return self._wanted(reference, model)

    def _wanted(self, reference: Reference, model: Model) -> np.ndarray:
        torque = model._vector(len(reference.q))
        for j in range(len(torque)):
            torque[j] = (
                self.value[j] + self.reference_gain[j] * reference.q[j] + reference.torque[j]
            )
        return torque
