"""Vectors refuse the arguments that would make a kernel reach outside their memory."""

import numpy as np
import pytest

import parquet_vec as pv


@pytest.mark.parametrize("positions", [[[0, 1], [1, 0]], [True, False], [0.5]])
def test_take_refuses_what_is_not_a_list_of_positions(positions):
    with pytest.raises(TypeError, match="flat sequence of integers"):
        pv.BinaryColumnVector.from_values([b"a", b"b"]).take(positions)


def test_a_vector_refuses_a_bitmap_shorter_than_itself():
    with pytest.raises(ValueError, match="too short"):
        pv.IntColumnVector(range(9), validity=np.zeros(1, np.uint8))
