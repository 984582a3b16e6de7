import datetime as dt
import io
import json
from contextlib import suppress

import fastparquet
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import parquet_vec as pv
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.fixed import DoubleColumnVector
from tests.support.handover import COLUMNS, run_without, write
from tests.support.versions import has, needs

MOMENTS = pd.to_datetime(["2021-10-31 00:30", None, "1969-01-01 00:00"])
DTYPES = pd.DataFrame(
    {
        "int": [1, 2, 3],
        "Int8": pd.array([1, None, 3], "Int8"),
        "UInt64": pd.array([1, 2, 2**64 - 1], "UInt64"),
        "Float32": pd.array([1.5, None, 3], "Float32"),
        "boolean": pd.array([True, None, False], "boolean"),
        "str": ["a", None, "é"],
        "string": pd.array(["a", None, "é"], "string"),
        "ordered": pd.Categorical(["b", None, "z"], ["z", "unused", "b"], ordered=True),
        "numbers": pd.Categorical([30, 10, 30]),
        "zoned": MOMENTS.tz_localize("UTC").tz_convert("Europe/Prague"),
        "span": MOMENTS - MOMENTS[0],
        "period": MOMENTS.to_period("M"),
        "interval": pd.arrays.IntervalArray.from_tuples([(0.0, 1.0), None, (2.0, 4.0)], closed="left"),
    }
)
SMALL = pd.DataFrame({"x": [1, 2, 3], "y": [1.5, 2.5, 3.5]})
FRAMES = {
    "dtypes": DTYPES,
    "no rows": DTYPES.drop(columns=["ordered", "numbers"])[:0],
    "arrow dtypes": SMALL.astype({"x": "int8[pyarrow]", "y": pd.ArrowDtype(pa.string())}),
    "range": SMALL.set_axis(pd.RangeIndex(10, 4, -2, name="r")),
    "unnamed index": SMALL.set_axis([5, 3, 9]),
    "index named as a column": SMALL.set_axis(pd.Index([5, 3, 9], name="x")),
    **{f"{name} index": DTYPES.set_index(name) for name in ("str", "Int8", "ordered", "zoned", "period")},
    "two levels": DTYPES.set_index(["str", "int"]),
    "index only": SMALL.set_index(["x", "y"]),
    "integer labels": SMALL.set_axis(pd.Index([7, 3], name="n"), axis=1),
    "boolean labels": SMALL.set_axis([False, True], axis=1),
    "date labels": SMALL.set_axis([dt.date(2020, 1, 1), dt.date(2020, 1, 2)], axis=1),
    "zoned labels": SMALL.set_axis(MOMENTS.dropna().tz_localize("Asia/Tokyo"), axis=1),
    "two label levels": SMALL.set_axis(
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["p", "q"]), axis=1
    ),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_frames_equal_those_of_read_parquet(name):
    if name == "offset" and not has("pandas", 3):
        pytest.skip("pyarrow gives an offset another class than pandas does")
    data = write(COLUMNS[name])
    assert_frame_equal(
        pv.read_table(data).to_pandas(nullable_integers=False), pd.read_parquet(io.BytesIO(data))
    )


@pytest.mark.parametrize("name", FRAMES)
def test_a_saved_frame_comes_back_equal(name):
    assert_frame_equal(pv.read_table(FRAMES[name].to_parquet()).to_pandas(), FRAMES[name], check_exact=True)


def test_a_frame_saved_by_fastparquet_comes_back_equal(tmp_path):
    frame = DTYPES[["int", "Int8", "boolean", "str", "ordered", "zoned", "span"]].set_index("int")
    frame["span"] = frame["span"].dt.as_unit("us")  # as fastparquet stores it
    frame["numbers"] = pd.Categorical([1, 3, 1], [3, 2, 1], ordered=True)
    fastparquet.write(str(tmp_path / "a"), frame)
    assert_frame_equal(pv.read_table(tmp_path / "a").to_pandas(), frame)


@needs(pandas=3)  # an older one takes the stand-in for pyarrow itself
def test_a_saved_frame_comes_back_without_pyarrow(tmp_path):
    DTYPES.to_parquet(tmp_path / "a")
    program = (
        "frame = pv.read_table(sys.argv[1]).to_pandas(); print(frame.to_csv(), list(map(str, frame.dtypes)))"
    )
    assert (
        run_without(["pyarrow"], program, tmp_path / "a")
        == f"{DTYPES.to_csv()} {list(map(str, DTYPES.dtypes))}"
    )


def test_attrs_come_back():
    frame = SMALL.copy()
    frame.attrs = {"source": "survey"}
    assert pv.read_table(frame.to_parquet()).to_pandas().attrs == {"source": "survey"}


def test_integers_with_nulls_stay_exact_at_any_depth():
    big = 2**63 - 1
    columns = {"flat": [big, None], "list": [[big, None], None], "struct": [{"n": big}, {"n": None}]}
    frame = pv.read_table(write(pa.table(columns))).to_pandas()
    assert frame["flat"].dtype == "Int64"
    assert (frame["flat"].tolist(), frame["list"][0].tolist()) == ([big, pd.NA], [big, None])
    assert frame["struct"].tolist() == columns["struct"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda saved: "{",
        lambda saved: "[]",
        lambda saved: json.dumps(saved | {"columns": [1], "index_columns": 2}),
        lambda saved: json.dumps(
            saved | {"index_columns": [{"kind": "range"}, "gone"], "column_indexes": [1, 2]}
        ),
        lambda saved: json.dumps(saved).replace('"int64"', '"interval[int64, left]"'),
        lambda saved: json.dumps(saved).replace('"float64"', '"no such dtype"'),
    ],
)
def test_broken_metadata_is_ignored(edit):
    table = pa.table(SMALL)
    data = write(table.replace_schema_metadata({"pandas": edit(table.schema.pandas_metadata)}))
    assert_frame_equal(pv.read_table(data).to_pandas(), SMALL)


@pytest.mark.parametrize(
    ("dictionary", "validity", "expected"),
    [([2.0, np.nan, 2.0, 1.0], None, [2.0, np.nan, 2.0, 1.0]), ([], np.zeros(1, np.uint8), [np.nan] * 4)],
)
def test_dictionaries_with_repeats_nan_or_nothing_become_categoricals(dictionary, validity, expected):
    codes = np.arange(4, dtype="i4") * bool(dictionary)
    vector = DictionaryVector(codes, DoubleColumnVector(dictionary), validity)
    column = pv.Table(Schema([Field("a", vector.type)]), [vector], 4, ReadStats()).to_pandas()["a"]
    assert column.dtype == "category"
    np.testing.assert_array_equal(column.astype(float), expected)


@pytest.mark.parametrize("copies", [1, 101], ids=["narrow", "wide"])
@pytest.mark.parametrize("nulls", [False, True])
def test_writing_through_a_columns_array_changes_nothing_else(nulls, copies):
    flat = {name: array for name, array in COLUMNS.items() if array.type.num_fields == 0 and name != "null"}
    for name, array in ({"float64": flat["float64"]} if copies > 1 else flat).items():
        array = array if nulls else pa.concat_arrays([array[:1], array[2:]])
        data = write(pa.table({str(number): array for number in range(copies)}))
        table = pv.read_table(data)
        cells = table.to_pandas()["0"].array
        cells[:] = cells[::-1].copy()
        assert table == pv.read_table(data), name


def test_writing_through_the_array_of_a_saved_dtype_or_index_changes_nothing_else():
    data = DTYPES.set_axis([7, 5, 6]).to_parquet()
    table = pv.read_table(data)
    frame = table.to_pandas()
    for cells in [frame.index.array, *(frame[name].array for name in frame)]:
        with suppress(ValueError):  # an index may be read-only
            cells[0] = cells[2]
    assert frame["int"].tolist() == [3, 2, 3]
    assert table == pv.read_table(data)


@needs(pandas=3)
def test_a_frame_that_is_no_copy_shares_memory_until_it_is_edited():
    table = pv.read_table(DTYPES.to_parquet())
    edited, other = table.to_pandas(copy=False), table.to_pandas(copy=False)
    assert np.shares_memory(edited["int"].to_numpy(), table["int"].values)
    edited.iloc[0] = edited.iloc[2]
    assert edited["int"].tolist() == [3, 2, 3]
    assert_frame_equal(other, DTYPES)
    assert_frame_equal(table.to_pandas(), DTYPES)


@pytest.mark.parametrize("copy", [True, False])
def test_editing_a_frame_never_changes_its_table(copy):
    table = pv.read_table(DTYPES.to_parquet())
    frame = table.to_pandas(copy=copy)
    frame.iloc[0] = frame.iloc[2]
    assert frame["int"].tolist() == [3, 2, 3]
    assert_frame_equal(table.to_pandas(), DTYPES)


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_is_not_fragmented():
    frame = pv.read_table(write(pa.table({str(number): [number] for number in range(120)}))).to_pandas()
    frame["more"] = 120
    assert frame.iloc[0].tolist() == list(range(121))
