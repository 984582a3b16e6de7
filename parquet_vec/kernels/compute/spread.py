"""Moves values that were decoded back to back to their slots, and zeroes the slots of nulls.

A *move* fills the slots of one register, for one pattern of nulls among them. It is a shuffle of 16 bytes,
and then 16 bytes that say how many bytes of values the shuffle uses.
"""

from __future__ import annotations

from array import array
from functools import cache

from parquet_vec.kernels.compute.bitmap import get_bit
from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    load_i64,
    load_u8,
    low_bits,
    store_i64,
)
from parquet_vec.kernels.runtime.simd import load_bytes, low_word, shuffle_bytes, store_register

_WIDEST = 16


@cache
def all_moves() -> bytes:
    """Return the table of moves for every width.

    It starts with an int64 for each width, which is the offset of that width's moves, or zero if it has none.
    """
    offsets = array("q", bytes(8 * (_WIDEST + 2)))
    moves = b""
    for width in (1, 2, 4, 8, 16):
        offsets[width] = 8 * len(offsets) + len(moves)
        moves += _moves(width)
    return offsets.tobytes() + moves


def _moves(width: int) -> bytes:
    """Return the move for each pattern of validity bits, for values of `width` bytes."""
    positions = bytes(range(_WIDEST))
    moves = [(b"", 0)]
    for _ in range(min(16 // width, 8)):  # each further slot is the highest bit of the pattern
        with_null = [(shuffle + b"\x80" * width, used) for shuffle, used in moves]
        with_value = [(shuffle + positions[used : used + width], used + width) for shuffle, used in moves]
        moves = with_null + with_value
    return b"".join([shuffle.ljust(16, b"\x80") + used.to_bytes(16, "little") for shuffle, used in moves])


@helper
def _spread_eights(
    dense: int, validity: int, eights: int, slots: int, width: int, moves: int, target: int
) -> int:
    """Fill eight slots for each byte of validity, `slots` at a time. Return the position after the values."""
    for index in range(eights):
        bits = load_u8(validity, index)
        eight = target + 8 * width * index
        for slot in range(0, 8, slots):
            if width == 16:  # the first move uses no bytes, so its second half is a register of zeros
                store_register(eight, slot, load_bytes(choose(bits >> slot & 1, dense, moves + 16)))
                dense += 16 * (bits >> slot & 1)
                continue
            move = moves + 32 * low_bits(bits >> slot, slots)
            register = shuffle_bytes(load_bytes(dense), load_bytes(move))
            if width == 1:
                store_i64(eight, 0, low_word(register))
            else:
                store_register(eight + slot * width, 0, register)
            dense += load_i64(move, 2)
    return dense


@helper
def spread(dense: int, width: int, table: int, validity: int, count: int, target: int) -> None:
    """Fill exactly `count` slots at `target` with the values at `dense`, and with zeros for the nulls.

    `table` is the address of `all_moves()`. The values are padded, and may lie in the last of the slots.
    """
    moves = table + load_i64(table, choose(width > _WIDEST, 0, width))
    eights = choose(moves == table, 0, count >> 3)
    # The constants let the compiler unroll the common widths.
    if width == 4:
        dense = _spread_eights(dense, validity, eights, 4, 4, moves, target)
    elif width == 8:
        dense = _spread_eights(dense, validity, eights, 2, 8, moves, target)
    elif width == 16:
        dense = _spread_eights(dense, validity, eights, 1, 16, moves, target)
    else:
        dense = _spread_eights(dense, validity, eights, 8, width, moves, target)
    for slot in range(8 * eights, count):
        if get_bit(validity, slot):
            copy_bytes(target + slot * width, dense, width)
            dense += width
        else:
            fill_bytes(target + slot * width, 0, width)
