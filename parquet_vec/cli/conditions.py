"""`--filter` text, as the tuples of the `filters` option. A value is read as its column's type."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from typer import BadParameter

from parquet_vec.format.types import DataType

_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_OPERATOR = r"==|!=|<>|<=|>=|[=<>]|(?<=\s)(?:not\s+in|in|is\s+not|is)\b"
_CONDITION = re.compile(rf"\s*({_QUOTED}|\S.*?)\s*({_OPERATOR})\s*(\S.*?)\s*", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]+?)\s*(?:,|$)")
_MEANT_AS_SYNTAX = re.compile(r"""^(null|none)$|\s(and|or)\s|^['"=<>]""", re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False}


def parse_condition(text: str, type_of: Callable[[str], DataType]) -> tuple[str, str, Any]:
    """One `(column, op, value)`."""
    found = _CONDITION.fullmatch(text)
    if not found:
        raise _wrong(text, "write a column, an operator and a value, such as 'fare > 50'")
    column, op, value = _unquoted(found[1]), " ".join(found[2].lower().split()), found[3]
    if op in ("is", "is not"):
        if value.lower() not in ("null", "none"):
            raise _wrong(text, f'only null can follow "{op}"')
        return column, op, None
    type = type_of(column)
    if op in ("in", "not in"):
        members = value[1:-1] if value[0] + value[-1] in ("()", "[]") else value
        return column, op, [_value(member, type) for member in _MEMBER.findall(members)]
    return column, "!=" if op == "<>" else op, _value(value, type)


def _wrong(text: str, advice: str) -> BadParameter:
    return BadParameter(f"{text}: {advice}", param_hint="--filter")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _value(given: str, type: DataType) -> Any:
    text = _unquoted(given)
    if text == given and _MEANT_AS_SYNTAX.search(text):
        raise _wrong(text, "repeat --filter for AND, write 'is null' for nulls, and quote a value like this")
    try:
        return _typed(text, type)
    except (ValueError, KeyError, InvalidOperation, OverflowError):
        raise _wrong(text, f"this is no {type.as_values()}") from None


def _typed(text: str, type: DataType) -> Any:
    """The inverse of what `cat` prints. Filters take text, dates, times and UUIDs as strings."""
    match type.kind:
        case "bool":
            return _BOOLEANS[text.lower()]
        case "int" | "uint" | "decimal" | "float":
            return Decimal(text)
        case "duration":
            return np.timedelta64(int(Decimal(text.removeprefix("PT").removesuffix("S")).scaleb(9)), "ns")
        case "binary" | "fixed_binary":
            return text.encode().decode("unicode_escape").encode("latin-1")
    return text
