"""Makes a span of each chunk that a read needs, and estimates its work and its memory."""

from __future__ import annotations

from parquet_vec.kernels.runtime.faults import BAD_CHUNK, fault
from parquet_vec.kernels.runtime.jit import Input, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, fill_bytes, greatest, least, load_i64
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import MOST_CLAIMED, SPAN_BYTES, Chunk, Leaf, RowGroup, Span, chunk_at

_FIRST_BYTE = 4  # after the magic
_FEW_ROWS = 256
_MOST_ENTRIES = (1 << 62) - 1
_NEARLY_ONE = 0.99  # for rounding up
WORK_OF_CHUNK = 512
"""The fixed cost that is counted for any span, in bytes."""


@helper
def measure_span(span: Span, leaf: Leaf) -> int:
    """Set a span's `work`, and return about how many bytes its decompressed pages and its values take."""
    entries = least(span.entry_stop - span.entry, MOST_CLAIMED)
    width = least(leaf.width, 1 << 16)
    uses_scratch = leaf.is_transformed or span.selection or leaf.max_repetition + leaf.max_definition > 1
    stored = least(span.stop - span.start, MOST_CLAIMED)
    values = least(entries * width, MOST_CLAIMED)
    span.work = (
        WORK_OF_CHUNK + stored + span.full_size + choose(uses_scratch, values >> 1, values >> 3) + entries
    )
    return span.full_size + values


@helper
def add_size(span: Span, page_bytes: int, entries: int) -> None:
    """Add `page_bytes` to a span's `full_size`, and also the shared prefixes of so many `entries`."""
    prefixes = least(entries, MOST_CLAIMED) * greatest(span.prefix_bytes, 0)
    span.full_size = least(span.full_size + least(page_bytes, MOST_CLAIMED) + prefixes, MOST_CLAIMED)


@helper
def _first_page(chunk: Chunk, limit: int) -> int:
    """Return where a chunk starts, or `limit` if it has no page.

    Writers give the offset 0 for a page that is absent, and for some that are there.
    """
    start = chunk.data_offset if chunk.data_offset >= _FIRST_BYTE else limit
    return least(chunk.dictionary_offset, start) if chunk.dictionary_offset >= _FIRST_BYTE else start


@helper
def _is_readable(chunk: Chunk, row_group: RowGroup, leaf: Leaf, readable_codecs: int) -> int:
    """Return whether a chunk is in this file, can be decrypted and decompressed, and has sound counts."""
    if chunk.elsewhere_size > 0 or (chunk.encryption >= 0 and chunk.cipher <= 0):
        return 0
    if not (0 <= chunk.codec < 64 and readable_codecs >> chunk.codec & 1):
        return 0
    most_entries = _MOST_ENTRIES if leaf.max_repetition else row_group.rows
    return chunk.stored_size >= 0 and row_group.rows <= chunk.entries <= most_entries


@helper
def _describe(span: Span, chunk: Chunk, row_group: RowGroup, leaf: Leaf, readable_codecs: int) -> None:
    """Fill a span with a whole chunk. If the chunk cannot be read, the span gets a fault and stays empty."""
    span.file = row_group.file
    span.row_group = row_group.number
    span.row_group_id = row_group.first_row
    span.limit = row_group.limit
    span.row_stop = span.chunk_rows = row_group.rows
    span.selection = row_group.selection
    span.wanted = row_group.wanted

    span.start = span.stop = _first_page(chunk, row_group.limit)
    span.first_data_page = span.start < chunk.data_offset
    span.codec = chunk.codec
    span.cipher = greatest(chunk.cipher, 0)
    span.index_size = chunk.index_size
    span.ends_indices = 1
    if span.start < span.limit and _is_readable(chunk, row_group, leaf, readable_codecs):
        span.stop += least(chunk.stored_size, span.limit - span.start)
        span.entry_stop = chunk.entries
    else:
        span.status = fault(BAD_CHUNK, 0)
    span.wanted_stop = span.entry_stop if leaf.max_repetition else row_group.wanted_stop


@kernel
def list_spans(
    row_groups: Rows[RowGroup],
    leaves: Rows[Leaf],
    readable_codecs: int,
    prefix_bytes: Input,
    most_work: int,
    most_memory: int,
    smallest_narrow: int,
    spans: Rows[Span],
) -> int:
    """Fill a span for each leaf of each row group, and return how many of them `must_be_cut`.

    `readable_codecs` has a bit for each codec that a chunk may have. `prefix_bytes` has a number for each
    span, or is None to leave shared prefixes out of their sizes.

    A span must be cut if it passes `most_work` or `most_memory`, if its prefixes have yet to be sampled, or
    if it `is_narrow` and has at least `smallest_narrow` stored bytes.
    """
    index = to_cut = 0
    for row_group in row_groups:
        wanted_range = row_group.wanted_stop - row_group.wanted_start
        is_narrow = row_group.wanted < _FEW_ROWS or 2 * wanted_range < row_group.rows
        for number in range(leaves.size):
            span = spans[index]
            leaf = leaves[number]
            chunk = chunk_at(row_group.chunks)[leaf.column]
            fill_bytes(span.at, 0, SPAN_BYTES)
            span.leaf = number
            _describe(span, chunk, row_group, leaf, readable_codecs)
            if prefix_bytes.start:
                span.prefix_bytes = load_i64(prefix_bytes.start, index)
            add_size(span, greatest(chunk.full_size, 0), span.entry_stop)
            span.is_narrow = is_narrow and row_group.selection != 0

            memory = measure_span(span, leaf)
            is_large = memory > most_memory or span.work > most_work or span.prefix_bytes < 0
            may_skip_pages = span.is_narrow and span.stop - span.start >= smallest_narrow
            if not span.status and (is_large or may_skip_pages):
                span.must_be_cut = 1
                to_cut += 1
            index += 1
    return to_cut


@brief_kernel
def widest_row(spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Estimate the bytes of a decoded row in each row group that `list_spans` listed, and return the most."""
    widest = 0
    for first in range(0, spans.size, leaves.size):
        size = 0.0  # a float, since a footer's numbers could overflow an integer
        for number in range(leaves.size):
            span = spans[first + number]
            leaf = leaves[number]
            size += 1.0 * span.entry_stop * leaf.width + span.full_size * leaf.has_views
        size /= greatest(spans[first].chunk_rows, 1)
        widest = greatest(widest, int(size + _NEARLY_ONE) if size < MOST_CLAIMED else MOST_CLAIMED)
    return widest
