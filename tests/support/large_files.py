"""A file that is large enough for threads."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LARGE_ROWS = 600_000


def write_large(path, first=0):
    """Write a file on which a read uses threads, and return its table. `first` does not change its size."""
    numbers = np.arange(first, first + LARGE_ROWS)
    table = pa.table(
        {"n": numbers, "word": pa.array(["a", None, "more than twelve bytes"]).take(numbers % 3)}
    )
    pq.write_table(table, path, row_group_size=LARGE_ROWS // 12, compression="none", use_dictionary=["word"])
    return table
