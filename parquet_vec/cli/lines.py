"""Batches as lines of CSV or JSON, made on several threads and printed in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from functools import partial

import numpy as np

from parquet_vec import pool
from parquet_vec.cli.cells import cells_of
from parquet_vec.cli.formats import Format
from parquet_vec.cli.output import write_bytes
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.compute.lines import CellColumn, join_lines
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.system.resources import usable_cpus
from parquet_vec.system.threads import Crew, Job
from parquet_vec.table import Table

_MOST_THREADS = 4  # Arrow holds the GIL while it prints numbers, so more would only wait


def write_rows(batches: Iterable[Table], format: Format) -> None:
    """Print a line for each row. If a file is damaged, the rows before the damage are printed."""
    threads = min(usable_cpus(), _MOST_THREADS)
    crew, jobs = Crew(threads), deque[Job[memoryview]]()

    def write_all_but(count: int) -> None:
        while len(jobs) > count:
            write_bytes(jobs.popleft().result())

    try:
        for batch in batches:
            jobs.append(crew.start(partial(_lines, batch, format)))
            write_all_but(threads)
        write_all_but(0)
    except ParquetError:
        write_all_but(0)
        raise
    finally:
        jobs.clear()
        crew.close()


def _lines(batch: Table, format: Format) -> memoryview:
    labels, ending = format.frame(batch.column_names)
    padded_labels = [np.frombuffer(label.encode() + bytes(PADDING), np.uint8) for label in labels]
    all_cells = [cells_of(vector, format) for vector in batch]
    columns, size = CellColumn.empty(len(all_cells)), len(ending) * batch.num_rows
    for column, label, cells in zip(columns, padded_labels, all_cells, strict=True):
        opening, closing = cells.quotes
        column[:] = (
            cells.text.ctypes.data, cells.starts.ctypes.data, cells.lengths.ctypes.data, cells.plain_end,
            label.ctypes.data, len(label) - PADDING,
            int.from_bytes(opening, "little"), len(opening), int.from_bytes(closing, "little"), len(closing),
        )  # fmt: skip
        size += int(cells.lengths.sum()) + (len(label) - PADDING + len(opening + closing)) * batch.num_rows
    target = pool.empty(size + PADDING)
    return target.data[: join_lines(columns, batch.num_rows, ending.encode(), target)]
