"""Gives dictionary codes that do not depend on which rows are read first, so all ranks of a loader agree.

Labels are numbered in the order in which a stream in file order would meet them. Usually a vocabulary or the
first dictionary page has them all. Only when another label turns up are the columns scanned, once, for the
rest.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from parquet_vec.decode.values.dictionary_buffer import DictionaryBuffer
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import ParquetError
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.read.columns.column_scan import ColumnScan, decode_in_steps
from parquet_vec.read.columns.locate_error import locate_error
from parquet_vec.read.random.numbered_rows import NumberedRows
from parquet_vec.read.random.row_sizes import row_bytes
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.operations.combine import flat_vectors, map_children

_ROW_GROUPS_AT_ONCE = 16
_BYTES_PER_STEP = 4 << 20


class FixedCodes:
    """Renumbers the dictionary vectors among some columns. Several threads may share one."""

    def __init__(self, rows: NumberedRows, result_columns: Sequence[ResultColumn]) -> None:
        self._lock = threading.Lock()
        self._positions = []
        """The positions of the columns that have dictionary leaves."""
        self._types = []
        """The type of each of those leaves."""
        for position, result_column in enumerate(result_columns):
            types = [leaf.type for leaf in flat_fields(result_column.field) if leaf.type.dictionary]
            if types:
                self._positions.append(position)
                self._types += types
        with_dictionaries = [result_columns[position] for position in self._positions]
        self._sources = [(rows, with_dictionaries)]
        self._has_scanned_all = False
        self._known: list[DictionaryBuffer] | None = None
        """The labels that each dictionary leaf is known to have, in the order of their codes."""
        given = [labels for column in with_dictionaries for labels in column.vocabularies.values()]
        if len(given) == len(self._types):
            self._learn(given, [type.ordered for type in self._types])

    def include(self, other: FixedCodes) -> None:
        """Serve another source with the same columns too. Its new labels come after those of this one."""
        self._sources += other._sources

    def all_labels(self, position: int, workers: Workers) -> list[ColumnVector]:
        """Return every label, in the order of the codes, of each dictionary leaf of one column."""
        if position not in self._positions:
            return []
        with self._lock:
            if not self._has_scanned_all:
                self._scan(workers, is_whole=True)
            owners = [
                owner
                for owner, column in zip(self._positions, self._sources[0][1], strict=True)
                for leaf in flat_fields(column.field)
                if leaf.type.dictionary
            ]
            pairs = zip(owners, self._known or (), strict=True)
            return [known.vector for owner, known in pairs if owner == position]

    def apply(self, columns: list[ColumnVector], workers: Workers) -> None:
        """Replace, in the list, each column that has dictionaries with one that has the fixed codes."""
        leaves = _dictionary_vectors([columns[position] for position in self._positions])
        with self._lock:
            if self._known is None:
                self._scan(workers, is_whole=False)
            if (coded := self._coded(leaves)) is None:
                self._scan(workers, is_whole=True)
                coded = self._coded(leaves, may_grow=True)
        replacements = iter(coded or ())
        for position in self._positions:
            columns[position] = _replaced(columns[position], replacements)

    def _learn(self, dictionaries: Sequence[ColumnVector], is_ordered: Sequence[bool]) -> None:
        """Make these the known labels of the dictionary leaves."""
        known = list(map(DictionaryBuffer, self._types))
        for buffer, labels, ordered in zip(known, dictionaries, is_ordered, strict=True):
            buffer.add_values(labels)
            buffer.is_ordered = ordered
        self._known = known

    def _scan(self, workers: Workers, is_whole: bool) -> None:
        """Learn the labels in file order, from all the rows if `is_whole`, and else from the first one."""
        first = _scanned_leaves(*self._sources[0], workers, is_whole)
        others = [_scanned_leaves(*source, workers, is_whole) for source in self._sources[1:] if is_whole]
        self._learn([leaf.dictionary for leaf in first], [leaf.ordered for leaf in first])
        for leaves in others:
            for known, leaf in zip(self._known or (), leaves, strict=True):
                known.add_dictionary(leaf.dictionary)
                known.is_ordered = known.is_ordered and leaf.ordered
        self._has_scanned_all = is_whole

    def _coded(self, leaves: list[DictionaryVector], may_grow: bool = False) -> list[DictionaryVector] | None:
        """Return the leaves with fixed codes, or None if a row has an unknown label and none may be added."""
        coded = []
        for leaf, known in zip(leaves, self._known or (), strict=True):
            is_used = np.zeros(max(leaf.dictionary.size, 1), np.bool_)
            is_used[leaf.codes[~leaf.is_null()] if leaf.null_count else leaf.codes] = True
            size = known.size
            restore = known.checkpoint()
            remap = np.zeros(len(is_used), np.int32)
            remap[is_used] = known.add_values(leaf.dictionary.take(np.flatnonzero(is_used)))
            if known.size > size and not may_grow:
                restore()
                return None
            codes = remap.take(leaf.codes)
            if leaf.validity is not None:
                codes *= bitmaps.unpack(leaf.validity, leaf.size)  # A null row has the code zero.
            coded.append(DictionaryVector(codes, known.vector, leaf.validity, known.is_ordered))
        return coded


def _scanned_leaves(
    rows: NumberedRows, result_columns: list[ResultColumn], workers: Workers, is_whole: bool
) -> list[DictionaryVector]:
    """Stream all the rows, or only the first, and return the dictionary leaves of the last step.

    A stable dictionary only grows, so those have every label.
    """
    plan = rows.plan
    with plan.workers(workers.stats, threads=1) as scanners:
        wanted = rows.row_groups
        if not is_whole:
            wanted = rows.row_groups_with(np.array([0]), np.array([1]), scanners.workspace)
        scan = ColumnScan(result_columns, wanted.files, scanners, "stable")
        for start in range(0, len(wanted), _ROW_GROUPS_AT_ONCE):
            row_groups = wanted[start : start + _ROW_GROUPS_AT_ONCE]
            step = max(_BYTES_PER_STEP // int(row_bytes(row_groups, result_columns).max()), 1)
            try:
                chunks = scan.list_chunks(row_groups)
                for columns, _ in decode_in_steps(scan, chunks, row_groups.wanted, step):
                    workers.settings.stop_if_asked()
                    scanners.settings.result_bytes = 0
                    leaves = _dictionary_vectors(columns)
                scanners.collect()
            except ParquetError as error:
                raise locate_error(error, plan, result_columns, row_groups, scanners) from None
    return leaves


def _dictionary_vectors(columns: Sequence[ColumnVector]) -> list[DictionaryVector]:
    return [leaf for column in columns for leaf in flat_vectors(column) if leaf.type.dictionary]


def _replaced(vector: Any, coded: Iterator[DictionaryVector]) -> ColumnVector:
    """Return a vector in which each dictionary leaf is replaced by the next of `coded`."""
    if vector.type.dictionary:
        return next(coded)
    return map_children(vector, lambda child: _replaced(child, coded))
