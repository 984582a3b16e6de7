"""Teaches Numba the rows and tables of `runtime/rows.py`. A row is its address, and a table two addresses."""

from __future__ import annotations

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from parquet_vec.kernels.runtime.checks import IS_CHECKED
from parquet_vec.kernels.runtime.memory import WORD, pointer
from parquet_vec.kernels.runtime.rows import Row
from parquet_vec.kernels.toolchain.checked_code import check_row, checking


class RowType(types.Type):
    def __init__(self, row: type[Row]) -> None:
        self.offsets = row.offsets
        self.parts = row.parts
        self.step = row.nbytes
        super().__init__(row.__name__)


class _CursorType(types.SimpleIteratorType):
    def __init__(self, row: RowType) -> None:
        super().__init__(f"Cursor[{row}]", row)


class RowsType(types.SimpleIterableType):
    def __init__(self, row: RowType) -> None:
        self.row = row
        super().__init__(f"Rows[{row}]", _CursorType(row))


@register_model(RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: RowType) -> None:
        super().__init__(manager, type, WORD)


@register_model(_CursorType)
class _CursorModel(models.StructModel):
    def __init__(self, manager: Any, type: _CursorType) -> None:
        super().__init__(manager, type, [("next", types.EphemeralPointer(types.int64)), ("end", types.int64)])


@infer_getattr
class _Columns(AttributeTemplate):
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:
        if name in row.parts:
            return RowType(row.parts[name])
        return types.int64 if name == "at" or name in row.offsets else None


@infer_getattr
class _Size(AttributeTemplate):
    key = RowsType

    def resolve_size(self, _: RowsType) -> Any:
        return types.int64


@type_callable(operator.getitem)
def _type_index(context: Any) -> Any:
    def typer(indexed: Any, index: Any) -> Any:
        if isinstance(indexed, RowType | RowsType):
            row = indexed.row if isinstance(indexed, RowsType) else indexed
            return row(indexed, types.int64)
        return None

    return typer


@lower_getattr_generic(RowType)
def _get(context: Any, builder: Any, row: RowType, address: Any, name: str) -> Any:
    if name == "at":
        return address
    if name in row.parts:
        return builder.add(address, WORD(8 * row.offsets[name]))
    return checking(builder).load(pointer(builder, WORD, address, WORD(row.offsets[name])))


@lower_setattr_generic(RowType)
def _set(context: Any, builder: Any, call: Any, operands: Any, name: str) -> None:
    row, given = call.args
    address, value = operands
    cell = pointer(builder, WORD, address, WORD(row.offsets[name]))
    checking(builder).store(context.cast(builder, value, given, types.int64), cell)


@lower_getattr(RowsType, "size")
def _size(context: Any, builder: Any, rows: RowsType, ends: Any) -> Any:
    length = builder.sub(builder.extract_value(ends, 1), builder.extract_value(ends, 0))
    return builder.udiv(length, WORD(rows.row.step))


@lower_builtin(operator.getitem, RowType, types.Integer)
@lower_builtin(operator.getitem, RowsType, types.Integer)
def _index(context: Any, builder: Any, call: Any, operands: Any) -> Any:
    if IS_CHECKED and isinstance(call.args[0], RowsType):
        check_row(builder, operands[1], _size(context, builder, call.args[0], operands[0]))
    first = operands[0] if operands[0].type == WORD else builder.extract_value(operands[0], 0)
    return builder.add(first, builder.mul(operands[1], WORD(call.return_type.step)))


@lower_builtin("getiter", RowsType)
def _start(context: Any, builder: Any, call: Any, operands: Any) -> Any:
    cursor = cgutils.create_struct_proxy(call.return_type)(context, builder)
    cursor.next = cgutils.alloca_once_value(builder, builder.extract_value(operands[0], 0))
    cursor.end = builder.extract_value(operands[0], 1)
    return cursor._getvalue()


@lower_builtin("iternext", _CursorType)
def _advance(context: Any, builder: Any, call: Any, operands: Any) -> Any:
    cursor = cgutils.create_struct_proxy(call.args[0])(context, builder, operands[0])
    row = builder.load(cursor.next)
    builder.store(builder.add(row, WORD(call.args[0].yield_type.step)), cursor.next)
    row_and_validity = cgutils.create_struct_proxy(call.return_type)(context, builder)
    row_and_validity.first = row
    row_and_validity.second = builder.icmp_unsigned("<", row, cursor.end)
    return row_and_validity._getvalue()
