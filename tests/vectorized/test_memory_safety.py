"""No argument or refill makes the vectorized readers reach outside their memory."""

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.builder import column_file, leaf, text
from tests.support.encoders import length_prefixed, rle_run
from tests.support.pages import Page, dictionary_pages


def refills(data, capacity, **options):
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(data, **options)
        vector = vz.allocate_vector(column := reader.schema.column(0), capacity)
        while reader.read_vector(column, vector):
            yield vector


def test_narrow_numpy_integers_do_not_wrap_in_a_reader():
    reader = vz.RunLengthBitPackingHybridVectorReader(np.uint8(8), np.uint8(255))
    reader.init_from_page(np.uint8(250), length_prefixed(rle_run(255, 250, 8)), np.uint8(0))
    vector = reader.allocate_vector(np.uint8(250))
    assert (reader.read_vector(vector, np.int8(100)), reader.read_vector(vector, np.int8(100))) == (100, 100)
    assert vector.to_pylist() == [255] * 100


def test_narrow_numpy_integers_do_not_shorten_a_bitmap():
    values = [1, None] * 125
    vector = next(refills(column_file(leaf(repetition="optional"), [Page(values)]), np.uint8(250)))
    assert vector.to_pylist() == values
    assert len(vector.validity) == len(vector.between(np.uint8(0), np.uint8(250)).validity) == 32


@pytest.mark.parametrize("options", [{}, {"read_dictionary": ["x"], "dictionary_mode": "per_batch"}])
def test_a_slice_does_not_take_on_the_views_or_codes_of_a_later_refill(options):
    words = [letter * 1000 for letter in "abcd"]
    data = column_file(text(), dictionary_pages(["short"], [0, 0]), dictionary_pages(words, [3, 2]))
    slices = [vector[:2] for vector in refills(data, 2, **options)]
    assert [rows.to_pylist() for rows in slices] == [["short", "short"], [words[3], words[2]]]


def test_a_dictionary_whose_array_is_narrower_than_its_type_is_refused():
    column = pv.ParquetFile(column_file(leaf("x", "INT64"))).schema.column(0)
    with pytest.raises(TypeError, match="does not hold"):
        vz.DictionaryVectorReader(column, pv.IntColumnVector([1, 2], column.logical_type))


@pytest.mark.parametrize("method", ["add_values", "add_dictionary", "holds"])
def test_a_dictionary_of_text_does_not_take_numbers_for_views(method):
    buffer = vz.DictionaryBuffer(pv.BinaryColumnVector().type)
    with pytest.raises(TypeError, match="the dictionary holds"):
        getattr(buffer, method)(pv.LongColumnVector([100, 2**40]))
