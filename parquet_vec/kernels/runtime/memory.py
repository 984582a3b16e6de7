"""Loads, stores and operations on 64-bit words. No address need be aligned, and none is checked.

A load takes an address and, optionally, an index in units of its own width. A store takes an address, such an
index and the value. Words are little-endian.

Unsigned operations are primitives here, because Numba makes a `float64` of any variable that is ever both
`uint64` and `int64`.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive

Address: TypeAlias = int
"""A column of a table that holds an address. It keeps nothing alive."""

PADDING = 64
"""How many readable bytes follow every page and scratch array, so that a wide load may pass their end.

A *padded* buffer is one that has such spare bytes after its contents.
"""

_ALL_BYTES = memoryview((ctypes.c_ubyte * (1 << 62)).from_address(1)).cast("B")


def bytes_at(start: int, end: int) -> memoryview:
    """Return to Python the bytes between two addresses that a kernel has given. They keep nothing alive."""
    return _ALL_BYTES[start - 1 : end - 1]


BYTE = ir.IntType(8)
WORD = ir.IntType(64)
FLAG = ir.IntType(1)


def pointer(builder: Any, type: Any, address: Any, index: Any = None) -> Any:
    """Emit a pointer to element `index` of an array of `type` at `address`."""
    start = builder.inttoptr(address, type.as_pointer())
    return start if index is None else builder.gep(start, [index])


def call(builder: Any, name: str, returns: Any, *operands: Any) -> Any:
    """Emit a call of a function by its name, such as one of LLVM's or CPython's."""
    type = ir.FunctionType(returns, [operand.type for operand in operands])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, type, name), operands)


def disguised(builder: Any, word: Any) -> Any:
    """Emit a copy of a word that the optimizer cannot trace back to the original."""
    return builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [word], side_effect=True)


def ends(builder: Any, start: Any, size: Any) -> Any:
    """Emit a buffer or a table of `size` bytes, which is the pair of its start and end addresses."""
    pair = ir.Constant(ir.LiteralStructType([WORD, WORD]), ir.Undefined)
    return builder.insert_value(builder.insert_value(pair, start, 0), builder.add(start, size), 1)


buffer_at = primitive("Output")(ends)
"""The operation that makes a buffer, to pass to another kernel, from an address and a size."""


def _load(bits: int, signed: bool) -> Any:
    def load(builder: Any, address: Any, index: Any = None) -> Any:
        value = builder.load(pointer(builder, ir.IntType(bits), address, index), align=1)
        return builder.sext(value, WORD) if signed else builder.zext(value, WORD)

    return primitive("int")(load)


def _store(bits: int) -> Any:
    def store(builder: Any, address: Any, index: Any, value: Any) -> None:
        type = ir.IntType(bits)
        builder.store(builder.trunc(value, type), pointer(builder, type, address, index), align=1)

    return primitive("None")(store)


load_u8 = _load(8, False)
load_u32 = _load(32, False)
load_i32 = _load(32, True)
load_i64 = _load(64, True)
load_u16 = _load(16, False)
store_u8 = _store(8)
store_i32 = _store(32)
store_i64 = _store(64)


@primitive("int")
def load_u32_past(builder: Any, address: Any, size: Any) -> Any:
    """Return `load_u32(address + size)`. The load does the adding, so it starts as soon as `size` is known.

    That matters in a walk over length-prefixed values, where each load waits for the one before.
    """
    # Without the disguise, LLVM would reuse the sum that the caller has made.
    first_byte = pointer(builder, BYTE, disguised(builder, address), size)
    return builder.zext(builder.load(builder.bitcast(first_byte, ir.IntType(32).as_pointer()), align=1), WORD)


@primitive("None")
def copy_bytes(builder: Any, target: Any, source: Any, size: Any) -> None:
    """Copy exactly `size` bytes; the ranges may overlap."""
    ends = pointer(builder, BYTE, target), pointer(builder, BYTE, source)
    call(builder, "llvm.memmove.p0.p0.i64", ir.VoidType(), *ends, size, FLAG(0))


@primitive("None")
def fill_bytes(builder: Any, target: Any, byte: Any, size: Any) -> None:
    """Set exactly `size` bytes to the low eight bits of `byte`."""
    start = pointer(builder, BYTE, target)
    call(builder, "llvm.memset.p0.i64", ir.VoidType(), start, builder.trunc(byte, BYTE), size, FLAG(0))


@primitive("None")
def prefetch(builder: Any, address: Any) -> None:
    """Start to bring an address into the cache. It need not be valid."""
    for_reading, keep_close, as_data = map(ir.IntType(32), (0, 3, 1))
    call(
        builder,
        "llvm.prefetch.p0",
        ir.VoidType(),
        pointer(builder, BYTE, address),
        for_reading,
        keep_close,
        as_data,
    )


@primitive("int")
def shift_right_unsigned(builder: Any, word: Any, bits: Any) -> Any:
    """Return a word shifted right by at most 63 bits, with zeros shifted in."""
    return builder.lshr(word, bits)


@primitive("int")
def divide_unsigned(builder: Any, word: Any, divisor: Any) -> Any:
    """Return `word // divisor` if neither is negative. This saves the steps that `//` takes for signs."""
    return builder.udiv(word, divisor)


@primitive("int")
def low_bits(builder: Any, word: Any, count: Any) -> Any:
    """Return the lowest `count` bits of a word, for a count of at most 63."""
    return builder.and_(word, builder.not_(builder.shl(WORD(-1), count)))


@primitive("int")
def count_ones(builder: Any, word: Any) -> Any:
    """Return the number of set bits in a word."""
    return builder.ctpop(word)


@primitive("int")
def lowest_one(builder: Any, word: Any) -> Any:
    """Return the position of a word's lowest set bit, or 64 if the word is zero."""
    return builder.cttz(word, FLAG(0))


@primitive("int")
def bit_length(builder: Any, word: Any) -> Any:
    """Return how many bits a word needs, if it is not negative."""
    return builder.sub(WORD(64), builder.ctlz(word, FLAG(0)))


@primitive("int")
def swap_bytes(builder: Any, word: Any) -> Any:
    """Return a word with its eight bytes in reverse order."""
    return builder.bswap(word)


@primitive("int")
def least(builder: Any, one: Any, other: Any) -> Any:
    """Return the lesser of two signed words. Python's `min` is slow to compile."""
    return call(builder, "llvm.smin.i64", WORD, one, other)


@primitive("int")
def greatest(builder: Any, one: Any, other: Any) -> Any:
    """Return the greater of two signed words. Python's `max` is slow to compile."""
    return call(builder, "llvm.smax.i64", WORD, one, other)


@primitive("int")
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` if `condition` is not zero, or else `if_false`, without a branch."""
    chosen = builder.select(builder.icmp_unsigned("!=", condition, WORD(0)), if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@primitive("int")
def multiply_and_fold(builder: Any, one: Any, other: Any) -> Any:
    """Return the exclusive or of the two halves of the unsigned 128-bit product of two words."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(one, wide), builder.zext(other, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), WORD)


@primitive("int")
def read_at(builder: Any, function: Any, descriptor: Any, target: Any, size: Any, offset: Any) -> Any:
    """Call the system's `pread`, whose address is `function`. Return the number of bytes read, or -1."""
    operands = [builder.trunc(descriptor, ir.IntType(32)), target, size, offset]
    type = ir.FunctionType(WORD, [operand.type for operand in operands])
    return builder.call(builder.inttoptr(function, type.as_pointer()), operands)


def constant_table(build: Callable[[], bytes]) -> Any:
    """Make an operation that gives the address of a constant table, whose bytes `build` returns.

    Call the operation outside loops, since LLVM cannot move it out of one.
    """

    def address(builder: Any) -> Any:
        contents = bytearray(build())
        type = ir.ArrayType(BYTE, len(contents))
        table = ir.GlobalVariable(builder.module, type, builder.module.get_unique_name(build.__name__))
        table.initializer = type(contents)
        table.global_constant = True
        table.linkage = "private"
        table.align = 16
        return disguised(builder, builder.ptrtoint(table, WORD))  # or LLVM builds it anew in every iteration

    return primitive("int")(address)
