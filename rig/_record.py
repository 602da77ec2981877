"""Records: typed fields in one block of memory, which compiled code and Python both use.

    class Estimate(Record):
        q: PerJoint
        kinetic: float

Compiled code is given `record.array`, and finds the same fields in `array[0]`. Every record has
room for `MOST_JOINTS`, so one compile serves all rigs. Python sees only the rig's own joints.
"""

import copy
import math
import typing
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from rig._file.tree import MOST_JOINTS

JOINTS = "joints"  # in a shape: one for each joint

PerJoint = Annotated[np.ndarray, JOINTS]
JointMatrix = Annotated[np.ndarray, JOINTS, JOINTS]


class _Field(NamedTuple):
    kind: type  # float, int or a record's class
    shape: tuple[int | str, ...]
    first: int  # in words of 8 bytes

    def room(self) -> tuple[int, ...]:
        return tuple(MOST_JOINTS if size == JOINTS else int(size) for size in self.shape)

    def words(self) -> int:
        return self.kind.dtype.itemsize // 8 if issubclass(self.kind, Record) else 1


class Record:
    """A field is a float, an int, a bool, an annotated array, a record or a list of records."""

    dtype: ClassVar[np.dtype]
    _fields: ClassVar[dict[str, _Field]]
    _python_only: ClassVar[list[str]]

    def __init_subclass__(cls) -> None:
        cls._fields, cls._python_only, parts, first = {}, [], [], 0
        for name, hint in vars(cls).get("__annotations__", {}).items():
            if name.startswith("_"):
                cls._python_only.append(name)
                continue
            kind, *shape = typing.get_args(hint) or (hint,)
            kind = {np.ndarray: float, bool: int}.get(kind, kind)
            field = _Field((typing.get_args(kind) or (kind,))[0], tuple(shape), first)
            cls._fields[name] = field
            parts.append((name, getattr(field.kind, "dtype", None) or _word(field), field.room()))
            first += field.words() * math.prod(field.room())
            _add_attribute(cls, name, field)
        cls.dtype = np.dtype(parts, align=True)

    def __init__(self, n: int, *, objects: bool = False) -> None:
        """All zeros. With `objects`, fields take arrays or symbols, and it is for Python only."""
        self._view(n, np.zeros(self.dtype.itemsize // 8, object if objects else float), 0)

    def _view(self, n: int, words: np.ndarray, first: int) -> Self:
        self._n, self._words, self._first = n, words, first
        self.flat = words[first : first + self.dtype.itemsize // 8]
        plain = words.dtype != object
        # A memoryview reads one number four times as fast as an array does.
        self._floats: Any = self.flat.data if plain else self.flat
        self._ints: Any = self.flat.data.cast("B").cast("q") if plain else self.flat
        return self

    @cached_property
    def array(self) -> np.ndarray:
        """An array of this one record: numba takes it 40 times as fast as a bare record."""
        return self.flat.view(self.dtype)

    def widened(self) -> Self:
        """The same memory, with the place after the joints in view: the load motor's."""
        return object.__new__(type(self))._view(self._n + 1, self._words, self._first)

    def slot(self, name: str, index: int = 0) -> int:
        """Where a field lies in the `flat` of the outermost record."""
        return self._first + self._fields[name].first + index

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            assert name in self._fields, name
            setattr(self, name, value)

    def copy(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(self._python_values())
        return twin._view(self._n, self.flat.copy(), 0)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _python_values(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._python_only if name in vars(self)}


def _word(field: _Field) -> str:
    return "i8" if field.kind is int else "f8"


def _add_attribute(owner: type, name: str, field: _Field) -> None:
    first, kind, words, room = field.first, field.kind, field.words(), field.room()
    size, shape = math.prod(room), [None if each == JOINTS else int(each) for each in field.shape]

    def inner(record: Record, k: int) -> Record:
        place = record._first + first + k * words
        return object.__new__(kind)._view(record._n, record._words, place)

    def view(record: Record) -> Any:
        sizes = [record._n if each is None else each for each in shape]
        if issubclass(kind, Record):
            return [inner(record, k) for k in range(sizes[0])] if sizes else inner(record, 0)
        return record.flat[first : first + size].reshape(room)[*map(slice, sizes)]

    def get_float(record: Record) -> float:
        return record._floats[first]

    def set_float(record: Record, value: float) -> None:
        record._floats[first] = value

    def get_int(record: Record) -> int:
        return record._ints[first]

    def set_int(record: Record, value: int) -> None:
        record._ints[first] = int(value)

    def get_view(record: Record) -> Any:
        try:
            return record.__dict__[name]
        except KeyError:
            return record.__dict__.setdefault(name, view(record))

    def fill(record: Record, value: Any) -> None:
        if isinstance(value, Record):
            part = get_view(record)
            part.flat[:] = value.flat
            vars(part).update(value._python_values())
        else:
            get_view(record)[...] = value

    scalar = {float: (get_float, set_float), int: (get_int, set_int)}
    getter, setter = (get_view, fill) if field.shape or kind not in scalar else scalar[kind]
    setattr(owner, name, property(getter, setter))
