"""Measures the memory that a vector's rows take."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.kernels.text.views import MAX_INLINE
from parquet_vec.vectors.base import VectorType


def memory_size(vector: Any) -> int:
    """Return the bytes of a vector's arrays, with its parts and its dictionary."""
    validity = 0 if vector.validity is None else (vector.size + 7) // 8
    match vector.value_type:
        case VectorType.STRUCT:
            return validity + sum(map(memory_size, vector.fields))
        case VectorType.LIST | VectorType.MAP:
            return validity + vector.offsets.nbytes + memory_size(vector.items)
        case VectorType.DICTIONARY:
            return validity + vector.codes.nbytes + memory_size(vector.dictionary)
        case VectorType.BINARY:
            return validity + vector.values.nbytes + _text_size(vector)
    return validity + vector.values.nbytes


def _text_size(vector: Any) -> int:
    """Return the bytes of the values that are too long for their views.

    The buffers of a slice also hold other rows, and equal values may share their bytes, so both the buffers'
    size and the values' total length can be too much. The smaller of them counts.
    """
    lengths = vector.values.view(np.uint32)[:, 0]
    total_length = int(lengths.sum(where=lengths > MAX_INLINE, dtype=np.int64))
    return min(total_length, sum(buffer.nbytes for buffer in vector.buffers))
