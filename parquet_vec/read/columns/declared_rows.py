"""Checks that a column's rows are as the `schema` option declares: not null, or lists of one length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import ParquetError
from parquet_vec.format.schema.types import Field
from parquet_vec.vectors.base import ColumnVector


def check_declared_rows(
    field: Field, vector: ColumnVector, files: Sequence[File], numbers: np.ndarray, counts: np.ndarray
) -> None:
    """Raise an error that names the file if a row of the vector is not as its field declares.

    The vector has `counts[i]` rows of the file `files[numbers[i]]`, for each `i` in turn.
    """
    if broken := _first_broken(field, vector, has_parent=True):
        row, problem = broken
        file = files[numbers.item(counts.cumsum().searchsorted(row, "right"))]
        raise ParquetError(problem, file.source.name, column=field.name)


def _first_broken(field: Field, vector: Any, has_parent: Any) -> tuple[int, str] | None:
    """Return a row that contradicts the field, with a message, or None if there is no such row.

    `has_parent` is False for the rows that lie under a null struct. Those are never wrong.
    """
    type = field.type
    is_null = vector.is_null() if vector.null_count else np.False_
    if not field.nullable:
        is_wrong = is_null & has_parent
        if is_wrong.any():
            return int(is_wrong.argmax()), f'a value is null, but the schema says that "{field.name}" is not'
    if type.kind == "struct":
        for child, child_vector in zip(type.children, vector.fields, strict=True):
            if broken := _first_broken(child, child_vector, ~is_null & has_parent):
                return broken
        return None
    if not type.children:
        return None
    if type.length is not None:
        lengths = np.diff(vector.offsets)
        is_wrong = (lengths != type.length) & ~is_null & has_parent
        if is_wrong.any():
            row = int(is_wrong.argmax())
            return row, f"a list of length {lengths[row]} does not fit {type}"
    broken = _first_broken(type.children[0], vector.items, has_parent=True)
    if broken is None:
        return None
    item, problem = broken
    return int(vector.offsets.searchsorted(item, "right")) - 1, problem
