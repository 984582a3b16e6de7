"""Compiles kernels: Numba's options, and the types that kernels add to it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import NativeValue, lower_builtin, make_attribute_wrapper, models, register_model, unbox

from parquet_vec.kernels.runtime import rows, simd
from parquet_vec.kernels.runtime.cache import KernelCache, announcing_slow_compiles
from parquet_vec.kernels.runtime.pipeline import KernelCompiler, inlined_function
from parquet_vec.kernels.runtime.row_types import RowsType, RowType
from parquet_vec.system.platform import at_fork

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_dispatchers: list[Any] = []  # machine code lives as long as its dispatcher

# A child forked in mid-compile would inherit a lock that nobody releases.
at_fork(
    before=global_compiler_lock._lock.acquire,
    after_in_parent=global_compiler_lock._lock.release,
    after_in_child=global_compiler_lock._lock.release,
)


class BufferType(types.Type):
    """A buffer, as two addresses. Unlike an array it has no dtype, so one signature serves every caller."""

    def __init__(self, writable: bool) -> None:
        self.writable = writable
        super().__init__("Output" if writable else "Input")


class RegisterType(types.Type):
    """A SIMD register of unsigned lanes, by the name of its annotation."""


_TYPES = {
    "int": types.int64,
    "None": types.none,
    "GroupPlan": types.UniTuple(RegisterType("U32x8"), 2),
    **{type.name: type for type in (BufferType(False), BufferType(True))},
    **{name: RegisterType(name) for name in ("U8x16", "U8xN", "U32x8")},
}


def _type_named(name: str) -> Any:
    if name.startswith("Rows["):
        return RowsType(_type_named(name[5:-1]))
    return _TYPES[name] if name in _TYPES else RowType(name, rows.declared[name].names)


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


@unbox(RowsType)
@unbox(BufferType)
def _unbox_buffer(type: BufferType, value: Any, c: Any) -> NativeValue:
    builder, word = c.builder, ir.IntType(64)
    # Py_buffer is ten words; the first is the address and the third the length.
    view = cgutils.alloca_once(builder, ir.ArrayType(word, 10), zfill=True)
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    operands = [value, builder.bitcast(view, cgutils.voidptr_t), cgutils.int32_t(int(type.writable))]
    get_buffer = ir.FunctionType(cgutils.int32_t, [operand.type for operand in operands])
    release = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
    with builder.if_then(builder.icmp_unsigned("!=", value, c.pyapi.borrow_none())):
        function = cgutils.get_or_insert_function(builder.module, get_buffer, "PyObject_GetBuffer")
        builder.store(cgutils.is_not_null(builder, builder.call(function, operands)), failed)
    buffer = cgutils.create_struct_proxy(type)(c.context, builder)
    buffer.start = builder.load(cgutils.gep_inbounds(builder, view, 0, 0))
    buffer.end = builder.add(buffer.start, builder.load(cgutils.gep_inbounds(builder, view, 0, 2)))

    def cleanup() -> None:
        builder.call(
            cgutils.get_or_insert_function(builder.module, release, "PyBuffer_Release"), operands[1:2]
        )

    return NativeValue(buffer._getvalue(), is_error=builder.load(failed), cleanup=cleanup)


def _parameters(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(
        _type_named(name) for parameter, name in function.__annotations__.items() if parameter != "return"
    )


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """`NUMBA_DISABLE_JIT` is meant for the user's own functions: a kernel cannot run as Python."""
    setting = config.DISABLE_JIT
    try:
        config.DISABLE_JIT = 0
        yield
    finally:
        config.DISABLE_JIT = setting


def entry_point(function: Callable[..., Any], releases_gil: bool) -> Callable[..., Any]:
    """Compile a kernel, or load it from the disk cache."""
    with global_compiler_lock, _jit_enabled(), announcing_slow_compiles():
        dispatcher = numba.njit(nogil=releases_gil, pipeline_class=KernelCompiler, **_OPTIONS)(function)
        dispatcher._cache = KernelCache.open(function)
        _dispatchers.append(dispatcher)
        return dispatcher.compile(_parameters(function))


def helper_type(function: Callable[..., Any]) -> Any:
    """Compile a helper, for its one signature: otherwise each literal argument would make another."""
    return inlined_function(function, _parameters(function), _OPTIONS)


def _template(name: Any, returns: str, applies: Callable[[Any], bool]) -> type:
    class Template(AbstractTemplate):
        key = name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if not applies(arguments):
                return None
            operands = [type if isinstance(type, RegisterType) else types.int64 for type in arguments]
            return signature(operands[0] if returns == "same" else _type_named(returns), *operands)

    return Template


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, call: Any, operands: Any) -> Any:
        result = emit(builder, *operands)
        return context.get_dummy_value() if call.return_type == types.none else result

    return lower


def primitive_type(emit: Callable[..., Any], returns: str) -> Any:
    """Teach Numba an operation that is written as LLVM IR."""
    lower_builtin(emit, types.VarArg(types.Any))(_lowering(emit))
    return types.Function(_template(emit, returns, lambda arguments: True))


for _name, _emit in simd.OPERATORS.items():
    _operator = getattr(operator, _name)
    infer_global(_operator)(_template(_operator, "same", lambda given: isinstance(given[0], RegisterType)))
    lower_builtin(_operator, RegisterType, types.Any)(_lowering(_emit))
