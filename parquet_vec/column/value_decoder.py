"""Decodes the values of a leaf's pages, without their nulls, into what the result holds.

Conversion and mapping run on the dictionary where there is one, and on the wanted values elsewhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.column.chunk import Chunk, Run
from parquet_vec.column.mapper import Mapper
from parquet_vec.column.page_loader import PageLoader
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.column.widening import needs_widening, widen
from parquet_vec.encodings.base import ValuesVectorReader
from parquet_vec.encodings.conversion import Conversion, conversion_for
from parquet_vec.encodings.dictionary import look_up
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.registry import values_reader
from parquet_vec.encodings.workspace import NO_BYTES, BufferTable, Heap, ResultHeap, ScratchHeap
from parquet_vec.errors import ParquetError
from parquet_vec.format.types import ColumnDescriptor, DataType
from parquet_vec.kernels.compute import gather, views
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import buffer_addresses
from parquet_vec.vectors.layout import INTS, flat_vector, layout_of


class ValueDecoder:
    """Each way of decoding has two steps, since the levels must be read in between: load, then write."""

    def __init__(
        self,
        column: ColumnDescriptor,
        walker: PageWalker,
        heap: ResultHeap | None = None,
        mapper: Mapper | None = None,
    ) -> None:
        """`heap` takes the bytes of byte arrays, if the result holds views of them."""
        self._column, self._window, self._workspace = column, walker.window, walker.workspace
        self._heap: Any = heap
        self._mapper, self._scratch_heap = mapper, ScratchHeap(walker.workspace)
        self._readers: dict[int, ValuesVectorReader] = {}
        self._type = column.logical_type.as_values()
        self._layout = layout_of(self._type)
        self._conversions = _conversions(column, self._type)
        self._table: Any = NO_BYTES
        self._table_size = 0
        self._chunk_of_table: Chunk | None = None
        self._chunk_of_last_values: Chunk | None = None
        self.loader = PageLoader(column, walker.window, walker.workspace)
        self.width = mapper.width if mapper else self._layout.width
        """The bytes that each value takes in the result."""
        self.is_direct = not (mapper or self._conversions)
        """Whether the result holds the values as they are stored."""

    def load_direct(self, run: Run, target: np.ndarray) -> Pages:
        """Load pages for `write_direct`, which is likely to write to `target`."""
        return _load(self.loader, run.chunk, run, self._reader(run.encoding), self._heap, target)

    def write_direct(self, run: Run, pages: Pages, target: np.ndarray) -> None:
        """Write all the values, as they are stored."""
        self._readers[run.encoding].decode(pages, target, self._workspace, self._heap)
        if self._heap:
            self._heap.give_back_unless_used(target[: pages.present * self.width])

    def load_staged(self, run: Run) -> Pages:
        """Load pages for `write_staged`."""
        reader = self._reader(run.encoding)
        stored = self._workspace.scratch("stored", run.entries * reader.width)
        return _load(self.loader, run.chunk, run, reader, self._scratch_heap, stored)

    def write_staged(
        self, run: Run, pages: Pages, positions: Any, count: int, slot: int, target: np.ndarray
    ) -> None:
        """Decode into scratch, and write the `count` values at `positions`, or all, converted and mapped."""
        reader, scratch, heap = self._readers[run.encoding], self._workspace.scratch, self._scratch_heap
        values = scratch("stored", pages.present * reader.width)
        reader.decode(pages, values, self._workspace, heap)
        if positions is not None:
            stored, values = values, target if self.is_direct else scratch("picked", count * reader.width)
            gather.take(stored, reader.width, positions, count, values)
        values = self._convert(values, heap, count, None if self._mapper else target)
        written = target[: count * self.width]
        if self._mapper:
            starts_chunk = (
                run.chunk is not self._chunk_of_last_values and run.chunk is not self._chunk_of_table
            )
            vector = flat_vector(self._type, self._layout.view(values, count), None, heap.buffers)
            written[:] = self._mapper.map_values(vector, slot, starts_chunk).view(np.uint8)
            self._chunk_of_last_values = run.chunk
        elif self._heap and (size := views.count_outside(written)):
            views.relocate(written, buffer_addresses(heap.buffers), *self._heap.make_room(size))

    def use_dictionary(self, chunk: Chunk, slot: int) -> None:
        """Make the table that a chunk's keys index, for the slots from that one on."""
        mapper = self._mapper
        if chunk is self._chunk_of_table and not (mapper and mapper.forgot_dictionary()):
            return
        self._table_size = chunk.dictionary.entries if chunk.dictionary else 0
        if mapper:
            self._table = mapper.map_dictionary(self.read_dictionary(chunk), slot)
        else:
            self._table = self._workspace.scratch("dictionary", self._table_size * self.width)
            self._decode_dictionary(chunk, self._heap, self._table)
            if self._heap and chunk.dictionary:
                self._heap.give_back_unless_used(self._table[: self._table_size * self.width])
                self._heap.pin_last()
        self._chunk_of_table = chunk

    def write_entries(self, run: Run, pages: Pages, positions: Any, count: int, target: np.ndarray) -> None:
        """Write the table's entries for the `count` keys at `positions`, or for all."""
        ranges = None if run.chunk.key_ranges is None else run.chunk.key_ranges[run.first_page :]
        if positions is None:
            return look_up(pages, self._table, self._table_size, self.width, target, ranges)
        keys = self._workspace.scratch("stored", pages.present * INTS.width)
        # In joined chunks, a key counts from the start of its own page's range.
        numbers = None if ranges is None else np.arange(self._table_size, dtype=np.int32)
        look_up(pages, numbers, self._table_size, INTS.width, keys, ranges)
        gather.take(keys, INTS.width, positions, count, target if self._table is None else positions)
        if self._table is not None:
            gather.take(self._table, self.width, positions, count, target)

    def read_dictionary(self, chunk: Chunk) -> ColumnVector:
        """The chunk's dictionary, in memory of its own."""
        count = chunk.dictionary.entries if chunk.dictionary else 0
        values = self._workspace.allocate(count * self._layout.width, kept=False)
        heap = ResultHeap(self._workspace, BufferTable(), kept=False) if self._layout.is_views else None
        self._decode_dictionary(chunk, heap, values)
        return flat_vector(self._type, self._layout.view(values, count), None, heap.buffers if heap else ())

    def _decode_dictionary(self, chunk: Chunk, heap: Heap | None, target: np.ndarray) -> None:
        run, window, workspace = chunk.dictionary, self._window, self._workspace
        if run is None:  # an all-null chunk needs none; elsewhere the first key is refused
            return
        try:
            reader, heap = self._reader(run.encoding), heap or self._scratch_heap
            values = workspace.scratch("stored", run.entries * reader.width) if self._conversions else target
            window.open(chunk.part.source)
            is_at_hand = window.covers(run.start, run.stop)
            loader = self.loader if is_at_hand else PageLoader(self._column, window.beside(), workspace)
            reader.decode(_load(loader, chunk, run, reader, heap, values), values, workspace, heap)
            self._convert(values, heap, run.entries, target)
        except ParquetError as error:
            raise chunk.locate(error, run.first_page) from None

    def _reader(self, encoding: int) -> ValuesVectorReader:
        if encoding not in self._readers:
            self._readers[encoding] = values_reader(encoding, self._column)
        return self._readers[encoding]

    def _convert(self, values: np.ndarray, heap: Heap, count: int, target: np.ndarray | None) -> np.ndarray:
        """Apply the conversions. The last one writes to `target`, if there is one."""
        for step, conversion in enumerate(self._conversions, 1):
            converted = target
            if converted is None or step < len(self._conversions):
                converted = self._workspace.scratch(f"converted {step}", count * conversion.width)
            conversion.apply(values, heap.buffers, count, converted)
            values = converted
        return values


def _load(
    loader: PageLoader, chunk: Chunk, run: Run, reader: ValuesVectorReader, heap: Heap, target: np.ndarray
) -> Pages:
    """Load a run of values that `reader` will decode into `target`."""
    if reader.is_copy:
        return loader.load(chunk, run, None, target, reader.width)
    return loader.load(chunk, run, heap if reader.points_into_pages else None)


def _conversions(column: ColumnDescriptor, wanted: DataType) -> list[Conversion]:
    """From the stored bytes to the file's type, and from that to the one that all files share."""
    steps, own = [step] if (step := conversion_for(column)) else [], column.stored_type
    if wanted == own or not needs_widening(own, wanted):
        return steps

    def apply(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
        widen(layout_of(own).view(stored, count), own, wanted, layout_of(wanted).view(target, count))

    return [*steps, Conversion(apply, layout_of(wanted).width)]
