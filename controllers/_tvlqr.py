"""Time-varying LQR along the reference."""

import numpy as np

from controllers._schedule import Scheduled, U, off_the_plan, row_at, track
from rig._jit import kernel

Array = np.ndarray


@kernel
def _law(tick: Array, model: Array, gains: Array, memory: Array, signals: Array) -> None:
    s, m = tick[0], model[0]
    if not off_the_plan(s, m, gains, signals):
        row = gains[row_at(s, gains, 0.0)]
        track(s, m, row, row[U], row[U + 1])


class Tvlqr(Scheduled):
    """τ = τ_ref − K(t) e, with K from the Riccati equation of the model along the reference.

    After the reference's end, it is the LQR for the posture there.
    """

    _law = _law

    def _gains(self) -> np.ndarray:
        return self._schedule()
