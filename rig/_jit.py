"""How equations are compiled and cached.

Nothing uses fastmath, so every loop that calls the same kernel agrees bit for bit.
"""

import enum
import gc
import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from llvmlite import binding, ir
from numba.core import caching, cgutils, codegen, compiler, event
from numba.core.typing import templates
from numba.extending import intrinsic

from rig._errors import PACKAGES

F = TypeVar("F", bound=Callable[..., Any])

_LIBRARIES = {"numpy", "numba", "llvmlite", "scipy"}
# Without the runtime, an allocation fails to compile. Dividing by zero gives NaN, which faults.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
LAW_OPTIONS = _OPTIONS | {"_nrt": True}  # a law may make arrays


class _Part(codegen.JITCodeLibrary):
    """The code of a function that only kernels call.

    numba would link it, optimise it and make its machine code, and again within each of its
    callers. This leaves all three to the kernel, which then compiles in a third of the time.
    """

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """With all that it calls, each linked once."""
        parts, others = [self], list[Any]()
        for part in parts:
            for library in part._linking_libraries:
                if library not in (known := parts if isinstance(library, _Part) else others):
                    known.append(library)
        whole = self._final_module.clone()
        for part in parts[1:]:
            whole.link_in(part._final_module, preserve=True)
        for library in others:
            whole.link_in(library._get_module_for_linking(), preserve=True)
        for function in whole.functions:  # so that the linker merges copies, and drops the unused
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        return whole

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _Whole(codegen.JITCodeLibrary):
    """A kernel's code. Its loops are over a few joints, so widening them only slows them down."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        self._final_module.link_in(_counting_references())
        for name in _COUNTERS:
            self._final_module.get_function(name).linkage = "internal"
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


# numba spells out the arguments' types at each pass, and a tick's records run to pages.
numba.types.Record.__repr__ = cache(numba.types.Record.__repr__)

_COUNTERS = "NRT_incref", "NRT_decref"


def _counting_references() -> binding.ModuleRef:
    """numba's counts, in a form that vanishes for arrays that nobody owns, like a law's."""
    module, kind = ir.Module(), ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer()])
    for name in _COUNTERS:
        function = ir.Function(module, kind, name)
        function.attributes.add("alwaysinline")
        builder, (owner,) = ir.IRBuilder(function.append_basic_block()), function.args
        with builder.if_then(builder.icmp_unsigned("!=", owner, owner.type(None)), likely=False):
            if name == "NRT_incref":  # the count is the owner's first word
                count = builder.bitcast(owner, cgutils.intp_t.as_pointer())
                builder.atomic_rmw("add", count, cgutils.intp_t(1), "monotonic")
            else:
                builder.call(ir.Function(module, kind, "NRT_MemInfo_release"), [owner])
        builder.ret_void()
    return binding.parse_assembly(str(module))


def _compiler_into(library: type) -> type:
    class Compiler(compiler.Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return Compiler


PART = {"pipeline_class": _compiler_into(_Part), "no_cpython_wrapper": True}
_KERNEL = {"pipeline_class": _compiler_into(_Whole), "no_cfunc_wrapper": False}


def _register(function: F, body: Callable[..., Any], **options: Any) -> F:
    """As numba's `overload`, which would compile `body` again for each kind of caller."""
    usual: Any = templates.make_overload_template(
        function, lambda *_, **__: body, options | PART, strict=False, inline="never"
    )

    class Once(usual):
        def _get_impl(self, args: Any, kws: Any) -> Any:
            key = self.context, tuple(args), tuple(kws.items())
            return self._impl_cache.get(key) or self._build_impl(key, args, kws)

    templates.infer(Once)
    templates.infer_global(function, numba.types.Function(Once))
    return function


def jitable(function: F) -> F:
    """An equation: compiled where a kernel calls it, and plain Python anywhere else."""
    return _register(function, function, forceinline=False, **_OPTIONS)


def inlined(function: F) -> F:
    """As `jitable`, and copied into its callers: faster in a hot loop, but slower to compile."""
    return _register(function, function, forceinline=True, **_OPTIONS)


def allocating(function: F) -> F:
    """As `inlined`, for what only a law calls and which returns an array."""
    return _register(function, function, forceinline=True, **LAW_OPTIONS)


def compiled_as(body: Callable[..., Any]) -> Callable[[F], F]:
    """For a function that Python and compiled code must do in different ways."""

    def register(function: F) -> F:
        vars(function)["compiled_as"] = body
        return _register(function, body, forceinline=True, **_OPTIONS)

    return register


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """In compiled code, call the machine code at an address with a tuple of arguments."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [builder.extract_value(values[1], k) for k in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), given)
        return context.get_dummy_value()

    return numba.void(address, arguments), emit


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """In compiled code, where an array's numbers are."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return numba.types.CPointer(array.dtype)(array), emit


class Kernel:
    """A compiled function that Python calls. Pass it a record as `Record.array`.

    `key` tells apart kernels that are made from one function. None keeps it out of the cache.
    """

    def __init__(self, function: Any, key: str | None = "", **options: Any) -> None:
        self.function, self._key = function, key
        self._options = _OPTIONS | options | _KERNEL

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    def bind(self, *arguments: Any, then: tuple[Any, ...] = ()) -> Callable[..., Any]:
        """Compile now, for calls with no check of types. They add arguments like `then`."""
        return partial(self._compiled(*arguments, *then).entry_point, *arguments)

    def address(self, *arguments: Any) -> int:
        """For `call`, with arguments like these. The caller is then compiled without this code."""
        result = self._compiled(*arguments)
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))

    def _compiled(self, *arguments: Any) -> Any:
        signature = tuple(map(_type_of, arguments))
        if signature not in self._dispatcher.overloads:
            self._dispatcher.compile(signature)
        return self._dispatcher.overloads[signature]

    @cached_property
    def _dispatcher(self) -> Any:
        if self._key is None:
            return numba.njit(**self._options)(self.function)
        saved = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}._Locator"
        _Locator.key = self._key
        try:
            return numba.njit(cache=True, **self._options)(self.function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = saved


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.names:  # numba takes milliseconds over these
        return _array_of(value.dtype)
    return numba.typeof(value)


@cache
def _array_of(records: np.dtype) -> Any:
    return numba.typeof(np.zeros(1, records))


def kernel(function: Callable[..., Any]) -> Kernel:
    return Kernel(function)


@intrinsic
def write_fence(_: Any) -> Any:
    """In a kernel: other cores see the writes before it first. It costs nothing on x86."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return numba.void(), emit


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
    facts, seen, waiting = {numba.__version__, _file_hash(__file__)}, set(), list(roots)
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


class _Notice(event.Listener):
    """Says once why the first run waits."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and is_ours(event.data["dispatcher"].py_func):
            self.said = True
            logging.getLogger("rig").warning(
                "Compiling for this machine. It takes about a minute, the first time only."
            )

    def on_end(self, event: Any) -> None:
        pass


class _NoCollection(event.Listener):
    """Collecting garbage would take an eighth of a compile, and find little."""

    depth, collecting = 0, False

    def on_start(self, event: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.collecting = gc.isenabled()
            gc.disable()

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if self.depth == 0 and self.collecting:
            gc.enable()


event.register("numba:compile", _Notice())
event.register("numba:compile", _NoCollection())
