"""A key's value as it is typed in its field: as in the rig file, less its quotes and brackets."""

import math
import re
from typing import Any, Literal

import tomlkit

from gui._window.words import unit_text
from rig._file.paths import parse_settings
from rig._file.units import number

# Commas part a "list", and semicolons its "rows". "any" is a list only if it has a comma.
Shape = Literal["text", "number", "list", "rows", "any"]
_IN_DEGREES = {"rad": "deg", "rad/s": "deg/s"}


def toml_of(value: Any) -> str:
    """On one line, as `--set` takes it."""
    holder = tomlkit.array()
    holder.append(value)
    return holder.as_string()[1:-1]


def text_of(value: Any, shape: Shape = "any") -> str:
    if value is None or value is ...:
        return ""
    if isinstance(value, list | tuple):
        if shape == "rows":
            return "; ".join(map(text_of, value))
        text = ", ".join(map(text_of, value))
        alone = len(value) == 1 and isinstance(value[0], int | float)  # the same without brackets
        return text if alone or value_of(text, shape) == list(value) else toml_of(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    bare = isinstance(value, str) and value.isprintable() and value_of(value, shape) == value
    return value if bare else toml_of(value)


def value_of(text: str, shape: Shape) -> Any:
    """None for an empty field. What cannot be read stays text, for the rig file to refuse."""
    if not (text := text.strip()):
        return None
    quoted = re.fullmatch(r'"([^"\\]|\\.)*"', text)
    if shape == "text" and not quoted:
        return text
    if quoted or shape == "number" or text.startswith(("[", "{")):
        return parse_settings([f"value={text}"])["value"]
    if shape == "rows":
        return [value_of(row, "any") for row in text.split(";") if row.strip()]
    items = [value_of(item, "number") for item in text.split(",") if item.strip()]
    return items[0] if shape == "any" and len(items) == 1 else items


def reading(value: Any, unit: str) -> str:
    """How a value is understood: in SI if it was typed with a unit, and bare radians in degrees."""
    values = value if isinstance(value, list) else [value]
    try:
        numbers = [number(each, unit) for each in values]
    except ValueError:
        return unit_text(unit).replace(",·", ", ")
    if not any(isinstance(each, str) for each in values) or len(values) > 2:
        if unit not in _IN_DEGREES or len(values) > 2 or not any(numbers):
            return unit_text(unit).replace(",·", ", ")
        degrees = ", ".join(f"{math.degrees(each):.4g}" for each in numbers)
        return f"{unit} = {degrees} {_IN_DEGREES[unit]}"
    if all(str(each).endswith(f" {unit}") for each in values):
        return ""
    return f"= {', '.join(f'{each:.4g}' for each in numbers)} {unit_text(unit)}"
