"""Which keys of the rig file are fitted, within which bounds, and which are taken as given.

Motion shows only some combinations of the keys: mass times arm, say, and never the mass. So the
keys that a scale or a ruler gives are held, and the others carry those combinations.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rig._file.bench import Bench
from rig._file.kinds import KINDS
from rig._model.parameters import describe
from sim._fit.columns import is_elastic
from sim._fit.motion import Motion, gravity_torque, own_inertias, rigid_torques
from sim._fit.replay import as_driven, replay, varied
from sim._fit.windows import Windows, rms

Values = dict[str, float]  # by dotted key

# Terms that a fit may add to viscous and Coulomb friction, if held-out data gains by them.
OFFSET, LOAD, STRIBECK = "torque offset", "load-dependent friction", "Stribeck friction"
QUADRATIC, DEAD_BAND, ZERO = "quadratic drag", "dead band", "the angle's zero"
GIVEN = "other values for the given masses and constants"
OWN_ZERO = "each run's own zero"  # it keeps the other values true, and is no part of the model
BASE = "the links, the delay, and viscous and Coulomb friction"
_CONSTANTS = {"voltage": ("torque_constant", "resistance"), "current": ("torque_constant",)}
_LONGEST_DELAY = 0.1  # s
_ZEROING = 0.03  # rad: about how far from plumb friction holds a link that is zeroed as it hangs
_SPRING_RANGE = 20.0  # times the stiffness in the rig file, either way


@dataclass(frozen=True)
class Unknown:
    key: str
    centre: float  # the rig file's value, which stands where the data says nothing
    size: float  # a change by this much would matter
    low: float = 0.0
    high: float = math.inf
    term: str = BASE
    spread: float = 5.0  # how far it may plausibly be from `centre`, in sizes
    absurd: float | None = None  # a bound that no real rig ends on


def zero_key(joint: int, run: str = "") -> str:
    """Of the zero that all runs share, or of one run's own difference from it."""
    return f"{run}{':' * bool(run)}joint.{joint + 1}.angle_zero"


def is_zero(key: str) -> bool:
    """A zero belongs to the recordings, and is no key of the rig file."""
    return key.endswith(".angle_zero")


def value_of(bench: Bench, key: str) -> Any:
    node: Any = bench
    for part in key.split("."):
        node = node[int(part) - 1] if part.isdecimal() else getattr(node, part)
    return node


@dataclass(frozen=True)
class Setup:
    """The rig file, and what was recorded of that rig."""

    bench: Bench
    drives: tuple[str | None, ...]
    metered: tuple[int, ...]  # the joints with a measured current beside their voltage
    motion: Motion
    keep: Collection[str] = ()
    moved: Collection[int] = ()  # the joints whose zero was found elsewhere, and taken off
    zeroed: Collection[str] = ()  # the runs that may each have been zeroed anew

    def rig(self, values: Mapping[str, float]) -> Bench:
        return varied(self._bare, self.in_file(values))

    def zeros(self, values: Mapping[str, float], run: str = "") -> np.ndarray:
        return np.array([values.get(zero_key(j, run), 0.0) for j in range(len(self.drives))])

    def replay(
        self, values: Mapping[str, float], windows: Windows, states: np.ndarray | None = None
    ) -> np.ndarray:
        names, runs = windows.runs
        zeros = self.zeros(values) + np.array([self.zeros(values, name) for name in names])[runs]
        return replay(self.rig(values), windows, zeros, states, hasty=True)

    def in_file(self, values: Mapping[str, float]) -> Values:
        """The values as the rig file has them, where `static` is the whole and no excess."""
        result = {key: float(value) for key, value in values.items() if not is_zero(key)}
        for j, joint in enumerate(self.bench.joint):
            given, path = joint.friction, f"joint.{j + 1}.friction"
            static, coulomb = f"{path}.static", result.get(f"{path}.coulomb", given.coulomb)
            if static in result:
                result[static] += coulomb
            elif given.static and static not in self.keep and coulomb != given.coulomb:
                result[static] = coulomb + (given.static - given.coulomb)
        return result

    @cached_property
    def _bare(self) -> Bench:
        return as_driven(self.bench, self.drives, self.guesses)

    @cached_property
    def guesses(self) -> Values:
        """Motor constants that the file lacks, to an order of magnitude."""
        guesses = {}
        torques = _torque_sizes(self.bench, self.motion)
        for j, (joint, drive) in enumerate(zip(self.bench.joint, self.drives, strict=True)):
            if joint.motor is None or drive not in ("voltage", "current"):
                continue
            path, effort = f"joint.{j + 1}.motor", float(rms(self.motion.effort[j])) or 1.0
            speed = self.motion.speed[j] or 1.0
            gain = 0.5 * effort / speed if drive == "voltage" else torques[j] / effort
            if joint.motor.torque_constant:
                gain = joint.motor.torque_constant * joint.motor.gear_ratio
            else:
                guesses[f"{path}.torque_constant"] = gain / joint.motor.gear_ratio
            if drive == "voltage" and not joint.motor.resistance:
                current = float(rms(self.motion.current[j])) or torques[j] / gain
                guesses[f"{path}.resistance"] = 0.5 * effort / current
        return guesses

    def unknowns(self, values: Mapping[str, float]) -> list[Unknown]:
        """Every key that may be fitted, sized for a rig that has about these values."""
        rig, found = self.rig(values), list[Unknown]()
        torques = _torque_sizes(rig, self.motion)
        inertias = self.inertias(values)
        for j in range(len(rig.joint)):
            found += self._link(rig, j, inertias[j])
            found += self._friction(j, torques[j], self.motion.speed[j] or 1.0)
            found += self._motor(rig, j, torques[j], inertias[j])
            found += self._spring(rig, j, inertias[j]) if j in self.elastic else []
        for j in self.placed:
            term = BASE if j in self.moved else ZERO
            found.append(Unknown(zero_key(j), 0.0, 0.1, -math.inf, term=term))
            found += [
                Unknown(zero_key(j, run), 0.0, _ZEROING, -math.inf, term=OWN_ZERO, spread=1)
                for run in self.zeroed
            ]
        if self.motion.effort.any():
            longest = min(_LONGEST_DELAY, 1000 * self.bench.loop.period)
            found.append(
                Unknown("sim.delay", self.bench.sim.delay, 0.005, high=longest, absurd=longest)
            )
        held = {*self.keep, *self.unseen, self._anchor}
        return [unknown for unknown in found if unknown.key not in held]

    def inertias(self, values: Mapping[str, float]) -> np.ndarray:
        return own_inertias(describe(self.rig(values)), self.motion).mean(axis=1)

    @cached_property
    def elastic(self) -> list[int]:
        return [j for j, joint in enumerate(self.bench.joint) if is_elastic(joint)]

    @cached_property
    def twists(self) -> np.ndarray:
        """How far each elastic drive's spring usually winds, by the rig file."""
        stiffness = np.full(len(self.drives), np.inf)
        for j in self.elastic:
            stiffness[j] = value_of(self.bench, f"joint.{j + 1}.motor.gear_stiffness")
        return _torque_sizes(self._bare, self.motion) / stiffness

    @cached_property
    def placed(self) -> list[int]:
        """The turning joints whose zero shows in the motion, as through gravity."""
        m, motion = describe(self._bare), self.motion
        here, turns = rigid_torques(m, motion), np.eye(len(self.drives))
        moved = [rigid_torques(m, motion.from_zeros(turn)) - here for turn in turns]
        shows = [rms(change) > 1e-6 * rms(here) for change in moved]
        free = [j for j in range(len(turns)) if zero_key(j) not in self.keep]
        return [j for j in free if shows[j] and not self.bench.sliding[j]]

    @cached_property
    def unseen(self) -> list[str]:
        """Keys that act only when speeds change, if none does. A fit would suit them to noise."""
        keys = [self._inertia_key(j) for j, steady in enumerate(self.motion.steady) if steady]
        return keys + ["sim.delay"] * bool(self.motion.steady.all())

    def _inertia_key(self, j: int) -> str:
        by_mass = self.bench.sliding[j] or self.bench.mechanism.urdf
        return f"joint.{j + 1}.{'mass' if by_mass else 'inertia'}"

    @cached_property
    def confounded(self) -> list[str]:
        """The friction terms of joints with one speed, which shows only their sum."""
        alike = abs(self.motion.v).std(axis=1) <= 0.05 * self.motion.speed
        joints = np.flatnonzero(self.motion.steady & alike) + 1
        return [f"joint.{j}.friction.{name}" for j in joints for name in ("viscous", "coulomb")]

    @cached_property
    def given(self) -> list[str]:
        """The keys whose values the fitted ones depend on, and which motion alone cannot give."""
        keys = [unknown.key for unknown in self.unknowns({}) if unknown.term == GIVEN]
        for j, joint in enumerate(self.bench.joint):
            names = [n for n in ("backlash", "inductance") if getattr(joint.motor, n, 0)]
            keys += [f"joint.{j + 1}.motor.{name}" for name in names]
        return sorted({*keys, *self.keep, *filter(None, [self._anchor])})

    @cached_property
    def _anchor(self) -> str | None:
        """The key that sets the scale of all torques, where no signal and no other key does."""
        active = [j for j, effort in enumerate(self.motion.effort) if effort.any()]
        if any(j in self.metered or self._constants(j) <= {*self.keep} for j in active):
            return None
        if self._weighed:
            return self._weighed
        return None if active and not self.guesses else self._inertia_key(len(self.drives) - 1)

    def _constants(self, j: int) -> set[str]:
        """The keys that turn this joint's recorded effort into a torque."""
        return {f"joint.{j + 1}.motor.{name}" for name in _CONSTANTS.get(self.drives[j] or "", ())}

    @cached_property
    def _weighed(self) -> str | None:
        """The key that gives the last link's gravity torque, if it has one."""
        tree, last = self.bench._tree, len(self.drives) - 1
        name = "mass" if self.bench.mechanism.urdf else "com"
        return f"joint.{last + 1}.{name}" if gravity_torque(tree, last) else None

    def _link(self, rig: Bench, j: int, inertia: float) -> Iterable[Unknown]:
        path, joint, tree = f"joint.{j + 1}", self.bench.joint[j], self.bench._tree
        if rig.mechanism.urdf:  # which fixes each link's shape, and leaves its density
            if joint.mass:
                least = joint.mass / 100
                yield Unknown(f"{path}.mass", joint.mass, joint.mass, least, spread=1, absurd=least)
            return
        if rig.sliding[j]:
            yield Unknown(
                f"{path}.mass", joint.mass, inertia, 1e-6 * inertia, absurd=1e-6 * inertia
            )
            return
        if j + 1 < len(rig.joint) and joint.reach:
            yield Unknown(f"{path}.length", joint.reach, joint.reach, term=GIVEN, spread=0.2)
        alone = not (joint.mass * joint.arm)
        least = 1e-6 * inertia * alone
        yield Unknown(f"{path}.inertia", joint.inertia, inertia, least, absurd=least or None)
        # On the bench, about an upright axis or with no length, a mass shows only as inertia.
        upright = j == 0 and not np.cross(tree.links[j].axis, (0, 1, 0)).any()
        if upright or not KINDS[rig.mechanism.kind].weighs or not joint.mass:
            return
        if rig.mechanism.gravity or j > 0:
            size = max(abs(rig.joint[j].arm), joint.reach) or math.sqrt(inertia / joint.mass)
            yield Unknown(f"{path}.com", joint.arm, size, -math.inf)
        yield Unknown(
            f"{path}.mass", joint.mass, joint.mass, joint.mass / 100, term=GIVEN, spread=1
        )

    def _friction(self, j: int, torque: float, speed: float) -> Iterable[Unknown]:
        path, given, size = f"joint.{j + 1}.friction", self.bench.joint[j].friction, 0.2 * torque
        yield Unknown(f"{path}.viscous", given.viscous, size / speed)
        least = 1e-3 * size if given.bristle_stiffness else 0.0
        most = given.static if f"{path}.static" in self.keep and given.static else math.inf
        yield Unknown(f"{path}.coulomb", given.coulomb, size, least, most)
        term = BASE if given.quadratic else QUADRATIC
        yield Unknown(f"{path}.quadratic", given.quadratic, size / speed**2, term=term, spread=1)
        # What `static` adds to `coulomb`, so that a plain bound keeps it the larger.
        excess = given.static - given.coulomb if given.static else 0.0
        term = BASE if excess else STRIBECK
        yield Unknown(f"{path}.static", excess, size / 2, term=term, spread=2)
        knee, term = given.stribeck_speed or 0.2 * speed, BASE if given.stribeck_speed else STRIBECK
        yield Unknown(f"{path}.stribeck_speed", knee, knee, knee / 10, 5 * knee, term, 2)

    def _motor(self, rig: Bench, j: int, torque: float, inertia: float) -> Iterable[Unknown]:
        path, motor, drive = f"joint.{j + 1}.motor", self._bare.joint[j].motor, self.drives[j]
        if motor is None or not self.motion.effort[j].any():
            return
        term = BASE if motor.torque_offset else OFFSET
        size = 0.2 * torque
        yield Unknown(
            f"{path}.torque_offset", motor.torque_offset, size, -math.inf, term=term, spread=1
        )
        term = BASE if motor.gear_efficiency < 1 else LOAD
        if not self.motion.steady[j]:  # or else a loss would only serve to hide the effort's noise
            key = f"{path}.gear_efficiency"
            yield Unknown(key, motor.gear_efficiency, 0.25, 0.05, 1.0, term, 1, absurd=0.05)
        # A rotor shows by itself only at an elbow, behind gears that yield, or on a known link.
        known = bool(rig.mechanism.urdf) and gravity_torque(rig._tree, j) != 0
        apart = j > 0 or motor.yields or known
        if (apart or motor.rotor_inertia) and not self.motion.steady[j]:
            size, term = inertia / motor.gear_ratio**2, BASE if apart else GIVEN
            least = 1e-3 * size * motor.yields
            yield Unknown(f"{path}.rotor_inertia", motor.rotor_inertia, size, least, term=term)
        for name in _CONSTANTS.get(drive or "", ()):
            key = f"{path}.{name}"
            weighed = name == "torque_constant" and self._anchor and self._anchor == self._weighed
            term = BASE if key in self.guesses or j in self.metered or weighed else GIVEN
            now = value_of(rig, key)
            centre = now if key in self.guesses else getattr(motor, name)
            yield Unknown(key, centre, now, now / 1000, term=term, absurd=now / 1000)
        if drive == "voltage" and j in self.metered:
            size, term = (
                0.1 * float(rms(self.motion.effort[j])),
                BASE if motor.dead_band else DEAD_BAND,
            )
            yield Unknown(f"{path}.dead_band", motor.dead_band, size, term=term)

    def _spring(self, rig: Bench, j: int, inertia: float) -> Iterable[Unknown]:
        path, motor = f"joint.{j + 1}.motor", self.bench.joint[j].motor
        assert motor and motor.gear_stiffness
        given = motor.gear_stiffness
        least, most = given / _SPRING_RANGE, given * _SPRING_RANGE
        yield Unknown(f"{path}.gear_stiffness", given, given, least, most, absurd=least)
        size = 0.1 * math.sqrt(given * inertia)  # a damping ratio of about a tenth
        centre = size if motor.gear_damping is None else motor.gear_damping
        yield Unknown(f"{path}.gear_damping", centre, size, high=20 * size + centre)


def _torque_sizes(bench: Bench, motion: Motion) -> np.ndarray:
    """The RMS torque that each joint deals in, even where its terms cancel, as in a free swing."""
    m = describe(bench)
    torques, inertias = rigid_torques(m, motion), own_inertias(m, motion)
    sizes = np.maximum(rms(torques, axis=1), rms(inertias * motion.a, axis=1))
    sizes += [p.coulomb for p in m.joint]
    # At a constant speed with no friction yet: what would stop it in a second.
    return np.maximum(sizes, inertias.mean(axis=1) * np.maximum(motion.speed, 1e-3))
