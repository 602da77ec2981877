"""The linear-quadratic regulator."""

import numpy as np

from controllers._compensation import compensation_share
from controllers._regulator import Regulator, regulate
from rig._jit import kernel

Array = np.ndarray


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    regulate(tick[0], model[0], gains, gains[2, 0])


class Lqr(Regulator):
    """τ = τ_ref − K e, with K optimal for the model's linearisation where the reference ends."""

    friction_compensation: float = compensation_share(0.0)

    _law = _law

    def _gains(self) -> np.ndarray:
        k, _ = self._design(*self._at_goal)
        return np.vstack([k, np.full(4, self.friction_compensation)])
