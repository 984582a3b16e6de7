"""Finds the true place of damage, by decoding a column again as a stream of one part at a time.

Decoding many pages at once can trip over a later page that the damaged one has upset, and levels that
contradict each other show only once the rows of many parts are assembled.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.kernels.tables import Part
from parquet_vec.plan.projection import Output
from parquet_vec.read.column_scan import ColumnScan

_ROWS_PER_PROBE = 1 << 16


def first_damage(
    error: CorruptFileError, outputs: Sequence[Output], suspects: Iterable[Parts], workers: Workers
) -> CorruptFileError:
    """The error for the first damage in the column of an error, among the parts that it may be in."""
    if error.row_group is not None and not error.page:
        return error
    own = [o for o in outputs if error.column in [o.field.name, *(leaf.path for leaf in o.leaves())]][:1]
    for parts in suspects if own else ():
        for number, (file, row_group) in enumerate(parts.table[:, [Part.file, Part.row_group]].tolist()):
            name = parts.files[file].source.name
            if error.row_group is not None and (error.file, error.row_group) != (name, row_group):
                continue
            try:
                _stream(own, parts[number : number + 1], workers)
            except CorruptFileError as found:
                return found.with_traceback(None).at(name, row_group)
            except ParquetError:
                return error
    return error


def _stream(outputs: Sequence[Output], part: Parts, workers: Workers) -> None:
    scan = ColumnScan(outputs, None, workers, "per_batch")
    scan.add(listed := scan.list_parts(part))
    for left in range(part.wanted, 0, -_ROWS_PER_PROBE):
        workers.settings.result_bytes, rows = 0, min(left, _ROWS_PER_PROBE)
        if scan.fill(rows) < rows and scan.error:
            raise scan.error()
        scan.take(rows)
    del listed
