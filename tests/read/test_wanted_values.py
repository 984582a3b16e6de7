"""Filters decode no more than they must, and give the rows that were written."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.writers import write

ROWS = 3000
NOTES = [None if row % 7 == 0 else f"note {row % 1100:04} of more than twelve bytes" for row in range(ROWS)]
FALLBACK = {"dictionary_pagesize_limit": 4000, "write_batch_size": 100, "max_rows_per_page": 200}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_column_that_is_filtered_and_returned_is_read_once(threads):
    data = write(pa.table({"note": NOTES}), row_group_size=1000, **FALLBACK)
    options = {"filters": [("note", "<", "note 0500")], "use_statistics": False, "threads": threads}
    table = pv.read_table(data, **options)
    assert table["note"].to_pylist() == [note for note in NOTES if note and note < "note 0500"]
    assert table.stats.pages_decoded == pv.read_table(data).stats.pages_decoded


def test_a_passing_dictionary_entry_of_a_dropped_row_stays_out_of_the_result():
    data = write(pa.table({"id": range(ROWS), "note": NOTES}))
    table = pv.read_table(data, filters=[("id", "<", 3), ("note", ">", "a")])
    assert table["note"].to_pylist() == NOTES[1:3]
    assert sum(map(len, table["note"].buffers)) == len(NOTES[1] + NOTES[2])


def test_the_dictionary_of_a_wanted_row_group_leaves_out_the_text_of_other_row_groups():
    """pyarrow writes all of an array's labels to each row group."""
    labels = pa.array(["public, and longer than a view"] * 4 + ["SECRET, and longer than a view"] * 4)
    table = pa.table({"tenant": [1] * 4 + [2] * 4, "x": labels.dictionary_encode()})
    data = write(table, row_group_size=4, store_schema=False)
    read = pv.read_table(data, filters=[("tenant", "==", 1)])
    assert read["x"].to_pylist() == labels[:4].to_pylist()
    assert b"SECRET" not in b"".join([pickle.dumps(read), *map(bytes, read["x"].buffers)])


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
