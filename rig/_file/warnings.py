"""Values that a rig file may hold, but that are more likely a slip of the unit than meant."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rig._file import bench as rig_file
from rig._file.bench import Bench
from rig._file.joint import Joint, Motor
from rig._file.paths import leaves
from rig._file.urdf_rig import given_by_urdf


class _Usual(NamedTuple):
    """A bare number from `low` to under `high` is believed. Any other is likely in `meant`."""

    unit: str
    high: float
    meant: tuple[str, ...]
    low: float = 0.0


_ANGLE, _PLACE = _Usual("rad", 10, ("deg",)), _Usual("m", 5, ("mm", "cm"))
_SPEED, _SLIDE_SPEED = _Usual("rad/s", 90, ("deg/s", "rpm")), _Usual("m/s", 20, ("mm/s",))
_LENGTH, _CURRENT = _Usual("m", 3, ("mm", "cm")), _Usual("A", 150, ("mA",))
_VOLTAGE, _TEMPERATURE = _Usual("V", 1000, ("mV",)), _Usual("degC", 250, ("K", "degF"))
_INERTIAS = ("g cm^2", "kg cm^2")

_OF_THE_RIG = {
    "mechanism.gravity": _Usual("m/s^2", 30, ("cm/s^2", "ft/s^2")),
    "supply.max_current": _CURRENT,
    "driver.watchdog": _Usual("s", 2.5, ("ms",)),
    "loop.rate": _Usual("Hz", math.inf, ("kHz",), low=5),
}
_OF_A_JOINT = {
    "mass": _Usual("kg", 20, ("g",)),
    "length": _LENGTH,
    "com": _LENGTH,
    "inertia": _Usual("kg m^2", 5, _INERTIAS),
    "limits.current": _CURRENT,
    "motor.resistance": _Usual("ohm", 100, ("mohm",)),
    "motor.inductance": _Usual("H", 0.1, ("mH", "uH")),
    "motor.torque_constant": _Usual("N m/A", 4, ("mNm/A", "rpm/V")),
    "motor.rotor_inertia": _Usual("kg m^2", 0.05, _INERTIAS),
    "motor.supply_voltage": _VOLTAGE,
    "motor.max_voltage": _VOLTAGE,
    "motor.max_current": _CURRENT,
    "motor.pwm_frequency": _Usual("Hz", math.inf, ("kHz",), low=100),
    "motor.max_temperature": _TEMPERATURE,
}
_PLACES = ("limits.position", "encoder.home_position", "spring.rest")
_TURNING = dict.fromkeys(_PLACES, _ANGLE) | {
    "limits.speed": _SPEED,
    "motor.backlash": _Usual("rad", 0.2, ("deg", "arcmin")),
    "motor.max_torque": _Usual("N m", 400, ("mNm",)),
}
_SLIDING = dict.fromkeys(_PLACES, _PLACE) | {
    "limits.speed": _SLIDE_SPEED,
    "motor.backlash": _Usual("m", 0.02, ("mm",)),
}
_BARE_SHAFT = {"limits.speed": _Usual("rad/s", 1000, ("rpm",))}
# These have one value a joint.
_POSTURES = ("sim.position", "plan.goal", "reference.park")
_PATHS = ("reference.position", "reference.start", "reference.amplitude", "reference.positions")
_WHATEVER_THE_UNIT = ("com", "motor.max_voltage", "motor.between_pulses")
_PLAY_THE_REFERENCE = ("torque", "voltage")  # laws to which it is a signal, in any unit


def load(path: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> Bench:
    """Read a rig file or a URDF.

    A value that is probably in the wrong unit gets a warning from the logger "rig".

    Args:
        path: A rig file, a URDF, or a folder that holds `rig.toml`.
        changes: Dotted keys and their new values, as `--set` takes them: `{"joint.1.mass": "300
            g"}`.

    Returns:
        The rig, checked and in SI.

    Raises:
        RigError: If the file cannot be read, or a key is wrong.
    """
    bench = rig_file.load(path, changes)
    for warning in warnings_for(bench):
        log_warning(warning)
    return bench


def log_warning(text: str) -> None:
    logging.getLogger("rig").warning("Warning: %s", text)


def warnings_for(bench: Bench) -> list[str]:
    """At most one for each key. Each names the file, the key and the likely remedy."""
    found: dict[str, str] = {}
    sure = bench._with_units | given_by_urdf(bench._resolved())  # a URDF is in SI
    for key, values, usual in _bare_numbers(bench):
        if key not in sure and (odd := _unusual(values, usual)):
            found.setdefault(key, _misread(odd, usual.unit, usual.meant))
    for j, joint in enumerate(bench.joint):
        for name, problem in _contradictions(bench, j, joint):
            key = f"joint.{j + 1}.{name}"
            if name in _WHATEVER_THE_UNIT or key not in sure:
                found.setdefault(key, problem)
    return [str(bench._error(key, problem)) for key, problem in found.items()]


def with_units_kept(bench: Bench) -> dict[str, Any]:
    """A joint's values that were typed with a unit, and would be warned of if saved without it."""
    return {
        key: np.char.add(np.array(values).astype(str), f" {usual.unit}").tolist()
        for key, values, usual in _bare_numbers(bench)
        if key.startswith("joint.") and key in bench._with_units and _unusual(values, usual)
    }


def _bare_numbers(bench: Bench) -> Iterator[tuple[str, Any, _Usual]]:
    """Each key that is watched, with its value or None, and what is usual for it."""
    tables = bench._resolved()
    rig, shaft = dict(leaves(tables)), bench.mechanism.kind == "rotor"
    yield from ((key, rig.get(key), usual) for key, usual in _OF_THE_RIG.items())
    plays = bench.controller is not None and bench.controller.kind in _PLAY_THE_REFERENCE
    for j, sliding in enumerate(bench.sliding):
        own, place = dict(leaves(tables["joint"][j])), _PLACE if sliding else _ANGLE
        rules = _OF_A_JOINT | (_SLIDING if sliding else _TURNING) | (_BARE_SHAFT if shaft else {})
        yield from ((f"joint.{j + 1}.{key}", own.get(key), usual) for key, usual in rules.items())
        each = dict.fromkeys(_POSTURES + (() if plays else _PATHS), place)
        each["reference.phase"] = _ANGLE
        if not shaft:
            each["reference.approach_speed"] = _SLIDE_SPEED if sliding else _SPEED._replace(high=20)
            if not plays:
                each["reference.speed"] = each["reference.approach_speed"]
        yield from ((k, np.array(rig[k])[..., j], usual) for k, usual in each.items() if k in rig)
        if bench.measure.joint == j + 1:
            yield "measure.travel", bench.measure.travel, place
        for i, stop in enumerate(bench.sim.stop):
            if stop.joint == j + 1:
                yield f"sim.stop.{i + 1}.position", stop.position, place


def _unusual(values: Any, usual: _Usual) -> float:
    """The largest value that is not usual, or 0."""
    numbers = [] if values is None else np.ravel(values).tolist()
    odd = [x for x in numbers if not usual.low <= abs(x) < usual.high]
    if usual.unit == "rad" and usual.high > math.tau:
        odd = [x for x in odd if (2 * x).is_integer()]  # degrees are round, and 31.42 is five turns
    return max(odd, key=lambda x: (abs(x), x), default=0.0)


def _misread(value: float, unit: str, meant: tuple[str, ...]) -> str:
    options = " or ".join(f'"{value:g} {each}"' for each in meant)
    return (
        f"{value:g} is read as {value:g} {unit}. Did you mean {options}? "
        f'If it is right, write "{value:g} {unit}".'
    )


def _contradictions(bench: Bench, j: int, joint: Joint) -> Iterator[tuple[str, str]]:
    """Values that are ordinary alone, but not beside the joint's others."""
    if joint.com and joint.length and abs(joint.com) > 2 * joint.length:
        unit = "cm" if abs(joint.com) / 100 <= joint.length else "mm"
        where = f"is {joint.com:g} m from the joint, far beyond the link's {joint.length:g} m."
        yield "com", f'{where} Did you mean "{joint.com:g} {unit}"? If not, check length.'
    if joint.inertia >= 0.1 and joint.inertia > 100 * joint.mass * joint.reach**2 > 0:
        yield "inertia", _misread(joint.inertia, "kg m^2", _INERTIAS)
    if not (motor := joint.motor):
        return
    if motor.max_voltage and motor.supply_voltage and motor.max_voltage > motor.supply_voltage:
        most, supply = motor.max_voltage, motor.supply_voltage
        remedy = "Lower it, or correct supply_voltage."
        if most >= 1000:
            remedy = f'Did you mean "{most:g} mV"?'
        elif most in (100, 255) and most > 2 * supply:
            remedy = "It is in volts, and not a percentage or a PWM count."
        problem = f"is {most:g} V, above the supply's {supply:g} V, so it limits nothing."
        yield "motor.max_voltage", f"{problem} {remedy}"
    if motor.between_pulses == "coast" and getattr(bench.driver, "bridge", None) == "vnh5019":
        problem = 'is "coast", but a VNH5019 lets the current freewheel between pulses.'
        yield "motor.between_pulses", f'{problem} Write "freewheel".'
    if bench.sliding[j]:
        return
    if motor.gear_ratio < 0.2:
        ratio = motor.gear_ratio
        problem = f"{ratio:g} makes the joint turn faster than its motor."
        remedy = f'Did you mean "{1 / ratio:.4g}:1"? If it is right, write "{100 * ratio:g} %".'
        yield "motor.gear_ratio", f"{problem} {remedy}"
        return  # the torques below hang on it
    stall = _stall_torque(motor)
    if motor.max_torque and motor.max_torque > 50 * stall:
        yield "motor.max_torque", _misread(motor.max_torque, "N m", ("mNm",))
    if joint.friction.coulomb > min(stall, motor.max_torque or math.inf):
        yield "friction.coulomb", _misread(joint.friction.coulomb, "N m", ("mNm",))


def _stall_torque(motor: Motor) -> float:
    """At the joint, on the full supply. It is infinite where the constants are not given."""
    if not (motor.supply and motor.resistance and motor.torque_constant):
        return math.inf
    return motor.gear_ratio * motor.torque_constant * motor.supply / motor.resistance
