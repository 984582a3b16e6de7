"""Supplies a stream with its row groups, a few at a time, narrowed to the rows that it will return."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.tables import columns_of
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.row_filter import RowFilter

# Row groups are taken together until they reach this size, so that small ones share the cost of Python.
_BYTES_AT_ONCE = 4 << 20
_MOST_ROW_GROUPS_AT_ONCE = 512
_LEAST_BYTES_OF_ROW = 8  # Rows that are stored in almost no bytes still take memory once they are decoded.
# If a filter's column is larger than this, its matches are decoded again and not kept, to keep memory flat.
_KEPT_BYTES_OF_THREAD = 12 << 20


class WantedRowGroups(NamedTuple):
    """The next few row groups of a stream, narrowed to their wanted and matching rows."""

    row_groups: RowGroups
    source_rows: int
    """The number of the source's rows up to the end of these row groups. It measures progress."""


def iter_wanted_row_groups(
    plan: Plan, workers: Workers, keeps_matches: bool = True
) -> Iterator[WantedRowGroups]:
    """Yield a plan's row groups a few at a time, after applying the `rows` option and the filters.

    With `keeps_matches`, they may carry the values that the filter has decoded, as `RowGroups.kept`.
    """
    workspace = workers.workspace
    least_block_bytes = workers.settings.least_block_bytes
    left = plan.row_groups_in_reach(workspace)
    row_filter = None
    if plan.filter:
        most_kept = max(_KEPT_BYTES_OF_THREAD * workers.threads, least_block_bytes) if keeps_matches else 0
        row_filter = RowFilter(plan, workers, most_kept)
    size = _BYTES_AT_ONCE
    if left.remote_files is None:
        # A local read without a filter fetches and decodes nothing ahead, so it can take more at once.
        size = max(size if row_filter else 4 * size, least_block_bytes)
    fewest = workers.threads if row_filter else 1  # A filter needs work for every thread.
    while len(left):
        count = max(_count_to_reach(size, left), fewest)
        whole = left[:count]
        left = left[count:]
        row_groups = plan.wanted_among(whole, workspace)
        try:
            matching = row_filter.apply(row_groups) if row_filter else row_groups
        except ParquetError:
            if row_filter is None:
                raise
            # Filtering again, one row group at a time, hands out the rows that come before the damage.
            for position in range(len(row_groups)):
                single = row_groups[position : position + 1]
                yield WantedRowGroups(row_filter.apply(single), _end_of(single))
            matching = row_groups[:0]
        yield WantedRowGroups(matching, _end_of(whole) if len(left) else plan.source_rows)


def _count_to_reach(size: int, row_groups: RowGroups) -> int:
    """Return how many of the first row groups it takes to reach `size` bytes."""
    table = row_groups.table[:_MOST_ROW_GROUPS_AT_ONCE]
    total = 0
    for count, (rows, byte_size) in enumerate(columns_of(table, RowGroup.rows, RowGroup.byte_size), 1):
        total += max(byte_size, rows * _LEAST_BYTES_OF_ROW)
        if total >= size:
            return count
    return len(table)


def _end_of(row_groups: RowGroups) -> int:
    """Return the number, in the source, of the row that follows some row groups."""
    return row_groups.table.item(-1, RowGroup.first_row) + row_groups.table.item(-1, RowGroup.rows)
