"""What all column vectors share: a size, a type and a validity bitmap."""

from __future__ import annotations

import datetime as dt
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum
from itertools import repeat
from numbers import Number
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors import bitmaps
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
    """Whether `fill` is refused. It is for a dictionary's labels, which many vectors share."""
    is_part = False
    """Whether the text buffers also hold the bytes of other rows, which a slice or a `take` left out."""

    if TYPE_CHECKING:
        # Only some kinds of vector have these members. A column's kind is not known until its file is read,
        # so type checkers and editors are told of them here.
        values: np.ndarray
        buffers: tuple[np.ndarray, ...]
        codes: np.ndarray
        offsets: np.ndarray
        items: ColumnVector
        fields: list[ColumnVector]

        @property
        def names(self) -> list[str]: ...
        @property
        def dictionary(self) -> ColumnVector: ...
        @property
        def ordered(self) -> bool: ...
        def expand(self) -> ColumnVector: ...
        def to_codes(self, null_code: int = -1) -> np.ndarray: ...
        def to_offsets(self, *, int32: bool = False) -> tuple[np.ndarray, np.ndarray]: ...
        def to_padded(self, length: int | None = None, fill: Any = 0) -> tuple[np.ndarray, np.ndarray]: ...
        def extract(self, path: str, type: Any) -> ColumnVector: ...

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
        """Return `validity` with the bits past the last row cleared, since those may be another slice's."""
        validity = self.validity
        return None if validity is None else bitmaps.trimmed(validity, self.size)

    def is_null(self) -> np.ndarray:
        """Return a bool array that is true at each null."""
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
        """Return whether two vectors have the same type and values.

        A comparison with a NumPy array is left to the array, which compares row by row.
        """
        if isinstance(other, ColumnVector):
            return _equals(self, other)
        if isinstance(other, _VALUES):  # a plain False could be mistaken for a result for each row
            raise TypeError("a vector is not compared row by row; use to_numpy() or to_pylist() first")
        return NotImplemented

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Any:
        """Return the Python value at a position, or a vector for a slice."""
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
        """Return the rows from `start` to `stop`, as a vector that shares this one's memory."""
        start, stop = operator.index(start), operator.index(stop)
        if not 0 <= start <= stop <= self.size:
            raise IndexError(f"rows {start} to {stop} are outside a vector of {self.size} rows")
        validity = None if self._null_count == 0 else bitmaps.slice_bits(self._validity, start, stop)
        part = self._slice(start, stop, validity)
        if self.capacity is not None:
            part.capacity = part.size  # the next refill overwrites the slice's memory too
        return part

    def split(self, size: int) -> Iterator[Self]:
        """Return an iterator of consecutive slices of `size` rows. The last may be shorter."""
        starts = range(0, self.size, size)
        stops = [*starts[1:], self.size]
        if self.capacity is not None:
            return map(self.between, starts, stops)
        if self._null_count == 0:
            return map(self._slice, starts, stops, repeat(None))
        return map(self._slice, starts, stops, map(bitmaps.slice_bits, repeat(self._validity), starts, stops))

    def take(self, positions: Any) -> Self:
        """Return a new vector of the rows at these positions, in the order given."""
        positions = checked_positions(positions, self.size)
        validity = self.validity
        return self._take(positions, None if validity is None else bitmaps.take(validity, positions))

    @abstractmethod
    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self: ...

    @abstractmethod
    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self: ...

    def to_pylist(self) -> list[Any]:
        """Return the values as Python objects, with None for each null."""
        from parquet_vec.vectors.convert import python_values

        return python_values.to_pylist(self)

    def to_numpy(
        self, *, null_value: Any = None, width: int | None = None, writable: bool = False
    ) -> np.ndarray:
        """Return the values as a NumPy array of their logical dtype.

        Where the layout allows, the array shares the vector's memory and is read-only. With `writable`, the
        caller gets an array of its own.

        A null becomes NaN, NaT or None if the dtype has such a value, and otherwise needs a `null_value`.
        Fixed-size lists give a 2-D array, and so do other lists when given a `width`.
        """
        from parquet_vec.vectors.convert import numpy_values

        return numpy_values.to_numpy(self, null_value, width, writable)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        from parquet_vec.vectors.convert import numpy_values

        return numpy_values.as_array(self, dtype, copy)

    def __dlpack__(self, **request: Any) -> object:
        from parquet_vec.vectors.convert.tensors import export

        return export(self, **request)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        from parquet_vec.interop.arrow.capsules import export_vector

        return export_vector(self, requested_schema)

    @property
    def _numba_type_(self) -> object:
        """Numba reads this to accept the vector as an argument of a compiled function."""
        from parquet_vec.njit import numba_type_of

        return numba_type_of(self)

    def __repr__(self) -> str:
        from parquet_vec.vectors.convert import display

        return display.vector_text(self)

    def _repr_html_(self) -> str:
        from parquet_vec.vectors.convert import display

        return display.vector_html(self)


def checked_positions(positions: Any, size: int) -> np.ndarray:
    """Check that positions lie within `size` rows, and return them as the int64 array that kernels take."""
    positions = np.asarray(positions)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError("positions must be a flat sequence of integers")
    positions = np.ascontiguousarray(positions, np.int64)
    unsigned = positions.view(np.uint64)  # a negative position is then too large
    if positions.size and unsigned.item(unsigned.argmax()) >= size:
        raise IndexError(f"a position is outside a vector of {size} rows")
    return positions


def _equals(one: Any, other: Any) -> bool:
    """Return whether two vectors have the same type, nulls and values. Here NaN equals NaN."""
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
        from parquet_vec.vectors.convert import python_values

        return np.array_equal(python_values.numbers(one), python_values.numbers(other), equal_nan=True)
    return np.array_equal(one.values, other.values)
