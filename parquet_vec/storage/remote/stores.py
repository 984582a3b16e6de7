"""Makes requests to an fsspec filesystem, and finds out which version of an object each answer is of."""

from __future__ import annotations

import copy
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from parquet_vec.storage.remote.redaction import guarded, redact
from parquet_vec.storage.remote.retries import with_retries
from parquet_vec.system.platform import at_fork

T = TypeVar("T")

# These are filesystems' names for fields that change with an object's contents, the most reliable first.
_VERSION_FIELDS = (
    "ETag", "etag", "generation", "blob_id", "sha", "CRC", "mtime", "LastModified", "Last-Modified",
    "last_modified", "modificationTime", "modify", "created",
)  # fmt: skip
# The filesystems of these protocols share one connection, file position or cache file between their calls.
_SINGLE_THREADED = {"ftp", "sftp", "tar", "libarchive", "blockcache", "filecache", "simplecache"}
_STALL_SECONDS = 15  # as in s3fs
_one_at_a_time = threading.RLock()


def _renew_after_fork() -> None:
    global _one_at_a_time
    _one_at_a_time = threading.RLock()
    if asynchronous := sys.modules.get("fsspec.asyn"):
        asynchronous.reset_lock()  # an older fsspec keeps its event loop, whose thread is gone


at_fork(after_in_child=_renew_after_fork)


class Version(NamedTuple):
    """What a listing, a look-up or a response says about an object's contents."""

    size: int | None
    marks: dict[str, str]
    """The values of those `_VERSION_FIELDS` that the store has given."""

    @classmethod
    def of(cls, size: int | None, details: Mapping[str, Any]) -> Version:
        """Return the version described by a size, and by fsspec's details or a response's headers."""
        return cls(size, {name: _mark(details[name]) for name in _VERSION_FIELDS if details.get(name)})

    def contradicts(self, other: Version) -> bool:
        """Return whether two versions differ in size, or in the most reliable mark that both have."""
        if other.size is not None and other.size != self.size:
            return True
        for name, mark in other.marks.items():
            if name in self.marks:
                return mark != self.marks[name]
        return False

    def learn(self, other: Version) -> None:
        """Add the marks that only `other` has. A server may send an ETag with bytes, but not in a look-up."""
        for name, mark in other.marks.items():
            self.marks.setdefault(name, mark)


def _mark(value: Any) -> str:
    """Return a field's value in one spelling, since listings and look-ups spell it differently."""
    return str(value.timestamp() if isinstance(value, datetime) else value).removeprefix("W/").strip('"')


class Store:
    """Any fsspec filesystem, usable from any thread, after a fork and after pickling."""

    has_directories = True

    def __init__(self, filesystem: Any) -> None:
        # A child keeps its parent's filesystem: finalising it would close the parent's connections.
        self._filesystems = {os.getpid(): filesystem}
        self._is_single_threaded = _is_single_threaded(filesystem)
        # The default `find` walks, and takes a directory that it cannot list for an empty one.
        self.lists_trees = not _inherits(filesystem, "find") and "fs" not in vars(filesystem)

    @property
    def filesystem(self) -> Any:
        """This process's instance; connections and event loops do not survive a fork."""
        process = os.getpid()
        if process not in self._filesystems:
            self._filesystems.setdefault(process, copy.deepcopy(next(iter(self._filesystems.values()))))
        return self._filesystems[process]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.filesystem,)

    def name_of(self, path: str) -> str:
        """Return the name that error messages use for a path. It has no credentials."""
        return redact(self.filesystem.unstrip_protocol(path))

    def call(self, path: str, request: Callable[[Any], T]) -> T:
        """Return `request(filesystem)`, repeated if the store falters. An error names no credential."""
        filesystem = self.filesystem

        def attempt() -> T:
            with _one_at_a_time if self._is_single_threaded else nullcontext():
                return request(filesystem)

        return guarded(lambda: with_retries(attempt), self.name_of(path), filesystem.storage_options)

    def look_up(self, path: str) -> dict[str, Any]:
        """Return a path's details as they are now, whatever the filesystem has cached."""

        def request(filesystem: Any) -> dict[str, Any]:
            filesystem.invalidate_cache(path)
            filesystem.invalidate_cache(filesystem._parent(path))
            return filesystem.info(path)

        return self.call(path, request)

    def small_tree(self, root: str) -> dict[str, Any] | None:
        """Return the details of each object below a directory by its path, or None if that takes many
        requests.
        """
        return None

    def get(self, path: str, start: int, stop: int) -> tuple[bytes, Version | None]:
        """Request a range. Return the bytes that came, and their version if the response states it."""
        return self.call(path, lambda filesystem: self._get(filesystem, path, start, stop))

    def _get(self, filesystem: Any, path: str, start: int, stop: int) -> tuple[bytes, Version | None]:
        # The default `cat_file` opens a buffered file, which would read megabytes ahead.
        options = {"cache_type": "none"} if _inherits(filesystem, "cat_file") else {}
        return filesystem.cat_file(path, start=start, end=stop, **options), None


class _RangeStore(Store):
    """A store to which we send Range requests ourselves.

    fsspec's `cat_file` drops the response's headers, which tell its range and its version.
    """

    def _get(self, filesystem: Any, path: str, start: int, stop: int) -> tuple[bytes, Version | None]:
        from fsspec.asyn import sync

        return sync(filesystem.loop, self._request, filesystem, path, start, stop)

    async def _request(self, filesystem: Any, path: str, start: int, stop: int) -> tuple[bytes, Version]:
        raise NotImplementedError


class _HttpStore(_RangeStore):
    has_directories = False

    def look_up(self, path: str) -> dict[str, Any]:
        from fsspec.asyn import sync

        def request(filesystem: Any) -> dict[str, Any]:
            # The blocking `info` would take the time-out for its own.
            return sync(filesystem.loop, partial(filesystem._info, path, **_stall_limit(filesystem)))

        return self.call(path, request)

    async def _request(self, filesystem: Any, path: str, start: int, stop: int) -> tuple[bytes, Version]:
        options = {**filesystem.kwargs, **_stall_limit(filesystem)}
        wanted = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        options["headers"] = {**options.get("headers", {}), **wanted}
        session = await filesystem.set_session()
        async with session.get(filesystem.encode_url(path), **options) as response:
            response.raise_for_status()
            size = _object_size(response.headers.get("Content-Range"), response.content_length, start, stop)
            return await response.read(), Version.of(size, response.headers)


def _stall_limit(filesystem: Any) -> dict[str, Any]:
    """Return the options that make a request to a silent server time out, unless the user has set some.

    aiohttp's default is only a limit of five minutes on the whole request.
    """
    from aiohttp import ClientTimeout
    from fsspec.implementations.http import get_client

    has_timeout = "timeout" in {**filesystem.kwargs, **filesystem.client_kwargs}
    has_own_client = filesystem.get_client is not get_client
    if has_timeout or has_own_client:
        return {}
    return {"timeout": ClientTimeout(total=300, sock_connect=_STALL_SECONDS, sock_read=_STALL_SECONDS)}


class _S3Store(_RangeStore):
    def small_tree(self, root: str) -> dict[str, Any] | None:
        bucket, _, prefix = root.lstrip("/").partition("/")
        if self.filesystem.version_aware or not bucket:
            return None
        options = {"Bucket": bucket, "Prefix": prefix, **self.filesystem.req_kw}
        page = self.call(root, lambda filesystem: filesystem.call_s3("list_objects_v2", **options))
        objects = {f"{bucket}/{each['Key']}": each for each in page.get("Contents", ())}
        found = {path: {**each, "size": each["Size"], "type": "file"} for path, each in objects.items()}
        return None if page["IsTruncated"] else found

    async def _request(self, filesystem: Any, path: str, start: int, stop: int) -> tuple[bytes, Version]:
        bucket, key, version_id = filesystem.split_path(path)
        options = {**filesystem.req_kw, **({"VersionId": version_id} if version_id else {})}
        response = await filesystem._call_s3(
            "get_object", Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}", **options
        )
        try:
            size = _object_size(response.get("ContentRange"), response.get("ContentLength"), start, stop)
            return await response["Body"].read(), Version.of(size, {"ETag": response.get("ETag")})
        finally:
            response["Body"].close()


def _object_size(content_range: str | None, length: int | None, start: int, stop: int) -> int | None:
    """Return the whole object's size from a response's headers. Raise if they are of another range."""
    if content_range is None:
        if start == 0 and length == stop:
            return length
        raise OSError("the server ignores Range requests; download the file and read the copy")
    span, _, size = content_range.removeprefix("bytes").strip().partition("/")
    if not span.startswith(f"{start}-"):
        raise OSError(f"asked for the bytes from {start}, but the server sent {span}")
    return int(size) if size.isdecimal() else None


def _inherits(filesystem: Any, method: str) -> bool:
    """Return whether a filesystem uses fsspec's default for a method."""
    function = getattr(type(filesystem), f"_{method}" if filesystem.async_impl else method, None)
    return getattr(function, "__module__", None) in ("fsspec.spec", "fsspec.asyn")


def _protocols(filesystem: Any) -> set[str]:
    protocol = filesystem.protocol
    return {protocol} if isinstance(protocol, str) else set(protocol)


def _is_single_threaded(filesystem: Any) -> bool:
    """Return whether a filesystem, or any that it wraps, can serve only one request at a time."""
    inner = vars(filesystem).get("fs")
    is_own = bool(_protocols(filesystem) & _SINGLE_THREADED)
    return is_own or (hasattr(type(inner), "protocol") and _is_single_threaded(inner))


def store_for(filesystem: Any) -> Store:
    """Return the store that suits a filesystem."""
    library = type(filesystem).__module__  # a subclass elsewhere may change how bytes are read
    if library == "fsspec.implementations.http":
        return _HttpStore(filesystem)
    return _S3Store(filesystem) if library == "s3fs.core" else Store(filesystem)
