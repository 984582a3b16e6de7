"""Bit-packed integers, least significant bit first: eight values of `width` bits take `width` bytes."""

from __future__ import annotations

import struct

from parquet_vec.kernels.runtime.jit import Plan, U32x4, helper
from parquet_vec.kernels.runtime.memory import constant_table, load_i64, low_bits, shift_right_unsigned
from parquet_vec.kernels.runtime.simd import as_lanes, load_bytes, load_lanes, shuffle_bytes


@helper
def fits_lanes(width: int) -> int:
    """Whether each value of a group lies within four bytes, as `unpack_group` needs."""
    return 1 if width <= 26 or width == 28 or width == 32 else 0


@constant_table
def _plans() -> bytes:
    """For each width and each half of a group: the four bytes that hold each value, and its shift."""
    plans = b""
    for width in range(33):
        for first_bit in (0, 4 * width % 8):
            starts = [first_bit + lane * width for lane in range(4)]
            plans += bytes(start // 8 + byte for start in starts for byte in range(4))
            plans += struct.pack("<4I", *(start % 8 for start in starts))
    return plans


@helper
def group_plan(width: int) -> Plan:
    """What `unpack_group` needs for a width of up to 32; fetch it outside the loop."""
    plan = _plans() + 64 * width
    return load_bytes(plan, 0), load_lanes(plan, 1), load_bytes(plan, 2), load_lanes(plan, 3)


@helper
def unpack_group(source: int, width: int, plan: Plan) -> tuple[U32x4, U32x4]:
    """The eight values at `source`."""
    first_bytes, first_shifts, second_bytes, second_shifts = plan
    first = as_lanes(shuffle_bytes(load_bytes(source), first_bytes)) >> first_shifts
    second = as_lanes(shuffle_bytes(load_bytes(source + (width >> 1)), second_bytes)) >> second_shifts
    return first & low_bits(-1, width), second & low_bits(-1, width)


@helper
def read_bits(source: int, bit: int, width: int) -> int:
    """The value of up to 56 bits that starts `bit` bits after `source`."""
    return low_bits(shift_right_unsigned(load_i64(source + (bit >> 3)), bit & 7), width)


@constant_table
def bits_as_bytes() -> bytes:
    """For each group of width 1, its eight values as a word."""
    return bytes(byte >> bit & 1 for byte in range(256) for bit in range(8))
