"""A read's filters, bound to the dataset's columns."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.filters.conditions import AdvisoryCondition, Column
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
"""What we or pyarrow raise for a filter that does not suit the type of a column."""


class ColumnTest(NamedTuple):
    """The predicates that one column must all satisfy."""

    column: Column
    result_column: ResultColumn
    predicates: list[Predicate]
    narrower: dict[int, ColumnTest]
    """The test for files that store the column as floats of fewer bits, by that number."""
    is_advisory: bool = False
    """Whether all its conditions are advisory."""

    def for_file(self, field: Field) -> ColumnTest:
        """A float is rounded to the file's own width, so that other files do not change its matches."""
        stored = field.column and field.column.stored_type
        return self.narrower.get(stored.bits, self) if stored and stored.kind == "float" else self

    @property
    def matches_null(self) -> bool:
        """Whether a null passes."""
        return all(predicate.matches_null for predicate in self.predicates)

    def evaluate(self, values: ColumnVector) -> np.ndarray:
        """Whether each value passes."""
        verdicts = [predicate.evaluate(values) for predicate in self.predicates]
        return reduce(np.logical_and, verdicts)


class FilterPlan:
    """`conjunctions` is an OR of ANDs, whose rows `residual_filters` then sift. `result_columns` are all
    their columns."""

    def __init__(self, filters: list[list[Any]], projection: Projection, column_names: list[str]) -> None:
        conditions, expressions = translate_filters(
            filters, lambda path: projection.result_column(path).field.type
        )
        self.residual_filters = [ResidualFilter(own, projection, column_names) for own in expressions]
        names = dict.fromkeys(condition.column for each in conditions for condition in each)
        result_columns = {name: projection.result_column(name) for name in names}
        self.result_columns = [
            *result_columns.values(),
            *(result_column for own in self.residual_filters for result_column in own.result_columns),
        ]
        for result_column in self.result_columns:
            if path_of(result_column.field) is not None:
                raise TypeError(f"filters take no path into a variant, as {result_column.field.name!r} is")
        self.conjunctions: list[list[ColumnTest]] = []
        for conjunction in conditions:
            tests: dict[Column, ColumnTest] = {}
            binding = {
                condition.column for condition in conjunction if not isinstance(condition, AdvisoryCondition)
            }
            for condition in conjunction:
                result_column, is_advisory = result_columns[condition.column], condition.column not in binding
                test = tests.setdefault(
                    condition.column, ColumnTest(condition.column, result_column, [], {}, is_advisory)
                )
                type = result_column.field.type
                partition_values = projection.partition_values(condition.column)
                if (
                    partition_values is None and type.is_text and not result_column.stored
                ):  # it may be a partition column of other files
                    partition_values = nulls(type.as_values(), 0)
                test.predicates.append(bind_partition(condition, type, partition_values))
                for stored in _narrower_floats(result_column):
                    own = test.narrower.setdefault(
                        stored.bits, ColumnTest(condition.column, result_column, [], {})
                    )
                    own.predicates.append(bind(rounded(condition, stored), type))
            self.conjunctions.append(list(tests.values()))


def _narrower_floats(result_column: ResultColumn) -> set[DataType]:
    type = result_column.field.type
    stored = {leaf.stored_type for leaf in result_column.leaves()} if type.kind == "float" else set()
    return {own for own in stored if own.kind == "float" and own.bits < type.bits}
