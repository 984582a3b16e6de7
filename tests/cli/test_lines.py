"""What `cat` prints a column at a time, read back and compared with what was written."""

import csv
import io
import json
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.cli.export.formats import Csv, JsonLines
from parquet_vec.cli.export.lines import _lines
from parquet_vec.cli.export.values import json_values
from parquet_vec.cli.main import main
from tests.support import thresholds
from tests.support.builder import column_file, leaf
from tests.support.pages import Page
from tests.support.strategies import FLAT_TYPES, nested_types, tables
from tests.support.writers import write

FORMATS = [JsonLines(), Csv(False, False), Csv(True, False), Csv(False, True)]


def printed(table, format=FORMATS[0]):
    return bytes(_lines(table, format)).decode()


def values_printed(array, **options):
    table = pv.read_table(write({"x": array}, **options))
    values = [json.loads(line)["x"] for line in printed(table).splitlines()]
    fields = [next(iter(row), "") for row in csv.reader(io.StringIO(printed(table, Csv(True, False))))]
    assert [field and type(value)(field) for field, value in zip(fields, values, strict=True)] == [
        "" if value is None else value for value in values
    ]
    return values


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integers_are_exact_whether_or_not_they_lie_close(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    for values in [least, most, None], [least, least + 2], [most, most - 2], [None, 5]:
        assert values_printed(pa.array(values * 300, dtype)) == values * 300


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_of_any_bits_come_back(dtype):
    values = np.frombuffer(np.random.default_rng(1).bytes(16_000), dtype)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(np.array(list(map(float, values_printed(values))), dtype), values)


@pytest.mark.parametrize(("digits", "scale"), [(9, 0), (9, 9), (18, 2), (38, 0), (38, 18), (38, 38), (50, 3)])
def test_decimals_keep_their_digits(digits, scale):
    type = (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)
    for counts in [0, -1, 10**digits - 1, 1 - 10**digits], [-1, 0, 1] * 9:
        values = [Decimal(f"{count}e-{scale}") for count in counts]
        found = values_printed(pa.array(values, type), store_decimal_as_integer=True)
        assert found == [f"{value:f}" for value in values]


@pytest.mark.parametrize(("precision", "count"), [(3, 12345), (38, 2**127 - 1)])
def test_a_decimal_beyond_its_precision_is_printed_as_stored(precision, count):
    buffers = [None, pa.py_buffer(count.to_bytes(16, "little"))]
    stored = pa.Array.from_buffers(pa.decimal128(precision, 1), 1, buffers)
    assert values_printed(stored, store_decimal_as_integer=True) == [f"{count // 10}.{count % 10}"]


@pytest.mark.parametrize(("unit", "digits"), [("ms", 3), ("us", 6), ("ns", 9)])
def test_timestamps_have_the_digits_of_their_unit(unit, digits):
    counts = [
        0,
        -1,
        *np.random.default_rng(1).integers(-(10 ** (9 + digits)), 10 ** (9 + digits), 99).tolist(),
    ]
    expected = [
        f"{(datetime(1970, 1, 1) + timedelta(seconds=second)).isoformat()}.{fraction:0{digits}}Z"
        for second, fraction in (divmod(count, 10**digits) for count in counts)
    ]
    assert values_printed(pa.array([*counts, None], pa.timestamp(unit, "UTC"))) == [*expected, None]


def test_years_need_not_have_four_digits():
    days = [-719_529, -719_528, 2_932_896, 2_932_897]
    dates = ["-001-12-31", "0000-01-01", "9999-12-31", "10000-01-01"]
    assert values_printed(pa.array(days, pa.date32())) == dates
    moments = pa.array([day * 86_400_000 for day in days], pa.timestamp("ms"))
    assert values_printed(moments) == [f"{date}T00:00:00.000" for date in dates]


@settings(max_examples=100)
@given(
    st.lists(st.none() | st.text() | st.text(' a=-@"\\\n\xa0é東🙂\u202e\U00020000', max_size=4), min_size=1)
)
def test_text_is_what_its_format_makes_of_each_value(texts):
    table = pv.read_table(write({"x": pa.array(texts, pa.string())}))
    for format in FORMATS:
        (label,), ending = format.frame(["x"])
        assert printed(table, format) == "".join(label + format.cell(text) + ending + "\n" for text in texts)


@given(tables(nested_types(FLAT_TYPES, fixed_size_lists=True), max_rows=20))
def test_nested_values_are_json_in_either_format(written):
    table = pv.read_table(write(written))[1:]
    expected = json.loads(json.dumps(json_values(table["x"])))
    assert [json.loads(line)["x"] for line in printed(table).splitlines()] == expected
    if table["x"].type.is_nested:
        fields = csv.reader(io.StringIO(printed(table, Csv(False, False))))
        assert [json.loads(row[0]) if row else None for row in fields] == expected


def test_every_file_of_the_corpus_prints_the_values_that_head_shows(corpus):
    checked = 0
    for path in corpus.glob("*.parquet"):
        if path.stat().st_size < 20_000 and "large" not in path.name:
            try:
                table = pv.read_table(path, rows=slice(50))
            except pv.ParquetError:
                continue
            rows = zip(*map(json_values, table), strict=True)
            expected = [
                json.loads(json.dumps(dict(zip(table.column_names, row, strict=True)))) for row in rows
            ]
            assert list(map(json.loads, printed(table).splitlines())) == expected, path
            checked += 1
    assert checked > 30


@thresholds.PRINTED_BATCH_BYTES.lowered_to(1 << 20)
def test_long_rows_are_printed_a_few_at_a_time(tmp_path, monkeypatch):
    (path := tmp_path / "f.parquet").write_bytes(write({"x": [f"{n:10000}" for n in range(500)]}))
    written = []
    monkeypatch.setattr("parquet_vec.cli.export.lines.write_bytes", lambda data: written.append(len(data)))
    assert main(["cat", str(path)]) == 0
    assert max(written) < 1.1 * (1 << 20) < 5_000_000 < sum(written)


def test_batches_come_in_order_and_those_before_damage_are_printed(tmp_path, capsys):
    pages = [Page(list(range(1 << 17))), Page([1], body=b"\0")]
    (path := tmp_path / "f.parquet").write_bytes(column_file(leaf(), pages))
    assert main(["cat", "--csv", str(path)]) == 1
    assert capsys.readouterr().out.split() == ['"x"', *map(str, range(1 << 17))]
