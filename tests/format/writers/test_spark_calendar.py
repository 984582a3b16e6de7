"""Spark's old calendar. The stored numbers here are worked out from its rules."""

import io
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support import encoders
from tests.support.builder import build_file, leaf
from tests.support.compare import joined
from tests.support.pages import Page
from tests.support.writers import write

DATETIME, INT96 = {"org.apache.spark.legacyDateTime": ""}, {"org.apache.spark.legacyINT96": ""}
VERSION, ZONE = "org.apache.spark.version", "org.apache.spark.timeZone"
SCHEMA = {"org.apache.spark.sql.parquet.row.metadata": '{"type":"struct","fields":[]}'}
DAY = 86_400 * 10**6
INSTANT = pa.timestamp("us", "UTC")
FIRST = datetime(1, 1, 1, tzinfo=UTC)


def spark_file(column, keys, **options):
    sink, table = io.BytesIO(), pa.table({"x": column})
    size = options.pop("row_group_size", None)
    with pq.ParquetWriter(sink, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table, size)
        writer.add_key_value_metadata(keys)
    return sink.getvalue()


def julian_day(year, month, day):
    """Days since 1970, by counting the Julian calendar's months."""
    lengths = [31, 28 + (year % 4 == 0), 31, 30, 31, 30, 31, 31, 30, 31, 30]
    return -719_164 + 365 * (year - 1) + (year - 1) // 4 + sum(lengths[: month - 1]) + day - 1


def read(data, **options):
    return pv.read_table(data, **options)["x"].to_pylist()


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_dates_keep_their_year_month_and_day(use_dictionary):
    dates = [date(year, *day) for year in range(1, 1583) for day in [(1, 1), (2, 28), (3, 1), (10, 4)]]
    stored = [julian_day(*day.timetuple()[:3]) for day in dates] + [
        julian_day(1000, 2, 29),
        -141_427,
        None,
        0,
    ]
    dates += [date(1000, 3, 1), date(1582, 10, 15), None, date(1970, 1, 1)]
    data = spark_file(pa.array(stored, pa.date32()), DATETIME, use_dictionary=use_dictionary)
    assert read(data) == read(data, read_dictionary=["x"]) == dates
    assert joined(pv.iter_batches(data, batch_size=1000)) == dates


@pytest.mark.parametrize(
    ("keys", "has_old_times", "has_old_int96"),
    [
        ({}, False, False),
        (DATETIME, True, False),
        (INT96, False, True),
        ({VERSION: "2.4.8"}, True, True),
        ({VERSION: "3.0.3"}, False, True),
        ({VERSION: "3.1.1"}, False, False),
        ({VERSION: "10.0.0"}, False, False),
        ({VERSION: "4.0.0"} | DATETIME | INT96, True, True),
    ],
)
def test_the_keys_and_the_version_say_which_columns_are_julian(keys, has_old_times, has_old_int96):
    def is_rebased(column, **options):
        first = pv.read_table(spark_file(column, keys, **options))["x"].to_numpy().astype("M8[D]")[0]
        return {"0001-01-01": True, "0000-12-30": False}[str(first)]

    instants = pa.array([-719_164 * DAY], INSTANT)
    assert is_rebased(pa.array([-719_164], pa.date32())) == has_old_times
    assert is_rebased(instants) == is_rebased(instants.cast(pa.timestamp("ms", "UTC"))) == has_old_times
    assert is_rebased(instants, use_deprecated_int96_timestamps=True) == has_old_int96
    assert not is_rebased(instants.cast(pa.timestamp("us")))  # TIMESTAMP_NTZ is newer than the change


@pytest.mark.parametrize("is_int96", [False, True])
@pytest.mark.parametrize(
    ("zone", "means", "hours"),
    [
        ("America/Los_Angeles", "America/Los_Angeles", -8),
        ("PST", "America/Los_Angeles", -8),
        ("Europe/Paris", "Europe/Paris", 1),
        ("Asia/Kolkata", "Asia/Kolkata", 5.5),
        ("GMT+08:00", "Etc/GMT-8", 8),
        ("+08:00", "UTC", 0),
        ("../no/such\0zone", "UTC", 0),
    ],
)
def test_timestamps_keep_their_time_of_day_in_the_writers_zone(zone, means, hours, is_int96):
    days = {date(100, 3, 1): julian_day(100, 3, 1), date(1582, 10, 4): julian_day(1582, 10, 4)}
    days |= {day: (day - date(1970, 1, 1)).days for day in [date(1800, 6, 1), date(1890, 6, 1)]}
    stored = [day * DAY + int((23 - hours) * 3600) * 10**6 + 7 for day in days.values()]
    column, keys = pa.array([*stored, 5], INSTANT), DATETIME | INT96 | {ZONE: zone}
    vector = pv.read_table(spark_file(column, keys, use_deprecated_int96_timestamps=is_int96))["x"]
    *old, modern = (moment.replace(tzinfo=UTC) for moment in vector)
    local = [moment.astimezone(ZoneInfo(means)).replace(tzinfo=None) for moment in old]
    assert local == [datetime(day.year, day.month, day.day, 23, 0, 0, 7) for day in days]
    assert modern == datetime(1970, 1, 1, 0, 0, 0, 5, UTC)


@pytest.mark.parametrize(
    ("keys", "writer", "is_julian"),
    [
        (SCHEMA, "parquet-mr version 1.10.1 (build a89df8f)", True),
        (SCHEMA, "parquet-mr version 1.5.0-cdh5.7.0 (build 0)", True),
        (SCHEMA, "parquet-mr", True),
        (SCHEMA | {VERSION: "3.1.1"}, "parquet-mr version 1.10.1 (build a89df8f)", False),
        ({"writer.model.name": "avro"}, "parquet-mr version 1.10.1 (build a89df8f)", False),
        (SCHEMA, "parquet-mr version 1.13.1 (build db41831)", False),
        (SCHEMA, "parquet-cpp-arrow version 15.0.0", False),
        (SCHEMA, None, False),
    ],
)
def test_spark_that_states_no_version_is_julian_and_other_writers_with_its_schema_are_not(
    keys, writer, is_julian
):
    pages = [[Page([-719_164])], [Page([encoders.int96(-719_164 * DAY * 1000)])]]
    pairs = [{"key": key, "value": value} for key, value in keys.items()]
    footer = {"created_by": writer, "key_value_metadata": pairs}
    table = pv.read_table(build_file([leaf(converted="DATE"), leaf("t", "INT96")], [pages], footer))
    for read_back in (table, pv.read_table(write(table.to_arrow()))):
        days = {str(read_back[name].to_numpy().astype("M8[D]")[0]) for name in ("x", "t")}
        assert days == {"0001-01-01" if is_julian else "0000-12-30"}


def test_dates_inside_lists_are_julian_too():
    assert read(spark_file(pa.array([[-719_164]], pa.list_(pa.date32())), DATETIME)) == [[date(1, 1, 1)]]


@pytest.mark.parametrize("type", [pa.date32(), INSTANT], ids=str)
@pytest.mark.parametrize("op", ["==", "!=", "<", ">="])
def test_filters_and_pruning_go_by_the_rebased_values(type, op):
    leap, step = julian_day(1000, 2, 29), DAY if type == INSTANT else 1
    days = [-719_164, -719_160, -719_155, -719_150, leap - 9, leap + 0.75, leap + 1.25, leap + 9]
    days += [
        leap + 0.25,
        leap + 0.9,
        leap + 1.1,
        leap + 1.5,
        -141_428,
        -141_427,
        -30_000,
        -25_567,
        0,
        1,
        2,
        3,
    ]
    options = {"write_page_index": True, "max_rows_per_page": 2, "bloom_filter_options": {"x": {"ndv": 50}}}
    data = spark_file(
        pa.array([int(day * step) for day in days], type), DATETIME, row_group_size=4, **options
    )
    values = read(data)
    compare = {"==": "__eq__", "!=": "__ne__", "<": "__lt__", ">=": "__ge__"}[op]
    for key in values:
        assert read(data, filters=[("x", op, key)]) == [v for v in values if getattr(v, compare)(key)]


@pytest.mark.parametrize(("type", "step", "first"), [(pa.date32(), 1, FIRST.date()), (INSTANT, DAY, FIRST)])
def test_statistics_are_rebased_and_still_prune(type, step, first):
    data = spark_file(pa.array([(-719_164 + n) * step for n in range(8)], type), DATETIME, row_group_size=2)
    table = pv.read_table(data, filters=[("x", "==", first + timedelta(3))])
    assert (table.num_rows, table.stats.row_groups_skipped) == (1, 3)
    statistics = pv.ParquetFile(data).metadata.row_group(0).column(0).statistics
    assert (statistics.min, statistics.max) == (first, first + timedelta(1))


def test_each_file_has_its_own_calendar():
    column = pa.array([-719_162], pa.date32())
    files = [spark_file(column, keys) for keys in (DATETIME, {}, DATETIME)]
    assert read(files) == [date(1, 1, 3), date(1, 1, 1), date(1, 1, 3)]
    assert read(files, filters=[("x", "==", date(1, 1, 1))]) == [date(1, 1, 1)]


@pytest.mark.parametrize("keys", [DATETIME, {VERSION: "2.4.8"}])
def test_a_table_that_is_written_again_is_not_rebased_twice(keys):
    table = pv.read_table(spark_file(pa.array([-719_164], pa.date32()), keys))
    assert read(write(table.to_arrow())) == read(write(table)) == [date(1, 1, 1)]
