"""Whole files, handed to another library."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from bench.contenders.libraries import POLARS, PYARROW
from bench.contenders.whole import polars_entries, pyarrow_entries, read_ours, read_pyarrow
from bench.model import Entry, Role, ours


def to_pandas(path: Path, *, threads: int) -> list[Entry]:
    """To a pandas DataFrame."""
    return [
        ours(lambda: read_ours(path, threads).to_pandas()),
        Entry("pandas", partial(pd.read_parquet, path, use_threads=threads > 1)),
        Entry(PYARROW, lambda: read_pyarrow(path, threads, memory_map=True).to_pandas()),
    ]


def to_polars(path: Path, *, threads: int) -> list[Entry]:
    """To a Polars DataFrame."""
    return [
        ours(lambda: read_ours(path, threads).to_polars()),
        *polars_entries(lambda: pl.scan_parquet(path)),
    ]


def to_arrow(path: Path, *, threads: int) -> list[Entry]:
    """To a pyarrow Table."""
    return [ours(lambda: read_ours(path, threads).to_arrow()), *pyarrow_entries(path, threads)]


def to_pylist(path: Path, *, threads: int) -> list[Entry]:
    """To a list of dicts."""
    return [
        ours(lambda: read_ours(path, threads).to_pylist()),
        Entry(PYARROW, lambda: read_pyarrow(path, threads).to_pylist()),
        Entry(POLARS, lambda: pl.read_parquet(path).to_dicts(), role=Role.REFERENCE),
    ]


def to_numpy(path: Path, *, threads: int) -> list[Entry]:
    """Column "x" to one array: a 2-D one for a fixed-size list."""

    def from_pyarrow() -> np.ndarray:
        column = read_pyarrow(path, threads, memory_map=True)["x"]
        if not pa.types.is_fixed_size_list(column.type):
            return column.to_numpy()
        items = pa.chunked_array([chunk.flatten() for chunk in column.chunks])
        return items.to_numpy().reshape(len(column), -1)

    return [
        ours(lambda: read_ours(path, threads)["x"].to_numpy()),
        Entry(POLARS, lambda: pl.read_parquet(path)["x"].to_numpy()),
        Entry(PYARROW, from_pyarrow),
    ]
