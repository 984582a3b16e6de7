"""Reads a leaf as dictionary codes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from parquet_vec.decode.tables import columns_of
from parquet_vec.decode.values.dictionary_buffer import DictionaryBuffer, DictionaryState
from parquet_vec.decode.values.joining import merge_pieces
from parquet_vec.decode.values.text_buffers import TextBuffers, padded_copy
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.compute.intern import VALUES_PER_STEP
from parquet_vec.kernels.rows.ranges import count_up
from parquet_vec.kernels.tables import INDICES, TO_CODES, Page
from parquet_vec.kernels.tasks.mapping import Dictionary
from parquet_vec.kernels.text.views import address_of
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.layout import INTS, flat_vector, layout_of
from parquet_vec.vectors.operations.repack import repacked

_VALUES_PER_SEGMENT = 1 << 16
_STEPS = [Page.plan.decoder, Page.plan.is_dictionary, Page.counts.picked, Page.counts.slot, Page.row_group_id]


class DictionaryEncoder:
    """The mapper that gives codes. Its `mode` is a stream's `dictionary_mode`, or None for a whole table.

    For a table and for "stable", all slots share one buffer. Otherwise each chunk starts a segment of
    slots with a buffer of its own, and so do plain values once a buffer is large.
    """

    width = INTS.width
    mapping = TO_CODES
    text: TextBuffers | None = None
    skips_unmatched = False

    def __init__(
        self, type: DataType, workspace: Workspace, vocabulary: ColumnVector | None, mode: str | None
    ) -> None:
        self._type = type
        self._workspace = workspace
        self._vocabulary = vocabulary
        self._mode = mode
        self._segments = [(0, self._new_buffer())]
        self._has_segments = mode in ("per_batch", "aligned")
        self._row_group_id = -1
        self._indexed = self.buffer
        """The buffer that the indices of that row group's chunk, which is the latest, are mapped to."""
        self._shared = Dictionary.zeros(1)[0]
        """The buffer as kernels see it during a run."""

    @property
    def buffer(self) -> DictionaryBuffer:
        """The dictionary of the latest slots."""
        return self._segments[-1][1]

    @property
    def _only_hashes(self) -> bool:
        """Whether dictionaries and plain values are by now all merged in the same way."""
        return self.buffer.state is DictionaryState.MERGED and not (self._has_segments or self._type.ordered)

    def share_with_kernels(self) -> int:
        """Let kernels merge pages, or recognise a repeated dictionary. `map` sees to segments and order."""
        self._shared[:] = 0
        is_one_page = self.buffer.state is DictionaryState.DICT and not self._has_segments
        if not (self._only_hashes or is_one_page):
            return 0
        limits = self._workspace.settings.limits
        most_bytes = limits.dictionary_bytes if self._mode == "stable" else sys.maxsize
        return address_of(self._shared) if self.buffer.describe(self._shared, most_bytes) else 0

    def grow(self, count: int, text_size: int) -> None:
        """Make space for kernels to merge the next step of a page of `count` values. Raise past a limit."""
        self.buffer.catch_up(self._shared)
        self._check_limit()
        self.buffer.reserve(min(count, VALUES_PER_STEP), text_size)
        self.share_with_kernels()

    def finish(self, spans: np.ndarray) -> None:
        """Take in the values that kernels have merged."""
        self.buffer.catch_up(self._shared)

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray | None:
        """Return the codes of some pages' values, or None if they are dictionaries that need no remapping."""
        self.buffer.catch_up(self._shared)
        codes = INTS.empty(values.size)
        done = dictionaries = 0
        is_remapped = False
        unchanged = []  # The codes of the dictionaries whose indices are their codes.
        for decoder, is_dictionary, count, slot, row_group_id in columns_of(pages, *_STEPS):
            if self._only_hashes:
                break
            if decoder == INDICES:
                is_same_chunk = row_group_id == self._row_group_id
                if self._has_segments and is_same_chunk and self.buffer is not self._indexed:
                    self._segments.append((slot, self._indexed))
                continue
            page = values.between(done, done + count)
            if is_dictionary:
                remap = self._add_dictionary(page, slot)
                dictionaries += 1
            else:
                remap = self._add_values(page, slot, row_group_id)
            if remap is None:
                unchanged.append(codes[done : done + count])
            else:
                codes.data[done : done + count] = remap.data  # unlike NumPy's copy, this keeps the GIL
                is_remapped = True
            done += count
            self._row_group_id = row_group_id
        if done < values.size:
            codes.data[done:] = self.buffer.add_values(values.between(done, values.size)).data
            is_remapped = True
            merged = int(pages[:, Page.plan.is_dictionary].sum()) - dictionaries
            self._workspace.stats.dictionary_merges += merged
        self._check_limit()
        if not is_remapped:
            return None
        for of_dictionary in unchanged:
            count_up(of_dictionary)
        return codes

    def map_values(self, values: ColumnVector) -> np.ndarray:
        """Return the codes of values that come from no page."""
        codes = self.buffer.add_values(values)
        self._check_limit()
        return codes

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes all the mapping from now on."""
        earlier = list(self._segments), self._row_group_id, self._indexed
        restore_buffer = self.buffer.checkpoint()

        def restore() -> None:
            self._segments, self._row_group_id, self._indexed = earlier
            self._shared[:] = 0
            restore_buffer()

        return restore

    def _add_dictionary(self, dictionary: ColumnVector, slot: int) -> np.ndarray | None:
        if not self.buffer.holds(dictionary):
            self._start_segment(slot)
        if self.buffer.state is DictionaryState.VALUES:  # it will be kept as it is, so it must leave scratch
            dictionary = _copied(dictionary)
        self._indexed = self.buffer
        return self.buffer.add_dictionary(dictionary)

    def _add_values(self, values: ColumnVector, slot: int, row_group_id: int) -> np.ndarray:
        if row_group_id != self._row_group_id or self.buffer.size > _VALUES_PER_SEGMENT:
            self._start_segment(slot)
        if row_group_id != self._row_group_id:
            self._indexed = self.buffer
        return self.buffer.add_values(values)

    def drop(self, slots: int) -> None:
        while len(self._segments) > 1 and self._segments[1][0] <= slots:
            del self._segments[0]
        self._segments = [(max(start - slots, 0), buffer) for start, buffer in self._segments]

    def vector(
        self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None
    ) -> DictionaryVector:
        """Where the codes cross segments, they are remapped in place."""
        codes = INTS.view(memory, size, slot)
        starts = [min(max(start - slot, 0), len(codes)) for start, _ in self._segments]
        segments = zip(starts, [*starts[1:], len(codes)], self._segments, strict=True)
        pieces = [(codes[start:stop], buffer) for start, stop, (_, buffer) in segments if stop > start]
        if self._mode == "stable" or not pieces:
            return DictionaryVector(codes, self.buffer.vector, validity, self.buffer.is_ordered)
        return merge_pieces(codes, validity, pieces, self._workspace)

    def _new_buffer(self) -> DictionaryBuffer:
        buffer = DictionaryBuffer(self._type, self._workspace)
        if self._vocabulary is not None:
            buffer.add_values(self._vocabulary)
            buffer.is_ordered = self._type.ordered  # the user's order, unless a dictionary contradicts it
        return buffer

    def _start_segment(self, slot: int) -> None:
        if self._has_segments:
            self._segments.append((slot, self._new_buffer()))

    def _check_limit(self) -> None:
        limit = self._workspace.settings.limits.dictionary_bytes
        if self._mode == "stable" and self.buffer.nbytes > limit:
            problem = f"the dictionary has grown past Limits.dictionary_bytes, which is {limit:,}"
            raise LimitExceededError(problem).advising('dictionary_mode="per_batch" gives each batch its own')


def _copied(dictionary: Any) -> ColumnVector:
    """Return a copy of a dictionary page's values. Unlike `take`, this keeps the GIL."""
    memory = padded_copy(dictionary.values.reshape(-1).view(np.uint8).data)
    layout = layout_of(dictionary.type)
    values = layout.view(memory, dictionary.size)
    if not layout.is_views:
        return flat_vector(dictionary.type, values)
    values, buffers = repacked(values, dictionary.buffers, dictionary.addresses())
    return flat_vector(dictionary.type, values, None, buffers)
