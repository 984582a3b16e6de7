"""Arrow bitmaps: uint8 arrays, least significant bit first. Bits past the last row mean nothing.

Nulls are kept in this form because a flat column's bit-packed definition levels already are such a bitmap.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.kernels.compute import bitmap


def byte_length(bits: int) -> int:
    """The bytes that hold so many bits."""
    return (bits + 7) >> 3


def count(bits: Any, start: int, stop: int) -> int:
    """The number of set bits from `start` to `stop`."""
    return bitmap.count_range(bits, start, stop - start)


def pack(flags: np.ndarray) -> np.ndarray:
    """A bitmap from a bool array."""
    return np.packbits(flags, bitorder="little")


def unpack(bits: np.ndarray, size: int) -> np.ndarray:
    """A bool array from a bitmap."""
    return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)


def copy(bits: Any, start: int, target: np.ndarray, size: int) -> None:
    """Copy `size` bits from `start` on to the front of another bitmap."""
    bitmap.copy_range(bits, start, target, 0, size)


def slice_bits(bits: Any, start: int, stop: int) -> np.ndarray:
    """The bits from `start` to `stop`; copied only if they start inside a byte."""
    if start & 7 == 0:
        return bits[start >> 3 : (stop + 7) >> 3]
    moved = np.zeros(byte_length(stop - start), np.uint8)
    copy(bits, start, moved, stop - start)
    return moved


def trimmed(bits: np.ndarray, size: int) -> np.ndarray:
    """The first `size` bits, with zeros after them; copied only if there were others."""
    bits = bits[: byte_length(size)]
    if size & 7 and bits[-1] >> (size & 7):
        bits = bits.copy()
        bits[-1] &= (1 << (size & 7)) - 1
    return bits


def take(bits: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The bits at some positions, which are checked and contiguous int64s."""
    from parquet_vec.kernels.rows.take import take_bits

    taken = np.empty(byte_length(len(positions)), np.uint8)
    take_bits(bits, positions, taken)
    return taken


def join(parts: list[tuple[np.ndarray | None, int]]) -> np.ndarray | None:
    """One bitmap from pairs of a bitmap and its size, where None stands for all set."""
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
