"""`iter_batches` and `iter_rows`: the same values as `read_table`, in flat memory, for any consumer."""

import asyncio
import io
import os
import subprocess
import sys
import threading
import tracemalloc
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.read.columns.column_scan import ColumnScan
from tests.support.builder import column_file, leaf
from tests.support.compare import assert_same, joined
from tests.support.pages import Page
from tests.support.strategies import FLAT_TYPES, layouts, nested_types, tables
from tests.support.threads import live_threads
from tests.support.writers import write, write_row_groups

ROWS = 400_000
any_table = tables(st.sampled_from(FLAT_TYPES)) | tables(nested_types(), max_rows=80)
needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads Linux's /proc")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path, ids = tmp_path_factory.mktemp("batches") / "trips.parquet", pa.array(np.arange(ROWS))
    table = pa.table({"id": ids, "name": ids.cast(pa.string())})
    pq.write_table(table, path, row_group_size=ROWS // 40, compression="none", use_dictionary=False)
    return path


@settings(max_examples=150)
@given(any_table, layouts(), st.booleans(), st.sampled_from([7, 1, 8, 50, 64, 1000]), st.sampled_from([1, 3]))
def test_full_batches_of_any_size_over_any_layout_outlive_the_stream(
    table, layout, dictionary, size, threads
):
    data = write(table, use_dictionary=dictionary, **layout)
    batches = list(pv.iter_batches(data, batch_size=size, threads=threads))
    rows = table.num_rows
    assert [batch.num_rows for batch in batches] == [min(size, rows - row) for row in range(0, rows, size)]
    assert_same(joined(batches), table["x"].to_pylist())
    assert sum(batch["x"].null_count for batch in batches) == table["x"].null_count


@given(any_table, layouts())
def test_rows_are_dicts_of_the_same_values(table, layout):
    assert_same(list(pv.ParquetFile(write(table, **layout)).iter_rows()), table.to_pylist())


def test_rows_and_batches_take_the_read_options(path):
    options = {"columns": ["name"], "row_groups": [39, 0]}
    names = [str(row) for row in [*range(390_000, ROWS), *range(10_000)]]
    with pv.ParquetFile(path) as file:
        assert list(file.iter_rows(**options)) == [{"name": name} for name in names]
        assert joined(file.iter_batches(batch_size=7000, **options)) == names


@pytest.mark.parametrize("threads", [1, 3])
def test_columns_with_different_page_boundaries_stay_in_step(threads):
    ids = np.arange(50_000)
    table = pa.table({"id": ids, "flag": ids % 3 == 0, "text": [f"{row:040}" for row in ids]})
    data = write(table, data_page_size=5000, write_batch_size=33, row_group_size=17_001)
    batches = [batch.to_arrow() for batch in pv.iter_batches(data, batch_size=4099, threads=threads)]
    assert pa.concat_tables(batches).equals(table)


def test_batches_without_columns_still_count_rows(path):
    assert sum(batch.num_rows for batch in pv.iter_batches(path, columns=[])) == ROWS


@pytest.mark.parametrize("size", [0, -1])
def test_a_batch_has_at_least_one_row(path, size):
    with pytest.raises(ValueError, match="batch_size"):
        pv.iter_batches(path, batch_size=size)


@pytest.mark.parametrize("threads", [1, 3])
def test_progress_rises_from_zero_to_one_and_stats_add_up(path, threads):
    with pv.iter_batches(path, batch_size=ROWS // 8, threads=threads) as reader:
        assert (reader.schema.names, reader.progress) == (["id", "name"], 0.0)
        progress = [reader.progress for _ in reader]
        assert progress == sorted(progress)
        assert 0 < progress[0] < 0.5
        assert reader.progress == 1.0
    assert reader.stats.pages_decoded == 80
    assert reader.stats.bytes_read >= path.stat().st_size * 0.99


def test_a_short_last_batch_needs_no_block_of_its_own(monkeypatch):
    data = write({"id": np.arange(600_000)}, row_group_size=300_000, use_dictionary=False)
    take, block_rows = ColumnScan.take, []
    monkeypatch.setattr(ColumnScan, "take", lambda scan, rows: block_rows.append(rows) or take(scan, rows))
    assert [batch.num_rows for batch in pv.iter_batches(data, batch_size=8192)] == [8192] * 73 + [1984]
    assert block_rows == [600_000]


def test_reading_ahead_is_bounded(path):
    with pv.iter_batches(path, batch_size=1000, threads=2) as reader:
        next(reader)
    assert 0 < reader.stats.pages_decoded < 80


def descriptors_of(path):
    targets = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # the listing's own descriptor is gone by now
            targets.append(os.readlink(link))
    return targets.count(str(path))


def leave_by_break(path, threads):
    for _ in pv.iter_batches(path, batch_size=1000, threads=threads):
        break


def leave_by_with(path, threads):
    with pv.iter_batches(path, batch_size=1000, threads=threads) as reader:
        next(reader)
    return reader


@needs_proc
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("leave", [leave_by_break, leave_by_with])
def test_leaving_early_frees_files_and_threads_at_once(path, leave, threads):
    before, kept = live_threads(), []
    for _ in range(10):
        kept.append(leave(path, threads))
        assert descriptors_of(path) == 0
    assert live_threads() <= before


class Gated(io.BytesIO):
    """A file whose reads wait while its gate is shut."""

    def __init__(self, data):
        super().__init__(data)
        self.gate, self.waiting, self.timed_out = threading.Event(), threading.Event(), False
        self.gate.set()

    def read(self, size=-1):
        if not self.gate.is_set():
            self.waiting.set()
            self.timed_out |= not self.gate.wait(20)
            self.gate.set()
        return super().read(size)


async def count_rows(reader):
    return sum([batch.num_rows async for batch in reader])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("cancel", [False, True])
def test_async_iteration_leaves_the_event_loop_free_and_can_be_cancelled(path, cancel, threads):
    source = Gated(path.read_bytes())

    async def main():
        with pv.iter_batches(source, batch_size=5000, threads=threads) as reader:
            source.gate.clear()
            task = asyncio.create_task(count_rows(reader))
            assert await asyncio.to_thread(source.waiting.wait, 20)
            if cancel:
                task.cancel()
                await asyncio.sleep(0)
            source.gate.set()
            await asyncio.wait([task])
        return task

    task = asyncio.run(main())
    assert not source.timed_out
    assert task.cancelled() if cancel else task.result() == ROWS


DAMAGED_LATER = column_file(leaf("id"), [Page([1, 2])], [Page([3, 4])], [Page([5, 6], header={"crc": 1})])


def test_an_error_reaches_an_async_loop():
    with pytest.raises(pv.CorruptFileError, match="row group 2"):
        asyncio.run(count_rows(pv.iter_batches(DAMAGED_LATER, batch_size=2)))


@pytest.mark.parametrize("threads", [1, 3])
def test_the_batches_before_a_damaged_page_are_delivered(threads):
    reader = pv.iter_batches(DAMAGED_LATER, batch_size=2, threads=threads)
    assert joined([next(reader), next(reader)]) == [1, 2, 3, 4]
    with pytest.raises(pv.CorruptFileError, match="row group 2"):
        next(reader)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_batches_before_damage_in_a_filters_column_are_delivered(threads):
    rows = 100_000  # enough to start threads
    sound, damaged = (Page(range(rows), body=bytes(4 * rows), header=crc) for crc in ({}, {"crc": 1}))
    data = column_file(leaf("id"), *[[sound]] * 7, [damaged], [sound])
    reader = pv.iter_batches(data, batch_size=2 * rows, threads=threads, filters=[("id", "==", 0)])
    assert [next(reader).num_rows for _ in range(3)] == [2 * rows] * 3
    with pytest.raises(pv.CorruptFileError, match="row group 7"):
        next(reader)


def test_a_filter_reads_few_row_groups_ahead_if_their_rows_are_large():
    table = {"text": [bytes([row % 251]) * 10_000 for row in range(4000)]}
    data = write(table, row_group_size=20, compression="none", use_dictionary=False, write_statistics=False)
    with pv.iter_batches(data, batch_size=20, threads=1, filters=[("text", "!=", b"x")]) as reader:
        assert next(reader)["text"].to_pylist() == table["text"][:20]
        assert reader.stats.bytes_read < len(data) / 3


def test_a_block_follows_the_items_of_its_lists_not_their_stored_size():
    def zeros(length):
        return {"x": pa.ListArray.from_arrays(np.arange(11) * length, np.zeros(10 * length, np.int64))}

    data = write_row_groups([zeros(20), *[zeros(50_000)] * 30])
    batches = pv.iter_batches(data, batch_size=10, limits=pv.Limits(result_bytes=64 << 20))
    assert [batch["x"].items.size for batch in batches] == [200, *[500_000] * 30]


def duckdb_ids(reader):
    with duckdb.connect() as connection:
        return connection.sql("SELECT id FROM reader").fetchnumpy()["id"]


CONSUMERS = {
    "pyarrow": (lambda reader: pa.table(reader)["id"].to_numpy(), pa.ArrowException),
    "polars": (lambda reader: pl.DataFrame(reader)["id"].to_numpy(), pl.exceptions.ComputeError),
    "duckdb": (duckdb_ids, duckdb.Error),
}


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_the_arrow_stream_feeds_other_engines(path, consumer):
    consume, _ = CONSUMERS[consumer]
    assert np.array_equal(consume(pv.iter_batches(path, batch_size=30_000)), np.arange(ROWS))


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_an_error_in_mid_stream_reaches_the_consumer_with_its_message(consumer):
    consume, error = CONSUMERS[consumer]
    with pytest.raises(error, match="row group 2"):
        consume(pv.iter_batches(DAMAGED_LATER, batch_size=2))


def test_the_arrow_stream_is_lazy_and_exporting_it_consumes_nothing(path):
    with pv.iter_batches(path, batch_size=1000, threads=1) as reader:
        reader.__arrow_c_stream__()
        stream = pa.RecordBatchReader.from_stream(reader)
        assert (stream.schema.names, reader.stats.pages_decoded) == (["id", "name"], 0)
        assert stream.read_next_batch()["id"].to_pylist() == list(range(1000))
        assert reader.progress < 0.1


def one_row_group(path, megabytes):
    """A file of three columns and 36 bytes a row."""
    rows = megabytes * 10**6 // 36
    ids = pa.array(np.arange(rows) + 10**15)
    table = pa.table({"id": ids, "fare": np.arange(rows) / 2, "name": ids.cast(pa.string())})
    pq.write_table(table, path, row_group_size=rows, compression="none", use_dictionary=False)
    return path


@pytest.mark.parametrize("threads", [1, 2])
def test_memory_follows_the_batch_and_not_the_row_group(tmp_path, threads):
    def peak(path):
        tracemalloc.start()
        try:
            for _ in pv.iter_batches(path, batch_size=8192, threads=threads):
                pass
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small, large = one_row_group(tmp_path / "small", 5), one_row_group(tmp_path / "large", 80)
    list(pv.iter_batches(small, batch_size=8192, threads=threads))  # loads the kernels
    assert peak(large) < peak(small) + 32 * 10**6


PEAK_KILOBYTES = """
import re, sys, parquet_vec
for batch in parquet_vec.iter_batches(sys.argv[1]): pass
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@needs_proc
def test_a_row_group_of_500_megabytes_streams_within_32_of_a_small_one(tmp_path):
    def peak(path):
        return 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_KILOBYTES, path]))

    small, large = one_row_group(tmp_path / "small", 5), one_row_group(tmp_path / "large", 500)
    peak(small)  # compiling takes memory too
    assert peak(large) < peak(small) + 32 * 10**6
