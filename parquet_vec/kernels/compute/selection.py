"""Keep only some rows. A selection is a padded bitmap with a bit for each row of a row group."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, get_bit, put_bit
from parquet_vec.kernels.compute.levels import append_validity
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import (
    count_ones,
    least,
    load_i64,
    load_u8,
    low_bits,
    lowest_one,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.simd import bytes_at_least


@kernel
def select_slots(
    selection: Input,
    row: int,
    count: int,
    validity: Input,
    kept_validity: Output,
    bit: int,
    positions: Output,
) -> int:
    """Select among `count` flat rows from `row` on. `validity` is theirs, or None if all have values.

    Append the selected rows' validity, list where their values are among all values, and return how many.
    """
    kept = passed = 0
    for done in range(0, count, STEP):
        step = least(count - done, STEP)
        wanted, present = read_bits(selection.start, row + done, step), low_bits(-1, step)
        if validity.start:
            present = read_bits(validity.start, done, step)
            bit = append_validity(kept_validity.start, bit, wanted, present)
        if present == low_bits(-1, step):
            while wanted:
                store_i32(positions.start, kept, passed + lowest_one(wanted))
                wanted, kept = wanted & wanted - 1, kept + 1
        wanted &= present
        while wanted:
            store_i32(positions.start, kept, passed + count_ones(present & (wanted & -wanted) - 1))
            wanted, kept = wanted & wanted - 1, kept + 1
        passed += count_ones(present)
    return kept


@kernel
def select_entries(
    selection: Input,
    row: int,
    repetitions: Output,
    definitions: Output,
    count: int,
    level: int,
    positions: Output,
) -> tuple[int, int]:
    """Move the levels of the selected rows to the front, and list where their values are among all values.

    `row` is the row of the entry before the first. Return the number of entries and of values kept.
    """
    entries = kept = passed = 0
    for index in range(count):
        repetition = load_u8(repetitions.start, index) if repetitions.start else 0
        definition = load_u8(definitions.start, index)
        row += repetition == 0
        wanted = get_bit(selection.start, row) if row >= 0 else 0
        if repetitions.start:
            store_u8(repetitions.start, entries, repetition)
        store_u8(definitions.start, entries, definition)
        store_i32(positions.start, kept, passed)
        entries += wanted
        kept += wanted & (definition == level)
        passed += definition == level
    return entries, kept


@kernel
def mark_matches(candidates: Input, row: int, flags: Input, matches: Output) -> int:
    """Set the bits of the candidates whose flags, a byte each, are set; return the row after the last.

    There is a flag for each of the next candidates from `row` on. None stands for all rows.
    """
    flag = flags.start
    while flag < flags.end:
        wanted = read_bits(candidates.start, row, STEP) if candidates.start else low_bits(-1, STEP)
        if wanted == low_bits(-1, STEP) and flag + 64 <= flags.end:
            word = matches.start + (row >> 3)
            store_i64(word, 0, load_i64(word) | low_bits(bytes_at_least(flag, 1), STEP) << (row & 7))
            flag, wanted = flag + STEP, 0
        while wanted:
            if flag == flags.end:
                return row + lowest_one(wanted)
            put_bit(matches.start, row + lowest_one(wanted), load_u8(flag))
            wanted, flag = wanted & wanted - 1, flag + 1
        row += STEP
    return row


@kernel
def mark_rows(rows: Input, selection: Output) -> None:
    """Select rows, given as int64."""
    for row in range(rows.start, rows.end, 8):
        put_bit(selection.start, load_i64(row), 1)


@kernel
def mark_ranges(ranges: Input, selection: Output) -> None:
    """Select rows, given as int64 pairs of a start and a stop."""
    for pair in range(ranges.start, ranges.end, 16):
        for row in range(load_i64(pair, 0), load_i64(pair, 1), STEP):
            word, rows = selection.start + (row >> 3), least(load_i64(pair, 1) - row, STEP)
            store_i64(word, 0, load_i64(word) | low_bits(-1, rows) << (row & 7))


@kernel
def tighten(selection: Input, start: int, stop: int) -> tuple[int, int]:
    """The first selected row and the one after the last, in a range that has some."""
    while not read_bits(selection.start, start, STEP):
        start += STEP
    start += lowest_one(read_bits(selection.start, start, STEP))
    while stop - STEP > start and not read_bits(selection.start, stop - STEP, STEP):
        stop -= STEP
    while not get_bit(selection.start, stop - 1):
        stop -= 1
    return start, stop
