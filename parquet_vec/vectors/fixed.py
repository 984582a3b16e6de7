"""Vectors whose values are one NumPy array of fixed-width rows."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.sharing import read_only


class FixedWidthVector(ColumnVector):
    """A vector whose `values` is one NumPy array of `size` rows, with zero in the slot of each null.

    The array is read-only in a vector that a read returns.
    """

    dtype: ClassVar[np.dtype]
    """The dtype of `values`. A vector of an unsigned type has the unsigned dtype of the same width."""
    default_type: ClassVar[DataType]

    def __init__(
        self, values: Any = (), type: DataType | None = None, validity: np.ndarray | None = None
    ) -> None:
        dtype = np.dtype(f"u{self.dtype.itemsize}") if type and type.kind == "uint" else self.dtype
        self.values: np.ndarray = np.ascontiguousarray(values, dtype)
        self._memory = self.values
        super().__init__(type or self.default_type, len(self.values), validity)

    def fill(self, buffer: Any) -> None:
        """Copy the little-endian values in a buffer; set the size and clear the nulls."""
        self._check_fillable()
        row_shape = self._memory.shape[1:]
        values = np.frombuffer(buffer, self._memory.dtype).reshape(-1, *row_shape)
        if len(values) > len(self._memory) or self.capacity is None:
            self._memory = np.empty_like(values)  # other vectors may share a result's memory
        self._memory[: len(values)] = values
        self.values = self._memory[: len(values)]
        self.size = len(values)
        self._validity = None
        self._null_count = 0

    @classmethod
    def around(cls, values: np.ndarray, type: DataType, validity: np.ndarray | None) -> Self:
        """Wrap an array without the constructor's checks, whose cost would add up over many small batches."""
        vector = object.__new__(cls)
        vector.values = vector._memory = values
        vector.type = type
        vector.size = len(values)
        vector._validity = validity
        vector._null_count = 0 if validity is None else None
        return vector

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        return self.around(self.values[start:stop], self.type, validity)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        return self.__class__(read_only(self.values.take(positions, axis=0)), self.type, validity)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.__class__, self.values, self.type, self.own_validity())


def _unpickle(cls: Any, values: np.ndarray, type: DataType, validity: np.ndarray | None) -> Any:
    return cls(read_only(values), type, validity)


class BooleanColumnVector(FixedWidthVector):
    """Booleans, one byte each."""

    value_type = VectorType.BOOLEAN
    dtype = np.dtype(np.bool_)
    default_type = types.BOOL

    def fill(self, buffer: Any) -> None:
        """Copy one byte for each value; set the size and clear the nulls."""
        super().fill(np.frombuffer(buffer, np.uint8) != 0)


class IntColumnVector(FixedWidthVector):
    """32-bit integers: also narrower and unsigned ones, dates, times and small decimals."""

    value_type = VectorType.INT
    dtype = np.dtype(np.int32)
    default_type = types.INT32


class LongColumnVector(FixedWidthVector):
    """64-bit integers: also unsigned ones, times, timestamps, durations and decimals up to 18 digits."""

    value_type = VectorType.LONG
    dtype = np.dtype(np.int64)
    default_type = types.INT64


class FloatColumnVector(FixedWidthVector):
    """32-bit floats."""

    value_type = VectorType.FLOAT
    dtype = np.dtype(np.float32)
    default_type = types.FLOAT32


class DoubleColumnVector(FixedWidthVector):
    """64-bit floats."""

    value_type = VectorType.DOUBLE
    dtype = np.dtype(np.float64)
    default_type = types.FLOAT64


class FixedBinaryColumnVector(FixedWidthVector):
    """Bytes, as rows by width: also UUIDs, intervals, float16 and little-endian decimals over 18 digits."""

    value_type = VectorType.FIXED_BINARY
    dtype = np.dtype(np.uint8)

    def __init__(self, values: Any, type: DataType | None = None, validity: np.ndarray | None = None) -> None:
        super().__init__(values, type or DataType("fixed_binary", length=np.shape(values)[1]), validity)
