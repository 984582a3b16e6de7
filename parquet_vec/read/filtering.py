"""Finds the rows of each part that match the filters: first by pruning, then by decoding their columns."""

from __future__ import annotations

from functools import reduce

import numpy as np

from parquet_vec.column.chunk import Part
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.filters.conditions import Condition
from parquet_vec.filters.pruning import LeafPruner
from parquet_vec.filters.text_keys import bind_key
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.footer import Footer
from parquet_vec.plan.projection import Projection
from parquet_vec.plan.row_selection import bits_of_ranges, group_rows, with_rows
from parquet_vec.read.field_stream import unstored_rows
from parquet_vec.read.matching import ColumnTest, passing_rows
from parquet_vec.read.prefetch import prefetch_indexes, prefetch_pages
from parquet_vec.read.workers import Workers
from parquet_vec.vectors.dictionary import DictionaryVector


class Filter:
    """An OR of ANDs, bound to the dataset's columns."""

    def __init__(
        self, conditions: list[list[Condition]], projection: Projection, use_statistics: bool
    ) -> None:
        self._use_statistics = use_statistics
        outputs = {
            name: projection.output(name)
            for name in dict.fromkeys(c.column for each in conditions for c in each)
        }
        self.outputs = list(outputs.values())
        self._conjunctions: list[list[ColumnTest]] = []
        for conjunction in conditions:
            tests: dict[str, ColumnTest] = {}
            for condition in conjunction:
                output = outputs[condition.column]
                tests.setdefault(condition.column, ColumnTest(output, [])).predicates.append(
                    bind_key(condition, output.field.type, projection.key_values(condition.column))
                )
            self._conjunctions.append(list(tests.values()))
        self._file_verdicts: dict[tuple[int, int], bool] = {}
        self._latest_pruners: tuple[object, object, list[LeafPruner]] = None, None, []

    def may_match(self, part: Part, walker: PageWalker) -> bool:
        """False if Hive keys, statistics or bloom filters rule the whole part out."""
        return any(self._survives(part, tests, walker) for tests in self._conjunctions)

    def apply(self, parts: list[Part], workers: Workers) -> list[Part]:
        """Each part with only its matching rows, which may be none. Each step takes all the parts."""
        walker, decoded_before = workers.walker, set[int]()
        found: list[list[Part]] = [[] for _ in parts]
        fetched: list[object] = []
        for tests in self._conjunctions:
            left = {
                n: part for n, part in enumerate(parts) if part.rows and self._survives(part, tests, walker)
            }
            if self._use_statistics:
                fetched += prefetch_indexes(left.values(), [test.output for test in tests], walker)
                left = {n: self._by_page_index(part, tests, walker) for n, part in left.items()}
            for test in tests:
                left = {n: part for n, part in left.items() if part.rows}
                fetched += prefetch_pages(left.values(), [test.output], walker)
                results = passing_rows(test, list(left.values()), workers)
                decoded_before |= {n for n, (_, decoded) in zip(left, results, strict=True) if decoded}
                left = {n: part for n, (part, _) in zip(left, results, strict=True)}
            for n, part in left.items():
                found[n] += [part] if part.rows else []
        skipped = sum(
            bool(part.rows) and not found[n] and n not in decoded_before for n, part in enumerate(parts)
        )
        walker.workspace.stats.row_groups_skipped += skipped
        return [_union(part, matches, fetched) for part, matches in zip(parts, found, strict=True)]

    def _survives(self, part: Part, tests: list[ColumnTest], walker: PageWalker) -> bool:
        workspace = walker.workspace
        for test in tests:
            if not (test.output.in_file(part.footer) or self._file_passes(part, test, workspace)):
                return False
        for pruner in self._pruners(part.footer, tests):
            if not pruner.may_match(part.row_group, walker.window.open(part.source), workspace.stats):
                return False
        return True

    def _pruners(self, footer: Footer, tests: list[ColumnTest]) -> list[LeafPruner]:
        """An INT96 column has none: only decoding it confirms its unit."""
        earlier_footer, earlier_tests, pruners = self._latest_pruners
        if self._use_statistics and not (footer is earlier_footer and tests is earlier_tests):
            fields = [(test, test.output.in_file(footer)) for test in tests]
            pruners = [
                LeafPruner(predicate, field.column, footer)
                for test, field in fields
                if field and field.column and field.column.physical_type is not PhysicalType.INT96
                for predicate in test.predicates
            ]
            self._latest_pruners = footer, tests, pruners
        return pruners

    def _file_passes(self, part: Part, test: ColumnTest, workspace: Workspace) -> bool:
        """The verdict on a file that lacks the column."""
        key = part.file_number, id(test)
        if key not in self._file_verdicts:
            value = unstored_rows(test.output, [(part.file_number, 1)], workspace)
            value = value.expand() if isinstance(value, DictionaryVector) else value
            self._file_verdicts[key] = (
                test.matches_null if value.null_count else bool(test.evaluate(value)[0])
            )
        return self._file_verdicts[key]

    def _by_page_index(self, part: Part, tests: list[ColumnTest], walker: PageWalker) -> Part:
        workspace, reader = walker.workspace, walker.window.open(part.source)
        for pruner in self._pruners(part.footer, tests):
            ranges = pruner.candidate_rows(part.row_group, reader, workspace.stats)
            if ranges == []:
                return Part(*part[:4], 0)
            if ranges is not None and ranges != [(0, group_rows(part))]:
                bits = bits_of_ranges(part, ranges, workspace)
                if part.selection:
                    bits &= part.selection.bits
                part = with_rows(part, bits, ranges[0][0], ranges[-1][1])
                if not part.rows:
                    break
        return part


def _union(part: Part, matches: list[Part], fetched: object) -> Part:
    if not matches:
        return Part(*part[:4], 0)
    selections = [match.selection for match in matches if match.selection]
    if len(matches) == 1:
        part = matches[0]
    elif len(selections) == len(matches):
        bits = reduce(np.bitwise_or, [selection.bits for selection in selections])
        part = with_rows(part, bits, min(s.start for s in selections), max(s.stop for s in selections))
    return part._replace(fetched=fetched) if fetched else part
