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
    """The rows are from the files of these numbers, so many from each."""
    if broken := _first_broken(field, vector, True):
        row, problem = broken
        file = files[numbers.item(counts.cumsum().searchsorted(row, "right"))]
        raise ParquetError(problem, file.source.name, column=field.name)


def _first_broken(field: Field, vector: Any, has_parent: Any) -> tuple[int, str] | None:
    """A row, and what is wrong with it. Under a null struct, nothing is."""
    type, is_null = field.type, vector.is_null() if vector.null_count else np.False_
    if not field.nullable and (wrong := is_null & has_parent).any():
        return int(wrong.argmax()), f'a value is null, but the schema says that "{field.name}" is not'
    if type.kind == "struct":
        children = zip(type.children, vector.fields, strict=True)
        found = (_first_broken(child, own, ~is_null & has_parent) for child, own in children)
        return next(filter(None, found), None)
    if not type.children:
        return None
    if type.length is not None:
        lengths = np.diff(vector.offsets)
        if (wrong := (lengths != type.length) & ~is_null & has_parent).any():
            row = int(wrong.argmax())
            return row, f"a list of length {lengths[row]} does not fit {type}"
    broken = _first_broken(type.children[0], vector.items, True)
    return broken and (int(vector.offsets.searchsorted(broken[0], "right")) - 1, broken[1])
