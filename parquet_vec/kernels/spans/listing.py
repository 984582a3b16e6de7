"""Makes a span of each chunk that a read needs, and estimates its work and its memory."""

from __future__ import annotations

from parquet_vec.kernels.runtime.faults import BAD_CHUNK, fault
from parquet_vec.kernels.runtime.jit import Input, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    greatest,
    least,
    load_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import (
    MOST_CLAIMED,
    Leaf,
    RowGroup,
    Span,
    chunk_at,
)

_FIRST_BYTE = 4  # after the magic
_FEW_ROWS = 256
_NEARLY_ONE = 0.99  # for rounding up
WORK_OF_CHUNK = 512


@helper
def measure_span(span: Span, leaf: Leaf) -> int:
    """Set the span's work, and return the memory that its decoded values take."""
    entries = least(span.entry_stop - span.entry, MOST_CLAIMED)
    width = least(leaf.width, 1 << 16)
    uses_scratch = leaf.is_transformed | span.selection | (leaf.max_repetition + leaf.max_definition > 1)
    stored = least(span.stop - span.start, MOST_CLAIMED)
    values = least(entries * width, MOST_CLAIMED)
    span.work = (
        WORK_OF_CHUNK + stored + span.full_size + choose(uses_scratch, values >> 1, values >> 3) + entries
    )
    return span.full_size + values


@helper
def add_size(span: Span, page_bytes: int, entries: int) -> None:
    """Add to the span's `full_size` some pages, and the prefixes of so many entries."""
    prefixes = least(entries, MOST_CLAIMED) * greatest(span.prefix_bytes, 0)
    span.full_size = least(span.full_size + least(page_bytes, MOST_CLAIMED) + prefixes, MOST_CLAIMED)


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
    """Fill a span for each leaf of each row group. Return how many pass a bound, and so must be cut.

    `readable_codecs` has a bit for each codec that a chunk may have. `prefix_bytes` has a number for each
    span, or is None to leave shared prefixes out of their sizes.
    """
    index = large = 0
    for row_group in row_groups:
        is_narrow = (row_group.wanted < _FEW_ROWS) | (
            2 * (row_group.wanted_stop - row_group.wanted_start) < row_group.rows
        )
        for number in range(leaves.size):
            span = spans[index]
            leaf = leaves[number]
            chunk = chunk_at(row_group.chunks)[leaf.column]
            # Writers give 0 for a page that is absent, and for some that are there.
            start = choose(chunk.data_offset >= _FIRST_BYTE, chunk.data_offset, row_group.limit)
            start = least(
                choose(chunk.dictionary_offset >= _FIRST_BYTE, chunk.dictionary_offset, start), start
            )
            most_entries = choose(leaf.max_repetition, (1 << 62) - 1, row_group.rows)
            is_unlocked = (chunk.encryption < 0) | (chunk.cipher > 0)
            is_readable = 0 <= chunk.codec < 64 and readable_codecs >> chunk.codec & 1 == 1
            is_sound = (
                is_unlocked & is_readable & (chunk.elsewhere_size <= 0) & (start < row_group.limit)
                & (chunk.stored_size >= 0) & (row_group.rows <= chunk.entries <= most_entries)
            )  # fmt: skip
            span.leaf = number
            span.file = row_group.file
            span.row_group = row_group.number
            span.row_group_id = row_group.first_row
            span.cipher = choose(chunk.cipher > 0, chunk.cipher, 0)
            span.first_data_page = start < chunk.data_offset
            span.start = start
            span.limit = row_group.limit
            span.codec = chunk.codec
            span.stop = start + choose(is_sound, least(chunk.stored_size, row_group.limit - start), 0)
            span.page = span.entry = span.row = span.range = 0
            span.skipped = span.left = span.dictionary_size = 0
            span.is_cut = span.is_tested = 0
            span.ends_indices = 1
            span.entry_stop = choose(is_sound, chunk.entries, 0)
            span.wanted_stop = choose(leaf.max_repetition, span.entry_stop, row_group.wanted_stop)
            span.row_stop = span.chunk_rows = row_group.rows
            span.selection = row_group.selection
            span.wanted = row_group.wanted
            span.index_size = chunk.index_size
            span.prefix_bytes = load_i64(prefix_bytes.start, index) if prefix_bytes.start else 0
            span.full_size = 0
            add_size(span, greatest(chunk.full_size, 0), span.entry_stop)
            span.status = choose(is_sound, 0, fault(BAD_CHUNK, 0))
            span.is_narrow = is_narrow & (row_group.selection != 0)
            memory = measure_span(span, leaf)
            is_large = (memory > most_memory) | (span.work > most_work) | (span.prefix_bytes < 0)
            span.must_be_cut = is_sound & (is_large | span.is_narrow & (span.stop - start >= smallest_narrow))
            large += span.must_be_cut
            index += 1
    return large


@brief_kernel
def widest_row(spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Return about the bytes of a decoded row, in the widest of the row groups that `list_spans` listed."""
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
