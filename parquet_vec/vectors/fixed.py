"""Vectors whose values are one NumPy array of fixed-width rows."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.sharing import read_only


class FixedWidthVector(ColumnVector):
    """`values` is the array itself, `size` long; null slots hold zero. That of a result is read-only."""

    dtype: ClassVar[np.dtype]
    """The dtype of `values`. For an unsigned type, that has the unsigned dtype of this width."""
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
        self.values, self.size = self._memory[: len(values)], len(values)
        self._validity, self._null_count = None, 0

    @classmethod
    def around(cls, values: np.ndarray, type: DataType, validity: np.ndarray | None) -> Self:
        """As the constructor, less its checks, which would tell on each column of each batch."""
        vector = object.__new__(cls)
        vector.values = vector._memory = values
        vector.type, vector.size, vector._validity = type, len(values), validity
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

    value_type, dtype, default_type = VectorType.BOOLEAN, np.dtype(np.bool_), types.BOOL

    def fill(self, buffer: Any) -> None:
        """Copy one byte for each value; set the size and clear the nulls."""
        super().fill(np.frombuffer(buffer, np.uint8) != 0)


class IntColumnVector(FixedWidthVector):
    """32-bit integers: also narrower and unsigned ones, dates, times and small decimals."""

    value_type, dtype, default_type = VectorType.INT, np.dtype(np.int32), types.INT32


class LongColumnVector(FixedWidthVector):
    """64-bit integers: also unsigned ones, times, timestamps, durations and decimals up to 18 digits."""

    value_type, dtype, default_type = VectorType.LONG, np.dtype(np.int64), types.INT64


class FloatColumnVector(FixedWidthVector):
    """32-bit floats."""

    value_type, dtype, default_type = VectorType.FLOAT, np.dtype(np.float32), types.FLOAT32


class DoubleColumnVector(FixedWidthVector):
    """64-bit floats."""

    value_type, dtype, default_type = VectorType.DOUBLE, np.dtype(np.float64), types.FLOAT64


class FixedBinaryColumnVector(FixedWidthVector):
    """Bytes, as rows by width: also UUIDs, intervals, float16 and little-endian decimals over 18 digits."""

    value_type, dtype = VectorType.FIXED_BINARY, np.dtype(np.uint8)

    def __init__(self, values: Any, type: DataType | None = None, validity: np.ndarray | None = None) -> None:
        super().__init__(values, type or DataType("fixed_binary", length=np.shape(values)[1]), validity)
