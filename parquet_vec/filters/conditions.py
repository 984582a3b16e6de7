"""Parses the `filters` option into conditions, and checks its shape before any file is opened."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from parquet_vec.extras import is_instance

OPERATORS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not")
_SHAPE = "filters are a list of (column, op, value), a list of such lists, or a pyarrow expression"
Column: TypeAlias = str | tuple[str, ...]
"""A column's name as the `columns` option takes it, or a tuple of a name and the struct fields below it."""


class Condition(NamedTuple):
    """One test of one column, with the value as the user gave it.

    `op` is one of `OPERATORS`. For `in` and `not in`, `value` is a sequence, and a null counts as a member
    only if the sequence holds None, as in pyarrow.

    A condition that was translated from another library may also have `not <`, `not <=`, `not >` or `not >=`.
    These differ from the opposite comparisons in that a NaN passes them.
    """

    column: Column
    op: str
    value: Any

    @property
    def name(self) -> str:
        """The column's dotted name, for error messages."""
        return self.column if isinstance(self.column, str) else ".".join(self.column)

    @property
    def literals(self) -> Sequence[Any]:
        """The values that the column is compared with, leaving out None."""
        values = self.value if self.op in ("in", "not in") else (self.value,)
        return values if are_integers(values) else [value for value in values if value is not None]

    @property
    def matches_null(self) -> bool:
        """Whether a null passes the test."""
        if self.op in ("in", "not in"):
            holds_none = len(self.literals) < len(self.value)
            return holds_none == (self.op == "in")
        return self.op == "is"


class AdvisoryCondition(Condition):
    """A condition that the consumer of the rows applies again, so a read may return rows that fail it."""


class ArrowExpression(NamedTuple):
    """A `pyarrow.compute` expression that waits to be translated until the columns' types are known."""

    expression: Any
    column: None = None


def parse_filters(filters: Any) -> list[list[Any]]:
    """Return the filters as an OR of ANDs, or an empty list if there is no filter.

    Filters that are already parsed come back unchanged.
    """
    if filters is None:
        return []
    if is_instance(filters, "pyarrow._compute", "Expression"):
        return [[ArrowExpression(filters)]]
    items = _sequence(filters)
    if _is_condition(items):
        raise TypeError(f"{_SHAPE}; write [{tuple(items)!r}]")
    if all(map(_is_condition, items)):
        return [[_condition(item) for item in items]] if items else []
    if any(map(_is_condition, items)):
        raise TypeError(f"{_SHAPE}, but not a mix of them")
    if not all(map(_sequence, items)):
        raise ValueError("filters hold an empty list of conditions")
    return [[_condition(item) for item in group] for group in items]


def _sequence(given: Any) -> list[Any] | tuple[Any, ...]:
    if not isinstance(given, list | tuple):
        raise TypeError(f"{_SHAPE}; got {type(given).__name__}")
    return given


def _is_condition(item: Any) -> bool:
    if isinstance(item, Condition | ArrowExpression):
        return True
    return isinstance(item, list | tuple) and len(item) > 0 and isinstance(item[0], str)


def _condition(item: Any) -> Condition | ArrowExpression:
    if isinstance(item, Condition | ArrowExpression):
        return item
    if not _is_condition(item) or len(item) != 3:
        raise TypeError(f"{_SHAPE}; got {item!r}")
    column, op, value = item
    op = "==" if op == "=" else op
    if op not in OPERATORS:
        raise ValueError(f'filter on "{column}": no operator {op!r}; use one of {", ".join(OPERATORS)}')
    if op in ("is", "is not"):
        if value is not None:
            raise ValueError(f'filter on "{column}": "{op}" takes only None; use "==" or "!=" for a value')
        return Condition(column, op, None)
    if op in ("in", "not in"):
        return Condition(column, op, _members(column, op, value))
    literal = _python_value(value)
    if literal is None:
        test = (column, "is not" if op == "!=" else "is", None)
        raise ValueError(f'filter on "{column}": "{op}" never matches None; write {test!r}')
    return Condition(column, op, literal)


def _members(column: str, op: str, values: Any) -> Sequence[Any]:
    """Return the values of an `in` or `not in` condition as a sequence of Python values.

    A NumPy array of integers becomes an `array.array`. That needs no object for each integer, and yet, unlike
    a NumPy array, it compares and iterates as a tuple does.
    """
    if isinstance(values, str | bytes | bytearray | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f'filter on "{column}": "{op}" takes a list of values; write [{values!r}]')
    if type(values) is np.ndarray and values.dtype.kind in "iu" and values.ndim == 1:
        code = "q" if values.dtype.kind == "i" else "Q"
        return array(code, values.astype(code).tobytes())
    members = tuple(values)
    return members if are_integers(members) else tuple(map(_python_value, members))


def are_integers(values: Iterable[Any]) -> bool:
    """Return whether all the values are plain `int`s, which lets a long list of ids be converted in bulk."""
    return isinstance(values, array) or set(map(type, values)) <= {int}


def _python_value(value: Any) -> Any:
    """Unwrap an Arrow scalar, and copy mutable bytes so that the caller cannot change them later."""
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return value.as_py() if hasattr(value, "as_py") else value
