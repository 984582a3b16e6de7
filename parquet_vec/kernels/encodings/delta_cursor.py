"""Steps through lengths that `read_deltas` has checked, and through a miniblock of equal ones at once."""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import choose, least, load_u8, low_bits
from parquet_vec.kernels.runtime.rows import Row, row_at


class DeltaCursor(Row):
    """A place in a DELTA_BINARY_PACKED stream."""

    value: int
    """Only its low 32 bits, as a page's lengths have."""
    miniblocks: int
    miniblock_size: int
    base: int
    widths: int
    miniblock: int
    bits: int
    data: int
    done: int
    """The deltas of its miniblock that are in `value`."""


cursor_at = row_at(DeltaCursor)
CURSOR_BYTES = DeltaCursor.nbytes


@helper
def start_cursor(cursor: DeltaCursor, position: int) -> None:
    """Go to the first value, as if at the end of a block. This reads only the stream's header."""
    block_size, position = read_varint(position)
    cursor.miniblocks, position = read_varint(position)
    _, position = read_varint(position)
    value, cursor.data = read_zigzag(position)
    cursor.value = low_bits(value, 32)
    cursor.miniblock = cursor.miniblocks - 1
    cursor.miniblock_size = cursor.done = block_size // choose(cursor.miniblocks > 0, cursor.miniblocks, 1)
    cursor.base = cursor.bits = 0


@helper
def repeats_ahead(cursor: DeltaCursor) -> int:
    """How many of the next values are sure to equal this one."""
    return choose(cursor.bits | low_bits(cursor.base, 32), 0, cursor.miniblock_size - cursor.done)


@helper
def advance(cursor: DeltaCursor, count: int) -> None:
    """Go on by one value, or by at most `repeats_ahead`."""
    if cursor.done == cursor.miniblock_size:
        cursor.data += (cursor.miniblock_size >> 3) * cursor.bits
        cursor.miniblock += 1
        cursor.done = 0
        if cursor.miniblock == cursor.miniblocks:
            cursor.base, cursor.widths = read_zigzag(cursor.data)
            cursor.miniblock = 0
            cursor.data = cursor.widths + cursor.miniblocks
        cursor.bits = load_u8(cursor.widths, cursor.miniblock)
    delta = read_bits(cursor.data, cursor.done * cursor.bits, least(cursor.bits, 32))
    cursor.value = low_bits(cursor.value + cursor.base + delta, 32)
    cursor.done += count
