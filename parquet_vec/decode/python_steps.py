"""The leaves of a task whose values pass through Python: to be recast, or mapped to codes or verdicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.page_table import PageTable
from parquet_vec.decode.values.casting import cast_values
from parquet_vec.decode.values.text_buffers import TextBuffers
from parquet_vec.decode.workspace import NO_BYTES, Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.pages import slots
from parquet_vec.kernels.pages.sections import HAS_LOOSE_TEXT
from parquet_vec.kernels.tables import INDICES, Leaf, Page
from parquet_vec.kernels.text.views import address_of
from parquet_vec.vectors.layout import flat_vector, layout_of


class TransformedLeaf:
    """A leaf's pages, whose dictionary entries and wanted plain values are taken in one array."""

    def __init__(self, pages: PageTable, rows: slice, leaves: LeafBuffers, workspace: Workspace) -> None:
        self._pages, self._first, self._table = pages, rows.start, pages.table[rows]
        self._workspace, leaf = workspace, self._table.item(Page.leaf)
        self._kind, self._mapper = leaves.kinds[leaf], leaves.mappers.get(leaf)
        self._width = leaves.table.item(leaf, Leaf.width)
        self._values: np.ndarray | None = None
        """What the pages point to."""

    def start(self, values: np.ndarray, count: int, buffers: Sequence[np.ndarray]) -> None:
        """Do all that need not wait for earlier tasks."""
        try:
            values, buffers = self._recast(values, count, buffers)
        except ParquetError as error:
            raise self._locate(error, values, buffers) from None
        if not self._mapper:
            if self._kind.layout.is_views:
                self._point_to_text(buffers)
            return self._replace(values)
        self._vector = flat_vector(self._kind.type, self._kind.layout.view(values, count), None, buffers)
        if not self._mapper.takes_turns:
            self._map()

    def take_turn(self) -> None:
        """Do what follows earlier tasks."""
        if self._mapper and self._mapper.takes_turns:
            self._map()

    def settle(self) -> int:
        """As in `Mapper`, once indices have their tables."""
        return self._mapper.settle(self._table) if self._mapper else 0

    def _map(self) -> None:
        assert self._mapper
        try:
            self._replace(self._mapper.map(self._vector, self._table))
        except ParquetError as error:
            raise self._pages.locate(error, self._first) from None

    def _replace(self, values: np.ndarray | None) -> None:
        self._values = values
        slots.replace_values(self._table, values, self._width)

    def _point_to_text(self, buffers: Sequence[np.ndarray]) -> None:
        """Text that a cast has made stands in for the pages' own, of which the wanted values are copied."""
        self._text = buffers[0] if buffers else NO_BYTES
        start = address_of(self._text)
        rows = np.flatnonzero(self._table[:, Page.decoder] != INDICES)[:, None]
        self._table[rows, [Page.buffer, Page.values_end]] = start, start + len(self._text)
        self._pages.needs |= HAS_LOOSE_TEXT

    def _recast(
        self, values: np.ndarray, count: int, buffers: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        kind = self._kind
        if kind.recast:
            width = layout_of(kind.cast_from or kind.type).width
            given, values = values, self._workspace.allocate(count * width, in_result=False)
            kind.recast(given, count, values)
        if kind.cast_from:
            own = flat_vector(kind.cast_from, layout_of(kind.cast_from).view(values, count), None, buffers)
            values = self._workspace.allocate(count * kind.layout.width, in_result=False)
            buffers = cast_values(own, kind.type, kind.layout.view(values, count))
        return values, buffers

    def _locate(self, error: ParquetError, values: np.ndarray, buffers: Sequence[np.ndarray]) -> ParquetError:
        """Recast page by page, to find the one at fault."""
        pages = self._table[:, [Page.decoder, Page.picked, Page.width]].tolist()
        for row, (decoder, count, width) in enumerate(pages, self._first):
            try:
                if decoder != INDICES:
                    self._recast(values, count, buffers)
                    values = values[count * width :]
            except ParquetError as own:
                return self._pages.locate(own.with_traceback(None), row)
        return self._pages.locate(error, self._first)


def transformed_leaves(
    pages: PageTable, leaves: LeafBuffers, texts: Mapping[int, TextBuffers], workspace: Workspace
) -> list[TransformedLeaf]:
    """Start each transformed leaf of a decoded table. `texts` has the buffers of its private pages."""
    transformed, stop = list[TransformedLeaf](), 0
    while stop < len(pages.table):
        first, stop, leaf, offset, count = slots.next_transformed(
            pages.table, leaves.table, stop, pages.scratch
        )
        if first < stop:
            transformed.append(TransformedLeaf(pages, slice(first, stop), leaves, workspace))
            transformed[-1].start(pages.scratch[offset:], count, texts[leaf].buffers if leaf in texts else ())
    return transformed
