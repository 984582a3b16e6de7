"""Compiles a kernel to object code. Numba makes the LLVM IR, and llvmlite optimises and assembles it.

Numba compiles each kernel and each helper once, and alone: a helper that it calls is only a symbol to it.
Otherwise Numba would make machine code of a helper again for every function above it, and none of that is
used. The helpers are linked to a kernel here, and inlined when that is optimised.

A few things that we use are outside Numba's reference manual, so check them on each upgrade: the options
`_dbg_optnone`, `no_rewrites`, `no_cpython_wrapper` and `no_cfunc_wrapper`, `AttributeTemplate` in
`row_types.py`, and the calling convention that `entry_point.py` follows.
"""

from __future__ import annotations

import dis
import gc
import linecache
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from parquet_vec.kernels.runtime import calls, rows, simd
from parquet_vec.kernels.runtime.jit import Callee, Gil, Kernel, full_name
from parquet_vec.kernels.toolchain.checked_code import KERNEL_NAME, being_compiled, checking
from parquet_vec.kernels.toolchain.entry_point import entry_module
from parquet_vec.kernels.toolchain.loader import define_symbols
from parquet_vec.kernels.toolchain.processors import jit_target
from parquet_vec.kernels.toolchain.row_types import RowsType, RowType

_OPTIONS = {
    "error_model": "numpy",
    "debug": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,  # they are for arrays and `print`, and change no kernel's machine code
    # Numba would optimise each helper before inlining it, which takes longer and gives slower loops.
    "_dbg_optnone": True,
}
_EXPORTED_FUNCTION = re.compile(r'^define (?!internal|linkonce|private)[^@]*@"?([^"(]+)', re.MULTILINE)
_NEVER_CALLED = 1
"""The address at which Numba's own machine code, which nothing runs, is told to find a helper."""
_WHAT_COMPILES = (
    "Compiled code can use integers, rows, tables and buffers; `if`, `while` and `for` over a range or a "
    "table; and the helpers, primitives and kernels that its module imports by name."
)


class BufferType(types.Type):
    """A buffer, as two addresses. Unlike an array it has no dtype, so one signature serves every caller."""


class RegisterType(types.Type):
    """A SIMD register of unsigned lanes, by the name of its annotation."""


_TYPES = {
    "int": types.int64,
    "None": types.none,
    "GroupPlan": types.UniTuple(RegisterType("U32x8"), 2),
    **{name: BufferType(name) for name in ("Input", "Output")},
    **{name: RegisterType(name) for name in ("U8x16", "U8xN", "U32x8")},
}


@dataclass(frozen=True, eq=False)
class _Compiled:
    """A kernel's or a helper's own code, which is not optimised yet."""

    assembly: str
    symbol: str
    signature: Any
    helpers: list[_Compiled]


def object_code(function: Callable[..., Any], gil: Gil) -> bytes:
    """Compile a kernel for `jit_target()`. The object exports only its `PyMethodDef`, by its full name."""
    define_symbols()  # Numba links each function that it compiles
    with _jit_enabled(), _collector_paused():
        body = _compile(function, _parameter_types(function))
    result = _result(function, body.signature.return_type)
    context = llvm.create_context()
    with _with_helpers(body, full_name(function), context) as module, jit_target().machine() as machine:
        numbas_symbols = _undefined_symbols(module)
        entry = entry_module(full_name(function), body.symbol, _annotations(function), result, gil)
        _add_entry_point(module, context, entry, full_name(function))
        _optimise(module, machine)
        # A process that only loads the kernel lacks Numba's symbols, and LLVM aborts on a missing one.
        if numbas_symbols & _undefined_symbols(module):
            raise TypeError(f"the kernel {full_name(function)} needs Numba's run time. {_WHAT_COMPILES}")
        return machine.emit_object(module)


def _with_helpers(body: _Compiled, name: str, context: Any) -> Any:
    """Return a module of a kernel's body, and of all the helpers below it."""
    parts = [body]
    for part in parts:
        parts += [helper for helper in part.helpers if helper not in parts]
    padded_name = name.ljust(len(KERNEL_NAME))[: len(KERNEL_NAME)]
    texts = [part.assembly.replace(KERNEL_NAME, padded_name) for part in parts]
    module, *others = (llvm.parse_assembly(text, context) for text in texts)
    for other in others:
        module.link_in(other)
    return module


def _undefined_symbols(module: Any) -> set[str]:
    names = {value.name for value in (*module.functions, *module.global_variables) if value.is_declaration}
    return {name for name in names if not name.startswith(("llvm.", "Py", "parquet_vec."))}


def _add_entry_point(module: Any, context: Any, entry: Any, name: str) -> None:
    """Link the entry point into a kernel's module, and hide all symbols but the one of this name."""
    entry.triple = module.triple
    entry.data_layout = module.data_layout
    module.link_in(llvm.parse_assembly(str(entry), context))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    module.verify()


def _optimise(module: Any, machine: Any) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = False  # as in Numba, where it has caused wrong code
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)


def _result(function: Callable[..., Any], type: Any) -> str | int:
    """What a kernel returns, in the terms of `entry_module`."""
    if type == types.none:
        return "None"
    members = list(type) if isinstance(type, types.BaseTuple) else [type]
    if any(types.unliteral(member) != types.int64 for member in members):
        raise TypeError(f"the kernel {full_name(function)} must return integers or None, not {type}")
    return len(members) if isinstance(type, types.BaseTuple) else "int"


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """`NUMBA_DISABLE_JIT` is meant for the user's own functions: a kernel cannot run as Python."""
    setting = numba.config.DISABLE_JIT
    try:
        numba.config.DISABLE_JIT = 0
        yield
    finally:
        numba.config.DISABLE_JIT = setting


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes so many objects that to search them for cycles would take a twentieth of its time."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def _annotations(function: Callable[..., Any]) -> list[str]:
    return [name for parameter, name in function.__annotations__.items() if parameter != "return"]


def _parameter_types(function: Callable[..., Any]) -> tuple[Any, ...]:
    names = _annotations(function)
    if len(names) < function.__code__.co_argcount or not all(isinstance(name, str) for name in names):
        problem = "must annotate every parameter, in a module with `from __future__ import annotations`"
        raise TypeError(f"{full_name(function)} {problem}")
    try:
        return tuple(map(_type_named, names))
    except KeyError as unknown:
        raise TypeError(f"{full_name(function)} cannot take a {unknown}. {_WHAT_COMPILES}") from None


def _return_type(helper: Callable[..., Any]) -> Any:
    try:
        return _type_named(helper.__annotations__["return"])
    except KeyError:
        raise TypeError(f"{full_name(helper)} must annotate its result. {_WHAT_COMPILES}") from None


def _type_named(name: str) -> Any:
    if name.startswith("tuple["):
        return types.UniTuple(types.int64, name.count("int"))
    if name.startswith("Rows["):
        return RowsType(_type_named(name[5:-1]))
    return _TYPES[name] if name in _TYPES else RowType(rows.declared[name])


@register_model(RowsType)
@register_model(BufferType)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, type: BufferType) -> None:
        super().__init__(manager, type, [("start", types.int64), ("end", types.int64)])


@register_model(RegisterType)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: RegisterType) -> None:
        super().__init__(manager, type, simd.register_type(type.name))


make_attribute_wrapper(BufferType, "start", "start")
make_attribute_wrapper(BufferType, "end", "end")


def _compile(function: Callable[..., Any], signature: Any) -> _Compiled:
    """Compile a function for its one signature: otherwise each literal argument would make another copy.

    Numba gets a copy of the function, in whose globals each helper, primitive and kernel is an intrinsic.
    """
    if any(instruction.opname == "RAISE_VARARGS" for instruction in dis.get_instructions(function)):
        raise TypeError(f"{full_name(function)} cannot use `raise` or `assert`; return a fault instead")
    namespace = {**function.__globals__, "print": calls.print_numbers}
    helpers = []
    for name in function.__code__.co_names:
        callee = namespace.get(name)
        if isinstance(callee, Callee) and callee.returns is None:
            helpers.append(_compile_helper(callee))
        if isinstance(callee, Callee | Kernel):
            namespace[name] = _as_intrinsic(callee)
    copy = FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)
    being_compiled[0] = full_name(function)
    try:
        compiled = numba.njit(signature, **_OPTIONS)(copy)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(_explain(function, error)) from None
    (signature,) = compiled.nopython_signatures
    assembly = compiled.inspect_llvm(signature.args).replace("noinline optnone", "alwaysinline")
    (symbol,) = _EXPORTED_FUNCTION.findall(assembly)
    return _Compiled(assembly, symbol, signature, helpers)


@cache
def _compile_helper(helper: Callee) -> _Compiled:
    function = helper.function
    compiled = _compile(function, _return_type(function)(*_parameter_types(function)))
    llvm.add_symbol(compiled.symbol, _NEVER_CALLED)
    return compiled


def _explain(function: Callable[..., Any], error: Exception) -> str:
    """Say in a few lines what cannot be compiled. Numba's own message lists every overload that it tried."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    reasons = [line for line in lines if line and not line.startswith("Failed in")]
    reason = " ".join(reasons[:2]) if reasons[0].endswith(":") else reasons[0]
    file = function.__code__.co_filename
    line = getattr(getattr(error, "loc", None), "line", None) or function.__code__.co_firstlineno
    return (
        f"{full_name(function)} cannot be compiled: {reason}\n"
        f'  File "{file}", line {line}\n    {linecache.getline(file, line).strip()}\n{_WHAT_COMPILES}'
    )


@cache
def _as_intrinsic(callee: Callee | Kernel) -> Any:
    if isinstance(callee, Kernel):
        callee = calls.kernel_caller(callee)
    if callee.returns is None:
        return _helper_intrinsic(_compile_helper(callee))
    return _intrinsic(callee.function, callee.returns)


def _helper_intrinsic(helper: _Compiled) -> Any:
    returns = helper.signature.return_type
    parameters = helper.signature.args

    def lower(context: Any, builder: Any, call: Any, packed: Any) -> Any:
        return calls.call_helper(builder, helper.symbol, context.get_value_type(returns), packed)

    def operation(context: Any, *given: Any) -> Any:
        if list(map(_operand_type, given)) == list(map(_operand_type, parameters)):
            return returns(types.Tuple(parameters)), lower
        return None

    return intrinsic(operation)


def _operand_type(type: Any) -> Any:
    """A primitive takes registers, buffers, tables and rows as they are, and any other operand as a word."""
    return type if isinstance(type, RegisterType | BufferType | RowsType | RowType) else types.int64


def _intrinsic(emit: Callable[..., Any], returns: str) -> Any:
    def lower(context: Any, builder: Any, call: Any, packed: Any) -> Any:
        operands = [builder.extract_value(packed[0], index) for index in range(len(call.args[0]))]
        # What `calls.py` touches is on the stack, or is its own.
        result = emit(builder if emit.__module__ == calls.__name__ else checking(builder), *operands)
        return context.get_dummy_value() if returns == "None" else result

    def operation(context: Any, *given: Any) -> Any:
        operands = [_operand_type(type) for type in given]
        result = operands[0] if returns == "same" else _type_named(returns)
        return result(types.Tuple(operands)), lower

    return intrinsic(operation)


def _define_operator(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left(left, _operand_type(right)) if isinstance(left, RegisterType) else None

    def lower(context: Any, builder: Any, call: Any, operands: Any) -> Any:
        return emit(builder, *operands)

    type_callable(operation)(lambda context: typer)
    lower_builtin(operation, RegisterType, types.Any)(lower)


for _name, _emit in simd.OPERATORS.items():
    _define_operator(getattr(operator, _name), _emit)
