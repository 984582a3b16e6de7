"""Translates a Polars predicate into conditions that pass at least the rows that the predicate passes."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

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
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.times import NANOSECONDS, NANOSECONDS_PER_DAY

_OPERATORS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_AND = ("And", "LogicalAnd")
_OR = ("Or", "LogicalOr")
_KINDS = {
    "bool",
    "int",
    "uint",
    "float",
    "decimal",
    "date",
    "time",
    "timestamp",
    "duration",
    "string",
    "binary",
}
# The JSON of a list of values has a number for each of its bytes. Parsing a long list would take more time
# than Polars needs to apply it, so it is left out.
_LONG_LIST = re.compile(r'"(List|Series)":\[[\d,]{500000,}\]')


class _Column(NamedTuple):
    """A column's name in our conditions, and the dtype in which Polars compares it."""

    name: Column
    dtype: Any


class PolarsTranslator:
    """Translates the predicates on a frame whose schema is `schema` to us, and `dtypes` to Polars.

    The translator reads a predicate's JSON, after Polars has resolved the types. Polars does not keep that
    form stable, so a term of an unexpected shape passes all rows.
    """

    def __init__(self, schema: Schema, dtypes: pl.Schema) -> None:
        self._schema = schema
        self._dtypes = dtypes

    def translate(self, predicate: pl.Expr) -> Translation:
        """Return the conditions for a predicate. Polars must still apply it to the rows that pass them."""
        try:
            term = _as_json(predicate)
        except (pl.exceptions.PolarsError, RecursionError):
            return UNKNOWN
        return self._rows(term, False, 0)

    def _rows(self, term: Any, negated: bool, depth: int) -> Translation:
        """Translate a term into conditions for the rows where it is true or, if `negated`, where it is false.

        A term that gives null for a row is neither true nor false, so negation is passed down to each
        comparison.
        """
        match term:
            case _ if depth > DEEPEST:
                return UNKNOWN
            case {"Function": {"input": [inner], "function": {"Boolean": "Not"}}}:
                return self._rows(inner, not negated, depth + 1)
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _AND + _OR:
                join = all_of if (op in _AND) != negated else any_of
                return join([self._rows(side, negated, depth + 1) for side in (left, right)])
            case {"Ternary": {"truthy": {"Literal": {"Scalar": {"Null": _}}}, "falsy": other}}:  # DuckDB's IN
                return self._rows(other, negated, depth + 1)
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _OPERATORS:
                if column := self._column(right):
                    return _comparison(column, MIRRORED[_OPERATORS[op]], left, negated)
                if column := self._column(left):
                    return _comparison(column, _OPERATORS[op], right, negated)
            case {"Function": {"input": [first, *others], "function": {"Boolean": function}}}:
                if column := self._column(first):
                    return _test(column, function, others, negated)
            case _ if (column := self._column(term)) and column.dtype == pl.Boolean:
                return where(column.name, "==", not negated)
        return UNKNOWN

    def _column(self, term: Any) -> _Column | None:
        """Return the flat column or struct field that a term refers to, or None if it is anything else.

        The column may be wrapped in a cast that changes no value.
        """
        path: list[str] = []
        cast = None
        match term:
            case {"Cast": {"expr": inner, "dtype": {"Literal": cast}}}:
                term = inner
        while True:
            match term:
                case {"Function": {"input": [inner], "function": {"StructExpr": {"FieldByName": str(name)}}}}:
                    path.insert(0, name)
                    term = inner
                case {"Column": str(name)}:
                    return self._column_at([name, *path], cast)
                case _:
                    return None

    def _column_at(self, path: list[str], cast: Any) -> _Column | None:
        name = column_at(path)
        field = self._schema.field_at(tuple(path))
        if field is None or field.type.kind not in _KINDS:
            return None
        dtype: Any = self._dtypes[path[0]]
        for child in path[1:]:
            dtype = dtype.to_schema()[child]
        type = field.type
        if cast is None or (type.kind == "decimal" and cast == {"Decimal": [38, type.scale]}):
            return _Column(name, dtype)
        if cast == "Int64" and type.kind in ("int", "uint") and type.bits < 64:
            return _Column(name, pl.Int64())
        return _Column(name, pl.Float64()) if cast == "Float64" and type.kind == "float" else None


def _test(column: _Column, function: Any, arguments: list[Any], negated: bool) -> Translation:
    """Translate a boolean function of one column, such as `is_null` or `is_between`."""
    match function, arguments:
        case (("IsNull" | "IsNotNull"), []):
            return where(column.name, "is" if (function == "IsNull") != negated else "is not")
        case (("IsNan" | "IsNotNan"), []) if column.dtype.is_float():
            return among(column.name, [math.nan], (function == "IsNotNan") != negated, with_nulls=False)
        case {"IsBetween": {"closed": closed}}, [_, _] if closed in _BOUNDS:
            sides = zip(_BOUNDS[closed], arguments, strict=True)
            join = any_of if negated else all_of
            return join([_comparison(column, *side, negated) for side in sides])
        case {"IsIn": {"nulls_equal": nulls_equal}}, [listed]:
            series = _series(listed)
            if series is not None and series.dtype == pl.List and len(series) == 1:
                series = series[0]
            if series is not None and (values := _literals(series.drop_nulls(), column)) is not None:
                return among(column.name, values, negated, nulls_equal and series.has_nulls() != negated)
    return UNKNOWN


def _comparison(column: _Column, op: str, literal: Any, negated: bool) -> Translation:
    """Translate the comparison of a column with a literal.

    To Polars, NaN equals itself and is above every number, and an enum has the order of its labels. So NaN
    passes `>` and `>=`, and neither a NaN literal nor the ordering of an enum is translated.
    """
    series = _series(literal)
    if series is None or len(series) != 1 or series.has_nulls():
        return UNKNOWN
    values = _literals(series, column)
    if not values or values[0] != values[0]:
        return UNKNOWN
    if column.dtype == pl.Enum and op not in ("==", "!="):
        return UNKNOWN
    op = OPPOSITE[op] if negated else op
    takes_nan = column.dtype.is_float() and op in (">", ">=")
    return where(column.name, f"not {OPPOSITE[op]}" if takes_nan else op, values[0])


def _series(term: Any) -> pl.Series | None:
    """Return the values of a literal term, or None if the term is no literal or JSON has changed it.

    JSON has no infinity or NaN, so a float is used only if it survives the round trip.
    """
    match term:
        case {"Literal": {"Scalar": {"Float64": float(value)}}}:  # Polars' parser may miss the last bit
            return pl.Series([value], dtype=pl.Float64)
        case {"Literal": dict(literal)}:
            with suppress(pl.exceptions.PolarsError):
                parsed = pl.Expr.deserialize(json.dumps(term).encode(), format="json")
                is_float = any(name.startswith("Float") for name in literal.get("Scalar", ()))
                if not is_float or _as_json(parsed) == term:
                    return pl.select(parsed).to_series()
    return None


def _as_json(expression: pl.Expr) -> Any:
    return json.loads(_LONG_LIST.sub('"Omitted":null', expression.meta.serialize(format="json")))


def _literals(series: pl.Series, column: _Column) -> list[Any] | None:
    """Return the values of a series as exact literals, or None if Polars would first cast either side."""
    literal_type = series.dtype
    dtype = column.dtype
    if literal_type == pl.String and dtype in (pl.Categorical, pl.Enum):
        return series.to_list()
    if literal_type != dtype and not (literal_type.is_decimal() and dtype.is_decimal()):
        return None
    if literal_type.is_float():
        return exact_floats(series.to_list())
    if literal_type.is_temporal():
        unit = (
            NANOSECONDS_PER_DAY
            if literal_type == pl.Date
            else NANOSECONDS[getattr(literal_type, "time_unit", "ns")]
        )
        return [Nanoseconds(count * unit) for count in series.to_physical().to_list()]
    return series.to_list()
