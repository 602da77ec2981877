"""A slow ramp from rest: the torque and the effort at which the shaft breaks away."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion, Skip
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import mean

_FAR = 0.09  # rad: past any backlash
_RISE = 4.0  # s to reach the friction that the first moves showed
_STILL = 0.15  # s without moving, to count as stuck


class Breakaway(Procedure):
    moves = "The effort rises slowly from rest until the shaft turns a few degrees, each way."
    gives: ClassVar = {"breakaway_torque": "{tau}", "starting_effort": "{effort}"}

    repeats: int = parameter(2, min=2, max=1000, doc="How many ramps to make in each direction")

    def drive(self, shaft: Shaft) -> Motion:
        assert shaft._rough
        far = min(max(_FAR, 6 * shaft._count), (shaft.travel[1] - shaft.travel[0]) / 8)
        least = max(shaft._rough.friction, 0.005 * shaft.max_effort)
        for k in range(2 * self.repeats):
            yield from shaft._settle()
            yield from shaft.apply(0.0, 0.3)
            way, start, effort = (-1) ** k, shaft.q, 0.0
            shaft.phase = k + 1
            while way * (shaft.q - start) < far:
                if effort > shaft.max_effort:
                    self.skip("the shaft did not break away under full effort.")
                effort += max(least, effort) * shaft._dt / _RISE
                yield way * effort
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["breakaway"]
        q, size = trace.smooth(trace.q, trace.size(0.03)), trace.size(_STILL) + 1
        roam = scipy.ndimage.maximum_filter1d(q, size) - scipy.ndimage.minimum_filter1d(q, size)
        still = roam < max(0.9 * trace.bench.resolution(evidence.joint), 2.5 * trace.noise, 1e-6)
        ramps = [np.arange(s.start, s.stop) for phase, s in trace.spans() if phase > 0]
        # The last standstill of each ramp, since an earlier one may end in the backlash.
        ends = [ramp[still[ramp]][-1] + size // 4 for ramp in ramps if still[ramp].any()]
        ends = [end for end in ends if trace.effort[end]]
        if len(ends) < 3:
            self.skip("the shaft never stuck: it has too little dry friction to measure.")
        effort, way = trace.effort[ends], np.sign(trace.effort[ends])
        series = {
            f"ramp {k + 1}": (trace.effort[r], q[r] - q[r[0]]) for k, r in enumerate(ramps[:6])
        }
        x, y = f"effort ({evidence.effort_unit})", evidence.unit("travel ({q})")
        self._draw("Travel under a rising effort", x, y, series)
        try:
            balance = evidence.calibrated()
        except Skip as reason:
            self.note(f"There is no breakaway torque: {reason}")
            return {"starting_effort": mean(np.abs(effort)).widened(0.03)}
        at = balance.at
        per_effort = at["gain"] * at["efficiency"] / balance.per_ampere
        gravity = trace.demand(size - 1, at["tilt"] - at["gap"] * np.sign(trace.effort))[ends]
        torque = (np.abs(effort) - at["dead_band"]) * per_effort - way * at["weight"] * gravity
        # It is seen a count late, by when the ramp has risen further.
        late = 0.03
        return {
            "breakaway_torque": mean(torque).widened(late),
            "starting_effort": mean(torque / per_effort + at["dead_band"]).widened(late),
        }
