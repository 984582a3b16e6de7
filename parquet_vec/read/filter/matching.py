"""Decodes a filter's columns into a verdict for each row, and narrows row groups to the rows that pass.

A `LeafScan` can be given a mapper, which replaces each page's values with something else as the page is
decoded. The mappers here replace values with verdicts, so a tested column is never held in memory whole. For
a dictionary-encoded page they test the dictionary, and the page's indices then look up verdicts.

If a read also returns the column that it tests last, the values that pass can be kept. That column is then
decoded only once.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from math import inf
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafRows
from parquet_vec.decode.leaf_scan import LeafScan
from parquet_vec.decode.pages.shared_prefixes import has_prefixed_text
from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.values.assembly import assemble
from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.format.enums import Codec
from parquet_vec.format.schema import types
from parquet_vec.format.schema.field_trees import branch, stored_leaves
from parquet_vec.format.schema.types import Field
from parquet_vec.kernels.compute import gather
from parquet_vec.kernels.pages.slots import skip_unmatched
from parquet_vec.kernels.rows.selection import list_flags, mark_matches, number_positions
from parquet_vec.kernels.tables import NO_DECODER, Chunk, Page, RowGroup
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.read.columns.column_scan import ColumnScan, decode_in_steps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import BOOLEANS, INTS, flat_vector, layout_of
from parquet_vec.vectors.operations import combine

_ROWS_PER_STEP = 1 << 23
_NESTED_ROWS_PER_STEP = 1 << 14
_RESIDUAL_ROWS_PER_STEP = 1 << 18
_MOST_KEPT_ROWS = 1 << 30  # This leaves half of the 32-bit verdicts for dictionary entries.
_SLOW_CODECS = {Codec.GZIP, Codec.BROTLI, Codec.ZSTD}
_SLOWNESS = 4  # A byte under a slow codec costs about as much as this many others.
_BYTES_WORTH_KEEPING = 12  # A smaller value is cheaper to decode again than to keep.


class Verdicts:
    """A mapper from values to whether they pass a test. It tests each dictionary entry only once."""

    width = BOOLEANS.width
    takes_turns = False

    def __init__(self, test: ColumnTest, prunes: bool, decoded_row_groups: set[int]) -> None:
        """Prepare to apply a test. With `prunes`, pages whose dictionary has no match are not decoded.

        Whenever a data page is decoded, its row group's first row is added to `decoded_row_groups`.
        """
        self.test = test
        self._decoded_row_groups = decoded_row_groups
        self._skips_unmatched_pages = prunes and not (
            test.matches_null or test.result_column.field.type.is_nested
        )

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        """Return whether each of some decoded values or dictionary entries passes the test."""
        return self.test.evaluate(values)

    def settle(self, pages: np.ndarray) -> int:
        """Skip the pages whose dictionary has no entry that passes, and return the number skipped."""
        if self._skips_unmatched_pages:
            skip_unmatched(pages)
        is_skipped = pages[:, Page.decoder] == NO_DECODER
        self._decoded_row_groups.update(
            pages[~is_skipped & (pages[:, Page.is_dictionary] == 0), Page.row_group_id].tolist()
        )
        return int(np.count_nonzero(is_skipped))

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """Return the verdicts on `size` rows, which start at a slot of the scan's memory."""
        return BooleanColumnVector(BOOLEANS.view(memory, size, slot), types.BOOL, validity)

    def drop(self, slots: int) -> None:
        """Do nothing, since this mapper holds nothing for the rows that have been taken."""

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes later calls of `map`. Here there is nothing to undo."""
        return lambda: None


class KeptMatches(Verdicts):
    """A mapper that also keeps the values that pass. It serves only tests that no null passes.

    A verdict is zero for a value or dictionary entry that fails. Those that pass are numbered from one.
    """

    width = INTS.width

    def __init__(self, test: ColumnTest, workspace: Workspace, decoded_row_groups: set[int]) -> None:
        """Prepare to apply a test. Tasks on any thread allocate from `workspace`, so it must be unshared."""
        super().__init__(test, workspace.settings.use_indexes, decoded_row_groups)
        self._workspace = workspace
        self._lock = threading.Lock()
        self._values: list[ColumnVector] = []
        self._count = 0
        self._verdicts_of_matches: list[np.ndarray] = []

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        """Keep the values that pass, and return each value's number among all those kept, or zero."""
        positions = self._positions(self.test.evaluate(values))
        passing = combine.without_dropped_rows(self._take(values, positions))
        with self._lock:
            first = self._count + 1
            self._count += passing.size
            self._values.append(passing)
            self._workspace.settings.result_bytes += sum(map(len, getattr(passing, "buffers", ())))
        if self._count >= 2 * _MOST_KEPT_ROWS:
            raise LimitExceededError("too many dictionary entries pass the filter; read it in batches")
        verdicts = INTS.view(self._workspace.allocate(values.size * INTS.width, in_result=False), values.size)
        number_positions(positions, first, verdicts)
        return verdicts

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """Return whether each row passes, and remember which kept value each passing row has."""
        verdicts = INTS.view(memory, size, slot)
        flags = verdicts != 0
        matches = self._take(flat_vector(types.INT32, verdicts), self._positions(flags))
        self._verdicts_of_matches.append(matches.values)
        return BooleanColumnVector(flags, types.BOOL, validity)

    def column(self, has_other_rows: bool) -> ColumnVector:
        """Return the tested column's values in the rows that passed.

        `has_other_rows` says that the chunks hold unwanted rows. Their dictionary entries may pass too, and
        that text must not stay in the result's buffers.
        """
        values = join_vectors(self._values, self._workspace)
        self._values = []
        column = self._take(values, np.concatenate(self._verdicts_of_matches) - 1, in_result=True)
        return combine.without_dropped_rows(column) if has_other_rows else column

    def _positions(self, flags: np.ndarray) -> np.ndarray:
        """Return the positions of the flags that are set."""
        positions = self._workspace.allocate(len(flags) * INTS.width, in_result=False)
        return INTS.view(positions, list_flags(flags, positions))

    def _take(self, vector: Any, positions: np.ndarray, in_result: bool = False) -> Any:
        """Return the values at some positions. Their memory counts towards the limit if it is `in_result`."""
        layout = layout_of(vector.type)
        count = len(positions)
        taken = self._workspace.allocate(count * layout.width, in_result=in_result)
        gather.take(vector.values, layout.width, positions, count, taken)
        return flat_vector(vector.type, layout.view(taken, count), None, getattr(vector, "buffers", ()))


def is_worth_keeping(field: Field, row_groups: RowGroups, most_bytes: float) -> bool:
    """Return True if a column costs more to decode again than to keep, and fits even if all rows match."""
    leaf = next(field.leaves())
    places = row_groups.table[:, [RowGroup.file, RowGroup.number]].tolist()
    if most_bytes == inf:
        del places[1:]  # Everything fits, so only the first chunk matters.
    elif has_prefixed_text(row_groups.table, leaf):
        return False  # The chunks' sizes do not bound such text.
    chunks = []
    for file, row_group in places:
        footer = row_groups.files[file].footer
        chunks.append(footer.tables.chunks[footer.first_chunk(row_group) + leaf.index].tolist())
    layout = layout_of(field.type)
    # Each kept row takes a verdict and a value, and text also takes its bytes.
    size = row_groups.wanted * (INTS.width + layout.width)
    if layout.is_views:
        size += sum(max(chunk[Chunk.full_size], 0) for chunk in chunks)
    if row_groups.wanted > _MOST_KEPT_ROWS or size > most_bytes:
        return False
    first = chunks[0]
    slowness = _SLOWNESS if first[Chunk.codec] in _SLOW_CODECS else 1
    return slowness * first[Chunk.full_size] > _BYTES_WORTH_KEEPING * first[Chunk.entries]


def passing_rows(verdicts: Verdicts, field: Field, row_groups: RowGroups, workers: Workers) -> RowGroups:
    """Narrow row groups to the rows that pass one column's test. Their files store that column as `field`."""
    step = _NESTED_ROWS_PER_STEP if field.type.is_nested else _ROWS_PER_STEP
    scan = LeafScan(
        [next(field.leaves())], {0: verdicts}, workers, is_stream=row_groups.wanted > step, reuses_memory=True
    )
    chunks = scan.list_chunks(row_groups)
    steps = decode_in_steps(scan, chunks, row_groups.wanted, step)
    flags = starmap(partial(_flags, verdicts.test, field, workers.workspace), steps)
    return _narrowed(row_groups, flags, workers.workspace).holding(chunks.fetched)


def passing_decoded(
    row_groups: RowGroups,
    result_columns: list[ResultColumn],
    passes: Callable[[list[ColumnVector], int], np.ndarray],
    workers: Workers,
) -> RowGroups:
    """Narrow row groups by a function that takes some decoded columns and their number of rows."""
    if not row_groups.wanted:
        return row_groups
    scan = ColumnScan(result_columns, row_groups.files, workers, "per_batch")
    chunks = scan.list_chunks(row_groups)
    result_bytes = workers.settings.result_bytes

    def evaluate(columns: list[ColumnVector], rows: int) -> np.ndarray:
        workers.settings.result_bytes = result_bytes  # These columns are no part of the result.
        return passes(columns, rows)

    steps = decode_in_steps(scan, chunks, row_groups.wanted, _RESIDUAL_ROWS_PER_STEP)
    return _narrowed(row_groups, starmap(evaluate, steps), workers.workspace).holding(chunks)


def _narrowed(row_groups: RowGroups, steps: Iterator[np.ndarray], workspace: Workspace) -> RowGroups:
    """Keep the wanted rows whose flags are set. Each step has the flags of the next wanted rows."""
    candidates = row_groups.bitmap(workspace) if row_groups.is_selective else None
    matches = row_groups.empty_bitmap(workspace)
    row = 0
    for flags in steps:
        row = mark_matches(candidates, row, flags, matches)
        del flags  # The next step can then reuse their memory.
    return row_groups.narrowed(matches)


def _flags(
    test: ColumnTest, field: Field, workspace: Workspace, leaves: list[LeafRows], rows: int
) -> np.ndarray:
    """Return whether each row passes a test, given the verdicts on the first leaf of its column."""
    if not field.type.is_nested:
        vector: Any = leaves[0].vector
        return vector.values | vector.is_null() if test.matches_null else vector.values
    is_null = assemble(_first_leaf_only(field), iter(leaves), rows, workspace).is_null()
    # A nested column can be tested only for nulls, so all its other rows get the same verdict.
    others_pass = all(predicate.matches_any_value for predicate in test.predicates)
    return np.where(is_null, test.matches_null, others_pass)


def _first_leaf_only(field: Any) -> Any:
    """Return a nested field with only one of its leaves, which is enough to tell where it is null."""
    child = next(child for child in field.type.children if any(child.leaves()))
    return field.with_children((branch(child, stored_leaves(child)[0][0]),))
