"""Before 1.8, parquet-mr starts a DELTA_BYTE_ARRAY page with a prefix of the last value of the page before.

That page may belong to another task, or hold no wanted row. So a chunk in which this turns up is decoded once
more, page by page, for its last values alone.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from parquet_vec.decode.encodings.delta import DeltaByteArrayVectorReader
from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.stored_pages import StoredChunk, StoredPage
from parquet_vec.decode.row_groups import File, read_file
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.format.enums import EncodingId, PhysicalType
from parquet_vec.format.schema.types import BINARY
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import Page, Span
from parquet_vec.kernels.text.views import address_of

_CHUNKS_KEPT = 8  # of each leaf; tasks start in order, so the earliest are done with


class _Carried:
    """The value before each page of one chunk, as far as any thread has asked."""

    def __init__(self, start: int) -> None:
        self._values = [b""]
        self._offset = start
        self._lock = threading.Lock()

    def before(self, number: int, chunk: StoredChunk, workspace: Workspace) -> bytes:
        with self._lock:
            while len(self._values) <= number:
                workspace.settings.stop_if_asked()
                page = chunk.page_at(self._offset, len(self._values) - 1)
                try:
                    value = _last_value(chunk, page, self._values[-1], workspace.settings.verify_checksums)
                except ParquetError as error:
                    raise chunk.locate(error, page.number) from None
                self._values.append(value)
                self._offset = page.stop
            return self._values[number]


def carry_values(
    pages: np.ndarray,
    decoder: int,
    spans: np.ndarray,
    files: Sequence[File],
    leaves: LeafBuffers,
    workspace: Workspace,
) -> bytes:
    """Give each of a decoder's pages that starts with a prefix the value before it. Return those values."""
    rows = np.flatnonzero((pages[:, Page.plan.decoder] == decoder) & (pages[:, Page.found.carried_size] > 0))
    values = _values_before(pages[rows], spans, files, leaves, workspace)
    carried = b"".join([*values, bytes(PADDING)])
    sizes = np.array(list(map(len, values)))
    pages[rows, Page.found.carried] = address_of(carried) + sizes.cumsum() - sizes
    pages[rows, Page.found.carried_size] = sizes
    return carried


def _values_before(
    pages: np.ndarray, spans: np.ndarray, files: Sequence[File], leaves: LeafBuffers, workspace: Workspace
) -> list[bytes]:
    """Return, for each row of a page table, the last value before that page in its chunk."""
    values = []
    latest = -1
    for span, number in pages[:, [Page.span, Page.number]].tolist():
        if span != latest:
            file, row_group, row_group_id, leaf = spans[
                span, [Span.file, Span.row_group, Span.row_group_id, Span.leaf]
            ].tolist()
            read = partial(read_file, files[file], workspace)
            chunk = StoredChunk(files[file].footer, row_group, leaves.columns[leaf], read)
            latest = span
            kept = leaves.carried.setdefault(leaf, {})
            carried = kept.setdefault(row_group_id, _Carried(chunk.start))
            for earlier in sorted(kept)[:-_CHUNKS_KEPT]:
                kept.pop(earlier, None)
        values.append(carried.before(number, chunk, workspace))
    return values


def _last_value(chunk: StoredChunk, page: StoredPage, previous: bytes, verifies_checksum: bool) -> bytes:
    if not (page.is_data and page.details.num_values):
        return previous
    details = page.details
    column = chunk.column
    count = page.details.num_values
    if details.encoding != EncodingId.DELTA_BYTE_ARRAY:
        return b""
    if count > chunk.entries:
        raise CorruptFileError(f"the page claims {count:,} values, which is more than it can have")
    reader = DeltaByteArrayVectorReader(
        replace(
            column, physical_type=PhysicalType.BYTE_ARRAY, length=0, stored_type=BINARY, logical_type=BINARY
        )
    )
    reader.previous_value = previous
    reader.init_from_page(count, chunk.encoded_values(page, verifies_checksum))
    return reader.last_value
