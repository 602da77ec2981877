"""A multisine on a moving shaft: frequency response, bandwidth, inertia and delay.

The shaft keeps turning under the multisine, so that dry friction is a constant and the
response is linear.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, regress

_REPEAT = 2.0  # s, after which the multisine repeats
_TAIL = 0.1  # of a repeat: it keeps the stop out of the last one
_LINES = 16
_COHERENT = 0.9


class Response(Procedure):
    moves = "The shaft sweeps its travel while the motor buzzes."
    gives: ClassVar = {"inertia": "kg m^2", "bandwidth": "Hz", "delay": "s"}

    periods: int = parameter(
        12, min=4, max=1000, doc="How many periods of the test signal to play. Each takes 2 s"
    )

    @property
    def _lines(self) -> np.ndarray:
        """In cycles a repeat."""
        top = min(self._evidence.bench.loop.rate / 6, 60.0) * _REPEAT
        return np.unique(np.rint(np.geomspace(2, max(top, 4), _LINES))).astype(int)

    def drive(self, shaft: Shaft) -> Motion:
        rough, (low, high) = shaft._rough, shaft.travel
        assert rough
        speed = (0.5 if shaft._endless else 0.35) * shaft._top_speed
        rates = 2 * np.pi * self._lines / _REPEAT
        k = np.arange(len(rates))
        phases = np.pi * k * k / len(k)  # Schroeder's, for a low peak
        # Small enough that the shaft seldom reverses, nor the gear teeth part.
        most = 0.1 * shaft._strength
        if self._evidence.ratio != 1:
            most = min(most, 0.3 * (rough.friction + rough.weight))
        gains = np.hypot(rough.damping, rough.inertia * rates)
        sizes = np.minimum(most, 0.25 * speed * gains) * math.sqrt(2 / len(k))
        ticks = np.arange(round(_REPEAT / self._evidence.bench.loop.period))
        wave = sizes @ np.cos(np.outer(rates, ticks * _REPEAT / len(ticks)) + phases[:, None])
        wave, began = wave.tolist(), shaft.t
        legs = (shaft.move(goal, speed) for goal in itertools.cycle((high, low)))
        carrier = (
            shaft.turn(speed, math.inf) if shaft._endless else itertools.chain.from_iterable(legs)
        )
        for effort in carrier:
            repeat, share = divmod((shaft.t - began) / _REPEAT + 0.5 / len(wave), 1)
            if repeat + share > self.periods + 1 + _TAIL:
                break
            shaft.phase = int(repeat)  # the first repeat only settles
            yield effort + wave[int(share * len(wave))]
        yield from shaft._settle()

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        balance, trace = evidence.balance, evidence.traces["response"]
        at, size = balance.at, round(_REPEAT / trace.period)
        results = {"delay": balance.found["delay"].widened(0.0, 0.15 * trace.period)}
        if balance.calibrated:
            results["inertia"] = balance.found["inertia"]
        # Take away the sweep, and the effort that it needs with gravity and friction.
        sweep, short = trace[f"q_ref{evidence.joint + 1}"], trace.size(0.02)
        v = np.gradient(trace.q - sweep, trace.period)
        pace, gained = (
            trace.smooth(sweep, short, 1),
            np.gradient(np.gradient(sweep)) / trace.period**2,
        )
        torque = at["inertia"] * gained + at["weight"] * trace.demand(short, at["tilt"])
        needed = balance.effort_for(torque + balance.friction(pace), pace)
        effort = trace.effort - np.roll(needed, -round(at["delay"] / trace.period))
        rows = np.flatnonzero(trace.phase == 1)[0] + np.arange(self.periods * size)
        u, y = (np.fft.rfft(x[rows].reshape(-1, size))[:, self._lines] for x in (effort, v))
        hertz = self._lines / _REPEAT
        turn = 2 * np.pi * hertz * trace.period
        # Averaging repeats keeps the feedback from biasing it. The rest undoes the differencing.
        gain = y.sum(axis=0) / u.sum(axis=0) * turn / np.sin(turn)
        coherence = np.abs((y * u.conj()).sum(axis=0)) ** 2
        coherence /= (np.abs(u) ** 2).sum(axis=0) * (np.abs(y) ** 2).sum(axis=0)
        good = coherence > _COHERENT
        late, fitted = at["delay"] + at["lag"] + trace.period / 2, {}
        if good.sum() >= 4:
            damping, inertia = _first_order(hertz[good], gain[good], late)
            results |= self._bandwidth(damping.times(inertia, -1), hertz[good])
            line = np.geomspace(hertz[0], hertz[-1], 100)
            s = 2j * np.pi * line
            fitted["fitted"] = line, np.exp(-s * late) / (damping.value + s * inertia.value)
        else:
            self.note("Too few frequencies are coherent to give a bandwidth.")
        unit = evidence.unit(f"{{q}}/s per {evidence.effort_unit}")
        self._bode("From effort to speed", unit, {"measured": (hertz, gain)}, fitted, rank=6)
        series = {"measured": (hertz, coherence)}
        self._draw("", "frequency (Hz)", "coherence", series, log=True, points=("measured",))
        return results

    def _bandwidth(self, rate: Value, hertz: np.ndarray) -> dict[str, Value]:
        corner = rate.times(2 * np.pi, -1)
        if corner.value < corner.error:
            self.note(f"The speed's bandwidth is far below the lowest line, {hertz[0]:g} Hz.")
            return {}
        if not hertz[0] < corner.value < hertz[-1]:
            self._estimates = frozenset(("bandwidth",))
        return {"bandwidth": corner}


def _first_order(hertz: np.ndarray, gain: np.ndarray, delay: float) -> list[Value]:
    """The damping and the inertia that fit, from gain × (damping + s inertia) = exp(−s delay)."""
    s = 2j * np.pi * hertz
    undelayed = gain * np.exp(s * delay)
    columns = [np.r_[z.real, z.imag] for z in (undelayed, s * undelayed)]
    return regress(np.r_[np.ones(len(s)), np.zeros(len(s))], *columns)
