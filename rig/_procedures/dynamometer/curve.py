"""The classic curves against torque at one voltage, from a sweep down in speed and back up.

On the way down, the motor's inertia adds to its torque, and on the way up it takes as much away.
The difference gives the correction, which takes in any lag of the winding or the sensor too.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.dynamometer.loaded import Loaded
from rig._procedures.dynamometer.readings import Readings, efficiency
from rig._procedures.dynamometer.stand import Stand
from rig._procedures.motion import Motion
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned, regress
from rig._procedures.trace import Windows

_SLOWEST = 0.04  # of the no-load speed
_POINTS = 24
_REACHED = 0.15  # of the speed range: an extrapolation no longer than this is not an estimate


class Curve(Loaded):
    moves = "The motor runs at one voltage, while the load motor slows it and lets it go again."
    gives: ClassVar = {
        "curve_voltage": "V",
        "no_load_speed": "{q}/s",
        "no_load_current": "A",
        "stall_torque": "{tau}",
        "stall_current": "A",
        "peak_power": "W",
        "peak_efficiency": "",
    }

    voltage: float | None = parameter(
        None, unit="V", min=0, doc="Left out, the cap, or less if the speed limit needs it."
    )
    duration: float = parameter(4.0, unit="s", min=1, max=600, doc="Of the sweep, each way.")
    max_temperature: float = parameter(
        80.0, unit="degC", min=30, max=200, doc="For a motor with a thermometer, and no limit."
    )

    def _check(self) -> None:
        super()._check()
        motor = self._evidence.motor
        if not motor or motor.mode != "voltage":
            self.skip("this drive sets its own voltage. The map shows what it can do.")
        if (self.voltage or 0) > (cap := motor.max_voltage or motor.supply or math.inf):
            self.skip(f"measure.curve.voltage is above the motor's cap of {cap:g} V.")

    def drive(self, shaft: Shaft) -> Motion:
        stand = self._stand(shaft)
        gains = stand.gains
        yield from stand.keep_cool(self.max_temperature)
        volts = yield from self._run_free(stand)
        fast = stand.speed
        slow = max(fast - gains.torque * gains.per_torque / gains.per_speed, _SLOWEST * fast)
        # The line that the first moves gave is rough, so the torque itself may end the sweep.
        seconds = max(self.duration, stand.ramp_time(fast - slow), 20 * gains.sensor_period)
        rate, torque = (fast - slow) / seconds, 0.0
        shaft.phase = 1
        while stand.speed > _SLOWEST * fast and torque < gains.torque:
            stand.turn(stand.speed - rate * shaft._dt)
            torque += (stand.measured() - torque) * min(20 * shaft._dt, 1.0)
            cut_back = shaft[f"voltage{self._evidence.joint + 1}"] < 0.995 * volts
            if cut_back and stand.speed < fast - rate * 0.2:  # by a limit on current or heat
                break
            if shaft.t % 0.25 < shaft._dt:
                point = {"speed": shaft.v, "torque": torque, "efficiency": math.nan}
                shaft._points.append(point | {"current": self._evidence.current(shaft)})
            yield volts
        shaft.phase = 2
        while stand.speed < fast:
            stand.turn(stand.speed + rate * shaft._dt)
            yield volts
        yield from stand.stop()

    def _run_free(self, stand: Stand) -> Motion:
        """Reach the no-load speed, or the fastest that is allowed, and return the voltage."""
        shaft, gains = stand.shaft, stand.gains
        volts = self.voltage or shaft.max_effort
        speed = min(0.8 * volts / gains.per_speed, gains.speed)
        for _ in range(3):
            yield from stand.go(speed, 0.0)
            speed = min(speed + (0.98 * volts - stand.effort) / gains.per_speed, gains.fastest)
        short = volts - stand.effort
        if short > 0.05 * volts and self.voltage is None:
            return math.floor(2 * stand.effort) / 2 or stand.effort
        if short / gains.per_torque > 0.7 * gains.torque:
            self.skip(f"at {volts:g} V the motor would pass the speed limit. Lower the voltage.")
        yield from stand.push(volts, stand.ramp_time(0.0))
        return volts

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["curve"]
        read = Readings(evidence, trace)
        self._say_how_torque_is_known()
        windows = Windows([trace], trace.size(min(0.1 * self.duration, 0.4), 16))
        phase, effort = windows.rows([trace.phase]), windows.rows([trace.effort])
        asked = float(np.median(trace.effort[trace.phase > 0]))
        steady = (np.ptp(phase, axis=1) == 0) & (phase[:, 0] > 0)
        steady &= np.abs(effort - asked).max(axis=1) < 0.005 * asked
        if min((steady & (phase[:, 0] == way)).sum() for way in (1, 2)) < 6:
            self.skip("the limits leave too little of the curve. Lower measure.curve.voltage.")
        q, volts = windows.rows([trace.q]), read.voltage(evidence.given()["dead_band"].value)
        v = windows.mean(q, 1)[steady]
        torque, current, volts = (
            windows.mean(windows.rows([x]))[steady] for x in (read.torque, read.current, volts)
        )
        # The sweep's direction stands for its acceleration, and has none of the encoder's noise.
        way = np.where(phase[steady, 0] == 1, 1.0, -1.0)
        sensed = bool(np.isfinite(current).all())
        surplus = regress(torque, way, 1.0, v, v * v)[0].value
        torque = torque - surplus * way
        if sensed:
            current = current - regress(current, way, 1.0, v, v * v)[0].value * way
        bins = np.rint(_POINTS * (v - v.min()) / np.ptp(v))
        v, torque, current, volts = binned(bins, v, torque, current, volts)
        self.note(
            f"The sweep went down to {100 * v.min() / v.max():.0f} % of its top speed. The "
            f"correction for inertia was {100 * surplus / torque.max():.2g} % of its most torque."
        )
        power = v * torque
        columns = {"torque": torque, "speed": v, "current": current, "power": power}
        columns["efficiency"] = efficiency(power, volts * current)
        self._table = {name: column[::-1].tolist() for name, column in columns.items()}
        self._table |= {"voltage": volts[::-1].tolist()}
        self._table["estimated"] = [not (evidence.torque_sensor and read.power_is_measured)] * len(
            v
        )
        if not read.power_is_measured:
            self._estimates |= {"no_load_current", "stall_current", "peak_efficiency"}
        return {"curve_voltage": asked} | self._lines(columns, float(volts.mean()), asked, sensed)

    def _lines(
        self, measured: dict[str, np.ndarray], volts: float, asked: float, sensed: bool
    ) -> dict[str, Value]:
        """A DC motor's speed and current are straight lines in its torque."""
        v, torque = measured["speed"], measured["torque"]
        stall, fall = regress(torque, 1.0, -v)
        if fall.value < 3 * fall.error:
            self.skip("the torque did not rise as the motor slowed.")
        free = regress(v, 1.0, torque)[0].widened(0.002)
        reach = v.min() / free.value  # the share of the line that is extrapolated
        results = {"no_load_speed": free, "stall_torque": stall.widened(0.005 + 0.02 * reach)}
        results["peak_power"] = stall.times(free).times(0.25).widened(0.005 + 0.01 * reach)
        if reach > _REACHED:
            self._estimates |= {"stall_torque", "stall_current"}
        if reach > 0.5:
            self._estimates |= {"peak_power"}
        if v.max() < (1 - _REACHED) * free.value:
            self._estimates |= {"no_load_speed", "no_load_current"}
        line = np.linspace(0, stall.value, 400)
        fitted = {"speed": free.value * (1 - line / stall.value)}
        fitted["power"] = line * fitted["speed"]
        if sensed:
            idle, rise = regress(measured["current"], 1.0, torque)
            fitted["current"] = idle.value + rise.value * line
            fitted["efficiency"] = efficiency(fitted["power"], volts * fitted["current"])
            best = int(np.argmax(fitted["efficiency"]))
            doubt = idle.error / fitted["current"][best]
            results["peak_efficiency"] = Value(fitted["efficiency"][best]).widened(0.005 + doubt)
            results["no_load_current"] = idle.widened(0.01)
            results["stall_current"] = Value(fitted["current"][-1]).widened(0.005 + 0.02 * reach)
            if not torque.min() <= line[best] <= torque.max():
                self._estimates |= {"peak_efficiency"}
        unit = self._evidence.unit
        for name, y, scale, rank in (
            ("speed", unit("speed ({q}/s)"), 1, 9),
            ("current", "current (A)", 1, 0),
            ("power", "power (W)", 1, 0),
            ("efficiency", "efficiency (%)", 100, 3),
        ):
            if name in fitted:
                series = {"measured": (torque, scale * measured[name])}
                series["fitted"] = line, scale * fitted[name]
                title = f"{name.capitalize()} at {asked:.3g} V"
                self._draw(
                    title, unit("torque ({tau})"), y, series, points=("measured",), rank=rank
                )
        return results
