"""`in` and `not in` with many values."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.writers import write


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("spread", ["lowest", "highest", "all over"])
@pytest.mark.parametrize("op", ["in", "not in"])
def test_long_lists_of_integers_anywhere_in_a_types_range(dtype, spread, op):
    rng, bounds = np.random.default_rng(0), np.iinfo(dtype)
    ends = [*range(bounds.min, bounds.min + 60), *range(bounds.max - 60, bounds.max + 1)]
    values = np.append(np.array(ends, dtype), rng.integers(bounds.min, bounds.max, 300, dtype))
    keys = {"lowest": values[:60:2], "highest": values[60:121:2], "all over": values[::3]}[spread]
    data = write(pa.table({"x": values}), row_group_size=50)
    expected = values[np.isin(values, keys) == (op == "in")].tolist()
    for given in (keys, [*keys.tolist(), 1 << 70, -(1 << 70)]):
        assert pv.read_table(data, filters=[("x", op, given)])["x"].to_pylist() == expected
