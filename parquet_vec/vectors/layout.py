"""Which vector class holds each flat type, and in what shape of array."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.text.views import VIEW_BYTES
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.fixed import (
    BooleanColumnVector,
    DoubleColumnVector,
    FixedBinaryColumnVector,
    FloatColumnVector,
    IntColumnVector,
    LongColumnVector,
)
from parquet_vec.vectors.sharing import read_only


class Layout(NamedTuple):
    """How the values of a flat type lie in memory. Each is one row of an array, of `width` bytes.

    Kernels treat those bytes as opaque, so one gather serves every type and there is little to compile.
    """

    vector_class: Any
    dtype: np.dtype
    row_shape: tuple[int, ...]
    width: int
    is_views: bool = False

    def empty(self, rows: int) -> np.ndarray:
        """Return an uninitialised array for this many values."""
        return np.empty((rows, *self.row_shape), self.dtype)

    def view(self, memory: np.ndarray, rows: int, first: int = 0) -> np.ndarray:
        """View an array of bytes as `rows` values, starting at the value numbered `first`."""
        return np.ndarray((rows, *self.row_shape), self.dtype, memory, first * self.width)


def _numbers(vector_class: Any) -> Layout:
    return Layout(vector_class, vector_class.dtype, (), vector_class.dtype.itemsize)


BOOLEANS = _numbers(BooleanColumnVector)
INTS = _numbers(IntColumnVector)
LONGS = _numbers(LongColumnVector)
VIEWS = Layout(BinaryColumnVector, np.dtype(np.uint8), (VIEW_BYTES,), VIEW_BYTES, is_views=True)


def fixed_binary(width: int) -> Layout:
    """Return the layout of byte strings of one width."""
    return Layout(FixedBinaryColumnVector, np.dtype(np.uint8), (width,), width)


@lru_cache(maxsize=256)
def layout_of(type: DataType) -> Layout:
    """Return the layout of a flat type's values. For a dictionary type, that is the layout of its labels."""
    if type.kind in ("string", "json", "binary"):
        return VIEWS
    if type.length is not None or type.bits > 64:
        return fixed_binary(type.length or type.bits // 8)
    if type.kind == "float":
        return _numbers(FloatColumnVector if type.bits == 32 else DoubleColumnVector)
    if type.kind == "bool":
        return BOOLEANS
    signed = LONGS if type.bits == 64 else INTS
    return signed._replace(dtype=np.dtype(f"u{signed.width}")) if type.kind == "uint" else signed


def flat_vector(
    type: DataType, values: np.ndarray, validity: np.ndarray | None = None, buffers: Sequence[np.ndarray] = ()
) -> Any:
    """Wrap an array that has a flat type's layout in a read-only vector of that type."""
    layout = layout_of(type)
    if layout.is_views:
        return BinaryColumnVector(values, buffers, type, validity)
    return layout.vector_class(read_only(values), type, validity)


def from_bytes(values: Sequence[bytes], type: DataType, validity: np.ndarray | None = None) -> ColumnVector:
    """Build a flat vector from the bytes of each value, which must be in the type's layout."""
    layout = layout_of(type)
    if layout.is_views:
        binary = BinaryColumnVector.from_values(values, type)
        return flat_vector(type, binary.values, validity, binary.buffers)
    rows = np.frombuffer(bytearray().join(values), layout.dtype).reshape(-1, *layout.row_shape)
    return flat_vector(type, rows, validity)


def null_vector(type: DataType, size: int) -> ColumnVector:
    """Return a flat vector of nulls."""
    layout = layout_of(type)
    values = np.zeros((size, *layout.row_shape), layout.dtype)
    return flat_vector(type, values, np.zeros(bitmaps.byte_length(size), np.uint8))
