"""Makes requests to an fsspec filesystem, and finds out which version of an object each answer is of."""

from __future__ import annotations

import copy
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar

from parquet_vec.storage.remote.redaction import guarded, redact
from parquet_vec.storage.remote.retries import with_retries
from parquet_vec.system.platform import at_fork
from parquet_vec.system.threads import Crew

T = TypeVar("T")
Bytes = bytes | memoryview

CONCURRENT_REQUESTS = 32
"""Requests mostly wait, so their number does not depend on the `threads` option."""
CONCURRENT_SMALL_REQUESTS = 100
"""Small requests do little but wait, so more of them run at once. This is aiohttp's limit on connections."""

# These are filesystems' names for fields that change with an object's contents, the most reliable first.
# On GCS, the `etag` also changes with an object's metadata, while the `generation` does not.
_VERSION_FIELDS = (
    "generation", "ETag", "etag", "blob_id", "sha", "CRC", "mtime", "LastModified", "Last-Modified",
    "last_modified", "modificationTime", "modify", "created",
)  # fmt: skip
# The filesystems of these protocols share one connection, file position or cache file between their calls.
_SINGLE_THREADED = {"ftp", "sftp", "tar", "libarchive", "blockcache", "filecache", "simplecache"}
_one_at_a_time = threading.RLock()


def _renew_after_fork() -> None:
    global _one_at_a_time
    _one_at_a_time = threading.RLock()
    if asynchronous := sys.modules.get("fsspec.asyn"):
        asynchronous.reset_lock()  # an older fsspec keeps its event loop, whose thread is gone


at_fork(after_in_child=_renew_after_fork)


def one_at_a_time() -> AbstractContextManager[Any]:
    """Return the lock for the calls that a filesystem cannot serve together."""
    return _one_at_a_time


@cache
def _crew(process: int) -> Crew:
    """Return the threads that wait for responses. They do not survive a fork, so each process has its own."""
    return Crew(CONCURRENT_REQUESTS)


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


class Answer(NamedTuple):
    """The bytes that came for a range, and their version if the response states it."""

    data: Bytes
    version: Version | None


class Store:
    """Any fsspec filesystem, usable from any thread, after a fork and after pickling.

    Its requests block, so each one that is under way takes a thread.
    """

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
        """Return a path's details, which are no older than the read that asks for them."""

        def request(filesystem: Any) -> dict[str, Any]:
            filesystem.invalidate_cache(path)
            return filesystem.info(path)

        return self.call(path, request)

    def look_up_again(self, path: str) -> dict[str, Any]:
        """Return a file's details as they are now, even if the filesystem has cached its directory."""
        self.call(path, lambda filesystem: filesystem.invalidate_cache(filesystem._parent(path)))
        return self.look_up(path)

    def start_look_up(self, path: str, among: int) -> Callable[[], dict[str, Any]] | None:
        """Start a look-up that also requests a file's last bytes, and return the function that waits for it.

        Those bytes are the details' "tail", if they come. The more paths this one is `among`, the fewer
        bytes are requested. A store that has no such request returns None.
        """
        return None

    def is_bookkeeping(self, path: str) -> bool:
        """Return whether a listed file is one that this kind of store keeps beside the data."""
        return False

    def small_tree(self, root: str) -> dict[str, Any] | None:
        """Return each object's details below a directory, by path, or None if that takes many requests."""
        return None

    def start_get(
        self, path: str, start: int, stop: int, accept: Callable[[Answer], Bytes]
    ) -> Callable[[], Bytes]:
        """Start to request a range. Return a function that waits for it, and gives `accept(answer)`.

        Dropping that function cancels a request that has not begun.
        """
        return _crew(os.getpid()).start(lambda: accept(self.get(path, start, stop))).result

    def get(self, path: str, start: int, stop: int) -> Answer:
        """Request a range, and wait for it."""
        return self.call(path, lambda filesystem: self._get(filesystem, path, start, stop))

    def _get(self, filesystem: Any, path: str, start: int, stop: int) -> Answer:
        # The default `cat_file` opens a buffered file, which would read megabytes ahead.
        options = {"cache_type": "none"} if _inherits(filesystem, "cat_file") else {}
        return Answer(filesystem.cat_file(path, start=start, end=stop, **options), None)


def stated_range(content_range: str) -> tuple[int | None, int | None]:
    """Return the first offset and the object's size from a Content-Range header. Either may be unstated."""
    span, _, size = content_range.removeprefix("bytes").strip().partition("/")
    start = span.partition("-")[0]
    return int(start) if start.isdecimal() else None, int(size) if size.isdecimal() else None


def object_size(content_range: str | None, length: int | None, start: int, stop: int) -> int | None:
    """Return the whole object's size from a response's headers. Raise if they are of another range."""
    if content_range is None:
        if start == 0 and length == stop:
            return length
        raise OSError("the server ignores Range requests; download the file and read the copy")
    sent_start, size = stated_range(content_range)
    if sent_start != start:
        raise OSError(f"asked for the bytes from {start}, but the server sent {content_range}")
    return size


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
    is_listed = bool(_protocols(filesystem) & _SINGLE_THREADED)
    return is_listed or (hasattr(type(inner), "protocol") and _is_single_threaded(inner))
