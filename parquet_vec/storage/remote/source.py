"""Reads byte ranges from a remote store.

Ranges that lie close together share a request, and requests run concurrently. Every byte that a reader gives
is of one version of the object. The version is checked in each response that states it, as by an ETag.
Otherwise the object is looked up again after the read, or, if the store tells only sizes, its last bytes are
fetched again and compared.
"""

from __future__ import annotations

import os
import threading
import weakref
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

from parquet_vec.errors import printable
from parquet_vec.stats import ReadStats
from parquet_vec.storage.remote.stores import Answer, Bytes, Store, Version
from parquet_vec.storage.source import Reader, Source, copy_bytes
from parquet_vec.storage.versions import changed_error, digest

MAX_GAP_BYTES = 32 << 10
"""Ranges this close are fetched as one, since the bytes between them cost less than a request."""
MAX_REQUEST_BYTES = 8 << 20
"""Longer ranges are split, since one connection is slower than several."""
_MAX_TAIL_BYTES = 1 << 20
_COMPARED_BYTES = 64 << 10
_START = itemgetter(0)


def plan_requests(ranges: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) requests that cover some ranges, joining near ones and splitting long ones."""
    joined: list[list[int]] = []
    for start, stop in sorted((start, stop) for start, stop in ranges if start < stop):
        if joined and start - joined[-1][1] <= MAX_GAP_BYTES:
            joined[-1][1] = max(joined[-1][1], stop)
        else:
            joined.append([start, stop])
    for start, stop in joined:
        size = stop - start
        count = (size + MAX_REQUEST_BYTES - 1) // MAX_REQUEST_BYTES
        yield from pairwise(start + size * number // count for number in range(count + 1))


class RemoteSource(Source):
    """An object in a store. Its version is the one described by `details`, from a listing or a look-up."""

    is_remote = True
    _shared: weakref.ref[_RemoteReader] | None = None
    _end: tuple[int, int] | None = None
    """The offset and digest of the object's last bytes, as first read, if the store states no version."""

    def __init__(self, store: Store, path: str, details: Mapping[str, Any], tail: Bytes = b"") -> None:
        self.name = store.name_of(path)
        self._store = store
        self._path = path
        if details.get("size") is None:
            details = store.look_up(path)
        if details.get("size") is None:
            raise OSError(printable(f"{self.name}: the server does not tell the file's size"))
        self.size = int(details["size"])
        self._version = Version.of(self.size, details)
        self._early_tail = tail
        """The last bytes, if they came with the look-up. The first reader takes them."""
        self._note_end(tail)

    def open(self) -> Reader:
        reader = self._shared() if self._shared else None
        if reader is None:
            reader = _RemoteReader(self, self._early_tail)
            self._early_tail = b""
            self._shared = weakref.ref(reader)
        return reader

    def beside(self, rename: Callable[[str], str]) -> Source:
        path = self._path
        if path.startswith(("http://", "https://")):
            path = path.partition("?")[0]  # a query, such as a signature, is for this file alone
        directory, slash, name = path.rpartition("/")
        return RemoteSource(self._store, directory + slash + rename(name), {})

    def _verify(self, start: int, stop: int, answer: Answer) -> bool:
        """Raise unless an answer has a range's bytes. Return whether it also proves their version."""
        data, version = answer
        if version is not None:
            self._expect(version)
        if len(data) != stop - start:
            self._look_up_again()
            problem = f"asked for {stop - start:,} bytes at offset {start:,}, but got {len(data):,}"
            raise OSError(printable(f"{self.name}: {problem}"))
        if stop == self.size:
            self._note_end(data)
        return version is not None and bool(version.marks)

    def _note_end(self, tail: Bytes) -> None:
        if tail and self._end is None and not self._version.marks:
            end = tail[-_COMPARED_BYTES:]
            self._end = self.size - len(end), digest(end)

    def _check_version(self) -> None:
        """Ask the store whether the object has changed, and raise if it has."""
        if self._end is None:
            self._look_up_again()
            return
        start, expected = self._end
        answer = self._store.get(self._path, start, self.size)
        self._verify(start, self.size, answer)
        if digest(answer.data) != expected:
            raise changed_error(self.name)

    def _look_up_again(self) -> None:
        details = self._store.look_up_again(self._path)
        self._expect(Version.of(details.get("size"), details))

    def _expect(self, version: Version) -> None:
        """Raise if a version that the store has stated differs from the one that is being read."""
        if not self._version.contradicts(version):
            self._version.learn(version)
        if self._version.contradicts(version):  # another thread may have learnt first
            raise changed_error(self.name)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": None, "_early_tail": b""}

    def __repr__(self) -> str:
        return f"RemoteSource({self.name!r})"


class _Piece:
    """The bytes of one request, which may be on their way.

    Dropping it cancels a request that has not begun.
    """

    def __init__(self, start: int, stop: int, wait: Callable[[], Bytes]) -> None:
        self.start = start
        self.stop = stop
        self.wait = wait


class _PieceIndex:
    """Finds pieces by offset, without keeping them alive."""

    def __init__(self) -> None:
        self._entries: list[tuple[int, weakref.ref[_Piece]]] = []
        self._sweep_at = 0
        self._lock = threading.Lock()

    def add(self, pieces: list[_Piece]) -> None:
        with self._lock:
            if len(self._entries) >= self._sweep_at:
                self._entries = [entry for entry in self._entries if entry[1]() is not None]
                self._sweep_at = 2 * len(self._entries)
            for piece in pieces:
                insort(self._entries, (piece.start, weakref.ref(piece)), key=_START)

    def find(self, offset: int) -> _Piece | None:
        with self._lock:
            for position in reversed(range(bisect_right(self._entries, offset, key=_START))):
                start, reference = self._entries[position]
                if offset - start >= MAX_REQUEST_BYTES:
                    break
                if (piece := reference()) is not None and offset < piece.stop:
                    return piece
        return None


class _RemoteReader(Reader):
    """An open remote object.

    It keeps the file's tail once that is read, because the request for the footer also brings the indexes
    before it, and the whole of a small file.
    """

    def __init__(self, source: RemoteSource, tail: Bytes) -> None:
        self._source = source
        self._tail = (source.size - len(tail), tail)
        self._uncounted_bytes = len(tail)  # a look-up has no statistics to add its tail to
        self._indexes: dict[int, _PieceIndex] = {}
        # Each response that states no version makes `_latest` a new token. A check of the version copies
        # it to `_checked`, so the two differ while any response is still unchecked.
        self._latest = self._checked = object()

    @property
    def _index(self) -> _PieceIndex:
        """The pieces of this process. A request that was made before a fork never finishes in the child."""
        process = os.getpid()
        return self._indexes.get(process) or self._indexes.setdefault(process, _PieceIndex())

    def prefetch(self, ranges: Sequence[tuple[int, int]], stats: ReadStats) -> object:
        held = []
        missing = []
        for start, stop in ranges:
            while start < stop and (piece := self._index.find(start)):
                held.append(piece)
                start = piece.stop
            missing.append((start, min(stop, self._tail[0])))
        pieces = self._request(missing, stats)
        self._index.add(pieces)
        return held + pieces

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        if self._uncounted_bytes:
            self.count(self._uncounted_bytes, stats)
            self._uncounted_bytes = 0
        data = b"".join(self._parts(offset, offset + size, stats))
        if offset + size == self._source.size and len(self._tail[1]) < size <= _MAX_TAIL_BYTES:
            self._tail = (offset, data)
        return data

    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        for part in self._parts(offset, offset + len(target), stats):
            copy_bytes(target[: len(part)], part)
            target = target[len(part) :]

    def check_unchanged(self) -> None:
        latest = self._latest
        if latest is not self._checked:
            self._source._check_version()
            self._checked = latest

    def _parts(self, start: int, stop: int, stats: ReadStats) -> Iterator[memoryview]:
        """Yield the bytes from `start` to `stop`, from prefetched pieces, requests and the kept tail."""
        if not 0 <= start <= stop <= self._source.size:
            raise changed_error(self._source.name)
        tail_start, tail = self._tail
        before_tail = min(stop, tail_start)
        while start < before_tail:
            found = self._index.find(start)
            pieces = [found] if found else self._request([(start, before_tail)], stats)
            for piece in pieces:
                yield memoryview(piece.wait())[start - piece.start : before_tail - piece.start]
                start = min(piece.stop, before_tail)
        if start < stop:
            yield memoryview(tail)[start - tail_start : stop - tail_start]

    def _request(self, ranges: Sequence[tuple[int, int]], stats: ReadStats) -> list[_Piece]:
        source = self._source
        pieces = []
        for start, stop in plan_requests(ranges):
            wait = source._store.start_get(source._path, start, stop, partial(self._accept, start, stop))
            pieces.append(_Piece(start, stop, wait))
            self.count(stop - start, stats)
        return pieces

    def _accept(self, start: int, stop: int, answer: Answer) -> Bytes:
        had_end = self._source._end is not None
        is_vouched_for = self._source._verify(start, stop, answer)
        sets_the_version = not had_end and self._source._end is not None
        if not (is_vouched_for or sets_the_version):
            self._latest = object()
        if stop == self._source.size:
            # Checking on the request's own thread lets the look-ups for many files' footers overlap.
            self.check_unchanged()
        return answer.data
