"""DELTA_BINARY_PACKED at every width of miniblock."""

from itertools import accumulate
from random import Random

import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.encoders import delta_binary_packed, wrap
from tests.support.pages import Page

# Pages that end after the first value, inside a group of eight, with a miniblock, and in a second block.
COUNTS = [1, 2, 8, 9, 10, 33, 34, 129, 150]


def with_deltas_of(width, count, bits, random):
    """Values whose differences, less the least, need exactly `width` bits in each whole miniblock."""
    least = random.randint(-(1 << bits - 1), (1 << bits - 1) - (1 << width))
    extras = [random.getrandbits(width) for _ in range(count - 1)]
    for start in range(0, count - 2, 32):
        low, high = random.sample(range(start, min(start + 32, count - 1)), 2)
        extras[low], extras[high] = 0, (1 << width) - 1
    sums = accumulate((least + extra for extra in extras), initial=random.getrandbits(bits))
    return [wrap(value, bits) for value in sums]


def check(bits, pages):
    data = column_file(leaf("x", f"INT{bits}"), pages)
    assert pv.read_table(data)["x"].to_pylist() == [value for page in pages for value in page.values]


@pytest.mark.parametrize(("bits", "width"), [(bits, width) for bits in (32, 64) for width in range(bits + 1)])
def test_sums_wrap_at_every_width(bits, width):
    random = Random(width)
    check(bits, [Page(with_deltas_of(width, count, bits, random), "DELTA_BINARY_PACKED") for count in COUNTS])


@pytest.mark.parametrize("bits", [32, 64])
def test_each_miniblock_goes_on_from_one_of_another_width(bits):
    random = Random(bits)
    widths = random.sample(range(bits), bits)
    deltas = [random.getrandbits(width) for width in widths for _ in range(32)]
    check(
        bits, [Page([wrap(value, bits) for value in accumulate(deltas, initial=-5)], "DELTA_BINARY_PACKED")]
    )


def test_int32_differences_that_were_taken_in_64_bits():
    values = [-(2**31), 2**31 - 1, 0, -1, 2**31 - 1] * 30
    check(32, [Page(values, "DELTA_BINARY_PACKED", body=delta_binary_packed(values, bits=64))])
