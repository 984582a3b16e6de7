"""An HTTP server and an S3 server on loopback, both of which log their requests."""

import itertools
import logging
import os
import socket
import threading

import pytest

from tests.support.places import Place
from tests.support.web_server import Logged, Request, serving, span_of


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each back-off, which is noted and not waited for."""
    noted = []

    async def note(seconds):
        noted.append(seconds)

    monkeypatch.setattr("parquet_vec.storage.remote.retries._sleep", noted.append)
    monkeypatch.setattr("parquet_vec.storage.remote.retries._async_sleep", note)
    return noted


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Fails a test whose client would look up any host but the servers here."""
    resolve = socket.getaddrinfo

    def resolve_only_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_only_loopback)


@pytest.fixture
def web():
    with serving() as server:
        yield server


class S3Server(Logged):
    """moto's S3. `client` writes behind s3fs's back, as another program would."""

    def __init__(self):
        import boto3
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        self.requests, self.buckets = [], itertools.count()
        self._app = create_backend_app("s3")
        self.server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        endpoint = f"http://127.0.0.1:{self.server.server_port}"
        self.options = {
            "key": "dummy-key-id",
            "secret": "dummy-secret",
            "endpoint_url": endpoint,
            "client_kwargs": {"region_name": "us-east-1"},
        }
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=endpoint,
            aws_access_key_id="dummy-key-id",
            aws_secret_access_key="dummy-secret",
        )

    def _serve(self, environ, respond):
        def log_and_respond(status, headers, *rest):
            if environ["REQUEST_METHOD"] != "PUT":
                size = int(dict(headers).get("content-range", "/0").rpartition("/")[2])
                span = span_of(environ.get("HTTP_RANGE"), size) if status.startswith("206") else None
                self.requests.append(Request(environ["REQUEST_METHOD"], environ["PATH_INFO"], span))
            return respond(status, headers, *rest)

        return self._app(environ, log_and_respond)

    def put(self, name, data):
        self.client.put_object(Bucket=self.bucket, Key=name, Body=data)
        return self.url(name)

    def url(self, name):
        return f"s3://{self.bucket}/{name}"


@pytest.fixture(scope="package")
def s3_server():
    pytest.importorskip("moto")
    pytest.importorskip("s3fs")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        s3 = S3Server()
        threading.Thread(target=s3.server.serve_forever, args=(0.01,), daemon=True).start()
        yield s3
        s3.server.shutdown()


@pytest.fixture
def s3(s3_server):
    """The S3 server, with a new bucket and an empty log."""
    s3_server.bucket = f"bucket-{next(s3_server.buckets)}"
    s3_server.client.create_bucket(Bucket=s3_server.bucket)
    s3_server.requests.clear()
    return s3_server


@pytest.fixture(params=["web", "s3"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def memory():
    """fsspec's memory filesystem, which stands for those that have no store of their own."""
    filesystem = pytest.importorskip("fsspec").filesystem("memory")
    yield filesystem
    filesystem.store.clear()


@pytest.fixture
def disk(tmp_path):
    def put(name, data):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)

    return Place(f"{tmp_path}/", put)


@pytest.fixture(params=["disk", "s3", "memory"])
def place(request):
    store = request.getfixturevalue(request.param)
    if request.param == "s3":
        return Place(store.url(""), store.put, store.options)
    if request.param == "memory":
        return Place("memory://root/", lambda name, data: store.pipe(f"/root/{name}", data))
    return store
