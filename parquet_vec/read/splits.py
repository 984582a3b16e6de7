"""Units of work that a caller can hand to threads, processes or a cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.parts import File
from parquet_vec.format.footer import Excerpt, Footer
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import Field
from parquet_vec.kernels.tables import Chunk, Part
from parquet_vec.options import ReadOptions
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.projection import stored_columns
from parquet_vec.read.column_scan import alike_parts
from parquet_vec.read.filtering import RowFilter
from parquet_vec.read.int96 import with_int96_units_settled
from parquet_vec.sources.file_set import Promise
from parquet_vec.sources.opening import open_excerpt, open_file
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Reader, Source
from parquet_vec.vectors.base import ColumnVector

DEFAULT_SPLIT_BYTES = 128 << 20


class _WholeFile:
    """For splits that are read with other keys or row groups. Those of one file share its footer."""

    _file: File | None = None

    def open(self, source: Source, reader: Reader, options: ReadOptions, stats: ReadStats) -> File:
        file, limits, decryption = self._file, options.limits, options.decryption
        if file is None or (file.footer.limits, file.footer.decryption) != (limits, decryption):
            file = self._file = open_file(source, reader, limits, stats, True, decryption=decryption)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        return _WholeFile, ()


@dataclass(frozen=True, eq=False)
class Split:
    """Whole row groups of one file, with the options that it was planned with. It can be pickled.

    Pass it as a `source`; options given then take the place of its own. It refuses a file that has changed.
    """

    path: str
    row_groups: tuple[int, ...]
    num_rows: int
    """The rows in those row groups, before `rows` and `filters`."""
    size: int
    """The stored bytes of the planned columns."""
    schema: Schema = field(repr=False)
    """The same for all the splits of one plan."""
    _source: Source = field(repr=False)
    _excerpt: Excerpt = field(repr=False)
    _whole: _WholeFile = field(repr=False)
    _options: ReadOptions = field(repr=False)
    _promise: Promise = field(repr=False)
    _keys: dict[str, tuple[Field, ColumnVector]] = field(repr=False)
    _label_ranges: list[list[range]] | None = field(repr=False)

    def _open(self, row_groups: Sequence[int] | None, options: ReadOptions, stats: ReadStats) -> File:
        """The file, with a footer that has these row groups."""
        source = self._source
        is_in_excerpt = row_groups is not None and set(row_groups) <= set(self.row_groups)
        if is_in_excerpt and (footer := open_excerpt(source, self._excerpt, options, stats)):
            return File(source, footer, source)
        return self._whole.open(source, source.open(), options, stats)


def split_plan(plan: Plan, target_bytes: int) -> list[Split]:
    """Divide a plan's row groups, less those that the footers already rule out."""
    if plan.is_reordered:
        raise ValueError("splits are in file order, so their rows must ascend without repeats")
    plan = with_int96_units_settled(plan, ReadStats())
    plan.unlock()
    schema, file_set, splits = plan.schema, plan.file_set, []
    promise = plan.promise()
    options = plan.options._replace(filesystem=None, storage_options=None)
    wholes: dict[int, _WholeFile] = defaultdict(_WholeFile)
    for file, group, excerpt in _groups_with_excerpts(plan, target_bytes):
        source, numbers = file_set.files[file].source, excerpt.row_groups
        rows = plan.rows and plan.rows.within(group[0].first_row, group[-1].first_row + group[-1].rows)
        rows = slice(rows.start, max(rows.stop, 0), rows.step) if isinstance(rows, range) else rows
        keys = {name: (key, values.take([file])) for name, (key, values) in file_set.keys.items()}
        own = options._replace(row_groups=numbers, rows=rows)
        num_rows, size = sum(part.rows for part in group), sum(part.size for part in group)
        labels = file_set.label_ranges and [file_set.label_ranges[file]]
        rest = source, excerpt, wholes[file], own, promise, keys, labels
        splits.append(Split(source.name, numbers, num_rows, size, schema, *rest))
    return splits


class _Candidate(NamedTuple):
    """A row group that may have wanted rows. `size` is the stored bytes of the planned columns."""

    row_group: int
    first_row: int
    rows: int
    size: int


def _groups_with_excerpts(plan: Plan, target_bytes: int) -> Iterator[tuple[int, list[_Candidate], Excerpt]]:
    """Each split's file and row groups."""
    parts = plan.parts_with_wanted_rows
    if plan.filter:
        with plan.workers(ReadStats(), threads=1) as workers:
            parts = parts[RowFilter(plan, workers).may_match(parts)]
    for file, own in alike_parts(parts, np.arange(len(parts.files))):
        footer = parts.files[file].footer
        places = own.table[:, [Part.row_group, Part.first_row, Part.rows]].tolist()
        sizes = _stored_sizes(plan, footer, [row_group for row_group, _, _ in places])
        candidates = [_Candidate._make([*place, size]) for place, size in zip(places, sizes, strict=True)]
        groups = list(_groups(candidates, target_bytes, plan.rows is not None))
        excerpts = footer.excerpts([[part.row_group for part in group] for group in groups])
        yield from zip(repeat(file), groups, excerpts)


def _groups(
    candidates: list[_Candidate], target_bytes: int, refuses_gaps: bool
) -> Iterator[list[_Candidate]]:
    group: list[_Candidate] = []
    total = 0
    for part in candidates:
        has_gap = refuses_gaps and group and group[-1].first_row + group[-1].rows != part.first_row
        if group and (has_gap or total + part.size / 2 > target_bytes):
            yield group
            group, total = [], 0
        group.append(part)
        total += part.size
    yield group


def _stored_sizes(plan: Plan, footer: Footer, row_groups: list[int]) -> list[int]:
    leaves = {leaf.index for leaf in stored_columns(plan.columns_read, footer)}
    rows = footer.chunk_numbers(row_groups, list(leaves))
    return list(map(sum, footer.tables.chunks[rows, Chunk.stored_size].clip(0).tolist()))
