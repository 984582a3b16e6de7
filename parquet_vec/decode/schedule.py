"""Divides spans among tasks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from parquet_vec.decode.workers import Workers
from parquet_vec.kernels.spans.scheduling import list_tasks, sort_spans
from parquet_vec.kernels.tables import Leaf, Span
from parquet_vec.kernels.tasks.state import Task

SMALLEST_TASK = 512 << 10
"""Work is measured in bytes that pass through the cache. Less than this is not worth another task."""
TABLE_TASK, STREAM_TASK = 8 << 20, 2 << 20
"""The usual work of a task. Its scratch is of that size, so a stream with small blocks takes the second."""
_LARGEST_TASK = 128 << 20
_WINDOW_TO_TASKS = 8  # a window's bytes, to the work of all the tasks that run at once
_LARGE_SPAN = 64 << 10


class Schedule(NamedTuple):
    """A table of `Task`s, and the spans in the order in which those take them."""

    tasks: np.ndarray
    spans: np.ndarray
    work: int
    stored: int
    scratch: int
    """The most bytes that a task reads, and about the most scratch that one needs besides."""
    codecs: int
    """A bit for each codec that a span has."""


def schedule(spans: np.ndarray, leaves: np.ndarray, work: int, usual: int, workers: Workers) -> Schedule:
    """Divide spans among tasks of the `usual` work. `work` is what `tally` has added up for them."""
    threads = workers.threads
    largest = _LARGEST_TASK
    if window := workers.settings.window_bytes:
        largest = max(window // (_WINDOW_TO_TASKS * threads), SMALLEST_TASK)
        usual = min(usual, largest)
    first_small = 0
    if 2 * work <= 3 * (SMALLEST_TASK if threads > 1 else usual):
        threads = 1
        usual = largest = 1 << 62
    elif len(leaves) > 1:
        spans, first_small = _large_leaves_first(spans, leaves)
    tasks = Task.empty(len(spans))
    count, stored, scratch, codecs = list_tasks(
        spans, leaves, first_small, SMALLEST_TASK, usual, largest, threads, tasks
    )
    return Schedule(tasks[:count], spans, work, stored, scratch, codecs)


def _large_leaves_first(spans: np.ndarray, leaves: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the spans in the best order for decoding, and the row of the first that is small.

    Leaves with large spans come one by one, the heaviest first: their pages are alike, which suits Snappy's
    lanes. Small spans stay in file order, so that one read brings in many.
    """
    work = leaves[:, Leaf.work].tolist()
    counts = leaves[:, Leaf.spans].tolist()
    large = [leaf for leaf, count in enumerate(counts) if work[leaf] >= _LARGE_SPAN * count > 0]
    if not large:
        return spans, 0
    ranks = [len(large)] * len(leaves)
    for rank, leaf in enumerate(sorted(large, key=work.__getitem__, reverse=True)):
        ranks[leaf] = rank
    ordered = Span.empty(len(spans))
    sort_spans(spans, np.array(ranks, np.int64), np.empty(len(large) + 2, np.int64), ordered)
    return ordered, sum(counts[leaf] for leaf in large)
