"""A table as one NumPy array of rows by columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.convert import numpy_values, python_values


def table_array(vectors: Sequence[ColumnVector], num_rows: int, dtype: Any) -> np.ndarray:
    """Return the columns as one matrix.

    Without a `dtype`, the matrix gets one that holds every value exactly, which may be `object`.
    """
    if dtype is None:
        dtype = _exact_dtype(vectors)
    matrix = np.empty((num_rows, len(vectors)), dtype, order="F")
    for position, vector in enumerate(vectors):
        if matrix.dtype == object:
            matrix[:, position] = python_values.to_objects(vector)
        elif vector.type.is_nested or not matrix.dtype.itemsize or matrix.dtype.kind in "SU":
            raise ValueError(f"{vector.type} values cannot be a column of {matrix.dtype}")
        else:
            matrix[:, position] = numpy_values.as_array(vector, dtype)
    return matrix


def _exact_dtype(vectors: Sequence[ColumnVector]) -> np.dtype:
    types = {vector.type.as_values() for vector in vectors}
    kinds = {type.kind for type in types}
    is_numeric = kinds <= {"int", "uint", "float"}
    # NumPy has no zones, and would show a zoned timestamp as another time.
    is_uniform = len(types) == 1 and not any(type.is_nested or type.tz for type in types)
    has_holes = any(vector.null_count and vector.type.kind in ("int", "uint", "bool") for vector in vectors)
    if not vectors or not (is_numeric or is_uniform) or has_holes:
        return np.dtype(object)
    dtype = np.result_type(*{vector[:0].to_numpy().dtype for vector in vectors})
    if dtype.kind != "f":
        return dtype
    for vector in vectors:  # a float64 holds integers exactly only up to 2**53
        if vector.type.kind != "float" and vector.size:
            integers = vector.to_numpy()
            if max(-int(integers.min()), int(integers.max())) > 1 << 53:
                return np.dtype(object)
    return dtype
