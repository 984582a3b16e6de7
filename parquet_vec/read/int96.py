"""Chooses the unit of INT96 columns: microseconds, unless their values have finer digits.

A stream, a split or a schema states its types before it has seen every value, so planning settles the unit
by decoding the first row group. A table skips that, since it would decode a file of one row group twice.
It assumes microseconds, and is planned again if a value has finer digits.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from parquet_vec.decode.leaf_scan import LeafScan
from parquet_vec.decode.values.conversion import FinerThanUnitError
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import ParquetError
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.schema import Schema
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.result_column import ResultColumn, stored_columns
from parquet_vec.plan.plan import Plan
from parquet_vec.read.columns.column_scan import decode_in_steps
from parquet_vec.stats import ReadStats

_ROWS_PER_PROBE = 1 << 16


def unsettled_paths(
    result_columns: Sequence[ResultColumn], options: ReadOptions, units: Mapping[str, str]
) -> set[str]:
    """Return the paths of the INT96 leaves whose unit only their values can tell."""
    if options.int96_unit or isinstance(options.schema, Schema):
        return set()
    leaves = (leaf for result_column in result_columns for leaf in result_column.leaves())
    return {leaf.path for leaf in leaves if leaf.physical_type is PhysicalType.INT96} - set(units)


def with_int96_units_settled(plan: Plan, stats: ReadStats) -> Plan:
    """Return a plan in which each INT96 column has the unit that its first row group calls for."""
    if not (paths := unsettled_paths(plan.columns_read, plan.options, plan.int96_units)):
        return plan
    probed = [
        result_column
        for result_column in plan.columns_read
        if any(leaf.path in paths for leaf in result_column.leaves())
    ]
    if plan.filter:
        probed += plan.filter.result_columns
    with plan.workers(stats, threads=1, only=probed) as workers:
        units = {path: _first_unit(plan, path, workers) for path in sorted(paths)}
        workers.collect()
    return Plan(plan.file_set, plan.options, plan.int96_units | units)


def with_nanoseconds(plan: Plan, error: FinerThanUnitError) -> Plan | None:
    """Return a table's plan with the column of `error` in nanoseconds, or None if its unit cannot change."""
    path = str(error.column)
    if path in plan.file_set.int96_units or plan.int96_units.get(path) == "ns":
        return None
    return Plan(plan.file_set, plan.options, plan.int96_units | {path: "ns"})


def _first_unit(plan: Plan, path: str, workers: Workers) -> str:
    """Return the unit that a leaf needs in the first row group that the read does not rule out."""
    from parquet_vec.read.filter.row_filter import RowFilter

    row_groups = plan.row_groups_with_wanted_rows
    row_filter = RowFilter(plan, workers) if plan.filter else None
    for position, file in enumerate(row_groups.table[:, RowGroup.file].tolist()):
        leaves = stored_columns(plan.columns_read, row_groups.files[file].footer)
        leaf = next((leaf for leaf in leaves if leaf.path == path), None)
        row_group = row_groups[position : position + 1]
        if not (leaf and leaf.physical_type is PhysicalType.INT96):
            continue
        if row_filter and not row_filter.may_match(row_group).any():
            continue
        if plan.rows:
            row_group = plan.rows.narrow(row_group, workers.workspace)
        column = replace(leaf, logical_type=leaf.stored_type)
        scan = LeafScan([column], {}, workers, is_stream=True, reuses_memory=True)
        chunks = scan.list_chunks(row_group)
        try:
            for _ in decode_in_steps(scan, chunks, row_group.wanted, _ROWS_PER_PROBE):
                pass
        except FinerThanUnitError:
            return "ns"
        except ParquetError:
            pass  # The read itself reports the damage, after it has handed out the rows before it.
        return "us"
    return "us"
