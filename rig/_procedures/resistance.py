"""Voltage steps with the shaft held: resistance and inductance."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft

# Reversals cross the backlash. Steps of the same size on one flank show all but that.
_PATTERN = (0.3, 0.9, 0.3, -0.3, 0.3, -0.3, -0.9, -0.3, 0.3, -0.3)
_DWELL, _LONGEST_DWELL = 0.2, 0.6  # s


class Resistance(Procedure):
    moves = "The motor pushes against the clamp in small steps, both ways."
    held = True
    gives: ClassVar = {"resistance": "ohm", "inductance": "H", "dead_band": "V"}

    effort: float = parameter(
        0.5, min=0.02, max=1, doc="The effort to use, as a fraction of the most that is allowed"
    )
    steps: int = parameter(160, min=20, max=10_000, doc="How many voltage steps to apply")

    def _check(self) -> None:
        super()._check()
        if self._evidence.mode != "voltage":
            self.skip("the drive sets the current itself, which hides the winding.")
        if not self._evidence.channel("current_measured"):
            self.skip("the driver measures no current.")

    def drive(self, shaft: Shaft) -> Motion:
        most = yield from self._evidence.ramp(shaft, self.effort)
        # Uneven steps, so that the current sensor's counts average out.
        dither = np.random.default_rng(0).uniform(-0.1, 0.1, self.steps)
        shares = np.resize(_PATTERN, self.steps) + dither
        dwell, rough = _DWELL, self._evidence.rough
        if rough and self._evidence.ratio != 1:  # a heavy rotor is slow to cross, and bounces
            dwell = min(max(4 * rough.inertia / max(rough.damping, 1e-9), dwell), _LONGEST_DWELL)
        dwell = shaft._dt * max(round(dwell / shaft._dt), 20)
        for k, share in enumerate(shares.tolist()):
            shaft.phase = k + 1
            yield from shaft.apply(share * most, dwell)

    def analyse(self, run: Run) -> Mapping[str, Any]:
        steps = self._evidence.steps
        if steps is None:
            self.skip("the current did not follow the voltage. Check the leads and the sensor.")
        resistance, dead_band = steps.resistance.widened(2e-4), steps.dead_band
        results = {"resistance": resistance, "dead_band": dead_band}
        if steps.lag:
            results["inductance"] = resistance.times(steps.lag).widened(0.03)
        else:
            self.note(
                f"{1 / steps.period:g} Hz cannot resolve the inductance: the current settles "
                f"within a tick, so it is below about {500 * resistance.value * steps.period:.2g} "
                "mH. Raise loop.rate to measure it."
            )
        volts = np.linspace(steps.volts.min(), steps.volts.max(), 101)
        line = np.sign(volts) * np.maximum(np.abs(volts) - dead_band.value, 0) / resistance.value
        series = {"measured": (steps.volts, steps.amperes), "fitted": (volts, line)}
        self._draw(
            "Settled current", "voltage (V)", "current (A)", series, points=("measured",), rank=1
        )
        rise = np.r_[0, 1 - steps.shape[:12, 0]]
        series = {"measured": (1e3 * steps.period * np.arange(len(rise)), rise)}
        self._draw("Mean rise after a step", "time (ms)", "share", series, points=("measured",))
        return results
