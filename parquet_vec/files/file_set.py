"""Holds the opened files of a read, with their footers and their partition columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from parquet_vec.decode.row_groups import File
from parquet_vec.files.schemas.hints import common_metadata, label_ranges
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.storage.source import Reader
from parquet_vec.vectors.base import ColumnVector

if TYPE_CHECKING:
    from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
    from parquet_vec.files.lakehouse.table import TableColumns


def without_values(metadata: Mapping[bytes, bytes]) -> Mapping[bytes, bytes]:
    """Return the metadata less the entries that hold values: Polars enums' labels, and bounding boxes."""
    metadata = dict(metadata)
    metadata.pop(b"geo", None)
    with suppress(*arrow_schema.BROKEN):
        if arrow_schema.StoredSchema(metadata).may_have_enums:
            del metadata[arrow_schema.KEY]
    return metadata


class Share(NamedTuple):
    """One of the random shares that `Dataset.split` makes, as `plan/shares.py` explains."""

    seed: int
    start: int
    stop: int
    fixed_options: tuple[str, ...]
    """The options that limited the rows of the dataset that was split. Changing them could add rows."""


class Fingerprint(NamedTuple):
    """What tells a file from others wherever it is kept, and its number of rows."""

    digest: str
    rows: int


class FixedSchema(NamedTuple):
    """The column types that all the files of a plan have together.

    A later read of only some of those files uses this to give the same types.
    """

    columns: Schema | None
    """The columns of all the files together, or None if the files have one schema."""
    metadata: Mapping[bytes, bytes]
    int96_units: Mapping[str, str]
    elsewhere: Mapping[str, Schema | None]
    """For each column that the plan's files lack, the schema of another file of the source that has it."""
    withheld_keys: tuple[bytes, ...] = ()
    """The keys that `for_encrypted_files` left out of `metadata`. A read takes them from its own files."""

    def for_encrypted_files(self) -> FixedSchema:
        """Return a copy to pickle, whose metadata gives away none of the columns' values."""
        metadata = without_values(self.metadata)
        withheld = [key for key in self.metadata if key not in metadata]
        elsewhere = {name: schema and Schema(schema) for name, schema in self.elsewhere.items()}
        return self._replace(
            metadata=metadata, elsewhere=elsewhere, withheld_keys=(*self.withheld_keys, *withheld)
        )


class FileSet:
    """Some opened files that are read together. Their columns are matched by name.

    Files with equal schemas usually share one `Schema` object, so planning works once for each such object,
    and not once for each file. A "schema id" is the `id` of that object.
    """

    fixed_types: Schema | None = None
    """The `columns` of a `FixedSchema`, if these files are some of a larger set whose schemas differ."""
    int96_units: Mapping[str, str] = MappingProxyType({})
    """The unit that a fixed schema gives each INT96 leaf, by the leaf's path."""
    row_groups: Sequence[Sequence[int]] | None = None
    """The row groups to read of each file, if the files come from several splits."""
    partition_types: Mapping[str, DataType] = MappingProxyType({})
    """The type of each partition column whose directories decide its type, though a file stores another."""
    directories: Sequence[str] = ()
    """Each file's path between the root and its name, if the files have partition columns."""
    table_columns: TableColumns | None = None
    """The columns of the Delta Lake or Iceberg table that the files belong to, if they do."""
    deleted_rows: Sequence[DeletedRows | None] = ()
    """The rows that such a table has deleted from each file."""
    shares: tuple[Share, ...] = ()
    """The share that the files' dataset has of each `Dataset.split` that led to it."""
    has_fixed_schema = False
    """Whether an earlier plan of more files has fixed the types of these files."""
    search_elsewhere: Callable[[str], Schema | None] | None = None
    """If the source has other files, this finds the schema of one that has a column of a given name."""
    search_all: Callable[[], Iterable[tuple[str, Schema]]] = list
    """If the source has other files, this opens every file in turn and gives its name and schema."""

    def __init__(self, files: list[File], reader: Reader | None = None) -> None:
        self.files = files
        self.reader = reader
        """The reader that keeps a lone file open. Several files are opened one at a time instead."""
        self.name = files[0].source.name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        self.schemas: dict[int, tuple[str, Schema]] = {}
        """By schema id, the name of the first file that has the schema, and the schema itself."""
        for source, footer, _ in files:
            if id(footer.schema) not in self.schemas:
                self.schemas[id(footer.schema)] = source.name, footer.schema
        self.without_rows: Set[int] = frozenset()
        """The ids of the schemas whose files have no rows. Such schemas have no say in a column's type."""
        # The metadata is copied, because other reads may share the footer.
        self.metadata: Mapping[bytes, bytes] = dict(files[0].footer.metadata)
        if len(self.schemas) > 1:
            with_rows = {id(footer.schema): footer.schema for _, footer, _ in files if footer.num_rows}
            self.without_rows = self.schemas.keys() - with_rows.keys()
            self.metadata = common_metadata(list(with_rows.values()) or [files[0].footer.schema])
        self.label_ranges: list[list[range]] | None = None
        """Each file's row labels, if pandas saved ranges that do more than count the rows."""
        if pandas_index.KEY in self.metadata:
            self.label_ranges = label_ranges([file.footer for file in files], self.metadata)
        self.partition_columns: dict[str, tuple[Field, ColumnVector]] = {}
        """Each partition column's field, and its value for each file."""
        self.fingerprints: dict[int, Fingerprint] = {}
        """The fingerprints known so far, by file. A split brings its own, since it lacks the whole footer."""
        self.elsewhere: dict[str, Schema | None] = {}
        """For a column that none of these files has, the schema of another file of the source that does."""

    def keep(self, fixed_schema: FixedSchema) -> None:
        """Make these files give the types that were fixed for a larger set of files."""
        if fixed_schema.metadata.get(pandas_index.KEY) != self.metadata.get(pandas_index.KEY):
            self.label_ranges = None
        withheld = {key: self.metadata[key] for key in fixed_schema.withheld_keys if key in self.metadata}
        self.metadata = {**fixed_schema.metadata, **withheld}
        self.fixed_types = fixed_schema.columns
        self.int96_units = fixed_schema.int96_units
        self.has_fixed_schema = True
        self.elsewhere.update(fixed_schema.elsewhere)

    def join_table(self, columns: TableColumns, deleted_rows: Sequence[DeletedRows | None]) -> None:
        """Make these files part of a table, which names their columns and may have deleted some rows."""
        self.table_columns = columns
        self.deleted_rows = deleted_rows
        self.schemas = {
            schema_id: (file, columns.in_file(schema, file))
            for schema_id, (file, schema) in self.schemas.items()
        }
        self.has_fixed_schema = True
        self.label_ranges = None

    def fingerprint(self, number: int) -> Fingerprint:
        """Return the fingerprint of one file, which covers only its footer.

        The rows of a dataset's random shares follow from it, so it must not change between releases. Hive
        keys are left out, since they differ with the directory through which the file is opened.
        """
        if number not in self.fingerprints:
            from xxhash import xxh3_64

            footer = self.files[number].footer
            self.fingerprints[number] = Fingerprint(xxh3_64(footer.data).hexdigest(), footer.num_rows)
        return self.fingerprints[number]

    def with_values(self, fields: Mapping[int, Field]) -> list[int]:
        """Return the schema ids whose files may have values in the field that is given for that id.

        A file has no values if its statistics count only nulls. Should they be wrong, a value that turns up
        is still cast exactly, or refused.
        """
        found = set()
        for _, footer, _ in self.files:
            schema_id = id(footer.schema)
            if schema_id not in fields or schema_id in found:
                continue
            if not _has_only_nulls(footer, fields[schema_id]):
                found.add(schema_id)
        return [schema_id for schema_id in fields if schema_id in found]

    def has_only_nulls(self, name: str) -> bool:
        """Return whether some files have a column, and their statistics show that it holds only nulls."""
        fields = {
            schema_id: field
            for schema_id, (_, schema) in self.schemas.items()
            if (field := schema.find(name))
        }
        return bool(fields) and not self.with_values(fields)

    def find_elsewhere(self, name: str) -> Schema | None:
        """Return the schema of one of the source's other files that has a column, if any does."""
        if name not in self.elsewhere and self.search_elsewhere:
            self.elsewhere[name] = self.search_elsewhere(name)
        return self.elsewhere.get(name)

    @property
    def names(self) -> list[str]:
        """The names of all the columns.

        A name appears as often as it does in the file that repeats it most.
        """
        schemas = {schema_id: schema.names for schema_id, (_, schema) in self.schemas.items()}
        for schema_id in self.without_rows:
            # pandas writes the index of a frame that a mask has emptied as a column, which no other file has.
            schemas[schema_id] = [
                name for name in schemas[schema_id] if not name.startswith(pandas_index.UNNAMED_LEVEL)
            ]
        lists = list(schemas.values()) if self.fixed_types is None else [self.fixed_types.names]
        if len(lists) == 1 and not self.partition_columns:
            return lists[0]
        distinct = {id(names): names for names in lists}
        groups = (*distinct.values(), self.partition_columns)
        found = dict.fromkeys(occurrence for names in groups for occurrence in occurrences(names))
        return [name for name, _ in found]


def _has_only_nulls(footer: Footer, field: Field) -> bool:
    from parquet_vec.format.indexes.statistics import ChunkWithStatistics

    if field.column is None or field.type.kind == "null":
        return field.type.kind == "null"
    for row_group, rows in footer.tables.row_groups[:, [RowGroup.number, RowGroup.rows]].tolist():
        if rows:
            chunk = footer.chunk(row_group, field.column.index, ChunkWithStatistics).meta_data
            if not (chunk and chunk.statistics and chunk.statistics.null_count == rows):
                return False
    return True
