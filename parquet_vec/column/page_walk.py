"""Finds a span's pages by going from each header to the next, without reading the pages between."""

from __future__ import annotations

import sys
from functools import partial

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers
from parquet_vec.column.parts import File
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.format import scanning
from parquet_vec.kernels import headers
from parquet_vec.kernels.compute.views import address_of
from parquet_vec.kernels.headers import HEADER_GUESS, TINY_PAGE, Extent
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.tables import Span
from parquet_vec.system.platform import PREAD

_READ_AHEAD = 32 << 10
_PAGES_AT_ONCE = 128


def largest_page(workspace: Workspace) -> int:
    """The limit on a page's size, as a kernel takes it."""
    return min(workspace.settings.limits.page_bytes, sys.maxsize)


def walk_pages(
    span: np.ndarray, file: File, leaves: LeafBuffers, workspace: Workspace
) -> tuple[np.ndarray, np.ndarray]:
    """The `Extent`s of a table of one span, and the span that is left, with the fault that ended the walk."""
    reader, stats, rest = workspace.open(file.pages), workspace.stats, span.copy()
    likely_stop, limit = span.item(Span.stop), span.item(Span.limit)
    held, start = (b"", span.item(Span.start)) if reader.memory is None else (reader.memory, 0)
    descriptor = reader.descriptor if PREAD else -1
    buffer = workspace.scratch("headers", _READ_AHEAD)[:_READ_AHEAD] if descriptor >= 0 else None
    found: list[np.ndarray] = []
    if span.item(Span.cipher):
        cipher = file.footer.cipher(span.item(Span.row_group), leaves.columns[span.item(Span.leaf)].index)
        read, first = partial(reader.read, stats=stats), span.item(Span.page)
        opened = cipher.open_headers(read, span.item(Span.start), likely_stop, first)
        rest[0, Span.header] = address_of(opened)
    while rest.item(Span.entry) < rest.item(Span.wanted_stop):
        workspace.settings.stop_if_asked()
        extents = Extent.empty(_PAGES_AT_ONCE << min(len(found), 6))
        count, status, page_size, reads, total = headers.walk(
            rest, held, start, PREAD, descriptor, buffer, scanning.PAGE_HEADER,
            largest_page(workspace), extents,
        )  # fmt: skip
        stats.read_calls, stats.bytes_read = stats.read_calls + reads, stats.bytes_read + total
        found += [extents[:count].copy()] if count else []
        if status >= 0:
            continue
        position = rest.item(Span.start)
        if faults.explain(status)[0] != faults.CUT_SHORT or limit <= max(position, start + len(held)):
            rest[0, Span.status] = status
            break
        # Statistics can make a header as long as the longest value.
        known = len(held) if position == start else 0
        size = 16 * known or (_READ_AHEAD if page_size < TINY_PAGE else HEADER_GUESS)
        size = min(size, (likely_stop if position + known < likely_stop else limit) - position)
        held, start = reader.read(position, size, stats), position
    return np.concatenate(found) if len(found) > 1 else found[0] if found else Extent.empty(0), rest
