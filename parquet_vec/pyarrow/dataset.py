"""`ParquetDataset` and `read_table`. pyarrow finds the files, their keys and the schema, and we decode."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, update_wrapper, wraps
from typing import Any

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec.errors import ParquetError
from parquet_vec.files.discovery import find_some_files
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.pyarrow.errors import as_pyarrow_errors, refuse_other_dates, refuse_unsupported
from parquet_vec.pyarrow.partitions import key_labels, lossless_partitioning, spelled_keys, with_null_labels
from parquet_vec.pyarrow.reading import Files
from parquet_vec.pyarrow.tables import Column, Decoded, has_dictionary

_FILENAME = "__filename"  # Only a local file's path is spelled alike by us and by pyarrow.


class ParquetDataset(pq.ParquetDataset):
    """Files to read as one table. It takes the arguments of `pyarrow.parquet.ParquetDataset`."""

    def __init__(
        self, path_or_paths: Any, filesystem: Any = None, schema: pa.Schema | None = None, **options: Any
    ) -> None:
        refuse_unsupported(**options)
        super().__init__(path_or_paths, filesystem, schema, **options)
        infers_keys = schema is None and options.get("partitioning", "hive") == "hive"
        if infers_keys and (partitioning := lossless_partitioning(self)):
            super().__init__(path_or_paths, filesystem, **options | {"partitioning": partitioning})
        if self._base_dir:
            with as_pyarrow_errors(), suppress(FileNotFoundError):  # our listing refuses a lakehouse table
                find_some_files(self._base_dir, self.filesystem, None)
        has_paths = isinstance(path_or_paths, list) or pq._is_path_like(path_or_paths)
        self._file_object = None if has_paths else path_or_paths
        self._labels = key_labels(self.partitioning)
        self._is_declared = schema is not None
        self._arguments = options

    def read(
        self,
        columns: Any = None,
        use_threads: bool = True,
        use_pandas_metadata: bool = False,
        memory_pool: None = None,
    ) -> pa.Table:
        """Read the files into a `pyarrow.Table`."""
        refuse_unsupported(memory_pool)
        with as_pyarrow_errors():
            table = self._decode(columns, use_threads, use_pandas_metadata).to_table()
        for position, name in enumerate(table.column_names):
            if name in self._labels and table[position].null_count:
                key = with_null_labels(table[position], name, self.fragments)
                table = table.set_column(position, table.field(position), key)
        return table

    def _decode(self, columns: Any, use_threads: bool, use_pandas_metadata: bool) -> Decoded:
        """Do all of a read but the conversion of its vectors."""
        if isinstance(columns, dict):  # pyarrow computes these from the stored columns
            from pyarrow.dataset import dataset

            table = dataset(self.read(None, use_threads)).to_table(columns=columns)
            arrays = [column.chunks for column in table.columns]
            return Decoded(list(map(Column, table.schema, arrays)), len(table), table.schema.metadata)
        metadata = self.schema.metadata or {}
        if use_pandas_metadata and pandas_index.KEY not in metadata:
            common = self._get_common_pandas_metadata() or {}
            metadata |= {key: value for key, value in common.items() if key == pandas_index.KEY}
        if use_pandas_metadata and columns is not None:
            index = pandas_index.index_names(pandas_index.split_index(metadata)[0])
            columns = [*columns, *(name for name in index if name not in columns)]
        fragments = list(self._dataset.get_fragments(self._filter_expression))
        if not fragments:
            empty = [Column(field, []) for field in self._fields(columns, self.schema)]
            return Decoded(empty, 0, metadata or None)
        if fragments[0].path != self.files[0]:
            # The filter has ruled out the first file, which still gives the schema.
            fragments.insert(0, next(self._dataset.get_fragments()))
        decoded = self._decode_fragments(fragments, columns, use_threads)
        decoded.metadata = metadata or None
        return decoded

    def _decode_fragments(self, fragments: list[Any], columns: Any, use_threads: bool) -> Decoded:
        """Decode some files in one read. A column of the schema that none of them has is null."""
        filters = self._filter_expression
        directories, keys = spelled_keys(fragments, self.schema)
        if self._file_object is None:
            paths = [fragment.path for fragment in fragments]
            source = paths if len(paths) > 1 else paths[0]
            files = Files(source, self.filesystem, self._arguments, directories, keys)
        else:
            files = Files(self._file_object, None, self._arguments)
        whole = self.schema if self._is_declared else _with_later_columns(self.schema, files)
        names = whole.names if columns is None else columns
        wanted = list(zip(names, self._fields(columns, whole), strict=True))
        stored = set(files.file_set.names).difference(keys)
        absent = set(whole.names).difference(stored, keys)
        is_divided = filters is not None or sum(footer.num_row_groups for footer in files.footers) > 1
        apart = {name for name, field in wanted if is_divided and has_dictionary(field.type)}
        dictionaries = {name: labels for name, labels in self._labels.items() if name in keys}
        may_differ = len(files.file_set.schemas) > 1 and not self._is_declared
        differing = _differing_columns(wanted, files) if may_differ else {}
        if self._is_declared and not stored.isdisjoint(whole.names):  # or else our reader would refuse it
            refuse_other_dates(wanted, fragments[0])
            types = whole
        else:
            types = {name: type for name, type in differing.items() if not _has_common_type(name, files)}
            dictionaries |= files.dictionaries

        @cache
        def scanned(file: int) -> list[int]:
            return [row_group.id for row_group in fragments[file].subset(filters, self.schema).row_groups]

        decoded = files.read(
            pa.schema(field for name, field in wanted if name not in absent),
            apart.difference(keys, absent),
            scanned,
            columns=[name for name in names if name not in absent],
            file_column=_FILENAME if files.are_local and _FILENAME in set(names) - stored else None,
            filters=filters,
            schema=types or None,
            read_dictionary=dictionaries,
            use_threads=use_threads,
        )
        for position, (name, field) in enumerate(wanted):
            if name in absent:
                decoded.columns.insert(position, Column(field, [pa.nulls(decoded.num_rows, field.type)]))
            decoded.columns[position].may_not_fit = name in differing
        return decoded

    def _fields(self, columns: Any, schema: pa.Schema) -> pa.Schema:
        """Return the fields that pyarrow gives some columns. It raises if they or the filter are wrong."""
        if columns is None and self._filter_expression is None:
            return schema
        empty = type(self._dataset)([], schema, self._dataset.format)
        return empty.scanner(columns=columns, filter=self._filter_expression).projected_schema


# This shows pyarrow's arguments in `help`.
update_wrapper(ParquetDataset.__init__, pq.ParquetDataset.__init__, assigned=())


def _with_later_columns(first: pa.Schema, files: Files) -> pa.Schema:
    """Return pyarrow's schema, which is the first file's, with the columns that only later files have.

    Those are given the null type, which cannot hold their values, so they keep their own types.
    """
    later = [name for name in files.file_set.names if not first.get_all_field_indices(name)]
    for name in reversed(later):
        if not name.startswith(pandas_index.UNNAMED_LEVEL):
            first = first.insert(len(files.footers[0].schema), pa.field(name, pa.null()))
    return first


def _differing_columns(wanted: list[tuple[str, pa.Field]], files: Files) -> dict[str, pa.DataType]:
    """Return pyarrow's type for each column that the files store in several types."""
    schemas = [schema for _, schema in files.file_set.schemas.values()]
    hints_differ = arrow_schema.KEY in schemas[0].metadata and arrow_schema.KEY not in files.file_set.metadata
    differing = {}
    for name, field in wanted:
        if hints_differ and "extension<" in str(field.type):
            raise pa.ArrowTypeError(f'the files differ in their extension types, and "{name}" has one')
        forms = [schema.find(name) for schema in schemas]
        if len({form.type for form in forms if form}) > 1 and field.type != pa.null():
            differing[name] = field.type
    return differing


def _has_common_type(name: str, files: Files) -> bool:
    """Return whether one type holds all the files' forms of a column. If none does, pyarrow's is tried."""
    try:
        return bool(files.plan(use_threads=False, columns=[name]))
    except ParquetError:
        return False


@wraps(pq.read_table, assigned=())  # This shows pyarrow's arguments in `help`.
def read_table(
    source: Any,
    *,
    columns: Any = None,
    use_threads: bool = True,
    use_pandas_metadata: bool = False,
    memory_pool: None = None,
    **options: Any,
) -> pa.Table:
    """Read a file, a directory or a list of files. It takes the arguments of `pyarrow.parquet.read_table`."""
    return ParquetDataset(source, **options).read(columns, use_threads, use_pandas_metadata, memory_pool)


def read_pandas(source: Any, columns: Any = None, **options: Any) -> pa.Table:
    """Read as `read_table` does, and add the columns of the index that pandas saved."""
    return read_table(source, columns=columns, use_pandas_metadata=True, **options)
