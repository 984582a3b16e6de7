import io

import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import parquet_vec as pv
from tests.support.handover import COLUMNS, write
from tests.support.versions import has, needs

# Polars' reader refuses the first two, and wraps JSON in an extension type.
UNLIKE_POLARS = {"decimal76", "list_view", "json"}
if not has("polars", 2):
    UNLIKE_POLARS.add("stored_decimal256")


def saved(frame):
    sink = io.BytesIO()
    frame.write_parquet(sink)
    return sink.getvalue()


@pytest.mark.parametrize("name", [name for name in COLUMNS if name not in UNLIKE_POLARS])
def test_frames_equal_those_of_polars_reader(name):
    data = write(COLUMNS[name])
    table, expected = pv.read_table(data), pl.read_parquet(data)
    assert_frame_equal(table.to_polars(), expected)
    assert_frame_equal(table[1:].to_polars(), expected[1:])


def test_an_offset_that_polars_lacks_gives_the_same_instants_in_utc():
    moments = pa.array([1, None], pa.timestamp("us", "+05:30"))
    column = pv.read_table(write(moments)).to_polars()["a"]
    assert (column.dtype, column.to_list()) == (pl.Datetime("us", "UTC"), moments.to_pylist())


@needs(pyarrow=27)
def test_json_is_text():
    assert pv.read_table(write(COLUMNS["json"])).to_polars().schema == {"a": pl.String}


def test_enums_and_categoricals_come_back():
    sizes = pl.Enum(["small", "unused", "large"])
    frame = pl.DataFrame(
        {"size": ["large", None, "small"], "sizes": [["large"], None, []], "tag": ["x", "y", None]},
        {"size": sizes, "sizes": pl.List(sizes), "tag": pl.Categorical},
    )
    assert_frame_equal(pv.read_table(saved(frame)).to_polars(), frame)


def test_an_enum_that_lacks_a_label_becomes_a_categorical():
    field = pa.field("a", pa.dictionary(pa.int8(), pa.string()), metadata={"_PL_ENUM_VALUES2": "1;x"})
    frame = pv.read_table(write(pa.table([["x", "y"]], schema=pa.schema([field])))).to_polars()
    assert_frame_equal(frame, pl.DataFrame({"a": ["x", "y"]}, {"a": pl.Categorical}))


@pytest.mark.parametrize("name", ["int8", "float64", "decimal9", "date", "zoned", "binary", "bool"])
def test_a_dictionary_of_other_than_text_gives_its_values(name):
    data = write(COLUMNS[name])
    assert_frame_equal(pv.read_table(data, read_dictionary=["a"]).to_polars(), pl.read_parquet(data))


def test_a_decimal_too_wide_for_polars_is_refused():
    with pytest.raises(pv.UnsupportedFeatureError, match=r'column "a".*38 digits'):
        pv.read_table(write(COLUMNS["decimal76"])).to_polars()


def test_a_time_outside_the_day_never_becomes_a_null():
    with pytest.raises(pv.UnsupportedFeatureError, match="outside the day"):
        pv.read_table(write(pa.array([86_400_000], pa.time32("ms")))).to_polars()
