"""Reading the vectors of a MAT, NPZ or NPY file as the columns of a table."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig._errors import RigError, suggest
from rig._file.table import MAX_BYTES

SUFFIXES = (".mat", ".npz", ".npy")
_DEEPEST = 8  # structs within structs
_WIDEST = 1000  # columns of a matrix


class Arrays:
    """What a `Table` offers. A struct's field is `run.angle`, and a matrix's column `data.2`."""

    lines = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self._vectors = dict(_vectors("", _load(path), 0))
        if not self._vectors:
            raise RigError(f"{path} holds no vectors of numbers. Save each signal as one.")
        self.names = list(self._vectors)
        self._length = Counter(map(len, self._vectors.values())).most_common(1)[0][0]

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def unit(self, name: str) -> str:
        return ""

    def column(self, name: str) -> NDArray[np.float64]:
        found = self._matches(name)
        if len(found) != 1:
            hint = suggest(name, found or self.names)
            raise RigError(f"{self.path} has no single column {name!r}. {hint}")
        values = self._vectors[found[0]].astype(np.float64)
        if len(values) != len(self):
            raise RigError(
                f"{self.path}: {name!r} has {len(values)} values, and the others {len(self)}. "
                "Save all signals at the same times."
            )
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise RigError(
                f"{self.path}, row {bad[0] + 1}, column {name!r}: {values[bad[0]]} is not a "
                "finite number. Remove the row."
            )
        return values

    def _matches(self, name: str) -> list[str]:
        if name in self._vectors:
            return [name]
        return [k for k in self.names if f".{k}".casefold().endswith(f".{name}".casefold())]


def _load(path: Path) -> Any:
    from scipy.io import loadmat

    too_large = RigError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Split it.")
    matlab = path.suffix.lower() == ".mat"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb") as file:
            if matlab:
                return loadmat(file, simplify_cells=True)
            loaded = np.load(file)  # which never unpickles
            if isinstance(loaded, np.ndarray):
                return loaded
            with zipfile.ZipFile(path) as packed:
                if sum(item.file_size for item in packed.infolist()) > MAX_BYTES:
                    raise too_large
            return dict(loaded)
    except RigError:
        raise
    except Exception as error:  # the readers raise many kinds for a file that is not theirs
        if isinstance(error, OSError) and error.strerror:
            raise RigError(f"Cannot read {path}: {error.strerror}. Check its name.") from None
        remedy = "save(FILE, ..., '-v7')" if matlab else "numpy.savez"
        raise RigError(f"Cannot read {path}. Save plain arrays with {remedy}.") from None


def _vectors(name: str, value: Any, depth: int) -> Iterator[tuple[str, np.ndarray]]:
    prefix = f"{name}." if name else ""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, list):
        value = {str(k + 1): item for k, item in enumerate(value[:_WIDEST])}
    if isinstance(value, Mapping) and depth < _DEEPEST:
        for field, inner in value.items():
            if not field.startswith("__"):
                yield from _vectors(prefix + field, inner, depth + 1)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1:
        value = value.squeeze()
        if value.ndim == 1:
            yield name or "column1", value
        elif value.ndim == 2 and min(value.shape) <= _WIDEST:
            for k, column in enumerate(value.T if len(value) >= value.shape[1] else value):
                yield f"{prefix or 'column'}{k + 1}", column
