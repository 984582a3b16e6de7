"""A dotted name in `columns` reads one path of a variant."""

import pickle

import pyarrow as pa
import pytest
from hypothesis import given

import parquet_vec as pv
from tests.support.compare import assert_same, joined
from tests.support.variants import variant_file
from tests.vectors.variant.strategies import columns, shapes, widths

EVENTS = [
    {"id": 1, "user": {"name": "Ann " * 9, "tags": ["a"]}, "password": "hunter2"},
    {"user": 5},
    [],
    None,
    ...,
]
SHAPES = [None, int, {"id": int}, {"user": None}, {"user": {"name": str}}, {"user": {"tags": [str]}}]
FILES = [variant_file(EVENTS, shape) for shape in SHAPES]


def at(value, path):
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


@given(columns, shapes, widths)
def test_any_path_gives_the_values_there(values, shape, width):
    paths = ["a", "b", "é", "a.b", "b.a"]
    table = pv.read_table(variant_file(values, shape, width), columns=[f"v.{path}" for path in paths])
    assert_same([vector.to_pylist() for vector in table], [[at(v, path) for v in values] for path in paths])


@pytest.mark.parametrize("path", ["id", "user", "user.name", "user.tags", "user.none"])
def test_files_of_any_shredding_alone_together_and_in_streams(path):
    name, expected = f"v.{path}", [at(event, path) for event in EVENTS]
    for data in FILES:
        table = pv.read_table(data, columns=[name])
        assert (table.column_names, str(table.schema[0].type), table[0].to_pylist()) == (
            [name],
            "variant",
            expected,
        )
        assert b"hunter2" not in pickle.dumps(table)
        pa.table(table).validate(full=True)
    assert joined(pv.iter_batches(FILES, columns=[name], batch_size=3)) == expected * len(FILES)
    assert joined(
        map(pv.read_table, pv.plan_splits(FILES, columns=[name], target_bytes=1))
    ) == expected * len(FILES)


def test_a_shredded_path_reads_only_its_own_leaves():
    data = variant_file(
        [{"id": n, "a": f"{n:099}", "b": f"{n:099}"} for n in range(500)], {"id": int, "a": str}
    )
    whole, path = pv.read_table(data), pv.read_table(data, columns=["v.id"])
    assert path[0].extract("", "int64").to_pylist() == list(range(500))
    assert [leaf.path for leaf in path.schema.columns] == [
        "v.metadata", "v.typed_value.id.value", "v.typed_value.id.typed_value"
    ]  # fmt: skip
    assert path.stats.bytes_allocated < whole.stats.bytes_allocated / 2


def test_stored_fields_keep_their_names():
    assert pv.read_table(FILES[2], columns=["v.typed_value.id.typed_value"])[0].to_pylist()[:2] == [1, None]
    for name in ("v.typed_value.none", "v.user.tags[0]", "v."):
        with pytest.raises(KeyError, match="no column"):
            pv.read_table(FILES[2], columns=[name])


def test_a_filter_takes_no_path():
    with pytest.raises(TypeError, match="no path into a variant"):
        pv.read_table(FILES[2], filters=[("v.id", "is", None)])
