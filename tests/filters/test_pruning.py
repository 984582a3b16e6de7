import math
import struct
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.format.schema.types import DataType
from tests.filters.oracle import holds
from tests.filters.prune import Pruner
from tests.support.builder import Chunk, column_file, leaf, statistics
from tests.support.pages import Page
from tests.support.writers import write, write_duckdb, write_polars

PAGES = [[1, 2], [3, None], [None, None], [7, 8]]
VALUES = [value for page in PAGES for value in page]


def with_bloom(values, type=None, ndv=1000):
    return write({"x": pa.array(values, type)}, bloom_filter_options={"x": {"ndv": ndv, "fpp": 0.001}})


@pytest.mark.parametrize(
    ("op", "value", "expected"),
    [
        ("==", 3, [(2, 4)]),
        ("==", 5, []),
        ("<", 4, [(0, 4)]),
        ("in", [2, 8], [(0, 2), (6, 8)]),
        ("!=", 3, [(0, 2), (6, 8)]),
        ("is", None, [(2, 6)]),
        ("is not", None, [(0, 4), (6, 8)]),
    ],
)
def test_the_page_index_leaves_the_rows_of_pages_that_may_match(op, value, expected):
    assert (
        Pruner(write({"x": VALUES}, write_page_index=True, max_rows_per_page=2)).rows(op, value) == expected
    )


def test_a_file_without_indexes_costs_no_read():
    pruner = Pruner(write({"x": VALUES}, write_page_index=False))
    assert (pruner.groups("==", 5), pruner.rows("==", 5), pruner.stats.read_calls) == ([0], None, 0)


def indexed(index, **chunk):
    meta = {"statistics": statistics(VALUES, "INT32")}
    pages = Chunk([Page(page) for page in PAGES], meta=meta, chunk=chunk, offset_index={}, column_index=index)
    return Pruner(column_file(leaf(repetition="optional"), pages))


@pytest.mark.parametrize(
    "damage",
    [
        {"null_pages": [True] * 4},
        {"null_pages": [True] * 4, "null_counts": [-1] * 4},
        {"null_pages": [True] * 4, "null_counts": None},
        {"null_pages": [True] * 4, "null_counts": [2] * 4},
        {"null_pages": [False] * 4},
        {"null_counts": [0, 0, 2, 0]},
        {"null_counts": [0, 1, 2]},
        {"min_values": lambda bounds: bounds[:-1]},
        {"min_values": lambda bounds: [struct.pack("<i", 9), *bounds[1:]]},
        {"max_values": lambda bounds: [b"\2", *bounds[1:]]},
        {"boundary_order": 2},
        {"min_values": lambda bounds: [struct.pack("<i", 2), *bounds[1:]]},
    ],
)
def test_a_page_index_that_contradicts_itself_is_dropped(damage):
    assert indexed({}).rows("==", 1) == [(0, 2)]
    assert indexed(damage).rows("==", 1) is None


@pytest.mark.parametrize(
    "place",
    [{"column_index_offset": 1 << 40}, {"column_index_length": 2**31 - 1}, {"column_index_length": 3}],
)
def test_a_page_index_outside_its_bytes_is_dropped(place):
    assert indexed({}, **place).rows("==", 1) is None


def test_pages_with_nan_are_kept():
    values = [1.0, math.nan, 5.0] * 10
    ranges = Pruner(write_polars(pa.table({"x": values}), data_page_size=64)).rows("==", 5)
    assert ranges in (None, [(0, 30)])


@pytest.mark.parametrize("ndv", [1000, 100_000], ids=["read whole", "read by block"])
@pytest.mark.parametrize(
    ("type", "make"),
    [
        (pa.int8(), lambda number: number - 50),
        (pa.uint8(), lambda number: number + 100),
        (pa.uint32(), lambda number: number + 2**31),
        (pa.int64(), lambda number: -number),
        (pa.float16(), float),
        (pa.float32(), float),
        (pa.float64(), lambda number: number / 7),
        (pa.decimal128(25, 2), lambda number: Decimal(number - 50) / 100),
        (pa.timestamp("ms"), lambda number: datetime(1950 + number, 1, 1)),
        (pa.string(), "label {:03}".format),
        (pa.binary(3), lambda number: b"%03d" % number),
    ],
)
def test_a_bloom_filter_rules_out_only_absent_values(type, make, ndv):
    pruner = Pruner(with_bloom([make(number) for number in range(0, 101, 2)], type, ndv))
    assert [number for number in range(101) if pruner.groups("==", make(number))] == list(range(0, 101, 2))
    assert pruner.groups("in", [make(1), make(3)]) == []
    assert pruner.groups("in", map(make, [1, 3, 5, 7, 9, 10])) == pruner.groups("!=", make(1)) == [0]


def test_a_large_bloom_filter_is_not_read_whole():
    pruner = Pruner(with_bloom([1, 3], ndv=100_000))
    assert pruner.groups("==", 2) == []
    assert pruner.stats.bytes_read < 200


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_bloom_filter_is_probed_for_both_zeros(zero):
    assert Pruner(with_bloom([-1.0, zero, 1.0])).groups("==", -zero) == [0]


def test_a_bloom_filter_is_probed_in_the_stored_type():
    data = with_bloom([1000, 3000, 5000], pa.timestamp("ms"))
    pruner = Pruner(data, read_as=DataType("timestamp", 64, "us"))
    assert pruner.groups("==", "1970-01-01T00:00:03") == [0]
    assert pruner.groups("==", "1970-01-01T00:00:03.000001") == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: bytes(len(stored)),
        lambda stored: stored[:16] + bytes(len(stored) - 16),
        lambda stored: b"\x15\x80\x10" + stored[3:],
        lambda stored: stored[:4] + b"\x2c" + stored[5:],
    ],
    ids=["wiped", "bitset wiped", "another size", "unknown algorithm"],
)
def test_a_damaged_bloom_filter_is_dropped(damage):
    data = with_bloom([1, 3, 5])
    chunk = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(0)
    start, stop = chunk.bloom_filter_offset, chunk.bloom_filter_offset + chunk.bloom_filter_length
    assert Pruner(data).groups("==", 2) == []
    assert Pruner(data[:start] + damage(data[start:stop]) + data[stop:]).groups("==", 2) == [0]


@pytest.mark.parametrize(
    "expression",
    [
        "(n - 5)::TINYINT", "(n + 200)::UTINYINT", "(n + 4000000000)::UINTEGER", "(n - 5)::FLOAT", "'v' || n",
        "(n - 5)::DECIMAL(4, 1)", "(n - 5)::DECIMAL(30, 1)", "DATE '2020-01-01' + n::INT",
        "make_timestamp(n * 1000000)::TIMESTAMP_S", "n::HUGEINT", "md5(n::TEXT)::UUID", "('v' || n)::BLOB",
    ],
)  # fmt: skip
def test_duckdb_bloom_filters_hold_every_value(expression):
    data = write_duckdb(
        None, query=f"SELECT {expression} AS x FROM (SELECT range % 10 AS n FROM range(2000))"
    )
    values = set(pq.read_table(pa.BufferReader(data))["x"].to_pylist())
    assert [Pruner(data).groups("==", value) for value in values] == [[0]] * 10


@pytest.mark.parametrize("name", ["stats", "with_length"])
def test_bloom_filters_of_other_writers_are_used(corpus, name):
    pruner = Pruner((corpus / f"data_index_bloom_encoding_{name}.parquet").read_bytes(), "String")
    assert (pruner.groups("==", "test"), pruner.groups("==", "pest")) == ([0], [])


CORPUS = [
    "alltypes_tiny_pages", "binary_truncated_min_max", "byte_array_decimal",
    "datapage_v1-uncompressed-checksum", "fixed_length_byte_array", "fixed_length_decimal",
    "fixed_length_decimal_legacy", "float16_nonzeros_and_nans", "float16_zeros_and_nans",
    "floating_orders_nan_count", "int32_decimal", "int32_with_null_pages", "nan_in_stats", "single_nan",
]  # fmt: skip


@pytest.mark.parametrize("name", CORPUS)
def test_pruning_loses_no_row_of_the_corpus(corpus, name):
    file = pq.ParquetFile(corpus / f"{name}.parquet")
    for column in file.schema_arrow.names:
        pruner = Pruner((corpus / f"{name}.parquet").read_bytes(), column)
        for group in range(file.num_row_groups):
            values = file.read_row_group(group, [column])[column].to_pylist()
            literals = [value for value in values[:: len(values) // 3 or 1] if value is not None]
            tests = [(op, literal) for op in ("==", "!=", "<", ">") for literal in literals]
            for op, literal in [*tests, ("is", None), ("is not", None)]:
                ranges = pruner.rows(op, literal, group) if group in pruner.groups(op, literal) else []
                left = list(values) if ranges is not None else []
                for start, stop in reversed(ranges or []):
                    del left[start:stop]
                assert [value for value in left if holds(value, op, literal)] == [], (column, op, literal)


@pytest.mark.parametrize(
    ("stored", "read", "outside"),
    [
        (pa.int32(), pa.uint32(), [-5, -1]),
        (pa.int64(), pa.uint64(), [-5, -1]),
        (pa.uint64(), pa.int64(), [1 << 63, (1 << 64) - 1]),
        (pa.decimal128(30, 0), pa.int64(), [10**25, 10**26]),
    ],
)
def test_a_list_of_integers_prunes_by_bounds_that_the_given_type_cannot_hold(stored, read, outside):
    data = write(pa.table({"x": pa.array([*outside, 1, 2], stored)}), row_group_size=2)
    table = pv.read_table(data, schema=pa.schema([("x", read)]), filters=[("x", "in", [0, 2])])
    assert (table["x"].to_pylist(), table.stats.row_groups_skipped) == ([2], 1)
