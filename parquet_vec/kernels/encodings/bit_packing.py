"""Bit-packed integers, least significant bit first.

A *group* is eight values of `width` bits, and so takes `width` bytes. All loads here are wide, so the source
must be padded.
"""

from __future__ import annotations

import struct

from parquet_vec.kernels.runtime.jit import GroupPlan, U32x8, helper
from parquet_vec.kernels.runtime.memory import constant_table, least, load_i64, low_bits, shift_right_unsigned
from parquet_vec.kernels.runtime.simd import bit_fields, load_bytes, load_lanes, shuffle_into_lanes


@helper
def fits_lanes(width: int) -> int:
    """Return whether each value of a group of this width lies within four bytes, as `unpack_group` needs."""
    return 1 if width <= 26 or width == 28 or width == 32 else 0


@constant_table
def _plans() -> bytes:
    """Return the `GroupPlan` of each width up to 32.

    A plan first names the four bytes that hold each value, counted within that value's half of the group.
    Then it has the bit at which each value starts in those bytes.
    """
    plans = b""
    for width in range(33):
        starts = [first_bit + lane * width for first_bit in (0, 4 * width % 8) for lane in range(4)]
        plans += bytes(start // 8 + byte for start in starts for byte in range(4))
        plans += struct.pack("<8I", *(start % 8 for start in starts))
    return plans


@helper
def group_plan(width: int) -> GroupPlan:
    """Return the plan that `unpack_group` needs for a width of up to 32. Call this outside the loop."""
    plan = _plans() + 64 * width
    return load_lanes(plan, 0), load_lanes(plan, 1)


@helper
def unpack_group(source: int, width: int, plan: GroupPlan) -> U32x8:
    """Return the eight values of the group at `source`, for a width that `fits_lanes`."""
    indices, shifts = plan
    lanes = shuffle_into_lanes(load_bytes(source), load_bytes(source + (width >> 1)), indices)
    return bit_fields(lanes, shifts, width)


@helper
def read_bits(source: int, bit: int, width: int) -> int:
    """Return the value of `width` bits, at most 56, that starts `bit` bits after `source`."""
    return low_bits(shift_right_unsigned(load_i64(source + (bit >> 3)), bit & 7), width)


@helper
def read_wide_bits(source: int, bit: int, width: int) -> int:
    """Return the value of `width` bits, at most 64, that starts `bit` bits after `source`."""
    value = read_bits(source, bit, least(width, 56))
    return value | read_bits(source, bit + 56, width - 56) << 56 if width > 56 else value


@constant_table
def bits_as_bytes() -> bytes:
    """Return a table that has, for each byte, a word with one of that byte's bits in each of its bytes."""
    return bytes(byte >> bit & 1 for byte in range(256) for bit in range(8))
