"""Compares a partition column that is text, such as `month=01`, with numbers, booleans, dates and times."""

from __future__ import annotations

from datetime import date, time
from numbers import Number
from typing import Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.filters.conditions import Condition
from parquet_vec.filters.literals import exact_value
from parquet_vec.filters.predicate import ORDERINGS, Predicate, bind, exact_values
from parquet_vec.format.schema.text_values import parse_number_or_boolean
from parquet_vec.format.schema.types import STRING, DataType
from parquet_vec.vectors.base import ColumnVector

NUMBER = DataType("decimal", 256, precision=76, scale=0)
NAIVE = DataType("timestamp", 64, "ns")
ZONED = DataType("timestamp", 64, "ns", "UTC")
CLOCK = DataType("time", 64, "ns")
VALUE_TYPES = (NUMBER, NAIVE, ZONED, CLOCK)
"""The types of the values that a partition column's text can stand for."""
_PASSES_IF_AMONG = {"==": True, "in": True, "!=": False, "not in": False}
_NAMES = {
    NUMBER: "number or boolean",
    NAIVE: "ISO date, or time without a zone",
    ZONED: "ISO time with a zone",
    CLOCK: "ISO time of day",
}


def bind_partition(condition: Condition, type: DataType, partition_values: ColumnVector | None) -> Predicate:
    """Return the predicate of a condition, as `bind` does, on a column that may be a partition column.

    `partition_values` is None for any other column.
    """
    if partition_values is None or not type.is_text:
        return bind(condition, type)
    literals: dict[DataType, list[Any]] = {}
    for literal in condition.literals:
        literals.setdefault(_type_of(literal), []).append(literal)
    if literals.keys() <= {STRING}:
        return bind(condition, type)
    predicate = _ParsedPartition(condition, type.as_values(), literals)
    # A text that does not parse as the literals' type then raises before any page is read.
    predicate.evaluate(partition_values)
    return predicate


def value_of(text: str, type: DataType) -> Any:
    """Return the value that a partition's text spells, in the type's units, or None if it spells none."""
    try:
        return exact_value(parse_number_or_boolean(text) if type == NUMBER else text, type)
    except (TypeError, ValueError):
        return None


def _type_of(literal: Any) -> DataType:
    if isinstance(literal, date | np.datetime64):
        return ZONED if getattr(literal, "tzinfo", None) else NAIVE
    if isinstance(literal, time):
        return CLOCK
    return NUMBER if isinstance(literal, Number | np.bool_) else STRING


class _ParsedPartition(Predicate):
    """Compares partition values that are text with literals of other types, by parsing the text.

    Each distinct text is parsed once for each type of literal. A partition column has few distinct values.
    """

    def __init__(self, condition: Condition, type: DataType, literals: dict[DataType, list[Any]]) -> None:
        super().__init__(condition.name, type)
        self._op = condition.op
        self.matches_null = condition.matches_null
        self._literals = {
            literal_type: set(exact_values(self.column, literal_type, given))
            for literal_type, given in literals.items()
        }

    def evaluate(self, vector: Any) -> np.ndarray:
        texts = vector.to_pylist()
        verdicts = {text: text is not None and self._matches(text) for text in dict.fromkeys(texts)}
        return np.fromiter(map(verdicts.get, texts), np.bool_, len(texts))

    def may_match_between(self, low: np.ndarray, high: np.ndarray) -> Any:
        pairs = zip(low, high, strict=True)
        return np.array(
            [one != other or self._matches(one.decode(errors="replace")) for one, other in pairs], np.bool_
        )

    def _matches(self, text: str) -> bool:
        """Return whether one partition value passes the condition."""
        pairs = [(self._value(text, type), literals) for type, literals in self._literals.items()]
        if holds := ORDERINGS.get(self._op):
            return any(holds(value, literal) for value, literals in pairs for literal in literals)
        is_among = any(self._is_among(value, literals) for value, literals in pairs)
        return is_among == _PASSES_IF_AMONG[self._op]

    def _is_among(self, value: Any, literals: set[Any]) -> bool:
        """Return whether a value is one of the literals. A NaN equals nothing, but is found in a list."""
        if value == value:
            return value in literals
        return self._op in ("in", "not in") and any(literal != literal for literal in literals)

    def _value(self, text: str, type: DataType) -> Any:
        if (value := value_of(text, type)) is None:
            problem = f'filter on "{self.column}": the key "{text}" is no {_NAMES[type]}'
            raise TypeError(printable(f"{problem}; put the value in quotes to compare it as text"))
        return value
