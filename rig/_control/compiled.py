"""Compiling a controller's `step`, so that the tick calls it with no Python between."""

import ctypes
import traceback
import warnings
from collections.abc import Mapping, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from rig._control import instance, methods
from rig._control.controller import Controller, Reference, signals_of
from rig._control.instance import Instance, InstanceType, Misfit
from rig._control.layout import layout_of
from rig._control.model import CompiledModel
from rig._control.readings import CompiledState, readings_for, spans
from rig._control.users_compiler import TooNarrow, Uncompilable, last_line, shown
from rig._errors import RigError
from rig._jit import LAW_OPTIONS, Kernel, allocating, pointer
from rig._jit.store import fingerprint, is_ours
from rig._roles import (
    A_REF,
    CURRENT,
    EXTERNAL,
    Q_REF,
    TAU_REF,
    TORQUE,
    TORQUE_MAX,
    TORQUE_MIN,
    V_REF,
    Interface,
    Q,
    V,
)
from rig._safety.faults import Trip

Array = np.ndarray
_MODEL = InstanceType(CompiledModel, {"_record": numba.from_dtype(Interface.dtype)})


def _put(out: Array, value: Any, spread: bool) -> None:
    """Fill `out` with a value for each of its places, or if it may `spread`, with one for all."""


@overload(_put, jit_options=LAW_OPTIONS | {"forceinline": True}, strict=False)
def _put_compiled(out: Any, value: Any, spread: Any) -> Any:
    def number(out: Array, value: float, spread: bool) -> None:
        if len(out) != 1 and not spread:
            raise ValueError("expected one value for each joint")
        for k in range(len(out)):
            out[k] = value

    def several(out: Array, value: Any, spread: bool) -> None:
        if len(value) != len(out) and not (spread and len(value) == 1):
            raise ValueError("expected one value for each joint")
        for k in range(len(out)):
            out[k] = value[min(k, len(value) - 1)]

    def optional(out: Array, value: Any, spread: bool) -> None:
        if value is None:
            raise ValueError("expected one value for each joint, not None")
        _put(out, value + 0.0, spread)

    if isinstance(value, types.Optional):
        return optional
    if isinstance(value, types.Array) and value.ndim != 1:
        return lambda out, value, spread: _put(out, value.ravel(), spread)
    if isinstance(value, types.Tuple):  # of mixed types
        return lambda out, value, spread: _put(out, np.array(value), spread)
    return number if isinstance(value, types.Number | types.Boolean) else several


def _put_signal(record: Interface, at: int, value: Any, per_joint: bool) -> int:
    width = record.model.n if per_joint else 1
    _put(record.signals[at : at + width], value, True)
    return at + width


@intrinsic
def _log_signals(typing: Any, law: InstanceType, record: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = values[2]
        for name, signal in signals_of(law.owner).items():
            kind, value = law.fields[name], instance.read(context, builder, law, values[0], name)
            each = context.get_constant(types.boolean, signal.per_joint)
            called = types.int64(record, types.int64, kind, types.boolean)
            at = context.compile_internal(
                builder, _put_signal, called, [values[1], at, value, each]
            )
            context.nrt.decref(builder, kind, value)
        return context.get_dummy_value()

    return types.void(law, record, first), emit


@allocating
def _given(record: Interface, row: int) -> Array:
    return numba.carray(pointer(record.given[row]), record.model.n)


def _answer(record: Interface, law: Any, model: Any) -> None:
    state = CompiledState(
        record.t,
        record.dt,
        _given(record, Q),
        _given(record, V),
        _given(record, TORQUE_MIN),
        _given(record, TORQUE_MAX),
        _given(record, TORQUE),
        _given(record, CURRENT),
        _given(record, EXTERNAL),
        readings_for(law, pointer(record.sensors)),
    )
    reference = Reference(
        _given(record, Q_REF), _given(record, V_REF), _given(record, A_REF), _given(record, TAU_REF)
    )
    _put(record.request[: record.model.n], law.step(state, reference, model), False)
    _log_signals(law, record, record.first_signal)


@intrinsic
def _answer_fails(typing: Any, record: Any, law: InstanceType, model: Any) -> Any:
    """Call `_answer`. An exception is left as a Python object, in the law's spare word."""
    signature = types.void(record, law, model)
    answer = methods.compiled_function(_answer, None).get_compile_result(signature)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([answer.library])
        call = context.call_internal_no_propagate
        status, _ = call(builder, answer.fndesc, answer.signature, values)
        with builder.if_then(status.is_error, likely=False):
            python = context.get_python_api(builder)
            lock = python.gil_ensure()
            context.call_conv.raise_error(builder, python, status)
            spare = builder.gep(values[1], [cgutils.intp_t(8 * law.words)])
            kind, stack = (cgutils.alloca_once(builder, python.pyobj) for _ in range(2))
            fetched = [kind, builder.bitcast(spare, kind.type), stack]
            python.err_fetch(*fetched)
            shape = ir.FunctionType(ir.VoidType(), [kind.type] * 3)
            name = "PyErr_NormalizeException"
            builder.call(cgutils.get_or_insert_function(builder.module, shape, name), fetched)
            python.gil_release(lock)
        return status.is_error

    return types.boolean(record, law, model), emit


def _step(record: Interface, law: Any, model: Any) -> None:
    if _answer_fails(record, law, model):
        record.latch.trip = Trip.CONTROLLER_ERROR.value


_kernels: list[Kernel] = []  # each owns its machine code


@cache
def _compile(kind: InstanceType) -> int | TooNarrow:
    """The step's address. Only our own laws are kept on disk: a user's may draw on anything."""
    key = None
    if is_ours(kind.owner):
        models = (method for method in vars(CompiledModel).values() if callable(method))
        helpers = (_answer, _put_signal, instance.read, methods.version_of)
        sources = fingerprint(*methods.reachable([kind.owner], "step"), *models, *helpers)
        key = f"{kind.owner} {kind.fields} {signals_of(kind.owner)} {sources}"
    step = Kernel(_step, key, **LAW_OPTIONS)
    arguments = (_MODEL.fields["_record"], kind, _MODEL)
    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            address = step.address(*(SimpleNamespace(_numba_type_=each) for each in arguments))
    except TooNarrow as narrow:
        return narrow.with_traceback(None)
    except Uncompilable as refusal:
        raise _refused(kind.owner, f"{shown(refusal.line)}Here, {refusal.problem}.") from None
    except numba.TypingError:
        if is_ours(kind.owner):
            raise
        code = kind.owner.step.__code__  # type: ignore[attr-defined]
        where = shown((code.co_filename, code.co_firstlineno, code.co_name))
        problem = "It must return a torque for each joint, and set its signals to numbers."
        raise _refused(kind.owner, where + problem) from None
    _kernels.append(step)
    return address


def _refused(owner: type, why: str) -> RigError:
    remedy = "Change that line, or remove @rig.compiled."
    return RigError(f"{owner.__name__} cannot be compiled.\n{why} {remedy}")


class CompiledStep:
    """A controller's `step` as machine code. `examples` show the types that its attributes take."""

    def __init__(
        self, examples: Sequence[Controller], record: Interface, sensors: Mapping[str, int | slice]
    ) -> None:
        wider: dict[tuple[type, str], Any] = {}
        layout = partial(layout_of, examples, spans(sensors), wider)
        while isinstance(found := _compile(kind := layout()), TooNarrow):
            wider[found.owner, found.name] = found.wider
        self.address, self._is_users = found, kind.version is not None
        self.law = Instance(kind, examples, record.model.n)
        self.model = Instance(_MODEL, [holder := SimpleNamespace(_record=record)], 0)
        self.model.load(holder)

    def load(self, controller: Controller) -> bool:
        """Take the controller's attributes. False if one is not of the type that was compiled."""
        try:
            self.law.load(controller)
        except Misfit:
            if is_ours(type(controller)):
                raise
            return False
        return True

    def store(self, controller: Controller) -> None:
        """Give the controller back its attributes, as the steps have left them."""
        self.law.store(controller)

    def failure(self) -> str:
        """The exception that the last step raised, and the user's line. Empty if it raised none."""
        address, self.law.words[-1] = int(self.law.words[-1]), 0
        if not address:
            return ""
        error = ctypes.cast(address, ctypes.py_object).value
        said = "".join(traceback.format_exception_only(error)).rstrip()
        return shown(last_line()) * self._is_users + said
