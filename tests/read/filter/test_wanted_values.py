"""Filters decode no more than they must, and give the rows that were written."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support import thresholds
from tests.support.compare import joined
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


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("batch_size", [7, 500, 5000])
def test_a_stream_reads_it_once_too(threads, batch_size):
    data = write(pa.table({"id": range(ROWS), "note": NOTES}), row_group_size=1000, **FALLBACK)
    options = {"filters": [("note", "<", "note 0500")], "use_statistics": False, "threads": threads}
    batches = list(reader := pv.iter_batches(data, batch_size, **options))
    rows = [row for row, note in enumerate(NOTES) if note and note < "note 0500"]
    assert (joined(batches, "id"), joined(batches, "note")) == (rows, [NOTES[row] for row in rows])
    assert reader.stats.pages_decoded <= pv.read_table(data).stats.pages_decoded


@thresholds.FILTER_BATCH_BYTES.lowered_to(1)
@thresholds.KEPT_BYTES_OF_THREAD.lowered_to(200_000)
def test_a_stream_keeps_matches_only_where_a_wave_is_small():
    notes = [note and note * (40 if 1000 <= row < 2000 else 1) for row, note in enumerate(NOTES)]
    data = write(pa.table({"note": notes}), row_group_size=1000, use_dictionary=False)
    batches = list(reader := pv.iter_batches(data, 333, filters=[("note", ">", "note 0500")], threads=1))
    assert joined(batches, "note") == [note for note in notes if note and note > "note 0500"]
    assert (
        reader.stats.pages_decoded
        == pv.read_table(data).stats.pages_decoded + pv.read_table(data, row_groups=[1]).stats.pages_decoded
    )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("share", [0.01, 0.9])
def test_numbers_are_right_whether_few_pass_or_most(threads, share):
    numbers = np.random.default_rng(0).random(300_000)
    data, options = (
        write(pa.table({"x": numbers}), compression="zstd"),
        {"filters": [("x", "<", share)], "threads": threads},
    )
    expected = numbers[numbers < share].tolist()
    assert pv.read_table(data, **options)["x"].to_pylist() == expected
    assert joined(list(pv.iter_batches(data, **options)), "x") == expected


def test_a_passing_dictionary_entry_of_a_dropped_row_stays_out_of_the_result():
    data = write(pa.table({"id": range(900), "note": NOTES[:900]}))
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
