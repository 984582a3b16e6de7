"""Filters decode no more than they must, and give the rows that were written."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.fuzz.guards import guarded_memory
from tests.support import thresholds
from tests.support.compare import joined
from tests.support.thresholds import small_thresholds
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
def test_a_stream_keeps_matches_only_of_small_row_groups():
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


@pytest.mark.parametrize("threads", [1, 3])
def test_the_unwanted_end_of_a_list_chunk_stays_unwanted_in_the_next_block(threads):
    rows = np.arange(6000)
    table = pa.table({"keep": rows % 400 < 50, "x": [[row] * 3 for row in rows]})
    data = write(table, row_group_size=400, max_rows_per_page=20, use_dictionary=False)
    with small_thresholds(), guarded_memory(0xFF, at_end=True):
        batches = pv.iter_batches(data, 50, filters=[("keep", "==", True)], threads=threads)
        found = [row for batch in batches for row in batch["x"].to_pylist()]
    assert found == table.filter(table["keep"])["x"].to_pylist()
