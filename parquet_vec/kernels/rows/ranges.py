"""Arithmetic on ranges of rows, for which NumPy would let go of the GIL.

The arrays are int64, unless a kernel says otherwise.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import choose, copy_bytes, least, load_i64, store_i32, store_i64


@kernel
def count_up(numbers: Output) -> None:
    """Fill an int32 array with its own positions."""
    for index in range(numbers.end - numbers.start >> 2):
        store_i32(numbers.start, index, index)


@kernel
def add_up(sizes: Input, weights: Input, totals: Output) -> None:
    """Write the running totals of `sizes`, from zero up to the sum of all.

    Unless `weights` is None, each size is first multiplied by its weight.
    """
    total = 0
    store_i64(totals.start, 0, total)
    for index in range(sizes.end - sizes.start >> 3):
        total += load_i64(sizes.start, index) * (load_i64(weights.start, index) if weights.start else 1)
        store_i64(totals.start, index + 1, total)


@kernel
def divide(
    starts: Input, sizes: Input, counts: Input, owners: Output, piece_starts: Output, piece_sizes: Output
) -> None:
    """Cut each range evenly into its count of pieces, and write each piece's start and size.

    `owners` gets the number of each piece's range. Where a range does not divide evenly, its first pieces
    have one more row.
    """
    piece = 0
    for owner in range(counts.end - counts.start >> 3):
        start = load_i64(starts.start, owner)
        rows = load_i64(sizes.start, owner)
        count = load_i64(counts.start, owner)
        for number in range(count):
            size = rows // count + (1 if number < rows % count else 0)
            store_i64(owners.start, piece, owner)
            store_i64(piece_starts.start, piece, start)
            store_i64(piece_sizes.start, piece, size)
            start += size
            piece += 1


@kernel
def sort_positions(keys: Input, spare: Output, order: Output) -> None:
    """Write the positions of some keys in the keys' ascending order, by a stable merge sort.

    `spare` is scratch of the same size as `order`.
    """
    count = keys.end - keys.start >> 3
    for index in range(count):
        store_i64(order.start, index, index)
    length = 1
    while length < count:
        copy_bytes(spare.start, order.start, 8 * count)
        for first in range(0, count - length, 2 * length):
            middle = first + length
            stop = least(middle + length, count)
            left = first
            right = middle
            while left < middle and right < stop:
                of_left = load_i64(spare.start, left)
                of_right = load_i64(spare.start, right)
                is_right = 1 if load_i64(keys.start, of_right) < load_i64(keys.start, of_left) else 0
                store_i64(order.start, left + right - middle, choose(is_right, of_right, of_left))
                left += 1 - is_right
                right += is_right
            # Whatever remains of the right half is in its place already.
            copy_bytes(order.start + 8 * (left + right - middle), spare.start + 8 * left, 8 * (middle - left))
        length *= 2
