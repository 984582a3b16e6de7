"""Copy rows from anywhere in a large vector. Positions, starts and offsets are int64, and are checked."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import get_bit
from parquet_vec.kernels.compute.views import MAX_INLINE, VIEW_BYTES, view_data
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    copy_bytes,
    least,
    load_i64,
    load_u32,
    prefetch,
    store_i64,
    store_u8,
)

LENGTH_BYTES = 4
_RUNS_AHEAD, _VIEWS_AHEAD = 4, 64  # so many are on their way from memory at once
_LINE, _MOST_PREFETCHED = 64, 1024


@helper
def _prefetch_run(start: int, size: int) -> None:
    """The processor finds the rest of a long run by itself."""
    for line in range(start, start + least(size, _MOST_PREFETCHED), _LINE):
        prefetch(line)


@kernel
def take_bits(bits: Input, positions: Input, target: Output) -> None:
    """Copy the bits of a bitmap."""
    count = positions.end - positions.start >> 3
    for first in range(0, count, 8):
        byte = 0
        for index in range(least(count - first, 8)):
            byte |= get_bit(bits.start, load_i64(positions.start, first + index)) << index
        store_u8(target.start, first >> 3, byte)


@kernel
def take_offsets(offsets: Input, positions: Input, starts: Output, target: Output) -> int:
    """Write where some lists start among their items, and their offsets back to back. Return the last."""
    count, total = positions.end - positions.start >> 3, 0
    for index in range(count):
        row = offsets.start + 8 * load_i64(positions.start, index)
        store_i64(starts.start, index, load_i64(row))
        store_i64(target.start, index, total)
        total += load_i64(row, 1) - load_i64(row)
    store_i64(target.start, count, total)
    return total


@kernel
def take_runs(items: Input, width: int, starts: Input, offsets: Input, target: Output) -> None:
    """Copy runs of items, each from its start to its offset in the target."""
    count = starts.end - starts.start >> 3
    for index in range(count):
        ahead = least(index + _RUNS_AHEAD, count - 1)
        size = load_i64(offsets.start, ahead + 1) - load_i64(offsets.start, ahead)
        _prefetch_run(items.start + width * load_i64(starts.start, ahead), width * size)
        offset = load_i64(offsets.start, index)
        size = load_i64(offsets.start, index + 1) - offset
        copy_bytes(
            target.start + width * offset, items.start + width * load_i64(starts.start, index), width * size
        )


@kernel
def take_text(views: Output, addresses: Input, buffer: Output) -> int:
    """Move the long values of some views into a buffer, which gets index 0. Return the bytes used.

    Neighbours are copied in one piece, with any lengths that a page has between them. So the buffer needs
    `LENGTH_BYTES` more for each value.
    """
    start = stop = used = 0
    for view in range(views.start, views.end, VIEW_BYTES):
        prefetch(view_data(least(view + VIEW_BYTES * _VIEWS_AHEAD, views.end - VIEW_BYTES), addresses.start))
        if load_u32(view) > MAX_INLINE:
            data = view_data(view, addresses.start)
            if not stop <= data <= stop + LENGTH_BYTES:
                copy_bytes(buffer.start + used, start, stop - start)
                start, used = data, used + stop - start
            stop = data + load_u32(view)
            store_i64(view, 1, used + data - start << 32)
    copy_bytes(buffer.start + used, start, stop - start)
    return used + stop - start


@kernel
def pad_lists(items: Input, width: int, offsets: Input, length: int, target: Output, lengths: Output) -> None:
    """Copy up to `length` items of each list to the front of its row of a matrix, and write how many."""
    for row in range(lengths.end - lengths.start >> 3):
        start = load_i64(offsets.start, row)
        size = least(load_i64(offsets.start, row + 1) - start, length)
        copy_bytes(target.start + width * length * row, items.start + width * start, width * size)
        store_i64(lengths.start, row, size)
