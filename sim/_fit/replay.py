"""Recorded efforts, played to the simulator's own integrator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.mechanism import build
from rig._file.section import BadKey
from rig._jit import call, jitable, kernel
from rig._model.friction import dry_level, sign
from rig._model.integrator import integrator_address
from rig._model.mechanism import evaluate
from rig._model.motor import delivered
from rig._model.parameters import CURRENT, VOLTAGE, Parameters, describe
from rig._model.world import World, surroundings
from sim._fit.windows import Windows

Array = np.ndarray

_HASTE = 4  # RK4 is still stable, and errs by 2 % a step in the fastest mode
_SHORTEST_HASTY_STEP = 4e-5  # s
_CLAMPS = ("max_torque", "max_current")
_WINDING = (
    *("resistance", "inductance", "max_voltage", "between_pulses"),
    *("thermal_resistance", "thermal_time_constant", "max_temperature"),
)


def as_driven(
    bench: Bench, drives: Sequence[str | None], values: Mapping[str, float] | None = None
) -> Bench:
    """The bare rig, whose motors take the recorded efforts, with `values` changed."""
    tables = bench._resolved()
    for joint, drive in zip(tables["joint"], drives, strict=True):
        if motor := joint.get("motor"):
            unused = _CLAMPS + (_WINDING if drive not in ("voltage", motor["mode"]) else ())
            joint["motor"] = {key: value for key, value in motor.items() if key not in unused}
            joint["motor"]["mode"] = drive or "torque"
    bare = {"mechanism": tables["mechanism"], "joint": tables["joint"]}
    return Bench._from_data(bare | {"sim": {"delay": bench.sim.delay}}, bench._path, values)


def varied(bench: Bench, values: Mapping[str, float]) -> Bench:
    """As `Bench.replace`, for numbers known to be in range. Checks would take half a fit's time."""
    changed = _with(bench, {tuple(key.split(".")): value for key, value in values.items()})
    try:
        changed._tree = build(changed.mechanism, changed.joint)
    except BadKey as error:
        raise bench._error(error.key, error.problem) from None
    return changed


def _with(node: Any, values: Mapping[tuple[str, ...], float]) -> Any:
    if () in values:
        return values[()]
    inner: dict[str, dict[tuple[str, ...], float]] = {}
    for (first, *rest), value in values.items():
        inner.setdefault(first, {})[tuple(rest)] = value
    if isinstance(node, tuple):
        return tuple(_with(item, inner.get(str(k + 1), {})) for k, item in enumerate(node))
    return node.model_copy(update={k: _with(getattr(node, k), v) for k, v in inner.items()})


@jitable
def _place(m: Parameters, world: World, state: Array, effort: Array, encoders: Array) -> None:
    """Start at a measured state, with all that cannot be measured as steady motion leaves it."""
    n, terms = m.n, world.step.terms
    for j in range(n):
        world.q[j], world.v[j] = state[j], state[2 * n + j]
    evaluate(m, world.q, world.v, terms)
    for j in range(n):
        p, body, v = m.joint[j], world.body[j], world.v[j]
        dry = sign(v) * dry_level(p, v)
        if p.bristle_stiffness > 0:
            body.bristle = dry / p.bristle_stiffness
        torque = effort[j] * (p.gain if p.mode == CURRENT else 1.0)
        if p.mode == VOLTAGE:
            volts = sign(effort[j]) * max(abs(effort[j]) - p.dead_band, 0.0)
            body.winding.current = (volts - p.gain * v) / p.resistance
            torque = p.gain * body.winding.current
        if body.free_shaft:
            # The gears carry what resists the link, and its share of what speeds both up.
            carried = terms.gravity[j] + terms.coriolis[j] + dry + p.viscous * v
            share = terms.mass[j, j] / (terms.mass[j, j] + body.shaft_inertia)
            carried += share * (delivered(p, torque, v) - carried)
            twist = sign(carried) * body.gap + carried / body.gear_stiffness
            on_shaft, gauged = encoders[j, 0], encoders[j, 1]
            twist, rate = state[n + j] + (1 - gauged) * twist, state[3 * n + j]
            world.q[j] -= twist * on_shaft
            world.v[j] -= rate * on_shaft
            body.shaft_q, body.shaft_v = world.q[j] + twist, world.v[j] + rate


@kernel
def _replay(
    model: Array,
    worlds: Array,
    integrator: int,
    encoders: Array,
    states: Array,
    effort: Array,
    enabled: Array,
    step: float,
    out: Array,
) -> None:
    m = model[0]
    count, steps, n = effort.shape
    for w in range(count):
        world = worlds[w]
        _place(m, world, states[w], effort[w, 0], encoders)
        for k in range(steps):
            world.enabled = enabled[w, k] > 0
            for j in range(n):
                world.body[j].command = effort[w, k, j]
            call(integrator, (m, world, step))
            for j in range(n):
                body = world.body[j]
                out[w, k, j] = body.shaft_q if encoders[j, 0] else world.q[j]
                out[w, k, n + j] = body.charge
                out[w, k, 2 * n + j] = body.shaft_q - world.q[j] if body.free_shaft else 0.0


def replay(
    bench: Bench,
    windows: Windows,
    zeros: np.ndarray,
    states: np.ndarray | None = None,
    hasty: bool = False,
) -> np.ndarray:
    """Each joint's position, then its motor's charge, then its twist, after every step.

    `bench` comes from `as_driven`. Positions are as recorded: when a joint is at 0, it reads
    `zeros`, by window and joint. A `hasty` replay takes longer steps, of a fixed length, for a
    search.
    """
    parameters = describe(bench)
    world = surroundings(bench, parameters)
    if hasty:
        world.longest_step, world.tolerance = _HASTE * world.longest_step, np.inf
        if world.longest_step < _SHORTEST_HASTY_STEP:
            raise RigError("The model is too stiff to fit. Check the rig file's inertias.")
    for p in parameters.joint:
        p.supply = p.supply if p.mode != VOLTAGE or _pulsed(bench) else np.inf
    encoders = [
        (body.free_shaft and joint.encoder.on == "motor", j in windows.gauged)
        for j, (body, joint) in enumerate(zip(world.body, bench.joint, strict=True))
    ]
    n, first = len(bench.joint), (windows.state if states is None else states).copy()
    first[:, :n] -= zeros
    out = np.empty((len(windows), windows.steps, 3 * n))
    _replay(
        parameters.array,
        np.tile(world.flat, len(windows)).view(World.dtype),
        integrator_address(),
        np.array(encoders, float),
        first,
        windows.effort(bench.sim.delay),
        windows.enabled,
        windows.step,
        out,
    )
    out[..., :n] += zeros[:, None]
    return out


def hasty_step(bench: Bench) -> float:
    return _HASTE * surroundings(bench, describe(bench)).longest_step


def _pulsed(bench: Bench) -> bool:
    """Whether the supply sets a bridge's duty, and so is more than a clamp."""
    return any(joint.motor and joint.motor.between_pulses != "brake" for joint in bench.joint)
