"""Finds every page of a row group that cannot be read, where a read stops at the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from parquet_vec.column.chunk import Chunk, Part, Run, Span
from parquet_vec.column.leaf_buffer import LeafBuffer
from parquet_vec.column.leaf_decoder import LeafDecoder
from parquet_vec.column.page_loader import PageLoader
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.encodings.workspace import BufferTable, ResultHeap, Settings, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS
from parquet_vec.format.offset_index import read_offset_index
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.inspect.pages import whole_part
from parquet_vec.options import DEFAULTS
from parquet_vec.plan.plan import Plan
from parquet_vec.read.batches import DEFAULT_BATCH_SIZE, BatchReader
from parquet_vec.sources.dataset import Dataset, File
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.layout import layout_of

# Under these options a read refuses nothing that is valid.
_LENIENT = DEFAULTS.updated({"int96_unit": "us", "dictionary_mode": "per_batch"})


def find_damage(file: File, row_group: int, on_rows: Callable[[int], Any]) -> list[ParquetError]:
    """Decode a row group, and if that fails, each page by itself. `on_rows` is given each batch's size."""
    try:
        plan = Plan(Dataset([file]), _LENIENT.updated({"row_groups": [row_group]}))
        with BatchReader(plan, DEFAULT_BATCH_SIZE, ReadStats()) as batches:
            for batch in batches:
                on_rows(batch.num_rows)
    except ParquetError as first:
        part = whole_part(file, row_group)
        found = [error for leaf in file.footer.schema.columns for error in _damage_in_chunk(part, leaf)]
        # Some faults lie between pages or between leaves, and show only in the whole read.
        is_explained = any(first.column in (None, error.column) for error in found)
        return found if is_explained else [first.at(file.source.name, row_group), *found]
    return []


def _damage_in_chunk(part: Part, leaf: ColumnDescriptor) -> list[ParquetError]:
    try:
        chunk = Chunk(part, replace(leaf, logical_type=leaf.stored_type, may_drop_digits=True))
    except ParquetError as error:
        return [error]
    walker = PageWalker(Workspace(Settings(_LENIENT.limits)))
    loader, decode = (
        PageLoader(chunk.column, walker.window, walker.workspace),
        _page_decoder(chunk.column, walker),
    )
    found: dict[int | None, ParquetError] = {}
    for page in _single_pages(chunk, walker):
        if isinstance(page, ParquetError):
            found.setdefault(page.page, page)
            continue
        try:
            loader.load(chunk, page)
            if not (0 in found and page.encoding in DICTIONARY_ENCODINGS):  # its dictionary is lost
                decode(page)
        except ParquetError as error:
            chunk.locate(error, page.first_page)
            found.setdefault(error.page, error.with_traceback(None))
            decode = _page_decoder(chunk.column, walker)  # the old one has lost count of the rows
    return list(found.values())


def _single_pages(chunk: Chunk, walker: PageWalker) -> Iterator[Run | ParquetError]:
    """A run for each data page, and the error of each header that cannot be read."""
    for span in _spans(chunk, walker):
        walker.run_entries = 1
        try:
            for run in walker.walk(chunk, span):
                yield run
                walker.run_entries = 1
        except ParquetError as error:
            yield error.with_traceback(None)


def _spans(chunk: Chunk, walker: PageWalker) -> list[Span | None]:
    """Only an offset index tells where the page after a damaged header starts."""
    walker.window.open(chunk.part.source)
    index = read_offset_index(chunk.part.footer, chunk.part.row_group, chunk.description, walker.window.peek)
    if index is None:
        return [None]
    spans: list[Span | None] = []
    if chunk.start < index.offsets[0]:
        spans.append(Span(chunk.start, index.offsets[0], 0, 0))
    for offset, size, row in zip(*index, strict=False):
        spans.append(Span(offset, offset + size, len(spans), row))
    return spans


def _page_decoder(column: ColumnDescriptor, walker: PageWalker) -> Callable[[Run], None]:
    """Decodes a chunk's pages in turn, and keeps only the dictionary."""
    workspace, layout = walker.workspace, layout_of(column.logical_type)
    heap = ResultHeap(workspace, BufferTable(), kept=False) if layout.is_views else None
    decoder = LeafDecoder(column, walker, heap)

    def decode(run: Run) -> None:
        decoder.decode(run, LeafBuffer(column, layout.width, workspace, is_reused=True))
        if heap:
            heap.keep_only()

    return decode
