"""Merges many dictionaries into one. Each later one is remapped, so no row is expanded or hashed."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from parquet_vec.decode.workspace import NO_BYTES, Settings, Workspace
from parquet_vec.errors import LimitExceededError, Limits
from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.compute import intern
from parquet_vec.kernels.compute.intern import SLOTS_PER_VALUE, VALUES_PER_STEP
from parquet_vec.kernels.rows.ranges import count_up
from parquet_vec.kernels.tasks.mapping import Dictionary
from parquet_vec.kernels.text import views
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import INTS, LONGS, flat_vector, layout_of, null_vector
from parquet_vec.vectors.operations.repack import MAX_BUFFER_BYTES

_SEED = int.from_bytes(os.urandom(7))  # so that no file can aim at one slot; codes do not depend on it
_NO_SLOTS = LONGS.empty(0)


class DictionaryState(Enum):
    """What a `DictionaryBuffer` holds."""

    VALUES = "values"
    """No dictionary: none has been seen, as in every column for which none was asked."""
    DICT = "dict"
    """One dictionary page, shared as it is. Its indices are the codes, and nothing is hashed."""
    MERGED = "merged"
    """Distinct values and a lookup table. Codes given out before stay valid."""


class DictionaryBuffer:
    """A dictionary that only grows. Values are equal if their bytes are, so NaN and -0.0 are kept."""

    def __init__(self, type: DataType, workspace: Workspace | None = None) -> None:
        self.type = type.as_values()
        self.state = DictionaryState.VALUES
        self.size = 0
        self.is_ordered = type.ordered
        """False once the dictionaries disagree on the order, or a value turns up outside them."""
        self.canonical: np.ndarray | None = None
        """If the first dictionary repeats a value: for each of its entries, the first equal one."""
        self._workspace = workspace or Workspace(Settings(Limits()))
        self._layout = layout_of(self.type)
        self._vector: Any = None
        self._table = _NO_SLOTS
        self._distinct = self._text = NO_BYTES
        self._text_size = 0

    @property
    def vector(self) -> ColumnVector:
        """The values so far, read-only and uncopied."""
        if self._vector is None:
            values = self._layout.view(self._distinct, self.size)
            buffers = [self._text[: self._text_size]] if self._text_size else []
            self._share(
                flat_vector(self.type, values, None, buffers) if self.size else null_vector(self.type, 0)
            )
        return self._vector

    @property
    def nbytes(self) -> int:
        """The memory that the values, and their slots in the lookup table, take."""
        if self.state is DictionaryState.DICT:
            return self._vector.values.nbytes + sum(map(len, getattr(self._vector, "buffers", ())))
        return self.size * (self._layout.width + SLOTS_PER_VALUE * LONGS.width) + self._text_size

    def add_dictionary(self, dictionary: ColumnVector) -> np.ndarray | None:
        """Take in a dictionary. Return the code of each entry, or None if that is its own index."""
        if not dictionary.size or self.holds(dictionary):
            return None
        if self.state is DictionaryState.VALUES:
            self.state = DictionaryState.DICT
            self.size = dictionary.size
            self._share(dictionary)
            return None
        size = self.size
        remap = self._intern(dictionary)
        self._workspace.stats.dictionary_merges += 1
        has_every_label = self.size in (size, len(remap))  # else no one dictionary orders them all
        self.is_ordered = self.is_ordered and has_every_label and bool((remap[1:] >= remap[:-1]).all())
        return remap

    def add_values(self, values: ColumnVector) -> np.ndarray:
        """Intern values one by one, and return their codes."""
        self._check_layout(values)
        size = self.size
        codes = self._intern(values)
        self.is_ordered = self.is_ordered and size == self.size
        return codes

    def holds(self, dictionary: Any) -> bool:
        """Return True if this buffer is a single dictionary page with just the values of the given one."""
        self._check_layout(dictionary)
        held = self._vector
        if self.state is not DictionaryState.DICT or held.size != dictionary.size:
            return False
        if self._layout.is_views:
            return bool(
                intern.same_views(held.values, held.addresses(), dictionary.values, dictionary.addresses())
            )
        return np.array_equal(held.values.view(np.uint8), dictionary.values.view(np.uint8))

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes all later additions. No vector may be taken before it is called."""
        earlier = dict(vars(self))

        def restore() -> None:
            vars(self).update(earlier)
            self._table[self._table & 0xFFFF_FFFF > self.size] = 0

        return restore

    def describe(self, row: np.ndarray, most_bytes: int) -> bool:
        """Fill the row of a `Dictionary`, so that kernels can merge pages. Return False if they cannot."""
        row[:] = 0
        if self.state is DictionaryState.MERGED and len(self._table):
            values = self._distinct
            text = self._text
            row[Dictionary.table] = views.address_of(self._table)
            row[Dictionary.table_slots] = len(self._table)
        elif self.state is DictionaryState.DICT and len(getattr(self._vector, "buffers", ())) <= 1:
            values = self._vector.values
            (text,) = getattr(self._vector, "buffers", ()) or [NO_BYTES]
        else:
            return False
        row[Dictionary.width] = self._layout.width
        row[Dictionary.has_views] = self._layout.is_views
        row[Dictionary.values] = views.address_of(values)
        row[Dictionary.values_capacity] = values.nbytes
        row[Dictionary.size] = self.size
        row[Dictionary.text] = views.address_of(text)
        row[Dictionary.text_capacity] = len(text)
        row[Dictionary.text_size] = self._text_size
        row[Dictionary.seed] = _SEED
        row[Dictionary.most_bytes] = min(most_bytes, MAX_BUFFER_BYTES)
        return True

    def catch_up(self, row: np.ndarray) -> None:
        """Take in the values that kernels have merged since `describe` filled this row."""
        if row[Dictionary.size] > self.size:
            self.size = row.item(Dictionary.size)
            self._text_size = row.item(Dictionary.text_size)
            self._vector = None
            self.is_ordered = False
        self._workspace.stats.bytes_hashed += row.item(Dictionary.bytes_hashed)
        self._workspace.stats.dictionary_merges += row.item(Dictionary.merges)
        row[:] = 0
        self._check_size()

    def _check_size(self) -> None:
        if max(self.size, self._text_size) > MAX_BUFFER_BYTES:
            raise LimitExceededError("a merged dictionary cannot pass 2 GiB").advising(
                "read the column as values"
            )

    def _check_layout(self, vector: Any) -> None:
        layout = self._layout
        if not isinstance(vector, layout.vector_class) or vector.values.shape[1:] != layout.row_shape:
            raise TypeError(f"the dictionary holds {self.type}, but the values are {vector.type}")

    def _share(self, vector: Any) -> None:
        vector.values.setflags(write=False)
        vector.is_read_only = True
        self._vector = vector

    def _intern(self, values: Any) -> np.ndarray:
        if self.state is DictionaryState.DICT:
            self.size = 0
            seed = self._hash(self._vector, keep_duplicates=True)
            positions = INTS.empty(len(seed))
            count_up(positions)
            self.canonical = None if seed.tobytes() == positions.tobytes() else seed
        self.state = DictionaryState.MERGED
        return self._hash(values, keep_duplicates=False)

    def _hash(self, vector: Any, keep_duplicates: bool) -> np.ndarray:
        codes = INTS.view(self._workspace.allocate(vector.size * INTS.width, in_result=False), vector.size)
        addresses = vector.addresses() if self._layout.is_views else None
        size = self.size
        for start in range(0, vector.size, VALUES_PER_STEP):
            values = vector.values[start : start + VALUES_PER_STEP]
            self.reserve(len(values), views.count_outside(values) if self._layout.is_views else 0)
            self.size, self._text_size, hashed = intern.intern(
                values, addresses, self._layout.width, self._table, _SEED, self._distinct, self.size,
                self._text, self._text_size, keep_duplicates, codes[start:],
            )  # fmt: skip
            self._workspace.stats.bytes_hashed += hashed
            self._check_size()
        if self.size > size:
            self._vector = None
        return codes

    def reserve(self, count: int, text_size: int) -> None:
        """Make space for so many new values, with so many bytes of long text."""
        width = self._layout.width
        slots = SLOTS_PER_VALUE * (self.size + count)
        self._distinct = self._grown(self._distinct, self.size * width, count * width)
        self._text = self._grown(self._text, self._text_size, text_size)
        if slots > len(self._table):
            slots = 1 << slots.bit_length()
            zeros = self._workspace.allocate(slots * LONGS.width, zeroed=True, in_result=False)
            larger = LONGS.view(zeros, slots)
            intern.grow(self._table, larger)
            self._table = larger

    def _grown(self, memory: np.ndarray, used: int, more: int) -> np.ndarray:
        """Return an array with space for more bytes. The old one is left, so its vectors stay valid."""
        if used + more <= len(memory):
            return memory
        larger = self._workspace.allocate(2 * used + more, in_result=False)
        larger.data[:used] = memory.data[:used]  # unlike NumPy's copy, this keeps the GIL
        return larger
