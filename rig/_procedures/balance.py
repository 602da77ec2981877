"""The motor's constants, from the balance of voltage and of torque while the shaft turns.

    V − dead band = R i + L i' + K v
    K i, less what the gears lose = J v' + friction(v) + g(q)

Both are averaged over windows in which the shaft turns one way with the gear teeth on one
flank, so that neither stiction nor backlash needs modelling. K is N k, at the joint.
"""

import math
from collections.abc import Mapping

import numpy as np
import scipy

from rig._model.along import terms
from rig._model.friction import dry_level
from rig._model.motor import delivered
from rig._model.parameters import JointParameters, describe
from rig._procedures.motion import Skip
from rig._procedures.shaft import Rough
from rig._procedures.statistics import Value, half_widths
from rig._procedures.trace import Trace, Windows, weights

LONGEST_DELAY = 0.03  # s
_FEWEST = 60  # windows
_GROUP = 0.6  # s over which residuals may be correlated
_WIDEST_GAP = 0.12  # rad: ample for backlash and a bounce
_EFFICIENCIES = 0.2, 1.5  # from a worm's, to well past what noise gives a direct drive
_SURE = 3.0  # half-widths by which an optional effect must stand out to be kept
# The method's own error at 95 %, as a share of the value.
_ALLOWANCE = {"resistance": 0.002, "gain": 0.001, "efficiency": 0.002, "inertia": 0.005}
_ALLOWANCE |= {"coulomb": 0.005, "viscous": 0.005}

Constants = dict[str, float]


def _past(effort: np.ndarray, dead_band: float) -> np.ndarray:
    return np.sign(effort) * np.maximum(np.abs(effort) - dead_band, 0.0)


def _since(values: np.ndarray, running: np.ndarray) -> np.ndarray:
    """The running sum, begun again wherever `running` is false."""
    total = np.cumsum(values * running)
    return total - np.maximum.accumulate(np.where(running, 0.0, total))


class Balance:
    """`found` holds what the runs determine, and `at` every constant, assumed ones included."""

    def __init__(
        self, traces: list[Trace], joint: int, rough: Rough, given: Mapping[str, Value]
    ) -> None:
        """`given` holds what is known from elsewhere, for where the runs cannot tell."""
        self._bench = bench = traces[0].bench
        self._joint, self._rough = joint, rough
        motor = bench.joint[joint].motor
        assert motor
        self._motor = motor
        self.found: dict[str, Value] = {}
        self._voltage = motor.mode == "voltage"
        self._gather(traces)
        self.electrical = self._voltage and self._current is not None
        self.weighted = bool(np.ptp(self.demand) > 0.02 * np.abs(self._slope).max(initial=0) > 0)
        self._start(given)
        self.kept = self._turning
        self._solve()
        if "gap" in self._free and "flux" in given:
            self._free.remove("gap")
            self.at["gap"] = given["flux"].value / self.at["gain"] / 2
        for _ in range(2):
            self._select()
            self._solve()
        self._try_stribeck()
        if "efficiency" in self._free and not self._geared():
            self._free.remove("efficiency")
            self.at["efficiency"] = 1.0
            self._solve()
        # The weight as the back-EMF weighs it. Where it agrees with the scales, they are finer.
        self.weight = self.found.get("weight", Value(1.0))
        if abs(self.weight.value - 1) < _SURE * self.weight.error:
            self._free.remove("weight")
            self.at["weight"] = 1.0
            self._solve()
        self.found = {k: v.widened(_ALLOWANCE.get(k, 0.0)) for k, v in self.found.items()}

    @property
    def per_ampere(self) -> float:
        """The effort that one more ampere takes, or one more N m in torque mode."""
        return self.at["resistance"] if self._voltage else 1.0

    def torque(self, at: Constants | None = None) -> np.ndarray:
        """What each window's motion takes of the motor, after the gears."""
        at = at or self.at
        return at["inertia"] * self.a + self.friction(self.v, at) + self.lifting(at)

    def lifting(self, at: Constants) -> np.ndarray:
        """The torque of gravity, where the encoder's zero is off and the link trails the motor."""
        off = at["tilt"] - at["gap"] * self._flank
        return at["weight"] * (self.demand * np.cos(off) + self._slope * np.sin(off))

    def friction(self, v: np.ndarray, at: Constants | None = None) -> np.ndarray:
        at = at or self.at
        law, coulomb = JointParameters(1), at["coulomb"]
        law.set(coulomb=coulomb, static=coulomb + at["hump"], stribeck_speed=at["stribeck"])
        return np.sign(v) * dry_level(law, v) + at["viscous"] * v

    def drawn(self, at: Constants | None = None) -> np.ndarray:
        """Each window's current as the command implies it, or its torque in torque mode."""
        at = at or self.at
        effort = self._acting(at["dead_band"], at["delay"] + at["lag"]) - at["offset"]
        if not self._voltage:
            return effort
        return (effort - at["gain"] * (self.v - at["lag"] * self.a)) / at["resistance"]

    def effort_for(self, torque: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The effort that delivers a torque at a speed."""
        at = self.at
        effort = self.per_ampere * torque / (at["gain"] * self.passed(torque, v))
        effort = effort + at["gain"] * v * self._voltage
        return effort + at["dead_band"] * np.sign(effort)

    def delivered(self) -> np.ndarray:
        """Each window's torque at the joint, from its current."""
        torque = self.at["gain"] * self.drawn()
        return torque * self.passed(torque, self.v)

    def of(self, test: str) -> np.ndarray:
        """Which windows were used, and come from this test's run."""
        return self.kept & (np.array(self._names)[self._source.astype(int)] == test)

    def passed(self, torque: np.ndarray, v: np.ndarray, at: Constants | None = None) -> np.ndarray:
        """The share of the motor's torque that reaches the joint."""
        gears = JointParameters(1)
        gears.efficiency = (at or self.at)["efficiency"]
        return np.where(torque * v >= 0, delivered(gears, 1.0, 1.0), delivered(gears, 1.0, -1.0))

    def _gather(self, traces: list[Trace]) -> None:
        rough, period = self._rough, traces[0].period
        effort = max(np.abs(trace.effort).max() for trace in traces)
        # Long enough that noise in the acceleration does not pass for less inertia.
        noise = max(trace.noise for trace in traces)
        seconds = (2e4 * noise * math.sqrt(period) * rough.inertia / effort) ** 0.4
        size = traces[0].size(min(max(seconds, 0.08), 0.3), 16)
        self._windows = w = Windows(traces, size, math.ceil(LONGEST_DELAY / period) + 1)
        traces, short = w.traces, max(2 * (size // 5), 6)
        q = w.rows([x.q for x in traces])
        self.v, self.a = w.mean(q, 1), w.mean(q, 2)
        self._effort = w.rows([x.effort for x in traces])
        self._means: dict[tuple[float, float], np.ndarray] = {}
        currents = [x.current for x in traces if x.current is not None]
        self._current = w.mean(w.rows(currents)) if currents else None
        self._demands = [x.demand(short) for x in traces]
        self._slopes = [(x.demand(short, 1e-4) - x.demand(short)) / 1e-4 for x in traces]
        self.demand, self._slope = w.mean(w.rows(self._demands)), w.mean(w.rows(self._slopes))
        self._source = w.rows([np.full(len(x.t), k) for k, x in enumerate(traces)])[:, 0]
        self._names = [x.name for x in traces]
        self.phase = w.rows([x.phase for x in traces])[:, w.lead + size // 2]
        self._group = self._source * 1e7 + w.rows([x.t for x in traces])[:, 0] // _GROUP
        # Finer looks inside each window, to see that nothing reverses there.
        speeds = w.rows([x.smooth(x.q, short, 1) for x in traces])[:, w.lead // 2 :]
        blur = 3 * noise * np.linalg.norm(weights(short, period, 1))
        self._blurs = [noise * np.linalg.norm(weights(size, period, order)) for order in (1, 2)]
        slowest = (np.sign(self.v)[:, None] * speeds).min(axis=1, initial=np.inf)
        self._turning = slowest > np.maximum(blur, 0.2 * np.abs(self.v))
        self._flank = np.zeros(len(self.v))
        if self._turning.sum() < _FEWEST:
            raise Skip("the shaft turned steadily for too little of the time.")

    def _start(self, given: Mapping[str, Value]) -> None:
        """First guesses, which constants are free, and the size of a telling change in each."""
        rough, motor, period = self._rough, self._motor, self._windows.period
        known = {name: value.value for name, value in given.items()}
        free = ["inertia", "coulomb", "viscous", "delay", "offset", "efficiency"]
        gain, resistance = known.get("gain", 1.0), known.get("resistance", 1.0)
        scale = "resistance" if self._voltage else "gain"
        self.calibrated = self.electrical or self.weighted or scale in known
        if self._voltage:
            gain, resistance = max(rough.damping, 1e-6), rough.resistance or resistance
            free += ["gain"]
        if self.electrical:
            free += ["resistance", "dead_band", "skew", "zero"] + ["weight"] * self.weighted
            free += ["lag"] * ("lag" not in known)
        elif self.weighted:
            free += [scale]
            per_effort = np.abs(self._slope).max() / max(rough.weight, 1e-9)
            if rough.weight > 0:
                gain, resistance = (gain, gain / per_effort) if self._voltage else (per_effort, 1.0)
        viscous = 0.0 if self._voltage else rough.damping * gain
        if self._voltage and not self.electrical:  # it would only trade with the back-EMF
            free.remove("viscous")
            viscous = self._bench.joint[self._joint].friction.viscous * self.calibrated
        if self.weighted:
            on_motor = self._bench.joint[self._joint].encoder.on == "motor"
            free += ["tilt"] + ["gap"] * (on_motor and motor.gear_ratio != 1)
        per_effort = gain / resistance if self._voltage else gain
        self.at: Constants = {
            "gain": gain,
            "resistance": resistance,
            "inertia": rough.inertia * per_effort,
            "coulomb": rough.friction * per_effort,
            "viscous": viscous,
            "efficiency": 0.9,
            "dead_band": known.get("dead_band", 0.0),
            "delay": period / 2,
            "lag": known.get("lag", 0.0),  # L / R
            "weight": 1.0,
            "gap": 0.0,  # how far the link trails the encoder
            **dict.fromkeys(("offset", "zero", "skew", "tilt", "hump", "stribeck"), 0.0),
        }
        effort, speed = np.abs(self._effort).max(), np.abs(self.v).max()
        torque = 0.1 * effort * per_effort
        self._sizes = {k: abs(v) or 1.0 for k, v in self.at.items()}
        self._sizes |= {"coulomb": torque, "hump": torque, "viscous": torque / speed}
        self._sizes |= dict.fromkeys(("dead_band", "offset", "zero"), 0.1 * effort)
        self._sizes |= dict.fromkeys(("delay", "lag", "skew"), period)
        self._sizes |= {"tilt": 0.1, "gap": 0.1, "stribeck": 0.05 * speed}
        self._free, self._one_way = free, False
        self._assumed = known.get("efficiency", 1.0)

    def _acting(self, dead_band: float, delay: float) -> np.ndarray:
        if (key := (dead_band, delay)) not in self._means:
            if len(self._means) > 8:
                self._means.clear()
            self._means[key] = self._windows.acting(_past(self._effort, dead_band), delay)
        return self._means[key]

    def _residuals(self, at: Constants) -> np.ndarray:
        """A row for each balance, in the drive's unit."""
        torque = self.torque(at)
        needed = torque / (at["gain"] * self.passed(torque, self.v, at))
        rows = [(self.drawn(at) - needed) * (at["resistance"] if self._voltage else 1.0)]
        if self._voltage and self._current is not None:
            # The current is sampled, not averaged, so it has a timing and a zero of its own.
            volts = self._acting(at["dead_band"], at["delay"] + at["skew"]) - at["zero"]
            emf = at["gain"] * (self.v - at["lag"] * self.a)
            rows.append(volts - emf - at["resistance"] * self._current)
        return np.array(rows)[:, self.kept]

    def _passed_noise(self, at: Constants) -> float:
        """The variance that the encoder's noise gives the balance of torque."""
        per_torque = (at["resistance"] if self._voltage else 1.0) / at["gain"]
        per_torque /= self.passed(self.torque(), self.v, at)[self.kept]
        emf, (speed, acceleration) = at["gain"] * self._voltage, self._blurs
        inertial = np.mean((per_torque * at["inertia"] - emf * at["lag"]) ** 2)
        return float(inertial * acceleration**2 + (emf * speed) ** 2)

    def _solve(self) -> None:
        """Weighted least squares, where windows that fit badly count for little."""
        free = self._free
        sizes = np.array([self._sizes[name] for name in free])
        floors = dict.fromkeys(("gain", "resistance", "inertia", "stribeck"), 1e-3) | {"lag": 0.0}
        # Gears that pass next to nothing would explain away the blows across a backlash.
        floors["efficiency"], most = np.divide(_EFFICIENCIES, self._sizes["efficiency"])
        lowest = [floors.get(name, -np.inf) for name in free]
        highest = [most if name == "efficiency" else np.inf for name in free]

        def constants(x: np.ndarray) -> Constants:
            return self.at | dict(zip(free, (x * sizes).tolist(), strict=True))

        def weighted(x: np.ndarray) -> np.ndarray:
            """Less inertia would pass on less of the encoder's noise, which must not reward it."""
            at = constants(x)
            rows = weight * self._residuals(at)
            rows[0] /= math.sqrt(1 + noisy * (self._passed_noise(at) / noise - 1))
            return rows.ravel()

        for _ in range(3):
            residuals = self._residuals(self.at)
            floor = 1e-4 * self._sizes["offset"]
            spread = 1.5 * np.median(np.abs(residuals), axis=1, keepdims=True) + floor
            weight = 1 / (spread * np.sqrt(1 + (residuals / (3 * spread)) ** 2))
            noise = self._passed_noise(self.at)
            noisy = min(noise / spread[0, 0] ** 2, 1.0)
            solved = scipy.optimize.least_squares(
                weighted,
                np.clip(np.array([self.at[name] for name in free]) / sizes, lowest, highest),
                bounds=(lowest, highest),
                max_nfev=12,
                ftol=1e-5,
            )
            self.at = constants(solved.x)
            # The gears' law loses as much at 1 / η as at η, so the solver may settle on either.
            self.at["efficiency"] = min(self.at["efficiency"], 1 / self.at["efficiency"])
        groups = np.tile(self._group[self.kept], len(weight))
        errors = half_widths(solved.jac, solved.fun, groups) * sizes
        self.found = {k: Value(self.at[k], float(e)) for k, e in zip(free, errors, strict=True)}

    def _geared(self) -> bool:
        """Gears lose more when driven backwards; a direct drive shows no such difference."""
        if "efficiency" not in self.found:
            return self.at["efficiency"] < 1
        efficiency = self.found["efficiency"]
        margin = efficiency.error
        if self._motor.gear_ratio == 1:
            margin = max(_SURE * margin, 0.03)
        return efficiency.value < 1 - margin

    def _select(self) -> None:
        """Keep the windows in which the gear teeth rest on one flank throughout."""
        at, j, w = self.at, self._joint, self._windows
        # The teeth carry a mix of the motor's torque and the link's, by the rotor's share of the
        # inertia. That share is unknown, but the weighed mass on its arm bounds it.
        model = describe(self._bench)
        unweighed = model.joint[j].rotor + self._bench.joint[j].inertia
        least = (terms(model, 0.0).mass[j, j] - unweighed) / at["inertia"]
        share, flanks = min(max(1 - least, 0.0), 0.8), []
        size = 2 * (w.size // 3)
        for x, demand, slope in zip(w.traces, self._demands, self._slopes, strict=True):
            v = x.smooth(x.q, size, 1)
            if self.electrical and x.current is not None:
                motor = at["gain"] * x.smooth(x.current, size)
            else:
                effort = _past(np.roll(x.effort, round(at["delay"] / w.period)), at["dead_band"])
                drop = x.smooth(effort, size) - at["gain"] * v * self._voltage
                motor = at["gain"] * drop / self.per_ampere
            motor *= self.passed(motor, v)
            steady = self.friction(v) + at["weight"] * (demand + at["tilt"] * slope)
            flank = np.sign(motor)
            push = np.minimum(flank * motor, flank * (motor + share * (steady - motor)))
            push[1:][np.diff(flank) != 0] = 0.0
            # Once parted, rotor and link close the gap at 4 × push / inertia or faster.
            closing = _since(4 * push / at["inertia"], push > 0.2 * abs(at["coulomb"]))
            flanks.append(flank * (_since(closing, closing > 0) * w.period**2 > _WIDEST_GAP))
        inside = w.rows(flanks)[:, w.lead + w.size // 10 : -w.size // 10]
        self._flank = np.sign(inside.sum(axis=1))
        steady = self._turning & inside.all(axis=1)
        meshed = self._motor.gear_ratio != 1 or self._motor.backlash or self._geared()
        self.kept = steady if meshed and steady.sum() >= _FEWEST else self._turning
        braking = (self._flank * self.v < 0)[self.kept].sum()
        if braking < _FEWEST / 6 and not self._one_way:
            # Without braking, lost efficiency looks like more weight, or a weaker motor.
            name, value = (
                ("weight", 1.0) if "weight" in self._free else ("efficiency", self._assumed)
            )
            self._free.remove(name)
            self.at[name], self._one_way = value, True

    def _try_stribeck(self) -> None:
        """Look for a rise in friction at low speed."""
        self.stribeck = False
        plain = dict(self.at), self.found, list(self._free)
        speeds = np.abs(self.v[self.kept])
        slowest, fastest = np.quantile(speeds, 0.02), speeds.max()
        excess = self._residuals(self.at)[0] * np.sign(self.v[self.kept])

        def gained(speed: float) -> float:
            shape = np.exp(-((speeds / speed) ** 2))
            return float(np.corrcoef(shape, excess)[0, 1])

        best = max(np.geomspace(slowest, fastest / 3, 12), key=gained)
        self.at |= {"stribeck": best, "hump": 0.05 * abs(self.at["coulomb"])}
        self._free += ["hump", "stribeck"]
        self._solve()
        hump, speed = self.found["hump"], self.found["stribeck"]
        if hump.value < hump.error / 2 or speed.value > fastest / 3:
            self.at, self.found, self._free = plain
            return
        # A rise too faint to report is still allowed for, or it would pass for Coulomb friction.
        clear = hump.value > max(2 * hump.error, 0.05 * abs(self.at["coulomb"]))
        self.stribeck = clear and speed.value > max(2 * speed.error, slowest)
