"""From the `rows` and `row_groups` options to the parts that hold those rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from parquet_vec.column.chunk import Part, Selection
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.kernels.compute import selection
from parquet_vec.sources.dataset import Dataset
from parquet_vec.vectors import bitmaps


def whole_parts(dataset: Dataset, row_groups: Sequence[int] | None) -> list[Part]:
    """The row groups that have rows."""
    if row_groups is not None:
        if len(dataset.files) > 1:
            raise ValueError(f"row_groups needs one file, and the source has {len(dataset.files)}")
        count = len(dataset.files[0].footer.row_groups)
        for number in row_groups:
            if not 0 <= number < count:
                raise IndexError(f"no row group {number} in {dataset.name}, which has {count}")
    return [
        Part(pages, footer, file, number, rows)
        for file, (_, footer, pages) in enumerate(dataset.files)
        for number in (range(len(footer.row_groups)) if row_groups is None else row_groups)
        if (rows := footer.row_groups[number].num_rows)
    ]


class WantedRows:
    """Row numbers that ascend, and the `order` in which the user wants them, if that is another."""

    def __init__(self, given: Any, total: int) -> None:
        self.order: np.ndarray | None = None
        self.numbers: Any
        if isinstance(given, slice):
            self.numbers = numbers = range(total)[given]
            if numbers.step < 0:
                self.numbers, self.order = numbers[::-1], np.arange(len(numbers))[::-1]
            return
        array = np.asarray(given)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError("rows must be a slice or a sequence of row numbers")
        for extreme in (array.min(), array.max()) if array.size else ():
            if not -total <= int(extreme) < total:
                raise IndexError(f"row {extreme} is outside a source of {total:,} rows")
        self.numbers = array.astype(np.int64) % max(total, 1)
        if not (self.numbers[1:] > self.numbers[:-1]).all():
            self.numbers, self.order = np.unique(self.numbers, return_inverse=True)

    def within(self, start: int, stop: int) -> Any:
        """The numbers from `start` to `stop`, counted from `start`: a range or an array."""
        numbers = self.numbers
        if isinstance(numbers, range):
            first, last = (len(range(numbers.start, end, numbers.step)) for end in (start, stop))
            numbers = numbers[first:last]
            return range(numbers.start - start, numbers.stop - start, numbers.step)
        return numbers[numbers.searchsorted(start) : numbers.searchsorted(stop)] - start

    def narrow(self, parts: Iterable[Part], workspace: Workspace) -> Iterator[Part]:
        """Each part with only its wanted rows, which may be none."""
        start = 0
        for part in parts:
            numbers = self.within(start, start + part.rows)
            start += part.rows
            if len(numbers) in (0, part.rows):
                yield part._replace(rows=len(numbers))
            elif isinstance(numbers, range) and numbers.step == 1:
                yield with_rows(
                    part,
                    bits_of_ranges(part, [(numbers.start, numbers.stop)], workspace),
                    numbers.start,
                    numbers.stop,
                )
            else:
                bits = no_rows(part, workspace)
                numbers = (
                    np.arange(numbers.start, numbers.stop, numbers.step)
                    if isinstance(numbers, range)
                    else numbers
                )
                selection.mark_rows(numbers, bits)
                yield with_rows(part, bits, int(numbers[0]), int(numbers[-1]) + 1)

    def order_among(self, wanted: Iterable[Part], kept: Iterable[Part]) -> np.ndarray:
        """The rows in the user's order, as positions among those that a filter has kept of each part."""
        masks = [np.zeros(0, np.bool_)]
        for before, after in zip(wanted, kept, strict=True):
            if after.selection is None:
                masks.append(np.full(before.rows, after.rows > 0))
            else:
                mask = bitmaps.unpack(after.selection.bits, group_rows(after))
                masks.append(
                    mask[bitmaps.unpack(before.selection.bits, len(mask))] if before.selection else mask
                )
        is_kept, order = np.concatenate(masks), self.order
        return (np.cumsum(is_kept) - 1)[order][is_kept[order]]


def group_rows(part: Part) -> int:
    """The rows of the part's row group, wanted or not."""
    return part.footer.row_groups[part.row_group].num_rows


def no_rows(part: Part, workspace: Workspace) -> np.ndarray:
    """An empty bitmap for the part's row group."""
    try:
        return workspace.allocate(bitmaps.byte_length(group_rows(part)), zeroed=True, kept=False)
    except ParquetError as error:
        raise error.at(part.source.name, part.row_group) from None


def bits_of_ranges(part: Part, ranges: Sequence[tuple[int, int]], workspace: Workspace) -> np.ndarray:
    """A bitmap of (start, stop) ranges of the part's row group."""
    bits = no_rows(part, workspace)
    selection.mark_ranges(np.array(ranges, np.int64), bits)
    return bits


def with_rows(part: Part, bits: np.ndarray, start: int, stop: int) -> Part:
    """The part with the rows of a bitmap, which lie from `start` to `stop`."""
    size = bitmaps.count(bits, start, stop)
    if size in (0, group_rows(part)):
        return Part(*part[:4], size)
    return Part(*part[:4], size, Selection(bits, size, *selection.tighten(bits, start, stop)))
