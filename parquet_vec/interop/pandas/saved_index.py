"""What a table keeps beside its columns, so that a frame of it has the index that pandas saved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import Failure
from parquet_vec.format.schema.types import Field
from parquet_vec.vectors.base import ColumnVector


class SavedIndex(NamedTuple):
    """The levels of a saved index that are not among a table's own columns."""

    fields: Sequence[Field] = ()
    columns: Sequence[ColumnVector] = ()
    """The levels that files store as columns, and that were not asked for. `fields` describes them."""
    labels: Sequence[Any] = ()
    """A vector of integers for each level that pandas saved as a range."""
    failure: Failure | None = None
    """The reason why the levels could not be read. Only a conversion to a frame raises it."""

    @classmethod
    def of_hidden_columns(
        cls, fields: Sequence[Field], hidden: Sequence[ColumnVector], failure: Failure | None = None
    ) -> SavedIndex:
        """Make an index of a read's hidden columns. Those beyond the stored `fields` are range labels."""
        return cls(fields, hidden[: len(fields)], hidden[len(fields) :], failure)

    def of_rows(self, rows: slice) -> SavedIndex:
        """Return the index of a slice of the table."""
        columns = [column[rows] for column in self.columns]
        return self._replace(columns=columns, labels=[level[rows] for level in self.labels])

    def take(self, rows: np.ndarray) -> SavedIndex:
        """Return the index of the rows at these positions."""
        columns = [column.take(rows) for column in self.columns]
        return self._replace(columns=columns, labels=[level.take(rows) for level in self.labels])

    def range_labels(self) -> list[range | np.ndarray]:
        """Return each level of `labels` as a range if its labels are evenly spaced, and else as an array."""
        return [_as_range_if_even(level.values) for level in self.labels]


def _as_range_if_even(labels: np.ndarray) -> range | np.ndarray:
    if not len(labels):
        return range(0)
    step = labels.item(1) - labels.item(0) if len(labels) > 1 else 1
    if step == 0 or (np.diff(labels) != step).any():
        return labels
    return range(labels.item(0), labels.item(-1) + step, step)


NO_INDEX = SavedIndex()
