"""The suite's own encoders and builder agree with the specification's examples and with pyarrow."""

import io

import pyarrow.parquet as pq
import pytest

from tests.support import encoders
from tests.support.builder import Chunk, column_file, leaf, list_of, statistics
from tests.support.compare import exact
from tests.support.pages import CODECS, Page, dictionary_pages
from tests.support.samples import ENCODED_TYPES, physical_leaf, physical_values
from tests.support.writers import pyarrow_read


def test_bit_packing_matches_the_examples_of_the_specification():
    assert encoders.bit_pack(range(8), 3, "little") == bytes([0b10001000, 0b11000110, 0b11111010])
    assert encoders.bit_pack(range(8), 3, "big") == bytes([0b00000101, 0b00111001, 0b01110111])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("type", "encoding"), ENCODED_TYPES)
def test_pyarrow_reads_each_encoding(type, encoding, version):
    values = [None if row % 7 == 3 else value for row, value in enumerate(physical_values(type, 300))]
    data = column_file(physical_leaf(type, "optional"), [Page(values, encoding, version)])
    assert pyarrow_read(data)["x"].to_pylist() == values


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("codec", [codec for codec in CODECS if codec != "LZO"])
def test_pyarrow_reads_each_codec_and_verifies_the_checksums(codec, version):
    pages = dictionary_pages([5, 6, 7], [0, None, 2], [1] * 20, version=version, crc=True)
    data = column_file(leaf(repetition="optional"), Chunk(pages, codec))
    assert pyarrow_read(data, page_checksum_verification=True)["x"].to_pylist() == [5, None, 7] + [6] * 20


def test_pyarrow_reads_levels_statistics_and_indexes():
    page = Page([1, 2, 3], definition=[2, 2, 0, 1, 2], repetition=[0, 1, 0, 0, 0])
    meta = {"statistics": statistics([1, 2, 3], "INT32")}
    data = column_file(
        list_of("x", leaf("element")), Chunk([page], meta=meta, offset_index={}, column_index={})
    )
    assert pyarrow_read(data)["x"].to_pylist() == [[1, 2], None, [], [3]]
    chunk = pq.read_metadata(io.BytesIO(data)).row_group(0).column(0)
    assert (chunk.statistics.min, chunk.statistics.max) == (1, 3)
    assert chunk.has_offset_index
    assert chunk.has_column_index


def test_the_exact_form_tells_apart_what_equality_does_not():
    assert exact([{"a": float("nan")}]) == exact([{"a": float("nan")}])
    assert len({exact(value) for value in (0.0, -0.0, 0, False)}) == 4
