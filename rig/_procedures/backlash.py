"""A torque–angle loop against the clamp: backlash, hysteresis and rendered stiffness."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, combined, mean, regress
from rig._procedures.trace import Trace

_STRETCH = 0.5  # rad: how far the spring's target is drawn from the shaft
_FIRM = 0.3  # of the peak torque: above it, the teeth are surely in contact


class Backlash(Procedure):
    moves = "The motor winds slowly against the clamp, to and fro, as a spring would."
    held = True
    gives: ClassVar = {
        "backlash": "{q}",
        "gear_stiffness": "{tau}/{q}",
        "hysteresis_loss": "J",
        "asked_stiffness": "{tau}/{q}",
        "rendered_stiffness": "{tau}/{q}",
    }
    effort: float = parameter(
        0.5, min=0.02, max=1, doc="The effort to use, as a fraction of the most that is allowed"
    )
    cycles: int = parameter(3, min=1, max=1000, doc="How many times to load the shaft both ways")
    period: float = parameter(3.0, unit="s", min=0.5, max=600, doc="How long each cycle takes")

    def _check(self) -> None:
        super()._check()
        evidence = self._evidence
        if not (self._on_motor or evidence.channel("load") or evidence.channel("current_measured")):
            self.skip("it needs an encoder on the motor, a current sensor or a load cell.")

    @property
    def _on_motor(self) -> bool:
        return self._evidence.bench.joint[self._evidence.joint].encoder.on == "motor"

    def drive(self, shaft: Shaft) -> Motion:
        """An impedance law, whose target swings from side to side."""
        stiffness = (yield from self._evidence.ramp(shaft, self.effort)) / _STRETCH
        shaft.phase, began = 1, shaft.t
        while (turns := (shaft.t - began) / self.period) < self.cycles:
            shaft._target = shaft._start + _STRETCH * math.cos(2 * math.pi * turns)
            yield stiffness * (shaft._target - shaft.q)

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["backlash"]
        loop = trace.phase == 1
        torque, results, gaps = self._torque(trace), dict[str, Value](), list[Value]()
        push = (trace.effort if torque is None else torque)[loop]
        q, firm = trace.q[loop], np.abs(push) > _FIRM * np.abs(push).max()
        if self._on_motor:
            half, give, _ = regress(q[firm], np.sign(push[firm]), push[firm], 1.0)
            # Each flank is known to a count, unless the teeth bend through several.
            count = trace.bench.resolution(evidence.joint)
            bent = abs(give.value) * np.ptp(np.abs(push[firm])) / (count or 1e-9)
            gaps.append(half.times(2.0).widened(0.005, 0.9 * count / max(bent / 2, 1)))
            if torque is not None and bent > 2 and give.value > 3 * give.error:
                results["gear_stiffness"] = Value(1.0).times(give, -1).widened(0.5 / bent + 0.02)
        if (steps := evidence.steps) and (gain := evidence.constant("gain")):
            gaps.append(steps.flux.times(gain, -1).widened(0.01))
        if gaps:
            results["backlash"] = combined(gaps)
        else:
            self.note(
                "An encoder on the output cannot see backlash. On a voltage drive with a current "
                "sensor, run the resistance and speed tests too, and it is found from back-EMF."
            )
        unit = evidence.effort_unit if torque is None else evidence.unit("{tau}")
        angle = evidence.unit("angle ({q})")
        self._draw(
            "Torque–angle loop", angle, f"push ({unit})", {"loop": (q - q.mean(), push)}, rank=2
        )
        if torque is None:
            self.note("Loss and stiffness need a load cell, or the speed test's constants.")
            return results
        if self._on_motor:
            loops = zip(*(np.array_split(x, self.cycles) for x in (push, q)), strict=True)
            areas = np.array([np.trapezoid(*each) for each in loops])
            results["hysteresis_loss"] = mean(areas) if len(areas) > 1 else Value(areas[0])
        # While unwinding, gears that lose power hold more than the motor gives.
        target = trace[f"q_ref{evidence.joint + 1}"][loop]
        rate = np.gradient(target)
        firm &= rate * (target - q) > 0
        firm &= np.abs(target - q) > _FIRM * _STRETCH  # leaves out the blow as the teeth meet
        stretch = (target - q)[firm]
        # The rate takes up the link's delay, and the sign takes up friction.
        rendered = regress(push[firm], stretch, rate[firm], np.sign(stretch), 1.0)[0]
        results["rendered_stiffness"] = rendered.widened(0.005)
        if evidence.motor and evidence.motor.known:
            asked = trace.held(f"tau_request{evidence.joint + 1}")[loop][firm]
            results["asked_stiffness"] = Value(regress(asked, stretch)[0].value)
        return results

    def _torque(self, trace: Trace) -> np.ndarray | None:
        """By the load cell, or else from the current."""
        evidence = self._evidence
        if cell := evidence.channel("load"):
            return trace[cell]
        self._estimates = frozenset(("gear_stiffness", "hysteresis_loss", "rendered_stiffness"))
        gain, efficiency = evidence.constant("gain"), evidence.constant("efficiency")
        drive = trace.current if evidence.mode != "torque" else None
        if drive is None and evidence.mode != "voltage":
            drive = trace.effort
        elif drive is None and (resistance := evidence.constant("resistance")):
            drive = trace.effort / resistance.value
        if drive is None or not (gain and efficiency):
            return None
        return gain.value * efficiency.value * trace.smooth(drive, trace.size(0.05))
