"""When a test that the consumer repeats anyway is worth more than the row groups that it rules out."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from parquet_vec.column.parts import Parts
from parquet_vec.filters.predicate import Membership
from parquet_vec.kernels.tables import Chunk, Part
from parquet_vec.plan.filter_plan import ColumnTest
from parquet_vec.plan.projection import Output, stored_columns
from parquet_vec.read.kept_matches import SLOW_CODECS

_TINY_SHARE = 64


class AdvisoryTests:
    """For one read of these columns. Applying a test decodes its column twice, to decode less of others."""

    def __init__(self, outputs: list[Output]) -> None:
        self._outputs = outputs
        self._is_applied: dict[int, bool] = {}

    def is_applied(self, test: ColumnTest, parts: Parts) -> bool:
        """It is until most rows pass it, unless its column is dear to decode twice."""
        if len(parts) and id(test) not in self._is_applied:
            self._is_applied[id(test)] = not self._is_dear(test, parts)
        return self._is_applied.get(id(test), False)

    def _is_dear(self, test: ColumnTest, parts: Parts) -> bool:
        """Under a slow codec only whole pages are worth skipping, and only a look-up is likely to."""
        if any(isinstance(each, Membership) and not each.negated for each in test.predicates):
            return False
        own, every = _first_chunks([test.output], parts), _first_chunks(self._outputs, parts)
        is_slow = not SLOW_CODECS.isdisjoint(own[:, Chunk.codec].tolist())
        return is_slow and own[:, Chunk.full_size].sum() > every[:, Chunk.full_size].sum() // _TINY_SHARE

    def outcome(self, test: ColumnTest, parts: Parts, passing: Parts) -> Parts:
        """The parts to go on with. Leaving a few rows out would cost a copy of all the others."""
        if 2 * passing.wanted <= parts.wanted:
            return passing
        self._is_applied[id(test)] = False
        return parts


def _first_chunks(outputs: Iterable[Output], parts: Parts) -> np.ndarray:
    file, row_group = parts.table[0, [Part.file, Part.row_group]].tolist()
    footer = parts.files[file].footer
    leaves = [leaf.index for leaf in stored_columns(outputs, footer)]
    return footer.tables.chunks[footer.chunk_numbers([row_group], leaves)[0]]
