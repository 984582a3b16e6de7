"""The arrays that leaves are decoded into: values in their slots, validity, and levels if they are nested."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from parquet_vec.column.leaf_kinds import kind_of
from parquet_vec.column.mapper import Mapper
from parquet_vec.encodings.heap import Heap
from parquet_vec.encodings.workspace import NO_BYTES, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels import slots
from parquet_vec.kernels.compute import levels, views
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.runtime.rows import TABLE_DTYPE
from parquet_vec.kernels.tables import Leaf
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.sharing import read_only

_MOST_SHARED_BYTES = 1 << 20  # any one of the leaves in a block keeps all of it alive
_STATE = np.array([Leaf.offset, Leaf.values, Leaf.validity, Leaf.nulls, Leaf.taken_slots])


@dataclass(slots=True)
class LeafRows:
    """Whole rows of a leaf: its vector and, if it keeps them, `entries` levels in padded arrays."""

    vector: ColumnVector
    repetitions: np.ndarray | None = None
    definitions: np.ndarray | None = None
    entries: int = 0


class LeafBuffers:
    """A table of `Leaf`s, and the memory that it points to. Tasks append to it, and `take` hands rows out."""

    def __init__(
        self, columns: Sequence[ColumnDescriptor], mappers: Mapping[int, Mapper], reuses_memory: bool = False
    ) -> None:
        """If it `reuses_memory`, there is one leaf, whose rows last only until room is made for more."""
        self.columns, self.mappers, self._reuses_memory = columns, mappers, reuses_memory
        self.kinds = kinds = list(map(kind_of, columns))
        self.table = np.ndarray(
            (len(kinds), len(Leaf.names)), TABLE_DTYPE, bytearray().join([k.row for k in kinds])
        )
        self.table[:, Leaf.column] = [column.index for column in columns]
        for number, mapper in mappers.items():
            self.table[number, Leaf.width], self.table[number, Leaf.is_staged] = mapper.width, True
            self.table[number, Leaf.copies_text] = False
        self.heaps = {
            number: Heap(not reuses_memory)
            for number, kind in enumerate(kinds)
            if kind.layout.is_views and number not in mappers
        }
        """For the leaves whose vectors hold views."""
        self.dictionaries: dict[int, np.ndarray] = {}
        """For a leaf whose chunk is cut, what the keys of its next pages index."""
        self.carried: dict[int, dict[int, Any]] = {}
        """By leaf and part, for `column/carried_values.py`."""
        self._blocks: list[np.ndarray] = [NO_BYTES] * len(kinds)
        self._levels: dict[int, np.ndarray] = {}
        self._spare, self._is_empty = NO_BYTES, True

    def copy_text(self) -> None:
        """From now on, copy the wanted values to each heap, and leave their pages behind."""
        self.table[list(self.heaps), Leaf.copies_text] = True

    def ready_rows(self) -> np.ndarray:
        """For each leaf, the rows that are whole and have not been taken."""
        return self.table[:, Leaf.rows] - self.table[:, Leaf.taken_rows] - self.table[:, Leaf.is_open]

    def bytes_to_replace(self) -> int:
        """The size of the large arrays that `make_room` is about to let go of."""
        numbers = np.flatnonzero(self.table[:, Leaf.spans]).tolist()
        arrays = [array for n in numbers for array in (self._blocks[n], self._levels.get(n, NO_BYTES))]
        return sum(len(array) for array in arrays if len(array) > _MOST_SHARED_BYTES + PADDING)

    def make_room(self, workspace: Workspace) -> None:
        """Turn to new arrays for the leaves that `tally` has found spans for. Old vectors stay valid."""
        if self._is_empty:
            self._allocate(self.table, range(len(self.table)), workspace)
            self._is_empty = False
        else:
            numbers = np.flatnonzero(self.table[:, Leaf.spans]).tolist()
            old = self.table[numbers]
            new = self.table[numbers]
            earlier = list(self._blocks), dict(self._levels)
            try:
                self._allocate(new, numbers, workspace)
            except ParquetError:
                self._blocks, self._levels = earlier
                raise
            slots.carry_over(old, new)
            self.table[numbers] = new
            for number, taken in zip(numbers, old[:, Leaf.taken_slots].tolist(), strict=True):
                self._drop(number, taken)
        for number, heap in self.heaps.items():
            heap.expected = self.table.item(number, Leaf.page_bytes)

    def _allocate(self, leaves: np.ndarray, numbers: Sequence[int], workspace: Workspace) -> None:
        first, result_bytes = 0, workspace.settings.result_bytes
        try:
            while first < len(leaves):
                stop, size = slots.lay_out(leaves, first, _MOST_SHARED_BYTES, None)
                block = self._reused(size, workspace) if self._reuses_memory else workspace.allocate(size)
                slots.lay_out(leaves, first, _MOST_SHARED_BYTES, block)
                for first, number in enumerate(numbers[first:stop], first):  # noqa: B020
                    self._blocks[number] = block
                    if self.kinds[number].keeps_levels:
                        self._allocate_levels(leaves[first], number, workspace)
                first = stop
        except ParquetError as error:
            workspace.settings.result_bytes = result_bytes
            raise error.at(column=self.columns[numbers[first]].path) from None

    def _reused(self, size: int, workspace: Workspace) -> np.ndarray:
        """Two arrays take turns, since the rows that are left are copied from one to the other."""
        block, self._spare = self._spare, self._blocks[0]
        return (
            block if size + PADDING <= len(block) else workspace.allocate(size + (size >> 1), in_result=False)
        )

    def _allocate_levels(self, leaf: np.ndarray, number: int, workspace: Workspace) -> None:
        capacity, repeats = leaf.item(Leaf.capacity), leaf.item(Leaf.max_repetition) > 0
        memory = self._levels[number] = workspace.allocate(
            capacity << repeats, in_result=not self._reuses_memory
        )
        leaf[Leaf.definitions] = start = views.address_of(memory)
        leaf[Leaf.repetitions] = start + capacity if repeats else 0

    def _drop(self, number: int, taken: int) -> None:
        if mapper := self.mappers.get(number):
            mapper.drop(taken)
        elif heap := self.heaps.get(number):
            offset, size = self.table.item(number, Leaf.offset), self.table.item(number, Leaf.size)
            heap.keep_only(self._blocks[number][offset : offset + size * views.VIEW_BYTES])

    def checkpoint(self, numbers: Iterable[int]) -> Callable[[], None]:
        """What undoes all that is appended to these leaves from now on."""
        numbers = list(numbers)
        rows, dictionaries = self.table[numbers], dict(self.dictionaries)
        holders = filter(None, (self.mappers.get(number) or self.heaps.get(number) for number in numbers))
        others = [holder.checkpoint() for holder in holders]

        def restore() -> None:
            self.table[numbers], self.dictionaries = rows, dictionaries
            for restore_other in others:
                restore_other()

        return restore

    def take(self, rows: int) -> list[LeafRows]:
        """The next rows of each leaf, which must be ready."""
        table, taken, mappers = self.table, list[LeafRows](), self.mappers
        leaves = zip(count(), self.kinds, self._blocks, *table[:, _STATE].T.tolist())
        ends = table[:, Leaf.taken_slots : Leaf.taken_rows + 1] + rows
        latest = shared = NO_BYTES
        for number, kind, block, offset, values, bitmap, nulls, slot in leaves:
            stop, own_levels = slot + rows, (None, None, rows)
            if kind.keeps_levels:
                stop, own_levels = self._extent(number, rows)
                ends[number, :2] = stop, table.item(number, Leaf.taken_entries) + own_levels[2]
            validity = bitmaps.slice_bits(block[offset + bitmap - values :], slot, stop) if nulls else None
            if number in mappers:
                vector = mappers[number].vector(block[offset:], slot, stop - slot, validity)
            else:
                if block is not latest:
                    latest, shared = block, read_only(block)
                vector_class, dtype, row_shape, width, is_views = kind.layout
                array = np.ndarray((stop - slot, *row_shape), dtype, shared, offset + slot * width)
                if is_views:
                    vector = vector_class(array, self.heaps[number].buffers, kind.type, validity)
                else:
                    vector = vector_class.around(array, kind.type, validity)
            taken.append(LeafRows(vector, *own_levels))
        table[:, Leaf.taken_slots : Leaf.taken_rows + 1] = ends
        return taken

    def discard(self) -> None:
        """Pass over all the rows that have not been taken."""
        decoded = self.table[:, [Leaf.size, Leaf.entries, Leaf.rows]]
        self.table[:, [Leaf.taken_slots, Leaf.taken_entries, Leaf.taken_rows]] = decoded

    def _extent(self, number: int, rows: int) -> tuple[int, tuple[Any, Any, int]]:
        """The slot at which a nested leaf's next rows end, and their levels."""
        leaf, memory = self.table[number].tolist(), self._levels[number]
        entry, slot = leaf[Leaf.taken_entries], leaf[Leaf.taken_slots]
        definitions = memory[entry:]
        if not leaf[Leaf.repetitions]:
            return slot + rows, (None, definitions, rows)
        repetitions = definitions[leaf[Leaf.repetitions] - leaf[Leaf.definitions] :]
        if leaf[Leaf.taken_rows] + rows == leaf[Leaf.rows]:
            return leaf[Leaf.size], (repetitions, definitions, leaf[Leaf.entries] - entry)
        entries = levels.find_row(repetitions, leaf[Leaf.entries] - entry, rows)
        size = levels.count_at_least(definitions, entries, leaf[Leaf.slot_level])
        return slot + size, (repetitions, definitions, entries)
