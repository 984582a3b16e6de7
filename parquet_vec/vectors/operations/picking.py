"""Copies chosen rows of a large vector, in any order, into a small one.

The result shares only dictionaries and short text with its source. A random read beyond the cache takes over
ten times as long as one within it. So the source is read in runs, and only the result, which is small, is
written at random.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.kernels.rows import take
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import views
from parquet_vec.system import pool
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.layout import flat_vector
from parquet_vec.vectors.nested import ListVector, StructVector
from parquet_vec.vectors.operations.combine import list_vector
from parquet_vec.vectors.operations.repack import MAX_BUFFER_BYTES
from parquet_vec.vectors.operations.runs import Runs, empty_like, row_bytes

_SHORT_TEXT = 128  # copying values of so few bytes would take as long as decoding them


class Picks:
    """The rows to copy, as runs, and the order in which they go into the result.

    `places` is an int32 permutation that gives each row's position in the result. Without it, the rows stay
    in the order of the runs.
    """

    def __init__(self, runs: Runs, places: np.ndarray | None = None) -> None:
        self.runs = runs
        self.places = places

    @cached_property
    def positions(self) -> np.ndarray:
        """For each row of the result, its position in the source."""
        return self.runs.positions(self.places)

    def values_of(self, values: np.ndarray) -> np.ndarray:
        """Copy the picked rows of a contiguous array."""
        if self.places is None:
            return self.runs.copy_from(values)
        dealt = empty_like(values, self.runs.rows)
        take.deal_values(values, row_bytes(values), *self.runs, self.places, dealt)
        return dealt

    def validity_of(self, validity: np.ndarray) -> np.ndarray:
        """Copy the picked rows of a bitmap."""
        dealt = np.frombuffer(bytearray(b"\xff") * bitmaps.byte_length(self.runs.rows), np.uint8)
        take.deal_nulls(validity, *self.runs, self.places, dealt)
        return dealt


def picked(vector: Any, picks: Picks) -> ColumnVector:
    """Copy the picked rows of a vector that a read has made. Nothing checks that the vector has them."""
    validity = picks.validity_of(vector.validity) if vector.null_count else None
    if isinstance(vector, StructVector):
        return vector.__class__(list(map(partial(picked, picks=picks), vector.fields)), vector.type, validity)
    if isinstance(vector, ListVector):
        items = Runs.of_lists(vector.offsets, picks.positions)
        return list_vector(items.offsets, picked(vector.items, Picks(items)), vector.type, validity)
    if isinstance(vector, DictionaryVector):
        return DictionaryVector(picks.values_of(vector.codes), vector.dictionary, validity, vector.ordered)
    values = picks.values_of(vector.values)
    if not isinstance(vector, BinaryColumnVector):
        return flat_vector(vector.type, values, validity)
    part = flat_vector(vector.type, values, validity, _text_for_views(values, vector))
    part.is_part = True
    return part


def _text_for_views(values: np.ndarray, source: BinaryColumnVector) -> Sequence[np.ndarray]:
    """Return the text buffers for some of a vector's views, and point the views at them.

    The text is copied, unless the values are short or the copy would be as large as the source's buffers.
    """
    held = sum(map(len, source.buffers))
    if held <= _SHORT_TEXT * source.size:
        return source.buffers
    size = views.count_outside(values)
    if size >= min(held, MAX_BUFFER_BYTES):
        return source.buffers
    buffer = pool.empty(size + PADDING)[:size]
    views.relocate(values, source.addresses(), buffer)
    return [buffer]
