"""The labels that a range saved by pandas gives the rows of a read."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from parquet_vec.decode.row_groups import RowGroups, as_array
from parquet_vec.kernels.tables import RowGroup


class RowLabels:
    """Notes the row groups that a read goes through, and hands out their rows' labels in that order.

    Labels are a range or an array for each of the index's levels that was saved as a range.
    """

    def __init__(self, ranges: Sequence[Sequence[range]] | None) -> None:
        self._ranges = ranges or ()
        self._waiting: list[deque[Any]] = [deque() for _ in ranges[0]] if ranges else []

    def note(self, row_groups: RowGroups, order: np.ndarray | None = None) -> None:
        """Note the next row groups. If they are all, their rows may be handed out in the user's order."""
        for level, waiting in enumerate(self._waiting):
            places = row_groups.table[:, [RowGroup.file, RowGroup.row_in_file, RowGroup.rows]].tolist()
            for number, (file, start, rows) in enumerate(places):
                waiting.append(
                    _picked(self._ranges[file][level][start : start + rows], row_groups.wanted_rows(number))
                )
            if order is not None:
                waiting.append(as_array(_take(waiting, row_groups.wanted))[order])

    def take(self, rows: int) -> list[range | np.ndarray]:
        """The labels of the next rows."""
        return [_take(waiting, rows) for waiting in self._waiting]


def _picked(labels: range, rows: range | np.ndarray) -> range | np.ndarray:
    return labels[rows.start : rows.stop] if isinstance(rows, range) else labels.start + labels.step * rows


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
    return np.concatenate(list(map(as_array, pieces)))
