"""`Dataset`: files that are listed once, and read any number of times. Every read of a source is by one."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any

from parquet_vec.extras import require
from parquet_vec.files.discovery import materialized
from parquet_vec.files.file_set import FixedSchema
from parquet_vec.files.listing import Listing
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import STRING
from parquet_vec.options import DEFAULTS, ReadOptions, positive
from parquet_vec.plan.columns.projection import Projection
from parquet_vec.plan.files.directory_filter import PartitionFilter, can_rule_out
from parquet_vec.plan.files.file_choice import FileChoice
from parquet_vec.plan.plan import Plan
from parquet_vec.read.head import plan_head
from parquet_vec.read.int96 import unsettled_paths, with_int96_units_settled
from parquet_vec.read.splits import DEFAULT_SPLIT_BYTES, Split, SplitSet, split_plan
from parquet_vec.read.stream.batch_reader import DEFAULT_BATCH_SIZE, BatchReader
from parquet_vec.read.stream.file_by_file import file_by_file_plans
from parquet_vec.read.table import read_plan
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table

if TYPE_CHECKING:
    import polars as pl

_FIXED_BY_LISTING = ("filesystem", "storage_options", "memory_map")


class Dataset:
    """Files to read any number of times, as `dataset` gives them. Thread-safe and picklable.

    A footer is read when a read first needs it, and then kept. A file that has changed since is refused.
    """

    _fixed_schema: FixedSchema | None = None
    _schema: Schema | None = None
    _fixed: Dataset | None = None

    def __init__(self, source: Any, **options: Any) -> None:
        self.options: ReadOptions
        """The defaults of its reads."""
        self._contents: Listing | SplitSet
        source = materialized(source)
        if isinstance(source, Dataset):
            self.options, self._contents = source._options_for(options), source._contents
            self._fixed_schema = source._fixed_schema
        elif isinstance(source, Split) or (
            isinstance(source, list) and source and isinstance(source[0], Split)
        ):
            self._contents = SplitSet(source if isinstance(source, list) else [source])
            self.options = self._contents.options.updated(options)
        else:
            self.options = chosen = DEFAULTS.updated(options)
            self._contents = Listing(
                source, chosen, PartitionFilter(chosen) if can_rule_out(chosen) else None
            )

    @property
    def files(self) -> list[str]:
        """The paths or URLs of all the files, in the order in which they are read."""
        if isinstance(self._contents, SplitSet):
            return [split.path for split in self._contents.splits]
        found = self._contents.complete().found
        return list(map(found.name, range(len(found))))

    @property
    def schema(self) -> Schema:
        """The columns that a read with no further options gives. It takes their footers to tell."""
        if self._schema is None:
            self._schema = self._read_schema()
        return self._schema

    def _read_schema(self) -> Schema:
        options, contents, stats = self.options, self._contents, ReadStats()
        if options.filters or isinstance(contents, SplitSet):
            return self._plan_for_schema().schema
        # Many footers are scanned by a kernel, which is not worth loading for one.
        choice = FileChoice(
            contents, options, stats, self._fixed_schema, is_for_reading=len(contents.found) > 1
        )
        file_set = choice.for_schema()
        projection = Projection(file_set, options, file_set.int96_units)
        if unsettled_paths(result_columns := projection.result_columns(), options, file_set.int96_units):
            return self._plan_for_schema().schema
        return Schema([result_column.field for result_column in result_columns], projection.file_set.metadata)

    def _plan_for_schema(self) -> Plan:
        stats = ReadStats()
        if isinstance(self._contents, SplitSet):
            return self.plan({}, stats)
        choice = FileChoice(self._contents, self.options, stats, self._fixed_schema)
        return with_int96_units_settled(choice.plan(choice.for_schema()), stats)

    def read(self, **options: Any) -> Table:
        """Read into a `Table`."""
        stats = ReadStats()
        return read_plan(self._plan(self._options_for(options), stats), stats)

    def iter_batches(self, batch_size: int = DEFAULT_BATCH_SIZE, **options: Any) -> BatchReader:
        """Read as tables of `batch_size` rows, in flat memory."""
        chosen, stats = self._options_for(options), ReadStats()
        if not (isinstance(chosen.schema, Schema) and (choice := self._gradual_choice(chosen, stats))):
            return BatchReader(self._plan_with_units(chosen, stats), batch_size, stats)
        plans = file_by_file_plans(choice, chosen)
        first = next(plans)
        return BatchReader(first, batch_size, stats, plans if first.files_to_come else None)

    def plan_splits(self, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Any) -> list[Split]:
        """Divide a read into `Split`s of about `target_bytes`."""
        return split_plan(self.plan(options, ReadStats()), positive("target_bytes", target_bytes))

    def head(self, n: int = 5, **options: Any) -> Table:
        """The first `n` rows of a read, with the columns of the files that they are in."""
        if operator.index(n) < 0:
            raise ValueError(f"n must not be negative, and is {n}")
        chosen, stats = self._options_for(options), ReadStats()
        if (choice := self._gradual_choice(chosen, stats)) and (plan := plan_head(choice, chosen, n, stats)):
            return read_plan(plan, stats)
        plan = self._plan_with_units(chosen, stats)
        with BatchReader(plan, max(n, 1), stats) as batches:
            if n and (batch := next(batches, None)) is not None:
                return batch
        return read_plan(Plan(plan.file_set, chosen._replace(rows=slice(0))), stats)

    def count_rows(self, filters: Any = None) -> int:
        """The number of rows that match. Without a filter on a stored column, it reads only footers."""
        stats = ReadStats()
        plan = self._plan(self._options_for({"columns": [], "filters": filters}), stats)
        plan.index_result_columns = []
        return read_plan(plan, stats).num_rows

    def scan_polars(self) -> pl.LazyFrame:
        """A lazy frame that passes its columns, row limit and predicates down to the reader."""
        require("polars")
        from parquet_vec.read.stream.polars_scan import scan_polars

        return scan_polars(self._with_time_partitions().with_fixed_schema())

    def _with_time_partitions(self) -> Dataset:
        """A dataset whose partition columns are dates and times where Polars' own scan would infer those."""
        options, contents = self.options, self._contents
        if isinstance(contents, SplitSet) or isinstance(options.schema, Schema) or not contents.partitions:
            return self
        schema = self.with_fixed_schema().schema  # which lists whatever a partition column's type depends on
        partitions, times = contents.partitions_so_far or contents.partitions, {}
        for name in partitions.names:
            field = schema.find(name)
            is_inferred_text = (
                field and field.type == STRING and not (field.column or options.partition_type(name))
            )
            if is_inferred_text and (type := partitions.time_type(name)):
                times[name] = type
        return Dataset(self, schema={**(options.schema or {}), **times}) if times else self

    def with_fixed_schema(self) -> Dataset:
        """A dataset of the same files whose reads all have this one's types, whichever files they open."""
        if self._fixed_schema or isinstance(self.options.schema, Schema):
            return self
        if self._fixed is None:
            fixed, plan = copy(self), self._plan_for_schema()
            fixed._fixed_schema = plan.fixed_schema(
                is_for_other_files=plan.file_set.search_elsewhere is not None
            )
            self._fixed = fixed
        return self._fixed

    def plan(self, given: Mapping[str, Any], stats: ReadStats) -> Plan:
        """Open the files that a read with these options needs, and return a plan whose schema is final."""
        return self._plan_with_units(self._options_for(given), stats)

    def _plan_with_units(self, options: ReadOptions, stats: ReadStats) -> Plan:
        return with_int96_units_settled(self._plan(options, stats), stats)

    def _plan(self, options: ReadOptions, stats: ReadStats) -> Plan:
        """Return a plan that suits only a table, since the unit of its INT96 columns is not settled."""
        if isinstance(self._contents, SplitSet):
            return Plan(self._contents.file_set(options, stats), options)
        return self._choice(self._contents, options, stats).plan()

    def _options_for(self, given: Mapping[str, Any]) -> ReadOptions:
        if not given:
            return self.options
        options = self.options.narrowed(given)
        for name in _FIXED_BY_LISTING:
            if given.get(name) and getattr(options, name) != getattr(self.options, name):
                raise ValueError(f"a dataset's files have been found already; give {name} to dataset")
        return options

    def _gradual_choice(self, options: ReadOptions, stats: ReadStats) -> FileChoice | None:
        """None if the read needs all its footers first, or has them."""
        if isinstance(self._contents, SplitSet) or options.rows is not None or options.row_groups is not None:
            return None
        return self._choice(self._contents, options, stats)

    def _choice(self, listing: Listing, options: ReadOptions, stats: ReadStats) -> FileChoice:
        return FileChoice(listing, options, stats, self._fixed_schema, _count_rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new scan of all the rows."""
        return self.iter_batches().__arrow_c_stream__(requested_schema)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()  # which other threads may add to meanwhile
        if self.options.decryption is not None:  # a schema's metadata may hold values
            state["_schema"] = state["_fixed"] = None
            state["_fixed_schema"] = self._fixed_schema and self._fixed_schema.for_encrypted_files()
        return state

    def __repr__(self) -> str:
        contents = self._contents
        if isinstance(contents, SplitSet):
            return f"<Dataset of {len(contents.splits):,} splits>"
        count = f"{'at least ' * bool(contents.unlisted)}{len(contents.found):,}"
        files = "files" if len(contents.found) > 1 else "file"
        return f"<Dataset of {count} {files}, from {contents.found.name(0)!r}>"


def _count_rows(plan: Plan) -> int:
    return read_plan(plan, ReadStats()).num_rows


def dataset(source: Any, **options: Any) -> Dataset:
    """List the files of a source, and open none. The options are the defaults of the dataset's reads."""
    return Dataset(source, **options)
