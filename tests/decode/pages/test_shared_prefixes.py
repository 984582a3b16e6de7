"""DELTA_BYTE_ARRAY values can be thousands of times larger than their pages, and a stream allows for that."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.decode.workspace import Workspace
from tests.support.writers import write

ROWS = 30_000
PREFIX = b"x" * 3000
MOST_BYTES = 30 << 20  # the values take 86 MiB, and those of one page 57 MiB
FORMS = {
    "V2 pages": (pa.binary(), {"data_page_version": "2.0"}),
    "V1 pages": (pa.binary(), {"data_page_version": "1.0"}),
    "fixed length": (pa.binary(len(PREFIX) + 16), {}),
}


def value(row):
    return PREFIX + f"{row:016}".encode()[::-1]


@cache
def written(form):
    type, options = FORMS[form]
    table = pa.table({"x": pa.array(map(value, range(ROWS)), type), "row": np.arange(ROWS)})
    return write(table, use_dictionary=False, column_encoding={"x": "DELTA_BYTE_ARRAY"}, **options)


@pytest.fixture
def allocations(monkeypatch):
    sizes = []
    allocate = Workspace.allocate

    def record(workspace, size, *others, **options):
        sizes.append(size)
        return allocate(workspace, size, *others, **options)

    monkeypatch.setattr(Workspace, "allocate", record)
    return sizes


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"batch_size": 500}, range(ROWS)),
        ({"batch_size": 500, "filters": [("x", "!=", value(0))]}, range(1, ROWS)),
        ({"filters": [("x", "==", value(20_005))]}, [20_005]),
        ({"filters": [("row", "in", list(range(0, ROWS, 100)))]}, range(0, ROWS, 100)),
    ],
    ids=["all rows", "most values pass", "one value passes", "another column's filter"],
)
def test_a_stream_takes_little_memory_for_values_with_long_prefixes(form, options, expected, allocations):
    rows = []
    limits = pv.Limits(result_bytes=MOST_BYTES * 3 // 2)
    for batch in pv.iter_batches(written(form), threads=2, limits=limits, **options):
        own = batch["row"].to_pylist()
        assert batch["x"].to_pylist() == list(map(value, own))
        rows += own
    assert rows == list(expected)
    assert max(allocations) < MOST_BYTES


def test_a_default_stream_decodes_one_batch_of_repeated_values_at_a_time(allocations):
    rows, item = 300_000, b"x" * 200
    lists = pa.ListArray.from_arrays(np.arange(rows + 1), pa.repeat(pa.scalar(item), rows))
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    data = write(pa.table({"x": lists}), **options)
    batches = pv.iter_batches(data, threads=1)
    assert next(batches)["x"][-1] == [item]
    assert sum(allocations) < rows * len(item) // 2


@pytest.mark.parametrize("rows_per_page", [20_000, 90_000])
def test_long_prefixes_in_only_part_of_a_chunk_are_noticed(rows_per_page, allocations):
    values = [value(row) if 66_000 <= row < 80_000 else b"%d" % row for row in range(90_000)]
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "data_page_size": 1 << 24}
    data = write(pa.table({"x": values}), max_rows_per_page=rows_per_page, **options)
    batches = pv.iter_batches(data, 500, threads=1)
    assert [read for batch in batches for read in batch["x"].to_pylist()] == values
    assert max(allocations) < MOST_BYTES
