"""File objects that threads, processes or other file objects share."""

import gzip
import io
import os
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.processes import run_python
from tests.support.writers import write

NUMBERS = np.arange(200_000)
DATA = write({"n": NUMBERS}, row_group_size=20_000, use_dictionary=False, compression="none")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    return tmp_path / "file"


def is_right(source):
    return np.array_equal(pv.read_table(source, threads=1)["n"].values, NUMBERS)


class Slow(io.FileIO):
    """Lets another thread in between each seek and its read."""

    def seek(self, *place):
        return (super().seek(*place), time.sleep(0.001))[0]


@pytest.mark.parametrize("opener", [lambda path: open(path, "rb"), io.FileIO, Slow])  # noqa: SIM115
def test_reads_on_many_threads_share_one_object(path, opener):
    with opener(path) as file, ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, [file] * 12))


def test_members_of_one_archive_take_turns(path, tmp_path):
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        for name in "abcd":
            archive.add(path, name)
    with Slow(tmp_path / "set.tar") as file, tarfile.open(fileobj=file) as archive:
        members = [archive.extractfile(name) for name in "abcd"]
        with ThreadPoolExecutor(4) as threads:
            assert all(threads.map(is_right, members))


@pytest.mark.parametrize(
    ("opening", "outcome"),
    [
        ("open(path, 'rb')", "True"),
        ("io.BytesIO(open(path, 'rb').read())", "True"),
        ("gzip.open(path + '.gz')", "shares its position"),
    ],
)
def test_forked_children_get_the_right_values_or_an_error(path, opening, outcome):
    path.with_suffix(".gz").write_bytes(gzip.compress(DATA, 1))
    program = f"""
        import gzip, io, multiprocessing, sys
        import numpy as np
        import parquet_vec as pv

        def is_right(_):
            try:
                return all((file.read()["n"].values == np.arange(200_000)).all() for _ in range(50))
            except OSError as error:
                return str(error)

        path = sys.argv[1]
        file = pv.ParquetFile({opening}, threads=1)
        file.read()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*set(pool.map(is_right, range(4), chunksize=1)), sep="|")
    """
    (printed,) = run_python(program, path).split("|")
    assert outcome in printed


@pytest.mark.parametrize("opener", [tempfile.TemporaryFile, tempfile.NamedTemporaryFile])
def test_a_file_on_disk_is_read_with_its_unflushed_end_and_keeps_its_position(opener):
    with opener() as file:
        file.write(DATA[:-10])
        file.write(DATA[-10:])
        assert is_right(file)
        file.seek(7)
        assert is_right(file)
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 7


def test_a_subclass_that_changes_the_bytes_is_asked_for_them(path):
    class Inverted(io.FileIO):
        def read(self, size=-1):
            return (~np.frombuffer(super().read(size), np.uint8)).tobytes()

    path.write_bytes((~np.frombuffer(DATA, np.uint8)).tobytes())
    with Inverted(path) as file:
        assert is_right(file)


def test_a_closed_object_is_not_read_through_its_old_descriptor(path):
    with path.open("rb") as closed:
        file = pv.ParquetFile(closed)
    with path.open("rb"), pytest.raises(ValueError, match="closed"):
        file.read()


def test_an_object_that_is_moved_during_a_read_is_refused():
    class Moved(io.BytesIO):
        def seek(self, offset, whence=0):
            return super().seek(offset + 8 * (0 < offset < len(DATA) // 2), whence)

    with pytest.raises(OSError, match="shares its position"):
        pv.read_table(Moved(DATA))


def test_writing_to_a_bytes_io_spoils_no_read():
    file = pv.ParquetFile(source := io.BytesIO(DATA))
    source.write(bytes(len(DATA)))
    assert np.array_equal(file.read()["n"].values, NUMBERS)
