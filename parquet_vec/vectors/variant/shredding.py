"""Opens a VARIANT's stored groups, and adds the column and the row to errors in them.

Each group has encoded values in `value`, shredded ones in `typed_value`, or both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from parquet_vec.errors import ParquetError, UnsupportedFeatureError
from parquet_vec.kernels.variant.encoding import OBJECT
from parquet_vec.vectors.variant.primitives import invalid, primitive_id

T = TypeVar("T")
_FIRST_BYTE = 4  # where a view holds its value's first byte, whatever the value's length


def stored_field(group: Any, name: str) -> Any:
    """Return a group's field, with a dictionary expanded. Return None if it is absent or of the null type."""
    if name not in group.names or group[name].type.kind == "null":
        return None
    if group[name].size != group.size:  # kernels would read past its end
        raise ValueError(f"a vector has been filled with {group[name].size} rows where {group.size} belong")
    return group[name].expand() if group[name].type.dictionary else group[name]


def open_group(group: Any) -> tuple[Any, Any]:
    """Return a group's `value` and `typed_value`, either of which may be None.

    Raise if a row has both, which the format allows only for a partly shredded object.
    """
    if group is None or group.type.kind != "struct" or {"value", "typed_value"}.isdisjoint(group.names):
        raise invalid("a shredded field or element has neither a value nor a typed_value")
    encoded = stored_field(group, "value")
    typed = stored_field(group, "typed_value")
    if encoded is not None and encoded.type.kind != "binary":
        raise invalid(f"its encoded values are stored as {encoded.type}")
    if typed is None:
        return encoded, None
    if typed.type.kind not in ("struct", "list") and primitive_id(typed.type) is None:
        raise UnsupportedFeatureError(
            f"a VARIANT is shredded as {typed.type}, which the format does not allow"
        )
    if typed.type.kind == "struct" and len(set(typed.names)) < len(typed.names):
        raise invalid("an object has two shredded fields of one name")
    if encoded is not None and max(encoded.null_count, typed.null_count) < group.size:
        conflicts = ~(encoded.is_null() | typed.is_null())
        if typed.type.kind == "struct":
            conflicts &= encoded.values[:, _FIRST_BYTE] & 3 != OBJECT
        if conflicts.any():
            raise invalid("a value is both shredded and encoded, and is not an object in both")
    return encoded, typed


@contextmanager
def naming_column(variant: Any) -> Iterator[None]:
    """Add the name of the variant's column to any error that is raised in the block."""
    try:
        yield
    except ParquetError as error:
        leaf = next(child.column for child in variant.type.children if child.name == "metadata")
        raise error.at(column=leaf and leaf.path.rpartition(".")[0]) from None


def naming_row(variant: Any, use: Callable[[Any], T]) -> T:
    """Return `use(variant)`. If that fails, name the column and the first bad row in the error.

    The row is found by bisection, which takes about as long as the failed call and costs valid data nothing.
    """
    with naming_column(variant):
        try:
            return use(variant)
        except ParquetError as error:
            failure = error

        def error_in(start: int, stop: int) -> ParquetError | None:
            try:
                use(variant.between(start, stop))
            except ParquetError as error:
                return error
            return None

        # A single row needs no number, and an error that occurs without any rows is about the column's type.
        if variant.size == 1 or error_in(0, 0):
            raise failure
        row, stop = 0, variant.size
        while stop - row > 1:
            middle = (row + stop) // 2
            if error_in(row, middle):
                stop = middle
            else:
                row = middle
        failure = error_in(row, stop) or failure
        raise type(failure)(f"{failure.problem}, in row {row} of this vector")
