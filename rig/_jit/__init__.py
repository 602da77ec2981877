"""How equations are compiled.

Nothing uses fastmath, so every loop that calls the same kernel agrees bit for bit.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core.typing import templates
from numba.extending import intrinsic

from rig._jit.pipeline import KERNEL, PART
from rig._jit.store import Cache

F = TypeVar("F", bound=Callable[..., Any])

# Without the runtime, an allocation fails to compile. Dividing by zero gives NaN, which faults.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
LAW_OPTIONS = _OPTIONS | {"_nrt": True}  # a law may make arrays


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
        self._options = _OPTIONS | options | KERNEL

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
        dispatcher = numba.njit(**self._options)(self.function)
        if self._key is not None:
            dispatcher._cache = Cache(self.function, self._key)
        return dispatcher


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


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """In a kernel: add to a counter that threads share, and return what it was.

    A thread that sees the new count also sees the writes that came before it.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(counters)(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(first, [values[1]]), values[2], "acq_rel")

    return numba.int64(counters, numba.int64, numba.int64), emit
