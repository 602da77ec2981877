"""A dynamometer's run as its tests see it: torque at the shaft, and power at the terminals."""

import math
from functools import cached_property

import numpy as np

from rig._model.along import terms
from rig._model.parameters import describe
from rig._procedures.evidence import Evidence
from rig._procedures.statistics import regress
from rig._procedures.trace import Trace


def efficiency(mechanical: np.ndarray, electrical: np.ndarray) -> np.ndarray:
    """What comes out over what goes in, either way. It is 0 where both sides feed the losses."""
    out = np.maximum(mechanical, 0) + np.maximum(-electrical, 0)
    into = np.maximum(electrical, 0) + np.maximum(-mechanical, 0)
    return out / np.maximum(into, 1e-300)


def hann(size: int) -> np.ndarray:
    """Weights for a mean in which a ripple of any frequency counts for little."""
    weights = np.hanning(size + 2)[1:-1]
    return weights / weights.sum()


def reading_period(readings: np.ndarray) -> int:
    """Ticks between a sensor's readings, which the log repeats until the next."""
    gaps = np.diff(np.flatnonzero(np.diff(readings)))
    return round(float(np.median(gaps))) if len(gaps) else 1


class Readings:
    """`torque` is what the joint passes to the load. `v` and `a` are raw, and need averaging."""

    def __init__(self, evidence: Evidence, trace: Trace) -> None:
        self._evidence, self.trace, bench, j = evidence, trace, evidence.bench, evidence.joint
        assert bench.load_motor
        h, beyond = trace.period, bench.load_motor.shaft_inertia
        self.v, self.a = np.gradient(trace.q, h), np.pad(np.diff(trace.q, 2), 1) / h**2
        self.inertia = float(terms(describe(bench), 0.0).mass[j, j]) - beyond  # by the rig file
        sensor = evidence.torque_sensor
        raw = trace.held(sensor) if sensor else -trace["load_tau"]
        self.reading_period = reading_period(raw) if sensor else 1
        age = h * self.reading_period / 2
        self.torque = np.interp(trace.t + age, trace.t, raw) + (0 if sensor else beyond * self.a)

    def spans(self) -> list[tuple[int, slice]]:
        return [(phase, span) for phase, span in self.trace.spans() if phase > 0]

    def phasor(self, signal: np.ndarray, span: slice, hertz: float) -> complex:
        """The signal's complex amplitude at one frequency."""
        weights, part = hann(span.stop - span.start), signal[span]
        turning = np.exp(-2j * np.pi * hertz * self.trace.t[span])
        return complex(2 * weights @ ((part - weights @ part) * turning))

    def impedance(self, span: slice, hertz: float) -> complex:
        """The torque that it takes to shake the joint, for each unit of speed."""
        return -self.phasor(self.torque, span, hertz) / self.phasor(self.v, span, hertz)

    def _sensed(self, kind: str) -> np.ndarray | None:
        bench, n = self._evidence.bench, self._evidence.joint + 1
        names = [s.name for s in bench.sensor if s.kind == kind and s.joint == n]
        return self.trace[names[0]] if names else None

    def _modelled(self, name: str) -> np.ndarray:
        channel = self._evidence.channel(name)
        return self.trace.held(channel) if channel else np.full(len(self.v), math.nan)

    @cached_property
    def current(self) -> np.ndarray:
        """A: measured, or else by the motor's constants. NaN without either."""
        measured = (self._sensed("current"), self.trace.current)
        return next((x for x in measured if x is not None), self._modelled("current"))

    @property
    def power_is_measured(self) -> bool:
        volts = self._evidence.mode == "voltage" or self._sensed("voltage") is not None
        return volts and (self._sensed("current") is not None or self.trace.current is not None)

    def voltage(self, dead_band: float) -> np.ndarray:
        """V at the terminals. A voltage drive sets a duty, so a higher supply gives more."""
        evidence, sensed = self._evidence, self._sensed("voltage")
        if sensed is not None:
            return sensed
        volts = self._modelled("voltage")
        if evidence.mode != "voltage":
            return volts
        if evidence.supply and evidence.motor and evidence.motor.supply:
            volts = volts * self.trace[evidence.supply] / evidence.motor.supply
        return np.sign(volts) * np.maximum(np.abs(volts) - dead_band, 0.0)

    def dead_band(self, spans: list[slice]) -> float:
        """V that the bridge does not pass, where V = R i + K v over these steady spans shows it."""
        given = self._evidence.given()["dead_band"].value
        if not self.power_is_measured or self._evidence.mode != "voltage" or len(spans) < 12:
            return given
        signals = self.voltage(0.0), self.current, self.v, self.trace.t
        volts, amperes, speed, t = (means(x, spans) for x in signals)
        rows = np.abs(volts) > 0.08 * np.abs(volts).max()  # surely past it
        warming = amperes * (t - t.mean())
        columns = (x[rows] for x in (np.sign(volts), amperes, speed, warming))
        found = regress(volts[rows], *columns, 1.0)[0]
        return max(found.value, 0.0) if abs(found.value - given) > found.error else given


def means(signal: np.ndarray, spans: list[slice]) -> np.ndarray:
    return np.array([hann(span.stop - span.start) @ signal[span] for span in spans])
