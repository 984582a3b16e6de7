"""Decodes a filter's column into a verdict for each row, and narrows parts to the rows that pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.assembly import assemble
from parquet_vec.column.chunk import Part
from parquet_vec.column.leaf_stream import LeafStream
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.filters.predicate import Predicate
from parquet_vec.format import types
from parquet_vec.format.field_trees import branch, stored_leaves
from parquet_vec.kernels.compute.selection import mark_matches
from parquet_vec.plan.projection import Output
from parquet_vec.plan.row_selection import no_rows, with_rows
from parquet_vec.read.workers import Workers
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.fixed import BooleanColumnVector
from parquet_vec.vectors.layout import BOOLEANS

_ROWS_PER_STEP, _NESTED_ROWS_PER_STEP = 1 << 20, 1 << 12
_MANY_PARTS = 128
_BYTES_TOGETHER, _LEAST_BYTES_OF_PART, _LEAST_BYTES_OF_ROW = 4 << 20, 16 << 10, 8
_NO_FLAGS = BOOLEANS.empty(0)


class ColumnTest(NamedTuple):
    """The predicates that one column must all satisfy."""

    output: Output
    predicates: list[Predicate]

    @property
    def matches_null(self) -> bool:
        """Whether a null passes."""
        return all(predicate.matches_null for predicate in self.predicates)

    def evaluate(self, values: ColumnVector) -> np.ndarray:
        """Whether each value passes."""
        verdicts = [predicate.evaluate(values) for predicate in self.predicates]
        return reduce(np.logical_and, verdicts)


class _Verdicts:
    """The mapper that gives whether each value passes a test, asking once for each dictionary entry."""

    width = BOOLEANS.width
    merges_dictionaries = False

    def __init__(self, test: ColumnTest, prunes: bool) -> None:
        self._test, self._none_match = test, False
        self._needs_pages = not prunes or test.matches_null or test.output.field.type.is_nested

    def map_dictionary(self, dictionary: ColumnVector, slot: int) -> np.ndarray:
        verdicts = self._test.evaluate(dictionary)
        self._none_match = not (self._needs_pages or verdicts.any())
        return verdicts

    def map_values(self, values: ColumnVector, slot: int, starts_chunk: bool) -> np.ndarray:
        return self._test.evaluate(values)

    def takes_joined_dictionaries(self) -> bool:
        return True

    def forgot_dictionary(self) -> bool:
        return False

    def skips_dictionary_pages(self) -> bool:
        return self._none_match

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        return BooleanColumnVector(BOOLEANS.view(memory, size, slot), types.BOOL, validity)

    def drop(self, slots: int) -> None:
        pass


def passing_rows(test: ColumnTest, parts: list[Part], workers: Workers) -> list[tuple[Part, bool]]:
    """Each part with only its rows that pass, and whether it took a data page to tell."""
    return list(chain.from_iterable(workers.map(partial(_evaluate, test), _grouped(parts, test.output))))


def _grouped(parts: list[Part], output: Output) -> list[list[Part]]:
    """The parts to decode together.

    Alone, a part may be ruled out by its dictionary. For many small ones that takes longer than decoding.
    """
    if len(parts) < _MANY_PARTS:
        return [[part] for part in parts]
    alike = groupby(parts, lambda part: id(output.in_file(part.footer)))
    return [group for _, stored_alike in alike for group in few_at_a_time(stored_alike, 1)]


def few_at_a_time(parts: Iterable[Part], fewest: int) -> Iterator[list[Part]]:
    """Consecutive parts to filter together: the `fewest`, or more while they are small."""
    group: list[Part] = []
    size = 0
    for part in parts:
        stored = part.footer.row_groups[part.row_group]
        group.append(part)
        size += max(stored.total_byte_size, stored.num_rows * _LEAST_BYTES_OF_ROW, _LEAST_BYTES_OF_PART)
        if len(group) >= fewest and size >= _BYTES_TOGETHER:
            yield group
            group, size = [], 0
    if group:
        yield group


def _evaluate(test: ColumnTest, parts: list[Part], walker: PageWalker) -> list[tuple[Part, bool]]:
    field = test.output.in_file(parts[0].footer)
    if field is None:
        return [(part, False) for part in parts]
    workspace = walker.workspace
    pages_before, verdicts = workspace.stats.pages_decoded, _Verdicts(test, workspace.settings.use_indexes)
    stream = LeafStream(next(field.leaves()), walker, verdicts, reuses_memory=True)
    for part in parts:
        stream.add(part)
    left, flags, passing = sum([part.rows for part in parts]), _NO_FLAGS, []
    step = _NESTED_ROWS_PER_STEP if field.type.is_nested else _ROWS_PER_STEP
    for part in parts:
        candidates, matches, missing = part.selection, no_rows(part, workspace), part.rows
        start = row = candidates.start if candidates else 0
        while missing:
            if not len(flags):
                rows = min(step, left)
                if stream.fill(rows) < rows and stream.error:
                    raise stream.error()
                flags, left = _flags(test, field, stream.take(rows), rows, workspace), left - rows
            own, flags = flags[:missing], flags[missing:]
            row = mark_matches(candidates and candidates.bits, row, own, matches)
            missing -= len(own)
        passing.append(with_rows(part, matches, start, candidates.stop if candidates else part.rows))
    return [(part, workspace.stats.pages_decoded > pages_before) for part in passing]


def _flags(test: ColumnTest, field: Any, leaf: Any, rows: int, workspace: Workspace) -> np.ndarray:
    """Whether each row passes."""
    if not field.type.is_nested:
        return leaf.vector.values | leaf.vector.is_null() if test.matches_null else leaf.vector.values
    is_null = assemble(_first_leaf_only(field), [leaf], rows, workspace).is_null()
    return np.where(
        is_null, test.matches_null, all(predicate.matches_any_value for predicate in test.predicates)
    )


def _first_leaf_only(field: Any) -> Any:
    """A nested field with one of its leaves, which is enough to tell where it is null."""
    child = next(child for child in field.type.children if any(child.leaves()))
    return field.with_children((branch(child, stored_leaves(child)[0][0]),))
