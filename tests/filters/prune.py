"""The pruner, called on a file's bytes."""

import numpy as np

from parquet_vec.errors import Limits
from parquet_vec.filters.conditions import parse_filters
from parquet_vec.filters.predicate import bind
from parquet_vec.filters.pruning import LeafPruner
from parquet_vec.format.trailer import read_footer
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import BufferSource


def footer_of(data):
    """The footer of a file's bytes."""
    return read_footer("test.parquet", len(data), lambda start, size: data[start : start + size], Limits())


class Pruner:
    """Prunes by one column, optionally read as a wider type."""

    def __init__(self, data, name="x", read_as=None):
        self.footer, self.source, self.stats = footer_of(data), BufferSource(data), ReadStats()
        field = self.footer.schema.field(name)
        self.column = (field.with_type(read_as) if read_as else field).column

    def _pruner(self, op, value):
        predicate = bind(parse_filters([("x", op, value)])[0][0], self.column.logical_type)
        return LeafPruner(predicate, self.column, self.footer)

    def _read(self, start, size):
        return self.source.read(start, size, self.stats)

    def groups(self, op, value):
        """The row groups that are not ruled out."""
        row_groups = self.footer.tables.row_groups
        may_match, _ = self._pruner(op, value).check(row_groups, lambda _: (self.footer, self._read))
        return np.flatnonzero(may_match).tolist()

    def rows(self, op, value, row_group=0):
        """The row ranges that the page index leaves; None if it is of no use."""
        unmatched = self._pruner(op, value).unmatched_rows(row_group, self._read)
        if unmatched is None:
            return None
        edges = [0, *unmatched.ravel().tolist(), self.footer.group_rows(row_group)]
        return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
