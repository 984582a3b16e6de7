"""A read's filters, bound to the dataset's columns."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from parquet_vec.filters.conditions import Condition
from parquet_vec.filters.predicate import Predicate
from parquet_vec.filters.text_keys import bind_key
from parquet_vec.plan.projection import Output, Projection
from parquet_vec.vectors.base import ColumnVector


class ColumnTest(NamedTuple):
    """The predicates that one column must all satisfy."""

    output: Output
    predicates: list[Predicate]

    @property
    def matches_null(self) -> bool:
        """Whether a null passes."""
        return all(predicate.matches_null for predicate in self.predicates)

    def evaluate(self, values: ColumnVector) -> np.ndarray:
        """Whether each value passes."""
        verdicts = [predicate.evaluate(values) for predicate in self.predicates]
        return reduce(np.logical_and, verdicts)


class FilterPlan:
    """`conjunctions` is an OR of ANDs, and `outputs` has each of their columns once."""

    def __init__(self, conditions: list[list[Condition]], projection: Projection) -> None:
        names = dict.fromkeys(condition.column for each in conditions for condition in each)
        outputs = {name: projection.output(name) for name in names}
        self.outputs = list(outputs.values())
        self.conjunctions: list[list[ColumnTest]] = []
        for conjunction in conditions:
            tests: dict[str, ColumnTest] = {}
            for condition in conjunction:
                output = outputs[condition.column]
                tests.setdefault(condition.column, ColumnTest(output, [])).predicates.append(
                    bind_key(condition, output.field.type, projection.key_values(condition.column))
                )
            self.conjunctions.append(list(tests.values()))
