"""Whole reads from remote stores ask for few ranges and only the needed bytes."""

import pickle
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.writers import write

ROWS, GROUPS, TAIL_BYTES = 200_000, 4, 512 << 10
TABLE = pa.table(
    {"id": np.arange(ROWS), **{name: np.random.default_rng(ord(name)).random(ROWS) for name in "abc"}}
)
OPTIONS = {"row_group_size": ROWS // GROUPS, "compression": "none", "use_dictionary": False}
DATA = write(TABLE, **OPTIONS)


def chunk_bytes(groups, columns):
    metadata = pq.read_metadata(pa.BufferReader(DATA))
    return sum(metadata.row_group(g).column(c).total_compressed_size for g in groups for c in columns)


def test_the_footer_is_one_range(server):
    with pv.ParquetFile(server.put("f", DATA), storage_options=server.options) as file:
        assert file.num_rows == ROWS
    assert server.spans == [(len(DATA) - TAIL_BYTES, len(DATA))]
    assert len(server.requests) == 1


def test_a_small_file_is_one_request(server):
    data = write(TABLE[:100])
    assert pv.read_table(server.put("f", data), storage_options=server.options).to_arrow() == TABLE[:100]
    assert [request.span for request in server.requests] == [(0, len(data))]


def test_each_small_file_of_a_list_is_one_request(server):
    files = [write(TABLE[start : start + 10]) for start in range(0, 50, 10)]
    urls = [server.put(f"f{number}", data) for number, data in enumerate(files)]
    table = pv.read_table(urls, storage_options=server.options)
    assert table.to_arrow() == TABLE[:50]
    assert len(server.requests) == table.stats.read_calls == 5
    assert table.stats.bytes_read == sum(map(len, files))


@pytest.mark.parametrize(("budget", "fetched"), [(30_000, 30_000), (3000, 3)])
def test_the_look_ups_of_a_list_share_a_budget_of_bytes(web, monkeypatch, budget, fetched):
    monkeypatch.setattr("parquet_vec.storage.remote.async_store._TAILS_OF_A_LIST", budget)
    dataset = pv.dataset([web.put(name, DATA) for name in "abc"])
    assert web.bytes_asked == fetched
    assert len(pickle.dumps(dataset)) < 10_000
    assert dataset.read(columns=["id"]).to_arrow() == pa.concat_tables([TABLE.select(["id"])] * 3)


def test_the_look_ups_of_a_long_list_overlap(web):
    together = threading.Barrier(50, timeout=20)

    class Files(dict):
        def get(self, path):
            together.wait()
            return data

    data = write(TABLE[:1])
    web.files = Files()
    assert pv.read_table([web.url(str(number)) for number in range(50)]).num_rows == 50


def test_the_footers_of_a_listed_directory_overlap(memory, monkeypatch):
    for number in range(20):
        memory.pipe(f"/set/{number:02}", write(TABLE[number : number + 1]))
    together = threading.Barrier(20, timeout=20)
    cat_file = memory.cat_file

    def wait_for_all(*given, **options):
        together.wait()
        return cat_file(*given, **options)

    monkeypatch.setattr(memory, "cat_file", wait_for_all)
    assert pv.read_table("/set", filesystem=memory).to_arrow() == TABLE[:20]


def test_a_list_may_mix_files_directories_and_globs(s3):
    for number, name in enumerate(["a.parquet", "b.parquet/part", "c/part", "d/part"]):
        s3.put(name, write(TABLE[number : number + 1]))
    urls = [s3.url(name) for name in ("a.parquet", "b.parquet", "c/", "d/p*")]
    assert pv.read_table(urls, storage_options=s3.options).to_arrow() == TABLE[:4]


def test_a_missing_file_of_a_list_is_named(server):
    urls = [server.put("f", write(TABLE[:1])), server.url("absent")]
    with pytest.raises(FileNotFoundError, match="absent"):
        pv.dataset(urls, storage_options=server.options)


def test_an_empty_object_is_no_parquet_file(server):
    with pytest.raises(pv.CorruptFileError) as caught:
        pv.read_table(server.put("f", b""), storage_options=server.options)
    assert "changed" not in str(caught.value)


def test_neighbouring_columns_are_one_range_in_each_row_group(server):
    table = pv.read_table(server.put("f", DATA), columns=["id", "a"], storage_options=server.options)
    assert table.to_arrow() == TABLE.select(["id", "a"])
    assert len(server.spans) == 1 + GROUPS
    assert server.bytes_asked <= TAIL_BYTES + chunk_bytes(range(GROUPS), [0, 1]) + 4096
    assert (table.stats.read_calls, table.stats.bytes_read) == (len(server.spans), server.bytes_asked)


def test_a_filter_fetches_only_its_row_group(server):
    url = server.put("f", DATA)
    table = pv.read_table(url, columns=["b"], filters=[("id", "==", 60_000)], storage_options=server.options)
    assert table["b"].to_pylist() == [TABLE["b"][60_000].as_py()]
    assert len(server.spans) <= 3
    assert server.bytes_asked <= TAIL_BYTES + chunk_bytes([1], [0, 2]) + 4096


def test_a_page_index_narrows_a_look_up_to_pages(web):
    url = web.put("f", write(TABLE, **OPTIONS, write_page_index=True, max_rows_per_page=1000))
    assert pv.read_table(url, filters=[("id", "==", 60_000)]).to_arrow() == TABLE[60_000:60_001]
    assert web.bytes_asked <= TAIL_BYTES + 4 * 2 * 8000


def test_the_bloom_filters_of_all_row_groups_are_fetched_together(web):
    ids = np.random.default_rng(0).permutation(200_000) * 2
    options = {"bloom_filter_options": {"id": {"ndv": 5000, "fpp": 1e-6}}, "row_group_size": 5000}
    url = web.put("f", write(pa.table({"id": ids}), **options))
    table = pv.read_table(url, filters=[("id", "in", [int(ids[-2]), 200_001])])
    assert (table["id"].to_pylist(), table.stats.row_groups_skipped) == ([ids[-2]], 39)
    assert len(web.spans) < 10


def test_batches_fetch_each_byte_once(web):
    batches = pv.iter_batches(web.put("f", DATA), batch_size=7000)
    assert pa.concat_tables(batch.to_arrow() for batch in batches) == TABLE
    assert web.bytes_asked <= len(DATA) + 4096
    assert len(web.spans) <= 1 + GROUPS


def test_a_partitioned_prefix_is_listed_once_and_each_small_file_fetched_once(s3):
    for key in range(3):
        s3.put(f"set/k={key}/f", write(pa.table({"x": [key]})))
    s3.put("set/_SUCCESS", b"")
    table = pv.read_table(s3.url("set"), storage_options=s3.options)
    assert table.to_pydict() == {"x": [0, 1, 2], "k": [0, 1, 2]}
    assert [request.method for request in s3.requests if request.path.endswith("/f")] == ["GET"] * 3


def test_a_pickled_split_reads_until_its_object_is_replaced(server):
    splits = pv.plan_splits(server.put("f", DATA), columns=["a"], storage_options=server.options)
    pickled = pickle.dumps(splits)
    tables = [pv.read_table(split).to_arrow() for split in pickle.loads(pickled)]
    assert pa.concat_tables(tables) == TABLE.select(["a"])
    assert "dummy-secret" not in repr(splits)
    server.put("f", write(TABLE.select(["id", "b", "a", "c"]), **OPTIONS))
    with pytest.raises(pv.CorruptFileError, match="changed"):
        pv.read_table(pickle.loads(pickled)[0])


@pytest.mark.parametrize("read", [lambda file: file.read(), lambda file: next(iter(file.iter_batches()))])
def test_an_object_replaced_after_its_footer_was_read_is_refused_in_any_filesystem(memory, read):
    memory.pipe("/f", DATA)
    file = pv.ParquetFile("/f", filesystem=memory)
    memory.pipe("/f", write(TABLE.take(np.arange(ROWS)[::-1]), **OPTIONS))
    with pytest.raises(pv.CorruptFileError, match="changed"):
        read(file)


def test_a_failed_range_fails_the_read(web):
    url = web.put("f", DATA)
    web.fault = lambda: 503 if len(web.spans) > 2 else None
    with pytest.raises(OSError, match="status 503"):
        pv.read_table(url, columns=["a"])


@pytest.mark.parametrize(
    "read", [pv.read_table, lambda *given, **options: list(pv.iter_batches(*given, **options))]
)
def test_a_filter_column_that_is_also_returned_is_fetched_once(web, read):
    read(web.put("f", DATA), columns=["a"], filters=[("a", "<", 0.02)])
    assert web.bytes_asked <= TAIL_BYTES + chunk_bytes(range(GROUPS), [1]) + 4096
