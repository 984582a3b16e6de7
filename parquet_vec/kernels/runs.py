"""Checks the rows that page headers were decoded into, and groups them into runs."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP
from parquet_vec.kernels.compute.intern import same_bytes
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.runtime.faults import BAD_HEADER, LARGE_PAGE, PAGE_PAST_END, TOO_MANY_VALUES, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper
from parquet_vec.kernels.runtime.memory import copy_bytes, least, load_i64, store_i64

# The fields of a header row.
OFFSET, STORED_SIZE, FULL_SIZE, COMPRESSED, REPETITION_SIZE, DEFINITION_SIZE = range(6)
VALUE_COUNT, CHECKSUM, PAGE_TYPE, ENCODING, REPETITION_ENCODING, DEFINITION_ENCODING = range(6, 12)
HEADER_FIELDS = 12
HEADER_BYTES = 8 * HEADER_FIELDS

RUN_BYTES = 1 << 20
"""A run is about the size of the second-level cache, unless one page is larger."""

_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_PLAIN, _PLAIN_DICTIONARY, _DELTA_BYTE_ARRAY, _RLE_DICTIONARY = 0, 2, 7, 8
_MOST_PAGES = 500  # one system call scatters into at most 1024 buffers
_MOST_TEXT = 1 << 30  # a run's byte arrays share one buffer of views


@helper
def level_bytes(row: int) -> int:
    """The bytes of a page's V2 levels, which are never compressed."""
    size = load_i64(row, REPETITION_SIZE) + load_i64(row, DEFINITION_SIZE)
    return size if size > 0 else 0


@brief_kernel
def repeat_row(rows: Output, known: int, pages: Input, step: int, most: int) -> int:
    """Copy the last of the `known` bytes of rows for each next page whose header has the same bytes.

    `pages` starts with that row's header, and they lie `step` bytes apart. Return how many were copied.
    """
    row, header, repeats = rows.start + known - HEADER_BYTES, pages.start + step, 0
    length = step - load_i64(row, STORED_SIZE)
    while repeats < most and header + length <= pages.end and row + 2 * HEADER_BYTES <= rows.end:
        if not same_bytes(pages.start, header, length):
            break
        copy_bytes(row + HEADER_BYTES, row, HEADER_BYTES)
        store_i64(row + HEADER_BYTES, OFFSET, load_i64(row, OFFSET) + step)
        row, header, repeats = row + HEADER_BYTES, header + step, repeats + 1
    return repeats


@helper
def _check(row: int, has_codec: int, limit: int, max_size: int, entries_left: int) -> int:
    """Settle what a row leaves to the chunk. Return the page's entries, or a fault."""
    kind, size, count = load_i64(row, PAGE_TYPE), load_i64(row, STORED_SIZE), load_i64(row, VALUE_COUNT)
    if not (has_codec and load_i64(row, COMPRESSED)):
        store_i64(row, COMPRESSED, 0)
        store_i64(row, FULL_SIZE, size)
    full_size, is_data = load_i64(row, FULL_SIZE), (kind == _DATA_PAGE) | (kind == _DATA_PAGE_V2)
    if full_size > max_size:
        return fault(LARGE_PAGE, full_size)
    if load_i64(row, OFFSET) + size > limit:
        return fault(PAGE_PAST_END, size)
    lacks_levels = (
        kind == _DATA_PAGE_V2 and load_i64(row, REPETITION_SIZE) | load_i64(row, DEFINITION_SIZE) < 0
    )
    if kind < 0 or lacks_levels or level_bytes(row) > least(size, full_size) or (is_data and count < 0):
        return fault(BAD_HEADER, 0)
    if kind == _DICTIONARY_PAGE and load_i64(row, ENCODING) == _PLAIN_DICTIONARY:
        store_i64(row, ENCODING, _PLAIN)
    if kind == _DICTIONARY_PAGE and not 0 <= count <= 8 * full_size:
        return fault(TOO_MANY_VALUES, count)
    if not is_data:  # index pages, and kinds newer than this reader, hold no values
        return 0
    return count if count <= entries_left else fault(TOO_MANY_VALUES, count)


@helper
def _has_selected(selection: int, row: int, count: int) -> int:
    for done in range(0, count, STEP):
        if read_bits(selection, row + done, least(count - done, STEP)):
            return 1
    return 0


@helper
def _can_follow(first: int, row: int, full_size: int, entries: int) -> int:
    """Whether a page can join the run that starts with `first`, and that has so many bytes and entries."""
    different = 0
    for field in range(ENCODING, HEADER_FIELDS):
        different |= load_i64(first, field) ^ load_i64(row, field)
    if different or full_size >= RUN_BYTES or load_i64(row, FULL_SIZE) > RUN_BYTES:
        return 0
    if load_i64(row, ENCODING) == _DELTA_BYTE_ARRAY:  # each value may repeat all the bytes before it
        return (
            1
            if (full_size + load_i64(row, FULL_SIZE)) * (entries + load_i64(row, VALUE_COUNT)) < _MOST_TEXT
            else 0
        )
    return 1 if row - first < _MOST_PAGES * HEADER_BYTES else 0


@brief_kernel
def next_run(
    rows: Output,
    index: int,
    entry: int,
    total: int,
    has_codec: int,
    limit: int,
    max_size: int,
    selection: Input,
    most: int,
) -> tuple[int, ...]:
    """Find the next dictionary page, or the next data pages that have wanted rows, from row `index` on.

    `entry` of the chunk's `total` entries come before that row. A run ends once it has `most`. Return its
    first row, the row after its last, 1 for a dictionary or else 0 or a fault, and the numbers of a `Run`.
    """
    first = row = rows.start + index * HEADER_BYTES
    status = entries = full_size = levels = compressed = has_checksum = stop = 0
    while row < rows.end and entries < most and not status:
        count = _check(row, has_codec, limit, max_size, total - entry - entries)
        is_wanted = count > 0 and (
            not selection.start or _has_selected(selection.start, entry + entries, count) > 0
        )
        if row > first and not (is_wanted and _can_follow(first, row, full_size, entries)):
            break
        if count < 0:
            status = count
            break
        if load_i64(row, PAGE_TYPE) == _DICTIONARY_PAGE:
            status, count = 1, load_i64(row, VALUE_COUNT)
        if is_wanted or status:
            entries, full_size, levels = (
                entries + count,
                full_size + load_i64(row, FULL_SIZE),
                levels + level_bytes(row),
            )
            compressed |= load_i64(row, COMPRESSED)
            has_checksum |= load_i64(row, CHECKSUM) < 1 << 31
            stop = load_i64(row, OFFSET) + load_i64(row, STORED_SIZE)
        else:
            first, entry = row + HEADER_BYTES, entry + count
        row += HEADER_BYTES
    known = least(first, rows.end - HEADER_BYTES)
    return (
        (first - rows.start) // HEADER_BYTES, (row - rows.start) // HEADER_BYTES, status,
        entry, entries, load_i64(known, OFFSET), stop, full_size, levels, compressed, has_checksum,
        load_i64(known, ENCODING), load_i64(known, REPETITION_ENCODING), load_i64(known, DEFINITION_ENCODING),
    )  # fmt: skip


@brief_kernel
def part_rows(
    rows: Output, firsts: Input, keys_only: int, dictionaries: Output, ranges: Output
) -> tuple[int, int, int]:
    """Part the rows of several chunks, given each chunk's first, into those of dictionaries and the others.

    The others move to the front, and `ranges` gets the start and size of each one's dictionary among all.
    Dictionary pages become V2 data pages without levels, which is how they are laid out. Return the number
    of others, or -1 if a page is unusual; the number of dictionaries; and their entries.
    """
    kept = found = start = size = 0
    next_first = firsts.start
    for index in range((rows.end - rows.start) // HEADER_BYTES):
        row = rows.start + index * HEADER_BYTES
        encoding, count = load_i64(row, ENCODING), load_i64(row, VALUE_COUNT)
        is_plain = (encoding == _PLAIN) | (encoding == _PLAIN_DICTIONARY)
        starts_chunk = next_first < firsts.end and load_i64(next_first) == index
        if starts_chunk:
            next_first, start, size = next_first + 8, start + size, 0
        if load_i64(row, PAGE_TYPE) != _DICTIONARY_PAGE:
            if keys_only and encoding != _PLAIN_DICTIONARY and encoding != _RLE_DICTIONARY:
                return -1, 0, 0
            copy_bytes(rows.start + kept * HEADER_BYTES, row, HEADER_BYTES)
            store_i64(ranges.start, 2 * kept, start)
            store_i64(ranges.start, 2 * kept + 1, size)
            kept += 1
        elif not (starts_chunk and is_plain and 0 <= count <= least(8 * load_i64(row, FULL_SIZE), RUN_BYTES)):
            return -1, 0, 0
        elif count:
            store_i64(row, PAGE_TYPE, _DATA_PAGE_V2)
            store_i64(row, ENCODING, _PLAIN)
            copy_bytes(dictionaries.start + found * HEADER_BYTES, row, HEADER_BYTES)
            found, size = found + 1, count
    return kept, found, start + size
