"""The `stats` command, and the tree that `schema` prints."""

import json
import struct
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parquet_vec.cli.main import main
from tests.support.writers import write

NESTED = pa.table(
    {
        "stop": [{"city": "Oslo", "tags": [3, None]}, None, {"city": "Lima", "tags": None}],
        "tolls": pa.array([[("a", 2.5)], None, [("b", None)]], pa.map_(pa.string(), pa.float64())),
    }
)


@pytest.fixture
def stats(tmp_path, capsys):
    """Writes files into a directory, and returns the JSON of `stats` by column."""

    def stats(files, *arguments):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
        assert main(["stats", str(tmp_path), "--json", *arguments]) == 0
        return {record["column"]: record for record in json.loads(capsys.readouterr().out)}

    return stats


def figures(record):
    return record["min"], record["max"], record["nulls"]


@pytest.mark.parametrize("write_statistics", [True, False])
def test_each_type_has_its_own_order(stats, write_statistics):
    long = "z" * 10_000
    cases = {
        "int": (pa.array([-1, None, 5, -7], pa.int8()), -7, 5),
        "uint": (pa.array([2**64 - 1, None, 1, 2], pa.uint64()), 1, 2**64 - 1),
        "float": (pa.array([np.nan, None, 0.1, -np.inf], pa.float32()), "-Infinity", 0.1),
        "half": (pa.array(np.float16([-2, 0, 1.5, -1]), mask=np.arange(4) == 1), -2, 1.5),
        "nan": (pa.array([np.nan, None, np.nan, np.nan]), None, None),
        "bool": (pa.array([True, None, True, True]), True, True),
        "text": (pa.array([long, None, "10", "9"]), "10", long),
        "bytes": (pa.array([b"\xff", None, b"a\0", b"b"]), "a\\x00", "\\xff"),
        "label": (pa.DictionaryArray.from_arrays([2, None, 1, 1], ["a", "é", "z"]), "z", "é"),
        "wide": (pa.array([Decimal(-1), None, 10**30, 2], pa.decimal128(38, 1)), "-1.0", f"{10**30}.0"),
        "day": (pa.array([date(2024, 1, 2), None, date(1, 1, 1), date.max]), "0001-01-01", "9999-12-31"),
        "uuid": (
            pa.array([b"\xff" * 16, None, b"\1" * 16, b"\2" * 16], pa.uuid()),
            str(UUID(bytes=b"\1" * 16)),
            str(UUID(bytes=b"\xff" * 16)),
        ),
    }
    table = pa.table({name: case[0] for name, case in cases.items()})
    found = stats({"f.parquet": write(table, write_statistics=write_statistics, row_group_size=2)})
    assert {name: figures(record) for name, record in found.items()} == {
        name: (least, greatest, 1) for name, (_, least, greatest) in cases.items()
    }


def test_false_statistics_are_not_repeated(stats):
    data = write({"n": [1000, 123_456_789]})
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    data = data[:start] + data[start:].replace(struct.pack("<q", 123_456_789), struct.pack("<q", 2000))
    assert pq.read_metadata(pa.BufferReader(data)).row_group(0).column(0).statistics.max == 2000
    assert figures(stats({"f.parquet": data})["n"]) == (1000, 123_456_789, 0)


def test_extremes_are_kept_across_batches(stats):
    values = np.roll(np.arange(200_000), 100_000)
    assert figures(stats({"f.parquet": write({"n": values})})["n"]) == (0, 199_999, 0)


def test_a_directory_adds_up_files_that_differ(stats):
    old = write({"s": [{"b": 7}, {"b": 9}]}, row_group_size=1)
    new = write({"s": [{"a": "x", "b": 8}], "extra": [1.5]})
    found = stats({"year=9/f.parquet": old, "year=10/f.parquet": new})
    assert {name: figures(record) for name, record in found.items()} == {
        "s": (None, None, 0),
        "s.a": ("x", "x", 2),
        "s.b": (7, 9, 0),
        "extra": (1.5, 1.5, 2),
        "year": (9, 10, 0),
    }
    footers = [pq.read_metadata(pa.BufferReader(data)).to_dict() for data in (old, new)]
    chunks = [chunk for footer in footers for group in footer["row_groups"] for chunk in group["columns"]]
    for name, record in found.items():
        own = [chunk for chunk in chunks if chunk["path_in_schema"].startswith(name)]
        assert record["bytes"] == sum(chunk["total_compressed_size"] for chunk in own)
        assert record["uncompressed"] == sum(chunk["total_uncompressed_size"] for chunk in own)
    assert stats({}, "-c", "s.b") == {"s.b": found["s.b"]}


def test_each_part_of_a_nested_column_has_a_line(stats):
    assert {name: figures(record) for name, record in stats({"f.parquet": write(NESTED)}).items()} == {
        "stop": (None, None, 1),
        "stop.city": ("Lima", "Oslo", 1),
        "stop.tags": (None, None, 2),
        "stop.tags.item": (3, 3, 1),
        "tolls": (None, None, 1),
        "tolls.key": ("a", "b", 0),
        "tolls.value": (2.5, 2.5, 1),
    }


def test_a_file_of_no_rows_has_no_extremes(stats):
    assert figures(stats({"f.parquet": write(NESTED[:0])})["stop.city"]) == (None, None, 0)


def test_a_nested_schema_is_a_tree(tmp_path, capsys):
    (tmp_path / "f.parquet").write_bytes(write(NESTED))
    main(["schema", str(tmp_path)])
    assert capsys.readouterr().out.splitlines()[2:] == [
        "stop        struct   true",
        "├─ city     string   true",
        "└─ tags     list     true",
        "   └─ item  int64    true",
        "tolls       map      true",
        "├─ key      string   false",
        "└─ value    float64  true",
    ]
