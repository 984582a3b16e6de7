"""Finds the HTTP status behind a failure, which each library reports in its own way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

RANGE_NOT_SATISFIABLE = 416


class StatusError(Exception):
    """A response's status is not that of a success."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and its chain of causes. fsspec and s3fs wrap the error that tells what happened."""
    while isinstance(error, Exception):
        yield error
        error = error.__cause__


def response_of(error: BaseException) -> tuple[int | None, Mapping[str, str]]:
    """Return the HTTP status and headers that an error carries, if it has any."""
    response: Any = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        details = response.get("ResponseMetadata", {})
        return details.get("HTTPStatusCode"), details.get("HTTPHeaders", {})
    carrier = error if response is None else response
    for name in ("status", "status_code", "code"):  # aiohttp's, httpx's and Azure's, and gcsfs's
        status = getattr(carrier, name, None)
        if isinstance(status, int) and 300 <= status < 600:
            return status, getattr(carrier, "headers", None) or {}
    return None, {}


def has_status(error: BaseException, *statuses: int) -> bool:
    """Return whether an error, or any of its causes, carries one of some statuses."""
    return any(response_of(cause)[0] in statuses for cause in causes(error))
