"""One shuffled epoch. Each contender opens the file anew, and has a buffer of the same size."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.contenders.libraries import PYARROW, library, pv
from bench.contenders.streams import PYARROW_SETTINGS, stream_ours, stream_pyarrow
from bench.model import Entry, ours

_ROWS_PER_READ = 8192


def _shuffled_pyarrow(
    path: Path, threads: int, size: int, rows_held: int, takes_batches: bool, **options: Any
) -> Iterator[pa.RecordBatch]:
    """Fills a buffer, and takes its rows in a random order: all at once, or a batch at a time."""
    rng, held = np.random.default_rng(0), []

    def emptied() -> Iterator[pa.RecordBatch]:
        buffer = pa.concat_batches(held)
        held.clear()
        order, starts = rng.permutation(len(buffer)), range(0, len(buffer), size)
        if takes_batches:
            return (buffer.take(order[start : start + size]) for start in starts)
        shuffled = buffer.take(order)
        return (shuffled.slice(start, size) for start in starts)

    for batch in stream_pyarrow(path, threads, _ROWS_PER_READ, **options):
        held.append(batch)
        if len(held) * _ROWS_PER_READ >= rows_held:
            yield from emptied()
    if held:
        yield from emptied()


def offline_datasets() -> Any:
    """Hugging Face `datasets`, set up for local files."""
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")  # or it would report each load to the hub
    library("datasets").config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0  # by default, five seconds after each epoch
    return library("datasets")


def _shuffled_datasets(path: Path, size: int, rows_held: int, shards: int) -> Iterator[dict[str, np.ndarray]]:
    rows = offline_datasets().IterableDataset.from_parquet(str(path))
    rows = rows.shuffle(seed=0, buffer_size=rows_held, max_buffer_input_shards=shards)
    return rows.with_format("numpy").iter(size)


def _by_id(batches: list[Any], schema: pa.Schema) -> pa.Table:
    """The rows in file order. `datasets` gives every float 32 bits, and NaN for a null, so all get those."""
    schema = pa.schema([f.with_type(pa.float32()) if f.type == pa.float64() else f for f in schema])
    tables = [_from_numpy(batch, schema) if isinstance(batch, dict) else pa.table(batch) for batch in batches]
    table = pa.concat_tables(tables).combine_chunks().cast(schema)
    return table.take(pc.sort_indices(table["id"]))


def _from_numpy(batch: dict[str, np.ndarray], schema: pa.Schema) -> pa.Table:
    arrays = [batch[field.name] for field in schema]
    arrays = [list(array) if array.ndim > 1 else array for array in arrays]
    return pa.table([pa.array(array, from_pandas=True) for array in arrays], schema.names).cast(schema)


def buffer_rows(path: Path, buffer_bytes: int) -> int:
    """The number of a file's rows that fill a buffer."""
    sample = next(pq.ParquetFile(path).iter_batches(_ROWS_PER_READ))
    return buffer_bytes * len(sample) // sample.nbytes


def _entries(
    path: Path, threads: int, size: int, buffer_bytes: int, rivals: list[tuple[Any, ...]]
) -> list[Entry]:
    shared = {"streams": True, "arrange": partial(_by_id, schema=pq.read_schema(path))}
    own = ours(lambda: pv().Loader(path, size, threads=threads, buffer_bytes=buffer_bytes), **shared)
    return [own, *(Entry(*rival, **shared) for rival in rivals)]


def against_pyarrow(path: Path, *, threads: int, size: int, buffer_bytes: int) -> list[Entry]:
    """Against a loop that shuffles a buffer with `take`."""
    loop = partial(_shuffled_pyarrow, path, threads, size, buffer_rows(path, buffer_bytes))
    rivals = [
        (PYARROW, partial(loop, takes_batches, **options), f"{setting}, take of {taken}")
        for setting, options in PYARROW_SETTINGS.items()
        for taken, takes_batches in [("the buffer", False), ("each batch", True)]
    ]
    return _entries(path, threads, size, buffer_bytes, rivals)


def against_datasets(path: Path, *, threads: int, size: int, buffer_bytes: int) -> list[Entry]:
    """Against Hugging Face `datasets` in streaming mode, batched and in NumPy's format."""
    rival = partial(_shuffled_datasets, path, size, buffer_rows(path, buffer_bytes))
    rivals = [("datasets", partial(rival, shards), f"max_buffer_input_shards={shards}") for shards in (1, 10)]
    return _entries(path, threads, size, buffer_bytes, rivals)


def against_stream(path: Path, *, threads: int, size: int, buffer_bytes: int) -> list[Entry]:
    """Against our own batches in file order."""
    rival = partial(stream_ours, path, threads, batch_size=size)
    return _entries(path, threads, size, buffer_bytes, [("iter_batches", rival)])
