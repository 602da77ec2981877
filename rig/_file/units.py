"""Quantities as people type them, turned into SI. Units stop here: all else is plain floats."""

import math
import re
from functools import cache, lru_cache
from typing import Any

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")
# Names with small powers. pint evaluates arithmetic, and 9**9**9 would never return.
_UNIT = re.compile(r"1?(?:[^\W\d]|[ °%·*/().]|(?<=[^\W\d])(?:\^|\*\*)-?\d(?![\d^]|\*\*))+")
_LONGEST = 60  # characters


@cache
def _registry() -> Any:
    import pint

    units: Any = pint.UnitRegistry(on_redefinition="ignore", autoconvert_offset_to_baseunit=True)
    # Datasheet spellings. pint's own "Nm" is a yarn count.
    for definition in ("Nm = N * m", "rev = turn", "RPM = rpm", "Ohm = ohm", "ozin = ozf * inch"):
        units.define(definition)
    return units


def _angles(unit: Any) -> float:
    """The power of radians in a unit, which pint holds to be dimensionless."""
    return float(dict((1 * unit).to_root_units().unit_items()).get("radian", 0))


def _parsed(given: str, example: str) -> Any:
    given = re.sub(r"(?<=[^\W\d])[-.](?=[^\W\d])", " ", given)  # N-m, kg.m^2
    given = re.sub(r"(?<=[A-Za-z])([23])\b", r"^\1", given)  # gcm2, m/s2
    given = re.sub(r"\b(k?g)(c?m)(?=\^2|²)", r"\1 \2", given)
    try:
        if not _UNIT.fullmatch(given):
            raise ValueError(given)
        return _registry().parse_units("1" + given if given.startswith("/") else given)
    except Exception:  # pint raises many kinds for text that it cannot parse
        raise ValueError(f"{given!r} is not a known unit. Write it like {example}.") from None


def dimensions(unit: str) -> tuple[dict[str, float], float]:
    """A unit's power of each dimension, and its size in SI. Raises ValueError with the remedy."""
    if unit in ("", "1"):
        return {}, 1.0
    parsed = _parsed(str(unit)[:_LONGEST], '"N m/rad"')
    return dict(parsed.dimensionality), float((1 * parsed).to_base_units().magnitude)


@lru_cache(maxsize=1024)
def to_si(text: str, unit: str) -> float:
    """The number in `text`, such as "300 g", in `unit`. A bare number is in `unit` already.

    Raises ValueError with the remedy.
    """
    match = _QUANTITY.fullmatch(text.replace("−", "-")) if len(text) <= _LONGEST else None
    example = f'"1.5 {unit}"' if unit else "1.5"
    if match is None:
        raise ValueError(f"{text[:_LONGEST]!r} is not a number. Write it like {example}.")
    number, given = float(match[1]), match[2]
    if given.startswith(","):
        raise ValueError(f"{text!r} has a comma. Write decimals with a point, like {example}.")
    if not given or given == unit:
        return number
    units, source = _registry(), _parsed(given, example)
    target = units.parse_units(unit)
    if (source * units.standard_gravity).dimensionality == target.dimensionality and "N m" in unit:
        source *= units.standard_gravity  # datasheets write oz-in and kg-cm for torque
    # pint takes 1 Hz for 1 rad/s, which is wrong by 2π whichever way it goes.
    cycles = ("Hz" in given and _angles(target)) or (unit == "Hz" and _angles(source))
    if source.dimensionality != target.dimensionality or cycles or (not unit and _angles(source)):
        wanted = f"a unit that converts to {unit}" if unit else "a plain number"
        raise ValueError(f"{text!r} has the wrong unit. Give {wanted}, like {example}.")
    return float(units.Quantity(number, source).to(target).magnitude)


def number(value: Any, unit: str) -> float:
    """A finite SI float from a number or a string with a unit. Raises ValueError otherwise."""
    if isinstance(value, bool) or not (isinstance(value, str) or hasattr(value, "__float__")):
        raise ValueError(f"{value!r} is not a number. Give a number{unit and ' in '}{unit}.")
    try:
        result = to_si(value, unit) if isinstance(value, str) else float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError(f"{result} is not finite. Give a number, or leave the key out.")
    return result


def joint_unit(template: str, sliding: bool) -> str:
    """Fill in `{q}`, the unit of a joint's position, and `{tau}`, that of its effort."""
    unit = template.replace("{q}", "m" if sliding else "rad")
    return unit.replace("{tau}", "N" if sliding else "N m").replace("rad/rad", "")
