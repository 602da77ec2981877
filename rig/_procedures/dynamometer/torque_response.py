"""How quickly torque follows the effort, with the shaft held: a multisine, and then steps.

Both ride on a steady push, which keeps the gear teeth on one flank.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import scipy

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.dynamometer.readings import reading_period
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, mean
from rig._procedures.trace import Trace

_WAVES, _UP, _DOWN = 1, 2, 3  # phases
_MIDDLE, _SWING = 0.65, 0.3  # of the most effort
_REPEAT, _STEP = 1.0, 0.2  # s
_LINES = 20
_HIGHEST = 0.35  # of the rate
_HALF_POWER = math.sqrt(0.5)


class TorqueResponse(Procedure):
    moves = "The motor pushes on the held shaft, buzzes, and then steps its torque up and down."
    gives: ClassVar = {
        "torque_bandwidth": "Hz",
        "torque_rise_time": "s",
        "torque_delay": "s",
        "torque_overshoot": "%",
    }
    _loaded = True

    against: Literal["clamp", "load-motor"] | None = parameter(
        None, doc="What holds the shaft. Left out, a clamp if there is a torque sensor."
    )
    effort: float = parameter(
        0.5, min=0.02, max=1, doc="A share of the cap, or of the rated current."
    )
    periods: int = parameter(8, min=4, max=1000, doc="Of the multisine, of 1 s each.")
    steps: int = parameter(10, min=3, max=1000, doc="How many, each way.")

    @property
    def _sensor(self) -> str | None:
        return self._evidence.torque_sensor or self._evidence.channel("load")

    def _check(self) -> None:
        super()._check()
        evidence = self._evidence
        self.held = self.against == "clamp" or (self.against is None and bool(self._sensor))
        if self.held and not self._sensor:
            self.skip("against a clamp, it needs a torque sensor or a load cell.")
        if not (self.held or evidence.loaded):
            self.skip("it needs a torque sensor, or a [load_motor] on this joint.")
        if not (self.held or evidence.channel("current_measured")):
            self.skip("against the load motor, it needs the tested motor's current measured.")

    @property
    def _size(self) -> int:
        """Ticks in one period of the multisine."""
        return max(round(_REPEAT * self._evidence.bench.loop.rate), 64)

    @property
    def _lines(self) -> np.ndarray:
        """In cycles a period."""
        return np.unique(np.rint(np.geomspace(1, _HIGHEST * self._size, _LINES))).astype(int)

    def drive(self, shaft: Shaft) -> Motion:
        most = yield from self._push(shaft)
        k, ticks = np.arange(len(self._lines)), np.arange(self._size)
        turns = np.outer(self._lines, ticks) / self._size + (k * k / (2 * len(k)))[:, None]
        wave = np.cos(math.tau * turns).sum(axis=0)  # with Schroeder's phases, for a low peak
        for period in range(self.periods + 1):
            shaft.phase = _WAVES * (period > 0)
            yield from (most * (_MIDDLE + _SWING * wave / np.abs(wave).max())).tolist()
        for step in range(self.steps + 1):
            for phase, way in ((_UP, 1), (_DOWN, -1)):
                shaft.phase = phase * (step > 0)
                yield from [most * (_MIDDLE + way * _SWING / 2)] * max(self._size // 5, 20)
        shaft.phase = 0
        yield from np.linspace(most * _MIDDLE, 0, self._size // 2).tolist()

    def _push(self, shaft: Shaft) -> Motion:
        """Ramp up until the first of the limits is near, and return that effort."""
        evidence, most, effort = self._evidence, self._evidence.most_sensed, 0.0
        if shaft._load and not self.held:
            shaft._load.hold_speed(0.0)
            yield 0.0
            most = min(most, -shaft._load.torque_range[0])
        for effort in evidence.ramp(shaft, self.effort):
            torque = shaft[self._sensor or ""] if self.held else shaft["load_tau"]
            if abs(torque) > 0.6 * most or shaft[f"limit{evidence.joint + 1}"]:
                return 0.8 * effort
            yield effort
        return effort

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["torque-response"]
        torque = trace.held(self._sensor or "") if trace.clamped else self._by_current(trace)
        h, gap = trace.period, reading_period(torque[trace.phase == _WAVES])
        rows = np.flatnonzero(trace.phase == _WAVES)
        count = len(rows) // self._size
        lines = self._lines[self._lines <= _HIGHEST * self._size / gap]
        if len(lines) < 5:
            self.skip(f"the sensor gives only {1 / (gap * h):.2g} readings a second.")
        u, y = (
            np.fft.rfft(x[rows[: count * self._size]].reshape(count, -1))[:, lines]
            for x in (trace.effort, torque)
        )
        hertz, gain = lines / (self._size * h), y.sum(axis=0) / u.sum(axis=0)
        scatter = (y / u).std(axis=0, ddof=1) / math.sqrt(count)
        if gain[0].real < 5 * scatter[:3].max():
            self.skip("the torque did not follow the effort. Check the sensor, and its sign.")
        steady, fitted = _lag_and_delay(hertz, gain)
        gain, scatter = gain / steady, scatter / steady
        self._bode("From effort to torque", "", {"measured": (hertz, gain)}, {"fitted": fitted}, 5)
        self._table = {"frequency": hertz.tolist(), "gain": np.abs(gain).tolist()}
        self._table["phase"] = np.unwrap(np.angle(gain)).tolist()
        self.note(
            f"These include the link's delay, and the sensor's own lag at {1 / (gap * h):g} Hz."
        )
        return self._bandwidth(hertz, np.abs(gain), scatter, gap * h) | self._step(
            trace, torque, gap
        )

    def _by_current(self, trace: Trace) -> np.ndarray:
        """The load motor gives way to a quick change, so it can only set the current's scale."""
        assert trace.current is not None
        self._estimates = frozenset(self.gives)
        self.note("Torque is estimated from the motor's current, scaled by the load motor's.")
        rows = trace.phase > 0
        return trace.current * abs(trace["load_tau"][rows].mean() / trace.current[rows].mean())

    def _bandwidth(
        self, hertz: np.ndarray, gain: np.ndarray, scatter: np.ndarray, period: float
    ) -> dict[str, Value]:
        """Where the gain falls by 3 dB for good."""
        k = int(np.flatnonzero(gain >= _HALF_POWER).max())
        if k + 1 == len(hertz):
            self._estimates |= {"torque_bandwidth"}
            self.note(
                f"The bandwidth is above {hertz[-1]:.3g} Hz, the most that the rate can show."
            )
            return {"torque_bandwidth": Value(hertz[-1])}
        # For a first-order lag, 1 / gain² is a straight line in frequency².
        corner = math.sqrt(np.interp(2.0, gain[k : k + 2] ** -2, hertz[k : k + 2] ** 2))
        sampling = 5 * (corner * period) ** 2
        return {"torque_bandwidth": Value(corner).widened(0.01 + sampling + 6 * scatter[k])}

    def _step(self, trace: Trace, torque: np.ndarray, gap: int) -> dict[str, Value]:
        spans = [(phase, span) for phase, span in trace.spans() if phase in (_UP, _DOWN)]
        size, h = min(span.stop - span.start for _, span in spans), trace.period
        tail, steps = size // 4, []
        for phase, span in spans:
            before = torque[span.start - tail : span.start].mean()
            steps.append(
                (torque[span.start : span.start + size] - before) * (1 if phase == _UP else -1)
            )
        rises = np.array(steps) / np.array(steps)[:, -tail:].mean()
        rise, t = rises.mean(axis=0), np.arange(size) * h

        def reaches(share: float) -> float:
            k = max(int(np.argmax(rise >= share)), 1)
            return float(np.interp(share, rise[k - 1 : k + 1], t[k - 1 : k + 1]))

        climb, peak = reaches(0.9) - reaches(0.1), int(rise[:-tail].argmax())
        noise = mean(rises[:, peak]).error
        shown = t <= max(4 * reaches(0.9), 12 * gap * h, 2 * t[peak] * (rise[peak] > 1 + 2 * noise))
        series = {"measured": (1e3 * t[shown], rise[shown])}
        self._draw("Mean step", "time (ms)", "share of the step", series, points=("measured",))
        over = rise[peak] - 1 if rise[peak] > 1 + 2 * noise else 0.0
        return {
            "torque_rise_time": Value(climb, gap * h / 2).widened(5 * noise),
            "torque_delay": Value(reaches(0.5), gap * h / 2),
            "torque_overshoot": Value(100 * over, 200 * noise),
        }


def _lag_and_delay(
    hertz: np.ndarray, gain: np.ndarray
) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
    """Fit k exp(−s delay) / (1 + a s + b s²). Returns k, and the line without it."""
    size = np.abs(gain / gain[0])

    def model(x: np.ndarray, at: np.ndarray) -> np.ndarray:
        s = 1j * at / hertz[-1]
        return np.exp(-s * x[2]) / (1 + x[0] * s + x[1] * s * s)

    def misfit(x: np.ndarray) -> np.ndarray:
        line = model(x, hertz)
        turn = np.unwrap(np.angle(line)) - np.unwrap(np.angle(gain))
        return np.r_[x[3] * np.abs(line) - size, size * turn]

    found = scipy.optimize.least_squares(misfit, [1.0, 0.1, 1.0, 1.0], bounds=(0, np.inf)).x
    # What the model lacks shows at high frequency, and must not move the steady gain.
    steady = float(np.abs(gain / model(found, hertz))[:4].mean())
    line = np.geomspace(hertz[0], hertz[-1], 150)
    return steady, (line, model(found, line))
