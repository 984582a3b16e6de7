"""`ParquetFile.pages` and `column_sizes`."""

import subprocess
import sys
from itertools import accumulate

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.pages import Page, dictionary_pages
from tests.support.writers import write, write_row_groups

COLUMNS = {
    "few": [n % 3 for n in range(6000)],
    "many": [f"value {n}" for n in range(6000)],
    "point": [{"x": n, "tags": [n, n]} for n in range(6000)],
}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_pages_and_sizes_add_up_to_what_the_footer_says(version):
    data = write(COLUMNS, row_group_size=2500, max_rows_per_page=1000, data_page_version=version)
    file, metadata = pv.ParquetFile(data), pq.read_metadata(pa.BufferReader(data))
    for number, size in enumerate(file.column_sizes()):
        chunks = [metadata.row_group(group).column(number) for group in range(3)]
        assert (size.column, size.compression, size.chunks) == (chunks[0].path_in_schema, ("SNAPPY",), 3)
        assert size.compressed_size == sum(chunk.total_compressed_size for chunk in chunks)
        assert size.uncompressed_size == sum(chunk.total_uncompressed_size for chunk in chunks)
        assert size.dictionary_size == sum(c.data_page_offset - c.dictionary_page_offset for c in chunks)
        for group, chunk in enumerate(chunks):
            pages = [page for page in file.pages(size.column) if page.row_group == group]
            lengths = [page.header_size + page.compressed_size for page in pages[:-1]]
            assert [p.offset for p in pages] == list(
                accumulate(lengths, initial=chunk.dictionary_page_offset)
            )
            assert sum(page.num_values for page in pages if page.is_data) == chunk.num_values


def test_pages_are_numbered_as_errors_number_them():
    pages = [*dictionary_pages([5, 6], [0, 1, 1]), Page([7], version=2, crc=True), Page([8, 9], body=b"")]
    file = pv.ParquetFile(column_file(leaf(), pages))
    frame = pd.DataFrame(file.pages("x"))[["page", "type", "encoding", "num_values", "has_checksum"]]
    assert frame.to_numpy().tolist() == [
        [0, "DICTIONARY_PAGE", "PLAIN", 2, False],
        [1, "DATA_PAGE", "RLE_DICTIONARY", 3, False],
        [2, "DATA_PAGE_V2", "PLAIN", 1, True],
        [3, "DATA_PAGE", "PLAIN", 2, False],
    ]
    with pytest.raises(pv.CorruptFileError, match="page 3"):
        file.read()


def test_a_nested_column_gives_the_pages_of_each_leaf():
    pages = pv.ParquetFile(write(COLUMNS)).pages("point")
    assert {page.column for page in pages} == {"point.x", "point.tags.list.element"}


@pytest.mark.parametrize("has_index", [False, True])
def test_sizes_show_fallback_and_indexes(has_index):
    data = write(COLUMNS, row_group_size=3000, dictionary_pagesize_limit=1000, write_page_index=has_index)
    few, many, *_ = pv.ParquetFile(data).column_sizes()
    assert (few.fallback_chunks, few.encodings) == (0, ("RLE_DICTIONARY",))
    assert (many.fallback_chunks, many.encodings) == (2, ("RLE_DICTIONARY", "PLAIN"))
    assert few.chunks_with_column_index == few.chunks_with_offset_index == 2 * has_index


def test_an_empty_row_group_has_no_pages():
    file = pv.ParquetFile(write_row_groups([{"x": pa.array([], pa.int64())}, {"x": [1]}]))
    assert {page.row_group for page in file.pages("x")} == {1}


@pytest.mark.parametrize(
    "damage",
    [
        {"header": {"compressed_page_size": -20}},
        {"header": {"compressed_page_size": 1 << 30}},
        {"header": {"type": 3}},
        {"inner": {"num_values": -1}},
    ],
)
def test_a_damaged_header_is_named(damage):
    file = pv.ParquetFile(column_file(leaf(), [Page([1]), Page([2], **damage)]))
    with pytest.raises(pv.CorruptFileError, match='row group 0, column "x", page 1'):
        file.pages("x")


def test_inspection_does_not_import_numba(tmp_path):
    (path := tmp_path / "file.parquet").write_bytes(write(COLUMNS))
    program = "import sys, parquet_vec as pv; pv.ParquetFile(sys.argv[1]).column_sizes(); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", program, path], text=True).split()


def test_column_sizes_passes_over_an_empty_row_group_without_chunks():
    groups = {"row_groups": lambda groups: [{"columns": [], "num_rows": 0}, *groups]}
    (size,) = pv.ParquetFile(column_file(leaf(), [Page([1])], footer=groups)).column_sizes()
    assert (size.data_pages, size.compression) == (1, ("UNCOMPRESSED",))
