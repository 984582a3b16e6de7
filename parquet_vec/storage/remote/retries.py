"""Asks a store again when it is busy, stalls or drops a connection.

Every request goes through this one policy. s3fs retries a response's body only in `cat_file`, which drops the
ETag, and fsspec's HTTP filesystem retries nothing.
"""

from __future__ import annotations

import atexit
import time
from _thread import allocate_lock
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

import tenacity

from parquet_vec.extras import is_instance

T = TypeVar("T")

ATTEMPTS = 7
PATIENCE_SECONDS = 120
"""No attempt begins later than this after the first."""
_BACK_OFF = tenacity.wait_exponential(multiplier=0.1) + tenacity.wait_random_exponential(multiplier=0.1)
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_ERRORS = {
    "builtins": ("ConnectionError", "TimeoutError"),
    "aiohttp": ("ClientConnectionError", "ClientPayloadError"),
    "botocore.exceptions": ("HTTPClientError", "IncompleteReadError"),
}
_LASTING_ERRORS = {"ssl": ("SSLCertVerificationError",), "aiohttp": ("ServerFingerprintMismatch",)}

# The interpreter waits for our threads as it exits. Releasing this lock wakes those that wait to retry.
_until_exit = allocate_lock()
_until_exit.acquire()
atexit.register(_until_exit.release)


def with_retries(request: Callable[[], T]) -> T:
    """Return `request()`, which must be safe to repeat. The last failure is raised unchanged."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=_wait,
        stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_before_delay(PATIENCE_SECONDS),
        sleep=_sleep,
        reraise=True,
    )(request)


def _may_pass(error: BaseException) -> bool:
    """Return whether a failure may be temporary, so that the request is worth repeating."""
    for cause in _causes(error):
        if (status := _response(cause)[0]) is not None:
            return status in _PASSING_STATUSES
        if _is_one_of(cause, _PASSING_ERRORS):
            return not _is_one_of(cause, _LASTING_ERRORS)
    return False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and its chain of causes. fsspec and s3fs wrap the error that tells what happened."""
    while isinstance(error, Exception):
        yield error
        error = error.__cause__


def _is_one_of(error: BaseException, kinds: Mapping[str, tuple[str, ...]]) -> bool:
    return any(is_instance(error, module, name) for module, names in kinds.items() for name in names)


def _response(error: BaseException) -> tuple[int | None, Mapping[str, str]]:
    """Return the HTTP status and headers that an error of botocore or aiohttp carries, if it has any."""
    if isinstance(response := getattr(error, "response", None), dict):
        details = response.get("ResponseMetadata", {})
        return details.get("HTTPStatusCode"), details.get("HTTPHeaders", {})
    status = getattr(error, "status", None)
    return status if isinstance(status, int) else None, getattr(error, "headers", None) or {}


def _wait(state: tenacity.RetryCallState) -> float:
    """Return the seconds to wait: our own back-off, or longer if the server asks for that."""
    causes = _causes(state.outcome.exception() if state.outcome else None)
    asked_for = [_seconds(_response(cause)[1].get("retry-after", "")) for cause in causes]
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
