"""Streams `rows` that do not ascend. One window of them at a time is read in file order, and rearranged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from parquet_vec.decode.workers import Workers
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.random.numbered_rows import NumberedRows, find_matches
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.read.stream.blocks import Block
from parquet_vec.vectors.operations.picking import Picks
from parquet_vec.vectors.operations.runs import Runs

_WINDOW_BYTES = 64 << 20
_BYTES_OF_POSITION = 64  # Sorting a row's ordinal and finding that row again take about this much memory.


def reordered_blocks(
    plan: Plan, result_columns: Sequence[ResultColumn], workers: Workers, batch_size: int
) -> Iterator[Block]:
    """Yield a block for each batch, in the order of the plan's `rows` option.

    Memory follows the window, and a page is decoded once for each window that wants a row of it.
    """
    rows = NumberedRows(plan, find_matches(plan, workers))
    reader = WindowReader(rows, result_columns)
    order: Any = rows.order_asked
    done = 0
    for window, picks in picks_in_order(reader, order, batch_size, _WINDOW_BYTES, workers, is_whole=True):
        done += picks.runs.rows
        yield Block(reader.copy_of(window, picks.runs).columns, picks.runs.rows, done / len(order))
        del window


def picks_in_order(
    reader: WindowReader,
    order: np.ndarray,
    batch_size: int,
    window_bytes: int,
    workers: Workers,
    is_whole: bool = False,
) -> Iterator[tuple[Window, Picks]]:
    """Yield a window, and what to pick from it, for each batch of the rows whose ordinals are in `order`.

    `is_whole` says that no other read shares the reader, so none needs the same dictionary codes.
    """
    done = 0
    while done < len(order):
        # A window takes as many of the next rows as fit, in whole batches unless it is the last.
        ahead = order[done : done + max(window_bytes // _BYTES_OF_POSITION, batch_size)]
        sizes = (reader.row_bytes[reader.rows.row_group_of(ahead)] + _BYTES_OF_POSITION).cumsum()
        rows = int(sizes.searchsorted(window_bytes, "right"))
        if done + rows < len(order):
            rows = max(rows - rows % batch_size, min(batch_size, len(ahead)))
        wanted, positions = np.unique(ahead[:rows], return_inverse=True)
        window = reader.read(wanted, wanted + 1, workers, is_only=is_whole and rows == len(order))
        for start in range(0, rows, batch_size):
            batch = positions[start : start + batch_size]
            done += len(batch)
            yield window, Picks(Runs(batch, np.arange(len(batch) + 1)))
        del window  # It is freed before another one is decoded.
