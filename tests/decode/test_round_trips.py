"""What pyarrow writes comes back: each type, encoding, share of nulls, page shape and codec."""

from itertools import cycle, product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.compare import assert_same, assert_same_arrow
from tests.support.strategies import CODECS, FLAT_TYPES, layouts, nested_types, tables
from tests.support.writers import pyarrow_read, write


def encodings_of(type):
    if pa.types.is_boolean(type):
        return ["RLE"]
    if type in (pa.string(), pa.binary()):
        return ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
    if type in (pa.float32(), pa.float64()):
        return ["BYTE_STREAM_SPLIT"]
    if pa.types.is_integer(type) or pa.types.is_temporal(type):
        return ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
    return ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"]


def options_for(encoding):
    if encoding == "fallback":
        return {"dictionary_pagesize_limit": 4, "write_batch_size": 5}
    return {} if encoding == "dictionary" else {"use_dictionary": False, "column_encoding": encoding}


def check(table, **options):
    data = write(table, **options)
    result = pv.read_table(data)
    assert_same(result.to_pydict(), table.to_pydict())
    assert_same_arrow(result.to_arrow(), pyarrow_read(data))
    assert result["x"].null_count == table["x"].null_count
    assert result["x"].is_null().tolist() == table["x"].is_null().to_pylist()


@pytest.mark.parametrize("type", FLAT_TYPES, ids=str)
@settings(max_examples=10)
@given(data=st.data(), layout=layouts())
def test_flat_columns_in_every_encoding(type, data, layout):
    table = data.draw(tables(st.just(type)))
    for encoding in ["PLAIN", "dictionary", "fallback", *encodings_of(type)]:
        check(table, **layout, **options_for(encoding))


@settings(max_examples=150)
@given(tables(nested_types(FLAT_TYPES), max_rows=60), layouts(), st.sampled_from(["dictionary", "PLAIN"]))
def test_random_nested_schemas(table, layout, encoding):
    check(table, **layout, **options_for(encoding))


@settings(max_examples=60)
@given(tables(nested_types(fixed_size_lists=True), max_rows=60), layouts())
def test_random_nested_schemas_with_fixed_size_lists(table, layout):
    result = pv.read_table(write(table, **layout))
    assert_same(result.to_pydict(), table.to_pydict())
    assert_same_arrow(result.to_arrow(), table)


@pytest.mark.parametrize("type", [pa.int64(), pa.float32(), pa.string(), pa.bool_(), pa.binary(5)], ids=str)
@settings(max_examples=6)
@given(data=st.data(), layout=layouts())
def test_list_items_in_every_encoding(type, data, layout):
    table = data.draw(tables(st.just(pa.list_(type)), max_rows=100))
    for encoding in encodings_of(type):
        check(table, **layout, **options_for(encoding))


@pytest.fixture(scope="module")
def large_table():
    """Enough rows for many pages, read windows and tasks, with validity that ends within a byte."""
    rng, rows, columns = np.random.default_rng(0), 150_003, {}
    few, many = rng.integers(0, 300, rows), rng.integers(-(2**62), 2**62, rows)
    for (name, values), nulls in product({"few": few, "many": many}.items(), [0, 0.01, 0.5]):
        numbers = pa.array(values, mask=rng.random(rows) < nulls)
        columns |= {f"{name} {nulls}": numbers, f"{name} {nulls} text": numbers.cast(pa.string())}
    columns["flags"] = pa.array(few < 100, mask=few % 7 == 0)
    columns["lists"] = pa.ListArray.from_arrays(np.sort(rng.integers(0, rows, rows + 1)), numbers)
    fields = [
        pa.field(name, column.type, "0." in name or name == "flags") for name, column in columns.items()
    ]
    return pa.table(columns, pa.schema([*fields[:-1], ("lists", columns["lists"].type)]))


@pytest.mark.parametrize(("codec", "version"), [*zip(CODECS, cycle(["1.0", "2.0"])), ("none", "2.0")])
def test_large_columns_on_any_number_of_threads(large_table, codec, version):
    options = {"row_group_size": 100_001, "max_rows_per_page": 7001, "data_page_version": version}
    data = write(
        large_table,
        compression=codec,
        compression_level=1 if codec in ("brotli", "gzip") else None,
        **options,
    )
    for threads in (1, 3):
        assert_same_arrow(pv.read_table(data, threads=threads).to_arrow(), large_table)


@pytest.mark.parametrize("encoding", ["PLAIN", "dictionary", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"])
def test_null_slots_hold_zero(encoding):
    values = [None if row % 3 or 200 < row < 400 else row + 1 for row in range(1000)]
    vector = pv.read_table(write({"x": values}, max_rows_per_page=70, **options_for(encoding)))["x"]
    assert vector.values.tolist() == [value or 0 for value in values]
