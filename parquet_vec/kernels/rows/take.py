"""Copies rows from anywhere in a large vector.

A *run* is some consecutive rows. Run `i` starts at `starts[i]` in the vector, and lies from `offsets[i]` to
`offsets[i + 1]` when the runs are put back to back. `places` has, for each row in that order, its int32 place
in the target. Positions, starts and offsets are int64, and the caller has checked them.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, get_bit, put_bit
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    copy_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    low_bits,
    lowest_one,
    prefetch,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.simd import load_bytes, store_register

_RUNS_AHEAD = 4  # so many runs are on their way from memory at once
_LINE = 64
_MOST_PREFETCHED = 1024


@helper
def prefetch_run(values: int, width: int, starts: int, offsets: int, run: int) -> None:
    """Start to bring the first bytes of a run into the cache.

    The processor's own prefetcher fetches the rest of a long run.
    """
    start, size = values + width * load_i64(starts, run), load_i64(offsets, run + 1) - load_i64(offsets, run)
    for line in range(start & -_LINE, start + least(width * size, _MOST_PREFETCHED), _LINE):
        prefetch(line)


@kernel
def take_bits(bits: Input, positions: Input, target: Output) -> None:
    """Copy the bits at some `positions` of a bitmap to the front of another."""
    count = positions.end - positions.start >> 3
    for first in range(0, count, 8):
        byte = 0
        for index in range(least(count - first, 8)):
            byte |= get_bit(bits.start, load_i64(positions.start, first + index)) << index
        store_u8(target.start, first >> 3, byte)


@kernel
def take_offsets(offsets: Input, positions: Input, starts: Output, target: Output) -> int:
    """Describe as runs the items of the lists at some `positions`, and return the number of those items.

    `starts` gets where each list starts among the items, and `target` gets the lists' offsets back to back.
    """
    count = positions.end - positions.start >> 3
    total = 0
    for index in range(count):
        row = offsets.start + 8 * load_i64(positions.start, index)
        store_i64(starts.start, index, load_i64(row))
        store_i64(target.start, index, total)
        total += load_i64(row, 1) - load_i64(row)
    store_i64(target.start, count, total)
    return total


@kernel
def list_positions(starts: Input, offsets: Input, places: Input, target: Output) -> None:
    """Write each row's position in the vector to the row's place in `target`, for the rows of some runs.

    If `places` is None, the positions are written in order.
    """
    for run in range(starts.end - starts.start >> 3):
        offset = load_i64(offsets.start, run)
        distance = load_i64(starts.start, run) - offset
        for index in range(offset, load_i64(offsets.start, run + 1)):
            place = load_u32(places.start, index) if places.start else index
            store_i64(target.start, place, index + distance)


@kernel
def take_runs(items: Input, width: int, starts: Input, offsets: Input, target: Output) -> None:
    """Copy runs of items of `width` bytes to `target`, back to back."""
    count = starts.end - starts.start >> 3
    for index in range(count):
        prefetch_run(items.start, width, starts.start, offsets.start, least(index + _RUNS_AHEAD, count - 1))
        offset = load_i64(offsets.start, index)
        size = load_i64(offsets.start, index + 1) - offset
        copy_bytes(
            target.start + width * offset, items.start + width * load_i64(starts.start, index), width * size
        )


@kernel
def deal_values(
    values: Input, width: int, starts: Input, offsets: Input, places: Input, target: Output
) -> None:
    """Copy each value of some runs to its place in `target`, which should be small enough for the cache."""
    count = starts.end - starts.start >> 3
    for run in range(count):
        prefetch_run(values.start, width, starts.start, offsets.start, least(run + _RUNS_AHEAD, count - 1))
        source = values.start + width * load_i64(starts.start, run)
        run_places = places.start + 4 * load_i64(offsets.start, run)
        size = load_i64(offsets.start, run + 1) - load_i64(offsets.start, run)
        if width == 8:
            for index in range(size):
                store_i64(target.start, load_u32(run_places, index), load_i64(source, index))
        elif width == 4:
            for index in range(size):
                store_i32(target.start, load_u32(run_places, index), load_u32(source, index))
        elif width == 16:
            for index in range(size):
                store_register(target.start, load_u32(run_places, index), load_bytes(source, index))
        elif width == 1:
            for index in range(size):
                store_u8(target.start, load_u32(run_places, index), load_u8(source, index))
        else:
            for index in range(size):
                copy_bytes(target.start + width * load_u32(run_places, index), source + width * index, width)


@kernel
def deal_nulls(validity: Input, starts: Input, offsets: Input, places: Input, target: Output) -> None:
    """Clear the bit of `target` at the place of each row of some runs that is null in `validity`.

    If `places` is None, the rows are in order.
    """
    for run in range(starts.end - starts.start >> 3):
        row = load_i64(starts.start, run)
        offset = load_i64(offsets.start, run)
        size = load_i64(offsets.start, run + 1) - offset
        for done in range(0, size, STEP):
            count = least(size - done, STEP)
            byte = validity.start + (row + done >> 3)
            word = 0
            if byte + 8 <= validity.end:
                word = load_i64(byte)
            else:
                for last in range(validity.end - byte):
                    word |= load_u8(byte, last) << 8 * last
            nulls = low_bits(~word >> (row + done & 7), count)
            while nulls:
                index = offset + done + lowest_one(nulls)
                put_bit(target.start, load_u32(places.start, index) if places.start else index, 0)
                nulls &= nulls - 1


@kernel
def pad_lists(items: Input, width: int, offsets: Input, length: int, target: Output, lengths: Output) -> None:
    """Copy up to `length` items of each list to the front of its row of a matrix.

    `lengths` gets how many were copied, as int64. The rest of each row is left as it is.
    """
    for row in range(lengths.end - lengths.start >> 3):
        start = load_i64(offsets.start, row)
        size = least(load_i64(offsets.start, row + 1) - start, length)
        copy_bytes(target.start + width * length * row, items.start + width * start, width * size)
        store_i64(lengths.start, row, size)
