"""Dictionary keys of every width, looked up in entries of every width."""

from random import Random

import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf, text
from tests.support.encoders import dictionary_indices, packed_run, rle_run
from tests.support.pages import DictionaryPage, Page

ENTRY_WIDTHS = [1, 2, 3, 4, 8, 12, 16, 20]
RUN_LENGTHS = [1] * 40 + [8, 9, 1, 1, 31, 32, 33, 1, 127, 128, 129, 300] + [1] * 21


def fixed(width):
    return leaf("x", "FIXED_LEN_BYTE_ARRAY", type_length=width)


def entries(size, width):
    random = Random(width)
    return [random.randbytes(width) for _ in range(size)]


def keyed_file(node, dictionary, keys, body):
    return column_file(node, [DictionaryPage(dictionary), Page(keys, "RLE_DICTIONARY", body=body)])


@pytest.mark.parametrize("bits", range(33))
def test_long_and_short_runs_at_every_key_width(bits):
    random, size = Random(bits), min(1 << bits, 300)
    keys = [key for length in RUN_LENGTHS for key in [random.randrange(size)] * length] + [size - 1]
    columns = [(fixed(width), entries(size, width)) for width in ENTRY_WIDTHS]
    columns.append((text(), [str(key) * (key % 9) for key in range(size)]))
    for runs in ({}, {"min_repeat": 1}, {"max_groups": 1, "pad": False}):
        body = dictionary_indices(keys, bits, **runs)
        for node, dictionary in columns:
            data, expected = keyed_file(node, dictionary, keys, body), [dictionary[key] for key in keys]
            assert pv.read_table(data)["x"].to_pylist() == expected
        assert pv.read_table(data, read_dictionary=["x"])["x"].to_pylist() == expected
        matches = pv.read_table(data, filters=[("x", "!=", expected[0])])["x"].to_pylist()
        assert matches == [value for value in expected if value != expected[0]]


@pytest.mark.parametrize("width", [1, 4, 8, 16])
def test_a_repeated_run_of_every_length_ends_a_page(width):
    dictionary = entries(3, width)
    pages = [[1] * 9 + [2] * length for length in range(8, 140)]
    data = column_file(
        fixed(width), [DictionaryPage(dictionary), *(Page(p, "RLE_DICTIONARY") for p in pages)]
    )
    assert pv.read_table(data)["x"].to_pylist() == [dictionary[key] for page in pages for key in page]


def assert_refused(width, size, keys, body, **options):
    with pytest.raises(pv.CorruptFileError, match=f"dictionary index {max(keys)}, but"):
        pv.read_table(keyed_file(fixed(width), entries(size, width), keys, body), **options)


@pytest.mark.parametrize("options", [{}, {"read_dictionary": ["x"]}], ids=["values", "codes"])
@pytest.mark.parametrize("width", [1, 3, 4, 8, 16])
def test_the_first_key_past_the_dictionary_is_refused_at_any_position(width, options):
    for position in range(21):
        keys = [5 if row == position else row % 5 for row in range(21)]
        assert_refused(width, 5, keys, b"\x03" + packed_run(keys, 3), **options)
    for length in (1, 200):
        body = b"\x03" + rle_run(4, 200, 3) + rle_run(5, length, 3)
        assert_refused(width, 5, [4] * 200 + [5] * length, body, **options)


@pytest.mark.parametrize("bits", range(1, 33))
def test_every_bit_of_a_key_counts_in_every_lane(bits):
    for key in (1 << bits - 1, (1 << bits) - 1):
        for position in range(9):
            keys = [key if row == position else 0 for row in range(9)]
            assert_refused(4, 1, keys, bytes([bits]) + packed_run(keys, bits))
        assert_refused(4, 1, [key] * 40, bytes([bits]) + rle_run(key, 40, bits))


@pytest.mark.parametrize("count", range(9, 16))
def test_the_padding_of_the_last_group_is_no_key(count):
    dictionary, body = entries(2, 8), b"\x03" + packed_run([1] * count + [7] * (16 - count), 3)
    data = keyed_file(fixed(8), dictionary, [1] * count, body)
    assert pv.read_table(data)["x"].to_pylist() == [dictionary[1]] * count
