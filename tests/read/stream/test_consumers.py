"""A stream serves consumers that wait together, and frees what it holds when one stops or fails."""

import asyncio
import gc
import os
import time

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.errors import repeatable
from tests.support.damage import with_bad_checksum
from tests.support.directories import make
from tests.support.threads import live_threads
from tests.support.writers import write


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs a list of open descriptors")
@pytest.mark.parametrize("filters", [None, [("a", "!=", 5)]])
def test_a_failed_stream_closes_its_file_without_the_collector(tmp_path, filters):
    (path := tmp_path / "f").write_bytes(with_bad_checksum(0))
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    gc.disable()
    try:
        for _ in range(5):
            try:
                list(pv.iter_batches(path, filters=filters))
            except pv.CorruptFileError:
                continue
            pytest.fail("the damage went unnoticed")
        assert len(os.listdir("/proc/self/fd")) == before
    finally:
        gc.enable()


def test_concurrent_waits_get_different_batches():
    async def three():
        reader = pv.iter_batches(write(pa.table({"x": [0, 1, 2]})), 1)
        return await asyncio.gather(anext(reader), anext(reader), anext(reader))

    assert sorted(batch["x"][0] for batch in asyncio.run(three())) == [0, 1, 2]


def test_a_consumer_that_stops_early_frees_the_streams_threads(tmp_path):
    path = (
        make(tmp_path, {"f": {"x": np.arange(2_000_000), "y": np.arange(2_000_000)}}, use_dictionary=False)
        / "f"
    )
    before = live_threads()
    consumer = pa.RecordBatchReader.from_stream(pv.iter_batches(path, threads=2))
    consumer.read_next_batch()
    started = live_threads() - before
    assert started
    consumer.close()
    for _ in range(3000):
        if not started & live_threads():
            break
        time.sleep(0.01)
    assert not started & live_threads()


def test_a_kept_error_has_no_traceback_though_dask_makes_copies_keep_theirs():
    pytest.importorskip("tblib.pickling_support").install(pv.CorruptFileError)
    try:
        raise pv.CorruptFileError("damaged") from KeyError()
    except pv.CorruptFileError as error:
        again = repeatable(error)()
    assert (str(again), again.__traceback__, again.__cause__) == ("damaged", None, None)
