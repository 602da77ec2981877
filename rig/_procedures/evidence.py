"""The runs of one `rig measure`, and what they show together.

Tests share their runs: friction needs the gears' efficiency, for one, and that shows best
under gravity. So each result is worked out from all the runs that bear on it.
"""

import math
from collections.abc import Collection
from functools import cached_property

from rig._file.bench import Bench
from rig._file.sensor import Sensor
from rig._log.run import Run
from rig._procedures.balance import Balance
from rig._procedures.dynamometer.stand import Gains
from rig._procedures.motion import Motion, Skip
from rig._procedures.rough import roughly
from rig._procedures.shaft import EFFORT_UNITS, Rough, Shaft
from rig._procedures.statistics import Value
from rig._procedures.steps import Steps, against_cell
from rig._procedures.trace import Trace

_FIRST_MOVES = ("nudges", "limbering")
PROBES = (*_FIRST_MOVES, "coupling")
_STEADY = ("limbering", "speed", "torque", "response")  # the runs that suit the balance


def torque_sensor_of(bench: Bench) -> Sensor | None:
    """The tested joint's. One in the coupling to a load motor is the best."""
    torques = [s for s in bench.sensor if s.kind == "torque" and s.joint == bench.measure.joint]
    return max(torques, key=lambda s: s.on == "load", default=None)


class Evidence:
    def __init__(self, bench: Bench, channels: Collection[str]) -> None:
        self.bench, self.joint = bench, bench.measure.joint - 1
        self.motor = bench.joint[self.joint].motor
        self.mode = self.motor.mode if self.motor else "torque"
        self.ratio = self.motor.gear_ratio if self.motor else 1.0
        self.effort_unit = self.unit(EFFORT_UNITS[self.mode])
        self.traces: dict[str, Trace] = {}
        self._channels = channels
        self.loaded = bool(bench.load_motor and bench.load_motor.joint == self.joint + 1)
        self.gains: Gains | None = None  # once a dynamometer's first moves are made
        sensor = torque_sensor_of(bench)
        self.torque_sensor: str | None = sensor.name if sensor else None
        self.in_coupling = bool(sensor and sensor.on == "load")
        self.most_sensed = (sensor and sensor.limit) or math.inf  # of torque
        supplies = [s.name for s in bench.sensor if s.kind == "voltage" and s.joint is None]
        self.supply = next((name for name in (*supplies, "supply") if name in channels), None)

    def unit(self, template: str) -> str:
        return self.bench._unit(template, self.joint)

    def channel(self, name: str) -> str | None:
        """The joint's channel of this kind, if the driver has it."""
        numbered = f"{name}{self.joint + 1}"
        return numbered if numbered in self._channels else None

    def current(self, shaft: Shaft) -> float:
        """A now, or 0 with no sensor."""
        channel = self.channel("current_measured")
        return shaft[channel] if channel else 0.0

    def thermometers(self, max_temperature: float) -> list[tuple[str, float, float]]:
        """Each channel of a winding's temperature, with its ambient and its limit in °C.

        `max_temperature` is the limit of a motor that has none of its own.
        """
        n, load = self.joint + 1, self.bench.load_motor
        own = [s.name for s in self.bench.sensor if s.kind == "temperature" and s.joint == n]
        motors = [(self.motor, [*own, f"temperature{n}", f"temperature_estimate{n}"])]
        motors += [
            (load.motor if load else None, ["load_temperature", "load_temperature_estimate"])
        ]
        return [
            (name, motor.ambient_temperature, motor.max_temperature or max_temperature)
            for motor, names in motors
            for name in names
            if motor and name in self._channels
        ]

    def ramp(self, shaft: Shaft, share: float) -> Motion:
        """Ramp up gently to a share of the cap, or of the rated current, and return that effort."""
        effort = 0.0
        while effort < share * shaft.max_effort:
            if abs(self.current(shaft)) > share * shaft._most_current:
                break
            effort += share * shaft.max_effort * shaft._dt
            yield effort
        return effort

    def add(self, run: Run) -> None:
        trace = Trace(run, self.joint)
        self.traces[trace.name] = trace
        stale = "rough" if trace.name in PROBES else "steps"
        for cached in (stale, "balance"):
            vars(self).pop(cached, None)

    @cached_property
    def rough(self) -> Rough | None:
        names = (*reversed(_FIRST_MOVES), *_STEADY)  # a report may be given no log of the probes
        trace = next((x for n in names if (x := self.traces.get(n)) and not x.clamped), None)
        return roughly(trace, self.joint) if trace else None

    @cached_property
    def steps(self) -> Steps | None:
        """The voltage steps with the shaft held."""
        trace = self.traces.get("resistance")
        steps = Steps(trace) if trace else None
        return steps if steps and steps.conducts else None

    @cached_property
    def balance(self) -> Balance:
        traces = [self.traces[name] for name in _STEADY if name in self.traces]
        traces = [trace for trace in traces if not trace.clamped]
        if not traces or self.rough is None:
            raise Skip("it needs the motor's constants. Run it with the speed test.")
        return Balance(traces, self.joint, self.rough, self.given())

    def calibrated(self) -> Balance:
        """The balance, if its torques are in true units."""
        if not self.balance.calibrated:
            key = "resistance" if self.mode == "voltage" else "torque_constant"
            raise Skip(
                f"nothing here tells torque. Fit a weighed arm, or add the motor's {key} to the "
                "rig file."
            )
        return self.balance

    def given(self) -> dict[str, Value]:
        """Constants from the rig file, and from the held shaft where that was measured."""
        motor = self.motor
        assert motor
        known = {"efficiency": motor.gear_efficiency, "dead_band": motor.dead_band}
        if self.mode == "torque":
            known["gain"] = 1.0
        elif motor.torque_constant:
            known["gain"] = self.ratio * motor.torque_constant
        if motor.resistance:
            known["resistance"] = motor.resistance
        given = {name: Value(value) for name, value in known.items()}
        if steps := self.steps:
            given |= {"resistance": steps.resistance, "dead_band": steps.dead_band}
            given["flux"] = steps.flux
            given |= {"lag": steps.lag} if steps.lag else {}
        if (trace := self.traces.get("torque")) and trace.clamped and self.mode != "voltage":
            given["gain"] = against_cell(trace, self.joint)[0].times(given["efficiency"], -1)
        return given

    def constant(self, name: str) -> Value | None:
        """The best that is known of one of the balance's constants."""
        try:
            found = self.balance.found if self.balance.calibrated else {}
        except Skip:
            found = {}
        return found.get(name) or self.given().get(name)
