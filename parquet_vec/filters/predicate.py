"""A condition in its column's own type: the one form that both pruning and evaluation use."""

from __future__ import annotations

import operator
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.filters import evaluation
from parquet_vec.filters.conditions import Condition, are_integers
from parquet_vec.filters.domains import Integers, domain_of
from parquet_vec.filters.foreign.translation import OPPOSITE
from parquet_vec.filters.literals import exact_value
from parquet_vec.format.schema.types import DataType
from parquet_vec.system.lazy import cached_property

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Predicate:
    """A test of one column's values. Threads share it freely."""

    matches_null = False
    """Whether a null matches."""
    matches_nan = False
    """Whether a NaN matches."""
    matches_any_value: bool | None = None
    """True if every value that is not null matches, False if none does, None if it depends on the value."""

    def __init__(self, column: str, type: DataType) -> None:
        self.column = column
        self.type = type

    def evaluate(self, vector: Any) -> np.ndarray:
        """A new bool array, true where a flat vector's slot matches. Null slots count as values."""
        raise NotImplementedError

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        """Return, for each pair of bounds in two object arrays, whether a value between them may match."""
        raise NotImplementedError


class Constant(Predicate):
    """A test that needs to know only whether a row is null."""

    def __init__(self, column: str, type: DataType, values: bool) -> None:
        super().__init__(column, type)
        self.matches_any_value = self.matches_nan = values

    def evaluate(self, vector: Any) -> np.ndarray:
        return np.full(len(vector), self.matches_any_value)

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        return bool(self.matches_any_value)


class Comparison(Predicate):
    """The values on one side of `literal`."""

    def __init__(self, column: str, type: DataType, op: str, literal: Any) -> None:
        super().__init__(column, type)
        self._literal, self._holds, self._is_upper_bound = literal, ORDERINGS[op], op in ("<", "<=")
        self._test = evaluation.comparison(type, self._holds, literal)

    def evaluate(self, vector: Any) -> np.ndarray:
        return self._test(vector)

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        literal = np.array(
            self._literal, object
        )  # by itself, NumPy would drop the NULs that end a byte string
        return self._holds(low if self._is_upper_bound else high, literal)


class Complement(Predicate):
    """The floats that fail a comparison with a number: those that pass its opposite, and NaN."""

    matches_nan = True

    def __init__(self, failed: Predicate, opposite: Predicate) -> None:
        super().__init__(failed.column, failed.type)
        self._failed, self._opposite = failed, opposite

    def evaluate(self, vector: Any) -> np.ndarray:
        found = self._failed.evaluate(vector)
        return np.logical_not(found, out=found)

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        return self._opposite.may_match_between(low, high)


class Membership(Predicate):
    """The values among `literals`, which ascend, and NaN if `with_nan`; or, if `negated`, all others."""

    def __init__(
        self, column: str, type: DataType, literals: Sequence[Any], negated: bool, with_nan: bool
    ) -> None:
        super().__init__(column, type)
        self.literals, self.negated, self._with_nan = literals, negated, with_nan
        self.matches_nan = with_nan != negated
        self._test: evaluation.Test | None = None  # not built if statistics rule everything out

    def evaluate(self, vector: Any) -> np.ndarray:
        if self._test is None:
            self._test = evaluation.membership(self.type, self.literals, self._with_nan)
        found = self._test(vector)
        return np.logical_not(found, out=found) if self.negated else found

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        holds_literal = self._literals_below(low, "left") < self._literals_below(high, "right")
        return ~(holds_literal & (low == high)) if self.negated else holds_literal

    def _literals_below(self, bounds: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        literals = self._literal_array
        if literals.dtype == object:
            return literals.searchsorted(bounds, side)
        # A file's own type can hold numbers that the column's cannot.
        first, last = self.literals[0], self.literals[-1]
        below = literals.searchsorted(
            np.minimum(np.maximum(bounds, first), last).astype(literals.dtype), side
        )
        below[bounds < first], below[bounds > last] = 0, len(literals)
        return below

    @cached_property
    def _literal_array(self) -> np.ndarray:
        literals = self.literals
        return (
            np.asarray(literals)
            if isinstance(literals, array)
            else np.fromiter(literals, object, len(literals))
        )

    def literals_between(self, low: Any, high: Any) -> Sequence[Any]:
        """The literals from `low` to `high`, both included."""
        return self.literals[bisect_left(self.literals, low) : bisect_right(self.literals, high)]


def bind(condition: Condition, type: DataType) -> Predicate:
    """Normalise a condition for a column of this type. Raise `TypeError` or `ValueError` if unsuited."""
    predicate = _test_of_values(condition, type.as_values())
    predicate.matches_null = condition.matches_null
    return predicate


def _test_of_values(condition: Condition, type: DataType) -> Predicate:
    column, op = condition.name, condition.op
    if type.kind == "null":  # whatever it stores is shown as null
        return Constant(column, type, condition.matches_null)
    if op in ("is", "is not"):
        return Constant(column, type, op == "is not")
    if (failed := op.removeprefix("not ")) != op and failed in ORDERINGS:
        return Complement(*[bind(condition._replace(op=own), type) for own in (failed, OPPOSITE[failed])])
    is_list, negated = op in ("in", "not in"), op in ("!=", "not in")
    values = condition.literals
    if is_list and type.kind in ("int", "uint") and are_integers(values):
        literals, with_nan = cast(Integers, domain_of(type)).distinct_members(values), False
    else:
        given = exact_values(column, type, values)
        # A NaN is neither equal to a value nor beside one, but a list can hold it.
        ordered, domain = [literal for literal in given if literal == literal], domain_of(type)
        if op in ORDERINGS:
            bound = domain.bound(op, ordered[0]) if ordered else False
            return (
                Constant(column, type, bound) if isinstance(bound, bool) else Comparison(column, type, *bound)
            )
        literals = sorted(set(map(domain.equal_to, ordered)) - {None})
        with_nan = len(ordered) < len(given) and is_list and type.kind == "float"
    if not (literals or with_nan):
        return Constant(column, type, negated)
    return Membership(column, type, literals, negated, with_nan)


def rounded(condition: Condition, type: DataType) -> Condition:
    """The condition, with the numbers that its literals mean for a float column of this type."""
    column, op, value = condition
    numbers = exact_values(condition.name, type, condition.literals)
    if op in ("in", "not in"):
        nones = [member for member in value if member is None]
        return Condition(column, op, (*numbers, *nones))
    return Condition(column, op, numbers[0]) if numbers else condition


def exact_values(column: str, type: DataType, values: Sequence[Any]) -> list[Any]:
    """The literals in the column's units."""
    try:
        if type.is_nested:
            raise TypeError('a nested column takes only "is" and "is not" with None')
        return [exact_value(value, type) for value in values]
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(printable(f'filter on "{column}" ({type}): {error}')) from None
