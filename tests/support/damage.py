"""Damaged files that the tests of several subjects read."""

import numpy as np
import pyarrow as pa

import parquet_vec as pv
from tests.support.writers import write


def with_bad_checksum(row_group):
    table = pa.table({"a": np.arange(3000), "b": np.arange(3000)})
    options = {"use_dictionary": False, "compression": "none", "write_page_checksum": True}
    data = bytearray(write(table, row_group_size=1000, **options))
    data[pv.ParquetFile(bytes(data)).metadata.row_group(row_group).column(0).data_page_offset + 500] ^= 1
    return bytes(data)
