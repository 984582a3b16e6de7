"""Settings and fixtures for the whole suite."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline or speed check: a test's first example may compile kernels.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("quick")
pytest.register_assert_rewrite("tests.support")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all the imported libraries and collected tests


@pytest.fixture(scope="session")
def corpus():
    """The folder that holds the data files of apache/parquet-testing."""
    folder = Path(os.environ.get("PARQUET_VEC_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))
    if not folder.is_dir():
        pytest.skip(f"no folder {folder}: set PARQUET_VEC_CORPUS to data/ of apache/parquet-testing")
    return folder
