"""Finds the rows of some row groups that match a read's filters.

The filters are an OR of conjunctions, and each conjunction has a test for each of its columns. Partitions,
statistics and bloom filters first rule out row groups, and page indexes then rule out pages. Each test's
column is decoded only for the rows that are left. The residual filters, which pyarrow evaluates, come last.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from parquet_vec.decode.row_groups import Kept, RowGroups, prefetch, read_file, union
from parquet_vec.decode.workers import Workers
from parquet_vec.filters.predicate import Membership
from parquet_vec.filters.pruning import LeafPruner
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.footer import Footer, Read
from parquet_vec.kernels.rows.selection import mark_ranges
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.plan.plan import Plan
from parquet_vec.read.columns.column_scan import alike_row_groups, first_file, group_by_forms
from parquet_vec.read.columns.missing_columns import missing_column_rows
from parquet_vec.read.filter.matching import (
    KeptMatches,
    Verdicts,
    is_worth_keeping,
    passing_decoded,
    passing_rows,
)
from parquet_vec.vectors.dictionary import DictionaryVector

_FRUITLESS_INDEXES = 4
"""Once this many local page indexes in a row have ruled nothing out, only one in this many is read.

Parsing an index costs Python time for each row group, and on unsorted data it never rules anything out.
"""


def _is_applied_to_rows(test: ColumnTest) -> bool:
    """Return False for a test that only prunes row groups and pages.

    A test is advisory if the consumer, such as Polars, applies it again. Applying it here too decodes its
    column twice. That pays only for a look-up of some values, which is likely to drop most rows.
    """
    if not test.is_advisory:
        return True
    return any(isinstance(predicate, Membership) and not predicate.negated for predicate in test.predicates)


class RowFilter:
    """Applies a plan's filters during one read. Each step handles all the row groups that it is given."""

    def __init__(self, plan: Plan, workers: Workers, most_kept: float = 0) -> None:
        """Prepare to filter the row groups of a plan.

        If the result also has the column that is tested last, its matching values are kept for the result,
        provided that they are sure to fit in `most_kept` bytes.
        """
        assert plan.filter is not None
        self._conjunctions = plan.filter.conjunctions
        self._workers = workers
        self._files = plan.file_set.files
        self._residual_filters = plan.filter.residual_filters
        result_columns = plan.filter.result_columns
        self._forms: dict[int, np.ndarray | None] = {}
        """For the identity of each tested column, each file's form of it, or None if all have the same."""
        for positions, forms in group_by_forms(result_columns, self._files):
            for position in positions:
                self._forms[id(result_columns[position])] = forms
        self._shared_metadata_ids = None
        """A number for each file. Files with the same number share a schema, a writer and pruners."""
        if len(self._files) > 1:
            self._shared_metadata_ids = np.array([id(file.footer.shared_metadata) for file in self._files])
        self._kept_name = plan.kept_name
        self._most_kept = most_kept
        self._kept_workspace = workers.new_workspace() if self._kept_name is not None and most_kept else None
        self._fruitless_indexes = 0
        """The number of row groups with a page index that have gone by since one ruled out a page."""
        self._file_verdicts: dict[int, np.ndarray | None] = {}
        """The results of `_verdicts_on_files`, by the identity of the test."""

    def may_match(self, row_groups: RowGroups) -> np.ndarray:
        """Return, for each row group, False if partition values, statistics or bloom filters rule it out."""
        return reduce(np.logical_or, [self._survivors(row_groups, tests)[0] for tests in self._conjunctions])

    def apply(self, row_groups: RowGroups) -> RowGroups:
        """Return the row groups that have matching rows, narrowed to those rows."""
        workspace = self._workers.workspace
        decoded_row_groups: set[int] = set()  # The others count as skipped in the read's statistics.
        found = [self._passing_all(tests, row_groups, decoded_row_groups) for tests in self._conjunctions]
        matching = union(found, workspace)
        decoded_row_groups.update(matching.table[:, RowGroup.first_row].tolist())
        for residual in self._residual_filters:
            matching = passing_decoded(matching, residual.result_columns, residual.evaluate, self._workers)
        workspace.stats.row_groups_skipped += len(row_groups) - len(decoded_row_groups)
        return matching

    def _passing_all(
        self, tests: list[ColumnTest], row_groups: RowGroups, decoded_row_groups: set[int]
    ) -> RowGroups:
        """Narrow row groups to the rows that pass every test of one conjunction."""
        survives, has_index = self._survivors(row_groups, tests)
        left = row_groups[survives]
        has_index = has_index[survives]
        if has_index.any():
            left = self._by_page_index(left, np.flatnonzero(has_index).tolist(), tests)
        for test in filter(_is_applied_to_rows, tests):
            passing = None
            if test is tests[-1]:  # Only the last test's matches are exactly the rows of the result.
                passing = self._passing_and_kept(test, left, decoded_row_groups)
            left = self._passing(test, left, decoded_row_groups) if passing is None else passing
        return left

    def _passing(self, test: ColumnTest, row_groups: RowGroups, decoded_row_groups: set[int]) -> RowGroups:
        """Narrow row groups by one test. Files that lack its column have been judged by `_survivors`."""
        if isinstance(test.result_column, NumberedColumn):
            return passing_decoded(
                row_groups, [test.result_column], lambda columns, _: test.evaluate(columns[0]), self._workers
            )
        prunes = self._workers.settings.use_indexes
        found = []
        for _, alike in alike_row_groups(row_groups, self._forms[id(test.result_column)]):
            field = test.result_column.in_file(first_file(alike).footer)
            if field:
                verdicts = Verdicts(test.for_file(field), prunes, decoded_row_groups)
                found.append(passing_rows(verdicts, field, alike, self._workers))
            else:
                found.append(alike)
        if len(found) <= 1:
            return found[0] if found else row_groups[:0]
        return RowGroups(
            self._files,
            np.concatenate([passing.table for passing in found]),
            bitmaps=[passing.bitmaps for passing in found],
            fetched=[passing.fetched for passing in found],
        )

    def _passing_and_kept(
        self, test: ColumnTest, row_groups: RowGroups, decoded_row_groups: set[int]
    ) -> RowGroups | None:
        """Narrow row groups by one test, and keep the matching values of its column for the result.

        Return None, with nothing decoded, if the column cannot be kept or is cheaper to decode again.
        """
        is_wanted = test.result_column.field.name == self._kept_name and len(row_groups)
        if not (self._kept_workspace and is_wanted) or self._forms[id(test.result_column)] is not None:
            return None
        field = test.result_column.in_file(first_file(row_groups).footer)
        if not (field and is_worth_keeping(test.for_file(field), field, row_groups, self._most_kept)):
            return None
        kept = KeptMatches(test.for_file(field), row_groups.wanted, self._kept_workspace, decoded_row_groups)
        matching = passing_rows(kept, field, row_groups, self._workers)
        if len(matching):
            matching.kept = Kept(field, kept.column(has_other_rows=row_groups.bitmaps is not None))
        return matching

    def _survivors(self, row_groups: RowGroups, tests: list[ColumnTest]) -> tuple[np.ndarray, np.ndarray]:
        """Judge row groups by their partition values, statistics and bloom filters.

        Return two flags for each row group: whether it may have a row that passes all the tests, and whether
        a tested column has a page index in it.
        """
        survives = np.ones(len(row_groups), np.bool_)
        has_index = np.zeros(len(row_groups), np.bool_)
        for test in tests:
            if (verdicts := self._verdicts_on_files(test)) is not None:
                survives &= verdicts[row_groups.table[:, RowGroup.file]]
        if not self._workers.settings.use_indexes:
            return survives, has_index
        fetch = None
        if row_groups.remote_files is not None:
            fetch = partial(prefetch, self._files, workspace=self._workers.workspace)
        start = 0
        for _, alike in alike_row_groups(row_groups, self._shared_metadata_ids):
            positions = np.flatnonzero(survives[start : start + len(alike)]) + start
            start += len(alike)
            if not len(positions):
                continue
            for pruner in self._pruners(alike.table.item(0, RowGroup.file), tests):
                survives[positions], indexed = pruner.check(row_groups.table[positions], self._open, fetch)
                has_index[positions] |= indexed
                positions = positions[survives[positions]]
                if not len(positions):
                    break
        return survives, has_index

    def _open(self, file: int) -> tuple[Footer, Read]:
        """Return a file's footer, and a function that reads bytes of that file."""
        return self._files[file].footer, partial(read_file, self._files[file], self._workers.workspace)

    def _pruners(self, file: int, tests: list[ColumnTest]) -> Iterator[LeafPruner]:
        """Yield a pruner for each predicate on a leaf that a file stores.

        An INT96 leaf gets none, since only decoding its values confirms its unit.
        """
        footer = self._files[file].footer
        for test in tests:
            field = test.result_column.in_file(footer)
            if field and field.column and field.column.physical_type is not PhysicalType.INT96:
                predicates = test.for_file(field).predicates
                yield from (LeafPruner(predicate, field.column, footer) for predicate in predicates)

    def _verdicts_on_files(self, test: ColumnTest) -> np.ndarray | None:
        """Return, for each file, False if it lacks the column and its partition value or null fails the test.

        The result is None if no file lacks the column.
        """
        if id(test) not in self._file_verdicts:
            self._file_verdicts[id(test)] = self._judge_files(test)
        return self._file_verdicts[id(test)]

    def _judge_files(self, test: ColumnTest) -> np.ndarray | None:
        lacking = np.flatnonzero([test.result_column.in_file(file.footer) is None for file in self._files])
        if not len(lacking) or isinstance(test.result_column, NumberedColumn):
            return None
        # All the rows of such a file have the same value, so one row stands for the file.
        one_each = np.ones_like(lacking)
        values = missing_column_rows(test.result_column, lacking, one_each, self._workers.workspace)
        if isinstance(values, DictionaryVector):
            values = values.expand()
        passes = test.evaluate(values) if values.null_count < values.size else False
        verdicts = np.ones(len(self._files), np.bool_)
        verdicts[lacking] = np.where(values.is_null(), test.matches_null, passes)
        return verdicts

    def _by_page_index(self, row_groups: RowGroups, indexed: list[int], tests: list[ColumnTest]) -> RowGroups:
        """Drop the rows of the pages that page indexes rule out, in the row groups at `indexed`."""
        workspace = self._workers.workspace
        starts = row_groups.starts()
        numbers = row_groups.table[indexed][:, [RowGroup.file, RowGroup.number]].tolist()
        pruners = {file: list(self._pruners(file, tests)) for file, _ in numbers}
        remote_ranges = (
            (file, *byte_range)
            for file, row_group in numbers
            if self._files[file].pages.is_remote
            for pruner in pruners[file]
            for byte_range in pruner.index_ranges(row_group)
        )
        fetched = prefetch(self._files, remote_ranges, workspace)
        ruled_out = []
        for position, (file, row_group) in zip(indexed, numbers, strict=True):
            self._fruitless_indexes += 1
            is_due = (
                self._fruitless_indexes <= _FRUITLESS_INDEXES
                or self._fruitless_indexes % _FRUITLESS_INDEXES == 0
            )
            # A remote index has been fetched already, and may save a request, so it is always read.
            if not (is_due or self._files[file].pages.is_remote):
                continue
            for pruner in pruners[file]:
                unmatched = pruner.unmatched_rows(row_group, self._open(file)[1])
                if unmatched is not None and len(unmatched):
                    ruled_out.append(unmatched + starts[position])
                    self._fruitless_indexes = 0
        if not ruled_out:
            return row_groups.holding(fetched)
        bits = row_groups.empty_bitmap(workspace)
        mark_ranges(np.concatenate(ruled_out), bits)
        return row_groups.narrowed(row_groups.bitmap(workspace) & ~bits).holding(fetched)
