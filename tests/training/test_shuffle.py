"""How well an epoch mixes, and what it costs."""

import sys
from collections import deque
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.kernels.rows import shuffle
from tests.support.processes import run_python
from tests.support.training import ids_of, small_pages
from tests.support.writers import write, write_duckdb

ROWS, LABELS, BUFFER = 60_000, 10, 512 << 10


@cache
def sorted_by_label():
    """Twenty times the buffer."""
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], rng.integers(20, 60, ROWS).cumsum()])
    tokens = pa.ListArray.from_arrays(offsets, rng.integers(0, 1 << 30, offsets[-1], np.int32))
    return pa.table({"id": np.arange(ROWS), "tokens": tokens})


def work(batches):
    return deque(batches, 1)[0].stats


@pytest.mark.parametrize(
    ("writer", "ranks"),
    [
        (small_pages, 1),
        (small_pages, 4),
        (lambda table: write(table, row_group_size=50), 1),
        (write_duckdb, 8),
    ],
)
def test_batches_of_sorted_data_hold_a_fair_mix_of_labels(writer, ranks):
    batches = ids_of(pv.Loader(writer(sorted_by_label()), 250, buffer_bytes=BUFFER, world_size=ranks))
    shares = np.array(
        [np.bincount(np.array(ids) * LABELS // ROWS, minlength=LABELS) / 250 for ids in batches]
    )
    assert (shares > 0).sum(axis=1).mean() > 8
    assert shares.max() < 0.35


def test_neighbours_are_parted_also_where_rows_are_dealt_in_runs():
    rows = 600_000
    order = np.concatenate([batch["id"] for batch in pv.Loader(write({"id": np.arange(rows)}), 250)])
    batch_of = order.argsort() // 250
    assert np.mean(batch_of[1:] == batch_of[:-1]) < 0.005
    assert abs(np.corrcoef(order, np.arange(rows))[0, 1]) < 0.05


def test_every_order_of_four_rows_is_as_likely():
    orders = np.empty((24_000, 4), np.int32)
    for key, order in enumerate(orders):
        shuffle.permute(hash((key, 1)) >> 8, order)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert ((counts - 1000) ** 2 / 1000).sum() < 50  # chi-squared, with 23 degrees of freedom


@pytest.mark.parametrize(("version", "ranks"), [("1.0", 1), ("2.0", 3)])
def test_each_page_is_decoded_about_once(version, ranks):
    data = small_pages(sorted_by_label(), data_page_version=version)
    loaders = [
        pv.Loader(data, 250, buffer_bytes=BUFFER, rank=rank, world_size=ranks) for rank in range(ranks)
    ]
    assert (
        sum(work(loader).pages_decoded for loader in loaders)
        < 1.4 * work(pv.iter_batches(data)).pages_decoded
    )


def test_blocks_are_long_enough_to_repay_their_dictionaries():
    labels = pa.array([f"{n:060}" for n in range(500)]).take(
        np.random.default_rng(0).integers(0, 500, 600_000)
    )
    data = write({"label": labels}, row_group_size=10_000, max_rows_per_page=500, compression="none")
    assert work(pv.Loader(data, 1000, buffer_bytes=4 << 20)).bytes_read < 2.5 * len(data)


@pytest.mark.parametrize("shuffle", [True, False])
def test_resuming_does_not_decode_the_epoch_so_far(shuffle):
    loader = pv.Loader(small_pages(sorted_by_label()), 250, buffer_bytes=BUFFER, shuffle=shuffle)
    whole = work(loader).pages_decoded
    loader.load_state_dict(loader.state_dict() | {"batches": len(loader) * 9 // 10})
    assert work(loader).pages_decoded < 0.15 * whole


def test_a_filters_columns_are_scanned_once(monkeypatch):
    from parquet_vec.read.filter.row_filter import RowFilter

    scans, apply = [], RowFilter.apply
    monkeypatch.setattr(RowFilter, "apply", lambda *given: scans.append(given) or apply(*given))
    loader = pv.Loader(
        small_pages({"id": np.arange(5000)}), 100, buffer_bytes=9000, filters=[("id", "<", 1234)]
    )
    assert len(loader) == len(ids_of(loader)) == len(ids_of(loader)) == 13
    assert len(scans) == 1


def test_a_kept_batch_of_images_keeps_little_else():
    data = write({"image": [n.to_bytes(2) * 10_000 for n in range(2000)]}, use_dictionary=False)
    assert sum(map(len, next(iter(pv.Loader(data, 8)))["image"].buffers)) < 10 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_near_the_buffer(tmp_path):
    rows, buffer_bytes = 80_000, 16 << 20
    lists = pa.FixedSizeListArray.from_arrays(np.arange(rows * 512, dtype=np.float32), 512)
    options = {"compression": "none", "use_dictionary": False, "data_page_size": 128 << 10}
    for name, count in [("small", 2000), ("large", rows)]:
        (tmp_path / name).write_bytes(write({"x": lists[:count]}, **options))
    program = """
        import re, sys, parquet_vec as pv
        for name, size in [("small", 1 << 20), ("large", int(sys.argv[2]))]:
            for batch in pv.Loader(f"{sys.argv[1]}/{name}", 64, buffer_bytes=size, threads=2):
                pass
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    before, after = map(int, run_python(program, tmp_path, buffer_bytes).split())
    assert (after - before) * 1024 < 3 * buffer_bytes
