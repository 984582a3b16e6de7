"""An Iceberg table, or a scan of one, has the rows of pyiceberg's own scan."""

import datetime as dt
import pickle
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv

pytest.importorskip("pyiceberg")

from pyiceberg import expressions, types
from pyiceberg.manifest import DataFileContent, FileFormat

from bench.lakehouse.iceberg_commits import commit_deletes, deletion_vectors, new_catalog, position_deletes

MOMENT = dt.datetime(2024, 2, 28, 1, 2, 3, 456789)
FLAT = {
    "text": ["a b/c%20=+é", "x" * 40, None],
    "data": [b"\xff\x00", b"a", None],
    "flag": [True, False, None],
    "real": pa.array([0.1, -2.5, None], pa.float32()),
    "money": [Decimal("-1.25"), Decimal("1234567890123456789.01"), None],
    "day": [dt.date(1960, 1, 1), MOMENT.date(), None],
    "clock": [MOMENT.time(), dt.time(0), None],
    "zoned": [MOMENT.replace(tzinfo=dt.UTC), MOMENT.replace(year=1969, tzinfo=dt.UTC), None],
}
NESTED = pa.table(
    {
        "a": pa.array([10, 11], pa.int32()),
        "b": [20, 21],
        "real": pa.array([0.1, 0.5], pa.float32()),
        "point": [{"x": 1, "y": 2}, None],
        "points": [[{"x": 3, "y": 4}], []],
        "named": pa.array([[("k", {"x": 5})], []], pa.map_(pa.string(), pa.struct({"x": pa.int64()}))),
    }
)


@pytest.fixture
def catalog(tmp_path):
    return new_catalog(f"file://{tmp_path}")


@pytest.fixture
def numbers(catalog):
    """A table of two files, and their paths."""
    table = catalog.create_table("db.t", pa.schema({"id": pa.int64(), "odd": pa.int64()}))
    for ids in (range(10, 20), range(10)):
        table.append(pa.table({"id": ids, "odd": [n % 2 or None for n in ids]}))
    return table, [task.file.file_path for task in table.scan().plan_files()]


def assert_reads_as_the_library(scan):
    rows = pv.read_table(scan).to_pylist()
    assert (
        rows == scan.to_arrow().to_pylist() == pickle.loads(pickle.dumps(pv.dataset(scan))).read().to_pylist()
    )
    return rows


@pytest.mark.parametrize("partitions", [[], sorted(FLAT.keys() - {"real"})], ids=["bounds", "partitions"])
def test_each_type_is_read_and_no_match_is_ruled_out(catalog, partitions):
    rows = pa.table({"id": range(3), **FLAT})
    table = catalog.create_table("db.t", rows.schema)
    with table.update_spec() as spec:
        for name in partitions:
            spec.add_identity(name)
    for row in (2, 1, 0):
        table.append(rows.slice(row, 1))
    for file in pv.dataset(table).files:  # The files of a migrated Hive table lack its partition columns.
        pq.write_table(pq.ParquetFile(file).read().drop_columns(partitions), file)
    assert assert_reads_as_the_library(table.scan()) == rows.to_pylist()
    dataset = pv.dataset(table)
    for name in FLAT:
        for row, value in enumerate(rows[name].to_pylist()):
            splits = dataset.plan_splits(filters=[(name, "is" if value is None else "==", value)])
            assert pv.read_table(splits)["id"].to_pylist() == [row]


@pytest.mark.parametrize("has_ids", [True, False], ids=["field ids", "name mapping"])
def test_columns_are_renamed_promoted_dropped_and_added_again(catalog, tmp_path, has_ids):
    table = catalog.create_table("db.t", NESTED.schema)
    if has_ids:
        table.append(NESTED)
    else:
        pq.write_table(NESTED, tmp_path / "added.parquet")
        table.add_files([str(tmp_path / "added.parquet")])
    before = table.current_snapshot().snapshot_id
    with table.update_schema() as update:
        update.update_column("a", types.LongType()).update_column("real", types.DoubleType())
        update.delete_column("b").rename_column("point.x", "z").rename_column("points.element.y", "w")
    with table.update_schema() as update:
        update.rename_column("a", "c").add_column(("point", "added"), types.LongType())
    if has_ids:
        table.update_schema().add_column("b", types.StringType()).commit()
    first = assert_reads_as_the_library(table.scan())[0]
    assert (first["c"], first.get("b"), first["point"]) == (10, None, {"z": 1, "y": 2, "added": None})
    assert pv.dataset(table).count_rows([("c", "==", 10), ("real", "==", 0.1), ("point.z", "<", 2)]) == 1
    assert assert_reads_as_the_library(table.scan(snapshot_id=before)) == NESTED.to_pylist()


def test_older_files_have_a_columns_default(numbers):
    table, _ = numbers
    with table.update_schema() as update:
        update.add_column("city", types.StringType(), required=True, default_value="Oslo")
        update.add_column("day", types.DateType(), default_value=MOMENT.date())
    new = {"id": [20], "odd": [None], "city": ["Lima"], "day": [None]}
    table.append(pa.table(new, table.schema().as_arrow()))
    rows = assert_reads_as_the_library(table.scan())
    assert [(row["city"], row["day"]) for row in rows[:2]] == [("Lima", None), ("Oslo", MOMENT.date())]
    assert pv.dataset(table).count_rows([("city", "==", "Oslo")]) == 20


def test_a_scans_filter_columns_and_limit_hold(numbers):
    table, paths = numbers
    commit_deletes(table, position_deletes(table, {paths[0]: [3]}))
    for options in [
        {"row_filter": "odd != 0 and id > 2", "selected_fields": ("id",)},
        {"row_filter": "odd is null or id in (3, 5)"},
        {"row_filter": "ID > 100", "case_sensitive": False},
        {"limit": 12},
        {"row_filter": "odd = 1", "limit": 6},
    ]:
        scan = table.scan(**options)
        rows = assert_reads_as_the_library(scan)
        assert pv.read_table(scan, columns=None, filters=[("id", ">=", 0)]).to_pylist() == rows
        assert pv.dataset(scan).scan_polars().collect().to_dicts() == rows


def test_a_scan_may_test_uuids_and_names_with_dots(catalog):
    low, high = UUID(int=5), UUID(int=1 << 127)
    rows = pa.table(
        {
            "id": range(3),
            "key": pa.array([low.bytes, high.bytes, None], pa.uuid()),
            "a.b": [1, 2, None],
            "c.d": [{"e.f": "x"}, {"e.f": "yz"}, None],
        }
    )
    table = catalog.create_table("db.t", rows.schema)
    table.append(rows)
    for row_filter, ids in [
        (expressions.EqualTo("key", high), [1]),
        (expressions.LessThan("key", high), [0]),
        (expressions.NotIn("key", [low, UUID(int=0)]), [1, 2]),
        (expressions.GreaterThan("a.b", 1) | expressions.IsNull("key"), [1, 2]),
        (~expressions.StartsWith("c.d.e.f", "y"), [0]),
    ]:
        assert pv.read_table(table.scan(row_filter, selected_fields=("id",)))["id"].to_pylist() == ids


def test_several_delete_files_and_vectors_apply_together(numbers):
    table, paths = numbers
    before = table.current_snapshot().snapshot_id
    commit_deletes(table, position_deletes(table, {paths[0]: [0, 9], paths[1]: [1], "gone": [99]}))
    commit_deletes(table, position_deletes(table, {paths[0]: [0, 1]}))
    commit_deletes(table, deletion_vectors(table, {paths[1]: range(1, 9)}))
    assert [row["id"] for row in assert_reads_as_the_library(table.scan())] == [*range(2, 9), 10, 19]
    assert len(assert_reads_as_the_library(table.scan(snapshot_id=before))) == 20


@pytest.mark.parametrize("write", [position_deletes, deletion_vectors])
def test_a_delete_outside_its_file_is_damage(numbers, write):
    table, paths = numbers
    commit_deletes(table, write(table, {paths[0]: [1 << 40]}))
    with pytest.raises(pv.CorruptFileError, match=r"-deletes.*outside a data file of 10 rows"):
        pv.dataset(table)


def test_a_deletion_vector_is_checked_against_its_checksum(numbers):
    table, paths = numbers
    vector = deletion_vectors(table, {paths[0]: [7]})
    commit_deletes(table, vector)
    file = Path(vector.file_path.removeprefix("file://"))
    file.write_bytes(file.read_bytes().replace(b"\x07\x00", b"\x06\x00", 1))
    with pytest.raises(pv.CorruptFileError, match="checksum"):
        pv.dataset(table)


@pytest.mark.parametrize(
    ("position", "value", "problem"),
    [(0, DataFileContent.EQUALITY_DELETES, "equality deletes"), (2, FileFormat.ORC, "ORC, not Parquet")],
)
def test_deletes_that_we_do_not_apply_are_refused(numbers, position, value, problem):
    table, paths = numbers
    file = position_deletes(table, {paths[0]: [0]})
    file[position] = value
    commit_deletes(table, file)
    with pytest.raises(pv.UnsupportedFeatureError, match=problem):
        pv.dataset(table)


@pytest.mark.parametrize("reused", ["a", "point", "point.x"])
def test_no_match_is_ruled_out_once_a_mapped_name_is_reused(catalog, tmp_path, reused):
    rows = NESTED.select(["a", "point"]).slice(0, 1)
    table = catalog.create_table("db.t", rows.schema)
    pq.write_table(rows, tmp_path / "added.parquet")
    table.add_files([str(tmp_path / "added.parquet")])
    type = table.schema().find_type(reused)
    table.update_schema().rename_column(reused, "old").commit()
    table.update_schema().add_column(tuple(reused.split(".")), type).commit()
    whole = pv.read_table(table).to_arrow().flatten()
    for name in whole.column_names:
        nulls = whole[name].null_count
        assert pv.dataset(table).count_rows([(name, "is", None)]) == nulls
        assert pv.dataset(table).count_rows([(name, "is not", None)]) == 1 - nulls
        assert pv.dataset(table.scan(f"{name} is null")).count_rows() == nulls


@pytest.mark.parametrize("row_filter", ["point.y > 2", "point.y is null", "point.text like 'b%'"])
def test_a_scan_may_test_a_field_that_it_does_not_select(catalog, row_filter):
    points = [{"x": 1, "y": 2, "text": "a"}, {"x": 3, "y": 4, "text": "bc"}, None]
    rows = pa.table({"id": range(3), "point": points})
    table = catalog.create_table("db.t", rows.schema)
    table.append(rows)
    scan = table.scan(row_filter, selected_fields=("point.x", "id"))
    expected = assert_reads_as_the_library(scan)
    assert len(expected) == 1
    assert pv.read_table(pv.plan_splits(scan)).to_pylist() == expected
    assert pv.read_table(scan, schema={"point.x": "float64"}).to_pylist() == expected
    assert pv.dataset(scan).scan_polars().collect().to_dicts() == expected
    assert assert_reads_as_the_library(scan.update(limit=1)) == expected


@pytest.mark.parametrize("row_filter", ["n > 1", "text like 'b%'", "part = 'q' and id < 2", "point.y = 4"])
def test_a_scan_may_test_a_field_that_a_whole_schema_leaves_out(catalog, row_filter):
    rows = pa.table({"id": [0, 1, 2], "n": [1, 2, 0], "text": ["a", "bc", "d"], "part": ["p", "q", "q"]})
    rows = rows.append_column("point", pa.array([{"x": 1, "y": 2}, {"x": 3, "y": 4}, None]))
    table = catalog.create_table("db.t", rows.schema)
    table.update_spec().add_identity("part").commit()
    table.append(rows)
    schema = pa.schema({"id": pa.int64(), "point": pa.struct({"x": pa.int64()})})
    expected = [{"id": 1, "point": {"x": 3}}]
    dataset = pv.dataset(table.scan(row_filter), schema=schema)
    assert dataset.read().to_pylist() == expected
    assert [row for batch in dataset.iter_batches() for row in batch.to_pylist()] == expected
    assert pv.read_table(dataset.plan_splits()).to_pylist() == expected
    assert dataset.scan_polars().collect().to_dicts() == expected
    assert dataset.count_rows() == 1


@pytest.mark.parametrize(
    "row_filter",
    ["later is null", "later = 1", "later = 1 or key < 3", "odd is null", "odd = 1", "seven = 7 and key > 4"],
)
def test_an_old_snapshot_may_be_filtered_on_later_columns(numbers, row_filter):
    table, _ = numbers
    before = table.current_snapshot().snapshot_id
    table.update_schema().delete_column("odd").rename_column("id", "key").commit()
    with table.update_schema() as update:
        update.add_column("later", types.LongType()).add_column("odd", types.LongType())
        update.add_column("seven", types.LongType(), default_value=7)
    assert_reads_as_the_library(table.scan(row_filter, snapshot_id=before))


@pytest.mark.parametrize(("filters", "lowest"), [(None, 0), ([], 0), ([("id", ">=", 4)], 4)])
def test_filters_only_narrow_the_splits_of_a_scan(numbers, filters, lowest):
    table, _ = numbers
    scan = table.scan(row_filter="odd = 1")
    expected = [row for row in scan.to_arrow().to_pylist() if row["id"] >= lowest]
    splits = pickle.loads(pickle.dumps(pv.plan_splits(scan)))
    assert pv.read_table(splits, filters=filters).to_pylist() == expected
    assert [row for split in splits for row in pv.read_table(split, filters=filters).to_pylist()] == expected
