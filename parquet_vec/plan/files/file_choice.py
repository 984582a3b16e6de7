"""Chooses which of a listing's files one read needs, and opens them all at once or a few at a time.

Filters rule out files by the names of their directories. One footer then confirms that choice, because only a
footer shows that pandas saved another type for a partition column, or that the files store the column
themselves. Any doubt leads to opening or listing more, and never less.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.files.file_set import FileSet, FixedSchema, Share
from parquet_vec.files.listing import Listing
from parquet_vec.files.opening import FOOTERS_IN_FLIGHT, Opener
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.options import ReadOptions
from parquet_vec.plan.plan import Plan
from parquet_vec.stats import ReadStats
from parquet_vec.system.lazy import cached_property

if TYPE_CHECKING:
    from parquet_vec.files.hive.partition_columns import HivePartitions
    from parquet_vec.plan.files.directory_filter import PartitionFilter

_UNREADABLE = (ParquetError, OSError)


def partition_filter_for(options: ReadOptions) -> PartitionFilter | None:
    """Return the filter that rules out a read's files by their directories, or None if nothing may.

    Nothing may if the read asks for row numbers, which count over all the files, or if columns are matched
    by id, since a directory keeps the name that its column had when it was written.
    """
    counts_rows = options.rows is not None or options.row_groups is not None
    has_partitions = options.partitioning is not None and options.match_by == "name"
    if not options.filters or not has_partitions or counts_rows:
        return None
    from parquet_vec.plan.files.directory_filter import PartitionFilter

    return PartitionFilter(options)


class FileChoice:
    """The files of a listing that one read needs.

    `numbers` are their places in the listing. If the filters rule out every file, it holds one file all the
    same, from which the empty result takes its columns.
    """

    shares: tuple[Share, ...] = ()
    """The random shares of the files' rows to which the dataset is limited."""
    _matched_by: PartitionFilter | None = None
    """The filter that kept the chosen files. It is None if they are all the files, or only a sample."""

    def __init__(
        self,
        listing: Listing,
        options: ReadOptions,
        stats: ReadStats,
        fixed_schema: FixedSchema | None = None,
        count_rows: Callable[[Plan], int] | None = None,
        is_for_reading: bool = True,
    ) -> None:
        """Choose the files, opening only those that the choice itself depends on.

        `count_rows` runs the plans that check files against their directories. A caller that wants only a
        schema leaves it out.
        """
        self._options = options
        self._fixed_schema = fixed_schema
        self._count_rows = count_rows
        self._opener = Opener(listing, options, stats, is_for_reading)
        self._elsewhere: dict[str, Schema | None] = {}
        self._listing = listing
        partition_filter = partition_filter_for(options) if listing.partitions else None
        if partition_filter:
            self.numbers: Sequence[int] = self._not_ruled_out(partition_filter)
        else:
            self._listing = listing.complete()
            self.numbers = range(len(self._listing.found))

    @cached_property
    def _first_footer(self) -> Footer | None:
        """The footer that tells which partition columns the files store, and their pandas types.

        It belongs to the source's first file that has rows and can be opened, so it is the same whatever the
        filters are. It is None if the options leave nothing for a footer to tell.
        """
        from parquet_vec.files.hive.partition_columns import needs_first_footer

        partitions = self._listing.partitions
        if not (partitions and needs_first_footer(partitions.names, self._options)):
            return None
        listing = self._listing
        if listing.first_footer is None:
            listing.first_footer = self._find_first_footer()
        return listing.first_footer

    def _find_first_footer(self) -> Footer | None:
        number = self._first_with_rows(self._listing)
        if number is not None and self._listing.found.has_all_before(number):
            return self._open([number])[0].footer
        # The first file may be in a directory that has not been listed.
        footers = (file.footer for _, file in self._readable(self._listing.complete()))
        return next((footer for footer in footers if footer.num_rows), None)

    def _first_with_rows(self, listing: Listing) -> int | None:
        return next((number for number, file in self._readable(listing) if file.footer.num_rows), None)

    def _not_ruled_out(self, partition_filter: PartitionFilter) -> Sequence[int]:
        """Return the numbers of the files that their directories do not rule out."""
        listing = self._listing
        count = len(listing.found)
        partitions = listing.partitions
        if not partitions:
            return range(count)
        columns = partition_filter.columns(partitions, self._first_footer)
        may_match = partition_filter.verdicts(partitions, columns)
        numbers = np.flatnonzero(may_match[:count]).tolist()
        self._matched_by = partition_filter if numbers else None
        if not numbers:
            # An empty result still needs a file to take its columns from.
            sample = self._first_with_rows(listing)
            numbers = [] if sample is None else [sample]
        if listing.unlisted:
            # The walk ruled those directories out before it could see a footer, so it may have been wrong.
            are_ruled_out = not may_match[count:].any()
            if not (numbers and are_ruled_out and self._has_settled_types(partitions, partition_filter)):
                self._listing = listing.complete()
                return self._not_ruled_out(partition_filter)
        return numbers or [0]

    def _has_settled_types(self, partitions: HivePartitions, partition_filter: PartitionFilter) -> bool:
        """Return whether listing the remaining directories could not change a partition column's type."""
        from parquet_vec.files.hive.partition_columns import saved_types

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
        """Yield the number and the file of each of `numbers`, or of all, opening them as needed.

        Files that raise a `skipped` error are passed over, since a file that the read does not need may be
        damaged.
        """
        numbers = numbers or range(len(listing.found))
        done = 0
        while done < len(numbers):
            group = numbers[done : done + _count_to_open(done)]
            sources = list(map(listing.found.source, group))
            with suppress(*skipped):
                self._opener.open(sources)
            for number, source in zip(group, sources, strict=True):
                done += 1
                if source not in self._opener.files:
                    break  # opening stopped at this file, so the next group starts after it
                yield number, self._opener.files[source]

    def plan(self, file_set: FileSet | None = None) -> Plan:
        """Return the plan for a file set, or else for all the chosen files.

        A column that has only nulls in those files may have a type that its filter does not suit. The plan is
        then made again from all the source's files, which may give the column its real type.
        """
        file_set = file_set or self.file_set(self.numbers)
        if not self._options.filters:
            return Plan(file_set, self._options)
        if self._matched_by and self._matched_by.passes_all_rows(file_set):
            # Applying the filters again would add a sixth to the time of reading a small partition.
            return Plan(file_set, self._options._replace(filters=None))
        from parquet_vec.plan.filter_plan import UNSUITED_TYPES

        try:
            return Plan(file_set, self._options)
        except UNSUITED_TYPES:
            if not self._may_be_retyped(file_set):
                raise
        self._listing = self._listing.complete()
        numbers = [number for number, _ in self._readable(self._listing)]
        return Plan(self.file_set(numbers), self._options)

    def _may_be_retyped(self, file_set: FileSet) -> bool:
        """Return whether opening the source's other files could change the type of a filtered column."""
        if self.has_fixed_types or not file_set.search_elsewhere:
            return False
        from parquet_vec.plan.files.directory_filter import filtered_columns

        names = filtered_columns(self._options) or file_set.names
        return any(map(file_set.has_only_nulls, names))

    @property
    def has_fixed_types(self) -> bool:
        """Whether the columns' types are the same whichever files are opened."""
        return self._fixed_schema is not None or isinstance(self._options.schema, Schema)

    def for_schema(self) -> FileSet:
        """Return the files that decide the result's columns.

        In a partitioned source, damaged files are left out, so that each fails only the reads of its own
        partition.
        """
        options = self._options
        # A whole schema fixes the columns, so one file is enough, unless `rows` must be checked too.
        most = 1 if isinstance(options.schema, Schema) and options.rows is None else None
        try:
            self._open(self.numbers[:most])
        except CorruptFileError:
            if not self._listing.partitions:
                raise
            files = self._readable(self._listing, self.numbers, (CorruptFileError,))
            sound = [number for number, _ in islice(files, most)]
            if not sound:
                raise
            self.numbers = sound
        return self.file_set(self.numbers[:most])

    def open_next(self, done: int, count: int | None = None) -> dict[int, File]:
        """Open some of the chosen files after the first `done`, and return them by number.

        The result stops before a file that cannot be opened. That file raises when it is the first one asked
        for.
        """
        count = _count_to_open(done) if count is None else min(count, FOOTERS_IN_FLIGHT)
        numbers = self.numbers[done : done + count]
        try:
            self._open(numbers)
        except _UNREADABLE:
            if self._listing.found.source(numbers[0]) not in self._opener.files:
                raise
        files = {}
        for number in numbers:
            file = self._opener.files.get(self._listing.found.source(number))
            if file is None:
                break
            files[number] = file
        return files

    def rows_in(self, number: int, file: File) -> int:
        """Return how many rows the opened file of this number adds to the source."""
        return file.footer.num_rows

    def release(self, files: Iterable[File]) -> None:
        """Let go of any bytes that are held for some files."""
        self._opener.release(file.source for file in files)

    def file_set(self, numbers: Sequence[int]) -> FileSet:
        """Open some of the listing's files, and return them with their partition columns."""
        listing = self._listing
        options = self._options
        reader = self._opener.reader_of(listing.found.source(numbers[0])) if len(numbers) == 1 else None
        file_set = FileSet(self._open(numbers), reader)
        file_set.shares = self.shares
        if listing.partitions:
            file_set.directories = [listing.found.directories[number] for number in numbers]
        if len(numbers) < len(listing.found) or listing.unlisted:
            # The source has other files, which may have a column that these lack.
            file_set.elsewhere = self._elsewhere
            file_set.search_elsewhere = self._schema_with_column
            file_set.search_all = self._all_schemas
            if isinstance(options.schema, Schema):
                file_set.label_ranges = None
        if listing.partitions and options.partitioning is not None:
            from parquet_vec.files.hive.partition_columns import add_partition_columns

            add_partition_columns(file_set, listing.partitions, numbers, self._first_footer, options)
            if self._count_rows:
                from parquet_vec.plan.files.partition_checks import check_partitions

                check_partitions(
                    file_set, listing.partitions, numbers, self._first_footer, options, self._count_rows
                )
        if self._fixed_schema:
            file_set.keep(self._fixed_schema)
        return file_set

    def _schema_with_column(self, name: str) -> Schema | None:
        """Search the whole source for a column, and return a schema that has it, or None.

        That is the schema of the first file with the column. For a partition column, a schema is made up.
        """
        listing = self._listing.complete()
        options = self._options
        if listing.partitions and name in listing.partitions.names and options.partitioning is not None:
            first = self._first_footer
            from parquet_vec.files.hive.partition_columns import is_ordinary, saved_types

            if first and is_ordinary(name, first, options):
                return first.schema
            saved = saved_types(first, listing.partitions.names).get(name)
            return Schema([listing.partitions.column(name, options.partition_type(name), saved).field])
        schemas = (schema for _, schema in self._all_schemas())
        return next((schema for schema in schemas if name in schema or schema.leaves_at(name)), None)

    def _all_schemas(self) -> Iterator[tuple[str, Schema]]:
        for _, file in self._readable(self._listing.complete()):
            yield file.source.name, file.footer.schema


def choose_files(listing: Listing, *arguments: Any, **keywords: Any) -> FileChoice:
    """Return the kind of `FileChoice` that suits a listing. It takes the arguments of that class."""
    if listing.table_columns is None:
        return FileChoice(listing, *arguments, **keywords)
    from parquet_vec.plan.files.table_choice import TableChoice

    return TableChoice(listing, *arguments, **keywords)


def _count_to_open(done: int) -> int:
    """Return how many files to open next.

    The number doubles as the read goes on, so a read that stops early has not opened many files in vain.
    """
    return min(max(done, 1), FOOTERS_IN_FLIGHT)
