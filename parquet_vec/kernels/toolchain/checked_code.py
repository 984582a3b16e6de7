"""Emits the checks of the checked mode, which `runtime/checks.py` describes."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.calls import (
    emit_python_call,
    new_function,
    python_object,
    stack_words,
    text_address,
    word_at,
)
from parquet_vec.kernels.runtime.checks import IS_CHECKED, LINE_BITS, LINES
from parquet_vec.kernels.runtime.memory import FLAG, WORD, pointer

KERNEL_NAME = "?" * 120
"""A helper is compiled once for all kernels, so the compiler puts each kernel's name in the place of this."""
_STACK_BYTES = 256 << 10
being_compiled = [""]
"""The name of the kernel or helper whose code is being emitted."""


def _known_test(module: Any) -> Any:
    """Return a function of an address and a size, which is true if those bytes are sure to be allowed."""
    if found := module.globals.get("is_known"):
        return found
    builder = new_function(module, "is_known", FLAG, [WORD, WORD])
    address, size = builder.function.args
    line = builder.and_(builder.lshr(address, WORD(LINE_BITS)), WORD(LINES - 1))
    row = builder.zext(
        builder.load(pointer(builder, ir.IntType(32), python_object(builder, "lines"), line)), WORD
    )
    bounds = builder.add(python_object(builder, "bounds"), builder.mul(row, WORD(16)))
    is_in_buffer = builder.and_(
        builder.icmp_signed("<=", word_at(builder, bounds, 0), address),
        builder.icmp_signed("<=", address, builder.sub(word_at(builder, bounds, 1), size)),
    )
    # The frames of the callers lie just above this one.
    is_on_stack = builder.icmp_unsigned(
        "<", builder.sub(address, stack_words(builder, 1)), WORD(_STACK_BYTES)
    )
    is_allowed = builder.and_(builder.or_(is_in_buffer, is_on_stack), builder.icmp_signed(">", size, WORD(0)))
    builder.ret(builder.or_(is_allowed, builder.icmp_signed("==", size, WORD(0))))
    return builder.function


def _ask_unless(builder: Any, is_fine: Any, name: str, *numbers: Any) -> None:
    """Emit a call of a function of `runtime/checks.py`, unless a condition holds."""
    with builder.if_then(builder.not_(is_fine), likely=False):
        names = text_address(builder, KERNEL_NAME), text_address(builder, being_compiled[0])
        emit_python_call(builder, python_object(builder, name), "ssLL", *names, *numbers)


def _size_of(type: Any) -> int:
    if isinstance(type, ir.VectorType | ir.ArrayType):
        return type.count * _size_of(type.element)
    return type.width // 8 if isinstance(type, ir.IntType) else 8


class _CheckingBuilder:
    """Stands in for an `IRBuilder`, and emits a check before each access to memory."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._builder, name)

    def _check(self, target: Any, size: Any, unless_known: str = "check_access") -> None:
        builder = self._builder
        address = builder.ptrtoint(target, WORD)
        is_known = builder.call(_known_test(builder.module), [address, size])
        _ask_unless(builder, is_known, unless_known, address, size)

    def load(self, source: Any, **options: Any) -> Any:
        if not isinstance(source, ir.AllocaInstr):
            self._check(source, WORD(_size_of(source.type.pointee)))
        return self._builder.load(source, **options)

    def store(self, value: Any, target: Any, **options: Any) -> Any:
        if not isinstance(target, ir.AllocaInstr):
            self._check(target, WORD(_size_of(value.type)))
        return self._builder.store(value, target, **options)

    def call(self, function: Any, operands: Any, **options: Any) -> Any:
        name = getattr(function, "name", "")
        if name.startswith(("llvm.memmove", "llvm.memset")):
            self._check(operands[0], operands[2])
        if name.startswith("llvm.memmove"):
            self._check(operands[1], operands[2])
        return self._builder.call(function, operands, **options)

    def ptrtoint(self, value: Any, type: Any) -> Any:
        if isinstance(value, ir.GlobalVariable) and value.global_constant:
            self._check(value, WORD(_size_of(value.value_type)), "add_constant")
        return self._builder.ptrtoint(value, type)


def checking(builder: Any) -> Any:
    """Return the builder with which to emit an operation that may touch memory."""
    return _CheckingBuilder(builder) if IS_CHECKED else builder


def check_row(builder: Any, row: Any, size: Any) -> None:
    """Emit a check that a table of `size` rows has this one."""
    _ask_unless(builder, builder.icmp_unsigned("<", row, size), "refuse_row", row, size)
