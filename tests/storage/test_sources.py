"""Paths, buffers and file objects as the source of a read."""

import io

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.trips import COLUMNS, DATA, Trickle
from tests.support.writers import write


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "trips.parquet"
    path.write_bytes(DATA)
    return path


@pytest.mark.parametrize(
    "wrap",
    [bytes, bytearray, memoryview, pa.py_buffer, lambda data: np.frombuffer(data, "u1"), io.BytesIO, Trickle],
)
def test_buffers_and_file_objects(wrap):
    assert pv.read_table(wrap(DATA)).to_pydict() == COLUMNS
    assert pv.ParquetFile(wrap(DATA)).read().to_pydict() == COLUMNS


def test_paths(path):
    assert pv.read_table(path).to_pydict() == pv.read_table(str(path)).to_pydict() == COLUMNS


def test_a_file_object_is_read_from_its_start_and_left_open(path):
    with path.open("rb") as handle:
        handle.seek(17)
        with pv.ParquetFile(handle) as file:
            assert file.read().to_pydict() == COLUMNS
        assert not handle.closed


def test_a_result_does_not_change_with_its_source():
    columns = {"n": list(range(100)), "s": [f"more than twelve bytes {row}" for row in range(100)]}
    buffer = bytearray(write(columns, compression="none", use_dictionary=False))
    table = pv.read_table(buffer)
    buffer[:] = bytes(len(buffer))
    assert table.to_pydict() == columns


def test_wrong_sources_raise_the_usual_errors(path):
    with pytest.raises(FileNotFoundError):
        pv.read_table(path.with_name("missing.parquet"))
    with pytest.raises(TypeError):
        pv.read_table(42)
    with path.open() as handle, pytest.raises(TypeError, match="rb"):
        pv.read_table(handle)


def test_a_failing_source_raises_its_own_error():
    class Failing(Trickle):
        def readinto(self, target):
            raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        pv.read_table(Failing(DATA))
