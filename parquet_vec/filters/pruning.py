"""Ruling out row groups and pages by their statistics, bloom filters and page indexes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from parquet_vec.errors import CorruptFileError
from parquet_vec.filters.predicate import Membership, Predicate
from parquet_vec.format import bloom
from parquet_vec.format.column_index import read_column_index, summarize_pages
from parquet_vec.format.footer import Footer
from parquet_vec.format.offset_index import read_offset_index
from parquet_vec.format.statistics import (
    ChunkWithStatistics,
    LeafOrder,
    MetaDataWithStatistics,
    Summary,
    summarize_chunk,
)
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Reader

Ranges = list[tuple[int, int]]
_MAX_BLOOM_PROBES = 256  # with more, one false positive is all but certain


class LeafPruner:
    """Prunes by one predicate on one leaf of a file."""

    def __init__(self, predicate: Predicate, column: ColumnDescriptor, footer: Footer) -> None:
        self._predicate, self._column, self._footer = predicate, column, footer
        self._can_prune = not (predicate.type.is_nested or column.max_repetition_level or column.refusal)
        self._order = LeafOrder(footer, column, predicate.type)

    def may_match(self, row_group: int, reader: Reader, stats: ReadStats) -> bool:
        """False only if the chunk's statistics or bloom filter prove that no row of the row group matches."""
        predicate, chunk = self._predicate, self._chunk(row_group)
        if chunk is None or (meta := chunk.meta_data) is None:
            return True
        summary = summarize_chunk(meta, self._order, meta.num_values)
        if not _admits(predicate, summary):
            return False
        if meta.bloom_filter_offset is None or not isinstance(predicate, Membership) or predicate.negated:
            return True
        if predicate.matches_nan and summary.may_hold_nans:  # a NaN has too many spellings to probe for
            return True
        read = partial(reader.read, stats=stats)
        return _passes_bloom_filter(predicate, summary, self._order, self._footer, meta, read)

    def candidate_rows(self, row_group: int, reader: Reader, stats: ReadStats) -> Ranges | None:
        """The (start, stop) rows of the pages that may match, ascending; None without a usable page index."""
        footer, order, chunk = self._footer, self._order, self._chunk(row_group)
        if chunk is None or chunk.column_index_offset < 0:
            return None
        read = partial(reader.read, stats=stats)
        index = read_column_index(footer, chunk, read) if order.has_page_bounds else None
        if index is None or (offsets := read_offset_index(footer, row_group, chunk, read)) is None:
            return None
        first_rows = offsets.first_rows
        pages = summarize_pages(index, list(map(operator.sub, first_rows[1:], first_rows)), chunk, order)
        if pages is None:
            return None
        ranges: Ranges = []
        for page, start, stop in zip(pages, first_rows, first_rows[1:], strict=False):
            if start < stop and _admits(self._predicate, page):
                ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, stop))
        return ranges

    def _chunk(self, row_group: int) -> ChunkWithStatistics | None:
        """The chunk, if its statistics are about the predicate's values, one for each row."""
        rows = self._footer.row_groups[row_group].num_rows
        if not (self._can_prune and rows):
            return None
        try:
            chunk = self._footer.chunk(row_group, self._column.index, ChunkWithStatistics)
        except CorruptFileError:  # if more than the statistics is damaged, reading the chunk says so
            return None
        meta = chunk.meta_data
        if meta is None or chunk.crypto_metadata or chunk.file_path:
            return None
        return chunk if meta.type == self._column.physical_type and meta.num_values == rows else None


def _admits(predicate: Predicate, summary: Summary) -> bool:
    low, high, may_hold_values, may_hold_nulls, may_hold_nans = summary
    if (may_hold_nulls and predicate.matches_null) or (may_hold_nans and predicate.matches_nan):
        return True
    if not may_hold_values or predicate.matches_any_value is False:
        return False
    return low is None or predicate.may_match_between(low, high)


def _passes_bloom_filter(
    predicate: Membership,
    summary: Summary,
    order: LeafOrder,
    footer: Footer,
    meta: MetaDataWithStatistics,
    read: Callable[[int, int], bytes],
) -> bool:
    keys = predicate.keys if summary.low is None else predicate.keys_between(summary.low, summary.high)
    # A bound is nearly always a value that is there.
    if order.values is None or len(keys) > _MAX_BLOOM_PROBES or keys[0] == summary.low:
        return True
    if order.values.has_spare_bits and summary.low is None:
        return True
    probes: list[bytes] = []
    for spellings in map(order.values.spellings, keys):
        if spellings is None:
            return True
        probes += spellings
    return bloom.may_contain(footer, meta, probes, read)
