"""Reads through huggingface_hub's own filesystem, from a mock of the Hub on the loopback address."""

import hashlib
import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.web_server import span_of
from tests.support.writers import write

constants = pytest.importorskip("huggingface_hub.constants")

ROOT = "hf://datasets/user/name"
API = "/api/datasets/user/name"
FILES = 20


class Handler(BaseHTTPRequestHandler):
    """Lists a repository, and redirects each download to a cache, as the Hub does."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hub = self.server
        url = urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append(path)
        if self.headers["Authorization"] != "Bearer dummy-token":
            return self.send(401)
        if path.startswith(f"{API}/tree/"):
            directory = path.removeprefix(f"{API}/tree/").partition("/")[2]
            return self.list(directory, "recursive=true" in url.query.lower())
        if path.startswith(API):
            return self.send(200, json.dumps({"id": "user/name"}).encode())
        if path.startswith("/datasets/user/name/resolve/"):
            name = path.split("/", 6)[6]
            digest = hashlib.sha256(hub.files[name]).hexdigest()
            return self.send(302, headers={"Location": f"/cache/{name}", "X-Linked-Etag": f'"{digest}"'})
        if not path.startswith("/cache/"):
            return self.send(404, headers={"X-Error-Code": "RepoNotFound"})
        data = hub.files[path.removeprefix("/cache/")]
        start, stop = span_of(self.headers["Range"], len(data))
        if hub.faults or start >= len(data):
            return self.send(hub.faults.pop() if hub.faults else 416)
        headers = {"Content-Range": f"bytes {start}-{stop - 1}/{len(data)}", "ETag": len(hub.requests)}
        self.send(206, data[start:stop], headers)

    def list(self, directory, is_recursive):
        prefix = f"{directory}/" if directory else ""
        entries = {}
        for name, data in self.server.files.items():
            if name.startswith(prefix):
                child, slash, _ = name.removeprefix(prefix).partition("/")
                if slash:
                    entries[child] = {"type": "directory", "path": prefix + child, "oid": "0"}
                if is_recursive or not slash:
                    oid = hashlib.sha1(data).hexdigest()
                    entries[name] = {"type": "file", "path": name, "size": len(data), "oid": oid}
        if not entries:
            return self.send(404, headers={"X-Error-Code": "EntryNotFound"})
        self.send(200, json.dumps(list(entries.values())).encode())

    def send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {f"data/{number:02}.parquet": write({"x": [number]}) for number in range(FILES)}
        self.files |= {"README.md": b"# A dataset", ".gitattributes": b"*.parquet filter=lfs"}
        self.requests = []
        self.faults = []
        self.options = {"endpoint": f"http://127.0.0.1:{self.server_port}", "token": "dummy-token"}


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        # Some of the library's requests overlook the `endpoint` option. These two must change together.
        endpoint = server.options["endpoint"]
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "source",
    [
        *[ROOT + rest for rest in ("", "/", "/**/*.parquet", "/*/*.parquet", "/data", "/data/*", "@v1/data")],
        pytest.param([f"{ROOT}/data/{number:02}.parquet" for number in range(FILES)], id="list"),
    ],
)
def test_a_repository_is_read_with_a_few_listings_and_one_download_for_each_file(hub, source):
    assert pv.read_table(source, storage_options=hub.options)["x"].to_pylist() == list(range(FILES))
    assert sum("/resolve/" in path for path in hub.requests) == FILES
    assert sum(path.startswith(API) for path in hub.requests) <= 8


def test_a_new_read_sees_new_files(hub):
    pv.read_table(ROOT, storage_options=hub.options)
    hub.files["data/new.parquet"] = write({"x": [-1]})
    assert pv.read_table(f"{ROOT}/data/new.parquet", storage_options=hub.options)["x"].to_pylist() == [-1]


@pytest.mark.parametrize("url", [f"{ROOT}/absent", f"{ROOT}/absent/*", "hf://datasets/user/absent"])
def test_what_is_missing_is_named(hub, url):
    with pytest.raises(FileNotFoundError, match="absent"):
        pv.read_table(url, storage_options=hub.options)


def test_a_busy_hub_is_asked_again(hub):
    hub.faults = [429, 503]
    assert pv.read_table(f"{ROOT}/data/03.parquet", storage_options=hub.options)["x"].to_pylist() == [3]


@pytest.mark.parametrize("rows", [200_000, 10], ids=["same size", "shorter"])
def test_a_replaced_file_is_refused(hub, rows):
    def file_of(values):
        return write({"a": values, "b": values}, compression="none", use_dictionary=False)

    hub.files["large"] = file_of(np.arange(200_000))
    file = pickle.loads(pickle.dumps(pv.ParquetFile(f"{ROOT}/large", storage_options=hub.options)))
    assert file.read(columns=["b"])["b"].to_pylist() == list(range(200_000))
    hub.files["large"] = file_of(np.arange(rows)[::-1])
    with pytest.raises(pv.CorruptFileError, match="changed"):
        file.read(columns=["b"])
