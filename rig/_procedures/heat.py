"""A heat run with the shaft held: thermal resistance, time constant and continuous current."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned, half_widths

_COPPER = 0.00393  # 1/K, at 20 °C
_HEATING = 0.6  # of the run; the rest cools
_COOLING = 0.35  # of the effort: enough to keep measuring the resistance
_POINTS = 240


class Heat(Procedure):
    moves = "The motor pushes against the clamp for minutes, and gets hot."
    held = True
    gives: ClassVar = {
        "thermal_resistance": "K/W",
        "thermal_time_constant": "s",
        "continuous_current": "A",
    }
    _long = True
    _estimates = frozenset(("continuous_current",))

    duration: float = parameter(
        600.0, unit="s", min=5, max=20_000, doc="How long to heat the motor"
    )
    effort: float = parameter(
        0.4, min=0.02, max=1, doc="The effort to use, as a fraction of the most that is allowed"
    )
    max_temperature: float = parameter(
        80.0,
        unit="degC",
        min=30,
        max=200,
        doc="The test ends at this temperature, unless the motor has a limit of its own",
    )

    def _check(self) -> None:
        super()._check()
        evidence = self._evidence
        assert evidence.motor
        self._ambient = evidence.motor.ambient_temperature
        self._hottest = evidence.motor.max_temperature or self.max_temperature
        self._coefficient = evidence.motor.temperature_coefficient or _COPPER
        self._thermometer = evidence.channel("temperature")
        self._ohmmeter = evidence.mode == "voltage" and evidence.channel("current_measured")
        if not (self._thermometer or self._ohmmeter):
            self.skip("it needs a thermometer, or a voltage drive that measures its current.")
        if not (self._ohmmeter or evidence.motor.resistance):
            self.skip("the heat put in is unknown. Add the motor's resistance to the rig file.")

    def drive(self, shaft: Shaft) -> Motion:
        effort = yield from self._evidence.ramp(shaft, self.effort)
        shaft.phase, cold, current = 1, 0.0, self._evidence.current(shaft)
        began = shaft.t
        for _ in shaft.apply(effort, _HEATING * self.duration):
            current += (self._evidence.current(shaft) - current) * min(shaft._dt / 0.2, 1)
            cold = current if shaft.t - began < 0.6 else cold
            if self._thermometer:
                temperature = shaft[self._thermometer]
            else:
                temperature = self._ambient + (cold / (current or 1e-9) - 1) / self._coefficient
            if temperature > self._hottest:
                break
            yield effort
        shaft.phase = 2
        yield from shaft.apply(_COOLING * effort, (1 - _HEATING) * self.duration)

    def analyse(self, run: Run) -> Mapping[str, Any]:
        t, power, temperature, resistance = self._history()
        step, cooling = t[1] - t[0], power < power.max() / 2

        def predicted(x: np.ndarray) -> np.ndarray:
            rise, constant, ambient, start, *jump = x
            left = math.exp(-step / constant)
            ends = scipy.signal.lfilter([1 - left], [1, -left], rise * power, zi=[left * start])[0]
            return ambient + (ends + np.r_[start, ends[:-1]]) / 2 + sum(jump) * cooling

        guess = [max(np.ptp(temperature), 0.1) / power.max(), t[-1] / 3, temperature[0], 0.0]
        # An offset in the current's sensor makes the resistance seem to jump with the effort.
        guess += [0.0] * (not self._thermometer)
        lowest = [0, step / 10, *[-np.inf] * (len(guess) - 2)]
        fit = scipy.optimize.least_squares(
            lambda x: predicted(x) - temperature, guess, bounds=(lowest, np.inf), x_scale="jac"
        )
        errors = half_widths(fit.jac, fit.fun, np.arange(len(t)) // 8)
        rise, constant = (
            Value(*pair).widened(0.01) for pair in zip(fit.x[:2], errors, strict=False)
        )
        fitted = predicted(fit.x)
        if np.ptp(fitted) < 1 or rise.error > rise.value / 2:
            self.skip("the motor warmed too little. Raise the heat test's duration or effort.")
        if not self._thermometer:
            self._estimates = frozenset(self.gives)
            # Earlier tests may have warmed it. The fit tells how far above ambient it began.
            cold = 1 + self._coefficient * (fit.x[2] - self._ambient)
            rise, resistance = rise.times(cold, -1).widened(0.03), resistance * cold
            zero = fit.x[2] + fit.x[4] * cooling
            temperature, fitted = (self._ambient + (x - zero) / cold for x in (temperature, fitted))
            self.note(
                f"Temperature is inferred from resistance, at {self._coefficient:g} a kelvin."
            )
        spare = self._hottest - self._ambient
        hot = resistance * (1 + self._coefficient * spare)
        self.note(
            f"The continuous current is for {self._hottest:g} °C in the winding and "
            f"{self._ambient:g} °C around it, with the shaft still."
        )
        series = {"measured": (t, temperature), "fitted": (t, fitted)}
        self._draw(
            "Heating and cooling",
            "time (s)",
            "temperature (°C)",
            series,
            points=("measured",),
            rank=3,
        )
        return {
            "thermal_resistance": rise,
            "thermal_time_constant": constant,
            "continuous_current": Value(math.sqrt(spare / hot)).times(rise, -0.5),
        }

    def _history(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Time, power and temperature in even steps, and the resistance at ambient."""
        evidence = self._evidence
        trace, motor = evidence.traces["heat"], evidence.motor
        assert motor
        rows = np.flatnonzero(trace.phase > 0)[trace.size(0.05) :]
        width = max(len(rows) // _POINTS, 1)
        rows = rows[: len(rows) // width * width]

        def steps(signal: np.ndarray) -> np.ndarray:
            return binned(np.arange(len(rows)) // width, signal[rows])[0]

        given = evidence.given()
        volts = steps(trace.effort) - given["dead_band"].value
        if self._ohmmeter and trace.current is not None:
            current = steps(trace.current)
            ohms = volts / current
            ohms[1:-1] = np.median([ohms[:-2], ohms[1:-1], ohms[2:]], axis=0)  # across the step
            temperature = self._ambient + (ohms / ohms[0] - 1) / self._coefficient
            if self._thermometer:
                temperature = steps(trace[self._thermometer])
            cold = ohms[0] / (1 + self._coefficient * (temperature[0] - self._ambient))
            return steps(trace.t), volts * current, temperature, cold
        temperature, cold = steps(trace[self._thermometer or ""]), given["resistance"].value
        ohms = cold * (1 + self._coefficient * (temperature - self._ambient))
        gain = evidence.ratio * (motor.torque_constant or 1.0) if evidence.mode == "torque" else 1.0
        current = volts / ohms if evidence.mode == "voltage" else steps(trace.effort) / gain
        return steps(trace.t), ohms * current**2, temperature, cold
