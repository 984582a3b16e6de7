"""The files and row groups that a read decodes. Each row group says which of its rows are wanted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.types import Field
from parquet_vec.kernels.rows import selection
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.storage.source import Source
from parquet_vec.vectors import bitmaps


class File(NamedTuple):
    """A file whose footer has been read."""

    source: Source
    footer: Footer
    pages: Source
    """Where pages are read from: the source, or a copy in memory if all of it came with the footer."""


def prefetch(
    files: Sequence[File], ranges: Iterable[tuple[int, int, int]], workspace: Workspace
) -> list[object]:
    """Ask remote files for (file, start, stop) ranges at once. The bytes stay while the result is kept."""
    by_file = defaultdict(list)
    for file, start, stop in ranges:
        if files[file].pages.is_remote and 0 <= start < stop <= files[file].pages.size:
            by_file[file].append((start, stop))
    readers = [(files[file].pages.open(), sorted(of_file)) for file, of_file in by_file.items()]
    return [(reader, reader.prefetch(of_file, workspace.stats)) for reader, of_file in readers]


def read_file(file: File, workspace: Workspace, start: int, size: int) -> bytes:
    """Read a few bytes of a file's data."""
    return workspace.open(file.pages).read(start, size, workspace.stats)


class Kept(NamedTuple):
    """A flat column's wanted rows, which a filter has decoded already. Every file stores it as `field`."""

    field: Field
    vector: Any

    def bytes_per_row(self) -> float:
        """Return the memory that a row takes."""
        arrays = [self.vector.values, *getattr(self.vector, "buffers", ())]
        return sum(array.nbytes for array in arrays) / self.vector.size


class RowGroups:
    """A table of `RowGroup`s, in the order of their `first_row`, and the files that they belong to.

    The bitmaps that its methods make and take have a bit for each row of each row group, wanted or not.
    """

    __slots__ = ("bitmaps", "fetched", "files", "kept", "table")

    def __init__(
        self, files: Sequence[File], table: np.ndarray, bitmaps: object = None, fetched: object = None
    ) -> None:
        self.files = files
        self.table = table
        self.bitmaps = bitmaps
        """Keeps alive the memory that the row groups' selections point into. It is None if no row is
        dropped."""
        self.fetched = fetched
        """Keeps alive the remote bytes that a filter has read, since the result may need them too."""
        self.kept: Kept | None = None
        """A column with exactly the wanted rows. Slicing or narrowing changes those, so it drops this."""

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> RowGroups:
        """Return some of the row groups, by a slice, a mask or ascending positions."""
        return RowGroups(self.files, self.table[index], self.bitmaps, self.fetched)

    def holding(self, fetched: object) -> RowGroups:
        """Return the same row groups, keeping alive some more remote bytes."""
        return RowGroups(self.files, self.table, self.bitmaps, (self.fetched, fetched))

    def without_fetched(self) -> RowGroups:
        """Return the same row groups, keeping no remote bytes alive."""
        return RowGroups(self.files, self.table, self.bitmaps)

    @property
    def wanted(self) -> int:
        """The number of wanted rows."""
        return sum(self.table[:, RowGroup.wanted].tolist())

    @property
    def is_selective(self) -> bool:
        """Whether any row group has both wanted and unwanted rows."""
        return self.bitmaps is not None and any(self.table[:, RowGroup.selection].tolist())

    @property
    def remote_files(self) -> np.ndarray | None:
        """A flag for each file that has one of the row groups and remote pages, or None if there is none."""
        remote = [
            file for file in set(self.table[:, RowGroup.file].tolist()) if self.files[file].pages.is_remote
        ]
        if not remote:
            return None
        is_remote = np.zeros(len(self.files), np.bool_)
        is_remote[remote] = True
        return is_remote

    def starts(self) -> np.ndarray:
        """Return where each row group's rows start in a bitmap, and then where the last one's end."""
        return np.concatenate([[0], self.table[:, RowGroup.rows].cumsum()])

    def empty_bitmap(self, workspace: Workspace) -> np.ndarray:
        """Return a bitmap in which no row is set."""
        rows = self.table[:, RowGroup.rows]
        try:
            return workspace.allocate(bitmaps.byte_length(sum(rows.tolist())), zeroed=True, in_result=False)
        except ParquetError as error:
            file, row_group = self.table[rows.argmax(), [RowGroup.file, RowGroup.number]].tolist()
            raise error.at(self.files[file].source.name, row_group) from None

    def bitmap(self, workspace: Workspace) -> np.ndarray:
        """Return a bitmap in which the wanted rows are set."""
        bits = self.empty_bitmap(workspace)
        selection.mark_wanted(self.table, bits)
        return bits

    def narrowed(self, bits: np.ndarray) -> RowGroups:
        """Return the row groups that have rows set in a bitmap, with those as their wanted rows."""
        table = self.table.copy()
        selection.want_marked(table, bits)
        table = table.take(table[:, RowGroup.wanted].nonzero()[0], axis=0)
        return RowGroups(self.files, table, bits, self.fetched)

    def wanted_rows(self, number: int) -> range | np.ndarray:
        """Return the wanted rows of one row group, counted from its first row."""
        row_group = self.table[number].tolist()
        start, stop = row_group[RowGroup.wanted_start], row_group[RowGroup.wanted_stop]
        if row_group[RowGroup.wanted] == stop - start:
            return range(start, stop)
        first = row_group[RowGroup.selection] + start
        bits = np.frombuffer(bytes_at(first >> 3, bitmaps.byte_length(first + stop - start)), np.uint8)
        return np.flatnonzero(bitmaps.unpack(bits, (first & 7) + stop - start)[first & 7 :]) + start

    def row_numbers(self) -> np.ndarray:
        """Return the numbers that the wanted rows have in the source."""
        first_rows = self.table[:, RowGroup.first_row].tolist()
        numbers = [
            as_array(self.wanted_rows(row_group)) + first for row_group, first in enumerate(first_rows)
        ]
        return np.concatenate([np.empty(0, np.int64), *numbers])


def as_array(numbers: range | np.ndarray) -> np.ndarray:
    """Return row numbers as an array."""
    if not isinstance(numbers, range):
        return numbers
    step = numbers.step if len(numbers) > 1 else 0  # the step of a single number may not fit in an int64
    return np.arange(len(numbers)) * step + numbers.start


def union(some: Sequence[RowGroups], workspace: Workspace) -> RowGroups:
    """Return row groups that want each row that any of these want."""
    if len(some) == 1:
        return some[0]
    every = np.concatenate([row_groups.table for row_groups in some])
    first_rows, firsts = np.unique(every[:, RowGroup.first_row], return_index=True)
    united = RowGroups(some[0].files, every[firsts])
    bits = united.empty_bitmap(workspace)
    for row_groups in some:
        aligned = united.table.copy()
        aligned[:, RowGroup.wanted] = 0
        aligned[first_rows.searchsorted(row_groups.table[:, RowGroup.first_row])] = row_groups.table
        selection.mark_wanted(aligned, bits)
    return united.narrowed(bits).holding([row_groups.fetched for row_groups in some])
