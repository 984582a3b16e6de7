"""Tables of many short columns, which share tasks and blocks of memory."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.builder import build_file, leaf
from tests.support.compare import assert_same_arrow
from tests.support.pages import Page
from tests.support.strategies import FLAT_TYPES, layouts, tables
from tests.support.writers import pyarrow_read, write


@given(table=tables(st.sampled_from(FLAT_TYPES)), layout=layouts(), step=st.sampled_from([1, 3]))
def test_each_column_has_its_own_values(table, layout, step):
    orders = [np.random.default_rng(seed).permutation(len(table)) for seed in range(13)]
    data = write({f"c{n}": table["x"].take(order) for n, order in enumerate(orders)}, **layout)
    expected = pyarrow_read(data).take(np.arange(0, len(table), step))
    assert_same_arrow(pv.read_table(data, rows=slice(0, None, step)).to_arrow(), expected)


def test_columns_of_one_type_but_not_stored_alike_stay_apart():
    kinds = [("INT32", "required", None), ("INT32", "optional", None), ("INT32", "required", "UINT_8")]
    schema = [leaf(f"c{n}", *kinds[n % 3]) for n in range(30)]
    written = [[n, None if n % 3 == 1 else 0, 200 + n] for n in range(30)]
    table = pv.read_table(build_file(schema, [[[Page(values)] for values in written]]))
    assert [column.to_pylist() for column in table] == written


def test_one_column_keeps_at_most_a_megabyte_alive():
    table = pv.read_table(write(pa.table({f"c{n}": np.arange(10_000) for n in range(100)})))
    memory = table["c50"].values
    while isinstance(memory.base, np.ndarray):
        memory = memory.base
    assert 80_000 < memory.nbytes < 1.01 * 2**20


def test_an_error_names_its_own_column():
    chunks = [[Page([n, n], header={"crc": 1} if n == 17 else {})] for n in range(20)]
    with pytest.raises(pv.CorruptFileError, match="checksum") as raised:
        pv.read_table(build_file([leaf(f"c{n}") for n in range(20)], [chunks]))
    assert (raised.value.column, raised.value.row_group, raised.value.page) == ("c17", 0, 0)
