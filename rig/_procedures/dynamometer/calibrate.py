"""Calibrating a torque sensor with known weights on an arm. The motors stay off."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from rig._device.driver import Sample
from rig._file.parameters import parameter, vector
from rig._loop.connection import Connection
from rig._loop.sensors import readings, tares
from rig._procedures.procedure import Procedure
from rig._procedures.statistics import Value, regress
from rig._safety.faults import Fault

_BACKLOG, _AVERAGING = 1.0, 1.5  # s. What came while the weight was being hung is dropped
_GRAVITY = 9.80665  # m/s²


class Calibrate(Procedure):
    moves = (
        "Nothing moves. You hang weights on a level arm, with the far side of the sensor locked."
    )
    gives: ClassVar = {"sensor_gain": "", "sensor_nonlinearity": "%", "sensor_zero_shift": "{tau}"}
    _loaded = _long = True

    arm: float | None = parameter(None, unit="m", min=0, doc="From the axis to where they hang.")
    weights: np.ndarray | None = vector(
        "any", None, unit="kg", doc="Each load in turn. A negative one turns the joint backwards."
    )

    def _check(self) -> None:
        evidence = self._evidence
        if not evidence.torque_sensor:
            self.skip('this joint has no [[sensor]] of kind = "torque".')
        if self.weights is None or len(set(self.weights.tolist()) - {0}) < 2:
            problem = 'needs two different weights or more, such as ["200 g", "500 g", "-500 g"].'
            raise evidence.bench._error("measure.calibrate.weights", problem)
        if not (self.arm or evidence.bench.sliding[evidence.joint]):
            raise evidence.bench._error("measure.calibrate.arm", "is missing. Add its length.")

    def _attend(self, connection: Connection, ask: Callable[[str], bool]) -> None:
        assert self.weights is not None
        if connection.link is None and connection.device.simulated:
            self.skip("it needs a real sensor and weights. Give the bench's port.")
        self._masses, self._readings = np.r_[0.0, self.weights, 0.0], []
        for mass in self._masses:
            way = "forwards" if mass > 0 else "backwards"
            load = f"{1e3 * abs(mass):g} g to turn the joint {way}" if mass else "no weight"
            if not ask(f"The motors are off. Is the arm level and still, with {load}?"):
                self.skip("it was not finished, so the sensor's scale is as it was.")
            self._readings.append(self._read(connection))

    def _read(self, connection: Connection) -> float:
        """The mean, as the rig file now scales it."""
        bench, clock = connection.bench, connection.clock
        k = [reading.name for reading in readings(bench)].index(self._evidence.torque_sensor or "")
        samples = list[Sample]()
        for seconds in (_BACKLOG, _AVERAGING):
            samples, end = [], clock.now() + seconds
            try:
                while clock.now() < end:
                    samples += connection.driver.read()
            except Fault as fault:
                self.skip(f"the sensor could not be read. {fault}")
        return tares(bench, connection.device, samples, [k], ())[k]

    def analyse(self, run: Any) -> Mapping[str, Any]:
        read = np.array(self._readings)
        applied = self._masses * _GRAVITY * (self.arm or 1.0)
        gain, zero = regress(read, applied, 1.0)
        self._table = {"mass": self._masses.tolist(), "torque": applied.tolist()}
        self._table["reading"] = read.tolist()
        if abs(gain.value) < 5 * gain.error or not gain.value:
            self.skip("the sensor's readings did not follow the weights. Check its channel.")
        corrected = (read - zero.value) / gain.value
        line = np.array([applied.min(), applied.max()])
        series = {"measured": (applied, read - zero.value), "fitted": (line, gain.value * line)}
        unit = self._evidence.unit
        x, y = unit("applied ({tau})"), unit("read ({tau})")
        self._draw("Calibration", x, y, series, points=("measured",), rank=1)
        self.note("The gain is what it read over what was applied. The new rig file corrects it.")
        return {
            "sensor_gain": gain,
            "sensor_nonlinearity": Value(
                100 * np.abs(corrected - applied).max() / np.abs(applied).max()
            ),
            "sensor_zero_shift": Value(corrected[-1] - corrected[0]),
        }
