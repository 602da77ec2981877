"""Edits that take other keys with them: a new kind, and a joint more or less."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gui._editor.draft import APPEND, Edit, value_at
from gui._editor.schema import Schema, Table
from gui._station.catalogue import suggested
from rig._errors import RigError
from rig._file.kinds import KINDS
from rig._file.loop import ControllerTable, DriverTable
from rig._file.reference import keys_of
from rig._file.section import plain

Tables = Mapping[str, Any]


def setting(schema: Schema, tables: Tables, key: str, value: Any) -> Edit:
    """A new kind drops the keys that it has no use for, and a law starts from gentle gains."""
    path, _, name = key.rpartition(".")
    group, given = path.rpartition(".")[2], value_at(tables, path) or {}
    if name != "kind" or group not in ("controller", "driver", "reference"):
        return {key: value}
    gains: dict[str, Any] = {}
    if group == "reference":
        kept = set(keys_of(value or "hold"))
    elif group == "driver":
        kept = {
            *DriverTable.model_fields,
            *schema.parameters(group, value or schema.bench.driver.kind),
        }
    elif declared := schema.parameters(group, value):
        kept = set(ControllerTable.model_fields)  # the same name may now have another unit
        with suppress(RigError):  # the form then asks for what the law needs
            values = suggested(schema.bench, value).values
            gains = {k: v for k, v in values.items() if not _is_default(v, declared[k].default)}
    else:
        return {key: value}
    dropped = {name: None for name in given if plain(name) not in map(plain, kept)}
    return {f"{path}.{name}": each for name, each in ({"kind": value} | dropped | gains).items()}


def _is_default(value: Any, default: Any) -> bool:
    default = default.tolist() if hasattr(default, "tolist") else default
    return bool(value == default or (isinstance(value, list) and all(v == default for v in value)))


def adding(schema: Schema, tables: Tables, table: Table) -> Edit:
    if table.role == "absent":
        return {table.path: table.start}
    edit = {table.path + APPEND: table.start}
    if table.path == "joint":
        edit[table.path + APPEND] = {k: v for k, v in table.start.items() if plain(k) != "name"}
        edit |= _resized(schema, tables, 1, lambda each: [*each, each[-1]])
    return edit


def removing(schema: Schema, tables: Tables, table: Table) -> Edit:
    if table.role == "item" and table.path.startswith("joint."):
        return {table.path: None} | _resized(schema, tables, -1, lambda each: each[:-1])
    return {table.path: None}


def _resized(
    schema: Schema, tables: Tables, more: int, resize: Callable[[list[Any]], list[Any]]
) -> dict[str, Any]:
    """The keys that have a value for each joint, and the kind if it cannot have so many."""
    count, edit = len(value_at(tables, "joint")), dict[str, Any]()

    def fitted(value: Any) -> Any:
        return resize(value) if isinstance(value, list) and len(value) == count else value

    for key in (key for key in schema.keys.values() if key.each):
        value = value_at(tables, key.path)
        rows = key.shape == "rows" and isinstance(value, list)
        if (new := [*map(fitted, value)] if rows else fitted(value)) != value:
            edit[key.path] = new
    kind = KINDS.get(str(value_at(tables, "mechanism.kind")).lower())
    if kind and count + more not in kind.joints and kind.build is KINDS["chain"].build:
        edit["mechanism.kind"] = "chain"
    return edit
