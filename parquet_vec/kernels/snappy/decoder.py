"""Decompresses raw Snappy, several pages at once.

    stream  := <the size of the output, as a varint of at most five bytes> element*
    element := literal | copy                       the low two bits of the first byte, its tag, say which
    literal := <length - 1 : 6 bits> 00 bytes       for a length of at most 60
             | <59 + n : 6 bits> 00 <length - 1 : n bytes> bytes
    copy    := <offset >> 8 : 3 bits> <length - 4 : 3 bits> 01 <offset & 255 : 1 byte>
             | <length - 1 : 6 bits> 10 <offset : 2 bytes>
             | <length - 1 : 6 bits> 11 <offset : 4 bytes>

A copy repeats the output from `offset` bytes back, and may run on into the bytes that it writes.

A decoder waits on one chain of steps: load a tag, find the element's size, load the next tag. So we decode a
few pages at once, an element of each in turn, and their chains overlap. A *job* is a page to decompress, and
a *lane* is the state of one that is under way (it is no SIMD lane). `lanes.py` has the loop over the lanes,
and `pieces.py` cuts up a page when no other is left. This module gives the lanes their jobs, and decodes the
elements at which the loop stops.

Snappy is the one codec that we decode ourselves. A library is handed one page, so it cannot overlap the
chains, while a task knows all its pages. Other codecs spend their time elsewhere.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.flow import copy_in_order, stack_space
from parquet_vec.kernels.runtime.jit import Input, helper, kernel
from parquet_vec.kernels.runtime.memory import copy_bytes, load_i64, load_u8, store_i64
from parquet_vec.kernels.snappy.lanes import (
    JOB,
    JOB_BYTES,
    LANE_BYTES,
    LANES,
    SOURCE,
    SOURCE_END,
    TARGET,
    TARGET_END,
    TARGET_START,
    run_lanes,
)
from parquet_vec.kernels.snappy.pieces import MOST_PIECES, PIECE_BYTES, cut_into_pieces
from parquet_vec.kernels.snappy.tags import (
    STRIDE,
    element_length,
    element_offset,
    element_size,
    is_literal,
    tag_table,
)

_UNFINISHED, _FINISHED, _DAMAGED = range(3)
_lane_space = stack_space(LANES * LANE_BYTES)
_piece_space = stack_space(MOST_PIECES * LANE_BYTES)


@helper
def _open(lane: int, job: int) -> int:
    """Put a job in a lane, and return whether the size that its stream declares is that of its target."""
    source, target = load_i64(job, SOURCE), load_i64(job, TARGET)
    declared = 0
    shift = 0
    byte = 128
    while byte >= 128 and shift < 35:
        byte = load_u8(source)
        declared |= (byte & 127) << shift
        source += 1
        shift += 7
    copy_bytes(lane, job, JOB_BYTES)
    store_i64(lane, SOURCE, source)
    store_i64(lane, TARGET_START, target)
    store_i64(lane, JOB, job)
    return (byte < 128) & (declared >> 32 == 0) & (declared == load_i64(job, TARGET_END) - target)


@helper
def _decode_exactly(lane: int, tags: int) -> int:
    """Decode a lane's next element with every check, or all that are left if its target is nearly full.

    Return `_UNFINISHED`, `_FINISHED` or `_DAMAGED`.
    """
    source, source_end = load_i64(lane, SOURCE), load_i64(lane, SOURCE_END)
    target, target_end = load_i64(lane, TARGET), load_i64(lane, TARGET_END)
    while source < source_end:
        length = element_length(tags, source)
        after = source + element_size(tags, source)
        if (after > source_end) | (length > target_end - target):
            return _DAMAGED
        if is_literal(source):
            copy_bytes(target, after - length, length)
        else:
            origin = target - element_offset(tags, source)
            if (origin == target) | (origin < load_i64(lane, TARGET_START)):
                return _DAMAGED
            copy_in_order(target, origin, length)
        source = after
        target += length
        if target_end - target >= STRIDE:
            store_i64(lane, SOURCE, source)
            store_i64(lane, TARGET, target)
            return _UNFINISHED
    return _FINISHED if (source == source_end) & (target == target_end) else _DAMAGED


@kernel
def decompress(jobs: Input) -> int:
    """Decompress the source of every job into its target. Return -1, or else the index of a damaged job.

    A job is four int64 addresses: the start and end of its source, and those of its target. `PADDING`
    readable bytes must follow each source. Nothing outside a target is written.
    """
    lanes = _lane_space()
    pieces = _piece_space()
    tags = tag_table()
    job = jobs.start
    jobs_end = jobs.end
    piece = pieces
    pieces_end = pieces
    busy = 0
    may_cut = True
    was_cut = False
    while True:
        lane = lanes + busy * LANE_BYTES
        state = _UNFINISHED
        if busy < LANES and job < jobs_end:
            state = _UNFINISHED if _open(lane, job) else _DAMAGED
            job += JOB_BYTES
            busy += 1
        elif busy < LANES and piece < pieces_end:
            copy_bytes(lane, piece, LANE_BYTES)
            piece += LANE_BYTES
            busy += 1
        elif busy == 0:
            return -1
        elif (
            (busy == 1) & may_cut & (load_i64(lanes, TARGET_END) - load_i64(lanes, TARGET) > 2 * PIECE_BYTES)
        ):
            piece = pieces
            pieces_end = cut_into_pieces(lanes, pieces, tags)
            was_cut = True
            may_cut = (
                pieces_end == pieces + MOST_PIECES * LANE_BYTES
            )  # only a lack of space ended the cutting
            continue
        else:
            lane = run_lanes(lanes, busy, tags)

        if state == _UNFINISHED:
            state = _decode_exactly(lane, tags)
        if state == _FINISHED:
            busy -= 1
            copy_bytes(lane, lanes + busy * LANE_BYTES, LANE_BYTES)
        elif state == _DAMAGED:
            job = load_i64(lane, JOB)
            if not was_cut:
                return (job - jobs.start) // JOB_BYTES
            # A sound stream may copy across a cut. No other job is left, so start this one again, whole.
            busy = 0
            piece = pieces_end
            jobs_end = job + JOB_BYTES
            may_cut = False
            was_cut = False
