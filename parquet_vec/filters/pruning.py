"""Rules out row groups and pages by their statistics, bloom filters and page indexes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from parquet_vec.errors import CorruptFileError
from parquet_vec.filters.predicate import Membership, Predicate
from parquet_vec.filters.rounds import Fetch, Question, answer_all
from parquet_vec.format.footer import Footer, Read
from parquet_vec.format.indexes import bloom_filter
from parquet_vec.format.indexes.chunk_summaries import statistics_table, summarize_chunks
from parquet_vec.format.indexes.column_index import read_column_index, summarize_pages
from parquet_vec.format.indexes.offset_index import read_offset_index
from parquet_vec.format.indexes.statistics import ChunkWithStatistics, LeafOrder, Summaries
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.writers.faulty_writers import writes_sound_indexes
from parquet_vec.kernels.statistics import ChunkStatistics
from parquet_vec.kernels.tables import RowGroup

_MAX_BLOOM_PROBES = 256  # with more literals than this, a false positive is all but certain


class LeafPruner:
    """Finds the row groups and pages of one leaf column in which no row can match one predicate."""

    def __init__(self, predicate: Predicate, column: ColumnDescriptor, footer: Footer) -> None:
        self._predicate = predicate
        self._column = column
        self._footer = footer
        self._can_prune = not (predicate.type.is_nested or column.max_repetition_level or column.refusal)
        self._order = LeafOrder(footer, column, predicate.type)

    def check(
        self,
        row_groups: np.ndarray,
        open_file: Callable[[int], tuple[Footer, Read]],
        fetch: Fetch | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return two bool arrays: whether each row group may hold a match, and whether it has a page index.

        `row_groups` is a table of row groups from any files that have the same `SharedMetadata` as this
        pruner's footer. A row group may match unless its chunk's statistics or bloom filter prove otherwise.

        `open_file` returns the footer and the read function for a file's number. For remote files, give
        `fetch`, so that their bloom filters are requested together.
        """
        if not self._can_prune:
            return np.ones(len(row_groups), np.bool_), np.zeros(len(row_groups), np.bool_)
        predicate = self._predicate
        table, is_usable = statistics_table(row_groups, self._column)
        summaries = summarize_chunks(table, self._order)
        may_match = admits(predicate, summaries) | ~is_usable
        if isinstance(predicate, Membership) and self._uses_bloom_filters(predicate):
            has_filter = is_usable & (table[:, ChunkStatistics.bloom_offset] >= 0)
            may_match_null = summaries.may_hold_nulls & predicate.matches_null  # a bloom filter has no nulls
            rows = np.flatnonzero(may_match & has_filter & ~may_match_null)
            questions = []
            for row in rows:
                file, row_group = row_groups[row, [RowGroup.file, RowGroup.number]].tolist()
                bounds = (summaries.low[row], summaries.high[row]) if summaries.has_bounds[row] else None
                footer, read = open_file(file)
                answer = partial(self._passes_bloom_filter, predicate, bounds, row_group, footer)
                questions.append(Question(file, read, answer))
            may_match[rows] = answer_all(questions, fetch)
        has_index = is_usable & (table[:, ChunkStatistics.column_index_offset] >= 0)
        return may_match, has_index & self._order.has_page_bounds

    def _uses_bloom_filters(self, predicate: Membership) -> bool:
        is_lookup = not (predicate.negated or predicate.matches_nan)
        return is_lookup and writes_sound_indexes(self._footer.created_by)

    def index_ranges(self, row_group: int) -> list[tuple[int, int]]:
        """Return the (start, stop) byte ranges that `unmatched_rows` will read for a row group."""
        chunk = self._chunk(self._footer, row_group)
        if chunk is None or chunk.column_index_offset < 0:
            return []
        indexes = (
            (chunk.column_index_offset, chunk.column_index_length),
            (chunk.offset_index_offset, chunk.offset_index_length),
        )
        return [(start, start + size) for start, size in indexes]

    def unmatched_rows(self, row_group: int, read: Read) -> np.ndarray | None:
        """Return the (start, stop) rows of each page that the page index rules out.

        Return None if the chunk has no page index that can be trusted.
        """
        footer = self._footer
        order = self._order
        if not (self._can_prune and order.has_page_bounds):
            return None
        chunk = self._chunk(footer, row_group)
        if chunk is None:
            return None
        index = read_column_index(footer, chunk, read)
        if index is None:
            return None
        offsets = read_offset_index(footer, row_group, chunk, read)
        if offsets is None:
            return None
        position = footer.position_of(row_group)
        table, is_usable = statistics_table(footer.tables.row_groups[position : position + 1], self._column)
        rows = np.array(offsets.first_rows)
        has_sure_nulls = table.item(ChunkStatistics.confirmed_nulls) >= 0
        pages = summarize_pages(index, np.diff(rows).tolist(), chunk, order, has_sure_nulls)
        if pages is None or not is_usable:
            return None
        return np.column_stack([rows[:-1], rows[1:]])[~admits(self._predicate, pages)]

    def _chunk(self, footer: Footer, row_group: int) -> ChunkWithStatistics | None:
        try:
            chunk = footer.chunk(row_group, self._column.index, ChunkWithStatistics)
        except CorruptFileError:  # if the damage goes beyond the statistics, reading the chunk reports it
            return None
        return chunk if chunk.meta_data else None

    def _passes_bloom_filter(
        self,
        predicate: Membership,
        bounds: tuple[object, object] | None,
        row_group: int,
        footer: Footer,
        read: Read,
    ) -> bool:
        """Return False only if the chunk's bloom filter proves that it holds none of the literals."""
        literals = predicate.literals_between(*bounds) if bounds else predicate.literals
        values = self._order.values
        if values is None or not 0 < len(literals) <= _MAX_BLOOM_PROBES:
            return True
        if bounds and literals[0] == bounds[0]:  # a chunk nearly always holds its own minimum
            return True
        if values.has_spare_bits and not bounds:
            return True
        probes: list[bytes] = []
        for spellings in map(values.spellings, literals):
            if spellings is None:
                return True
            probes += spellings
        chunk = self._chunk(footer, row_group)
        if chunk is None or chunk.meta_data is None:
            return True
        return bloom_filter.may_contain(footer, chunk.meta_data, probes, read)


def admits(predicate: Predicate, summaries: Summaries) -> np.ndarray:
    """Return whether each of the summarized files, chunks or pages may hold a row that matches."""
    low, high, has_bounds, may_hold_values, may_hold_nulls, may_hold_nans = summaries
    may_match = may_hold_values & (predicate.matches_any_value is not False)
    may_match[has_bounds] &= predicate.may_match_between(low[has_bounds], high[has_bounds])
    return may_match | (may_hold_nulls & predicate.matches_null) | (may_hold_nans & predicate.matches_nan)
