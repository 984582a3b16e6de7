"""What a compiled function can do with a vector: `len`, indexing, methods and attributes.

Each member is emitted into the function that uses it, so that function's `boundscheck` applies. A mistake
raises Python's own `TypeError` or `KeyError`, because Numba would bury a `TypingError` in a list of all the
overloads that it tried.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from numba import TypingError, types
from numba.extending import intrinsic, lower_builtin, overload_attribute, overload_method, type_callable

from parquet_vec.format.schema.schema import no_such_column
from parquet_vec.njit.native import NativeVector, Value, read_only_array
from parquet_vec.njit.records import Word
from parquet_vec.njit.vector_types import Bytes, Dictionary, List, NumbaVector, Numbers, Opaque, Struct


@type_callable(len)
def _type_len(context: Any) -> Callable[..., Any]:
    return lambda column: types.int64 if isinstance(column, NumbaVector) else None


@lower_builtin(len, NumbaVector)
def _len(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
    return NativeVector(context, builder, signature.args[0], arguments[0]).word(Word.SIZE)


@type_callable("getiter")
def _type_iteration(context: Any) -> Callable[..., Any]:
    def refuse(column: types.Type) -> None:
        if isinstance(column, NumbaVector):
            raise TypeError("in @njit, loop over the rows by position: for row in range(len(column))")

    return refuse


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Callable[..., Any]:
    return lambda column, key: _getitem_signature(column, key) if isinstance(column, NumbaVector) else None


def _getitem_signature(column: NumbaVector, key: types.Type) -> Any:
    if isinstance(column, Struct):
        return column.children[_field_position(column, key)](column, key)
    if isinstance(column, List):
        raise TypeError("in @njit, list i is the rows of column.items from column.start(i) to column.stop(i)")
    if isinstance(column, Opaque):
        raise _cannot_show(column)
    if isinstance(column, Numbers):
        return column.value(column, _row_type(key))
    item = types.int32 if isinstance(column, Dictionary) else read_only_array(types.uint8)
    return item(column, _row_type(key))


def _field_position(column: Struct, key: types.Type) -> int:
    advice = 'in @njit, a table or a struct takes a literal name, as in table["fare"]'
    if key == types.unicode_type:
        raise TypingError(advice)  # after this error, Numba tries again with the literal if there is one
    if not isinstance(key, types.StringLiteral):
        raise TypeError(advice)
    if key.literal_value not in column.names:
        raise no_such_column(key.literal_value, list(column.names))
    return column.names.index(key.literal_value)


def _cannot_show(column: Opaque) -> TypeError:
    return TypeError(
        f"Numba has no type for the values of a {column.spelling} column; "
        "read it as another type with the `schema` option, or pass its `values`, which are rows of bytes"
    )


def _row_type(row: types.Type) -> types.Integer:
    """Return the integer type to which Numba is to convert a row's position."""
    if isinstance(row, types.Optional):
        row = row.type
    if isinstance(row, types.Integer):
        return types.int64 if row.signed else types.uint64
    # A variable that starts as None may yet be given an integer, and after a TypingError Numba tries again.
    error = TypingError if row == types.none else TypeError
    raise error(f"in @njit, a vector's row must be one integer, not {types.unliteral(row)}")


def _check_text(method: str, text: types.Type) -> None:
    if not isinstance(text, types.Buffer) or (text.dtype, text.ndim, text.layout) != (types.uint8, 1, "C"):
        given = types.unliteral(text)
        raise TypeError(f'{method} takes bytes, such as b"Oslo", or a contiguous uint8 array, not {given}')


def _emitter_for_row(read: Callable[[NativeVector, Value], Value]) -> Callable[..., Value]:
    """Return the code generator of an operation that takes a vector and a row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
        column = NativeVector(context, builder, signature.args[0], arguments[0])
        return read(column, column.checked_row(signature.args[1], arguments[1]))

    return emit


lower_builtin(operator.getitem, Numbers, types.Integer)(_emitter_for_row(NativeVector.number))
lower_builtin(operator.getitem, Bytes, types.Integer)(_emitter_for_row(NativeVector.bytes))
lower_builtin(operator.getitem, Dictionary, types.Integer)(_emitter_for_row(NativeVector.code))


@lower_builtin(operator.getitem, Struct, types.StringLiteral)
def _field(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
    column = NativeVector(context, builder, signature.args[0], arguments[0])
    return column.child(_field_position(*signature.args))


def _add_row_method(owner: type, result: types.Type, read: Callable[[NativeVector, Value], Value]) -> None:
    """Give a type a method that takes a row, and has the name of `read`."""

    @intrinsic
    def operation(context: Any, column: Any, row: Any) -> Any:
        return result(column, _row_type(row)), _emitter_for_row(read)

    @overload_method(owner, read.__name__, inline="always")
    def method(column, row):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        return lambda column, row: operation(column, row)


_add_row_method(NumbaVector, types.boolean, NativeVector.is_null)
_add_row_method(Bytes, types.int64, NativeVector.length)
_add_row_method(List, types.int64, NativeVector.start)
_add_row_method(List, types.int64, NativeVector.stop)


def _add_text_method(name: str, length_comparison: str) -> None:
    """Give text and bytes a method that compares the start of a row with some bytes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
        column = NativeVector(context, builder, signature.args[0], arguments[0])
        row = column.checked_row(signature.args[1], arguments[1])
        return column.matches(row, signature.args[2], arguments[2], length_comparison)

    @intrinsic
    def operation(context: Any, column: Any, row: Any, text: Any) -> Any:
        _check_text(name, text)
        return types.boolean(column, _row_type(row), text), emit

    @overload_method(Bytes, name, inline="always")
    def method(column, row, text):  # type: ignore[no-untyped-def]
        return lambda column, row, text: operation(column, row, text)


_add_text_method("equals", "==")
_add_text_method("startswith", ">=")


@intrinsic
def _only_child(context: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
        return NativeVector(context, builder, column, arguments[0]).child(0)

    return column.children[0](column), emit


@overload_attribute(Dictionary, "dictionary", inline="always")
@overload_attribute(List, "items", inline="always")
def _child(column):  # type: ignore[no-untyped-def]
    return lambda column: _only_child(column)


@intrinsic
def _numbers(context: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
        return NativeVector(context, builder, column, arguments[0]).numbers()

    return read_only_array(column.value)(column), emit


@overload_attribute(NumbaVector, "values", inline="always")
def _values(column):  # type: ignore[no-untyped-def]
    if isinstance(column, Opaque):
        raise _cannot_show(column)
    if not isinstance(column, Numbers):
        raise TypeError(f"in @njit, only numbers, booleans, dates and times have `values`, not a {column}")
    return lambda column: _numbers(column)
