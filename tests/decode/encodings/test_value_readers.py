"""The readers of values, against the slow encoders."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support import encoders
from tests.support.builder import column_file
from tests.support.compare import assert_same
from tests.support.encoders import delta_binary_packed, varint
from tests.support.samples import ENCODED_TYPES, PHYSICAL_TYPES, physical_leaf, physical_values

BEFORE = b"\xff" * 3
block_shapes = st.sampled_from([(128, 4), (128, 1), (256, 8), (1024, 2), (2048, 8)])


def column_of(type):
    return pv.ParquetFile(column_file(physical_leaf(type))).schema.column("x")


def reader_of(type, encoding, **options):
    return vz.Encoding[encoding].get_vector_reader(column_of(type), vz.ValuesType.VALUES, **options)


def decode(reader, count, section, capacity=1000):
    assert reader.init_from_page(count, BEFORE + section, len(BEFORE)) == len(BEFORE) + len(section)
    vector, values = reader.allocate_vector(capacity), []
    while read := reader.read_vector(vector):
        assert read == vector.size == min(capacity, count - len(values))
        values += vector.to_pylist()
    return values


def dictionary_of(type, values):
    reader = reader_of(type, "PLAIN")
    reader.init_from_page(len(values), encoders.plain(values, type), 0)
    reader.read_vector(vector := reader.allocate_vector(len(values)))
    return vector


@pytest.mark.parametrize(
    ("type", "encoding", "reader_class", "vector_class"),
    [
        ("BOOLEAN", "PLAIN", "BooleanPlainVectorReader", "BooleanColumnVector"),
        ("INT32", "PLAIN", "NumberPlainVectorReader", "IntColumnVector"),
        ("DOUBLE", "PLAIN", "NumberPlainVectorReader", "DoubleColumnVector"),
        ("BYTE_ARRAY", "PLAIN", "BinaryPlainVectorReader", "BinaryColumnVector"),
        ("FIXED_LEN_BYTE_ARRAY", "PLAIN", "FixedLenByteArrayPlainVectorReader", "FixedBinaryColumnVector"),
        ("INT64", "DELTA_BINARY_PACKED", "DeltaBinaryPackingVectorReader", "LongColumnVector"),
        ("BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "DeltaLengthByteArrayVectorReader", "BinaryColumnVector"),
        ("BYTE_ARRAY", "DELTA_BYTE_ARRAY", "DeltaByteArrayVectorReader", "BinaryColumnVector"),
        ("FLOAT", "BYTE_STREAM_SPLIT", "ByteStreamSplitVectorReader", "FloatColumnVector"),
    ],
)
def test_each_encoding_has_a_reader_of_its_own(type, encoding, reader_class, vector_class):
    assert isinstance(reader_of(type, encoding), getattr(vz, reader_class))
    reader, values = getattr(vz, reader_class)(column_of(type)), physical_values(type, 10)
    assert isinstance(reader.allocate_vector(1), getattr(pv, vector_class))
    assert decode(reader, 10, encoders.encode_values(values, type, encoding)) == values


@pytest.mark.parametrize(("type", "encoding"), ENCODED_TYPES)
def test_one_reader_decodes_page_after_page_into_vectors_of_any_size(type, encoding):
    reader = reader_of(type, encoding)
    for count, capacity in [(300, 1000), (0, 4), (1, 4), (33, 1), (129, 7), (513, 64), (8, 8)]:
        values = physical_values(type, count, seed=count)
        assert_same(decode(reader, count, encoders.encode_values(values, type, encoding), capacity), values)


@pytest.mark.parametrize(("type", "encoding"), ENCODED_TYPES)
def test_a_page_cut_short_is_corrupt(type, encoding):
    page = encoders.encode_values(physical_values(type, 129), type, encoding)
    for length in (0, 1, len(page) // 2, len(page) - 1):
        with pytest.raises(pv.CorruptFileError):
            decode(reader_of(type, encoding), 129, page[:length])


@pytest.mark.parametrize("encoding", ["PLAIN_DICTIONARY", "RLE_DICTIONARY"])
@pytest.mark.parametrize("type", PHYSICAL_TYPES)
def test_dictionary_indices_of_any_width_give_their_values(type, encoding):
    entries = physical_values(type, 11)
    reader = reader_of(type, encoding, dictionary=dictionary_of(type, entries))
    assert isinstance(reader, vz.DictionaryVectorReader)
    indices = [number * 7 % 11 for number in range(100)] + [10] * 30
    for width, capacity in [(4, 1000), (4, 7), (9, 64), (32, 1000)]:
        page = encoders.dictionary_indices(indices, width)
        assert decode(reader, len(indices), page, capacity) == [entries[index] for index in indices]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(encoders.dictionary_indices([3] * 9), id="repeated index too large"),
        pytest.param(encoders.dictionary_indices([0, 1] * 4 + [3]), id="packed index too large"),
        pytest.param(encoders.dictionary_indices([2**32 - 1] * 9), id="negative repeated index"),
        pytest.param(encoders.dictionary_indices([0, 2**31] * 4 + [0]), id="negative packed index"),
        pytest.param(encoders.dictionary_indices([0] * 9, width=33), id="width over 32"),
        pytest.param(b"", id="no width"),
    ],
)
@pytest.mark.parametrize("type", ["INT32", "BYTE_ARRAY"])
def test_bad_dictionary_indices_are_corrupt(type, page):
    reader = vz.DictionaryVectorReader(column_of(type), dictionary_of(type, physical_values(type, 3)))
    with pytest.raises(pv.CorruptFileError):
        decode(reader, 9, page)


def test_padding_in_the_last_group_is_not_checked_against_the_dictionary():
    reader = reader_of("INT32", "RLE_DICTIONARY", dictionary=dictionary_of("INT32", [10, 20, 30]))
    assert decode(reader, 3, b"\x02" + encoders.packed_run([2, 1, 0, 3, 3, 3, 3, 3], 2)) == [30, 20, 10]


@pytest.mark.parametrize("bits", [32, 64])
def test_deltas_of_every_width(bits):
    reader = reader_of(f"INT{bits}", "DELTA_BINARY_PACKED")
    for width in range(bits + 1):
        values = [0]
        for number in range(140):
            step = (number * 0x9E3779B97F4A7C15 - 1) % (1 << width) - (1 << width) // 2
            values.append(encoders.wrap(values[-1] + step, bits))
        assert decode(reader, len(values), delta_binary_packed(values, bits)) == values


@given(st.sampled_from([32, 64]), st.integers(0, 600), block_shapes, st.sampled_from([0, 7, 65, 255]))
def test_deltas_in_any_block_shape_ignore_the_widths_of_unused_miniblocks(bits, count, shape, junk_width):
    values = physical_values(f"INT{bits}", count)
    section = delta_binary_packed(values, bits, *shape, junk_width)
    reader = reader_of(f"INT{bits}", "DELTA_BINARY_PACKED")
    assert decode(reader, count, section, capacity=50) == values
    assert reader.init_from_page(count, section + b"next section", 0) == len(section)


def test_int32_deltas_taken_in_64_bits_wrap():
    values = [2**31 - 1, -(2**31), 2**31 - 1, 0, -(2**31)] * 30
    assert decode(reader_of("INT32", "DELTA_BINARY_PACKED"), 150, delta_binary_packed(values, 64)) == values


@pytest.mark.parametrize("encoding", ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
@given(values=st.lists(st.binary(max_size=30)), shape=block_shapes, junk_width=st.sampled_from([0, 255]))
def test_delta_byte_arrays_in_any_block_shape(encoding, values, shape, junk_width):
    values = sorted(values + [value + b"suffix" for value in values])
    encode = getattr(encoders, encoding.lower())
    page = encode(values, block_size=shape[0], miniblocks=shape[1], junk_width=junk_width)
    assert decode(reader_of("BYTE_ARRAY", encoding), len(values), page, capacity=3) == values


def delta_header(block_size, miniblocks, count):
    return varint(block_size) + varint(miniblocks) + varint(count) + varint(0)


def prefixed(prefixes, suffixes):
    return delta_binary_packed(prefixes) + encoders.delta_length_byte_array(suffixes)


DAMAGED_PAGES_OF_TWO_VALUES = {
    "no miniblocks": ("INT32", "DELTA_BINARY_PACKED", delta_header(128, 0, 2) + bytes(9)),
    "empty blocks": ("INT32", "DELTA_BINARY_PACKED", delta_header(0, 4, 2) + bytes(9)),
    "huge miniblock count": ("INT32", "DELTA_BINARY_PACKED", delta_header(2**62, 2**57, 2) + bytes(9)),
    "too few deltas": ("INT32", "DELTA_BINARY_PACKED", delta_binary_packed([1])),
    "width 65": ("INT64", "DELTA_BINARY_PACKED", delta_header(128, 4, 2) + b"\0\x41" + bytes(300)),
    "endless varint": ("INT64", "DELTA_BINARY_PACKED", b"\x80" * 40),
    "negative plain length": ("BYTE_ARRAY", "PLAIN", struct.pack("<ii", -4, 0) + bytes(9)),
    "huge plain length": ("BYTE_ARRAY", "PLAIN", struct.pack("<ii", 0, 2**31 - 1) + bytes(9)),
    "negative length": ("BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", delta_binary_packed([3, -1]) + b"abc"),
    "lengths overflow": (
        "BYTE_ARRAY",
        "DELTA_LENGTH_BYTE_ARRAY",
        delta_binary_packed([2**31 - 1] * 2) + b"a",
    ),
    "prefix of nothing": ("BYTE_ARRAY", "DELTA_BYTE_ARRAY", prefixed([1, 0], [b"a", b"b"])),
    "prefix too long": ("BYTE_ARRAY", "DELTA_BYTE_ARRAY", prefixed([0, 2], [b"a", b"b"])),
    "negative prefix": ("BYTE_ARRAY", "DELTA_BYTE_ARRAY", prefixed([0, -1], [b"a", b"bc"])),
    "too few suffixes": ("BYTE_ARRAY", "DELTA_BYTE_ARRAY", prefixed([0, 0], [b"a"])),
    "wrong fixed length": (
        "FIXED_LEN_BYTE_ARRAY",
        "DELTA_BYTE_ARRAY",
        prefixed([0, 0], [b"abcd", b"abcdef"]),
    ),
}


@pytest.mark.parametrize("damage", DAMAGED_PAGES_OF_TWO_VALUES)
def test_impossible_sizes_are_corrupt(damage):
    type, encoding, page = DAMAGED_PAGES_OF_TWO_VALUES[damage]
    with pytest.raises(pv.CorruptFileError):
        decode(reader_of(type, encoding), 2, page)
