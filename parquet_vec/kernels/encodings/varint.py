"""ULEB-128 and zigzag integers."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import load_u8, shift_right_unsigned


@helper
def read_varint(position: int) -> tuple[int, int]:
    """Return the value at `position` and the position after it.

    It reads at most ten bytes, so the padding lets callers check the position afterwards.
    """
    byte = load_u8(position)
    value = byte & 0x7F
    shift = 7
    while byte >= 0x80 and shift < 70:
        position += 1
        byte = load_u8(position)
        value |= (byte & 0x7F) << shift
        shift += 7
    return value, position + 1


@helper
def read_zigzag(position: int) -> tuple[int, int]:
    """Return the signed value at `position` and the position after it."""
    value, position = read_varint(position)
    return shift_right_unsigned(value, 1) ^ -(value & 1), position
