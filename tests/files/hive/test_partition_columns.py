"""The types and values of Hive keys."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.errors import ParquetError
from parquet_vec.files.hive.partition_columns import HivePartitions
from parquet_vec.format.schema.types import DataType
from parquet_vec.options import DEFAULTS
from tests.support.writers import write

NULL = "__HIVE_DEFAULT_PARTITION__"


def column(texts, partitioning="hive"):
    given = DEFAULTS.updated({"partitioning": partitioning}).partition_type("k")
    key = HivePartitions([f"k={NULL if text is None else text}/" for text in texts]).column("k", given)
    return str(key.field.type), key.values.take(key.codes).to_pylist()


def read(root, files, **options):
    for directory, columns in files.items():
        (root / directory).mkdir(parents=True, exist_ok=True)
        (root / directory / "f").write_bytes(write(columns))
    return pv.read_table(root, **options)


def test_integers_are_inferred():
    assert column(["0", "-12", None, str(2**63 - 1)]) == ("int64", [0, -12, None, 2**63 - 1])


@pytest.mark.parametrize("text", ["007", "+1", "-0", "1.0", "1_0", " 1", "1\n", "٣", "", str(2**63), "true"])
def test_a_value_that_would_not_be_written_back_keeps_its_key_text(text):
    assert column(["1", text, None]) == ("string", ["1", text, None])


@pytest.mark.parametrize("null", ["NULL", "null"])
def test_the_word_null_is_a_null_among_values_that_are_no_words(null):
    assert column(["10", null, "9", None]) == ("int64", [10, None, 9, None])
    for text in ("01", "1.5", "true", "2024-01-31", "2024-01-31 10:00:00+00", "10:00:00"):
        assert column([text, null]) == ("string", [text, None])
    assert column([null], {"k": "date"}) == ("date", [None])


def test_the_word_null_is_text_among_words():
    assert column(["Smith", "NULL", "1"]) == ("string", ["Smith", "NULL", "1"])
    assert column(["NULL"]) == ("string", ["NULL"])
    assert column(["1", "NULL"], {"k": str}) == ("string", ["1", "NULL"])


def test_keys_come_in_path_order_and_are_null_where_absent(tmp_path):
    table = read(tmp_path, {"b=1": {"x": [0]}, "b=2/a=x": {"x": [0]}})
    assert list(table.to_pydict().items()) == [("x", [0, 0]), ("b", [1, 2]), ("a", [None, "x"])]


@pytest.mark.parametrize(
    ("given", "text", "type", "value"),
    [
        (str, "1", "string", "1"),
        (int, "007", "int64", 7),
        (float, "0.1", "float64", 0.1),
        (bool, "True", "bool", True),
        (bytes, "\udcff", "binary", b"\xff"),
        (dt.date, "1969-12-31", "date", dt.date(1969, 12, 31)),
        (
            dt.datetime,
            "1969-12-31 23:59:58.5",
            "timestamp[us]",
            dt.datetime(1969, 12, 31, 23, 59, 58, 500_000),
        ),
        (uuid.UUID, str(uuid.UUID(int=5)), "uuid", uuid.UUID(int=5)),
        (np.uint32, "4294967295", "uint32", 2**32 - 1),
        (np.dtype("int8"), "-128", "int8", -128),
        (np.dtype("datetime64[ms]"), "2024-02-29", "timestamp[ms]", dt.datetime(2024, 2, 29)),
        ("date", "2024-02-29", "date", dt.date(2024, 2, 29)),
        (pa.float32(), "1.5", "float32", 1.5),
        (pa.date32(), "2024-02-29", "date", dt.date(2024, 2, 29)),
        (pa.time32("ms"), "01:02:03.004", "time[ms]", dt.time(1, 2, 3, 4000)),
        (pa.time32("ms"), "01:02:03,004", "time[ms]", dt.time(1, 2, 3, 4000)),
        (pa.decimal128(38, 2), f"-{'9' * 36}.5", "decimal(38, 2)", Decimal(f"-{'9' * 36}.50")),
        (
            pa.timestamp("ms", "Asia/Tokyo"),
            "2024-01-01 09:00:00",
            "timestamp[ms, Asia/Tokyo]",
            dt.datetime(2024, 1, 1, tzinfo=dt.UTC),
        ),
        (DataType("uint", 64), str(2**64 - 1), "uint64", 2**64 - 1),
    ],
)
def test_a_given_type_is_used(given, text, type, value):
    assert column([text, None], {"k": given}) == (type, [value, None])


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("int8", "128"),
        ("uint8", "-1"),
        (int, "1.5"),
        (int, ""),
        (bool, "yes"),
        ("float32", "1e300"),
        ("decimal(3, 1)", "100"),
        ("decimal(3, 1)", "0.25"),
        ("date", "2023-02-29"),
        ("timestamp[us]", "2024-01-01 00:00:00.000000001"),
        ("timestamp[us]", "2024-01-01 00:00:00Z"),
        ("timestamp[ns]", "9999-12-31"),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_refused(given, text):
    with pytest.raises(ParquetError, match=f'"k={text}"'):
        column([text], {"k": given})


def test_the_type_that_the_first_file_stores_wins(tmp_path):
    files = {"k=1": {"k": pa.array(["one"]).dictionary_encode()}, "k=2": {"x": [0]}}
    key = read(tmp_path, files)["k"]
    assert (str(key.type), key.to_pylist()) == ("dictionary<string>", ["one", "2"])


def test_wrong_arguments(tmp_path):
    with pytest.raises(KeyError, match='did you mean "k"'):
        read(tmp_path, {"k=1": {"x": [0]}}, partitioning={"K": int})
    with pytest.raises(TypeError, match="cannot be of type list"):
        column(["1"], {"k": list})
    with pytest.raises(ValueError, match="partitioning must be"):
        column(["1"], ["k"])
