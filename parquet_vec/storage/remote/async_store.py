"""Sends Range requests on the event loop of an asynchronous filesystem.

fsspec's `cat_file` drops a response's headers, which tell its range and its version. It also takes a thread
for each request that waits, while here a hundred wait on one.
"""

from __future__ import annotations

import asyncio
import weakref
from _thread import allocate_lock
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

from parquet_vec.extras import is_instance
from parquet_vec.storage.remote.bodies import plain_length, receive
from parquet_vec.storage.remote.redaction import guarded
from parquet_vec.storage.remote.retries import with_async_retries
from parquet_vec.storage.remote.statuses import RANGE_NOT_SATISFIABLE, has_status
from parquet_vec.storage.remote.stores import (
    CONCURRENT_REQUESTS,
    CONCURRENT_SMALL_REQUESTS,
    Answer,
    Bytes,
    Store,
    Version,
    object_size,
    stated_range,
)
from parquet_vec.storage.source import REMOTE_TAIL_BYTES

T = TypeVar("T")

_TAILS_OF_A_LIST = 32 << 20
"""The most that the look-ups of one list bring in all, since a read may not need all of its files."""
_SHORTEST_TAIL = 4 << 10
"""A shorter tail would hold few footers, so the look-ups of a very long list ask for just one byte."""


class Response(NamedTuple):
    """A successful response, whose body has not been read."""

    headers: Mapping[str, str]
    """The headers, whose names may be given in upper or lower case."""
    read: Callable[[], Awaitable[Bytes]]
    close: Callable[[], object]

    @classmethod
    def of(cls, response: Any) -> Response:
        """Wrap an aiohttp response."""
        return cls(response.headers, partial(receive, response), response.release)


class AsyncStore(Store):
    """A store whose requests are coroutines. A subclass sends them."""

    async def _send(self, filesystem: Any, path: str, byte_range: str) -> Response:
        """Send a GET request with this Range header. Raise if it does not succeed."""
        raise NotImplementedError

    async def _details(self, filesystem: Any, path: str) -> dict[str, Any]:
        """Return a path's details as the filesystem itself finds them."""
        raise NotImplementedError

    def look_up(self, path: str) -> dict[str, Any]:
        return self._start(path, 0, partial(self._details, self.filesystem, path))()

    def start_look_up(self, path: str, among: int) -> Callable[[], dict[str, Any]]:
        share = _TAILS_OF_A_LIST // among
        tail_bytes = min(share, REMOTE_TAIL_BYTES) if share >= _SHORTEST_TAIL else 1
        return self._start(path, 0, partial(self._look_up_by_tail, self.filesystem, path, tail_bytes))

    def start_get(
        self, path: str, start: int, stop: int, accept: Callable[[Answer], Bytes]
    ) -> Callable[[], Bytes]:
        wait = self._start_range(path, start, stop)
        # `accept` may itself wait for a request, so it runs on the thread that first wants the bytes.
        return cache(lambda: accept(wait()))

    def get(self, path: str, start: int, stop: int) -> Answer:
        return self._start_range(path, start, stop)()

    def _start_range(self, path: str, start: int, stop: int) -> Callable[[], Answer]:
        return self._start(path, stop - start, partial(self._get_range, self.filesystem, path, start, stop))

    def _start(self, path: str, size: int, request: Callable[[], Awaitable[T]]) -> Callable[[], T]:
        """Start a request for `size` bytes, and return the function that waits for its result."""
        filesystem = self.filesystem
        if filesystem.loop is None:
            raise ValueError("the filesystem must not have been made with asynchronous=True")
        job = _LoopJob(filesystem.loop, request, is_large=size > REMOTE_TAIL_BYTES)
        return partial(guarded, job.result, self.name_of(path), filesystem.storage_options)

    async def _get_range(self, filesystem: Any, path: str, start: int, stop: int) -> Answer:
        response = await self._send(filesystem, path, f"bytes={start}-{stop - 1}")
        try:
            size = object_size(
                response.headers.get("Content-Range"), plain_length(response.headers), start, stop
            )
            return Answer(await response.read(), Version.of(size, response.headers))
        finally:
            response.close()

    async def _look_up_by_tail(self, filesystem: Any, path: str, tail_bytes: int) -> dict[str, Any]:
        """Return a file's details from a request for its last bytes, which needs no size."""
        try:
            response = await self._send(filesystem, path, f"bytes=-{tail_bytes}")
        except Exception as error:
            if not _may_refuse_suffixes(error):
                raise
            return await self._details(filesystem, path)
        try:
            details = await _details_from(response, tail_bytes)
        finally:
            response.close()
        return details or await self._details(filesystem, path)


def _may_refuse_suffixes(error: Exception) -> bool:
    """Return whether a request for a file's last bytes may have failed only because of its kind of range.

    An empty object has no such range. A simple server that cannot parse one answers 500, or hangs up.
    """
    has_hung_up = is_instance(error, "aiohttp", "ServerDisconnectedError")
    return has_hung_up or has_status(error, 400, RANGE_NOT_SATISFIABLE, 500, 501)


async def _details_from(response: Response, tail_bytes: int) -> dict[str, Any] | None:
    """Return a file's details from the response to a request for its tail, or None if it states no size.

    Some servers, such as Azure's, answer with the whole file. The body is read only if it is the tail.
    """
    content_range = response.headers.get("Content-Range")
    length = plain_length(response.headers)
    start, size = (0, length) if content_range is None else stated_range(content_range)
    if size is None:
        return None
    details = {"type": "file", "size": size, **Version.of(size, response.headers).marks}
    if start == max(size - tail_bytes, 0) and length == size - start:
        tail = await response.read()
        if tail_bytes >= _SHORTEST_TAIL and len(tail) == size - start:
            details["tail"] = tail
    return details


class _Turns:
    """Limits how many requests are under way on one event loop. The others wait in order."""

    def __init__(self) -> None:
        self.any = asyncio.Semaphore(CONCURRENT_SMALL_REQUESTS)
        self.large = asyncio.Semaphore(CONCURRENT_REQUESTS)
        self.tasks: set[asyncio.Task[None]] = set()  # the loop itself holds its tasks only weakly


@cache
def _turns_of(loop: asyncio.AbstractEventLoop) -> _Turns:
    return _Turns()


class _LoopJob(Generic[T]):
    """A request for an event loop to make. Dropping the job cancels a request that has not begun.

    Unlike a `Future`, it waits on a lock that is written in C, which Ctrl-C cannot leave held.
    """

    value: T
    error: BaseException | None = None

    def __init__(
        self, loop: asyncio.AbstractEventLoop, request: Callable[[], Awaitable[T]], is_large: bool
    ) -> None:
        self.request = request
        self.unfinished = allocate_lock()
        self.unfinished.acquire()
        loop.call_soon_threadsafe(_begin, loop, weakref.ref(self), is_large)

    def result(self) -> T:
        """Wait for the request's value, or raise its error."""
        with self.unfinished:
            if self.error is not None:
                raise self.error
            return self.value


def _begin(loop: asyncio.AbstractEventLoop, reference: weakref.ref[_LoopJob[Any]], is_large: bool) -> None:
    turns = _turns_of(loop)
    task = loop.create_task(_run(reference, turns, is_large))
    turns.tasks.add(task)
    task.add_done_callback(turns.tasks.discard)


async def _run(reference: weakref.ref[_LoopJob[Any]], turns: _Turns, is_large: bool) -> None:
    async with turns.large if is_large else nullcontext(), turns.any:
        job = reference()
        if job is None:
            return
        try:
            job.value = await with_async_retries(job.request)
        except BaseException as error:
            job.error = error
        finally:
            job.unfinished.release()
