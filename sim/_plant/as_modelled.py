"""A rig whose simulated plant has no surprises."""

from typing import Any

from rig._file.bench import Bench
from rig._file.section import LARGEST


def as_modelled(bench: Bench, changes: dict[str, Any] | None = None) -> Bench:
    """The rig with a plant that is just as the model has it.

    Of `[sim]`, it keeps what describes the bench: its delay, clamps, stops and wall.
    """
    kept = ("position", "velocity", "delay", "held", "stop", "wall", "sensors")
    staged = {f"sim.{name}": None for name, _ in bench.sim if name not in kept}
    return bench.replace(staged | (changes or {}))


def without_dry_friction(bench: Bench) -> Bench:
    """At the joints and in the gears."""
    changes: dict[str, Any] = {}
    for number, joint in enumerate(bench.joint, 1):
        for name in ("static", "stribeck_speed", "bristle_stiffness", "bristle_damping"):
            changes[f"joint.{number}.friction.{name}"] = None
        changes[f"joint.{number}.friction.coulomb"] = 0.0  # left out, a URDF's would come back
        if joint.motor:
            changes[f"joint.{number}.motor.gear_efficiency"] = None
    return bench.replace(changes)


def with_logged_load(bench: Bench) -> Bench:
    """The rig for playing a log to. An emulated link is real in it, and any other load motor gives
    just the torque that it is sent, which is the log's `load_tau_sent`."""
    if not (load := bench.load_motor):
        return bench
    if load.emulate:
        return bench.replace({"load_motor": None, "sim.load_motor": None, "sensor": None})
    ideal = {"mode": "torque", "max_torque": LARGEST, "gear_efficiency": load.motor.gear_efficiency}
    table = {"joint": load.joint, "inertia": load.shaft_inertia, "motor": ideal}
    return bench.replace({"load_motor": table, "sim.load_motor": None})
