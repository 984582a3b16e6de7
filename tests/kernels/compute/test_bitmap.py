"""Counting and copying bits, against arrays of flags."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parquet_vec.vectors import bitmaps

FLAGS = np.random.default_rng(0).random(300) < 0.5
RANGES = [(start, start + size) for start, size in product(range(17), range(200))]


def pack(flags):
    return np.packbits(np.array(flags, bool), bitorder="little")


def unpack(bits):
    return np.unpackbits(bits, bitorder="little").astype(bool).tolist()


@pytest.mark.parametrize("flags", [FLAGS, np.ones(300, bool)], ids=["random", "all set"])
def test_count_of_every_range(flags):
    bits = pack(flags)
    assert [bitmaps.count(bits, *ends) for ends in RANGES] == [flags[slice(*ends)].sum() for ends in RANGES]


@pytest.mark.parametrize("background", [False, True])
def test_copy_of_every_range_leaves_the_other_bits_alone(background):
    bits = pack(FLAGS)
    for start, stop in RANGES:
        target = pack([background] * 272)
        bitmaps.copy(bits, start, target, stop - start)
        assert unpack(target) == FLAGS[start:stop].tolist() + [background] * (272 - stop + start)


@pytest.mark.parametrize("offset", range(17))
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 300)), max_size=4))
def test_join_puts_each_part_after_the_last(offset, shapes):
    shapes = [(True, offset), (True, 250), *shapes]
    parts = [(pack(FLAGS) if has_bits else None, size) for has_bits, size in shapes]
    expected = [flag for has_bits, size in shapes for flag in (FLAGS[:size] if has_bits else [True] * size)]
    assert unpack(bitmaps.join(parts))[: len(expected)] == expected
