"""Decodes a filter's column into a verdict for each row, and narrows parts to the rows that pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from parquet_vec.column.assembly import assemble
from parquet_vec.column.leaf_buffers import LeafRows
from parquet_vec.column.leaf_scan import LeafScan
from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.format import types
from parquet_vec.format.field_trees import branch, stored_leaves
from parquet_vec.format.types import Field
from parquet_vec.kernels.compute.selection import mark_matches
from parquet_vec.kernels.slots import skip_unmatched
from parquet_vec.kernels.tables import NO_DECODER, Page
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.read.table_scan import TableScan
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import BOOLEANS

_ROWS_PER_STEP, _NESTED_ROWS_PER_STEP = 1 << 23, 1 << 14


class Verdicts:
    """The mapper that gives whether each value passes a test, asking once for each dictionary entry."""

    width, takes_turns = BOOLEANS.width, False

    def __init__(self, test: ColumnTest, prunes: bool, decoded_parts: set[int]) -> None:
        """`decoded_parts` gets the first row of each part that it takes a data page to judge."""
        self.test, self._decoded_parts = test, decoded_parts
        self._skips_keys = prunes and not (test.matches_null or test.output.field.type.is_nested)

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray:
        return self.test.evaluate(values)

    def settle(self, pages: np.ndarray) -> int:
        if self._skips_keys:
            skip_unmatched(pages)
        is_skipped = pages[:, Page.decoder] == NO_DECODER
        self._decoded_parts.update(
            pages[~is_skipped & (pages[:, Page.is_dictionary] == 0), Page.part].tolist()
        )
        return int(np.count_nonzero(is_skipped))

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        return BooleanColumnVector(BOOLEANS.view(memory, size, slot), types.BOOL, validity)

    def drop(self, slots: int) -> None:
        pass

    def checkpoint(self) -> Callable[[], None]:
        return lambda: None


def passing_rows(verdicts: Verdicts, field: Field, parts: Parts, workers: Workers) -> Parts:
    """The parts that have rows that pass, with only those. Their files store the test's column as `field`."""
    workspace, test = workers.workspace, verdicts.test
    step = _NESTED_ROWS_PER_STEP if field.type.is_nested else _ROWS_PER_STEP
    scan = LeafScan(
        [next(field.leaves())], {0: verdicts}, workers, is_stream=parts.wanted > step, reuses_memory=True
    )
    scan.add(chunks := scan.list_chunks(parts))

    def take_flags(rows: int) -> np.ndarray:
        return _flags(test, field, scan.take(rows)[0], rows, workspace)

    return flagged_rows(parts, scan, step, take_flags, workspace).holding(chunks.fetched)


def flagged_rows(
    parts: Parts,
    scan: LeafScan | TableScan,
    step: int,
    take_flags: Callable[[int], np.ndarray],
    workspace: Workspace,
) -> Parts:
    """Narrow the parts that a scan has queued. `take_flags` takes so many rows, and tells which pass."""
    candidates = parts.bitmap(workspace) if parts.is_selective else None
    matches, row, left = parts.empty_bitmap(workspace), 0, parts.wanted
    while rows := min(step, left):
        if scan.fill(rows) < rows and scan.error:
            raise scan.error()
        row = mark_matches(candidates, row, take_flags(rows), matches)
        left -= rows
    return parts.narrowed(matches)


def _flags(test: ColumnTest, field: Any, leaf: LeafRows, rows: int, workspace: Workspace) -> np.ndarray:
    """Whether each row passes."""
    if not field.type.is_nested:
        vector: Any = leaf.vector
        return vector.values | vector.is_null() if test.matches_null else vector.values
    is_null = assemble(_first_leaf_only(field), iter([leaf]), rows, workspace).is_null()
    return np.where(
        is_null, test.matches_null, all(predicate.matches_any_value for predicate in test.predicates)
    )


def _first_leaf_only(field: Any) -> Any:
    """A nested field with one of its leaves, which is enough to tell where it is null."""
    child = next(child for child in field.type.children if any(child.leaves()))
    return field.with_children((branch(child, stored_leaves(child)[0][0]),))
