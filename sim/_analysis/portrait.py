"""One joint's phase plane, from simulated runs: its portrait, and the region of attraction."""

from typing import Any

import numpy as np

from rig._analysis.equilibria import first_loaded, neutral
from rig._analysis.result import Curve, Plot, Result, figures
from rig._analysis.state import Array, Mechanism, Values
from rig._control.controller import Controller, is_compiled
from rig._errors import RigError
from rig._file.bench import Bench
from rig._loop.setup import check_duration
from sim._analysis.linear_models import Closed
from sim._trial import Trial

_POINTS = 600  # of a drawn motion
_NEAR = 0.03  # of the span: a run that ends this near the target has reached it
_LONGEST = 600.0  # s


class _Plane:
    """Runs that start at a posture, but for one joint's position and speed."""

    def __init__(self, bench: Bench, q: Values, joint: int | None) -> None:
        self.rig = rig = Mechanism(bench)
        self.posture = rig.posture(q)
        self.j = j = first_loaded(rig) if joint is None else rig.joint(joint)
        self.turns = rig.turns[j] and not neutral(rig)[j]
        self.half = min(float(np.ptp(rig.span(j))) / 2, np.pi)
        self.inertia = rig.mass(self.posture)[j, j]
        self.labels = f"q{j + 1} ({rig.unit('{q}', j)})", f"v{j + 1} ({rig.unit('{q}/s', j)})"
        climb = np.ptp(self.potential(self.posture[j] + np.linspace(-1, 1, 73) * self.half))
        self.speed = float(np.sqrt(2 * climb / self.inertia)) or 3 * self.half  # over the top

    def potential(self, along: Array) -> Array:
        way = np.eye(self.rig.n)[self.j]
        return self.rig.potential(self.posture * (1 - way) + np.outer(along, way))

    def prepare(self, closed: Closed, duration: float) -> Trial:
        bench = self.rig.bench
        changes: dict[str, Any] = {"reference": {"position": self.posture}, "sim.push": None}
        if not closed:  # the motors coast, and the other joints are clamped
            changes |= {
                "controller": {"kind": "torque"},
                "supply": None,
                "guard": None,
                "sim": None,
            }
            changes["sim.held"] = [k + 1 for k in self.rig.joints if k != self.j]
            for number, joint in enumerate(bench.joint, 1):
                changes[f"joint.{number}.limits"] = "none"
                if motor := joint.motor:
                    rotor = {"rotor_inertia": motor.rotor_inertia, "gear_ratio": motor.gear_ratio}
                    changes[f"joint.{number}.motor"] = {"mode": "torque", **rotor}
        if check_duration(duration) > _LONGEST:
            raise RigError(f"duration: give at most {_LONGEST:g} s, as there are many runs.")
        self._bench = bench.replace(changes)
        self._names = [f"true_{x}{k + 1}" for x in "qv" for k in self.rig.joints]
        controller = closed if isinstance(closed, Controller) else None
        self._trial = Trial(self._bench, controller, duration, self._names)
        return self._trial

    def run(self, q: float, v: float) -> tuple[Array, bool]:
        """The rows of q and v, and whether a fault ended them."""
        place, speed = self.posture.copy(), 0 * self.posture
        place[self.j], speed[self.j] = q, v
        trace, fault = self._trial.run(
            self._bench.replace({"sim.position": place, "sim.velocity": speed})
        )
        return np.array([trace[name] for name in self._names]), fault is not None


def _joined(paths: list[Array]) -> Array:
    return np.hstack([np.c_[path, [np.nan] * 2] for path in paths])


def phase_portrait(
    bench: Bench,
    q: Values = None,
    *,
    joint: int | None = None,
    closed: Closed = False,
    duration: float = 3.0,
) -> Result:
    """Draw simulated motions of one joint over contours of its energy, flat and on the cylinder.

    In the open loop the motors coast, and any other joint is clamped.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
        joint: The number of the joint to draw, counted from 1.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
        duration: How long each motion lasts, in s.
    """
    plane = _Plane(bench, q, joint)
    j, n = plane.j, plane.rig.n
    plane.prepare(closed, duration)
    half = 2 * np.pi if plane.turns else plane.half
    along = (0.0 if plane.turns else plane.posture[j]) + np.linspace(-half, half, 721)
    potential = plane.potential(along)
    levels = potential.min() + 0.5 * plane.inertia * plane.speed**2 * np.array(
        [0.1, 0.35, 0.65, 1, 1.5]
    )
    contours = []
    for level in levels:
        gap = level - potential
        reached = np.convolve(gap >= 0, np.ones(3), "same") > 0  # one past, to close the curve
        speed = np.where(reached, np.sqrt(2 * np.maximum(gap, 0) / plane.inertia), np.nan)
        contours += [np.array([along, speed]), np.array([along, -speed])]
    middle, paths, faults = along[360], [], 0
    starts = [(0.5, 0), (-0.9, 0), (0, 1.15), (0, -1.15), (-0.9, 0.6), (0.9, -0.6)]
    for offset, share in starts:
        rows, fault = plane.run(middle + offset * plane.half, share * plane.speed)
        paths.append(rows[[j, n + j], :: rows.shape[1] // _POINTS + 1])
        faults += fault
    lines = {"energy": _joined(contours), "motion": _joined(paths)}
    flat = np.where(abs(lines["motion"][0] - middle) <= half, lines["motion"], np.nan)
    x, y = np.array([path[:, 0] for path in paths]).T
    curves = [
        Curve("equal energy", *lines["energy"])._replace(style="faint"),
        Curve("motion", *flat),
    ]
    plots = [Plot(*plane.labels, [*curves, Curve("start", x, y, "dots")])]
    what = (
        "the closed loop"
        if closed
        else f"the other joint{'s' * (n > 2)} clamped"
        if n > 1
        else "no torque"
    )
    text = f"Joint {j + 1}'s motion from {len(starts)} starts, with {what}."
    if plane.turns:
        text += (
            f" It takes {figures(np.ptp(potential))} J to go over the top, or "
            f"{figures(plane.speed)} rad/s at the bottom. Angles a turn apart are one state, so "
            "the plane is a cylinder."
        )
        wrapped = [
            curve._replace(x=np.sin(x), y=-np.cos(x), z=v)
            for curve, (x, v) in zip(curves, lines.values(), strict=True)
        ]
        plots.append(Plot("", plane.labels[1], wrapped, "On the cylinder, with hanging in front"))
    text += f" A fault ends {faults} of them." * bool(faults)
    numbers = {"joint": j + 1, "levels": levels, "ends": [path[:, -1] for path in paths]}
    numbers["barrier"] = float(np.ptp(potential)) if plane.turns else None
    return Result("Phase portrait", text, "sampled", numbers, plots)


def attraction(
    bench: Bench,
    q: Values = None,
    *,
    joint: int | None = None,
    closed: Closed = True,
    duration: float = 5.0,
    span: tuple[float, float] | None = None,
) -> Result:
    """Find the starts of one joint from which the controller reaches its target, by simulation.

    Saturation, friction, delay and the limits that trip all count.

    Args:
        bench: The rig.
        q: The target, in rad, with one value for each joint. The default is where the reference
            ends.
        joint: The number of the joint whose start is varied, counted from 1.
        closed: True to close the loop with the rig file's controller, or a controller to close it
            with.
        duration: How long each trial runs, in s.
        span: The widest offset and speed to try, in rad and rad/s.
    """
    if not closed:
        raise RigError("closed: a region of attraction needs a controller. Give one, or True.")
    plane = _Plane(bench, q, joint)
    rig, j, target = plane.rig, plane.j, plane.posture
    count = 11 if is_compiled(plane.prepare(closed, duration).controller) else 7
    wide, fast = span or (plane.half, min(plane.speed, 0.9 * rig.m.joint[j].trip_speed))
    if not (wide > 0 and fast > 0):
        raise RigError("span: give an offset and a speed, both more than 0.")
    near = [_NEAR * min(np.ptp(rig.span(k)) / 2, np.pi) for k in rig.joints]
    periodic = [turns and not free for turns, free in zip(rig.turns, neutral(rig), strict=True)]

    def arrives(offset: float, speed: float) -> bool:
        rows, fault = plane.run(target[j] + offset, speed)
        error = rows[: rig.n, -1 - rows.shape[1] // 10 :].T - target
        error = np.where(periodic, (error + np.pi) % (2 * np.pi) - np.pi, error)
        return not fault and bool((abs(error) <= near).all())

    if not arrives(0.0, 0.0):
        raise RigError(
            f"Started on its target {rig.words(target)}, the loop does not stay there, so it has "
            "no region of attraction. Check its stability and its steady error."
        )
    shares = np.linspace(-1, 1, count)
    grid = np.array([[arrives(wide * x, fast * y) for x in shares] for y in shares])
    reach, half = [], count // 2
    for way in (-1, 1):
        row = grid[half, half::way]
        low = high = wide * (int(np.argmin(row)) if not row.all() else half) / half
        low -= wide / half * (not row.all())
        while high - low > wide / 200:
            middle = (low + high) / 2
            low, high = (middle, high) if arrives(way * middle, 0.0) else (low, middle)
        reach.append(way * low)
    unit = rig.unit("{q}", j)
    text = (
        f"From rest, the controller brings joint {j + 1} to {rig.words(target)} from offsets of "
        f"{figures(reach[0])} to {figures(reach[1])} {unit}. It arrives within {duration:g} s, "
        f"with no fault, from {grid.sum()} of {grid.size} starts up to {figures(wide)} {unit} away "
        f"at up to {figures(fast)} {unit}/s."
    )
    x, y = np.meshgrid(target[j] + wide * shares, fast * shares)
    curves = [
        Curve("arrives", x[grid], y[grid], "dots"),
        Curve("does not", x[~grid], y[~grid], "crosses"),
        Curve("from rest", target[j] + np.array(reach), [0, 0]),
    ]
    numbers = {"joint": j + 1, "reach": reach, "share": float(grid.mean()), "arrives": grid}
    numbers |= {"offsets": wide * shares, "speeds": fast * shares}
    return Result("Region of attraction", text, "estimated", numbers, [Plot(*plane.labels, curves)])
