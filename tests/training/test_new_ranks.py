"""Going on with an epoch on another number of ranks."""

import json
from itertools import islice

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.training.loader import for_worker
from tests.support.training import ids_of, on_ranks, small_pages

ROWS = 601
DATA = small_pages(
    {"id": np.arange(ROWS), "label": [f"label {n // 100}" for n in range(ROWS)]}, row_group_size=250
)
OPTIONS = [
    {},
    {"buffer_bytes": 6000},
    {"shuffle": False, "buffer_bytes": 6000},
    {"shuffle": False, "rows": slice(None, None, -1)},
    {"buffer_bytes": 9000, "filters": [("id", "!=", 9)], "read_dictionary": ["label"]},
    {"read_dictionary": ["label"], "dictionary_mode": "per_batch"},
]


@settings(max_examples=30)
@example(100, OPTIONS[0], [(2, 3), (3, 1)])  # The first rank stops between the halves of its last batch.
@example(25, OPTIONS[1], [(2, 13), (3, 0), (1, 0)])
@given(
    st.integers(2, 60),
    st.sampled_from(OPTIONS),
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 6)), min_size=1, max_size=4),
)
def test_each_remaining_row_comes_once_however_often_the_ranks_change(size, options, runs):
    seen = []
    states = None
    for world_size, steps in [*runs, (1, None)]:
        try:
            loaders = on_ranks(world_size, states, DATA, size, **options)
        except ValueError as error:
            assert "set_epoch(1)" in str(error)  # noqa: PT017
            assert ROWS - len(seen) <= world_size
            continue
        batches = [list(islice(loader, steps)) for loader in loaders]
        assert len(set(map(len, batches))) == 1
        for own in batches:
            assert all(0 < len(batch) <= size for batch in own)
            assert all(len(batch) == size for batch in own[:-2])
            seen += [(row["id"], row["label"]) for batch in own for row in batch.to_pylist()]
        states = [loader.state_dict() for loader in loaders]
    wanted = [n for n in range(ROWS) if n != 9 or "filters" not in options]
    assert sorted(seen) == [(n, f"label {n // 100}") for n in wanted]


def states_after(steps, world_size, *arguments, **options):
    loaders = on_ranks(world_size, None, *arguments, **options)
    for loader in loaders:
        list(islice(loader, steps))
    return [loader.state_dict() for loader in loaders]


@pytest.mark.parametrize("done", [0, 1, 7, 12, 13])
def test_the_rest_of_an_epoch_resumes_exactly_and_is_followed_by_a_whole_epoch(done):
    options = {"rank": 1, "world_size": 3, "buffer_bytes": 6000}
    loader, resumed, fresh = (pv.Loader(DATA, 10, **options) for _ in range(3))
    loader.load_state_dict(states_after(12, 2, DATA, 10, buffer_bytes=6000)[::-1])
    loader.set_epoch(0)
    batches = iter(loader)
    list(islice(batches, done))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert ids_of(resumed) == (rest := ids_of(batches))
    assert len(rest) == 13 - done
    assert ids_of(resumed) == ids_of(fresh)


def test_on_the_same_number_of_ranks_each_takes_its_own_state():
    states = states_after(5, 2, DATA, 10)
    assert [loader.state_dict() for loader in on_ranks(2, states, DATA, 10)] == states
    assert states[0]["version"] == 1


def test_with_drop_last_all_batches_stay_full():
    states = states_after(5, 2, DATA, 10, drop_last=True)
    batches = [ids_of(loader) for loader in on_ranks(3, states, DATA, 10, drop_last=True)]
    assert np.shape(batches) == (3, 16, 10)
    assert len(np.unique(batches)) == 480


def test_states_that_are_not_those_of_one_run_are_refused():
    first, second = states_after(5, 2, DATA, 10)
    loader = pv.Loader(DATA, 10, world_size=3)
    of_worker = for_worker(pv.Loader(DATA, 10), 0, 2).state_dict()
    for states, message in [
        (first, "list of the states of all the ranks"),
        ([], "one state of each rank"),
        ([first], "one state of each rank"),
        ([first, first], "one state of each rank"),
        ([first, second | {"epoch": 1}], "different epochs"),
        ([first, second | {"seed": 1}], "seed=1"),
        ([of_worker], "worker"),
    ]:
        with pytest.raises(ValueError, match=message):
            loader.load_state_dict(states)
    loader.load_state_dict([first, second])
    with pytest.raises(ValueError, match="num_workers=0"):
        for_worker(loader, 0, 2)
    for pieces in (None, [], [[0, 2, 0, 900, 1067, 0]], [[0, 2, 2, 0, 167, 0]], [[0, 2, 0, -1, 166, 0]]):
        with pytest.raises(ValueError, match="damaged"):
            loader.load_state_dict(loader.state_dict() | {"pieces": pieces})


def test_too_few_rows_for_the_new_ranks_are_refused_with_what_to_do():
    with pytest.raises(ValueError, match=r"1 rows left of epoch 0.*set_epoch\(1\)"):
        on_ranks(2, states_after(6, 1, DATA, 100), DATA, 100)
