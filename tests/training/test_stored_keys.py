"""States that release 0.2.0 saved under `k == 1` and `k == 3`, over files that store their Hive key.

One directory is for nulls, and `k=2` also has rows with 3, which that release missed. Never remake these.
"""

import json
from pathlib import Path

import pytest

import parquet_vec as pv

ROOT = Path(__file__).with_name("saved") / "hive-uneven"
SAVED = json.loads(ROOT.with_suffix(".json").read_text())


def resumed(source, value):
    loader = pv.Loader(source, 2, filters=[("k", "==", value)])
    loader.load_state_dict(SAVED[str(value)]["state"])
    return [batch["id"].to_pylist() for batch in loader]


def test_a_state_loads_if_its_filter_keeps_the_same_rows():
    assert resumed(ROOT, 1) == SAVED["1"]["ids_to_come"]


def test_a_state_that_missed_rows_loads_only_with_the_files_that_it_covered():
    with pytest.raises(ValueError, match="other files"):
        resumed(ROOT, 3)
    assert resumed([ROOT / "k=3", ROOT / "k=__HIVE_DEFAULT_PARTITION__"], 3) == SAVED["3"]["ids_to_come"]
