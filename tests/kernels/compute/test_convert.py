"""Big-endian decimals of every length, and INT96 timestamps at the ends of each unit's range."""

import struct
from random import Random

import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.encoders import int96
from tests.support.pages import Page

PRECISIONS = {18: 8, 38: 16, 76: 32}  # the most digits that so many bytes hold
TICKS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
DAY, JULIAN_DAY_OF_1970 = 86_400 * 10**9, 2_440_588
each_storage = pytest.mark.parametrize("type", ["FIXED_LEN_BYTE_ARRAY", "BYTE_ARRAY"])


def read_decimals(numbers, type, length, precision):
    type_length = None if type == "BYTE_ARRAY" else length
    node = leaf("x", type, converted="DECIMAL", precision=precision, scale=0, type_length=type_length)
    page = Page([number.to_bytes(length, "big", signed=True) for number in numbers])
    return [int(value) for value in pv.read_table(column_file(node, [page]))["x"].to_pylist()]


@each_storage
@pytest.mark.parametrize("precision", PRECISIONS)
def test_decimals_of_every_length_keep_their_sign_and_digits(type, precision):
    random = Random(precision)
    for length in range(1, 41):
        bound = min(1 << 8 * length - 1, 10**precision - 1)
        edges = [sign * (1 << bit) + step for bit in range(7, 256, 8) for sign in (1, -1) for step in (0, -1)]
        numbers = [0, -1, bound - 1, -bound, *(edge for edge in edges if -bound <= edge < bound)]
        numbers += [random.randrange(-bound, bound) for _ in range(10)]
        assert read_decimals(numbers, type, length, precision) == numbers


@each_storage
@pytest.mark.parametrize(("precision", "width"), PRECISIONS.items())
@pytest.mark.parametrize("extra", [1, 8, 9])
def test_a_decimal_too_wide_for_its_precision_is_refused(type, precision, width, extra):
    limit, length = 1 << 8 * width - 1, width + extra
    for number in (limit, -limit - 1, 2 * limit, 1 << 8 * length - 2, -(1 << 8 * length - 1)):
        with pytest.raises(pv.ParquetError, match="decimal"):
            read_decimals([1, number, 2], type, length, precision)


def read_int96(stored, unit):
    return pv.read_table(column_file(leaf("x", "INT96"), [Page(stored)]), int96_unit=unit)[
        "x"
    ].values.tolist()


@pytest.mark.parametrize(("unit", "tick"), TICKS.items())
def test_int96_rounds_down_on_both_sides_of_midnight(unit, tick):
    instants = [day * DAY + step for day in (-40_000, -1, 0, 1, 40_000) for step in (-tick, -1, 0, 1, tick)]
    assert read_int96([int96(instant) for instant in instants], unit) == [i // tick for i in instants]


@pytest.mark.parametrize(("unit", "tick"), TICKS.items())
def test_int96_nanoseconds_outside_their_day_carry_into_another(unit, tick):
    times = [-1, -DAY, -DAY - tick, DAY, 3 * DAY + tick, 2**63 - 1, -(2**63)]
    stored = [struct.pack("<qi", time, JULIAN_DAY_OF_1970) for time in times]
    assert read_int96(stored, unit) == [time // tick for time in times]


@pytest.mark.parametrize("unit", ["ns", "us"])
def test_int96_reaches_both_ends_of_64_bits(unit):
    per_day, last = DAY // TICKS[unit], 2**63 - 1
    midnight = last - last % per_day
    ticks = [sign * tick for sign in (1, -1) for tick in (last, midnight + 1, midnight, midnight - 1)]
    assert read_int96([int96(tick * TICKS[unit]) for tick in ticks], unit) == ticks


@pytest.mark.parametrize(
    ("unit", "instant"),
    [
        ("ns", 2**63),
        ("ns", 2**63 + DAY),
        ("ns", -(2**63) - 1),
        ("ns", -(2**63) - DAY),
        ("us", 2**63 * 1000),
        ("us", -(2**63) * 1000 - (JULIAN_DAY_OF_1970 + 2) * DAY),  # before all that Spark's sum can wrap to
    ],
)
def test_int96_past_either_end_is_refused(unit, instant):
    with pytest.raises(pv.LimitExceededError, match="out of range"):
        read_int96([int96(0), int96(instant)], unit)


@pytest.mark.parametrize("unit", ["ms", "s"])
def test_coarse_units_hold_every_julian_day(unit):
    instants = [(day - JULIAN_DAY_OF_1970) * DAY + DAY - 1 for day in (-(2**31), 0, 2**31 - 1)]
    assert read_int96([int96(instant) for instant in instants], unit) == [i // TICKS[unit] for i in instants]
