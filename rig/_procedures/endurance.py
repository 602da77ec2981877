"""Many cycles to and fro: how friction and tracking drift."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned, mean, regress

_LEG = 1.0  # s, or less where the travel is short


class Endurance(Procedure):
    moves = "The shaft goes to and fro for many cycles."
    gives: ClassVar = {"friction_drift": "%", "tracking_error": "{q}", "tracking_drift": "%"}
    _long = True

    cycles: int = parameter(100, min=4, max=5000, doc="How many times to move to and fro")

    def drive(self, shaft: Shaft) -> Motion:
        speed, middle = shaft._easy_speed, shaft._middle
        low = max(middle - speed * _LEG / 2, shaft.travel[0])
        high = min(middle + speed * _LEG / 2, shaft.travel[1])
        for cycle in range(-1, self.cycles + 1):  # those before the first get into step
            shaft.phase = max(cycle, 0)
            yield from shaft.move(high, speed)
            yield from shaft.move(low, speed)
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["endurance"]
        rows = trace.phase > 0
        drive, unit = trace.effort, evidence.effort_unit
        if trace.current is not None:
            drive, unit = trace.current, "A"
        elif evidence.mode == "voltage" and evidence.rough:
            drive = drive - evidence.rough.damping * trace.smooth(trace.q, trace.size(0.03), 1)
        # Around a closed path, gravity and inertia do no work: all of it went to friction.
        target = trace[f"q_ref{evidence.joint + 1}"]
        signals = drive * np.gradient(trace.q), np.abs(np.gradient(target)), (target - trace.q) ** 2
        cycle, work, path, squares = binned(
            trace.phase[rows], trace.phase[rows], *(signal[rows] for signal in signals)
        )
        friction, error = work / path, np.sqrt(squares)
        self.plot("Drive spent on friction", "cycle", f"mean ({unit})", measured=(cycle, friction))
        y = evidence.unit("RMS error ({q})")
        self.plot("Tracking, by the test's own servo", "cycle", y, measured=(cycle, error))
        return {
            "friction_drift": _drift(friction),
            "tracking_error": mean(error),
            "tracking_drift": _drift(error),
        }


def _drift(values: np.ndarray) -> Value:
    """The straight line's rise from the first cycle to the last, in per cent of its start."""
    start, rise = regress(values, 1.0, np.linspace(0, 1, len(values)))
    return rise.times(start, -1).times(100.0) if start.value else Value(0.0)
