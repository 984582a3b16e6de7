"""`--filter` text, as the tuples of the `filters` option. A value is read as its column's type."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from click import BadParameter

from parquet_vec.filters.predicate import ORDERINGS
from parquet_vec.filters.text_partitions import CLOCK, NUMBER, VALUE_TYPES, value_of
from parquet_vec.format.schema.text_values import (
    parse_boolean,
    parse_datetime,
    parse_number_or_boolean,
    parse_time,
)
from parquet_vec.format.schema.types import DataType

_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_OPERATOR = r"==|!=|<>|<=|>=|[=<>]|(?<=\s)(?:not\s+in|in|is\s+not|is)\b"
_CONDITION = re.compile(rf"\s*({_QUOTED}|\S.*?)\s*({_OPERATOR})\s*(\S.*?)\s*", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]+?)\s*(?:,|$)")
_NEXT_CONDITION = r"(&&|\|\||\s[&|]\s|[,;]\s)\s?[\w.]+\s?(!=|[=<>])"
_MEANT_AS_SYNTAX = re.compile(rf"""^(null|none)$|\s(and|or)\s|^['"=<>]|{_NEXT_CONDITION}""", re.IGNORECASE)
_SYNTAX_ADVICE = "repeat --filter for AND, write 'is null' for nulls, and quote a value like this"
_LEADING_ZERO = re.compile(r"0[0-9]+")


class Column(NamedTuple):
    """What decides how a filter's value is parsed.

    For a partition column that is text, `partition_values` are the values in its directories' names.
    """

    type: DataType
    partition_values: Set[str]


def parse_condition(text: str, describe: Callable[[str], Column]) -> tuple[str, str, Any]:
    """Parse the text of one `--filter` into `(column, op, value)`."""
    found = _CONDITION.fullmatch(text)
    if not found:
        raise _wrong(text, "write a column, an operator and a value, such as 'fare > 50'")
    column = _unquoted(found[1])
    op = " ".join(found[2].lower().split())
    value = found[3]
    if op in ("is", "is not"):
        if value.lower() not in ("null", "none"):
            raise _wrong(text, f'only null can follow "{op}"')
        return column, op, None
    read = partial(_value, describe(column), op not in ORDERINGS)
    if op in ("in", "not in"):
        members = value[1:-1] if value[0] + value[-1] in ("()", "[]") else value
        if re.search(_NEXT_CONDITION, re.sub(_QUOTED, "", members)):
            raise _wrong(text, _SYNTAX_ADVICE)
        return column, op, list(map(read, _MEMBER.findall(members)))
    return column, "!=" if op == "<>" else op, read(value)


def _wrong(text: str, advice: str) -> BadParameter:
    return BadParameter(f"{text}: {advice}", param_hint="--filter")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _value(column: Column, is_equality: bool, given: str) -> Any:
    text = _unquoted(given)
    type = column.type
    if text == given and _MEANT_AS_SYNTAX.search(text):
        raise _wrong(text, _SYNTAX_ADVICE)
    try:
        if column.partition_values and text == given:
            return _partition_value(text, column.partition_values, is_equality)
        return _typed(text, type)
    except (ValueError, InvalidOperation, OverflowError):
        raise _wrong(text, f"this is no {type.as_values()}") from None


def _partition_value(text: str, partition_values: Set[str], is_equality: bool) -> Any:
    """A number, boolean, date or time if the partition columns hold such values, and else the text."""
    for type in VALUE_TYPES:
        if value_of(text, type) is None or all(value_of(value, type) is None for value in partition_values):
            continue
        is_code = _LEADING_ZERO.fullmatch(text) or any(
            value_of(value, type) is None for value in partition_values
        )
        if is_equality and is_code and text in partition_values:
            break
        if type == NUMBER:
            return parse_number_or_boolean(text)
        parsed, dropped_nanoseconds = parse_time(text) if type == CLOCK else parse_datetime(text)
        if not dropped_nanoseconds:
            return parsed
    return text


def _typed(text: str, type: DataType) -> Any:
    """Parse a value as `cat` prints it. Text, dates, times and UUIDs stay strings, which filters accept."""
    match type.kind:
        case "bool":
            return parse_boolean(text)
        case "int" | "uint" | "decimal" | "float":
            return Decimal(text)
        case "duration":
            return np.timedelta64(int(Decimal(text.removeprefix("PT").removesuffix("S")).scaleb(9)), "ns")
        case "binary" | "fixed_binary":
            return text.encode().decode("unicode_escape").encode("latin-1")
    return text
