"""Odd and damaged pages."""

import gzip
import random

import pytest

import parquet_vec as pv
from tests.support import encoders
from tests.support.builder import Chunk, build_file, column_file, leaf, list_of, text
from tests.support.compare import assert_same, joined
from tests.support.encoders import length_prefixed, rle_run
from tests.support.pages import CODECS, DictionaryPage, Page, dictionary_pages, hadoop_lz4, lz4_block
from tests.support.samples import ENCODED_TYPES, PHYSICAL_TYPES, physical_leaf, physical_values

OPTIONAL = leaf(repetition="optional")
READABLE_CODECS = [codec for codec in CODECS if codec != "LZO"]
both_versions = pytest.mark.parametrize("version", [1, 2])


def check(node, chunk, expected):
    """The chunk gives these values in each of two row groups, whole and in batches that cut its pages."""
    data = column_file(node, chunk, chunk)
    assert_same(pv.read_table(data)["x"].to_pylist(), expected * 2)
    assert_same(joined(pv.iter_batches(data, batch_size=len(expected) // 3 + 1)), expected * 2)


def with_nulls(values):
    return [None if row % 5 == 2 else value for row, value in enumerate(values)]


@pytest.mark.parametrize("repetition", ["required", "optional"])
@pytest.mark.parametrize("type", PHYSICAL_TYPES)
def test_every_encoding_and_page_version_in_one_chunk(type, repetition):
    entries, nulls = physical_values(type, 6), with_nulls if repetition == "optional" else list
    encodings = [encoding for other, encoding in ENCODED_TYPES if other == type]
    kinds = [(e, v) for e in [*encodings, "PLAIN_DICTIONARY", "RLE_DICTIONARY"] for v in (1, 2, 2)]
    rng, pages, expected = random.Random(0), [DictionaryPage(entries)], []
    for encoding, version in rng.sample(kinds, len(kinds)):
        indices = nulls(rng.choices(range(6), k=rng.randint(1, 40)))
        values = [None if index is None else entries[index] for index in indices]
        pages.append(Page(indices if "DICTIONARY" in encoding else values, encoding, version))
        expected += values
    check(physical_leaf(type, repetition), Chunk(pages, "SNAPPY"), expected)


@pytest.mark.parametrize("codec", READABLE_CODECS)
@pytest.mark.parametrize(
    ("node", "values"), [(leaf(), [7] * 50), (text("x", "optional"), ["a" * 20, None] * 9)]
)
def test_v2_pages_may_each_be_compressed_or_not(codec, node, values):
    pages = [Page(values, version=2, is_compressed=flag, crc=True) for flag in (True, False, False, True)]
    pages.append(Page(values, version=2, inner={"is_compressed": None}))  # absent means compressed
    check(node, Chunk(pages, codec), values * 5)


@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "SNAPPY", "ZSTD"])
@pytest.mark.parametrize(("type", "encoding"), [*ENCODED_TYPES, ("BYTE_ARRAY", "RLE_DICTIONARY")])
def test_a_page_of_nulls_needs_no_value_bytes(type, encoding, codec):
    pages = [
        DictionaryPage([]),
        Page([None] * 3, encoding, 2, body=b"", compress=bytes),
        Page([None] * 3, encoding, 2, body=b""),
        Page([None] * 3, encoding, 1, body=b""),
        Page([None] * 3, encoding, 1),
    ]
    check(physical_leaf(type, "optional"), Chunk(pages, codec), [None] * 12)


@both_versions
def test_pages_without_values_are_passed_over(version):
    pages = [Page(values, version=version) for values in ([], [1, None], [], [], [3])]
    check(OPTIONAL, pages, [1, None, 3])


def test_a_long_stretch_of_pages_without_values_is_refused():
    with pytest.raises(pv.LimitExceededError, match="pages hold no values"):
        check(leaf(), [Page([])] * 2000 + [Page([1])], [1])


def test_index_pages_are_passed_over():
    index = Page([], header={"type": 1, "data_page_header": None, "index_page_header": {}}, body=b"junk")
    check(leaf(), [Page([1]), index, Page([2])], [1, 2])


@pytest.mark.parametrize("runs", [rle_run(0, 20, 0), encoders.packed_run([0] * 20, 0)])
def test_dictionary_indices_of_width_zero(runs):
    check(
        text(), [DictionaryPage(["only"]), Page([0] * 20, "RLE_DICTIONARY", body=b"\0" + runs)], ["only"] * 20
    )


@both_versions
@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        pytest.param("LZ4", lz4_block, id="bare block"),
        pytest.param("LZ4", hadoop_lz4, id="one frame"),
        pytest.param("LZ4", lambda data: hadoop_lz4(data[:99]) + hadoop_lz4(data[99:]), id="two frames"),
        pytest.param(
            "GZIP", lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]), id="two members"
        ),
    ],
)
def test_each_framing_of_a_codec(codec, compress, version):
    values = with_nulls(range(100))
    check(OPTIONAL, Chunk([Page(values, version=version, compress=compress)], codec), values)


@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "SNAPPY"])
@pytest.mark.parametrize("repetition", ["required", "optional"])
@pytest.mark.parametrize(("type", "encoding"), [pair for pair in ENCODED_TYPES if "SPLIT" not in pair[1]])
def test_spare_bytes_after_the_values(type, encoding, repetition, codec):
    values = physical_values(type, 21)
    page = Page(values, encoding, body=encoders.encode_values(values, type, encoding) + b"\xff" * 8)
    check(physical_leaf(type, repetition), Chunk([page, page], codec), values * 2)


def test_spare_bytes_after_a_dictionary_and_its_indices():
    dictionary = DictionaryPage(["a", "b"], body=encoders.plain(["a", "b"], "BYTE_ARRAY") + bytes(8))
    page = Page([1, 0], "RLE_DICTIONARY", body=encoders.dictionary_indices([1, 0]) + b"\xff" * 8)
    check(text(), [dictionary, page], ["b", "a"])


def test_a_last_bit_packed_run_may_be_cut_short():
    indices = [5, 1, 4, 0, 3, 2, 5, 1, 4]
    page = Page(indices, "RLE_DICTIONARY", body=encoders.dictionary_indices(indices, 7, pad=False))
    check(leaf(), [DictionaryPage(range(0, 60, 10)), page], [index * 10 for index in indices])


@pytest.mark.parametrize("levels", [rle_run(1, 1000, 1), encoders.packed_run([1] * 24, 1)])
def test_levels_past_the_value_count_do_not_leak_into_the_next_page(levels):
    pages = [Page([1, 2, 3], levels=length_prefixed(levels)), Page([None] * 30)]
    check(OPTIONAL, pages, [1, 2, 3] + [None] * 30)


def test_levels_in_the_old_bit_packed_encoding():
    values = with_nulls(range(21))
    check(OPTIONAL, [Page(values, level_encoding="BIT_PACKED"), Page(values)], values * 2)
    page = Page(
        [1, 2, 3], definition=[2, 2, 0, 1, 2], repetition=[0, 1, 0, 0, 0], level_encoding="BIT_PACKED"
    )
    check(list_of("x", leaf("element")), [page], [[1, 2], None, [], [3]])


def test_statistics_never_stand_in_for_levels():
    lie = {"statistics": {"null_count": 0}}
    check(OPTIONAL, Chunk([Page([1, None, 3], inner=lie)], meta=lie), [1, None, 3])


@both_versions
@pytest.mark.parametrize("offset_index", [None, {}])
def test_a_row_may_continue_over_several_pages(version, offset_index):
    parts = [([1, 2, 3], [0, 0, 1]), ([4, 5], [1, 1]), ([6, 7], [1, 0]), ([8], [0]), ([9], [1])]
    pages = [Page(v, version=version, definition=[2] * len(v), repetition=levels) for v, levels in parts]
    chunk = Chunk(pages, offset_index=offset_index)
    check(list_of("x", leaf("element")), chunk, [[1], [2, 3, 4, 5, 6], [7], [8, 9]])


def test_the_row_count_of_a_v2_page_that_starts_in_mid_row_is_not_believed():
    first = Page([1, 2], version=2, definition=[2, 2], repetition=[0, 1])
    second = Page([3, 4], version=2, definition=[2, 2], repetition=[1, 0], inner={"num_rows": 2})
    check(list_of("x", leaf("element")), [first, second], [[1, 2, 3], [4]])


def damaged(codec="UNCOMPRESSED", **options):
    return Chunk([Page([1, 2]), Page([3, None, 5], **options)], codec)


DAMAGED = {
    "checksum": damaged(header={"crc": 1}),
    "checksum of a v2 page": damaged("ZSTD", version=2, header={"crc": 1}),
    "values cut short": damaged(body=bytes(7)),
    "levels cut short": damaged(levels=length_prefixed(rle_run(1, 2, 1))),
    "levels longer than the page": damaged(levels=b"\xff\xff\x00\x00"),
    "level above the maximum": damaged(levels=length_prefixed(rle_run(2, 3, 1))),
    "v2 levels longer than the page": damaged(version=2, inner={"definition_levels_byte_length": 99}),
    "v2 levels of negative length": damaged(version=2, inner={"definition_levels_byte_length": -1}),
    "negative value count": damaged(inner={"num_values": -3}),
    "more values than rows": damaged(inner={"num_values": 2**31 - 1}),
    "negative size": damaged(header={"compressed_page_size": -20}),
    "size past the file": damaged(header={"compressed_page_size": 10**6}),
    "no data page header": damaged(header={"data_page_header": None}),
    "indices without a dictionary": damaged(encoding="RLE_DICTIONARY"),
}
for name in READABLE_CODECS[1:]:
    DAMAGED[f"{name} junk"] = damaged(name, compress=lambda data: b"\xff" * 9)
    DAMAGED[f"{name} too short"] = damaged(name, header={"uncompressed_page_size": lambda size: size + 4})
    DAMAGED[f"{name} too long"] = damaged(name, header={"uncompressed_page_size": lambda size: size - 4})


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_page_is_named_by_file_row_group_column_and_page(tmp_path, damage):
    good, path = [Page([1, 2, 3, 4, 5])], tmp_path / "trips.parquet"
    schema = [leaf("id"), leaf("fare", repetition="optional")]
    path.write_bytes(build_file(schema, [[good, good], [good, good], [good, DAMAGED[damage]]]))
    for read in (pv.read_table, lambda source: list(pv.iter_batches(source, batch_size=4))):
        with pytest.raises(pv.CorruptFileError) as raised:
            read(path)
        error = raised.value
        assert (error.file, error.row_group, error.column, error.page) == (str(path), 2, "fare", 1)
        assert str(error).startswith(f'{path}, row group 2, column "fare", page 1: ')
    assert pv.read_table(path, columns=["id"]).num_rows == 15


@pytest.mark.parametrize(
    "dictionary",
    [
        DictionaryPage([1, 2], inner={"num_values": 3}),
        DictionaryPage([1, 2], inner={"num_values": -1}),
        DictionaryPage([1, 2], header={"crc": 1}),
        DictionaryPage([]),
    ],
    ids=["too many values", "negative count", "checksum", "empty"],
)
def test_a_damaged_dictionary_is_corrupt(dictionary):
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(column_file(leaf(), [dictionary, Page([0], "RLE_DICTIONARY")]))
    assert (raised.value.row_group, raised.value.column) == (0, "x")


def test_a_dictionary_does_not_outlive_its_chunk():
    data = column_file(leaf(), dictionary_pages([5], [0]), [Page([0], "RLE_DICTIONARY")])
    with pytest.raises(pv.CorruptFileError, match="row group 1"):
        pv.read_table(data, threads=1)


@pytest.mark.parametrize(
    ("type", "encoding"),
    [("DOUBLE", "DELTA_BINARY_PACKED"), ("INT32", "DELTA_BYTE_ARRAY"), ("BYTE_ARRAY", "BYTE_STREAM_SPLIT")],
)
def test_an_encoding_that_the_type_does_not_allow_is_refused(type, encoding):
    page = Page([1, 2], encoding, body=encoders.delta_byte_array([b"abcd", b"efgh"]))
    with pytest.raises(pv.ParquetError, match=encoding):
        pv.read_table(column_file(physical_leaf(type), [page]))
