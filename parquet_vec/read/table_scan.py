"""All the columns of a read, in groups that differ between the same files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.column.parts import File, Parts
from parquet_vec.column.workers import Workers
from parquet_vec.errors import Failure
from parquet_vec.plan.projection import Output
from parquet_vec.read.column_scan import ColumnScan, Listed
from parquet_vec.vectors.base import ColumnVector


def group_by_forms(
    outputs: Sequence[Output], files: Sequence[File]
) -> list[tuple[list[int], np.ndarray | None]]:
    """The positions of columns that differ between the same files, with a form for each file."""
    footers = {id(file.footer.schema): file.footer for file in files}
    if len(footers) == 1:
        return [(list(range(len(outputs))), None)] if outputs else []
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for position, output in enumerate(outputs):
        seen: dict[int, int] = {}
        forms = tuple([seen.setdefault(id(output.in_file(footer)), len(seen)) for footer in footers.values()])
        groups[forms].append(position)
    numbers = {schema: number for number, schema in enumerate(footers)}
    schemas = [numbers[id(file.footer.schema)] for file in files]
    return [
        (positions, np.take(forms, schemas) if any(forms) else None) for forms, positions in groups.items()
    ]


class TableScan:
    """All of some columns, as a `ColumnScan` for each group of them. It hands out no dropped row's bytes."""

    def __init__(
        self,
        outputs: Sequence[Output],
        files: Sequence[File],
        workers: Workers,
        mode: str | None,
        reuses_memory: bool = False,
        kept_name: str | None = None,
    ) -> None:
        """The column of that name is a group by itself, since parts may come with its rows."""
        self._outputs, self._mode, self._drops_rows = outputs, mode, False
        groups = group_by_forms(outputs, files)
        if kept_name is not None:
            groups = [
                (some, forms)
                for own, forms in groups
                for is_kept in (False, True)
                if (some := [n for n in own if (outputs[n].field.name == kept_name) == is_kept])
            ]
        self._positions = [position for positions, _ in groups for position in positions]
        self._scans = [
            ColumnScan(
                [outputs[n] for n in own] if len(groups) > 1 else outputs, forms, workers, mode, reuses_memory
            )
            for own, forms in groups
        ]

    @property
    def error(self) -> Failure | None:
        """Why `fill` fell short."""
        return next(filter(None, (scan.error for scan in self._scans)), None)

    def list_parts(self, parts: Parts) -> list[list[Listed]]:
        """As in `ColumnScan`."""
        self._drops_rows = self._drops_rows or parts.bitmaps is not None
        return [scan.list_parts(parts) for scan in self._scans]

    def add(self, listed: list[list[Listed]]) -> None:
        """As in `ColumnScan`."""
        for scan, own in zip(self._scans, listed, strict=True):
            scan.add(own)

    def fill(self, rows: int) -> int:
        """As in `ColumnScan`."""
        return min([scan.fill(rows) for scan in self._scans], default=rows)

    def take(self, rows: int) -> list[ColumnVector]:
        """As in `ColumnScan`."""
        columns: list[Any] = [column for scan in self._scans for column in scan.take(rows)]
        if len(self._scans) > 1:
            columns = [columns[place] for place in np.argsort(self._positions).tolist()]
        if self._drops_rows and self._mode != "stable":
            pairs = zip(self._outputs, columns, strict=True)
            columns = [output.without_dropped_labels(column) for output, column in pairs]
        return columns
