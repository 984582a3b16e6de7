"""The ALP encoding, against the format's example and against pyarrow, which can only read it."""

import math
import struct
from random import Random

import pytest

import parquet_vec as pv
from tests.fuzz.guards import guarded_memory
from tests.support.builder import Chunk, column_file, leaf
from tests.support.compare import joined
from tests.support.encoders import alp, alp_page, alp_value, alp_vector, bit_pack, plain
from tests.support.pages import Page
from tests.support.thresholds import small_thresholds
from tests.support.writers import pyarrow_read

BITS = {"FLOAT": 32, "DOUBLE": 64}
MOST_EXPONENT = {"FLOAT": 10, "DOUBLE": 18}


def file_of(type, body, count):
    return column_file(leaf("x", type), [Page([0.0] * count, "ALP", body=body)])


def bits_read(data):
    """The bytes of the floats, once pyarrow has read the same."""
    ours = pv.read_table(data)["x"].values.tobytes()
    assert ours == pyarrow_read(data)["x"].to_numpy().tobytes()
    return ours


def test_the_worked_example_of_the_format():
    vector = struct.pack("<BBHqB", 4, 3, 1, 3335, 15) + bit_pack([11665, 11665, 21665, 0], 15)
    body = struct.pack("<BBBiI", 0, 0, 10, 4, 4) + vector + struct.pack("<Hd", 1, math.nan)
    assert bits_read(file_of("DOUBLE", body, 4)) == plain([1500.0, math.nan, 2500.0, 333.5], "DOUBLE")


@pytest.mark.parametrize("type", BITS)
def test_every_exponent_factor_and_bit_width_gives_the_same_bits_as_pyarrow(type):
    rng, half = Random(0), 1 << BITS[type] - 1
    powers = [
        (exponent, factor) for exponent in range(MOST_EXPONENT[type] + 1) for factor in range(exponent + 1)
    ]
    vectors = []
    for number, (exponent, factor) in enumerate(powers):
        spread = (1 << number % (BITS[type] + 1)) - 1
        frame = rng.randint(-half, half - 1 - spread) if number % 2 else -((spread + 1) // 2)
        integers = [frame, frame + spread, *(frame + rng.randint(0, spread) for _ in range(30))]
        vectors.append(alp_vector(integers, type, exponent, factor))
    count = 32 * len(vectors)
    assert len(bits_read(file_of(type, alp_page(vectors, count, 5), count))) == count * BITS[type] // 8


@pytest.mark.parametrize("type", BITS)
def test_exceptions_keep_their_bits(type):
    size = BITS[type] // 8
    signalling_nan = (int.from_bytes(plain([math.inf], type), "little") + 1).to_bytes(size, "little")
    originals = [signalling_nan, b"\xff" * size, plain([-0.0], type), plain([-math.inf], type)]
    vector = alp_vector([7] * 5, type, 0, 0, list(zip([0, 1, 3, 4], originals, strict=True)))
    expected = [*originals[:2], plain([7.0], type), *originals[2:]]
    assert bits_read(file_of(type, alp_page([vector], 5, 3), 5)) == b"".join(expected)


@pytest.mark.parametrize("log_size", [3, 6, 15])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("type", BITS)
def test_portions_streams_and_filters_start_anywhere_in_a_page(type, version, log_size):
    rng = Random(0)
    prices = [alp_value(cents, type, 3, 1) for cents in range(-300, 300)]
    values = [rng.choice([rng.choice(prices)] * 6 + [None, 2.0**-20]) for _ in range(1003)]
    body = alp([value for value in values if value is not None], type, log_size=log_size)
    pages = [Page(values, "ALP", version, body=body), Page([None] * 3, "ALP", version)]
    data, values = column_file(leaf("x", type, "optional"), Chunk(pages, "SNAPPY")), values + [None] * 3
    rows = sorted(rng.sample(range(len(values)), 40))
    with small_thresholds(), guarded_memory(0xA5, at_end=True):
        whole = pv.read_table(data)
        assert joined(list(pv.iter_batches(data, 13)), "x") == values
        assert pv.read_table(data, rows=rows)["x"].to_pylist() == [values[row] for row in rows]
        large = pv.read_table(data, filters=[("x", ">", 2)])["x"].to_pylist()
    assert whole.stats.pages_decoded > 3
    assert whole["x"].to_pylist() == pyarrow_read(data)["x"].to_pylist() == values
    assert large == [value for value in values if value is not None and value > 2]


@pytest.mark.parametrize(
    ("position", "damage"),
    [
        pytest.param(2, b"\2", id="vectors too small"),
        pytest.param(2, b"\x10", id="vectors too large"),
        pytest.param(3, struct.pack("<i", -1), id="negative count"),
        pytest.param(3, struct.pack("<i", 8), id="fewer values than the page has"),
        pytest.param(3, struct.pack("<i", 2**31 - 1), id="offsets past the end"),
        pytest.param(7, b"\0", id="offset into the offsets"),
        pytest.param(11, b"\xff" * 4, id="offset past the end"),
        pytest.param(15, b"\x0b", id="exponent too large"),
        pytest.param(16, b"\3", id="factor above the exponent"),
        pytest.param(17, b"\xff\xff", id="too many exceptions"),
        pytest.param(23, b"\x21", id="bit width too large"),
        pytest.param(27, b"\x08", id="exception outside its vector"),
    ],
)
def test_a_damaged_page_is_corrupt(position, damage):
    vectors = [alp_vector(range(8), "FLOAT", 2, 1, [(7, bytes(4))]), alp_vector([5], "FLOAT", 0, 0)]
    body = bytearray(alp_page(vectors, 9, 3))
    assert pv.read_table(file_of("FLOAT", bytes(body), 9))["x"].to_pylist()[-2:] == [0, 5]
    body[position : position + len(damage)] = damage
    with pytest.raises(pv.CorruptFileError, match='column "x", page 0'):
        pv.read_table(file_of("FLOAT", bytes(body), 9))


def test_integers_cannot_have_the_encoding():
    with pytest.raises(pv.CorruptFileError, match="INT64 values cannot have the encoding ALP"):
        pv.read_table(column_file(leaf("x", "INT64"), [Page([1], "ALP", body=alp([1.0], "DOUBLE"))]))
