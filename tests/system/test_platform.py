"""Reads without the calls that Windows and macOS lack, and paths by Windows' rules."""

import errno
import io
import ntpath
import os
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from parquet_vec.system import platform
from tests.support import thresholds
from tests.support.processes import run_python
from tests.support.writers import write

ABSENT = {
    "Windows": "os.sysconf os.register_at_fork os.fork os.pread os.preadv os.sched_getaffinity "
    "mmap.MAP_PRIVATE mmap.MAP_SHARED mmap.MAP_ANONYMOUS mmap.PROT_READ mmap.MADV_FREE mmap.MADV_HUGEPAGE",
    "macOS": "os.sched_getaffinity mmap.MADV_HUGEPAGE",
}
ROWS = 1_500_000


@pytest.mark.parametrize("system", ABSENT)
def test_reads_need_no_call_that_a_system_lacks(tmp_path, system):
    table = pa.table({"n": np.arange(ROWS)})
    pq.write_table(table, tmp_path / "data.parquet", row_group_size=ROWS, use_dictionary=False)
    program = """
        import mmap, os, sys
        from concurrent.futures import ThreadPoolExecutor
        import numba, numpy, psutil  # they go by the name of the system

        for name in sys.argv[2].split():
            module, attribute = name.split(".")
            vars(sys.modules[module]).pop(attribute, None)
        import parquet_vec as pv, parquet_vec.storage.remote.stores

        def total(source, **options):
            return pv.read_table(source, threads=2, **options)["n"].to_numpy().sum()

        path = sys.argv[1]
        with open(path, "rb") as file, ThreadPoolExecutor(4) as pool:
            sums = {*pool.map(total, [path, path, file, file]), total(path, memory_map=True)}
            opened = pv.ParquetFile(path)
            os.chmod(path, 0o400)  # samples of the file are read again
            sums.add(sum(batch["n"].to_numpy().sum() for batch in opened.iter_batches()))
        print(*sums, total(path, rows=slice(-1, None)), pv.Limits().result_bytes)
    """
    printed = run_python(program, tmp_path / "data.parquet", ABSENT[system])
    assert printed == f"{ROWS * (ROWS - 1) // 2} {ROWS - 1} {pv.Limits().result_bytes}"


def test_a_read_by_seeking_puts_the_position_back(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "READS_BY_POSITION", False)
    (tmp_path / "digits").write_bytes(b"0123456789")
    with open(tmp_path / "digits", "rb", buffering=0) as file:
        assert (file.read(2), platform.read(file.fileno(), 5, 7), file.read(2)) == (b"01", b"789", b"23")


@thresholds.LARGEST_READ.lowered_to(100)
def test_a_range_over_the_largest_read_takes_several(tmp_path):
    pq.write_table(pa.table({"n": range(1000)}), tmp_path / "data.parquet")
    assert pv.read_table(tmp_path / "data.parquet")["n"].to_pylist() == list(range(1000))


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Windows' rules for paths, with a folder for each drive, and `C:\\data` as the working directory."""
    for root in ("C:/data/trips", "server/share/trips"):
        for year in (1, 2):
            (tmp_path / root / f"year={year}").mkdir(parents=True)
            pq.write_table(pa.table({"n": [10 * year]}), tmp_path / root / f"year={year}" / "part.parquet")
    pv.read_table((tmp_path / "C:/data/trips").as_uri())  # imports the modules whose `os` is replaced below

    def abspath(path):
        return ntpath.normpath(ntpath.join("C:\\data", path))

    def place(path):
        path = abspath(path).removeprefix("\\\\?\\")
        if "*" in path:
            raise OSError(errno.EINVAL, "The filename syntax is incorrect")
        return tmp_path / path.replace("\\", "/").lstrip("/")

    def status(path):
        return SimpleNamespace(st_mode=os.stat(place(path)).st_mode, st_dev=0, st_ino=0)

    def exists(path):
        return "*" not in path and place(path).exists()

    paths = {"abspath": abspath, "realpath": abspath, "isfile": lambda path: False, "exists": exists}
    windows = vars(os) | {
        "path": SimpleNamespace(**vars(ntpath) | paths),
        "getcwd": lambda: "C:\\data",
        "stat": status,
        "scandir": lambda path: os.scandir(place(path)),
        "open": lambda path, flags: os.open(place(path), flags),
    }
    for name, module in list(sys.modules.items()):
        if name.startswith("parquet_vec.") and vars(module).get("os") is os:
            monkeypatch.setattr(module, "os", SimpleNamespace(**windows))
    return tmp_path / "C:"


@pytest.mark.parametrize(
    "source",
    [
        r"C:\data\trips",
        "C:\\data\\trips\\",
        "C://data/trips",
        "C:trips",
        "file:///C:/data/trips",
        "file://localhost/C%3A/data/trips/*/*.parquet",
        "file://C:/data/trips",
        "file:////server/share/trips",
        r".\trips",
        r"C:\data\trips\*\*.parquet",
        "trips\\year=*\\",
        r"\\server\share\trips\**\*.parquet",
        r"\\?\C:\data\trips\*\*.parquet",
        [r"C:\data\trips\year=1\part.parquet", r"C:\data/trips/year=2\part.parquet"],
    ],
)
def test_backslashes_and_drives_lead_to_the_files_and_their_keys(drive, source):
    assert pv.read_table(source).to_pydict() == {"n": [10, 20], "year": [1, 2]}


def test_a_table_format_above_a_partition_is_found_across_backslashes(drive):
    (drive / "data/trips/_delta_log").mkdir()
    with pytest.raises(pv.UnsupportedFeatureError, match="Delta Lake"):
        pv.read_table(r"trips\year=1")


def test_a_backslash_is_part_of_a_name_elsewhere(tmp_path):
    (tmp_path / "k=a\\b").mkdir()
    pq.write_table(pa.table({"n": [1]}), tmp_path / "k=a\\b" / "part.parquet")
    assert pv.read_table(f"{tmp_path}/k=a\\b/../*").to_pydict() == {"n": [1], "k": ["a\\b"]}


def test_a_name_like_a_drive_keeps_its_slash_elsewhere():
    with pytest.raises(FileNotFoundError, match="'/C:/absent"):
        pv.read_table("file:///C:/absent.parquet")


class WindowsPipe(io.BufferedReader):
    """CPython calls a file seekable if `lseek` succeeds, as it does on a pipe there without moving."""

    def seekable(self):
        return True


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    os.write(writing, write({"n": [1, 2, 3]}))
    os.close(writing)
    with WindowsPipe(io.FileIO(reading)) as file:
        yield file


def test_standard_input_is_read_to_its_end_if_it_is_a_pipe_that_claims_to_seek(pipe, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    assert (main(["count"]), capsys.readouterr().out) == (0, "3\n")


def test_a_pipe_that_claims_to_seek_is_refused_as_a_source(pipe):
    with pytest.raises(io.UnsupportedOperation, match="pass its bytes"):
        pv.read_table(pipe)


@pytest.mark.parametrize(("is_pipe", "status"), [(True, 0), (False, 1)])
def test_an_invalid_write_ends_a_command_quietly_only_on_a_pipe(tmp_path, monkeypatch, is_pipe, status):
    class Invalid(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    (tmp_path / "f").write_bytes(write({"n": [1]}))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb"), Invalid(os.dup(writing) if is_pipe else tmp_path / "out", "w") as output:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output))
        monkeypatch.setattr(sys, "stderr", errors := io.StringIO())
        assert (main(["count", str(tmp_path / "f")]), bool(errors.getvalue())) == (status, bool(status))
