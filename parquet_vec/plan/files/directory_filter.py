"""Rules out files and directories by their partition values, before any of them is opened."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.hive.partition_columns import (
    HivePartitions,
    PartitionColumn,
    is_ordinary,
    needs_first_footer,
    saved_types,
)
from parquet_vec.files.hive.paths import ABSENT
from parquet_vec.filters.conditions import Condition
from parquet_vec.filters.foreign.expressions import translate_filters
from parquet_vec.filters.text_partitions import bind_partition
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import DataType
from parquet_vec.options import ReadOptions

# A filter that does not suit a column rules nothing out here. The plan raises, once it has the files.
_UNSUITED = (ParquetError, TypeError, ValueError)


def filtered_columns(options: ReadOptions) -> set[str] | None:
    """Return the names that the filters test, or None if one is an expression, which may test any column."""
    names = {item.column for items in options.filters for item in items}
    return None if None in names else names


class PartitionFilter:
    """The part of a read's filters that tests partition columns. It implements `DirectoryFilter`."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._filtered = filtered_columns(options)
        self._judged: Mapping[str, PartitionColumn] = {}
        """The columns by which the latest verdicts were reached."""

    def keeps(self, directories: HivePartitions) -> np.ndarray:
        return self.verdicts(directories, self.columns(directories))

    def needs_all_values(self, name: str) -> bool:
        columns = self._options.columns
        if columns is None and isinstance(self._options.schema, Schema):
            columns = []
        is_read = columns is None or name in columns or self._is_filtered(name)
        return is_read and self._options.partition_type(name) is None

    def needs_first_file(self, partitions: Iterable[str]) -> bool:
        return needs_first_footer(partitions, self._options)

    def _is_filtered(self, name: str) -> bool:
        return self._filtered is None or name in self._filtered

    def columns(self, partitions: HivePartitions, first: Footer | None = None) -> dict[str, PartitionColumn]:
        """Return the partition columns that can rule files out, with their types.

        Without the source's `first` footer, the answer is only a guess.
        """
        options = self._options
        columns = {}
        saved = saved_types(first, partitions.names)
        for name in partitions.names:
            if self._is_filtered(name) and not is_ordinary(name, first, options):
                with suppress(*_UNSUITED):
                    columns[name] = partitions.column(name, options.partition_type(name), saved.get(name))
        return columns

    def verdicts(self, partitions: HivePartitions, columns: Mapping[str, PartitionColumn]) -> np.ndarray:
        """Return whether each file, and then each unlisted directory, may have rows that match."""

        def type_of(path: tuple[str, ...]) -> DataType | None:
            return columns[path[0]].field.type if len(path) == 1 and path[0] in columns else None

        self._judged = columns
        if not columns:
            return np.ones(partitions.size, np.bool_)
        may_match = np.zeros(partitions.size, np.bool_)
        try:
            conjunctions, _ = translate_filters(self._options.filters, type_of)
            for conditions in conjunctions:
                passes: Any = True
                for condition in conditions:
                    if isinstance(condition.column, str) and condition.column in columns:
                        column = columns[condition.column]
                        # A path with two values stays in the read, so that it raises its error.
                        is_ambiguous = partitions.has_two_values[condition.column]
                        passes = passes & (_may_pass(condition, column)[column.codes] | is_ambiguous)
                may_match |= passes
        except _UNSUITED:
            may_match[:] = True
            self._judged = {}
        return may_match

    def passes_all_rows(self, file_set: FileSet) -> bool:
        """Return whether all the rows match, in some files that the latest verdicts have kept.

        That is so if the filters test only partition columns, and no file was kept out of doubt.
        """
        judged = self._judged.keys() & file_set.partition_columns.keys()
        if not self._filtered or not self._filtered <= judged:
            return False
        for name in self._filtered:
            # A file's value is null here if it stores the column itself, or if its path lacks it.
            _, values = file_set.partition_columns[name]
            if values.null_count or "NULL" in self._judged[name].texts:
                return False
        return True


def _may_pass(condition: Condition, column: PartitionColumn) -> np.ndarray:
    """Return, for each of a partition column's distinct texts, whether rows under it may meet a condition."""
    predicate = bind_partition(condition, column.field.type, column.values)
    passes = np.where(column.values.is_null(), predicate.matches_null, predicate.evaluate(column.values))
    passes[ABSENT] = True  # a file without such a directory may store the column itself
    if column.field.type.is_text and predicate.matches_null and "NULL" in column.texts:
        passes[column.texts.index("NULL")] = True  # the word means a null if an old DuckDB wrote the file
    return passes
