"""What all column vectors share: a size, a type and a validity bitmap."""

from __future__ import annotations

import datetime as dt
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum
from itertools import repeat
from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.convert import display, numpy_values, python_values
from parquet_vec.vectors.sharing import read_only

_ROWS_PER_ITERATION = 4096
_DLPACK_CPU = (1, 0)  # the type of device, and its number
_VALUES = (Number, str, bytes, list, tuple, dt.date, dt.time, dt.timedelta)


class VectorType(Enum):
    """How a vector lays out its values."""

    BOOLEAN = "boolean"
    INT = "int"
    LONG = "long"
    FLOAT = "float"
    DOUBLE = "double"
    FIXED_BINARY = "fixed_binary"
    BINARY = "binary"
    DICTIONARY = "dictionary"
    LIST = "list"
    MAP = "map"
    STRUCT = "struct"


class ColumnVector(ABC):
    """The values of one column, in contiguous memory."""

    value_type: ClassVar[VectorType]
    capacity: int | None = None
    """The most rows that `read_vector` puts in a refillable vector; None for any other vector."""
    is_read_only = False
    """Whether `fill` is refused, as it is for a dictionary, which other vectors share."""
    is_part = False
    """Whether text buffers are shared with rows that a slice or a `take` has left out."""

    def __init__(self, type: DataType, size: int, validity: np.ndarray | None) -> None:
        if validity is not None and 8 * validity.nbytes < size:
            raise ValueError(f"a bitmap of {validity.nbytes} bytes is too short for {size} rows")
        self.type = type
        self.size = size
        self._validity = validity
        self._null_count = 0 if validity is None else None

    @property
    def null_count(self) -> int:
        """The number of nulls."""
        if self._null_count is None:
            self._null_count = self.size - bitmaps.count(self._validity, 0, self.size)
        return self._null_count

    @property
    def validity(self) -> np.ndarray | None:
        """An Arrow bitmap with a set bit for each value, or None if there are no nulls."""
        if self._validity is None or not self.null_count:
            return None
        return read_only(self._validity) if self.capacity is None else self._validity

    def own_validity(self) -> np.ndarray | None:
        """As `validity`, but with no bits of the rows that follow a slice."""
        validity = self.validity
        return None if validity is None else bitmaps.trimmed(validity, self.size)

    def is_null(self) -> np.ndarray:
        """A bool array that is true at each null."""
        validity = self.validity
        return np.zeros(self.size, np.bool_) if validity is None else bitmaps.unpack(~validity, self.size)

    @property
    def unit(self) -> str | None:
        """The unit of a time, timestamp or duration."""
        return self.type.unit

    @property
    def tz(self) -> str | None:
        """The time zone of a timestamp."""
        return self.type.tz

    @property
    def scale(self) -> int | None:
        """The number of digits after a decimal's point."""
        return self.type.scale

    def fill(self, buffer: Any) -> None:
        """Take the values in a buffer laid out as a PLAIN page; set the size and clear the nulls."""
        raise TypeError(f"a {type(self).__name__} cannot be filled from a buffer")

    def _check_fillable(self) -> None:
        if self.is_read_only:
            raise TypeError("a dictionary is read-only, and cannot be filled")

    def __len__(self) -> int:
        return self.size

    def __eq__(self, other: object) -> bool:
        """Whether two vectors have the same type and values. An array compares itself, row by row."""
        if isinstance(other, ColumnVector):
            return _equals(self, other)
        if isinstance(other, _VALUES):  # False would pass for a mask, or for an answer
            raise TypeError("a vector is not compared row by row; use to_numpy() or to_pylist() first")
        return NotImplemented

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Any:
        """A Python value for a position; a vector for a slice."""
        if isinstance(key, slice):
            start, stop, step = key.indices(self.size)
            return self.between(start, max(start, stop)) if step == 1 else self.take(range(start, stop, step))
        position = operator.index(key)
        if not -self.size <= position < self.size:
            raise IndexError(f"position {position} is outside a vector of {self.size} rows")
        position %= self.size
        return self.between(position, position + 1).to_pylist()[0]

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, self.size, _ROWS_PER_ITERATION):
            yield from self[start : start + _ROWS_PER_ITERATION].to_pylist()

    def between(self, start: int, stop: int) -> Self:
        """The rows from `start` to `stop`, sharing this vector's memory."""
        start, stop = operator.index(start), operator.index(stop)
        if not 0 <= start <= stop <= self.size:
            raise IndexError(f"rows {start} to {stop} are outside a vector of {self.size} rows")
        validity = None if self._null_count == 0 else bitmaps.slice_bits(self._validity, start, stop)
        part = self._slice(start, stop, validity)
        if self.capacity is not None:
            part.capacity = part.size  # its memory changes with the next refill, too
        return part

    def split(self, size: int) -> Iterator[Self]:
        """Consecutive slices of `size` rows; the last may be shorter."""
        starts = range(0, self.size, size)
        stops = [*starts[1:], self.size]
        if self._null_count == 0 and self.capacity is None:
            return map(self._slice, starts, stops, repeat(None))
        return map(self.between, starts, stops)

    def take(self, positions: Any) -> Self:
        """A new vector of the rows at these positions, in their order."""
        positions = checked_positions(positions, self.size)
        validity = self.validity
        return self._take(positions, None if validity is None else bitmaps.take(validity, positions))

    @abstractmethod
    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self: ...

    @abstractmethod
    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self: ...

    def to_pylist(self) -> list[Any]:
        """The values as Python objects, with None for each null."""
        return python_values.to_pylist(self)

    def to_numpy(
        self, *, null_value: Any = None, width: int | None = None, writable: bool = False
    ) -> np.ndarray:
        """The values in their logical dtype: uncopied and read-only where the layout allows.

        With `writable`, the array is the caller's own.
        A null becomes NaN, NaT or None where the dtype has one; otherwise it needs a `null_value`.
        Fixed-size lists give a 2-D array, and so do other lists when given a `width`.
        """
        return numpy_values.to_numpy(self, null_value, width, writable)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return numpy_values.as_array(self, dtype, copy)

    def __dlpack__(self, **request: Any) -> object:
        from parquet_vec.vectors.convert.tensors import export

        return export(self, **request)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        from parquet_vec.interop.arrow.capsules import export_vector

        return export_vector(self, requested_schema)

    def __repr__(self) -> str:
        return display.vector_text(self)

    def _repr_html_(self) -> str:
        return display.vector_html(self)


def checked_positions(positions: Any, size: int) -> np.ndarray:
    """Positions among so many rows, as the array that a gather can trust."""
    positions = np.asarray(positions)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError("positions must be a flat sequence of integers")
    positions = np.ascontiguousarray(positions, np.int64)
    if positions.size and not 0 <= positions.min() <= positions.max() < size:
        raise IndexError(f"a position is outside a vector of {size} rows")
    return positions


def _equals(one: Any, other: Any) -> bool:
    """Whether the types, the nulls and the values are the same. Here NaN is the same as NaN."""
    if one.type != other.type or one.size != other.size or not np.array_equal(one.is_null(), other.is_null()):
        return False
    type = one.type
    if type.dictionary:
        return _equals(one.expand(), other.expand())
    if type.kind == "struct":
        return all(map(_equals, one.fields, other.fields))
    if type.is_nested:
        return np.array_equal(one.offsets, other.offsets) and _equals(one.items, other.items)
    if type.is_text or type.kind == "binary":
        return all(map(np.array_equal, one.to_offsets(), other.to_offsets()))
    if type.kind == "float":
        return np.array_equal(python_values.numbers(one), python_values.numbers(other), equal_nan=True)
    return np.array_equal(one.values, other.values)
