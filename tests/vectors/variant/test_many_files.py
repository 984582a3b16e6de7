"""Each file may shred a column in its own way."""

import pickle

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given

import parquet_vec as pv
from tests.support import thresholds, variants
from tests.support.compare import assert_same, joined
from tests.support.variants import stored_file, variant_file
from tests.support.writers import write, write_duckdb
from tests.vectors.variant.strategies import columns, shapes, widths

VALUES = [{"a": 1, "b": "x", "c": [1, None]}, {"a": 2.5}, 7, None]
FILES = [variant_file([*VALUES, ...], shape) for shape in ({"a": int}, {"a": float, "c": [int]}, None)]


@given(columns, shapes, shapes, widths)
def test_any_two_shreddings_give_the_values(values, one, other, width):
    vector = pv.read_table([variant_file(values, shape, width) for shape in (one, other)])["v"]
    assert_same(vector.to_pylist(), [None if value is ... else value for value in values] * 2)


def test_apaches_files_read_as_one(corpus):
    paths = sorted(corpus.glob("shredded_variant/*[0-9].parquet"))
    paths = [path for path in paths if path.stem not in ("case-087", "case-127", "case-137")]
    expected = [value for path in paths for value in pv.read_table(path)["var"]]
    assert_same(pv.read_table(paths)["var"].to_pylist(), expected)


def test_streams_splits_and_filters():
    expected = [*VALUES, None] * 3
    assert joined(pv.iter_batches(FILES, batch_size=4)) == expected
    tables = [
        pv.read_table(pickle.loads(pickle.dumps(split))) for split in pv.plan_splits(FILES, target_bytes=1)
    ]
    assert joined(tables) == expected
    assert {table.schema["v"].type for table in tables} == {pv.read_table(FILES)["v"].type}
    assert pv.read_table(FILES, filters=[("v", "is not", None)])["v"].to_pylist() == VALUES * 3
    assert pv.read_table(FILES)["v"].extract("a", "int64").to_pylist() == [1, None, None, None, None] * 3


def test_another_reader_takes_the_encoded_values():
    rows = ["{'b': 1, 'a': ['x']}", "{'b': 'y', 'c': 1.5}", "true"]
    events = pv.read_table([write_duckdb(None, query=f"SELECT {row}::VARIANT v") for row in rows])
    assert events["v"].names == ["metadata", "value"]
    assert [v for (v,) in duckdb.sql("FROM events").fetchall()] == [
        {"a": ["x"], "b": 1},
        {"b": "y", "c": 1.5},
        True,
    ]


def test_files_that_shred_alike_stay_shredded():
    assert "typed_value" in pv.read_table([FILES[0], variant_file([1], {"a": int})])["v"].names


def test_a_variant_in_a_list_beside_a_dictionary():
    def file(shape, label):
        item = pa.struct([variants.variant_field(shape), ("label", pa.dictionary(pa.int8(), pa.string()))])
        rows = [[{"v": row, "label": label} for row in variants.stored_rows(VALUES, shape)]]
        return write({"x": pa.array(rows, pa.list_(item))})

    files = [file({"a": int, "b": str}, "one"), file(None, "two")]
    batches = list(pv.iter_batches(files, batch_size=1))
    assert joined(batches) == [[{"v": value, "label": label} for value in VALUES] for label in ("one", "two")]
    assert batches[1]["x"].items["label"].codes.tolist() == [1] * 4
    assert batches[0]["x"].type == batches[1]["x"].type == pv.read_table(files).schema["x"].type


@thresholds.LARGEST_TEXT_BUFFER.lowered_to(100)
def test_values_past_one_buffer_take_several():
    values = [{"a": str(number) * 20} for number in range(9)]
    assert pv.read_table([variant_file(values, {"a": str}), FILES[2]])["v"].to_pylist()[:9] == values
    with pytest.raises(pv.LimitExceededError, match="once it is encoded"):
        pv.read_table([variant_file(["x" * 100], str), FILES[2]])


def test_a_shredded_name_that_the_metadata_lacks_raises():
    row = {"metadata": variants.metadata("b"), "typed_value": {"a": {"typed_value": 1}}}
    with pytest.raises(pv.CorruptFileError, match="not in its metadata"):
        pv.read_table([stored_file([row], {"a": int}), FILES[2]])


def test_a_plain_struct_is_no_variant():
    with pytest.raises(pv.ParquetError, match="but variant in"):
        pv.read_table([FILES[0], write({"v": [{"value": b"x"}]})])


def test_a_schema_may_ask_for_encoded_values():
    events = pv.dataset(FILES[1], schema={"v": "variant"})
    assert (
        events.read()["v"].to_pylist()
        == [v for (v,) in duckdb.sql("FROM events").fetchall()]
        == [*VALUES, None]
    )
    with pytest.raises(pv.ParquetError, match='declare it as "variant"'):
        pv.read_table(FILES, schema=pv.read_schema(FILES[0]))


def test_a_path_is_read_from_a_dataset_and_under_a_schema():
    for schema in (None, {"v": "variant"}, pv.read_schema(FILES), pv.read_table(FILES).to_arrow().schema):
        events = pv.dataset(FILES, schema=schema)
        for table in (events.read(columns=["v.a"]), events.head(15, columns=["v.a"])):
            assert table[0].to_pylist() == [1, 2.5, None, None, None] * 3
        assert joined(events.iter_batches(columns=["v.a"])) == [1, 2.5, None, None, None] * 3


def test_a_schema_may_declare_the_stored_struct():
    data, struct = variant_file([{"a": 1}, 5], {"a": int}), variants.variant_field({"a": int}).type
    stored = pv.read_table(data, schema={"v": struct})["v"]
    assert [row["typed_value"] for row in stored.to_pylist()] == [
        {"a": {"value": None, "typed_value": 1}},
        None,
    ]
    for shape in ({"b": int}, None):
        with pytest.raises(pv.ParquetError, match="cannot be read as struct"):
            pv.read_table(data, schema={"v": variants.variant_field(shape).type})
