"""What a table keeps beside its columns, so that a frame of it has the index that pandas saved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import Failure
from parquet_vec.format.schema.types import Field
from parquet_vec.vectors.base import ColumnVector


class SavedIndex(NamedTuple):
    """The index's columns that were not asked for, and the labels that saved ranges give the rows."""

    fields: Sequence[Field] = ()
    columns: Sequence[ColumnVector] = ()
    labels: Sequence[Any] = ()
    """A range or an array for each level that was saved as a range."""
    failure: Failure | None = None
    """Why those columns could not be read, which matters only to a frame."""

    def of_rows(self, rows: slice) -> SavedIndex:
        """The index of a slice of the table."""
        labels = [level[rows] for level in self.labels]
        return self._replace(columns=[column[rows] for column in self.columns], labels=labels)

    def take(self, rows: np.ndarray) -> SavedIndex:
        """The index of the rows at these positions."""
        labels = [own.start + own.step * rows if isinstance(own, range) else own[rows] for own in self.labels]
        return self._replace(columns=[column.take(rows) for column in self.columns], labels=labels)


NO_INDEX = SavedIndex()
