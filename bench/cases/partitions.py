"""Small reads of directories that have many partitions."""

from bench.cases.case import Case
from bench.cases.files import MIXED
from bench.contenders.partitions import afresh, already_used, on_s3
from bench.data.partitioned import Partitioned

_JOBS = {"one-partition": {"partition": ("day", 17)}, "first-rows": {"partition": None}}
_ON_S3 = Partitioned(MIXED, {"day": 25}, 12)
_LOCAL = {
    "100-directories": Partitioned(MIXED, {"day": 100}, 20),
    "2000-directories": Partitioned(MIXED, {"day": 100, "shop": 20}, 1),
}

CASES = [
    *[
        Case(f"s3-requests/{name}", [_ON_S3], on_s3, job, rounds=1, warm_up=False, unit="requests")
        for name, job in _JOBS.items()
    ],
    *[
        Case(f"{suite}/{name}-of-{layout}", [files], contenders, job)
        for suite, contenders in [("partitions", afresh), ("used-dataset", already_used)]
        for layout, files in _LOCAL.items()
        for name, job in _JOBS.items()
    ],
]
