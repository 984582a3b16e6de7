"""Many small chunks, which share a task, read as they would one by one."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.builder import Chunk, build_file, column_file, group, leaf, text
from tests.support.pages import CODECS, DictionaryPage, Page, dictionary_pages

READABLE_CODECS = [codec for codec in CODECS if codec != "LZO"]
COLUMNS = {
    "int32": (leaf("x", "INT32", "optional"), lambda number: number),
    "double": (leaf("x", "DOUBLE", "optional"), lambda number: number / 4),
    "text": (text("x", "optional"), lambda number: f"é{number}" * (number % 5)),
    "fixed": (leaf("x", "FIXED_LEN_BYTE_ARRAY", "optional", type_length=3), lambda n: n.to_bytes(3)),
    "uint16": (leaf("x", "INT32", "optional", "UINT_16"), lambda number: number),
}
SHAPES = ["dictionary", "plain", "fallback", "no dictionary", "empty dictionary", "empty page"]


def make_chunk(shape, value_of, random, **options):
    """The pages of a chunk with a dictionary of its own, and their values."""
    dictionary = [value_of(number) for number in random.sample(range(60_000), random.randint(1, 20))]
    choices = [None, *range(len(dictionary))] if random.random() < 0.7 else range(len(dictionary))
    if shape in ("no dictionary", "empty dictionary"):
        dictionary, choices = [], [None]
    keys = [random.choices(choices, k=random.randint(1, 40)) for _ in range(2)]
    values = [[None if key is None else dictionary[key] for key in page] for page in keys]
    head = DictionaryPage(dictionary, crc=options.get("crc", False))
    first, second = (Page(page, "RLE_DICTIONARY", **options) for page in keys)
    pages = {
        "plain": [Page(page, **options) for page in values],
        "fallback": [head, first, Page(values[1], **options)],
        "no dictionary": [first, second],
        "empty page": [head, first, Page([], "RLE_DICTIONARY", **options), second],
    }.get(shape, [head, first, second])
    return pages, values[0] + values[1]


def make_chunks(shapes, value_of=int, codec="UNCOMPRESSED", seed=0, **options):
    random = Random(seed)
    made = [make_chunk(shape, value_of, random, **options) for shape in shapes]
    return [Chunk(pages, codec) for pages, _ in made], [value for _, values in made for value in values]


def read(source, **options):
    return pv.read_table(source, threads=1, **options)["x"].to_pylist()


@pytest.mark.parametrize("column", COLUMNS)
@given(
    shapes=st.lists(st.sampled_from(SHAPES), min_size=4, max_size=12),
    codec=st.sampled_from(READABLE_CODECS),
    version=st.sampled_from([1, 2]),
    crc=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_mix_of_chunks_reads_as_written(column, shapes, codec, version, crc, seed):
    node, value_of = COLUMNS[column]
    chunks, expected = make_chunks(shapes, value_of, codec, seed, version=version, crc=crc)
    assert read(column_file(node, *chunks)) == expected


@pytest.mark.parametrize("codec", READABLE_CODECS)
@pytest.mark.parametrize("version", [1, 2])
def test_sound_chunks_are_read_only_once(codec, version):
    node, value_of = COLUMNS["text"]
    chunks, expected = make_chunks(SHAPES * 2, value_of, codec, version=version, crc=True)
    data = column_file(node, *chunks)
    table = pv.ParquetFile(data).read(threads=1)
    assert table["x"].to_pylist() == expected
    assert table.stats.bytes_read < len(data)


def test_hundreds_of_small_chunks_around_a_large_one():
    chunks, expected = make_chunks(["dictionary"] * 270)
    large = list(range(30_000))
    data = column_file(COLUMNS["int32"][0], *chunks, [Page(large)], *chunks)
    assert read(data) == expected + large + expected


def test_the_codec_may_change_between_row_groups():
    made = [make_chunks(SHAPES[:count], codec=codec) for count in (5, 1) for codec in READABLE_CODECS]
    data = column_file(COLUMNS["int32"][0], *(chunk for chunks, _ in made for chunk in chunks))
    assert read(data) == [value for _, values in made for value in values]


def test_booleans_start_a_new_byte_in_each_chunk():
    groups = [[row % 3 == 0 for row in range(size)] for size in range(1, 20)]
    chunks = [[Page(values, "RLE" if len(values) % 5 == 0 else "PLAIN")] for values in groups]
    assert read(column_file(leaf("x", "BOOLEAN"), *chunks)) == [flag for flags in groups for flag in flags]


@pytest.mark.parametrize("is_odd", [False, True], ids=["sound", "one size leaves out a page"])
def test_struct_fields_keep_null_structs_apart_from_null_values(is_odd):
    chunks, expected = [], []
    for number in range(9):
        levels = Random(number).choices([0, 1, 2], k=11 + number)
        keys = [row % 2 for row, level in enumerate(levels) if level == 2]
        chunks.append(Chunk(dictionary_pages([number, -number], keys, definition=levels)))
        rows = [[None, {"a": None}, {"a": -number if row % 2 else number}] for row in range(len(levels))]
        expected += [row[level] for row, level in zip(rows, levels, strict=True)]
    if is_odd:
        chunks[5].meta["total_compressed_size"] = lambda size: size - 15
    schema = [group("x", [leaf("a", "INT32", "optional")], "optional")]
    assert read(build_file(schema, [[chunk] for chunk in chunks])) == expected


def write_files(folder, node, chunks):
    paths = [folder / f"{number}.parquet" for number in range(len(chunks))]
    for path, chunk in zip(paths, chunks, strict=True):
        path.write_bytes(column_file(node, chunk))
    return paths


@pytest.mark.parametrize("column", COLUMNS)
def test_small_files_read_as_written(tmp_path, column):
    node, value_of = COLUMNS[column]
    chunks, expected = make_chunks(SHAPES * 2, value_of, "SNAPPY")
    assert read(write_files(tmp_path, node, chunks)) == expected


def test_a_filter_leaves_whole_and_partial_row_groups_side_by_side():
    groups = [[10 * number + row for row in range(5)] for number in range(14)]
    data = column_file(leaf(), *(dictionary_pages(values, range(5)) for values in groups))
    expected = [value for values in groups for value in values if value != 62]
    assert read(data, filters=[("x", "!=", 62)]) == expected


WORDS = DictionaryPage(["a", "b", "c"], crc=True)
KEYS = Page([0, 1, 2] * 6, "RLE_DICTIONARY", crc=True)
WRONG_CHECKSUM = {"crc": lambda crc: crc ^ 1}
# The pages of a damaged chunk, the number of the page at fault, and the problem.
DAMAGE = {
    "a neighbour's key": ([DictionaryPage(["a", "b"]), Page([0, 1], "RLE_DICTIONARY"), KEYS], 2, "index 2"),
    "a repeated key": ([WORDS, KEYS, Page([3] * 50, "RLE_DICTIONARY")], 2, "index 3"),
    "no dictionary": ([KEYS], 0, "dictionary"),
    "an empty dictionary": ([DictionaryPage([]), KEYS], 1, "dictionary"),
    "a late dictionary": ([WORDS, KEYS, WORDS, KEYS], 2, "not the first page"),
    "a short dictionary": ([replace(WORDS, inner={"num_values": 4}), KEYS], 0, None),
    "a page's checksum": ([WORDS, KEYS, replace(KEYS, header=WRONG_CHECKSUM)], 2, "checksum"),
    "a dictionary's checksum": ([replace(WORDS, header=WRONG_CHECKSUM), KEYS], 0, "checksum"),
    "text in a dictionary": ([DictionaryPage([b"a", b"\xff", b"c"]), KEYS], 0, "UTF-8"),
    "text in a page": ([WORDS, KEYS, Page([b"\xff"])], 2, "UTF-8"),
}


def damaged_chunks(damage, position, codec):
    return [Chunk(DAMAGE[damage][0] if at == position else [WORDS, KEYS], codec) for at in range(7)]


@pytest.mark.parametrize("codec", ["UNCOMPRESSED", "ZSTD"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_an_error_names_its_own_row_group_and_page(damage, codec):
    _, page, problem = DAMAGE[damage]
    for position in (0, 3, 6):
        with pytest.raises(pv.CorruptFileError, match=problem) as raised:
            read(column_file(text(), *damaged_chunks(damage, position, codec)))
        assert (raised.value.row_group, raised.value.column, raised.value.page) == (position, "x", page)


def test_an_error_names_its_own_file(tmp_path):
    paths = write_files(tmp_path, text(), damaged_chunks("a neighbour's key", 4, "SNAPPY"))
    with pytest.raises(pv.CorruptFileError, match="index 2") as raised:
        read(paths)
    assert (raised.value.file, raised.value.row_group, raised.value.page) == (str(paths[4]), 0, 2)


@pytest.mark.parametrize("damage", ["a page's checksum", "a dictionary's checksum"])
def test_wrong_checksums_pass_when_verification_is_off(damage):
    chunks = damaged_chunks(damage, 3, "SNAPPY")
    expected = ["a", "b", "c"] * 6 * sum(len(chunk.data_pages) for chunk in chunks)
    assert read(column_file(text(), *chunks), page_checksum_verification=False) == expected


@pytest.mark.parametrize("column", COLUMNS)
@given(
    shapes=st.lists(st.sampled_from(SHAPES), min_size=4, max_size=50),
    batch_size=st.integers(1, 700),
    as_codes=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_mix_of_chunks_streams_as_written(column, shapes, batch_size, as_codes, seed):
    node, value_of = COLUMNS[column]
    chunks, expected = make_chunks(shapes, value_of, "SNAPPY", seed)
    data = column_file(node, *chunks)
    batches = list(pv.iter_batches(data, batch_size, read_dictionary=["x"] * as_codes))
    assert [value for batch in batches for value in batch["x"].to_pylist()] == expected


@pytest.mark.parametrize("column", COLUMNS)
@given(
    shapes=st.lists(st.sampled_from(SHAPES), min_size=4, max_size=20),
    share=st.sampled_from([0.02, 0.5, 0.99]),
    as_codes=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_rows_of_any_mix_of_chunks_read_as_written(column, shapes, share, as_codes, seed):
    node, value_of = COLUMNS[column]
    chunks, values = make_chunks(shapes, value_of, seed=seed)
    rows = sorted(Random(seed).sample(range(len(values)), int(share * len(values))))
    found = read(column_file(node, *chunks), rows=rows, read_dictionary=["x"] * as_codes)
    assert found == [values[row] for row in rows]


FILTERS = {
    "one test": ([("x", "<", 9000)], lambda x: x is not None and x < 9000),
    "nulls": ([("x", "is", None)], lambda x: x is None),
    "none match": ([("x", "==", 60_001)], lambda x: False),
    "either": ([[("x", "<", 999)], [("x", ">", 50_000)]], lambda x: x is not None and not 999 <= x <= 50_000),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("rows", [slice(None), slice(3, None, 7)], ids=["all rows", "some rows"])
def test_a_filter_over_many_small_row_groups_keeps_what_python_keeps(name, rows):
    chunks, values = make_chunks(SHAPES * 50)
    data, (filters, keeps) = column_file(COLUMNS["int32"][0], *chunks), FILTERS[name]
    expected = list(filter(keeps, values[rows]))
    assert read(data, filters=filters, rows=rows) == expected
    batches = pv.iter_batches(data, 100, filters=filters, rows=rows)
    assert [value for batch in batches for value in batch["x"].to_pylist()] == expected


@pytest.mark.parametrize("filters", [None, [("x", "!=", "z")]], ids=["whole", "filtered"])
@pytest.mark.parametrize("damage", sorted(DAMAGE.keys() - {"an empty dictionary"}))  # which a filter skips
def test_a_stream_gives_the_batches_before_a_damaged_chunk(damage, filters):
    pages, page, problem = DAMAGE[damage]
    data = column_file(text(), *[[WORDS, KEYS]] * 140, pages, *[[WORDS, KEYS]] * 5)
    reader = pv.iter_batches(data, 140 * 18 // 2, filters=filters)
    assert [next(reader)["x"].to_pylist() for _ in range(2)] == [["a", "b", "c"] * 420] * 2
    with pytest.raises(pv.CorruptFileError, match=problem) as raised:
        next(reader)
    assert (raised.value.row_group, raised.value.page) == (140, page)


def test_rows_that_are_not_wanted_are_never_expanded():
    values = [b"a" * 4096, b"b" * 4096]
    chunk = dictionary_pages(values, [0, 1] * 1000)
    data = column_file(leaf("x", "FIXED_LEN_BYTE_ARRAY", type_length=4096), *[chunk] * 10)
    table = pv.read_table(data, rows=slice(None, None, 2001), threads=1)
    assert table["x"].to_pylist() == values * 5
    assert table.stats.bytes_allocated < 4 << 20  # all the rows would take 80 MB
