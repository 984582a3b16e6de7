"""Odd and damaged footers, and where pages lie in a file."""

import base64
import struct

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, build_file, column_file, group, leaf, text
from tests.support.compare import assert_same_arrow
from tests.support.pages import DictionaryPage, Page, dictionary_pages
from tests.support.writers import pyarrow_read, write, write_row_groups

PAGES = dictionary_pages([10, 20, 30], [0, 1], [2, 2])
VALUES = [10, 20, 30, 30]
DICTIONARY_SIZE = 13 + 3 * 4  # its header, then its values
UNKNOWN_FIELDS = {
    90: ("binary", b"\xff\x00"),
    91: ("[KeyValue]", [{"key": "nested"}] * 20),
    92: ("bool", True),
    300: ("double", 0.5),
}


@pytest.mark.parametrize(
    "meta",
    [
        pytest.param({"dictionary_page_offset": 0, "data_page_offset": 4}, id="dictionary offset zero"),
        pytest.param({"dictionary_page_offset": None, "data_page_offset": 4}, id="no dictionary offset"),
        pytest.param({"data_page_offset": 4}, id="both offsets at the dictionary"),
        pytest.param({"data_page_offset": 0}, id="data offset zero"),
        pytest.param({"total_compressed_size": lambda size: size - 13}, id="size without a header"),
        pytest.param(
            {"total_compressed_size": lambda size: size - DICTIONARY_SIZE}, id="size without a page"
        ),
        pytest.param({"path_in_schema": None}, id="no path"),
        pytest.param({"encodings": [0]}, id="encodings that leave out the dictionary"),
        pytest.param({8: ("[none]", [])}, id="empty list of element type zero"),
        pytest.param({15: ("[KeyValue]", [{"key": "a"}])}, id="known id with another wire type"),
        pytest.param(UNKNOWN_FIELDS, id="unknown fields"),
    ],
)
def test_pages_are_believed_over_chunk_metadata(meta):
    data = column_file(leaf(), Chunk(PAGES, meta=meta))
    assert pv.read_table(data)["x"].to_pylist() == VALUES
    assert [row["x"] for row in pv.ParquetFile(data).iter_rows()] == VALUES


def test_unknown_fields_are_skipped_in_every_struct():
    pages = [Page([1, 2], version=version, header=UNKNOWN_FIELDS, inner=UNKNOWN_FIELDS) for version in (1, 2)]
    node = leaf()
    node.element.update(UNKNOWN_FIELDS)
    data = column_file(
        node, Chunk(pages, chunk=UNKNOWN_FIELDS), footer=UNKNOWN_FIELDS, row_group=UNKNOWN_FIELDS
    )
    assert pv.read_table(data).to_pydict() == {"x": [1, 2, 1, 2]}


@pytest.mark.parametrize("claimed", [0, 3, 2**40])
def test_the_row_count_is_the_sum_of_the_row_groups(claimed):
    file = pv.ParquetFile(column_file(leaf(), PAGES, PAGES, footer={"num_rows": claimed}))
    assert (file.num_rows, file.read()["x"].to_pylist()) == (8, VALUES * 2)


TYPED = pa.table(
    {"n": [1], "s": ["a"], "l": [[1.5]], "t": [{"a": True}], "d": pa.array(["a"]).dictionary_encode()}
)


@pytest.mark.parametrize("sizes", [[0], [0, 0], [0, 1, 0, 1, 0]])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_empty_row_groups_keep_their_types(sizes, use_dictionary):
    data = write_row_groups([TYPED.slice(0, size) for size in sizes], use_dictionary=use_dictionary)
    assert_same_arrow(pv.read_table(data).to_arrow(), pyarrow_read(data))
    assert [row for batch in pv.iter_batches(data) for row in batch.to_pylist()] == TYPED.to_pylist() * sum(
        sizes
    )


@pytest.mark.parametrize("footer", [{}, {"row_groups": None, 4: ("[none]", [])}])
def test_a_file_without_row_groups_is_a_typed_empty_table(footer):
    table = pv.read_table(build_file([leaf("a", "INT64"), text("b")], [], footer=footer))
    assert_same_arrow(table.to_arrow(), pa.schema({"a": pa.int64(), "b": pa.string()}).empty_table())


def test_a_file_without_columns():
    table = pv.read_table(write({}))
    assert (table.column_names, table.num_rows, table.to_pylist()) == ([], 0, [])


def test_key_value_metadata_stays_bytes():
    entries = [{"key": b"\xff", "value": b"\xfe\x00"}, {"key": "no value"}]
    file = pv.ParquetFile(column_file(leaf(), PAGES, footer={"key_value_metadata": entries}))
    assert file.schema.metadata[b"\xff"] == b"\xfe\x00"
    assert not file.schema.metadata[b"no value"]
    assert file.read()["x"].to_pylist() == VALUES


def arrow_schema(fields):
    return base64.b64encode(pa.schema(fields).serialize())


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("pandas", b"{not json"),
        ("pandas", b'{"columns": 3, "index_columns": ["gone"]}'),
        ("ARROW:schema", b"not base64!"),
        ("ARROW:schema", None),
        ("ARROW:schema", base64.b64encode(b"\xff" * 64)),
        ("ARROW:schema", arrow_schema({"x": pa.int32()})[:60]),
        ("ARROW:schema", arrow_schema({"x": pa.timestamp("us", "Asia/Tokyo")})),
        ("ARROW:schema", arrow_schema({"x": pa.list_(pa.int32(), 2)})),
        ("ARROW:schema", arrow_schema({"a": pa.duration("s"), "b": pa.string()})),
    ],
    ids=range(9),
)
def test_embedded_metadata_that_is_broken_or_does_not_fit_is_ignored(key, value):
    data = column_file(leaf(), PAGES, footer={"key_value_metadata": [{"key": key, "value": value}]})
    assert_same_arrow(pv.read_table(data).to_arrow(), pa.table({"x": pa.array(VALUES, pa.int32())}))


@pytest.mark.parametrize("version", [1, 2])
def test_a_page_header_of_many_megabytes(version):
    huge = {"statistics": {"min_value": b"a" * 5_000_000, "max_value": b"z" * 5_000_000}}
    pages = [Page(["a"]), Page(["b", "c"], version=version, inner=huge), Page(["d"])]
    assert pv.read_table(column_file(text(), pages))["x"].to_pylist() == ["a", "b", "c", "d"]


def test_more_pages_than_a_short_can_count():
    data = write({"x": range(33_000)}, max_rows_per_page=1, use_dictionary=False, compression="none")
    table = pv.read_table(data)
    assert table["x"].to_pylist() == list(range(33_000))
    assert table.stats.pages_decoded == 33_000


def test_an_unknown_logical_type_reads_as_its_physical_type():
    node = leaf("x", "BYTE_ARRAY", logicalType={2000: ("Empty", {})})
    assert pv.read_table(column_file(node, [Page([b"\xff"])]))["x"].to_pylist() == [b"\xff"]


@pytest.mark.parametrize(
    ("chunk", "named"),
    [
        (Chunk([Page([1.0])], "LZO"), "LZO"),
        (Chunk([Page([1.0])], meta={"codec": 77}), "77"),
        (Chunk([Page([1.0], "ALP", body=b"\1" + bytes(20))]), "ALP"),
        (Chunk([Page([1.0], inner={"encoding": 77})]), "77"),
    ],
)
def test_an_unsupported_column_is_named_and_the_others_still_read(chunk, named):
    data = build_file([leaf("new", "DOUBLE"), leaf("old")], [[chunk, [Page([5])]]])
    with pytest.raises(pv.UnsupportedFeatureError, match=named) as raised:
        pv.read_table(data)
    assert raised.value.column == "new"
    assert pv.read_table(data, columns=["old"]).to_pydict() == {"old": [5]}


GOOD = column_file(leaf(), PAGES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"PAR1", "cut short"),
        (GOOD[:-20], "cut short"),
        (b"id,name\n1,a spreadsheet\n", "not a Parquet file"),
        (GOOD[:-8] + struct.pack("<I", 2**32 - 1) + b"PAR1", "footer"),
    ],
    ids=["empty", "only magic", "cut short", "csv", "footer too long"],
)
def test_what_is_not_a_whole_parquet_file_says_so(tmp_path_factory, data, message):
    path = tmp_path_factory.mktemp("input") / "trips.parquet"
    path.write_bytes(data)
    with pytest.raises(pv.CorruptFileError, match=message) as raised:
        pv.read_table(path)
    assert raised.value.file == str(path)


DAMAGED = {
    "no schema": column_file(leaf(), PAGES, footer={"schema": []}),
    "missing children": column_file(group("g", [leaf()], num_children=2), PAGES),
    "missing chunk": column_file(leaf(), PAGES, row_group={"columns": []}),
    "negative rows": column_file(leaf(), PAGES, row_group={"num_rows": -4}),
    "more rows than values": column_file(leaf(), PAGES, row_group={"num_rows": 5}),
    "offset past the end": column_file(leaf(), Chunk([Page([1])], meta={"data_page_offset": 10**9})),
    "negative offset": column_file(leaf(), Chunk([Page([1])], meta={"data_page_offset": -9})),
    "only a dictionary": column_file(leaf(), [DictionaryPage([1])], row_group={"num_rows": 1}),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_footer_that_contradicts_the_file_is_corrupt(damage):
    with pytest.raises(pv.CorruptFileError):
        pv.read_table(DAMAGED[damage])
