"""A read's filters, bound to the dataset's columns."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.filters.conditions import AdvisoryCondition, Column
from parquet_vec.filters.foreign.expressions import translate_filters
from parquet_vec.filters.predicate import Predicate, bind, rounded
from parquet_vec.filters.text_partitions import bind_key
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.schema.variant_paths import path_of
from parquet_vec.plan.columns.projection import Output, Projection
from parquet_vec.plan.residual_filter import Remainder
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.combine import nulls

UNSUITED_TYPES = (TypeError, NotImplementedError)
"""What we or pyarrow raise for a filter that does not suit the type of a column."""


class ColumnTest(NamedTuple):
    """The predicates that one column must all satisfy."""

    column: Column
    output: Output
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
    """`conjunctions` is an OR of ANDs, whose rows `remainders` then sift. `outputs` are all their columns."""

    def __init__(self, filters: list[list[Any]], projection: Projection, column_names: list[str]) -> None:
        conditions, expressions = translate_filters(filters, lambda path: projection.output(path).field.type)
        self.remainders = [Remainder(own, projection, column_names) for own in expressions]
        names = dict.fromkeys(condition.column for each in conditions for condition in each)
        outputs = {name: projection.output(name) for name in names}
        self.outputs = [*outputs.values(), *(output for own in self.remainders for output in own.outputs)]
        for output in self.outputs:
            if path_of(output.field) is not None:
                raise TypeError(f"filters take no path into a variant, as {output.field.name!r} is")
        self.conjunctions: list[list[ColumnTest]] = []
        for conjunction in conditions:
            tests: dict[Column, ColumnTest] = {}
            binding = {
                condition.column for condition in conjunction if not isinstance(condition, AdvisoryCondition)
            }
            for condition in conjunction:
                output, is_advisory = outputs[condition.column], condition.column not in binding
                test = tests.setdefault(
                    condition.column, ColumnTest(condition.column, output, [], {}, is_advisory)
                )
                type = output.field.type
                keys = projection.key_values(condition.column)
                if keys is None and type.is_text and not output.stored:  # it may be a key of other files
                    keys = nulls(type.as_values(), 0)
                test.predicates.append(bind_key(condition, type, keys))
                for stored in _narrower_floats(output):
                    own = test.narrower.setdefault(stored.bits, ColumnTest(condition.column, output, [], {}))
                    own.predicates.append(bind(rounded(condition, stored), type))
            self.conjunctions.append(list(tests.values()))


def _narrower_floats(output: Output) -> set[DataType]:
    type = output.field.type
    stored = {leaf.stored_type for leaf in output.leaves()} if type.kind == "float" else set()
    return {own for own in stored if own.kind == "float" and own.bits < type.bits}
