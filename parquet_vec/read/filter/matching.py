"""Decodes a filter's columns into a verdict for each row, and narrows row groups to the rows that pass.

A `LeafScan` can be given a mapper, which replaces each page's values with something else as the page is
decoded. The mappers here replace values with verdicts, so a tested column is never held in memory whole. For
a dictionary-encoded page they test the dictionary, and the page's indices then look up verdicts.

If a read also returns the column that it tests last, the values that pass can be kept. That column is then
decoded only once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from math import inf
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafRows, is_recast
from parquet_vec.decode.leaf_scan import LeafScan
from parquet_vec.decode.pages.shared_prefixes import has_prefixed_text
from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.tables import columns_of
from parquet_vec.decode.values.assembly import assemble
from parquet_vec.decode.values.text_buffers import TextBuffers
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import NO_BYTES, Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.filters.evaluation import all_of
from parquet_vec.format.enums import Codec
from parquet_vec.format.schema import types
from parquet_vec.format.schema.field_trees import branch, stored_leaves
from parquet_vec.format.schema.types import Field
from parquet_vec.kernels.compute import gather
from parquet_vec.kernels.compute.compare import find_in_range
from parquet_vec.kernels.rows.selection import list_flags, mark_matches
from parquet_vec.kernels.tables import TO_VERDICTS, Chunk, RowGroup, Span
from parquet_vec.kernels.tasks.mapping import Filter
from parquet_vec.kernels.text.views import address_of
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
_SLOW_CODECS = {Codec.GZIP, Codec.BROTLI, Codec.ZSTD}  # Their columns are the costliest to decode twice.
_BYTES_WORTH_KEEPING = 12  # A smaller value is cheaper to decode again than to keep.


class Verdicts:
    """A mapper from values to whether they pass a test. It tests each dictionary entry only once."""

    width = BOOLEANS.width
    mapping = TO_VERDICTS
    text: TextBuffers | None = None

    def __init__(self, test: ColumnTest, prunes: bool, decoded_row_groups: set[int]) -> None:
        """Prepare to apply a test. With `prunes`, pages whose dictionary has no match are not decoded.

        Whenever a data page is decoded, its row group's first row is added to `decoded_row_groups`.
        """
        self.test = test
        self.skips_unmatched = prunes and not (test.matches_null or test.result_column.field.type.is_nested)
        self._decoded_row_groups = decoded_row_groups
        self._filter = Filter.zeros(1)[0]

    def share_with_kernels(self) -> int:
        """Return the address of the test as a `Filter`, or zero if kernels cannot apply some predicate."""
        tests = [predicate.test for predicate in self.test.predicates if predicate.test]
        if len(tests) < len(self.test.predicates):
            return 0
        self._whole_test = all_of(tests)
        self._filter[Filter.terms] = address_of(self._whole_test.terms)
        self._filter[Filter.term_count] = len(self._whole_test.terms)
        return address_of(self._filter)

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        """Return whether each of some decoded values or dictionary entries passes the test."""
        return self.test.evaluate(values)

    def grow(self, count: int, text_size: int) -> None:
        """Do nothing, since this mapper has nothing that could run out of space."""

    def finish(self, spans: np.ndarray) -> None:
        """Note the row groups of which a run has decoded any data page."""
        self._decoded_row_groups.update(
            id for id, is_tested in columns_of(spans, Span.row_group_id, Span.is_tested) if is_tested
        )

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """Return the verdicts on `size` rows, which start at a slot of the scan's memory."""
        return BooleanColumnVector(BOOLEANS.view(memory, size, slot), types.BOOL, validity)

    def drop(self, slots: int) -> None:
        """Do nothing, since this mapper holds nothing for the rows that have been taken."""

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes later calls of `map`. Here there is nothing to undo."""
        return lambda: None


class KeptMatches(Verdicts):
    """A mapper that also keeps the values that pass. Kernels must apply its test, and no null may pass.

    A verdict is zero for a value or dictionary entry that fails. Those that pass are numbered from one.
    """

    width = INTS.width

    def __init__(
        self, test: ColumnTest, rows: int, workspace: Workspace, decoded_row_groups: set[int]
    ) -> None:
        """Prepare to test so many rows. Tasks allocate through the `workspace`, so no other may use it."""
        super().__init__(test, workspace.settings.use_indexes, decoded_row_groups)
        self._workspace = workspace
        self._type = test.result_column.field.type.as_values()
        self._layout = layout_of(self._type)
        self.text = TextBuffers() if self._layout.is_views else None
        self._kept = NO_BYTES
        self._verdicts_of_matches: list[np.ndarray] = []
        self._filter[Filter.keeps_values] = True
        self._filter[Filter.kept_count] = 1
        self._reserve(1 + min(rows, max(workspace.most_to_reserve(), 0) // self._layout.width))

    def grow(self, count: int, text_size: int) -> None:
        """Make space for kernels to keep so many more values."""
        needed = self._filter.item(Filter.kept_count) + count
        if needed >= 2 * _MOST_KEPT_ROWS:
            raise LimitExceededError("too many dictionary entries pass the filter").advising(
                "read it in batches"
            )
        self._reserve(min(2 * needed, 2 * _MOST_KEPT_ROWS - 1))

    def _reserve(self, capacity: int) -> None:
        width = self._layout.width
        larger = self._workspace.allocate(capacity * width, in_result=False)
        if len(self._kept):
            size = self._filter.item(Filter.kept_count) * width
            larger[:size] = self._kept[:size]
        self._kept = larger
        self._filter[Filter.kept] = address_of(larger)
        self._filter[Filter.kept_capacity] = capacity

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """Return whether each row passes, and remember which kept value each passing row has."""
        verdicts = INTS.view(memory, size, slot)
        flags = BOOLEANS.view(self._workspace.allocate(size, in_result=False), size)
        find_in_range(verdicts, INTS.width, False, 1, 2 * _MOST_KEPT_ROWS, flags)
        positions = self._workspace.allocate(size * INTS.width, in_result=False)
        count = list_flags(flags, positions)
        matches = self._workspace.allocate(count * INTS.width, in_result=False)
        gather.take(verdicts, INTS.width, positions, count, matches)
        self._verdicts_of_matches.append(INTS.view(matches, count))
        return BooleanColumnVector(flags, types.BOOL, validity)

    def column(self, has_other_rows: bool) -> ColumnVector:
        """Return the tested column's values in the rows that passed.

        `has_other_rows` says that the chunks hold unwanted rows. Their dictionary entries may pass too, and
        that text must not stay in the result's buffers.
        """
        pieces = self._verdicts_of_matches
        verdicts = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        count = len(verdicts)
        values = self._workspace.allocate(count * self._layout.width)
        gather.take(self._kept, self._layout.width, verdicts, count, values)
        self._kept = NO_BYTES
        column = flat_vector(
            self._type, self._layout.view(values, count), None, self.text.buffers if self.text else ()
        )
        return combine.without_dropped_rows(column) if has_other_rows else column


def is_worth_keeping(test: ColumnTest, field: Field, row_groups: RowGroups, most_bytes: float) -> bool:
    """Return True if a column costs more to decode again than to keep, and fits even if all rows match."""
    leaf = next(field.leaves())
    if is_recast(leaf) or not all(predicate.test for predicate in test.predicates):
        return False  # Only kernels keep values.
    numbers = row_groups.table[:, [RowGroup.file, RowGroup.number]].tolist()
    if most_bytes == inf:
        del numbers[1:]  # Everything fits, so only the first chunk matters.
    elif has_prefixed_text(row_groups.table, leaf):
        return False  # The chunks' sizes do not bound such text.
    chunks = []
    for file, row_group in numbers:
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
    return _cost_of_byte(first) * first[Chunk.full_size] > _BYTES_WORTH_KEEPING * first[Chunk.entries]


def _cost_of_byte(chunk: list[int]) -> int:
    """Return about the cost of decoding a byte of a chunk, where an uncompressed byte costs 1."""
    if chunk[Chunk.codec] in _SLOW_CODECS:
        return 4
    # A fast codec does little but copy the bytes that it could not shrink.
    return 2 if chunk[Chunk.stored_size] < 0.75 * chunk[Chunk.full_size] else 1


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
