"""Vectors that the caller owns, and that a reader fills again and again."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.fixed import FixedWidthVector
from parquet_vec.vectors.layout import INTS, layout_of
from parquet_vec.vectors.operations.combine import flat_vectors, nulls
from parquet_vec.vectors.sharing import unlocked


def empty_vector(type: DataType, capacity: int) -> ColumnVector:
    """Return a refillable vector that has no rows yet, and memory for `capacity` rows."""
    capacity = operator.index(capacity)
    if capacity < 0:
        raise ValueError(f"a vector cannot have a capacity of {capacity}")
    vector: Any = nulls(type, 0)
    vector.capacity = capacity
    if not type.is_nested:
        vector._memory = (INTS if type.dictionary else layout_of(type)).empty(capacity)
        vector._bitmap = np.zeros(bitmaps.byte_length(capacity), np.uint8)
    return vector


def check_refillable(vector: Any, type: DataType) -> None:
    """Raise unless the vector can take values of this type."""
    if getattr(vector, "capacity", None) is None or not (type.is_nested or hasattr(vector, "_bitmap")):
        raise TypeError("only a vector from allocate_vector can be refilled")
    if type.is_nested:
        fits = vector.type.kind == type.kind
    else:
        fits = vector.type._replace(ordered=type.ordered) == type
    if not fits:
        raise TypeError(f"the vector holds {vector.type}, but the values are {type}")


def refill(vector: Any, source: Any, start: int, stop: int) -> None:
    """Make `vector` hold the rows of `source` from `start` to `stop`, in its own memory if it is flat."""
    size = stop - start
    kind = vector.value_type
    if size > vector.capacity:
        raise ValueError(f"{size} values do not fit a vector with a capacity of {vector.capacity}")
    if source.type.is_nested:
        vars(vector).update(vars(source.between(start, stop)), capacity=vector.capacity)
        for leaf in flat_vectors(vector):
            if isinstance(leaf, FixedWidthVector):  # no other vector is given these rows
                leaf.values = unlocked(leaf.values)
        return
    values = vector._memory[:size]
    values[...] = source.values[start:stop]
    vector.size = size
    vector.type = source.type
    if kind is VectorType.DICTIONARY:
        vector.codes = values
        vector._labels = source._labels
        vector.fixed_labels = source.fixed_labels
    else:
        vector.values = values
    if kind is VectorType.BINARY:
        values.setflags(write=False)
        vector.buffers = source.buffers
        vector._addresses = source._addresses
        vector.is_part = True
    if source._validity is None:
        vector._validity = None
        vector._null_count = 0
    else:
        bitmaps.copy(source._validity, start, vector._bitmap, size)
        vector._validity = vector._bitmap[: (size + 7) >> 3]
        vector._null_count = None
