"""The spans that a stream has yet to decode."""

from __future__ import annotations

from collections import deque

import numpy as np

from parquet_vec.kernels.schedule import Cursor, pop_spans
from parquet_vec.kernels.tables import Span


class SpanQueue:
    """Each leaf's spans leave from the front, at the leaf's own pace."""

    def __init__(self, leaves: int) -> None:
        self._leaves = np.arange(leaves + 1)
        self._added: list[np.ndarray] = []
        self._bitmaps: deque[tuple[int, object]] = deque()
        """The last part of each lot, and what its selections point into. A list's spans outlast its rows."""
        self._spans, self._cursors = Span.empty(0), Cursor.zeros(leaves)
        self._by_leaf, self._is_waiting = np.empty(0, np.int64), np.empty(0, np.bool_)

    def _start(self, spans: np.ndarray) -> None:
        self._spans, self._by_leaf = spans, spans[:, Span.leaf].argsort(kind="stable")
        bounds = spans[self._by_leaf, Span.leaf].searchsorted(self._leaves)
        self._cursors[:, Cursor.next], self._cursors[:, Cursor.stop] = bounds[:-1], bounds[1:]
        self._is_waiting = np.ones(len(spans), np.bool_)
        while self._bitmaps and self._bitmaps[0][0] < spans.item(0, Span.part):
            self._bitmaps.popleft()

    def extend(self, spans: np.ndarray, bitmaps: object) -> None:
        """Add spans at the back, and keep the bitmaps of their parts for as long as they may need them."""
        if len(spans):
            self._added.append(spans)
            self._bitmaps.append((spans.item(-1, Span.part), bitmaps))

    def pop(
        self, leaves: np.ndarray, failed: bytearray, rows: int, doubles: bool, step_entries: int
    ) -> np.ndarray:
        """The spans that `pop_spans` chooses, in the order in which they came."""
        if self._added:
            self._start(np.concatenate([self._spans[self._is_waiting], *self._added]))
            self._added = []
        popped = np.empty_like(self._by_leaf)
        count = pop_spans(
            self._spans, self._by_leaf, self._cursors, leaves, failed, rows, doubles, step_entries, popped
        )
        if not count:
            return self._spans[:0]
        (popped := popped[:count]).sort()
        self._is_waiting[popped] = False
        return self._spans.take(popped, axis=0)
