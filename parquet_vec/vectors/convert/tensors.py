"""Vectors in the shapes that models take: through DLPack, and as padded matrices."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.rows import take
from parquet_vec.vectors.operations.combine import flat_vectors
from parquet_vec.vectors.operations.runs import row_bytes

_NUMBERS = ("bool", "int", "uint", "float")


def is_tensor(type: DataType) -> bool:
    """Return whether the values are numbers, or fixed-size lists of numbers at any depth."""
    while type.kind == "list" and type.length is not None:
        type = type.children[0].type
    return type.kind in _NUMBERS


def can_be_padded(type: DataType) -> bool:
    """Return whether the values are lists whose items are dictionary codes or pass `is_tensor`."""
    return type.kind == "list" and (type.children[0].type.dictionary or is_tensor(type.children[0].type))


def export(vector: Any, *, max_version: Any = None, copy: bool | None = None, **request: Any) -> object:
    """Return a DLPack capsule of a vector.

    DLPack before version 1 cannot mark memory as read-only, so such a consumer gets a copy.
    """
    if not is_tensor(vector.type):
        advice = "to_padded()" if vector.type.kind == "list" else "to_numpy()"
        advice = "to_codes()" if vector.type.dictionary else advice
        raise BufferError(
            f"DLPack takes numbers and fixed-size lists of them, not {vector.type}; use {advice}"
        )
    if _has_nulls(vector):
        raise BufferError("DLPack has no nulls; use to_numpy(null_value=...)")
    array = vector.to_numpy()
    knows_read_only = max_version is not None and max_version[0] >= 1
    is_shared = np.may_share_memory(array, next(flat_vectors(vector)).values)
    if copy is False and array.size and not (is_shared and knows_read_only):
        raise BufferError(f"these {vector.type} values cannot be handed over without a copy")
    if not knows_read_only:
        return np.require(array, requirements=["W", "O"]).__dlpack__(stream=request.get("stream"))
    return array.__dlpack__(max_version=max_version, copy=copy, **request)


def to_padded(vector: Any, length: int | None, fill: Any) -> tuple[np.ndarray, np.ndarray]:
    """See `ListVector.to_padded`."""
    items = vector.items
    offsets = vector.checked_offsets()
    if not can_be_padded(vector.type):
        raise TypeError(f"to_padded is for lists of numbers or of dictionary codes, not for {vector.type}")
    length = int(np.diff(offsets).max(initial=0)) if length is None else operator.index(length)
    if length < 0:
        raise ValueError(f"length must not be negative, but is {length}")
    dtype = items.codes.dtype if items.type.dictionary else _dtype_of(items)
    fill = _exactly("fill", fill, dtype)
    values = items.to_codes(fill) if items.type.dictionary else items.to_numpy(null_value=fill)
    matrix = np.full((vector.size, length, *values.shape[1:]), fill, dtype)
    lengths = np.empty(vector.size, np.int64)
    take.pad_lists(np.ascontiguousarray(values), row_bytes(values), offsets, length, matrix, lengths)
    return matrix, lengths


def to_filled(vector: Any, null_value: Any) -> np.ndarray:
    """Return a new array of a vector that passes `is_tensor`, with `null_value` for each null.

    Unlike `to_numpy`, this never changes the dtype to make room for `null_value`.
    """
    if null_value is not None and _has_nulls(vector):
        null_value = _exactly("null_value", null_value, _dtype_of(vector))
    return vector.to_numpy(null_value=null_value, writable=True)


def _has_nulls(vector: Any) -> bool:
    return bool(vector.null_count) or (vector.type.kind == "list" and _has_nulls(vector.items))


def _dtype_of(vector: Any) -> np.dtype:
    return vector[:0].to_numpy().dtype


def _exactly(name: str, value: Any, dtype: np.dtype) -> Any:
    """Return a number in a dtype, or raise if NumPy would round or wrap it to make it an integer."""
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not (low <= value <= high and int(value) == value):
            raise ValueError(f"{name} {value} does not fit in {dtype}")
    return dtype.type(value)
