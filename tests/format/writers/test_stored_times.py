"""Times that are stored in another way than their usual one: by arrow-rs, by old cuDF, and in 12 bytes."""

import base64
import io
from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf
from tests.support.compare import joined
from tests.support.pages import Page, dictionary_pages
from tests.support.writers import pyarrow_read, write

DAY_MS = 86_400_000
BARE = {
    "timestamp[s]": (pa.timestamp("s"), pa.int64(), [-1, 0, None, 1_709_090_622]),
    "timestamp[s, Asia/Tokyo]": (pa.timestamp("s", "Asia/Tokyo"), pa.int64(), [-1, 0, None, 1_709_090_622]),
    "date": (pa.date64(), pa.int64(), [-DAY_MS, 0, None, 2 * DAY_MS]),
    "time[s]": (pa.time32("s"), pa.int32(), [0, 1, None, 3661]),
}


def as_arrow_rs(integers, type, **options):
    """A file that stores the integers, and gives their type only in its Arrow schema."""
    sink, table = io.BytesIO(), pa.table({"x": integers})
    hint = base64.b64encode(pa.schema({"x": type}).serialize())
    with pq.ParquetWriter(sink, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table, row_group_size=2)
        writer.add_key_value_metadata({"ARROW:schema": hint})
    return sink.getvalue()


def xs(source, **options):
    return pv.read_table(source, **options)["x"].to_pylist()


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("name", BARE)
def test_bare_integers_get_their_type_in_values_filters_statistics_and_conversions(name, use_dictionary):
    type, storage, counts = BARE[name]
    data = as_arrow_rs(pa.array(counts, storage), type, use_dictionary=use_dictionary)
    table, expected = pv.read_table(data), pa.array(counts, type).to_pylist()
    assert str(table["x"].type) == name
    assert table["x"].to_pylist() == joined(pv.iter_batches(data, 3)) == expected
    assert xs(data, read_dictionary=["x"]) == expected
    assert table.to_arrow()["x"].to_pylist() == table.to_polars()["x"].to_list() == expected
    assert pa.array(table.to_pandas()["x"]).to_pylist() == expected
    statistics = pv.read_metadata(data).row_group(0).column(0).statistics
    assert [statistics.min, statistics.max] == expected[:2]
    last = pv.read_table(data, filters=[("x", ">", expected[1])])
    assert last["x"].to_pylist() == expected[3:]
    assert last.stats.row_groups_skipped == 1
    assert xs(data, filters=[("x", "==", expected[0])]) == expected[:1]


@pytest.mark.parametrize("name", BARE)
def test_bare_integers_get_their_type_when_nested_or_categorical(name):
    type, storage, counts = BARE[name]

    def nested(item):
        return pa.struct({"list": pa.list_(item), "map": pa.map_(pa.string(), item), "flat": item})

    rows = [{"list": counts, "map": [("k", counts[0])], "flat": counts[-1]}, None]
    data = as_arrow_rs(pa.array(rows, nested(storage)), nested(type))
    expected = pa.array(rows, nested(type)).to_pylist()
    assert pv.read_table(data).to_arrow()["x"].to_pylist() == expected
    assert len(xs(data, filters=[("x.flat", "==", expected[0]["flat"])])) == 1
    categorical = as_arrow_rs(pa.array(counts, storage), pa.dictionary(pa.int32(), type))
    assert xs(categorical) == pa.array(counts, type).to_pylist()


@pytest.mark.parametrize("name", BARE)
def test_bare_integers_unite_with_annotated_times(name, tmp_path):
    type, storage, counts = BARE[name]
    (tmp_path / "a.parquet").write_bytes(as_arrow_rs(pa.array(counts, storage), type))
    (tmp_path / "b.parquet").write_bytes(write({"x": pa.array(counts, type)}))
    expected = pa.array(counts, type).to_pylist()
    assert xs(tmp_path) == expected * 2
    assert xs(tmp_path, filters=[("x", "==", expected[-1])]) == expected[-1:] * 2


@pytest.mark.parametrize("name", BARE)
def test_a_schema_gives_the_bare_integers(name):
    type, storage, counts = BARE[name]
    data, schema = as_arrow_rs(pa.array(counts, storage), type), {"x": str(storage)}
    assert xs(data, schema=schema) == counts
    assert xs(data, schema=schema, filters=[("x", "==", counts[-1])]) == counts[-1:]


@pytest.mark.parametrize("name", BARE)
def test_bloom_filters_and_page_bounds_of_bare_integers_find_every_value(name):
    type, storage, counts = BARE[name]
    options = {"write_page_index": True, "bloom_filter_options": {"x": {"ndv": 100}}}
    data = as_arrow_rs(pa.array(counts, storage), type, **options)
    for value in pa.array(counts, type).drop_null().to_pylist():
        assert xs(data, filters=[("x", "==", value)]) == [value]


def test_a_date64_with_a_time_of_day_raises_and_reads_as_a_timestamp():
    data = as_arrow_rs([DAY_MS + 1000], pa.date64())
    with pytest.raises(pv.ParquetError, match="does not fit date exactly"):
        xs(data)
    assert xs(data, schema={"x": "timestamp[ms]"}) == [datetime(1970, 1, 2, 0, 0, 1)]


@pytest.mark.parametrize("hint", [pa.timestamp("us"), pa.date32(), pa.time32("s")], ids=str)
def test_a_hint_that_no_writer_stores_as_these_integers_is_ignored(hint):
    assert xs(as_arrow_rs([5], hint)) == [5]


def test_a_date64_that_is_stored_as_days_stays_a_date():
    assert xs(write({"x": pa.array([DAY_MS], pa.date64())})) == [date(1970, 1, 2)]


def test_milliseconds_of_the_day_in_64_bits():
    node = leaf("x", "INT64", "optional", "TIME_MILLIS")
    data = column_file(node, [*dictionary_pages([0, 3_661_001], [1, None, 0]), Page([DAY_MS - 1])])
    expected = [time(1, 1, 1, 1000), None, time(0), time(23, 59, 59, 999_000)]
    assert xs(data) == pv.read_table(data).to_arrow()["x"].to_pylist() == expected
    assert xs(data, filters=[("x", "==", expected[0])]) == expected[:1]
    with pytest.raises(pv.LimitExceededError, match="32 bits"):
        xs(column_file(node, [Page([1 << 31])]))


def wide(counts):
    return [None if count is None else count.to_bytes(12, "little", signed=True) for count in counts]


def wide_leaf(unit):
    annotation = {"TIMESTAMP": {"isAdjustedToUTC": True, "unit": {unit: {}}}}
    return leaf("x", "FIXED_LEN_BYTE_ARRAY", "optional", type_length=12, logicalType=annotation)


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"])
@pytest.mark.parametrize(("unit", "short"), [("MILLIS", "ms"), ("MICROS", "us"), ("NANOS", "ns")])
def test_timestamps_of_12_bytes(unit, short, encoding):
    counts = [-(2**63), -1, None, 0, 2**32, 2**63 - 1]
    pages = [*dictionary_pages(wide([-5, 7]), [1, 0, None]), Page(wide(counts), encoding)]
    data = column_file(wide_leaf(unit), pages)
    expected = pa.chunked_array([[7, -5, None, *counts]], pa.timestamp(short, "UTC"))
    assert pv.read_table(data).to_arrow()["x"] == pyarrow_read(data)["x"] == expected
    assert pv.read_table(data, read_dictionary=["x"]).to_arrow()["x"].cast(expected.type) == expected
    assert pv.read_table(data, rows=[1, 7]).to_arrow()["x"] == expected.take([1, 7])


@pytest.mark.parametrize("count", [2**63, -(2**63) - 1, 2**64, -(2**95)])
def test_a_timestamp_of_12_bytes_that_does_not_fit_its_unit_raises(count):
    with pytest.raises(pv.LimitExceededError, match=r'column "x".*64 bits'):
        xs(column_file(wide_leaf("NANOS"), [Page(wide([0, count]))]))


def test_the_bounds_of_timestamps_of_12_bytes_are_signed_and_little_endian():
    def chunk(counts):
        bounds = dict(zip(["min_value", "max_value"], wide([min(counts), max(counts)]), strict=True))
        return Chunk([Page(wide(counts))], meta={"statistics": bounds})

    def moment(count):
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=count)

    data = column_file(wide_leaf("MILLIS"), chunk([-256, -1, 1]), chunk([2, 255, 256]), chunk([2**70]))
    for count in (-256, -1, 1, 2, 255, 256):
        table = pv.read_table(data, filters=[("x", "==", moment(count))])
        assert table["x"].to_pylist() == [moment(count)]
        assert table.stats.row_groups_skipped == 2
    assert pv.read_metadata(data).row_group(0).column(0).statistics.min == moment(-256)
