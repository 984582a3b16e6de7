"""Directories of files, and the ways to read them."""

import pyarrow as pa
import pyarrow.parquet as pq

import parquet_vec as pv


def make(root, files, **options):
    """Write each table or dict of columns at its relative path. Bytes are written as they are."""
    for name, columns in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(columns, bytes):
            (root / name).write_bytes(columns)
        else:
            pq.write_table(pa.table(columns), root / name, **options)
    return root


def by_table(source, **options):
    return pv.read_table(source, **options).to_pylist()


def by_batches(source, **options):
    return [row for batch in pv.iter_batches(source, batch_size=3, **options) for row in batch.to_pylist()]


def by_splits(source, **options):
    return [row for split in pv.plan_splits(source, **options) for row in pv.read_table(split).to_pylist()]


def by_dataset(source, filters=None, **options):
    """With all the directories listed, and with footers that an earlier read has left."""
    dataset = pv.dataset(source, **options)
    dataset.count_rows(filters)
    return dataset.read(filters=filters).to_pylist()


def by_head(source, **options):
    return pv.dataset(source, **options).head(1000).to_pylist()
