"""A filtered read equals the whole read, filtered, or raises."""

import operator
from datetime import date
from decimal import Decimal
from functools import cache, reduce
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.filters import oracle
from tests.support.writers import write, write_duckdb

NUMBERS = [-20, -3, 0, 1, 2, 9, 10, 100]
"""As text they sort in another order."""
UUIDS = [UUID(int=number * 0x1F2E3D4C5B6A79887766554433221101) for number in range(1, 9)]
CENTS = pa.decimal128(9, 2)
TO_NUMBERS = [
    pa.int8(),
    pa.int64(),
    pa.float32(),
    pa.float64(),
    CENTS,
    pa.decimal128(30, 4),
    pa.decimal128(5),
]
TO_TIMES = [pa.timestamp("s"), pa.timestamp("us"), pa.timestamp("ms", "UTC"), pa.date32(), pa.int64()]
TO_BYTES = [pa.string(), pa.binary(), pa.uuid()]
DAYS = [date(1969 + number, 1, 1) for number in range(8)]
STORED = {
    "int16": (pa.array(NUMBERS, pa.int16()), [*TO_NUMBERS, pa.string(), pa.date32(), pa.duration("s")]),
    "uint32": (pa.array([0, 1, 2**31, 2**32 - 1], pa.uint32()), [pa.int64(), pa.float64(), pa.string()]),
    "double": (pa.array(NUMBERS, pa.float64()), TO_NUMBERS),
    "decimal": (pa.array(map(Decimal, NUMBERS), CENTS), [*TO_NUMBERS, pa.string()]),
    "digits": (pa.array(map(str, NUMBERS)), [*TO_NUMBERS, pa.binary()]),
    "date": (pa.array(DAYS), [*TO_TIMES, pa.string()]),
    "timestamp": (pa.array(DAYS).cast(pa.timestamp("ms")), TO_TIMES),
    "duration": (
        pa.array([1000 * n for n in NUMBERS], pa.duration("ms")),
        [pa.duration("s"), pa.duration("us")],
    ),
    "uuid": (pa.array([own.bytes for own in UUIDS], pa.uuid()), [*TO_BYTES, pa.binary(16)]),
    "uuid text": (pa.array(map(str, UUIDS)), TO_BYTES),
    "sixteen bytes": (pa.array([b"%016d" % abs(number) for number in NUMBERS]), [*TO_BYTES, pa.binary(16)]),
}
CASTS = [(name, target) for name, (_, targets) in STORED.items() for target in targets]
PRUNABLE = {"row_group_size": 4, "write_page_index": True, "write_batch_size": 2, "data_page_size": 1}


@cache
def file_of(name, use_dictionary):
    """Return a file of the values and a null, with every kind of statistic."""
    values = STORED[name][0]
    values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    table = {"x": values, "id": range(len(values))}
    return write(table, use_dictionary=use_dictionary, bloom_filter_options={"x": {"ndv": 10}}, **PRUNABLE)


@pytest.mark.parametrize(("name", "target"), CASTS, ids=str)
@settings(max_examples=8)
@given(data=st.data(), use_dictionary=st.booleans())
def test_through_a_cast(name, target, data, use_dictionary):
    file = pv.ParquetFile(file_of(name, use_dictionary), schema={"x": target})
    whole = file.read()["x"]
    columns = {"x": whole.to_pylist()}
    lookup = st.sampled_from(columns["x"][:-1]).map(lambda value: [[("x", "==", value)]])
    for filters in data.draw(st.tuples(lookup, oracle.filters(columns))):
        expected = oracle.matching(columns, filters, {"x": whole.type.bits})
        assert file.read(filters=filters)["id"].to_pylist() == expected


def test_duckdbs_uuids_are_all_found_as_text():
    data = write_duckdb(None, query="SELECT md5(range::text)::uuid AS u FROM range(50)")
    file = pv.ParquetFile(data, schema={"u": "string"})
    for text in file.read()["u"].to_pylist():
        assert file.read(filters=[("u", "==", text)])["u"].to_pylist() == [text]


PATHS = [("a", "b", "c"), ("a", "b.c"), ("a.b", "c"), ("a.b.c",), ("a", "d")]
"""All but the last are spelled alike when dots join them."""


def nested(values):
    """Return a row that has the given value at each path."""
    row = {}
    for path, value in values.items():
        reduce(lambda struct, name: struct.setdefault(name, {}), path[:-1], row)[path[-1]] = value
    return row


@st.composite
def tables_of_lookalikes(draw):
    """Draw a table that has some of the paths, and list those."""
    paths = draw(st.lists(st.sampled_from(PATHS), min_size=1, unique=True))
    rows = [nested({path: draw(st.integers(0, 3)) for path in paths}) for _ in range(4)]
    return pa.Table.from_pylist([*rows, nested(dict.fromkeys(paths)), {}]), paths


@settings(max_examples=60)
@given(st.lists(tables_of_lookalikes(), min_size=1, max_size=2), st.data())
def test_through_nested_and_dotted_names(tables, data):
    files = [write(table, **PRUNABLE) for table, _ in tables]
    paths = sorted({path for _, own in tables for path in own})
    name, field = ".".join(data.draw(st.sampled_from(paths))), pc.field(*data.draw(st.sampled_from(paths)))
    dataset = pv.dataset(files, schema=data.draw(st.sampled_from([None, {name: "float64"}])))
    whole = dataset.read().to_arrow()
    compare = data.draw(st.sampled_from([operator.eq, operator.ne, operator.lt]))
    for expression in (compare(field, 1), field.is_null(), ~field.isin([1, 2])):
        assert dataset.read(filters=expression).to_pylist() == whole.filter(expression).to_pylist()
    columns = {name: dataset.read(columns=[name])[name].to_pylist()}
    filters = data.draw(oracle.filters(columns))
    rows = whole.to_pylist()
    assert dataset.read(filters=filters).to_pylist() == [
        rows[row] for row in oracle.matching(columns, filters)
    ]
