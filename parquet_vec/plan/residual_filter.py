"""Has pyarrow evaluate a `pyarrow.compute` expression that our own conditions cannot fully express."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.plan.columns.projection import Projection
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.vectors.base import ColumnVector


class ResidualFilter:
    """An expression, and the `result_columns` that it needs.

    The expression is tried on a table without rows, so pyarrow raises at once if it does not suit those
    columns.
    """

    def __init__(self, expression: Any, projection: Projection) -> None:
        import pyarrow as pa

        from parquet_vec.filters.foreign.arrow_terms import parse
        from parquet_vec.interop.arrow.to_arrow import to_arrow_schema

        names = parse(expression)[1]
        self.result_columns = [
            projection.result_column(*occurrence)
            for occurrence in occurrences(projection.names if names is None else names)
        ]
        self._expression = expression
        self._schema = Schema([result_column.field for result_column in self.result_columns])
        self._numbers: list[int] = []
        """The positions of partition columns, such as `month=01`, that are text here but numbers to
        pyarrow.
        """
        no_rows = pa.Table.from_batches([], to_arrow_schema(self._schema))
        try:
            self._verdicts(no_rows)
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
            self._numbers = [
                position
                for position, result_column in enumerate(self.result_columns)
                if _is_partition_of_digits(result_column)
            ]
            if not self._numbers:
                raise
            self._verdicts(no_rows)

    def evaluate(self, columns: Sequence[ColumnVector], rows: int) -> np.ndarray:
        """Return whether each row passes."""
        from parquet_vec.interop.arrow.to_arrow import to_arrow

        return self._verdicts(to_arrow(self._schema, columns, rows))

    def _verdicts(self, table: Any) -> np.ndarray:
        import pyarrow as pa
        from pyarrow import acero

        for position in self._numbers:
            table = table.set_column(position, table.field(position).name, table[position].cast(pa.int64()))
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(table)),
            acero.Declaration("project", acero.ProjectNodeOptions([self._expression], ["verdict"])),
        ]
        verdicts = acero.Declaration.from_sequence(steps).to_table(use_threads=False).column(0)
        if verdicts.type != pa.bool_():
            raise TypeError(f"a filter must be true or false, but {self._expression} gives {verdicts.type}")
        return np.ascontiguousarray(verdicts.fill_null(False), np.bool_)


def _is_partition_of_digits(result_column: ResultColumn) -> bool:
    if result_column.partition_values is None or not result_column.field.type.is_text:
        return False
    return all(
        text is None or text.removeprefix("-").isdecimal()
        for text in result_column.partition_values.to_pylist()
    )
