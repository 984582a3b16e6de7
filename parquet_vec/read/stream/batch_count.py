"""Works out from the footers how many batches a stream will have."""

from __future__ import annotations

from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.plan import Plan

# `list(stream)` reserves room for the count before any page has shown that the footer's claim is true.
_MOST_BATCHES = 1 << 24


def count_batches(plan: Plan, batch_size: int) -> int | None:
    """Return the number of batches, or None if it depends on a filter, a share or files not yet open."""
    if plan.sifts_rows or plan.files_to_come:
        return None
    runs = _runs_of_rows(plan)
    if runs is None:
        return None
    count = sum(-(-rows // batch_size) for rows in runs)
    return count if count <= _MOST_BATCHES else None


def _runs_of_rows(plan: Plan) -> list[int] | None:
    """Return the lengths of the runs of rows that are each cut into batches by themselves, if known."""
    rows = plan.rows_asked
    live = plan.live_rows
    if rows and rows.order is not None:
        return [len(rows.order)]
    if plan.options.dictionary_mode == "aligned" and _has_dictionaries(plan):
        row_groups = plan.row_groups
        if live:
            return None if rows else live.starts_and_counts(row_groups)[:, 1].tolist()
        return (rows.counts(row_groups) if rows else row_groups.table[:, RowGroup.rows]).tolist()
    if rows:
        return [len(rows.numbers)]
    return [live.count if live else plan.source_rows]


def _has_dictionaries(plan: Plan) -> bool:
    return any(
        leaf.type.dictionary for column in plan.table_result_columns for leaf in flat_fields(column.field)
    )
