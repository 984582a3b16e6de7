"""Decodes the files of a `ParquetFile` or a `ParquetDataset`, once pyarrow has given the result a schema."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import pyarrow as pa
from pyarrow.fs import LocalFileSystem

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.errors import Limits
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.footer import ROW_LIMIT, Footer
from parquet_vec.format.schema.types import BINARY, STRING
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.plan.files.file_choice import FileChoice
from parquet_vec.plan.plan import Plan
from parquet_vec.pyarrow.tables import Column, Decoded
from parquet_vec.read.table import read_plan
from parquet_vec.stats import ReadStats
from parquet_vec.system.resources import USABLE_MEMORY
from parquet_vec.table import Table

_FEWEST_ROWS_FOR_CODES = 1 << 16
_MOST_BYTES_PER_CODE = 3
_PLAIN_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


class Files:
    """Opened files, which are read as the caller's `arguments` for pyarrow ask.

    If they are partitioned, `directories` spell each file's keys, and `key_types` has the type of each key.
    """

    def __init__(
        self, source: Any, filesystem: Any, arguments: Any, directories: Any = None, key_types: Any = None
    ) -> None:
        if isinstance(source, pa.NativeFile):
            source.seek(0)  # Once pyarrow has read the footer by position, the file demands a seek.
        self.are_local = type(filesystem) is LocalFileSystem
        dataset = Dataset(
            source,
            filesystem=None if self.are_local else filesystem,
            partitioning=key_types or None,
            limits=Limits(dictionary_bytes=USABLE_MEMORY),  # pyarrow has no limit on dictionaries
            memory_map=arguments.get("memory_map"),
            int96_unit=arguments.get("coerce_int96_timestamp_unit"),
            page_checksum_verification=arguments.get("page_checksum_verification"),
        )
        if key_types:
            dataset.listing.set_directories(directories)
        self.options = dataset.options
        choice = FileChoice(dataset.listing, dataset.options, ReadStats())
        self.file_set = choice.file_set(choice.numbers)
        self.footers = [file.footer for file in self.file_set.files]
        named = set(arguments.get("read_dictionary") or ())
        leaves = self.footers[0].schema.columns if named else ()
        texts = [leaf for leaf in leaves if leaf.physical_type is PhysicalType.BYTE_ARRAY]
        self.dictionaries = dict.fromkeys(leaf.path for leaf in texts if named & {leaf.path, leaf.index})
        """The `read_dictionary` option. Like pyarrow, it ignores all leaves but text and bytes."""

    def read(self, fields: pa.Schema, apart: Collection[str], scanned: Any = None, **options: Any) -> Decoded:
        """Decode the columns that are to have these `fields`. The `options` are our own reader's.

        The columns named in `apart` get a dictionary for each row group, as in pyarrow. If there is a filter,
        `scanned` takes a file's number and returns those of the row groups that pyarrow would not skip.
        """
        names = options.pop("columns")
        if options.get("filters") is None and options.get("schema") is None:  # few filters take codes
            text = [name for name, type in zip(names, fields.types, strict=True) if type in _PLAIN_TEXT]
            coded = [name for name in text if all(_is_repetitive(footer, name) for footer in self.footers)]
            options["read_dictionary"] = options["read_dictionary"] | dict.fromkeys(coded)
        plan = self.plan(columns=names and [name for name in names if name not in apart], **options)
        matching = _apply_filter(plan) if apart and plan.filter else None
        table = read_plan(plan, ReadStats())
        pieces = [[vector] for vector in table.columns]
        if apart:
            positions = [position for position, name in enumerate(names) if name in apart]
            options |= {"columns": [names[position] for position in positions], "filters": None}
            whole = self.plan(dictionary_mode="aligned", **options)
            parts = _with_own_dictionaries(whole, matching, scanned)
            for number, position in enumerate(positions):
                pieces.insert(position, [part[number] for part in parts])
        return Decoded(list(map(Column, fields, pieces)), len(table), fields.metadata, plan.options.threads)

    def plan(self, use_threads: bool, **options: Any) -> Plan:
        """Plan a read with our own reader's options. `pyarrow.set_cpu_count` limits its threads."""
        options["threads"] = pa.cpu_count() if use_threads else 1
        return Plan(self.file_set, self.options.updated(options))


def _is_repetitive(footer: Footer, name: str) -> bool:
    """Return whether a column of a large file is text that stores little more than an index for each row.

    It is best read as codes, which take a quarter of the memory of views and become offsets sooner.
    """
    field = footer.schema.find(name) if footer.num_rows >= _FEWEST_ROWS_FOR_CODES else None
    if not (field and field.column and field.type in (STRING, BINARY)):
        return False
    chunks = footer.tables.chunks[field.column.index :: footer.leaf_count]
    return bool(chunks[:, Chunk.full_size].sum() <= _MOST_BYTES_PER_CODE * footer.num_rows)


def _apply_filter(plan: Plan) -> RowGroups:
    """Narrow a plan to the rows that its filter keeps, and return those."""
    from parquet_vec.read.filter.row_filter import RowFilter

    with plan.workers(ReadStats()) as workers:
        plan.row_groups = RowFilter(plan, workers).apply(plan.row_groups)
    plan.filter = None
    return plan.row_groups


def _with_own_dictionaries(plan: Plan, matching: RowGroups | None, scanned: Any) -> list[Table]:
    """Return the `matching` rows, or all, in tables that have the whole dictionaries of their row groups."""
    from parquet_vec.read.stream.batch_reader import BatchReader

    groups = plan.row_groups.table
    if matching is None:
        # One table will do if nothing was merged, and no row group lacks the dictionary for want of values.
        table = read_plan(plan, ReadStats())
        fewest_rows = groups[:, RowGroup.rows].min(initial=ROW_LIMIT)
        has_values = all(vector.type.dictionary and vector.null_count < fewest_rows for vector in table)
        is_shared = has_values and not table.stats.bytes_hashed
        return [table] if is_shared else list(BatchReader(plan, ROW_LIMIT, ReadStats()))
    starts = matching.table[:, RowGroup.first_row].tolist()
    rows = {start: matching.wanted_rows(position) for position, start in enumerate(starts)}
    numbers = groups[:, [RowGroup.first_row, RowGroup.file, RowGroup.number]].tolist()
    plan.row_groups = plan.row_groups[[at in rows or number in scanned(file) for at, file, number in numbers]]
    starts = plan.row_groups.table[:, RowGroup.first_row].tolist()
    tables = zip(starts, BatchReader(plan, ROW_LIMIT, ReadStats()), strict=True)
    return [table.take(rows.get(start, [])) for start, table in tables]
