"""The keys of the rig file that a datasheet settles."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rig._file.edit import edited, relocated
from rig._model.along import terms
from rig._model.parameters import describe
from rig._procedures.datasheet import Datasheet
from rig._procedures.evidence import torque_sensor_of

_KEYS = {
    "resistance": "motor.resistance",
    "inductance": "motor.inductance",
    "torque_constant": "motor.torque_constant",
    "back_emf_constant": "motor.torque_constant",  # the same constant, and owes nothing to a mass
    "gear_efficiency": "motor.gear_efficiency",
    "backlash": "motor.backlash",
    "gear_stiffness": "motor.gear_stiffness",
    "dead_band": "motor.dead_band",
    "thermal_resistance": "motor.thermal_resistance",
    "thermal_time_constant": "motor.thermal_time_constant",
    "coulomb_friction": "friction.coulomb",
    "viscous_friction": "friction.viscous",
    "stribeck_speed": "friction.stribeck_speed",
}
_STAMP = "# Measured. "
_FAINT = 2.0  # half-widths: a value nearer to 0 than this is written as 0


def measured_text(sheet: Datasheet, settings: Mapping[str, Any], folder: Path) -> str:
    """The user's rig file with its comments, as it was run and then measured, for `folder`."""
    bench = sheet.bench
    assert bench._path
    changes = {**settings, **measured_keys(sheet)}
    if "inertia" in sheet.results and (joints := bench.sim.joint):
        # A simulation of this file must be of what was measured, not of what was hidden.
        rest = {n: table for n, table in joints.items() if n != str(bench.measure.joint)}
        changes["sim.joint"] = rest or None
    text = edited(bench._path, changes | relocated(bench, folder))
    # As comments, so that they are not taken for those of the next unit that this file measures.
    stamp = "".join(f"{_STAMP}{k}: {x}\n" for k, x in sheet.conditions.facts().items())
    return stamp + re.sub(f"(?m)^{re.escape(_STAMP)}.*\n", "", text)


def measured_keys(sheet: Datasheet) -> dict[str, float | None]:
    """Dotted keys with their values, None for a key to remove."""
    bench, j = sheet.bench, sheet.bench.measure.joint - 1
    joint, motor = bench.joint[j], bench.joint[j].motor
    values = {
        name: r.value if r.value > _FAINT * (r.interval or 0) else 0.0
        for name, r in sheet.results.items()
    }
    if motor is None:
        values["coulomb_friction"] = values.get("swing_dry_friction", joint.friction.coulomb)
        values["viscous_friction"] = values.get("swing_viscous_friction", joint.friction.viscous)
    may_vanish = ("backlash", "dead_band", "coulomb_friction", "viscous_friction")
    keys: dict[str, float | None] = {
        key: values[name]
        for name, key in _KEYS.items()
        if values.get(name) or (name in values and name in may_vanish)
    }
    if "gear_efficiency" in values:
        keys["motor.gear_efficiency"] = min(values["gear_efficiency"], 1.0) or None
    if motor and not (keys.get("motor.torque_constant") or motor.torque_constant):
        keys = {key: value for key, value in keys.items() if "thermal" not in key}
    coulomb = values.get("coulomb_friction", joint.friction.coulomb)
    if "stribeck_rise" in values:
        keys["friction.static"] = coulomb + values["stribeck_rise"]
    elif "breakaway_torque" in values or (joint.friction.static or math.inf) < coulomb:
        keys["friction.static"] = max(values.get("breakaway_torque", 0.0), coulomb)
    if motor and values.get("inertia"):
        # Only the sum is measured. Gears make the rotor the likelier cause of a difference.
        excess = values["inertia"] - terms(describe(bench), 0.0).mass[j, j]
        parts = [("motor.rotor_inertia", motor.rotor_inertia, motor.gear_ratio**2)]
        if not (bench.sliding[j] or bench.mechanism.urdf):  # a URDF's links stay as it gives them
            parts.insert(motor.gear_ratio != 1, ("inertia", joint.inertia, 1.0))
        for key, value, scale in parts:
            new = max(value + excess / scale, 0.0)
            if bench.mechanism.kind == "rotor" and key == "inertia":
                new = max(new, 0.01 * values["inertia"])  # a link must have some
            if abs(new - value) * scale > 1e-9 * values["inertia"]:
                keys[key], excess = new, excess - (new - value) * scale
    found = {f"joint.{j + 1}.{key}": value for key, value in keys.items()}
    found |= {"sim.delay": values["delay"]} if "delay" in values else {}
    rounded = {key: value and float(f"{value:.4g}") for key, value in found.items()}
    return rounded | _calibrated(sheet)


def _calibrated(sheet: Datasheet) -> dict[str, float | None]:
    gain, sensor = sheet.results.get("sensor_gain"), torque_sensor_of(sheet.bench)
    if not (gain and sensor):
        return {}
    path = f"sensor.{sheet.bench.sensor.index(sensor) + 1}"
    old = {"scale": sensor.scale, "offset": sensor.offset}
    return {f"{path}.{key}": float(f"{x / gain.value:.6g}") for key, x in old.items() if x}
