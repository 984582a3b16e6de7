"""Divides a read into splits, which a caller can hand to threads, processes or a cluster to be read.

Each split carries an excerpt of its file's footer, with only its own row groups. If every split read the
whole footer, a file of many row groups would take quadratic time.
"""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from parquet_vec.decode.row_groups import File, as_array
from parquet_vec.files.file_set import FileSet, Fingerprint, FixedSchema, Share, without_values
from parquet_vec.files.opening import open_excerpt, open_file
from parquet_vec.filters.conditions import ArrowExpression
from parquet_vec.format.footer import Excerpt, Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.result_column import stored_columns
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.row_selection import WantedRows
from parquet_vec.read.columns.column_scan import alike_row_groups
from parquet_vec.read.filter.row_filter import RowFilter
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Reader, Source
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations import combine

if TYPE_CHECKING:
    from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
    from parquet_vec.files.lakehouse.table import TableColumns

_SHARED_OPTIONS = (
    "columns",
    "filters",
    "read_dictionary",
    "binary_columns",
    "int96_unit",
    "schema",
    "match_by",
    "file_column",
    "row_column",
)
"""The options that splits must have in common to be read together."""


class _WholeFile:
    """Opens a file with its whole footer, when a split is read with other decryption keys or row groups.

    The splits of one file share this object, so they read that footer once. A pickle leaves the footer out.
    """

    _file: File | None = None

    def open(self, source: Source, reader: Reader, options: ReadOptions, stats: ReadStats) -> File:
        file = self._file
        limits = options.limits
        decryption = options.decryption
        if file is None or (file.footer.limits, file.footer.decryption) != (limits, decryption):
            file = self._file = open_file(source, reader, limits, stats, True, decryption=decryption)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        return _WholeFile, ()


@dataclass(frozen=True, eq=False)
class Split:
    """Whole row groups of one file, with the options that it was planned with. It can be pickled.

    Pass it as a `source`; options given then take the place of its own. It refuses a file that has changed.
    The filters of a split of a Delta Lake or Iceberg table can only be narrowed.
    """

    path: str
    row_groups: tuple[int, ...]
    num_rows: int
    """The rows in those row groups, before `rows` and `filters`. Deleted rows do not count."""
    size: int
    """The stored bytes of the planned columns."""
    schema: Schema = field(repr=False)
    """The same for all the splits of one plan."""
    _source: Source = field(repr=False)
    _excerpt: Excerpt = field(repr=False)
    _whole: _WholeFile = field(repr=False)
    _options: ReadOptions = field(repr=False)
    _fixed_schema: FixedSchema = field(repr=False)
    _partition_columns: dict[str, tuple[Field, ColumnVector]] = field(repr=False)
    _label_ranges: list[list[range]] | None = field(repr=False)
    _table_columns: TableColumns | None = field(repr=False)
    _deleted_rows: DeletedRows | None = field(repr=False)
    _shares: tuple[Share, ...] = field(repr=False)
    _fingerprint: Fingerprint = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        if self._options.decryption is not None:  # a schema's metadata may hold values
            state["schema"] = Schema(self.schema, without_values(self.schema.metadata))
            state["_fixed_schema"] = self._fixed_schema.for_encrypted_files()
        return state

    def _open(self, row_groups: Sequence[int] | None, options: ReadOptions, stats: ReadStats) -> File:
        """Return the split's file with a footer that has these row groups: the excerpt if it will do."""
        source = self._source
        is_in_excerpt = row_groups is not None and set(row_groups) <= set(self.row_groups)
        if is_in_excerpt and (footer := open_excerpt(source, self._excerpt, options, stats)):
            return File(source, footer, source)
        return self._whole.open(source, source.open(), options, stats)


def split_plan(plan: Plan, target_bytes: int) -> list[Split]:
    """Divide a plan's row groups, less those that the footers already rule out."""
    if plan.is_reordered:
        raise ValueError("splits are in file order, so their rows must ascend without repeats")
    plan.unlock()
    schema = plan.schema
    file_set = plan.file_set
    fixed_schema = plan.fixed_schema()
    options = plan.options._replace(filesystem=None, storage_options=None, progress=False)
    wholes: dict[int, _WholeFile] = defaultdict(_WholeFile)
    splits = []
    for file, group, excerpt in _groups_with_excerpts(plan, target_bytes):
        source = file_set.files[file].source
        split = Split(
            path=source.name,
            row_groups=excerpt.row_groups,
            num_rows=sum(candidate.rows for candidate in group),
            size=sum(candidate.size for candidate in group),
            schema=schema,
            _source=source,
            _excerpt=excerpt,
            _whole=wholes[file],
            _options=options._replace(row_groups=excerpt.row_groups, rows=_rows_option(plan, group)),
            _fixed_schema=fixed_schema,
            _partition_columns={
                name: (column, values.take([file]))
                for name, (column, values) in file_set.partition_columns.items()
            },
            _label_ranges=file_set.label_ranges and [file_set.label_ranges[file]],
            _table_columns=file_set.table_columns,
            _deleted_rows=file_set.deleted_rows[file] if file_set.deleted_rows else None,
            _shares=file_set.shares,
            _fingerprint=file_set.fingerprint(file),
        )
        splits.append(split)
    return splits


def _rows_option(plan: Plan, group: list[_Candidate]) -> slice | np.ndarray | None:
    """Return the share of a plan's `rows` option that falls in one split, counted from the split's start."""
    if not plan.rows_asked:
        return None
    rows = plan.rows_asked.within(group[0].first_row, group[-1].first_row + group[-1].rows)
    return slice(rows.start, max(rows.stop, 0), rows.step) if isinstance(rows, range) else rows


class _Candidate(NamedTuple):
    """A row group that may have wanted rows. `size` is the stored bytes of the planned columns.

    `first_row` and `rows` leave deleted rows out, as the `rows` option does.
    """

    row_group: int
    first_row: int
    rows: int
    size: int


def _groups_with_excerpts(plan: Plan, target_bytes: int) -> Iterator[tuple[int, list[_Candidate], Excerpt]]:
    """Yield, for each split, its file's number, its row groups and its excerpt of the footer."""
    row_groups = plan.row_groups_with_wanted_rows
    if plan.live_rows:
        row_groups = row_groups[plan.live_rows.starts_and_counts(row_groups)[:, 1] > 0]
    if plan.filter:
        with plan.workers(ReadStats(), threads=1) as workers:
            row_groups = row_groups[RowFilter(plan, workers).may_match(row_groups)]
    for file, of_file in alike_row_groups(row_groups, np.arange(len(row_groups.files))):
        footer = row_groups.files[file].footer
        table = of_file.table[:, [RowGroup.number, RowGroup.first_row, RowGroup.rows]]
        if plan.live_rows:
            table[:, 1:] = plan.live_rows.starts_and_counts(of_file)
        rows = table.tolist()
        sizes = _stored_sizes(plan, footer, [row_group for row_group, _, _ in rows])
        candidates = [_Candidate._make([*row, size]) for row, size in zip(rows, sizes, strict=True)]
        groups = list(_groups(candidates, target_bytes, plan.rows is not None))
        excerpts = footer.excerpts([[candidate.row_group for candidate in group] for group in groups])
        yield from zip(repeat(file), groups, excerpts)


def _groups(
    candidates: list[_Candidate], target_bytes: int, refuses_gaps: bool
) -> Iterator[list[_Candidate]]:
    """Gather one file's row groups into lists of about `target_bytes`.

    With `refuses_gaps`, each list is consecutive in the source, so that one offset turns the source's row
    numbers into the split's.
    """
    group: list[_Candidate] = []
    total = 0
    for candidate in candidates:
        has_gap = refuses_gaps and group and group[-1].first_row + group[-1].rows != candidate.first_row
        if group and (has_gap or total + candidate.size / 2 > target_bytes):
            yield group
            group = []
            total = 0
        group.append(candidate)
        total += candidate.size
    yield group


def _stored_sizes(plan: Plan, footer: Footer, row_groups: list[int]) -> list[int]:
    """Return the stored bytes that a plan reads of each of some row groups."""
    leaves = {leaf.index for leaf in stored_columns(plan.columns_read, footer)}
    rows = footer.chunk_numbers(row_groups, list(leaves))
    return list(map(sum, footer.tables.chunks[rows, Chunk.stored_size].clip(0).tolist()))


class SplitSet:
    """Some splits of one plan, to be read one after another."""

    def __init__(self, splits: Sequence[Any]) -> None:
        if not all(isinstance(split, Split) for split in splits):
            raise TypeError("a source is either all splits, or has none")
        self.splits: Sequence[Split] = splits
        self.options = splits[0]._options
        self.table_columns = splits[0]._table_columns
        self.shares = splits[0]._shares
        if len(splits) > 1:
            if any(not _are_of_one_plan(splits[0], split) for split in splits[1:]):
                raise ValueError(
                    "these splits were planned with different options or columns; read them apart"
                )
            self.options = self.options._replace(row_groups=None, rows=_joined_rows(splits))

    def file_set(self, options: ReadOptions, stats: ReadStats) -> FileSet:
        """Open the splits' row groups. For a single split, the options may name others of its file."""
        splits = self.splits
        first = splits[0]
        if options.partitioning != first._options.partitioning:
            raise ValueError("a split's Hive keys are fixed; give partitioning to plan_splits")
        if len(splits) == 1:
            reader = first._source.open()
            file_set = FileSet([first._open(options.row_groups, options, stats)], reader)
        else:
            file_set = FileSet([split._open(split.row_groups, options, stats) for split in splits])
            file_set.row_groups = [split.row_groups for split in splits]
        if self.table_columns:
            file_set.join_table(self.table_columns, [split._deleted_rows for split in splits])
        file_set.keep(first._fixed_schema)
        file_set.fingerprints = {number: split._fingerprint for number, split in enumerate(splits)}
        file_set.label_ranges = None
        if first._label_ranges:
            file_set.label_ranges = [ranges for split in splits for ranges in split._label_ranges or ()]
        # Partition values are plain, so there are no dictionaries to join.
        join = partial(combine.concatenate, join_dictionaries=cast(Any, None))
        file_set.partition_columns = {
            name: (field, join([split._partition_columns[name][1] for split in splits]))
            for name, (field, _) in first._partition_columns.items()
        }
        return file_set


def _are_of_one_plan(one: Split, other: Split) -> bool:
    """Return True if two splits have the same columns and options.

    Options are compared by `repr`, since splits pickled apart share no objects, and a NaN equals nothing.
    """
    if one.schema is not other.schema and one.schema != other.schema:
        return False
    if one._table_columns != other._table_columns or one._shares != other._shares:
        return False
    same_partitions = one._partition_columns.keys() == other._partition_columns.keys()
    if not same_partitions or (one._label_ranges is None) != (other._label_ranges is None):
        return False
    for name in _SHARED_OPTIONS:
        ours, theirs = getattr(one._options, name), getattr(other._options, name)
        if ours is not theirs and repr(ours) != repr(theirs):
            return False
    our_conditions = chain.from_iterable(one._options.filters or ())
    their_conditions = chain.from_iterable(other._options.filters or ())
    return all(map(_is_same_expression, our_conditions, their_conditions))


def _is_same_expression(one: Any, other: Any) -> bool:
    """Return False if two conditions with the same `repr` are different pyarrow expressions.

    pyarrow's `repr` leaves out the middle of a long list, and its `equals` fails on a NaN in a list.
    """
    if one is other or not isinstance(one, ArrowExpression):
        return True
    return one.expression.equals(other.expression) or pickle.dumps(one) == pickle.dumps(other)


def _joined_rows(splits: Sequence[Split]) -> np.ndarray | None:
    """Return all the splits' `rows` as one array, counted from the start of the first split."""
    if all(split._options.rows is None for split in splits):
        return None
    rows = []
    start = 0
    for split in splits:
        given = slice(None) if split._options.rows is None else split._options.rows
        rows.append(as_array(WantedRows(given, split.num_rows).numbers) + start)
        start += split.num_rows
    return np.concatenate(rows)
