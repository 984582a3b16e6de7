"""The opened files of a read, with their footers and their partition columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

from parquet_vec.decode.row_groups import File
from parquet_vec.files.schemas.hints import common_metadata, label_ranges
from parquet_vec.format.footer import Footer
from parquet_vec.format.indexes.statistics import ChunkWithStatistics
from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.storage.source import Reader
from parquet_vec.vectors.base import ColumnVector


def without_values(metadata: Mapping[bytes, bytes]) -> Mapping[bytes, bytes]:
    """Return the metadata less the entries that hold values: Polars enums' labels, and bounding boxes."""
    metadata = dict(metadata)
    metadata.pop(b"geo", None)
    with suppress(*arrow_schema.BROKEN):
        if arrow_schema.StoredSchema(metadata).may_have_enums:
            del metadata[arrow_schema.KEY]
    return metadata


class FixedSchema(NamedTuple):
    """What makes a read of some of a plan's files give the types that all of them do."""

    columns: Schema | None
    """None if all the files have one schema."""
    metadata: Mapping[bytes, bytes]
    int96_units: Mapping[str, str]
    elsewhere: Mapping[str, Schema | None]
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
    """Files whose columns are matched by name."""

    fixed_types: Schema | None = None
    """The columns of all the files that these are some of, if those differ."""
    int96_units: Mapping[str, str] = MappingProxyType({})
    """The units that INT96 leaves have been promised in."""
    row_groups: Sequence[Sequence[int]] | None = None
    """For several splits: the row groups that are read of each file."""
    partition_types: Mapping[str, DataType] = MappingProxyType({})
    """The types of those partition columns that the directories decide, and that a file stores as another
    type."""
    directories: Sequence[str] = ()
    """Each file's path between the root and its name, if the files have partition columns."""
    has_fixed_schema = False
    """Whether an earlier plan of more files has fixed the types of these."""
    search_elsewhere: Callable[[str], Schema | None] | None = None
    search_all: Callable[[], Iterable[tuple[str, Schema]]] = list
    """If the source has more files than these, it gives the name and schema of each, opened in turn."""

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
            self.schemas = {
                schema_id: self.schemas[schema_id] for schema_id in (id(file.footer.schema) for file in files)
            }
        self.without_rows: Set[int] = frozenset()
        """Those of the schemas that have no say in a column's type."""
        self.metadata: Mapping[bytes, bytes] = dict(files[0].footer.metadata)  # other reads may share that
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
        self.elsewhere: dict[str, Schema | None] = {}
        """For a name that none of these files has: a schema of the same source that does."""

    @property
    def keys(self) -> dict[str, tuple[Field, ColumnVector]]:
        """The former name of `partition_columns`."""
        return self.partition_columns

    @keys.setter
    def keys(self, columns: dict[str, tuple[Field, ColumnVector]]) -> None:
        self.partition_columns = columns

    def keep(self, fixed_schema: FixedSchema) -> None:
        """Give the types that were promised for more files than these."""
        if fixed_schema.metadata.get(pandas_index.KEY) != self.metadata.get(pandas_index.KEY):
            self.label_ranges = None
        withheld = {key: self.metadata[key] for key in fixed_schema.withheld_keys if key in self.metadata}
        self.metadata = {**fixed_schema.metadata, **withheld}
        self.fixed_types = fixed_schema.columns
        self.int96_units = fixed_schema.int96_units
        self.has_fixed_schema = True
        self.elsewhere.update(fixed_schema.elsewhere)

    def with_values(self, fields: Mapping[int, Field]) -> list[int]:
        """Of the schemas that have these fields, those in whose files statistics show more than nulls.

        If they are wrong, the value that turns up is cast exactly or refused.
        """
        found = set()
        for _, footer, _ in self.files:
            schema_id = id(footer.schema)
            if (
                schema_id in fields
                and schema_id not in found
                and not _has_only_nulls(footer, fields[schema_id])
            ):
                found.add(schema_id)
        return [schema_id for schema_id in fields if schema_id in found]

    def has_only_nulls(self, name: str) -> bool:
        """Whether the files that have a column show that it has no values."""
        fields = {
            schema_id: field
            for schema_id, (_, schema) in self.schemas.items()
            if (field := schema.find(name))
        }
        return bool(fields) and not self.with_values(fields)

    def find_elsewhere(self, name: str) -> Schema | None:
        """The schema of one of the source's other files that has a column, if any does."""
        if name not in self.elsewhere and self.search_elsewhere:
            self.elsewhere[name] = self.search_elsewhere(name)
        return self.elsewhere.get(name)

    @property
    def names(self) -> list[str]:
        """The names of all columns. A name is there as often as in the file that repeats it most."""
        schemas = {schema_id: schema.names for schema_id, (_, schema) in self.schemas.items()}
        for (
            schema_id
        ) in self.without_rows:  # pandas gives a column to the index of a frame that a mask has emptied
            schemas[schema_id] = [
                name for name in schemas[schema_id] if not name.startswith(pandas_index.UNNAMED_LEVEL)
            ]
        lists = list(schemas.values()) if self.fixed_types is None else [self.fixed_types.names]
        if len(lists) == 1 and not self.partition_columns:
            return lists[0]
        distinct = {id(names): names for names in lists}
        found = dict.fromkeys(
            schema_id
            for names in (*distinct.values(), self.partition_columns)
            for schema_id in occurrences(names)
        )
        return [name for name, _ in found]


def _has_only_nulls(footer: Footer, field: Field) -> bool:
    if field.column is None or field.type.kind == "null":
        return field.type.kind == "null"
    for row_group, rows in footer.tables.row_groups[:, [RowGroup.number, RowGroup.rows]].tolist():
        if rows:
            chunk = footer.chunk(row_group, field.column.index, ChunkWithStatistics).meta_data
            if not (chunk and chunk.statistics and chunk.statistics.null_count == rows):
                return False
    return True
