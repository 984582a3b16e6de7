"""What all readers share. A reader decodes one page by hand, with the kernel that a task uses for many.

A decoder keeps no state between tables of pages, so the same one serves whole reads, streams and selections.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.decode.pages.fault_errors import first_fault
from parquet_vec.decode.values.conversion import from_julian, set_conversion, stored_layout
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import CorruptFileError, Limits
from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import ColumnDescriptor, DataType
from parquet_vec.kernels.compute import convert
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.tables import FIXED_PREFIXES, NO_DECODER, Leaf, Page
from parquet_vec.kernels.text import views
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import INTS, flat_vector, layout_of
from parquet_vec.vectors.refill import check_refillable, empty_vector, refill

MAX_PAGE_VALUES = (1 << 31) - 1


class Pages(NamedTuple):
    """A table of the one page that a reader decodes by hand, and the buffers that its views point into."""

    table: np.ndarray
    buffers: list[np.ndarray]
    workspace: Workspace

    def give_body(self, size: int) -> np.ndarray:
        """Make a new array of `size` bytes the page's body, and the only buffer of its views."""
        body = self.workspace.allocate(size)[:size]
        self.buffers[:] = [body]
        self.table[0, Page.memory.body] = self.table[0, Page.memory.buffer] = views.address_of(body)
        self.table[0, Page.memory.origin] = views.first_origin(body)
        return body


class VectorReader(ABC):
    """Decodes one encoding. `init_from_page` takes a page, and `read_vector` hands out its values."""

    type: DataType = types.INT32
    """The type of the vectors that it fills."""
    width = INTS.width
    """The bytes that `decode` writes for each value."""
    decoder = NO_DECODER
    """The number by which its kernel knows its pages in a page table."""
    is_text = False
    _has_length_prefix = False
    _count_includes_nulls = False
    _page: ColumnVector | None = None
    _position = 0

    @abstractmethod
    def decode(self, pages: Pages) -> int:
        """Write the values of a table's page, as stored and without nulls. Return -1 for a fault."""

    def allocate_vector(self, capacity: int) -> ColumnVector:
        """Return an empty vector for `read_vector` to fill."""
        return empty_vector(self.type, capacity)

    def init_from_page(self, value_count: int, page: Any, offset: int = 0, length: int | None = None) -> int:
        """Decode the section at `offset` of a decompressed page, and return the offset of the next one.

        Give `length` for the levels of a V2 page; in a V1 page, RLE levels start with their own.
        """
        self._page = None
        data = np.frombuffer(page, np.uint8)
        # A narrow NumPy integer would wrap when it is multiplied by a width.
        value_count = operator.index(value_count)
        length = None if length is None else operator.index(length)
        start, end = self._section(data, operator.index(offset), length)
        if not 0 <= value_count <= MAX_PAGE_VALUES:
            raise ValueError(f"a page cannot have {value_count} values")
        self._page, used = self._decode_section(data[start:end], value_count)
        self._position = 0
        return end if self._has_length_prefix or length is not None else start + used

    def read_vector(self, vector: ColumnVector, count: int | None = None) -> int:
        """Refill the vector with `count` values, or as many as it and the page allow; return how many."""
        if self._page is None:
            raise ValueError("call init_from_page first")
        check_refillable(vector, self.type)
        left = self._page.size - self._position
        if count is None:
            count = min(left, vector.capacity or 0)
        elif not 0 <= (count := operator.index(count)) <= left:
            raise ValueError(f"{count} values were asked for, but the page has {left} left")
        refill(vector, self._page, self._position, self._position + count)
        self._position += count
        return count

    def _section(self, data: np.ndarray, start: int, length: int | None) -> tuple[int, int]:
        if not 0 <= start <= len(data) or (length or 0) < 0:
            raise ValueError(f"offset {start} and length {length} are outside a page of {len(data)} bytes")
        if length is None and self._has_length_prefix:
            start, length = start + 4, int.from_bytes(data[start : start + 4].tobytes(), "little")
        end = len(data) if length is None else start + length
        if end > len(data):
            raise CorruptFileError(f"a section ends at byte {end:,} of a page that has {len(data):,}")
        return start, end

    def _decode_section(self, section: np.ndarray, count: int) -> tuple[ColumnVector, int]:
        """Return the section's values and the number of bytes that they take."""
        workspace = Workspace(Settings(Limits()))
        table = Page.zeros(1)
        pages = Pages(table, [], workspace)
        body = pages.give_body(len(section))
        body[:] = section
        start = views.address_of(body)
        values = workspace.allocate(count * self.width)
        lengths = workspace.allocate(8 * count if self.decoder >= FIXED_PREFIXES else 0)
        page = table[0]
        page[Page.plan.decoder] = self.decoder
        page[Page.found.width] = self.width
        page[Page.plan.is_text] = self.is_text
        page[[Page.plan.count, Page.counts.present, Page.counts.slots, Page.counts.picked]] = count
        page[[Page.memory.values, Page.memory.values_end]] = start, start + len(section)
        page[Page.found.decoded] = views.address_of(values)
        page[Page.memory.lengths] = views.address_of(lengths)
        if self.decode(pages) < 0:
            kind, available = faults.explain(page.item(Page.fault))
            if self._count_includes_nulls and kind == faults.TRUNCATED and available < count:
                return self._decode_section(section, available)
            raise first_fault(table)[1]
        used = page.item(Page.found.read_end) - start
        return self._as_vector(self._converted(values, table, workspace), count, pages.buffers), used

    def _converted(self, values: np.ndarray, table: np.ndarray, workspace: Workspace) -> np.ndarray:
        return values

    def _as_vector(self, values: np.ndarray, count: int, buffers: list[np.ndarray]) -> ColumnVector:
        return flat_vector(self.type, layout_of(self.type).view(values, count), None, buffers)


class ValuesVectorReader(VectorReader):
    """Decodes the values of a column. In a column with nulls, a page's `value_count` is an upper bound."""

    def __init__(self, column: ColumnDescriptor) -> None:
        self.column = column
        self.width = stored_layout(column).width
        self.is_text = column.logical_type.is_text
        self._count_includes_nulls = column.max_definition_level > 0

    @property
    def type(self) -> DataType:  # type: ignore[override]
        """The type of the vectors that it fills."""
        logical, stored = self.column.logical_type.as_values(), self.column.stored_type
        return logical if layout_of(logical) == layout_of(stored) else stored

    def _converted(self, values: np.ndarray, table: np.ndarray, workspace: Workspace) -> np.ndarray:
        leaves = Leaf.zeros(1)
        count = table.item(Page.plan.count)
        set_conversion(leaves[0], self.column)
        if leaves.item(Leaf.conversion):
            converted = workspace.allocate(count * leaves.item(Leaf.converted_width))
            table[0, Page.counts.target] = views.address_of(converted)
            if convert.convert_values(table, leaves) < 0:
                raise first_fault(table)[1]
            values = converted
        if recast := from_julian(self.column):
            recast(values, count, values)
        return values
