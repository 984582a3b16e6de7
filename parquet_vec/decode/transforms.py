"""Recasts and maps a leaf's values in Python, where kernels cannot."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers, LeafKind
from parquet_vec.decode.tables import columns_of
from parquet_vec.decode.values.casting import cast_values
from parquet_vec.decode.values.text_buffers import padded_copy
from parquet_vec.decode.workspace import NO_BYTES, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.pages import slots
from parquet_vec.kernels.runtime.memory import PADDING, bytes_at
from parquet_vec.kernels.tables import INDICES, Leaf, Page
from parquet_vec.kernels.text.views import address_of
from parquet_vec.vectors.layout import flat_vector, layout_of

Locate = Callable[[ParquetError, int], ParquetError]
"""Adds to an error the place of the page in a row."""


def transform(pages: np.ndarray, leaves: LeafBuffers, workspace: Workspace, locate: Locate) -> list[object]:
    """Replace the dictionary entries and wanted plain values of some pages of one leaf.

    Return the arrays that the pages then point to.
    """
    leaf = pages.item(Page.leaf)
    kind = leaves.kinds[leaf]
    mapper = leaves.mappers.get(leaf)
    values, count, buffers = _joined_values(pages, kind)
    try:
        values, buffers = _recast(kind, values, count, buffers, workspace)
    except ParquetError as error:
        raise _locate_recast(error, pages, kind, values, buffers, workspace, locate) from None

    result: np.ndarray | None = values
    if mapper:
        try:
            result = mapper.map(flat_vector(kind.type, kind.layout.view(values, count), None, buffers), pages)
        except ParquetError as error:
            raise locate(error, 0) from None
        if result is not None:  # values are spread over nulls by wide loads
            result = padded_copy(result.view(np.uint8).data)
        leaves.share_mapper(leaf)
    elif kind.layout.is_views:
        # The text that the cast has made stands in for the pages' own, and its wanted values are copied.
        text = buffers[0] if buffers else NO_BYTES
        rows = np.flatnonzero(pages[:, Page.plan.decoder] != INDICES)
        pages[rows, Page.memory.buffer] = address_of(text)
        pages[rows, Page.memory.values_end] = address_of(text) + len(text)
    slots.replace_values(pages, result, leaves.table.item(leaf, Leaf.width))
    return [result, buffers]


def _array_at(start: int, end: int) -> np.ndarray:
    return np.frombuffer(bytes_at(start, end), np.uint8)


def _joined_values(pages: np.ndarray, kind: LeafKind) -> tuple[np.ndarray, int, Sequence[np.ndarray]]:
    """Return the bytes of the pages' values, their number and their text, all of which are in scratch."""
    layout = layout_of(kind.cast_from or kind.type)
    start, count = slots.join_values(pages, layout.is_views)
    if not start:
        return np.zeros(PADDING, np.uint8), 0, []
    buffers = []
    if layout.is_views:
        bodies = columns_of(pages, Page.plan.decoder, Page.memory.buffer, Page.memory.values_end)
        buffers = [_array_at(body, end) for decoder, body, end in bodies if decoder != INDICES]
    return _array_at(start, start + count * layout.width + PADDING), count, buffers


def _recast(
    kind: LeafKind, values: np.ndarray, count: int, buffers: Sequence[np.ndarray], workspace: Workspace
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """Take values out of Spark's old calendar, and cast them to the result's type, if they need either."""
    if kind.recast:
        moved = workspace.allocate(count * layout_of(kind.cast_from or kind.type).width, in_result=False)
        kind.recast(values, count, moved)
        values = moved
    if kind.cast_from:
        uncast = flat_vector(kind.cast_from, layout_of(kind.cast_from).view(values, count), None, buffers)
        values = workspace.allocate(count * kind.layout.width, in_result=False)
        buffers = cast_values(uncast, kind.type, kind.layout.view(values, count))
    return values, buffers


def _locate_recast(
    error: ParquetError,
    pages: np.ndarray,
    kind: LeafKind,
    values: np.ndarray,
    buffers: Sequence[np.ndarray],
    workspace: Workspace,
    locate: Locate,
) -> ParquetError:
    """Recast page by page, and return the error of the first page that fails."""
    columns = [Page.plan.decoder, Page.counts.picked, Page.found.width]
    for row, (decoder, count, width) in enumerate(pages[:, columns].tolist()):
        if decoder == INDICES:
            continue
        try:
            _recast(kind, values, count, buffers, workspace)
        except ParquetError as error_of_value:
            return locate(error_of_value.with_traceback(None), row)
        values = values[count * width :]
    return locate(error, 0)
