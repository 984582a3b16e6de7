"""Reads the column index, which has the bounds and the null count of each page of a chunk."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from parquet_vec.errors import CorruptFileError
from parquet_vec.format import thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.footer import MAGIC, Footer, Read
from parquet_vec.format.indexes.statistics import ChunkWithStatistics, LeafOrder, Summaries
from parquet_vec.format.thrift import BINARY, BOOL, I32, I64, Struct, field, list_of

# For ASCENDING and DESCENDING, the comparison of a bound with the next one that breaks that order.
_BOUNDARY_VIOLATIONS = {1: operator.gt, 2: operator.lt}


class ColumnIndex(Struct):
    null_pages: Sequence[bool] = field(1, list_of(BOOL), ())
    min_values: Sequence[bytes] = field(2, list_of(BINARY), ())
    max_values: Sequence[bytes] = field(3, list_of(BINARY), ())
    boundary_order: int = field(4, I32, 0)
    null_counts: Sequence[int] | None = field(5, list_of(I64))
    nan_counts: Sequence[int] | None = field(8, list_of(I64))


def read_column_index(footer: Footer, chunk: ChunkWithStatistics, read: Read) -> ColumnIndex | None:
    """Return the chunk's column index, or None if it has none that can be decoded."""
    offset, length = chunk.column_index_offset, chunk.column_index_length
    if not len(MAGIC) <= offset < offset + length <= footer.start or length > footer.limits.footer_bytes:
        return None
    data = read(offset, length)
    if chunk.meta_data and (cipher := chunk.meta_data.cipher):
        data = cipher.open(data, Module.COLUMN_INDEX)
    try:
        return thrift.decode(ColumnIndex, data)[0]
    except CorruptFileError:
        return None


def summarize_pages(
    index: ColumnIndex,
    page_rows: Sequence[int],
    chunk: ChunkWithStatistics,
    order: LeafOrder,
    has_sure_nulls: bool,
) -> Summaries | None:
    """Summarize each page of a flat column, or return None if the index contradicts itself or the footer.

    The pages' null counts are trusted only with `has_sure_nulls`, which says that the chunk's histogram of
    definition levels confirms the chunk's null count.
    """
    lists = (index.null_pages, index.min_values, index.max_values, index.null_counts, index.nan_counts)
    has_wrong_length = any(len(entries) != len(page_rows) for entries in lists if entries is not None)
    if order.values is None or has_wrong_length:
        return None
    may_hold_nulls = _pages_with_nulls(index, page_rows, chunk, order, has_sure_nulls)
    has_values = list(map(operator.not_, index.null_pages))
    lows = order.values.decode(list(compress(index.min_values, has_values)))
    highs = order.values.decode(list(compress(index.max_values, has_values)))
    if may_hold_nulls is None or lows is None or highs is None or not _keeps_order(index, lows, highs):
        return None
    if not _reaches_chunk_bounds(lows, highs, chunk, order):
        return None
    comparables = np.empty((2, len(page_rows)), object)
    is_decoded = np.array(has_values, np.bool_)
    comparables[:, is_decoded] = np.fromiter(lows, object), np.fromiter(highs, object)
    has_nans = np.array(index.nan_counts or [1] * len(page_rows)) != 0
    summaries, is_reversed = order.summarize(
        comparables[0], comparables[1], is_decoded, np.array(may_hold_nulls) | ~is_decoded, has_nans
    )
    summaries.may_hold_values[~is_decoded] = summaries.may_hold_nans[~is_decoded] = False
    return None if is_reversed.any() else summaries


def _keeps_order(index: ColumnIndex, lows: Sequence[Any], highs: Sequence[Any]) -> bool:
    """Return whether the pages' bounds ascend or descend as the index claims, if it claims either."""
    violates = _BOUNDARY_VIOLATIONS.get(index.boundary_order)
    if violates is None:
        return True
    return not (any(map(violates, lows, lows[1:])) or any(map(violates, highs, highs[1:])))


def _reaches_chunk_bounds(
    lows: Sequence[Any], highs: Sequence[Any], chunk: ChunkWithStatistics, order: LeafOrder
) -> bool:
    """Return whether the pages' bounds extend to the minimum and the maximum that the chunk states."""
    bounds = chunk.meta_data and order.bounds(chunk.meta_data)
    if not bounds:
        return True
    if lows and isinstance(bounds[0], bytes):  # truncated bounds of a chunk may be wider than its pages'
        return True
    return bool(lows) and not (bounds[0] < min(lows) or bounds[1] > max(highs))


def _pages_with_nulls(
    index: ColumnIndex,
    page_rows: Sequence[int],
    chunk: ChunkWithStatistics,
    order: LeafOrder,
    is_confirmed: bool,
) -> Sequence[bool] | None:
    """Return whether each page may hold a null, or None if the index is wrong about nulls."""
    meta = chunk.meta_data
    counts = index.null_counts
    assert meta is not None
    # Some writers mark a page as null whenever they have no bounds for it, so the counts must bear it out.
    if any(index.null_pages) and not (order.is_nullable and counts):
        return None
    if counts is None:
        return [order.is_nullable] * len(page_rows)
    if min(counts, default=0) < 0 or any(map(operator.gt, counts, page_rows)):
        return None
    if list(map(operator.eq, counts, page_rows)) != list(index.null_pages):
        return None
    if meta.statistics and meta.statistics.null_count not in (None, sum(counts)):
        return None
    return list(map(bool, counts)) if is_confirmed else [order.is_nullable] * len(page_rows)
