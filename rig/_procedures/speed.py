"""A speed sweep both ways: the back-EMF constant and the friction curve."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.balance import Balance
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned

_SLOWEST = 0.015  # of the top speed
_DWELL = 1.2  # s at each speed, if the travel allows
_FAST_DWELL = 2.5  # s, over several passes: viscous friction shows only at speed
_GEARED = 3  # times as long: back-EMF dwarfs it there, and backlash spoils much of each pass


class Speed(Procedure):
    moves = "The shaft sweeps its travel both ways, from a crawl up to speed."
    gives: ClassVar = {
        "back_emf_constant": "V s/rad",
        "resistance": "ohm",
        "dead_band": "V",
        "coulomb_friction": "{tau}",
        "viscous_friction": "{tau} s/{q}",
        "stribeck_rise": "{tau}",
        "stribeck_speed": "{q}/s",
    }

    speeds: int = parameter(12, min=4, max=200, doc="How many speeds to try")

    def drive(self, shaft: Shaft) -> Motion:
        low, high = shaft.travel
        middle = shaft._middle
        slow = np.geomspace(_SLOWEST, 0.2, self.speeds // 2, endpoint=False)
        shares = np.r_[slow, np.linspace(0.2, 1, self.speeds - len(slow))]
        dwell = _FAST_DWELL * (1 if self._evidence.ratio == 1 else _GEARED)
        for k, speed in enumerate((shares * shaft._top_speed).tolist()):
            if shaft._endless:
                for way in (1, -1):
                    shaft.phase = way * (k + 2)
                    yield from shaft.turn(way * speed, _DWELL + 2 * speed / shaft._acceleration)
                continue
            half = speed * _DWELL / 2
            start, end = max(middle - half, low), min(middle + half, high)
            shaft.phase = 0
            yield from shaft.move(start)
            for _ in range(max(round(dwell * speed / (high - low)), 1)):
                for way, goal in ((1, end), (-1, start)):
                    shaft.phase = way * (k + 2)
                    yield from shaft.move(goal, speed)
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        balance = evidence.balance
        found, results = balance.found, dict[str, Value]()
        if evidence.mode == "voltage":
            results["back_emf_constant"] = found["gain"].times(evidence.ratio, -1)
            results |= {k: found[k] for k in ("resistance", "dead_band") if k in found}
        if evidence.mode == "voltage" and not balance.electrical:
            self._estimates = frozenset(("back_emf_constant", "resistance", "coulomb_friction"))
            self.note(
                "With no current sensor, viscous friction cannot be told from back-EMF. It and "
                "the drive's dead band are taken from the rig file, and the rest leans on them."
            )
        if not balance.calibrated:
            if not results:
                evidence.calibrated()
            self.note("Friction needs a current sensor, a weighed arm or a known resistance.")
            return results
        names = {"coulomb": "coulomb_friction", "viscous": "viscous_friction"}
        if balance.stribeck:
            names |= {"hump": "stribeck_rise", "stribeck": "stribeck_speed"}
        results |= {name: found[key] for key, name in names.items() if key in found}
        slowest = self._friction_curve(balance)
        if not balance.stribeck:
            unit = evidence.unit("{q}/s")
            self.note(f"Friction shows no clear Stribeck rise down to {slowest:.2g} {unit}.")
        return results

    def _friction_curve(self, balance: Balance) -> float:
        """Draw it, and return the slowest speed on it."""
        ours = balance.of("speed") & (balance.phase != 0)
        left = balance.delivered() - balance.torque() + balance.friction(balance.v)
        speeds, friction = binned(balance.phase[ours], balance.v[ours], left[ours], least=3)
        top = np.abs(balance.v[ours]).max(initial=0.0)
        line = top * np.r_[-np.geomspace(1, 1e-3, 80), np.nan, np.geomspace(1e-3, 1, 80)]
        unit = self._evidence.unit
        self._draw(
            "Friction at the joint",
            unit("speed ({q}/s)"),
            unit("friction ({tau})"),
            {"measured": (speeds, friction), "fitted": (line, balance.friction(line))},
            points=("measured",),
            rank=5,
        )
        return float(np.abs(speeds).min(initial=top))
