"""Mixing two sources of documents and packing them. Each contender gives the same number of tokens."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.contenders.epochs import buffer_rows, offline_datasets
from bench.contenders.libraries import pv
from bench.model import Entry, ours

_LENGTH = 2048
_WEIGHTS = [0.7, 0.3]


def _packed(documents: pa.Table) -> pa.Table:
    """Packs some documents with array operations. Like the usual recipe, it drops the tokens left over."""
    lists = documents["tokens"].combine_chunks()
    tokens = lists.flatten()
    lengths = pc.list_value_length(lists).to_numpy()
    starts = lengths.cumsum(dtype=np.int32) - lengths
    positions = pa.array(np.arange(len(tokens), dtype=np.int32) - np.repeat(starts, lengths))
    kept = len(tokens) - len(tokens) % _LENGTH
    columns = [pa.FixedSizeListArray.from_arrays(values[:kept], _LENGTH) for values in (tokens, positions)]
    return pa.table(columns, ["tokens", "positions"])


def _mixed_by_datasets(paths: list[Path], size: int, rows: int, batches: int) -> Iterator[Any]:
    datasets = offline_datasets()
    row = datasets.List(datasets.Value("int32"), length=_LENGTH)
    features = datasets.Features({"tokens": row, "positions": row})
    sources = []
    for path in paths:
        documents = datasets.IterableDataset.from_parquet(str(path), columns=["tokens"])
        documents = documents.shuffle(seed=0, buffer_size=rows // len(paths)).with_format("arrow")
        sources.append(documents.map(_packed, batched=True, features=features).repeat(None))
    mixed = datasets.interleave_datasets(sources, probabilities=_WEIGHTS, seed=0)
    return islice(mixed.with_format("numpy").iter(size), batches)


def _full_batches(batches: list[Any], size: int) -> pa.Table:
    """The contenders draw different tokens, so only their number is compared."""
    columns = (batch["tokens"] for batch in batches)
    tokens = sum(column.size if isinstance(column, np.ndarray) else column.items.size for column in columns)
    return pa.table({"batches": [tokens // (size * _LENGTH)]})


def _token_count(paths: list[Path]) -> int:
    footers = map(pq.read_metadata, paths)
    chunks = (footer.row_group(n).column(1) for footer in footers for n in range(footer.num_row_groups))
    return sum(chunk.num_values for chunk in chunks)


def _mixed_by_us(paths: list[Path], size: int, batches: int, **options: int) -> Iterator[Any]:
    loader = pv().Loader(paths, size, weights=_WEIGHTS, pack=pv().Pack("tokens", _LENGTH), **options)
    return islice(loader, batches)


def _plain_epochs(paths: list[Path], size: int, epochs: int, **options: int) -> Iterator[Any]:
    loader = pv().Loader(paths, size, columns=["tokens"], **options)
    for epoch in range(epochs):
        loader.set_epoch(epoch)
        yield from loader


def _entries(own: Any, name: str, rival: Any, size: int) -> list[Entry]:
    shared = {"streams": True, "arrange": partial(_full_batches, size=size)}
    return [ours(own, **shared), Entry(name, rival, **shared)]


def against_datasets(*paths: Path, threads: int, size: int, buffer_bytes: int) -> list[Entry]:
    """Against `shuffle`, a batched `map` and `interleave_datasets` of Hugging Face `datasets`, streaming."""
    files = list(paths)
    batches = _token_count(files) // (size * _LENGTH)
    own = partial(_mixed_by_us, files, size, batches, threads=threads, buffer_bytes=buffer_bytes)
    rival = partial(_mixed_by_datasets, files, size, buffer_rows(files[0], buffer_bytes), batches)
    return _entries(own, "datasets", rival, size)


def against_plain_loader(
    *paths: Path, threads: int, size: int, buffer_bytes: int, epochs: int
) -> list[Entry]:
    """Against some epochs of our loader over both files, with about as many tokens in a batch."""
    files = list(paths)
    options = {"threads": threads, "buffer_bytes": buffer_bytes}
    tokens = _token_count(files)
    documents = sum(pq.read_metadata(path).num_rows for path in files)
    own = partial(_mixed_by_us, files, size, epochs * tokens // (size * _LENGTH), **options)
    rival = partial(_plain_epochs, files, size * _LENGTH * documents // tokens, epochs, **options)
    return _entries(own, "Loader", rival, size)
