"""A file that the tests of threads, processes and interrupts share."""

import pytest

from tests.support.large_files import write_large


@pytest.fixture(scope="session")
def large_file(tmp_path_factory):
    """The path of a file on which a read uses threads, and its table."""
    path = tmp_path_factory.mktemp("large") / "data.parquet"
    return path, write_large(path)
