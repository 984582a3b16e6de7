"""What a read will produce, and from which rows, worked out from the footers alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.decode.row_groups import Parts
from parquet_vec.decode.schedule import SMALLEST_TASK
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import ParquetError, out_of_memory
from parquet_vec.files.file_set import FileSet, Promise
from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.format.writers.pandas_index import index_names, split_index
from parquet_vec.kernels.spans import WORK_OF_CHUNK
from parquet_vec.kernels.tables import Part
from parquet_vec.options import DEFAULTS, ReadOptions
from parquet_vec.plan.columns.projection import Output, Projection, stored_columns
from parquet_vec.plan.filter_plan import FilterPlan
from parquet_vec.plan.row_selection import WantedRows, whole_parts
from parquet_vec.stats import ReadStats
from parquet_vec.system.resources import usable_cpus
from parquet_vec.vectors.base import ColumnVector

_WORK_OF_VALUE = 2  # a guess, for deciding whether threads are worth starting
_ROWS_TAKEN_ON_TRUST = 1 << 24


class Plan:
    """The columns, parts and filter of one read. Wrong options raise here, before any page is read."""

    files_to_come = 0
    """The files of the later plans of the same stream, which its threads will serve too."""

    def __init__(
        self, file_set: FileSet, options: ReadOptions, int96_units: Mapping[str, str] | None = None
    ) -> None:
        self.options = options
        self.int96_units = {**file_set.int96_units, **(int96_units or {})}
        self.projection = Projection(file_set, options, self.int96_units)
        self.file_set = file_set = self.projection.file_set
        self.outputs = self.projection.outputs()
        self.index_outputs: list[Output] = []
        """The other columns of the index that pandas saved. A table keeps them aside for `to_pandas`."""
        self.filter = (
            FilterPlan(options.filters, self.projection, self.projection.names) if options.filters else None
        )
        self.parts, self.source_rows = whole_parts(file_set, options.row_groups)
        self.rows = None if options.rows is None else self._wanted_rows()
        self.metadata = file_set.metadata
        if options.columns is not None and self.metadata:
            with suppress(KeyError, ParquetError):  # the hint does not fit the files
                self.index_outputs = self._index_outputs(options.columns)

    def _index_outputs(self, columns: Sequence[str]) -> list[Output]:
        names = index_names(split_index(self.metadata)[0])
        missing = [
            name for name in dict.fromkeys(names) if name not in columns and name in self.projection.names
        ]
        outputs = list(map(self.projection.output, missing))
        self.unlock(outputs)
        return outputs

    def _wanted_rows(self) -> WantedRows:
        """They cost memory by the row before any page is read, so an unlikely row count is checked first."""
        table = self.parts.table
        if self.source_rows > _ROWS_TAKEN_ON_TRUST:
            is_unlikely = table[:, Part.rows] > np.maximum(_ROWS_TAKEN_ON_TRUST, 8 * table[:, Part.limit])
            for part in np.flatnonzero(is_unlikely).tolist():
                for chunk in islice(self._stored_chunks(part, self.columns_read), 1):
                    deque(chunk.pages(), 0)  # which raises unless their headers add up
        try:
            return WantedRows(self.options.rows, self.source_rows)
        except MemoryError:
            raise out_of_memory(self.file_set.name) from None

    def _stored_chunks(self, part: int, outputs: list[Output]) -> Iterator[StoredChunk]:
        number, row_group = self.parts.table[part, [Part.file, Part.row_group]].tolist()
        _, footer, pages = self.file_set.files[number]
        for leaf in stored_columns(outputs, footer):
            yield StoredChunk(footer, row_group, leaf, partial(pages.open().read, stats=ReadStats()))

    def unlock(self, outputs: list[Output] | None = None) -> None:
        """Get the keys of some columns, or of all that are read, before any other is read in vain."""
        files, table = self.file_set.files, self.parts.table
        for number in [number for number, file in enumerate(files) if file.footer.has_locked_chunks]:
            footer = files[number].footer
            first, stop = table[:, Part.file].searchsorted([number, number + 1])
            leaves = stored_columns(self.columns_read if outputs is None else outputs, footer)
            footer.unlock(table[first:stop, Part.row_group].tolist(), leaves)

    @property
    def schema(self) -> Schema:
        """The schema of the result."""
        return Schema([output.field for output in self.outputs], self.metadata)

    @property
    def table_outputs(self) -> list[Output]:
        """The result's columns, and then those that it keeps aside."""
        return self.outputs + self.index_outputs

    @property
    def columns_read(self) -> list[Output]:
        """The result's columns and the filter's."""
        return self.table_outputs + (self.filter.outputs if self.filter else [])

    @property
    def is_reordered(self) -> bool:
        """Whether the `rows` option wants an order other than that of the files."""
        return self.rows is not None and self.rows.order is not None

    @property
    def parts_with_wanted_rows(self) -> Parts:
        """The whole parts that the `rows` option wants any row of."""
        return self.parts[self.rows.counts(self.parts) > 0] if self.rows else self.parts

    @property
    def kept_name(self) -> str | None:
        """The flat column that the filter tests last, if it is returned, and its matches can be kept."""
        if not self.filter or len(self.filter.conjunctions) != 1 or self.filter.remainders:
            return None
        for test in self.filter.conjunctions[0][-1:]:
            name, type = test.output.field.name, test.output.field.type
            is_returned = any(output.field.name == test.column for output in self.table_outputs)
            if is_returned and not (type.is_nested or type.dictionary or test.matches_null):
                return name
        return None

    def mark_dictionaries(self, columns: Sequence[ColumnVector], is_batch: bool = False) -> None:
        """Tell the dictionary vectors among the result's columns which unused labels they may give out."""
        for output, column in zip(self.table_outputs, columns, strict=False):
            if output.plain_leaves or (is_batch and (column.type.dictionary or column.type.children)):
                output.mark_dictionaries(column, is_batch)

    def workers(
        self, stats: ReadStats, threads: int | None = None, only: list[Output] | None = None
    ) -> Workers:
        """As many threads as the options allow and the work can keep busy, for all columns or `only` some."""
        self.unlock(only)
        options = self.options
        threads = threads or options.threads
        if threads != 1:
            tasks = self._work() * (1 + self.files_to_come) // (2 * SMALLEST_TASK)
            threads = min(threads or usable_cpus(), tasks) if tasks > 1 else 1
        settings = Settings(options.limits, options.page_checksum_verification, options.use_statistics)
        return Workers(threads, settings, stats)

    def _work(self) -> int:
        """About the bytes that pass through the cache, by the row groups' sizes; 0 if threads would lose."""
        parts = self.rows.reach(self.parts) if self.rows else self.parts
        stored, rows = (sum(column) for column in parts.table[:, [Part.byte_size, Part.rows]].T.tolist())
        columns, of_all = len(self.columns_read), max(len(self.file_set.files[0].footer.schema), 1)
        work = (max(stored, 0) // of_all + _WORK_OF_VALUE * rows + WORK_OF_CHUNK * len(parts)) * columns
        files = parts.table.item(-1, Part.file) - parts.table.item(0, Part.file) + 1 if len(parts) else 0
        is_local = not self.file_set.files[0].source.is_remote
        # Each system call on a file hands the GIL over, which for a small file costs more than its decoding.
        return 0 if is_local and 2 * work < files * SMALLEST_TASK else work

    def parts_in_reach(self, workspace: Workspace) -> Parts:
        """The whole parts, from the first that the `rows` option wants to the last."""
        parts = self.rows.reach(self.parts) if self.rows else self.parts
        workspace.stats.row_groups_skipped += len(self.parts) - len(parts)
        return parts

    def wanted_among(self, whole: Parts, workspace: Workspace) -> Parts:
        """Of some consecutive whole parts, those that the `rows` option wants, with only those rows."""
        parts = self.rows.narrow(whole, workspace) if self.rows else whole
        workspace.stats.row_groups_skipped += len(whole) - len(parts)
        return parts

    def promise(self, is_for_other_files: bool = False) -> Promise:
        """Its types of all columns, planned or not, for reads of some of its files with any options."""
        file_set, options, fields = self.file_set, self.options, []
        typing = DEFAULTS._replace(int96_unit=options.int96_unit, schema=options.schema)
        is_alike = len(file_set.schemas) == 1 and all(not own.null_count for _, own in file_set.keys.values())
        if (is_alike and not is_for_other_files) or isinstance(options.schema, Schema):
            return Promise(file_set.promised, self.metadata, self.int96_units, dict(file_set.elsewhere))
        projection = Projection(file_set, typing, self.int96_units)
        for name, occurrence in occurrences(projection.names):
            with suppress(ParquetError):  # the files conflict on a column that was not asked for
                fields.append(projection.output(name, occurrence).field)
        return Promise(Schema(fields), self.metadata, self.int96_units, dict(file_set.elsewhere))
