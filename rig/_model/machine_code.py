"""A traced program as a function that kernels can call. LLVM takes milliseconds over it."""

from functools import cache, partial
from typing import Any

from llvmlite import binding, ir
from numba.core.registry import cpu_target

from rig._model.sine import sine_and_cosine
from rig._model.trace import Program

_NUMBER = ir.DoubleType()
_engines: list[Any] = []  # each owns the memory that its function is in


class _Numbers:
    """The doubles that an argument points at."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Argument) -> None:
        self._builder, self._pointer = builder, pointer

    def _at(self, index: int) -> ir.Value:
        return self._builder.gep(self._pointer, [ir.IntType(64)(index)])

    def __getitem__(self, index: int) -> ir.Value:
        return self._builder.load(self._at(index))

    def __setitem__(self, index: int, value: ir.Value) -> None:
        self._builder.store(value, self._at(index))


def address_of(program: Program) -> int:
    """The function takes a pointer to each input, and then one to the results."""
    module = ir.Module()
    arguments = [_NUMBER.as_pointer()] * (program.arguments + 1)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), arguments), "program")
    builder = ir.IRBuilder(function.append_basic_block())

    both = cache(partial(sine_and_cosine, builder))
    operations = {
        "constant": lambda x: _NUMBER(float(x)),
        "add": builder.fadd,
        "subtract": builder.fsub,
        "multiply": builder.fmul,
        "divide": builder.fdiv,
        "negate": builder.fneg,
        "sin": lambda x: both(x)[0],
        "cos": lambda x: both(x)[1],
    }
    *inputs, results = (_Numbers(builder, argument) for argument in function.args)
    for place, value in program(*inputs, operations=operations).items():
        results[place] = value
    builder.ret_void()

    triple, processor, features = cpu_target.target_context.codegen().magic_tuple()
    machine = binding.Target.from_triple(triple).create_target_machine(
        processor, features, codemodel="jitdefault", jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address("program"))
