"""Large plain pages, with and without nulls, from each kind of source."""

import io
import os
from itertools import groupby

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf
from tests.support.encoders import length_prefixed, rle_run
from tests.support.pages import Page

PAGES, ROWS = 5, 10_000
VALUES = np.random.default_rng(0).integers(1, 2**63, (PAGES, ROWS))
each_version = pytest.mark.parametrize("version", [1, 2])


def make_page(values, is_null, version, optional=True, extra=b"", **options):
    """Encoded by NumPy, since the slow encoders would take most of the time."""
    runs = b"".join(rle_run(1 - null, len(list(run)), 1) for null, run in groupby(is_null.tolist()))
    levels = (length_prefixed(runs) if version == 1 else runs) if optional else b""
    written = np.where(is_null, None, values).tolist()
    body = values[~is_null].tobytes() + extra
    return Page(written, version=version, definition=range(ROWS), levels=levels, body=body, **options)


def make_pages(version, nulls=(), **options):
    """`nulls` are pairs of a page and its rows."""
    is_null = np.zeros(VALUES.shape, bool)
    for page, rows in nulls:
        is_null[page, rows] = True
    return [make_page(*pair, version, **options) for pair in zip(VALUES, is_null, strict=True)]


def make_file(pages, repetition="optional", codec="UNCOMPRESSED"):
    return column_file(leaf("x", "INT64", repetition), Chunk(pages, codec))


def check(source, pages, **options):
    written = [value for page in pages for value in page.values]
    vector = pv.read_table(source, threads=1, **options)["x"]
    assert vector.values.tolist() == [value or 0 for value in written]
    assert vector.to_pylist() == written


@each_version
@pytest.mark.parametrize("crc", [False, True])
@pytest.mark.parametrize("repetition", ["required", "optional"])
def test_pages_without_nulls_from_each_kind_of_source(tmp_path, version, crc, repetition):
    pages = make_pages(version, optional=repetition == "optional", crc=crc)
    data, path = make_file(pages, repetition), tmp_path / "large.parquet"
    path.write_bytes(data)
    for source in (data, path, io.BytesIO(data)):
        check(source, pages)


@each_version
@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "SNAPPY"])
@pytest.mark.parametrize(
    "nulls",
    [
        [(0, 0)],
        [(2, 5000)],
        [(PAGES - 1, -1)],
        [(page, [7, 900]) for page in range(PAGES)],
        [(1, slice(None))],
    ],
    ids=["first row", "middle", "last row", "every page", "a whole page"],
)
def test_a_few_nulls_anywhere_keep_the_values_in_their_rows(version, codec, nulls):
    pages = make_pages(version, nulls, crc=True)
    check(make_file(pages, codec=codec), pages)


@each_version
@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "SNAPPY"])
@pytest.mark.parametrize("extra", [1, 8, 16])
@pytest.mark.parametrize("nulls", [[], [(page, 3) for page in range(PAGES)]], ids=["no nulls", "one each"])
def test_bytes_after_the_values_are_not_taken_for_values(version, codec, extra, nulls):
    """Eight of them and one null give a page the size that it would have without either."""
    pages = make_pages(version, nulls, extra=b"\xee" * extra, crc=True)
    check(make_file(pages, codec=codec), pages)


@each_version
@pytest.mark.parametrize("page", [0, 2, PAGES - 1])
@pytest.mark.parametrize("nulls", [[], [(2, 1)]], ids=["no nulls", "a null"])
def test_a_changed_value_fails_the_checksum_of_its_page(version, page, nulls):
    pages = make_pages(version, nulls, crc=True)
    data = bytearray(make_file(pages))
    data[data.index(VALUES[page, -1].tobytes())] ^= 1
    with pytest.raises(pv.CorruptFileError, match="checksum") as raised:
        pv.read_table(data, threads=1)
    assert (raised.value.row_group, raised.value.page) == (0, page)
    pages[page].values[-1] ^= 1
    check(data, pages, page_checksum_verification=False)


@each_version
@pytest.mark.parametrize("batch_size", [7001, ROWS, 4 * ROWS + 1])
def test_batches_end_anywhere_in_large_pages(version, batch_size):
    pages = make_pages(version, [(3, 1)], crc=True)
    batches = list(pv.iter_batches(make_file(pages), batch_size))
    assert [row for batch in batches for row in batch["x"].to_pylist()] == [
        v for p in pages for v in p.values
    ]


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("change", ["rewritten", "cut short"])
def test_a_file_object_that_changes_in_mid_stream_is_refused(tmp_path, buffering, change):
    node, path = leaf("x", "INT64"), tmp_path / "changing.parquet"
    old, new = ([Page(range(ROWS), body=values.tobytes())] * 8 for values in VALUES[:2])
    path.write_bytes(column_file(node, *[old] * 8))
    os.utime(path, (0, 0))  # the change may come within one tick of the file system's clock
    with path.open("rb", buffering) as file, pv.iter_batches(file, ROWS, threads=1) as batches:
        seen = [next(batches)]
        path.write_bytes(column_file(node, *[new] * (8 if change == "rewritten" else 1)))
        with pytest.raises(pv.CorruptFileError, match="has changed"):
            seen.extend(batches)
    assert all(np.array_equal(batch["x"].values, VALUES[0]) for batch in seen)


def test_a_damaged_page_after_a_wrong_guess_at_in_place_reading_is_named():
    values = list(range(80_000))
    pages = [Page([None, *values[1:]]), Page(values)]
    data = bytearray(column_file(leaf(repetition="optional"), pages))
    file = pv.ParquetFile(data)
    second = file.pages(file.schema.names[0])[1]
    data[second.offset + second.header_size + 3] = 0x40  # the top byte of the levels' length
    with pytest.raises(pv.CorruptFileError, match="page 1: the levels claim"):
        pv.read_table(data, threads=1)
