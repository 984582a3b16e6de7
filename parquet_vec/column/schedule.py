"""Divides spans among tasks, and keeps the tasks of one leaf in order where that matters."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers
from parquet_vec.column.parts import File
from parquet_vec.column.spans import locate
from parquet_vec.column.task import Task, Turns
from parquet_vec.column.workers import Workers
from parquet_vec.encodings.workspace import Settings, Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.format.enums import Codec
from parquet_vec.kernels.snappy_lanes import LANES
from parquet_vec.kernels.spans import end_of_task
from parquet_vec.kernels.tables import Leaf, Span

SMALLEST_TASK = 512 << 10
"""Work is measured in bytes that pass through the cache. Less than this is not worth another task."""
TABLE_TASK, STREAM_TASK = 8 << 20, 2 << 20
"""The usual work of a task. Its scratch is of that size, which would show in the memory of a stream."""
_LARGEST_TASK = 128 << 20
_LARGE_SPAN = 64 << 10
_SECONDS_BETWEEN_CHECKS = 0.01
NO_TURNS = Turns(nullcontext(), nullcontext())


class _Turn:
    """A step that a task takes after the task before it. Tasks start in order, so that one is under way."""

    def __init__(self, earlier: Any, settings: Settings) -> None:
        self._earlier, self._settings = earlier and earlier._is_over, settings
        self._is_over = threading.Lock()
        self._is_over.acquire()

    def __enter__(self) -> None:
        while self._earlier and not self._earlier.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
            self._settings.stop_if_asked()

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._is_over.release()


def run_tasks(
    spans: np.ndarray, work: int, usual: int, files: Sequence[File], leaves: LeafBuffers, workers: Workers
) -> None:
    """Decode spans, which `tally` has added up, into leaves that have room for them."""

    def run(own: np.ndarray, turns: Turns, workspace: Workspace) -> None:
        try:
            Task(own, files, leaves, workspace).run(turns)
        except LimitExceededError as error:  # memory is asked for on behalf of all the task's pages
            largest = own[own[:, Span.work].argmax()]
            raise locate(error, largest, largest.item(Span.page), files, leaves) from None

    threads = workers.threads
    if 2 * work <= 3 * _enough(work, usual, threads):
        return run(spans, NO_TURNS, workers.workspace)
    tasks, turns = [], NO_TURNS
    for own, follows in _divide(spans, leaves.table, work, usual, threads):
        if threads > 1:
            turns = Turns(*[_Turn(earlier if follows else None, workers.settings) for earlier in turns])
        tasks.append(partial(run, own, turns))
    workers.run(tasks)


def _enough(work_left: int, usual: int, threads: int) -> int:
    """The work of the next task. The last ones are small, so that the threads end together."""
    return max(min(work_left // (2 * threads), usual), SMALLEST_TASK) if threads > 1 else usual


def _divide(
    spans: np.ndarray, leaves: np.ndarray, work: int, usual: int, threads: int
) -> Iterator[tuple[np.ndarray, bool]]:
    """Each task's spans, and whether it shares a leaf with the task before.

    Leaves with large spans come one by one, the heaviest first: their pages are alike, which suits Snappy's
    lanes. Small spans stay in file order, so that one read brings in many.
    """
    is_large = leaves[:, Leaf.work] >= _LARGE_SPAN * np.maximum(leaves[:, Leaf.spans], 1)
    first_small = int(leaves[is_large, Leaf.spans].sum())
    if first_small:
        ranks = np.where(is_large, (-leaves[:, Leaf.work]).argsort().argsort(), len(leaves))
        spans = spans.take(ranks[spans[:, Span.leaf]].argsort(kind="stable"), axis=0)
    first, own_leaves = 0, spans[:, Span.leaf]
    while first < len(spans):
        left = int(np.count_nonzero(own_leaves[first : first + LANES * threads] == own_leaves[first]))
        fewest_spans = min(LANES, -(-left // threads)) if spans[first, Span.codec] == Codec.SNAPPY else 1
        stop, done = end_of_task(spans, first, _enough(work, usual, threads), fewest_spans, _LARGEST_TASK)
        follows = first > first_small or (first > 0 and own_leaves[first - 1] == own_leaves[first])
        yield spans[first:stop], follows
        first, work = stop, work - done
