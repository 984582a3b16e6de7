"""The spans that a stream has yet to decode."""

from __future__ import annotations

import numpy as np

from parquet_vec.kernels.tables import Span

_HUGE = 1 << 40  # counts from a file are cut down to this, so that their sums cannot overflow


def _running(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.minimum(counts, _HUGE).cumsum()])


class SpanQueue:
    """Each leaf's spans leave from the front, at the leaf's own pace."""

    def __init__(self, leaves: int) -> None:
        self._leaves = np.arange(leaves + 1)
        self._start(Span.empty(0))

    def _start(self, spans: np.ndarray) -> None:
        self._spans, self._by_leaf = spans, spans[:, Span.leaf].argsort(kind="stable")
        bounds = spans[self._by_leaf, Span.leaf].searchsorted(self._leaves)
        self._next, self._stop = bounds[:-1], bounds[1:]
        self._rows = _running(spans[self._by_leaf, Span.wanted])
        self._entries = _running((spans[:, Span.entry_stop] - spans[:, Span.entry])[self._by_leaf])

    def extend(self, spans: np.ndarray) -> None:
        """Add spans at the back."""
        left = self._leave(self._stop)
        self._start(np.concatenate([left, spans]) if len(left) else spans)

    def pop(self, rows: np.ndarray, most_entries: np.ndarray | None = None) -> np.ndarray:
        """For each leaf, the next spans with so many wanted rows, unless they reach the `most_entries`."""
        stop = self._rows.searchsorted(self._rows[self._next] + rows)
        if most_entries is not None:
            stop = np.minimum(stop, self._entries.searchsorted(self._entries[self._next] + most_entries))
        return self._leave(np.where(rows > 0, np.minimum(stop, self._stop), self._next))

    def _leave(self, stop: np.ndarray) -> np.ndarray:
        """Take each leaf's spans up to a position, in the order in which they came."""
        counts = stop - self._next
        ends = counts.cumsum()
        places = np.arange(ends[-1]) + np.repeat(stop - ends, counts)
        self._next = stop
        return self._spans.take(np.sort(self._by_leaf[places]), axis=0)
