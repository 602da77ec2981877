"""Every torque that acts on the joints: at one state, or over each tick of a run."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy

from rig._analysis.boundaries import Boundaries
from rig._analysis.drives import elastic_joints
from rig._analysis.result import Basis
from rig._analysis.state import Array, Mechanism, Values, friction, needed, require
from rig._errors import RigError
from rig._file.bench import Bench
from rig._log.run import Run
from rig._model.box import Box, solve_box
from rig._model.contact import gear_torque
from rig._model.mechanism import Terms, evaluate
from rig._model.parameters import describe
from rig._model.world import Body, surroundings

Column = Callable[[str], Array]
Signals = dict[str, Array]

_BLOCK = 1 << 14  # ticks: few enough to stay in the cache
_SMOOTHING = 0.025  # s: an encoder's counts drown a single tick's acceleration
_FLICKER = 100.0  # 1/s: the speed, in counts, below which an encoder cannot tell the direction


class Motion(NamedTuple):
    """Arrays have a row a joint, and a column a tick. The torques add up to M a."""

    q: Array
    v: Array
    a: Array
    mass: Array  # its first two axes are joints
    torques: dict[str, Array]
    stops: Array  # and clamps
    wall: Array  # N along its normal
    tip_force: Array  # the same by its coordinates


def _balance(
    rig: Mechanism, q: Array, v: Array, a: Array, tau: Array
) -> tuple[Array, dict[str, Array], Array]:
    """M, the torques that follow from the state alone, and what they leave of M a."""
    (mass, need), joints = needed(rig.m, q, v, a), rig.m.joint
    spring = np.array([-p.spring * (q[j] - p.rest) for j, p in enumerate(joints)])
    torques = {"gravity": -need["gravity"] - spring}
    if any(p.spring for p in joints):
        torques["spring"] = spring
    torques |= {"velocity": -need["velocity"], "friction": -need["friction"]}
    for j in rig.motors:
        torques[f"motor{j + 1}"] = tau * np.eye(rig.n)[:, j, None]
    return mass, torques, need["inertia"] - sum(torques.values())


def _stick(rig: Mechanism, v: Array, tau: Array, rest: Array, stuck: Array) -> Array:
    """What to add to the friction of joints at rest: all that it takes, up to their grip."""
    more = np.zeros_like(rest)
    for j, p in enumerate(rig.m.joint):
        if p.static or p.efficiency < 1:
            grip = p.static + abs(tau[j]) * (1 / p.efficiency**2 - 1)
            counted = -np.sign(v[j]) * p.coulomb
            more[j] = stuck[j] * (np.clip(counted + rest[j], -grip, grip) - counted)
    return more


def at_state(rig: Mechanism, q: Values, v: Values, torque: Values) -> Motion:
    """The free mechanism, with the motors' `torque` at its joints."""
    rig.require_rigid("the accelerations and reactions at a state")
    place, speed = rig.state(q, v)
    tau, terms, stiction = rig.torque(torque), Terms(rig.n), Box(rig.n)
    evaluate(rig.m, place, speed, terms)
    grip = (speed == 0) * np.array([p.static for p in rig.m.joint])
    stiction.low, stiction.high = -grip, grip
    solve_box(rig.m, terms, tau - rig.bias(place, speed), stiction)
    a = stiction.acceleration.copy()
    place, speed, a, tau = (each[:, None] for each in (place, speed, a, tau))
    mass, torques, rest = _balance(rig, place, speed, a, tau)
    torques["friction"] += _stick(rig, speed, 0 * tau, rest, speed == 0)
    return Motion(place, speed, a, mass, torques, 0 * a, np.zeros(1), np.zeros((3, 1)))


class Reader:
    """Takes a run's motion from the simulated plant's own channels, or else from the loop's."""

    def __init__(self, bench: Bench, channels: Collection[str]) -> None:
        self.rig, self.boundaries = Mechanism(bench), Boundaries(bench)
        self.channels, self.true = channels, "true_q1" in channels
        self.prefix = "true_" if self.true else ""
        self.basis: Basis = "sampled" if self.true else "estimated"
        self.unknown = [j for j in self.rig.motors if not self.rig.m.joint[j].known]
        self.elastic = elastic_joints(bench)
        self.knows_links = self.true or not self.elastic  # a bench may have only the rotor's angle
        if self.elastic and self.true:  # a link then feels its spring, and not its motor
            self.rig.m = self.rig.drives.links
            for j in self.elastic:
                self.rig.m.joint[j].efficiency = 1.0
        self._width = 1 if self.true else 2 * round(_SMOOTHING * bench.loop.rate / 2) + 1
        self.margin = self._width - 1  # ticks on each side that a smoothed value depends on

    def joints(self, column: Column, name: str) -> Array:
        return np.array([column(f"{name}{j + 1}") for j in self.rig.joints])

    def steps(self, column: Column) -> Array:
        step = np.diff(column("t"))
        return np.where(step > 0, step, self.rig.bench.loop.period)

    def torque(self, column: Column) -> Array:
        """The motors' mean over each tick. It is 0 where their constants are not known."""
        tau = np.zeros((self.rig.n, len(column("t")) - 1))
        for j in self.rig.motors:
            if not self.true and (name := f"tau_measured{j + 1}") in self.channels:
                tau[j] = column(name)[1:]  # the sensor reads at the tick's end
            elif j not in self.unknown:
                tau[j] = column(f"{self.prefix}tau{j + 1}")[:-1]
        return tau

    def _on_links(self, column: Column) -> Array:
        """`torque`, with each elastic drive's spring in place of its motor."""
        tau = self.torque(column)
        for j in self.elastic:
            body, twist = self._bodies[j], column(f"true_shaft_q{j + 1}") - column(f"true_q{j + 1}")
            rates = np.diff(twist) / self.steps(column)
            spring = partial(gear_torque, body.gear_stiffness, body.gear_damping, body.gap)
            tau[j] = [spring(*state)[0] for state in zip(middle(twist), rates, strict=True)]
        return tau

    @cached_property
    def _bodies(self) -> list[Body]:
        plant = self.rig.bench.plant
        return surroundings(plant, describe(plant)).body

    def motor_work(self, column: Column) -> Array:
        travel = self.travel(column)
        for j in self.elastic if self.true else ():
            travel[j] = np.diff(column(f"true_shaft_q{j + 1}"))
        return self.torque(column) * travel

    def travel(self, column: Column) -> Array:
        """Over each tick. The controller answers each count, so work against counts is biased."""
        if self.true:
            return np.diff(self.joints(column, "true_q"))
        return middle(self.joints(column, "v")) * self.steps(column)

    def _smooth(self, values: Array) -> Array:
        for _ in range(2 * (self._width > 1)):
            values = scipy.ndimage.uniform_filter1d(values, self._width, mode="nearest")
        return values

    def motion(self, column: Column) -> Motion:
        """The means over the ticks between these rows, which are one fewer."""
        if not self.knows_links:
            self.rig.require_rigid("the forces in a run on a bench")
        rig, edges, t, step = self.rig, self.boundaries, column("t"), self.steps(column)
        qs, vs = (self.joints(column, self.prefix + name) for name in ("q", "v"))
        q, v, a = middle(qs), self._smooth(middle(vs)), self._smooth(np.diff(vs) / step)
        tau = self._smooth(self._on_links(column))
        mass, torques, rest = _balance(rig, q, v, a, tau)
        stops, wall, touch = np.zeros_like(a), np.zeros(len(step)), np.zeros_like(a)
        if edges.stops or edges.wall:
            stops, wall = (
                edges.simulated(t, qs, vs, step)
                if self.true
                else edges.inferred(middle(t), q, mass, rest)
            )
            touch = stops + wall * edges.lever(q) if edges.wall else stops.copy()
        if self.true:
            stuck = vs[:, :-1] * vs[:, 1:] <= 0
        else:
            stuck = abs(v) <= _FLICKER * np.array([[p.resolution] for p in rig.m.joint])
        held = _stick(rig, v, tau, rest - touch, stuck)
        torques["friction"] += held
        rest = rest - touch - held
        for j in edges.held:
            stops[j], touch[j], rest[j] = stops[j] + rest[j], touch[j] + rest[j], 0.0
        if edges:
            torques["contact"] = touch
        torques["unexplained"] = rest
        return Motion(q, v, a, mass, torques, stops, wall, np.outer(edges.normal, wall))

    def friction(self, column: Column) -> Array:
        """J lost at each joint over each tick. A simulated plant has its own coefficients."""
        m = Mechanism(self.rig.bench.plant).m if self.true else self.rig.m
        q, v = (middle(self.joints(column, self.prefix + name)) for name in "qv")
        return friction(m, q, v) * self.travel(column)

    def along(self, column: Column, derive: Callable[[Column], Signals]) -> Signals:
        """`derive`'s value for each tick, and the time of its middle, worked out in blocks."""
        found = {"t": middle(column("t"))}
        ticks = len(found["t"])
        for start in range(0, ticks, _BLOCK):
            first, end = max(start - self.margin, 0), min(start + _BLOCK, ticks)
            rows = slice(first, end + self.margin + 1)
            for name, values in derive(lambda name, rows=rows: column(name)[rows]).items():  # type: ignore[misc]
                if name not in found:
                    found[name] = np.empty(ticks)
                found[name][start:end] = values[start - first : end - first]
        return found


def middle(values: Array) -> Array:
    return 0.5 * (values[..., :-1] + values[..., 1:])


def opened(run: Run) -> tuple[Reader, Column]:
    """A run's reader and columns, without a twin's wait to be armed or a last state that is NaN."""
    require(run, Run)
    reader = Reader(run.bench, run.channels)
    names = [f"{reader.prefix}{name}{j + 1}" for name in "qv" for j in reader.rig.joints]
    if missing := [name for name in names if name not in run]:
        raise RigError(f"{run.path or 'The run'} has no channel {missing[0]}, so no motion.")
    first, end = int(np.argmax(run["enabled"])) if "enabled" in run and len(run) else 0, len(run)
    while end and not all(np.isfinite(run[name][end - 1]) for name in names):
        end -= 1
    if end - first < 3:
        raise RigError(f"{run.path or 'The run'} has under 3 ticks of motion, too few to analyse.")
    return reader, lambda name: run[name][first:end]


def rms(values: Array) -> float:
    return float(np.sqrt(values @ values / len(values)))
