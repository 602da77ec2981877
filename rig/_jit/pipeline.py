"""numba's compiler, changed to make kernels in a third of the time."""

import gc
import logging
from functools import cache
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, codegen, compiler, event

from rig._jit.store import is_ours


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
KERNEL = {"pipeline_class": _compiler_into(_Whole), "no_cfunc_wrapper": False}


class Notice(event.Listener):
    """Says once why the first run waits."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and is_ours(event.data["dispatcher"].py_func):
            self.said = True
            logging.getLogger("rig").warning(
                "Compiling for this machine. It takes about half a minute, the first time only."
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


event.register("numba:compile", Notice())
event.register("numba:compile", _NoCollection())
