"""Predicates, which are conditions restated in the type of their column.

A condition is normalised once, by `bind`. Pruning and evaluation then use the same predicate, so they cannot
disagree about which rows match.
"""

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
    """A test of one column's values, which can also judge a range of values. Threads may share one."""

    matches_null = False
    """Whether a null matches."""
    matches_nan = False
    """Whether a NaN matches."""
    matches_any_value: bool | None = None
    """True if every value that is not null matches, False if none does, None if it depends on the value."""

    def __init__(self, column: str, type: DataType) -> None:
        self.column = column
        self.type = type

    @cached_property
    def test(self) -> evaluation.Test | None:
        """The predicate as kernels apply it. It is built late, since statistics may rule everything out.

        A predicate that kernels cannot apply has None, and its own `evaluate`.
        """
        return self._build_test()

    def _build_test(self) -> evaluation.Test | None:
        return None

    def evaluate(self, vector: Any) -> np.ndarray:
        """Return a new bool array that is true where a flat vector's value matches.

        The slot of a null is tested like any other, so the caller must apply `matches_null`.
        """
        assert self.test is not None
        return self.test.apply(vector)

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        """Return, for each pair of bounds in two object arrays, whether a value between them may match.

        Both bounds are included, and need not be values that occur. Each is an `int`, a `float` or `bytes`,
        in the same units as the literals that `exact_values` gives. So the bounds of text are UTF-8 bytes.
        """
        raise NotImplementedError


class Constant(Predicate):
    """A predicate that gives the same answer for every value, so only whether a row is null matters."""

    def __init__(self, column: str, type: DataType, matches: bool) -> None:
        super().__init__(column, type)
        self.matches_any_value = self.matches_nan = matches

    def _build_test(self) -> evaluation.Test:
        return evaluation.constant(bool(self.matches_any_value))

    def evaluate(self, vector: Any) -> np.ndarray:
        return np.full(len(vector), self.matches_any_value)  # the vector need not be flat

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        return bool(self.matches_any_value)


class Comparison(Predicate):
    """A predicate that passes the values on one side of a literal."""

    def __init__(self, column: str, type: DataType, op: str, literal: Any) -> None:
        super().__init__(column, type)
        self._literal = literal
        self._holds = ORDERINGS[op]
        self._is_upper_bound = op in ("<", "<=")

    def _build_test(self) -> evaluation.Test:
        return evaluation.comparison(self.type, self._holds, self._literal)

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        # NumPy drops the NULs at the end of a `bytes` operand, unless it is wrapped as an object.
        literal = np.array(self._literal, object)
        return self._holds(low if self._is_upper_bound else high, literal)


class Complement(Predicate):
    """A predicate such as `not <`, which passes the floats that fail a comparison.

    Those are the floats that pass the opposite comparison, and NaN.
    """

    matches_nan = True

    def __init__(self, failed: Predicate, opposite: Predicate) -> None:
        super().__init__(failed.column, failed.type)
        self._failed = failed
        self._opposite = opposite

    def _build_test(self) -> evaluation.Test | None:
        return self._failed.test and self._failed.test.negated()

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        return self._opposite.may_match_between(low, high)


class Membership(Predicate):
    """A predicate that passes the values among `literals` or, if `negated`, all other values.

    The literals are distinct and in ascending order. `with_nan` says that NaN counts as one of them.
    """

    def __init__(
        self, column: str, type: DataType, literals: Sequence[Any], negated: bool, with_nan: bool
    ) -> None:
        super().__init__(column, type)
        self.literals = literals
        self.negated = negated
        self._with_nan = with_nan
        self.matches_nan = with_nan != negated

    def _build_test(self) -> evaluation.Test:
        test = evaluation.membership(self.type, self.literals, self._with_nan)
        return test.negated() if self.negated else test

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        holds_literal = self._literals_below(low, "left") < self._literals_below(high, "right")
        return ~(holds_literal & (low == high)) if self.negated else holds_literal

    def _literals_below(self, bounds: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """Count the literals below each bound. If `side` is "right", those equal to the bound count too."""
        literals = self._literal_array
        if literals.dtype == object:
            return literals.searchsorted(bounds, side)
        # A file's own type may be wider than the literals' dtype, so the bounds are clamped before the cast.
        first, last = self.literals[0], self.literals[-1]
        below = literals.searchsorted(
            np.minimum(np.maximum(bounds, first), last).astype(literals.dtype), side
        )
        below[bounds < first] = 0
        below[bounds > last] = len(literals)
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
        """Return the literals from `low` to `high`, both included."""
        return self.literals[bisect_left(self.literals, low) : bisect_right(self.literals, high)]


def bind(condition: Condition, type: DataType) -> Predicate:
    """Return the predicate of a condition on a column of this type.

    Raise `TypeError` or `ValueError` if the condition's value does not suit the type.
    """
    predicate = _choose_predicate(condition, type.as_values())
    predicate.matches_null = condition.matches_null
    return predicate


def _choose_predicate(condition: Condition, type: DataType) -> Predicate:
    """Choose the predicate for a condition's operator. The caller settles whether nulls match."""
    column = condition.name
    op = condition.op
    if type.kind == "null":  # every row of such a column reads as null, whatever is stored
        return Constant(column, type, condition.matches_null)
    if op in ("is", "is not"):
        return Constant(column, type, op == "is not")
    if op in ORDERINGS:
        return _comparison(condition, type)
    if op in ("==", "!=", "in", "not in"):
        return _membership(condition, type)
    # Only `not <` and its like are left, which come from the expressions of other libraries.
    failed = op.removeprefix("not ")
    assert failed in ORDERINGS, f"no predicate for the operator {op!r}"
    return Complement(
        failed=bind(condition._replace(op=failed), type),
        opposite=bind(condition._replace(op=OPPOSITE[failed]), type),
    )


def _comparison(condition: Condition, type: DataType) -> Predicate:
    """Return the predicate for `<`, `<=`, `>` or `>=`."""
    column = condition.name
    literals = _without_nan(exact_values(column, type, condition.literals))
    if not literals:  # no value is above or below NaN
        return Constant(column, type, False)
    bound = domain_of(type).bound(condition.op, literals[0])
    if isinstance(bound, bool):
        return Constant(column, type, bound)
    return Comparison(column, type, *bound)


def _membership(condition: Condition, type: DataType) -> Predicate:
    """Return the predicate for `==`, `!=`, `in` or `not in`."""
    column = condition.name
    is_list = condition.op in ("in", "not in")
    negated = condition.op in ("!=", "not in")
    values = condition.literals
    if is_list and type.kind in ("int", "uint") and are_integers(values):
        literals = cast(Integers, domain_of(type)).distinct_members(values)
        with_nan = False
    else:
        given = exact_values(column, type, values)
        ordered = _without_nan(given)
        literals = sorted(set(map(domain_of(type).equal_to, ordered)) - {None})
        # Nothing equals NaN, but a NaN in a list does match the NaNs of a float column.
        with_nan = len(ordered) < len(given) and is_list and type.kind == "float"
    if not (literals or with_nan):
        return Constant(column, type, negated)
    return Membership(column, type, literals, negated, with_nan)


def _without_nan(literals: list[Any]) -> list[Any]:
    return [literal for literal in literals if literal == literal]


def rounded(condition: Condition, type: DataType) -> Condition:
    """Return the condition with its literals rounded as writing them to a column of this float type would."""
    column, op, value = condition
    numbers = exact_values(condition.name, type, condition.literals)
    if op in ("in", "not in"):
        nones = [member for member in value if member is None]
        return Condition(column, op, (*numbers, *nones))
    return Condition(column, op, numbers[0]) if numbers else condition


def exact_values(column: str, type: DataType, values: Sequence[Any]) -> list[Any]:
    """Return literals in the column's units, with text as UTF-8. An error names the column and its type."""
    try:
        if type.is_nested:
            raise TypeError('a nested column takes only "is" and "is not" with None')
        return [exact_value(value, type) for value in values]
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(printable(f'filter on "{column}" ({type}): {error}')) from None
