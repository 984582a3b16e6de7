"""A Delta table has the rows of deltalake's own scan."""

import datetime as dt
import json
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv

pytest.importorskip("deltalake")

from deltalake import DeltaTable, write_deltalake

from bench.lakehouse.delta_commits import actions, commit, deletion, protocol

MOMENT = dt.datetime(2024, 2, 28, 1, 2, 3, 456789)
FLAT = {
    "text": ["a b/c%20=+é", "x" * 70 + "é", None],
    "flag": [True, False, None],
    "small": pa.array([-1, 2, None], pa.int8()),
    "real": pa.array([0.1, -2.5, None], pa.float32()),
    "money": [Decimal("1.25"), Decimal("1234567890123456789.01"), None],
    "day": [dt.date(1960, 1, 1), MOMENT.date(), None],
    "zoned": [MOMENT.replace(tzinfo=dt.UTC), MOMENT.replace(year=2025, tzinfo=dt.UTC), None],
    "naive": [MOMENT, MOMENT.replace(year=1969), None],
}
NESTED = {
    "id": [0, 1],
    "a": [10, 11],
    "b": [20, 21],
    "point": [{"x": 1, "y": 2}, None],
    "points": [[{"x": 3, "y": 4}], []],
    "named": pa.array([[("k", {"x": 5})], None], pa.map_(pa.string(), pa.struct({"x": pa.int64()}))),
    "part": ["p", "q"],
}


def assert_reads_as_the_library(path, **options):
    table = DeltaTable(path, **options)
    ours = pv.read_table(table).to_arrow()
    assert ours.schema.types == pa.schema(table.schema().to_arrow()).types
    assert sorted(map(repr, ours.to_pylist())) == sorted(map(repr, pa.table(table.scan()).to_pylist()))
    return ours


def change_schema(path, change, *others):
    metadata = actions(path, "metaData")[-1]
    schema = json.loads(metadata["schemaString"])
    change(schema["fields"])
    commit(path, *others, {"metaData": metadata | {"schemaString": json.dumps(schema)}})


@pytest.mark.parametrize("partitions", [None, list(FLAT)], ids=["bounds", "partitions"])
def test_each_type_is_read_and_no_match_is_ruled_out(tmp_path, partitions):
    path = tmp_path / "a table%41"
    rows = pa.table({"id": range(3), **FLAT})
    for row in range(3):
        write_deltalake(path, rows.slice(row, 1), mode="append", partition_by=partitions)
    assert assert_reads_as_the_library(path).sort_by("id").to_pylist() == rows.to_pylist()
    dataset = pv.dataset(DeltaTable(path))
    for name in FLAT:
        for row, value in enumerate(rows[name].to_pylist()):
            condition = (name, "is" if value is None else "==", value)
            assert dataset.read(filters=[condition])["id"].to_pylist() == [row]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_partition_of_nan_is_filtered_without_a_warning(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [0, 1], "real": [float("nan"), 1]}), partition_by="real")
    assert pv.read_table(DeltaTable(tmp_path), filters=[("real", "!=", 1)])["id"].to_pylist() == [0]


def test_an_empty_partition_value_is_null_as_the_protocol_says(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [0], "part": [""]}), partition_by="part")
    assert pv.read_table(DeltaTable(tmp_path)).to_pylist() == [{"id": 0, "part": None}]


def test_bounds_that_spark_has_cut_short_lose_no_row(tmp_path):
    texts = ["a" * 32 + "\U0001f600", "b"]
    write_deltalake(tmp_path, pa.table({"text": texts[:1], "real": [float("nan")]}))
    (add,) = actions(tmp_path, "add")
    bounds = {
        "minValues": {"text": "a" * 32, "real": 1},
        "maxValues": {"text": "a" * 32 + "\ufffd", "real": 1},
    }
    commit(tmp_path, {"add": add | {"stats": json.dumps({"numRecords": 1, **bounds})}})
    dataset = pv.dataset(DeltaTable(tmp_path))
    assert dataset.count_rows([("text", "in", texts)]) == dataset.count_rows([("real", "!=", 1)]) == 1


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_renamed_dropped_and_added_again(tmp_path, mode):
    write_deltalake(
        tmp_path, pa.table(NESTED), partition_by="part", configuration={"delta.columnMapping.mode": mode}
    )
    assert assert_reads_as_the_library(tmp_path).sort_by("id").to_pylist() == pa.table(NESTED).to_pylist()

    def change(fields):
        fields[1]["name"], fields[2]["name"] = "b", "a"
        fields[2]["metadata"] = {"delta.columnMapping.id": 99, "delta.columnMapping.physicalName": "new"}
        fields[3]["type"]["fields"][0]["name"] = "z"
        fields[4]["type"]["elementType"]["fields"][1]["name"] = "w"

    change_schema(tmp_path, change)
    first = assert_reads_as_the_library(tmp_path).sort_by("id").to_pylist()[0]
    assert (first["a"], first["b"], first["point"]) == (None, 10, {"z": 1, "y": 2})
    dataset = pv.dataset(DeltaTable(tmp_path))
    assert dataset.count_rows([("b", "==", 10), ("point.z", "==", 1), ("a", "is", None)]) == 1
    assert pv.read_table(dataset.plan_splits()) == dataset.read()


@pytest.mark.parametrize("mode", ["none", "name", "id"])
def test_a_variant_is_read_as_one_at_any_depth(tmp_path, mode):
    seven = {"metadata": b"\x01\x00\x00", "value": b"\x0c\x07"}  # no keys, and an int8
    rows = pa.table({"v": [seven, None], "list": [[seven], []], "struct": [seven, None]})
    write_deltalake(tmp_path, rows, configuration={"delta.columnMapping.mode": mode})
    (file,) = tmp_path.glob("**/*.parquet")
    stored = pq.read_schema(file)
    variant = rows["v"].type  # The names of a variant's parts are never mapped.
    stored = stored.set(0, stored[0].with_type(variant)).set(1, stored[1].with_type(pa.list_(variant)))
    columns = [rows["v"], rows["list"], pq.read_table(file).column(2)]
    pq.write_table(pa.table(columns, schema=stored), file)

    def change(fields):
        fields[0]["type"] = fields[1]["type"]["elementType"] = "variant"

    add = actions(tmp_path, "add")[0] | {"size": file.stat().st_size, "stats": None}
    change_schema(tmp_path, change, protocol("variantType", "columnMapping"), {"add": add})
    assert pv.read_table(DeltaTable(tmp_path)).to_pylist() == [
        {"v": 7, "list": [7], "struct": seven},
        {"v": None, "list": [], "struct": None},
    ]


def test_a_path_is_read_from_a_variant_that_its_file_stores_as_a_plain_struct(tmp_path):
    a_is_seven = {"metadata": b"\x01\x01\x00\x01a", "value": b"\x02\x01\x00\x00\x02\x0c\x07"}
    write_deltalake(tmp_path, pa.table({"v": [a_is_seven, None], "s": [{"v": a_is_seven}, None]}))

    def change(fields):
        fields[0]["type"] = fields[1]["type"]["fields"][0]["type"] = "variant"

    change_schema(tmp_path, change, protocol("variantType"))
    table = pv.dataset(DeltaTable(tmp_path))
    file = pv.dataset(table.files, schema=table.schema)
    for dataset in table, file:
        assert dataset.read(columns=["v.a", "v.b", "s.v.a"]).to_pylist() == [
            {"v.a": 7, "v.b": None, "s.v.a": 7},
            {"v.a": None, "v.b": None, "s.v.a": None},
        ]
        with pytest.raises(TypeError, match="filters take no path into a variant"):
            dataset.read(filters=[("v.a", "is", None)])


def test_a_required_field_is_null_where_the_struct_around_it_is(tmp_path):
    inner = pa.struct([pa.field("x", pa.int64(), nullable=False)])
    outer = pa.struct([pa.field("inner", inner, nullable=False)])
    write_deltalake(tmp_path, pa.table({"s": pa.array([{"inner": {"x": 1}}, None], outer)}))
    table = pv.dataset(DeltaTable(tmp_path))
    for dataset in table, pv.dataset(table.files, schema=table.schema):
        assert dataset.read(columns=["s.inner.x"])["s.inner.x"].to_pylist() == [1, None]
        assert dataset.read(filters=[("s.inner.x", "is", None)])["s"].to_pylist() == [None]


def test_widened_and_added_columns_are_read(tmp_path):
    old = {"n": pa.array([1], pa.int32()), "x": pa.array([0.5], pa.float32()), "day": [MOMENT.date()]}
    write_deltalake(tmp_path, pa.table(old))

    def change(fields):
        for field, type in zip(fields, ["long", "double", "timestamp_ntz"], strict=True):
            field["metadata"] = {"delta.typeChanges": [{"fromType": field["type"], "toType": type}]}
            field["type"] = type
        fields.append({"name": "added", "type": "string", "nullable": True, "metadata": {}})

    change_schema(tmp_path, change, protocol("typeWidening", "timestampNtz"))
    midnight = dt.datetime(2024, 2, 28)
    table = pv.read_table(DeltaTable(tmp_path), filters=[("day", "==", midnight)])
    assert table.to_pylist() == [{"n": 1, "x": 0.5, "day": midnight, "added": None}]


def test_sparks_int96_and_names_in_another_case_are_read(tmp_path):
    rows = pa.table({"time": FLAT["zoned"], "point": [{"x": 1}] * 3})
    write_deltalake(tmp_path, rows)
    (add,) = actions(tmp_path, "add")
    stored = pa.table({"TIME": FLAT["zoned"], "point": [{"X": 1}] * 3})
    pq.write_table(stored, tmp_path / add["path"], use_deprecated_int96_timestamps=True, store_schema=False)
    dataset = pv.dataset(DeltaTable(tmp_path))
    assert dataset.read().to_arrow() == pa.table(dataset.iter_batches()) == rows


def test_the_version_is_the_one_that_the_object_has(tmp_path):
    path = tmp_path / "a table%41"
    write_deltalake(path, pa.table({"id": range(100), "part": ["a b%"] * 100}), partition_by="part")
    commit(path, protocol("deletionVectors"), *deletion(path, actions(path, "add")[0], [1]))
    loaded = DeltaTable(path)
    commit(path, *deletion(path, actions(path, "add")[-1], [1, 2, 99]))
    DeltaTable(path).create_checkpoint()
    assert pv.read_table(loaded).num_rows == 99
    assert [len(assert_reads_as_the_library(path, version=version)) for version in range(3)] == [100, 99, 97]


def test_a_clones_files_may_lie_outside_it(tmp_path):
    write_deltalake(tmp_path / "first table", pa.table({"id": [1, 2]}))
    write_deltalake(tmp_path / "clone", pa.table({"id": [3]}))
    (add,) = actions(tmp_path / "first table", "add")
    add["path"] = (tmp_path / "first table" / add["path"]).as_uri()
    commit(tmp_path / "clone", protocol("deletionVectors"), deletion(tmp_path / "clone", add, [0])[1])
    assert pv.read_table(DeltaTable(tmp_path / "clone"))["id"].to_pylist() == [2, 3]


def test_a_deletion_vector_is_found_by_a_prefix_or_a_path_and_is_checked(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": range(9)}))
    remove, change = deletion(tmp_path, actions(tmp_path, "add")[0], [7])
    (written,) = tmp_path.glob("*.bin")
    (tmp_path / "ab").mkdir()
    file = written.rename(tmp_path / "ab" / written.name)
    vector = change["add"]["deletionVector"]
    vector["pathOrInlineDv"] = "ab" + vector["pathOrInlineDv"]
    commit(tmp_path, protocol("deletionVectors"), remove, change)
    assert len(assert_reads_as_the_library(tmp_path)) == 8
    remove, change = deletion(tmp_path, change["add"], [7])
    change["add"]["deletionVector"] |= {"storageType": "p", "pathOrInlineDv": file.as_uri()}
    commit(tmp_path, remove, change)
    assert len(assert_reads_as_the_library(tmp_path)) == 8
    data = file.read_bytes()
    for damaged, problem in [
        (data.replace(b"\x07\x00", b"\x06\x00"), "checksum"),
        (data[:-1], "lies outside"),
    ]:
        file.write_bytes(damaged)
        with pytest.raises(pv.CorruptFileError, match=problem):
            pv.dataset(DeltaTable(tmp_path))


def test_a_reader_feature_that_we_do_not_know_is_refused(tmp_path, monkeypatch):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    table = DeltaTable(tmp_path)
    # deltalake refuses to load a feature that it does not know, so this stands for a later release of it.
    newer = table.protocol()._replace(min_reader_version=3, reader_features=["rowShuffling"])
    monkeypatch.setattr(table, "protocol", lambda: newer)
    with pytest.raises(pv.UnsupportedFeatureError, match="rowShuffling"):
        pv.dataset(table)


def test_the_lines_in_a_directorys_refusal_read_it(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    with pytest.raises(pv.UnsupportedFeatureError) as refusal:
        pv.read_table(tmp_path)
    first, second = re.findall("`(.*?)`", str(refusal.value))
    names = {"pv": pv}
    exec(first, names)
    assert eval(second, names).to_pylist() == [{"id": 1}]
