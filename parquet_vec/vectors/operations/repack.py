"""Copies the text that some views refer to into new buffers, which hold nothing else."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

import numpy as np

from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import repack, views
from parquet_vec.storage.source import copy_bytes
from parquet_vec.system import pool

MAX_BUFFER_BYTES = (1 << 31) - 1


def buffer_addresses(buffers: Sequence[np.ndarray]) -> array[int]:
    """Return the address of each buffer, and then a zero, so that the array is never empty."""
    return array("q", [*map(views.address_of, buffers), 0])


def repacked(
    values: np.ndarray, buffers: Sequence[np.ndarray], addresses: array[int]
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """Return views of the same values, and buffers that hold exactly their bytes.

    The time taken depends on those values, and not on the size of the old buffers.
    """
    count, size, may_share = repack.survey(values)
    held = sum(map(len, buffers))
    if not count:
        return values, ()
    if size == held and not may_share:
        return values, buffers
    moved = pool.empty(values.nbytes).reshape(values.shape)
    copy_bytes(moved.reshape(-1), values.reshape(-1).data)
    if size <= MAX_BUFFER_BYTES and not may_share:
        buffer = _new_buffer(size)
        views.relocate(moved, addresses, buffer)
        return moved, [buffer]
    return moved, _move_each_once(moved, addresses, min(count, held // views.MAX_INLINE), min(size, held))


def _move_each_once(moved: np.ndarray, addresses: array[int], count: int, size: int) -> list[np.ndarray]:
    """Copy the text of views into new buffers, so that views which shared bytes still share them.

    `count` and `size` are upper bounds on the number and the bytes of the distinct values. Values that
    overlap can exceed those bounds, and some are then copied more than once.
    """
    slots = np.zeros(repack.SLOT_WORDS << (count + count // 2).bit_length(), np.int64)
    buffers: list[np.ndarray] = []
    start = 0
    while start < len(moved):
        buffer = _new_buffer(min(size, MAX_BUFFER_BYTES))
        done, used, count = repack.relocate_once(moved[start:], addresses, slots, count, buffer, len(buffers))
        start += done
        if 2 * used < len(buffer):
            smaller = _new_buffer(used)
            smaller[:] = buffer[:used]
            buffer = smaller
        buffers.append(buffer[:used])
    return buffers


def _new_buffer(size: int) -> np.ndarray:
    return pool.empty(size + PADDING)[:size]
