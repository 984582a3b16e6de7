"""Joins small chunks of one leaf into one, so that Python's work for a run is spread over many of them.

Their dictionary pages become one dictionary, and each data page's keys index its own chunk's part of that.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from parquet_vec.column.chunk import Chunk, Run, Selection
from parquet_vec.column.header_trail import HeaderTrail
from parquet_vec.column.leaf_buffer import LeafBuffer
from parquet_vec.column.leaf_decoder import LeafDecoder
from parquet_vec.column.page_selection import wanted_runs
from parquet_vec.column.page_walk import SPARSE_READ_AHEAD, PageWalker
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.kernels.runs import (
    HEADER_BYTES,
    RUN_BYTES,
    part_rows,
)
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.storage.source import BufferSource
from parquet_vec.vectors import bitmaps

_LARGEST_CHUNK = 128 << 10
_FEWEST_CHUNKS, MOST_CHUNKS = 4, 256


def decode_chunks(chunks: Sequence[Chunk], walker: PageWalker, decoder: LeafDecoder, out: LeafBuffer) -> None:
    """Decode chunks in order: joined where that is worth it and gives the same, or else one by one."""
    first = 0
    while first < len(chunks):
        group = chunks[first : first + (count_joinable(chunks[first : first + MOST_CHUNKS], decoder) or 1)]
        if len(group) == 1 or not decode_joined(group, walker, decoder, out):
            for chunk in group:
                for run in wanted_runs(chunk, walker):
                    decoder.decode(run, out)
        first += len(group)


def count_joinable(chunks: Sequence[Chunk], decoder: LeafDecoder) -> int:
    """How many of the first chunks to join; 0 if that is not worth it."""
    if len(chunks) < _FEWEST_CHUNKS or not decoder.takes_joined_chunks:
        return 0
    count, size, codec = 0, 0, chunks[0].codec
    for chunk in chunks:
        stored = chunk.stop - chunk.start
        chunk_size = stored if stored > chunk.full_size else chunk.full_size
        size += chunk_size
        largest = SPARSE_READ_AHEAD if chunk.selection else _LARGEST_CHUNK  # a larger one may be read in part
        if chunk_size >= largest or size > RUN_BYTES or chunk.codec != codec:
            break
        count += 1
    return count if count >= _FEWEST_CHUNKS else 0


def decode_joined(chunks: Sequence[Chunk], walker: PageWalker, decoder: LeafDecoder, out: LeafBuffer) -> bool:
    """If anything is odd, undo the attempt: one by one the chunks will read, or name the place."""
    stats = walker.workspace.stats
    before = out.counts, stats.pages_decoded
    try:
        for run in _joined_runs(chunks, walker, decoder.merges_dictionaries):
            decoder.decode(run, out)
    except ParquetError:
        out.counts, stats.pages_decoded = before
        return False
    return True


def _joined_runs(chunks: Sequence[Chunk], walker: PageWalker, is_merging: bool) -> Iterator[Run]:
    memory = walker.workspace.scratch("bundle", RUN_BYTES).data
    rows, firsts, size = _read_chunks(chunks, walker, memory)
    joined = copy(chunks[0])
    joined.flat_selection = None  # while its dictionaries are walked
    joined.part = joined.part._replace(source=BufferSource(memory.toreadonly(), counts_reads=False))
    joined.limit, joined.key_ranges = size, np.empty((len(rows) // HEADER_BYTES, 2), np.int64)
    dictionary_rows = bytearray(len(chunks) * HEADER_BYTES)
    # Merged one by one, plain values would come between the dictionaries' entries.
    pages, dictionaries, joined.entries = part_rows(
        rows, firsts, is_merging, dictionary_rows, joined.key_ranges
    )
    if pages < 0:
        raise CorruptFileError("the chunks' pages are not in the usual order")
    if dictionaries:
        joined.dictionary = _as_one_run(dictionary_rows[: dictionaries * HEADER_BYTES], joined, walker)
        walker.workspace.stats.dictionary_merges += dictionaries - 1 if is_merging else 0
    joined.entries = joined.rows = sum([chunk.entries for chunk in chunks])
    joined.selection = joined.flat_selection = _joined_selection(chunks, joined.rows)
    yield from walker.runs_in(rows[: pages * HEADER_BYTES], joined, 0, 0, 0, ends_chunk=True)


def _joined_selection(chunks: Sequence[Chunk], rows: int) -> Selection | None:
    pieces = [(chunk.selection.bits if chunk.selection else None, chunk.rows) for chunk in chunks]
    bits = bitmaps.join([*pieces, (None, 8 * PADDING)])
    return None if bits is None else Selection(bits, sum([chunk.part.rows for chunk in chunks]), 0, rows)


def _read_chunks(
    chunks: Sequence[Chunk], walker: PageWalker, memory: memoryview
) -> tuple[bytearray, array[int], int]:
    """Read the chunks back to back. Return their header rows, each chunk's first row, and their size."""
    window, stats, trail = walker.window, walker.workspace.stats, HeaderTrail(walker.headers, 0, 0)
    firsts, start = array("q"), 0
    for chunk in chunks:
        stop = start + chunk.stop - chunk.start
        window.open(chunk.part.source).read_into(chunk.start, [memory[start:stop]], stop - start, stats)
        firsts.append(len(trail.rows) // HEADER_BYTES)
        trail.position, trail.entries = start, chunk.entries
        trail.follow_in_memory(memory, 0, stop)
        if trail.entries or trail.position > stop:
            raise CorruptFileError("the pages do not fit the chunk")
        start = stop
    return trail.rows, firsts, start


def _as_one_run(rows: bytearray, joined: Chunk, walker: PageWalker) -> Run:
    run_entries, walker.run_entries = walker.run_entries, joined.entries
    run, *others = walker.runs_in(rows, joined, 0, 0, 0, ends_chunk=False)
    walker.run_entries = run_entries
    if others:
        raise CorruptFileError("the dictionaries are too large for one run")
    # Pages that count as compressed are moved together, which leaves the keys between them behind.
    return run._replace(chunk=None, is_compressed=True)
