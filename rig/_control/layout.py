"""Which of a controller's attributes its compiled step uses, and the type of each."""

import dis
import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from numba.core import types

from rig._control.controller import signals_of
from rig._control.instance import InstanceType, holding, type_of
from rig._control.methods import is_users, reachable, version_of
from rig._control.readings import Span
from rig._file.parameters import parameters_of
from rig._jit.store import is_ours, names_in

_DEEPEST = 4  # objects within objects
_MISSING = object()


def layout_of(
    examples: Sequence[Any], sensors: tuple[Span, ...], wider: Mapping[tuple[type, str], Any]
) -> InstanceType:
    """`examples` are the controller at several times. `wider` has what compiling found besides."""
    owner = type(examples[0])
    functions = reachable([owner, *_classes_within(examples[-1], _DEEPEST)], "step")
    names = {name for function in functions for name in names_in(function.__code__)}
    assigned = {
        step.argval
        for function in functions
        for step in (() if is_ours(function) else dis.get_instructions(function))
        if step.opname == "STORE_ATTR"
    }
    version = version_of(functions)
    sensors = sensors if version else ()  # so that our own laws are compiled once for all rigs

    def of(objects: Sequence[Any], depth: int) -> InstanceType:
        kind, fields = type(objects[-1]), {}
        for name in sorted(names | set(signals_of(kind))):
            if isinstance(inspect.getattr_static(kind, name, None), property):
                continue
            seen = [x for each in objects if (x := getattr(each, name, _MISSING)) is not _MISSING]
            if not seen:  # it is set in a branch that no example took
                field = types.float64 if name in assigned else None
            elif name not in assigned and any(
                seen[-1] == s for s, *_ in sensors if isinstance(seen[-1], str)
            ):
                field = types.literal(seen[-1])  # a sensor is looked up as the step compiles
            elif depth < _DEEPEST and _is_part(seen[-1], owner):
                field = of([x for x in seen if type(x) is type(seen[-1])], depth + 1)
            else:
                field = _type_for(seen, parameters_of(kind).get(name) if depth == 0 else None)
            if field is not None:
                fields[name] = wider.get((kind, name), field)
        return InstanceType(kind, fields, version, sensors)

    return of(examples, 0)


def _type_for(values: Sequence[Any], parameter: Any) -> Any:
    kinds = [type_of(value) for value in values]
    found = reduce(lambda a, b: None if a is None or b is None else holding(a, b), kinds)
    if found != types.none:
        return found
    if parameter and parameter.numeric:
        return types.Optional(types.float64[::1] if parameter.array else types.float64)
    text = parameter and "str" in str(parameter.annotation)
    return types.Optional(types.unicode_type if text else types.boolean)  # until it is given more


def _is_part(value: Any, owner: type) -> bool:
    """An object of the user's own class, such as a filter."""
    return type_of(value) is None and hasattr(value, "__dict__") and is_users(type(value), owner)


def _classes_within(whole: Any, depth: int) -> Iterator[type]:
    for value in vars(whole).values() if depth else ():
        if _is_part(value, type(whole)):
            yield type(value)
            yield from _classes_within(value, depth - 1)
