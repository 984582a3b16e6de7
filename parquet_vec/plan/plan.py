"""Works out what a read will produce, and from which rows, from the footers alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.schedule import SMALLEST_TASK
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import ParquetError, out_of_memory
from parquet_vec.files.file_set import FileSet, FixedSchema
from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.format.writers.pandas_index import index_names, split_index
from parquet_vec.kernels.spans.listing import WORK_OF_CHUNK
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.options import DEFAULTS, ReadOptions
from parquet_vec.plan.columns.numbered_column import range_label_columns
from parquet_vec.plan.columns.projection import Projection
from parquet_vec.plan.columns.result_column import ResultColumn, stored_columns
from parquet_vec.plan.row_selection import WantedRows, whole_row_groups
from parquet_vec.stats import ReadStats
from parquet_vec.system.resources import usable_cpus
from parquet_vec.vectors.base import ColumnVector

if TYPE_CHECKING:
    from parquet_vec.plan.filter_plan import FilterPlan

if TYPE_CHECKING:
    from parquet_vec.plan.live_rows import LiveRows

_WORK_OF_VALUE = 2  # a guess, for deciding whether threads are worth starting
_ROWS_TAKEN_ON_TRUST = 1 << 24


class Plan:
    """The columns, row groups and filter of one read. Wrong options raise here, before any page is read."""

    files_to_come = 0
    """How many files the later plans of the same stream have. This plan's threads will serve those too."""
    live_rows: LiveRows | None = None
    """The rows that are not deleted, if the files are of a table that has deleted some."""

    def __init__(
        self, file_set: FileSet, options: ReadOptions, int96_units: Mapping[str, str] | None = None
    ) -> None:
        self.options = options
        self.int96_units = {**file_set.int96_units, **(int96_units or {})}
        self.projection = Projection(file_set, options, self.int96_units)
        self.file_set = file_set = self.projection.file_set
        self.result_columns = self.projection.result_columns()
        self.index_result_columns: list[ResultColumn] = []
        """The other columns of the index that pandas saved. A table keeps them aside for `to_pandas`."""
        self.filter: FilterPlan | None = None
        if options.filters:
            from parquet_vec.plan import filter_plan

            self.filter = filter_plan.FilterPlan(options.filters, self._filter_projection())
        self.row_groups, self.source_rows = whole_row_groups(file_set, options.row_groups)
        if any(file_set.deleted_rows):
            from parquet_vec.plan.live_rows import LiveRows

            self.live_rows = LiveRows(self.row_groups, file_set.deleted_rows)
        self.rows_asked = None if options.rows is None else self._wanted_rows()
        """The rows that the `rows` option asks for, whose numbers leave deleted rows out."""
        self.rows = self.rows_asked
        """The same rows, numbered among all those that the row groups store."""
        if self.live_rows and self.rows_asked:
            self.rows = self.live_rows.as_stored(self.rows_asked)
        self.metadata = file_set.metadata
        if options.columns is not None and self.metadata:
            with suppress(KeyError, ParquetError):  # the hint does not fit the files
                self.index_result_columns = self._index_result_columns(options.columns)
        if file_set.label_ranges:
            self.index_result_columns += range_label_columns(file_set.label_ranges)

    def _filter_projection(self) -> Projection:
        """Return the columns that filters test. A table's scan may test fields that the read leaves out."""
        columns = self.file_set.table_columns
        if columns is None or columns.schema == self.options.schema:
            return self.projection
        options = self.options._replace(schema=columns.with_all_fields(self.options.schema))
        return Projection(self.file_set, options, self.int96_units)

    def _index_result_columns(self, columns: Sequence[str]) -> list[ResultColumn]:
        """Return the columns of pandas' saved index that the `columns` option leaves out."""
        names = index_names(split_index(self.metadata)[0])
        missing = [
            name for name in dict.fromkeys(names) if name not in columns and name in self.projection.names
        ]
        result_columns = list(map(self.projection.result_column, missing))
        self.unlock(result_columns)
        return result_columns

    def _wanted_rows(self) -> WantedRows:
        """Return the rows that the `rows` option asks for.

        They may take memory for each row before any page is read. So a row group that claims an unlikely
        number of rows is first checked against its page headers.
        """
        table = self.row_groups.table
        if self.source_rows > _ROWS_TAKEN_ON_TRUST:
            is_unlikely = table[:, RowGroup.rows] > np.maximum(
                _ROWS_TAKEN_ON_TRUST, 8 * table[:, RowGroup.limit]
            )
            for row_group in np.flatnonzero(is_unlikely).tolist():
                for chunk in islice(self._stored_chunks(row_group, self.columns_read), 1):
                    deque(chunk.pages(), 0)  # this raises unless the pages' headers add up to the rows
        try:
            return WantedRows(self.options.rows, self.live_rows.count if self.live_rows else self.source_rows)
        except MemoryError:
            raise out_of_memory(self.file_set.name) from None

    def _stored_chunks(self, position: int, result_columns: list[ResultColumn]) -> Iterator[StoredChunk]:
        number, row_group = self.row_groups.table[position, [RowGroup.file, RowGroup.number]].tolist()
        _, footer, pages = self.file_set.files[number]
        for leaf in stored_columns(result_columns, footer):
            yield StoredChunk(footer, row_group, leaf, partial(pages.open().read, stats=ReadStats()))

    def unlock(self, result_columns: list[ResultColumn] | None = None) -> None:
        """Fetch the decryption keys of some columns, or of all that are read.

        A missing key then raises before any other column has been read in vain.
        """
        files = self.file_set.files
        table = self.row_groups.table
        for number in [number for number, file in enumerate(files) if file.footer.has_locked_chunks]:
            footer = files[number].footer
            first, stop = table[:, RowGroup.file].searchsorted([number, number + 1])
            leaves = stored_columns(self.columns_read if result_columns is None else result_columns, footer)
            footer.unlock(table[first:stop, RowGroup.number].tolist(), leaves)

    @property
    def schema(self) -> Schema:
        """The schema of the result."""
        return Schema([result_column.field for result_column in self.result_columns], self.metadata)

    @property
    def table_result_columns(self) -> list[ResultColumn]:
        """The result's columns, followed by those that the table keeps aside for pandas' index."""
        return self.result_columns + self.index_result_columns

    @property
    def columns_read(self) -> list[ResultColumn]:
        """Every column that is read, whether for the result or for the filter."""
        return self.table_result_columns + (self.filter.result_columns if self.filter else [])

    @property
    def drops_rows(self) -> bool:
        """Whether the read may leave out some rows of its row groups."""
        return bool(self.rows or self.live_rows or self.sifts_rows)

    @property
    def sifts_rows(self) -> bool:
        """Whether filters or a random share may leave out some of the rows that `rows` asks for."""
        return bool(self.filter or self.file_set.shares)

    @property
    def is_reordered(self) -> bool:
        """Whether the `rows` option wants an order other than that of the files."""
        return self.rows is not None and self.rows.order is not None

    @property
    def row_groups_with_wanted_rows(self) -> RowGroups:
        """The whole row groups that the `rows` option wants any row of."""
        return self.row_groups[self.rows.counts(self.row_groups) > 0] if self.rows else self.row_groups

    @property
    def kept_name(self) -> str | None:
        """The name of the column whose matching values the filter can hand to the result, if there is one.

        That saves decoding the column twice. It must be a flat column of the result that the filter tests
        last.
        """
        if not self.filter or len(self.filter.conjunctions) != 1 or self.filter.residual_filters:
            return None
        (tests,) = self.filter.conjunctions
        if not tests:
            return None
        test = tests[-1]
        field = test.result_column.field
        if field.type.is_nested or field.type.dictionary or test.matches_null:
            return None
        is_returned = any(column.field.name == test.column for column in self.table_result_columns)
        return field.name if is_returned else None

    def mark_dictionaries(self, columns: Sequence[ColumnVector], is_batch: bool = False) -> None:
        """Tell the dictionary vectors among the result's columns which unused labels they may give out."""
        for result_column, column in zip(self.table_result_columns, columns, strict=False):
            if result_column.plain_leaves or (is_batch and (column.type.dictionary or column.type.children)):
                result_column.mark_dictionaries(column, is_batch)

    def workers(
        self, stats: ReadStats, threads: int | None = None, only: list[ResultColumn] | None = None
    ) -> Workers:
        """Return as many threads as the options allow and the work can keep busy.

        The keys of the columns that are read, or of `only` some, are fetched first.
        """
        self.unlock(only)
        options = self.options
        threads = threads or options.threads
        if threads != 1:
            tasks = self._work() * (1 + self.files_to_come) // (2 * SMALLEST_TASK)
            threads = min(threads or usable_cpus(), tasks) if tasks > 1 else 1
        settings = Settings(options.limits, options.page_checksum_verification, options.use_statistics)
        return Workers(threads, settings, stats)

    def _work(self) -> int:
        """Estimate the bytes that decoding will handle, or return 0 if threads would slow the read."""
        row_groups = self.rows.reach(self.row_groups) if self.rows else self.row_groups
        if not len(row_groups):
            return 0
        table = row_groups.table
        stored_bytes = max(sum(table[:, RowGroup.byte_size].tolist()), 0)
        rows = sum(table[:, RowGroup.rows].tolist())
        stored_per_column = stored_bytes // max(len(self.file_set.files[0].footer.schema), 1)
        work_per_column = stored_per_column + _WORK_OF_VALUE * rows + WORK_OF_CHUNK * len(row_groups)
        work = work_per_column * len(self.columns_read)
        files = self.file_set.files[table.item(0, RowGroup.file) : table.item(-1, RowGroup.file) + 1]
        to_open = [file for file in files if file.pages is file.source and not file.source.is_remote]
        # Each system call on a file hands the GIL over, which for a small file costs more than its decoding.
        return 0 if 2 * work < len(to_open) * SMALLEST_TASK else work

    def row_groups_in_reach(self, workspace: Workspace) -> RowGroups:
        """Return the row groups from the first to the last that `rows` wants any row of, not yet narrowed."""
        row_groups = self.rows.reach(self.row_groups) if self.rows else self.row_groups
        workspace.stats.row_groups_skipped += len(self.row_groups) - len(row_groups)
        return row_groups

    def wanted_among(self, whole: RowGroups, workspace: Workspace) -> RowGroups:
        """Narrow consecutive whole row groups to the rows that the `rows` option wants.

        Rows that a table has deleted, or that are outside a dataset's random share, are left out too.
        """
        row_groups = self.rows.narrow(whole, workspace) if self.rows else whole
        if self.live_rows:
            row_groups = self.live_rows.narrow(row_groups, workspace)
        if self.file_set.shares and len(row_groups):
            from parquet_vec.plan.shares import narrow_to_share

            row_groups = narrow_to_share(row_groups, self.file_set, workspace)
        workspace.stats.row_groups_skipped += len(whole) - len(row_groups)
        return row_groups

    def fixed_schema(self, is_for_other_files: bool = False) -> FixedSchema:
        """Return the types of all the files' columns, whether or not this plan reads them.

        Later reads of some of these files then give the same types, whatever their options.
        `is_for_other_files` says that those reads may also open files that are not in this plan.
        """
        file_set = self.file_set
        options = self.options
        type_options = DEFAULTS._replace(int96_unit=options.int96_unit, schema=options.schema)
        is_alike = len(file_set.schemas) == 1 and all(
            not vector.null_count for _, vector in file_set.partition_columns.values()
        )
        if (is_alike and not is_for_other_files) or isinstance(options.schema, Schema):
            return FixedSchema(
                file_set.fixed_types, self.metadata, self.int96_units, dict(file_set.elsewhere)
            )
        projection = Projection(file_set, type_options, self.int96_units)
        fields = []
        for name, occurrence in occurrences(projection.names):
            with suppress(ParquetError):  # the files conflict on a column that was not asked for
                fields.append(projection.result_column(name, occurrence).field)
        return FixedSchema(Schema(fields), self.metadata, self.int96_units, dict(file_set.elsewhere))
