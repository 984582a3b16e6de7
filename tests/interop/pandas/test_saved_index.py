"""A row has the label that pandas saved for it, however the rows were picked."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

import parquet_vec as pv
from parquet_vec.dask import read_parquet
from tests.support.handover import write
from tests.support.versions import needs

ROWS = pd.DataFrame({"a": range(12), "b": np.arange(12) % 3})
INDEXES = {
    "range": pd.RangeIndex(100, 64, -3),
    "named range": pd.RangeIndex(12, name="n"),
    "unnamed": pd.Index([n * n for n in range(12)]),
    "text": pd.Index(list("lkjihgfedcba"), name="letter"),
    "levels": pd.MultiIndex.from_product([["p", "q"], range(6)], names=["one", None]),
}
PICKS = [
    ({}, range(12)),
    ({"rows": slice(3, 9)}, range(3, 9)),
    ({"rows": slice(None, None, -1)}, range(11, -1, -1)),
    ({"rows": [7, 2, 7, 4], "filters": [("b", "==", 1)]}, [7, 7, 4]),
    ({"row_groups": [2, 0]}, [10, 11, 0, 1, 2, 3, 4]),
    ({"filters": [("b", "!=", 1)]}, [0, 2, 3, 5, 6, 8, 9, 11]),
    ({"filters": [("b", "==", 7)]}, []),
]


def assert_same(frame, expected):
    assert_frame_equal(frame, expected, check_index_type="equiv" if len(expected) else False)


@pytest.mark.parametrize(("options", "positions"), PICKS)
@pytest.mark.parametrize("name", INDEXES)
def test_picked_rows_keep_their_labels(name, options, positions):
    saved = ROWS.set_axis(INDEXES[name])
    data, expected = saved.to_parquet(row_group_size=5), saved[["a"]].iloc[list(positions)]
    table = pv.read_table(data, columns=["a"], **options)
    assert table.column_names == table.to_arrow().column_names == pa.table(table).column_names == ["a"]
    assert_same(table.to_pandas(), expected)
    assert_same(pickle.loads(pickle.dumps(table[::-2])).to_pandas(), expected[::-2])
    for number, batch in enumerate(pv.iter_batches(data, 2, columns=["a"], **options)):
        assert batch.column_names == ["a"]
        assert_same(batch.to_pandas(), expected[2 * number : 2 * number + 2])


@pytest.mark.parametrize("name", INDEXES)
def test_the_parts_of_a_frame_keep_their_labels(name, tmp_path):
    saved = ROWS.set_axis(INDEXES[name])
    for start in (0, 6):
        saved[start : start + 6].to_parquet(tmp_path / str(start), row_group_size=2)
    options = {"columns": ["a"], "filters": [("b", "!=", 1)]}
    expected = saved.loc[saved["b"] != 1, ["a"]]
    assert_same(pv.read_table(tmp_path, **options).to_pandas(), expected)
    splits = pv.plan_splits(tmp_path, target_bytes=1, **options)
    assert_same(pd.concat([pv.read_table(split).to_pandas() for split in splits]), expected)
    for lazy in (
        read_parquet(tmp_path, **options),
        read_parquet(tmp_path, filters=options["filters"])[["a"]],
    ):
        assert lazy.index.name == expected.index.name
        assert list(lazy.compute(scheduler="sync").index) == list(expected.index)


def test_rows_without_a_saved_index_are_counted_from_zero():
    table = pv.read_table([ROWS.to_parquet()] * 2, filters=[("b", "==", 1)])
    assert_index_equal(table.to_pandas().index, pd.RangeIndex(8))


def test_a_range_does_not_label_the_regrouped_rows_of_a_partitioned_frame(tmp_path):
    ROWS.set_axis(INDEXES["range"]).to_parquet(tmp_path, partition_cols=["b"])
    table = pv.read_table(tmp_path)
    for frame in (table.to_pandas(), table.to_arrow().to_pandas(), pa.table(table).to_pandas()):
        assert_index_equal(frame.index, pd.RangeIndex(12))


def test_an_index_that_is_a_hive_key_comes_back(tmp_path):
    saved = ROWS.assign(c=ROWS["a"] * 2).set_index(["b", "c"])
    saved.to_parquet(tmp_path, partition_cols=["b"])
    assert_frame_equal(pv.read_table(tmp_path, columns=["a"]).to_pandas().sort_values("a"), saved)


@needs(pandas=3)
def test_arrow_gets_the_range_of_the_rows_that_it_gets():
    saved = ROWS.set_axis(INDEXES["range"])
    table = pv.read_table(data := saved.to_parquet())
    assert_frame_equal(table[::-1].to_arrow().to_pandas(), saved[::-1])
    assert_frame_equal(pd.DataFrame.from_arrow(table[2:5]), saved[2:5])
    assert_frame_equal(pd.DataFrame.from_arrow(pv.iter_batches(data, 5)), saved)
    backwards = pd.DataFrame.from_arrow(pv.iter_batches(data, rows=slice(None, None, -1)))
    assert_frame_equal(backwards, saved[::-1].reset_index(drop=True))


@pytest.mark.parametrize("other", [ROWS.rename_axis("n"), ROWS.set_index("b")])
def test_an_index_on_which_the_files_disagree_is_dropped(other):
    sources = [ROWS.set_axis(INDEXES["unnamed"]).to_parquet(), other.to_parquet()]
    assert_frame_equal(
        pv.read_table(sources, columns=["a"]).to_pandas(), pd.concat([ROWS[["a"]]] * 2, ignore_index=True)
    )


def test_a_damaged_index_fails_only_the_frame():
    table = pa.table(ROWS[:1].set_axis(pd.Index(["x"], name="i")))
    text = pa.array([b"\xff"]).view(pa.string())
    result = pv.read_table(write(table.set_column(2, "i", text)), columns=["a"])
    assert result.to_pydict() == {"a": [0]}
    with pytest.raises(pv.CorruptFileError, match='column "i"'):
        result.to_pandas()


@pytest.mark.parametrize("name", [None, "n"])
@pytest.mark.parametrize("step", [1, -1])
def test_some_parts_may_have_a_range_and_others_a_column(name, step):
    frame = ROWS.rename_axis(name)
    parts = [frame[:3], frame.iloc[[3, 7, 4]], frame[8:]][::step]
    sources, expected = [part.to_parquet() for part in parts], pd.concat(parts)
    assert_frame_equal(pv.read_table(sources).to_pandas(), expected)
    assert_frame_equal(pv.read_table(sources, columns=["a"])[2:].to_pandas(), expected[["a"]][2:])
    assert list(read_parquet(sources)[["a"]].compute(scheduler="sync").index) == list(expected.index)
    assert_index_equal(pv.read_table(sources).to_arrow().to_pandas().index, pd.RangeIndex(10))


def test_a_file_without_rows_has_no_say():
    saved = ROWS.set_axis(INDEXES["text"])
    assert_frame_equal(pv.read_table([ROWS[:0].to_parquet(), saved.to_parquet()]).to_pandas(), saved)


@pytest.mark.parametrize("name", ["range", "named range"])
def test_a_whole_read_gives_a_range_index(name):
    saved = ROWS.set_axis(INDEXES[name])
    table = pv.read_table(saved.to_parquet(row_group_size=5))
    assert_index_equal(table.to_pandas().index, saved.index, exact=True)


def test_a_saved_range_does_not_change_the_order_of_a_loader():
    frame = pd.DataFrame({"a": range(5000)})
    orders = []
    for index in (pd.RangeIndex(5000), pd.RangeIndex(7, 5007)):
        loader = pv.Loader(frame.set_axis(index).to_parquet(row_group_size=500), 100, buffer_bytes=8000)
        orders.append((loader.state_dict()["rows"], [batch["a"].to_pylist() for batch in loader]))
    assert orders[0] == orders[1]
