"""Asks a store again when it is busy, stalls or drops a connection.

Every request goes through this one policy. s3fs retries a response's body only in `cat_file`, which drops the
ETag, and fsspec's HTTP filesystem retries nothing.
"""

from __future__ import annotations

import asyncio
import atexit
import time
from _thread import allocate_lock
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar

import tenacity

from parquet_vec.extras import is_instance
from parquet_vec.storage.remote.statuses import causes, response_of

T = TypeVar("T")

ATTEMPTS = 7
PATIENCE_SECONDS = 120
"""No attempt begins later than this after the first has failed."""
_BACK_OFF = tenacity.wait_exponential(multiplier=0.1) + tenacity.wait_random_exponential(multiplier=0.1)
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_ERRORS = {
    "builtins": ("ConnectionError", "TimeoutError"),
    "aiohttp": ("ClientConnectionError", "ClientPayloadError"),
    "botocore.exceptions": ("HTTPClientError", "IncompleteReadError"),
    # Each version of huggingface_hub uses one of these three.
    "httpx": ("TimeoutException", "NetworkError", "RemoteProtocolError"),
    "httpx2": ("TimeoutException", "NetworkError", "RemoteProtocolError"),
    "requests.exceptions": ("ConnectionError", "Timeout", "ChunkedEncodingError"),
}
_LASTING_ERRORS = {"ssl": ("SSLCertVerificationError",), "aiohttp": ("ServerFingerprintMismatch",)}

# The interpreter waits for our threads as it exits. Releasing this lock wakes those that wait to retry.
_until_exit = allocate_lock()
_until_exit.acquire()
atexit.register(_until_exit.release)


def with_retries(request: Callable[[], T]) -> T:
    """Return `request()`, which must be safe to repeat. The last failure is raised unchanged."""
    return tenacity.Retrying(sleep=_sleep, **_policy())(request)


async def with_async_retries(request: Callable[[], Awaitable[T]]) -> T:
    """Do what `with_retries` does, for a coroutine."""
    try:
        return await request()  # tenacity would add a fifth to the cost of a small request
    except Exception as error:
        failures = [error]

    async def attempt() -> T:
        if failures:
            raise failures.pop()
        return await request()

    return await tenacity.AsyncRetrying(sleep=_async_sleep, **_policy())(attempt)


@cache
def _policy() -> dict[str, Any]:
    return {
        "retry": tenacity.retry_if_exception(_may_pass),
        "wait": _wait,
        "stop": tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_before_delay(PATIENCE_SECONDS),
        "reraise": True,
    }


def _may_pass(error: BaseException) -> bool:
    """Return whether a failure may be temporary, so that the request is worth repeating."""
    for cause in causes(error):
        if (status := response_of(cause)[0]) is not None:
            return status in _PASSING_STATUSES
        if _is_one_of(cause, _PASSING_ERRORS):
            return not _is_one_of(cause, _LASTING_ERRORS)
    return False


def _is_one_of(error: BaseException, kinds: Mapping[str, tuple[str, ...]]) -> bool:
    return any(is_instance(error, module, name) for module, names in kinds.items() for name in names)


def _wait(state: tenacity.RetryCallState) -> float:
    """Return the seconds to wait: our own back-off, or longer if the server asks for that."""
    error = state.outcome.exception() if state.outcome else None
    asked_for = [_seconds(response_of(cause)[1].get("retry-after", "")) for cause in causes(error)]
    return max(_BACK_OFF(state), *asked_for)


def _seconds(retry_after: str) -> float:
    """Return the wait that a `Retry-After` header asks for. It holds a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _sleep(seconds: float) -> None:
    if _until_exit.acquire(timeout=seconds):
        _until_exit.release()
        raise OSError("the store did not answer before the interpreter's exit")


async def _async_sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)  # the interpreter does not wait for the event loop as it exits
