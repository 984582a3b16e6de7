"""Parses a `pyarrow.compute` expression into a tree, and translates the terms that conditions can state."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import nanoarrow
import pyarrow as pa

from parquet_vec.filters.conditions import Column
from parquet_vec.filters.foreign.translation import (
    DEEPEST,
    MIRRORED,
    OPPOSITE,
    UNKNOWN,
    Translation,
    all_of,
    among,
    any_of,
    column_at,
    exact_floats,
    where,
)
from parquet_vec.filters.literals import Nanoseconds
from parquet_vec.format.schema.schema import Path
from parquet_vec.format.schema.times import NANOSECONDS, NANOSECONDS_PER_DAY
from parquet_vec.format.schema.types import DataType

TypeOf: TypeAlias = Callable[[Path], DataType | None]
"""A function that returns the type of the field at a path, or None if conditions cannot test that field."""

_OPERATORS = {
    "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
}  # fmt: skip
_JUNCTIONS = ("and_kleene", "or_kleene")
_MATCH, _SKIP = 0, 1  # what `is_in` does with a null among its values


class Reference(NamedTuple):
    """A term that names a column, or a struct field below one."""

    path: Path


class Call(NamedTuple):
    """A call of a pyarrow function. Each argument is a `Call`, a `Reference` or an array of one literal."""

    name: str
    arguments: list[Any]
    options: Any = None


def parse(expression: Any) -> tuple[Any, list[str] | None]:
    """Return an expression's tree and the columns that it names.

    Both are None if pyarrow cannot serialize the expression, as when it refers to a column by position.
    pyarrow shows an expression's terms only in its pickle, which holds a record batch whose metadata lists
    them in prefix order.
    """
    try:
        batch = pa.ipc.open_file(expression.__reduce__()[1][0]).get_batch(0)
    except pa.ArrowException:
        return None, None
    items = nanoarrow.c_schema(batch.schema).metadata.items()  # pyarrow's dict would lose repeated keys
    steps = ((key.decode(), value.decode()) for key, value in items)
    calls = [Call("", [])]  # the calls that are still open, below a root that collects the result
    columns = {}
    for kind, text in steps:
        if kind == "call":
            calls.append(Call(text, []))
        elif kind == "options":
            calls[-1] = calls[-1]._replace(options=batch.column(int(text))[0])
        elif kind == "end":
            _end_call(calls)
        elif kind == "literal":
            calls[-1].arguments.append(batch.column(int(text)))
        else:
            reference = Reference(tuple(_names(kind, text, steps)))
            calls[-1].arguments.append(reference)
            columns[reference.path[0]] = True
    return calls[0].arguments[0], list(columns)


def _names(kind: str, text: str, steps: Iterator[tuple[str, str]]) -> list[str]:
    """Return the names in a field reference. A nested reference takes its names from the next steps."""
    if kind == "field_ref":
        return [text]
    return [name for _ in range(int(text)) for name in _names(*next(steps), steps)]


def _end_call(calls: list[Call]) -> None:
    """Make the innermost open call an argument of its parent.

    A chain of ANDs or of ORs may be thousands long, so it is flattened into one call.
    """
    call = calls.pop()
    is_chained = call.name in _JUNCTIONS and call.name == calls[-1].name
    calls[-1].arguments.extend(call.arguments if is_chained else [call])


def translate(term: Any, type_of: TypeOf, negated: bool = False, depth: int = 0) -> Translation:
    """Translate a term into conditions for the rows where it is true or, if `negated`, where it is false.

    A term that gives null for a row is neither true nor false, so negation is passed down to each comparison.
    """
    match term:
        case _ if depth > DEEPEST:
            return UNKNOWN
        case Call("invert", [inner]):
            return translate(inner, type_of, not negated, depth + 1)
        case Call(name, terms) if name in _JUNCTIONS:
            join = all_of if (name == "and_kleene") != negated else any_of
            return join([translate(inner, type_of, negated, depth + 1) for inner in terms])
        case Reference(path) if (type := type_of(path)) and type.kind == "bool":
            return where(column_at(path), "==", not negated)
        case Call(name, [pa.Array() as literal, Reference(path)]) if name in _OPERATORS:
            return _comparison(column_at(path), type_of(path), MIRRORED[_OPERATORS[name]], literal, negated)
        case Call(name, [Reference(path), pa.Array() as literal]) if name in _OPERATORS:
            return _comparison(column_at(path), type_of(path), _OPERATORS[name], literal, negated)
        case Call(name, [Reference(path)], options) if type := type_of(path):
            return _test(name, column_at(path), type, options, negated)
    return UNKNOWN


def _comparison(column: Column, type: DataType | None, op: str, literal: Any, negated: bool) -> Translation:
    if type is None or literal.null_count:
        return UNKNOWN
    values = _literals(literal, type)
    if not values:
        return UNKNOWN
    if negated:
        op = f"not {op}" if type.kind == "float" and op not in ("==", "!=") else OPPOSITE[op]
    return where(column, op, values[0])


def _test(name: str, column: Column, type: DataType, options: Any, negated: bool) -> Translation:
    """Translate a function of one column, such as `is_null`."""
    if name == "is_in":
        return _membership(column, type, options, negated)
    counts_nan = name == "is_nan" or (name == "is_null" and options and options["nan_is_null"].as_py())
    if counts_nan and type.kind == "float" and not type.dictionary:
        return among(column, [math.nan], negated, with_nulls=name == "is_null" and not negated)
    if name in ("is_null", "is_valid") and not counts_nan:
        return where(column, "is" if (name == "is_null") != negated else "is not")
    return UNKNOWN


def _membership(column: Column, type: DataType, options: Any, negated: bool) -> Translation:
    """Translate `is_in`, which is true or false even for a null.

    pyarrow casts the list to the column's type and compares floats by their bits. So a list of floats is
    translated only for a float64 column, and only if it has no zero, whose sign would matter.
    """
    listed = options["value_set"].values
    nulls = options["null_matching_behavior"].as_py()
    values = _literals(listed.drop_null(), type)
    if values is None or nulls not in (_MATCH, _SKIP):
        return UNKNOWN
    is_floats = pa.types.is_floating(listed.type)
    if (is_floats or type.kind == "float") and not (is_floats and type.bits == 64 and all(values)):
        return UNKNOWN
    null_is_member = nulls == _MATCH and listed.null_count > 0
    return among(column, values, negated, with_nulls=null_is_member != negated)


def _literals(array: Any, type: DataType) -> list[Any] | None:
    """Return an array's values as literals, or None unless pyarrow compares them exactly with this type."""
    literal_type = array.type
    kind = type.kind
    types = pa.types
    # Text may be a partition value such as 01, which pyarrow takes for a number.
    if types.is_integer(literal_type):
        is_exact = kind in ("int", "uint", "float", "decimal", "string")
    elif types.is_floating(literal_type):
        values = array.to_pylist()
        if kind not in ("int", "uint", "float") or any(map(math.isnan, values)):
            return None
        return exact_floats(values)
    elif types.is_temporal(literal_type):
        return _times(array, type)
    elif types.is_decimal(literal_type):
        is_exact = kind == "decimal"
    elif types.is_boolean(literal_type):
        is_exact = kind == "bool"
    else:
        is_bytes = literal_type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
        is_exact = is_bytes and kind in ("string", "binary")
    return array.to_pylist() if is_exact else None


def _times(array: Any, type: DataType) -> list[Any] | None:
    """Return an array of dates, times or durations as literals, or None if the column is of another kind."""
    literal_type = array.type
    types = pa.types
    if types.is_date32(literal_type) and type.kind == "date":
        unit = NANOSECONDS_PER_DAY
    elif (
        (
            types.is_timestamp(literal_type)
            and type.kind == "timestamp"
            and (literal_type.tz is None) == (type.tz is None)
        )
        or (types.is_time(literal_type) and type.kind == "time")
        or (types.is_duration(literal_type) and type.kind == "duration")
    ):
        unit = NANOSECONDS[literal_type.unit]
    else:
        return None
    return [Nanoseconds(count * unit) for count in array.view(f"int{literal_type.bit_width}").to_pylist()]
