"""Annotations that break the format's rules, and values that break their annotation."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support import encoders
from tests.support.builder import Chunk, build_file, column_file, group, leaf, statistics
from tests.support.pages import Page, dictionary_pages
from tests.support.writers import write

FIXED = "FIXED_LEN_BYTE_ARRAY"
PRICE = Decimal("123.45")


def decimal(type, **element):
    return leaf("x", type, converted="DECIMAL", **element)


def xs(source, *conditions):
    return pv.read_table(source, filters=list(conditions))["x"].to_pylist()


@pytest.mark.parametrize(
    ("node", "stored", "type", "expected"),
    [
        (decimal("INT32", scale=2), 12345, "decimal(9, 2)", PRICE),
        (decimal("INT64", scale=2, precision=0), 12345, "decimal(18, 2)", PRICE),
        (decimal(FIXED, scale=2, type_length=3), b"\0\x30\x39", "decimal(6, 2)", PRICE),
        (decimal("BYTE_ARRAY", scale=2), b"\x30\x39", "decimal(38, 2)", PRICE),
        (decimal("BYTE_ARRAY", scale=2, precision=100), b"\x30\x39", "decimal(76, 2)", PRICE),
        (decimal("INT32", scale=4, precision=2), 12, "decimal(9, 4)", Decimal("0.0012")),
        (decimal("INT32", scale=12), 12, "decimal(12, 12)", Decimal("12e-12")),
        (decimal("INT32", scale=2, precision=5, logicalType={"DECIMAL": {}}), 12345, "decimal(5, 2)", PRICE),
        (leaf(converted="DATE", logicalType={}), 1, "date", date(1970, 1, 2)),
        (leaf(converted="UINT_64"), -1, "uint32", 2**32 - 1),
        (leaf("x", "INT64", converted="INT_8"), 300, "int64", 300),
        (leaf(logicalType={"INTEGER": {"bitWidth": 31, "isSigned": False}}), -1, "uint32", 2**32 - 1),
        (leaf("x", FIXED, converted="UTF8", type_length=2), b"ab", "binary[2]", b"ab"),
        (
            leaf("x", "INT96", converted="TIMESTAMP_MILLIS"),
            encoders.int96(10**9),
            "timestamp[us]",
            datetime(1970, 1, 1, 0, 0, 1),
        ),
    ],
)
def test_an_annotation_whose_meaning_is_plain_is_read(node, stored, type, expected):
    table = pv.read_table(column_file(node, [Page([stored])]), filters=[("x", "==", expected)])
    assert (str(table["x"].type), table["x"].to_pylist()) == (type, [expected])
    assert table.to_arrow()["x"].to_pylist() == [expected]


def test_a_decimal_too_long_for_any_type_raises():
    with pytest.raises(pv.ParquetError, match="decimal"):
        pv.read_table(column_file(decimal("BYTE_ARRAY", precision=100), [Page([b"\1" * 40])]))


@pytest.mark.parametrize(
    ("type", "annotation", "stored"),
    [
        ("INT32", {"converted": "DECIMAL", "precision": 5, "scale": -2}, 1),
        ("INT32", {"converted": "DECIMAL", "precision": 90, "scale": 80}, 1),
        ("DOUBLE", {"converted": "DECIMAL", "precision": 5, "scale": 2}, 1.0),
        ("INT64", {"converted": "DATE"}, 1),
        ("INT32", {"converted": "TIME_MICROS"}, 1),
        ("INT32", {"converted": "TIMESTAMP_MICROS"}, 1),
        ("INT64", {"logicalType": {"TIMESTAMP": {"isAdjustedToUTC": True, "unit": {}}}}, 1),
        ("INT32", {"logicalType": {"FLOAT16": {}}}, 1),
        ("INT32", {"converted": "UTF8"}, 1),
    ],
)
def test_any_other_is_refused_and_the_other_columns_read(type, annotation, stored):
    others = [leaf(f"c{number}", type) for number in range(20)]
    schema = [*others, leaf("x", type, **annotation), group("s", [leaf("x", type, **annotation), others[0]])]
    chunk = Chunk([Page([stored])], meta={"statistics": statistics([stored], type)})
    file = pv.ParquetFile(build_file(schema, [[chunk] * 23]))
    assert file.read(columns=["c19", "s.c0"]).to_pylist() == [{"c19": stored, "s.c0": stored}]
    assert file.metadata.row_group(0).column(20).statistics.min is None
    assert [page.num_values for page in file.pages("x")] == [1]
    assert len(file.column_sizes()) == 23
    for read in [
        lambda: file.read(columns=file.schema.names[:21]),
        lambda: list(file.iter_batches(columns=["s"])),
        lambda: file.read(columns=["c0"], filters=[("x", ">", 10**30)]),
    ]:
        with pytest.raises(pv.UnsupportedFeatureError, match=r'column "(s\.)?x"'):
            read()


@pytest.mark.parametrize(
    ("converted", "stored", "shown"),
    [("INT_8", 255, -1), ("INT_8", 300, 44), ("INT_16", 65535, -1), ("UINT_8", -1, 255), ("UINT_8", 300, 44)],
)
def test_a_filter_agrees_with_a_narrow_integer_as_it_is_shown(converted, stored, shown, tmp_path):
    values = [7, stored]
    plain = Chunk([Page(values)], meta={"statistics": statistics(values, "INT32")})
    indexed = Chunk(dictionary_pages(values, [0, 1]), offset_index={}, column_index={})
    data = column_file(leaf(converted=converted), plain, indexed)
    assert xs(data) == pv.read_table(data)["x"].values.tolist() == [7, shown] * 2
    assert xs(data, ("x", "==", shown)) == xs(data, ("x", "<" if shown < 7 else ">", 7)) == [shown] * 2
    (tmp_path / "a.parquet").write_bytes(data)
    (tmp_path / "b.parquet").write_bytes(write({"x": [2**40]}))
    assert xs(tmp_path) == [7, shown, 7, shown, 2**40]


def test_a_bloom_filter_does_not_hide_a_narrow_integer_with_wrong_upper_bits():
    options = {"bloom_filter_options": {"x": {"ndv": 50}}, "write_statistics": False, "store_schema": False}
    data = write({"x": pa.array([7, 255], pa.uint8())}, **options)
    unsigned, signed = b"\x13\x08\x12", b"\x13\x08\x11"  # the fields of an 8-bit IntType
    assert xs(data.replace(unsigned, signed), ("x", "==", -1)) == [-1]


def test_a_required_column_of_the_null_type_is_filtered_as_it_is_shown():
    chunk = Chunk([Page([1, 2])], meta={"statistics": statistics([1, 2], "INT32")})
    data = column_file(leaf(logicalType={"UNKNOWN": {}}), chunk)
    assert xs(data) == xs(data, ("x", "is", None)) == [None, None]
