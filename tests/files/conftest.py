import os

import pytest

from parquet_vec.files import opening
from tests.support.directories import by_batches, by_dataset, by_splits, by_table


@pytest.fixture(params=[by_table, by_batches, by_splits, by_dataset])
def read(request):
    return request.param


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """The files whose footers are read, by their paths below `tmp_path`."""
    names, read_footer = [], opening.read_footer

    def noting(name, *arguments):
        names.append(os.path.relpath(name, tmp_path))
        return read_footer(name, *arguments)

    monkeypatch.setattr(opening, "read_footer", noting)
    return names


@pytest.fixture
def listed(monkeypatch, tmp_path):
    """The directories that are listed, likewise."""
    names, scandir = [], os.scandir

    def noting(path):
        if not isinstance(path, int):  # storing a compiled kernel removes a folder by its descriptor
            names.append(os.path.relpath(path, tmp_path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", noting)
    yield names
    monkeypatch.setattr(os, "scandir", scandir)
