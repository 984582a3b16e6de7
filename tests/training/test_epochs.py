"""Every row once, on every rank's equal number of batches, whatever the files and options."""

import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support import thresholds
from tests.support.builder import Chunk, column_file, leaf, list_of
from tests.support.encryption import KEY, with_key
from tests.support.pages import Page
from tests.support.processes import run_python
from tests.support.threads import live_threads
from tests.support.training import ids_of, small_pages
from tests.support.writers import write, write_duckdb, write_polars

ROWS = 6000


@cache
def everything():
    rows = range(ROWS)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "flag": [None if n % 11 == 0 else n % 3 == 0 for n in rows],
            "small": pa.array([n % 100 for n in rows], pa.int8()),
            "note": [None if n % 7 == 0 else f"note {n} " * (n % 4) for n in rows],
            "city": [f"a city with a long name, {n % 5}" for n in rows],
            "image": [n.to_bytes(2) * (100 + n % 90) for n in rows],
            "tokens": [None if n % 13 == 0 else list(range(n, n + n % 30)) for n in rows],
            "words": [[None, f"the word of row {n}"][: n % 3] for n in rows],
            "nested": [None if n % 5 == 0 else {"a": n, "b": [[n] * (n % 3), None]} for n in rows],
            "price": pa.array(rows).cast(pa.decimal128(30, 2)),
        }
    )


WRITERS = {
    "v2": lambda table: small_pages(table, data_page_version="2.0"),
    "v1": lambda table: small_pages(table, data_page_version="1.0", row_group_size=2500),
    "v1 with an index": lambda table: small_pages(table, data_page_version="1.0", write_page_index=True),
    "small row groups": lambda table: write(table, row_group_size=70),
    "polars": lambda table: write_polars(table, data_page_size=4096),
    "duckdb": write_duckdb,
}


@pytest.mark.parametrize("filters", [None, [("small", "<", 40), ("id", ">", 700)]])
@pytest.mark.parametrize("writer", WRITERS)
def test_ranks_get_each_row_once_with_all_its_values(writer, filters):
    data, ids = WRITERS[writer](everything()), []
    expected = pq.read_table(pa.BufferReader(data))
    for rank in range(2):
        for batch in pv.Loader(data, 500, rank=rank, world_size=2, buffer_bytes=1 << 20, filters=filters):
            ids += batch["id"].to_pylist()
            assert batch.to_arrow() == expected.take(batch["id"].to_numpy())
    assert sorted(ids) == [n for n in range(ROWS) if not filters or (n % 100 < 40 and n > 700)]


@settings(max_examples=60)
@example(9, 4, 2, False, True, 100)
@example(5, 1, 2, True, True, 100)
@given(
    st.integers(1, 200),
    st.integers(1, 20),
    st.integers(1, 5),
    st.booleans(),
    st.booleans(),
    st.integers(1, 3000),
)
def test_every_rank_has_len_batches(rows, size, ranks, drop_last, shuffle, buffer_bytes):
    rows = max(rows if size > 1 or drop_last else rows - rows % ranks, ranks)
    data = write({"id": np.arange(rows)}, row_group_size=64)
    options = {"drop_last": drop_last, "shuffle": shuffle, "buffer_bytes": buffer_bytes}
    loaders = [pv.Loader(data, size, rank=rank, world_size=ranks, **options) for rank in range(ranks)]
    epochs = list(map(ids_of, loaders))
    assert len({*map(len, loaders), *map(len, epochs)}) == 1
    ids = [n for epoch in epochs for batch in epoch for n in batch]
    assert len(set(ids)) == len(ids) == rows - (rows % (size * ranks) if drop_last else 0)
    assert shuffle or ids == sorted(ids)
    for epoch in epochs:
        assert all(len(batch) == size for batch in (epoch if drop_last else epoch[:-2]))
        assert all(1 <= len(batch) <= size for batch in epoch)


def test_fewer_rows_than_ranks_raises():
    data = write({"id": [1, 2, 3]})
    with pytest.raises(ValueError, match="3 rows, too few for a world_size of 4"):
        pv.Loader(data, 2, world_size=4)
    for use in (len, iter):
        with pytest.raises(ValueError, match="0 rows"):
            use(pv.Loader(data, 2, filters=[("id", ">", 5)]))


def test_rows_that_would_leave_a_rank_an_empty_batch_raise_on_every_rank():
    for rank in range(3):
        with pytest.raises(ValueError, match="drop_last=True, which leaves out 2"):
            pv.Loader(write({"id": range(5)}), 1, rank=rank, world_size=3)


@pytest.mark.parametrize(
    "wrong", [{"rank": 1}, {"rank": -1}, {"world_size": 0}, {"buffer_bytes": 0}, {"rows": [1, 1]}]
)
def test_wrong_arguments_raise_at_once(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        pv.Loader(write({"id": [1, 2, 3]}), 2, **wrong)


def test_the_order_follows_seed_and_epoch_and_not_the_threads():
    data = small_pages({"id": np.arange(400_000)})

    def order(epoch=0, **options):
        loader = pv.Loader(data, 10_000, buffer_bytes=2 << 20, **options)
        loader.set_epoch(epoch)
        return ids_of(loader)

    assert order(threads=1) == order(threads=3) == order(use_statistics=False)
    firsts = [set(epoch[0]) for epoch in (order(), order(epoch=1), order(seed=1))]
    assert len(set.union(*firsts)) > 28_000


def test_each_epoch_drops_other_rows():
    loader, seen = pv.Loader(write({"id": np.arange(100)}), 30, drop_last=True), set()
    for epoch in range(6):
        loader.set_epoch(epoch)
        seen.update(*ids_of(loader))
    assert len(seen) == 100


def test_rows_picks_a_subset_and_keeps_its_order_without_a_shuffle():
    data, rows = (
        small_pages({"id": np.arange(3000)}),
        np.random.default_rng(0).permutation(3000)[:700].tolist(),
    )
    options = {"buffer_bytes": 20_000, "filters": [("id", ">", 99)]}
    assert sorted(np.concatenate(ids_of(pv.Loader(data, 50, rows=rows, **options)))) == sorted(
        n for n in rows if n > 99
    )
    ranks = [
        pv.Loader(data, 50, shuffle=False, rows=rows * 2, rank=n, world_size=2, **options) for n in (0, 1)
    ]
    assert [np.concatenate(ids_of(rank)).tolist() for rank in ranks] == [[n for n in rows if n > 99]] * 2


def test_a_dataset_of_files_that_differ(tmp_path):
    for year in range(3):
        (tmp_path / f"year={year}").mkdir()
        ids = pa.array(range(year * 1000, year * 1000 + 1000), pa.int32() if year else pa.int64())
        columns = {"id": ids} | ({"twice": np.asarray(ids) * 2} if year == 1 else {})
        (tmp_path / f"year={year}" / "part.parquet").write_bytes(small_pages(columns))
    loader = pv.Loader(
        pv.dataset(tmp_path, filters=[("id", ">=", 500)]),
        64,
        buffer_bytes=20_000,
        filters=[("id", "<", 2900)],
    )
    rows = sorted((row for batch in loader for row in batch.to_pylist()), key=lambda row: row["id"])
    assert rows == [
        {"id": n, "twice": 2 * n if n // 1000 == 1 else None, "year": n // 1000} for n in range(500, 2900)
    ]


def test_a_saved_index_follows_its_rows():
    frame = pd.DataFrame({"id": np.arange(500)}, index=pd.RangeIndex(10, 1010, 2))
    for batch in pv.Loader(frame.to_parquet(), 100, buffer_bytes=4000):
        own = batch.to_pandas()
        assert own.index.tolist() == (10 + 2 * own["id"]).tolist()


@pytest.mark.parametrize("index", [None, {}])
@pytest.mark.parametrize("version", [1, 2])
def test_rows_that_run_on_into_the_next_page_stay_whole(version, index):
    values, repetition = list(range(7000)), [int(n % 7 > 0) for n in range(7000)]
    pages = [
        Page(values[n : n + 100], version=version, definition=[2] * 100, repetition=repetition[n : n + 100])
        for n in range(0, 7000, 100)
    ]
    data = column_file(list_of("x", leaf("element")), Chunk(pages, offset_index=index))
    rows = [row for batch in pv.Loader(data, 10, buffer_bytes=20_000) for row in batch["x"].to_pylist()]
    assert sorted(rows) == [values[n : n + 7] for n in range(0, 7000, 7)]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_an_encrypted_file_gives_the_same_rows(version):
    table = everything().select(["id", "note", "tokens"])
    data = with_key(table, max_rows_per_page=100, data_page_version=version)
    loader = pv.Loader(data, 500, buffer_bytes=200_000, decryption=pv.Decryption(KEY))
    assert pa.concat_tables(batch.to_arrow() for batch in loader).sort_by("id") == table


def test_lists_of_very_many_equal_values():
    lengths = np.random.default_rng(0).integers(0, 600, 9000)
    masks = pa.ListArray.from_arrays([0, *lengths.cumsum()], np.ones(lengths.sum(), np.int64))
    data, ids = write({"id": np.arange(9000), "mask": masks}, max_rows_per_page=2000), []
    for batch in pv.Loader(data, 100, buffer_bytes=8 << 20):
        ids += batch["id"].to_pylist()
        assert np.array_equal(np.diff(batch["mask"].offsets), lengths[batch["id"].to_numpy()])
    assert sorted(ids) == list(range(9000))


def test_damage_names_its_place():
    data = bytearray(small_pages({"id": np.arange(20_000)}, use_dictionary=False))
    page = pv.ParquetFile(data).pages("id")[30]
    data[page.offset : page.offset + 8] = b"\xff" * 8
    with pytest.raises(pv.CorruptFileError, match='column "id", page 30'):
        ids_of(pv.Loader(data, 100, buffer_bytes=50_000))


def test_a_dropped_epoch_leaves_no_thread_and_the_next_starts_over():
    before = live_threads()
    loader = pv.Loader(small_pages({"id": np.arange(400_000)}), 1000, buffer_bytes=1 << 20, threads=2)
    first = next(iter(loader))
    assert live_threads() <= before
    assert next(iter(loader)) == first


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_waits_for_no_lock_of_its_parents_threads():
    program = """
        import os, signal, sys, parquet_vec as pv
        loader = pv.Loader(sys.argv[1], 100, read_dictionary=["label"])
        batches = list(loader)
        with loader._sources.readers[0].codes._lock:  # as the thread that decodes ahead holds it
            if not os.fork():
                signal.alarm(60)
                print(list(loader) == batches, flush=True)
                os._exit(0)
        os.wait()
    """
    assert run_python(program, Path(__file__).with_name("saved") / "small.parquet") == "True"


def test_a_pickled_loader_gives_the_same_batches(tmp_path):
    (path := tmp_path / "ids.parquet").write_bytes(small_pages({"id": np.arange(3000)}))
    loader = pv.Loader(path, 50, buffer_bytes=9000, filters=[("id", "!=", 77)])
    assert ids_of(loader) == ids_of(pickle.loads(pickle.dumps(loader)))


def labelled():
    labels = [None if n % 50 == 0 else f"label {n // 100}" for n in range(2000)]
    return labels, write({"id": np.arange(2000), "label": labels}, row_group_size=300)


@pytest.mark.parametrize("given", [None, 20, 5])
def test_codes_are_the_same_on_every_rank_also_for_labels_that_the_vocabulary_lacks(given):
    (labels, data), names = labelled(), [f"label {n}" for n in range(20)]
    vocabulary = given and names[::-1][:given]
    codes = [*(vocabulary or ()), *(name for name in names if name not in (vocabulary or ()))]
    for rank in range(3):
        options = {"rank": rank, "world_size": 3, "read_dictionary": {"label": vocabulary}}
        for batch in pv.Loader(data, 64, buffer_bytes=10_000, **options):
            own = [labels[n] for n in batch["id"]]
            assert batch["label"].to_pylist() == own
            assert batch["label"].to_codes().tolist() == [codes.index(name) if name else -1 for name in own]


def test_an_ordered_categorical_keeps_its_categories():
    sizes = pd.Categorical(["S", "L"] * 500, ["S", "M", "L"], ordered=True)
    for batch in pv.Loader(
        pd.DataFrame({"size": sizes}).to_parquet(row_group_size=300), 100, buffer_bytes=9000
    ):
        assert batch.to_pandas()["size"].dtype == sizes.dtype


def test_many_categories_and_none_at_all_reach_pandas():
    names = [f"label {n}" for n in range(2000)]
    frame = pd.DataFrame({"many": pd.Categorical(names, names), "none": None})
    batch = next(iter(pv.Loader(frame.astype({"none": "string"}).to_parquet(), 10, read_dictionary=["none"])))
    assert batch.to_pandas()["many"].cat.categories.tolist() == names
    assert batch["none"].to_pylist() == [None] * 10


@thresholds.REORDERING_WINDOW_BYTES.lowered_to(500_000)
def test_a_stream_of_permuted_rows_is_gathered_in_windows():
    rows = np.random.default_rng(0).integers(0, ROWS, ROWS)
    options = {"rows": rows, "filters": [("small", "!=", 3)], "read_dictionary": ["city"], "threads": 1}
    reader = pv.iter_batches(WRITERS["v1"](everything()), 300, **options)
    batches, allocated = [next(reader)], reader.stats.bytes_allocated
    batches += reader
    assert allocated < reader.stats.bytes_allocated / 2
    assert {len(batch) for batch in batches[:-1]} == {300}
    table = pa.concat_tables(batch.to_arrow() for batch in batches)
    assert table.cast(everything().schema) == everything().take(rows[rows % 100 != 3])
    assert (
        len({pair for batch in batches for pair in zip(batch["city"].codes, batch["city"], strict=True)}) == 5
    )
