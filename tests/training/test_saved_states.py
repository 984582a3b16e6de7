"""States that releases saved in mid-epoch, with what was to come. Users have such: never remake one."""

import json
from hashlib import sha256
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.training.loader import for_worker
from parquet_vec.training.state import VERSION
from tests.support.web_server import serving

SAVED = Path(__file__).with_name("saved")
STATES, *LATER_VERSIONS = (
    json.loads((SAVED / f"version-{version}.json").read_text()) for version in range(1, VERSION + 1)
)
WITH_NOT_IN = [saved for saved in STATES if "not in" in str(saved["arguments"].get("filters"))]
"""These were saved while `not in` dropped nulls, over a column that has some."""


def assert_resumes(saved, source, **changes):
    state = saved["state"]
    loader = for_worker(pv.Loader(source, **saved["arguments"] | changes), state["worker"], state["workers"])
    loader.load_state_dict(state)
    batches = [batch["id"] for batch in loader]
    ids = np.concatenate(batches).astype("<i8")
    assert (len(ids), sha256(ids).hexdigest()) == (saved["rows_to_come"], saved["sha256_of_their_ids"])
    if "batches_to_come" in saved:
        assert len(batches) == saved["batches_to_come"]


@pytest.mark.parametrize(
    "saved", [own for own in STATES if not own.get("is_remote") and own not in WITH_NOT_IN]
)
def test_a_saved_state_gives_the_rows_that_were_to_come(saved):
    assert_resumes(saved, SAVED / saved["file"])


@pytest.mark.parametrize("saved", [saved for saved in STATES if saved.get("is_remote")])
def test_a_saved_state_of_a_remote_file_holds_there_and_for_a_local_copy(saved):
    path = SAVED / saved["file"]
    with serving() as server:
        assert_resumes(saved, server.put(path.name, path.read_bytes()))
    assert_resumes(saved, path)


def test_a_state_from_when_not_in_dropped_nulls_loads_only_under_a_filter_that_drops_them():
    [saved] = WITH_NOT_IN
    path, [(column, op, values)] = SAVED / saved["file"], saved["arguments"]["filters"]
    with pytest.raises(ValueError, match="saved with other filters or rows"):
        assert_resumes(saved, path)
    assert_resumes(saved, path, filters=[(column, op, [*values, None])])
    assert_resumes(saved, path, filters=[(column, op, values), (column, "is not", None)])


@pytest.mark.parametrize("saved", json.loads((SAVED / "unknown-writers.json").read_text()))
def test_a_state_holds_though_the_indexes_and_bloom_filters_of_its_file_are_no_longer_believed(saved):
    """Release 0.2.0 saved these states over the same bytes, and pruned by what is now ignored."""
    known = saved["writer"].encode()
    assert_resumes(saved, (SAVED / saved["file"]).read_bytes().replace(known, known[::-1]))


def loader_of(saved):
    """A source is a file, and perhaps the fractions, the seed and the number of one of its shares."""
    sources = []
    for file, *splits in saved["sources"]:
        sources.append(pv.dataset(SAVED / file))
        for fractions, seed, number in splits:
            sources[-1] = sources[-1].split(fractions, seed=seed)[number]
    arguments = saved["arguments"]
    pack = pv.Pack(*saved["pack"]) if "pack" in saved else None
    loader = pv.Loader(sources if "weights" in arguments else sources[0], pack=pack, **arguments)
    return for_worker(loader, *saved.get("worker", (0, 1)))


def digest_of_next_batches(loader):
    batches = [batch.to_pydict() for batch in islice(loader, 60)]
    return sha256(json.dumps(batches).encode()).hexdigest()


@pytest.mark.parametrize("saved", [saved for states in LATER_VERSIONS for saved in states])
def test_a_state_of_shares_mixtures_packing_or_other_ranks_gives_the_batches_that_were_to_come(saved):
    loader = loader_of(saved)
    loader.load_state_dict(saved["state"])
    assert digest_of_next_batches(loader) == saved["sha256_of_next_batches"]
