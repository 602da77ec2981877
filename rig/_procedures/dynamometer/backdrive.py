"""The load motor drives the joint: the torque that it takes, and the joint's output impedance."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rig._file.parameters import parameter
from rig._log.run import Run
from rig._procedures.dynamometer.loaded import Loaded
from rig._procedures.dynamometer.readings import Readings, means
from rig._procedures.dynamometer.stand import Stand
from rig._procedures.motion import Motion
from rig._procedures.posture import hangs
from rig._procedures.shaft import Shaft
from rig._procedures.statistics import Value, regress

_OFF, _LAW = 100, 200  # the phases of their first frequencies
_CRAWL, _FASTEST = 0.01, 0.25  # of the most speed
_LEG = 0.8  # s at each speed, each way
_SWING = 0.3  # rad each way, at the most
_FEWEST = 4  # frequencies, for a fit
_HARDEST = 0.35  # of the most torque


class Backdrive(Loaded):
    moves = "The load motor turns and shakes the joint, with no effort and then under your law."
    gives: ClassVar = {
        "backdrive_torque": "{tau}",
        "backdrive_damping": "{tau} s/{q}",
        "output_inertia": "{tau} s^2/{q}",
        "law_stiffness": "{tau}/{q}",
        "law_damping": "{tau} s/{q}",
    }
    _endless, _uses_law = False, True

    lowest: float = parameter(0.5, unit="Hz", min=0.01, max=100, doc="The first frequency.")
    frequencies: int = parameter(8, min=5, max=60, doc="How many, up to a 25th of the rate.")

    def drive(self, shaft: Shaft) -> Motion:
        stand = self._stand(shaft)
        low, high = shaft.travel
        room = min(high - shaft.q, shaft.q - low, 2 * _SWING if shaft._hangs else math.inf)
        if room <= 0:
            self.skip("the joint is not within its travel.")
        yield from self._sweeps(stand, room)
        highest = min(40.0, 0.04 / shaft._dt, 1 / (8 * stand.gains.sensor_period))
        lines = np.geomspace(min(self.lowest, highest / 4), highest, self.frequencies).tolist()
        yield from self._shakes(stand, lines, min(_SWING, room / 2), _OFF)
        if shaft._law:
            shaft._under_law = True
            yield from self._shakes(stand, lines, min(_SWING, room / 2), _LAW)
            shaft._under_law = False
        yield from stand.dwell(stand.ramp_time(0.0), 0.0)

    def _sweeps(self, stand: Stand, room: float) -> Motion:
        """There and back over the same path, so that the sensor's zero cancels."""
        shaft, gains, count = stand.shaft, stand.gains, 0
        speed, drag = _CRAWL * min(gains.speed, 20 * room), 0.0
        if gains.per_speed:
            speed = min(speed, 0.02 * gains.torque * gains.per_torque / gains.per_speed)
        while count < 8 or (speed < _FASTEST * gains.speed and drag < _HARDEST * gains.torque):
            ramp = stand.ramp_time(speed)
            leg = min(max(_LEG, 8 * gains.sensor_period), room / speed - 2 * ramp)
            if leg < _LEG / 4:
                return
            for way in (1, -1):
                for now in stand.ease(0.0, way * speed, ramp):
                    stand.turn(now)
                    yield 0.0
                yield from stand.dwell(ramp, 0.0)
                shaft.phase = count = count + 1
                drag = abs((yield from stand.dwell(leg, 0.0)).torque)
                shaft.phase = 0
                for now in stand.ease(way * speed, 0.0, ramp):
                    stand.turn(now)
                    yield 0.0
            speed *= 2

    def _shakes(self, stand: Stand, lines: list[float], widest: float, first: int) -> Motion:
        """At each frequency, the swing grows until its torque, speed or travel is enough."""
        shaft, gains = stand.shaft, stand.gains
        size, place, angle, torque = 0.01 * widest, 0.0, 0.0, 0.0

        def tick(hertz: float, growth: float = 0.0) -> float:
            """`growth` is of the swing's logarithm, in a cycle."""
            nonlocal size, place, angle, torque
            cycles = hertz * shaft._dt
            size, angle = size * math.exp(growth * cycles), angle + math.tau * cycles
            stand.turn((size * math.sin(angle) - place) / shaft._dt)
            place = size * math.sin(angle)
            torque += (-shaft["load_tau"] - torque) * min(20 * cycles, 1.0)
            return 0.0

        for k, hertz in enumerate(lines):
            most = min(widest, _FASTEST * gains.speed / (math.tau * hertz))
            while size < most and abs(torque) < _HARDEST * gains.torque:
                yield tick(hertz, 1.0)
            for _ in stand.ticks(max(0.5 / hertz, 0.2)):
                yield tick(hertz)
            shaft.phase = first + k
            for _ in stand.ticks(max(3, math.ceil(0.7 * hertz)) / hertz):
                yield tick(hertz)
            shaft.phase = 0
            step = lines[1] / lines[0] if k + 1 < len(lines) else 10.0
            for _ in stand.ticks(0.5 / hertz):  # inertia would make the next frequency harder
                yield tick(hertz, -4 * math.log(step))
            torque = 0.0
        stand.turn(0.0)

    def analyse(self, run: Run) -> Mapping[str, Any]:
        evidence = self._evidence
        read = Readings(evidence, evidence.traces["backdrive"])
        self._say_how_torque_is_known()
        if evidence.mode == "voltage":
            self.note("With no effort the drive is at 0 V, so the motor brakes by its back-EMF.")
        results = self._drag(read)
        friction = max(results["backdrive_torque"].value, 0.0)
        measured, fitted, rows = {}, {}, list[tuple[Any, ...]]()
        for name, first in (("with no effort", _OFF), ("under the law", _LAW)):
            spans = [span for phase, span in read.spans() if first <= phase < first + _OFF]
            if not spans:
                self.note("The rig file has no law that holds a position, so none was tested.")
                continue
            pairs = [(span, _frequency(read, span)) for span in spans]
            pairs = [pair for pair in pairs if _followed(read, *pair)]
            if len(pairs) < _FEWEST:
                self.note(f"Friction held the shaft {name}, so its impedance is not given.")
                continue
            hertz = np.array([each for _, each in pairs])
            whole = np.array([read.impedance(*pair) for pair in pairs])
            speeds = np.array([abs(read.phasor(read.v, *pair)) for pair in pairs])
            linear = whole - 4 * friction / (np.pi * speeds)  # less dry friction's first harmonic
            line = np.geomspace(hertz[0], hertz[-1], 150)
            terms = self._fit(hertz, linear, np.abs(whole), law=first == _LAW)
            measured[name] = hertz, linear
            each = [term.value * (2j * np.pi * line) ** power for power, term in terms.items()]
            fitted[f"{name}, fitted"] = line, np.sum(each, axis=0)
            if first == _OFF:
                results["output_inertia"] = terms[1].widened(0.03)
            else:
                results["law_stiffness"] = terms[-1].widened(0.02)
                results["law_damping"] = terms[0].widened(0.03)
                if (active := hertz[whole.real < -0.05 * np.abs(whole)]).size:
                    where = ", ".join(f"{each:.2g}" for each in active)
                    self.note(f"Under the law, the joint gives out energy at {where} Hz.")
            parts = hertz, np.abs(whole), np.angle(whole), speeds
            rows += [(first == _LAW, *row) for row in np.transpose(parts).tolist()]
        if not rows:
            return results
        names = "under_law", "frequency", "impedance", "phase", "speed_amplitude"
        self._table = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        unit = evidence.unit("{tau} s/{q}")
        self._bode("Output impedance, less dry friction", unit, measured, fitted, rank=6)
        return results

    def _drag(self, read: Readings) -> dict[str, Value]:
        spans = [span for phase, span in read.spans() if phase < _OFF]
        if len(spans) < 6:
            self.skip("the travel is too short to turn the joint steadily.")
        own = read.inertia * read.a + read.trace.demand(6)  # the link's inertia and weight
        beyond = self._evidence.torque_sensor and not self._evidence.in_coupling
        v, torque = means(read.v, spans), -means(read.torque + (0 if beyond else own), spans)
        dry, viscous, zero = regress(torque, np.sign(v), v, 1.0)
        line = np.abs(v).max() * np.array([-1, -1e-9, math.nan, 1e-9, 1])
        series = {"measured": (v, torque - zero.value)}
        series["fitted"] = line, dry.value * np.sign(line) + viscous.value * line
        x, y = self._evidence.unit("speed ({q}/s)"), self._evidence.unit("torque ({tau})")
        self._draw("Torque to back-drive the joint", x, y, series, points=("measured",))
        return {"backdrive_torque": dry.widened(0.02), "backdrive_damping": viscous.widened(0.01)}

    def _fit(
        self, hertz: np.ndarray, impedance: np.ndarray, sizes: np.ndarray, law: bool
    ) -> dict[int, Value]:
        """The coefficient of each power of s: inertia, damping, stiffness and integral action."""
        bench, j = self._evidence.bench, self._evidence.joint
        sprung = hangs(bench, j) or bench.joint[j].spring.stiffness
        powers = (1, 0, -1, -2) if law else (1, 0, -1) if sprung else (1, 0)
        # Higher up, a law's delay and its filters take over, and a gearbox's play.
        rows = hertz <= max(hertz[_FEWEST - 1], bench.loop.rate / (200 if law else 50))
        s, weight = 2j * np.pi * hertz[rows], 1 / sizes[rows]
        y, *columns = (
            np.r_[z.real, z.imag]
            for z in (weight * x for x in (impedance[rows], *(s**k for k in powers)))
        )
        return dict(zip(powers, regress(y, *columns), strict=True))


def _followed(read: Readings, span: slice, hertz: float) -> bool:
    asked = read.phasor(read.trace["load_v_ref"], span, hertz)
    return abs(read.phasor(read.v, span, hertz)) > 0.2 * abs(asked)


def _frequency(read: Readings, span: slice) -> float:
    """Hz of the speed that the load motor was asked for, of which the span has whole cycles."""
    asked = read.trace["load_v_ref"][span]
    return int(np.abs(np.fft.rfft(asked)).argmax()) / (len(asked) * read.trace.period)
