"""The form's pages, tables and keys, read from the rig file's own schema."""

import inspect
import re
import types
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic.fields import FieldInfo

from gui._editor.draft import value_at
from gui._editor.typed import Shape
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.loop import ControllerTable, DriverTable, OwnDriver
from rig._file.parameters import Configurable, Parameter, parameters_of
from rig._file.paths import leaves
from rig._file.plugins import entry_points, find
from rig._file.reference import Reference, keys_of
from rig._file.section import Section, plain
from rig._file.units import joint_unit

# The page that each table is on. One that is not named here has a page of its own.
_PAGES = {
    "Mechanism": ("", "mechanism"),
    "Sensors": ("sensor",),
    "Controller": ("controller", "estimator", "guard"),
    "Reference": ("reference", "plan"),
    "Driver and loop": ("driver", "loop"),
    "Safety": ("safety", "supply"),
    "Simulation": ("sim", "uncertainty"),
}
_NOT_TYPED = ("format", "mechanism.urdf")
_OF_A_URDF = ("mechanism.file", "mechanism.locked", "mechanism.tip")
_NOT_WITH_A_URDF = ("length", "com", "inertia")  # of a joint
_PLUGINS = {ControllerTable: "controller", DriverTable: "driver", OwnDriver: "driver"}


class Key(NamedTuple):
    path: str
    doc: str
    default: Any  # `...` where it must be given
    shape: Shape
    unit: str = ""
    options: tuple[Any, ...] = ()
    each: bool = False  # it has a value for each joint


@dataclass
class Table:
    path: str
    doc: str
    page: str
    # "optional" and "item" can be removed. "absent" can be added, and "list" added to.
    role: Literal["fixed", "optional", "item", "absent", "list"] = "fixed"
    keys: list[Key] = field(default_factory=list)
    free: bool = False  # it takes keys that the schema does not list
    waiver: str = ""  # a word that may stand in its place, as in limits = "none"
    start: dict[str, Any] = field(default_factory=dict)  # what a new one holds

    @property
    def title(self) -> str:
        *_, parent, name = f".{self.path or 'rig'}".split(".")
        return _words(f"{parent} {name}" if name.isdecimal() else name)


def _words(name: str) -> str:
    return "Simulation" if name == "sim" else name.replace("_", " ").capitalize()


def _options(annotation: Any) -> tuple[Any, ...]:
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if union else (annotation,)
    return tuple(option for option in options if option is not type(None))


def _choices(annotation: Any) -> tuple[Any, ...]:
    literals = [o for o in _options(annotation) if typing.get_origin(o) is Literal]
    words = tuple(word for literal in literals for word in typing.get_args(literal))
    return (True, False) if _options(annotation) == (bool,) else words


def _section(*annotations: Any) -> type[Section] | None:
    found = (a for a in annotations if isinstance(a, type) and issubclass(a, Section))
    return next(found, None)


def _shape(annotation: Any) -> Shape:
    options = _options(annotation)
    if options == (str,):
        return "text"
    return "list" if {typing.get_origin(o) for o in options} <= {tuple, list} else "any"


class Schema:
    """For the file's `tables` as they are typed. `bench` is the last rig that they made."""

    def __init__(self, tables: Mapping[str, Any], bench: Bench) -> None:
        self._tables, self.bench = tables, bench
        self.urdf = plain(str(value_at(tables, "mechanism.kind"))) == "urdf"
        self.tables = list(self._walk(Bench, Table("", "", "Mechanism"), 0))
        self.pages = list(dict.fromkeys(table.page for table in self.tables))
        self.keys = {key.path: key for table in self.tables for key in table.keys}

    def place_of(self, key: str) -> tuple[str, str]:
        """The page of a key, and the form's key or table that holds it."""
        pages = {table.path: table.page for table in self.tables}
        pages |= {each.path: table.page for table in self.tables for each in table.keys}
        while key not in pages:
            key = key.rpartition(".")[0]
        return pages[key], key

    def _walk(self, kind: type[Section], table: Table, joint: int) -> Iterator[Table]:
        yield table
        given = value_at(self._tables, table.path)
        given = given if isinstance(given, Mapping) else {}
        if isinstance(number := value_at(given, "joint"), int):
            joint = number - 1
        fields = kind._for(given).model_fields
        for name, info in fields.items():
            path, options = f"{table.path}.{name}".lstrip("."), _options(info.annotation)
            doc, page = info.description or "", self._page(path, table)
            if path in _NOT_TYPED or (self.urdf and re.fullmatch(r"joint\.\d\.name", path)):
                continue
            if inner := _section(*options):
                yield from self._nested(inner, Table(path, doc, page), info, joint)
            elif inner := _section(*typing.get_args(options[0])[:1]):
                yield from self._listed(inner, Table(path, doc, page, "list"), joint)
            elif typing.get_origin(options[0]) is dict:
                keys = _free_keys(value_at(self._tables, path) or {}, path)
                yield Table(path, doc, page, keys=keys, free=True)
            elif value_at(given, name) is not None or self._applies(kind, path, given):
                table.keys.append(self._key(path, info, joint))
        if kind.model_config.get("extra") == "allow":
            table.free = kind not in _PLUGINS
            if kind in _PLUGINS:
                self._add_plugin(
                    table, _PLUGINS[kind], value_at(given, "kind") or self.bench.driver.kind
                )
        known = {plain(name) for name in fields} | {
            plain(k.path.split(".")[-1]) for k in table.keys
        }
        table.keys += _free_keys(
            {k: v for k, v in given.items() if plain(k) not in known}, table.path
        )

    def _nested(
        self, kind: type[Section], table: Table, info: FieldInfo, joint: int
    ) -> Iterator[Table]:
        table.doc = table.doc or inspect.cleandoc(kind.__doc__ or "")
        table.waiver = next(iter(_choices(info.annotation)), "")
        if info.default is None and not table.waiver:
            absent = value_at(self._tables, table.path) is None
            table.role, table.start = "absent" if absent else "optional", _start(kind)
        if table.role == "absent" or isinstance(value_at(self._tables, table.path), str):
            return iter([table])
        return self._walk(kind, table, joint)

    def _listed(self, kind: type[Section], table: Table, joint: int) -> Iterator[Table]:
        joints, items = table.path == "joint", value_at(self._tables, table.path) or []
        for k in range(count := len(items) if isinstance(items, list) else 0):
            item = Table(f"{table.path}.{k + 1}", "", table.page, "item")
            if joints:  # other tables count them, so only the last can go
                item.page = item.title
                item.role = "item" if 0 < k == count - 1 and not self.urdf else "fixed"
            yield from self._walk(kind, item, k if joints else joint)
        if not (joints and self.urdf):
            table.start = items[-1] if joints and count else _start(kind)
            yield table

    def _page(self, path: str, parent: Table) -> str:
        if not parent.path:
            listed = (page for page, tables in _PAGES.items() if path in tables)
            return "Mechanism" if path == "joint" else next(listed, _words(path))
        motor = parent.path.startswith("joint.") and path.endswith(".motor")
        return parent.page.replace("Joint", "Motor") if motor else parent.page

    def _applies(self, kind: type[Section], path: str, given: Mapping[str, Any]) -> bool:
        name = path.rpartition(".")[2]
        if kind is Reference:
            return name in keys_of(str(value_at(given, "kind") or "hold").lower())
        if path.startswith("joint.") and path.count(".") == 2:
            return not (self.urdf and name in _NOT_WITH_A_URDF)
        return self.urdf or path not in _OF_A_URDF

    def _unit(self, template: str, joint: int | None) -> str:
        """For one joint, or for None each in turn."""
        sliding = self.bench.sliding
        some = sliding if joint is None else sliding[joint : joint + 1] or (False,)
        return ", ".join(dict.fromkeys(joint_unit(template, slides) for slides in some))

    def _key(self, path: str, info: FieldInfo, joint: int) -> Key:
        rule: Any = info.json_schema_extra or {}
        default, doc = ... if info.is_required() else info.default, info.description or ""
        if "unit" not in rule:
            return Key(path, doc, default, _shape(info.annotation), "", _choices(info.annotation))
        shape: Shape = "rows" if rule["rows"] else "any" if rule["size"] else "number"
        each = rule["size"] == "joints"
        unit = self._unit(rule["unit"], None if each else joint)
        return Key(path, doc, default, shape, unit, each=each)

    def _add_plugin(self, table: Table, group: str, kind: str) -> None:
        installed = tuple(sorted(entry_points(f"{group}s")))
        table.keys = [
            key._replace(options=installed) if key.path == f"{table.path}.kind" else key
            for key in table.keys
        ]
        for name, declared in self.parameters(group, kind).items():
            table.keys.append(self._parameter(f"{table.path}.{name}", declared))

    def parameters(self, group: str, kind: str) -> dict[str, Parameter]:
        with suppress(RigError):  # the check says what is wrong with it
            return parameters_of(find(self.bench, group, Configurable, str(kind)))
        return {}

    def _parameter(self, path: str, declared: Parameter) -> Key:
        default, annotation = declared.default, declared.annotation
        default = default.tolist() if hasattr(default, "tolist") else default
        if not declared.numeric:
            return Key(path, declared.doc, default, _shape(annotation), "", _choices(annotation))
        each = not declared.size and (declared.array or path.startswith("controller."))
        return Key(path, declared.doc, default, "any", self._unit(declared.unit, None), each=each)


def _free_keys(given: Mapping[str, Any], path: str) -> list[Key]:
    return [Key(key.lstrip("."), "", None, "any") for key, _ in leaves(given, f"{path}.")]


def _start(kind: type[Section]) -> dict[str, Any]:
    """A new table takes the first choice where it needs one."""
    if kind is ControllerTable:
        return {"kind": "pid"}
    needed = {n: _choices(i.annotation) for n, i in kind.model_fields.items() if i.is_required()}
    return {name: choices[0] for name, choices in needed.items() if choices}
