"""States that releases saved in mid-epoch, with what was to come. Users have such: never remake one."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.training.loader import for_worker
from parquet_vec.training.state import VERSION
from tests.support.web_server import serving

SAVED = Path(__file__).with_name("saved")
STATES = [
    saved
    for version in range(1, VERSION + 1)
    for saved in json.loads((SAVED / f"version-{version}.json").read_text())
]


def assert_resumes(saved, source, **changes):
    state = saved["state"]
    loader = for_worker(pv.Loader(source, **saved["arguments"] | changes), state["worker"], state["workers"])
    loader.load_state_dict(state)
    batches = [batch["id"] for batch in loader]
    ids = np.concatenate(batches).astype("<i8")
    assert (len(ids), sha256(ids).hexdigest()) == (saved["rows_to_come"], saved["sha256_of_their_ids"])
    if "batches_to_come" in saved:
        assert len(batches) == saved["batches_to_come"]


@pytest.mark.parametrize("saved", [saved for saved in STATES if not saved.get("is_remote")])
def test_a_saved_state_gives_the_rows_that_were_to_come(saved):
    assert_resumes(saved, SAVED / saved["file"])


@pytest.mark.parametrize("saved", [saved for saved in STATES if saved.get("is_remote")])
def test_a_saved_state_of_a_remote_file_holds_there_and_for_a_local_copy(saved):
    path = SAVED / saved["file"]
    with serving() as server:
        assert_resumes(saved, server.put(path.name, path.read_bytes()))
    assert_resumes(saved, path)
