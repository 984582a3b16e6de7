"""Delta Lake and Iceberg tables, read from their libraries' lists of live files."""

import datetime as dt

import pyarrow as pa
import pytest

import parquet_vec as pv

TRIPS = pa.table(
    {
        "city": ["New York", "a/b%20c", None, "Oslo"],
        "zip": ["007", "1", "1", "2"],
        "fare": [1.5, 2.5, 3.5, 4.5],
        "at": pa.array([dt.datetime(2024, 1, day) for day in (1, 2, 3, 4)], pa.timestamp("us", "UTC")),
    }
)


def by_fare(table):
    return sorted(table.to_pylist(), key=lambda row: row["at"])


def test_a_delta_table_after_a_deletion_and_a_new_column(tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    monkeypatch.chdir(tmp_path)
    deltalake.write_deltalake("lake/trips", TRIPS, partition_by=["city", "zip"])
    later = (
        TRIPS[3:].set_column(3, "at", [[dt.datetime(2025, 1, 1, tzinfo=dt.UTC)]]).append_column("tip", [[1]])
    )
    deltalake.write_deltalake("lake/trips", later, mode="append", schema_mode="merge")
    deltalake.DeltaTable("lake/trips").delete("fare = 3.5")
    expected = [row | {"tip": None} for row in TRIPS.take([0, 1, 3]).to_pylist()] + later.to_pylist()
    table = deltalake.DeltaTable("lake/trips")
    trips = pv.dataset(table.file_uris(), schema=table.schema().to_arrow())
    assert by_fare(trips.read()) == expected
    assert trips.read(filters=[("city", "==", "New York")]).to_pylist() == expected[:1]


def test_an_iceberg_table_after_columns_were_renamed(tmp_path):
    sql = pytest.importorskip("pyiceberg.catalog.sql")
    catalog = sql.SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("taxi")
    table = catalog.create_table("taxi.trips", TRIPS.schema)
    with table.update_spec() as spec:
        spec.add_identity("city")
    table.append(TRIPS[:3])
    with table.update_schema() as update:
        update.rename_column("fare", "price")
    with table.update_schema() as update:
        update.add_column("fare", table.schema().find_type("price"))
    table.append(TRIPS[3:].rename_columns({"fare": "price"}).append_column("fare", [[9.0]]))
    expected = (
        TRIPS.rename_columns({"fare": "price"}).append_column("fare", [[None, None, None, 9.0]]).to_pylist()
    )
    files = [task.file.file_path for task in table.scan().plan_files()]
    trips = pv.dataset(files, schema=table.schema().as_arrow(), match_by="field_id")
    assert by_fare(trips.read()) == expected == by_fare(table.scan().to_arrow())
    assert trips.read(filters=[("city", "==", "New York"), ("price", "<", 2)]).to_pylist() == expected[:1]
    catalog.close()
