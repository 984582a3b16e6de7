"""Keeps the values that pass a filter, so that a column that is also returned is decoded only once."""

from __future__ import annotations

import threading
from math import inf
from typing import Any

import numpy as np

from parquet_vec.column.joining import join_vectors
from parquet_vec.column.parts import Parts
from parquet_vec.column.shared_prefixes import has_prefixed_text
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.format import types
from parquet_vec.format.enums import Codec
from parquet_vec.format.types import Field
from parquet_vec.kernels.compute import gather
from parquet_vec.kernels.compute.selection import list_flags, number_positions
from parquet_vec.kernels.tables import Chunk, Part
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.read.matching import Verdicts
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import INTS, flat_vector, layout_of

MOST_ROWS = 1 << 30
"""This leaves half of the numbers for dictionary entries."""
_SLOW_CODECS = {Codec.GZIP, Codec.BROTLI, Codec.ZSTD}
_SLOWNESS, _BYTES_WORTH_KEEPING = 4, 12


def is_worth_keeping(field: Field, parts: Parts, most_bytes: float) -> bool:
    """Whether a column is dearer to decode again than to keep, and fits even if every wanted row matches."""
    if most_bytes < inf and has_prefixed_text(parts.table, next(field.leaves())):
        return False
    leaf, places = next(field.leaves()).index, parts.table[:, [Part.file, Part.row_group]].tolist()
    footers = [
        (parts.files[file].footer, group) for file, group in places[: 1 if most_bytes == inf else None]
    ]
    chunks = [footer.tables.chunks[footer.first_chunk(group) + leaf].tolist() for footer, group in footers]
    first, layout = chunks[0], layout_of(field.type)
    slowness = _SLOWNESS if first[Chunk.codec] in _SLOW_CODECS else 1
    text = sum(max(chunk[Chunk.full_size], 0) for chunk in chunks) * layout.is_views
    fits = parts.wanted <= MOST_ROWS and parts.wanted * (INTS.width + layout.width) + text <= most_bytes
    return fits and slowness * first[Chunk.full_size] > _BYTES_WORTH_KEEPING * first[Chunk.entries]


class KeptMatches(Verdicts):
    """A verdict is zero, or else numbers a passing value or dictionary entry from one on. No null passes."""

    width = INTS.width

    def __init__(self, test: ColumnTest, workspace: Workspace, decoded_parts: set[int]) -> None:
        """Tasks on any thread allocate through the `workspace`, so no other work may use it."""
        super().__init__(test, workspace.settings.use_indexes, decoded_parts)
        self._workspace, self._lock = workspace, threading.Lock()
        self._values: list[ColumnVector] = []
        self._count = 0
        self._verdicts_of_matches: list[np.ndarray] = []

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        positions, settings = self._positions(self.test.evaluate(values)), self._workspace.settings
        passing = combine.without_dropped_rows(self._take(values, positions))
        with self._lock:
            first, self._count = self._count + 1, self._count + passing.size
            self._values.append(passing)
            settings.result_bytes += sum(map(len, getattr(passing, "buffers", ())))
        if self._count >= 2 * MOST_ROWS:
            raise LimitExceededError("too many dictionary entries pass the filter; read it in batches")
        verdicts = INTS.view(self._workspace.allocate(values.size * INTS.width, in_result=False), values.size)
        number_positions(positions, first, verdicts)
        return verdicts

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        verdicts = INTS.view(memory, size, slot)
        flags = verdicts != 0
        matches = self._take(flat_vector(types.INT32, verdicts), self._positions(flags))
        self._verdicts_of_matches.append(matches.values)
        return BooleanColumnVector(flags, types.BOOL, validity)

    def column(self, has_other_rows: bool) -> ColumnVector:
        """The matching rows. If the chunks `has_other_rows`, their dictionary entries may have passed too."""
        values = join_vectors(self._values, self._workspace)
        self._values = []
        column = self._take(values, np.concatenate(self._verdicts_of_matches) - 1, in_result=True)
        return combine.without_dropped_rows(column) if has_other_rows else column

    def _positions(self, flags: np.ndarray) -> np.ndarray:
        positions = self._workspace.allocate(len(flags) * INTS.width, in_result=False)
        return INTS.view(positions, list_flags(flags, positions))

    def _take(self, vector: Any, positions: np.ndarray, in_result: bool = False) -> Any:
        layout, count = layout_of(vector.type), len(positions)
        taken = self._workspace.allocate(count * layout.width, in_result=in_result)
        gather.take(vector.values, layout.width, positions, count, taken)
        return flat_vector(vector.type, layout.view(taken, count), None, getattr(vector, "buffers", ()))
