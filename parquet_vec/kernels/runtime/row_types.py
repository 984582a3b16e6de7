"""Teaches Numba the rows and tables of `rows.py`. A row is its address, and a table two addresses."""

from __future__ import annotations

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
    signature,
)
from numba.extending import (
    lower_builtin,
    lower_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from parquet_vec.kernels.runtime.memory import WORD, pointer


class RowType(types.Type):
    def __init__(self, name: str, columns: tuple[str, ...]) -> None:
        self.columns, self.step = columns, 8 * len(columns)
        super().__init__(name)


class _CursorType(types.SimpleIteratorType):
    def __init__(self, row: RowType) -> None:
        super().__init__(f"Cursor[{row}]", row)


class RowsType(types.SimpleIterableType):
    writable = True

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
        return types.int64 if name == "at" or name in row.columns else None


@infer_getattr
class _Size(AttributeTemplate):
    key = RowsType

    def resolve_size(self, _: RowsType) -> Any:
        return types.int64


@infer_global(operator.getitem)
class _Index(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        indexed = arguments[0]
        if isinstance(indexed, RowType | RowsType):
            return signature(getattr(indexed, "row", indexed), indexed, types.int64)
        return None


@lower_getattr_generic(RowType)
def _get(context: Any, builder: Any, row: RowType, address: Any, name: str) -> Any:
    if name == "at":
        return address
    return builder.load(pointer(builder, WORD, address, WORD(row.columns.index(name))))


@lower_setattr_generic(RowType)
def _set(context: Any, builder: Any, call: Any, operands: Any, name: str) -> None:
    (row, given), (address, value) = call.args, operands
    place = pointer(builder, WORD, address, WORD(row.columns.index(name)))
    builder.store(context.cast(builder, value, given, types.int64), place)


@lower_getattr(RowsType, "size")
def _size(context: Any, builder: Any, rows: RowsType, ends: Any) -> Any:
    length = builder.sub(builder.extract_value(ends, 1), builder.extract_value(ends, 0))
    return builder.udiv(length, WORD(rows.row.step))


@lower_builtin(operator.getitem, RowType, types.Integer)
@lower_builtin(operator.getitem, RowsType, types.Integer)
def _index(context: Any, builder: Any, call: Any, operands: Any) -> Any:
    first = operands[0] if operands[0].type == WORD else builder.extract_value(operands[0], 0)
    return builder.add(first, builder.mul(operands[1], WORD(call.return_type.step)))


@lower_builtin("getiter", RowsType)
def _start(context: Any, builder: Any, call: Any, operands: Any) -> Any:
    cursor = context.make_helper(builder, call.return_type)
    cursor.next = cgutils.alloca_once_value(builder, builder.extract_value(operands[0], 0))
    cursor.end = builder.extract_value(operands[0], 1)
    return cursor._getvalue()


@lower_builtin("iternext", _CursorType)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, call: Any, operands: Any, result: Any) -> None:
    cursor = context.make_helper(builder, call.args[0], operands[0])
    row = builder.load(cursor.next)
    result.set_valid(builder.icmp_unsigned("<", row, cursor.end))
    result.yield_(row)
    builder.store(builder.add(row, WORD(call.args[0].yield_type.step)), cursor.next)
