"""Divides spans among tasks, and keeps the tasks of one leaf in order where that matters."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.span_errors import locate
from parquet_vec.decode.task import Task, Turns
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.kernels.spans import end_tasks
from parquet_vec.kernels.tables import Leaf, Span

SMALLEST_TASK = 512 << 10
"""Work is measured in bytes that pass through the cache. Less than this is not worth another task."""
TABLE_TASK, STREAM_TASK = 8 << 20, 2 << 20
"""The usual work of a task. Its scratch is of that size, so a stream with small blocks takes the second."""
_LARGEST_TASK = 128 << 20
_WINDOW_TO_TASKS = 8  # a window's bytes, to the work of all the tasks that run at once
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


def list_tasks(
    spans: np.ndarray, work: int, usual: int, files: Sequence[File], leaves: LeafBuffers, workers: Workers
) -> list[Callable[[Workspace], None]]:
    """Return the tasks, for `Workers.run`, that decode some spans into leaves that have space for them.

    `work` is what `tally` has added up for the spans, and `usual` is the work to give each task.
    """

    def run(own: np.ndarray, turns: Turns, workspace: Workspace) -> None:
        try:
            Task(own, files, leaves, workspace).run(turns)
        except LimitExceededError as error:  # memory is asked for on behalf of all the task's pages
            largest = own[own[:, Span.work].argmax()]
            raise locate(error, largest, largest.item(Span.page), files, leaves) from None

    threads, largest = workers.threads, _LARGEST_TASK
    if window := workers.settings.window_bytes:
        largest = max(window // (_WINDOW_TO_TASKS * threads), SMALLEST_TASK)
        usual = min(usual, largest)
    if 2 * work <= 3 * (SMALLEST_TASK if threads > 1 else usual):
        return [partial(run, spans, NO_TURNS)]
    tasks: list[Callable[[Workspace], None]] = []
    turns = NO_TURNS
    for own, follows in _divide(spans, leaves.table, work, usual, largest, threads):
        if threads > 1:
            turns = Turns(*[_Turn(earlier if follows else None, workers.settings) for earlier in turns])
        tasks.append(partial(run, own, turns))
    return tasks


def _divide(
    spans: np.ndarray, leaves: np.ndarray, work: int, usual: int, largest: int, threads: int
) -> Iterator[tuple[np.ndarray, bool]]:
    """Each task's spans, and whether it shares a leaf with the task before.

    Leaves with large spans come one by one, the heaviest first: their pages are alike, which suits Snappy's
    lanes. Small spans stay in file order, so that one read brings in many.
    """
    first_small = 0
    if len(leaves) > 1:
        is_large = leaves[:, Leaf.work] >= _LARGE_SPAN * np.maximum(leaves[:, Leaf.spans], 1)
        if first_small := int(leaves[is_large, Leaf.spans].sum()):
            ranks = np.where(is_large, (-leaves[:, Leaf.work]).argsort().argsort(), len(leaves))
            spans = spans.take(ranks[spans[:, Span.leaf]].argsort(kind="stable"), axis=0)
    stops = np.empty(len(spans), np.int64)
    count = end_tasks(spans, work, SMALLEST_TASK, usual, largest, threads, stops)
    for first, stop in pairwise([0, *stops[:count].tolist()]):
        is_same_leaf = first > 0 and spans.item(first - 1, Span.leaf) == spans.item(first, Span.leaf)
        yield spans[first:stop], first > first_small or is_same_leaf
