"""Compiled kernels on disk, each filed under a hash of its sources."""

import enum
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching
from numba.core.runtime import rtsys

from rig._errors import PACKAGES

_LIBRARIES = {"numpy", "numba", "llvmlite", "scipy"}
_COMPILER = tuple(Path(__file__).parent.glob("*.py"))


class Cache(caching.FunctionCache):
    """A kernel's place on disk. `key` tells apart kernels that are made from one function."""

    def __init__(self, function: Any, key: str) -> None:
        saved = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES, _Locator.key = f"{__name__}._Locator", key
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = saved

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all of its compiler, which is a quarter of our start-up."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Locator(caching.UserProvidedCacheLocator):
    """Files a kernel by its sources alone, so that every install of them shares one compile."""

    key = ""

    def __init__(self, function: Any, file: str) -> None:
        self._py_file, self._lineno = file, function.__code__.co_firstlineno
        self._stamp = fingerprint(function, self.key)
        self._cache_path = str(_cache_folder() / self._stamp)

    def get_source_stamp(self) -> str:
        return self._stamp

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        locator = cls(function, file)
        locator.ensure_cache_path()
        return locator


@cache
def _cache_folder() -> Path:
    """Outside the package, whose folder may be read-only."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("torquebench"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="torquebench-"))
    return folder


def fingerprint(*roots: Any) -> str:
    """A hash of all that would be compiled into these functions. numba watches only one file.

    It follows the objects that the code names, so it does not matter how they were imported.
    """
    facts = {numba.__version__, *(_file_hash(str(file)) for file in _COMPILER)}
    seen, waiting = set(), list(roots)
    while waiting:
        item = waiting.pop()
        name, value = item if type(item) is _Named else ("", item)
        if isinstance(value, int | float | str | tuple):
            facts.add(f"{name}={value!r}")
        elif isinstance(value, np.ndarray):
            facts.add(f"{name}={value.tolist()}")
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, enum.EnumMeta):
                facts.add(repr(list(value)))
            elif isinstance(value, type) and is_ours(value):
                facts.add(f"{getattr(value, 'dtype', '')}{getattr(value, '_fields', '')}")
            elif isinstance(value := getattr(value, "_defn", value), FunctionType):
                facts.add(_file_hash(value.__code__.co_filename))
                waiting += _named_by(value)
    return hashlib.sha256("\n".join(sorted(facts)).encode()).hexdigest()[:16]


class _Named(tuple[str, Any]):
    """A global, with the name under which a function uses it."""


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] in PACKAGES


def _is_library(module: str) -> bool:
    """Their globals are not followed: some differ from one process to the next."""
    return module.partition(".")[0] in sys.stdlib_module_names | _LIBRARIES


def _named_by(function: FunctionType) -> Iterator[Any]:
    if _is_library(function.__module__):
        return
    names = set(names_in(function.__code__))
    spaces, seen = [function.__globals__], set()
    for space in spaces:
        for name in names & space.keys():
            if not isinstance(value := space[name], ModuleType):
                yield _Named((f"{space['__name__']}.{name}", value))
            elif value not in seen and not _is_library(value.__name__):
                seen.add(value)
                spaces.append(vars(value))
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    yield from (hint for hint in function.__annotations__.values() if isinstance(hint, type))
    yield vars(function).get("compiled_as")


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


@cache
def _file_hash(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else file
