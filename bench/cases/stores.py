"""One large file, and a list of small ones, on S3 and on a web server."""

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED
from bench.contenders.libraries import POLARS, PYARROW
from bench.contenders.stores import from_store
from bench.data.files import Random

_LARGE = Random(MIXED, MILLION, {"row_group_size": 125_000})
_SMALL = Random(MIXED, 75_000, files=300, exact=True)
_DELAYED = {"delay_seconds": 0.03}

CASES = [
    Case(f"stores/{protocol}-{name}", [files], from_store, {"protocol": protocol, **options}, row)
    for protocol in ("s3", "http")
    for name, files, options, row in [
        ("large", _LARGE, {}, "store-large"),
        ("300-files-pyarrow", _SMALL, {"rivals": [PYARROW]}, "store-small"),
        ("300-files", _SMALL, {}, "store-small-all"),
        ("large-30-ms", _LARGE, _DELAYED, "store-delayed"),
        # Through s3fs, DuckDB waits for each request in turn, and takes half a minute.
        ("300-files-30-ms", _SMALL, _DELAYED | {"rivals": [POLARS, PYARROW]}, "store-delayed"),
    ]
]
