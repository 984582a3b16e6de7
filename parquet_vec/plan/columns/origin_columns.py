"""The columns that the `file_column` and `row_column` options add, which tell where each row is stored."""

from __future__ import annotations

from collections.abc import Collection

from parquet_vec.errors import printable
from parquet_vec.files.file_set import FileSet
from parquet_vec.format.footer import ROW_LIMIT
from parquet_vec.format.schema.types import STRING, Field
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.vectors.convert.exact_values import vector_of


def origin_columns(
    file_set: FileSet, options: ReadOptions, other_names: Collection[str]
) -> dict[str, ResultColumn]:
    """Return the columns that the options ask for, by name. Raise if a name is another column's too."""
    columns = []
    if options.file_column is not None:
        columns.append(_file_column(options.file_column, file_set))
    if options.row_column is not None:
        # The ranges have no end of their own, since a split's footer counts only some of its file's rows.
        columns.append(NumberedColumn(options.row_column, [range(ROW_LIMIT)] * len(file_set.files)))
    by_name: dict[str, ResultColumn] = {}
    for column in columns:
        name = column.field.name
        if name in other_names or name in by_name:
            problem = f'there is a column "{name}" already; give file_column or row_column another name'
            raise ValueError(printable(problem))
        by_name[name] = column
    return by_name


def _file_column(name: str, file_set: FileSet) -> ResultColumn:
    """Return a column of the files' names, which hold no credentials.

    It is a dictionary, so a row takes four bytes however long the name is.
    """
    names = [file.source.name.encode(errors="backslashreplace") for file in file_set.files]
    field = Field(name, STRING._replace(dictionary=True), nullable=False)
    column = ResultColumn(field, {}, vector_of(names, STRING))
    column.plain_leaves = frozenset([0])
    return column
