"""Defines `Dataset`, whose files are listed once and read any number of times.

`read_table`, `iter_batches` and `plan_splits` each make a dataset and call one of its methods.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Unpack

from parquet_vec.extras import is_instance, require
from parquet_vec.files.discovery import materialized
from parquet_vec.files.file_set import FixedSchema, Share
from parquet_vec.files.listing import Listing
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import STRING
from parquet_vec.option_help import shows_options
from parquet_vec.options import DEFAULT_BATCH_SIZE, DEFAULT_SPLIT_BYTES, DEFAULTS, ReadOptions, positive
from parquet_vec.plan.columns.projection import Projection
from parquet_vec.plan.files.file_choice import FileChoice, choose_files, partition_filter_for
from parquet_vec.plan.plan import Plan
from parquet_vec.read.int96 import unsettled_paths, with_int96_units_settled
from parquet_vec.read.table import read_plan
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source
from parquet_vec.table import Table

if TYPE_CHECKING:
    import polars as pl

    from parquet_vec.option_types import Options
    from parquet_vec.read.splits import Split, SplitSet
    from parquet_vec.read.stream.batch_reader import BatchReader

_FIXED_BY_LISTING = ("filesystem", "storage_options", "memory_map")
_LAKEHOUSE_TABLES = [
    ("deltalake", "DeltaTable"),
    ("pyiceberg.table", "Table"),
    ("pyiceberg.table", "BaseScan"),
    ("parquet_vec.files.lakehouse.table", "LakeTable"),
]


class Dataset:
    """Files to read any number of times, as `dataset` gives them. Thread-safe and picklable.

    A footer is read when a read first needs it, and then kept. A file that has changed since is refused.
    """

    _fixed_schema: FixedSchema | None = None
    _schema: Schema | None = None
    _fixed: Dataset | None = None
    _shares: tuple[Share, ...] = ()

    @shows_options
    def __init__(self, source: Any, **options: Unpack[Options]) -> None:
        self.options: ReadOptions
        """The defaults of its reads."""
        self._contents: Listing | SplitSet
        source = materialized(source)
        if isinstance(source, Dataset):
            self.options = source._options_for(options)
            self._contents = source._contents
            self._fixed_schema = source._fixed_schema
            self._shares = source._shares
        elif _holds_splits(source):
            from parquet_vec.read.splits import SplitSet

            self._contents = SplitSet(source if isinstance(source, list) else [source])
            self.options = self._contents.options
            self._shares = self._contents.shares
            if self._shares:
                self.options = self._options_for(options)
            elif self._contents.table_columns:  # The planned filters include a scan's own row filter.
                self.options = self._completed(self.options.narrowed(options))
            else:
                self.options = self.options.updated(options)
        elif _is_lakehouse_table(source):
            from parquet_vec.files.lakehouse.listing import TableListing

            self._contents = TableListing(source, DEFAULTS.updated(options), Dataset)
            self.options = self._completed(self._contents.options)
        else:
            self.options = DEFAULTS.updated(options)
            self._contents = Listing(source, self.options, partition_filter_for(self.options))

    @property
    def files(self) -> list[str]:
        """The paths or URLs of all the files, in the order in which they are read."""
        if not isinstance(self._contents, Listing):
            return [split.path for split in self._contents.splits]
        return self._contents.complete().names

    @property
    def listing(self) -> Listing:
        """The listed files, which are for this package's own use. `files` is the public view of them."""
        if not isinstance(self._contents, Listing):
            raise TypeError("the source must be files, and not splits")
        return self._contents

    @property
    def schema(self) -> Schema:
        """The columns that a read with no further options gives. Finding them reads the files' footers."""
        if self._schema is None:
            self._schema = self._read_schema()
        return self._schema

    def _read_schema(self) -> Schema:
        options = self.options
        contents = self._contents
        if options.filters or not isinstance(contents, Listing):
            return self._plan_for_schema().schema
        # Many footers are scanned by a kernel, which is not worth loading for one.
        has_many = len(contents.found) > 1
        choice = choose_files(contents, options, ReadStats(), self._fixed_schema, is_for_reading=has_many)
        file_set = choice.for_schema()
        projection = Projection(file_set, options, file_set.int96_units)
        result_columns = projection.result_columns()
        if unsettled_paths(result_columns, options, file_set.int96_units):
            return self._plan_for_schema().schema
        return Schema([result_column.field for result_column in result_columns], projection.file_set.metadata)

    def _plan_for_schema(self) -> Plan:
        stats = ReadStats()
        if not isinstance(self._contents, Listing):
            return self.plan({}, stats)
        choice = choose_files(self._contents, self.options, stats, self._fixed_schema)
        return with_int96_units_settled(choice.plan(choice.for_schema()), stats)

    @shows_options
    def read(self, **options: Unpack[Options]) -> Table:
        """Read into a `Table`."""
        stats = ReadStats()
        return read_plan(self._plan(self._options_for(options), stats), stats)

    @shows_options
    def iter_batches(self, batch_size: int = DEFAULT_BATCH_SIZE, **options: Unpack[Options]) -> BatchReader:
        """Read as tables of `batch_size` rows, in flat memory."""
        from parquet_vec.read.stream.batch_reader import BatchReader

        chosen = self._options_for(options)
        stats = ReadStats()
        # A whole schema fixes the columns, so the files can be opened as the stream reaches them.
        choice = self._file_by_file_choice(chosen, stats) if isinstance(chosen.schema, Schema) else None
        if choice is None:
            return BatchReader(self._plan_with_units(chosen, stats), batch_size, stats)
        from parquet_vec.read.stream.file_by_file import file_by_file_plans

        plans = file_by_file_plans(choice, chosen)
        first = next(plans)
        return BatchReader(first, batch_size, stats, plans if first.files_to_come else None)

    @shows_options
    def plan_splits(
        self, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Unpack[Options]
    ) -> list[Split]:
        """Divide a read into `Split`s of about `target_bytes`."""
        from parquet_vec.read.splits import split_plan

        return split_plan(self.plan(options, ReadStats()), positive("target_bytes", target_bytes))

    @shows_options
    def head(self, n: int = 5, **options: Unpack[Options]) -> Table:
        """Return the first `n` rows of a read. The columns are those of the files that hold these rows."""
        from parquet_vec.read.head import plan_head

        if operator.index(n) < 0:
            raise ValueError(f"n must not be negative, and is {n}")
        chosen = self._options_for(options)
        stats = ReadStats()
        choice = self._file_by_file_choice(chosen, stats)
        plan = plan_head(choice, chosen, n, stats) if choice else None
        if plan is not None:
            return read_plan(plan, stats)
        plan = self._plan_with_units(chosen, stats)
        from parquet_vec.read.stream.batch_reader import BatchReader

        with BatchReader(plan, max(n, 1), stats) as batches:
            if n and (batch := next(batches, None)) is not None:
                return batch
        return read_plan(Plan(plan.file_set, chosen._replace(rows=slice(0))), stats)

    def count_rows(self, filters: Any = None) -> int:
        """Return the number of rows that match.

        Without a filter on a stored column, only footers are read.
        """
        stats = ReadStats()
        plan = self._plan(self._options_for({"columns": [], "filters": filters}), stats)
        plan.result_columns = []
        plan.index_result_columns = []
        return read_plan(plan, stats).num_rows

    def split(self, fractions: Iterable[float], *, seed: int = 0) -> list[Dataset]:
        """Divide the rows at random into datasets that have these fractions of them, and no row in common.

        A row's share follows from `seed` and its own file. A read's options can only narrow a share.
        """
        from parquet_vec.plan.shares import new_shares

        datasets = []
        holds_splits = not isinstance(self._contents, Listing)
        for share in new_shares(fractions, seed, self.options, holds_splits):
            datasets.append(Dataset(self))
            datasets[-1]._shares = (*self._shares, share)
        return datasets

    def scan_polars(self) -> pl.LazyFrame:
        """Return a lazy frame that passes its columns, row limit and predicates down to the reader."""
        require("polars")
        from parquet_vec.read.stream.polars_scan import scan_polars

        return scan_polars(self._with_time_partitions().with_fixed_schema())

    def _with_time_partitions(self) -> Dataset:
        """Return a dataset whose partition columns are dates and times where Polars' scan has those."""
        options = self.options
        contents = self._contents
        if not isinstance(contents, Listing) or isinstance(options.schema, Schema) or not contents.partitions:
            return self
        # Fixing the schema also lists any further directories that a partition column's type depends on.
        schema = self.with_fixed_schema().schema
        partitions = contents.partitions_so_far or contents.partitions
        times = {}
        for name in partitions.names:
            field = schema.find(name)
            is_inferred_text = (
                field and field.type == STRING and not (field.column or options.partition_type(name))
            )
            if is_inferred_text and (type := partitions.time_type(name)):
                times[name] = type
        return Dataset(self, schema={**(options.schema or {}), **times}) if times else self

    def with_fixed_schema(self) -> Dataset:
        """Return a dataset whose reads all give this one's types, whichever files they open."""
        if self._fixed_schema or isinstance(self.options.schema, Schema):
            return self
        if self._fixed is None:
            fixed = copy(self)
            plan = self._plan_for_schema()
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
        if not isinstance(self._contents, Listing):
            file_set = self._contents.file_set(options, stats)
            file_set.shares = self._shares
            return Plan(file_set, options)
        return self._choice(self._contents, options, stats).plan()

    def _options_for(self, given: Mapping[str, Any]) -> ReadOptions:
        if not given:
            return self.options
        options = self.options.narrowed(given)
        for name in _FIXED_BY_LISTING:
            if given.get(name) and getattr(options, name) != getattr(self.options, name):
                raise ValueError(f"a dataset's files have been found already; give {name} to dataset")
        for name in (name for share in self._shares for name in share.fixed_options):
            if getattr(options, name) is not getattr(self.options, name):
                raise ValueError(
                    f"{name} cannot be changed once a dataset is split, but filters can be added"
                )
        return self._completed(options)

    def _completed(self, options: ReadOptions) -> ReadOptions:
        """Return some options, with the schema of the source if that is a Delta Lake or Iceberg table."""
        if self._contents.table_columns is None:
            return options
        from parquet_vec.plan.files.table_choice import table_options

        return table_options(options, self._contents.table_columns)

    def _file_by_file_choice(self, options: ReadOptions, stats: ReadStats) -> FileChoice | None:
        """Return the files of a read that may open them a few at a time.

        Return None if the read needs all its footers first, as row numbers do, or has them already, as splits
        do.
        """
        if (
            not isinstance(self._contents, Listing)
            or options.rows is not None
            or options.row_groups is not None
        ):
            return None
        return self._choice(self._contents, options, stats)

    def _choice(self, listing: Listing, options: ReadOptions, stats: ReadStats) -> FileChoice:
        choice = choose_files(listing, options, stats, self._fixed_schema, _count_rows)
        choice.shares = self._shares
        return choice

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Start a new scan of all the rows, and return it as an Arrow stream."""
        return self.iter_batches().__arrow_c_stream__(requested_schema)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()  # other threads may add attributes while it is pickled
        if self.options.decryption is not None:  # a schema's metadata may hold values
            state["_schema"] = state["_fixed"] = None
            state["_fixed_schema"] = self._fixed_schema and self._fixed_schema.for_encrypted_files()
        return state

    def __repr__(self) -> str:
        contents = self._contents
        if not isinstance(contents, Listing):
            return f"<Dataset of {len(contents.splits):,} splits>"
        if contents.table_columns:
            return repr(contents)
        count = f"{len(contents.found):,}"
        if contents.unlisted:
            count = f"at least {count}"
        files = "files" if len(contents.found) > 1 else "file"
        return f"<Dataset of {count} {files}, from {contents.found.name(0)!r}>"


def _is_lakehouse_table(source: Any) -> bool:
    if isinstance(source, (str, Source)):
        return False
    return any(is_instance(source, *kind) for kind in _LAKEHOUSE_TABLES)


def _holds_splits(source: Any) -> bool:
    first = source[0] if isinstance(source, list) and source else source
    return is_instance(first, "parquet_vec.read.splits", "Split")


def _count_rows(plan: Plan) -> int:
    return read_plan(plan, ReadStats()).num_rows


@shows_options
def dataset(source: Any, **options: Unpack[Options]) -> Dataset:
    """List the files of a source, and open none. The options are the defaults of the dataset's reads."""
    return Dataset(source, **options)
