"""A task: the pages of some spans, from their bytes to their leaves' slots. Every read goes through here.

Each step takes the whole page table, so a task costs the same few calls whatever it holds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers
from parquet_vec.column.page_table import PageTable
from parquet_vec.column.parts import File
from parquet_vec.encodings.heap import Heap, Room, make_rooms
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.registry import READERS
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.kernels import pages as flags
from parquet_vec.kernels import slots
from parquet_vec.kernels.compute import levels, selection, views
from parquet_vec.kernels.compute.spread import all_moves
from parquet_vec.kernels.encodings import hybrid, legacy
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.tables import DELTA_LENGTHS, KEYS, PREFIXED, Leaf, Page, Span
from parquet_vec.vectors.layout import flat_vector
from parquet_vec.vectors.repack import MAX_BUFFER_BYTES, buffer_addresses

_VIEWS_OF_PAGES = 1 << DELTA_LENGTHS | 1 << PREFIXED
_SMALLEST_ROOM_TO_GIVE_BACK = 16 << 10
_READERS = [(1 << decoder, reader.decode) for decoder, reader in READERS.items()]


class Turns(NamedTuple):
    """The two steps that tasks which share a leaf take in file order."""

    slots: AbstractContextManager[Any]
    dictionaries: AbstractContextManager[Any]


class _Staged(NamedTuple):
    """A leaf's pages, and the dictionary entries and wanted plain values of those, back to back."""

    leaf: int
    rows: slice
    values: np.ndarray
    size: int


class Task:
    """Values are decoded densely and then, if there are nulls, spread to their slots."""

    def __init__(
        self, spans: np.ndarray, files: Sequence[File], leaves: LeafBuffers, workspace: Workspace
    ) -> None:
        workspace.settings.stop_if_asked()
        self._leaves, self._workspace = leaves, workspace
        self._pages = PageTable(spans, files, leaves, workspace)
        self._own_heaps: dict[int, Heap] = {}
        self._held: list[object] = []
        """What the page table points to."""

    def run(self, turns: Turns) -> None:
        """Append the wanted rows to their leaves."""
        pages, table, needs, leaves = self._pages, self._pages.table, self._pages.needs, self._leaves.table
        rooms = make_rooms(table, self._heap_of, self._workspace) if needs & _VIEWS_OF_PAGES else []
        if needs & flags.HAS_V1_LEVELS:
            pages.decompress(has_targets=False)
            self._find_v1_levels()
        self._decode_levels()
        with turns.slots:
            nulls = self._append_slots()
        if not needs & flags.HAS_V1_LEVELS:
            pages.decompress(has_targets=True)

        given = Pages(table, self._heap_of, self._workspace)
        for bit, decode in _READERS:
            if needs & bit and decode(given) < 0:
                raise pages.error()
        for room in rooms:
            if len(room.heap.buffers[room.number]) >= _SMALLEST_ROOM_TO_GIVE_BACK:
                self._give_back_if_unused(room)
        if needs & flags.HAS_SELECTION:
            slots.pick_values(table, leaves)
        staged = [self._convert(each) for each in self._staged()] if needs & flags.HAS_STAGED else []
        with turns.dictionaries:
            self._link_dictionaries(staged)

        if needs & 1 << KEYS:
            if hybrid.decode_keys(table, hybrid.WIDTH_IN_PAGE) < 0:
                raise pages.error()
            if needs & flags.HAS_SELECTION:
                slots.pick_keys(table, leaves)
        if nulls or staged:
            slots.fill_slots(table, leaves, all_moves())

    def _heap_of(self, leaf: int) -> Heap:
        """A staged leaf's pages are not part of the result, so they last only as long as the task."""
        if not self._leaves.table.item(leaf, Leaf.is_staged):
            return self._leaves.heaps[leaf]
        return self._own_heaps.get(leaf) or self._own_heaps.setdefault(leaf, Heap(is_kept=False))

    def _find_v1_levels(self) -> None:
        table, leaves = self._pages.table, self._leaves.table
        has_old_levels = flags.find_v1_levels(table, leaves)
        if has_old_levels < 0:
            raise self._pages.error()
        if has_old_levels:
            size = 3 * int(table[:, Page.count].sum()) + 32 * len(table)
            legacy.rewrite_levels(table, leaves, self._workspace.scratch("old levels", size))

    def _decode_levels(self) -> None:
        table, needs, leaves = self._pages.table, self._pages.needs, self._leaves.table
        if needs & flags.HAS_BIT_LEVELS and hybrid.decode_validity(table) < 0:
            raise self._pages.error()
        if needs & flags.HAS_BYTE_LEVELS:
            if hybrid.decode_levels(table, leaves) < 0:
                raise self._pages.error()
            levels.count_entries(table, leaves)
        if needs & flags.HAS_SELECTION:
            selection.select_slots(table)

    def _append_slots(self) -> int:
        """Return the number of nulls. A list's rows, and so its slots, follow from all the pages before."""
        table, needs, leaves = self._pages.table, self._pages.needs, self._leaves.table
        if needs & flags.HAS_BYTE_LEVELS:
            if levels.follow_rows(table, self._pages.spans, leaves) < 0:
                raise self._pages.error()
            if needs & flags.HAS_SELECTION:
                selection.select_entries(table, leaves)
        data_pages, nulls = slots.append_slots(table, leaves)
        if data_pages < 0:
            raise self._pages.error()
        self._workspace.stats.pages_decoded += data_pages
        return nulls

    def _give_back_if_unused(self, room: Room) -> None:
        """Short values fit in their views."""
        if not slots.uses_room(self._pages.table[room.pages]):
            room.heap.give_back(room.number)

    def _staged(self) -> Iterator[_Staged]:
        table, stage, stop = self._pages.table, self._pages.stage, 0
        while stop < len(table):
            first, stop, leaf, offset, count = slots.next_staged(table, self._leaves.table, stop, stage)
            if first < stop:
                yield _Staged(leaf, slice(first, stop), stage[offset:], count)

    def _buffers_of(self, leaf: int) -> Sequence[np.ndarray]:
        return self._own_heaps[leaf].buffers if leaf in self._own_heaps else ()

    def _convert(self, staged: _Staged) -> _Staged:
        try:
            return staged._replace(values=self._converted(staged.leaf, staged.values, staged.size))
        except ParquetError as error:
            raise self._locate_conversion(error, staged) from None

    def _converted(self, leaf: int, values: np.ndarray, count: int) -> np.ndarray:
        for conversion in self._leaves.kinds[leaf].conversions:
            stored, values = values, self._workspace.allocate(count * conversion.width, kept=False)
            conversion.apply(stored, self._buffers_of(leaf), count, values)
        return values

    def _locate_conversion(self, error: ParquetError, staged: _Staged) -> ParquetError:
        """Convert page by page, to find the one at fault."""
        values = staged.values
        pages = self._pages.table[staged.rows, [Page.decoder, Page.kept, Page.width]].tolist()
        for row, (decoder, count, width) in enumerate(pages, staged.rows.start):
            try:
                if decoder != KEYS:
                    self._converted(staged.leaf, values, count)
                    values = values[count * width :]
            except ParquetError as own:
                return self._pages.locate(own.with_traceback(None), row)
        return self._pages.locate(error, staged.rows.start)

    def _link_dictionaries(self, staged: list[_Staged]) -> None:
        """Map each dictionary and the plain values once. Keys then index what their dictionary has become."""
        table, leaves = self._pages.table, self._leaves
        for each in staged:
            try:
                self._held.append(values := self._mapped(each))
            except ParquetError as error:
                raise self._pages.locate(error, each.rows.start) from None
            slots.replace_values(table[each.rows], values, leaves.table.item(each.leaf, Leaf.width))
        if leaves.dictionaries:
            self._held += leaves.dictionaries.values()
        if self._pages.needs & flags.HAS_SHARED_DICTIONARY:
            self._keep_dictionaries()
        slots.link_dictionaries(table, leaves.table)
        for each in staged:
            if mapper := leaves.mappers.get(each.leaf):
                self._workspace.stats.pages_decoded -= mapper.settle(table[each.rows])

    def _mapped(self, staged: _Staged) -> np.ndarray | None:
        leaf, rows, values, count = staged
        kind, buffers = self._leaves.kinds[leaf], self._buffers_of(leaf)
        if mapper := self._leaves.mappers.get(leaf):
            vector = flat_vector(kind.type, kind.layout.view(values, count), None, buffers)
            return mapper.map(vector, self._pages.table[rows])
        if heap := self._leaves.heaps.get(leaf):
            left = kind.layout.view(values, count)
            while size := min(views.count_outside(left), MAX_BUFFER_BYTES):
                index = heap.make_room(size, self._workspace)
                moved = views.relocate(left, buffer_addresses(buffers), heap.buffers[index], index, 0)
                if moved < len(left):
                    heap.buffers[index] = heap.buffers[index][: views.count_outside(left[:moved])]
                left = left[moved:]
        return values

    def _keep_dictionaries(self) -> None:
        """Move out of scratch the dictionaries of cut chunks, which later tasks need."""
        table, leaves = self._pages.table, self._leaves
        is_shared = table[:, Page.is_dictionary] & self._pages.spans[table[:, Page.span], Span.is_cut]
        for row in np.flatnonzero(is_shared).tolist():
            leaf, count, start = table[row, [Page.leaf, Page.count, Page.decoded]].tolist()
            if start:
                size = count * leaves.table.item(leaf, Leaf.width)
                kept = leaves.dictionaries[leaf] = self._workspace.allocate(size, kept=False)
                kept.data[:size] = bytes_at(start, start + size)
                table[row, Page.decoded] = views.address_of(kept)
                self._held.append(kept)
                if heap := leaves.heaps.get(leaf):
                    heap.pin(kept[:size])
