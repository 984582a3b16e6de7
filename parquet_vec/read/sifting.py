"""Decodes the columns of a filter that pyarrow evaluates, and narrows parts to the rows that pass."""

from __future__ import annotations

from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.kernels.compute.selection import mark_matches
from parquet_vec.plan.remainder import Remainder
from parquet_vec.read.table_scan import TableScan

_ROWS_PER_STEP = 1 << 18


def sifted(parts: Parts, remainder: Remainder, workers: Workers) -> Parts:
    """The parts that have rows that pass, with only those."""
    if not (left := parts.wanted):
        return parts
    workspace, settings = workers.workspace, workers.settings
    scan = TableScan(remainder.outputs, parts.files, workers, "per_batch")
    scan.add(listed := scan.list_parts(parts))
    candidates = parts.bitmap(workspace) if parts.is_selective else None
    matches, row, result_bytes = parts.empty_bitmap(workspace), 0, settings.result_bytes
    while rows := min(_ROWS_PER_STEP, left):
        if scan.fill(rows) < rows and scan.error:
            raise scan.error()
        row = mark_matches(candidates, row, remainder.evaluate(scan.take(rows), rows), matches)
        left, settings.result_bytes = left - rows, result_bytes  # these rows are no part of the result
    return parts.narrowed(matches).holding(listed)
