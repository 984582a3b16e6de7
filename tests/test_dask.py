"""Dask DataFrames, in this process and on a cluster of two."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.versions import needs

distributed = pytest.importorskip("distributed")
read_parquet = pytest.importorskip("parquet_vec.dask").read_parquet


@pytest.fixture
def dataset(tmp_path):
    """Only the second file has nulls, and each has its own categories."""
    parts = [
        {"id": [0, 1], "n": [2**62 + 1, 2], "flag": [True, False], "city": ["Oslo", "Rome"]},
        {"id": [2, 3], "n": [None, 4], "flag": [None, True], "city": ["Lima", None]},
    ]
    for key, part in enumerate(parts):
        (tmp_path / f"k={key}").mkdir()
        table = pa.table({**part, "city": pa.array(part["city"]).dictionary_encode()})
        pq.write_table(table, tmp_path / f"k={key}" / "f")
    return tmp_path


def values(frame):
    return pa.Table.from_pandas(frame, preserve_index=False).to_pydict()


EXPECTED = {
    "id": [0, 1, 2, 3],
    "n": [2**62 + 1, 2, None, 4],
    "flag": [True, False, None, True],
    "city": ["Oslo", "Rome", "Lima", None],
    "k": [0, 0, 1, 1],
}


def test_dtypes_agree_across_partitions(dataset):
    frame = read_parquet(dataset)
    assert frame.npartitions == 2
    for part in [frame, *(partition.compute() for partition in frame.partitions), frame.compute()]:
        assert list(map(str, part.dtypes)) == ["Int64", "Int64", "boolean", "category", "Int64"]
    assert values(frame.compute()) == EXPECTED


def test_a_selection_reaches_the_reader(dataset, monkeypatch):
    frame, asked, read_table = read_parquet(dataset, filters=[("id", ">", 0)]), [], pv.read_table

    def spy(split, columns):
        asked.append(columns)
        return read_table(split, columns=columns)

    monkeypatch.setattr(pv, "read_table", spy)
    assert values(frame[["n"]].compute()) == {"n": [2, None, 4]}
    assert frame.k.sum().compute() == 2
    assert asked == [["n"], ["n"], ["k"], ["k"]]
    assert len(frame) == len(frame[[]].compute()) == 3


def test_filters_drop_partitions(dataset):
    frame = read_parquet(dataset, columns=["city"], filters=[("k", "==", 1), ("id", "<", 3)])
    assert frame.npartitions == 1
    assert values(frame.compute()) == {"city": ["Lima"]}


def test_no_match_is_an_empty_frame_of_the_same_dtypes(dataset):
    frame = read_parquet(dataset, filters=[("k", "==", 9)]).compute()
    assert len(frame) == 0
    assert list(map(str, frame.dtypes)) == list(map(str, read_parquet(dataset).dtypes))


def test_objects_do_not_become_text(tmp_path):
    columns = {"day": [dt.date(2024, 1, 1)], "price": [Decimal("1.5")], "raw": [b"\xff"], "items": [[1, 2]]}
    pq.write_table(pa.table(columns), tmp_path / "f")
    assert values(read_parquet(tmp_path / "f").compute()) == columns


def test_target_bytes_sizes_the_partitions(tmp_path):
    pq.write_table(pa.table({"x": range(30)}), tmp_path / "f", row_group_size=10)
    frame = read_parquet(tmp_path / "f", target_bytes=1)
    assert frame.npartitions == 3
    assert frame.x.compute().tolist() == list(range(30))


def test_a_saved_index_and_labels_survive_a_selection(tmp_path):
    saved = pd.DataFrame({1: [0.5, 1.5], 2: [2.5, 3.5]}, index=pd.Index(["a", "b"], name="key"))
    saved.to_parquet(tmp_path / "f", row_group_size=1)
    pd.testing.assert_frame_equal(read_parquet(tmp_path, target_bytes=1)[[2]].compute(), saved[[2]])


@pytest.mark.parametrize(("second", "ordered"), [(["low", "high"], True), (["high", "low"], False)])
def test_an_order_is_kept_unless_files_disagree(tmp_path, second, ordered):
    for name, categories in [("a", ["low", "high"]), ("b", second)]:
        pd.DataFrame({"x": pd.Categorical(["high", "low"], categories, ordered=True)}).to_parquet(
            tmp_path / name
        )
    frame = read_parquet(tmp_path)
    column = frame.compute().x
    assert column.tolist() == ["high", "low"] * 2
    assert column.cat.ordered == frame.dtypes["x"].ordered == ordered
    assert list(column.cat.categories) == ["low", "high"]


def test_two_worker_processes_read_the_splits(dataset):
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **local
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        frame = read_parquet(dataset)
        workers = sorted(client.nthreads())
        parts = [client.compute(frame.partitions[n], workers=workers[n]) for n in range(2)]
        assert [values(part)["n"] for part in client.gather(parts)] == [[2**62 + 1, 2], [None, 4]]
        assert values(frame.compute()) == EXPECTED
        assert frame.groupby("city", observed=True).id.sum().compute().to_dict() == {
            "Oslo": 0,
            "Rome": 1,
            "Lima": 2,
        }


@needs(pyarrow=27)
@pytest.mark.parametrize("as_index", [False, True])
@pytest.mark.parametrize("filters", [None, [("n", "!=", 1)], [("n", "==", 9)]], ids=str)
def test_a_graph_holds_no_label_of_an_encrypted_ordered_categorical(tmp_path, filters, as_index):
    encryption = pytest.importorskip("tests.support.encryption")
    order = ["SECRET low", "SECRET middle", "SECRET high"]
    for n, categories in enumerate([order[::2], order[:1], order]):
        part = pd.DataFrame({"n": [n], "x": pd.Categorical(categories[-1:], categories, ordered=True)})
        table = pa.table(part.set_index("x") if as_index else part)
        (tmp_path / f"{n}.parquet").write_bytes(encryption.with_key(table))
    frame = read_parquet(tmp_path, filters=filters, decryption=pv.Decryption(footer_key=encryption.KEY))
    graphs = frame, dict(frame.dask), dict(frame.optimize().dask)
    assert b"SECRET" not in pytest.importorskip("cloudpickle").dumps(graphs)
    whole = frame.compute().reset_index()
    assert whole.x.tolist() == [[order[2], order[0], order[2]][n] for n in whole.n]
    if len(whole):
        assert whole.x.dtype == pd.CategoricalDtype(order, ordered=True)
