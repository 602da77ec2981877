"""How a table of the rig file is declared, and read into SI with clear errors."""

import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

import pydantic

from rig._errors import RigError, suggest
from rig._file.tree import Axes
from rig._file.units import joint_unit, number

LARGEST = 1e12  # no rig comes near it, and products of such values stay finite


class Section(pydantic.BaseModel):
    """A table of the rig file."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def _check(self) -> None:
        """Raise `BadKey`, with a key of this table, where its values contradict each other."""

    @classmethod
    def _for(cls, table: Mapping[str, Any]) -> "type[Section]":
        """The class that reads this table, where the units of its keys depend on its kind."""
        return cls


S = TypeVar("S", bound=Section)


class BadKey(RigError):
    """A problem with one key. Whoever knows the file adds its name."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


def key(
    default: Any = ...,
    unit: str = "",
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    size: int | Literal["joints", "space", "any"] | None = None,
    rows: bool = False,
    doc: str | None = None,
) -> Any:
    """Declare a number, a list of `size` numbers, or with `rows` a list of such lists.

    A `size` of "space" is one for each of the tip's coordinates.

    In `unit`, `{q}` and `{tau}` stand for the units of the joint's position and effort. `doc`
    is what the reference and the window's form say of the key.
    """
    rule = {"unit": unit, "above": above, "least": least, "most": most, "size": size, "rows": rows}
    return pydantic.Field(default, description=doc, json_schema_extra=typing.cast(Any, rule))


def described(default: Any, doc: str) -> Any:
    """Declare a key that is no quantity, such as a choice or a name. `...` makes it required."""
    return pydantic.Field(default, description=doc)


def read(kind: type[S], data: Any, path: str, sliding: Sequence[bool], joint: int = 0) -> S:
    """Check `data` against a section. `sliding` says for each joint whether it slides."""
    if not isinstance(data, Mapping):
        raise BadKey(path, f"must be a table with keys such as {next(iter(kind.model_fields))}.")
    prefix = f"{path}." if path else ""
    fields = kind._for(data).model_fields
    spellings = {plain(name): name for name in fields}
    values: dict[str, Any] = {}
    for given, value in data.items():
        name = given if given in fields else spellings.get(plain(given), str(given))
        if name in values:
            raise BadKey(prefix + name, "is given twice. Remove one.")
        if name in fields:
            values[name] = _value(fields[name], value, prefix + name, sliding, joint)
        elif kind.model_config.get("extra") == "allow":
            values[name] = value
        else:
            raise BadKey(prefix + given, f"unknown key. {suggest(given, fields)}")
    try:
        section = kind.model_validate(values)
        section._check()
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        missing = first["type"] == "missing"
        problem = "is missing. Add it." if missing else f"{first['msg']}, not {first['input']!r}."
        raise BadKey(prefix + str(first["loc"][0]), problem) from None
    except BadKey as error:
        raise BadKey(prefix + error.key, error.problem) from None
    return section


def plain(name: str) -> str:
    """A name without the differences that typing makes: case, hyphens and spaces."""
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def choose(value: Any, choices: Sequence[str], path: str) -> str:
    for choice in choices:
        if isinstance(value, str) and plain(value) == plain(choice):
            return choice
    raise BadKey(path, f"{value!r} is not known. {suggest(str(value), choices)}")


def _value(field: Any, value: Any, path: str, sliding: Sequence[bool], joint: int) -> Any:
    if value is None:
        return None
    if field.json_schema_extra:
        return _numbers(field.json_schema_extra, value, path, sliding, joint)
    union = typing.get_origin(field.annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(field.annotation) if union else (field.annotation,)
    for option in options:
        origin, inner = typing.get_origin(option), typing.get_args(option)
        if origin is Literal and isinstance(inner[0], str) and not isinstance(value, Mapping):
            return choose(value, inner, path)
        if _is_section(option):
            return read(option, value, path, sliding, _joint(value, joint, sliding))
        if origin in (list, tuple) and _is_section(inner[0]):
            tables = value if isinstance(value, list | tuple) else [value]
            return [
                read(inner[0], table, f"{path}.{i + 1}", sliding, _joint(table, own, sliding))
                for i, table in enumerate(tables)
                for own in [i if path == "joint" else joint]
            ]
    return value


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Section)


def _joint(table: Any, index: int, sliding: Sequence[bool]) -> int:
    """The joint whose units a table uses: that of its `joint` key, or else `index`."""
    named = table.get("joint") if isinstance(table, Mapping) else None
    index = named - 1 if isinstance(named, int) else index
    return index if 0 <= index < len(sliding) else 0


def _numbers(rule: Any, value: Any, path: str, sliding: Sequence[bool], joint: int) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    listed = isinstance(value, list | tuple)
    if rule["rows"]:
        if not listed:
            raise BadKey(
                path, "must be a list with one entry for each row, such as [[0, 0], [1, 0]]."
            )
        one = {**rule, "rows": False}
        return [_numbers(one, v, f"{path}.{i + 1}", sliding, joint) for i, v in enumerate(value)]
    sizes = {"joints": len(sliding), "space": getattr(sliding, "space", Axes.space)}
    size = sizes.get(rule["size"], rule["size"])
    if size is None:
        return _number(rule, value, path, sliding[joint])
    items = list(value) if listed else [value] * (1 if size == "any" else size)
    if size != "any" and len(items) != size:
        each = ", one for each joint, or one number for all" if rule["size"] == "joints" else ""
        raise BadKey(path, f"is a list of {len(items)}. Give {size}{each}.")
    return [
        _number(rule, item, path, sliding[i if rule["size"] == "joints" else joint])
        for i, item in enumerate(items)
    ]


def _number(rule: Any, value: Any, path: str, sliding: bool) -> float:
    unit = joint_unit(rule["unit"], sliding)
    try:
        result = number(value, unit)
    except ValueError as error:
        raise BadKey(path, str(error)) from None
    above = rule["above"]
    least = -LARGEST if rule["least"] is None else rule["least"]
    most = LARGEST if rule["most"] is None else rule["most"]
    if above is not None and result <= above:
        bound = f"more than {above:g}"
    elif result < least:
        bound = f"at least {least:g}"
    elif result > most:
        bound = f"at most {most:g}"
    else:
        return result
    raise BadKey(path, f"is {value!r}. It must be {bound} {unit}".rstrip() + ".")
