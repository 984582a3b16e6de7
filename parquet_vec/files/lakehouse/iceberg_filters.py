"""Turns the row filter of a pyiceberg scan into a pyarrow expression.

pyiceberg's own conversion takes a dot in a column's name for a step into a struct, and fails on UUIDs.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import expressions as iceberg
from pyiceberg.expressions.visitors import bind, translate_column_names
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.types import UUIDType

_TESTS: dict[type, Callable[..., Any]] = {
    iceberg.BoundIsNull: pc.is_null,
    iceberg.BoundNotNull: pc.is_valid,
    iceberg.BoundIsNaN: pc.is_nan,
    iceberg.BoundNotNaN: lambda column: ~pc.is_nan(column),
    iceberg.BoundIn: lambda column, values: column.isin(values),
    iceberg.BoundNotIn: lambda column, values: ~column.isin(values),
    iceberg.BoundEqualTo: operator.eq,
    iceberg.BoundNotEqualTo: operator.ne,
    iceberg.BoundLessThan: operator.lt,
    iceberg.BoundLessThanOrEqual: operator.le,
    iceberg.BoundGreaterThan: operator.gt,
    iceberg.BoundGreaterThanOrEqual: operator.ge,
    iceberg.BoundStartsWith: lambda column, start: pc.starts_with(column, start.as_py()),
    iceberg.BoundNotStartsWith: lambda column, start: ~pc.starts_with(column, start.as_py()),
}


def row_filter(scan: Any, schema: Any) -> Any:
    """Return a scan's filter as an expression on the `schema` of its snapshot, or None if it has none.

    The filter names the table's present columns. A test of one that the snapshot lacks becomes a constant.
    """
    if scan.row_filter == iceberg.AlwaysTrue():
        return None
    present = bind(scan.table_metadata.schema(), scan.row_filter, scan.case_sensitive)
    translated = translate_column_names(present, schema, case_sensitive=True)
    return _expression(bind(schema, translated, case_sensitive=True), schema)


def _expression(bound: Any, schema: Any) -> Any:
    match bound:
        case iceberg.AlwaysTrue() | iceberg.AlwaysFalse():
            return pc.scalar(bound == iceberg.AlwaysTrue())
        case iceberg.Not():
            return ~_expression(bound.child, schema)
        case iceberg.And():
            return _expression(bound.left, schema) & _expression(bound.right, schema)
        case iceberg.Or():
            return _expression(bound.left, schema) | _expression(bound.right, schema)
    reference = bound.term.ref()
    column = pc.field(*_path(reference.accessor, schema))
    arrow_type = schema_to_pyarrow(reference.field.field_type)
    if reference.field.field_type == UUIDType():  # pyarrow compares UUIDs only as bytes.
        arrow_type = pa.binary(16)
        column = column.cast(arrow_type)
    test = _TESTS[type(bound)]
    if isinstance(bound, iceberg.BoundSetPredicate):
        return test(column, pa.array(bound.value_set, arrow_type))
    if isinstance(bound, iceberg.BoundLiteralPredicate):
        return test(column, pa.scalar(bound.literal.value, arrow_type))
    return test(column)


def _path(accessor: Any, struct: Any) -> list[str]:
    """Return the names of the fields that an accessor goes through, by their positions, from a struct on."""
    field = struct.fields[accessor.position]
    return [field.name, *_path(accessor.inner, field.field_type)] if accessor.inner else [field.name]
