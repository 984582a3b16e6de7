"""A loader asks a remote store for each page about once."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.writers import write

ROWS = 12_000
VALUES = np.random.default_rng(0).random(ROWS * 256, np.float32)
TABLE = pa.table({"id": np.arange(ROWS), "x": pa.FixedSizeListArray.from_arrays(VALUES, 256)})


@pytest.mark.parametrize("has_index", [False, True])
def test_an_epoch_fetches_little_more_than_the_file(web, has_index):
    options = {"use_dictionary": False, "data_page_size": 100_000, "write_page_index": has_index}
    data = write(TABLE, **options, data_page_version="2.0", row_group_size=ROWS // 2)
    batches = list(pv.Loader(web.put("f", data), 500, buffer_bytes=8 << 20))
    assert web.bytes_asked < 1.3 * len(data)
    assert batches == list(pv.Loader(data, 500, buffer_bytes=8 << 20))
    assert pa.concat_tables(batch.to_arrow() for batch in batches).sort_by("id") == TABLE
