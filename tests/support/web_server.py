"""An HTTP server on the loopback address, which logs its requests and can misbehave."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest


class Request(NamedTuple):
    method: str
    path: str
    span: tuple[int, int] | None


def span_of(header, size):
    """The start and stop that a Range header asks for, of a file of this size."""
    if not header:
        return None
    first, last = header.removeprefix("bytes=").split("-")
    return (int(first), int(last) + 1) if first else (max(size - int(last), 0), size)


class Logged:
    """A server's record of what it was asked."""

    requests: list[Request]

    @property
    def spans(self):
        return sorted(request.span for request in self.requests if request.span)

    @property
    def bytes_asked(self):
        return sum(stop - start for start, stop in self.spans)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        data = server.files.get(self.path.partition("?")[0])
        span = span_of(self.headers["Range"], len(data or b""))
        server.requests.append(Request(self.command, self.path, span))
        server.headers.append(self.headers)
        server.clients.add(self.client_address)
        is_suffix = self.headers.get("Range", "").startswith("bytes=-")
        fault = server.fault() if span and not is_suffix else server.look_up_status
        fault = fault or (server.suffix_fault if is_suffix else None)
        if data is not None and span and span[0] >= len(data):
            fault = fault or 416
        if fault == "no answer":
            self.close_connection = True
            return None
        if data is None or isinstance(fault, int):
            return self._send(fault or 404, b"refused", server.refusal_headers)
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"'} if self.command in server.tagged else {}
        if span is None or fault == "ignore range":
            return self._send(200, data, headers)
        start, stop = (0, span[1] - span[0]) if fault == "other range" else span
        body = data[start : stop - (fault == "short")]
        headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{len(data)}"
        self._send(206, body, headers, hang_up=fault in ("hang up", "stall"))
        if fault == "stall":
            self.rfile.read()  # until the client gives up

    do_HEAD = do_GET

    def _send(self, status, body, headers, hang_up=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = hang_up
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if hang_up else body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer, Logged):
    """Serves `files`. `fault()` runs at each range request, and gives a status or a way to misbehave.

    A request for a file's last bytes counts as a look-up, and meets `look_up_status` or `suffix_fault`.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.requests = {}, []
        self.headers = []
        self.clients = set()
        self.suffix_fault = None
        self.scheme = "http"
        self.fault, self.look_up_status = lambda: None, None
        self.options, self.tagged, self.refusal_headers = None, ["GET", "HEAD"], {}

    def put(self, name, data):
        self.files[f"/{name}"] = data
        return self.url(name)

    def url(self, name):
        return f"{self.scheme}://127.0.0.1:{self.server_port}/{name}"

    def handle_error(self, *_):
        """A client that refuses a response hangs up in the middle of it."""


@contextmanager
def serving(tls=None):
    pytest.importorskip("aiohttp")
    with WebServer() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.scheme = "https"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
