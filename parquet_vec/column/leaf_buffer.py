"""What a leaf's pages decode to: values in their slots, validity, and levels if the leaf is nested."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.encodings.workspace import NO_BYTES, Workspace
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.compute import levels
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector


class Leaf(NamedTuple):
    """Whole rows of a leaf: its vector and, if it keeps them, `entries` levels in padded arrays."""

    vector: ColumnVector
    repetitions: np.ndarray | None = None
    definitions: np.ndarray | None = None
    entries: int = 0


def keeps_levels(column: ColumnDescriptor) -> bool:
    """Whether the leaf's levels say more than its validity does."""
    return column.max_repetition_level > 0 or column.max_definition_level > 1


class LeafBuffer:
    """Arrays of bytes that a decoder appends to. `size` counts slots, and `entries` levels."""

    def __init__(
        self, column: ColumnDescriptor, width: int, workspace: Workspace, is_reused: bool = False
    ) -> None:
        self.column, self.width, self._workspace, self._is_reused = column, width, workspace, is_reused
        self.values = NO_BYTES
        self.validity: Any = NO_BYTES if column.max_definition_level else None
        self.repetitions: Any = NO_BYTES if column.max_repetition_level else None
        self.definitions: Any = NO_BYTES if keeps_levels(column) else None
        self.capacity = self.size = self.entries = 0
        self.rows = 0
        """The rows that have started; the last may go on in the next page."""
        self.has_nulls = False

    @property
    def counts(self) -> tuple[int, int, int]:
        """Set them back to undo what was appended since."""
        return self.size, self.entries, self.rows

    @counts.setter
    def counts(self, earlier: tuple[int, int, int]) -> None:
        self.size, self.entries, self.rows = earlier

    def allocate(self, capacity: int, places: Sequence[Any] = (None, None, None)) -> None:
        """Turn to new, empty arrays for so many entries.

        The values, repetitions and definitions may have their `places` already.
        """
        allocate = (
            partial(self._workspace.allocate, kept=False) if self._is_reused else self._workspace.allocate
        )
        values, repetitions, definitions = places
        self.values, self.validity, self.repetitions, self.definitions = (
            allocate(capacity * self.width) if values is None else values,
            None if self.validity is None else allocate(bitmaps.byte_length(capacity)),
            allocate(capacity) if repetitions is None and self.repetitions is not None else repetitions,
            allocate(capacity) if definitions is None and self.definitions is not None else definitions,
        )
        self.capacity = capacity

    def reserve(self, entries: int) -> None:
        """Make room for so many more entries."""
        if self.entries + entries > self.capacity:
            self.restart(0, 0, 0, max(entries, self.capacity >> 1))

    def append_zeros(self, rows: int) -> None:
        """Append rows of a flat leaf whose validity nobody will look at."""
        self.reserve(rows)
        self.values[self.size * self.width : (self.size + rows) * self.width] = 0
        self.counts = self.size + rows, self.entries + rows, self.rows + rows

    def extent(self, entry: int, slot: int, rows: int) -> tuple[int, int]:
        """The entry and the slot at which `rows` rows end, if they start at `entry` and `slot`."""
        if self.repetitions is None:
            return entry + rows, slot + rows
        entries = levels.find_row(self.repetitions[entry:], self.entries - entry, rows)
        slots = levels.count_at_least(self.definitions[entry:], entries, self.column.slot_definition_level)
        return entry + entries, slot + slots

    def restart(self, entry: int, slot: int, rows: int, capacity: int) -> None:
        """Drop what lies before `entry` and `slot`, which is `rows` rows, and make room for `capacity`.

        Unless the buffer is reused, the rest moves to new arrays, so that vectors made from these stay valid.
        """
        old, entries = self._arrays(), self.entries - entry
        if not self._is_reused or capacity + entries > self.capacity:
            self.allocate(capacity + entries + (capacity >> 1 if self._is_reused else 0))
        self.entries, self.size, self.rows = entries, self.size - slot, self.rows - rows
        self.has_nulls = self.has_nulls and bitmaps.count(old[1], slot, slot + self.size) < self.size
        if entries:
            self._copy_from(old, entry, slot)

    def _arrays(self) -> tuple[Any, ...]:
        return self.values, self.validity, self.repetitions, self.definitions

    def _copy_from(self, old: tuple[Any, ...], entry: int, slot: int) -> None:
        """Copy this buffer's contents to the front of its arrays, which may be the old ones."""
        values, validity, *old_levels = old
        _move(self.values, values, slot * self.width, self.size * self.width)
        if validity is not None:
            bits = self._workspace.scratch("moved bits", bitmaps.byte_length(self.size) + PADDING)
            bitmaps.copy(validity, slot, bits, self.size)
            _move(self.validity, bits, 0, bitmaps.byte_length(self.size))
        for target, source in zip((self.repetitions, self.definitions), old_levels, strict=True):
            if source is not None:
                _move(target, source, entry, self.entries)


def _move(target: Any, source: Any, start: int, size: int) -> None:
    # NumPy would copy overlapping ranges through a temporary array.
    memoryview(target)[:size] = memoryview(source)[start : start + size]
