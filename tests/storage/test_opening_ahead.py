"""A read opens a local file and reads its footer in one kernel call, where the system allows that."""

import os
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import FileSource
from parquet_vec.system import platform

pytestmark = pytest.mark.skipif(not platform.FSTAT, reason="kernels cannot open files on this system")


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table({"n": range(50_000)}), tmp_path / "data.parquet")
    return tmp_path / "data.parquet"


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_python_only_closes_the_file_of_a_table(path, monkeypatch):
    pv.read_table(path)
    calls = Counter()

    def counted(name, function):
        return lambda *arguments: calls.update([name]) or function(*arguments)

    with monkeypatch.context() as patch:
        for name in ["stat", "open", "fstat", "pread", "preadv", "close"]:
            patch.setattr(os, name, counted(name, getattr(os, name)))
        table = pv.read_table(path, threads=2)
    assert table["n"].to_pylist() == list(range(50_000))
    assert calls == {"close": 1}


@pytest.mark.parametrize(
    ("size", "whole", "kept"), [(0, 0, 0), (9, 0, 9), (9000, 0, 4096), (9000, 9000, 9000)]
)
def test_the_tail_is_the_end_of_the_file_and_is_given_once(tmp_path, size, whole, kept):
    data = bytes(number % 251 for number in range(size))
    (tmp_path / "file").write_bytes(data)
    source = FileSource(tmp_path / "file")
    assert source.open_ahead(whole)
    reader = source.open()
    assert reader.take_tail(stats := ReadStats()) == data[size - kept :]
    assert reader.take_tail(stats) is None
    assert stats.bytes_read == kept
    assert not os.get_inheritable(reader.descriptor)


@pytest.mark.parametrize("name", ["absent", "", "pipe", "data.parquet\0more"])
def test_only_a_regular_file_is_opened(path, name):
    os.mkfifo(path.with_name("pipe"))
    before = open_descriptors()
    source = FileSource(path.parent / name)
    assert not source.open_ahead()
    assert open_descriptors() == before


def test_a_file_is_closed_if_its_read_has_a_wrong_option(path):
    before = open_descriptors()
    with pytest.raises(TypeError):
        pv.read_table(path, colums=["n"])
    assert open_descriptors() == before
