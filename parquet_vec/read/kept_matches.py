"""Keeps the values that pass a filter, so that a column that is also returned is decoded only once."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.column.dictionary_encoder import join_vectors
from parquet_vec.column.workers import Workers
from parquet_vec.errors import LimitExceededError
from parquet_vec.format import types
from parquet_vec.kernels.compute import gather
from parquet_vec.kernels.compute.selection import list_flags
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.read.matching import Verdicts
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import INTS, flat_vector, layout_of

MOST_ROWS = 1 << 30
"""This leaves half of the numbers for dictionary entries."""


class KeptMatches(Verdicts):
    """A verdict is zero, or else numbers a passing value or dictionary entry from one on. No null passes."""

    width = INTS.width

    def __init__(self, test: ColumnTest, workers: Workers, decoded_parts: set[int]) -> None:
        super().__init__(test, workers.settings.use_indexes, decoded_parts)
        self._workspace, self._lock = workers.new_workspace(), threading.Lock()
        self._values: list[ColumnVector] = []
        self._count = 0
        self._verdicts_of_matches: list[np.ndarray] = []

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        positions = self._positions(self.test.evaluate(values))
        passing, settings = (
            combine.without_dropped_rows(self._take(values, positions)),
            self._workspace.settings,
        )
        with self._lock:
            first, self._count = self._count + 1, self._count + passing.size
            self._values.append(passing)
            settings.result_bytes += sum(map(len, getattr(passing, "buffers", ())))
        if self._count >= 2 * MOST_ROWS:
            raise LimitExceededError("too many dictionary entries pass the filter; read it in batches")
        verdicts = np.zeros(values.size, INTS.dtype)
        verdicts[positions] = np.arange(first, first + passing.size, dtype=INTS.dtype)
        return verdicts

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        verdicts = INTS.view(memory, size, slot)
        flags = verdicts != 0
        self._verdicts_of_matches.append(
            self._take(flat_vector(types.INT32, verdicts), self._positions(flags)).values
        )
        return BooleanColumnVector(flags, types.BOOL, validity)

    def column(self, has_other_rows: bool) -> ColumnVector:
        """The matching rows. If the chunks `has_other_rows`, their dictionary entries may have passed too."""
        values = combine.concatenate(
            self._values, partial(join_vectors, workspace=self._workspace, is_stable=False)
        )
        self._values = []
        column = self._take(values, np.concatenate(self._verdicts_of_matches) - 1, is_kept=True)
        return combine.without_dropped_rows(column) if has_other_rows else column

    def _positions(self, flags: np.ndarray) -> np.ndarray:
        positions = self._workspace.allocate(len(flags) * INTS.width, kept=False)
        return INTS.view(positions, list_flags(flags, positions))

    def _take(self, vector: Any, positions: np.ndarray, is_kept: bool = False) -> Any:
        layout, count = layout_of(vector.type), len(positions)
        taken = self._workspace.allocate(count * layout.width, kept=is_kept)
        gather.take(vector.values, layout.width, positions, count, taken)
        return flat_vector(vector.type, layout.view(taken, count), None, getattr(vector, "buffers", ()))
