"""Result columns that no file stores, and whose values follow from each row's number in its file."""

from __future__ import annotations

from collections.abc import Sequence

from parquet_vec.format.schema.types import INT64, Field
from parquet_vec.plan.columns.result_column import ResultColumn


class NumberedColumn(ResultColumn):
    """A column of integers in which row `n` of file `f` has the value `ranges[f][n]`."""

    def __init__(self, name: str, ranges: Sequence[range]) -> None:
        super().__init__(Field(name, INT64, nullable=False), stored={})
        self.ranges = ranges


def range_label_columns(label_ranges: Sequence[Sequence[range]]) -> list[ResultColumn]:
    """Return a column for each level of an index that pandas saved as a range, given each file's ranges."""
    levels = zip(*label_ranges, strict=True)
    return [NumberedColumn(f"__range_level_{level}__", ranges) for level, ranges in enumerate(levels)]
