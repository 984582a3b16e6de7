"""Byte ranges from remote stores: which requests are made, and what is refused."""

import io
import multiprocessing
import pickle
import random
import sys
import tarfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import fs

import parquet_vec as pv
from parquet_vec.errors import CorruptFileError
from parquet_vec.files.discovery import find_files, single_file
from parquet_vec.stats import ReadStats
from parquet_vec.storage.remote.redaction import redact
from parquet_vec.storage.remote.source import MAX_GAP_BYTES, MAX_REQUEST_BYTES, plan_requests

fsspec = pytest.importorskip("fsspec")

DATA = random.Random(0).randbytes(1_000_000)
OTHER = DATA[::-1]


def open_reader(server, data=DATA):
    source = single_file(server.put("file", data), None, server.options)
    source.open()  # the first reader takes the tail that came with the look-up
    server.requests.clear()
    return source.open()


def read(reader, start, stop):
    return reader.read(start, stop - start, ReadStats())


@given(st.lists(st.tuples(st.integers(0, 1 << 26), st.integers(0, 1 << 25))))
def test_requests_cover_every_range_once_and_little_else(spans):
    ranges = [(start, start + length) for start, length in spans if length]
    requests = list(plan_requests(ranges))
    assert all(0 < stop - start <= MAX_REQUEST_BYTES for start, stop in requests)
    assert all(a[1] <= b[0] for a, b in pairwise(requests))
    for start, stop in ranges:
        assert sum(max(0, min(stop, b) - max(start, a)) for a, b in requests) == stop - start
    assert sum(b - a for a, b in requests) <= sum(b - a + MAX_GAP_BYTES for a, b in ranges)


def test_near_ranges_share_a_request_and_are_served_from_memory(server):
    reader, stats = open_reader(server), ReadStats()
    ranges = [(500_000, 501_000), (100, 200), (300, 400)]
    keep = reader.prefetch(ranges, stats)
    for start, stop in ranges:
        assert reader.read(start, stop - start, stats) == DATA[start:stop]
    assert server.spans == [(100, 400), (500_000, 501_000)]
    assert (stats.read_calls, stats.bytes_read) == (len(server.requests), server.bytes_asked)
    del keep
    assert read(reader, 100, 200) == DATA[100:200]
    assert len(server.requests) == 3


def test_a_read_that_runs_past_a_prefetched_range_requests_only_the_rest(web):
    reader, target = open_reader(web), bytearray(200)
    _keep = reader.prefetch([(0, 100)], ReadStats())
    reader.read_into(50, memoryview(target), ReadStats())
    assert target == DATA[50:250]
    assert web.spans == [(0, 100), (100, 250)]


def test_the_tail_is_fetched_once(web):
    reader = open_reader(web)
    read(reader, 900_000, len(DATA))
    _keep = reader.prefetch([(899_000, 910_000), (990_000, 991_000)], ReadStats())
    assert read(reader, 899_500, 900_500) == DATA[899_500:900_500]
    assert web.spans == [(899_000, 900_000), (900_000, len(DATA))]


def test_a_huge_range_is_split(web):
    data = DATA * 9
    assert read(open_reader(web, data), 0, len(data)) == data
    assert web.spans == [(0, 4_500_000), (4_500_000, 9_000_000)]


def test_prefetch_returns_at_once_and_its_requests_overlap(web):
    reader, together = open_reader(web), threading.Barrier(5, timeout=20)

    def hold():
        together.wait()

    web.fault = hold
    ranges = [(start, start + 10) for start in range(0, 800_000, 200_000)]
    _keep = reader.prefetch(ranges, ReadStats())
    together.wait()
    assert [read(reader, *span) for span in ranges] == [DATA[start:stop] for start, stop in ranges]


def test_threads_prefetch_and_read_overlapping_ranges(web):
    reader = open_reader(web)

    def task(start):
        _keep = reader.prefetch([(start, start + 50_000)], ReadStats())
        return read(reader, start + 5, start + 50_000) == DATA[start + 5 : start + 50_000]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(task, range(0, 900_000, 20_000)))
    assert len(web.requests) <= 45


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("ignore range", "ignores Range"),
        ("other range", "sent bytes 0-99"),
        ("short", "got 99"),
        ("hang up", "Payload"),
        (500, "status 500"),
    ],
)
@pytest.mark.parametrize("ranges", [[], [(100, 200)]], ids=["direct", "prefetched"])
def test_a_wrong_response_is_an_error(web, fault, message, ranges):
    reader = open_reader(web)
    web.fault = lambda: fault
    _keep = reader.prefetch(ranges, ReadStats())
    with pytest.raises(OSError, match=f"/file: .*{message}"):
        read(reader, 100, 200)


def test_a_dropped_connection_is_retried(web):
    reader = open_reader(web)
    web.fault = iter(["hang up", None]).__next__
    assert read(reader, 100, 200) == DATA[100:200]


def test_a_server_without_ranges_can_still_send_a_whole_file(web):
    web.fault = lambda: "ignore range"
    assert read(open_reader(web, DATA[:1000]), 0, 1000) == DATA[:1000]


@pytest.mark.parametrize("replacement", [OTHER, DATA + b"more", DATA[:15], DATA[:5], b""], ids=len)
def test_a_replaced_object_is_refused(server, replacement):
    reader = open_reader(server)
    assert read(reader, 0, 10) == DATA[:10]
    reader.check_unchanged()
    assert len(server.requests) == 1
    server.put("file", replacement)
    with pytest.raises(CorruptFileError, match="changed"):
        read(reader, 10, 20)


def test_a_replaced_object_is_refused_where_responses_have_no_version(memory):
    memory.pipe("/set/file", DATA)
    reader = find_files("memory://set")[0].source.open()
    assert read(reader, 0, 10) == DATA[:10]
    reader.check_unchanged()
    memory.pipe("/set/file", OTHER)
    read(reader, 10, 20)
    with pytest.raises(CorruptFileError, match="changed"):
        reader.check_unchanged()


class MockGcs(fsspec.AbstractFileSystem):
    """One object, with the fields that gcsfs gives it, and gcsfs's error for a range past its end."""

    cachable = False
    data = DATA
    generation = "1700000000000001"
    etag = "CIGA+fjB"

    def info(self, path):
        return {"type": "file", "size": len(self.data), "etag": self.etag, "generation": self.generation}

    def cat_file(self, path, start, end):
        if start >= len(self.data):
            raise type("HttpError", (Exception,), {"code": 416})("Request range not satisfiable")
        return self.data[start:end]


def test_on_gcs_new_metadata_is_no_change_but_a_new_generation_is():
    store = MockGcs()
    reader = single_file("file", store).open()
    store.etag = "CIGA+fjC"
    assert read(reader, 0, 10) == DATA[:10]
    reader.check_unchanged()
    store.generation = "1700000000000002"
    read(reader, 10, 20)
    with pytest.raises(CorruptFileError, match="changed"):
        reader.check_unchanged()


def test_a_range_past_the_end_of_a_shorter_replacement_is_a_change_in_any_filesystem(tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    store = MockGcs()
    subtree = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    readers = [single_file("file", filesystem).open() for filesystem in (store, subtree)]
    store.data = DATA[:5]
    (tmp_path / "file").write_bytes(DATA[:5])
    for reader in readers:
        with pytest.raises(CorruptFileError, match="changed"):
            read(reader, 10, 20)


def test_a_new_read_sees_new_and_replaced_objects(s3):
    url = s3.put("set/a", b"old")
    find_files(s3.url("set"), None, s3.options)
    s3.put("set/a", b"newer")
    s3.put("set/b", b"b")
    assert read(single_file(url, None, s3.options).open(), 0, 5) == b"newer"
    assert len(find_files(s3.url("set/*"), None, s3.options)) == 2


def test_a_listing_spares_the_size_look_ups(s3):
    for number in range(3):
        s3.put(f"set/k={number}/part", DATA[: 10 + number])
    sources = [found.source for found in find_files(s3.url("set"), None, s3.options)]
    s3.requests.clear()
    assert [read(source.open(), 0, source.size) for source in sources] == [DATA[:10], DATA[:11], DATA[:12]]
    assert [request.method for request in s3.requests] == ["GET"] * 3


def test_a_pickled_source_reads_the_same_version(server):
    source = single_file(server.put("file", DATA), None, server.options)
    _reader = source.open()
    pickled = pickle.dumps(source)
    assert read(pickle.loads(pickled).open(), 5, 50) == DATA[5:50]
    server.put("file", OTHER)
    with pytest.raises(CorruptFileError, match="changed"):
        read(pickle.loads(pickled).open(), 5, 50)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_go_on_reading(server):
    reader = open_reader(server)
    assert read(reader, 0, 10) == DATA[:10]
    _keep = reader.prefetch([(100, 200)], ReadStats())
    assert read(reader, 100, 200) == DATA[100:200]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(read(reader, 100, 300) != DATA[100:300]), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0
    assert read(reader, 300, 400) == DATA[300:400]


def test_an_archive_with_one_file_position_is_read_a_range_at_a_time(tmp_path):
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        member = tarfile.TarInfo("file")
        member.size = len(DATA)
        archive.addfile(member, io.BytesIO(DATA))
    reader = single_file(f"tar://file::file://{tmp_path}/set.tar").open()
    ranges = [(start, start + 10_000) for start in range(0, 950_000, 50_000)]
    _keep = reader.prefetch(ranges, ReadStats())
    assert [read(reader, *span) for span in ranges] == [DATA[start:stop] for start, stop in ranges]


def test_a_buffering_filesystem_does_not_read_ahead():
    fetched = []

    class File(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            fetched.append((start, end))
            return DATA[start:end]

    class Buffering(fsspec.AbstractFileSystem):
        def info(self, path):
            return {"name": path, "type": "file", "size": len(DATA)}

        def _open(self, path, **options):
            return File(self, path, **options)

    assert read(single_file("file", Buffering()).open(), 10, 20) == DATA[10:20]
    assert fetched == [(10, 20)]


def everything_in(error):
    assert error.__cause__ is None
    assert error.__context__ is None
    return repr(error) + repr(vars(error)) + traceback.format_exception_only(error)[0]


@pytest.mark.parametrize("fault", [403, 404, "short", "hang up", "look-up"])
def test_errors_and_names_show_no_password_or_signature(web, fault):
    url = web.put("file", DATA).replace("//", "//ann:hunter2@") + "?X-Amz-Signature=a/s=hunter2/x"
    (found,) = find_files([url])
    web.fault, web.look_up_status = lambda: fault, 403 if fault == "look-up" else None
    kind = {403: PermissionError, "look-up": PermissionError, 404: FileNotFoundError}.get(fault, OSError)
    with pytest.raises(kind, match=web.url("file")) as caught:
        read(single_file(url).open(), 0, 10)
    assert "hunter2" not in everything_in(caught.value) + repr(found)
    assert found.source.name == web.url("file")
    assert web.requests[0].path.endswith("hunter2/x")


def test_an_option_that_a_library_quotes_is_blanked():
    class Talkative(fsspec.AbstractFileSystem):
        def info(self, path):
            raise RuntimeError(f"cannot log in with {self.storage_options}")

    with pytest.raises(OSError, match=r"cannot log in.*eu-west") as caught:
        single_file("file", Talkative(region="eu-west", client={"secret": "hunter2"}))
    assert "hunter2" not in everything_in(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://id:se/cret@bucket/a", "s3://bucket/a"),
        ("ftp://ann:p@ss@host/a", "ftp://host/a"),
        ("https://host/a?token", "https://host/a"),
        ("abfs://box/a?sv=1&sig=x y", "abfs://box/a"),
        ("abfss://box@me.dfs.example/a?sig=x", "abfss://box@me.dfs.example/a"),
        ("abfss://box:key@me.dfs.example/a", "abfss://me.dfs.example/a"),
        ("zip://a::https://ann@host/b.zip?k=v", "zip://a::https://host/b.zip"),
        ("http://host:80/a@v1/b", "http://host:80/a@v1/b"),
        ("s3://bucket/k=1/part-?.parquet", "s3://bucket/k=1/part-?.parquet"),
    ],
)
def test_only_the_secret_parts_of_a_url_are_hidden(url, shown):
    assert redact(url) == shown


def test_a_datasets_options_print_without_their_credentials(web):
    dataset = pv.dataset(
        web.put("file", b"data"), storage_options={"headers": {"X-Key": "hunter2"}}, threads=3
    )
    assert "threads=3" in repr(dataset.options)
    assert "hunter2" not in repr(dataset.options)


def test_a_url_without_fsspec_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match=r"\.\[remote\]"):
        single_file("memory://file")
