"""Splits as the source of a read."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from parquet_vec.column.parts import as_array
from parquet_vec.filters.conditions import ArrowExpression
from parquet_vec.options import ReadOptions
from parquet_vec.plan.row_selection import WantedRows
from parquet_vec.read.splits import Split
from parquet_vec.sources.file_set import FileSet
from parquet_vec.stats import ReadStats
from parquet_vec.vectors import combine

_DECIDE_THE_ROWS = (
    "columns",
    "filters",
    "read_dictionary",
    "binary_columns",
    "int96_unit",
    "schema",
    "match_by",
)


class SplitSet:
    """Some splits of one plan, to be read one after another."""

    def __init__(self, splits: Sequence[Any]) -> None:
        if not all(isinstance(split, Split) for split in splits):
            raise TypeError("a source is either all splits, or has none")
        self.splits: Sequence[Split] = splits
        self.options = splits[0]._options
        if len(splits) > 1:
            if any(not _are_of_one_plan(splits[0], split) for split in splits[1:]):
                raise ValueError(
                    "these splits were planned with different options or columns; read them apart"
                )
            self.options = self.options._replace(row_groups=None, rows=_joined_rows(splits))

    def file_set(self, options: ReadOptions, stats: ReadStats) -> FileSet:
        """The splits' row groups, or the ones that the options name in a lone split's file."""
        first, splits = self.splits[0], self.splits
        if options.partitioning != first._options.partitioning:
            raise ValueError("a split's Hive keys are fixed; give partitioning to plan_splits")
        if len(splits) == 1:
            reader = first._source.open()
            file_set = FileSet([first._open(options.row_groups, options, stats)], reader)
        else:
            file_set = FileSet([split._open(split.row_groups, options, stats) for split in splits])
            file_set.row_groups = [split.row_groups for split in splits]
        file_set.keep(first._promise)
        file_set.label_ranges = first._label_ranges and [
            ranges for split in splits for ranges in split._label_ranges or ()
        ]
        join = partial(combine.concatenate, join_dictionaries=cast(Any, None))  # keys are plain values
        file_set.keys = {
            name: (field, join([split._keys[name][1] for split in splits]))
            for name, (field, _) in first._keys.items()
        }
        return file_set


def _are_of_one_plan(one: Split, other: Split) -> bool:
    """Splits that have been pickled apart share no objects, and a filter's NaN equals nothing."""
    pairs = ((getattr(one._options, name), getattr(other._options, name)) for name in _DECIDE_THE_ROWS)
    return (
        (one.schema is other.schema or one.schema == other.schema)
        and (one._keys.keys(), one._label_ranges is None) == (other._keys.keys(), other._label_ranges is None)
        and all(ours is theirs or repr(ours) == repr(theirs) for ours, theirs in pairs)
        and all(map(_is_same_expression, *(chain(*split._options.filters or ()) for split in (one, other))))
    )


def _is_same_expression(one: Any, other: Any) -> bool:
    """pyarrow's `repr` leaves out the middle of a long list, and its `equals` fails on a NaN in one."""
    if one is other or not isinstance(one, ArrowExpression):
        return True
    return one.expression.equals(other.expression) or pickle.dumps(one) == pickle.dumps(other)


def _joined_rows(splits: Sequence[Split]) -> np.ndarray | None:
    """Each split's `rows`, counted from the start of the first."""
    if all(split._options.rows is None for split in splits):
        return None
    rows, start = [], 0
    for split in splits:
        given = slice(None) if split._options.rows is None else split._options.rows
        rows.append(as_array(WantedRows(given, split.num_rows).numbers) + start)
        start += split.num_rows
    return np.concatenate(rows)
