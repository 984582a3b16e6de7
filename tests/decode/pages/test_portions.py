"""A page whose few bytes hold very many values is decoded a portion at a time."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.spans.cutting import MOST_PORTIONS, divide_pages
from tests.fuzz.guards import guarded_memory
from tests.support.builder import Chunk, column_file, leaf
from tests.support.compare import joined
from tests.support.encoders import varint
from tests.support.pages import Page
from tests.support.thresholds import small_thresholds
from tests.support.writers import write

ONE_PAGE = {"max_rows_per_page": 1 << 30, "data_page_size": 1 << 30, "row_group_size": 1 << 26}
MANY = 6_000_000
SMALL_LIMIT = pv.Limits(result_bytes=16 << 20)
PLAIN, DELTA = {"use_dictionary": False}, {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}
LENGTHS, PREFIXES, SPLIT = (
    PLAIN | {"column_encoding": name}
    for name in ("DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT")
)
TEXTS = ["", "more", "more than a view holds", "more than é", "other", None]
EQUAL_VALUES = {
    "numbers": (pa.scalar(7), {}),
    "text": (pa.scalar("more than a view holds"), {}),
    "nulls": (pa.scalar(None, pa.float64()), PLAIN),
    "null text": (pa.scalar(None, pa.string()), PLAIN),
    "deltas": (pa.scalar(7), DELTA),
    "lists": (pa.scalar([7]), {}),
    "split nulls": (pa.scalar(None, pa.float64()), SPLIT),
    "null lengths": (pa.scalar(None, pa.string()), LENGTHS),
    "null prefixes": (pa.scalar(None, pa.string()), PREFIXES),
}


@pytest.mark.parametrize("kind", EQUAL_VALUES)
def test_a_stream_takes_little_memory_for_a_page_of_millions_of_equal_values(kind):
    value, options = EQUAL_VALUES[kind]
    column = pa.chunked_array([pa.repeat(value, MANY // 20)] * 20)
    data = write(pa.table({"x": column}), **ONE_PAGE, **options)
    assert len([page for page in pv.ParquetFile(data).pages("x") if "DATA" in page.type]) == 1
    rows = 0
    for batch in pv.iter_batches(data, limits=SMALL_LIMIT):
        rows += len(batch)
        assert batch["x"][0] == batch["x"][-1] == value.as_py()
    assert rows == MANY


@pytest.mark.parametrize(
    ("value", "encoding"), [(b"", "DELTA_LENGTH_BYTE_ARRAY"), (b"ab", "DELTA_BYTE_ARRAY")]
)
def test_a_few_rows_of_a_billion_equal_strings(value, encoding):
    count = 1 << 30
    shape = varint(count) + varint(1) + varint(count)
    if value:  # each block has one miniblock, and only the first has any bits
        shape = varint(size := 1 << 15) + varint(1) + varint(count)
        others = b"\0\0" * (count // size - 1)
        prefixes = shape + b"\0" + b"\0\2" + b"\2".ljust(size // 4, b"\0") + others
        suffixes = shape + b"\4" + b"\3\2" + b"\xa8".ljust(size // 4, b"\xaa") + others
        body = prefixes + suffixes + value
    else:
        body = shape + b"\0" + b"\0\0"
    page = Page([value], encoding, body=body, inner={"num_values": count})
    footer = {"row_groups": lambda groups: [groups[0] | {"num_rows": count}], "num_rows": count}
    data = column_file(leaf("x", "BYTE_ARRAY"), Chunk([page], meta={"num_values": count}), footer=footer)
    assert (
        next(pv.iter_batches(data, 9, limits=pv.Limits(result_bytes=64 << 20)))["x"].to_pylist()
        == [value] * 9
    )
    assert pv.read_table(data, rows=[count - 1])["x"].to_pylist() == [value]


def test_a_filter_and_a_few_rows_take_little_memory_too():
    values = np.zeros(MANY, np.int64)
    values[(rows := [5, 2_999_999, MANY - 1])] = 1, 2, 3
    data = write(pa.table({"x": values}), **ONE_PAGE)
    assert pv.read_table(data, rows=rows, limits=SMALL_LIMIT)["x"].to_pylist() == [1, 2, 3]
    assert joined(list(pv.iter_batches(data, filters=[("x", ">", 1)], limits=SMALL_LIMIT)), "x") == [2, 3]


def in_runs(rng, choices):
    """Long and short runs in turn, so that portions start inside both kinds of run."""
    return [value for _ in range(60) for value in [rng.choice(choices)] * rng.choice([1, 1, 1, 2, 40])]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("choices", "options"),
    [
        ([*range(300), None], {}),
        ([1, 2, None], PLAIN),
        ([-(1 << 60), 0, 5, None], DELTA),
        ([pa.scalar(number, pa.int32()) for number in (-9, 0, 1 << 30)], DELTA),
        ([True, False, None], PLAIN),
        ([True, False, None], PLAIN | {"column_encoding": "RLE"}),
        (["a", "more than a view holds", None], PLAIN),
        ([[], None, [1, None, 2] * 9, [3]], {}),
        ([0.1, -2.5, 1e100, None], SPLIT),
        (TEXTS, LENGTHS),
        (TEXTS, PREFIXES),
        ([pa.scalar(value, pa.binary(3)) for value in (b"abc", b"abd", b"xyz", None)], PREFIXES),
    ],
)
def test_portions_start_anywhere_in_a_page(choices, options, version):
    rng = Random(0)
    column = pa.array(in_runs(rng, choices))
    data = write(pa.table({"x": column}), data_page_version=version, **options)
    rows = sorted(rng.sample(range(len(column)), 40))
    with small_thresholds(), guarded_memory(0xA5, at_end=True):
        whole, some = pv.read_table(data), pv.read_table(data, rows=rows)
        assert joined(list(pv.iter_batches(data, 13)), "x") == column.to_pylist()
    assert whole.stats.pages_decoded > 3
    assert whole["x"].to_pylist() == column.to_pylist()
    assert some["x"].to_pylist() == column.take(rows).to_pylist()


def test_portions_of_a_page_with_the_old_encoding_of_levels():
    values = in_runs(Random(0), [1, 2, None])
    data = column_file(leaf("x", "INT64", "optional"), [Page(values, level_encoding="BIT_PACKED")])
    with small_thresholds():
        table = pv.read_table(data)
    assert table.stats.pages_decoded > 3
    assert table["x"].to_pylist() == values


@pytest.mark.parametrize("size", [PageLocation.full_size, PageLocation.stop])
def test_portions_read_far_fewer_bytes_than_they_decode(size):
    page = PageLocation.zeros(1)
    page[0, [PageLocation.is_divisible, PageLocation.entry_stop, size]] = True, 1 << 30, 1 << 26
    assert divide_pages(page, 8, 1 << 20, 32, PageLocation.empty(1 + MOST_PORTIONS)) == (8 << 30) // (
        32 << 26
    )


@pytest.mark.parametrize("page_rows", [100, 20_000])
def test_copies_of_a_large_dictionary_take_no_more_than_the_views_of_its_chunk(page_rows):
    values = [letter * 20_000 for letter in "abc"]
    column = pa.DictionaryArray.from_arrays(np.arange(20_000, dtype=np.int32) % 3, values)
    data = write(pa.table({"x": column}), max_rows_per_page=page_rows, store_schema=False)
    with small_thresholds():
        read = pv.read_table(data, rows=range(0, len(column), 2))["x"]
    assert [read[0], read[1], read[-1]] == [values[0], values[2], values[0]]
    assert sum(map(len, read.buffers)) <= 16 * len(column) + 2 * 60_000
