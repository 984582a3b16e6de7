"""Streams and tables at their edges: where a fault is blamed, what comes before it, and what is held."""

import io
import tracemalloc
from concurrent.futures import CancelledError

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.decode.leaf_scan import SpanQueue
from tests.fuzz.guards import guarded_memory
from tests.support import thresholds
from tests.support.builder import Chunk, column_file, leaf, list_of
from tests.support.encoders import length_prefixed, rle_run
from tests.support.pages import Page
from tests.support.thresholds import small_thresholds
from tests.support.writers import write


def batches_before_error(source, batch_size, **options):
    batches = []
    with pytest.raises(pv.ParquetError) as raised:
        batches.extend(pv.iter_batches(source, batch_size, **options))
    return len(batches), raised.value


@pytest.mark.parametrize("threads", [1, 3])
def test_a_source_whose_read_is_cancelled_does_not_pass_for_the_end(threads):
    class Cancelling(io.BytesIO):
        def read(self, *size):
            self._check()
            return super().read(*size)

        def readinto(self, target):
            self._check()
            return super().readinto(target)

        def _check(self):
            if 12 << 20 < self.tell() < 16 << 20:
                raise CancelledError

    file = Cancelling(write({"x": np.arange(3_000_000)}, use_dictionary=False, compression="none"))
    with pytest.raises(CancelledError):
        list(pv.iter_batches(file, threads=threads))


def test_the_header_of_another_kind_of_page_is_never_used():
    page = Page([1, 2, 3, 4], header={"dictionary_page_header": {"num_values": 4, "encoding": 9}})
    with pytest.raises(pv.CorruptFileError, match="page 0"):
        pv.read_table(column_file(leaf(), [page]))


@pytest.mark.parametrize(
    "damage", [{"header": {"compressed_page_size": lambda size: size - 2}}, {"inner": {"num_values": 60}}]
)
def test_an_error_names_the_damaged_page_and_not_a_later_one_that_it_upsets(damage):
    pages = [Page(range(50), crc=True, **(damage if number == 1 else {})) for number in range(4)]
    data = column_file(leaf(), Chunk(pages, "SNAPPY"))
    assert batches_before_error(data, 50)[1].page == 1
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(data)
    assert raised.value.page == 1


LIST = list_of("x", leaf("element"))
PAIRS = [Page([1, 2] * 50, definition=[2, 2] * 50, repetition=[0, 1] * 50)]
SMALL = pv.Limits(result_bytes=4 << 20)


def test_a_stream_gives_the_batches_before_a_chunk_that_passes_the_limit():
    levels = length_prefixed(rle_run(0, 1 << 30, 1))
    nulls = Page([None], levels=levels, inner={"num_values": 1 << 30})
    chunks = [[Page([1] * 50)]] * 3 + [Chunk([nulls] * 64, meta={"num_values": 1 << 36})]  # too many portions
    footer = {"row_groups": lambda groups: [*groups[:3], groups[3] | {"num_rows": 1 << 36}]}
    data = column_file(leaf("x", "INT32", "optional"), *chunks, footer=footer)
    count, error = batches_before_error(data, 50, limits=SMALL)
    assert (count, error.row_group) == (3, 3)


def test_a_page_that_passes_the_limit_is_named():
    large = Chunk([Page([b"a"] * 20, header={"uncompressed_page_size": 1 << 23})], "SNAPPY")
    data = column_file(leaf("x", "BYTE_ARRAY"), *[[Page([b"a"] * 20)]] * 3, large)
    count, error = batches_before_error(data, 20, limits=SMALL)
    assert (count, error.row_group, error.column) == (3, 3, "x")


def test_levels_that_contradict_each_other_name_their_file_and_row_group(tmp_path):
    damaged = [Page([1], definition=[1, 2], repetition=[0, 1])]
    (tmp_path / "a.parquet").write_bytes(column_file(LIST, PAIRS, PAIRS))
    (tmp_path / "b.parquet").write_bytes(column_file(LIST, PAIRS, damaged, PAIRS))
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(tmp_path)
    for error in raised.value, batches_before_error(tmp_path, 50)[1]:
        assert (error.file, error.row_group, error.column) == (str(tmp_path / "b.parquet"), 1, "x")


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
def test_queueing_many_waves_handles_each_span_a_few_times(monkeypatch):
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


def test_an_error_while_finding_the_unit_of_int96_names_the_file():
    nulls = Page([None], levels=length_prefixed(rle_run(0, 1 << 30, 1)), inner={"num_values": 1 << 30})
    chunk = Chunk([nulls], meta={"num_values": 1 << 30})
    data = column_file(leaf("x", "INT96", "optional"), chunk, row_group={"num_rows": 1 << 30})
    with pytest.raises(pv.LimitExceededError) as raised:
        list(pv.iter_batches(data, limits=SMALL))
    assert raised.value.file == "<buffer>"


@pytest.mark.parametrize("threads", [1, 3])
def test_the_unwanted_end_of_a_list_chunk_stays_unwanted_in_the_next_block(threads):
    rows = np.arange(6000)
    table = pa.table({"keep": rows % 400 < 50, "x": [[row] * 3 for row in rows]})
    data = write(table, row_group_size=400, max_rows_per_page=20, use_dictionary=False)
    with small_thresholds(), guarded_memory(0xFF, at_end=True):
        batches = pv.iter_batches(data, 50, filters=[("keep", "==", True)], threads=threads)
        found = [row for batch in batches for row in batch["x"].to_pylist()]
    assert found == table.filter(table["keep"])["x"].to_pylist()
