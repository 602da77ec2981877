"""A free swing: frequency, damping ratio and Q, with viscous told from dry friction."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._analysis.ring_down import ring_down
from rig._errors import RigError
from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.posture import hanging, hangs
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft

_AT_REST = 1.5  # s without moving


class Swing(Procedure):
    moves = "The arm is lifted and let go. If it has no motor, lift it and let go by hand."
    gives: ClassVar = {
        "swing_frequency": "Hz",
        "damping_ratio": "",
        "quality_factor": "",
        "swing_viscous_friction": "{tau} s/{q}",
        "swing_dry_friction": "{tau}",
    }

    angle: float = parameter(
        0.6, unit="{q}", min=0.01, doc="How far to lift the link before letting it go"
    )
    duration: float = parameter(
        20.0, unit="s", min=1, max=3600, doc="The longest time to watch the swing"
    )

    def _check(self) -> None:
        bench, j = self._evidence.bench, self._evidence.joint
        if not hangs(bench, j) and not bench.joint[j].spring.stiffness:
            self.skip("neither gravity nor a spring would swing this joint back.")

    def drive(self, shaft: Shaft) -> Motion:
        if self._evidence.motor:
            middle, (low, high) = shaft._middle, shaft.travel
            if not low < shaft._rest < high:
                self.skip("the travel does not include hanging.")
            yield from shaft.move(middle + min(self.angle, high - middle, middle - low))
            yield from shaft.turn(0.0, 0.5)
        shaft.phase, where, since = 1, shaft.q, math.inf
        for effort in shaft.apply(0.0, self.duration):
            if abs(shaft.q - where) > 0.01 + 2 * shaft._count:
                where, since = shaft.q, shaft.t
            if shaft.t - since > _AT_REST:
                return
            yield effort

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["swing"]
        away = trace.q - hanging(evidence.bench)[evidence.joint]
        t, q = trace.t[trace.phase == 1], away[trace.phase == 1]
        if evidence.motor is None:  # what comes before the release is the hand's doing
            first = np.flatnonzero(np.abs(q) >= 0.99 * np.abs(q).max())[0]
            t, q = t[first:], q[first:]
        try:
            swing = ring_down(t, q)
        except RigError as error:
            self.skip(f"the joint is too damped to swing: {error}")
        stiffness = float(np.mean(trace.demand(6, 1e-4 - away) - trace.demand(6, -away)) / 1e-4)
        rate = 2 * math.pi * swing.natural_frequency
        results = {
            "swing_frequency": swing.frequency,
            "damping_ratio": swing.damping_ratio,
            "swing_viscous_friction": 2 * swing.damping_ratio * stiffness / rate,
            "swing_dry_friction": swing.dry_deflection * stiffness,
        }
        if math.isfinite(swing.quality):
            results["quality_factor"] = swing.quality
        self.note(f"Dry friction took {swing.dry_share:.0%} of the swing, and viscous the rest.")
        if evidence.mode == "voltage":
            self.note("At 0 V the motor brakes, so the viscous part includes its back-EMF.")
        series = {"angle": (t - t[0], q), "extremes": (swing.times - t[0], swing.extremes)}
        y = evidence.unit("angle ({q})")
        self._draw("Free swing", "time (s)", y, series, points=("extremes",), rank=1)
        return results
