"""A cursor that steps through lengths which `read_deltas` has checked, and can pass equal ones at once."""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import choose, least, load_u8, low_bits
from parquet_vec.kernels.runtime.rows import Row, row_at


class DeltaCursor(Row):
    """A place in a DELTA_BINARY_PACKED stream."""

    value: int
    """The low 32 bits of the current value, which are all that a length has."""
    miniblocks: int
    miniblock_size: int
    base: int
    """The current block's least delta."""
    widths: int
    """The address of the current block's bit widths."""
    miniblock: int
    bits: int
    data: int
    """The current miniblock's number in its block, its bit width, and the address of its deltas."""
    done: int
    """How many of the current miniblock's deltas have been added to `value`."""


cursor_at = row_at(DeltaCursor)
CURSOR_BYTES = DeltaCursor.nbytes


@helper
def start_cursor(cursor: DeltaCursor, position: int) -> None:
    """Put a cursor on the first value of the stream at `position`. This reads only the stream's header.

    The cursor is left as if at the end of a block, so that `advance` opens the first one.
    """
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
    """Return how many of the next values are sure to equal the current one."""
    return choose(cursor.bits | low_bits(cursor.base, 32), 0, cursor.miniblock_size - cursor.done)


@helper
def advance(cursor: DeltaCursor, count: int) -> None:
    """Move a cursor on by `count` values, which must be 1 or at most `repeats_ahead`."""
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
