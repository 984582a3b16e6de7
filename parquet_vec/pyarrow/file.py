"""`ParquetFile`, which is pyarrow's class with our decoding behind its reader."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import update_wrapper
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec.format.schema.field_trees import stored_leaves
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.pyarrow.errors import ReadError, UnsupportedReadError, as_pyarrow_errors, refuse_unsupported
from parquet_vec.pyarrow.reading import Files
from parquet_vec.pyarrow.tables import Column, Decoded, has_dictionary
from parquet_vec.stats import ReadStats


class ParquetFile(pq.ParquetFile):
    """One file to inspect and read. It takes the arguments of `pyarrow.parquet.ParquetFile`."""

    def __init__(self, source: Any, *, metadata: Any = None, filesystem: Any = None, **options: Any) -> None:
        refuse_unsupported(**options)
        filesystem, source = pq._resolve_filesystem_and_path(source, filesystem)
        super().__init__(source, filesystem=filesystem, **options)
        if metadata is not None and not metadata.equals(self.metadata):
            raise UnsupportedReadError("metadata must be that of the file's own footer")
        with as_pyarrow_errors():
            self.reader: Any = _Reader(self.reader, Files(source, filesystem, options))


# This shows pyarrow's arguments in `help`.
update_wrapper(ParquetFile.__init__, pq.ParquetFile.__init__, assigned=())


class _Reader:
    """Replaces the methods of pyarrow's `ParquetReader` that decode, and passes on all else."""

    def __init__(self, theirs: Any, files: Files) -> None:
        self._theirs = theirs
        self._files = files

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_theirs"), name)

    def close(self) -> None:
        self._theirs.close()
        vars(self).pop("_files", None)

    def read_all(self, **options: Any) -> pa.Table:
        return self.read_row_groups(range(self.num_row_groups), **options)

    def read_column(self, column_index: int) -> pa.ChunkedArray:
        if column_index < 0:
            raise ReadError("a column's number is negative")
        return self.read_all().column(column_index)

    def read_row_group(self, i: int, **options: Any) -> pa.Table:
        return self.read_row_groups([i], **options)

    def read_row_groups(self, row_groups: Any, column_indices: Any = None, use_threads: bool = True) -> Any:
        schema, options = self._choose(row_groups, column_indices)
        is_divided = len(options["row_groups"]) > 1 and options["columns"]
        apart = [field.name for field in schema if is_divided and self._is_divided(field)]
        with as_pyarrow_errors():
            return self._files.read(schema, apart, use_threads=use_threads, **options).to_table()

    def scan_contents(self, column_indices: Any = None, batch_size: int = 65536) -> int:
        return sum(map(len, self.iter_batches(batch_size, range(self.num_row_groups), column_indices)))

    def iter_batches(
        self, batch_size: int, row_groups: Any, column_indices: Any = None, use_threads: bool = True
    ) -> Iterator[pa.RecordBatch]:
        """Cut batches where pyarrow does: at each multiple of `batch_size`, and where a dictionary starts."""
        from parquet_vec.read.stream.batch_reader import BatchReader

        batch_size = int(batch_size)  # pyarrow takes 1e6
        schema, options = self._choose(row_groups, column_indices)
        options["int96_unit"] = self._files.options.int96_unit or "ns"  # every batch must have the same type
        options["dictionary_mode"] = "aligned" if any(map(self._restarts_labels, schema)) else "stable"
        with as_pyarrow_errors():
            plan = self._files.plan(use_threads, **options)
            runs = plan.row_groups.table[:, RowGroup.rows].tolist()
            if not schema.names:  # pyarrow then cuts each row group by itself
                for rows in runs:
                    yield from Decoded([], rows, schema.metadata).to_table().to_batches(batch_size)
                return
            is_divided = any(map(self._is_divided, schema))
            with BatchReader(plan, batch_size, ReadStats()) as stream:
                tables = (_converted(table, schema) for table in stream)
                yield from _cut(tables, accumulate(runs) if is_divided else [sum(runs)], batch_size)

    def _restarts_labels(self, field: pa.Field) -> bool:
        """Return whether a column is read as codes, and has pages at which pyarrow starts new labels."""
        footer = self._files.footers[0]
        leaves = stored_leaves(footer.schema.field(field.name)) if has_dictionary(field.type) else []
        offsets = footer.tables.chunks[:, Chunk.dictionary_offset]
        return any((offsets[leaf.index :: footer.leaf_count] > 0).any() for _, leaf in leaves)

    def _is_divided(self, field: pa.Field) -> bool:
        """Return whether each row group starts a chunk or batch. pyarrow joins those of nested columns."""
        return pa.types.is_dictionary(field.type) and self._restarts_labels(field)

    def _choose(self, row_groups: Iterable[int], column_indices: Any) -> tuple[pa.Schema, dict[str, Any]]:
        """Return the schema that pyarrow gives a read, and our options for the same read."""
        numbers = list(row_groups)
        if self.closed or min(numbers, default=0) < 0:
            raise ReadError("the file is closed" if self.closed else "a row group's number is negative")
        schema = self._theirs.read_row_groups([], column_indices, use_threads=False).schema
        whole = self.schema_arrow
        names = schema.names if len(set(schema.names)) == len(schema) else None
        options = {"row_groups": numbers, "columns": names}
        if names is not None and all(whole.field(field.name) == field for field in schema):
            return schema, options | {"read_dictionary": self._files.dictionaries}
        # Only some leaves of a nested column are wanted, or several columns have one name.
        return schema, options | {"schema": schema}


def _converted(table: Any, schema: pa.Schema) -> pa.Table:
    columns = [Column(field, [vector]) for field, vector in zip(schema, table, strict=True)]
    return Decoded(columns, len(table), schema.metadata).to_table()


def _cut(tables: Iterator[pa.Table], stops: Iterable[int], batch_size: int) -> Iterator[pa.RecordBatch]:
    """Yield the tables' rows as batches that end at each of `stops`, and at each multiple of `batch_size`."""
    held: Any = ()
    done = 0
    for stop in stops:
        while done < stop:
            size = min(batch_size - done % batch_size, stop - done)
            while len(held) < size:
                held = pa.concat_tables([held, next(tables)]) if len(held) else next(tables)
            yield from held.slice(0, size).combine_chunks().to_batches()
            held = held.slice(size)
            done += size
