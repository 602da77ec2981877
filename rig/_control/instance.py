"""A Python object, as compiled code sees it: its attributes, in a block of words.

An attribute is a number, an array, a record, another such object, or else a small value that numba
converts itself, such as text or None. Arrays are shared and rebound as in Python.
"""

import contextlib
import ctypes
import enum
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, imputils, types
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from rig._record import Record

# The words of an array: its owner's count of references, then these, its shape and its strides.
_OWNER, _DATA, _SHAPE = 0, 4, 5
_release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_nrt_python.c_helpers["MemInfo_release"])
_ITEMS = {"b": types.boolean, "i": types.int64, "u": types.int64, "f": types.float64}
NUMBERS = (types.boolean, types.int64, types.float64)  # each holds those before it


class InstanceType(types.Type):
    """`version` tells apart the same class when what its methods draw on has changed."""

    def __init__(
        self, owner: type, fields: Mapping[str, Any], version: Any = None, sensors: Any = ()
    ) -> None:
        self.owner, self.fields, self.version = owner, dict(fields), version
        self.sensors = sensors  # of the rig that a law is compiled for
        self.places, self.words = {}, 0
        for name, kind in fields.items():
            self.places[name] = self.words
            self.words += _words_of(kind)
        super().__init__(owner.__name__)

    @property
    def key(self) -> Any:
        return self.owner, tuple(self.fields.items()), self.version, self.sensors


register_model(InstanceType)(models.OpaqueModel)


@unbox(InstanceType)
def _from_address(kind: InstanceType, address: Any, c: Any) -> NativeValue:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _is_converted(kind: Any) -> bool:
    direct = (types.Array, types.Record, types.Literal, InstanceType)
    return not (kind in NUMBERS or isinstance(kind, direct))


def _words_of(kind: Any) -> int:
    if _is_converted(kind):
        context = cpu_target.target_context
        return -(-context.get_abi_sizeof(context.get_value_type(kind)) // 8)
    return _SHAPE + 2 * kind.ndim if isinstance(kind, types.Array) else 1


@cache
def _record_type(kind: type[Record]) -> Any:
    return numba.from_dtype(kind.dtype)  # a millisecond, which a sweep would pay for each run


def type_of(value: Any) -> Any:
    """How a value is compiled, or None if it cannot be. A list of numbers is an array."""
    if isinstance(value, Record):
        return _record_type(type(value))  # type: ignore[arg-type]
    if isinstance(value, enum.Enum | str | np.random.Generator | None):
        with contextlib.suppress(ValueError):
            return numba.typeof(value)
    elif isinstance(value, tuple) and value:
        items = [type_of(item) for item in value]
        if all(item in NUMBERS for item in items):
            items = [max(items, key=NUMBERS.index)] * len(items)
        if all(item is not None and not isinstance(item, types.Array) for item in items):
            return types.BaseTuple.from_types(items, type(value))
    elif isinstance(value, np.ndarray | np.generic | int | float | list):
        with contextlib.suppress(ValueError):  # rows of unequal length
            array = np.asarray(value)
            if item := _ITEMS.get(array.dtype.kind):
                return types.Array(item, array.ndim, "C") if array.ndim else item
    return None


def holding(one: Any, other: Any) -> Any:
    """The type of an attribute that takes values of both types, or None if there is none."""
    if one == other:
        return one
    pair = [kind.type if isinstance(kind, types.Optional) else kind for kind in (one, other)]
    if types.none in pair or pair != [one, other]:
        pair = [kind for kind in pair if kind != types.none]
        inner = holding(pair[0], pair[-1])
        return None if inner is None else types.Optional(inner)
    if all(isinstance(kind, types.UniTuple) and len(kind) == len(one) for kind in pair):
        item = holding(one.dtype, other.dtype)
        return None if item is None else types.BaseTuple.from_types([item] * len(one))
    ranks = {kind.ndim for kind in pair if isinstance(kind, types.Array)}
    items = [kind.dtype if isinstance(kind, types.Array) else kind for kind in pair]
    if len(ranks) > 1 or not all(item in NUMBERS for item in items):
        return None
    item = max(items, key=NUMBERS.index)
    return types.Array(item, ranks.pop(), "C") if ranks else item


class Misfit(Exception):
    """An attribute's value is not of the type that was compiled for it."""


class Instance:
    """The block of words for one object. `load` fills it, and `store` reads it back.

    `examples` are objects like it, which give the shapes of arrays. It has one spare word.
    """

    def __init__(self, kind: InstanceType, examples: Sequence[Any], n: int) -> None:
        self._kind, self.words = kind, np.zeros(kind.words + 1, np.int64)
        self.address = self.words.ctypes.data
        self._held: dict[str, Any] = {}  # what the words point at
        self._parts: dict[str, Instance] = {}
        self._zeros: dict[str, Any] = {}
        for name, field in kind.fields.items():
            seen: list[Any] = [getattr(example, name, None) for example in examples]
            if isinstance(field, InstanceType):
                self._parts[name] = Instance(field, seen, n)
            elif isinstance(array := getattr(field, "type", field), types.Array):
                shapes = (np.shape(value) for value in seen if np.ndim(value))
                self._zeros[name] = np.zeros(next(shapes, (n,) * array.ndim), str(array.dtype))
            else:
                self._zeros[name] = False if field in NUMBERS else seen[-1]
            if _is_converted(field):
                _converters(field)

    def load(self, source: Any) -> None:
        """An attribute that it lacks, which compiled code will set first, starts at zero."""
        self._let_go()
        for name, kind in self._kind.fields.items():
            at = self._kind.places[name]
            value: Any = getattr(source, name, self._zeros.get(name))
            if name in self._parts:
                if type(value) is not kind.owner:
                    raise Misfit(name)
                self._parts[name].load(value)
                self.words[at] = self._parts[name].address
                continue
            if isinstance(kind, types.Literal):
                if value != kind.literal_value:
                    raise Misfit(name)
                continue
            if (found := type_of(value)) is None or holding(kind, found) != kind:
                raise Misfit(name)
            if value is not None and isinstance(array := getattr(kind, "type", kind), types.Array):
                value = value if np.ndim(value) else self._zeros[name] + value
                value = np.require(value, str(array.dtype), ["C", "W"])
            if _is_converted(kind):
                _converters(kind)[0](self.address + 8 * at, value)
            elif isinstance(kind, types.Array):
                header = 0, 0, value.size, value.itemsize, value.ctypes.data
                words = (*header, *value.shape, *value.strides)
                self._held[name], self.words[at : at + len(words)] = value, words
            elif isinstance(kind, types.Record):
                self._held[name], self.words[at] = value, value.flat.ctypes.data
            else:
                self.words.view(float if kind == types.float64 else np.int64)[at] = value

    def store(self, target: Any) -> None:
        for name, kind in self._kind.fields.items():
            at, old = self._kind.places[name], getattr(target, name, None)
            words = self.words[at:]
            if name in self._parts:
                self._parts[name].store(old)
            if isinstance(kind, InstanceType | types.Literal):
                continue
            if _is_converted(kind):
                value = _converters(kind)[1](self.address + 8 * at)
            elif isinstance(kind, types.Array) and words[_OWNER]:  # compiled code made it
                value = np.empty(words[_SHAPE:][: kind.ndim], str(kind.dtype))
                ctypes.memmove(value.ctypes.data, int(words[_DATA]), value.nbytes)
            else:
                value = words[:1].view(str(kind))[0].item() if kind in NUMBERS else self._held[name]
            if isinstance(old, list) and isinstance(value, np.ndarray):
                value = value.tolist()
            with contextlib.suppress(AttributeError):  # it is frozen, and so has not changed
                setattr(target, name, value)

    def _let_go(self) -> None:
        for name in self._held:
            at = self._kind.places[name]
            if isinstance(self._kind.fields[name], types.Array) and self.words[at]:
                _release(int(self.words[at]))
                self.words[at] = 0

    __del__ = _let_go


@cache
def _converters(kind: Any) -> tuple[Callable[[int, Any], None], Callable[[int], Any]]:
    """What puts a Python value at an address, and what gets it back."""

    def put(place: Any, value: Any) -> None:
        place.value = value

    place = InstanceType(Instance, {"value": kind})
    get = numba.njit(lambda place: place.value)
    return numba.njit(put).compile((place, kind)), get.compile((place,))


def _place(context: Any, builder: Any, instance: InstanceType, address: Any, name: str) -> Any:
    kind = instance.fields[name]
    held = context.get_data_type if kind == types.boolean else context.get_value_type
    byte = builder.gep(address, [cgutils.intp_t(8 * instance.places[name])])
    return builder.bitcast(byte, held(kind).as_pointer())


def read(context: Any, builder: Any, instance: InstanceType, address: Any, name: str) -> Any:
    if name.startswith("some "):  # it must not be None
        resolve, plain = context.typing_context.resolve_getattr, name.removeprefix("some ")
        value = read(context, builder, instance, address, plain)
        return context.cast(builder, value, resolve(instance, plain), resolve(instance, name))
    if name not in instance.fields:  # a property
        called = context.typing_context.resolve_getattr(instance, f"get {name}")
        signature = called.get_call_type(context.typing_context, (), {})
        return context.get_function(called, signature)(builder, [address])
    kind, place = instance.fields[name], _place(context, builder, instance, address, name)
    if kind == types.boolean:
        return context.unpack_value(builder, kind, place)
    return imputils.impl_ret_borrowed(context, builder, kind, builder.load(place))


lower_getattr_generic(InstanceType)(read)


@lower_setattr_generic(InstanceType)
def write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    """The value's type is one that the attribute holds."""
    (instance, given), (address, value) = signature.args, values
    kind, place = instance.fields[name], _place(context, builder, instance, address, name)
    if kind in NUMBERS:
        context.pack_value(builder, kind, context.cast(builder, value, given, kind), place)
        return
    old, array = builder.load(place), getattr(kind, "type", kind)
    if not isinstance(array, types.Array) or given == types.none:
        context.nrt.incref(builder, kind, new := context.cast(builder, value, given, kind))
    elif isinstance(given, types.Optional):
        copy = context.compile_internal
        new = copy(builder, lambda x: None if x is None else x.copy(), kind(given), [value])
    else:
        new = context.cast(builder, _kept(context, builder, kind, old, given, value), array, kind)
    builder.store(new, place)
    context.nrt.decref(builder, kind, old)


def _kept(context: Any, builder: Any, kind: Any, old: Any, given: Any, value: Any) -> Any:
    """A new reference to `value`, as an array that an attribute can keep."""
    array = getattr(kind, "type", kind)
    item = np.dtype(str(array.dtype)).type

    def made(function: Callable[..., Any]) -> Any:
        return context.compile_internal(builder, function, array(kind, given), [old, value])

    if isinstance(given, types.List):
        return made(lambda old, new: np.array(new, item))
    if not isinstance(given, types.Array):
        return made(lambda old, new: np.full(old.shape, new, item))
    if given != array:
        return made(lambda old, new: new.copy().astype(item))
    # An array that nobody owns may be the tick's, and is gone by the next step.
    result = cgutils.alloca_once_value(builder, value)
    owner = context.make_array(given)(context, builder, value).meminfo
    with builder.if_else(cgutils.is_null(builder, owner)) as (borrowed, owned):
        with borrowed:
            builder.store(made(lambda old, new: new.copy()), result)
        with owned:
            context.nrt.incref(builder, given, value)
    return builder.load(result)
