"""Pages that some writers get slightly wrong, and other readers accept."""

import zlib
from itertools import pairwise, takewhile
from operator import eq

import cramjam
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from parquet_vec.decode.pages import carried_values
from tests.support import encoders
from tests.support.builder import Chunk, build_file, column_file, leaf, list_of, text
from tests.support.pages import Page
from tests.support.thresholds import small_thresholds

NUMBERS = list(range(50_000))


def test_a_checksum_of_zero_is_none():
    data = column_file(leaf(), [Page([1, 2], header={"crc": 0})])
    assert pv.read_table(data)["x"].to_pylist() == [1, 2]
    assert not pv.ParquetFile(data).pages("x")[0].has_checksum
    with pytest.raises(pv.CorruptFileError, match="checksum"):
        pv.read_table(column_file(leaf(), [Page([1, 2], header={"crc": 1})]))


def test_a_zlib_stream_under_gzip():
    data = column_file(leaf(), Chunk([Page(NUMBERS, compress=zlib.compress), Page([7])], "GZIP"))
    assert pv.read_table(data)["x"].to_pylist() == [*NUMBERS, 7]


def _huge_window(data):
    """A streaming writer's frame, which has no size, with a window of 1 GiB."""
    (compressor := cramjam.zstd.Compressor()).compress(data)
    frame = bytes(compressor.finish())
    assert not frame[4] & 0x20
    return frame[:5] + bytes([30 - 10 << 3]) + frame[6:]


def _several_frames(data):
    skippable = bytes.fromhex("532a4d18 02000000 ffff")
    return (
        bytes(cramjam.zstd.compress(data[:99]))
        + _huge_window(data[99:-9])
        + skippable
        + _huge_window(data[-9:])
    )


@pytest.mark.parametrize("compress", [_huge_window, _several_frames])
def test_a_zstandard_window_of_a_gigabyte(compress):
    values = NUMBERS * 2 + [0] * 70_000
    assert (
        pv.read_table(column_file(leaf(), Chunk([Page(values, compress=compress)], "ZSTD")))["x"].to_pylist()
        == values
    )
    with pytest.raises(pv.CorruptFileError, match="decompress"):
        pv.read_table(
            column_file(leaf(), Chunk([Page(NUMBERS, compress=lambda d: compress(d)[:-3])], "ZSTD"))
        )


def _carrying(pages, **options):
    """Pages whose first prefixes are from the pages before."""
    previous, result = b"", []
    for values in pages:
        present = [previous, *(value for value in values if value is not None)]
        prefixes = [sum(1 for _ in takewhile(bool, map(eq, *pair))) for pair in pairwise(present)]
        suffixes = [value[size:] for value, size in zip(present[1:], prefixes, strict=True)]
        body = encoders.encode_values(prefixes, "INT32", "DELTA_BINARY_PACKED")
        body += encoders.encode_values(suffixes, "BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
        result.append(Page(values, "DELTA_BYTE_ARRAY", body=body, **options))
        previous = present[-1]
    return result


VALUES = [None if n % 9 == 0 or 100 <= n < 150 else b"a long shared prefix %05d" % n for n in range(2000)]
PAGES = [VALUES[n : n + 50] for n in range(0, 2000, 50)]


@pytest.mark.parametrize(("version", "index"), [(1, None), (2, {})])
@pytest.mark.parametrize("type", ["BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"])
def test_a_prefix_from_the_page_before(type, version, index):
    node = leaf("x", type, "optional", type_length=26 if "FIXED" in type else None)
    data = column_file(node, *[Chunk(_carrying(PAGES, version=version), "SNAPPY", offset_index=index)] * 2)
    assert pv.read_table(data)["x"].to_pylist() == VALUES * 2
    with small_thresholds():
        assert pv.read_table(data, threads=3)["x"].to_pylist() == VALUES * 2
        assert [
            value for batch in pv.iter_batches(data, 70) for value in batch["x"].to_pylist()
        ] == VALUES * 2
        assert pv.read_table(data, rows=[3950, 150])["x"].to_pylist() == [VALUES[1950], VALUES[150]]
        assert pv.read_table(data, filters=[("x", "==", VALUES[1300])])["x"].to_pylist() == [VALUES[1300]] * 2


def test_a_prefix_from_the_page_before_in_a_list():
    pages = _carrying([[b"apple", b"apply"], [b"applet", b"b"]], definition=[2, 2], repetition=[0, 1])
    data = build_file([list_of("x", text("element"))], [[pages]])
    assert pv.read_table(data, rows=[1])["x"].to_pylist() == [["applet", "b"]]


def test_no_prefix_comes_from_another_chunk():
    first, second = _carrying([[b"apple"], [b"apply"]])
    with pytest.raises(pv.CorruptFileError, match=r"row group 1.*prefix of 4"):
        pv.read_table(column_file(text(), [first], [second]))


def test_each_page_is_decoded_once_more_at_most(monkeypatch):
    seen, last_value = [], carried_values._last_value
    monkeypatch.setattr(
        carried_values, "_last_value", lambda *given: seen.append(given[1].number) or last_value(*given)
    )
    node = leaf("x", "BYTE_ARRAY", "optional")
    with small_thresholds():
        list(pv.iter_batches(column_file(node, [Page(page, "DELTA_BYTE_ARRAY") for page in PAGES]), 70))
        assert not seen
        list(pv.iter_batches(column_file(node, _carrying(PAGES)), 70))
    assert seen == list(range(len(PAGES) - 1))


def test_a_reader_by_hand_takes_the_previous_value():
    first, second = _carrying([[b"apple"], [b"apply"]])
    reader = vz.DeltaByteArrayVectorReader(pv.ParquetFile(column_file(text(), [first])).schema.column(0))
    reader.init_from_page(1, first.body)
    reader.previous_value = reader.last_value
    reader.init_from_page(1, second.body)
    reader.read_vector(vector := reader.allocate_vector(1))
    assert vector.to_pylist() == ["apply"]
