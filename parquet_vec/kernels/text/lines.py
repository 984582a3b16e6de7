"""Joins cells that are already text into lines of CSV or JSON."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import load_i64, load_u8, store_i64, store_u8
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.runtime.simd import load_bytes, store_register

_SPACE = 0x20
PLAIN, PLAIN_BUT_FIRST = 1, 2
"""The flags of a character that is printed as it is: anywhere, or once a non-space has come before it."""


class CellColumn(Row):
    """The cells of one column, and what is written around each of them."""

    text: int
    starts: int
    lengths: int
    """The addresses of the padded text, and of each cell's int64 offset and length in it."""
    plain_end: int
    """A cell that starts before this offset is put between the quotes."""
    label: int
    label_size: int
    """The address and size of the padded bytes that come before each cell."""
    opening: int
    opening_size: int
    closing: int
    closing_size: int
    """The two quotes, each as a little-endian word of its bytes, and their sizes."""


@helper
def _append(target: int, source: int, size: int) -> int:
    """Copy between padded buffers, and return where the copy ends."""
    store_register(target, 0, load_bytes(source))
    done = 16
    while done < size:
        store_register(target + done, 0, load_bytes(source + done))
        done += 16
    return target + size


@kernel
def join_lines(columns: Rows[CellColumn], rows: int, ending: Input, target: Output, ends: Output) -> None:
    """Write each row's cells and then a short `ending` to the padded buffer `target`.

    `ends` gets the int64 offset at which each line ends.
    """
    position = target.start
    for row in range(rows):
        for column in columns:
            start = load_i64(column.starts, row)
            is_plain = 1 if start < column.plain_end else 0
            position = _append(position, column.label, column.label_size)
            store_i64(position, 0, column.opening)
            position += column.opening_size * is_plain
            position = _append(position, column.text + start, load_i64(column.lengths, row))
            store_i64(position, 0, column.closing)
            position += column.closing_size * is_plain
        for address in range(ending.start, ending.end):
            store_u8(position, 0, load_u8(address))
            position += 1
        store_i64(ends.start, row, position - target.start)


@helper
def _is_plain(position: int, end: int, kinds: int, known: int) -> int:
    """Return whether each character of a text is plain in its place, by the `known` bytes at `kinds`."""
    allowed = PLAIN
    while position < end:
        code = load_u8(position)
        position += 1
        if code >= 0x80:
            following = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
            code &= 0x3F >> following
            for index in range(following):
                code = code << 6 | load_u8(position, index) & 0x3F
            position += following
        if code >= known or not load_u8(kinds, code) & allowed:
            return 0
        if code != _SPACE:
            allowed = PLAIN | PLAIN_BUT_FIRST
    return 1


@kernel
def find_special(text: Input, offsets: Input, kinds: Input, is_special: Output) -> None:
    """Set a byte of `is_special` for each value that has a character which cannot be printed as it is.

    `text` is padded UTF-8, which the int64 `offsets` divide into values. `kinds` has a byte for each code
    point from zero on, which is `PLAIN`, `PLAIN_BUT_FIRST` or zero. Any later code point is special.
    """
    for row in range(is_special.end - is_special.start):
        start, end = text.start + load_i64(offsets.start, row), text.start + load_i64(offsets.start, row + 1)
        store_u8(is_special.start, row, 1 - _is_plain(start, end, kinds.start, kinds.end - kinds.start))
