"""Plain records of floats: what kernels read and write."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

Rec = Any  # a record in a kernel, or a namespace with the same fields in plain Python
JOINTS = 2  # a mechanism with one joint has an idle second


def layout(*names: str, joint: tuple[str, ...] = (), **arrays: int | tuple[int, ...]) -> np.dtype:
    """A record with these floats, `joint`'s floats for each joint, and arrays of floats."""
    fields: list[Any] = [(name, "f8") for name in names]
    if joint:
        fields.append(("joint", layout(*joint), (JOINTS,)))
    fields += [(name, "f8", shape) for name, shape in arrays.items()]
    return np.dtype(fields, align=True)


@cache
def _places(dtype: np.dtype) -> dict[Any, int]:
    places: dict[Any, int] = {}
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        if name != "joint":
            places[name] = offset // 8
            continue
        for j in range(JOINTS):
            for field, inner in _places(kind.base).items():
                places[field, j] = (offset + j * kind.base.itemsize) // 8 + inner
    return places


class Record:
    """One record, as Python sees it: `tick["t"]`, or `tick["q", 0]` for a joint's field."""

    def __init__(self, dtype: np.dtype, values: Rec = None) -> None:
        # Kernels take this array of one: numba unboxes it 40 times faster than a bare record.
        self.array = np.zeros(1, dtype)
        self.flat = self.array.view(np.float64)
        self.floats: Any = self.flat.data  # reads or writes one float faster than `flat` does
        self.at = _places(dtype)
        for name, value in vars(values or SimpleNamespace()).items():
            if name != "joint":
                self[name] = value
        for j, joint in enumerate(getattr(values, "joint", ())):
            for name, value in vars(joint).items():
                self[name, j] = value

    def __getitem__(self, key: str | tuple[str, int]) -> float:
        return self.floats[self.at[key]]

    def __setitem__(self, key: str | tuple[str, int], value: float) -> None:
        self.flat[self.at[key]] = value
