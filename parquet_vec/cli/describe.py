"""`schema`, `meta` and `pages`, which decode no values."""

from collections.abc import Iterator
from typing import Any

import click

from parquet_vec.cli.arguments import file_argument, json_option, source_argument
from parquet_vec.cli.export.formats import Number, json_line
from parquet_vec.cli.export.values import json_value
from parquet_vec.cli.output import write, write_records
from parquet_vec.cli.parts import field_parts, type_without_parts
from parquet_vec.errors import printable
from parquet_vec.format.schema.types import Field
from parquet_vec.inspect.metadata import FileMetaData
from parquet_vec.inspect.pages import ColumnSize, PageInfo
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.parquet_file import ParquetFile

_NAMES_IN_A_NOTE = 5


@click.command()
@source_argument
@json_option
def schema(source: Any, as_json: bool) -> None:
    """Show the columns and their types."""
    fields = Dataset(source).schema
    if as_json:
        write([json_line([{"name": f.name, "type": str(f.type), "nullable": f.nullable} for f in fields])])
    else:
        write_records([row for field in fields for row in _tree_rows(field.name, field, indent="")])


def _tree_rows(label: str, field: Field, indent: str) -> Iterator[dict[str, Any]]:
    """Yield a field's line of the schema, and then the lines of its parts, which start with `indent`."""
    yield {"name": label, "type": type_without_parts(field.type), "nullable": field.nullable}
    parts = field_parts(field.type)
    for number, (name, part) in enumerate(parts, 1):
        branch, trunk = ("└─ ", "   ") if number == len(parts) else ("├─ ", "│  ")
        yield from _tree_rows(indent + branch + name, part, indent + trunk)


@click.command()
@file_argument
@json_option
def meta(file: Any, as_json: bool) -> None:
    """Show the footer; with --json, all of it."""
    with _open(file) as opened:
        metadata = opened.metadata
    pairs = {json_value(key): json_value(value) for key, value in (metadata.metadata or {}).items()}
    if as_json:
        write([json_line({**_as_json(metadata.to_dict()), "metadata": pairs})])
        return
    facts = {
        "created by": metadata.created_by,
        "format version": metadata.format_version,
        "rows": f"{metadata.num_rows:,}",
        "leaf columns": f"{metadata.num_columns:,}",
        "row groups": f"{metadata.num_row_groups:,}",
        "footer bytes": f"{metadata.serialized_size:,}",
        "metadata keys": ", ".join(pairs),
    }
    write([*(f"{name:16}{printable(value)}" for name, value in facts.items() if value), ""])
    write_records([_row_group(metadata, number) for number in range(metadata.num_row_groups)])


@click.command()
@file_argument
@click.argument("column", required=False)
@json_option
def pages(file: Any, column: str | None, as_json: bool) -> None:
    """Show why a file is big or slow: sizes, encodings, indexes.

    With a COLUMN, list its pages.
    """
    with _open(file) as opened:
        found: list[Any] = opened.column_sizes() if column is None else opened.pages(column)
    if as_json:
        write([json_line([record._asdict() for record in found])])
    elif column is None:
        total = sum(size.compressed_size for size in found)
        write_records([_size_row(size, total) for size in found])
        if notes := list(_notes(found)):
            write(["", *map(printable, notes)])
    else:
        has_many_leaves = len({page.column for page in found}) > 1
        write_records(
            [({"column": page.column} if has_many_leaves else {}) | _page_row(page) for page in found]
        )


def _open(file: Any) -> ParquetFile:
    """Open one file, with errors that name no Python function for a directory or a glob."""
    try:
        return ParquetFile(file)
    except (FileNotFoundError, IsADirectoryError) as error:
        if error.filename is None:
            raise
        problem = "this is a directory" if isinstance(error, IsADirectoryError) else "no such file"
        raise click.ClickException(f"{error.filename}: {problem}; the command takes one file") from None


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else json_value(value)


def _row_group(metadata: FileMetaData, number: int) -> dict[str, int]:
    group = metadata.row_group(number)
    chunks = list(map(group.column, range(group.num_columns)))
    return {
        "row group": number,
        "rows": group.num_rows,
        "bytes": sum(chunk.total_compressed_size for chunk in chunks),
        "uncompressed": sum(chunk.total_uncompressed_size for chunk in chunks),
    }


def _size_row(size: ColumnSize, total: int) -> dict[str, Any]:
    return {
        "column": size.column,
        "bytes": size.compressed_size,
        "share": Number(f"{size.compressed_size / max(total, 1):.1%}"),
        "uncompressed": size.uncompressed_size,
        "dictionary": size.dictionary_size,
        "pages": size.data_pages,
        "codec": ", ".join(size.compression),
        "encodings": ", ".join(size.encodings),
    }


def _page_row(page: PageInfo) -> dict[str, Any]:
    return {
        "row group": page.row_group,
        "page": page.page,
        "type": page.type,
        "encoding": page.encoding,
        "values": page.num_values,
        "offset": page.offset,
        "bytes": page.compressed_size,
        "uncompressed": page.uncompressed_size,
        "checksum": page.has_checksum,
    }


def _notes(sizes: list[ColumnSize]) -> Iterator[str]:
    for size in sizes:
        if size.fallback_chunks:
            yield f"Dictionary fallback in {size.fallback_chunks:,} of {size.chunks:,} chunks: {size.column}"
    for note, count in [
        ("No statistics, so filters skip no row groups", "chunks_with_statistics"),
        ("No column index, so filters skip no pages", "chunks_with_column_index"),
        ("No offset index, so finding a row walks page headers", "chunks_with_offset_index"),
    ]:
        if names := [size.column for size in sizes if getattr(size, count) < size.chunks]:
            yield f"{note}: {'all columns' if len(names) == len(sizes) else _some_of(names)}"


def _some_of(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
