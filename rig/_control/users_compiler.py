"""numba's compiler, as a user's own functions need it.

Their machine code notes each line that it reaches, so that an exception can name it, and gives up
on a loop that does not end. What cannot be compiled is refused in a few words, at the user's line.
"""

import dis
import re
import traceback
from typing import Any

import numpy as np
from numba.core import (
    analysis,
    cgutils,
    compiler,
    errors,
    ir,
    ir_utils,
    lowering,
    typed_passes,
    types,
    untyped_passes,
)
from numba.core.compiler_machinery import FunctionPass, register_pass

from rig._control import instance
from rig._control.instance import InstanceType, holding
from rig._errors import RigError
from rig._jit.pipeline import PART

MOST_PASSES = 10_000_000  # round the loops of one call
Line = tuple[str, int, str]  # a file, a line's number and a function

_lines: dict[Line, int] = {}
_reached = np.zeros(1, np.int64)  # the last of them

_PREAMBLES = ("Failed in", "- Resolution failure")
_PLAIN_WORDS = {
    r"(the rig has no sensor [^\n]*?)\.?\n": r"\1",
    r"Untyped global name '(\w+)'": r"\1 is not available in compiled code",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"\2.\1 is not available",
    r"Unknown attribute '(append|extend|pop|insert)' of type array": (
        "a list that is kept between steps cannot change its length. Use an array of a fixed size"
    ),
    r"Unknown attribute '(\w+)' of type ([A-Z]?\w+)": r"this \2 has no '\1'",
    r"Use of unsupported NumPy function '([\w.]+)'": r"\1 is not available",
    r"Can't unify return type": "it returns values of two types, such as a number and an array",
    r"Cannot unify (.+?) and (.+?) for '([A-Za-z_]\w*)": (
        r"\3 is given values of two types, \1 and \2. Use another name for one of them"
    ),
    r"No implementation of function Function\(<.*?(?:function|class|ufunc) '?([\w.]+).*?"
    r">>> .*?(\(.*?\))\n": r"\1 is not available for arguments of the types \2",
    r"unsupported opcode|Unsupported bytecode|format spec": "numba lacks this part of Python",
}


class Uncompilable(RigError):
    def __init__(self, line: Line, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem


class TooNarrow(Exception):
    """An attribute is given a value that its type does not hold, and `wider` does."""

    def __init__(self, owner: type, name: str, wider: Any) -> None:
        self.owner, self.name, self.wider = owner, name, wider


def shown(line: Line) -> str:
    """As a traceback shows it."""
    return "".join(traceback.format_list([(*line, None)]))


def last_line() -> Line:
    """Where a user's compiled code last was."""
    return list(_lines)[_reached[0]]


def _as_attribute(kind: Any) -> Any:
    """The type that `instance.type_of` would give to a value of this type."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.Integer | types.Float):
        return types.int64 if isinstance(kind, types.Integer) else types.float64
    if isinstance(kind, types.Array | types.List):
        return types.Array(_as_attribute(kind.dtype), getattr(kind, "ndim", 1), "C")
    if isinstance(kind, types.BaseAnonymousTuple) and len(kind):
        items = [_as_attribute(item) for item in kind]
        if all(item in instance.NUMBERS for item in items):
            return types.UniTuple(max(items, key=instance.NUMBERS.index), len(items))
    return kind


class _Lower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        heads = analysis.compute_cfg_from_blocks(self.blocks).loops()
        self._loop_tests = {id(self.blocks[label].terminator) for label in heads}
        self._passes = cgutils.alloca_once_value(self.builder, cgutils.intp_t(0))

    def lower_inst(self, inst: Any) -> None:
        here = (inst.loc.filename, inst.loc.line, self.func_ir.func_id.func_name)
        if not isinstance(inst, ir.Del):
            word = cgutils.intp_t(_reached.ctypes.data).inttoptr(cgutils.intp_t.as_pointer())
            self.builder.store(cgutils.intp_t(_lines.setdefault(here, len(_lines))), word)
        if id(inst) in self._loop_tests:
            self._count_pass()
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            target, given = self.typeof(inst.target.name), self.typeof(inst.value.name)
            items = [getattr(kind, "dtype", kind) for kind in (target, given)]
            if isinstance(items[0], types.Integer) and isinstance(items[1], types.Float):
                problem = "this holds whole numbers, and is given a float. Start it with 0.0, not 0"
                raise Uncompilable(here, problem)
        if isinstance(inst, ir.SetAttr) and isinstance(self.typeof(inst.target.name), InstanceType):
            self._set_attribute(inst, here)
        else:
            super().lower_inst(inst)

    def _count_pass(self) -> None:
        builder = self.builder
        passes = builder.add(builder.load(self._passes), cgutils.intp_t(1))
        builder.store(passes, self._passes)
        endless = builder.icmp_signed(">", passes, cgutils.intp_t(MOST_PASSES))
        with builder.if_then(endless, likely=False):
            problem = f"this loop had not ended after {MOST_PASSES:,} passes"
            self.call_conv.return_user_exc(builder, RuntimeError, (problem,))

    def _set_attribute(self, inst: Any, here: Line) -> None:
        """numba would cast the value to the attribute's type, and so cut a float short."""
        target, given = self.typeof(inst.target.name), self.typeof(inst.value.name)
        kind, found = target.fields.get(inst.attr), _as_attribute(given)
        if kind is None or isinstance(kind, InstanceType):
            raise Uncompilable(here, f"self.{inst.attr} cannot be replaced in compiled code")
        if kind == types.Optional(types.boolean) and holding(kind, found) is None:
            kind = types.none  # nothing but None had been seen in it
        if (wider := holding(kind, found)) is None:
            raise Uncompilable(here, f"self.{inst.attr} holds {kind}, and is given {found}")
        if wider != target.fields[inst.attr]:
            raise TooNarrow(target.owner, inst.attr, wider)
        values = self.loadvar(inst.target.name), self.loadvar(inst.value.name)
        instance.write(self.context, self.builder, types.void(target, given), values, inst.attr)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "lowering_of_a_users_function"
    lowering_class = _Lower


@register_pass(mutates_CFG=False, analysis_only=False)
class _NotNone(FunctionPass):
    """numba's NumPy refuses a value that could be None, even after a test of it.

    So `self.x` is read as `some x` there, which raises if it is None.
    """

    _name = "attributes_given_to_numpy_are_not_none"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def source(variable: Any) -> Any:
            return ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)

        for call in (
            x for block in state.func_ir.blocks.values() for x in block.find_exprs("call")
        ):
            _, home = ir_utils.guard(ir_utils.find_callname, state.func_ir, call) or ("", "")
            for given in map(source, call.args if str(home).startswith(("numpy", "math")) else ()):
                if getattr(given, "op", "") == "getattr" and given.value.name == "self":
                    given.attr = f"some {given.attr.removeprefix('some ')}"
        return True


_PartCompiler: Any = PART["pipeline_class"]


class UsersCompiler(_PartCompiler):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, text)
            for step, text in pipeline.passes
        ]
        pipeline.add_pass_after(_NotNone, untyped_passes.IRProcessing)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        try:
            return super().compile_extra(function)
        except (errors.ForceLiteralArg, Uncompilable, TooNarrow):
            raise
        except Exception as error:  # numba's own are of many kinds
            raise _refusal(function.__code__, error) from None


def _refusal(code: Any, error: Exception) -> Uncompilable:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    own = {line for *_, line in code.co_lines()}
    named = re.findall(rf'{re.escape(code.co_filename)}(?:", line | \()(\d+)', text)
    line = next((int(number) for number in named if int(number) in own), code.co_firstlineno)
    if untyped := re.search(r"Untyped global name '(\w+)'", text):  # it may name the def's line
        uses = (x.positions for x in dis.get_instructions(code) if x.argval == untyped[1])
        line = next((use.lineno for use in uses if use and use.lineno), line)
    said = (x.strip() for x in text.splitlines() if x.strip() and not x.startswith(_PREAMBLES))
    problem = next(said, type(error).__name__)[:200].rstrip(".")
    for pattern, words in _PLAIN_WORDS.items():
        if match := re.search(pattern, text, re.DOTALL):
            problem = match.expand(words)
            break
    problem = problem.replace("CompiledState", "State").replace("CompiledModel", "Model")
    problem = re.sub(r"array\((\w+), (\d)d, \w\)", r"\2-d array of \1", problem)
    return Uncompilable((code.co_filename, line, code.co_name), problem)
