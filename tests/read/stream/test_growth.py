"""The memory and work of a stream grow no faster than its rows."""

import tracemalloc

import fsspec
import numpy as np
import pyarrow as pa

import parquet_vec as pv
from parquet_vec.decode.leaf_scan import SpanQueue
from tests.support import thresholds
from tests.support.writers import write


def test_a_filtered_remote_stream_does_not_hold_the_whole_file():
    rows, url = np.arange(100 << 17), "memory://needles.parquet"
    table = {"key": (rows % (1 << 17)).astype(np.int32), "x": rows}
    data = write(table, row_group_size=1 << 17, compression="none", use_dictionary=False)
    fsspec.filesystem("memory").pipe(url, data)
    pv.read_table(url, filters=[("key", "==", 5)], row_groups=[0])
    tracemalloc.start()
    try:
        assert sum(map(len, pv.iter_batches(url, filters=[("key", "==", 5)], threads=1))) == 100
        assert tracemalloc.get_traced_memory()[1] < len(data) / 2
    finally:
        tracemalloc.stop()
        fsspec.filesystem("memory").rm(url)


@thresholds.FILTER_BATCH_BYTES.lowered_to(1)
def test_queueing_many_row_groups_one_by_one_handles_each_span_a_few_times(monkeypatch):
    handled, start = [], SpanQueue._start
    monkeypatch.setattr(
        SpanQueue, "_start", lambda self, spans: handled.append(len(spans)) or start(self, spans)
    )
    assert sum(map(len, pv.iter_batches(write({"x": range(200)}, row_group_size=1)))) == 200
    assert sum(handled) < 4 * 200


def test_long_lists_that_lie_together_are_not_copied_again_and_again():
    def allocated(items):
        offsets = np.minimum(np.arange((1 << 20) + 1) * (items // 1000), items).astype(np.int32)
        data = write(
            {"x": pa.ListArray.from_arrays(offsets, np.zeros(items, np.int64))}, use_dictionary=False
        )
        reader = pv.iter_batches(data, threads=1)
        assert sum(map(len, reader)) == 1 << 20
        return reader.stats.bytes_allocated

    assert allocated(8_000_000) < 5 * allocated(2_000_000)
