"""Writing a rig in another format, less what that format cannot hold."""

import math
import os
import textwrap
import xml.etree.ElementTree as xml
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig._export.bodies import is_solid
from rig._export.mjcf import mjcf
from rig._export.urdf import takes_rotor, urdf
from rig._file.bench import Bench
from rig._file.joint import Motor
from rig._file.output import new_file
from rig._file.paths import leaves

# Keys of a joint. Any other that a rig sets is named as left out, so a new one is never missed.
_IN_BOTH = (
    *("name", "mass", "length", "com", "inertia", "friction.viscous", "friction.coulomb"),
    *("motor.gear_ratio", "motor.max_torque"),
)
_IN_MJCF = (
    *("spring.", "motor.mode", "motor.torque_constant", "motor.rotor_inertia"),
    *("motor.torque_offset", "motor.max_current"),
)
_VOLTS = "motor.resistance", "motor.supply_voltage", "motor.max_voltage"
_SPRING = "motor.gear_stiffness", "motor.gear_damping"
_OF_THE_LOOP = "encoder.", "driver.", "limits", "motor.sign", "motor.back_emf_compensation"
_USUAL_GRAVITY = 9.81  # m/s²
_UNITS = {"voltage": "V", "current": "A", "torque": "{tau}"}


def export_rig(bench: Bench, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
    """Write URDF if the suffix says so, or else MJCF. Returns the notes that the file holds too."""
    as_urdf = Path(path).suffix.lower() == ".urdf"
    lost = list(_lost_keys(bench, as_urdf))
    kept = _without(bench, lost, as_urdf)
    root, name = (urdf(kept), "URDF") if as_urdf else (mjcf(kept), "MJCF")
    notes = [f"{name} cannot hold these, so they are left out: {', '.join(lost)}."] * bool(lost)
    notes += [*(_of_urdf(kept) if as_urdf else _of_mjcf(kept)), *_of_both(bench)]
    comment = "\n".join(textwrap.fill(note, 96) for note in notes)
    root.insert(0, xml.Comment(f"\n{textwrap.indent(comment, '    ')}\n  "))
    xml.indent(root)
    with new_file(path, overwrite) as draft:
        draft.write_bytes(xml.tostring(root, "utf-8", xml_declaration=True) + b"\n")
    return notes


def _lost_keys(bench: Bench, as_urdf: bool) -> Iterator[str]:
    for j, joint in enumerate(bench.joint):
        held, motor = [*_IN_BOTH, *_OF_THE_LOOP], joint.motor
        if as_urdf:
            held += ["motor.rotor_inertia"] * takes_rotor(bench, j)
            held += ["motor.mode"] * bool(motor and motor.mode == "torque")
        elif motor:
            held += _IN_MJCF + _VOLTS * (motor.mode == "voltage") + _SPRING * (not motor.backlash)
        else:
            held += _IN_MJCF
        given = dict(leaves(joint.model_dump(exclude_defaults=True)))
        if joint.friction.static == joint.friction.coulomb:
            del given["friction.static"]
        stems = tuple(name for name in held if name.endswith((".", "limits")))
        yield from (
            f"joint.{j + 1}.{key}" for key in given if key not in held and not key.startswith(stems)
        )
    if bench.load_motor:
        yield "load_motor"
    if as_urdf and bench.mechanism.damping:
        yield "mechanism.damping"


def _without(bench: Bench, lost: list[str], as_urdf: bool) -> Bench:
    tables, changes = bench._resolved(), dict[str, Any].fromkeys(lost)
    for j, joint in enumerate(bench.joint):
        if as_urdf and (motor := joint.motor):
            path = f"joint.{j + 1}.motor"
            changes |= {f"{path}.mode": "torque", f"{path}.max_torque": _most_torque(motor)}
    start = {"position": bench.sim.position, "velocity": bench.sim.velocity}
    bare = {name: tables.get(name) for name in ("name", "mechanism", "joint")} | {"sim": start}
    return Bench._from_data(bare, bench._path, changes)


def _most_torque(motor: Motor) -> float | None:
    """At a standstill."""
    volts = min(motor.max_voltage or math.inf, motor.supply or math.inf)
    stall = volts / motor.resistance if motor.resistance else math.inf
    gain = motor.gear_ratio * (motor.torque_constant or math.inf)
    most = min(motor.max_torque or math.inf, gain * min(motor.max_current or math.inf, stall))
    return most if math.isfinite(most) else None


def _of_mjcf(bench: Bench) -> Iterator[str]:
    motors = [(j, joint.motor) for j, joint in enumerate(bench.joint) if joint.motor]
    units = [f"{bench._unit(_UNITS[motor.mode], j)} at joint {j + 1}" for j, motor in motors]
    if units:
        yield f"Each motor's control is what its drive takes: {', '.join(units)}."
    if any(motor.yields for _, motor in motors):
        yield "The rotor of each elastic drive is a further coordinate, after the joints'."
    if any(joint.trips.position for joint in bench.joint):
        yield 'Position limits are not hard stops, so they become ranges with limited="false".'


def _of_urdf(bench: Bench) -> Iterator[str]:
    if any(joint.motor for joint in bench.joint):
        yield "Each motor is a source of torque, within the most that it gives at a standstill."
    for j, joint in enumerate(bench.joint):
        if joint.motor and joint.motor.rotor_inertia:
            yield f"The rotor of joint {j + 1} is added to its link, which gives the same motion."
    if any(joint.trips.position for joint in bench.joint):
        yield "Position limits trip a fault on this rig. Other simulators make stops of them."
    if any(joint.friction.coulomb for joint in bench.joint):
        yield "URDF holds the size of dry friction, but not how firmly it sticks. MuJoCo's creeps."
    if bench.mechanism.gravity != _USUAL_GRAVITY:
        yield f"URDF has no gravity. Set it to {bench.mechanism.gravity:g} m/s^2, along -z."


def _of_both(bench: Bench) -> Iterator[str]:
    for j, link in enumerate(bench._tree.links if bench.mechanism.urdf else ()):
        if not is_solid(link):
            yield f"No real body has the inertia of link {j + 1}, so its least moment is raised."
    yield "The controller, all sensors and the differences under [sim] are left out."
