"""Finds every page of a row group that cannot be read, where a read stops at the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.page_table import PageTable
from parquet_vec.decode.row_groups import File, RowGroups, read_file
from parquet_vec.decode.schedule import NO_TURNS
from parquet_vec.decode.span_errors import locate, span_error
from parquet_vec.decode.spans import ChunkSpans, cut_span
from parquet_vec.decode.task import Task
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.format.indexes.offset_index import read_offset_index
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.spans import tally
from parquet_vec.kernels.tables import INDICES, Leaf, Page, Span
from parquet_vec.options import DEFAULTS
from parquet_vec.plan.plan import Plan
from parquet_vec.read.stream.batch_reader import DEFAULT_BATCH_SIZE, BatchReader
from parquet_vec.stats import ReadStats

# Under these options a read refuses nothing that is valid.
_LENIENT = DEFAULTS.updated({"int96_unit": "us", "dictionary_mode": "per_batch"})


def find_damage(file: File, row_group: int, on_rows: Callable[[int], Any]) -> list[ParquetError]:
    """Decode a row group, and if that fails, each page by itself. `on_rows` is given each batch's size."""
    try:
        plan = Plan(FileSet([file]), _LENIENT.updated({"row_groups": [row_group]}))
        with BatchReader(plan, DEFAULT_BATCH_SIZE, ReadStats()) as batches:
            for batch in batches:
                on_rows(batch.num_rows)
    except ParquetError as first:
        row_groups = RowGroups([file], file.footer.tables.row_groups[row_group : row_group + 1])
        found = [error for leaf in file.footer.schema.columns for error in _damage_in_chunk(row_groups, leaf)]
        # Some faults lie between pages or between leaves, and show only in the whole read.
        is_explained = any(first.column in (None, error.column) for error in found)
        return found if is_explained else [first.at(file.source.name, row_group), *found]
    return []


def _damage_in_chunk(row_group: RowGroups, leaf: ColumnDescriptor) -> list[ParquetError]:
    column, files = replace(leaf, logical_type=leaf.stored_type, may_drop_digits=True), row_group.files
    leaves, workspace = LeafBuffers([column], {}, reuses_memory=True), Workspace(Settings(_LENIENT.limits))
    found: dict[int | None, ParquetError] = {}
    for span in _single_pages(
        ChunkSpans(row_group, leaves, False, workspace).whole, files[0], leaves, workspace
    ):
        try:
            if span.item(Span.status):
                raise span_error(span[0], files, leaves, workspace)
            if (
                0 in found
                and (pages := PageTable(span, files, leaves, workspace)).table.item(Page.decoder) == INDICES
            ):
                pages.decompress(has_targets=False)  # its dictionary is lost
                continue
            tally(span, leaves.table)
            leaves.allocate(workspace)
            Task(span, files, leaves, workspace).run(NO_TURNS)
        except ParquetError as error:
            found.setdefault(error.page, locate(error.with_traceback(None), span[0], None, files, leaves))
            leaves.table[:, Leaf.chunk_row] = -1  # the count of the rows is lost
        leaves.discard()
    return list(found.values())


def _single_pages(
    whole: np.ndarray, file: File, leaves: LeafBuffers, workspace: Workspace
) -> Iterator[np.ndarray]:
    """A table of one span for each page, and for each header that cannot be read."""
    if whole.item(Span.status):
        yield whole
        return
    whole[0, Span.is_cut] = True
    spans = cut_span(whole, 0, [file], leaves, workspace)
    yield from np.split(spans, len(spans))
    if not spans[-1, Span.status]:
        return
    # Only an offset index tells where the page after a damaged header starts.
    row_group, read = whole.item(Span.row_group), partial(read_file, file, workspace)
    index = read_offset_index(
        file.footer, row_group, file.footer.chunk(row_group, leaves.columns[0].index), read
    )
    first_number = bool(index and index.offsets[0] > whole.item(Span.start))
    for number, (start, size, row) in enumerate(zip(*index, strict=False) if index else (), first_number):
        if start > spans[-1, Span.start]:
            page = whole.copy()
            page[0, [Span.start, Span.stop, Span.page, Span.row, Span.wanted_stop]] = (
                start,
                start + size,
                number,
                row,
                1,
            )
            yield cut_span(page, 0, [file], leaves, workspace)[-1:]
