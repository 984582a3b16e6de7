"""The labels that a range saved by pandas gives the rows of a read."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from parquet_vec.column.chunk import Part
from parquet_vec.plan.row_selection import group_rows
from parquet_vec.vectors import bitmaps


class RowLabels:
    """Notes the parts that a read goes through, and hands out their rows' labels in that order.

    Labels are a range or an array for each of the index's levels that was saved as a range.
    """

    def __init__(self, ranges: Sequence[Sequence[range]]) -> None:
        self._ranges = ranges
        self._starts: dict[int, list[int]] = {}
        self._waiting: list[deque[Any]] = [deque() for _ in ranges[0]]

    def noting(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The parts as they are."""
        for part in parts:
            if part.rows:
                for waiting, labels in zip(self._waiting, self._ranges[part.file_number], strict=True):
                    waiting.append(self._of(part, labels))
            yield part

    def note_all(self, parts: Iterable[Part], order: np.ndarray | None) -> None:
        """Note all the parts of a read, whose rows are handed out in the user's order if there is one."""
        rows = sum([part.rows for part in self.noting(parts)])
        for waiting in self._waiting if order is not None else ():
            waiting.append(_as_array(_take(waiting, rows))[order])

    def take(self, rows: int) -> list[range | np.ndarray]:
        """The labels of the next rows."""
        return [_take(waiting, rows) for waiting in self._waiting]

    def _of(self, part: Part, in_file: range) -> range | np.ndarray:
        if part.file_number not in self._starts:
            counts = (group.num_rows for group in part.footer.row_groups)
            self._starts[part.file_number] = [0, *accumulate(counts)]
        start = self._starts[part.file_number][part.row_group]
        labels = in_file[start : start + group_rows(part)]
        if part.selection is None:
            return labels
        rows = np.flatnonzero(bitmaps.unpack(part.selection.bits, len(labels)))
        if rows[-1] - rows[0] + 1 == len(rows):
            return labels[rows[0] : rows[-1] + 1]
        return labels.start + labels.step * rows


def _take(waiting: deque[Any], rows: int) -> range | np.ndarray:
    """The first labels: a range if they are one."""
    pieces = []
    while rows:
        piece = waiting.popleft()
        if len(piece) > rows:
            waiting.appendleft(piece[rows:])
        pieces.append(piece[:rows])
        rows -= len(pieces[-1])
    if not pieces:
        return range(0)
    if all(isinstance(piece, range) for piece in pieces) and all(
        (one[-1] + one.step, one.step) == (other.start, other.step) for one, other in pairwise(pieces)
    ):
        return range(pieces[0].start, pieces[-1].stop, pieces[0].step)
    return np.concatenate(list(map(_as_array, pieces)))


def _as_array(labels: range | np.ndarray) -> np.ndarray:
    return np.arange(labels.start, labels.stop, labels.step) if isinstance(labels, range) else labels
