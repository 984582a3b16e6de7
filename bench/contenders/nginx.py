"""nginx on the loopback address, which stands in for S3 and for a web server.

It checks no signature and lists no directory. It is so fast that a read's time is the client's own cost.
"""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

BUCKET = "bucket"
MISSING = "the cases of object stores need nginx: apt-get install nginx-light libnginx-mod-http-echo"
_ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
_START_SECONDS = 10
_CONFIGURATION = """
load_module {module};
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    sendfile on;
    keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} backlog=4096;
        location /files/{bucket}/ {{ internal; alias "{folder}/"; }}
        location / {{ {answer} }}
    }}
}}
"""


def program() -> str | None:
    """The path of nginx, or None if it or its module for delays is not installed."""
    found = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    return found if _ECHO_MODULE.exists() else None


@cache
def serve(folder: Path, delay_seconds: float) -> str:
    """Serve a folder as `BUCKET` until this process ends, and return the server's URL."""
    nginx = program()
    if nginx is None:
        raise RuntimeError(MISSING)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    answer = (
        f"echo_sleep {delay_seconds}; echo_exec /files$uri;" if delay_seconds else "rewrite ^ /files$uri;"
    )
    home = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, home)
    settings = {"module": _ECHO_MODULE, "port": port, "bucket": BUCKET, "folder": folder, "answer": answer}
    Path(home, "nginx.conf").write_text(_CONFIGURATION.format(**settings))
    server = subprocess.Popen([nginx, "-p", home, "-c", "nginx.conf", "-e", "stderr"])
    atexit.register(_stop, server)
    # A real store does not take its time from the CPUs that the contenders are confined to.
    os.sched_setaffinity(server.pid, range(os.cpu_count() or 1))
    _wait_for(port, server)
    return f"http://127.0.0.1:{port}"


def _wait_for(port: int, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError("nginx did not start")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    server.wait()
