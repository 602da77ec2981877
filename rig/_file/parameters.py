"""Classes whose annotated attributes are keys of the rig file: controllers and drivers."""

import dataclasses
import inspect
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
import pydantic

from rig._errors import PACKAGES, RigError, suggest
from rig._file.paths import spelling
from rig._file.section import BadKey, Section, key, read


@dataclasses.dataclass(frozen=True)
class Parameter:
    default: Any = ...  # `...` where a value must be given
    unit: str = ""
    min: float | None = None
    max: float | None = None
    doc: str = ""
    size: int | Literal["space", "any"] | None = None  # of an array that is not one value a joint
    annotation: Any = None
    users: bool = False  # declared in a user's class

    @property
    def array(self) -> bool:
        return self._is(np.ndarray)

    @property
    def numeric(self) -> bool:
        return self._is(float) or self.array

    def _is(self, kind: type) -> bool:
        options = [o for o in typing.get_args(self.annotation) if o is not type(None)]
        optional = type(None) in typing.get_args(self.annotation) and len(options) == 1
        annotation = options[0] if optional else self.annotation
        return annotation is kind or (kind is np.ndarray and "ndarray" in str(annotation).lower())


def parameter(
    default: Any = ...,
    *,
    unit: str = "",
    min: float | None = None,
    max: float | None = None,
    doc: str = "",
) -> Any:
    """Give a parameter of a controller, a driver or a procedure its unit and bounds.

        kp: float = rig.parameter(2.0, unit="N m/rad", min=0)

    Args:
        default: Its value unless another is given. With no default, a value is required.
        unit: Its SI unit. A value that is typed with another unit is converted to this one.
        min: The lowest value that is accepted, in that unit.
        max: The highest value that is accepted, in that unit.
        doc: A sentence about it, which the window shows.
    """
    return Parameter(default, unit, min, max, doc)


def vector(size: int | Literal["space", "any"], default: Any = ..., **details: Any) -> Any:
    """A parameter that has `size` values, however many joints there are."""
    return Parameter(default, size=size, **details)


class Configurable:
    """Annotated attributes are parameters, set by keyword or from the rig file."""

    _declared: ClassVar[dict[str, Any]] = {}
    _floats_spread: ClassVar[bool] = True  # a `float` may be given one value a joint

    def __init_subclass__(cls, contract: bool = False) -> None:
        """The attributes of a `contract` class, such as `Driver`, are not parameters."""
        cls._declared = {}
        for name in () if contract else inspect.get_annotations(cls):
            cls._declared[name] = vars(cls).get(name, ...)
        for name, value in list(vars(cls).items()):
            if isinstance(value, Parameter):
                cls._declared[name] = value
                setattr(cls, name, value.default)

    def __init__(self, **values: Any) -> None:
        known = parameters_of(type(self))
        for name, value in values.items():
            if name not in known:
                raise RigError(f"{type(self).__name__} has no '{name}'. {suggest(name, known)}")
            setattr(self, name, value)


def parameters_of(kind: type) -> dict[str, Parameter]:
    return _parameters_of(kind)


@cache
def _parameters_of(kind: type) -> dict[str, Parameter]:
    try:
        hints = typing.get_type_hints(kind)
    except NameError as error:
        raise RigError(f"{kind.__name__}: an annotation cannot be read: {error}.") from None
    found = {}
    for base in reversed(kind.__mro__):
        for name, value in vars(base).get("_declared", {}).items():
            hint = hints.get(name, float)
            skip = hint is ClassVar or typing.get_origin(hint) is ClassVar
            if not (skip or name.startswith("_") or getattr(value, "is_signal", False)):
                declared = value if isinstance(value, Parameter) else Parameter(value)
                default = getattr(kind, name, ...)
                users = base.__module__.partition(".")[0] not in PACKAGES
                found[name] = dataclasses.replace(
                    declared, annotation=hint, default=default, users=users
                )
    return found


def values_of(owner: Configurable) -> dict[str, Any]:
    """The parameters that have a value, as plain data."""
    values = {name: getattr(owner, name, ...) for name in parameters_of(type(owner))}
    return {
        name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for name, value in values.items()
        if value is not ... and value is not None
    }


def checked(
    kind: Any, values: Mapping[str, Any], path: str, sliding: Sequence[bool]
) -> dict[str, Any]:
    """Every parameter in SI and within bounds, defaults included. Raises `BadKey`."""
    declared = parameters_of(kind)
    values, ranks = dict(values), {}
    for name, p in declared.items():
        spelt = spelling(values, name)
        if rank := _free_rank(p, values.get(spelt, p.default), len(sliding)):
            ranks[name] = rank
            if spelt in values and not _rank(values[spelt]):  # one number for all its places
                values[spelt] = np.full(np.shape(p.default), values[spelt], object)
    lists = frozenset(k for k, v in values.items() if _rank(v) and kind._floats_spread)
    schema = _schema(kind, lists, free := tuple(ranks.items()))
    given = dict(read(schema, values, path, sliding).model_dump(exclude_unset=True))
    # A second pass takes the defaults through the same units and broadcasting.
    defaults = {name: p.default for name, p in declared.items() if p.default is not ...}
    lists |= {k for k, v in defaults.items() if k not in given and isinstance(v, list | tuple)}
    section = read(_schema(kind, lists, free), defaults | given, path, sliding)
    for name in (name for name, rank in free if rank == 2):
        if len({len(row) for row in getattr(section, name) or ()}) > 1:
            raise BadKey(f"{path}.{name}", "has rows of different lengths. Make them all the same.")
    return {
        name: np.array(value) if declared[name].numeric and isinstance(value, list) else value
        for name, value in section
    }


def _rank(value: Any) -> int:
    """0 for a number, 1 for a vector and 2 for a matrix."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, list | tuple):
        return 0
    return 2 if value and isinstance(value[0], list | tuple | np.ndarray) else 1


def _free_rank(p: Parameter, value: Any, joints: int) -> int:
    """The rank of a user's array that may have any size, or 0 if it has one value a joint.

    It has one a joint if its unit is a joint's, or its default is one number or one for each joint.
    """
    if not (p.users and p.array) or p.size:
        return 0
    if (rank := _rank(value) or _rank(p.default)) != 1:
        return rank
    sized_freely = p.default is ... or p.default is None
    sized_freely |= _rank(p.default) == 2 or (_rank(p.default) == 1 and len(p.default) != joints)
    return int(sized_freely and "{" not in p.unit)


@cache
def _schema(kind: type, lists: frozenset[str], free: tuple[tuple[str, int], ...]) -> type[Section]:
    """A section for the class. A `float` that is given as a list holds one value a joint."""
    fields: dict[str, Any] = {}
    ranks = dict(free)
    for name, p in parameters_of(kind).items():
        if name in ranks:
            rule = key(
                p.default, p.unit, least=p.min, most=p.max, size="any", rows=ranks[name] == 2
            )
            fields[name] = (Any, rule)
        elif p.numeric:
            size: int | Literal["joints", "space", "any"] | None = None
            if p.array or name in lists:
                size = p.size or "joints"
            fields[name] = (Any, key(p.default, p.unit, least=p.min, most=p.max, size=size))
        elif p.annotation is int:
            fields[name] = (int, pydantic.Field(p.default, ge=p.min, le=p.max))
        else:
            fields[name] = (p.annotation, p.default)
    return pydantic.create_model(kind.__name__, __base__=_Loose, **fields)


class _Loose(Section):
    model_config = pydantic.ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())
