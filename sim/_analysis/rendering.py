"""What can this rig render? The springs and dampers that stay passive, and that stay stable."""

from typing import Any

import numpy as np

from rig._analysis.result import Curve, Plot, Result, figures
from rig._analysis.state import Array, Mechanism, Values
from rig._control.law import controller_for, kind_of
from rig._errors import RigError
from rig._file.bench import Bench
from sim._analysis.closed_loop import ClosedLoop
from sim._analysis.on_board import ON_THE_BOARD, as_the_device_runs
from sim._analysis.sampled import Sampled
from sim._analysis.spring_limits import Port, Spring, SpringLimits
from sim._plant.as_modelled import as_modelled

_MOST_QUEUED = 256  # commands on their way, over all joints
_DAMPINGS = 40  # along each plotted edge


def renderable(bench: Bench, q: Values = None) -> Result:
    """Find the stiffness and damping that each joint can render, beside the controller's own.

    Each of the result's `ports` has the present `stiffness` and `damping`, and three limits on the
    stiffness. Up to `passive_limit` the rig is stable against any hand or wall. `stable_limit` is
    for free motion, and `stable_on_wall_limit` for a tip pressed on `sim.wall`. For
    `task-impedance`, the tip's axes take the place of the joints.

    Args:
        bench: The rig.
        q: The posture, in rad, with one value for each joint. The default is where the reference
            ends.
    """
    rig, on_board = Mechanism(bench), bench.driver.on_board
    bench, place = as_modelled(as_the_device_runs(bench)), rig.posture(q)
    if idle := [j + 1 for j in rig.joints if j not in rig.motors]:
        raise RigError(f"Joint {idle[0]} has no motor, so the rig cannot render a spring there.")
    if rig.n * bench.sim.delay > _MOST_QUEUED * bench.loop.period:
        raise bench._error("sim.delay", f"must be at most {_MOST_QUEUED // rig.n} ticks for this.")
    rig.require_rigid("what the rig can render")
    gains = _present_gains(rig, bench, place)
    limits = SpringLimits(bench, place, *gains)
    plants = {"stable": limits.free}
    if wall := bench.sim.wall:
        plants["stable_on_wall"] = limits.free.against(wall)
    sentences = [
        f"This is at {rig.words(place)}, with the loop at {bench.loop.rate:g} Hz and "
        f"{1e3 * bench.sim.delay:g} ms of delay.",
        *[ON_THE_BOARD] * on_board,
    ]
    ports, plots = [], []
    for name, port, units in _ports(rig, place):
        stiffness, damping = (max(port.of(matrix), 0.0) for matrix in gains)
        found: dict[str, Any] = {"port": name, "stiffness": stiffness, "damping": damping}
        found["encoder_limit"] = counts = _encoder_limit(rig, port)
        least, found["sampling_limit"] = limits.passive(port, damping)
        found["passive_limit"] = most = min(found["sampling_limit"], counts)
        found["passive"] = bool(least <= stiffness <= most and most > 0)
        for key, plant in plants.items():
            found[f"{key}_limit"] = float(limits.stable(port, plant, np.array([damping]))[0])
            found[key] = limits.holds(port, plant, stiffness, damping)
        ports.append(found)
        plots.append(_plot(limits, port, plants, found, units))
        sentences.append(_words(found, *units))
    if any(0 == found["encoder_limit"] < found["sampling_limit"] for found in ports):
        sentences.append("With no dry friction, any stiffness can keep up a buzz of a count or so.")
    if not all(found[key] for found in ports for key in plants):
        remedy = "" if on_board else ", cut the delay or raise loop.rate"
        sentences.append(f"Choose gains inside the plotted edge{remedy}.")
    elif not all(found["passive"] for found in ports):
        sentences.append("Gains that are not passive may chatter against something stiff or light.")
    return Result("What it can render", " ".join(sentences), "sampled", {"ports": ports}, plots)


def _present_gains(rig: Mechanism, bench: Bench, q: Array) -> list[Array]:
    """K and B at the joints: what the law adds at its rest, beyond holding the rig up."""
    nothing = np.zeros((rig.n, rig.n))
    if bench.controller is None:
        return [nothing, nothing]
    law, limp = (ClosedLoop(bench, each, q).linear for each in (None, Spring(nothing, nothing)))
    if (
        abs(law.b - np.pad(limp.b, [(0, len(law.b) - len(limp.b)), (0, 0)])).max()
        > 1e-6 * limp.b.max()
    ):
        raise RigError(
            f"The {kind_of(controller_for(bench))} law acts on the force from outside, so it is no "
            "plain spring and damper. Describe a sim.wall, and see the closed loop's verdict on it."
        )
    added = limp.mass @ (limp.a - law.a[: 2 * rig.n, : 2 * rig.n])[rig.n :]
    return [np.where(abs(x) > 1e-7 * abs(added).max(), x, 0.0) for x in np.hsplit(added, 2)]


def _ports(rig: Mechanism, q: Array) -> list[tuple[str, Port, tuple[str, str]]]:
    """Each with its name, and the units of its stiffness and damping."""
    if not (rig.bench.controller and kind_of(controller_for(rig.bench)) == "task-impedance"):
        return [
            (
                f"joint {j + 1}",
                Port(way, way),
                (rig.unit("{tau}/{q}", j), rig.unit("{tau} s/{q}", j)),
            )
            for j, way in enumerate(np.eye(rig.n))
        ]
    jacobian = rig.jacobian(q)
    motions = np.linalg.pinv(jacobian, 1e-6).T
    return [
        (f"tip {name}", Port(force, motion / (force @ motion)), ("N/m", "N s/m"))
        for name, force, motion in zip("xyz", jacobian, motions, strict=False)
        if force @ motion > 1e-6  # or else the tip cannot move that way
    ]


def _encoder_limit(rig: Mechanism, port: Port) -> float:
    """Dry friction must outweigh half a count of the spring (Abbott and Okamura, 2005)."""
    lever, joints = abs(port.force), rig.m.joint
    error = lever @ [joint.resolution for joint in joints] / 2
    most = min(joint.coulomb / arm for joint, arm in zip(joints, lever, strict=True) if arm)
    return float(most / error) if error else np.inf


def _words(found: dict[str, Any], per_travel: str, per_speed: str) -> str:
    def bears(key: str, how: str) -> str:
        limit = found[f"{key}_limit"]
        return f"{how} up to {figures(limit)} {per_travel}" if limit else f"{how} at no stiffness"

    edges = [bears("passive", "passive"), bears("stable", "stable when free")]
    edges += [bears("stable_on_wall", "stable on the wall")] if "stable_on_wall" in found else []
    if 0 < found["encoder_limit"] < found["sampling_limit"]:
        edges[0] += " (set by its encoder and dry friction)"
    verdict = "passive" if found["passive"] else "stable, but not passive"
    if not (found["stable"] and found.get("stable_on_wall", True)):
        verdict = "unstable on the wall" if found["stable"] else "unstable"
    return (
        f"With a damping of {figures(found['damping'])} {per_speed}, {found['port']} is "
        f"{', '.join(edges[:-1])} and {edges[-1]}. Its present {figures(found['stiffness'])} is "
        f"{verdict}."
    )


def _plot(
    limits: SpringLimits,
    port: Port,
    plants: dict[str, Sampled],
    found: dict[str, Any],
    units: tuple[str, str],
) -> Plot:
    """Both axes are logarithmic, so a gain of 0 is drawn at the plot's edge."""
    tried = limits.boundary(port, limits.free)[1]
    tried = max(abs(tried).max(), 1e-9) * np.logspace(-9, 0, _DAMPINGS)
    last = np.flatnonzero(limits.stable(port, limits.free, tried)).max(initial=0)
    widest = max(tried[last] * tried[1] / tried[0], found["damping"])
    left = min(
        x for x in (widest / 1e3, found["damping"] / 3, limits.own_damping(port) / 3) if x > 0
    )
    dampings = np.r_[np.geomspace(left, widest / 3, _DAMPINGS), np.linspace(0.36, 1, 20) * widest]
    edges = {key: limits.stable(port, plant, dampings) for key, plant in plants.items()}
    fine = np.geomspace(left, widest, 8 * _DAMPINGS)
    least, most = np.transpose([limits.passive(port, each) for each in fine])
    marks = [found["stiffness"], found["encoder_limit"], most.max(), *edges["stable"][:1]]
    floor = min(x for x in [*marks, edges["stable"].max() / 100 or 1.0] if x > 0) / 10

    def outline(high: Array) -> tuple[Array, Array]:
        kept = high > np.maximum(least, floor)
        x, low = fine[kept], np.maximum(least, floor)[kept]
        return np.r_[x, x[::-1]], np.r_[high[kept], low[::-1]]

    curves = [Curve("passive", *outline(np.minimum(most, found["encoder_limit"])), "area")]
    if most.max() > found["encoder_limit"]:
        curves.append(Curve("passive, with a perfect encoder", *outline(most), "faint"))
    curves = [curve for curve in curves if len(curve.x)]
    names = {"stable": "stable below, when free", "stable_on_wall": "stable below, on the wall"}
    for key, y in edges.items():
        shown = slice(np.flatnonzero(y).max(initial=0) + 2)  # down to the floor, and no further
        curves.append(Curve(names[key], dampings[shown], np.maximum(y[shown], floor), "dashed"))
    if found["stiffness"] or found["damping"]:
        at = [max(found["damping"], left)], [max(found["stiffness"], floor)]
        curves.append(Curve("present gains", *at, "crosses"))
    labels = f"damping ({units[1]})", f"stiffness ({units[0]})"
    return Plot(*labels, curves, found["port"].capitalize(), log_x=True, log_y=True)
