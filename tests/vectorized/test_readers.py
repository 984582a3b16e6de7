"""The layer for engine builders: splits, record readers, column readers and page readers."""

import pickle
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support import encoders
from tests.support.builder import Chunk, column_file, leaf, list_of, text
from tests.support.compare import assert_same, joined
from tests.support.pages import Page, dictionary_pages
from tests.support.strategies import FLAT_TYPES, layouts, tables
from tests.support.writers import write, write_row_groups


@contextmanager
def opened(source, **options):
    (split,) = pv.plan_splits(source, target_bytes=1 << 40)
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(split, **options)
        yield reader


def refills(reader, name, capacity):
    """The values of each refill of one vector."""
    column = reader.schema.column(name)
    vector, parts = vz.allocate_vector(column, capacity=capacity), []
    while count := reader.read_vector(column, vector):
        assert count == vector.size
        parts.append(vector.to_pylist())
    return parts


@pytest.fixture
def path(tmp_path):
    """Ten row groups, each of 8,000 bytes in either column."""
    path, ids = tmp_path / "trips.parquet", np.arange(10_000)
    options = {"row_group_size": 1000, "compression": "none", "use_dictionary": False}
    path.write_bytes(write({"id": ids, "fare": ids / 2}, **options))
    return path


@settings(max_examples=120)
@given(
    tables(st.sampled_from(FLAT_TYPES)).filter(len),
    layouts(),
    st.booleans(),
    st.sampled_from([7, 1, 8, 50, 64, 1000]),
)
def test_a_vector_of_any_capacity_is_filled_across_any_layout(table, layout, use_dictionary, capacity):
    with opened(write(table, use_dictionary=use_dictionary, **layout)) as reader:
        parts = refills(reader, "x", capacity)
    values = table["x"].to_pylist()
    assert_same(parts, [values[start : start + capacity] for start in range(0, len(values), capacity)])


@pytest.mark.parametrize("capacity", [1, 2, 100])
def test_lists_are_cut_at_row_boundaries(capacity):
    pages = [
        Page([1, 2, 3], definition=[2, 0, 2, 2], repetition=[0, 0, 0, 1]),
        Page([4, 5], definition=[2, 1, 2], repetition=[1, 0, 0]),
    ]
    with opened(column_file(list_of("x", leaf("element")), pages, pages)) as reader:
        parts = refills(reader, "x", capacity)
    rows = [[1], None, [2, 3, 4], [], [5]] * 2
    assert parts == [rows[start : start + capacity] for start in range(0, len(rows), capacity)]


def test_a_refill_reuses_the_memory_and_leaves_nothing_of_the_last_one():
    with opened(write({"x": [1, 2, 3, None, 5, None, 7, 8]})) as reader:
        column = reader.schema.column("x")
        vector, seen, addresses = vz.allocate_vector(column, capacity=3), [], set()
        while reader.read_vector(column, vector):
            seen.append((vector.values.tolist(), vector.is_null().tolist(), vector.validity is None))
            addresses.add(vector.values.ctypes.data)
        assert (vector.size, reader.read_vector(column, vector)) == (0, 0)
    assert len(addresses) == 1
    assert seen == [
        ([1, 2, 3], [False] * 3, True),
        ([0, 5, 0], [True, False, True], False),
        ([7, 8], [False] * 2, True),
    ]


@pytest.mark.parametrize("codec", ["none", "snappy"])
@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("nulls", [0, 0.5])
def test_a_warm_read_of_a_fixed_width_column_allocates_no_arrays(nulls, use_dictionary, codec):
    rng, rows, capacity = np.random.default_rng(0), 100_000, 30_000
    values = pa.array(rng.integers(0, 100, rows), mask=rng.random(rows) < nulls)
    with opened(
        write_row_groups([{"x": values}] * 12, use_dictionary=use_dictionary, compression=codec)
    ) as reader:
        column = reader.schema.column("x")
        vector = vz.allocate_vector(column, capacity=capacity)
        for _ in range(20):
            reader.read_vector(column, vector)
        tracemalloc.start()
        try:
            counts = [reader.read_vector(column, vector) for _ in range(20)]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert counts == [capacity] * 20
    assert peak < vector.values.nbytes / 4  # room for Python's objects and a page header's bytes


def test_columns_advance_independently_and_progress_ends_at_one(path):
    with opened(path) as reader:
        assert isinstance(reader, vz.VectorizedRecordReader)
        assert reader.progress == 0.0
        assert refills(reader, "fare", 10_000) == [[row / 2 for row in range(10_000)]]
        assert refills(reader, "id", 6000) == [list(range(6000)), list(range(6000, 10_000))]
        assert reader.progress == 1.0


def test_the_record_reader_is_abstract():
    with pytest.raises(TypeError, match="abstract"):
        vz.VectorizedRecordReader()


def test_a_vector_of_another_type_is_refused(path):
    with opened(path) as reader:
        vector = vz.allocate_vector(reader.schema.column("fare"), capacity=10)
        with pytest.raises(TypeError):
            reader.read_vector(reader.schema.column("id"), vector)


def test_dictionary_codes_stay_stable_through_read_vector():
    data = column_file(text(), dictionary_pages(["a", "b"], [1, 0, 1]), dictionary_pages(["c", "a"], [0, 1]))
    with opened(data, read_dictionary=["x"]) as reader:
        column = reader.schema.column("x")
        vector, codes = vz.allocate_vector(column, capacity=2), []
        while reader.read_vector(column, vector):
            codes += vector.codes.tolist()
            labels = vector.dictionary.to_pylist()
    assert (codes, labels) == ([1, 0, 1, 2, 0], ["a", "b", "c"])


def test_column_and_page_readers_fill_vectors_too(path):
    with opened(path) as reader:
        ids, fares = (reader.schema.column(name) for name in ("id", "fare"))
        column_reader, page_reader = reader.column_reader(ids), reader.column_reader(fares).page_reader
        assert isinstance(column_reader, vz.VectorizedColumnReader)
        assert isinstance(page_reader, vz.PageReader)
        assert column_reader.descriptor == ids
        assert column_reader.read_vector(vector := vz.allocate_vector(ids, capacity=3)) == 3
        assert vector.to_pylist() == [0, 1, 2]
        assert page_reader.read_vector(vector := vz.allocate_vector(fares, capacity=3)) == 3
        assert vector.to_pylist() == [0, 0.5, 1]


def test_pages_come_decompressed_across_row_groups_each_with_its_dictionary():
    first = Chunk(dictionary_pages([10, 20], [1, None, 0]), "SNAPPY")
    second = Chunk([Page([None, 7], version=2)], "ZSTD")
    with opened(column_file(leaf(repetition="optional"), first, second)) as reader:
        pages = reader.column_reader(reader.schema.column("x")).page_reader
        page = pages.read_page()
        assert (page.row_group, page.value_count, page.encoding) == (0, 3, vz.Encoding.RLE_DICTIONARY)
        assert (page.repetition_levels_length, page.definition_levels_length) == (None, None)
        levels = encoders.length_prefixed(encoders.hybrid([1, 0, 1], 1))
        assert bytes(page.data) == levels + encoders.dictionary_indices([1, 0])
        assert pages.read_dictionary_page().to_pylist() == [10, 20]

        page, levels = pages.read_page(), encoders.hybrid([0, 1], 1)
        assert (page.row_group, page.value_count, page.encoding) == (1, 2, vz.Encoding.PLAIN)
        assert (page.repetition_levels_length, page.definition_levels_length) == (0, len(levels))
        assert bytes(page.data) == levels + encoders.plain([7], "INT32")
        assert pages.read_dictionary_page() is None
        assert pages.read_page() is None


def test_a_page_of_pyarrow_can_be_decoded_by_hand():
    with opened(write({"x": ["a", None, "b", "a"]}, data_page_version="1.0")) as reader:
        column = reader.schema.column("x")
        pages = reader.column_reader(column).page_reader
        page = pages.read_page()
        decoder = vz.Encoding.RLE.get_vector_reader(column, vz.ValuesType.DEFINITION_LEVEL)
        offset = decoder.init_from_page(page.value_count, page.data, 0)
        decoder.read_vector(levels := decoder.allocate_vector(page.value_count))
        dictionary = pages.read_dictionary_page()
        decoder = page.encoding.get_vector_reader(column, vz.ValuesType.VALUES, dictionary=dictionary)
        decoder.init_from_page(3, page.data, offset)
        decoder.read_vector(values := decoder.allocate_vector(3))
    assert (levels.to_pylist(), values.to_pylist()) == ([1, 0, 1, 1], ["a", "b", "a"])


@pytest.mark.parametrize(("target_bytes", "counts"), [(1, [10]), (50_000, [3, 4, 5]), (10**9, [1])])
def test_pickled_splits_of_about_the_target_size_cover_the_file_once(path, target_bytes, counts):
    splits = pickle.loads(pickle.dumps(list(pv.plan_splits(path, target_bytes=target_bytes))))
    assert len(splits) in counts
    assert all(isinstance(split, pv.Split) for split in splits)
    assert joined(pv.read_table(split) for split in splits) == list(range(10_000))
    assert joined(batch for split in splits for batch in pv.iter_batches(split)) == list(range(10_000))


def test_splits_are_sized_by_the_columns_asked_for(path):
    one, both = (
        pv.plan_splits(path, columns=names, target_bytes=34_000) for names in (["id"], ["id", "fare"])
    )
    assert len(list(one)) < len(list(both))


def test_a_split_refuses_a_file_that_has_changed(path):
    split = pickle.dumps(next(iter(pv.plan_splits(path))))
    path.write_bytes(write({"id": [1], "fare": [2.0]}))
    with pytest.raises(pv.ParquetError, match="changed"):
        pv.read_table(pickle.loads(split))
    with vz.ParquetVectorizedRecordReader() as reader, pytest.raises(pv.ParquetError, match="changed"):
        reader.initialize(pickle.loads(split))
