"""How results are shown to people: in the units that they wrote, rounded to their uncertainty."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rig._file.bench import Bench
from rig._file.section import plain
from rig._file.spellings import spell_out_kv, split, tidy
from rig._file.units import to_si
from rig._file.urdf_rig import is_urdf

# The rig file's keys whose unit suits a result, the best first: by its name, and by its SI unit.
_KEYS_OF_RESULT = {
    "inertia": ("rotor_inertia",),
    "coulomb_friction": ("coulomb",),
    "viscous_friction": ("viscous",),
    "swing_viscous_friction": ("viscous",),
    "breakaway_torque": ("static",),
}
_PLACES, _SPEEDS = ("travel", "position", "backlash"), ("max_speed", "speed", "stribeck_speed")
_EFFORTS = ("max_torque", "torque", "coulomb", "static")
_KEYS_OF_UNIT: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("rad", "m"), _PLACES),
    **dict.fromkeys(("rad/s", "m/s"), _SPEEDS),
    **dict.fromkeys(("N m", "N"), _EFFORTS),
}
# Where the user wrote none.
_USUAL = {"rad": "deg", "H": "mH"}
_USUAL_BY_ENDING = {"efficiency": "%", "delay": "ms", "rise_time": "ms", "overshoot": "%"}
_SIZES = {"deg": math.pi / 180, "mH": 1e-3, "ms": 1e-3, "%": 0.01}  # these need no parser
# Finer than any bench resolves. A noiseless simulation's rounding errors lie below them.
_FINEST = {"V": 1e-4, "A": 1e-5, "%": 1e-3, "": 1e-5, "rad": 1e-6, "s": 1e-6, "J": 1e-7}
_FINEST |= {"N m": 1e-7, "N": 1e-6, "W": 1e-6, "m": 1e-8}
_FINEST_SHARE = 1e-4  # of the value


class Unit(NamedTuple):
    """A unit to show a value in."""

    name: str
    size: float = 1.0  # in SI
    inverse: bool = False  # as rpm/V is of N m/A

    def convert(self, si: Any) -> Any:
        if self.inverse:
            return self.size / si if si else math.inf
        return si / self.size

    def after(self, number: str) -> str:
        return f"{number} {self.name}".rstrip()


def unit_named(name: str, si: str) -> Unit | None:
    """None unless it is a multiple of the SI unit, or of its inverse."""
    if name == si:
        return Unit(si)
    try:
        one, two = (to_si(f"{number} {name}", si) for number in (1, 2))
    except ValueError:
        return None
    if math.isclose(two, 2 * one) or math.isclose(two, one / 2):
        return Unit(name, one, two < one)
    return None


def unit_in(value: Any) -> str | None:
    """The unit of the first number in a key's value that was written with one."""
    if isinstance(value, Mapping | list | tuple):
        values = value.values() if isinstance(value, Mapping) else value
        return next(filter(None, map(unit_in, values)), None)
    parts = split(spell_out_kv(tidy(value))) if isinstance(value, str) else None
    return parts[1] if parts and parts[1] else None


def written_units(bench: Bench, settings: Mapping[str, Any]) -> dict[str, str]:
    """The unit that the user wrote for each key, by its last name. A `Bench` holds only SI."""
    path, tables = bench._path, dict[str, Any]()
    if path and not is_urdf(path) and path.is_file():
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    found: dict[str, str] = {}
    for name, value in _keys([settings, tables]):
        if unit := unit_in(value):
            found.setdefault(name, unit)
    return found


def _keys(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _keys(value, plain(key.rpartition(".")[2]))
    elif isinstance(node, list):
        for value in node:
            yield from _keys(value, name)
    else:
        yield name, node


class Units:
    """Chooses each result's unit: that of its limit, of a like key, or of a like limit."""

    def __init__(self, bench: Bench, written: Mapping[str, str]) -> None:
        self._limits = {plain(name): x for name, x in (bench.measure.limits or {}).items()}
        self._written = written

    def of(self, name: str, si: str) -> Unit:
        if name in self._limits:
            return unit_named(unit_in(self._limits[name]) or si, si) or Unit(si)
        for key in (name, *_KEYS_OF_RESULT.get(name, ()), *_KEYS_OF_UNIT.get(si, ())):
            if key in self._written and (unit := unit_named(self._written[key], si)):
                return unit
        for written in filter(None, map(unit_in, self._limits.values())):
            if si in _KEYS_OF_UNIT and "%" not in written and (unit := unit_named(written, si)):
                return unit
        endings = [u for end, u in _USUAL_BY_ENDING.items() if name.endswith(end)]
        usual = endings[0] if endings and si == {"%": "", "ms": "s"}[endings[0]] else _USUAL.get(si)
        return Unit(usual, _SIZES[usual]) if usual else Unit(si)

    def of_axis(self, label: str) -> tuple[str, float]:
        """A label such as "speed (rad/s)" in the user's unit, and that unit's size in SI."""
        name, bracket, si = label.removesuffix(")").rpartition(" (")
        if not bracket or si not in _KEYS_OF_UNIT:
            return label, 1.0
        unit = self.of("", si)
        return f"{name} ({unit.name})", unit.size


def finest(si: str) -> float:
    """The least that counts as more than 0."""
    return _FINEST.get(si, 1e-12)


def rounded(value: float, interval: float | None, si: str, unit: Unit) -> str:
    """The value and its ±, which end at the same decimal place. With no interval, three figures."""
    shown = unit.convert(value)
    if not interval or not math.isfinite(shown):
        return figures(shown, 3)
    interval = max(interval, _FINEST_SHARE * abs(value), finest(si))
    interval = abs(shown) * interval / abs(value) if unit.inverse else interval / unit.size
    power = math.floor(math.log10(interval))
    last = power - (interval < 2.95 * 10.0**power)  # a ± that starts with 1 or 2 keeps two figures
    scale = math.floor(math.log10(max(abs(shown), interval)))
    if -5 < scale < 6:
        return f"{_fixed(shown, last)} ± {_fixed(interval, last)}"
    pair = (_fixed(x / 10.0**scale, last - scale) for x in (shown, interval))
    return f"({' ± '.join(pair)})e{scale}"


def figures(value: float, count: int) -> str:
    """To so many significant figures at most, with no exponent at everyday sizes."""
    value = float(f"{value:.{count}g}") + 0.0
    return f"{value:.0f}" if 10**count <= abs(value) < 1e7 else f"{value:.{count}g}"


def _fixed(value: float, last: int) -> str:
    """Rounded to the digit that counts 10 ** last. Adding 0 turns −0 into 0."""
    return f"{round(value, -last) + 0.0:.{max(-last, 0)}f}"


def title_of(name: str) -> str:
    """A result's or a test's name, as a heading."""
    words = name.replace("back_emf", "back-EMF").replace("backdrive", "back-drive")
    words = words.replace("no_load", "no-load").replace("peak_to_peak", "peak-to-peak")
    return sentence(words.replace("torque-response", "torque response").replace("_", " "))


def sentence(reason: str) -> str:
    return reason[:1].upper() + reason[1:]
