"""Full-effort runs from rest: the torque–speed envelope, and efficiency along it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft, effort_cap
from rig._procedures.statistics import Value, binned, regress
from rig._procedures.trace import Windows

_LONGEST = 2.0  # s at full effort
_RUNS = 6


class Envelope(Procedure):
    moves = "The shaft is launched at full effort across its travel, and braked. It is fast."
    gives: ClassVar = {
        "peak_torque": "{tau}",
        "peak_power": "W",
        "peak_efficiency": "",
        "stall_torque": "{tau}",
        "no_load_speed": "{q}/s",
    }
    _estimates = frozenset(("stall_torque", "no_load_speed"))

    def drive(self, shaft: Shaft) -> Motion:
        rough, (low, high) = shaft._rough, shaft.travel
        assert rough
        unbounded = np.isinf(shaft._most_speed) and self._evidence.mode != "voltage"
        fastest = shaft._top_speed if unbounded else shaft._most_speed
        lag = shaft._filter + 4 * shaft._dt
        for k in range(_RUNS):
            way, start, end = (1, low, high) if k % 2 == 0 else (-1, high, low)
            shaft.phase = 0
            if not shaft._endless:
                yield from shaft.move(start)
            yield from shaft.turn(0.0, 0.2)
            shaft.phase = k + 1
            for effort in shaft.apply(way * shaft.max_effort, _LONGEST):
                push = way * (shaft._bounded(effort) - rough.damping * shaft.v) + rough.weight
                soon = way * shaft.v + lag * max(push, 0.0) / rough.inertia
                needed = soon * lag + soon * soon / (1.6 * shaft._acceleration)
                if soon > fastest or needed > way * (end - shaft.q):
                    break
                yield effort
            shaft.phase = 0
            yield from shaft.turn(0.0, 0.0)
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        balance, trace = evidence.calibrated(), evidence.traces["envelope"]
        at = balance.at
        windows = Windows([trace], trace.size(0.03, 8), 3 + int(abs(at["delay"]) / trace.period))
        phase, q = windows.rows([trace.phase]), windows.rows([trace.q])
        full = (phase.min(axis=1) == phase.max(axis=1)) & (phase[:, 0] > 0)
        if full.sum() < 10:
            self.skip("the travel or the speed limit leaves no room for a full-effort run.")
        effort = windows.acting(windows.rows([trace.effort]), at["delay"])[full]
        way = np.sign(effort)
        effort, v = way * effort, way * windows.mean(q, 1)[full]
        if trace.current is not None:
            current = way * windows.mean(windows.rows([trace.current]))[full]
            if evidence.mode == "torque" and evidence.motor and evidence.motor.torque_constant:
                current = current * evidence.ratio * evidence.motor.torque_constant
            torque = at["gain"] * at["efficiency"] * current - balance.friction(v)
        else:
            gravity = windows.mean(windows.rows([trace.demand(windows.size, at["tilt"])]))
            torque = way * (at["inertia"] * windows.mean(q, 2) + at["weight"] * gravity)[full]
            self._estimates |= {"peak_torque", "peak_power"}
        bins = np.rint(12 * v / v.max())
        speeds, torques = binned(bins, v, torque)
        series = {"measured": (speeds, torques)}
        results = {"peak_torque": Value(torques.max()), "peak_power": Value(max(speeds * torques))}
        if evidence.mode == "voltage":
            if trace.current is not None:
                (supplied,) = binned(bins, effort * current)
                results["peak_efficiency"] = Value(max(speeds * torques / supplied))
            # The motor's line at full voltage, where a current limit may have held it lower.
            short = effort_cap(evidence.bench, evidence.joint) - effort
            line = torque + short * at["gain"] * at["efficiency"] / at["resistance"]
            stall, fall = regress(line, 1.0, -v)
            if fall.value > 3 * fall.error:
                results["stall_torque"] = stall.widened(0.03)
                results["no_load_speed"] = top = stall.times(fall, -1).widened(0.03)
                series["at the full voltage"] = np.array([0, top.value]), np.array([stall.value, 0])
        span = f"{v.min():.2g} to {v.max():.3g} {evidence.unit('{q}/s')}"
        self.note(f"The peaks are those seen at full effort, from {span}.")
        x, y = evidence.unit("speed ({q}/s)"), evidence.unit("torque ({tau})")
        self._draw("Torque against speed", x, y, series, points=("measured",), rank=7)
        return results
