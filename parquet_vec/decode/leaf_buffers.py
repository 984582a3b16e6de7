"""The arrays that leaves are decoded into: values in their slots, validity, and levels if they are nested.

Tasks decode straight into slices of a leaf's one array. So nothing is concatenated afterwards, and even a
single huge row group uses every thread.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from parquet_vec.decode.tables import columns_of, copy_table, put_rows, rows_with, take_rows
from parquet_vec.decode.values.conversion import Recast, from_julian, set_conversion, stored_layout
from parquet_vec.decode.values.text_buffers import TextBuffers, new_reserve, padded_copy
from parquet_vec.decode.workspace import NO_BYTES, Settings, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.schema.types import ColumnDescriptor, DataType
from parquet_vec.kernels.compute import levels
from parquet_vec.kernels.pages import slots
from parquet_vec.kernels.runtime.memory import PADDING, bytes_at
from parquet_vec.kernels.runtime.rows import TABLE_DTYPE
from parquet_vec.kernels.spans.steps import dictionary_bytes_to_expect
from parquet_vec.kernels.tables import Leaf
from parquet_vec.kernels.text import views
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import Layout, layout_of
from parquet_vec.vectors.sharing import read_only

_MOST_SHARED_BYTES = 1 << 20  # any one of the leaves in one allocation keeps all of it alive
_STATE = Leaf.offset, Leaf.values, Leaf.validity, Leaf.nulls, Leaf.taken_slots
_MOST_KINDS = 256
_traits_of = attrgetter(
    "physical_type", "length", "max_definition_level", "max_repetition_level", "slot_definition_level",
    "may_drop_digits", "julian_zone",
)  # fmt: skip
"""All that a `LeafKind` depends on, apart from the two types."""


class Mapper(Protocol):
    """Puts something else in a leaf's slots than its values: dictionary codes, or a filter's verdicts."""

    width: int
    """The bytes of a slot."""
    mapping: int
    """`TO_VERDICTS`, or `TO_CODES`, which tasks map to one at a time and in file order."""
    text: TextBuffers | None
    """Where kernels put the text that the mapper keeps, if it leaves that to them."""
    skips_unmatched: bool
    """Whether a page of indices needs no decoding if every entry of its dictionary maps to zero."""

    def share_with_kernels(self) -> int:
        """Return the address of a row by which kernels can map values as of now, or zero if they cannot."""

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray | None:
        """Map the dictionary entries and plain values of some pages. `values` lasts only for the call.

        None means that there are only dictionary entries, each of which maps to its own index.
        """

    def grow(self, count: int, text_size: int) -> None:
        """Make space for kernels to map a page of `count` values. Raise if a limit has been passed."""

    def finish(self, spans: np.ndarray) -> None:
        """Take in what kernels have done in a run over these spans."""

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """Return the vector of `size` mapped slots, from `slot` on, in an array of bytes."""

    def drop(self, slots: int) -> None:
        """Note that so many slots have left the front of that array."""

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes all the mapping from now on."""


class LeafKind(NamedTuple):
    """How a leaf is decoded. Leaves that are stored and read alike share one kind, which is made once."""

    row: bytes
    """The leaf's row of the `Leaf` table, before anything is decoded."""
    type: DataType
    layout: Layout
    """The type and layout of the values in the result, after any conversion and cast."""
    recast: Recast | None
    """The function that moves dates and timestamps out of Spark's old calendar, if they are in it."""
    keeps_levels: bool
    """Whether the leaf's levels say more than its validity does, so that assembly needs them."""
    cast_from: DataType | None
    """The file's own type, if its values must be cast."""


_kinds: dict[tuple[Any, ...], LeafKind] = {}


def _kind_of(column: ColumnDescriptor) -> LeafKind:
    # A `DataType` is hashed and compared in Python, so its members stand in for it.
    key = _traits_of(column) + column.stored_type + column.logical_type
    kind = _kinds.get(key)
    if kind is None:
        if len(_kinds) >= _MOST_KINDS:
            _kinds.clear()
        kind = _kinds[key] = _new_kind(column)
    return kind


def _new_kind(column: ColumnDescriptor) -> LeafKind:
    type = column.logical_type.as_values()
    layout = layout_of(type)
    recast = from_julian(column)
    cast_from = None
    if column.stored_type != type:
        from parquet_vec.decode.values.casting import needs_cast

        cast_from = column.stored_type if needs_cast(column.stored_type, type) else None
    row = Leaf.zeros(1)[0]
    row[Leaf.physical_type] = column.physical_type
    row[Leaf.is_text] = type.is_text
    row[Leaf.stored_width] = stored_layout(column).width
    row[Leaf.width] = layout.width
    row[Leaf.has_views] = layout.is_views
    row[Leaf.max_repetition] = column.max_repetition_level
    row[Leaf.max_definition] = column.max_definition_level
    row[Leaf.slot_level] = column.slot_definition_level
    row[Leaf.is_transformed] = bool(recast or cast_from)
    # The text that a cast makes lasts only as long as its task.
    row[Leaf.copies_text] = bool(cast_from) and layout.is_views
    row[Leaf.chunk_row] = row[Leaf.table_row_group_id] = -1
    set_conversion(row, column)
    keeps_levels = column.max_repetition_level + column.max_definition_level > 1
    return LeafKind(row.tobytes(), type, layout, recast, keeps_levels, cast_from)


def is_recast(column: ColumnDescriptor) -> bool:
    """Return True if a leaf's values pass through Python, to be cast or moved to today's calendar."""
    kind = _kind_of(column)
    return bool(kind.recast or kind.cast_from)


@dataclass(slots=True)
class LeafRows:
    """Whole rows of one leaf. If it keeps its levels, those are the first `entries` bytes of two arrays."""

    vector: ColumnVector
    repetitions: np.ndarray | None = None
    definitions: np.ndarray | None = None
    entries: int = 0


class LeafBuffers:
    """A table of `Leaf`s, and the memory that it points to. Tasks append to it, and `take` hands rows out."""

    def __init__(
        self, columns: Sequence[ColumnDescriptor], mappers: Mapping[int, Mapper], reuses_memory: bool = False
    ) -> None:
        """`mappers` are by the leaf's place in `columns`.

        With `reuses_memory` there must be one leaf, whose rows last only until memory is allocated for more.
        """
        self.columns = columns
        self.mappers = mappers
        self._reuses_memory = reuses_memory
        self.kinds = kinds = list(map(_kind_of, columns))
        rows = bytearray().join([kind.row for kind in kinds])
        self.table = np.ndarray((len(kinds), len(Leaf.names)), TABLE_DTYPE, rows)
        self.table[:, Leaf.column] = [column.index for column in columns]
        for number, mapper in mappers.items():
            self.table[number, Leaf.width] = mapper.width
            self.table[number, Leaf.is_transformed] = True
            self.table[number, Leaf.mapping] = mapper.mapping
            self.table[number, Leaf.skips_unmatched] = mapper.skips_unmatched
            self.table[number, Leaf.has_views] = False
            self.table[number, Leaf.copies_text] = False
        self.texts = {
            number: TextBuffers(in_result=not reuses_memory)
            for number, kind in enumerate(kinds)
            if kind.layout.is_views and number not in mappers
        }
        """The bytes that views point into, for each leaf of text or binary values."""
        self.filled_texts = self.texts | {number: each.text for number, each in mappers.items() if each.text}
        """Those, and the text buffers of mappers."""
        self.dictionaries: dict[int, np.ndarray] = {}
        """For each leaf whose chunk is cut, the decoded dictionary that later runs need."""
        self.carried: dict[int, dict[int, Any]] = {}
        """By leaf and row group, the last values of pages, which `decode/pages/carried_values.py` finds."""
        self._memory: list[np.ndarray] = [NO_BYTES] * len(kinds)
        """The memory of each leaf's values and validity. Small leaves share one allocation."""
        self._levels: dict[int, np.ndarray] = {}
        self._dictionary_reserves: list[tuple[np.ndarray, object]] = []
        self._spare = NO_BYTES
        self._is_empty = True

    def copy_text(self) -> None:
        """From now on, keep pages of text out of the result, and copy only their wanted values to it."""
        for number in self.texts:
            self.table[number, Leaf.copies_text] = True

    def ready_rows(self) -> list[int]:
        """Return for each leaf the number of rows that are whole and have not been taken."""
        counts = columns_of(self.table, Leaf.rows, Leaf.taken_rows, Leaf.is_open)
        return [rows - taken - is_open for rows, taken, is_open in counts]

    def bytes_to_replace(self) -> int:
        """Return the size of the large arrays that `allocate` is about to let go of."""
        numbers = rows_with(self.table, Leaf.spans)
        arrays = [array for n in numbers for array in (self._memory[n], self._levels.get(n, NO_BYTES))]
        return sum(len(array) for array in arrays if len(array) > _MOST_SHARED_BYTES + PADDING)

    def allocate(self, workspace: Workspace) -> None:
        """Allocate new arrays for the leaves that `tally` has found spans for. Old vectors stay valid."""
        if self._is_empty:
            self._give_memory(self.table, range(len(self.table)), workspace)
            self._is_empty = False
        else:
            self._move_to_new_arrays(rows_with(self.table, Leaf.spans), workspace)

    def start_run(self, spans: np.ndarray, workspace: Workspace) -> int:
        """Reserve what the tasks of some tallied spans will need. Return the `Reserve` for dictionaries."""
        table = self.table
        expected = [table.item(number, Leaf.page_bytes) for number in self.filled_texts]
        is_affordable = sum(expected) <= workspace.spare_for_guesses()
        for (number, text), size in zip(self.filled_texts.items(), expected, strict=True):
            table[number, Leaf.text_reserve] = text.start_run(size if is_affordable else 0, workspace)
        for number in self.mappers:
            self.share_mapper(number)
        size = min(dictionary_bytes_to_expect(spans, table), workspace.most_to_reserve())
        return self.reserve_for_dictionaries(size, workspace) if size > 0 else 0

    def share_mapper(self, number: int) -> None:
        """Let kernels map a leaf if its mapper allows that by now. They cannot if it is recast first."""
        kind = self.kinds[number]
        if not (kind.recast or kind.cast_from):
            self.table[number, Leaf.mapper] = self.mappers[number].share_with_kernels()

    def reserve_for_dictionaries(self, size: int, workspace: Workspace) -> int:
        """Return the address of a `Reserve` of at least `size` bytes, which lasts until the run ends."""
        reserved = sum(len(memory) for memory, _ in self._dictionary_reserves)
        size = max(size, min(reserved, workspace.most_to_reserve()))
        memory = workspace.allocate(size, in_result=False)
        reserve = new_reserve(memory, size)
        self._dictionary_reserves.append((memory, reserve))
        return views.address_of(reserve)

    def finish_run(self, spans: np.ndarray, workspace: Workspace) -> None:
        """Take in what the tasks of a run have written."""
        for text in self.filled_texts.values():
            text.finish_run(workspace.settings)
        for mapper in self.mappers.values():
            mapper.finish(spans)
        if self._dictionary_reserves:
            for number in rows_with(self.table, Leaf.kept_dictionary):
                self._keep_dictionary(number)
            self._dictionary_reserves = []

    def abandon_run(self, settings: Settings) -> None:
        """Drop what a run that has failed may have left half written."""
        for text in self.filled_texts.values():
            text.finish_run(settings, has_failed=True)
        self._dictionary_reserves = []
        self.table[:, Leaf.kept_dictionary] = 0

    def _keep_dictionary(self, number: int) -> None:
        """Copy a leaf's latest dictionary out of the run's reserve, for the runs that follow."""
        leaf = self.table[number]
        start, size = leaf.item(Leaf.kept_dictionary), leaf.item(Leaf.kept_size)
        leaf[Leaf.kept_dictionary] = 0
        if leaf[Leaf.table] != start:  # a later chunk has replaced it
            return
        kept = self.dictionaries[number] = padded_copy(bytes_at(start, start + size))
        leaf[Leaf.table] = views.address_of(kept)
        if leaf[Leaf.table_buffer]:
            leaf[Leaf.table_buffer] += views.address_of(kept) - start
        if text := self.texts.get(number):
            text.pin(kept[: 0 if leaf[Leaf.table_buffer] else size])

    def _move_to_new_arrays(self, numbers: list[int], workspace: Workspace) -> None:
        """The rows that have not been taken go to their front. If allocating fails, nothing changes."""
        old = take_rows(self.table, numbers)
        new = copy_table(old)
        earlier = list(self._memory), dict(self._levels)
        try:
            self._give_memory(new, numbers, workspace)
        except ParquetError:
            self._memory, self._levels = earlier
            raise
        slots.carry_over(old, new)
        put_rows(self.table, numbers, new)
        for number, taken in zip(numbers, old[:, Leaf.taken_slots].tolist(), strict=True):
            self._drop(number, taken)

    def _give_memory(self, leaves: np.ndarray, numbers: Sequence[int], workspace: Workspace) -> None:
        """Give memory to a table of some leaves, whose places in the whole table are `numbers`."""
        result_bytes = workspace.settings.result_bytes
        row = 0
        try:
            while row < len(leaves):
                stop, size = slots.lay_out(leaves, row, _MOST_SHARED_BYTES, None)
                memory = self._reused(size, workspace) if self._reuses_memory else workspace.allocate(size)
                slots.lay_out(leaves, row, _MOST_SHARED_BYTES, memory)
                for number in numbers[row:stop]:
                    self._memory[number] = memory
                    if self.kinds[number].keeps_levels:
                        self._allocate_levels(leaves[row], number, workspace)
                    row += 1
        except ParquetError as error:
            workspace.settings.result_bytes = result_bytes
            raise error.at(column=self.columns[numbers[row]].path) from None

    def _reused(self, size: int, workspace: Workspace) -> np.ndarray:
        """Two arrays take turns, since the rows that are left are copied from one to the other."""
        memory = self._spare
        self._spare = self._memory[0]
        if size + PADDING <= len(memory):
            return memory
        return workspace.allocate(size + (size >> 1), in_result=False)

    def _allocate_levels(self, leaf: np.ndarray, number: int, workspace: Workspace) -> None:
        capacity = leaf.item(Leaf.capacity)
        repeats = leaf.item(Leaf.max_repetition) > 0
        memory = workspace.allocate(2 * capacity if repeats else capacity, in_result=not self._reuses_memory)
        self._levels[number] = memory
        leaf[Leaf.definitions] = start = views.address_of(memory)
        leaf[Leaf.repetitions] = start + capacity if repeats else 0

    def _drop(self, number: int, taken: int) -> None:
        """Let a leaf's mapper or text buffers release what only its `taken` slots needed."""
        if mapper := self.mappers.get(number):
            mapper.drop(taken)
        elif text := self.texts.get(number):
            offset, size = self.table.item(number, Leaf.offset), self.table.item(number, Leaf.size)
            text.keep_only(self._memory[number][offset : offset + size * views.VIEW_BYTES])

    def checkpoint(self, numbers: Iterable[int]) -> Callable[[], None]:
        """Return a function that undoes what the next run appends to these leaves, if that run fails."""
        numbers = list(numbers)
        rows = take_rows(self.table, numbers)
        others = [self.mappers[number].checkpoint() for number in numbers if number in self.mappers]

        def restore() -> None:
            put_rows(self.table, numbers, rows)
            for restore_other in others:
                restore_other()

        return restore

    def take(self, rows: int) -> list[LeafRows]:
        """Return the next rows of each leaf, which must be ready.

        A wide table has thousands of leaves, so the loop reads lists and calls as little as it can.
        """
        table = self.table
        mappers = self.mappers
        taken = []
        leaves = zip(count(), self.kinds, self._memory, *[table[:, column].tolist() for column in _STATE])
        latest = shared = NO_BYTES
        for number, kind, memory, offset, values, bitmap, nulls, slot in leaves:
            if kind.keeps_levels:
                stop, repetitions, definitions, entries = self._next_levels(number, rows)
                if repetitions is not None:
                    table[number, Leaf.taken_slots] = stop
                    table[number, Leaf.taken_entries] += entries
            else:
                stop = slot + rows
                repetitions = definitions = None
                entries = rows
            validity = bitmaps.slice_bits(memory[offset + bitmap - values :], slot, stop) if nulls else None
            if number in mappers:
                vector = mappers[number].vector(memory[offset:], slot, stop - slot, validity)
            else:
                if memory is not latest:
                    latest = memory
                    shared = read_only(memory)
                vector_class, dtype, row_shape, width, is_views = kind.layout
                array = shared[offset + slot * width : offset + stop * width]
                array = array.reshape(stop - slot, width) if row_shape else array.view(dtype)
                if is_views:
                    vector = vector_class(array, self.texts[number].buffers, kind.type, validity)
                else:
                    vector = vector_class.around(array, kind.type, validity)
            taken.append(LeafRows(vector, repetitions, definitions, entries))
        slots.mark_taken(table, rows)
        return taken

    def discard(self) -> None:
        """Pass over all the rows that have not been taken."""
        decoded = self.table[:, [Leaf.size, Leaf.entries, Leaf.rows]]
        self.table[:, [Leaf.taken_slots, Leaf.taken_entries, Leaf.taken_rows]] = decoded

    def _next_levels(self, number: int, rows: int) -> tuple[int, np.ndarray | None, np.ndarray | None, int]:
        """Return the slot at which a nested leaf's next rows end, their levels, and the number of those."""
        leaf = self.table[number].tolist()
        slot = leaf[Leaf.taken_slots]
        definitions = self._levels[number][leaf[Leaf.taken_entries] :]
        if not leaf[Leaf.repetitions]:
            return slot + rows, None, definitions, rows
        repetitions = definitions[leaf[Leaf.repetitions] - leaf[Leaf.definitions] :]
        entries_left = leaf[Leaf.entries] - leaf[Leaf.taken_entries]
        if leaf[Leaf.taken_rows] + rows == leaf[Leaf.rows]:
            return leaf[Leaf.size], repetitions, definitions, entries_left
        entries = levels.find_row(repetitions, entries_left, rows)
        size = levels.count_at_least(definitions, entries, leaf[Leaf.slot_level])
        return slot + size, repetitions, definitions, entries
