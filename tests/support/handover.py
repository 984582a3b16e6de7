"""Columns of every type, for the tests of what a result converts to."""

import datetime as dt
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import parquet_vec as pv
from tests.support import writers
from tests.support.versions import has

_TEXTS = ["", None, "short", "longer than twelve bytes", "žluťoučký 🐎"]
_BYTES = [b"", None, b"\xff\0", b"longer than twelve bytes"]
_MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59), None, dt.datetime(2021, 10, 31, 1, 30)]
_LISTS = [[1, 2], None, [], [3]]
_LABEL = pa.dictionary(pa.int32(), pa.string())


def _decimals(type):
    most = Decimal(f"{'9' * type.precision}e-{type.scale}")
    return pa.array([most, None, most.copy_negate(), Decimal(0), Decimal("-0.01")], type)


def _integers(name):
    return pa.array([np.iinfo(name).min, None, np.iinfo(name).max, 1], name)


def _floats(name):
    return pa.array(np.array([1.5, 0, -np.inf], name), mask=np.array([False, True, False]))


COLUMNS = {
    "null": pa.nulls(3),
    "bool": pa.array([True, None, False] * 4),
    **{name: _integers(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{f"float{bits}": _floats(f"float{bits}") for bits in (16, 32, 64)},
    "decimal9": _decimals(pa.decimal128(9, 2)),
    "decimal18": _decimals(pa.decimal128(18, 2)),
    "decimal38": _decimals(pa.decimal128(38, 10)),
    "decimal76": _decimals(pa.decimal256(76, 2)),
    "stored_decimal256": _decimals(pa.decimal256(12, 2)),
    "date": pa.array([dt.date.min, None, dt.date.max]),
    "time_ms": pa.array([dt.time(0), None, dt.time(23, 59, 59, 999_000)], pa.time32("ms")),
    "time_us": pa.array([dt.time(0), None, dt.time.max], pa.time64("us")),
    "time_ns": pa.array([dt.time(0), None, dt.time.max], pa.time64("ns")),
    **{f"timestamp_{unit}": pa.array(_MOMENTS, pa.timestamp(unit)) for unit in ("ms", "us", "ns")},
    "utc": pa.array(_MOMENTS, pa.timestamp("us", "UTC")),
    "zoned": pa.array(_MOMENTS, pa.timestamp("ms", "Europe/Prague")),
    "offset": pa.array(_MOMENTS, pa.timestamp("ns", "-03:00")),
    "nanoseconds": pa.array([1, None, 2000, -1], pa.timestamp("ns", "Asia/Tokyo")),
    **{f"duration_{unit}": pa.array([-1, None, 5000], pa.duration(unit)) for unit in ("s", "ms", "us", "ns")},
    "string": pa.array(_TEXTS),
    "string_with_nul": pa.array(["a\0b", None, "\0", "é"]),
    "long_string": pa.array(["é" * 2000, None, ""]),
    "large_string": pa.array(_TEXTS, pa.large_string()),
    "binary": pa.array(_BYTES),
    "large_binary": pa.array(_BYTES, pa.large_binary()),
    "fixed_binary": pa.array([b"a\0\0", None, b"\0bc"], pa.binary(3)),
    "categorical": pa.DictionaryArray.from_arrays(
        pa.array([2, None, 0], "int32"), ["z", "y", "x"], ordered=True
    ),
    "list": pa.array(_LISTS),
    "large_list": pa.array(_LISTS, pa.large_list(pa.int64())),
    "list_of_text": pa.array([_TEXTS, None, []], pa.list_(pa.large_string())),
    "list_of_lists": pa.array([_LISTS, None, []]),
    "list_of_labels": pa.array([["a", None], None, ["b", "a"]], pa.list_(_LABEL)),
    "map": pa.array([[("a", 1.5), ("b", None)], None, []], pa.map_(pa.string(), pa.float64())),
    "struct": pa.array([{"a": 1.5, "b": {"c": "x"}}, None, {"a": None, "b": None}]),
    "required_field": pa.array([{"a": "x"}, None], pa.struct([pa.field("a", pa.string(), nullable=False)])),
    "list_of_structs": pa.array([[{"a": "x"}, None], None]),
}
if has("pyarrow", 27):  # an older one cannot write these, or read them back
    COLUMNS |= {
        "stored_decimal32": _decimals(pa.decimal32(9, 2)),
        "stored_decimal64": _decimals(pa.decimal64(12, 2)),
        "string_view": pa.array(_TEXTS, pa.string_view()),
        "binary_view": pa.array(_BYTES, pa.binary_view()),
        "uuid": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
        "json": pa.array(['{"a": 1}', None], pa.json_()),
        "list_view": pa.array(_LISTS, pa.list_view(pa.int64())),
        "fixed_list": pa.array([[1, 2], None, [3, 4]], pa.list_(pa.float32(), 2)),
        "fixed_list_of_nulls": pa.array([None, None], pa.list_(pa.list_(pa.float32(), 3), 2)),
    }


def available(*names):
    """Those of these columns that the installed pyarrow can make."""
    return [name for name in names if name in COLUMNS]


def write(columns, **options):
    """The bytes of a file that pyarrow writes from a table, or from one array as the column "a"."""
    return writers.write({"a": columns} if isinstance(columns, pa.Array) else columns, **options)


def read_by_pyarrow(data):
    return pq.read_table(pa.BufferReader(data))


def vector_of(values, type=None):
    """The vector that these values give when written and read."""
    return pv.read_table(write(values if isinstance(values, pa.Array) else pa.array(values, type)))["a"]


def run_without(packages, program, *arguments):
    """What a program prints in a process where these packages cannot be imported."""
    preamble = f"import sys; sys.modules.update(dict.fromkeys({packages!r})); import parquet_vec as pv\n"
    command = [sys.executable, "-c", preamble + program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
