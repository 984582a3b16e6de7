"""Cuts one Snappy stream into pieces, so that a page that is left alone still fills the lanes.

Most compressors start afresh after every 64 KiB of output, so that no copy reaches into an earlier piece.
The format does not promise that: a piece fails if one does, and its page is then decoded whole.

Only a walk over the tags finds where a piece starts, and that is the very chain that lanes are to hide. So
scouts start at guessed places, all at once. A wrong guess falls in step with the true elements after a few.
A scout notes hops: "elements from here end there, and make so many bytes". The true walk takes each hop whose
start it lands on, and goes element by element elsewhere. So a wrong guess costs only time.
"""

from __future__ import annotations

from typing import Any

from parquet_vec.kernels.runtime.flow import countdown, increase, stack_space, variable
from parquet_vec.kernels.runtime.jit import helper, kernel, primitive
from parquet_vec.kernels.runtime.memory import (
    WORD,
    constant_table,
    copy_bytes,
    divide_unsigned,
    least,
    load_i64,
    load_u32,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.snappy.lanes import (
    LANE_BYTES,
    LANES,
    SOURCE,
    SOURCE_END,
    TARGET,
    TARGET_END,
    TARGET_START,
)
from parquet_vec.kernels.snappy.tags import describe, element_length, element_size, read

MOST_PIECES = 64
PIECE_BYTES = 1 << 16
_SCOUTS = 10
_HOP_ELEMENTS = 64
_MOST_ROUNDS = 256
_LONGEST_HOP = 61 * _HOP_ELEMENTS
_LONGEST_STRETCH = 32 << 10
_SAMPLE_ELEMENTS = 128
_SAMPLE_BYTES = 8192

# A hop is three 32-bit numbers, and a round is a hop of each scout.
_TO, _MADE, _FROM = range(3)
_HOP_BYTES = 12
_ROUND_BYTES = _SCOUTS * _HOP_BYTES
_hop_space = stack_space((_MOST_ROUNDS + 1) * _ROUND_BYTES)


@constant_table
def _move_table() -> bytes:
    """What each tag adds to a hop's `_TO` and `_MADE`. A literal with a trailer adds nothing, and ends it."""
    tags = [describe(tag) for tag in range(256)]
    moves = [
        0 if n & 3 == 0 and tag.trailer_bits else tag.size | tag.length << 32 for n, tag in enumerate(tags)
    ]
    return b"".join(move.to_bytes(8, "little") for move in moves)


@primitive("None")
def _hop(builder: Any, hops: Any, base: Any, moves: Any) -> None:
    """Complete a round of hops, from their starts. A scout's `_TO` and `_MADE` share a register."""
    records = [builder.add(hops, WORD(scout * _HOP_BYTES)) for scout in range(_SCOUTS)]
    states = [variable(builder, read(builder, 32, record, 4 * _FROM)) for record in records]
    with countdown(builder, WORD(_HOP_ELEMENTS)):
        for state in states:
            tag = read(builder, 8, base, builder.and_(builder.load(state), WORD(0xFFFF_FFFF)))
            increase(builder, state, load_i64.function(builder, moves, tag))
    for record, state in zip(records, states, strict=True):
        store_i64.function(builder, record, WORD(0), builder.load(state))


@helper
def _scout(base: int, stretch: int, hops: int, tags: int) -> int:
    """Send a scout through each stretch of the source after `base`. Return the end of their hops."""
    moves = _move_table()
    last = hops + _MOST_ROUNDS * _ROUND_BYTES
    scout = 0
    behind = True
    while scout < _SCOUTS:
        store_i32(hops + scout * _HOP_BYTES, _FROM, scout * stretch)
        scout += 1
    while behind and hops < last:
        _hop(hops, base, moves)
        goal = stretch
        behind = False
        while goal <= _SCOUTS * stretch:
            position = load_u32(hops, _TO)
            if load_i64(moves, load_u32(base + position) & 255) == 0:
                # A literal that seems to pass the goal is most often a wrong guess.
                size = element_size(tags, base + position)
                position += size if position + size < goal else 1
            store_i32(hops + _ROUND_BYTES, _FROM, least(position, goal))
            behind |= position < goal
            goal += stretch
            hops += _HOP_BYTES
    return hops


@kernel
def cut_into_pieces(lane: int, piece: int, tags: int) -> int:
    """Move pieces from the front of a lane into lanes at `piece`, and return the end of those."""
    source, target = load_i64(lane, SOURCE), load_i64(lane, TARGET)
    boundary = target + PIECE_BYTES - ((target - load_i64(lane, TARGET_START)) & (PIECE_BYTES - 1))
    # The lane goes on beside the pieces, so its own share needs no scouts.
    limit = load_i64(lane, SOURCE_END) - _LONGEST_HOP
    limit -= divide_unsigned(limit - source, LANES + 1)
    hops = _hop_space()
    last = piece + MOST_PIECES * LANE_BYTES
    while source + _SAMPLE_BYTES < limit:
        # Long literals are copied in less time than scouts take to pass them.
        ahead = source
        count = 0
        while count < _SAMPLE_ELEMENTS:
            ahead += element_size(tags, ahead)
            count += 1
            if ahead > source + _SAMPLE_BYTES:
                return piece

        base = source
        first = hops
        hop = hops
        hops_end = _scout(base, least(divide_unsigned(limit - base, _SCOUTS), _LONGEST_STRETCH), hops, tags)
        while first < hops + _ROUND_BYTES:  # through each scout's hops in turn
            start = base + load_u32(hop, _FROM)
            made = load_u32(hop, _MADE)
            if source < start:
                target += element_length(tags, source)
                source += element_size(tags, source)
            else:
                if (source == start) & (target + made <= boundary):
                    source = base + load_u32(hop, _TO)
                    target += made
                hop += _ROUND_BYTES
                if hop >= hops_end:
                    first = hop = first + _HOP_BYTES
            if target >= boundary:
                is_outside = (target >= load_i64(lane, TARGET_END)) | (source >= load_i64(lane, SOURCE_END))
                if is_outside | (target > boundary) | (piece == last):
                    return piece
                copy_bytes(piece, lane, LANE_BYTES)
                store_i64(piece, SOURCE_END, source)
                store_i64(piece, TARGET_END, target)
                store_i64(lane, SOURCE, source)
                store_i64(lane, TARGET, target)
                store_i64(lane, TARGET_START, target)
                piece += LANE_BYTES
                boundary += PIECE_BYTES
    return piece
