import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.handover import COLUMNS, vector_of, write


@pytest.mark.parametrize("name", COLUMNS)
def test_tables_are_equal_if_their_values_are(name):
    column = COLUMNS[name]
    table = pv.read_table(write(column))
    assert table == pv.read_table(write(column, row_group_size=1))
    assert table != pv.read_table(write({"b": column}))
    assert table != table[1:]
    assert (table == table[::-1]) == (column.to_pylist() == column.to_pylist()[::-1])


def test_nan_equals_nan_and_types_must_agree():
    assert vector_of([np.nan, 0.0]) == vector_of([np.nan, -0.0])
    assert vector_of([1], pa.int8()) != vector_of([1], pa.int16())


@pytest.mark.parametrize("value", [1, 1.0, "1", [1, 2]])
def test_a_vector_is_not_taken_for_unequal_to_a_value(value):
    with pytest.raises(TypeError, match="row by row"):
        _ = vector_of([1, 2]) == value
