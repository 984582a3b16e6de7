"""Keeps credentials and signed query strings out of names and errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from parquet_vec.errors import ParquetError, printable
from parquet_vec.storage.remote.statuses import RANGE_NOT_SATISFIABLE, has_status
from parquet_vec.storage.versions import changed_error

T = TypeVar("T")

_AZURE_CONTAINER = r"(?:abfs|wasb)s?://[\w$-]+@"  # It stands where other URLs have a user, and is kept.
# The last form is a password with a slash in it, as opposed to a port and a path with an "@".
_USER = re.compile(rf"({_AZURE_CONTAINER})|(?<=://)(?:[^/\s]*|[^/\s:\[]*:(?!:|\d+/)\S*)@")
# Outside HTTP, a question mark is a wildcard unless parameters follow it.
_QUERY = re.compile(r"(https?://[^?\n]*)\?.*|\?[\w.%-]+=.*")
_SECRET_OPTION = re.compile("key|secret|token|pass|auth|credential|connection|cookie|header|param", re.I)
_SHORTEST_SECRET = 4  # blanking anything shorter would garble the message


def redact(text: str) -> str:
    """Return the text without the user, password and query string of any URL in it."""
    return _USER.sub(r"\1", _QUERY.sub(r"\1", text))


def guarded(call: Callable[[], T], name: str, options: Mapping[str, Any]) -> T:
    """Return `call()`. A failure is replaced by an error that holds no secret.

    The original error is not chained to the new one, since libraries quote whole requests.
    """
    try:
        return call()
    except ParquetError:
        raise
    except Exception as error:
        failure = _replacement(error, name, options)
    raise failure


def _replacement(error: BaseException, name: str, options: Mapping[str, Any]) -> Exception:
    """Return a built-in error of the same kind as a library's, whose message has no secret."""
    if has_status(error, RANGE_NOT_SATISFIABLE):  # every range that we ask for lay within the object
        return changed_error(name)
    if has_status(error, 404):
        return FileNotFoundError(printable(f"{name}: no such file (HTTP status 404)"))
    if isinstance(error, FileNotFoundError) and error.__cause__:
        error = error.__cause__  # fsspec calls every failed HTTP look-up a missing file
    kind: type[Exception] = PermissionError if has_status(error, 401, 403) else OSError
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return kind(printable(f"{name}: HTTP status {status}"))
    problem = redact(str(error))
    for secret in sorted(_secrets(options), key=len, reverse=True):
        problem = problem.replace(secret, "***")
    is_built_in = isinstance(error, OSError | ImportError | MemoryError) or type(error) in (
        TypeError,
        ValueError,
    )
    if is_built_in and kind is OSError:
        builtins = (base for base in type(error).__mro__ if base.__module__ == "builtins")
        kind = next(builtins)
    if kind is not type(error):
        problem = f"{type(error).__name__}: {problem}"
    return kind(printable(f"{name}: {'no such file' if kind is FileNotFoundError else problem}"))


def _secrets(value: Any, is_secret: bool = False) -> Iterator[str]:
    """Yield the strings, at any depth of the storage options, whose option names suggest a secret."""
    if isinstance(value, Mapping):
        for option, inner in value.items():
            yield from _secrets(inner, is_secret or bool(_SECRET_OPTION.search(str(option))))
    elif isinstance(value, tuple | list):
        for inner in value:
            yield from _secrets(inner, is_secret)
    elif is_secret and isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield value
