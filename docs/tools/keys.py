"""The reference of the rig file: its own tables, and the keys of each law, driver and test."""

import inspect
import json
import sys
import typing
from collections.abc import Iterator
from typing import Any

from docs.tools.markdown import sentence, table
from rig._control.controller import signals_of
from rig._file.bench import Bench
from rig._file.loop import DriverTable
from rig._file.parameters import parameters_of
from rig._file.plugins import entry_points
from rig._file.section import Section
from rig._file.units import joint_unit

COLUMNS = ("Key", "Default", "Unit", "Meaning")
HOW_TO_READ = (
    'A bare number is in the unit shown, and a string may carry another, as in `"90 deg"`. On a '
    "sliding joint, read m for rad and N for N m. A key marked *per joint* takes a list with one "
    "value for each joint, or one number for all of them."
)


def unit(template: str) -> str:
    text = joint_unit(template, sliding=False)
    for typed, shown in {"^2": "²", "degC": "°C", "ohm": "Ω", "{effort}": "V, A or N m"}.items():
        text = text.replace(typed, shown)
    return text


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in typing.get_args(annotation):
        yield from _parts(part)


def _row(name: str, default: Any, template: str, text: str, annotation: Any, size: Any) -> tuple:
    literals = [part for part in _parts(annotation) if typing.get_origin(part) is typing.Literal]
    if choices := [json.dumps(value) for part in literals for value in typing.get_args(part)]:
        text = f"{sentence(text)} Choices: {', '.join(f'`{choice}`' for choice in choices)}"
    if default is ...:
        shown = "required"
    elif type(default) in (int, float):
        shown = f"{default:g}"
    else:
        shown = "" if default is None or default == () else f"`{json.dumps(default)}`"
    each = {"joints": " *per joint*", "space": " *per axis*"}.get(size, "")
    return f"`{name}`{each}", shown, unit(template), sentence(text)


def _bounded(text: str, least: float | None, most: float | None) -> str:
    """A lower bound alone is nearly always 0, which goes without saying."""
    if most is None:
        return text
    span = f"From {least:g} to" if least else "At most"
    return f"{sentence(text)} {span} {most:g}." if text else ""


def table_in(annotation: Any) -> type[Section] | None:
    kinds = (part for part in _parts(annotation) if inspect.isclass(part))
    return next((kind for kind in kinds if issubclass(kind, Section)), None)


def _table(kind: type[Section], path: str, seen: dict[type, str]) -> Iterator[str]:
    rows, inner = [], []
    for name, field in kind.model_fields.items():
        if table_in(field.annotation):
            inner.append((f"{path}.{name}".lstrip("."), field))
            continue
        rule = field.json_schema_extra or {}
        default = ... if field.is_required() else field.default
        size = None if rule.get("rows") else rule.get("size")
        text = _bounded(field.description or "", rule.get("least"), rule.get("most"))
        rows.append(_row(name, default, rule.get("unit", ""), text, field.annotation, size))
    yield table(COLUMNS, rows)
    for place, field in inner:
        child, repeats = table_in(field.annotation), typing.get_origin(field.annotation) is tuple
        title = f"`[[{place}]]`" if repeats else f"`[{place}]`"
        yield f"{'###' if path else '##'} {title}"
        here = f"[{title}](#{place.replace('.', '')})"
        if seen.setdefault(child, here) != here:
            yield f"{field.description or ''} It takes the keys of {seen[child]}.".strip()
            continue
        yield inspect.getdoc(child)
        yield from _table(child, place, seen)


def rig_file() -> Iterator[str]:
    yield "# Rig-file keys"
    yield (
        "[The rig file](../rig-file.md) explains how to write one. The keys of each "
        "[control law](controllers.md), [driver](drivers.md) and [bench test](tests.md) have pages "
        "of their own."
    )
    yield HOW_TO_READ
    yield "## Top level"
    yield from _table(Bench, "", {DriverTable: "[`[driver]`](#driver)"})


def plug_ins(group: str) -> dict[str, type]:
    """Our own, each under the first of its spellings."""
    found: dict[str, type] = {}
    for name, entry in sorted(entry_points(group).items()):
        if entry.dist.name == "torquebench" and entry.load() not in found.values():
            found[name] = entry.load()
    return found


def _parameters(kind: type) -> Iterator[str]:
    rows = []
    for name, p in parameters_of(kind).items():
        text, size = _bounded(p.doc, p.min, p.max), p.size or (p.array and "joints")
        rows.append(_row(name, p.default, p.unit, text, p.annotation, size))
    yield table(COLUMNS, rows) if rows else "It has no keys of its own."


def _summary(kind: type) -> str:
    return inspect.getdoc(sys.modules[kind.__module__]).split("\n\n")[0]


def controllers() -> Iterator[str]:
    yield "# Control laws"
    yield (
        "Each heading is a `kind` of `[controller]`, and the keys below it go in the same table. "
        "[Controllers](../controllers.md) helps you choose. In the equations, e is the reference "
        "minus the position, M is the mass matrix, c the Coriolis torque and g the gravity torque."
    )
    yield HOW_TO_READ
    for name, kind in plug_ins("controllers").items():
        yield from (f"## `{name}`", inspect.getdoc(kind), *_parameters(kind))
        if logged := [f"`{n}{'N' * s.per_joint}`" for n, s in signals_of(kind).items()]:
            yield f"It [logs](channels.md#from-controllers) {', '.join(logged)}."


def drivers() -> Iterator[str]:
    yield "# Drivers"
    yield (
        "Each heading is a `kind` of [`[driver]`](rig-file.md#driver), and the keys below it go in "
        "the same table. [Drives](../drives/README.md) and [the firmware](../firmware.md) explain "
        "how to set each one up."
    )
    for name, kind in plug_ins("drivers").items():
        modes = " or ".join(f"`{mode}`" for mode in kind.modes)
        baud = f" Its default `baud` is {kind.default_baud:,}." if kind.default_baud else ""
        yield from (f"## `{name}`", f"{_summary(kind)} `motor.mode` may be {modes}.{baud}")
        yield from _parameters(kind)


def procedures() -> Iterator[str]:
    yield "# Bench tests"
    yield (
        "Each heading is a test of [`rig measure`](../measure.md). Its keys go in a table of that "
        "name, such as `[measure.heat]`, and `[measure.limits]` can bound its results."
    )
    for name, kind in plug_ins("procedures").items():
        yield from (f"## `{name}`", _summary(kind), *_parameters(kind))
        results = [f"`{k}`{f' ({unit(u)})' if unit(u) else ''}" for k, u in kind.gives.items()]
        if results:
            yield f"Results: {', '.join(results)}."
