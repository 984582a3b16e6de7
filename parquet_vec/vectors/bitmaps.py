"""Functions on Arrow bitmaps, which are uint8 arrays with the least significant bit first.

Bits past the last row may have any value. Vectors keep their nulls in this form because a flat column's
bit-packed definition levels already are such a bitmap.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.kernels.compute import bitmap


def byte_length(bits: int) -> int:
    """Return the number of bytes that hold this many bits."""
    return (bits + 7) >> 3


def count(bits: Any, start: int, stop: int) -> int:
    """Return the number of set bits from `start` to `stop`."""
    return bitmap.count_range(bits, start, stop - start)


def pack(flags: np.ndarray) -> np.ndarray:
    """Convert a bool array to a bitmap."""
    return np.packbits(flags, bitorder="little")


def unpack(bits: np.ndarray, size: int) -> np.ndarray:
    """Convert the first `size` bits of a bitmap to a bool array."""
    return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)


def copy(bits: Any, start: int, target: np.ndarray, size: int) -> None:
    """Copy `size` bits from `start` on to the front of another bitmap."""
    bitmap.copy_range(bits, start, target, 0, size)


def slice_bits(bits: Any, start: int, stop: int) -> np.ndarray:
    """Return the bits from `start` to `stop`. They are copied only if `start` is inside a byte."""
    if start & 7 == 0:
        return bits[start >> 3 : (stop + 7) >> 3]
    moved = np.zeros(byte_length(stop - start), np.uint8)
    copy(bits, start, moved, stop - start)
    return moved


def trimmed(bits: np.ndarray, size: int) -> np.ndarray:
    """Return the first `size` bits with zeros after them. They are copied only if a later bit is set."""
    bits = bits[: byte_length(size)]
    if size & 7 and bits[-1] >> (size & 7):
        bits = bits.copy()
        bits[-1] &= (1 << (size & 7)) - 1
    return bits


def take(bits: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the bits at some positions, which must be contiguous int64s that have been checked."""
    from parquet_vec.kernels.rows.take import take_bits

    taken = np.empty(byte_length(len(positions)), np.uint8)
    take_bits(bits, positions, taken)
    return taken


def join(parts: list[tuple[np.ndarray | None, int]]) -> np.ndarray | None:
    """Concatenate (bitmap, size) pairs. None stands for a bitmap with all bits set, also in the result."""
    if len(parts) == 1:
        return parts[0][0]
    if all(bits is None for bits, _ in parts):
        return None
    joined = np.full(byte_length(sum(size for _, size in parts)), 0xFF, np.uint8)
    start = 0
    for bits, size in parts:
        if bits is not None:
            bitmap.copy_range(bits, 0, joined, start, size)
        start += size
    return joined
