"""The readers of small integers, against the slow encoders."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support import encoders
from tests.support.builder import column_file, leaf, list_of
from tests.support.encoders import length_prefixed, packed_run, rle_run, varint

Hybrid = vz.RunLengthBitPackingHybridVectorReader
BEFORE, AFTER = b"\xff" * 3, b"\xff" * 5
capacities = st.sampled_from([1000, 1, 7, 64])


@st.composite
def runs(draw, bound):
    """Integers up to the bound, with long and short runs."""
    value = st.integers(0, bound) | st.just(bound)
    pairs = draw(st.lists(st.tuples(value, st.sampled_from([1, 1, 1, 2, 9, 130])), max_size=30))
    return [value for value, count in pairs for _ in range(count)]


def decode(reader, count, section, capacity=1000, **options):
    """The values of a section that lies between two others, whose start the reader must find."""
    end = reader.init_from_page(count, BEFORE + section + AFTER, len(BEFORE), **options)
    assert end == len(BEFORE) + len(section)
    vector, values = reader.allocate_vector(capacity), []
    assert isinstance(vector, pv.IntColumnVector)
    while read := reader.read_vector(vector):
        assert read == vector.size == min(capacity, count - len(values))
        values += vector.values.tolist()
    return values


@pytest.mark.parametrize("width", range(33))
def test_the_hybrid_unpacks_every_width(width):
    values = [number * 2_654_435_761 % (1 << width) for number in range(777)] + [(1 << width) - 1] * 40
    section = length_prefixed(encoders.hybrid(values, width))
    assert decode(Hybrid(width), len(values), section) == [encoders.wrap(value, 32) for value in values]


@given(st.data(), st.integers(0, 31), st.sampled_from([8, 1, math.inf]), st.sampled_from([63, 1, 200]))
def test_the_hybrid_reads_any_mix_of_runs(data, width, min_repeat, max_groups):
    values = data.draw(runs((1 << width) - 1))
    section = encoders.hybrid(values, width, min_repeat, max_groups, pad=data.draw(st.booleans()))
    capacity = data.draw(capacities)
    assert decode(Hybrid(width), len(values), length_prefixed(section), capacity) == values
    assert decode(Hybrid(width), len(values), section, capacity, length=len(section)) == values


@pytest.mark.parametrize(
    ("make_reader", "encode"),
    [
        (
            vz.BitPackingVectorReader,
            lambda values, bound: encoders.bit_pack(values, bound.bit_length(), "big"),
        ),
        (
            lambda bound: vz.ByteBitPackingVectorReader(bound, bit_order="big"),
            lambda values, bound: encoders.bit_pack(values, bound.bit_length(), "big"),
        ),
        (
            lambda bound: vz.ByteBitPackingVectorReader(bound, bit_order="little"),
            lambda values, bound: encoders.bit_pack(values, bound.bit_length(), "little"),
        ),
        (vz.BoundedIntVectorReader, encoders.bounded_int),
        (vz.BoundedIntVectorReader, lambda values, bound: encoders.bounded_int(values, bound, math.inf)),
    ],
    ids=["bit packing", "bytes big", "bytes little", "bounded", "bounded without runs"],
)
@given(data=st.data(), bound=st.sampled_from([1, 2, 7, 8, 255, 1000, 2**17, 2**31 - 1]), capacity=capacities)
def test_bounded_integers_round_trip(make_reader, encode, data, bound, capacity):
    values = data.draw(runs(bound))
    assert decode(make_reader(bound), len(values), encode(values, bound), capacity) == values


def test_the_zero_reader_takes_no_bytes():
    assert decode(vz.ZeroIntegerVectorReader(), 20, b"", capacity=7) == [0] * 20


def test_a_run_longer_than_the_page_stops_at_the_value_count():
    assert decode(Hybrid(3), 5, length_prefixed(rle_run(6, 2**30, 3))) == [6] * 5


def test_count_limits_one_read_and_a_new_page_starts_afresh():
    reader = Hybrid(4)
    vector = reader.allocate_vector(100)
    reader.init_from_page(16, length_prefixed(packed_run(range(16), 4)), 0)
    assert (reader.read_vector(vector, count=3), vector.to_pylist()) == (3, [0, 1, 2])
    assert (reader.read_vector(vector, count=2), vector.to_pylist()) == (2, [3, 4])
    reader.init_from_page(2, length_prefixed(rle_run(9, 2, 4)), 0)
    assert (reader.read_vector(vector), vector.to_pylist()) == (2, [9, 9])


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [
        ("RLE", lambda levels, width: length_prefixed(encoders.hybrid(levels, width))),
        ("BIT_PACKED", lambda levels, width: encoders.bit_pack(levels, width, "big")),
    ],
)
def test_an_encoding_picks_the_reader_for_each_kind_of_level(encoding, encode):
    nested = pv.ParquetFile(column_file(list_of("x", leaf("element", repetition="optional")))).schema.column(
        0
    )
    required = pv.ParquetFile(column_file(leaf())).schema.column(0)
    pick, kinds = vz.Encoding[encoding].get_vector_reader, vz.ValuesType
    assert decode(pick(nested, kinds.DEFINITION_LEVEL), 4, encode([3, 2, 0, 1], 2)) == [3, 2, 0, 1]
    assert decode(pick(nested, kinds.REPETITION_LEVEL), 4, encode([0, 1, 0, 0], 1)) == [0, 1, 0, 0]
    assert decode(pick(required, kinds.DEFINITION_LEVEL), 4, b"") == [0] * 4


@pytest.mark.parametrize(
    ("make_reader", "page"),
    [
        pytest.param(lambda: Hybrid(3), b"\x01\x00", id="no room for the length"),
        pytest.param(lambda: Hybrid(3), b"\xff\xff\xff\x7f" + rle_run(1, 20, 3), id="length past the page"),
        pytest.param(lambda: Hybrid(3), b"\xff\xff\xff\xff" + rle_run(1, 20, 3), id="negative length"),
        pytest.param(lambda: Hybrid(3), length_prefixed(rle_run(1, 19, 3)), id="one value short"),
        pytest.param(lambda: Hybrid(3), length_prefixed(varint(20 << 1)), id="run without its value"),
        pytest.param(lambda: Hybrid(3), length_prefixed(packed_run([1] * 24, 3)[:-2]), id="packed run cut"),
        pytest.param(lambda: Hybrid(3), length_prefixed(b"\x80" * 40), id="endless header"),
        pytest.param(lambda: Hybrid(3), length_prefixed(b"\x00" * 40), id="only empty runs"),
        pytest.param(lambda: Hybrid(3), length_prefixed(varint(2**63 + 1) + b"\x01"), id="huge packed run"),
        pytest.param(lambda: vz.BitPackingVectorReader(7), bytes(7), id="bit packing cut"),
        pytest.param(lambda: vz.ByteBitPackingVectorReader(7, bit_order="little"), bytes(7), id="bytes cut"),
        pytest.param(lambda: vz.BoundedIntVectorReader(7), length_prefixed(bytes(2)), id="bounded cut"),
        pytest.param(lambda: vz.BoundedIntVectorReader(7), length_prefixed(b"\xff" * 40), id="endless count"),
        pytest.param(lambda: vz.BoundedIntVectorReader(7), b"\x40\x00\x00\x00\x00", id="bounded length"),
    ],
)
def test_a_section_without_its_twenty_values_is_corrupt(make_reader, page):
    def read(reader):
        reader.init_from_page(20, page, 0)
        reader.read_vector(reader.allocate_vector(20))

    with pytest.raises(pv.CorruptFileError):
        read(make_reader())
