"""Steady points over speed and torque in all four quadrants: current, power and efficiency."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.dynamometer.loaded import Loaded
from rig._procedures.dynamometer.readings import Readings, efficiency, means
from rig._procedures.dynamometer.stand import Means, Stand
from rig._procedures.motion import Motion
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, mean

_TELLING = 0.1  # of the peak power: below it, small errors in torque swamp the efficiency
_BLOCKS = 6  # parts of a dwell, whose scatter gives the interval


class Map(Loaded):
    moves = "The shaft turns at a series of speeds both ways, while the motor drives and brakes."
    gives: ClassVar = {
        "motoring_efficiency": "",
        "generating_efficiency": "",
        "map_torque": "{tau}",
        "map_power": "W",
    }

    speeds: int = parameter(5, min=2, max=50, doc="How many speeds, in each direction.")
    torques: int = parameter(5, min=2, max=50, doc="How many torques, of each sign.")
    max_torque: float | None = parameter(
        None, unit="{tau}", min=0, doc="The largest torque, if less than the limits allow."
    )
    dwell: float = parameter(0.6, unit="s", min=0.1, max=600, doc="For averaging, at each point.")
    max_temperature: float = parameter(
        80.0, unit="degC", min=30, max=200, doc="For a motor with a thermometer, and no limit."
    )

    def drive(self, shaft: Shaft) -> Motion:
        stand, count = self._stand(shaft), 0
        most = min(stand.gains.torque, self.max_torque or math.inf)
        dwell = max(self.dwell, 2 * _BLOCKS * stand.gains.sensor_period, 4 * _BLOCKS * shaft._dt)
        speeds = np.arange(1, self.speeds + 1) * stand.gains.speed / self.speeds
        for speed in [*speeds.tolist(), *(-speeds[::-1]).tolist()]:
            for sign in (1, -1):
                for step in range(1, self.torques + 1):
                    yield from stand.keep_cool(self.max_temperature)
                    if step == 1 or not stand.speed:
                        yield from stand.go(speed, 0.0)
                    yield from stand.go(speed, sign * most * step / self.torques)
                    shaft.phase = count = count + 1
                    point = yield from stand.dwell(dwell)
                    shaft.phase = 0
                    shaft._points.append(self._roughly(stand, point))
                    if point.limited:  # the edge of what the motor can do
                        break
        yield from stand.stop()

    def _roughly(self, stand: Stand, point: Means) -> dict[str, float]:
        volts = self._evidence.channel("voltage")
        current = point.current if self._evidence.channel("current_measured") else math.nan
        powers = point.speed * point.torque, current * (stand.shaft[volts] if volts else math.nan)
        share = float(efficiency(*np.array(powers)))
        return {
            "speed": point.speed,
            "torque": point.torque,
            "current": current,
            "efficiency": share,
        }

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        read = Readings(evidence, evidence.traces["map"])
        self._say_how_torque_is_known()
        spans = [span for _, span in read.spans()]
        volts, steady = read.voltage(read.dead_band(spans)), read.torque + read.inertia * read.a
        speed, torque, current, voltage, electrical = (
            means(x, spans) for x in (read.v, steady, read.current, volts, volts * read.current)
        )
        power = speed * torque
        share = efficiency(power, electrical)
        guessed = not (evidence.torque_sensor and read.power_is_measured)
        columns = {"speed": speed, "torque": torque, "efficiency": share, "current": current}
        columns |= {"voltage": voltage, "power": power, "electrical_power": electrical}
        columns |= {"loss": np.maximum(electrical - power, 0.0)}
        columns |= {
            "limited": means(read.trace.held(f"limit{evidence.joint + 1}") != 0, spans) > 0.5
        }
        columns |= {"estimated": np.full(len(spans), guessed)}
        self._table = {name: column.tolist() for name, column in columns.items()}
        self._describe_heat(run)

        results = {"map_torque": Value(np.abs(torque).max()), "map_power": Value(power.max())}
        axes = evidence.unit("speed ({q}/s)"), evidence.unit("torque ({tau})")
        for title, name, values, rank in (
            ("Efficiency", "efficiency (%)", 100 * share, 10),
            ("Current", "current (A)", current, 0),
            ("Power at the shaft", "power (W)", power, 0),
            ("Loss", "loss (W)", columns["loss"], 0),
        ):
            if np.isfinite(values).all():
                series = {"measured": (speed, torque)}
                self._draw(title, *axes, series, shades=(name, values), rank=rank)
        if not np.isfinite(share).all():
            self.note("Efficiency needs the motor's voltage and current, or else its constants.")
            return results
        if not read.power_is_measured:
            self._estimates |= {"motoring_efficiency", "generating_efficiency"}
            self.note("Electrical power is estimated, from the motor's constants in the rig file.")
        telling = np.abs(power) > _TELLING * np.abs(power).max()
        if share[telling].max() > 1.005:
            self.note("Some points show more than 100 %. Check the scales of torque and current.")
        for name, way in (("motoring", 1), ("generating", -1)):
            best = int(np.argmax(share * (telling & (way * power > 0))))
            edges = np.linspace(spans[best].start, spans[best].stop, _BLOCKS + 1).astype(int)
            blocks = list(map(slice, edges[:-1], edges[1:]))
            powers = speed[best] * means(steady, blocks), means(volts * read.current, blocks)
            value = share[best] if way * power[best] > 0 else 0.0
            results[f"{name}_efficiency"] = Value(value, mean(efficiency(*powers)).error).widened(
                0.005
            )
        self.note(
            f"The efficiencies are the best of {len(spans)} points, and the torque and the power "
            "the largest. Efficiency is from the motor's terminals to the shaft, or back."
        )
        return results

    def _describe_heat(self, run: Run) -> None:
        windings = self._evidence.thermometers(self.max_temperature)
        own = [(run[name].max(), hot, name) for name, _, hot in windings if "load_" not in name]
        if own:
            reached, limit, name = max(own)
            known = "By its thermal model" if "estimate" in name else "By its thermometer"
            self.note(
                f"{known}, the winding reached {reached:.0f} °C. Its limit is {limit:.0f} °C."
            )
        else:
            self.note("Nothing tells the winding's temperature, so only its current was limited.")
