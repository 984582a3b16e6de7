"""Decodes runs of a leaf's pages, joining their values with their levels. Every read goes through here."""

from __future__ import annotations

from concurrent.futures import CancelledError

from parquet_vec.column.chunk import Run, Selection
from parquet_vec.column.leaf_buffer import LeafBuffer
from parquet_vec.column.level_decoder import LevelDecoder
from parquet_vec.column.mapper import Mapper
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.column.value_decoder import ValueDecoder
from parquet_vec.encodings.workspace import ResultHeap
from parquet_vec.errors import ParquetError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.compute.spread import moves_for, spread
from parquet_vec.kernels.runs import RUN_BYTES
from parquet_vec.vectors.layout import layout_of

_LONGER_WITHOUT_SCRATCH = 8


def entries_in_cache(width: int) -> int:
    """How long a run should be if its values, of this width, pass through scratch."""
    return RUN_BYTES // min(max(width, 4), 16)


class LeafDecoder:
    """Values are decoded densely and then, if there are nulls, spread to their slots."""

    def __init__(
        self,
        column: ColumnDescriptor,
        walker: PageWalker,
        heap: ResultHeap | None = None,
        mapper: Mapper | None = None,
    ) -> None:
        """`heap` takes the bytes of byte arrays, if the result holds views of them."""
        self._walker, self._workspace, self._mapper = walker, walker.workspace, mapper
        self._levels = LevelDecoder(column, walker.workspace)
        self._values = ValueDecoder(column, walker, heap, mapper)
        self._entries_in_cache = entries_in_cache(layout_of(column.logical_type).width)
        self.width = self._values.width
        """The bytes that each slot of the result takes."""
        self.run_entries = walker.run_entries = self._entries_in_cache
        """How long the next run should be."""
        self.merges_dictionaries = mapper is not None and mapper.merges_dictionaries
        self._is_flat = not column.max_repetition_level

    @property
    def takes_joined_chunks(self) -> bool:
        """Whether the next chunks, joined into one, would give what they give one by one."""
        return self._is_flat and (self._mapper is None or self._mapper.takes_joined_dictionaries())

    def decode(self, run: Run, out: LeafBuffer) -> None:
        """Append the run's wanted rows."""
        settings = self._workspace.settings
        if settings.is_cancelled or settings.has_failed_task:
            raise CancelledError
        chunk, wanted, rows = run.chunk, run.chunk.selection, run.entries
        if chunk.flat_selection and (rows := wanted.count_in(run.first_entry, rows)) == run.entries:
            wanted = None
        try:
            has_keys = run.encoding in DICTIONARY_ENCODINGS
            if has_keys:
                self._values.use_dictionary(chunk, out.size)
            if has_keys and self._mapper and chunk.dictionary and self._mapper.skips_dictionary_pages():
                out.append_zeros(rows)
            else:
                self._decode(run, has_keys, wanted, out)
        except ParquetError as error:
            raise chunk.locate(error, run.first_page) from None

    def _decode(self, run: Run, has_keys: bool, wanted: Selection | None, out: LeafBuffer) -> None:
        values, width = self._values, self.width
        is_direct = values.is_direct and not (wanted or has_keys)
        if not wanted:
            out.reserve(run.entries)
        if is_direct:
            pages = values.load_direct(run, out.values[out.size * width :])
        else:
            pages = values.loader.load(run.chunk, run) if has_keys else values.load_staged(run)

        if wanted:
            slots, present, positions = self._levels.append_selected(run, pages, wanted, out)
        else:
            slots, present, positions = self._levels.append_all(run, pages, out), pages.present, None

        target = out.values[out.size * width :]
        dense = target if present == slots else self._workspace.scratch("dense", present * width)
        if present and is_direct:
            values.write_direct(run, pages, dense)
        elif present and has_keys:
            values.write_entries(run, pages, positions, present, dense)
        elif present:
            values.write_staged(run, pages, positions, present, out.size, dense)
        if present < slots:
            spread(dense, width, moves_for(width), out.validity, out.size, slots, target)
            out.has_nulls = True
        out.size += slots

        self._workspace.stats.pages_decoded += run.pages
        uses_scratch = wanted or present < slots or out.definitions is not None or not (is_direct or has_keys)
        self.run_entries = self._entries_in_cache * (1 if uses_scratch else _LONGER_WITHOUT_SCRATCH)
        self._walker.run_entries = self.run_entries
