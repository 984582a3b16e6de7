"""Cuts one Snappy stream into pieces, so that the last page of a call can still keep all the lanes busy.

Most compressors start afresh after every 64 KiB of output, so that no copy reaches into an earlier piece. The
format does not promise that. If a copy does, its piece fails, and the page is then decoded whole.

Only a walk over the tags can find where a piece starts, and that walk is the very chain that lanes are meant
to hide. So several walks, the *scouts*, start at guessed places and run at once. A scout that starts inside
an element usually falls in step with the true elements after a few.

A scout records *hops*. A hop says that the elements from one place in the source end at another, and make so
many bytes of output. The true walk takes each hop whose start it lands on, and goes element by element
elsewhere. So a wrong guess costs only time.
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

# A hop is three 32-bit numbers: where it ends, the bytes of output, and where it starts. A round is one hop
# of each scout.
_TO, _OUTPUT, _FROM = range(3)
_HOP_BYTES = 12
_ROUND_BYTES = _SCOUTS * _HOP_BYTES
_hop_space = stack_space((_MOST_ROUNDS + 1) * _ROUND_BYTES)


@constant_table
def _move_table() -> bytes:
    """Return, for each tag, a word with what its element adds to a hop's `_TO` and `_OUTPUT`.

    A literal with a trailer adds nothing, so the hop ends at it.
    """
    tags = [describe(tag) for tag in range(256)]
    moves = [
        0 if n & 3 == 0 and tag.trailer_bits else tag.size | tag.length << 32 for n, tag in enumerate(tags)
    ]
    return b"".join(move.to_bytes(8, "little") for move in moves)


@primitive("None")
def _hop(builder: Any, hops: Any, base: Any, moves: Any) -> None:
    """Fill in a round of hops whose `_FROM` is set. A scout's `_TO` and `_OUTPUT` share a register."""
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
    """Send a scout through each of `_SCOUTS` stretches of source, and return the address after their hops.

    The stretches follow `base`, and each has `stretch` bytes. The places in a hop count from `base`.
    """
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
    """Cut pieces off the front of a lane, and write each as a new lane, from the address `piece` on.

    Return the address after the last new lane. There are at most `MOST_PIECES`, and there may be none.
    """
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
            output_size = load_u32(hop, _OUTPUT)
            if source < start:
                target += element_length(tags, source)
                source += element_size(tags, source)
            else:
                if (source == start) & (target + output_size <= boundary):
                    source = base + load_u32(hop, _TO)
                    target += output_size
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
