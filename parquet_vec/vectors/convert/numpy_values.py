"""Vectors as NumPy arrays of their logical dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from parquet_vec.vectors.convert import python_times, python_values
from parquet_vec.vectors.sharing import unlocked

if TYPE_CHECKING:
    from parquet_vec.vectors.base import ColumnVector

_NUMPY_KINDS = ("bool", "int", "uint", "float", "date", "time", "timestamp", "duration")
_OWN_NULLS = {"f": np.nan, "M": "NaT", "m": "NaT", "O": None}


def to_numpy(
    vector: ColumnVector, null_value: Any = None, width: int | None = None, writable: bool = False
) -> np.ndarray:
    """Return the values in their logical dtype, as `ColumnVector.to_numpy` describes."""
    if vector.type.kind == "list":
        return _lists(vector, null_value, vector.type.length if width is None else width, writable)
    if width is not None:
        raise TypeError(f"width is for lists, not for {vector.type}")
    values = without_nulls(vector)
    if not vector.null_count or (values.dtype == object and null_value is None):
        return values.copy() if writable and is_shared(values, vector) else values
    filler = _filler(values.dtype, null_value)
    return np.where(vector.is_null(), filler, values)


def is_shared(array: np.ndarray, vector: Any) -> bool:
    """Return whether an array shares a vector's memory.

    An empty array overlaps nothing, so any read-only array counts as shared too.
    """
    if vector.type.is_nested:
        return False
    return not array.flags.writeable or np.may_share_memory(array, vector.values)


def as_array(vector: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    """Implement NumPy's `__array__` protocol. A null is NaN in a float dtype, and None among objects."""
    wanted = None if dtype is None else np.dtype(dtype)
    leaf = vector
    while leaf.type.kind == "list":
        leaf = leaf.items
    if wanted is not None and wanted.kind == "O" and leaf is vector:
        array = python_values.to_objects(vector)
    else:
        array = to_numpy(vector, np.nan if wanted is not None and wanted.kind in "fc" else None)
    if wanted is not None and wanted.kind in "iub" and vector.null_count + leaf.null_count:
        raise ValueError(f"{wanted} has no value for a null; use to_numpy(null_value=...)")
    shared = not leaf.type.is_nested and np.may_share_memory(array, leaf.values)
    if copy is False and array.size and not shared:
        raise ValueError(f"these {vector.type} values cannot become an array without a copy")
    return np.array(array, wanted, copy=copy if shared else None)


def without_nulls(vector: Any) -> np.ndarray:
    """Return the values in their logical dtype, without filling in the nulls.

    A null is None in an array of objects. In any other array its slot may hold any value.
    """
    type = vector.type
    if type.kind not in _NUMPY_KINDS or type.bits > 64:
        return python_values.to_objects(vector)
    if type.dictionary:
        return unlocked(without_nulls(vector.expand()))
    if type.kind in ("bool", "int", "uint", "float"):
        return python_values.numbers(vector)
    return vector.values.astype(np.int64, copy=False).view(python_times.numpy_dtype(type))


def _filler(dtype: np.dtype, null_value: Any) -> np.ndarray:
    """Return the scalar array that replaces nulls among values of this dtype. The result takes its dtype."""
    if null_value is None:
        if dtype.kind not in _OWN_NULLS:
            raise ValueError(f"there are nulls, and {dtype} has no value for them; give a null_value")
        return np.array(_OWN_NULLS[dtype.kind], dtype)
    if dtype.kind == "O":
        return python_values.object_array([null_value]).reshape(())
    if dtype.kind not in "iub":
        return np.array(null_value, dtype)
    if isinstance(null_value, float | np.floating):
        return np.array(null_value, np.float64)
    if not isinstance(null_value, int | np.integer | np.bool_):
        raise TypeError(f"null_value must be a number for {dtype} values, not {null_value!r}")
    if dtype.kind == "b":
        return np.array(null_value, dtype if null_value in (0, 1) else np.min_scalar_type(null_value))
    if not np.iinfo(dtype).min <= null_value <= np.iinfo(dtype).max:
        raise ValueError(f"null_value {null_value} does not fit in {dtype}")
    return np.array(null_value, dtype)


def _lists(vector: Any, null_value: Any, width: int | None, writable: bool) -> np.ndarray:
    if width is not None and (row := first_other_length(vector, width)) is not None:
        length = vector.offsets[row + 1] - vector.offsets[row]
        raise ValueError(f"row {row} has {length} items, but the width is {width}")
    items = to_numpy(vector.items, null_value, None, writable)
    if width is None:
        arrays = python_values.object_array(python_values.split_rows(items, vector.offsets))
        arrays[vector.is_null()] = None
        return arrays
    matrix = items.reshape(vector.size - vector.null_count, width, *items.shape[1:])
    if not vector.null_count:
        return matrix
    filler = _filler(matrix.dtype, null_value)
    spread = np.full((vector.size, *matrix.shape[1:]), filler)
    spread[~vector.is_null()] = matrix
    return spread


def first_other_length(vector: Any, length: int) -> int | None:
    """Return the first row of a list vector that is neither null nor of this length, or None."""
    other = np.diff(vector.offsets) != length
    if vector.null_count:
        other &= ~vector.is_null()
    return int(other.argmax()) if other.any() else None
