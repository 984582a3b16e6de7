"""Files with the false bounds that real writers have stated."""

import math
import struct
from decimal import Decimal
from pathlib import Path

import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf, statistics, text
from tests.support.pages import Page
from tests.support.writers import pyarrow_read, write

FIXED = "FIXED_LEN_BYTE_ARRAY"
CENTS = {"converted": "DECIMAL", "scale": 2}


def wide(number):
    return number.to_bytes(16, "big", signed=True)


# The leaf, the value that the bounds leave out as stored and as read, and the value that they state.
LEAVES = {
    "fixed decimal": (leaf("x", FIXED, type_length=16, precision=38, **CENTS), wide(-100), -1, wide(7)),
    "binary decimal": (leaf("x", "BYTE_ARRAY", precision=9, **CENTS), b"\x9c", -1, b"\7"),
    "int decimal": (leaf("x", "INT32", precision=9, **CENTS), -150, Decimal("-1.5"), 7),
    "uint32": (leaf(converted="UINT_32"), -1, 2**32 - 1, 7),
    "text": (text(), b"99994", "99994", b"9999"),
    "json": (leaf("x", "BYTE_ARRAY", converted="JSON"), b"1", "1", b"2"),
    "double": (leaf("x", "DOUBLE"), -5.0, -5.0, 7.0),
    "float16": (leaf("x", FIXED, type_length=2, logicalType={"FLOAT16": {}}), b"\0\xbc", -1.0, b"\0\x3c"),
    "int": (leaf(), -5, -5, 7),
}
BYTE_DECIMALS = {"fixed decimal", "binary decimal"}
OLD_POLARS = set(LEAVES) - {"int", "int decimal"}
DISTRUSTED = {
    "Polars": OLD_POLARS,
    "Polars (python) version 2.0.0 (build 22a147de)": OLD_POLARS,
    "Polars (python) version 2.1.0 (build 7f902bd3)": set(),
    "Arrow2 - Native Rust implementation of Arrow": set(LEAVES),
    "parquet-mr": {"uint32", "text", "json", *BYTE_DECIMALS},
    "parquet-mr (build 32c46643)": {"uint32", "text", "json", *BYTE_DECIMALS},
    "parquet-mr version 1.9.0 (build 38262e2c)": {"uint32", "text", "json", *BYTE_DECIMALS},
    "parquet-mr version 1.10.0 (build 031a6654)": set(),
    "parquet-mr-trino version 400 (build n/a)": set(),
    "parquet-cpp version 1.2.0": {"uint32", "text", "json", *BYTE_DECIMALS},
    "parquet-cpp version 1.5.1-SNAPSHOT": BYTE_DECIMALS,
    "parquet-cpp-arrow version 3.0.0": BYTE_DECIMALS,
    "parquet-cpp-arrow version 4.0.0": set(),
    "parquet-rs version 9.0.0": {"uint32", *BYTE_DECIMALS},
    "parquet-rs version 55.1.0": {"binary decimal"},
    "github.com/parquet-go/parquet-go version 0.32.0(build )": BYTE_DECIMALS,
    "ClickHouse v24.3.1.1-stable": {"int decimal", "json", *BYTE_DECIMALS},
    "ClickHouse v26.1.1.1-stable": {"json"},
    "hyparquet": {"int decimal", *BYTE_DECIMALS},
    "DuckDB version v2.0.1 (build 8d78114e90)": set(),
    "Polars version " + "9" * 5000: set(),
    None: set(),
}


@pytest.mark.parametrize("writer", DISTRUSTED, ids=lambda writer: str(writer)[:40])
def test_only_a_writers_faulty_bounds_are_ignored(writer):
    found, hidden = set(), set()
    for name, (node, left_out, literal, stated) in LEAVES.items():
        bounds = statistics([stated], pv.ParquetFile(column_file(node)).schema.column(0).physical_type.name)
        chunk = Chunk([Page([left_out, stated])], meta={"statistics": bounds})
        file = pv.ParquetFile(column_file(node, chunk, footer={"created_by": writer}))
        if file.read(filters=[("x", "==", literal)])["x"].to_pylist() == [literal]:
            found.add(name)
        if not file.metadata.row_group(0).column(0).statistics.has_min_max:
            hidden.add(name)
    assert found == hidden == DISTRUSTED[writer]


BELIEVED = [
    "parquet-mr version 1.13.1 (build db418310)",
    "parquet-cpp-arrow version 20.0.0-SNAPSHOT",
    "parquet-rs version 55.1.0",
    "DuckDB version v2.0.1 (build 8d78114e90)",
    "impala version 4.1.0-RELEASE (build 2cf0b9a5)",
    "Polars (python) version 2.2.0 (build 08b2814c)",
]
NOT_BELIEVED = [
    "parquet-mr-trino version 400 (build n/a)",
    "parquet-mr compatible Photon version 0.2 (build 18.3)",
    "parquet-mr",
    "parquet-cpp-velox version 0.0.0",
    "github.com/parquet-go/parquet-go version 0.32.0(build )",
    "cudf version 24.10.00",
    "ClickHouse v25.8.2.1-lts",
    "Polars",
    "a fork of parquet-rs version 55.1.0",
    "",
]


@pytest.mark.parametrize("writer", [*BELIEVED, *NOT_BELIEVED, None])
def test_a_column_index_is_believed_only_from_a_known_writer(writer):
    false_index = {"max_values": [struct.pack("<i", 1), struct.pack("<i", 4)]}
    chunk = Chunk([Page([1, 2]), Page([3, 4])], offset_index={}, column_index=false_index)
    data = column_file(leaf(), chunk, footer={"created_by": writer})
    found = pv.read_table(data, filters=[("x", "==", 2)])["x"].to_pylist()
    assert found == ([] if writer in BELIEVED else [2])


@pytest.mark.parametrize("writer", [*BELIEVED, *NOT_BELIEVED])
def test_a_bloom_filter_is_believed_only_from_a_known_writer(writer):
    data = write({"x": [1, 9]}, use_dictionary=False, bloom_filter_options={"x": {"ndv": 100}})
    own = pv.read_metadata(data).created_by.encode()
    footer_size = int.from_bytes(data[-8:-4], "little") + len(writer) - len(own)
    renamed = data[:-8].replace(bytes([len(own)]) + own, bytes([len(writer)]) + writer.encode())
    file = pv.ParquetFile(renamed + struct.pack("<I", footer_size) + b"PAR1")
    assert bool(file.read(filters=[("x", "==", 5)]).stats.pages_decoded) == (writer not in BELIEVED)


@pytest.mark.parametrize("name", ["clickhouse-25.8-long-text", "clickhouse-25.8-json", "polars-0.20-nan"])
def test_every_value_is_found_in_real_files_with_false_bounds(name):
    path = Path(__file__).with_name("false_bounds") / f"{name}.parquet"
    file, table = pv.ParquetFile(path), pyarrow_read(path.read_bytes())
    column, values = table.column_names[0], table.column(0).to_pylist()
    for value in [value for value in values[:: 1 + len(values) // 100] if value == value]:
        assert file.read(filters=[(column, "==", value)])[column].to_pylist() == [value]
        assert file.read(filters=[(column, ">=", value)]).num_rows == sum(own >= value for own in values)


def test_polars_pages_are_still_skipped_by_their_own_bounds():
    pages = [Page([-5.0, math.nan]), Page([7.0, 8.0]), Page([9.0, 10.0])]
    stated = {"statistics": statistics([7.0, 10.0], "DOUBLE")}
    chunk = Chunk(pages, meta=stated, offset_index={}, column_index={})
    data = column_file(leaf("x", "DOUBLE"), chunk, footer={"created_by": "Polars (python) version 2.0.0"})
    assert pv.read_table(data, filters=[("x", "<", 0)])["x"].to_pylist() == [-5.0]
    assert pv.read_table(data, filters=[("x", ">", 10)]).stats.pages_decoded == 0


@pytest.mark.parametrize(("low", "high"), [(2.0, 1.0), (math.nan, 1.0)])
def test_bounds_that_cannot_be_right_are_not_shown(low, high):
    stated = {"min_value": struct.pack("<d", low), "max_value": struct.pack("<d", high)}
    data = column_file(leaf("x", "DOUBLE"), Chunk([Page([1.0, 2.0])], meta={"statistics": stated}))
    shown = pv.ParquetFile(data).metadata.row_group(0).column(0).statistics
    assert (shown.has_min_max, shown.min, shown.max) == (False, None, None)
