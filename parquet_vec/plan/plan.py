"""What a read will produce, and from which rows, worked out from the footers alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from parquet_vec.column.chunk import Chunk, Part
from parquet_vec.column.leaf_stream import LeafStream
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.column.shares import SMALLEST_TASK
from parquet_vec.encodings.conversion import FinerThanUnitError
from parquet_vec.encodings.workspace import Settings, Workspace
from parquet_vec.errors import ParquetError, out_of_memory
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.pandas_index import index_names, split_index
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import DataType
from parquet_vec.options import ReadOptions
from parquet_vec.plan.projection import Output, Projection
from parquet_vec.plan.row_labels import RowLabels
from parquet_vec.plan.row_selection import WantedRows, whole_parts
from parquet_vec.read.filtering import Filter
from parquet_vec.read.workers import Workers, usable_cpus
from parquet_vec.sources.dataset import Dataset
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import layout_of

_BYTES_PER_VALUE = 8  # a guess, for deciding whether threads are worth starting
_CHUNKS_PER_TASK = 32
_ROWS_PER_PROBE = 1 << 16
_ROWS_TAKEN_ON_TRUST = 1 << 24


def _width(type: DataType) -> int:
    return _BYTES_PER_VALUE if type.is_nested else layout_of(type).width


def work_per_column(parts: Iterable[Part], width: int = _BYTES_PER_VALUE) -> int:
    """The bytes to read and write for an average column, whose values take `width` each.

    Small chunks do not count: their time goes to Python, and threads would only compete for the GIL.
    """
    total = 0
    for part in parts:
        stored = part.footer.row_groups[part.row_group].total_byte_size // max(part.footer.leaf_count, 1)
        work = part.rows * width + max(stored, 0)
        total += work if work >= SMALLEST_TASK // _CHUNKS_PER_TASK else 0
    return total


class Plan:
    """The columns, parts and filter of one read. Wrong options raise here, before any page is read."""

    def __init__(
        self, dataset: Dataset, options: ReadOptions, int96_units: Mapping[str, str] | None = None
    ) -> None:
        self.dataset, self.options = dataset, options
        self.int96_units = {**dataset.int96_units, **(int96_units or {})}
        self.projection = Projection(dataset, options, self.int96_units)
        self.outputs = self.projection.outputs()
        self.index_outputs: list[Output] = []
        """The other columns of the index that pandas saved. A table keeps them aside for `to_pandas`."""
        self.filter = (
            Filter(options.filters, self.projection, options.use_statistics) if options.filters else None
        )
        self.parts = whole_parts(dataset, options.row_groups)
        self.source_rows = sum([part.rows for part in self.parts])
        self.rows = None if options.rows is None else self._wanted_rows()
        self.metadata = dataset.metadata
        self._refuse_encrypted_columns(self.columns_read)
        if options.columns is not None and self.metadata:
            with suppress(KeyError, ParquetError):  # the hint does not fit the files
                self.index_outputs = self._index_outputs(options.columns)

    def _index_outputs(self, columns: Sequence[str]) -> list[Output]:
        names = index_names(split_index(self.metadata)[0])
        missing = [
            name for name in dict.fromkeys(names) if name not in columns and name in self.dataset.names
        ]
        outputs = list(map(self.projection.output, missing))
        self._refuse_encrypted_columns(outputs)
        return outputs

    def _wanted_rows(self) -> WantedRows:
        """They cost memory by the row before any page is read, so an unlikely row count is checked first."""
        for part in self.parts:
            if part.rows > max(_ROWS_TAKEN_ON_TRUST, 8 * part.footer.start):
                self._confirm_rows(part)
        try:
            return WantedRows(self.options.rows, self.source_rows)
        except MemoryError:
            raise out_of_memory(self.dataset.name) from None

    def _confirm_rows(self, part: Part) -> None:
        """Raise unless the page headers of the first leaf that is read add up to the part's row count."""
        fields = filter(None, (output.in_file(part.footer) for output in self.columns_read))
        if leaf := next((leaf for field in fields for leaf in field.leaves()), None):
            for _ in PageWalker(Workspace(Settings(self.options.limits))).walk(Chunk(part, leaf)):
                pass

    def _refuse_encrypted_columns(self, outputs: list[Output]) -> None:
        """Before any other column is read in vain."""
        if self.parts and (part := self.parts[0]).footer.has_encrypted_columns:
            for field in filter(None, (output.in_file(part.footer) for output in outputs)):
                for leaf in field.leaves():
                    Chunk(part, leaf)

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

    def row_labels(self, parts: Iterable[Part], order: Any, rows: int) -> Sequence[Any]:
        """The labels that pandas' saved ranges give a table of these parts, in that order."""
        if self.dataset.ranges is None:
            return ()
        labels = RowLabels(self.dataset.ranges)
        labels.note_all(parts, order)
        return labels.take(rows)

    def mark_dictionaries(self, columns: Sequence[ColumnVector], is_stable: bool = False) -> None:
        """Tell the dictionary vectors among the result's columns which unused labels their slices keep."""
        if is_stable or self.options.read_dictionary:
            for output, column in zip(self.table_outputs, columns, strict=False):
                if column.type.dictionary or column.type.children:
                    output.mark_dictionaries(column, is_stable)

    def workers(self, stats: ReadStats, threads: int | None = None) -> Workers:
        """As many threads as the options allow and the work can keep busy."""
        options = self.options
        threads = threads or options.threads
        if threads != 1:
            widths = [_width(output.field.type) for output in self.columns_read] or [_BYTES_PER_VALUE]
            work = work_per_column(self.parts, sum(widths) // len(widths)) * len(widths)
            tasks = work // (2 * SMALLEST_TASK)
            threads = min(threads or usable_cpus(), tasks) if tasks > 1 else 1
        settings = Settings(options.limits, options.page_checksum_verification, options.use_statistics)
        return Workers(threads, settings, stats)

    def wanted_parts(self, workspace: Workspace) -> Iterable[Part]:
        """Each part with only the rows that the `rows` option wants, which may be none."""
        return self._narrowed(self.rows, workspace) if self.rows else self.parts

    def _narrowed(self, rows: WantedRows, workspace: Workspace) -> Iterator[Part]:
        for part in rows.narrow(self.parts, workspace):
            workspace.stats.row_groups_skipped += not part.rows
            yield part

    def with_nanoseconds(self, error: FinerThanUnitError) -> Plan:
        """The plan for when an INT96 column has turned out to need nanoseconds."""
        return Plan(self.dataset, self.options, {**self.int96_units, str(error.column): "ns"})

    def with_int96_units_settled(self, stats: ReadStats) -> Plan:
        """The plan in which each INT96 column has the unit that its first row group calls for."""
        leaves = (leaf for output in self.columns_read for leaf in output.leaves())
        paths = {leaf.path for leaf in leaves if leaf.physical_type is PhysicalType.INT96}
        paths -= set(self.int96_units)
        if self.options.int96_unit or not paths:
            return self
        with self.workers(stats, threads=1) as workers:
            units = {path: self._first_unit(path, workers.walker) for path in sorted(paths)}
            workers.collect()
        return Plan(self.dataset, self.options, self.int96_units | units)

    def _first_unit(self, path: str, walker: PageWalker) -> str:
        """By the wanted rows of the first row group that the filters do not rule out."""
        for part in self.rows.narrow(self.parts, walker.workspace) if self.rows else self.parts:
            fields = filter(None, (output.in_file(part.footer) for output in self.columns_read))
            leaf = next((leaf for field in fields for leaf in field.leaves() if leaf.path == path), None)
            if not (part.rows and leaf and leaf.physical_type is PhysicalType.INT96):
                continue
            if self.filter and not self.filter.may_match(part, walker):
                continue
            stream = LeafStream(
                replace(leaf, logical_type=leaf.stored_type), walker, None, reuses_memory=True
            )
            stream.add(part)
            while rows := stream.fill(_ROWS_PER_PROBE):
                stream.take(rows)
            return "ns" if stream.error and isinstance(stream.error(), FinerThanUnitError) else "us"
        return "us"
