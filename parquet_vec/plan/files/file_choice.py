"""Which of a listing's files one read needs. They are opened all at once, or a few at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.files.file_set import FileSet, FixedSchema
from parquet_vec.files.hive.partition_columns import (
    HivePartitions,
    add_partition_columns,
    is_ordinary,
    needs_first_footer,
    saved_types,
)
from parquet_vec.files.listing import Listing
from parquet_vec.files.opening import FOOTERS_IN_FLIGHT, Opener
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.options import ReadOptions
from parquet_vec.plan.files.directory_filter import PartitionFilter, can_rule_out, filtered_columns
from parquet_vec.plan.files.partition_checks import check_partitions
from parquet_vec.plan.filter_plan import UNSUITED_TYPES
from parquet_vec.plan.plan import Plan
from parquet_vec.stats import ReadStats
from parquet_vec.system.lazy import cached_property

_UNREADABLE = (ParquetError, OSError)


class FileChoice:
    """`numbers` are the files that the filters' partition columns leave; if none, one that types the empty
    result."""

    def __init__(
        self,
        listing: Listing,
        options: ReadOptions,
        stats: ReadStats,
        fixed_schema: FixedSchema | None = None,
        count_rows: Callable[[Plan], int] | None = None,
        is_for_reading: bool = True,
    ) -> None:
        """`count_rows` runs the plans that check files against their directories. A schema needs no check."""
        self._options, self._fixed_schema, self._count_rows = options, fixed_schema, count_rows
        self._opener = Opener(listing, options, stats, is_for_reading)
        self._elsewhere: dict[str, Schema | None] = {}
        self._listing = listing
        if listing.partitions and can_rule_out(options):
            self.numbers: Sequence[int] = self._remaining()
        else:
            self._listing = listing.complete()
            self.numbers = range(len(self._listing.found))

    @cached_property
    def _first_footer(self) -> Footer | None:
        """The footer that tells which partition columns are stored, and which types pandas saved, whatever
        the filters.

        It is that of the source's first file that has rows and can be opened.
        """
        if not (
            self._listing.partitions and needs_first_footer(self._listing.partitions.names, self._options)
        ):
            return None
        number = self._first_with_rows(self._listing)
        if number is not None and self._listing.found.has_all_before(number):
            return self._open([number])[0].footer
        footers = (file.footer for _, file in self._readable(self._listing.complete()))
        return next((footer for footer in footers if footer.num_rows), None)

    def _first_with_rows(self, listing: Listing) -> int | None:
        return next((number for number, file in self._readable(listing) if file.footer.num_rows), None)

    def _remaining(self) -> Sequence[int]:
        """The files that their directories do not rule out."""
        listing, partition_filter = self._listing, PartitionFilter(self._options)
        count = len(listing.found)
        if not (partitions := listing.partitions):
            return range(count)
        may_match = partition_filter.verdicts(
            partitions, partition_filter.columns(partitions, self._first_footer)
        )
        numbers = np.flatnonzero(may_match[:count]).tolist()
        if not numbers and (sample := self._first_with_rows(listing)) is not None:
            numbers = [sample]
        if listing.unlisted and (
            not numbers
            or may_match[count:].any()
            or not self._has_settled_types(partitions, partition_filter)
        ):
            self._listing = listing.complete()
            return self._remaining()
        return numbers or [0]

    def _has_settled_types(self, partitions: HivePartitions, partition_filter: PartitionFilter) -> bool:
        """Whether the partition columns have the types that they would have if all the directories were
        listed."""
        first = self._first_footer
        stored = first.schema.names if first else []
        names = [
            name
            for name in partitions.names
            if partition_filter.needs_all_values(name) and name not in stored
        ]
        saved = saved_types(first, names)
        return all(partitions.is_settled(name, saved.get(name)) for name in names)

    def _open(self, numbers: Iterable[int]) -> list[File]:
        return self._opener.open(list(map(self._listing.found.source, numbers)))

    def _readable(
        self,
        listing: Listing,
        numbers: Sequence[int] = (),
        skipped: tuple[type[Exception], ...] = _UNREADABLE,
    ) -> Iterator[tuple[int, File]]:
        """Some files or all, opened as they are asked for. One that has been ruled out need not be sound."""
        numbers, start = numbers or range(len(listing.found)), 0
        while sources := list(map(listing.found.source, numbers[start : start + _count_to_open(start)])):
            with suppress(*skipped):
                self._opener.open(sources)
            for source in sources:
                start += 1
                if source not in self._opener.files:
                    break
                yield numbers[start - 1], self._opener.files[source]

    def plan(self, file_set: FileSet | None = None) -> Plan:
        """If a filter fails on a column that has only nulls in the chosen files, the others type it."""
        file_set, options = file_set or self.file_set(self.numbers), self._options
        try:
            return Plan(file_set, options)
        except UNSUITED_TYPES:
            may_change = file_set.search_elsewhere and not self.has_fixed_types
            if not (
                may_change and any(map(file_set.has_only_nulls, filtered_columns(options) or file_set.names))
            ):
                raise
        self._listing = self._listing.complete()
        return Plan(self.file_set([number for number, _ in self._readable(self._listing)]), options)

    @property
    def has_fixed_types(self) -> bool:
        """Whether the columns' types are the same whichever files are opened."""
        return self._fixed_schema is not None or isinstance(self._options.schema, Schema)

    def for_schema(self) -> FileSet:
        """The files that have a say in the columns. A damaged one fails only the reads of its partition."""
        options = self._options
        most = 1 if isinstance(options.schema, Schema) and options.rows is None else None
        try:
            self._open(self.numbers[:most])
        except CorruptFileError:
            files = self._readable(self._listing, self.numbers, (CorruptFileError,))
            if not (self._listing.partitions and (sound := [number for number, _ in islice(files, most)])):
                raise
            self.numbers = sound
        return self.file_set(self.numbers[:most])

    def open_next(self, done: int, count: int | None = None) -> dict[int, File]:
        """Some of the chosen files after the first `done`. One that cannot be opened raises in its turn."""
        count = _count_to_open(done) if count is None else min(count, FOOTERS_IN_FLIGHT)
        numbers, files = self.numbers[done : done + count], {}
        try:
            self._open(numbers)
        except _UNREADABLE:
            if self._listing.found.source(numbers[0]) not in self._opener.files:
                raise
        for number in numbers:
            if (file := self._opener.files.get(self._listing.found.source(number))) is None:
                break
            files[number] = file
        return files

    def release(self, files: Iterable[File]) -> None:
        """Let go of what is held of some files."""
        self._opener.release(file.source for file in files)

    def file_set(self, numbers: Sequence[int]) -> FileSet:
        """Some of the chosen files."""
        listing, options = self._listing, self._options
        reader = listing.found.source(numbers[0]).open() if len(numbers) == 1 else None
        file_set = FileSet(self._open(numbers), reader)
        if len(numbers) < len(listing.found) or listing.unlisted:
            file_set.elsewhere, file_set.search_elsewhere = self._elsewhere, self._search
            file_set.search_all = self._all_schemas
            if isinstance(options.schema, Schema):
                file_set.label_ranges = None
        if listing.partitions and options.partitioning is not None:
            add_partition_columns(file_set, listing.partitions, numbers, self._first_footer, options)
            file_set.directories = [listing.found.directories[number] for number in numbers]
            if self._count_rows:
                check_partitions(
                    file_set, listing.partitions, numbers, self._first_footer, options, self._count_rows
                )
        if self._fixed_schema:
            file_set.keep(self._fixed_schema)
        return file_set

    def _search(self, name: str) -> Schema | None:
        """The schema of a partition column, or else of the first file that has a column."""
        listing, options = self._listing.complete(), self._options
        if listing.partitions and name in listing.partitions.names and options.partitioning is not None:
            first = self._first_footer
            if first and is_ordinary(name, first, options):
                return first.schema
            saved = saved_types(first, listing.partitions.names).get(name)
            return Schema([listing.partitions.column(name, options.partition_type(name), saved).field])
        schemas = (schema for _, schema in self._all_schemas())
        return next((schema for schema in schemas if name in schema or schema.leaves_at(name)), None)

    def _all_schemas(self) -> Iterator[tuple[str, Schema]]:
        for _, file in self._readable(self._listing.complete()):
            yield file.source.name, file.footer.schema


def _count_to_open(done: int) -> int:
    """As many as have been opened, so that a read that stops early has not opened many in vain."""
    return min(max(done, 1), FOOTERS_IN_FLIGHT)
