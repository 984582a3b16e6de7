"""Equal values get one code, and values that differ anywhere get two."""

from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.pages import Page, dictionary_pages


def near_misses(length):
    """Zeros, as in a view's padding, and each value that differs from them in one byte."""
    return [bytes(length), *(bytes(at) + b"\x01" + bytes(length - at - 1) for at in range(length))]


def check(node, distinct, as_dictionary):
    groups = [Random(seed).sample(distinct, len(distinct)) for seed in range(2)]
    chunks = [dictionary_pages(g, range(len(g))) if as_dictionary else [Page(g)] for g in groups]
    vector = pv.read_table(column_file(node, *chunks), read_dictionary=["x"])["x"]
    dictionary = vector.dictionary.to_pylist()
    assert sorted(dictionary) == sorted(distinct)
    assert [dictionary[code] for code in vector.codes] == groups[0] + groups[1]


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_byte_arrays_that_differ_in_one_byte_or_only_in_length(as_dictionary):
    values = [value for length in range(101) for value in near_misses(length)]
    check(leaf("x", "BYTE_ARRAY"), values, as_dictionary)


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_fixed_values_of_every_width_that_differ_in_one_byte(as_dictionary):
    for width in [*range(1, 35), 63, 64, 65, 100]:
        check(leaf("x", "FIXED_LEN_BYTE_ARRAY", type_length=width), near_misses(width), as_dictionary)


@pytest.mark.parametrize("form", ["number", "short text", "text with a long shared prefix"])
def test_a_million_distinct_values_keep_their_own_codes(form):
    """Among so many, about a hundred pairs share all 32 bits of their hash."""
    count = 1_000_000
    values = pa.array(np.arange(count) << 8)
    if form != "number":
        values = values.cast(pa.string())
    if "prefix" in form:
        values = pc.utf8_lpad(values, 41, "/")
    column, sink = pa.concat_arrays([values, values[::97]]), pa.BufferOutputStream()
    pq.write_table(pa.table({"x": column}), sink, use_dictionary=False, compression="none")
    vector = pv.read_table(sink.getvalue(), read_dictionary=["x"])["x"]
    assert len(vector.dictionary) == count
    assert pa.array(vector.dictionary).cast(column.type).take(vector.codes).equals(column)
