"""Bit-packed integers, least significant bit first: eight values of `width` bits take `width` bytes."""

from __future__ import annotations

import struct

from parquet_vec.kernels.runtime.jit import GroupPlan, U32x8, helper
from parquet_vec.kernels.runtime.memory import constant_table, least, load_i64, low_bits, shift_right_unsigned
from parquet_vec.kernels.runtime.simd import bit_fields, load_bytes, load_lanes, shuffle_into_lanes


@helper
def fits_lanes(width: int) -> int:
    """Whether each value of a group lies within four bytes, as `unpack_group` needs."""
    return 1 if width <= 26 or width == 28 or width == 32 else 0


@constant_table
def _plans() -> bytes:
    """For each width: the four bytes that hold each value, within its half of a group; then the shifts."""
    plans = b""
    for width in range(33):
        starts = [first_bit + lane * width for first_bit in (0, 4 * width % 8) for lane in range(4)]
        plans += bytes(start // 8 + byte for start in starts for byte in range(4))
        plans += struct.pack("<8I", *(start % 8 for start in starts))
    return plans


@helper
def group_plan(width: int) -> GroupPlan:
    """What `unpack_group` needs for a width of up to 32; fetch it outside the loop."""
    plan = _plans() + 64 * width
    return load_lanes(plan, 0), load_lanes(plan, 1)


@helper
def unpack_group(source: int, width: int, plan: GroupPlan) -> U32x8:
    """The eight values at `source`."""
    indices, shifts = plan
    lanes = shuffle_into_lanes(load_bytes(source), load_bytes(source + (width >> 1)), indices)
    return bit_fields(lanes, shifts, width)


@helper
def read_bits(source: int, bit: int, width: int) -> int:
    """The value of up to 56 bits that starts `bit` bits after `source`."""
    return low_bits(shift_right_unsigned(load_i64(source + (bit >> 3)), bit & 7), width)


@helper
def read_wide_bits(source: int, bit: int, width: int) -> int:
    """As `read_bits`, for a value of up to 64 bits."""
    value = read_bits(source, bit, least(width, 56))
    return value | read_bits(source, bit + 56, width - 56) << 56 if width > 56 else value


@constant_table
def bits_as_bytes() -> bytes:
    """For each group of width 1, its eight values as a word."""
    return bytes(byte >> bit & 1 for byte in range(256) for bit in range(8))
