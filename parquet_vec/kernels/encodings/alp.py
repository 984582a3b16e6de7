"""ALP: floats as integers that are scaled by powers of ten. All numbers are little-endian.

page   := u8(mode) u8(integer encoding) u8(log2 of the values in a vector) i32(count) u32(offset)* vector*
vector := u8(exponent) u8(factor) u16(exceptions) integer(frame) u8(bit width) <bit-packed deltas>
          u16(position of an exception)* float(exception)*

The integers are as wide as the floats. A value is `(frame + delta) * 10**factor * 10**-exponent`, unless an
exception replaces it. The offsets of the vectors count from the end of the page's header.
"""

from __future__ import annotations

import struct
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.encodings.bit_packing import fits_lanes, group_plan, read_wide_bits, unpack_group
from parquet_vec.kernels.runtime.faults import BAD_ALP, BAD_WIDTH, NEWER_ALP, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import helper, kernel, primitive
from parquet_vec.kernels.runtime.memory import (
    choose,
    constant_table,
    greatest,
    least,
    load_i32,
    load_i64,
    load_u8,
    load_u16,
    load_u32,
    pointer,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import splat
from parquet_vec.kernels.tables import ALP, Page, report

_PAGE_HEADER_BYTES = 7
_MOST_FLOAT_EXPONENT, _MOST_DOUBLE_EXPONENT = 10, 18


@constant_table
def _powers_of_ten() -> bytes:
    """Return the powers of ten from -18 to 18 as floats, and then as doubles, in a word each.

    They are parsed from literals, since the format asks for correct rounding and `pow` does not promise it.
    """
    exponents = range(-_MOST_DOUBLE_EXPONENT, _MOST_DOUBLE_EXPONENT + 1)
    powers = [float(f"1e{exponent}") for exponent in exponents]
    return b"".join(struct.pack(layout, power) for layout in ("<f4x", "<d") for power in powers)


@helper
def _power_of_ten(exponent: int, width: int) -> int:
    """Return the bits of `10**exponent` as a float of `width` bytes."""
    first = choose(width == 4, 0, 2 * _MOST_DOUBLE_EXPONENT + 1)
    return load_i64(_powers_of_ten(), first + _MOST_DOUBLE_EXPONENT + exponent)


def _scaler(integer: Any, real: Any) -> Any:
    """Make an operation that stores `(frame + delta) * up * down`, for one delta or a register of eight."""

    def store_scaled(builder: Any, target: Any, deltas: Any, frame: Any, up: Any, down: Any) -> None:
        if isinstance(deltas.type, ir.VectorType):
            integers, reals = ir.VectorType(integer, 8), ir.VectorType(real, 8)
            deltas = builder.zext(deltas, integers)
            frame, up, down = (splat(builder, word, integers) for word in (frame, up, down))
        else:
            reals = real
            deltas, frame, up, down = (builder.trunc(word, integer) for word in (deltas, frame, up, down))
        values = builder.sitofp(builder.add(deltas, frame), reals)
        # The format prescribes two rounded products in this order. With no fast-math flags, LLVM keeps them.
        values = builder.fmul(values, builder.bitcast(up, reals))
        values = builder.fmul(values, builder.bitcast(down, reals))
        builder.store(values, pointer(builder, reals, target), align=1)

    return primitive("None")(store_scaled)


_store_floats = _scaler(ir.IntType(32), ir.FloatType())
_store_doubles = _scaler(ir.IntType(64), ir.DoubleType())


@helper
def _scale_singly(
    source: int, bits: int, start: int, stop: int, frame: int, up: int, down: int, width: int, target: int
) -> None:
    for index in range(start, stop):
        delta = read_wide_bits(source, index * bits, bits)
        if width == 4:
            _store_floats(target + 4 * index, delta, frame, up, down)
        else:
            _store_doubles(target + 8 * index, delta, frame, up, down)


@helper
def _scale(
    source: int, bits: int, start: int, stop: int, frame: int, up: int, down: int, width: int, target: int
) -> None:
    """Write the floats for the deltas from `start` to `stop`, which are packed at `source` in `bits` each.

    `up` and `down` are the bits of the two powers of ten. `target` is where the vector's value 0 would go.
    """
    first_group, last_group = start + 7 >> 3, stop >> 3
    if fits_lanes(bits) and first_group < last_group:
        _scale_singly(source, bits, start, 8 * first_group, frame, up, down, width, target)
        plan = group_plan(bits)
        for group in range(first_group, last_group):
            deltas = unpack_group(source + group * bits, bits, plan)
            if width == 4:
                _store_floats(target + 32 * group, deltas, frame, up, down)
            else:
                _store_doubles(target + 64 * group, deltas, frame, up, down)
        start = 8 * last_group
    _scale_singly(source, bits, start, stop, frame, up, down, width, target)


@helper
def _read_vector(position: int, end: int, count: int, start: int, stop: int, width: int, target: int) -> int:
    """Write the values from `start` to `stop` of a vector of `count`. Return the vector's end, or a fault.

    `target` is where the vector's value 0 would go.
    """
    packed = position + 5 + width
    if packed > end:
        return fault(BAD_ALP, 0)
    exponent = load_u8(position, 0)
    factor = load_u8(position, 1)
    exceptions = load_u16(position, 1)
    frame = load_i64(position + 4)  # a float uses only the frame's low half
    bits = load_u8(packed - 1)
    if bits > 8 * width:
        return fault(BAD_WIDTH, bits)
    if not factor <= exponent <= choose(width == 4, _MOST_FLOAT_EXPONENT, _MOST_DOUBLE_EXPONENT):
        return fault(BAD_ALP, 0)
    positions = packed + (count * bits + 7 >> 3)
    originals = positions + 2 * exceptions
    after = originals + width * exceptions
    if exceptions > count or after > end:
        return fault(BAD_ALP, 0)

    up, down = _power_of_ten(factor, width), _power_of_ten(-exponent, width)
    _scale(packed, bits, start, stop, frame, up, down, width, target)
    for exception in range(exceptions):
        index = load_u16(positions, exception)
        if index >= count:
            return fault(BAD_ALP, 0)
        if start <= index < stop:
            if width == 4:
                store_i32(target, index, load_u32(originals, exception))
            else:
                store_i64(target, index, load_i64(originals, exception))
    return after


@helper
def _read_page(header: int, end: int, skipped: int, count: int, width: int, target: int) -> int:
    """Write the `count` floats that follow the first `skipped`. Return the page's end, or a fault."""
    if count == 0 and header == end:
        return end
    offsets = header + _PAGE_HEADER_BYTES
    if offsets > end:
        return fault(TRUNCATED, 0)
    if load_u8(header, 0) or load_u8(header, 1):
        return fault(NEWER_ALP, 0)
    log_size = load_u8(header, 2)
    total = load_i32(header + 3)
    if not 3 <= log_size <= 15 or total < 0:
        return fault(BAD_ALP, 0)
    if total < skipped + count:
        return fault(TRUNCATED, total)
    vector_size = 1 << log_size
    vectors = total + vector_size - 1 >> log_size
    position = offsets + 4 * vectors
    if position > end:
        return fault(BAD_ALP, 0)
    for vector in range(vectors):
        if offsets + load_u32(offsets, vector) != position:
            return fault(BAD_ALP, 0)
        first = vector * vector_size
        size = least(vector_size, total - first)
        start, stop = greatest(skipped - first, 0), least(skipped + count - first, size)
        position = _read_vector(position, end, size, start, stop, width, target + (first - skipped) * width)
        if position < 0:
            break
    return position


@kernel
def decode(pages: Rows[Page]) -> int:
    """Decode the ALP pages to floats of 4 or 8 bytes."""
    for page in pages:
        if page.plan.decoder == ALP:
            start, end = page.memory.values, page.memory.values_end
            skipped = page.counts.skipped_values
            count = page.counts.present
            if report(page, _read_page(start, end, skipped, count, page.found.width, page.found.decoded)):
                return -1
    return 0
