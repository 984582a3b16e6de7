"""The vector of text and bytes, which holds Arrow's 16-byte views into buffers of its own.

With views, a dictionary look-up is a fixed-width gather, a PLAIN page need not be copied again, and a column
has no limit of 2 GiB.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from parquet_vec.errors import CorruptFileError
from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import views
from parquet_vec.kernels.text.views import VIEW_BYTES
from parquet_vec.system import pool
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.operations.repack import MAX_BUFFER_BYTES, buffer_addresses, repacked
from parquet_vec.vectors.sharing import read_only

MAX_SMALL_OFFSET = (1 << 31) - 1
_NO_VIEWS = np.empty((0, VIEW_BYTES), np.uint8)


class BinaryColumnVector(ColumnVector):
    """Text or bytes. `values` is a read-only array with a view of 16 bytes for each row.

    A view starts with a 4-byte length. A value of at most 12 bytes follows that directly. A longer one has
    its first 4 bytes there, then the index of one of `buffers`, and then an offset into that buffer. The view
    of a null is all zeros.
    """

    value_type = VectorType.BINARY

    def __init__(
        self,
        values: np.ndarray = _NO_VIEWS,
        buffers: Sequence[np.ndarray] = (),
        type: DataType = types.BINARY,
        validity: np.ndarray | None = None,
    ) -> None:
        self._memory = values
        self.values = read_only(values)  # an edited view could point anywhere
        self.buffers = tuple(map(read_only, buffers))
        self._addresses = array("q")
        """The addresses of `buffers`, once they are asked for. Every vector with that tuple shares this."""
        super().__init__(type, len(values), validity)

    @classmethod
    def from_values(cls, values: Sequence[bytes], type: DataType = types.BINARY) -> Self:
        """Return a vector of these byte strings."""
        vector = cls(type=type)
        vector.fill(b"".join([len(value).to_bytes(4, "little") + value for value in values]))
        return vector

    def fill(self, buffer: Any) -> None:
        """Copy values that each follow their 4-byte length; set the size and clear the nulls."""
        self._check_fillable()
        given = np.frombuffer(buffer, np.uint8)
        if len(given) > MAX_BUFFER_BYTES:
            raise ValueError("a buffer of values is limited to 2 GiB")
        data = np.concatenate([given, np.zeros(PADDING, np.uint8)])[: len(given)]
        count = views.count_prefixed(data)
        if count < 0:
            raise CorruptFileError("the buffer ends inside a value")
        filled = np.empty((count, VIEW_BYTES), np.uint8)
        if views.view_buffer(data, self.type.is_text, filled) < 0:
            raise CorruptFileError("the buffer holds text that is not UTF-8")
        memory = self._memory
        BinaryColumnVector.__init__(self, filled, [data], self.type)
        if self.capacity is not None:
            self._memory = memory  # for the next refill

    def addresses(self) -> array[int]:
        """Return the address of each buffer, for a kernel. Keep the vector alive while they are in use."""
        if not self._addresses:
            self._addresses[:] = buffer_addresses(self.buffers)
        return self._addresses

    def to_offsets(self, *, int32: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return int64 offsets and one byte array: row `i` is `data[offsets[i]:offsets[i + 1]]`.

        With `int32` the offsets have 32 bits, and 2 GiB of values or more raise `OverflowError`.
        """
        dtype = np.dtype(np.int32 if int32 else np.int64)
        offsets = pool.empty((self.size + 1) * dtype.itemsize).view(dtype)
        total = views.sum_lengths(self.values, offsets)
        if int32 and total > MAX_SMALL_OFFSET:
            raise OverflowError(f"an offset of {total:,} is past 32 bits")
        data = pool.empty(total + PADDING)
        views.concatenate(self.values, self.addresses(), 0, data)
        return offsets, data[:total]

    def repacked(self) -> Self:
        """Return a vector of the same rows, whose buffers hold their bytes and no others."""
        if not self.buffers:
            return self
        values, buffers = repacked(self.values, self.buffers, self.addresses())
        return self.__class__(values, buffers, self.type, self._validity)

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        values = self.values[start:stop]
        if self.capacity is not None:  # a refill would overwrite these with views of other buffers
            values = read_only(values.copy())
        return self._part(values, validity, self.is_part or stop - start < self.size)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        return self._part(read_only(self.values.take(positions, axis=0)), validity, True)

    def _part(self, values: np.ndarray, validity: np.ndarray | None, is_part: bool) -> Self:
        part = object.__new__(self.__class__)  # the constructor would go through the buffers again
        part.values = part._memory = values
        part.buffers = self.buffers
        part._addresses = self._addresses
        part.is_part = is_part
        ColumnVector.__init__(part, self.type, len(values), validity)
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        repacked = self.repacked()
        return self.__class__, (repacked.values, repacked.buffers, self.type, self.own_validity())
