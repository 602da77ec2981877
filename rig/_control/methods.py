"""An object's methods in compiled code, with the plain functions and constants that they name."""

import ast
import enum
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import imputils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, overload

from rig._control.instance import InstanceType, type_of
from rig._control.users_compiler import UsersCompiler
from rig._jit import LAW_OPTIONS
from rig._jit.pipeline import PART
from rig._jit.store import is_ours, names_in

_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_NOT_DYNAMIC = ("hasattr", "getattr", "setattr")  # numba would answer them once, and for good


def is_users(value: Any, beside: Any) -> bool:
    """Whether a function, class or module is of the user's writing, as `beside` is."""
    name = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
    if is_ours(value) or (package := name.partition(".")[0]) in ("rig", "builtins"):
        return False
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    library = package in sys.builtin_module_names or file.startswith(_LIBRARIES)
    return not library or package == beside.__module__.partition(".")[0]


def _function_of(member: Any) -> Any:
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    return function if isinstance(function, FunctionType) else None


def _named(function: FunctionType) -> dict[str, Any]:
    """The globals that a function uses, and the variables of the functions around it."""
    code, space = function.__code__, function.__globals__
    found = {name: space[name] for name in names_in(code) if name in space}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if name != "__class__" and cell != CellType():
            found[name] = cell.cell_contents
    return found


def _members(holder: Any, function: FunctionType) -> dict[str, Any] | None:
    """What a function takes from a user's module or class, as in `filters.smooth(x)`."""
    special = (enum.Enum, BaseException, tuple)  # which numba knows
    plain = isinstance(holder, type) and not issubclass(holder, special)
    if not (plain or isinstance(holder, ModuleType)) or not is_users(holder, function):
        return None
    names = names_in(function.__code__)
    return {name: getattr(holder, name) for name in names if hasattr(holder, name)}


def _drawn_on(function: FunctionType) -> Iterator[Any]:
    for value in _named(function).values():
        members = _members(value, function)
        yield from [value] if members is None else members.values()


def reachable(owners: list[type], root: str) -> list[FunctionType]:
    """The method `root` of these classes, and every method or user's function that it may call."""
    found: dict[FunctionType, None] = {}
    names, waiting = set(), [root]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            names.add(item)
            members = (vars(base).get(item) for owner in owners for base in owner.__mro__)
            waiting += filter(None, map(_function_of, members))
        elif item not in found:
            found[item] = None
            waiting += sorted(set(names_in(item.__code__)) - names)
            called = (x for x in _drawn_on(item) if isinstance(x, FunctionType))
            waiting += [] if is_ours(item) else [x for x in called if is_users(x, item)]
    return list(found)


def version_of(functions: list[FunctionType]) -> Any:
    """It changes if one of these is redefined, or a constant that would be compiled into it."""
    theirs = [function for function in functions if not is_ours(function)]
    values = (value for function in theirs for value in _drawn_on(function))
    constants = (np.asarray(x, object).tolist() for x in values if type_of(x) is not None)
    return (*theirs, repr(list(constants))) if theirs else None


_dispatchers: dict[tuple[FunctionType, Any], Any] = {}


def compiled_function(function: Any, version: Any) -> Any:
    """A user's function has its indices checked, and the plain functions that it calls compiled."""
    key = function, None if is_ours(function) else version
    if key in _dispatchers:
        return _dispatchers[key]
    if is_ours(function):
        _dispatchers[key] = numba.njit(function, forceinline=True, **LAW_OPTIONS, **PART)
        return _dispatchers[key]
    code, named = _without_super(function)
    space = dict(function.__globals__) | {name: object() for name in _NOT_DYNAMIC}
    # numba mistakes keyword-only parameters.
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    cells = {name: CellType() for name in code.co_freevars}
    copy = FunctionType(code, space, None, defaults, tuple(cells.values()))
    options = LAW_OPTIONS | PART | {"pipeline_class": UsersCompiler}
    _dispatchers[key] = numba.njit(copy, boundscheck=True, **options)
    for name, value in (_named(function) | named).items():
        space[name] = _translated(value, function, version)
        if name in cells:
            cells[name].cell_contents = space[name]
    return _dispatchers[key]


def _translated(value: Any, function: FunctionType, version: Any) -> Any:
    if isinstance(value, FunctionType) and (is_users(value, function) or "." in value.__qualname__):
        return compiled_function(value, version)
    if (members := _members(value, function)) is not None:
        module = ModuleType(value.__name__)
        inner = {k: x for k, x in members.items() if not isinstance(x, ModuleType | type)}
        vars(module).update(
            members | {k: _translated(x, function, version) for k, x in inner.items()}
        )
        return module
    return np.array(value) if isinstance(value, list) and type_of(value) is not None else value


def _without_super(function: FunctionType) -> tuple[CodeType, dict[str, Any]]:
    """Its code with `super().f(x)` as a plain call of that method, and the names of those."""
    code, named = function.__code__, {}
    if "super" not in code.co_names or "__class__" not in code.co_freevars:
        return code, {}
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):  # typed at a prompt
        return code, {}
    owner = (function.__closure__ or ())[code.co_freevars.index("__class__")].cell_contents
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super"), []), name)):
                named[f"super {name}"] = getattr(super(owner, owner), name)
                node.func = ast.Name(f"super {name}", ast.Load())
                node.args.insert(0, ast.Name(code.co_varnames[0], ast.Load()))
    tree = ast.increment_lineno(ast.fix_missing_locations(tree), code.co_firstlineno - 1)
    made = compile(tree, code.co_filename, "exec").co_consts
    return next(x for x in made if isinstance(x, CodeType) and x.co_name == code.co_name), named


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = InstanceType

    def generic_resolve(self, instance: InstanceType, name: str) -> Any:
        if name.startswith("some "):
            kind = self.generic_resolve(instance, name.removeprefix("some "))
            return kind.type if isinstance(kind, types.Optional) else kind
        if name in instance.fields:
            return instance.fields[name]
        member = inspect.getattr_static(instance.owner, name.removeprefix("get "), None)
        if isinstance(member, property) and not name.startswith("get "):
            called = types.BoundFunction(_method(name), instance)
            return called.get_call_type(self.context, (), {}).return_type
        if _function_of(member):
            return types.BoundFunction(_method(name.removeprefix("get ")), instance)
        raise numba.TypingError(
            f"{instance.owner.__name__} has no '{name}' that compiled code can use. It can use "
            "numbers, text, arrays and objects of your own classes, once `start` has set them"
        )


@cache
def _method(name: str) -> type:
    """How a call of the method of this name is typed and made."""

    def function(instance: InstanceType) -> tuple[Any, int]:
        """And 1 if it is static, and so skips the first argument."""
        member = inspect.getattr_static(instance.owner, name)
        compiled = compiled_function(_function_of(member), instance.version)
        return types.Dispatcher(compiled), int(isinstance(member, staticmethod))

    class Method(templates.AbstractTemplate):
        key = (InstanceType, name)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            called, skipped = function(self.this)
            given = (self.this, *arguments)[skipped:]
            signature = called.get_call_type(self.context, given, keywords)
            return signature.replace(recvr=self.this) if skipped else signature.as_method()

    @lower_builtin((InstanceType, name), InstanceType, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        called, skipped = function(signature.args[0])
        call = context.get_function(called, signature.return_type(*signature.args[skipped:]))
        context.add_linking_libs(getattr(call, "libs", ()))
        result = call(builder, values[skipped:])
        return imputils.impl_ret_new_ref(context, builder, signature.return_type, result)

    return Method


@overload(np.clip, strict=False)
def _clip_a_number(a: Any, a_min: Any, a_max: Any) -> Callable[..., Any] | None:
    """numba clips only arrays."""
    if not isinstance(a, types.Number):
        return None
    if a_min == types.none:
        return lambda a, a_min, a_max: np.minimum(a, a_max)
    if a_max == types.none:
        return lambda a, a_min, a_max: np.maximum(a, a_min)
    return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)
