"""The page headers of a chunk are each scanned once, however alike they are."""

import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf
from tests.support.pages import Page

SMALL, LARGE = 5, 9000


def pages_of(sizes, **options):
    starts = [sum(sizes[:page]) for page in range(len(sizes))]
    return [Page(range(start, start + size), **options) for start, size in zip(starts, sizes, strict=True)]


def read(*chunks):
    return pv.read_table(column_file(leaf("x", "INT64"), *chunks), threads=1)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "sizes",
    [[SMALL] * 200, [SMALL] * 70 + [4] + [SMALL] * 3, [LARGE] * 15, [LARGE] * 12 + [LARGE - 1, LARGE, 1]],
    ids=["small", "small and one odd", "large", "large and some odd"],
)
def test_every_page_is_read_once(sizes, version):
    table = read(pages_of(sizes, version=version))
    assert table["x"].to_pylist() == list(range(sum(sizes)))
    assert table.stats.pages_decoded == len(sizes)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_header_that_differs_from_its_neighbours_in_one_byte_is_obeyed(size):
    pages = pages_of([size] * 14)
    pages[9].encoding = "BYTE_STREAM_SPLIT"
    assert read(pages)["x"].to_pylist() == list(range(14 * size))


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_damaged_header_names_its_page(size):
    pages = pages_of([size] * 14)
    pages[9].header = {"compressed_page_size": -1}
    with pytest.raises(pv.CorruptFileError) as raised:
        read(pages)
    assert raised.value.page == 9


def test_a_chunk_ends_at_its_last_value_though_more_pages_follow():
    chunks = [Chunk([Page([group] * SMALL)] * 6) for group in range(8)]
    assert read(*chunks)["x"].to_pylist() == [group for group in range(8) for _ in range(6 * SMALL)]


def test_the_header_of_another_kind_of_page_is_never_used():
    page = Page([1, 2, 3, 4], header={"dictionary_page_header": {"num_values": 4, "encoding": 9}})
    with pytest.raises(pv.CorruptFileError, match="page 0"):
        pv.read_table(column_file(leaf(), [page]))
