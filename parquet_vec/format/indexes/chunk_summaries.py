"""Summarizes the statistics of one leaf column in many row groups at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.format.indexes.statistics import ChunkWithStatistics, LeafOrder, Summaries
from parquet_vec.format.indexes.stored_values import StoredValues
from parquet_vec.format.scanning import scanner_layout
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.statistics import ChunkStatistics as Row
from parquet_vec.kernels.statistics import scan_statistics
from parquet_vec.kernels.tables import RowGroup

_LAYOUT = scanner_layout(
    ChunkWithStatistics,
    {
        "file_path": Row.elsewhere,
        "column_index_offset": Row.column_index_offset,
        "meta_data.type": Row.physical_type,
        "meta_data.num_values": Row.entries,
        "meta_data.dictionary_page_offset": Row.dictionary_offset,
        "meta_data.bloom_filter_offset": Row.bloom_offset,
        "meta_data.size_statistics.definition_level_histogram": Row.histogram,
        "meta_data.statistics.null_count": Row.null_count,
        "meta_data.statistics.nan_count": Row.nan_count,
        "meta_data.statistics.min_value": Row.low,
        "meta_data.statistics.max_value": Row.high,
        "meta_data.statistics.deprecated_min": Row.old_low,
        "meta_data.statistics.deprecated_max": Row.old_high,
    },
)


def statistics_table(row_groups: np.ndarray, column: ColumnDescriptor) -> tuple[np.ndarray, np.ndarray]:
    """Scan a flat column's statistics into a table with a row for each row group.

    Also return whether each row is usable. It is if the chunk lies in this file, has the column's physical
    type, and has one value for each row of its row group.
    """
    table = Row.empty(len(row_groups))
    scan_statistics(row_groups, column.index, _LAYOUT, table)
    is_here = table[:, Row.elsewhere_size] <= 0
    is_whole = table[:, Row.entries] == row_groups[:, RowGroup.rows]
    # NumPy would look up attributes of an enum member in Python code, and lose a Ctrl-C that strikes there.
    has_type = table[:, Row.physical_type] == int(column.physical_type)
    return table, is_here & is_whole & has_type


def summarize_chunks(table: np.ndarray, order: LeafOrder) -> Summaries:
    """Summarize the chunks in a `statistics_table`. Statistics that contradict themselves are ignored."""
    # A pair of bounds takes four columns: the address and the size of each. An absent one's size is negative.
    has_new = (table[:, Row.low_size] | table[:, Row.high_size]) >= 0
    has_old = (table[:, Row.old_low_size] | table[:, Row.old_high_size]) >= 0
    takes_new, takes_old = order.choose_bounds(has_new, has_old, table[:, Row.dictionary_offset] > 0)
    bounds = np.where(
        takes_new[:, None], table[:, Row.low : Row.low + 4], table[:, Row.old_low : Row.old_low + 4]
    )
    comparables = np.empty((len(table), 2), object)
    is_decoded = takes_new | takes_old
    if order.values is not None and is_decoded.any():
        decoded, is_well_formed = _decode(bounds[is_decoded].reshape(-1, 2), order.values)
        comparables[is_decoded] = decoded
        is_decoded[is_decoded.copy()] = is_well_formed

    rows = table[:, Row.entries]
    # A negative count is unknown. Where the type rules out NaN or nulls, their count is zero.
    zeros = np.zeros(len(table), np.int64)
    nans = table[:, Row.nan_count] if order.is_float else zeros
    nulls = table[:, Row.confirmed_nulls] if order.is_nullable else zeros
    summaries, contradicts = order.summarize(
        comparables[:, 0], comparables[:, 1], is_decoded, nulls != 0, nans != 0
    )
    summaries.may_hold_nulls[contradicts] = order.is_nullable
    summaries.may_hold_nans[contradicts] = order.is_float
    # A chunk without bounds may hold only nulls and NaN, which its counts then show.
    is_counted = (nulls >= 0) & (table[:, Row.low_size] < 0) & (table[:, Row.old_low_size] < 0)
    summaries.may_hold_values[is_counted & (nulls + np.maximum(nans, 0) == rows)] = False
    summaries.may_hold_nans[is_counted & ((nans == 0) | (nulls == rows))] = False
    return summaries


def _decode(bounds: np.ndarray, values: StoredValues) -> tuple[np.ndarray, Any]:
    """Decode bounds, given as (address, size) pairs, into a low and a high comparable value for each chunk.

    Also return whether each chunk's two bounds are well formed.
    """
    stored = _stored_bytes(*bounds.T)
    if (comparables := values.decode(stored)) is not None:
        return np.fromiter(comparables, object, len(stored)).reshape(-1, 2), True
    pairs = [values.decode(stored[first : first + 2]) for first in range(0, len(stored), 2)]
    flat = (comparable for pair in pairs for comparable in pair or (None, None))
    return np.fromiter(flat, object, len(stored)).reshape(-1, 2), [pair is not None for pair in pairs]


def _stored_bytes(starts: np.ndarray, sizes: np.ndarray) -> list[bytes]:
    """Copy the bytes at each address. If all have one size, as numbers do, they are copied in one step."""
    size = sizes.item(0)
    first = int(starts.min())
    if size == 0 or (sizes != size).any():
        return list(map(bytes, map(bytes_at, starts.tolist(), (starts + sizes).tolist())))
    memory = bytes_at(first, int(starts.max()) + size)
    return np.ndarray(len(memory) - size + 1, f"V{size}", memory, strides=1)[starts - first].tolist()
