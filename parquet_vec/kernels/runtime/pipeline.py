"""The few compiler passes that kernels need. Numba's usual ones take much longer, for the same code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, Flags, compile_extra
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import make_concrete_template

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Typing:
    """Numba's typing, which searches the overloads of an operator only once. Constants are plain numbers."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        return _signature_of(function, *map(types.unliteral, arguments), **dict(keywords))


@cache
def _signature_of(function: Any, *arguments: Any) -> Any:
    return cpu_target.typing_context.resolve_function_type(function, arguments, {})


class _HelperLibrary(JITCodeLibrary):
    """It is optimised, and made into machine code, only as part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(CompilerBase):
    """From a kernel's bytecode to machine code."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.typingctx = _Typing()

    def define_pipelines(self) -> list[PassManager]:
        """The passes, as Numba takes them."""
        manager = PassManager("kernel")
        for step in _PASSES:
            manager.add_pass(step, step.name())
        manager.finalize()
        return [manager]


def inlined_function(function: Callable[..., Any], parameters: Any, options: Mapping[str, Any]) -> Any:
    """Lower a function to LLVM IR, and return its type, by which compiled code calls it."""
    typing, target = cpu_target.typing_context, cpu_target.target_context
    flags = cpu_target.options.parse_as_flags(Flags(), {**options, "nopython": True, "forceinline": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _HelperLibrary(target.codegen(), function.__name__)
    lowered = compile_extra(
        typing, target, function, parameters, None, flags, {}, library, pipeline_class=KernelCompiler
    )
    target.insert_user_function(function, lowered.fndesc, [library])
    return types.Function(make_concrete_template(function.__name__, function, [lowered.signature]))
