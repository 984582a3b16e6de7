"""The share of a one-thread read that holds the GIL: wall time, less the time in calls that release it.

NumPy's copies and the stopwatch itself count as held; a kernel's argument unpacking counts as released.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median
from time import perf_counter
from typing import Any

import cramjam
from zlib_ng.zlib_ng import crc32

from bench.measure.race import time_once

_CODECS = [cramjam.snappy, cramjam.zstd, cramjam.gzip, cramjam.brotli, cramjam.lz4]


def _releasing_calls() -> Iterator[tuple[dict[Any, Any], Any]]:
    """Each namespace and key through which the package can reach a call that releases the GIL."""
    from parquet_vec.kernels.runtime.jit import Kernel

    calls = [os.pread, os.preadv, crc32]
    calls += [call for codec in _CODECS for name, call in vars(codec).items() if "decompress" in name]
    known = set(map(id, calls))
    package = [vars(module) for name, module in sys.modules.items() if name.startswith("parquet_vec")]
    members = {id(value): value for namespace in package for value in namespace.values()}.values()
    tables = [value for value in members if isinstance(value, dict)]
    for namespace in [*map(vars, [os, *_CODECS]), *package, *tables]:
        yield from ((namespace, key) for key, value in namespace.items() if id(value) in known)
    yield from (
        (vars(value), "run")
        for value in members
        if type(value) is Kernel and value.releases_gil and "run" in vars(value)
    )


def gil_share(read: Callable[[], Any]) -> float:
    """The median share over three runs of `read`, whose kernels must have run before."""
    released: list[float] = []

    def timed(call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            start = perf_counter()
            result = call(*arguments, **keywords)
            released.append(perf_counter() - start)
            return result

        return wrapper

    def share() -> float:
        released.clear()
        wall = time_once(read)
        return 1 - sum(released) / wall

    with ExitStack() as patches:
        for namespace, key in list(_releasing_calls()):
            original = namespace[key]
            namespace[key] = timed(original)
            patches.callback(namespace.__setitem__, key, original)
        return median(share() for _ in range(3))
