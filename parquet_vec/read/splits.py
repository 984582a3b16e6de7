"""Units of work that a caller can hand to threads, processes or a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from parquet_vec.column.chunk import Part
from parquet_vec.errors import ParquetError
from parquet_vec.format.schema import Schema, occurrences
from parquet_vec.format.types import Field
from parquet_vec.options import DEFAULTS, ReadOptions
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.projection import Projection
from parquet_vec.sources.dataset import Dataset, open_file
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source
from parquet_vec.vectors.base import ColumnVector

DEFAULT_SPLIT_BYTES = 128 << 20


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
    _options: ReadOptions = field(repr=False)
    _promised: Schema | None = field(repr=False)
    _keys: dict[str, tuple[Field, ColumnVector]] = field(repr=False)
    _int96_units: Mapping[str, str] = field(repr=False)
    _ranges: list[list[range]] | None = field(repr=False)

    def plan(self, given: Mapping[str, Any], stats: ReadStats) -> Plan:
        """Open the file, and plan its read."""
        if "partitioning" in given and given["partitioning"] != self._options.partitioning:
            raise ValueError("a split's Hive keys are fixed; give partitioning to plan_splits")
        options, reader = self._options.updated(given), self._source.open()
        dataset = Dataset([open_file(self._source, reader, options.limits, stats)], reader)
        dataset.promised, dataset.keys, dataset.int96_units = self._promised, self._keys, self._int96_units
        dataset.metadata, dataset.ranges = self.schema.metadata, self._ranges
        return Plan(dataset, options)


def split_plan(plan: Plan, target_bytes: int) -> list[Split]:
    """Divide a plan's row groups, less those that the footers already rule out."""
    if plan.rows and plan.rows.order is not None:
        raise ValueError("splits are in file order, so their rows must ascend without repeats")
    plan = plan.with_int96_units_settled(ReadStats())
    schema, dataset, splits = plan.schema, plan.dataset, []
    promised = dataset.promised if len(dataset.schemas) == 1 else _united_schema(plan)
    options = plan.options._replace(filesystem=None, storage_options=None)
    for group in _groups(plan, target_bytes):
        parts, file = [part for part, _, _ in group], group[0][0].file_number
        source, numbers = dataset.files[file].source, tuple(part.row_group for part in parts)
        rows = plan.rows and plan.rows.within(group[0][1], group[-1][1] + parts[-1].rows)
        rows = slice(rows.start, max(rows.stop, 0), rows.step) if isinstance(rows, range) else rows
        keys = {name: (key, values.take([file])) for name, (key, values) in dataset.keys.items()}
        own = options._replace(row_groups=numbers, rows=rows)
        counts = sum(part.rows for part in parts), sum(size for _, _, size in group)
        ranges, units = dataset.ranges and [dataset.ranges[file]], plan.int96_units
        splits.append(
            Split(source.name, numbers, *counts, schema, source, own, promised, keys, units, ranges)
        )
    return splits


def _united_schema(plan: Plan) -> Schema:
    """All stored columns, planned or not, so that splits agree whatever options they are later read with."""
    dataset, fields = plan.dataset, []
    projection = Projection(dataset, DEFAULTS._replace(int96_unit=plan.options.int96_unit), plan.int96_units)
    for name, occurrence in occurrences(dataset.names):
        with suppress(ParquetError):  # the files conflict on a column that was not asked for
            fields.append(projection.output(name, occurrence).field)
    return Schema(fields)


def _groups(plan: Plan, target_bytes: int) -> Iterator[list[tuple[Part, int, int]]]:
    """Runs of (part, its first row in the source, its size). With `rows`, no run has a gap."""
    start, candidates = 0, []
    with plan.workers(ReadStats(), threads=1) as workers:
        for part in plan.parts:
            is_wanted = not plan.rows or len(plan.rows.within(start, start + part.rows)) > 0
            if is_wanted and (not plan.filter or plan.filter.may_match(part, workers.walker)):
                candidates.append((part, start, _stored_size(plan, part)))
            start += part.rows
    for _, of_file in groupby(candidates, lambda candidate: candidate[0].file_number):
        group: list[tuple[Part, int, int]] = []
        total = 0
        for part, start, size in of_file:
            has_gap = plan.rows and group and group[-1][1] + group[-1][0].rows != start
            if group and (has_gap or total + size / 2 > target_bytes):
                yield group
                group, total = [], 0
            group.append((part, start, size))
            total += size
        yield group


def _stored_size(plan: Plan, part: Part) -> int:
    fields = filter(None, (output.in_file(part.footer) for output in plan.columns_read))
    leaves = {leaf.index for field in fields for leaf in field.leaves()}
    chunks = (part.footer.chunk(part.row_group, leaf).meta_data for leaf in leaves)
    return sum(max(meta.total_compressed_size, 0) for meta in chunks if meta)
