"""The files of a read, with their footers and their Hive keys."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from parquet_vec.column.parts import File
from parquet_vec.errors import Limits
from parquet_vec.format import pandas_index
from parquet_vec.format.footer import Footer, read_footer
from parquet_vec.format.schema import Schema, occurrences
from parquet_vec.format.types import Field
from parquet_vec.options import ReadOptions
from parquet_vec.sources.discovery import find_files
from parquet_vec.sources.hints import common_metadata, row_ranges
from parquet_vec.sources.partitions import partition_columns
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import BufferSource, Reader, Source
from parquet_vec.vectors.base import ColumnVector

_REMOTE_TAIL = 512 << 10
_SMALL_FILE = 64 << 10
_MOST_BYTES_HELD = 16 << 20
_FOOTERS_IN_FLIGHT = 32
_WRITES_NULL_AS_WORD = re.compile(r"DuckDB($| \(version v(0|1\.[0-4])\.)")  # in a Hive directory's name


def open_file(
    source: Source,
    reader: Reader,
    limits: Limits,
    stats: ReadStats,
    is_for_reading: bool = False,
    whole: int = 0,
    like: Footer | None = None,
) -> File:
    """Read a footer. A file of at most `whole` bytes is read whole, and kept."""
    size, tail = source.size, b""
    if size and (source.is_remote or size <= whole):
        start = _tail_start(source) if source.is_remote else 0
        tail = reader.read(start, size - start, stats)

    def read(offset: int, length: int) -> bytes:
        missing = size - len(tail) - offset
        if missing <= 0:
            return tail[-missing : length - missing]
        return reader.read(offset, min(missing, length), stats) + tail[: max(length - missing, 0)]

    footer = read_footer(source.name, size, read, limits, is_for_reading, like)
    reader.check_unchanged()
    is_held = len(tail) == size <= whole
    return File(source, footer, BufferSource(tail, source.name, counts_reads=False) if is_held else source)


def _tail_start(source: Source) -> int:
    return max(source.size - _REMOTE_TAIL, 0)


class FileSet:
    """Files whose columns are matched by name."""

    def __init__(self, files: list[File], reader: Reader | None = None) -> None:
        self.files = files
        self.reader = reader
        """Keeps a lone file open. Many files are opened one at a time."""
        self.name = files[0].source.name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        self.schemas = {
            id(file.footer.schema): (file.source.name, file.footer.schema) for file in reversed(files)
        }
        """Each distinct schema, by its identity, with the first file that has it."""
        if len(self.schemas) > 1:
            self.schemas = {key: self.schemas[key] for key in (id(file.footer.schema) for file in files)}
        self.metadata: Mapping[bytes, bytes] = dict(files[0].footer.metadata)  # other reads may share that
        if len(self.schemas) > 1:
            with_rows = {id(footer.schema): footer.schema for _, footer, _ in files if footer.num_rows}
            self.metadata = common_metadata(list(with_rows.values()) or [files[0].footer.schema])
        self.ranges: list[list[range]] | None = None
        """Each file's row labels, if pandas saved ranges that do more than count the rows."""
        if pandas_index.KEY in self.metadata:
            self.ranges = row_ranges([file.footer for file in files], self.metadata)
        self.keys: dict[str, tuple[Field, ColumnVector]] = {}
        """Each Hive key's field, and its value for each file."""
        self.promised: Schema | None = None
        """For a split of files that differ: the stored columns of all of them."""
        self.int96_units: Mapping[str, str] = {}
        """For a split: the units that the dataset's INT96 leaves were given."""

    @property
    def names(self) -> list[str]:
        """The names of all columns. A name is there as often as in the file that repeats it most."""
        schemas = (
            [schema for _, schema in self.schemas.values()] if self.promised is None else [self.promised]
        )
        if len(schemas) == 1 and not self.keys:
            return schemas[0].names
        distinct = {id(schema.names): schema.names for schema in schemas}
        found = dict.fromkeys(key for names in (*distinct.values(), self.keys) for key in occurrences(names))
        return [name for name, _ in found]


def open_file_set(source: Any, options: ReadOptions, stats: ReadStats) -> FileSet:
    """Find the files of a source, and read their footers."""
    found = find_files(source, options.filesystem, options.storage_options)
    for each in found:
        each.source.is_mapped = options.memory_map
    if len(found) == 1:
        only = found[0].source
        reader = only.open()
        file_set = FileSet(
            [open_file(only, reader, options.limits, stats, True, _REMOTE_TAIL if only.is_remote else 0)],
            reader,
        )
    else:
        file_set = FileSet(_open_all([each.source for each in found], options.limits, stats))
    keys = [each.keys for each in found]
    if options.partitioning != "hive" or any(keys):
        named = options.partitioning if isinstance(options.partitioning, Mapping) else {}
        stored = _stored_fields(file_set, set(named).union(*keys))
        for own, file in zip(keys, file_set.files, strict=True):  # a stored key need not suit its directory
            own.update(dict.fromkeys(own.keys() & file.footer.schema.names))
            if "NULL" in own.values() and _WRITES_NULL_AS_WORD.match(file.footer.created_by or ""):
                own.update({name: None for name, text in own.items() if text == "NULL"})
        file_set.keys = {
            f.name: (f, values)
            for f, values in partition_columns(keys, options.partitioning, stored, file_set.metadata)
        }
    return file_set


def _stored_fields(file_set: FileSet, names: set[str]) -> Schema:
    """The stored columns of these names, each as the first file that has it does."""
    schemas = [schema for _, schema in reversed(file_set.schemas.values())]
    holders = {name: schema for schema in schemas for name in schema.names}
    return Schema(schema.field(name) for name, schema in holders.items() if name in names)


def _open_all(sources: Sequence[Source], limits: Limits, stats: ReadStats) -> list[File]:
    files: list[File] = []
    held = 0
    for first in range(0, len(sources), _FOOTERS_IN_FLIGHT):
        wave = sources[first : first + _FOOTERS_IN_FLIGHT]
        remote = [(source, source.open()) for source in wave if source.is_remote]
        tails = [reader.prefetch([(_tail_start(source), source.size)], stats) for source, reader in remote]
        for source in wave:
            whole = 0 if held > _MOST_BYTES_HELD else _REMOTE_TAIL if source.is_remote else _SMALL_FILE
            files.append(
                open_file(
                    source, source.open(), limits, stats, True, whole, files[-1].footer if files else None
                )
            )
            held += source.size if files[-1].pages is not source else 0
        del tails
    return files
