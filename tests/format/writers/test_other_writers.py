"""Files from Polars, DuckDB and fastparquet."""

from functools import partial
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.compare import assert_same, assert_same_arrow
from tests.support.strategies import COMMON_TYPES, nested_types, tables
from tests.support.writers import write_duckdb, write_fastparquet, write_polars

WRITERS = {
    "polars": write_polars,
    "polars small pages": partial(write_polars, row_group_size=23, data_page_size=32, compression="lz4"),
    "duckdb v1": partial(write_duckdb, version="v1"),
    "duckdb v2": partial(write_duckdb, version="v2"),
}


def without_negative_zeros(value):
    """A writer whose dictionary takes both zeros for one value loses the sign."""
    if isinstance(value, dict):
        return {key: without_negative_zeros(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(without_negative_zeros, value))
    return value + 0.0 if isinstance(value, float) else value


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=50)
@given(table=tables(st.sampled_from(COMMON_TYPES) | nested_types(), max_rows=80))
def test_random_schemas(writer, table):
    actual = pv.read_table(WRITERS[writer](table)).to_pydict()
    assert_same(without_negative_zeros(actual), without_negative_zeros(table.to_pydict()))


@pytest.mark.parametrize("writer", ["polars", "duckdb v1", "duckdb v2"])
def test_columns_large_enough_for_the_writer_to_choose_encodings(writer):
    rng, rows = np.random.default_rng(0), 30_000
    full_range = rng.integers(-(2**31), 2**31, rows, np.int32)
    columns = {
        "full_range": full_range,  # DuckDB's deltas of these are 33 bits wide
        "long": rng.integers(-(2**63), 2**63, rows),
        "sorted": pa.array(np.arange(rows), mask=rng.random(rows) < 0.3),
        "constant": np.full(rows, 7),
        "constant_text": ["same"] * rows,
        "all_null": pa.nulls(rows, pa.int32()),
        "double": rng.normal(size=rows),
        "text": [f"é {number}" for number in full_range],
    }
    table = pa.table(columns)
    assert pv.read_table(WRITERS[writer](table)).to_arrow().cast(table.schema).equals(table)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_types_of_duckdb(version):
    query = """SELECT '00112233-4455-6677-8899-aabbccddeeff'::UUID AS id, '{"a": 1}'::JSON AS json,
        'b'::ENUM('a', 'b') AS enum, INTERVAL '14 months 3 days 5 seconds' AS span, [1, 2]::INT[2] AS pair"""
    (row,) = pv.read_table(write_duckdb(None, version, query)).to_pylist()
    span = np.array([14, 3, 5000], "<u4").tobytes()
    id = UUID("00112233-4455-6677-8899-aabbccddeeff")
    assert row == {"id": id, "json": '{"a": 1}', "enum": "b", "span": span, "pair": [1, 2]}


@pytest.mark.parametrize("compression", [None, "SNAPPY", "GZIP", "ZSTD", "LZ4", "LZ4_RAW", "BROTLI"])
@pytest.mark.parametrize("times", ["int64", "int96"])
def test_files_of_fastparquet(compression, times):
    numbers = np.arange(250)
    frame = pd.DataFrame(
        {
            "int8": numbers.astype("int8"),
            "uint64": numbers.astype("uint64") + 2**63,
            "float": np.where(numbers % 5, numbers / 3, np.nan),
            "flag": numbers % 3 == 0,
            "nullable": pd.array([None if number % 4 else number for number in numbers], "Int32"),
            "text": pd.Series(
                [None if number % 7 == 0 else f"é{number}" for number in numbers], dtype=object
            ),
            "category": pd.Categorical.from_codes(numbers % 4 - 1, ["c", "a", "b"]),
            "time": (numbers * (10**15 + 1)).astype("datetime64[ns]"),
        }
    )
    data = write_fastparquet(frame, compression=compression, times=times, row_group_offsets=100)
    assert_same(pv.read_table(data).to_pydict(), pa.table(frame).to_pydict())


def test_an_empty_frame_of_fastparquet():
    data = write_fastparquet(pd.DataFrame({"x": np.array([], "int64")}))
    assert_same_arrow(pv.read_table(data).to_arrow(), pa.table({"x": pa.array([], pa.int64())}))
