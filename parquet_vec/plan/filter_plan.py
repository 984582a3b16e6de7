"""Binds a read's filters to the columns of its files, and to those columns' types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.filters.conditions import AdvisoryCondition, Column, Condition
from parquet_vec.filters.foreign.expressions import translate_filters
from parquet_vec.filters.predicate import Predicate, bind, rounded
from parquet_vec.filters.text_partitions import bind_partition
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.schema.variant_paths import path_of
from parquet_vec.plan.columns.projection import Projection
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.residual_filter import ResidualFilter
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.combine import nulls

UNSUITED_TYPES = (TypeError, NotImplementedError)
"""The errors that we or pyarrow raise for a filter that does not suit the type of a column."""


class ColumnTest(NamedTuple):
    """The predicates that a row's value in one column must all satisfy."""

    column: Column
    result_column: ResultColumn
    predicates: list[Predicate]
    narrower: dict[int, ColumnTest]
    """The test for files that store the column as floats of fewer bits, by that number of bits."""
    is_advisory: bool = False
    """Whether all its conditions are advisory, which means that the caller applies them again anyway."""

    def for_file(self, field: Field) -> ColumnTest:
        """Return the test for a file that stores the column as `field`.

        A float literal is rounded to the file's own width, so that which other files are read does not change
        this file's matches.
        """
        stored = field.column and field.column.stored_type
        return self.narrower.get(stored.bits, self) if stored and stored.kind == "float" else self

    @property
    def matches_null(self) -> bool:
        """Whether a null passes."""
        return all(predicate.matches_null for predicate in self.predicates)

    def evaluate(self, values: ColumnVector) -> np.ndarray:
        """Return whether each value passes."""
        verdicts = [predicate.evaluate(values) for predicate in self.predicates]
        return reduce(np.logical_and, verdicts)


class FilterPlan:
    """A read's filters, ready to be applied.

    A row passes if it passes every test of any one of the `conjunctions`, and then all the
    `residual_filters`. `result_columns` are the columns that any of those need.
    """

    def __init__(self, filters: list[list[Any]], projection: Projection) -> None:
        conditions, expressions = translate_filters(
            filters, lambda path: projection.result_column(path).field.type
        )
        self.residual_filters = [ResidualFilter(expression, projection) for expression in expressions]
        names = dict.fromkeys(condition.column for each in conditions for condition in each)
        result_columns = {name: projection.result_column(name) for name in names}
        self.result_columns = [
            *result_columns.values(),
            *(
                result_column
                for residual in self.residual_filters
                for result_column in residual.result_columns
            ),
        ]
        for result_column in self.result_columns:
            if any(path_of(field) is not None for field in result_column.stored.values()):
                raise TypeError(f"filters take no path into a variant, as {result_column.field.name!r} is")
        self.conjunctions = [_tests(conjunction, result_columns, projection) for conjunction in conditions]


def _tests(
    conjunction: Sequence[Condition], result_columns: Mapping[Column, ResultColumn], projection: Projection
) -> list[ColumnTest]:
    """Return one test for each column of a conjunction, which holds all the conditions on that column."""
    tests: dict[Column, ColumnTest] = {}
    required_columns = {
        condition.column for condition in conjunction if not isinstance(condition, AdvisoryCondition)
    }
    for condition in conjunction:
        column = condition.column
        result_column = result_columns[column]
        test = tests.setdefault(
            column, ColumnTest(column, result_column, [], {}, column not in required_columns)
        )
        type = result_column.field.type
        partition_values = projection.partition_values(column)
        if partition_values is None and type.is_text and not result_column.stored:
            # None of these files has the column, but it may be a partition column of the source's others.
            partition_values = nulls(type.as_values(), 0)
        test.predicates.append(bind_partition(condition, type, partition_values))
        for stored in _narrower_floats(result_column):
            narrower = test.narrower.setdefault(stored.bits, ColumnTest(column, result_column, [], {}))
            narrower.predicates.append(bind(rounded(condition, stored), type))
    return list(tests.values())


def _narrower_floats(result_column: ResultColumn) -> set[DataType]:
    """Return the float types, narrower than a column's own, in which any file stores that column."""
    type = result_column.field.type
    if type.kind != "float":
        return set()
    stored = {leaf.stored_type for leaf in result_column.leaves()}
    return {other for other in stored if other.kind == "float" and other.bits < type.bits}
