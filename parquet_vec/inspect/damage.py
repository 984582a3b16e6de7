"""Finds every page of a row group that cannot be read. An ordinary read stops at the first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.fault_errors import is_bad_index
from parquet_vec.decode.row_groups import File, RowGroups, read_file
from parquet_vec.decode.run import run_schedule
from parquet_vec.decode.schedule import TABLE_TASK, schedule
from parquet_vec.decode.span_errors import locate, span_error
from parquet_vec.decode.spans import ChunkSpans, cut_span
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.format.indexes.offset_index import read_offset_index
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.spans.steps import tally
from parquet_vec.kernels.tables import Leaf, Span
from parquet_vec.options import DEFAULT_BATCH_SIZE, DEFAULTS
from parquet_vec.plan.plan import Plan
from parquet_vec.read.stream.batch_reader import BatchReader
from parquet_vec.stats import ReadStats

# Under these options a read refuses nothing that is valid.
_LENIENT = DEFAULTS.updated({"int96_unit": "us", "dictionary_mode": "per_batch"})


def find_damage(file: File, row_group: int, on_rows: Callable[[int], Any]) -> list[ParquetError]:
    """Return the errors in a row group. It is decoded whole, and if that fails, each page is by itself.

    `on_rows` is called with the size of each batch that is read.
    """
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
    """Decode each page of one chunk by itself, and return one error for each page that fails."""
    files = row_group.files
    column = replace(leaf, logical_type=leaf.stored_type, may_drop_digits=True)
    leaves = LeafBuffers([column], {}, reuses_memory=True)
    workers = Workers(1, Settings(_LENIENT.limits), ReadStats())
    workspace = workers.workspace
    found: dict[int | None, ParquetError] = {}
    whole = ChunkSpans(row_group, leaves, False, workspace).whole
    for span in _single_pages(whole, files[0], leaves, workspace):
        try:
            if span.item(Span.status):
                raise span_error(span[0], files, leaves, workspace)
            work, _ = tally(span, leaves.table)
            leaves.allocate(workspace)
            run_schedule(schedule(span, leaves.table, work, TABLE_TASK, workers), files, leaves, workers)
        except ParquetError as error:
            lacks_dictionary = 0 in found and is_bad_index(error)
            if not lacks_dictionary:
                found.setdefault(error.page, locate(error.with_traceback(None), span[0], None, files, leaves))
            leaves.table[:, Leaf.chunk_row] = -1  # After a damaged page, the count of rows is unknown.
        leaves.discard()
    return list(found.values())


def _single_pages(
    whole: np.ndarray, file: File, leaves: LeafBuffers, workspace: Workspace
) -> Iterator[np.ndarray]:
    """Yield a table of one span for each page of a chunk, and for each header that cannot be read."""
    if whole.item(Span.status):
        yield whole
        return
    whole[0, Span.is_cut] = True
    spans = cut_span(whole, 0, [file], leaves, workspace)
    yield from np.split(spans, len(spans))
    if not spans[-1, Span.status]:
        return
    # Only an offset index tells where the page after a damaged header starts.
    row_group = whole.item(Span.row_group)
    chunk = file.footer.chunk(row_group, leaves.columns[0].index)
    index = read_offset_index(file.footer, row_group, chunk, partial(read_file, file, workspace))
    if not index:
        return
    # The index lists only data pages. If there is a dictionary page before them, that is page 0.
    first_number = 1 if index.offsets[0] > whole.item(Span.start) else 0
    for number, (start, size, row) in enumerate(zip(*index, strict=False), first_number):
        if start > spans[-1, Span.start]:
            page = whole.copy()
            page[0, Span.start] = start
            page[0, Span.stop] = start + size
            page[0, Span.page] = number
            page[0, Span.row] = row
            page[0, Span.wanted_stop] = 1
            yield cut_span(page, 0, [file], leaves, workspace)[-1:]
