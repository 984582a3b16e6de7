"""Values reach their slots among nulls, and the slots of nulls are zero."""

from random import Random

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.pages import Page


def check(width, *row_groups):
    """Each row group is a list of flags, true where the row has a value."""
    random = Random(width)
    groups = [[random.randbytes(width) if flag else None for flag in flags] for flags in row_groups if flags]
    node = leaf("x", "FIXED_LEN_BYTE_ARRAY", "optional", type_length=width)
    vector = pv.read_table(column_file(node, *([Page(values)] for values in groups)))["x"]
    written = [value for values in groups for value in values]
    assert vector.is_null().tolist() == [value is None for value in written]
    assert vector.values.tobytes() == b"".join(value or bytes(width) for value in written)


@pytest.mark.parametrize("width", [*range(1, 18), 32, 33])
def test_every_width_at_every_bit_offset(width):
    random = Random(0)
    for offset in range(9):
        for density in (0.05, 0.5, 0.95):
            check(width, [True] * offset, [random.random() < density for _ in range(200)], [False, True])


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
def test_every_pattern_of_eight_slots(width):
    check(width, [pattern >> slot & 1 for pattern in range(256) for slot in range(8)], [True] * 80)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8, 16])
def test_every_length_around_the_end_of_a_wide_step(width):
    for length in [*range(54, 76), *range(126, 131)]:
        check(width, [row % 3 for row in range(length)], [True] * 20)


@pytest.mark.parametrize("offset", range(8))
def test_long_runs_of_nulls_and_of_values(offset):
    runs = np.repeat([0, 1] * 4, [447, 448, 449, 450, 1, 1000, 1000, 7])
    check(4, [False] * offset, runs.tolist())
