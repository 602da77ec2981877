"""Cogging and torque ripple against the motor's angle, from slow turns at two torques.

What does not change with the torque is cogging, and what grows with it is ripple. The load motor
cannot keep the speed quite steady, so some of both goes into the joint's own inertia and damping.
The test first shakes the joint to find those, and adds their share back.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.dynamometer.loaded import Loaded
from rig._procedures.dynamometer.readings import Readings
from rig._procedures.dynamometer.stand import Stand
from rig._procedures.motion import Motion
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, binned

_SHAKING, _LIGHT, _HEAVY = 1, 2, 3  # phases
_LOADS = {_LIGHT: 0.15, _HEAVY: 0.7}  # of the most torque. Both keep the gear teeth on one flank
_SHAKES = 6
_FASTEST_WAVE = 20.0  # Hz
_SAMPLED = 0.3  # of the sensor's rate: the highest frequency that is examined
_SLOWER = 1.25  # from one speed to the next
_STEADY = 0.55  # the shaft is slowed no further once its speed dips below this share of its mean
_EVEN = 0.88  # above this share, it takes three steps at once
_FEWEST = 8  # orders
_LONGEST_LAG = 0.02  # s, of a winding
_SHORTEST = 6.0  # s at each torque
_CLEAR = 5.0  # times the median amplitude of the orders around it, for an order to count
_MOST_ROWS = 40_000  # of the least squares


class Ripple(Loaded):
    moves = "The shaft turns slowly under a light torque, and then under a heavy one."
    gives: ClassVar = {
        "cogging_torque": "{tau}",
        "cogging_order": "",
        "cogging_peak_to_peak": "{tau}",
        "torque_ripple": "%",
        "ripple_order": "",
    }

    max_order: int = parameter(
        100, min=_FEWEST, max=500, doc="The most cycles in a turn of the motor to look for."
    )
    turns: int = parameter(2, min=1, max=1000, doc="Of the motor at each torque, at the least.")
    max_temperature: float = parameter(
        80.0, unit="degC", min=30, max=200, doc="For a motor with a thermometer, and no limit."
    )

    @property
    def _counts(self) -> float:
        """Of the encoder, in one turn of the motor."""
        evidence = self._evidence
        return math.tau / (evidence.ratio * evidence.bench.resolution(evidence.joint) or 1e-9)

    @property
    def _orders(self) -> np.ndarray:
        return np.arange(1, min(self.max_order, int(self._counts / 3 + 1e-6)) + 1)

    def _check(self) -> None:
        super()._check()
        if len(self._orders) < _FEWEST:
            self.skip(
                f"the encoder's {self._counts:.0f} counts in a turn of the motor are too few."
            )

    def drive(self, shaft: Shaft) -> Motion:
        stand, ratio = self._stand(shaft), self._evidence.ratio
        gains = stand.gains
        wave = min(_FASTEST_WAVE, 0.05 / shaft._dt, 1 / (8 * gains.sensor_period))
        slowest = math.tau * wave / (self._orders[-1] * ratio)
        fastest = math.tau * _SAMPLED / (gains.sensor_period * _FEWEST * ratio)
        speeds = [min(slowest * _SLOWER**k, fastest, 0.3 * gains.speed) for k in range(10, -1, -1)]
        speeds = list(dict.fromkeys(speeds))
        yield from self._shake(stand, min(3.0, wave / 2))
        for phase in (_HEAVY, _LIGHT):
            yield from stand.keep_cool(self.max_temperature)
            speeds = yield from self._slow_down(stand, speeds, _LOADS[phase] * gains.torque, phase)
            each = math.tau / (stand.speed * ratio)  # s a turn
            shaft.phase = phase
            yield from stand.dwell(each * max(self.turns, math.ceil(_SHORTEST / each)))
            shaft.phase = 0
        yield from stand.stop()

    def _slow_down(self, stand: Stand, speeds: list[float], torque: float, phase: int) -> Motion:
        """Come down from above, as a shaft that once sticks is slow to get going again.

        The heavy torque stops where cogging makes the speed uneven. Returns the speeds it took.
        """
        yield from stand.go(0.3 * stand.gains.speed, torque)
        k = 0
        while True:
            yield from stand.go(speeds[k], torque)
            dip = (yield from self._slowest(stand)) / speeds[k] if phase == _HEAVY else 1.0
            if dip < _STEADY or k + 1 == len(speeds):
                return speeds[: k + 1]
            k = min(k + (1 if dip < _EVEN else 3), len(speeds) - 1)

    def _slowest(self, stand: Stand) -> Motion:
        """Turn for a while, and return the least speed."""
        shaft, effort, places = stand.shaft, stand.effort, []
        for _ in stand.ticks(max(0.5, 1.0 / (stand.speed * self._evidence.ratio))):
            places.append(shaft.q)
            yield effort
        apart = min(math.ceil(3 * shaft._count / (stand.speed * shaft._dt)) + 1, len(places) // 2)
        return min(np.subtract(places[apart:], places[:-apart])) / (apart * shaft._dt)

    def _shake(self, stand: Stand, hertz: float) -> Motion:
        """About a speed at which cogging is too quick to matter."""
        gains, middle = stand.gains, 0.3 * stand.gains.speed
        yield from stand.go(middle, 0.4 * gains.torque)
        impedance = math.hypot(gains.per_speed / gains.per_torque, math.tau * hertz * stand.inertia)
        size, effort = min(middle / 3, 0.2 * gains.torque / impedance), stand.effort
        for share in stand.ticks((_SHAKES + 1) / hertz):
            cycles = share * (_SHAKES + 1)
            stand.shaft.phase = _SHAKING * (cycles >= 1)
            stand.turn(middle + size * math.sin(math.tau * cycles))
            yield effort
        stand.shaft.phase = 0

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        trace = evidence.traces["ripple"]
        read = Readings(evidence, trace)
        self._say_how_torque_is_known()
        spans = dict(read.spans())
        parts = self._corrected(read, spans[_SHAKING])
        turns = evidence.ratio * read.v[spans[_HEAVY]].mean() / math.tau * trace.period  # a tick
        orders = self._orders[self._orders * turns * read.reading_period <= _SAMPLED]
        low, high = (float(read.torque[spans[k]].mean()) for k in _LOADS)
        light, heavy = (self._harmonics(read, parts, spans[k], orders) for k in _LOADS)
        if evidence.ratio != 1 and evidence.bench.joint[evidence.joint].encoder.on == "joint":
            heavy = np.abs(heavy) * np.exp(1j * np.angle(light))  # wind-up shifts the phase
        ripple = (heavy - light) / (high - low)
        cogging = light - low * ripple
        # Each leaks a little into the other, through friction and lags.
        cogging, cogging_noise = _standing_out(cogging, 0.1 * np.abs(heavy - light))
        ripple, ripple_noise = _standing_out(ripple, 0.05 * np.abs(light) / (high - low))

        if len(orders) < len(self._orders) and not (cogging.any() or ripple.any()):
            self.skip(
                f"the shaft turned steadily only at a speed that hides orders above {orders[-1]}, "
                "and none was found below. Use a faster sensor, or a higher loop.rate."
            )
        angle = np.linspace(0, math.tau, 16 * len(orders))
        waves = np.exp(1j * np.outer(angle, orders))
        results = {"cogging_torque": _largest(cogging, cogging_noise)}
        results["torque_ripple"] = _largest(ripple, ripple_noise).times(100.0)
        for name, found in (("cogging", cogging), ("ripple", ripple)):
            if found.any():
                results[f"{name}_order"] = Value(orders[np.abs(found).argmax()])
            else:
                self.note(f"No {name} stands out from the noise, up to order {orders[-1]}.")
        if cogging.any():
            spread = float(np.ptp((waves @ cogging).real))
            results["cogging_peak_to_peak"] = Value(spread, 2 * results["cogging_torque"].error)
        self.note(
            "Each amplitude is the peak of the strongest order, and an order is the cycles in one "
            f"turn of the motor. Those up to {orders[-1]} were examined."
        )
        self._table = {"order": orders.tolist(), "cogging": np.abs(cogging).tolist()}
        self._table |= {"ripple": np.abs(ripple).tolist()}
        self._plot(read, parts[0] + parts[1], spans, {_LIGHT: low, _HEAVY: high})
        y = evidence.unit("amplitude ({tau})")
        series = {"cogging": (orders, np.abs(cogging))}
        series["ripple, at the heavy torque"] = orders, np.abs(ripple) * high
        self._draw("Orders", "cycles in a turn of the motor", y, series, bars=True)
        return results

    def _corrected(self, read: Readings, shaking: slice) -> tuple[np.ndarray, np.ndarray]:
        """The torque with what the damping took of it, and what the inertia took.

        The joint's impedance is damping / (1 + s lag) + s inertia, as back-EMF acts through L / R.
        """
        trace, lag = read.trace, 0.0
        hertz = _SHAKES / (trace.period * len(trace.t[shaking]))
        rate, own = math.tau * hertz, read.impedance(shaking, hertz)
        if self._evidence.mode == "voltage" and trace.current is not None:
            drop = -read.phasor(read.v, shaking, hertz) / read.phasor(trace.current, shaking, hertz)
            lag = min(max(drop.imag / drop.real / rate, 0.0), _LONGEST_LAG)
        damping = own.real * (1 + (rate * lag) ** 2)
        inertia = own.imag / rate + own.real * lag
        late = scipy.signal.lfilter(
            *scipy.signal.bilinear([1.0], [max(lag, 1e-6), 1.0], 1 / trace.period), read.v
        )
        return read.torque + damping * late, inertia * read.a

    def _harmonics(
        self, read: Readings, parts: tuple[np.ndarray, np.ndarray], span: slice, orders: np.ndarray
    ) -> np.ndarray:
        """Each order's complex amplitude, from the torque without and with the part of inertia."""
        trace, mean = read.trace, read.v[span].mean()
        count = trace.bench.resolution(self._evidence.joint)
        speed = trace.smooth(trace.q, trace.size(min(6 * count / max(mean, 1e-9), 0.5), 4), 1)[span]
        turning = speed > 0.05 * mean  # at rest, friction would hide the torque
        if turning.mean() < 0.9 or mean <= 0 or len(orders) < _FEWEST / 2:
            self.skip(
                "the load motor could not turn the shaft steadily. Raise loop.rate, or fit a "
                "flywheel on the load's side and add it to load_motor.inertia."
            )
        angle, *torques = (x[span][turning] for x in (self._evidence.ratio * trace.q, *parts))
        size = math.ceil(len(angle) / _MOST_ROWS)
        if size > 1:  # far more ticks than the highest order needs
            angle, *torques = binned(np.arange(len(angle)) // size, angle, *torques)
        time, phases = np.linspace(-1, 1, len(angle)), np.outer(angle, orders)
        columns = np.column_stack([np.cos(phases), -np.sin(phases), time**0, time, time**2])
        found = np.linalg.lstsq(columns.T @ columns, columns.T @ np.transpose(torques))[0]
        direct, inertial = (found[: len(orders)] + 1j * found[len(orders) : -3]).T
        # Averaging over a tick each way, and knowing the angle only to a count, blur a known share.
        cycles = orders * self._evidence.ratio * mean * trace.period / math.tau  # in a tick
        held = np.sinc(cycles * max(2, read.reading_period))
        return (direct / held + inertial / np.sinc(cycles) ** 2) / np.sinc(orders / self._counts)

    def _plot(
        self, read: Readings, torque: np.ndarray, spans: dict[int, slice], levels: dict[int, float]
    ) -> None:
        evidence, series = self._evidence, {}
        for phase, name in ((_HEAVY, "heavy torque"), (_LIGHT, "light torque")):
            angle = evidence.ratio * read.trace.q[spans[phase]] % math.tau
            bins = np.rint(angle / math.tau * min(3 * len(self._orders), self._counts))
            x, y = binned(bins, angle, torque[spans[phase]])
            series[name] = x, y - y.mean()
        label = evidence.unit("torque less its mean ({tau})")
        self._draw("Cogging and ripple", "motor angle (rad)", label, series, rank=8)
        light, heavy = (levels[k] for k in _LOADS)
        self.note(f"The torques were {light:.2g} and {heavy:.2g} {evidence.unit('{tau}')}.")


def _standing_out(waves: np.ndarray, leak: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The orders that are more than noise, with the rest 0, and the noise's size at each."""
    sizes = np.abs(waves)
    noise = np.maximum(scipy.ndimage.median_filter(sizes, 11, mode="reflect"), np.median(sizes))
    return waves * (sizes > _CLEAR * noise + leak + 0.02 * sizes.max()), noise


def _largest(waves: np.ndarray, noise: np.ndarray) -> Value:
    if not waves.any():
        return Value(0.0, _CLEAR * float(np.median(noise)))
    k = int(np.abs(waves).argmax())
    return Value(float(abs(waves[k])), 1.7 * float(noise[k])).widened(0.04)
