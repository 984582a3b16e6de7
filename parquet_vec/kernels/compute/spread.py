"""Move densely decoded values to their slots, and zero the slots of nulls."""

from __future__ import annotations

from functools import cache

from parquet_vec.kernels.compute.bitmap import STEP, get_bit
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, copy_bytes, fill_bytes, load_i64, low_bits
from parquet_vec.kernels.runtime.simd import load_bytes, shuffle_bytes, store_register


@cache
def moves_for(width: int) -> bytes | None:
    """For each pattern of nulls among the slots of one register: its shuffle, and the bytes that it uses."""
    if width not in (1, 2, 4, 8, 16):
        return None
    slots, table = min(16 // width, 8), b""
    for pattern in range(1 << slots):
        shuffle, used = b"", 0
        for slot in range(slots):
            present = pattern >> slot & 1
            shuffle += bytes(range(used, used + width)) if present else b"\x80" * width
            used += width * present
        table += shuffle.ljust(16, b"\x80") + used.to_bytes(16, "little")
    return table


@helper
def _spread_step(dense: int, bits: int, slots: int, width: int, moves: int, target: int) -> int:
    """Fill `STEP` slots, `slots` at a time, and return the position after the values used."""
    for eight in range(target, target + STEP * width, 8 * width):
        for slot in range(0, 8, slots):
            if width == 16:  # the first move uses no bytes, so its second half is a register of zeros
                store_register(eight, slot, load_bytes(choose(bits >> slot & 1, dense, moves + 16)))
                dense += 16 * (bits >> slot & 1)
            else:
                move = moves + 32 * low_bits(bits >> slot, slots)
                store_register(eight + slot * width, 0, shuffle_bytes(load_bytes(dense), load_bytes(move)))
                dense += load_i64(move, 2)
        bits >>= 8
    return dense


@kernel
def spread(
    dense: Input, width: int, moves: Input, validity: Input, bit: int, count: int, target: Output
) -> None:
    """Fill exactly `count` slots. `dense` is padded, and has a value for each set bit from `bit` on."""
    source, done = dense.start, 0
    while moves.start and done + STEP + 16 <= count:
        bits, slot = read_bits(validity.start, bit + done, STEP), target.start + done * width
        # The constants let the compiler unroll the common widths.
        if width == 4:
            source = _spread_step(source, bits, 4, 4, moves.start, slot)
        elif width == 8:
            source = _spread_step(source, bits, 2, 8, moves.start, slot)
        elif width == 16:
            source = _spread_step(source, bits, 1, 16, moves.start, slot)
        else:
            source = _spread_step(source, bits, 8, width, moves.start, slot)
        done += STEP
    while done < count:
        if get_bit(validity.start, bit + done):
            copy_bytes(target.start + done * width, source, width)
            source += width
        else:
            fill_bytes(target.start + done * width, 0, width)
        done += 1
