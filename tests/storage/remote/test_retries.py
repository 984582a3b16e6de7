"""Stores that are busy, stall or drop connections."""

import itertools
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from parquet_vec.files.discovery import single_file
from parquet_vec.stats import ReadStats
from parquet_vec.storage.remote.retries import ATTEMPTS
from tests.support import thresholds

fsspec = pytest.importorskip("fsspec")

DATA = bytes(range(256)) * 4000


@pytest.fixture
def short_stalls():
    with thresholds.STALL_SECONDS.lowered_to(1):
        yield


@pytest.fixture(params=["http", "s3"])
def read(request, web, short_stalls):
    """Reads a range from the web server, which s3fs takes for S3, with botocore's own retries off."""
    url, options = web.put("bucket/file", DATA), None
    if request.param == "s3":
        url = "s3://bucket/file"
        options = request.getfixturevalue("s3_server").options | {"endpoint_url": web.url("")}
        options["config_kwargs"] = {"read_timeout": 1, "retries": {"total_max_attempts": 1}}
    reader = single_file(url, None, options).open()
    web.requests.clear()
    return lambda: reader.read(100, 1000, ReadStats())


def fail_with(web, *faults):
    web.fault = itertools.chain(faults, itertools.repeat(None)).__next__


@pytest.mark.parametrize("fault", [429, 500, 503, "hang up", "stall"])
def test_a_passing_fault_costs_another_request(web, read, fault):
    fail_with(web, fault)
    assert read() == DATA[100:1100]
    assert web.spans == [(100, 1100)] * 2


def test_the_waits_grow_and_then_the_read_fails(web, read, waits):
    web.fault = lambda: 503
    with pytest.raises(OSError, match="bucket/file"):
        read()
    assert len(web.requests) == ATTEMPTS
    assert waits == sorted(waits)
    assert 5 < sum(waits) < 15


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_refusal_is_not_waited_out(web, read, status, waits):
    web.fault = lambda: status
    with pytest.raises(OSError, match="bucket/file"):
        read()
    assert not waits
    assert len(web.requests) <= 2  # botocore asks for itself, to follow a bucket or to explain the refusal


@pytest.mark.parametrize(("header", "least", "most"), [("40", 40, 40), ("date", 20, 40), ("soon", 0.1, 0.2)])
def test_the_wait_is_what_the_store_asks_for(web, read, waits, header, least, most):
    web.refusal_headers = {
        "Retry-After": formatdate(time.time() + 40, usegmt=True) if header == "date" else header
    }
    fail_with(web, 429)
    assert read() == DATA[100:1100]
    assert least <= waits[0] <= most


def test_a_store_that_asks_for_an_hour_fails_at_once(web, read, waits):
    web.refusal_headers = {"Retry-After": "3600"}
    fail_with(web, 503)
    with pytest.raises(OSError, match="bucket/file"):
        read()
    assert not waits


def test_a_look_up_is_repeated(web, monkeypatch):
    web.look_up_status = 503

    async def recover(_):
        web.look_up_status = None

    monkeypatch.setattr("parquet_vec.storage.remote.retries._async_sleep", recover)
    assert single_file(web.put("file", DATA)).size == len(DATA)


def test_any_filesystem_is_asked_again_after_a_lost_connection():
    failures = [ConnectionResetError(), TimeoutError()]

    class Flaky(fsspec.AbstractFileSystem):
        def info(self, path):
            if failures:
                raise failures.pop()
            return {"name": path, "type": "file", "size": 7}

    assert single_file("file", Flaky()).size == 7


def test_a_program_that_ends_does_not_wait_for_a_back_off(web):
    web.fault, web.refusal_headers = lambda: 503, {"Retry-After": "100"}
    program = f"""
import sys
from parquet_vec.files.discovery import single_file
from parquet_vec.stats import ReadStats
kept = single_file({web.put("file", DATA)!r}).open().prefetch([(0, 10)], ReadStats())
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as child:
        while (0, 10) not in web.spans and child.poll() is None:
            time.sleep(0.01)
        child.stdin.close()
        assert child.wait(60) == 0
    assert web.spans.count((0, 10)) == 1
