"""Rules out a table's files by the partition values and bounds in its log, before any of them is opened."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from parquet_vec.files.lakehouse.table import Bounds, LakeTable
from parquet_vec.filters.conditions import Column, Condition
from parquet_vec.filters.foreign.expressions import translate_filters
from parquet_vec.filters.predicate import bind
from parquet_vec.filters.pruning import admits
from parquet_vec.format.indexes.statistics import Summaries
from parquet_vec.format.schema.schema import Path
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.options import ReadOptions

# A filter that does not suit a column rules nothing out here. The plan raises, once it has the files.
_UNSUITED = (TypeError, ValueError)


class LogFilter:
    """The part of a read's filters that a table's log can judge. The read must have a whole schema."""

    def __init__(self, table: LakeTable, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._summaries: dict[Path, Summaries] = {}

    def remaining(self) -> Sequence[int]:
        """Return the numbers of the files in which a row may pass the filters."""
        count = len(self._table.files)
        if self._table.statistics is None:
            return range(count)
        try:
            conjunctions, _ = translate_filters(self._options.filters, self._type_of)
        except _UNSUITED:
            return range(count)
        may_match = np.zeros(count, np.bool_)
        for conditions in conjunctions:
            passes = np.ones(count, np.bool_)
            for condition in conditions:
                with suppress(*_UNSUITED):
                    passes &= self._may_pass(condition)
            may_match |= passes
        return np.flatnonzero(may_match).tolist()

    def _find(self, column: Column) -> tuple[Path, Field] | None:
        """Return the path and the field of a flat column, if the read has it in the table's own type."""
        first, *rest = (column,) if isinstance(column, str) else column
        path = (*(self._options.schema.path_to(first) or (first,)), *rest)
        field = self._table.columns.schema.field_at(path)
        wanted = self._options.schema.field_at(path)
        if field and wanted and field.type == wanted.type.as_values() and not field.type.is_nested:
            return path, field
        return None

    def _type_of(self, path: Path) -> DataType | None:
        found = self._find(path)
        return found[1].type if found else None

    def _may_pass(self, condition: Condition) -> Any:
        """Return, for each file or for all at once, whether a row may meet a condition."""
        found = self._find(condition.column)
        if not found:
            return True
        path, field = found
        if path not in self._summaries:
            self._summaries[path] = _summarize(self._bounds(path, field), field.type, len(path) > 1)
        return admits(bind(condition, field.type), self._summaries[path])

    def _bounds(self, path: Path, field: Field) -> list[Bounds]:
        """Return each file's bounds of a column. A partition value is both bounds, and is no statistic."""
        files = self._table.files
        bounds = [Bounds()] * len(files)
        if self._table.statistics and self._options.use_statistics:
            bounds = list(self._table.statistics.bounds(path, field))
        for number, file in enumerate(files):
            if len(path) == 1 and field.name in file.partition_values:
                value = file.partition_values[field.name]
                bounds[number] = Bounds(value, value, value is not None, value is None)
        return bounds


def _summarize(bounds: Sequence[Bounds], type: DataType, is_in_struct: bool) -> Summaries:
    """Return the bounds of some files in the form in which row groups and pages are judged."""
    low = np.array([each.low for each in bounds], object)
    high = np.array([each.high for each in bounds], object)
    has_bounds = np.array([each.low is not None and each.high is not None for each in bounds], np.bool_)
    with np.errstate(invalid="ignore"):
        has_bounds[has_bounds] = low[has_bounds] <= high[has_bounds]  # This is false for NaN.
    is_float = type.kind == "float"
    if is_float:
        # A file may be older than its column's promotion, and a literal is then rounded to its 32 bits.
        with np.errstate(over="ignore"):
            low[has_bounds] = np.nextafter(low[has_bounds].astype(np.float32), -np.inf)
            high[has_bounds] = np.nextafter(high[has_bounds].astype(np.float32), np.inf)
    may_hold_values = np.array([not each.has_only_nulls for each in bounds], np.bool_)
    # Writers disagree about whether a struct's nulls count among those of its fields.
    may_hold_nulls = np.array([is_in_struct or not each.has_no_nulls for each in bounds], np.bool_)
    return Summaries(low, high, has_bounds, may_hold_values, may_hold_nulls, may_hold_values & is_float)
