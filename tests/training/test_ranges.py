"""Cutting and sorting ranges of rows gives what the same steps give on a list of the rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from parquet_vec.training.ranges import RowRanges


@st.composite
def shuffled_ranges(draw):
    sizes = np.array(draw(st.lists(st.integers(1, 9), min_size=1, max_size=40)))
    starts = 10 * np.array(draw(st.permutations(range(len(sizes)))))
    return RowRanges(starts, sizes, starts % 7 + 1)


def rows_and_bytes(ranges):
    members = zip(ranges.starts, ranges.sizes, ranges.row_bytes, strict=True)
    return [(row, nbytes) for start, size, nbytes in members for row in range(start, start + size)]


@given(shuffled_ranges())
def test_ascending_ranges_have_the_sorted_rows(ranges):
    assert rows_and_bytes(ranges.ascending()) == sorted(rows_and_bytes(ranges))


@given(shuffled_ranges(), st.data())
def test_the_rows_between_two_places_are_a_slice(ranges, data):
    start = data.draw(st.integers(0, ranges.rows))
    stop = data.draw(st.integers(start, ranges.rows))
    expected = rows_and_bytes(ranges)[start:stop]
    part = ranges.between(start, stop)
    assert rows_and_bytes(part) == expected
    assert (part.rows, part.nbytes) == (stop - start, sum(nbytes for _, nbytes in expected))


@given(shuffled_ranges(), st.integers(0, 12))
def test_divided_ranges_keep_their_rows_in_even_pieces(ranges, count):
    pieces = ranges.divided(np.full(len(ranges), count))
    assert rows_and_bytes(pieces) == rows_and_bytes(ranges)
    split = [np.array_split(range(size), min(max(count, 1), size)) for size in ranges.sizes]
    assert pieces.sizes.tolist() == [len(piece) for of_range in split for piece in of_range]
