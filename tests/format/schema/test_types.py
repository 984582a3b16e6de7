"""Logical types, from new and old annotations and from the embedded Arrow schema."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support import encoders
from tests.support.builder import column_file, group, leaf, text
from tests.support.compare import assert_same, assert_same_arrow, joined
from tests.support.pages import Page, dictionary_pages
from tests.support.writers import pyarrow_read, write

FIXED = "FIXED_LEN_BYTE_ARRAY"


def plain_and_dictionary(node, values):
    """A file with the values twice: in a PLAIN page, then through a dictionary."""
    return column_file(node, [Page(values)], dictionary_pages(values, range(len(values))))


@pytest.mark.parametrize(
    ("type", "converted", "stored", "expected"),
    [
        ("BYTE_ARRAY", "UTF8", "é", "é"),
        ("BYTE_ARRAY", "ENUM", "HEARTS", "HEARTS"),
        ("BYTE_ARRAY", "JSON", '{"a": 1}', '{"a": 1}'),
        ("BYTE_ARRAY", "BSON", b"\x05\0\0\0\xff", b"\x05\0\0\0\xff"),
        ("INT32", "DATE", -1, date(1969, 12, 31)),
        ("INT32", "TIME_MILLIS", 1500, time(0, 0, 1, 500_000)),
        ("INT64", "TIME_MICROS", 1500, time(0, 0, 0, 1500)),
        ("INT64", "TIMESTAMP_MILLIS", -1, datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC)),
        ("INT64", "TIMESTAMP_MICROS", 1, datetime(1970, 1, 1, 0, 0, 0, 1, UTC)),
        ("INT32", "INT_8", -128, -128),
        ("INT32", "INT_16", -32_768, -32_768),
        ("INT32", "UINT_8", 200, 200),
        ("INT32", "UINT_8", -56, 200),  # sign-extended by its writer
        ("INT32", "UINT_16", -1, 65_535),
        ("INT32", "UINT_32", -1, 2**32 - 1),
        ("INT64", "UINT_64", -1, 2**64 - 1),
    ],
)
def test_old_annotations(type, converted, stored, expected):
    table = pv.read_table(plain_and_dictionary(leaf("x", type, converted=converted), [stored]))
    assert_same(table["x"].to_pylist(), [expected] * 2)


def test_sign_extended_unsigned_values_are_exact_in_the_array_too():
    data = plain_and_dictionary(leaf(converted="UINT_8"), [-56, 200])
    assert pv.read_table(data)["x"].values.tolist() == [200] * 4


@pytest.mark.parametrize(
    "array",
    [
        pa.array([UUID(int=2**127 + 5).bytes, None], pa.uuid()),
        pa.array(['{"a": 1}', None], pa.json_()),
        pa.nulls(3),
        pa.array([[None], [], None], pa.list_(pa.null())),
        pa.array([1, None], pa.timestamp("s", "America/New_York")),
        pa.array([1, None], pa.timestamp("ns", "+05:30")),
        pa.array([1, None], pa.duration("s")),
        pa.array([1, None], pa.duration("ns")),
        pa.array([1, None], pa.time32("s")),
        pa.array([86_400_000, None], pa.date64()),
        pa.array(["a", None], pa.large_string()),
        pa.array(["a", None], pa.string_view()),
        pa.array([b"a", None], pa.large_binary()),
        pa.array([[1], None], pa.large_list(pa.int8())),
        pa.array([Decimal("1.5"), None], pa.decimal32(5, 1)),
        pa.array([Decimal("1.5"), None], pa.decimal64(12, 1)),
        pa.array([Decimal("1.5"), None], pa.decimal256(12, 1)),
        pa.array([{"at": [1]}, None], pa.struct({"at": pa.list_(pa.timestamp("ms", "Asia/Tokyo"))})),
    ],
    ids=lambda array: str(array.type),
)
@pytest.mark.parametrize("store_schema", [True, False])
def test_types_come_back_as_pyarrow_reads_them(array, store_schema):
    data = write({"x": array}, store_schema=store_schema)
    table, expected = pv.read_table(data), pyarrow_read(data)
    assert_same(table.to_pydict(), expected.to_pydict())
    assert_same_arrow(table.to_arrow(), expected)


def carried(number, type, length):
    if type.startswith("INT"):
        return number
    return number.to_bytes(length or number.bit_length() // 8 + 1, "big", signed=True)


@pytest.mark.parametrize(
    ("type", "length", "precision"),
    [
        ("INT32", None, 9),
        ("INT64", None, 5),
        ("INT64", None, 18),
        *[
            (FIXED, n, digits)
            for n, digits in [(1, 2), (3, 6), (8, 18), (9, 19), (16, 38), (17, 39), (32, 76)]
        ],
        *[(FIXED, n, digits) for n, digits in [(16, 4), (32, 20), (40, 76)]],  # wider than needed
        *[("BYTE_ARRAY", None, digits) for digits in (4, 18, 38, 76)],
        ("BYTE_ARRAY", 20, 9),
    ],
)
def test_decimals_in_every_carrier_are_exact(type, length, precision):
    numbers = [10**precision - 1, 1 - 10**precision, 0, -1, 1]
    width = length if type == FIXED else None
    node = leaf("x", type, converted="DECIMAL", precision=precision, scale=2, type_length=width)
    vector = pv.read_table(plain_and_dictionary(node, [carried(n, type, length) for n in numbers]))["x"]
    assert_same(vector.to_pylist(), [Decimal(f"{number}e-2") for number in numbers] * 2)
    assert vector.scale == 2
    if precision <= 18:
        assert vector.values.tolist() == numbers * 2


@pytest.mark.parametrize(
    ("node", "stored", "expected"),
    [
        (leaf(converted="TIME_MILLIS"), [-1, 90_000_000], [-1, 90_000_000]),
        (leaf(converted="DECIMAL", precision=2, scale=1), [12_345], [12_345]),
        (leaf("x", FIXED, converted="DECIMAL", precision=2, type_length=5), [b"\x7f\0\0\0\0"], [127 << 32]),
    ],
)
def test_values_outside_their_stated_range_are_returned_as_stored(node, stored, expected):
    assert pv.read_table(plain_and_dictionary(node, stored))["x"].values.tolist() == expected * 2


@pytest.mark.parametrize(
    ("type", "annotation", "value"),
    [
        (FIXED, {"converted": "INTERVAL", "type_length": 12}, bytes(range(12))),
        ("BYTE_ARRAY", {"logicalType": {"GEOMETRY": {}}}, b"\x01\x01\0\0\0" + b"\xf0" * 16),
        ("BYTE_ARRAY", {"logicalType": {"GEOGRAPHY": {}}}, b"\x01\x01\0\0\0" + b"\xf0" * 16),
    ],
)
def test_intervals_and_geometry_are_their_stored_bytes(type, annotation, value):
    data = plain_and_dictionary(leaf("x", type, **annotation), [value])
    assert pv.read_table(data)["x"].to_pylist() == [value] * 2


@pytest.mark.parametrize(("annotation", "field"), [("VARIANT", "metadata"), ("FILE", "inline")])
def test_annotated_groups_are_structs_of_their_stored_fields(annotation, field):
    node = group("x", [leaf(field, "BYTE_ARRAY", "optional")], logicalType={annotation: {}})
    assert pv.read_table(column_file(node, [Page([b"\x01"])]))["x"].to_pylist() == [{field: b"\x01"}]


def int96_file(*row_groups):
    pages = ([Page([encoders.int96(instant) for instant in instants])] for instants in row_groups)
    return column_file(leaf("x", "INT96"), *pages)


YEAR_9999 = 253_402_214_400 * 10**9


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_int96_dates_outside_the_nanosecond_range_read_without_an_option(use_dictionary):
    stamps = [datetime(9999, 12, 31, 23, 59, 59, 999_999), None, datetime(1, 1, 1), datetime(1969, 12, 31, 1)]
    table = {"x": stamps, "nested": [[stamp] for stamp in stamps]}
    data = write(table, use_deprecated_int96_timestamps=True, use_dictionary=use_dictionary)
    assert pv.read_table(data).to_pydict() == table


@pytest.mark.parametrize("threads", [1, 2])
def test_int96_nanoseconds_in_any_row_group_make_the_column_nanoseconds(threads):
    vector = pv.read_table(int96_file([1000, -2000], [3001], [4000]), threads=threads)["x"]
    assert (vector.unit, vector.values.tolist()) == ("ns", [1000, -2000, 3001, 4000])


@pytest.mark.parametrize(("unit", "value"), [("ms", 5000), ("us", 5 * 10**6), ("ns", 5 * 10**9)])
def test_int96_unit_chooses_the_unit(unit, value):
    vector = pv.read_table(int96_file([5 * 10**9]), int96_unit=unit)["x"]
    assert (vector.unit, vector.values.tolist()) == (unit, [value])


@pytest.mark.parametrize(
    "read",
    [
        lambda: pv.read_table(int96_file([1, YEAR_9999])),
        lambda: pv.read_table(int96_file([YEAR_9999]), int96_unit="ns"),
        lambda: list(pv.iter_batches(int96_file([1000], [1]), batch_size=1)),
        lambda: list(pv.iter_batches(int96_file([1], [YEAR_9999]), batch_size=1)),
    ],
    ids=["no unit holds both", "too late for the unit", "digits later in a stream", "date later in a stream"],
)
def test_int96_never_wraps_or_drops_digits_in_silence(read):
    with pytest.raises(pv.ParquetError, match="int96_unit"):
        read()


def test_a_stream_takes_the_int96_unit_from_its_first_row_group():
    batches = list(pv.iter_batches(int96_file([1000, 1], [2000]), batch_size=1))
    assert [(batch["x"].unit, *batch["x"].values) for batch in batches] == [
        ("ns", 1000),
        ("ns", 1),
        ("ns", 2000),
    ]


NOT_UTF8 = {
    "stray continuation": [b"\x80"],
    "overlong": [b"\xc0\xaf"],
    "overlong of three": [b"\xe0\x9f\xbf"],
    "surrogate": [b"\xed\xa0\x80"],
    "past the last code point": [b"\xf4\x90\x80\x80"],
    "cut short": [b"a" * 100 + b"\xe2\x82"],
    "late in a long value": [b"a" * 1000 + b"\xff" + b"a" * 50],
    "one character over two values": [b"caf\xc3", b"\xa9"],
    "completed by the next length": [b"caf\xc3", b"a" * 0xA9],
}


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "dictionary"])
@pytest.mark.parametrize("damage", NOT_UTF8)
def test_text_that_is_not_utf8_names_the_option_that_reads_it(damage, encoding):
    values = [b"fine"] * 3 + NOT_UTF8[damage]
    pages = (
        dictionary_pages(values, range(len(values))) if encoding == "dictionary" else [Page(values, encoding)]
    )
    data = column_file(text("name"), pages)
    with pytest.raises(pv.ParquetError, match="binary_columns") as raised:
        pv.read_table(data)
    assert raised.value.column == "name"
    assert pv.read_table(data, binary_columns=["name"])["name"].to_pylist() == values


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_valid_text_is_accepted_whatever_bytes_lie_around_it(encoding):
    # Lengths of 128 and more look like broken UTF-8, and "è" shares half a character with "é".
    values = ["a" * 200, "é", "è", "\0", "\x7f\x80\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff" * 9, ""]
    data = column_file(text(), [Page(values, encoding)])
    assert pv.read_table(data)["x"].to_pylist() == joined(pv.iter_batches(data, batch_size=2)) == values


def test_nan_payloads_keep_their_bits():
    bits = np.array([0x7FF8_0000_0000_0001, 0xFFF0_0000_0000_0001, 1 << 63], np.uint64)
    vector = pv.read_table(write({"x": bits.view(np.float64)}, use_dictionary=False))["x"]
    assert vector.values.tobytes() == bits.tobytes()
