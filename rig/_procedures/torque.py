"""Torque against a known load: a weighed arm under gravity, or a load cell."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.posture import hangs
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned
from rig._procedures.steps import against_cell

_PACE = 0.12  # of the top speed


class Torque(Procedure):
    moves = "The arm is slowly lifted and lowered on both sides, or pushes on its load cell."
    gives: ClassVar = {
        "torque_constant": "N m/A",
        "torque_per_ampere": "{tau}/A",
        "torque_per_volt": "{tau}/V",
        "torque_gain": "",
        "torque_nonlinearity": "%",
        "gear_efficiency": "",
        "backlash": "{q}",
    }
    _estimates = frozenset(("backlash",))

    against: Literal["gravity", "load-cell"] | None = parameter(
        None,
        doc="The known load. The default is the load cell if there is one, and otherwise gravity",
    )

    def _check(self) -> None:
        super()._check()
        evidence = self._evidence
        cell = evidence.channel("load")
        self.held = self.against == "load-cell" or (self.against is None and bool(cell))
        if self.held and not cell:
            self.skip("the driver has no load cell.")
        if not self.held and not hangs(evidence.bench, evidence.joint):
            self.skip("there is no known load. Fit a weighed arm, or a load cell.")

    def drive(self, shaft: Shaft) -> Motion:
        if self.held:
            most = yield from self._evidence.ramp(shaft, 0.6)
            # Gears hold their wind-up as the effort falls, so it only rises, and gently.
            for way in (-1, 1):
                for k, effort in enumerate(np.linspace(0, way * most, 15).tolist()):
                    shaft.phase = (k >= 4) * (k + 15 * (way > 0))
                    yield from shaft.apply(effort, 0.4)
            return
        low, high = shaft.travel
        for goal in (high, low, high, low):
            yield from shaft.move(goal, max(_PACE * shaft._top_speed, (high - low) / 6))
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        return self._by_cell() if self.held else self._by_gravity()

    def _by_gravity(self) -> dict[str, Value]:
        evidence = self._evidence
        balance = evidence.balance
        if not balance.weighted:
            self.skip("the travel is too short for gravity to vary.")
        found, at = balance.found, balance.at
        # Weighed against gravity, the constant owes nothing to the back-EMF or the supply.
        gain = found["gain"].times(balance.weight, -1).widened(0.002)
        efficiency = found.get("efficiency", Value(at["efficiency"]))
        results = {"gear_efficiency": efficiency} if "efficiency" in found else {}
        if "efficiency" not in found and at["efficiency"] == 1:
            self.note("Lifting and lowering show no gear loss.")
        # Gravity shows how far the arm hangs behind an encoder on the motor.
        if (gap := found.get("gap")) and gap.value > 2 * gap.error:
            results["backlash"] = gap.times(2.0).widened(0.05)
        if abs(at["weight"] - 1) > 0.05:
            self.note(
                f"By its back-EMF, the motor lifts {at['weight']:.2f} times the load in the rig "
                "file. Check the mass, com, gear_ratio and supply_voltage."
            )
        if evidence.mode == "torque":
            results["torque_gain"] = gain.times(efficiency)
        elif evidence.mode == "current" or balance.electrical:
            results["torque_constant"] = gain.times(evidence.ratio, -1)
            results["torque_per_ampere"] = gain.times(efficiency)
        if evidence.mode == "voltage":
            results["torque_per_volt"] = gain.times(efficiency).times(found["resistance"], -1)
        ours, torque, drawn = balance.of("torque"), balance.torque() / at["weight"], balance.drawn()
        series, straying = {}, [np.zeros(1)]
        for name, way in (("lifting", 1), ("lowering", -1)):
            rows = ours & (way * torque * balance.v > 0)
            bins = np.rint(12 * torque[rows] / np.abs(torque[ours]).max(initial=1e-12))
            if rows.any():
                series[name] = x, y = binned(bins, drawn[rows], torque[rows], least=3)
                straying.append(y - gain.value * x * balance.passed(x, way * x))
        full = np.abs(torque[ours]).max(initial=1e-12)
        unit = "A" if evidence.mode != "torque" else evidence.effort_unit
        return results | self._linearity(series, np.concatenate(straying), full, unit)

    def _by_cell(self) -> dict[str, Value]:
        evidence = self._evidence
        slope, x, y = against_cell(evidence.traces["torque"], evidence.joint)
        if slope.value < 3 * slope.error:
            self.skip("the load cell's reading did not rise with the effort. Check its sign.")
        slope = slope.widened(0.001)
        name, unit = "torque_per_ampere", "A"
        if evidence.mode == "torque":
            name, unit = "torque_gain", evidence.effort_unit
        elif evidence.mode == "voltage" and not evidence.channel("current_measured"):
            name, unit = "torque_per_volt", "V"
        results = {name: slope}
        if name == "torque_per_ampere" and evidence.mode == "voltage":
            if resistance := evidence.constant("resistance"):
                results["torque_per_volt"] = slope.times(resistance, -1)
            if gain := evidence.constant("gain"):
                results["gear_efficiency"] = slope.times(gain, -1)
        elif name == "torque_per_ampere" and evidence.ratio == 1:
            results["torque_constant"] = slope
        series = {"load cell": (x, y)}
        return results | self._linearity(series, y - slope.value * x, np.abs(y).max(), unit)

    def _linearity(
        self, series: dict[str, Any], straying: np.ndarray, full: float, unit: str
    ) -> dict[str, Value]:
        y = self._evidence.unit("torque ({tau})")
        self._draw(
            "Torque at the joint", f"drive ({unit})", y, series, points=tuple(series), rank=4
        )
        return {"torque_nonlinearity": Value(100 * float(np.abs(straying).max() / full))}
