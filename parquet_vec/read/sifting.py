"""Decodes the columns of a filter that pyarrow evaluates, and narrows parts to the rows that pass."""

from __future__ import annotations

import numpy as np

from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.plan.remainder import Remainder
from parquet_vec.read.matching import flagged_rows
from parquet_vec.read.table_scan import TableScan

_ROWS_PER_STEP = 1 << 18


def sifted(parts: Parts, remainder: Remainder, workers: Workers) -> Parts:
    """The parts that have rows that pass, with only those."""
    if not parts.wanted:
        return parts
    scan = TableScan(remainder.outputs, parts.files, workers, "per_batch")
    scan.add(listed := scan.list_parts(parts))
    result_bytes = workers.settings.result_bytes

    def take_flags(rows: int) -> np.ndarray:
        flags = remainder.evaluate(scan.take(rows), rows)
        workers.settings.result_bytes = result_bytes  # these rows are no part of the result
        return flags

    return flagged_rows(parts, scan, _ROWS_PER_STEP, take_flags, workers.workspace).holding(listed)
