"""The spans that a stream has yet to decode."""

from __future__ import annotations

from collections import deque

import numpy as np

from parquet_vec.kernels.tables import Span

_HUGE = 1 << 40  # counts from a file are cut down to this, so that their sums cannot overflow


def _running(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.minimum(counts, _HUGE).cumsum()])


class SpanQueue:
    """Each leaf's spans leave from the front, at the leaf's own pace."""

    def __init__(self, leaves: int) -> None:
        self._leaves = np.arange(leaves + 1)
        self._added: list[np.ndarray] = []
        self._bitmaps: deque[tuple[int, object]] = deque()
        """The last part of each lot, and what its selections point into. A list's spans outlast its rows."""
        self._start(Span.empty(0))

    def _start(self, spans: np.ndarray) -> None:
        self._spans, self._by_leaf = spans, spans[:, Span.leaf].argsort(kind="stable")
        bounds = spans[self._by_leaf, Span.leaf].searchsorted(self._leaves)
        self._next, self._stop = bounds[:-1], bounds[1:]
        self._rows = _running(spans[self._by_leaf, Span.wanted])
        self._entries = _running((spans[:, Span.entry_stop] - spans[:, Span.entry])[self._by_leaf])
        while self._bitmaps and self._bitmaps[0][0] < spans.item(0, Span.part):
            self._bitmaps.popleft()

    def extend(self, spans: np.ndarray, bitmaps: object) -> None:
        """Add spans at the back, and keep the bitmaps of their parts for as long as they may need them."""
        if len(spans):
            self._added.append(spans)
            self._bitmaps.append((spans.item(-1, Span.part), bitmaps))

    def pop(
        self, rows: np.ndarray, fewest_entries: np.ndarray | None, most_entries: np.ndarray | None
    ) -> np.ndarray:
        """For each leaf that lacks rows, the next spans with so many, within any bounds on their entries."""
        if self._added:
            self._start(np.concatenate([self._leave(self._stop), *self._added]))
            self._added = []
        stop = self._rows.searchsorted(self._rows[self._next] + rows)
        for bound, entries in ((np.maximum, fewest_entries), (np.minimum, most_entries)):
            if entries is not None:
                stop = bound(stop, self._entries.searchsorted(self._entries[self._next] + entries))
        return self._leave(np.where(rows > 0, np.minimum(stop, self._stop), self._next))

    def _leave(self, stop: np.ndarray) -> np.ndarray:
        """Take each leaf's spans up to a position, in the order in which they came."""
        counts = stop - self._next
        ends = counts.cumsum()
        places = np.arange(ends[-1]) + np.repeat(stop - ends, counts)
        self._next = stop
        return self._spans.take(np.sort(self._by_leaf[places]), axis=0)
