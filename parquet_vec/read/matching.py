"""Decodes a filter's columns into a verdict for each row, and narrows row groups to the rows that pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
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
from parquet_vec.plan.remainder import Remainder
from parquet_vec.read.column_scan import ColumnScan, decode_in_steps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import BOOLEANS

_ROWS_PER_STEP = 1 << 23
_NESTED_ROWS_PER_STEP = 1 << 14
_RESIDUAL_ROWS_PER_STEP = 1 << 18


class Verdicts:
    """A mapper from values to whether they pass a test. It tests each dictionary entry only once."""

    width = BOOLEANS.width
    takes_turns = False

    def __init__(self, test: ColumnTest, prunes: bool, decoded_parts: set[int]) -> None:
        """Whenever a row group's data page is decoded, its first row is added to `decoded_parts`."""
        self.test = test
        self._decoded_parts = decoded_parts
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
    """Narrow row groups to the rows that pass one column's test. Their files store that column as `field`."""
    step = _NESTED_ROWS_PER_STEP if field.type.is_nested else _ROWS_PER_STEP
    scan = LeafScan(
        [next(field.leaves())], {0: verdicts}, workers, is_stream=parts.wanted > step, reuses_memory=True
    )
    chunks = scan.list_chunks(parts)
    steps = decode_in_steps(scan, chunks, parts.wanted, step)
    flags = starmap(partial(_flags, verdicts.test, field, workers.workspace), steps)
    return _narrowed(parts, flags, workers.workspace).holding(chunks.fetched)


def passing_residual_filter(parts: Parts, residual: Remainder, workers: Workers) -> Parts:
    """Narrow row groups to the rows that pass a residual filter, which pyarrow evaluates."""
    if not parts.wanted:
        return parts
    scan = ColumnScan(residual.outputs, parts.files, workers, "per_batch")
    chunks = scan.list_chunks(parts)
    result_bytes = workers.settings.result_bytes

    def evaluate(columns: list[ColumnVector], rows: int) -> np.ndarray:
        workers.settings.result_bytes = result_bytes  # These columns are no part of the result.
        return residual.evaluate(columns, rows)

    steps = decode_in_steps(scan, chunks, parts.wanted, _RESIDUAL_ROWS_PER_STEP)
    return _narrowed(parts, starmap(evaluate, steps), workers.workspace).holding(chunks)


def _narrowed(parts: Parts, steps: Iterator[np.ndarray], workspace: Workspace) -> Parts:
    """Keep the wanted rows whose flags are set. Each step has the flags of the next wanted rows."""
    candidates = parts.bitmap(workspace) if parts.is_selective else None
    matches = parts.empty_bitmap(workspace)
    row = 0
    for flags in steps:
        row = mark_matches(candidates, row, flags, matches)
        del flags  # The next step can then reuse their memory.
    return parts.narrowed(matches)


def _flags(
    test: ColumnTest, field: Field, workspace: Workspace, leaves: list[LeafRows], rows: int
) -> np.ndarray:
    """Return whether each row passes a test, given the verdicts on the first leaf of its column."""
    if not field.type.is_nested:
        vector: Any = leaves[0].vector
        return vector.values | vector.is_null() if test.matches_null else vector.values
    is_null = assemble(_first_leaf_only(field), iter(leaves), rows, workspace).is_null()
    return np.where(
        is_null, test.matches_null, all(predicate.matches_any_value for predicate in test.predicates)
    )


def _first_leaf_only(field: Any) -> Any:
    """Return a nested field with only one of its leaves, which is enough to tell where it is null."""
    child = next(child for child in field.type.children if any(child.leaves()))
    return field.with_children((branch(child, stored_leaves(child)[0][0]),))
