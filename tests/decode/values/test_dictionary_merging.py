"""Dictionaries of many chunks become one, without expanding the rows."""

from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.builder import column_file, leaf, text
from tests.support.compare import assert_same, exact, joined
from tests.support.pages import DictionaryPage, Page, dictionary_pages
from tests.support.strategies import FLAT_TYPES, layouts, tables
from tests.support.writers import write, write_row_groups

MODES = ["stable", "per_batch", "aligned"]
LABELS = [
    (text("x", "optional"), ["", "a", "a\0", "twelve bytes", "thirteen byte", "thirteen bytf", "é" * 40]),
    (leaf("x", "INT32", "optional"), [0, 1, -1, 2**31 - 1, -(2**31), 1 << 16]),
    (leaf("x", "DOUBLE", "optional"), [0.0, -0.0, float("nan"), float("inf"), 1.5]),
]


@st.composite
def chunked_columns(draw):
    """A file that mixes dictionary and plain pages, its values, and its labels in order of appearance."""
    node, pool = draw(st.sampled_from(LABELS))
    chunks, values, seen = [], [], []
    for _ in range(draw(st.integers(1, 6))):
        entries = draw(st.none() | st.just(pool) | st.lists(st.sampled_from(pool), unique_by=repr))
        pages = [] if entries is None else [DictionaryPage(entries)]
        seen += entries or []
        for number in range(draw(st.integers(1, 3))):
            indexed = entries is not None and (number == 0 or draw(st.booleans()))
            source = entries if indexed else pool
            indices = draw(st.lists(st.sampled_from([*range(len(source)), None]), min_size=1, max_size=12))
            rows = [None if index is None else source[index] for index in indices]
            pages.append(Page(indices, "RLE_DICTIONARY") if indexed else Page(rows))
            values += rows
            seen += [value for value in rows if value is not None]
        chunks.append(pages)
    return column_file(node, *chunks), values, list({repr(label): label for label in seen}.values())


def read(data, **options):
    return pv.read_table(data, **{"read_dictionary": ["x"], **options})


def stream(data, mode="stable", **options):
    return pv.iter_batches(data, **{"read_dictionary": ["x"], "dictionary_mode": mode, **options})


def chunks_of(*dictionaries, repeat=1):
    """A text column whose chunks each list their dictionary's entries in order."""
    chunks = [dictionary_pages(entries, list(range(len(entries))) * repeat) for entries in dictionaries]
    return column_file(text(), *chunks)


@settings(max_examples=100)
@given(chunked_columns())
def test_a_table_has_each_label_once_in_order_of_appearance_on_any_number_of_threads(column):
    data, values, labels = column
    codes = [-1 if value is None else exact(labels).index(exact(value)) for value in values]
    for threads in (1, 2, 5):
        vector = read(data, threads=threads)["x"]
        assert_same(vector.dictionary.to_pylist(), labels)
        assert vector.to_codes().tolist() == codes
        assert vector.codes.dtype == np.int32
        assert vector.codes.tolist() == [max(code, 0) for code in codes]


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=60)
@given(column=chunked_columns(), size=st.integers(1, 40))
def test_batches_of_any_size_hold_the_values_on_any_number_of_threads(mode, column, size):
    data, values, _ = column
    alone, threaded = (list(stream(data, mode, batch_size=size, threads=threads)) for threads in (1, 3))
    assert_same(joined(alone), values)
    assert_same(joined(threaded), values)
    assert [batch["x"].codes.tolist() for batch in alone] == [batch["x"].codes.tolist() for batch in threaded]
    assert all(0 < batch.num_rows <= size for batch in alone)
    if mode != "aligned":
        assert all(batch.num_rows == size for batch in alone[:-1])
    for batch in alone:
        labels = exact(batch["x"].dictionary.to_pylist())
        assert len(set(labels)) == len(labels)


@given(chunked_columns(), st.integers(1, 40))
def test_a_stable_dictionary_only_grows(column, size):
    data, _, labels = column
    dictionaries = [batch["x"].dictionary.to_pylist() for batch in list(stream(data, batch_size=size))]
    for before, after in pairwise([*dictionaries, labels]):
        assert_same(after[: len(before)], before)


@pytest.mark.parametrize("type", FLAT_TYPES, ids=str)
@settings(max_examples=5)
@given(data=st.data(), layout=layouts(), use_dictionary=st.booleans())
def test_every_flat_type_can_be_read_as_a_dictionary(type, data, layout, use_dictionary):
    table = data.draw(tables(st.just(type), max_rows=120))
    vector = read(write(table, use_dictionary=use_dictionary, **layout))["x"]
    assert isinstance(vector, pv.DictionaryVector)
    assert_same(vector.to_pylist(), table["x"].to_pylist())
    entries = vector.dictionary
    # Two NaNs with different bits are two values.
    distinct = (
        [row.tobytes() for row in entries.values] if entries.type.kind == "float" else exact(list(entries))
    )
    assert len(set(distinct)) == len(entries)


def test_a_second_dictionary_is_remapped_behind_the_first():
    table = read(chunks_of(["mobile", "desktop"], ["mobile", "tablet"]))
    assert table["x"].dictionary.to_pylist() == ["mobile", "desktop", "tablet"]
    assert table["x"].codes.tolist() == [0, 1, 0, 2]
    assert table.stats.dictionary_merges == 1
    assert table.to_arrow()["x"].type == pa.dictionary(pa.int32(), pa.string())


@pytest.mark.parametrize("chunks", [1, 4])
def test_equal_dictionaries_are_shared_without_hashing(chunks):
    data = chunks_of(*[["mobile", "desktop"]] * chunks)
    with stream(data, batch_size=3) as reader:
        assert joined(reader) == ["mobile", "desktop"] * chunks
    for stats in (read(data).stats, reader.stats):
        assert (stats.bytes_hashed, stats.dictionary_merges) == (0, 0)


def test_hashing_follows_the_dictionaries_and_not_the_rows():
    labels = [f"a label of 20 bytes{letter}" for letter in "abcde"]
    few, many = (read(chunks_of(labels, labels[::-1], repeat=repeat)).stats for repeat in (1, 500))
    assert 0 < few.bytes_hashed == many.bytes_hashed <= 2 * 5 * 20


def test_stable_batches_neither_copy_nor_rehash_the_dictionary():
    labels = [f"label number {number}" for number in range(20_000)]
    data = write_row_groups([{"x": labels}, {"x": labels[::-1]}])
    with stream(data, batch_size=200, threads=1) as reader:
        batches = list(reader)
    assert np.shares_memory(batches[-1]["x"].dictionary.values, batches[-2]["x"].dictionary.values)
    assert reader.stats.bytes_hashed <= 2 * sum(map(len, labels))
    assert reader.stats.bytes_allocated < len(batches) * 16 * len(labels) / 4


def test_aligned_batches_end_where_their_dictionary_ends_and_hash_nothing():
    dictionaries = [["a", "b", "c"], ["d", "a"], ["e"]]
    with stream(chunks_of(*dictionaries), "aligned", batch_size=4) as reader:
        batches = list(reader)
    assert [batch["x"].dictionary.to_pylist() for batch in batches] == dictionaries
    assert list(accumulate(batch.num_rows for batch in batches)) == [3, 5, 6]
    assert reader.stats.bytes_hashed == 0


def test_per_batch_dictionaries_forget_earlier_chunks():
    batches = stream(chunks_of(["a", "b"], ["c", "d"], ["e", "f"]), "per_batch", batch_size=3)
    assert [batch["x"].dictionary.to_pylist() for batch in batches] == [list("abcd"), list("cdef")]


def test_a_stable_dictionary_past_its_limit_names_the_mode_that_reads_on():
    values = [f"label number {number}" for number in range(40_000)]
    data = write({"x": values}, row_group_size=200)
    options = {"batch_size": 300, "limits": pv.Limits(dictionary_bytes=300_000)}
    with pytest.raises(pv.LimitExceededError, match="per_batch"):
        list(stream(data, **options))
    assert joined(stream(data, "per_batch", **options)) == values


def test_a_stream_gives_the_batches_that_its_dictionary_limit_has_room_for():
    data = write({"x": [f"label number {number:07}" for number in range(20_000)]}, row_group_size=100)
    limits = pv.Limits(dictionary_bytes=1050 * (16 + 20 + 16))  # a view, the text and two slots for each
    reader = pv.iter_batches(data, 100, read_dictionary=["x"], limits=limits)
    assert [next(reader).num_rows for _ in range(10)] == [100] * 10
    with pytest.raises(pv.LimitExceededError, match="row group 10,"):
        next(reader)


def test_a_vocabulary_fixes_the_first_codes():
    data, vocabulary = chunks_of(["b", "new"], ["a", "newer", "b"]), {"x": ["a", "unused", "b"]}
    vector = read(data, read_dictionary=vocabulary)["x"]
    assert vector.dictionary.to_pylist() == ["a", "unused", "b", "new", "newer"]
    assert vector.codes.tolist() == [2, 3, 0, 4, 2]
    for mode in MODES:
        for batch in stream(data, mode, read_dictionary=vocabulary, batch_size=2):
            assert batch["x"].dictionary.to_pylist()[:3] == vocabulary["x"]


def test_a_vocabulary_of_numbers():
    vector = read(write({"x": [5, 7, None, 5]}), read_dictionary={"x": [7, 6]})["x"]
    assert (vector.dictionary.to_pylist(), vector.to_codes(null_code=9).tolist()) == ([7, 6, 5], [2, 0, 9, 2])


@pytest.mark.parametrize("index", [2, 3])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_key_is_checked_against_its_own_dictionary_and_not_the_merged_one(index, threads):
    data = column_file(text(), dictionary_pages(list("abcde"), [4]), dictionary_pages(["e", "f"], [0, index]))
    with pytest.raises(pv.CorruptFileError, match="row group 1"):
        read(data, threads=threads)
    for mode in MODES:
        with pytest.raises(pv.CorruptFileError, match="row group 1"):
            list(stream(data, mode, threads=threads))


def test_duplicate_entries_stay_in_a_lone_dictionary_and_go_in_a_merge():
    assert read(chunks_of(["a", "b", "a"]))["x"].dictionary.to_pylist() == ["a", "b", "a"]
    merged = read(chunks_of(["a", "b", "a"], ["c", "c", "a"]))["x"]
    assert (merged.dictionary.to_pylist(), merged.to_pylist()) == (["a", "b", "c"], list("abacca"))


@pytest.mark.parametrize("mode", MODES)
def test_batches_read_right_across_a_dictionary_with_duplicates(mode):
    data = chunks_of(["a", "a", "b"], ["c", "b", "c"], ["a", "a", "b"])
    assert joined(list(stream(data, mode, batch_size=2))) == list("aabcbcaab")


def test_plain_pages_after_a_fallback_are_interned():
    values = [f"label {number % 150}" for number in range(3000)]
    vector = read(write({"x": values}, dictionary_pagesize_limit=100, write_batch_size=20))["x"]
    assert (vector.to_pylist(), vector.dictionary.to_pylist()) == (values, values[:150])


@pytest.mark.parametrize("ordered", [True, False])
def test_stored_categoricals_come_back_unasked_with_their_order_and_unused_labels(ordered):
    labels, values = ["low", "unused", "high"], ["high", None, "low", "high"]
    data = write(pd.DataFrame({"x": pd.Categorical(values, labels, ordered)}), row_group_size=3)
    table = pv.read_table(data)
    assert (table["x"].dictionary.to_pylist(), table["x"].to_pylist()) == (labels, values)
    assert table.to_arrow()["x"].type.ordered == ordered


def test_a_merged_dictionary_may_outgrow_the_stored_index_type():
    labels = [f"label {number}" for number in range(200)]
    codes = pa.array(range(100), pa.int8())
    parts = [{"x": pa.DictionaryArray.from_arrays(codes, half)} for half in (labels[:100], labels[100:])]
    table = pv.read_table(write_row_groups(parts))
    assert table["x"].to_pylist() == table.to_arrow()["x"].to_pylist() == labels


@pytest.mark.parametrize(
    "make",
    [
        lambda: pa.array(np.arange(1_000_000) << 32),
        lambda: pa.array(
            [f"{'a long shared prefix ' * 5}{number:06} and suffix" for number in range(100_000)]
        ),
    ],
    ids=["a million numbers that differ in their high bits", "long shared prefixes"],
)
def test_many_distinct_values_are_each_hashed_a_bounded_number_of_times(make):
    values = make()
    table = read(write({"x": values}, row_group_size=len(values) // 20))
    assert np.array_equal(table["x"].codes, np.arange(len(values)))
    assert table.stats.bytes_hashed <= 2 * values.nbytes


def test_wrong_requests_for_dictionaries_are_refused():
    data = write({"x": ["a"], "nested": [[1]]})
    with pytest.raises(KeyError, match="missing"):
        read(data, read_dictionary=["missing"])
    with pytest.raises((TypeError, ValueError), match="nested"):
        read(data, read_dictionary=["nested"])
    with pytest.raises(ValueError, match="per_batch"):
        stream(data, "perbatch")
