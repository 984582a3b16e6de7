"""The row groups of a stream in waves: a few at a time, narrowed to their wanted and matching rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.row_filter import RowFilter

_WAVE_BYTES, _MOST_ROW_GROUPS_AT_ONCE, _LEAST_BYTES_OF_ROW = 4 << 20, 512, 8
_KEPT_BYTES_OF_THREAD = 12 << 20  # a filter's column in a larger wave is decoded again, to keep memory flat


class WantedRowGroups(NamedTuple):
    """A few row groups, with only their wanted and matching rows; and how many of the source's rows end
    there."""

    row_groups: RowGroups
    source_rows: int


def iter_wanted_row_groups(
    plan: Plan, workers: Workers, keeps_matches: bool = True
) -> Iterator[WantedRowGroups]:
    """The row groups of a stream, filtered a few at a time. If it `keeps_matches`, values may come with
    them."""
    left, workspace = plan.row_groups_in_reach(workers.workspace), workers.workspace
    most_kept = max(_KEPT_BYTES_OF_THREAD * workers.threads, workers.settings.least_block_bytes)
    row_filter = RowFilter(plan, workers, most_kept if keeps_matches else 0) if plan.filter else None
    # Nothing is fetched or decoded ahead for a plain local read, so its waves can be larger.
    size = _WAVE_BYTES
    if left.remote_files is None:
        size = max(size if row_filter else 4 * size, workers.settings.least_block_bytes)
    while len(left):
        table = left.table[:_MOST_ROW_GROUPS_AT_ONCE]
        sizes = np.maximum(
            table[:, RowGroup.byte_size], np.minimum(table[:, RowGroup.rows], size) * _LEAST_BYTES_OF_ROW
        )
        count = int(np.minimum(sizes, size).cumsum().searchsorted(size)) + 1
        count = max(min(count, len(table)), workers.threads if row_filter else 1)
        whole, left = left[:count], left[count:]
        row_groups, end = plan.wanted_among(whole, workspace), _end_of(whole)
        try:
            matching = row_filter.apply(row_groups) if row_filter else row_groups
        except ParquetError:  # the rows before the damage come first
            if row_filter is None:
                raise
            singles = [row_groups[number : number + 1] for number in range(len(row_groups))]
            yield from (WantedRowGroups(row_filter.apply(single), _end_of(single)) for single in singles)
            matching = row_groups[:0]
        yield WantedRowGroups(matching, end if len(left) else plan.source_rows)


def _end_of(row_groups: RowGroups) -> int:
    return row_groups.table.item(-1, RowGroup.first_row) + row_groups.table.item(-1, RowGroup.rows)
