"""The rows of the summary, and what each aims for."""

from typing import NamedTuple


class Target(NamedTuple):
    """A row's title, and the ratios that it aims for, if any."""

    title: str
    mean: float | None = None
    worst: float | None = None
    gil: float | None = None
    """The share of a read for which it may hold the GIL."""


GIL_EXEMPT = "small/2000-row-file*"
"""A read of a fraction of a millisecond is all set-up, and keeps no other thread waiting."""

TARGETS = {
    "snappy": Target("Snappy, at pyarrow's and DuckDB's defaults", 2.3, 1.6, gil=0.03),
    "new-process": Target("The same, as the first large read of a new process", 2, 1.3),
    "zstd": Target("Zstandard, at Polars' defaults", 1.5, 1.1, gil=0.03),
    "busy": Target("Beside a busy Python thread, against pyarrow", 1.5, 0.9),
    "hand-offs": Target(
        "Times that a whole read takes the GIL back, against a quarter of the file", 0.8, 0.67
    ),
    "job-large": Target("A whole process, with its imports, that reads a file of 500 MB", 2, 2),
    "job-tables": Target("The same, on the default-written tables", 1.2, 0.85),
    "job-small": Target("The same, on a 2,000-row file", 0.8, 0.8),
    "job-pandas": Target("The same, with `read_parquet`, against `pandas.read_parquet`", 1.2, 0.9),
    "swap-pyarrow": Target("`parquet_vec.pyarrow`, against `pyarrow.parquet.read_table`", 2, 0.95),
    "swap-pandas": Target("`read_parquet`, against `pandas.read_parquet`", 1.7, 0.95),
    "small": Target("Small, wide and finely divided files", 2, 0.8, gil=0.25),
    "selective": Target("Lookups, filters, random rows, 2 of 3,000 columns", 2, 1.2),
    "one-dictionary": Target("One dictionary for a column", 3, 2),
    "uncompressed": Target("Uncompressed flat columns"),
    "nested": Target("Lists, embeddings, structs and maps", 2, 1.5),
    "everyday": Target("Batches of 8,192, to pandas, to Polars", 1.5, 1),
    "tpch": Target("TPC-H loops, against pyarrow's feed", 2, 1.5),
    "visitors": Target("A loop that follows each visitor through URLs, against Polars and DuckDB", 2, 2),
    "loops": Target("A loop over a vector, against the same loop over arrays", 1, 0.95),
    "loop-calls": Target("Passing a batch to a loop, against passing its arrays"),
    "default-batches": Target("A default stream, against our own whole read", 0.9, 0.9),
    "s3-requests": Target("Requests for one partition, or the first rows, of 300 files on S3", 1, 1),
    "store-large": Target("One large file on S3 or HTTP", 1.2, 1.2),
    "store-small": Target("A list of 300 small files on S3 or HTTP, against pyarrow", 1.5, 1.5),
    "store-small-all": Target("The same, against the fastest rival"),
    "store-delayed": Target("One large file, or 300 small ones, with 30 ms added to each request", 1, 1),
    "partitions": Target("One partition, or the first rows, of 2,000 local files", 1, 1),
    "used-dataset": Target("The same, on a dataset that has been used", 2, 2),
    "lake-library": Target("A Delta Lake or Iceberg table to Arrow, against its own library", 2, 2),
    "lake-polars": Target("The same tables, against Polars' `scan_delta` and `scan_iceberg`", 1.5, 1.5),
    "scan-polars": Target("Filtered aggregates through `scan_polars`, against Polars' own scan"),
    "variant": Target("One path of a VARIANT, against DuckDB", 1, 1),
    "encrypted": Target("Encrypted files, against pyarrow", 1, 1),
    "epochs": Target("A shuffled epoch, against pyarrow's `take`", 2, 2),
    "epochs-datasets": Target("A shuffled epoch, against Hugging Face `datasets`", 2, 2),
    "shuffle-cost": Target("A shuffled epoch, against our own stream in file order", 0.6, 0.6),
    "packing-datasets": Target("Mixed and packed tokens, against Hugging Face `datasets`", 5, 5),
    "packing-cost": Target("Mixed and packed tokens, against our own plain loader", 0.7, 0.7),
    "other-files": Target("Other compressed files, and a slow store"),
    "other-results": Target("Other batch sizes, Arrow, NumPy and Python rows"),
    "modes": Target("Merging dictionaries, against rehashing"),
    "checks": Target("Our checks on, against one of them off"),
    "cat": Target("A whole process that prints CSV or JSON Lines, against Polars", 0.5, 0.5),
    "memory": Target("Growth of a stream's peak memory"),
    "file": Target("Your files"),
}
