"""Mixing several sources by `weights`."""

import json
import pickle
from collections import Counter
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.training.loader import for_worker
from tests.support.processes import linux_only, run_python
from tests.support.threads import live_threads
from tests.support.training import ids_of, on_ranks, small_pages
from tests.support.writers import write

SIZES = [300, 90, 24]


@cache
def sources():
    """A row's source is its id // 1000."""
    ids = [np.arange(rows) + 1000 * number for number, rows in enumerate(SIZES)]
    return [small_pages({"id": own, "note": [f"the note of row {n}" for n in own]}) for own in ids]


def first_ids(loader, batches):
    return np.ravel(ids_of(islice(loader, batches)))


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([0, 0.01, 0.3, 1, 7]), min_size=3, max_size=3).filter(any), st.integers(1, 70)
)
def test_each_source_has_had_its_share_at_every_row(weights, size):
    ids = first_ids(pv.Loader(sources(), size, weights=weights, buffer_bytes=200_000), 500 // size)
    for number, weight in enumerate(weights):
        due = np.arange(1, len(ids) + 1) * weight / sum(weights)
        assert np.abs((ids // 1000 == number).cumsum() - due).max() < 1.5


def test_a_source_that_runs_out_goes_on_to_another_order_of_all_its_rows():
    loaders = on_ranks(2, None, sources(), 10, weights=[2, 1, 1], buffer_bytes=60_000)
    ids = [first_ids(loader, 60) for loader in loaders]
    for number, rows in enumerate(SIZES):
        epochs = np.hstack([own[own // 1000 == number][:rows].reshape(2, -1) for own in ids])
        assert (np.sort(epochs) == np.arange(rows) + 1000 * number).all()
        assert (epochs[0] != epochs[1]).any()


def test_it_has_no_len_and_only_the_seed_and_the_epoch_change_its_order():
    before = live_threads()
    loader = pv.Loader(sources(), 50, weights=[1, 1, 1])
    with pytest.raises(TypeError, match="no len"):
        len(loader)
    ids = first_ids(loader, 3).tolist()
    assert first_ids(loader, 3).tolist() == first_ids(pickle.loads(pickle.dumps(loader)), 3).tolist() == ids
    assert first_ids(pv.Loader(sources(), 50, weights=[1, 1, 1], threads=1), 3).tolist() == ids
    assert first_ids(pv.Loader(sources(), 50, weights=[1, 1, 1], seed=1), 3).tolist() != ids
    loader.set_epoch(1)
    assert first_ids(loader, 3).tolist() != ids
    assert live_threads() == before


@settings(max_examples=15)
@given(st.integers(1, 60), st.integers(0, 30), st.booleans(), st.sampled_from([30_000, 1 << 20]))
def test_a_state_resumes_exactly(size, done, shuffle, buffer_bytes):
    options = {"weights": [5, 3, 1], "shuffle": shuffle, "buffer_bytes": buffer_bytes, "world_size": 2}
    loader, resumed = (for_worker(pv.Loader(sources(), size, rank=1, **options), 1, 2) for _ in range(2))
    loader.set_epoch(2)
    batches = iter(loader)
    list(islice(batches, done))
    resumed.load_state_dict(state := json.loads(json.dumps(loader.state_dict())))
    assert resumed.state_dict() == state
    assert list(islice(resumed, 8)) == list(islice(batches, 8))
    assert resumed.state_dict() == loader.state_dict()


def test_workers_share_each_sources_epoch():
    loader = pv.Loader(sources()[:2], 13, weights=[300, 90])
    ids = np.concatenate([first_ids(for_worker(loader, worker, 3), 10) for worker in range(3)])
    assert sorted(ids) == [*range(300), *range(1000, 1090)]


def test_when_the_ranks_change_each_source_goes_on_with_its_remaining_rows():
    seen = []
    states = None
    for world_size, steps in [(2, 3), (3, 4), (4, 1), (1, 8)]:
        loaders = on_ranks(world_size, states, sources()[:2], 13, weights=[300, 90], buffer_bytes=30_000)
        seen += [n for loader in loaders for n in first_ids(loader, steps)]
        states = [loader.state_dict() for loader in loaders]
    assert sorted(seen) == [*range(300), *range(1000, 1090)]


def test_sources_get_common_types_and_the_first_ones_order_of_columns():
    strict = pa.list_(pa.field("item", pa.int8(), nullable=False))
    fields = [pa.field("id", pa.int16(), nullable=False), pa.field("tags", strict)]
    one = write(pa.table({"id": [1], "tags": [[2]]}, pa.schema(fields)))
    other = write({"tags": [[1 << 40, None]], "id": [None]})
    loader = pv.Loader([one, other], 2, weights=[1, 1])
    batch = next(iter(loader)).to_arrow()
    batch.validate(full=True)
    assert batch.to_pydict() == {"id": [1, None], "tags": [[2], [1 << 40, None]]}
    assert batch.schema.field("id").nullable


@pytest.mark.parametrize("vocabulary", [None, ["z"]])
def test_a_label_has_one_code_in_all_the_sources_and_on_all_ranks(vocabulary):
    labels = [[f"{'ab'[n // 50]}" for n in range(100)], [f"{'cbd'[n // 40]}" for n in range(100)]]
    files = [write({"label": own, "plain": own}, row_group_size=40) for own in labels]
    loaders = on_ranks(2, None, files, 8, weights=[1, 1], read_dictionary={"label": vocabulary})
    expected = [*(vocabulary or ()), "a", "b", "c", "d"]
    for batch in (batch for loader in loaders for batch in islice(loader, 15)):
        assert [expected[code] for code in batch["label"].codes] == batch["plain"].to_pylist()
    assert loaders[1].labels("label") == expected
    with pytest.raises(ValueError, match="read_dictionary"):
        loaders[0].labels("plain")


@pytest.mark.parametrize("mode", ["stable", "per_batch"])
def test_a_categorical_mixes_with_plain_text_and_saved_indexes_are_left_out(mode):
    frame = pd.DataFrame({"label": pd.Categorical(["x", "y"])}, index=pd.Index([5, 9], name="key"))
    files = [write({"label": ["y", None]}), frame.to_parquet()]
    batch = next(iter(pv.Loader(files, 4, weights=[1, 1], columns=["label"], dictionary_mode=mode)))
    assert Counter(batch["label"].to_pylist()) == {"x": 1, "y": 2, None: 1}
    assert batch.to_pandas().index.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("index", [pd.Index([7, 3, 4]), pd.Index(["a", "b", "c"], name="key")])
@pytest.mark.parametrize("step", [1, -1])
def test_an_index_that_pandas_saved_for_only_some_sources_is_left_out(index, step):
    frames = [pd.DataFrame({"id": [1, 2, 3]}, index), pd.DataFrame({"id": [4, 5, 6]})][::step]
    batch = next(iter(pv.Loader([frame.to_parquet() for frame in frames], 6, weights=[1, 1])))
    assert batch.schema.names == ["id"]
    assert sorted(batch.to_pandas()["id"]) == [1, 2, 3, 4, 5, 6]


def test_what_cannot_be_mixed_is_refused():
    two = sources()[:2]
    for source, options, message in [
        (two[0], {}, "list of 2 sources"),
        (sources(), {}, "list of 2 sources"),
        (two, {"weights": [1, -1]}, "not negative"),
        (two, {"weights": [0, 0]}, "not all zero"),
        (two, {"weights": [1, float("nan")]}, "finite"),
        (two, {"world_size": 91}, "90 rows, too few"),
        (two, {"filters": [("id", "<", 1000)]}, "0 rows, too few"),
        ([two[0], pv.dataset(two[1], use_statistics=False)], {}, "the same use_statistics"),
        ([two[0], write({"id": [1]})], {}, 'source 0 has the column "note"'),
    ]:
        with pytest.raises(ValueError, match=message):
            iter(pv.Loader(source, 4, **{"weights": [1, 1]} | options))
    with pytest.raises(pv.ParquetError, match=r"source 1.*string here but int64 in source 0"):
        pv.Loader([two[0], write({"id": ["a"], "note": ["b"]})], 4, weights=[1, 1])
    with pytest.raises(ValueError, match="with 50 workers each"):
        iter(for_worker(pv.Loader(two, 4, weights=[1, 1], world_size=2), 0, 50))


def test_a_state_of_another_mixture_or_a_damaged_one_is_refused():
    loader = pv.Loader(sources(), 4, weights=[2, 1, 1])
    state = loader.state_dict()
    for other, message in [
        (pv.Loader(sources(), 4, weights=[1, 1, 1]), "weights"),
        (pv.Loader(sources()[::-1], 4, weights=[2, 1, 1]), "other files"),
        (pv.Loader(sources(), 4), "weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(state)
        with pytest.raises(ValueError, match=message):
            loader.load_state_dict(other.state_dict())
    next(iter(loader))
    state = loader.state_dict()
    first, *others = state["pieces"]
    for change in ({"batches": 99}, {"pieces": None}, {"pieces": others}, {"pieces": [*others, first]}):
        with pytest.raises(ValueError, match="damaged"):
            loader.load_state_dict(state | change)


def test_each_of_many_sources_has_had_its_share_to_within_a_few_rows():
    weights = np.random.default_rng(0).random(40) ** 4
    files = [write({"id": [number] * 50}) for number in range(40)]
    ids = first_ids(pv.Loader(files, 100, weights=weights), 20)
    due = np.arange(1, 2001)[:, None] * weights / weights.sum()
    assert np.abs((ids[:, None] == np.arange(40)).cumsum(axis=0) - due).max() < 3


def test_more_sources_than_the_buffer_can_hold_are_refused():
    with pytest.raises(ValueError, match=r"these 40 sources need a buffer_bytes of at least 10,48\d,\d+"):
        pv.Loader(sources()[:1] * 40, 4, weights=[1] * 40, buffer_bytes=10 << 20)


@linux_only
@pytest.mark.parametrize(("count", "is_packed"), [(2, True), (40, False), (200, True)])
def test_memory_is_the_buffer_and_a_fixed_overhead_for_any_number_of_sources(tmp_path, count, is_packed):
    """Each page is larger than the share of the buffer that one of many sources has."""
    rows = 40_000 if count == 2 else 2000
    tokens = np.arange(rows * 512, dtype=np.int32) % 1000
    lists = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 512, tokens)
    (tmp_path / "lists").write_bytes(write({"x": lists}, compression="none"))
    program = """
        import re, sys, parquet_vec as pv
        from itertools import islice

        path, count, is_packed = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
        options = {"pack": pv.Pack("x", 512) if is_packed else None, "threads": 2}
        for count, size, steps in [(1, 1 << 20, 1), (count, 64 << 20, 250)]:
            loader = pv.Loader([path] * count, 64, weights=[1] * count, buffer_bytes=size, **options)
            for _ in islice(loader, steps):
                pass
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    before, after = map(int, run_python(program, tmp_path / "lists", count, is_packed).split())
    assert (after - before) << 10 < (64 + 24) << 20
