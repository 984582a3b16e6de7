"""moto's S3 on the loopback address, which counts the requests that it gets."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

KEY, SECRET, REGION = "dummy-key-id", "dummy-secret", "us-east-1"
_QUIET_SECONDS = 0.1


class S3Clients:
    """Gives every client an endpoint, a region and credentials, so that none looks for them elsewhere."""

    def __init__(self, endpoint: str) -> None:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
        os.environ.update(AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
        self.s3fs_options = {
            "key": KEY,
            "secret": SECRET,
            "endpoint_url": endpoint,
            "client_kwargs": {"region_name": REGION},
        }
        self.polars_options = {
            "aws_access_key_id": KEY,
            "aws_secret_access_key": SECRET,
            "aws_region": REGION,
            "aws_endpoint_url": endpoint,
            "aws_allow_http": "true",
        }
        self.pyarrow_options = {
            "access_key": KEY,
            "secret_key": SECRET,
            "region": REGION,
            "endpoint_override": endpoint,
        }


class LocalS3(S3Clients):
    """The server, and the options that lead each client to it."""

    def __init__(self) -> None:
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app, self._requests = create_backend_app("s3"), list[str]()
        server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        super().__init__(f"http://127.0.0.1:{server.server_port}")

    def _serve(self, environ: dict[str, Any], respond: Any) -> Any:
        self._requests.append(environ["PATH_INFO"])
        return self._app(environ, respond)

    def requests_of(self, work: Callable[[], Any]) -> int:
        """The requests that some work makes, with those of its reading ahead that arrive after it ends."""
        self._requests.clear()
        work()
        count = -1
        while count < (count := len(self._requests)):
            time.sleep(_QUIET_SECONDS)
        return count


local_s3 = cache(LocalS3)


@cache
def uploaded(directory: Path) -> str:
    """The bucket and prefix of a copy of a directory."""
    import s3fs

    filesystem, bucket = s3fs.S3FileSystem(**local_s3().s3fs_options), f"bucket-{directory.stem}"
    filesystem.call_s3("create_bucket", Bucket=bucket)
    paths = directory.rglob("*.parquet")
    filesystem.pipe({f"{bucket}/table/{path.relative_to(directory)}": path.read_bytes() for path in paths})
    return f"{bucket}/table/"
