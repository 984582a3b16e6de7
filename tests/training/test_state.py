"""Saving a loader's place, and going on from there."""

import json
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.training.loader import for_worker
from tests.support.training import ids_of, small_pages
from tests.support.writers import write

DATA = small_pages({"id": np.arange(1001), "label": np.arange(1001) % 3}, row_group_size=400)


@settings(max_examples=30)
@example(100, 5, 0, True, 3000)
@example(500, 1, 0, True, 3000)
@given(st.integers(5, 100), st.integers(0, 120), st.integers(0, 1), st.booleans(), st.integers(500, 50_000))
def test_a_state_gives_exactly_the_batches_still_to_come(size, done, rank, shuffle, buffer_bytes):
    options = {"rank": rank, "world_size": 2, "shuffle": shuffle, "buffer_bytes": buffer_bytes}
    loader, resumed = pv.Loader(DATA, size, **options), pv.Loader(DATA, size, threads=1, **options)
    loader.set_epoch(3)
    batches = iter(loader)
    first = ids_of(islice(batches, done % (len(loader) + 1)))
    state = json.loads(json.dumps(loader.state_dict()))
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    assert ids_of(resumed) == (rest := ids_of(batches))
    assert resumed.state_dict() == loader.state_dict()
    assert ids_of(resumed) == first + rest


def test_set_epoch_keeps_a_loaded_place_only_in_its_own_epoch():
    loader = pv.Loader(DATA, 100)
    state = loader.state_dict() | {"epoch": 2, "batches": 4}
    for epoch, batches in [(2, 7), (3, 11)]:
        loader.load_state_dict(state)
        loader.set_epoch(epoch)
        assert len(ids_of(loader)) == batches


def test_an_iterator_that_is_never_used_leaves_a_loaded_place():
    loader = pv.Loader(DATA, 100)
    loader.load_state_dict(loader.state_dict() | {"batches": 4})
    iter(loader)
    assert len(ids_of(loader)) == 7


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("size", "workers"), [(30, 3), (100, 2), (250, 5)])
def test_workers_share_a_ranks_batches(size, workers, shuffle):
    ids = []
    for rank in range(2):
        loader = pv.Loader(DATA, size, rank=rank, world_size=2, buffer_bytes=4000, shuffle=shuffle)
        batches = [batch for n in range(workers) for batch in ids_of(for_worker(loader, n, workers))]
        assert len(batches) == len(loader)
        ids += [n for batch in batches for n in batch]
    assert sorted(ids) == list(range(1001))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 11}, "batch_size=10"),
        ({"seed": 1}, "seed=0"),
        ({"shuffle": False}, "shuffle"),
        ({"rank": 1}, "rank"),
        ({"world_size": 3}, "world_size"),
        ({"drop_last": True}, "drop_last"),
        ({"buffer_bytes": 1 << 20}, "buffer_bytes"),
        ({"columns": ["label", "id"]}, "other columns"),
        ({"read_dictionary": {"label": [2, 1, 0]}}, "vocabularies"),
        ({"dictionary_mode": "per_batch"}, "vocabularies"),
        ({"filters": [("id", "!=", 6)]}, "other filters"),
        ({"source": write({"id": np.arange(1001), "label": np.arange(1001) % 3})}, "other files"),
    ],
)
def test_a_state_of_other_files_or_settings_is_refused(change, message):
    arguments = {"source": DATA, "batch_size": 10, "world_size": 2, "filters": [("id", "!=", 5)]}
    arguments["read_dictionary"] = {"label": [0, 1, 2]}
    with pytest.raises(ValueError, match=message):
        pv.Loader(**arguments | change).load_state_dict(pv.Loader(**arguments).state_dict())


def test_files_with_one_footer_are_told_apart_and_a_copy_is_not(tmp_path):
    options = {"compression": "none", "use_dictionary": False}
    state = pv.Loader(data := write({"id": [1, 2, 3]}, **options), 2).state_dict()
    with pytest.raises(ValueError, match="other files"):
        pv.Loader(write({"id": [3, 2, 1]}, **options), 2).load_state_dict(state)
    (tmp_path / "copy").write_bytes(data)
    assert pv.Loader(tmp_path / "copy", 2).state_dict() == state


def test_any_of_several_files_with_one_footer_is_told_apart():
    usual, other = (write({"id": ids}, compression="none", use_dictionary=False) for ids in ([1, 2], [2, 1]))
    state = pv.Loader([usual] * 9, 2).state_dict()
    for place in range(9):
        with pytest.raises(ValueError, match="other files"):
            pv.Loader([other if n == place else usual for n in range(9)], 2).load_state_dict(state)


def test_the_same_bytes_with_other_values_are_refused(tmp_path):
    (folder := tmp_path / "old" / "label=cat").mkdir(parents=True)
    (folder / "part.parquet").write_bytes(write({"time": np.arange(4).astype("datetime64[ms]")}))
    state = pv.Loader(tmp_path / "old", 2).state_dict()
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert pv.Loader(moved, 2).state_dict() == state
    with pytest.raises(ValueError, match="types"):
        pv.Loader(moved, 2, schema={"time": pa.timestamp("us")}).load_state_dict(state)
    (moved / "label=cat").rename(moved / "label=dog")
    with pytest.raises(ValueError, match="partition values"):
        pv.Loader(moved, 2).load_state_dict(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"version": 3}, "version 3"),
        ({"batches": 12}, "damaged"),
        ({"epoch": "1"}, "damaged"),
        (None, "no state"),
    ],
)
def test_a_damaged_or_newer_state_is_refused(change, message):
    loader = pv.Loader(DATA, 100)
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict(loader.state_dict() | change if change else {})
