"""Copies of the rows of tables, which keep the GIL.

NumPy lets go of the GIL to copy more than 500 numbers, and to sort or `take` any. Beside a busy thread it
then waits 5 ms to get it back, so the steps that a stream repeats for each block use these functions.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from parquet_vec.kernels.compute.gather import copy_rows
from parquet_vec.kernels.runtime.rows import TABLE_DTYPE


def join_tables(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Return a new table with the rows of one or more others."""
    rows = bytearray().join([table.data for table in tables])
    return np.ndarray((sum(map(len, tables)), tables[0].shape[1]), TABLE_DTYPE, rows)


def copy_table(table: np.ndarray) -> np.ndarray:
    """Return a copy of a table."""
    return join_tables([table])


def take_rows(table: np.ndarray, rows: Sequence[int]) -> np.ndarray:
    """Return a new table with some rows of another."""
    taken = np.empty((len(rows), table.shape[1]), TABLE_DTYPE)
    copy_rows(table, array("q", rows), table.shape[1] * table.itemsize, False, taken)
    return taken


def put_rows(table: np.ndarray, rows: Sequence[int], new: np.ndarray) -> None:
    """Replace some rows of a table with those of another."""
    copy_rows(new, array("q", rows), table.shape[1] * table.itemsize, True, table)


def columns_of(table: np.ndarray, *columns: int) -> Iterator[tuple[int, ...]]:
    """Yield some columns of each row."""
    return zip(*[table[:, column].tolist() for column in columns], strict=True)


def rows_with(table: np.ndarray, column: int) -> list[int]:
    """Return the rows in which a column is not zero."""
    return [row for row, value in enumerate(table[:, column].tolist()) if value]
