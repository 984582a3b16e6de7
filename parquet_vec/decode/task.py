"""A task: the pages of some spans, from their bytes to their leaves' slots. Every read goes through here.

Each step takes the whole page table, so a task costs the same few calls whatever it holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.decode.encodings.pages import Pages
from parquet_vec.decode.encodings.registry import READERS
from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.page_table import PageTable
from parquet_vec.decode.python_steps import TransformedLeaf, transformed_leaves
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.values.text_buffers import TextBuffer, TextBuffers, add_text_buffers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.compute import convert, levels
from parquet_vec.kernels.compute.spread import all_moves
from parquet_vec.kernels.encodings import dictionary_indices, hybrid, legacy
from parquet_vec.kernels.pages import picking, portions, slots
from parquet_vec.kernels.pages import sections as flags
from parquet_vec.kernels.rows import selection
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.tables import DELTA_LENGTHS, INDICES, PREFIXED, Leaf, Page
from parquet_vec.kernels.text import views

_VIEWS_OF_PAGES = 1 << DELTA_LENGTHS | 1 << PREFIXED
_SMALLEST_BUFFER_TO_GIVE_BACK = 16 << 10
_DICTIONARY = [Page.leaf, Page.count, Page.decoded, Page.buffer, Page.values_end]
_READERS = [(1 << decoder, reader.decode) for decoder, reader in READERS.items()]


class Turns(NamedTuple):
    """The two steps that tasks which share a leaf take in file order."""

    slots: AbstractContextManager[Any]
    dictionaries: AbstractContextManager[Any]


class Task:
    """Values are decoded densely and then, if there are nulls, spread to their slots."""

    def __init__(
        self, spans: np.ndarray, files: Sequence[File], leaves: LeafBuffers, workspace: Workspace
    ) -> None:
        workspace.settings.stop_if_asked()
        self._leaves, self._workspace = leaves, workspace
        self._pages = PageTable(spans, files, leaves, workspace)
        self._own_texts: dict[int, TextBuffers] = {}
        self._held: list[object] = []
        """What the page table points to."""

    def run(self, turns: Turns) -> None:
        """Append the wanted rows to their leaves."""
        pages, table, needs, leaves = self._pages, self._pages.table, self._pages.needs, self._leaves.table
        text_buffers = (
            add_text_buffers(table, self._text_of, self._workspace) if needs & _VIEWS_OF_PAGES else []
        )
        if needs & flags.HAS_V1_LEVELS:
            pages.decompress(has_targets=False)
            self._find_v1_levels()
        if needs & flags.HAS_SKIPPED:
            self._drop_skipped_levels()
        self._decode_levels()
        with turns.slots:
            nulls = self._append_slots()
        if not needs & flags.HAS_V1_LEVELS:
            pages.decompress(has_targets=True)
        if needs & flags.HAS_SKIPPED:
            self._drop_skipped_values()

        given = Pages(table, self._text_of, self._workspace, pages.values_before)
        for bit, decode in _READERS:
            if needs & bit and decode(given) < 0:
                raise pages.error()
        for buffer in text_buffers:
            if len(buffer.text.buffers[buffer.number]) >= _SMALLEST_BUFFER_TO_GIVE_BACK:
                self._give_back_if_unused(buffer)
        if needs & flags.HAS_SELECTION and picking.pick_values(table, leaves) < 0:
            raise pages.error()
        if needs & flags.HAS_CONVERSION and convert.convert_values(table, leaves) < 0:
            raise pages.error()
        transformed = (
            transformed_leaves(pages, self._leaves, self._own_texts, self._workspace)
            if needs & flags.HAS_TRANSFORMED
            else []
        )
        with turns.dictionaries:
            self._link_dictionaries(transformed)

        if (
            needs & 1 << INDICES
            and dictionary_indices.decode_indices(table, dictionary_indices.WIDTH_IN_PAGE) < 0
        ):
            raise pages.error()
        if pages.needs & (flags.HAS_KEPT_INDICES | flags.HAS_LOOSE_TEXT):
            self._finish_wanted_values()
        if nulls or transformed:
            slots.fill_slots(table, leaves, all_moves())

    def _text_of(self, row: int) -> TextBuffers:
        leaf = self._pages.table.item(row, Page.leaf)
        if not self._pages.table.item(row, Page.is_private):
            return self._leaves.texts[leaf]
        return self._own_texts.get(leaf) or self._own_texts.setdefault(leaf, TextBuffers(in_result=False))

    def _find_v1_levels(self) -> None:
        table, leaves = self._pages.table, self._leaves.table
        has_old_levels = flags.find_v1_levels(table, leaves)
        if has_old_levels < 0:
            raise self._pages.error()
        if has_old_levels:
            size = 3 * int(table[:, Page.stored_count].sum()) + 32 * len(table)
            legacy.rewrite_levels(table, leaves, self._workspace.scratch("old levels", size))

    def _drop_skipped_levels(self) -> None:
        scratch = self._scratch_for("levels of portions", Page.skipped, [Page.repetitions, Page.definitions])
        if portions.drop_levels(self._pages.table, self._leaves.table, scratch) < 0:
            raise self._pages.error()

    def _drop_skipped_values(self) -> None:
        scratch = self._scratch_for("values of portions", Page.skipped_values, [Page.values])
        if portions.drop_values(self._pages.table, scratch) < 0:
            raise self._pages.error()

    def _scratch_for(self, purpose: str, skipped: int, sections: list[int]) -> np.ndarray:
        """Room to rewrite sections of the pages that have `skipped` some. Each end follows its start."""
        own = self._pages.table[self._pages.table[:, skipped] != 0]
        sizes = own[:, np.add(sections, 1)] - own[:, sections] + portions.SECTION_GROWTH
        return self._workspace.scratch(purpose, int(sizes.sum()))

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

    def _give_back_if_unused(self, buffer: TextBuffer) -> None:
        """Short values fit in their views."""
        pages = self._pages.table[buffer.pages]
        if not (pages.item(Page.is_private) or slots.uses_text_buffer(pages)):
            buffer.text.give_back(buffer.number)

    def _link_dictionaries(self, transformed: list[TransformedLeaf]) -> None:
        """Indices index what their dictionary has become."""
        table, leaves = self._pages.table, self._leaves
        for each in transformed:
            each.take_turn()
        if leaves.dictionaries:
            self._held += leaves.dictionaries.values()
        if self._pages.needs & flags.HAS_SHARED_DICTIONARY:
            self._keep_dictionaries()
        slots.link_dictionaries(table, leaves.table)
        for each in transformed:
            self._workspace.stats.pages_decoded -= each.settle()

    def _keep_dictionaries(self) -> None:
        """Move out of scratch the dictionaries of cut chunks, which later tasks need."""
        table, leaves = self._pages.table, self._leaves
        for row in np.flatnonzero(table[:, Page.is_shared]).tolist():
            leaf, count, start, buffer, end = table[row, _DICTIONARY].tolist()
            if start:
                size, text = count * leaves.table.item(leaf, Leaf.width), leaves.texts.get(leaf)
                entries = bytes_at(start, start + size)
                long_values = (
                    bytes_at(buffer, end) if text and buffer and views.count_outside(entries) else b""
                )
                kept = leaves.dictionaries[leaf] = self._workspace.allocate(
                    size + len(long_values), in_result=False
                )
                kept.data[:size], kept.data[size : size + len(long_values)] = entries, long_values
                table[row, Page.decoded] = start = views.address_of(kept)
                table[row, Page.buffer] = buffer and start + size
                self._held.append(kept)
                if text:
                    text.pin(kept[: 0 if buffer else size])

    def _finish_wanted_values(self) -> None:
        """Look up the wanted indices, and copy the wanted text out of private pages."""
        table, needs, leaves = self._pages.table, self._pages.needs, self._leaves.table
        entries = picking.pick_indices(table, leaves)
        if entries < 0:
            raise self._pages.error()
        if needs & flags.HAS_LOOSE_TEXT:
            picking.find_loose_text(table, leaves, self._workspace.scratch("used entries", entries))
            add_text_buffers(table, self._text_of, self._workspace)
            picking.move_loose_text(table)
        picking.look_up_indices(table, leaves)
