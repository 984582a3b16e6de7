"""Finds the rows of some parts that match the filters: first by pruning, then by decoding their columns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from parquet_vec.column.parts import Kept, Parts, prefetch, read_file, union
from parquet_vec.column.workers import Workers
from parquet_vec.filters.predicate import Membership
from parquet_vec.filters.pruning import LeafPruner
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.footer import Footer, Read
from parquet_vec.kernels.compute.selection import mark_ranges
from parquet_vec.kernels.tables import Part
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.plan.plan import Plan
from parquet_vec.read.column_scan import alike_parts, group_by_forms
from parquet_vec.read.matching import (
    KeptMatches,
    Verdicts,
    is_worth_keeping,
    passing_residual_filter,
    passing_rows,
)
from parquet_vec.read.unstored import unstored_rows
from parquet_vec.vectors.dictionary import DictionaryVector

_VAIN_INDEXES = 4
"""After so many local row groups whose page indexes ruled nothing out, only one in so many is asked."""


def _is_applied_to_rows(test: ColumnTest) -> bool:
    """Return False for a test that only prunes row groups and pages.

    The consumer repeats an advisory test, so applying it here decodes its column twice. That pays only for
    a look-up of some values, which is likely to drop most rows.
    """
    if not test.is_advisory:
        return True
    return any(isinstance(predicate, Membership) and not predicate.negated for predicate in test.predicates)


class RowFilter:
    """A plan's filters, for one read. Each step takes all the parts that it is given."""

    def __init__(self, plan: Plan, workers: Workers, most_kept: float = 0) -> None:
        """A returned column that is tested last is kept with the parts, in at most `most_kept` bytes."""
        assert plan.filter is not None
        self._conjunctions = plan.filter.conjunctions
        self._workers = workers
        self._files = plan.file_set.files
        outputs, self._remainders = plan.filter.outputs, plan.filter.remainders
        self._forms = {
            id(outputs[n]): forms for own, forms in group_by_forms(outputs, self._files) for n in own
        }
        self._outlines = (
            np.array([id(file.footer.outline) for file in self._files]) if self._files[1:] else None
        )
        self._kept_name, self._most_kept = plan.kept_name, most_kept
        self._kept_workspace = workers.new_workspace() if self._kept_name is not None and most_kept else None
        self._vain_indexes = 0
        self._file_verdicts: dict[int, np.ndarray | None] = {}

    def may_match(self, parts: Parts) -> np.ndarray:
        """For each part, False if Hive keys, statistics or bloom filters rule all of it out."""
        return reduce(np.logical_or, [self._survivors(parts, tests)[0] for tests in self._conjunctions])

    def apply(self, parts: Parts) -> Parts:
        """The parts that have matching rows, with only those."""
        workspace, decoded_parts, found = self._workers.workspace, set[int](), []
        for tests in self._conjunctions:
            survives, has_index = self._survivors(parts, tests)
            left = parts[survives]
            if tests and (has_index := has_index[survives]).any():
                left = self._by_page_index(left, np.flatnonzero(has_index).tolist(), tests)
            for test in filter(_is_applied_to_rows, tests):
                passing = self._passing_and_kept(test, left, decoded_parts) if test is tests[-1] else None
                left = self._passing(test, left, decoded_parts) if passing is None else passing
            found.append(left)
        matching = union(found, workspace)
        decoded_parts.update(matching.table[:, Part.first_row].tolist())
        for remainder in self._remainders:
            matching = passing_residual_filter(matching, remainder, self._workers)
        workspace.stats.row_groups_skipped += len(parts) - len(decoded_parts)
        return matching

    def _passing(self, test: ColumnTest, parts: Parts, decoded_parts: set[int]) -> Parts:
        found = [parts[:0]]
        for _, own in alike_parts(parts, self._forms[id(test.output)]):
            field = test.output.in_file(self._files[own.table.item(0, Part.file)].footer)
            if field:
                verdicts = Verdicts(test.for_file(field), self._workers.settings.use_indexes, decoded_parts)
                own = passing_rows(verdicts, field, own, self._workers)
            found.append(own)
        if len(found) <= 2:
            return found[-1]
        return Parts(
            self._files,
            np.concatenate([own.table for own in found]),
            *zip(*[(own.bitmaps, own.fetched) for own in found], strict=True),
        )

    def _passing_and_kept(self, test: ColumnTest, parts: Parts, decoded_parts: set[int]) -> Parts | None:
        """As `_passing`; None unless the column is to be kept, and all files store it alike."""
        is_wanted = test.output.field.name == self._kept_name and len(parts)
        if not (self._kept_workspace and is_wanted) or self._forms[id(test.output)] is not None:
            return None
        field = test.output.in_file(self._files[parts.table.item(0, Part.file)].footer)
        if not (field and is_worth_keeping(field, parts, self._most_kept)):
            return None
        kept = KeptMatches(test.for_file(field), self._kept_workspace, decoded_parts)
        matching = passing_rows(kept, field, parts, self._workers)
        if len(matching):
            matching.kept = Kept(field, kept.column(has_other_rows=parts.bitmaps is not None))
        return matching

    def _survivors(self, parts: Parts, tests: list[ColumnTest]) -> tuple[np.ndarray, np.ndarray]:
        """For each part: whether it may have a row that passes all the tests, and has a page index to ask."""
        survives, has_index = np.ones(len(parts), np.bool_), np.zeros(len(parts), np.bool_)
        for test in tests:
            if (verdicts := self._verdicts_on_files(test)) is not None:
                survives &= verdicts[parts.table[:, Part.file]]
        start, workspace = 0, self._workers.workspace
        fetch = None if parts.remote_files is None else partial(prefetch, self._files, workspace=workspace)
        for _, own in alike_parts(parts, self._outlines) if self._workers.settings.use_indexes else ():
            rows = np.flatnonzero(survives[start : start + len(own)]) + start
            for pruner in self._pruners(own.table.item(0, Part.file), tests) if len(rows) else ():
                survives[rows], indexed = pruner.check(parts.table[rows], self._open, fetch)
                has_index[rows] |= indexed
                if not len(rows := rows[survives[rows]]):
                    break
            start += len(own)
        return survives, has_index

    def _open(self, file: int) -> tuple[Footer, Read]:
        return self._files[file].footer, partial(read_file, self._files[file], self._workers.workspace)

    def _pruners(self, file: int, tests: list[ColumnTest]) -> Iterator[LeafPruner]:
        """An INT96 column has none: only decoding it confirms its unit."""
        footer = self._files[file].footer
        for test in tests:
            field = test.output.in_file(footer)
            if field and field.column and field.column.physical_type is not PhysicalType.INT96:
                predicates = test.for_file(field).predicates
                yield from (LeafPruner(predicate, field.column, footer) for predicate in predicates)

    def _verdicts_on_files(self, test: ColumnTest) -> np.ndarray | None:
        """For each file, False if it lacks the column, and what stands in for that fails the test."""
        if id(test) not in self._file_verdicts:
            lacking = np.flatnonzero([test.output.in_file(file.footer) is None for file in self._files])
            verdicts = self._file_verdicts[id(test)] = (
                np.ones(len(self._files), np.bool_) if len(lacking) else None
            )
            if verdicts is not None:
                values = unstored_rows(test.output, lacking, np.ones_like(lacking), self._workers.workspace)
                values = values.expand() if isinstance(values, DictionaryVector) else values
                passes = test.evaluate(values) if values.null_count < values.size else False
                verdicts[lacking] = np.where(values.is_null(), test.matches_null, passes)
        return self._file_verdicts[id(test)]

    def _by_page_index(self, parts: Parts, indexed: list[int], tests: list[ColumnTest]) -> Parts:
        workspace, starts = self._workers.workspace, parts.starts()
        places = parts.table[indexed][:, [Part.file, Part.row_group]].tolist()
        pruners = {file: list(self._pruners(file, tests)) for file, _ in places}
        wanted = (
            (file, *span)
            for file, row_group in places
            for pruner in (pruners[file] if self._files[file].pages.is_remote else ())
            for span in pruner.index_ranges(row_group)
        )
        fetched, ruled_out = prefetch(self._files, wanted, workspace), []
        for row, (file, row_group) in zip(indexed, places, strict=True):
            self._vain_indexes += 1
            is_due = self._vain_indexes <= _VAIN_INDEXES or self._vain_indexes % _VAIN_INDEXES == 0
            for pruner in pruners[file] if is_due or self._files[file].pages.is_remote else ():
                unmatched = pruner.unmatched_rows(row_group, self._open(file)[1])
                if unmatched is not None and len(unmatched):
                    ruled_out.append(unmatched + starts[row])
                    self._vain_indexes = 0
        if not ruled_out:
            return parts.holding(fetched)
        bits = parts.empty_bitmap(workspace)
        mark_ranges(np.concatenate(ruled_out), bits)
        return parts.narrowed(parts.bitmap(workspace) & ~bits).holding(fetched)
