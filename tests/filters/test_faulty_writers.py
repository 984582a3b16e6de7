"""Files with the false bounds that real writers have stated."""

import math
import struct
from decimal import Decimal

import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf, statistics, text
from tests.support.pages import Page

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
    "parquet-mr": {"uint32", "text", *BYTE_DECIMALS},
    "parquet-mr (build 32c46643)": {"uint32", "text", *BYTE_DECIMALS},
    "parquet-mr version 1.9.0 (build 38262e2c)": {"uint32", "text", *BYTE_DECIMALS},
    "parquet-mr version 1.10.0 (build 031a6654)": set(),
    "parquet-mr-trino version 400 (build n/a)": set(),
    "parquet-cpp version 1.2.0": {"uint32", "text", *BYTE_DECIMALS},
    "parquet-cpp version 1.5.1-SNAPSHOT": BYTE_DECIMALS,
    "parquet-cpp-arrow version 3.0.0": BYTE_DECIMALS,
    "parquet-cpp-arrow version 4.0.0": set(),
    "parquet-rs version 9.0.0": {"uint32", *BYTE_DECIMALS},
    "parquet-rs version 55.1.0": {"binary decimal"},
    "github.com/parquet-go/parquet-go version 0.32.0(build )": BYTE_DECIMALS,
    "ClickHouse v24.3.1.1-stable": {"int decimal", *BYTE_DECIMALS},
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


def test_polars_pages_are_still_skipped_by_their_own_bounds():
    pages = [Page([-5.0, math.nan]), Page([7.0, 8.0]), Page([9.0, 10.0])]
    stated = {"statistics": statistics([7.0, 10.0], "DOUBLE")}
    chunk = Chunk(pages, meta=stated, offset_index={}, column_index={})
    data = column_file(leaf("x", "DOUBLE"), chunk, footer={"created_by": "Polars"})
    assert pv.read_table(data, filters=[("x", "<", 0)])["x"].to_pylist() == [-5.0]
    assert pv.read_table(data, filters=[("x", ">", 10)]).stats.pages_decoded == 0


@pytest.mark.parametrize(("low", "high"), [(2.0, 1.0), (math.nan, 1.0)])
def test_bounds_that_cannot_be_right_are_not_shown(low, high):
    stated = {"min_value": struct.pack("<d", low), "max_value": struct.pack("<d", high)}
    data = column_file(leaf("x", "DOUBLE"), Chunk([Page([1.0, 2.0])], meta={"statistics": stated}))
    shown = pv.ParquetFile(data).metadata.row_group(0).column(0).statistics
    assert (shown.has_min_max, shown.min, shown.max) == (False, None, None)
