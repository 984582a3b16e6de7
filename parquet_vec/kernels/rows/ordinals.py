"""Converts between a row group's rows and their *ordinals*, which count the selected rows before each."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, count_bits
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import count_ones, load_i64, lowest_one, store_i64


@kernel
def count_wanted_before(selection: int, rows: Input, counts: Output) -> None:
    """Write to `counts` the ordinal of each of some ascending rows of a row group. Both arrays are int64."""
    row = total = 0
    for index in range(rows.end - rows.start >> 3):
        total += count_bits(0, selection + row, load_i64(rows.start, index) - row)
        row = load_i64(rows.start, index)
        store_i64(counts.start, index, total)


@kernel
def find_wanted(selection: int, counts: Input, rows: Output) -> None:
    """Write to `rows` the selected row that has each of some ascending ordinals. Both arrays are int64.

    The row group must have more selected rows than any ordinal in `counts`.
    """
    row = 0
    passed = 0
    word = read_bits(0, selection, STEP)
    for index in range(counts.end - counts.start >> 3):
        count = load_i64(counts.start, index)
        while passed + count_ones(word) <= count:
            row += STEP
            passed += count_ones(word)
            word = read_bits(0, selection + row, STEP)
        while passed < count:
            word &= word - 1
            passed += 1
        store_i64(rows.start, index, row + lowest_one(word))
